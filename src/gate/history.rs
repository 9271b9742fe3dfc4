//! What the store holds before a call: noted as it is written, and looked up where it is older.

use std::sync::Arc;

use foldhash::HashMap;

use super::Verdict;
use super::recent::{End, Held};
use super::replay::{Note, Replay};
use crate::error::Result;
use crate::evidence::{Evidence, Field, Integrity, Lookup, as_stored};
use crate::format::note::Verifier;
use crate::format::record::Record;
use crate::investigate::questions::Sight;
use crate::json::{Object, Text};
use crate::store::writer::Locked;
use crate::time::Time;
use crate::verify::source::Folder;
use crate::verify::store::Store;

/// Past either limit, starting afresh costs less than keeping up.
const MOST_NOTES: usize = 1 << 17;
const MOST_BYTES_BEHIND: u64 = 1 << 20;
/// How far back to look for a run's previous verdict, before reading the whole run.
const TAIL_BYTES: u64 = 512 << 10;

/// The first record that has an id, and the first that has it too and is no exact repeat.
#[derive(Default)]
struct Holder {
    first: Option<Note>,
    rival: Option<Note>,
}

impl Holder {
    fn add(&mut self, note: &Note) {
        if self.first.get_or_insert_with(|| note.clone()).digest != note.digest {
            self.rival.get_or_insert_with(|| note.clone());
        }
    }
}

pub struct History {
    folder: Folder,
    trust: Arc<[Verifier]>,
    /// Records before `start` are looked up; those from there to `end` are in `notes`.
    start: End,
    end: End,
    notes: Vec<Note>,
    by_run: HashMap<Text, Vec<usize>>,
    /// What each id means in its run, as far as it was noted or looked up.
    in_run: HashMap<(Text, Text), Sight>,
    noted_holders: HashMap<Text, Holder>,
    earlier_holders: HashMap<Text, Holder>,
    /// Each with the number of the run's notes that it has followed.
    replays: HashMap<Text, (Replay, usize)>,
    evidence: Option<Evidence>,
    tail: Option<Vec<u8>>,
}

impl History {
    pub fn new(store: &Locked, trust: Arc<[Verifier]>) -> Self {
        let (notes, by_run, in_run, noted_holders, earlier_holders) = Default::default();
        Self {
            folder: store.writer.files.source.clone(),
            trust,
            start: End::of(store),
            end: End::of(store),
            notes,
            by_run,
            in_run,
            noted_holders,
            earlier_holders,
            replays: HashMap::default(),
            evidence: None,
            tail: None,
        }
    }

    /// Notes what other processes have appended. `None` if the store has changed in any other way.
    pub fn catch_up(mut self, store: &Locked) -> Option<Self> {
        let end = End::of(store);
        if end != self.end {
            let behind = end.offset.checked_sub(self.end.offset)?;
            (end.segment == self.end.segment && behind <= MOST_BYTES_BEHIND).then_some(())?;
            for record in end.records_since(&self.end, &self.folder)? {
                (!record.kind.is_about_the_store()).then_some(())?;
                self.note(&record.fields, record.time(), record.body());
            }
        }
        self.advance(store)
    }

    /// Everything in the store has been noted.
    pub fn advance(self, store: &Locked) -> Option<Self> {
        let size = self.notes.len().max(self.in_run.len()).max(self.earlier_holders.len());
        (size < MOST_NOTES).then(|| Self { end: End::of(store), ..self })
    }

    pub fn note(&mut self, fields: &Object, time: Option<Time>, body: &[u8]) {
        let note = Note::new(self.start.seq + self.notes.len() as u64, fields, time, body);
        self.by_run.entry(note.run.clone()).or_default().push(self.notes.len());
        self.in_run.insert((note.run.clone(), note.id.clone()), note.as_input);
        self.noted_holders.entry(note.id.clone()).or_default().add(&note);
        self.notes.push(note);
    }

    /// Each id means the latest record that has it in the run, else the only one in the store.
    pub fn cited(&mut self, run: &str, ids: &[&str]) -> Result<Sight> {
        let key = |id: &str| (Text::from(run), Text::from(id));
        let unknown = |history: &Self| {
            Vec::from_iter(ids.iter().copied().filter(|id| !history.in_run.contains_key(&key(id))))
        };
        let lookups =
            Vec::from_iter(unknown(self).into_iter().map(|id| Lookup::IdInRun { run, id }));
        for note in self.earlier(&lookups)?.0 {
            self.in_run.insert((note.run, note.id), note.as_input);
        }
        self.find_holders(&unknown(self))?;
        let sight = |id: &&str| {
            self.in_run.get(&key(id)).copied().unwrap_or_else(|| self.elsewhere(run, id, u64::MAX))
        };
        Ok(ids.iter().map(sight).fold(Sight::default(), std::ops::Add::add))
    }

