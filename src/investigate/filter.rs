//! The filters that `search`, `runs` and the other commands that go through many runs share.
//!
//! Most records do not say whose they are. So a record that names no agent or model has its run's,
//! and an outcome has the tool and the model of its decision.

use regex::{Regex, RegexBuilder};

use super::run::Run;
use crate::error::{Error, Result};
use crate::evidence::RunSummary;
use crate::format::record::{Envelope, Kind, Record, has_error, id_of};
use crate::json::Text;
use crate::time::Time;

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
    /// Whether it has any condition.
    pub fn is_set(&self) -> bool {
        let Self { run, agent, tool, model, kinds, errors, since, until } = self;
        [agent, tool, model].iter().any(|names| names.is_some())
            || run.is_some()
            || !kinds.is_empty()
            || *errors
            || since.or(*until).is_some()
    }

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

    /// False if the line rules its record out, at a glance.
    pub(super) fn may_pass_unparsed(&self, envelope: &Envelope) -> bool {
        let mentions = |text: &[u8]| {
            envelope.body().is_some_and(|body| memchr::memmem::find(body, text).is_some())
        };
        (self.kinds.is_empty() || envelope.kind().is_some_and(|kind| self.allows_kind(kind)))
            && (!self.errors || mentions(br#"error""#))
    }

    fn allows_kind(&self, kind: Kind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }

    /// What has no time is in no period.
    fn overlaps(&self, first: Option<Time>, last: Option<Time>) -> bool {
        self.since.is_none_or(|since| last.is_some_and(|last| last >= since))
            && self.until.is_none_or(|until| first.is_some_and(|first| first <= until))
    }

    pub(super) fn needs_run(&self) -> bool {
        self.agent.is_some() || self.model.is_some()
    }

    /// The id of the decision that has to be read before this record can be judged.
    pub(super) fn needed_call<'r>(&self, record: &'r Record) -> Option<&'r str> {
        let lacks = |names: &Option<Names>, name: Option<&str>| names.is_some() && name.is_none();
        let lacks_any = lacks(&self.agent, agent_of(record))
            || lacks(&self.model, model_of(record))
            || lacks(&self.tool, tool_of(record));
        record.fields["decision_id"].as_id().filter(|_| lacks_any && record.kind == Kind::Outcome)
    }

    /// Whether the run matches, if its summary is enough to tell.
    pub(super) fn judge(&self, run: &RunSummary) -> Option<bool> {
        let is_possible = self.run.as_ref().is_none_or(|id| *id == run.run_id)
            && self.overlaps(run.first, run.last)
            && (!self.errors || run.errors > 0);
        (!is_possible || self.goes_by_summaries()).then_some(is_possible)
    }

    pub(super) fn goes_by_summaries(&self) -> bool {
        !self.needs_run()
            && self.tool.is_none()
            && self.kinds.is_empty()
            && (!self.errors || self.since.or(self.until).is_none())
    }
}
