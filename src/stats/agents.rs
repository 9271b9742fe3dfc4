//! What each agent did and used.

use foldhash::HashMap;
use serde::Serialize;

use crate::check::recent::{Key, Recent};
use crate::check::roster::{Roster, UNNAMED};
use crate::format::record::{Kind, Record, has_error};
use crate::import::TokenUsage;
use crate::investigate::filter::{agent_of, tool_of};
use crate::json::{Json, Text};

/// Past this many runs that have named no agent yet, they are taken to have none.
const MOST_UNCLAIMED: usize = 7 << 15;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    pub records: u64,
    pub decisions: u64,
    pub calls: u64,
    pub errors: u64,
    pub redactions: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.decisions += other.decisions;
        self.calls += other.calls;
        self.errors += other.errors;
        self.redactions = self.redactions.saturating_add(other.redactions);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

#[derive(Debug, Serialize)]
pub struct AgentUsage {
    pub agent: Option<Text>,
    #[serde(flatten)]
    pub usage: Usage,
}

/// One record's part in that.
pub struct Share {
    body: Key,
    run: Key,
    /// A decision's own key, or that of the decision that an outcome answers.
    call: Option<Key>,
    agent: Option<Text>,
    usage: Usage,
}

impl Share {
    pub fn of(record: &Record) -> Self {
        let (fields, run) = (&record.fields, Key::of(record.run_id()));
        let is_decision = record.kind == Kind::Decision;
        let (input_tokens, output_tokens) = tokens(&fields["token_usage"]);
        let call = if is_decision { Some(record.id()) } else { fields["decision_id"].as_id() };
        Self {
            body: Key::of(record.body()),
            run,
            call: call.map(|id| run.and(id)),
            agent: agent_of(record).map(crate::check::name),
            usage: Usage {
                records: 1,
                decisions: is_decision.into(),
                calls: (is_decision && tool_of(record).is_some()).into(),
                errors: has_error(fields).into(),
                redactions: fields["redactions"].as_number().unwrap_or(0),
                input_tokens,
                output_tokens,
            },
        }
    }
}

/// In our own words, or as a provider's response has them.
fn tokens(usage: &Json) -> (u64, u64) {
    match (usage["input"].as_number(), usage["output"].as_number()) {
        (None, None) => {
            let TokenUsage { input, output } = TokenUsage::of(usage);
            (input, output)
        }
        (input, output) => (input.unwrap_or(0), output.unwrap_or(0)),
    }
}

/// A record that names no agent has its decision's, else the first that its run names.
#[derive(Default)]
pub struct Ledger {
    roster: Roster<Usage>,
    bodies: Recent<(), 20>,
    runs: Recent<u32, 19>,
    /// The decisions of agents other than their run's.
    guests: Recent<u32, 18>,
    unclaimed: HashMap<Key, Usage>,
    pub repeats: u64,
}

impl Ledger {
    pub fn add(&mut self, Share { body, run, call, agent, usage }: Share) {
        if self.bodies.insert(body, ()).is_some() {
            self.repeats += 1;
            return;
        }
        let (named, of_run) = (agent.map(|name| self.roster.number(&name)), self.runs.get(run));
        let Some(agent) = named.or_else(|| self.guests.get(call?)).or(of_run) else {
            if self.unclaimed.len() == MOST_UNCLAIMED {
                self.give_up_unclaimed();
            }
            *self.unclaimed.entry(run).or_default() += usage;
            return;
        };
        *self.roster.of(agent) += usage;
        self.runs.insert(run, of_run.unwrap_or(agent));
        match (of_run, call) {
            (None, _) => *self.roster.of(agent) += self.unclaimed.remove(&run).unwrap_or_default(),
            (Some(host), Some(call)) if host != agent => _ = self.guests.insert(call, agent),
            _ => {}
        }
    }

    fn give_up_unclaimed(&mut self) {
        self.unclaimed.drain().for_each(|(_, usage)| *self.roster.of(UNNAMED) += usage);
    }

    /// The busiest first.
    pub fn finish(mut self) -> Vec<AgentUsage> {
        self.give_up_unclaimed();
        let active = self.roster.agents.into_iter().filter(|(_, usage)| usage.records > 0);
        let mut agents = Vec::from_iter(active.map(|(agent, usage)| AgentUsage { agent, usage }));
        agents.sort_by(|a, b| (b.usage.records, &a.agent).cmp(&(a.usage.records, &b.agent)));
        agents
    }
}
