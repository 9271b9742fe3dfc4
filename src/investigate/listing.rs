//! The runs of a store, and the words by which each can be recognised.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{Inquiry, Value};
use crate::error::Result;
use crate::evidence::{Checked, Field, Lookup, RunSummary};
use crate::format::record::Kind;
use crate::json::Text;

/// A longer run with no prompt is not read just to describe it.
const MAX_RECORDS_READ: u64 = 2000;

impl Inquiry {
    /// Newest first: by the time of their last event, or of its recording if that is unknown.
    pub fn runs(&self) -> Result<Vec<RunSummary>> {
        let (mut runs, coverage) = self.evidence.runs()?;
        self.note(coverage);
        runs.sort_by_key(|run| {
            // A transcript's stray notes have no time, and should not pass for the latest run.
            let is_eventful = run.calls > 0 || run.prompt_id.is_some();
            Reverse((run.last.or(is_eventful.then_some(run.recorded)), run.recorded, run.last_seq))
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
        let contexts = found.iter().rev().filter(|record| record.kind == Kind::Context);
        let first = HashMap::from_iter(contexts.map(|record| (record.run_id(), record)));
        let read = |run: &RunSummary| match first.get(run.run_id.as_str()) {
            Some(record) => self.value(record, "/content"),
            None => Ok(Value::Absent),
        };
        runs.par_iter().map(read).collect()
    }

    /// For each run whose first prompt says little, the record that best says what it was about:
    /// a later prompt or the task that it was given, or else its first decision.
    pub fn openings(&self, runs: &[RunSummary], prompts: &[Value]) -> Result<Vec<Option<Checked>>> {
        let wanted = runs
            .iter()
            .zip(prompts)
            .filter(|(run, prompt)| !is_telling(prompt) && run.records <= MAX_RECORDS_READ);
        let lookups = wanted.map(|(run, _)| Lookup::Exact(Field::Run, &run.run_id));
        let mut best = HashMap::<Text, (u8, Checked)>::default();
        for record in self.find(&Vec::from_iter(lookups))? {
            let so_far = best.get(record.run_id()).map_or(u8::MAX, |(rank, _)| *rank);
            let rank = match record.fields["source_type"].as_str() {
                _ if so_far == 0 => continue,
                Some("user_prompt" | "agent_prompt")
                    if is_telling(&self.value(&record, "/content")?) =>
                {
                    0
                }
                _ if record.kind == Kind::Decision => 1,
                Some("user_prompt") => 2,
                _ => 3,
            };
            if rank < so_far {
                best.insert(record.run_id().into(), (rank, record));
            }
        }
        Ok(runs.iter().map(|run| Some(best.remove(&run.run_id)?.1)).collect())
    }
}

/// A harness wraps commands such as `/clear` in tags, and many runs start with the same one.
fn is_telling(prompt: &Value) -> bool {
    let is_command = |text: &str| ["<command-", "<bash-"].iter().any(|tag| text.starts_with(tag));
    prompt.text().is_some_and(|text| !is_command(text.trim_start()))
}
