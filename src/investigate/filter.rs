//! The filters that `search`, `runs` and the other commands that go through many runs share.
//!
//! Most records do not say whose they are. So a record that names no agent or model has its run's,
//! and an outcome has the tool and the model of its decision.

use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};
use regex::{Regex, RegexBuilder};

use super::Inquiry;
use super::run::Run;
use crate::error::{Error, Result};
use crate::evidence::{Checked, Field, Lookup, RunSummary};
use crate::format::record::{Kind, Record, has_error, id_of};
use crate::json::Text;
use crate::time::Time;

/// How many records wait to have their decisions looked up together.
pub(super) const BATCH: usize = 2048;

/// A record passes if it meets every condition that is set. The default lets all pass.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A run's whole id.
    pub run: Option<Text>,
    pub agent: Option<Names>,
    pub tool: Option<Names>,
    pub model: Option<Names>,
    /// No kinds means any kind.
    pub kinds: Vec<Kind>,
    pub errors: bool,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// Alternative names, in any case. `*` in one stands for any text.
#[derive(Clone, Debug)]
pub struct Names(Regex);

impl Names {
    /// Each has to be the whole name. `None` if none is given.
    pub fn whole(names: &[String]) -> Result<Option<Self>> {
        Self::between("^", names, "$")
    }

    /// Each has to be whole words of the name, as `sonnet` is of `claude-sonnet-4-5`.
    pub fn words(names: &[String]) -> Result<Option<Self>> {
        Self::between(r"(?:^|[^[:alnum:]])", names, r"(?:$|[^[:alnum:]])")
    }

    fn between(before: &str, names: &[String], after: &str) -> Result<Option<Self>> {
        if names.is_empty() {
            return Ok(None);
        }
        let pattern = |name: &String| Vec::from_iter(name.split('*').map(regex::escape)).join(".*");
        let any = Vec::from_iter(names.iter().map(pattern)).join("|");
        let regex = RegexBuilder::new(&format!("(?si){before}(?:{any}){after}")).build();
        regex.map(|regex| Some(Self(regex))).map_err(|_| {
            Error::new("a name to filter by is too long").hint("give its start, followed by *")
        })
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

pub(crate) fn allows(names: &Option<Names>, name: Option<&str>) -> bool {
    names.as_ref().is_none_or(|names| name.is_some_and(|name| names.matches(name)))
}

pub(crate) fn agent_of(record: &Record) -> Option<&str> {
    id_of(&record.fields["agent"])
}

pub(crate) fn model_of(record: &Record) -> Option<&str> {
    let model = &record.fields["model"];
    id_of(model).or(model["requested"].as_str())
}

pub(crate) fn tool_of(record: &Record) -> Option<&str> {
    record.fields["action"]["tool"].as_id().or(record.fields["tool"].as_id())
}

impl Filter {
    /// `call` is the decision that an outcome answers, and `run` the summary of the record's run.
    pub fn passes(&self, record: &Record, call: Option<&Record>, run: Option<&RunSummary>) -> bool {
        let named =
            |name_of: fn(&Record) -> Option<&str>| name_of(record).or_else(|| name_of(call?));
        self.may_pass(record)
            && allows(&self.agent, named(agent_of).or_else(|| run?.agent.as_deref()))
            && allows(&self.model, named(model_of).or_else(|| run?.model.as_deref()))
            && allows(&self.tool, named(tool_of))
    }

    /// The positions of the run's records that pass.
    pub fn positions(&self, run: &Run) -> Vec<usize> {
        let summary = self.needs_run().then(|| run.summary());
        let passes = |position: &usize| {
            let call = run.call_of(*position).map(|call| &*run.records[call]);
            self.passes(&run.records[*position], call, summary.as_ref())
        };
        (0..run.records.len()).filter(passes).collect()
    }

    /// False if what the record itself says rules it out.
    pub fn may_pass(&self, record: &Record) -> bool {
        let allows_own = |names, name: Option<&str>| name.is_none() || allows(names, name);
        self.run.as_ref().is_none_or(|run| run == record.run_id())
            && self.allows_kind(record.kind)
            && (!self.errors || has_error(&record.fields))
            && allows_own(&self.agent, agent_of(record))
            && allows_own(&self.model, model_of(record))
            && (allows(&self.tool, tool_of(record))
                || (record.kind == Kind::Outcome && tool_of(record).is_none()))
            && (self.since.or(self.until).is_none() || self.overlaps(record.time(), record.time()))
    }

    pub(super) fn allows_kind(&self, kind: Kind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }

    /// What has no time is in no period.
    fn overlaps(&self, first: Option<Time>, last: Option<Time>) -> bool {
        self.since.is_none_or(|since| last.is_some_and(|last| last >= since))
            && self.until.is_none_or(|until| first.is_some_and(|first| first <= until))
    }

    fn needs_run(&self) -> bool {
        self.agent.is_some() || self.model.is_some()
    }

    /// The id of the decision that has to be read before this record can be judged.
    fn needed_call<'r>(&self, record: &'r Record) -> Option<&'r str> {
        let lacks = |names: &Option<Names>, name: Option<&str>| names.is_some() && name.is_none();
        let lacks_any = lacks(&self.agent, agent_of(record))
            || lacks(&self.model, model_of(record))
            || lacks(&self.tool, tool_of(record));
        record.fields["decision_id"].as_id().filter(|_| lacks_any && record.kind == Kind::Outcome)
    }

