//! Finds where other runs later read what some decisions wrote.
//!
//! A long value is known again by its text, wherever it turns up. A short one could be anyone's, so
//! it counts only in the file that it was written to, in a memory, or in a sub-agent's task.

use std::ops::{ControlFlow, Range};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::copy::{LONG_PASSAGE, Overlap};
use super::places::{self, Access};
use super::start::{is_input, places_read, was_given};
use super::{FoundBy, Lead, Leads, RUNS_AT_ONCE, Via, Which};
use crate::error::Result;
use crate::evidence::{Checked, Citing, Field, Lookup, Place};
use crate::flow::{Argument, Matcher};
use crate::format::hash::Hash;
use crate::investigate::run::Run;
use crate::json::Text;
use crate::time::Time;
use crate::trace::Tracer;
use crate::trace::flows::{TracedValue, body_of};
use crate::trace::judge::is_within;
use crate::trace::sight::{Seen, Sight};
use crate::trace::written::Written;
use crate::trust::{Provenance, place_in};

/// A value of this many words is known by its text alone; of fewer, if it has a telling part of what was traced.
const MANY_WORDS: usize = 10;
const FEW_WORDS: usize = 4;
const MEMORY: &str = "memory";

/// One value that a decision wrote where another run could read it.
pub(super) struct Write {
    /// Its number among the spread's.
    pub decision: usize,
    run_id: Text,
    moment: Moment,
    /// The file or URI that it was written to.
    target: Option<Text>,
    argument: Argument,
    /// Its telling parts that came from the text that is traced.
    carried: Vec<Range<usize>>,
    words: usize,
}

#[derive(Clone, Copy)]
struct Moment(Option<Time>, Place);

impl Moment {
    fn of(record: &Checked) -> Self {
        Self(record.time(), record.place())
    }

    /// Transcripts are imported in any order, so their own times come before the order of recording.
    fn precedes(self, other: Self) -> bool {
        match self.0.zip(other.0) {
            Some((own, theirs)) if own != theirs => own < theirs,
            _ => self.1 < other.1,
        }
    }
}

impl Write {
    pub fn all(
        record: &Checked,
        decision: usize,
        written: &[Written],
        traced: &[TracedValue],
    ) -> Vec<Self> {
        let access = Access::of_call(record);
        let target =
            place_in(&record.fields["action"]["args"]).filter(|_| access == Access::Writes);
        let write = |(Written { argument, .. }, traced): (&Written, &TracedValue)| {
            // What an edit replaces was there before.
            let is_old =
                argument.path.rsplit('/').next().is_some_and(|name| name.starts_with("old"));
            if access == Access::Reads || is_old || Some(argument.text.as_str()) == target {
                return None;
            }
            let carried =
                traced.parts.iter().filter(|it| it.kind.is_distinctive() && !it.origins.is_empty());
            let write = Self {
                decision,
                run_id: record.run_id().into(),
                moment: Moment::of(record),
                target: target.map(Text::from),
                argument: argument.clone(),
                carried: carried.map(|part| part.range.clone()).collect(),
                words: count_words(&argument.text),
            };
            let is_telling =
                write.words > 1 || argument.parts.iter().any(|it| it.kind.is_distinctive());
            let is_left = access == Access::Writes
                && (target.is_some() || is_telling && argument.is_traceable());
            (write.stands_alone() || is_left).then_some(write)
        };
        written.iter().zip(traced).filter_map(write).collect()
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.argument.text.len()
    }

    fn stands_alone(&self) -> bool {
        self.words >= if self.carried.is_empty() { MANY_WORDS } else { FEW_WORDS }
    }

    fn is_copied(&self, overlap: &Overlap) -> bool {
        let carries = |part: &Range<usize>| self.carried.iter().any(|it| is_within(it, part));
        let is_most = overlap.percent_of_value() >= 50;
        is_most && (self.words >= MANY_WORDS || overlap.parts.iter().any(carries))
            || overlap.is_extract()
            || overlap.parts.iter().any(|part| part.len() >= LONG_PASSAGE && carries(part))
    }

