//! The runs of a store, and the words by which each can be recognised.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::event::Event;
use super::{Inquiry, Value};
use crate::error::Result;
use crate::evidence::{Checked, Field, Lookup, RunSummary};
use crate::format::record::Kind;
use crate::time::Time;

/// A longer run with no prompt is not read just to describe it.
const MAX_RECORDS_READ: u64 = 2000;

impl Inquiry {
    /// Newest first: by the time of their last event, or of its recording if that is unknown.
    pub fn runs(&self) -> Result<Vec<RunSummary>> {
        let (mut runs, coverage) = self.evidence.runs()?;
        self.note(coverage);
        runs.sort_by_key(|run| {
            Reverse((run.last.unwrap_or(run.recorded), run.recorded, run.last_seq))
        });
        Ok(runs)
    }

    /// The newest run that no other run here launched.
    pub fn last_run(&self) -> Result<Option<RunSummary>> {
        let runs = self.runs()?;
        let ids = HashSet::from_iter(runs.iter().map(|run| &run.run_id));
        let is_top =
            |run: &&RunSummary| run.parent_run_id.as_ref().is_none_or(|id| !ids.contains(id));
        Ok(runs.iter().find(is_top).or(runs.first()).cloned())
    }

    /// For each run, its first prompt.
    pub fn prompts(&self, runs: &[RunSummary]) -> Result<Vec<Value>> {
        let lookups = runs.iter().filter_map(|run| {
            Some(Lookup::IdInRun { run: &run.run_id, id: run.prompt_id.as_ref()? })
        });
        let found = self.find(&Vec::from_iter(lookups))?;
        let first = first_of_each_run(&found, |record| (record.kind == Kind::Context).then_some(0));
        let read = |run: &RunSummary| match first.get(run.run_id.as_str()) {
            Some(record) => self.value(record, "/content"),
            None => Ok(Value::Absent),
        };
        runs.par_iter().map(read).collect()
    }

    /// For each run with no user's prompt, the record that best says what it was about: the task
    /// that it was given, or else its first decision.
    pub fn openings(&self, runs: &[RunSummary]) -> Result<Vec<Option<Checked>>> {
        let wanted =
            runs.iter().filter(|run| run.prompt_id.is_none() && run.records <= MAX_RECORDS_READ);
        let found =
            self.find(&Vec::from_iter(wanted.map(|run| Lookup::Exact(Field::Run, &run.run_id))))?;
        let first = first_of_each_run(&found, |record| match record.kind {
            _ if Event::new(&record.fields).text("/source_type") == Some("agent_prompt") => Some(0),
            Kind::Decision => Some(1),
            _ => Some(2),
        });
        Ok(runs
            .iter()
            .map(|run| first.get(run.run_id.as_str()).map(|&first| first.clone()))
            .collect())
    }
}

/// The earliest record of the lowest rank.
fn first_of_each_run(
    records: &[Checked],
    rank: impl Fn(&Checked) -> Option<u8>,
) -> HashMap<&str, &Checked> {
    let mut ranked =
        Vec::from_iter(records.iter().filter_map(|record| Some((rank(record)?, record))));
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().rev().map(|(_, record)| (record.run_id(), record)).collect()
}

/// Whether the run was going at any time between the two. One with no times is in no period.
pub fn overlaps(run: &RunSummary, since: Option<Time>, until: Option<Time>) -> bool {
    since.is_none_or(|since| run.last.is_some_and(|last| last >= since))
        && until.is_none_or(|until| run.first.is_some_and(|first| first <= until))
}
