//! Inputs that are older than their source's ever were.
//!
//! A runbook may be months old and right, while a metric an hour old is wrong. So each source is held
//! to its own rhythm once it has shown one, and until then to a generous limit for its type.

use foldhash::HashMap;

use super::alert::{Cases, Cause, Example, Stale};
use super::sighting::name;
use crate::json::{Json, Object, Text};
use crate::time;

const DAY: i64 = 86_400;
const LIVE_LIMIT: i64 = DAY;
const REFERENCE_LIMIT: i64 = 90 * DAY;
const LEAST_LIMIT: i64 = 15 * 60;
/// How many times older than ever before an input has to be.
const FACTOR: i64 = 4;
/// A live source has a rhythm after this many updates, and any source after updates on this many days.
const RHYTHM_UPDATES: u32 = 20;
const RHYTHM_DAYS: u32 = 7;
const MOST_SOURCES: usize = 1 << 17;
const MOST_ALERTS: usize = 5;
const UNNAMED: &str = "context_as_of";

/// An input that says what time it is of.
#[derive(Clone)]
pub struct Reading {
    uri: Option<Text>,
    source_type: Option<Text>,
    as_of: i64,
}

impl Reading {
    pub fn of_event(fields: &Object) -> Option<Self> {
        let as_of = time::of_json(&fields["as_of"])?.timestamp();
        let text = |key| fields[key].as_str().map(name);
        let is_result = fields["kind"].as_str() == Some("outcome");
        let source_type = text("source_type").or(is_result.then(|| "tool_response".into()));
        Some(Self { uri: text("uri"), source_type, as_of })
    }

    /// Those of a decision's own sources, or else the time that it gives for all its context.
    pub fn within(decision: &Object) -> Vec<Self> {
        let sources = decision["context"]["sources"].items().iter().filter_map(Json::as_object);
        let mut readings = Vec::from_iter(sources.filter_map(Self::of_event));
        if let (Some(as_of), []) = (time::of_json(&decision["timing"]["context_as_of"]), &*readings)
        {
            readings.push(Self { uri: None, source_type: None, as_of: as_of.timestamp() });
        }
        readings
    }
}

/// A [`Reading`], small enough to keep for every record.
#[derive(Clone, Copy)]
pub struct Dated {
    source: u32,
    /// Seconds since 1970.
    as_of: u32,
}

struct Source {
    name: Text,
    kind: u32,
    is_live: bool,
    is_one_thing: bool,
}

#[derive(Default)]
struct Rhythm {
    as_of: u32,
    updates: u32,
    days_with_updates: u32,
    /// The greatest age before the latest update, and since. A frozen source ages bit by bit, and
    /// must not teach that this is usual.
    worst: i64,
    worst_since_update: i64,
}

#[derive(Default)]
pub struct Staleness {
    fixed_limit: Option<i64>,
    positions: HashMap<(Option<Text>, Option<Text>), u32>,
    sources: Vec<Source>,
    /// By agent and source.
    rhythms: HashMap<(u32, u32), Rhythm>,
    /// By agent and source type, from before the period.
    worst_of_kind: HashMap<(u32, u32), i64>,
    found: HashMap<(u32, u32), Stale>,
}

impl Staleness {
    pub fn new(fixed_limit: Option<i64>) -> Self {
        Self { fixed_limit, ..Self::default() }
    }

    pub fn file(&mut self, Reading { uri, source_type, as_of }: Reading) -> Dated {
        let as_of = as_of.clamp(0, u32::MAX.into()) as u32;
        Dated { source: self.position(uri, source_type), as_of }
    }

