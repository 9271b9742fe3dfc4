//! Random histories of a store, against a list of what it should hold.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use agentaudit::evidence::{Checked, Content, Field, Integrity, Lookup};
use agentaudit::format::hash::Hash;
use agentaudit::format::segment::INDEX;
use agentaudit::store::writer::Writer;
use agentaudit::upkeep::rotate::Policy;
use agentaudit::upkeep::seal::Sealed;
use agentaudit::upkeep::target::Target;
use agentaudit::verify::anchor::{Anchor, Kept};
use agentaudit::verify::audit::Options;
use agentaudit::verify::finding::Verdict;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::disk::{Crash, SimulatedDisk};
use crate::rig::{Case, Event, Rig, append, days, noon_of};

const RUNS: [&str; 4] = ["run-north", "run-south", "run-east", "run-west"];
const WORDS: [&str; 6] = ["aardvark", "bluebird", "chipmunk", "dormouse", "elephant", "flamingo"];

#[derive(Clone, Debug, PartialEq)]
enum Held {
    Text(String),
    Expired,
    Erased,
}

/// A record as a reader should see it.
#[derive(Clone, Debug, PartialEq)]
struct Entry {
    run: String,
    id: String,
    note: String,
    content: Option<Held>,
}

impl From<Event> for Entry {
    fn from(Event { run, id, note, content }: Event) -> Self {
        Self { run, id, note, content: content.map(Held::Text) }
    }
}

struct History {
    rig: Rig,
    disk: Arc<SimulatedDisk>,
    random: StdRng,
    /// Recorders that stay running while other commands come and go.
    writers: [Option<Writer>; 2],
    anchors: Vec<Anchor>,
    ids: usize,
    model: Vec<Entry>,
}

