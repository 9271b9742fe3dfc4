//! Traces one decision, then the calls that brought in its sources, and so on.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::flows::{Flows, Link, Step};
use super::sight::Sight;
use super::study::{OWN_FIELDS, Study, Subject};
use super::written::Written;
use super::{FEW_SOURCES, Tracer};
use crate::error::Result;
use crate::flow::{Argument, Matcher, PartKind};
use crate::format::record::Kind;
use crate::investigate::run::Run;

/// What made an agent fetch something shows in the start of the call's arguments.
const UPSTREAM_BYTES: usize = 8 << 10;
/// Each summary and each other run takes a search of its own.
const MOST_DETOURS: usize = 16;

/// A source that a summary or another run's agent wrote.
struct Detour {
    link: Link,
    /// The other run, if it is one.
    run: Option<Run>,
    subject: Subject,
}

impl Tracer<'_> {
    /// The decision at `position` is the first step. No chain has more steps than `depth`.
    pub fn backwards(&self, run: &Run, position: usize, depth: usize) -> Result<Flows> {
        let subject = Subject::new(self.inquiry, run, position, usize::MAX)?;
        let (mut flows, mut detours) = (Flows::default(), MOST_DETOURS);
        let subject = Subject { own_fields: OWN_FIELDS, ..subject };
        self.climb(run, subject, depth, &mut detours, &mut flows)?;
        flows.quote(self.inquiry)?;
        Ok(flows)
    }

    /// Adds the subject's step to `flows`, and then those upstream of it.
    fn climb(
        &self,
        run: &Run,
        subject: Subject,
        depth: usize,
        detours: &mut usize,
        flows: &mut Flows,
    ) -> Result<()> {
        let is_call = |at: &usize| {
            depth > 1
                && run.records[*at].kind == Kind::Decision
                && run.records[*at].fields.contains("action")
        };
        // Which calls matter is known only after the search, and one search serves them all.
        let calls = (0..subject.position).into_par_iter().filter(is_call);
        let calls = calls.map(|call| Subject::new(self.inquiry, run, call, UPSTREAM_BYTES));
        let mut subjects = calls.collect::<Result<Vec<_>>>()?;
        subjects.push(subject);
        let first = subjects.len() - 1;
        let mut study = Study::new(self, Sight::new(self, run), subjects)?;

        let most = if flows.steps.is_empty() { usize::MAX } else { FEW_SOURCES };
        let mut steps = HashMap::from_iter([(first, flows.steps.len())]);
        let mut queue = VecDeque::from([(flows.steps.len(), depth)]);
        let step = study.step(first, most, &mut flows.sources)?;
        flows.steps.push(step);
        let mut followed = HashSet::default();
        while let Some((step, depth)) = queue.pop_front() {
            let leads = flows.steps[step].parts().filter_map(|(_, part)| part.origins.first());
            let leads = Vec::from_iter(leads.map(|it| it.source).filter(|it| followed.insert(*it)));
            for source in leads {
                let Some(input) = study.input_of(source) else { continue };
                let call = study.sight.call_of(input);
                let detour =
                    self.detour(&study.sight, input, values_in(&flows.steps[step], source))?;
                if depth <= 1 || detour.is_some() && *detours == 0 {
                    flows.sources[source].is_cut_off = call.is_some() || detour.is_some();
                } else if let Some(Detour { link, run: other, subject }) = detour {
                    *detours -= 1;
                    flows.sources[source].upstream = Some((link, flows.steps.len()));
                    self.climb(other.as_ref().unwrap_or(run), subject, depth - 1, detours, flows)?;
                } else if let Some(subject) = call.and_then(|call| study.subject_at(call)) {
                    let next = flows.steps.len();
                    let known = *steps.entry(subject).or_insert(next);
                    flows.sources[source].upstream = Some((Link::Fetched, known));
                    if known == next {
                        let step = study.step(subject, FEW_SOURCES, &mut flows.sources)?;
                        flows.steps.push(step);
                        queue.push_back((next, depth - 1));
                    }
                }
            }
        }
        Ok(())
    }

    /// `found` is what was traced to the input.
    fn detour(
        &self,
        sight: &Sight,
        input: usize,
        found: impl FnOnce() -> Vec<Written>,
    ) -> Result<Option<Detour>> {
        let Some(position) = sight.position_of(input) else { return Ok(None) };
        let (record, own_fields) = (&sight.run.records[position], &[][..]);
        if record.kind == Kind::Compaction {
            let subject = Subject { position, values: found(), own_fields };
            return Ok(Some(Detour { link: Link::Summarised, run: None, subject }));
        }
        if let Some(id) = record.fields["sub_run_id"].as_id() {
            let run = self.inquiry.run(id)?;
            let last = run.records.iter().rposition(|record| record.kind == Kind::Decision);
            return Ok(last.map(|position| Detour {
                link: Link::Reported,
                run: Some(run),
                subject: Subject { position, values: found(), own_fields },
            }));
        }
        let is_task =
            matches!(record.fields["source_type"].as_str(), Some("agent_prompt" | "user_prompt"));
        let parent = || sight.run.records.iter().find_map(|it| it.fields["parent_run_id"].as_id());
        let Some(parent) = is_task.then(parent).flatten() else { return Ok(None) };
        let (run, task) = (self.inquiry.run(parent)?, self.inquiry.value(record, "/content")?);
        let Some(call) = self.launch(&run, &sight.run.id, task.text().unwrap_or_default())? else {
            return Ok(None);
        };
        let subject = Subject { position: call, values: found(), own_fields };
        Ok(Some(Detour { link: Link::Delegated, run: Some(run), subject }))
    }

    /// The call that names the sub-agent in its outcome, else the last that holds most of its task.
    fn launch(&self, parent: &Run, child: &str, task: &str) -> Result<Option<usize>> {
        let names_child =
            |at: &usize| parent.records[*at].fields["sub_run_id"].as_id() == Some(child);
        if let Some(call) =
            (0..parent.records.len()).filter(names_child).find_map(|at| parent.call_of(at))
        {
            return Ok(Some(call));
        }
        let matcher = Matcher::new([&Argument::literal(task)], None);
        for (position, record) in parent.records.iter().enumerate().rev() {
            let args = self.inquiry.value(record, "/action/args")?;
            let found = matcher.find(args.text().unwrap_or_default().as_bytes());
            if found
                .iter()
                .any(|it| it.kind == PartKind::Passage && 2 * it.part.len() >= task.len())
            {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }
}

/// The parts of a step that lead to `source`, each as a value of its own.
fn values_in(step: &Step, source: usize) -> impl FnOnce() -> Vec<Written> {
    move || {
        let parts =
            step.parts().filter(|(_, it)| it.origins.first().is_some_and(|it| it.source == source));
        let arguments = parts.map(|(value, part)| Argument::new("", value.text_of(part)));
        arguments.map(|argument| Written { argument, is_lost: false }).collect()
    }
}