    fn position(&mut self, uri: Option<Text>, source_type: Option<Text>) -> u32 {
        let key = (uri, source_type);
        if let Some(position) = self.positions.get(&key) {
            return *position;
        }
        let kind = key.0.is_some().then(|| self.position(None, key.1.clone()));
        match (kind, &key.1) {
            (Some(kind), _) if self.sources.len() >= MOST_SOURCES => return kind,
            (None, Some(_)) if self.sources.len() >= 2 * MOST_SOURCES => {
                return self.position(None, None);
            }
            _ => {}
        }
        let position = self.sources.len() as u32;
        let is_reference =
            |kind| matches!(kind, "document" | "file" | "memory" | "system" | "user_prompt");
        self.sources.push(Source {
            name: key.0.clone().or(key.1.clone()).unwrap_or(UNNAMED.into()),
            kind: kind.unwrap_or(position),
            is_live: !key.1.as_deref().is_some_and(is_reference),
            is_one_thing: key.0.is_some(),
        });
        self.positions.insert(key, position);
        position
    }

    /// Judges a decision's inputs. `subject` is the decision, if it is in the period.
    pub fn decide(
        &mut self,
        agent: u32,
        time: i64,
        mut inputs: Vec<Dated>,
        subject: Option<&Example>,
    ) {
        // A long run keeps its early readings of a source, but acts on the latest.
        inputs.sort_unstable_by_key(|input| (input.source, std::cmp::Reverse(input.as_of)));
        inputs.dedup_by_key(|input| input.source);
        for Dated { source: position, as_of } in inputs {
            let (source, age) = (&self.sources[position as usize], time - i64::from(as_of));
            let has_room = self.rhythms.len() < MOST_SOURCES;
            let mut untracked = Rhythm::default();
            let rhythm = match has_room {
                true => self.rhythms.entry((agent, position)).or_default(),
                false => self.rhythms.get_mut(&(agent, position)).unwrap_or(&mut untracked),
            };
            rhythm.follow(as_of, age);
            let worst_of_kind = self.worst_of_kind.entry((agent, source.kind)).or_default();
            let Some(example) = subject else {
                *worst_of_kind = age.max(*worst_of_kind);
                continue;
            };
            let limit = self.fixed_limit.unwrap_or_else(|| source.limit(rhythm, *worst_of_kind));
            if age <= limit {
                continue;
            }
            let key = (agent, if self.found.len() < MOST_SOURCES { position } else { source.kind });
            let count = self.found.get(&key).map_or(0, |stale| stale.cases.count) + 1;
            let (source, cases) = (source.name.clone(), Cases { count, example: example.clone() });
            self.found.insert(key, Stale { source, age_seconds: age, limit_seconds: limit, cases });
        }
    }

    /// For each agent, the sources that are furthest past their limits.
    pub fn alerts(self) -> Vec<(u32, Cause)> {
        let mut found = Vec::from_iter(self.found);
        found.sort_by_key(|((agent, source), stale)| {
            (*agent, -stale.age_seconds / stale.limit_seconds.max(1), *source)
        });
        let mut alerts = Vec::new();
        for all in found.chunk_by(|a, b| a.0.0 == b.0.0) {
            let (shown, others) = all.split_at(all.len().min(MOST_ALERTS));
            for (index, ((agent, _), stale)) in (1..).zip(shown) {
                let other_sources = if index == shown.len() { others.len() as u64 } else { 0 };
                alerts.push((*agent, Cause::StaleInput { stale: stale.clone(), other_sources }));
            }
        }
        alerts
    }
}

impl Rhythm {
    fn follow(&mut self, as_of: u32, age: i64) {
        if as_of > self.as_of {
            self.updates += 1;
            self.days_with_updates += u32::from(as_of / DAY as u32 > self.as_of / DAY as u32);
            (self.as_of, self.worst) = (as_of, self.worst.max(self.worst_since_update));
        }
        self.worst_since_update = self.worst_since_update.max(age);
    }
}

impl Source {
    fn limit(&self, rhythm: &Rhythm, worst_of_kind: i64) -> i64 {
        let has_rhythm = (self.is_live && rhythm.updates > RHYTHM_UPDATES)
            || rhythm.days_with_updates > RHYTHM_DAYS;
        match (has_rhythm && (self.is_live || self.is_one_thing), self.is_live) {
            (true, _) => (FACTOR * rhythm.worst).max(LEAST_LIMIT),
            (false, true) => (FACTOR * worst_of_kind).max(LIVE_LIMIT),
            (false, false) => (FACTOR * worst_of_kind).max(REFERENCE_LIMIT),
        }
    }
}