    /// All that the run has taken in, by now or by the record with the id `before`.
    pub fn inferred(&mut self, run: &str, before: Option<&str>) -> Result<Sight> {
        let (known, followed) = self.replays.remove(run).unzip();
        let resumed = known.or_else(|| self.resume(run));
        let noted = self.noted(run, followed.unwrap_or(0));
        let resumed = resumed.map(|replay| self.follow(replay, run, &noted)).transpose()?.flatten();
        let suffices = |replay: &Replay| {
            !replay.is_partial || before.is_none_or(|id| replay.marks.contains_key(id))
        };
        let replay = match resumed.filter(suffices) {
            Some(replay) => replay,
            None => self.replay_whole(run)?,
        };
        let sight =
            before.and_then(|id| replay.marks.get(id)).map_or(replay.window, |it| it.before);
        self.replays.insert(run.into(), (replay, self.by_run.get(run).map_or(0, Vec::len)));
        Ok(sight)
    }

    fn noted(&self, run: &str, from: usize) -> Vec<Note> {
        let positions = self.by_run.get(run).map_or(&[][..], |positions| &positions[from..]);
        positions.iter().map(|position| self.notes[*position].clone()).collect()
    }

    fn replay_whole(&mut self, run: &str) -> Result<Replay> {
        let (mut notes, altered) = self.earlier(&[Lookup::Exact(Field::Run, run)])?;
        notes.extend(self.noted(run, 0));
        let mut replay = Replay::default();
        replay.window.altered = altered;
        Ok(self.follow(replay, run, &notes)?.unwrap_or(Replay::starting_with(Sight::UNKNOWN)))
    }

    fn follow(&mut self, mut replay: Replay, run: &str, notes: &[Note]) -> Result<Option<Replay>> {
        for note in notes {
            let absent = note.kept().iter().filter(|id| !replay.marks.contains_key(*id));
            let absent = absent.filter(|_| !replay.is_partial).map(Text::as_str);
            self.find_holders(&Vec::from_iter(absent))?;
            if replay.follow(note, |id| self.elsewhere(run, id, note.seq)).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(replay))
    }

    /// Carries on from the window in the run's previous verdict, if that is near the log's end.
    fn resume(&mut self, run: &str) -> Option<Replay> {
        let (start, folder) = (self.start, &self.folder);
        let read = || start.read_from(start.offset.saturating_sub(TAIL_BYTES), folder);
        let tail = self.tail.get_or_insert_with(|| read().unwrap_or_default());
        let needle = [br#""run_id":""#, &as_stored(run)[..], b"\""].concat();
        let finder = memchr::memmem::Finder::new(&needle);
        finder.find(tail)?;
        let lines = start.lines_back(tail).filter(|(_, line)| finder.find(line).is_some());
        let mut later = Vec::new();
        for (_, line) in lines {
            let record = Record::parse(line)?;
            if record.run_id() != run {
                continue;
            }
            later.push(Note::of(&record));
            if let Some(window) = Verdict::of(&record.fields).and_then(|verdict| verdict.window) {
                let mut replay = Replay::starting_with(window);
                later.iter().rev().try_for_each(|note| replay.follow(note, |_| Sight::UNKNOWN))?;
                return Some(replay);
            }
        }
        None
    }

    fn find_holders(&mut self, ids: &[&str]) -> Result<()> {
        let new = Vec::from_iter(ids.iter().filter(|id| !self.earlier_holders.contains_key(**id)));
        let lookups = Vec::from_iter(new.iter().map(|id| Lookup::Exact(Field::Id, id)));
        let (notes, _) = self.earlier(&lookups)?;
        self.earlier_holders.extend(new.into_iter().map(|id| (Text::from(*id), Holder::default())));
        for note in notes {
            self.earlier_holders.entry(note.id.clone()).or_default().add(&note);
        }
        Ok(())
    }

    /// For an id that [`find_holders`](Self::find_holders) was given, and that the run lacked.
    /// Only the records before `seq` count.
    fn elsewhere(&self, run: &str, id: &str, seq: u64) -> Sight {
        let holders = self.earlier_holders.get(id).into_iter().chain(self.noted_holders.get(id));
        let notes = holders.flat_map(|holder| holder.first.iter().chain(&holder.rival));
        let mut notes = notes.filter(|note| note.seq < seq);
        let only = notes.next().filter(|first| notes.all(|note| note.digest == first.digest));
        only.filter(|only| only.run != run).map_or(Sight::UNKNOWN, |only| only.as_input)
    }

    /// The matching records from before `start`, and whether any may be altered or missing.
    fn earlier(&mut self, lookups: &[Lookup]) -> Result<(Vec<Note>, bool)> {
        if lookups.is_empty() || self.start.seq == 0 {
            return Ok(Default::default());
        }
        let evidence = match &mut self.evidence {
            Some(evidence) => evidence,
            absent => {
                let source = Arc::new(Held(self.folder.clone()));
                absent.insert(Evidence::new(vec![Store::open(source, self.trust.clone(), None)?])?)
            }
        };
        let found = evidence.find(lookups)?;
        let altered = found.coverage.integrity == Integrity::Altered;
        let notes =
            found.records.iter().filter(|record| record.seq < self.start.seq).map(|record| {
                let mut note = Note::of(record);
                // An altered record no longer fixes what was seen.
                note.as_input.unhashed |= record.integrity() == Integrity::Altered;
                note.as_input.altered = altered || record.integrity() == Integrity::Altered;
                note
            });
        Ok((notes.collect(), altered))
    }
}
