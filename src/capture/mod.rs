//! The pipeline from an input to durable records.
//!
//! A relay of threads reads and converts, and the caller's commits. A short queue joins them, so a
//! slow disk slows the reading, and each commit takes whatever is waiting: a lone event commits at
//! once, and a flood in large batches.

mod convert;
pub mod foreign;
pub mod framer;
pub mod input;
pub mod live;
mod prepare;
mod relay;
mod repeats;
pub mod withhold;

use std::sync::Arc;
use std::thread;

use self::convert::Converter;
use self::input::{Input, Stop};
use self::prepare::{Circumstances, Prepared};
use self::relay::{Batches, Relay};
use self::repeats::{Before, Matched};
use self::withhold::Withholding;
use crate::error::Result;
use crate::evidence::Evidence;
use crate::format::note::Verifier;
use crate::gate::{Gate, Verdict};
use crate::import::{self, Notice};
use crate::json::{Json, Text};
use crate::object;
use crate::redact::Redactor;
use crate::store::draft::{Draft, random_id};
use crate::store::files::Files;
use crate::store::writer::{Committed, Warning, Writer};
use crate::verify::store::Store;

/// How events are turned into records.
pub struct Rules {
    pub redactor: Redactor,
    pub withholding: Withholding,
    pub import: import::Options,
    /// The run of streamed events that name none.
    invocation: Text,
    files: Files,
    trust: Arc<[Verifier]>,
}

impl Rules {
    /// With the store's earlier keys in `trust`, imports can use the index that those signed.
    pub fn new(
        writer: &Writer,
        trust: &[Verifier],
        redactor: Redactor,
        withholding: Withholding,
        import: import::Options,
    ) -> Self {
        let (files, trust) = (writer.files.clone(), writer.trusting(trust));
        let invocation = format!("run-{}", &random_id()[..12]).into();
        Self { redactor, withholding, import, invocation, files, trust }
    }

    fn store_now(&self) -> Result<Before> {
        Evidence::new(vec![self.files.read(self.trust.clone())?]).map(Before)
    }
}

/// An event on its way into the log.
pub struct Entry {
    /// `None` for a snapshot, which is not from the input.
    pub line: Option<u64>,
    pub draft: Draft,
    /// Why it is stored as `unparsed`.
    pub error: Option<String>,
    /// The record that an earlier import made of it.
    pub repeats: Option<Committed>,
    /// What the gate found, if there is one.
    pub verdict: Option<Verdict>,
    id_is_final: bool,
}

impl Entry {
    pub fn refusal(&self) -> Option<&Verdict> {
        self.verdict.as_ref().filter(|verdict| verdict.is_refusal())
    }
}

#[derive(Default)]
struct Batch {
    entries: Vec<Entry>,
    notices: Vec<Notice>,
}

/// Hears what became of the input.
pub trait Observer {
    /// These entries are durable now, or were before.
    fn committed(&mut self, input: &Input, entries: &[(Entry, Committed)]) -> Result<()>;
    fn notice(&mut self, input: &Input, notice: Notice);
    fn warning(&mut self, warning: Warning);
}

/// A state that opens each run that a recorder adds to.
struct Snapshot {
    event: Prepared,
    runs: foldhash::HashSet<Text>,
}

pub struct Recorder {
    writer: Writer,
    rules: Arc<Rules>,
    gate: Option<Gate>,
    snapshot: Option<Snapshot>,
    /// The store as the previous input found it.
    before: Before,
}

impl Recorder {
    pub fn new(writer: Writer, rules: Rules, gate: Option<Gate>) -> Self {
        Self { writer, gate, rules: rules.into(), snapshot: None, before: Before::default() }
    }

    pub fn take_snapshot(&mut self, uri: &str, state: Json) {
        let fields = object! { "kind": "event", "type": "snapshot", "uri": uri, "state": state };
        let event = Prepared::event(fields, &self.snapshot_circumstances(""), &self.rules.redactor);
        self.snapshot = Some(Snapshot { event, runs: Default::default() });
    }

    /// Records one input to its end, or until `stop`. `progress` hears of the bytes read.
    pub fn record(
        &mut self,
        input: &Input,
        stop: &Stop,
        progress: &(dyn Fn(u64) + Sync),
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let rules = self.rules.clone();
        let earlier = std::mem::take(&mut self.before).0;
        let before = if input.is_file {
            Before(rules.store_now()?.0.building_on(earlier))
        } else {
            Before::default()
        };
        let converter = Converter::new(&rules, input, &before);
        let (relay, batches) = Relay::new(input.chunks(stop, progress)?, converter);
        let recorded = thread::scope(|scope| {
            relay.start(scope);
            self.commit_all(input, batches, &before, observer).inspect_err(|_| stop.now())
        });
        drop(relay);
        self.before = before;
        recorded
    }