impl History {
    fn step(&mut self) {
        match self.random.random_range(0..16) {
            0..4 => self.record(),
            4..6 => self.crash_recording(),
            6..8 => self.rig.set_day(self.rig.day() + 1),
            8 => self.change_key(),
            9 => self.seal(),
            10..12 => self.rotate(),
            12..14 => self.erase(),
            14 => self.delete_index(),
            _ => self.check(),
        }
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.random).unwrap()
    }

    /// Texts come from few words, so that runs share content, and long ones share leaves.
    fn events(&mut self) -> Vec<Event> {
        let count = *[1, 2, 3, 18].choose(&mut self.random).unwrap();
        let mut event = || {
            self.ids += 1;
            let lines = *[0, 0, 300].choose(&mut self.random).unwrap();
            let history = String::from_iter((0..lines).map(|line| format!("step {line}\n")));
            let content =
                Some(history + self.pick(&WORDS)).filter(|_| self.random.random_bool(0.8));
            let note = if self.random.random_bool(0.3) { self.pick(&WORDS) } else { "" }.into();
            Event { run: self.pick(&RUNS).into(), id: format!("e{}", self.ids), note, content }
        };
        (0..count).map(|_| event()).collect()
    }

    fn record(&mut self) {
        let events = self.events();
        let writer =
            self.writers[self.random.random_range(0..2)].get_or_insert_with(|| self.rig.writer());
        append(writer, &events).unwrap();
        writer.lock().unwrap().tidy().unwrap();
        assert!(!writer.warnings.iter().any(|warning| warning.is_finding), "{:?}", writer.warnings);
        self.model.extend(events.into_iter().map(Entry::from));
    }

    fn crash<T>(&mut self, job: impl FnOnce(&Rig) -> T) {
        let (stops, _) = self.disk.stops_in(|| job(&self.rig));
        if let Some(stop) = stops.choose(&mut self.random) {
            self.disk.restore(stop.image.after(*Crash::ALL.choose(&mut self.random).unwrap()));
        }
        self.writers = Default::default();
        let report = self.rig.verify();
        assert_ne!(report.verdict(), Verdict::Tampered, "{:#?}", report.findings);
    }

    /// Events that were never acknowledged are all recorded, or none is.
    fn crash_recording(&mut self) {
        let events = self.events();
        self.crash(|rig| rig.record(&events));
        let found = self.rig.evidence().find(&[Lookup::Exact(Field::Id, &events[0].id)]).unwrap();
        if !found.records.is_empty() {
            // A reader saw them, but until they are synced a later power cut could take them back.
            self.disk.restore(self.disk.image().after(Crash::Torn));
            self.model.extend(events.into_iter().map(Entry::from));
        }
    }

    fn change_key(&mut self) {
        self.rig.set_key(self.rig.key() + 1);
        self.writers = Default::default();
        if self.random.random() {
            self.crash_recording();
        }
        self.record();
    }

    fn seal(&mut self) {
        let Sealed::Checkpoint(checkpoint) = self.rig.seal() else { panic!("refused to seal") };
        let (path, checkpoint) =
            (format!("anchor {}", self.anchors.len()).into(), Some(checkpoint));
        self.anchors.push(Anchor { path, kept: Kept::Elsewhere, checkpoint, made_at: None });
    }

    fn rotate(&mut self) {
        let mut age =
            |most| self.random.random_bool(0.4).then(|| days(self.random.random_range(1..most)));
        let (compress_after, content_for, keep_for) = (age(3).unwrap_or_default(), age(4), age(6));
        let policy = Policy { close: self.random.random(), compress_after, content_for, keep_for };
        drop(self.rig.writer().lock().unwrap());
        let ages = self.ages();
        if self.random.random() {
            self.crash(|rig| rig.rotate(policy));
        }
        assert_eq!(self.rig.rotate(policy).unwrap(), []);
        let is_past =
            |entry: &Entry, limit: Option<_>| limit.is_some_and(|limit| ages[&entry.id] >= limit);
        self.model.retain(|entry| !is_past(entry, keep_for));
        for entry in self.model.iter_mut().filter(|entry| is_past(entry, content_for)) {
            if let Some(content @ Held::Text(_)) = &mut entry.content {
                *content = Held::Expired;
            }
        }
    }

    /// By id. A record is as old as the newest in its segment.
    fn ages(&self) -> BTreeMap<String, std::time::Duration> {
        let (mut records, mut newest) = (Vec::new(), BTreeMap::new());
        let note = |record: Checked| {
            newest.insert(record.segment(), record.at);
            records.push(record);
            Ok(ControlFlow::Continue(()))
        };
        self.rig.evidence().scan(|_| true, Some, note).unwrap();
        let age = |record: &Checked| {
            (noon_of(self.rig.day()) - newest[&record.segment()]).to_std().unwrap()
        };
        records.iter().map(|record| (record.id().into(), age(record))).collect()
    }

    fn erase(&mut self) {
        let (run, word) = (self.pick(&RUNS), self.pick(&WORDS));
        let target = match self.random.random_range(0..3) {
            0 => Target::Run(run.into()),
            1 => Target::Content(Hash::of(word)),
            _ => Target::matching(word).unwrap(),
        };
        if self.random.random() {
            self.crash(|rig| rig.erase(&target));
        }
        assert_eq!(self.rig.erase(&target).unwrap(), []);
        let (gone, loses): (_, fn(&str, &str) -> bool) = match target {
            Target::Run(_) => (Some(run), |_, _| false),
            Target::Content(_) => (None, |text, word| text == word),
            Target::Matching(_) => (Some(word), |text, word| text.contains(word)),
        };
        self.model.retain(|entry| gone.is_none_or(|gone| entry.run != gone && entry.note != gone));
        for content in self.model.iter_mut().filter_map(|entry| entry.content.as_mut()) {
            if matches!(content, Held::Text(text) if loses(text, word)) {
                *content = Held::Erased;
            }
        }
        gone.inspect(|gone| assert_eq!(self.rig.files_holding(gone), [""; 0], "{gone}"));
    }

    fn delete_index(&self) {
        if self.rig.path(INDEX).exists() {
            self.rig.remove(INDEX);
        }
    }

    fn check(&mut self) {
        drop(self.rig.writer().lock().unwrap());
        let anchors = Some(&self.anchors[..]).filter(|anchors| !anchors.is_empty());
        assert_eq!(self.rig.audit(&Options { anchors, ..Options::default() }).findings, []);
        self.compare();
        let indexed = self.disk.image();
        self.delete_index();
        self.compare();
        self.disk.restore(indexed);
    }

    fn compare(&self) {
        let evidence = self.rig.evidence();
        let entry = |record: &Checked| Entry {
            run: record.run_id().into(),
            id: record.id().into(),
            note: record.fields["note"].as_str().unwrap().into(),
            content: record.refs.first().map(|cited| {
                match evidence.content(record, cited).unwrap() {
                    Content::Present(bytes) => Held::Text(String::from_utf8(bytes).unwrap()),
                    Content::Expired(_) => Held::Expired,
                    Content::Erased(_) => Held::Erased,
                    lost => panic!("{lost:?}"),
                }
            }),
        };
        for run in RUNS {
            let found = evidence.find(&[Lookup::Exact(Field::Run, run)]).unwrap();
            assert_eq!(found.coverage.integrity, Integrity::Sealed, "{:#?}", found.coverage);
            let expected = self.model.iter().filter(|entry| entry.run == run).cloned();
            assert_eq!(Vec::from_iter(found.records.iter().map(entry)), Vec::from_iter(expected));
        }
        let mut expected = Vec::<(&str, u64)>::new();
        for entry in &self.model {
            match expected.iter_mut().find(|(run, _)| *run == entry.run) {
                Some((_, records)) => *records += 1,
                None => expected.push((&entry.run, 1)),
            }
        }
        let (runs, coverage) = evidence.runs().unwrap();
        assert_eq!(coverage.integrity, Integrity::Sealed);
        assert_eq!(Vec::from_iter(runs.iter().map(|run| (&*run.run_id, run.records))), expected);
    }
}

#[test]
fn a_store_holds_what_the_model_does() {
    for seed in 0..12 {
        let ((rig, disk), random) = (Rig::simulated(), StdRng::seed_from_u64(seed));
        let (writers, anchors, ids, model) = Default::default();
        let mut history = History { rig, disk, random, writers, anchors, ids, model };
        history.record();
        for step in 0..30 {
            let _case = Case(format!("seed {seed}, step {step}"));
            history.step();
        }
        let _case = Case(format!("seed {seed}, at its end"));
        history.check();
    }
}
