//! What the index keeps of each record, and of each run.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::keys::{key, names};
use crate::format::record::{self, Kind};
use crate::json::{Json, Object, Text};
use crate::time::Time;

/// Longer names are cut in a run's summary. Its records have them whole.
const MAX_NAME_CHARS: usize = 200;

/// Counts take every record, repeated or not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    pub run_id: Text,
    pub parent_run_id: Option<Text>,
    pub agent: Option<Text>,
    pub model: Option<Text>,
    /// The id of its first prompt.
    pub prompt_id: Option<Text>,
    /// The format that it was imported from.
    pub imported: Option<Text>,
    #[serde(with = "chrono::serde::ts_milliseconds_option")]
    pub first: Option<Time>,
    #[serde(with = "chrono::serde::ts_milliseconds_option")]
    pub last: Option<Time>,
    /// When its last record was recorded, and that record's `seq`.
    #[serde(with = "chrono::serde::ts_milliseconds")]
    pub recorded: Time,
    pub last_seq: u64,
    pub records: u64,
    pub calls: u64,
    pub errors: u64,
}

impl RunSummary {
    /// Adds the summary of later records of the same run.
    pub fn absorb(&mut self, later: RunSummary) {
        self.parent_run_id = self.parent_run_id.take().or(later.parent_run_id);
        self.agent = self.agent.take().or(later.agent);
        self.model = self.model.take().or(later.model);
        self.prompt_id = self.prompt_id.take().or(later.prompt_id);
        self.imported = self.imported.take().or(later.imported);
        self.first = self.first.into_iter().chain(later.first).min();
        self.last = self.last.max(later.last);
        (self.recorded, self.last_seq) = (later.recorded, later.last_seq);
        self.records += later.records;
        self.calls += later.calls;
        self.errors += later.errors;
    }
}

/// Sums up runs in the order of their first records.
#[derive(Default)]
pub struct RunSummaries {
    positions: foldhash::HashMap<Text, usize>,
    pub runs: Vec<RunSummary>,
}

impl RunSummaries {
    pub fn add(&mut self, summary: RunSummary) {
        match self.positions.get(&summary.run_id) {
            Some(position) => self.runs[*position].absorb(summary),
            None => {
                self.positions.insert(summary.run_id.clone(), self.runs.len());
                self.runs.push(summary);
            }
        }
    }
}

/// A tombstone has none.
#[derive(Default)]
pub struct Facts {
    pub keys: SmallVec<[u64; 4]>,
    run: Option<RunSummary>,
}

impl Facts {
    /// `fields` need not have the envelope's first members yet.
    pub fn of(fields: &Object) -> Self {
        let run_id = fields["run_id"].as_str().unwrap_or_default();
        let mut keys = SmallVec::new();
        names(fields, |field, text| keys.push(key(field, text, run_id)));
        let kind = fields["kind"].as_str().and_then(Kind::parse);
        let name = |text: &str| Text::from(&text[..text.floor_char_boundary(MAX_NAME_CHARS)]);
        let is_prompt =
            kind == Some(Kind::Context) && fields["source_type"].as_str() == Some("user_prompt");
        let (time, model) = (record::stated_time(fields), &fields["model"]);
        let text = |value: &Json| value.as_id().map(Text::from);
        let run = (!run_id.is_empty()).then(|| RunSummary {
            run_id: run_id.into(),
            parent_run_id: text(&fields["parent_run_id"]),
            agent: record::id_of(&fields["agent"]).map(name),
            model: record::id_of(model).or(model["requested"].as_str()).map(name),
            prompt_id: text(&fields["id"]).filter(|_| is_prompt),
            imported: text(&fields["imported"]),
            first: time,
            last: time,
            records: 1,
            calls: u64::from(kind == Some(Kind::Decision) && !fields["action"]["tool"].is_null()),
            errors: u64::from(record::has_error(fields)),
            ..RunSummary::default()
        });
        Self { keys, run }
    }

    /// The record's share of its run's summary.
    pub fn into_summary(self, seq: u64, at: Time) -> Option<RunSummary> {
        let run = self.run?;
        let time = run.first.or(run.imported.is_none().then_some(at));
        Some(RunSummary { first: time, last: time, recorded: at, last_seq: seq, ..run })
    }
}