    /// Whether the run matches, if its summary is enough to tell.
    fn judge(&self, run: &RunSummary) -> Option<bool> {
        let is_possible = self.run.as_ref().is_none_or(|id| *id == run.run_id)
            && self.overlaps(run.first, run.last)
            && (!self.errors || run.errors > 0);
        let is_enough = !self.needs_run()
            && self.tool.is_none()
            && self.kinds.is_empty()
            && (!self.errors || self.since.or(self.until).is_none());
        (!is_possible || is_enough).then_some(is_possible)
    }
}

/// Applies a filter to records that come without their runs.
pub struct Sieve<'a> {
    inquiry: &'a Inquiry,
    filter: &'a Filter,
    runs: HashMap<Text, RunSummary>,
}

impl Sieve<'_> {
    /// The items whose records pass, in their order. Many at once cost little more than one.
    pub fn keep<T>(&self, mut items: Vec<T>, record_of: fn(&T) -> &Checked) -> Result<Vec<T>> {
        let wanted = items.iter().map(record_of).filter_map(|record| {
            Some(Lookup::IdInRun { run: record.run_id(), id: self.filter.needed_call(record)? })
        });
        let found = self.inquiry.find(&Vec::from_iter(wanted))?;
        let mut calls = HashMap::<_, Vec<&Checked>>::default();
        for call in found.iter().filter(|record| record.kind == Kind::Decision) {
            calls.entry((call.run_id(), call.id())).or_default().push(call);
        }
        items.retain(|item| {
            let record = record_of(item);
            let call = self.filter.needed_call(record).and_then(|id| {
                let versions = calls.get(&(record.run_id(), id))?;
                let earlier = versions.partition_point(|call| call.place() < record.place());
                Some(&**versions[earlier.saturating_sub(1)])
            });
            self.filter.passes(record, call, self.runs.get(record.run_id()))
        });
        Ok(items)
    }
}

impl Inquiry {
    pub fn sieve<'a>(&'a self, filter: &'a Filter) -> Result<Sieve<'a>> {
        let runs = if filter.needs_run() { self.runs()? } else { Vec::new() };
        let runs = runs.into_iter().map(|run| (run.run_id.clone(), run)).collect();
        Ok(Sieve { inquiry: self, filter, runs })
    }

    /// The runs that have a record that passes, newest first. With a period and no condition on
    /// records, those that were going at any time in it.
    pub fn runs_matching(&self, filter: &Filter) -> Result<Vec<RunSummary>> {
        let mut runs = self.runs()?;
        let is_open = runs.iter().any(|run| filter.judge(run).is_none());
        let passing = if is_open { self.runs_passing(filter)? } else { HashSet::default() };
        runs.retain(|run| filter.judge(run).unwrap_or_else(|| passing.contains(&run.run_id)));
        Ok(runs)
    }

    fn runs_passing(&self, filter: &Filter) -> Result<HashSet<Text>> {
        let (sieve, mut passing) = (self.sieve(filter)?, HashSet::<Text>::default());
        let mut settle = |mut batch: Vec<Checked>| -> Result<()> {
            batch.retain(|record| !passing.contains(record.run_id()));
            passing.extend(sieve.keep(batch, |it| it)?.iter().map(|it| it.run_id().into()));
            Ok(())
        };
        let mut batch = Vec::new();
        match &filter.run {
            Some(run) => batch = self.find(&[Lookup::Exact(Field::Run, run)])?,
            None => {
                let select = |record: Checked| filter.may_pass(&record).then_some(record);
                self.note(self.evidence.scan(
                    |_| true,
                    select,
                    |record| {
                        batch.push(record);
                        if batch.len() == BATCH {
                            settle(std::mem::take(&mut batch))?;
                        }
                        Ok(ControlFlow::Continue(()))
                    },
                )?);
            }
        }
        settle(batch).map(|()| passing)
    }
}
