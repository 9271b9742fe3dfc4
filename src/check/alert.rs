//! What `check` can find.

use std::path::PathBuf;

use serde::Serialize;

use crate::json::Text;
use crate::time::Time;

/// A record to look at.
#[derive(Clone, Debug, Serialize)]
pub struct Example {
    pub run_id: Text,
    pub id: Text,
    /// Its own time, else when it was recorded.
    pub time: Time,
}

/// How often something happened, and the latest time that it did.
#[derive(Clone, Debug, Serialize)]
pub struct Cases {
    pub count: u64,
    pub example: Example,
}

impl Cases {
    pub fn one(example: &Example) -> Self {
        Self { count: 1, example: example.clone() }
    }

    pub fn absorb(&mut self, later: Self) {
        self.count += later.count;
        self.example = later.example;
    }
}

#[derive(Debug, Serialize)]
pub struct Alert {
    /// `None` for records that name none, and for an alert about a store.
    pub agent: Option<Text>,
    #[serde(flatten)]
    pub cause: Cause,
}

/// One model, template or definition of a tool.
#[derive(Clone, Debug, Serialize)]
pub struct Version {
    /// A model's id, or else a hash.
    pub value: Text,
    pub uses: u64,
    pub first: Example,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub before: Version,
    pub after: Version,
    /// Whether what came before is still in use.
    pub side_by_side: bool,
    /// How many further changes of the same thing the period has, before this one.
    pub earlier_changes: u64,
    pub of_sub_agents: bool,
}

/// A measure over a stretch of time, beside what is usual for the agent.
#[derive(Debug, Serialize)]
pub struct Jump {
    pub from: Time,
    pub to: Time,
    /// A number of calls, a share of errors, or a mean confidence.
    pub value: f64,
    /// The number of decisions behind it.
    pub out_of: u64,
    pub usual: f64,
    /// The value past which there is an alert.
    pub limit: f64,
    /// Zero if it was compared with the agent's earlier decisions, for lack of earlier days.
    pub baseline_days: usize,
    /// Whether it was compared with the worst hour of each, and not with the whole days.
    pub is_worst_hour: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stale {
    /// A URI, else a source type.
    pub source: Text,
    pub age_seconds: i64,
    pub limit_seconds: i64,
    #[serde(flatten)]
    pub cases: Cases,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Cause {
    SchemaChanged {
        tool: Text,
        #[serde(flatten)]
        change: Change,
    },
    NewTool {
        tool: Text,
        earlier_calls: u64,
        earlier_days: u64,
        #[serde(flatten)]
        cases: Cases,
    },
    Refusals {
        missing: Vec<Text>,
        #[serde(flatten)]
        cases: Cases,
    },
    ErrorRate(Jump),
    CallRate(Jump),
    ConfidenceDrop(Jump),
    ModelChanged(Change),
    TemplateChanged(Change),
    StaleInput {
        #[serde(flatten)]
        stale: Stale,
        other_sources: u64,
    },
    UnrecordedCitation {
        cited: Text,
        #[serde(flatten)]
        cases: Cases,
    },
    LargeSnapshot {
        bytes: u64,
        #[serde(flatten)]
        cases: Cases,
    },
    Unanswered {
        question: usize,
        ask: String,
        missing: Vec<String>,
        out_of: u64,
        #[serde(flatten)]
        cases: Cases,
    },
    AnchorOverdue {
        store: PathBuf,
        /// Whether anchors were given. Otherwise the checkpoints that `seal` kept stood in.
        external: bool,
        records: u64,
        /// The oldest of them that was read.
        oldest: Time,
        limit_seconds: i64,
    },
}

impl Cause {
    /// The most pressing come first.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::SchemaChanged { .. } => 0,
            Self::NewTool { .. } => 1,
            Self::Refusals { .. } => 2,
            Self::ErrorRate(_) | Self::CallRate(_) | Self::ConfidenceDrop(_) => 3,
            Self::ModelChanged(_) | Self::TemplateChanged(_) => 4,
            Self::StaleInput { .. } | Self::UnrecordedCitation { .. } => 5,
            Self::AnchorOverdue { .. } => 6,
            Self::LargeSnapshot { .. } | Self::Unanswered { .. } => 7,
        }
    }
}