    fn could_reach(&self, record: &Checked) -> bool {
        self.run_id != record.run_id() && self.moment.precedes(Moment::of(record))
    }

    fn lead(&self, which: Which, found_by: FoundBy) -> Lead {
        Lead { via: Some(Via::Decision(self.decision)), ..Lead::new(which, found_by) }
    }
}

/// Scripts that have no spaces take about this many bytes a word.
fn count_words(text: &str) -> usize {
    let words = text.split_whitespace().take(MANY_WORDS);
    words.map(|word| if word.is_ascii() { 1 } else { word.len().div_ceil(9) }).sum()
}

/// Writes, ready to be looked for.
struct Sought<'w> {
    writes: Vec<&'w Write>,
    matcher: Matcher,
}

impl<'w> Sought<'w> {
    fn new(tracer: &Tracer, writes: impl Iterator<Item = &'w Write>) -> Self {
        let writes = Vec::from_iter(writes);
        let matcher = Matcher::new(writes.iter().map(|it| &it.argument), tracer.fingerprint_key());
        Self { writes, matcher }
    }

    fn in_text(&self, text: &[u8]) -> impl Iterator<Item = (&'w Write, Overlap)> {
        let all =
            Overlap::all(&self.matcher.find(text), text, |value| &self.writes[value].argument);
        all.into_iter().map(|overlap| (self.writes[overlap.value], overlap))
    }
}

fn latest<'w>(writes: impl Iterator<Item = &'w Write>) -> Option<&'w Write> {
    writes.reduce(|a, b| if a.moment.precedes(b.moment) { b } else { a })
}

