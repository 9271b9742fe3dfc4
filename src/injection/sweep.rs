//! Scans a store: first each distinct content, and then only the runs that read something suspect.

use std::borrow::Cow;
use std::ops::ControlFlow;

use foldhash::HashSet;
use rayon::prelude::*;

use super::text::SUSPICIOUS;
use super::{Finding, Scanner, inputs};
use crate::error::Result;
use crate::evidence::Visit;
use crate::format::hash::Hash;
use crate::format::record::{Envelope, Kind};
use crate::investigate::event::{Event, Slot};
use crate::investigate::filter::Filter;
use crate::investigate::run::Run;
use crate::investigate::{Inquiry, Value};
use crate::json::Text;
use crate::shard::Shard;

/// About so many records are loaded at a time, from no more runs than that.
const BATCH_RECORDS: usize = 8192;
const BATCH_RUNS: usize = 256;

impl Scanner {
    /// Gives `sink` each run of the shard that has findings in records that pass the filter.
    pub fn scan(
        &self,
        inquiry: &Inquiry,
        filter: &Filter,
        shard: Shard,
        mut sink: impl FnMut(&Run, Vec<Finding>) -> Result<()>,
    ) -> Result<()> {
        let (runs, suspect) = match &filter.run {
            Some(run) => (Vec::from_iter(shard.has_run(run).then(|| run.clone())), None),
            None => {
                self.suspects(inquiry, filter, shard).map(|(runs, hashes)| (runs, Some(hashes)))?
            }
        };
        let may_have = |hash: &Hash| suspect.as_ref().is_none_or(|suspect| suspect.contains(hash));
        let judge = |run: &Run| {
            let mut findings = self.findings_among(inquiry, run, may_have)?;
            let passing = filter.positions(run);
            let passes = |position: usize| passing.binary_search(&position).is_ok();
            findings
                .retain(|it| passes(it.position) || it.acts.iter().any(|act| passes(act.position)));
            Ok(findings)
        };
        let (mut rest, mut count) = (&runs[..], 2);
        while let Some(ids) = rest.split_off(..count.min(rest.len())).filter(|ids| !ids.is_empty())
        {
            let batch = inquiry.bare_runs(ids)?;
            let findings: Vec<_> = batch.par_iter().map(judge).collect::<Result<_>>()?;
            for (run, findings) in batch.iter().zip(findings).filter(|it| !it.1.is_empty()) {
                sink(run, findings)?;
            }
            let longest = batch.iter().map(|run| run.records.len()).max().unwrap_or(0);
            count = (BATCH_RECORDS / longest.max(1)).clamp(2, BATCH_RUNS.min(count * 4));
        }
        Ok(())
    }

    /// The runs that read a suspect passage, in the order of recording, and the texts that have one.
    fn suspects(
        &self,
        inquiry: &Inquiry,
        filter: &Filter,
        shard: Shard,
    ) -> Result<(Vec<Text>, HashSet<Hash>)> {
        let is_timed = filter.since.or(filter.until).is_some();
        let period = Filter { since: filter.since, until: filter.until, ..Filter::default() };
        let in_period = is_timed.then(|| inquiry.runs_matching(&period)).transpose()?;
        let in_period =
            in_period.map(|runs| HashSet::from_iter(runs.into_iter().map(|run| run.run_id)));
        let is_wanted = |run: &str| {
            shard.has_run(run) && in_period.as_ref().is_none_or(|runs| runs.contains(run))
        };
        // A short error is in the line itself.
        let error = memchr::memmem::Finder::new(br#""error":"#);
        let visit = |line: &[u8], envelope: &Envelope| match envelope.kind() {
            _ if (is_timed || !shard.is_whole())
                && !envelope.run_id().is_some_and(|run| is_wanted(&run)) =>
            {
                Visit::Never
            }
            Some(Kind::Context | Kind::Outcome) if error.find(line).is_some() => Visit::Always,
            _ => Visit::IfFound,
        };
        let examine = |bytes: &[u8]| {
            let hash = Hash::of(bytes);
            let text =
                || str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
            let passages = self.passages(hash, || Ok(Some(text()))).ok()?;
            let is_strong = passages.iter().any(|passage| passage.score() >= SUSPICIOUS);
            (!passages.is_empty()).then_some((hash, is_strong))
        };
        let (mut runs, mut known, mut suspect) =
            (Vec::new(), HashSet::default(), HashSet::default());
        inquiry.note(inquiry.evidence().scan_content_where(
            visit,
            |kind, cited| inputs::is_read(kind, &cited.path),
            |bytes, _| examine(bytes),
            |citing| {
                let error = match Event::new(&citing.record.fields).error() {
                    Slot::Inline(error) => {
                        Value::of(&error).text().and_then(|it| examine(it.as_bytes()))
                    }
                    _ => None,
                };
                // A privileged command alone matters only where a low trust level is stated.
                let is_rated = citing.record.line().contains(r#""trust_level":"#);
                let found = citing.found.iter().map(|(_, found)| **found).chain(error);
                for (hash, _) in found.filter(|(_, is_strong)| *is_strong || is_rated) {
                    suspect.insert(hash);
                    let run = Text::from(citing.record.run_id());
                    runs.extend(known.insert(run.clone()).then_some(run));
                }
                Ok(ControlFlow::Continue(()))
            },
        )?);
        Ok((runs, suspect))
    }
}
