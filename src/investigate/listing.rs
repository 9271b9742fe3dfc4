//! The runs of a store, and the words by which each can be recognised.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::filter::Filter;
use super::{Inquiry, Value};
use crate::error::Result;
use crate::evidence::{Checked, Field, Lookup, RunSummary};
use crate::format::record::Kind;
use crate::json::Text;

/// A longer run with no prompt is not read just to describe it.
const MAX_RECORDS_READ: u64 = 2000;
const RECORDS_AT_ONCE: u64 = 8000;
/// A longer listing is made in several passes, to bound its memory.
const RUNS_PER_PASS: usize = 1 << 17;

/// Sorts the newest run first: by the time of its last event, or of its recording if that is unknown.
fn rank(run: &RunSummary) -> impl Ord {
    // A transcript's stray notes have no time, and should not pass for the latest run.
    let is_eventful = run.calls > 0 || run.prompt_id.is_some();
    let time = run.last.or(is_eventful.then_some(run.recorded));
    (Reverse((time, run.recorded, run.last_seq)), &run.run_id)
}

/// Keeps the `count` newest, in any order.
fn keep_newest(runs: &mut Vec<RunSummary>, count: usize) {
    if count < runs.len() {
        runs.select_nth_unstable_by(count, |a, b| rank(a).cmp(&rank(b)));
        runs.truncate(count);
    }
}

impl Inquiry {
    /// Gives `sink` each run once, in no particular order.
    pub fn each_run(&self, sink: impl FnMut(RunSummary)) -> Result<()> {
        self.evidence.each_run(sink).map(|coverage| self.note(coverage))
    }

    /// Newest first.
    pub fn runs(&self) -> Result<Vec<RunSummary>> {
        self.runs_where(|_| true)
    }

    /// The runs that have a record that passes, newest first. With a period and no condition on
    /// records, those that were going at any time in it.
    pub fn runs_matching(&self, filter: &Filter) -> Result<Vec<RunSummary>> {
        let sieve = self.run_sieve(filter)?;
        self.runs_where(|run| sieve.passes(run))
    }

    pub(super) fn runs_where(
        &self,
        is_wanted: impl Fn(&RunSummary) -> bool,
    ) -> Result<Vec<RunSummary>> {
        Ok(self.newest_runs(usize::MAX, is_wanted)?.0)
    }

    /// Like [`runs_matching`](Self::runs_matching), in bounded memory: gives `sink` the first
    /// `limit`, many at a time, and returns how many match in all.
    pub fn list_runs(
        &self,
        filter: &Filter,
        limit: usize,
        mut sink: impl FnMut(&[RunSummary]) -> Result<ControlFlow<()>>,
    ) -> Result<usize> {
        let sieve = self.run_sieve(filter)?;
        let (mut listed, mut last_listed) = (0, None);
        loop {
            let is_left = |run: &RunSummary| {
                last_listed.as_ref().is_none_or(|last| rank(last) < rank(run)) && sieve.passes(run)
            };
            let (mut runs, left) = self.newest_runs(RUNS_PER_PASS.min(limit - listed), is_left)?;
            let all = listed + left;
            listed += runs.len();
            if runs.is_empty() || sink(&runs)?.is_break() || listed == all.min(limit) {
                return Ok(all);
            }
            last_listed = runs.pop();
        }
    }

    /// The `count` newest runs that are wanted, in order, and how many are wanted in all.
    fn newest_runs(
        &self,
        count: usize,
        is_wanted: impl Fn(&RunSummary) -> bool,
    ) -> Result<(Vec<RunSummary>, usize)> {
        let (mut runs, mut wanted) = (Vec::new(), 0);
        self.each_run(|run| {
            if is_wanted(&run) {
                wanted += 1;
                runs.push(run);
            }
            if runs.len() / 2 >= count {
                keep_newest(&mut runs, count);
            }
        })?;
        keep_newest(&mut runs, count);
        runs.sort_unstable_by(|a, b| rank(a).cmp(&rank(b)));
        Ok((runs, wanted))
    }

    /// The newest run that no other run here launched.
    pub fn last_run(&self) -> Result<Option<RunSummary>> {
        let (newest, _) = self.newest_runs(1, |_| true)?;
        if newest.first().is_none_or(|run| run.parent_run_id.is_none()) {
            return Ok(newest.into_iter().next());
        }
        let mut absent = HashSet::default();
        self.each_run(|run| absent.extend(run.parent_run_id))?;
        self.each_run(|run| _ = absent.remove(&run.run_id))?;
        let is_top =
            |run: &RunSummary| run.parent_run_id.as_ref().is_none_or(|id| absent.contains(id));
        Ok(self.newest_runs(1, is_top)?.0.into_iter().chain(newest).next())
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
        let (mut best, mut records) = (HashMap::default(), 0);
        let lookups = Vec::from_iter(wanted.map(|(run, _)| {
            records += run.records;
            (records / RECORDS_AT_ONCE, Lookup::Exact(Field::Run, &run.run_id))
        }));
        for batch in lookups.chunk_by(|a, b| a.0 == b.0) {
            best.extend(self.best_openings(&Vec::from_iter(batch.iter().map(|it| it.1)))?);
        }
        Ok(runs.iter().map(|run| Some(best.remove(&run.run_id)?.1)).collect())
    }

    fn best_openings(&self, runs: &[Lookup]) -> Result<HashMap<Text, (u8, Checked)>> {
        let mut best = HashMap::<Text, (u8, Checked)>::default();
        for record in self.find(runs)? {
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
        Ok(best)
    }
}

/// A harness wraps commands such as `/clear` in tags, and many runs start with the same one.
fn is_telling(prompt: &Value) -> bool {
    let is_command = |text: &str| ["<command-", "<bash-"].iter().any(|tag| text.starts_with(tag));
    prompt.text().is_some_and(|text| !is_command(text.trim_start()))
}