impl Tracer<'_> {
    pub(super) fn relay(&self, writes: &[Write], leads: &mut Leads) -> Result<()> {
        if writes.iter().any(Write::stands_alone) {
            self.relay_by_text(writes, leads)?;
        }
        self.relay_by_place(writes, leads)
    }

    fn relay_by_text(&self, writes: &[Write], leads: &mut Leads) -> Result<()> {
        let sought = Sought::new(self, writes.iter().filter(|write| write.stands_alone()));
        let examine = |text: &[u8], _| {
            let copied = sought.in_text(text).filter(|(write, overlap)| write.is_copied(overlap));
            Some(Vec::from_iter(copied.map(|it| it.0))).filter(|writes| !writes.is_empty())
        };
        let (mut first_seen, mut reads) = (HashMap::<Hash, Moment>::default(), Vec::new());
        self.inquiry.scan_content(is_input, examine, |Citing { record, found }| {
            let moment = Moment::of(&record);
            for (cited, writes) in found.into_iter().filter(|_| was_given(&record)) {
                let first = first_seen.entry(cited.sha256).or_insert(moment);
                *first = if moment.precedes(*first) { moment } else { *first };
                let name = (Text::from(record.run_id()), Text::from(record.id()));
                reads.push((record.place(), name, cited.sha256, writes));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        for (place, (run_id, id), sha256, writes) in reads {
            // Content that was there before the write is what the write copied, if anything.
            let made_it =
                |it: &&Write| it.run_id != run_id && it.moment.precedes(first_seen[&sha256]);
            if let Some(write) = latest(writes.iter().copied().filter(made_it)) {
                let which = Which::Content(sha256.to_hex().as_str().into());
                leads.add_named(place, &run_id, &id, write.lead(which, FoundBy::Text));
            }
        }
        Ok(())
    }

    fn relay_by_place(&self, writes: &[Write], leads: &mut Leads) -> Result<()> {
        let mut targets = HashMap::<&str, Vec<&Write>>::default();
        for (write, target) in writes.iter().filter_map(|it| Some((it, it.target.as_ref()?))) {
            targets.entry(places::last_name(target)).or_default().push(write);
        }
        let writers = HashSet::from_iter(writes.iter().map(|write| write.run_id.as_str()));
        let children = writers.iter().map(|run| Lookup::Exact(Field::ParentRun, run));
        let children = self.inquiry.find(&Vec::from_iter(children))?;
        let mut runs = HashSet::from_iter(children.iter().map(|it| Text::from(it.run_id())));
        let has_memory = |record: &Checked| {
            let sources = record.fields["context"]["sources"].items().iter();
            let mut types =
                sources.map(|it| &it["source_type"]).chain([&record.fields["source_type"]]);
            types.any(|it| it.as_str() == Some(MEMORY))
        };
        let has_short = writes.iter().any(|write| write.words < MANY_WORDS);
        self.each_mentioning(
            targets.keys().copied().chain(has_short.then_some(MEMORY)),
            |_| true,
            |record| {
                let is_target = |(place, _)| targets.contains_key(places::last_name(place));
                if has_short && has_memory(&record) || places_read(&record).any(is_target) {
                    runs.insert(record.run_id().into());
                }
            },
        )?;
        if runs.is_empty() {
            return Ok(());
        }
        let sought = Sought::new(self, writes.iter());
        for ids in Vec::from_iter(runs).chunks(RUNS_AT_ONCE) {
            let in_run = |run: Run| self.reads_in(&run, &sought, &targets);
            let found = self.inquiry.bare_runs(ids)?.into_par_iter().map(in_run);
            for (record, lead) in found.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
                leads.add(&record, lead);
            }
        }
        Ok(())
    }

    /// The run's memories, task and files that hold one of the writes.
    fn reads_in(
        &self,
        run: &Run,
        sought: &Sought,
        targets: &HashMap<&str, Vec<&Write>>,
    ) -> Result<Vec<(Checked, Lead)>> {
        let mut sight = Sight::new(self, run);
        for (position, record) in run.records.iter().enumerate() {
            if !record.fields["context"]["sources"].items().is_empty() {
                sight.view(position, &[])?;
            }
        }
        let parent = run.records.iter().find_map(|record| record.fields["parent_run_id"].as_id());
        let mut reads = Vec::new();
        for Seen { item, .. } in &sight.inputs {
            let Some(record) = item.record().filter(|_| !item.input.error.is_present()) else {
                continue;
            };
            let Provenance { source_type, uri, .. } = Provenance::of(item);
            let uri =
                uri.filter(|_| item.call.is_none_or(|it| Access::of_call(it) != Access::Writes));
            let is_target = |write: &Write| {
                write.target.as_ref().zip(uri).is_some_and(|(a, b)| places::is_same(a, b))
            };
            let here =
                uri.and_then(|uri| targets.get(places::last_name(uri))).into_iter().flatten();
            let here =
                Vec::from_iter(here.copied().filter(|it| is_target(it) && it.could_reach(record)));
            let task_of =
                parent.filter(|_| matches!(source_type, Some("agent_prompt" | "user_prompt")));
            if here.is_empty() && task_of.is_none() && source_type != Some(MEMORY) {
                continue;
            }
            let content = self.inquiry.read(record, body_of(&item.input))?;
            let is_read =
                |(write, overlap): &(&Write, Overlap)| match overlap.percent_of_value() >= 50 {
                    // A sub-agent's transcript may be imported before its parent's.
                    true if task_of == Some(&write.run_id) => true,
                    true if source_type == Some(MEMORY) && write.words < MANY_WORDS => {
                        write.could_reach(record)
                    }
                    _ => is_target(write) && write.could_reach(record),
                };
            let text = content.text().unwrap_or_default().as_bytes();
            let by_text = latest(sought.in_text(text).filter(is_read).map(|it| it.0));
            // With no text to compare, the place has to do.
            let by_place = latest(here.iter().copied()).filter(|last| {
                let mut values = here.iter().filter(|it| it.decision == last.decision);
                content.text().is_none() || values.all(|it| !it.argument.is_traceable())
            });
            let found = by_text.zip(Some(FoundBy::Text)).or(by_place.zip(Some(FoundBy::Place)));
            let which = match (&item.input.sha256, uri) {
                (Some(sha256), _) => Which::Content(sha256.clone()),
                (None, Some(uri)) if item.call.is_none() => Which::Uri(uri.into()),
                (None, _) => Which::Itself,
            };
            reads.extend(
                found.map(|(write, found_by)| (record.clone(), write.lead(which, found_by))),
            );
        }
        Ok(reads)
    }
}
