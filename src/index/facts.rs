//! What the index keeps of each record, and of each run.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::keys::{key, names};
use crate::error::{Error, Result};
use crate::format::record::{self, Kind};
use crate::json::{Object, Text};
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

/// Summaries as an index file holds them, which takes a third of the room.
pub struct RunList(pub(super) Vec<u8>);

impl RunList {
    pub fn of(runs: &[RunSummary]) -> Self {
        Self(postcard::to_stdvec(runs).expect("a Vec takes any summary"))
    }

    pub fn for_each(&self, mut sink: impl FnMut(RunSummary)) -> Result<()> {
        let mut list = postcard::Deserializer::from_bytes(&self.0);
        let read = usize::deserialize(&mut list).and_then(|count| {
            (0..count).try_for_each(|_| RunSummary::deserialize(&mut list).map(&mut sink))
        });
        read.map_err(|_| {
            Error::new("an index file lists its runs in an unknown form")
                .hint("delete the store's index folder; `agentaudit rotate` rebuilds it")
        })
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
        self.of(&summary.run_id).absorb(summary);
    }

    pub fn add_record(&mut self, facts: &Facts, seq: u64, at: Time) {
        if facts.run_id().is_empty() {
            return;
        }
        let run = self.of(facts.run_id());
        for (known, name) in [
            (&mut run.parent_run_id, Some(Name::ParentRun)),
            (&mut run.agent, Some(Name::Agent)),
            (&mut run.model, Some(Name::Model)),
            (&mut run.prompt_id, facts.is_prompt.then_some(Name::Id)),
            (&mut run.imported, Some(Name::Imported)),
        ] {
            if known.is_none() {
                let name = name.map(|name| facts.name(name));
                *known = name.filter(|name| !name.is_empty()).map(Text::from);
            }
        }
        let time = facts.time.or(facts.name(Name::Imported).is_empty().then_some(at));
        run.first = run.first.into_iter().chain(time).min();
        run.last = run.last.max(time);
        (run.recorded, run.last_seq) = (at, seq);
        run.records += 1;
        run.calls += u64::from(facts.is_call);
        run.errors += u64::from(facts.is_error);
    }

    fn of(&mut self, run_id: &str) -> &mut RunSummary {
        let position = self.positions.get(run_id).copied().unwrap_or_else(|| {
            self.positions.insert(run_id.into(), self.runs.len());
            self.runs.push(RunSummary { run_id: run_id.into(), ..RunSummary::default() });
            self.runs.len() - 1
        });
        &mut self.runs[position]
    }
}

#[derive(Clone, Copy)]
enum Name {
    Run,
    Id,
    ParentRun,
    Agent,
    Model,
    Imported,
}

/// A tombstone has none. They are made on one thread and dropped on another, which is slow for
/// anything on the heap.
#[derive(Default)]
pub struct Facts {
    pub keys: SmallVec<[u64; 4]>,
    /// Each [`Name`] in turn, and where it ends.
    names: SmallVec<[u8; 128]>,
    ends: [u32; 6],
    time: Option<Time>,
    is_prompt: bool,
    is_call: bool,
    is_error: bool,
}

impl Facts {
    /// `fields` need not have the envelope's first members yet.
    pub fn of(fields: &Object) -> Self {
        fn cut(name: &str) -> &str {
            &name[..name.floor_char_boundary(MAX_NAME_CHARS)]
        }
        let (run_id, model) = (fields["run_id"].as_str(), &fields["model"]);
        let mut keys = SmallVec::new();
        names(fields, |field, text| keys.push(key(field, text, run_id.unwrap_or_default())));
        let mut names = SmallVec::new();
        let ends = [
            run_id,
            fields["id"].as_id(),
            fields["parent_run_id"].as_id(),
            record::id_of(&fields["agent"]).map(cut),
            record::id_of(model).or(model["requested"].as_str()).map(cut),
            fields["imported"].as_id(),
        ]
        .map(|name| {
            names.extend_from_slice(name.unwrap_or_default().as_bytes());
            names.len() as u32
        });
        let kind = fields["kind"].as_str().and_then(Kind::parse);
        Self {
            keys,
            names,
            ends,
            time: record::stated_time(fields),
            is_prompt: kind == Some(Kind::Context)
                && fields["source_type"].as_str() == Some("user_prompt"),
            is_call: kind == Some(Kind::Decision) && !fields["action"]["tool"].is_null(),
            is_error: record::has_error(fields),
        }
    }

    pub fn run_id(&self) -> &str {
        self.name(Name::Run)
    }

    pub fn id(&self) -> &str {
        self.name(Name::Id)
    }

    fn name(&self, name: Name) -> &str {
        let start = self.ends[..name as usize].last().copied().unwrap_or(0);
        str::from_utf8(&self.names[start as usize..self.ends[name as usize] as usize])
            .unwrap_or_default()
    }
}