    /// Makes the store if no event has yet. Where `last` was a stream without events, a snapshot
    /// is recorded as a run of its own.
    pub fn finish(mut self, last: &Input, observer: &mut dyn Observer) -> Result<()> {
        let run_id = self.rules.import.run_id.clone().unwrap_or(self.rules.invocation.clone());
        let is_unused = !last.is_file
            && self.snapshot.as_ref().is_some_and(|snapshot| snapshot.runs.is_empty());
        if let Some(snapshot) = is_unused.then(|| self.snapshot_for(&run_id)).flatten() {
            return self.commit(last, vec![snapshot], observer);
        }
        if !Store::is_at(self.writer.files.source.root()) {
            drop(self.writer.lock()?);
        }
        self.tidy(false, observer)
    }

    fn commit_all(
        &mut self,
        input: &Input,
        mut batches: Batches,
        before: &Before,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let mut matched = Matched::default();
        loop {
            self.tidy(batches.is_busy() || input.is_file, observer)?;
            let Some(batches) = batches.take(input.is_file)? else {
                return self.tidy(false, observer);
            };
            let mut entries =
                Vec::with_capacity(batches.iter().map(|batch| batch.entries.len()).sum());
            for mut batch in batches {
                batch.notices.into_iter().for_each(|notice| observer.notice(input, notice));
                entries.append(&mut batch.entries);
            }
            before.mark_repeats(&mut entries, &mut matched)?;
            let entries = self.with_snapshots(entries);
            self.commit(input, entries, observer)?;
        }
    }

    fn with_snapshots(&mut self, entries: Vec<Entry>) -> Vec<Entry> {
        if self.snapshot.is_none() {
            return entries;
        }
        let with_snapshot = |entry: Entry| {
            let is_new = entry.repeats.is_none();
            let snapshot = is_new.then(|| self.snapshot_for(entry.draft.run_id())).flatten();
            snapshot.into_iter().chain([entry])
        };
        entries.into_iter().flat_map(with_snapshot).collect()
    }

    fn commit(
        &mut self,
        input: &Input,
        mut entries: Vec<Entry>,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let committed = append(&mut self.writer, self.gate.as_mut(), &mut entries);
        self.writer.warnings.drain(..).for_each(|warning| observer.warning(warning));
        let mut committed = committed?.into_iter();
        let with_record =
            |entry: Entry| entry.repeats.or_else(|| committed.next()).map(|record| (entry, record));
        observer.committed(input, &Vec::from_iter(entries.into_iter().filter_map(with_record)))
    }

    fn tidy(&mut self, busy: bool, observer: &mut dyn Observer) -> Result<()> {
        if self.writer.needs_tidying(busy) {
            self.writer.lock()?.tidy()?;
        }
        self.writer.warnings.drain(..).for_each(|warning| observer.warning(warning));
        Ok(())
    }

    fn snapshot_for(&mut self, run_id: &str) -> Option<Entry> {
        let snapshot = self.snapshot.as_mut()?;
        let event = snapshot.runs.insert(run_id.into()).then(|| snapshot.event.clone())?;
        let draft = event.into_draft(&self.snapshot_circumstances(run_id))?;
        Some(Entry {
            line: None,
            draft,
            error: None,
            repeats: None,
            verdict: None,
            id_is_final: false,
        })
    }

    fn snapshot_circumstances<'a>(&self, run_id: &'a str) -> Circumstances<'a> {
        Circumstances {
            run_id,
            place: None,
            imported: None,
            keep_content: !self.rules.withholding.covers_everything(),
        }
    }
}

/// Makes the entries durable that are no repeats, and returns their records.
fn append(
    writer: &mut Writer,
    gate: Option<&mut Gate>,
    entries: &mut [Entry],
) -> Result<Vec<Committed>> {
    for entry in entries.iter_mut().filter(|_| gate.is_some()) {
        // A call that is sent again is a new attempt, and gets a verdict of its own.
        entry.repeats.take_if(|_| Gate::concerns(&entry.draft));
        entry.verdict = Some(Verdict::default());
    }
    let new = entries.iter_mut().filter(|entry| entry.repeats.is_none());
    let (mut drafts, verdicts): (Vec<_>, Vec<_>) =
        new.map(|entry| (&mut entry.draft, &mut entry.verdict)).unzip();
    match gate {
        _ if drafts.is_empty() => Ok(Vec::new()),
        None => writer.lock()?.append(&mut drafts),
        Some(gate) => {
            let judged = gate.append(&mut writer.lock()?, &mut drafts)?;
            let hand_over = |((record, verdict), slot): (_, &mut Option<_>)| {
                *slot = Some(verdict);
                record
            };
            Ok(judged.into_iter().zip(verdicts).map(hand_over).collect())
        }
    }
}
