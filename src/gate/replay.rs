//! Follows a run's inferred window record by record, so that a call costs the same at any length.

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::format::record::{Kind, Record};
use crate::investigate::event::{Event, ids_in};
use crate::investigate::questions::Sight;
use crate::investigate::window::Input;
use crate::json::{Object, Text};
use crate::time::Time;

/// As much of a record as bears on a window.
#[derive(Clone)]
pub struct Note {
    pub run: Text,
    pub id: Text,
    pub seq: u64,
    /// Tells exact repeats.
    pub digest: u64,
    /// What it is to a decision that cites it.
    pub as_input: Sight,
    is_taken_in: bool,
    compaction: Option<Box<Compaction>>,
}

#[derive(Clone)]
struct Compaction {
    kept: Vec<Text>,
    base: Option<Text>,
    drops_from_base: bool,
}

impl Note {
    pub fn new(seq: u64, fields: &Object, time: Option<Time>, body: &[u8]) -> Self {
        let (event, text) = (Event::new(fields), |key| fields[key].as_id().map(Text::from));
        let (input, kind) =
            (Input::of_event(&event, time), event.text("/kind").and_then(Kind::parse));
        let compaction = || Compaction {
            kept: ids_in(&fields["ids"]).map(Text::from).collect(),
            base: text("window_after"),
            drops_from_base: event.has("/without"),
        };
        Self {
            run: text("run_id").unwrap_or_default(),
            id: text("id").unwrap_or_default(),
            seq,
            digest: xxh3_64(body),
            as_input: Sight::of([&input]),
            // A result that a hook saw twice is one item of a window, and sums up the same.
            is_taken_in: kind == Some(Kind::Context)
                || ((input.is_result || kind == Some(Kind::Compaction)) && input.has_hash()),
            compaction: (kind == Some(Kind::Compaction)).then(|| compaction().into()),
        }
    }

    pub fn of(record: &Record) -> Self {
        Self::new(record.seq, &record.fields, record.time(), record.body())
    }

    /// What it does to the window `before` it. `marked` gives the run's earlier records.
    pub fn mark(
        &self,
        before: Sight,
        is_partial: bool,
        marked: impl Fn(&str) -> Option<Mark>,
        elsewhere: impl Fn(&str) -> Sight,
    ) -> Option<Mark> {
        let mut after = before;
        if let Some(compaction) = &self.compaction {
            let unless_partial = |sight| (!is_partial).then_some(sight);
            let mut window = match &compaction.base {
                Some(id) => marked(id).map(|it| it.after).or(unless_partial(Sight::UNKNOWN))?,
                None => Sight::default(),
            };
            // Which items go is not followed, so the base's gaps stay and its items do not count.
            window.has_items &= !compaction.drops_from_base;
            for id in &compaction.kept {
                let in_run = marked(id).map(|mark| mark.as_input);
                window = window + in_run.or_else(|| unless_partial(elsewhere(id)))?;
            }
            after = Sight { altered: before.altered || window.altered, ..window };
        }
        if self.is_taken_in {
            after = after + self.as_input;
        }
        Some(Mark { as_input: self.as_input, before, after })
    }

    /// The ids that a compaction keeps in the window.
    pub fn kept(&self) -> &[Text] {
        self.compaction.as_ref().map_or(&[], |compaction| &compaction.kept)
    }
}

/// A record, and the window on either side of it.
#[derive(Clone, Copy)]
pub struct Mark {
    pub as_input: Sight,
    pub before: Sight,
    pub after: Sight,
}

#[derive(Default)]
pub struct Replay {
    pub window: Sight,
    /// Whether it began in the middle of the run, and so knows only the later ids.
    pub is_partial: bool,
    pub marks: HashMap<Text, Mark>,
    compactions: HashSet<u64>,
}

impl Replay {
    pub fn starting_with(window: Sight) -> Self {
        Self { window, is_partial: true, ..Self::default() }
    }

    /// `elsewhere` gives what an id means that the run lacks. `None` if the note cannot be followed
    /// without the run's start.
    pub fn follow(&mut self, note: &Note, elsewhere: impl Fn(&str) -> Sight) -> Option<()> {
        if note.compaction.is_some() && !self.compactions.insert(note.digest) {
            return Some(());
        }
        let marked = |id: &str| self.marks.get(id).copied();
        let mark = note.mark(self.window, self.is_partial, marked, elsewhere)?;
        self.window = mark.after;
        self.marks.insert(note.id.clone(), mark);
        Some(())
    }
}
