//! What an agent had before it at some point of its run.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::event::{Event, Slot, ids_in};
use super::run::Run;
use super::{Inquiry, hooked};
use crate::error::Result;
use crate::evidence::{Checked, Field, Lookup};
use crate::format::record::Kind;
use crate::json::{Json, Text};
use crate::time::{self, Time};

/// What is known of one thing that an agent took in.
#[derive(Clone, Debug, Default)]
pub struct Input {
    pub id: Option<Text>,
    pub source_type: Option<Text>,
    pub uri: Slot,
    pub content: Slot,
    /// Of the content, or else as the event claims it.
    pub sha256: Option<Text>,
    pub trust_level: Json,
    /// Its `as_of`, else when it was read.
    pub time: Option<Time>,
    pub error: Slot,
    /// Whether it is a call's result. An error is then what the agent saw, not a failure to load.
    pub is_result: bool,
}

impl Input {
    /// A whole event as an input. `read_at` is its time.
    pub fn of_event(event: &Event, read_at: Option<Time>) -> Self {
        let kind = event.text("/kind").and_then(Kind::parse);
        let is_result = kind == Some(Kind::Outcome)
            || (kind == Some(Kind::Event) && hooked::is_as_seen(event.fields));
        let mut input = Self::at(event, "", event.body_pointer(), read_at);
        input.source_type = input.source_type.or(match kind {
            _ if is_result => Some("tool_response".into()),
            Some(Kind::Compaction) => Some("summary".into()),
            _ => None,
        });
        Self { error: event.error(), is_result, ..input }
    }

    /// The entries of a decision's `context.sources`. Those with no time get `read_at`.
    pub fn sources_of(decision: &Event, read_at: Option<Time>) -> Vec<Self> {
        let read_at = time::of_json(decision.get("/timing/context_as_of")).or(read_at);
        let source = |(index, entry): (usize, &Json)| {
            let base = format!("/context/sources/{index}");
            let input = Self::at(decision, &base, "/content", read_at);
            match entry {
                Json::Object(_) => input,
                _ => Self { uri: decision.slot(&base), ..input },
            }
        };
        decision.get("/context/sources").items().iter().enumerate().map(source).collect()
    }

    fn at(event: &Event, base: &str, content: &str, read_at: Option<Time>) -> Self {
        let path =
            |rest| if base.is_empty() { Cow::from(rest) } else { [base, rest].concat().into() };
        let stated = |rest| {
            let says_something = event.has(&path(rest)) && *event.get(&path(rest)) != false.into();
            if says_something { event.slot(&path(rest)) } else { Slot::Absent }
        };
        Self {
            id: event.text(&path("/id")).map(Text::from),
            source_type: event.text(&path("/source_type")).map(Text::from),
            uri: stated("/uri"),
            content: event.slot(&path(content)),
            sha256: event.sha256(&path(content), &path("/sha256")),
            trust_level: event.get(&path("/trust_level")).clone(),
            time: time::of_json(event.get(&path("/as_of"))).or(read_at),
            error: stated("/error"),
            is_result: false,
        }
    }

    pub fn failed_to_load(&self) -> bool {
        self.error.is_present() && !self.is_result
    }

    /// Whether the record fixes which bytes these were.
    pub fn has_hash(&self) -> bool {
        self.content.is_present()
            || self.sha256.is_some()
            || (self.is_result && self.error.is_present())
    }
}

pub enum Origin<'r> {
    /// A record of its own, in this run or another.
    Record(Cow<'r, Checked>),
    /// An entry of this decision's `context.sources`.
    Source(&'r Checked),
    /// Cited, but no earlier record has the id.
    Missing,
    /// Cited, but not in the run, and this many different records elsewhere have the id.
    Ambiguous(usize),
}

pub struct Item<'r> {
    pub input: Input,
    pub origin: Origin<'r>,
    /// For a result, the call that fetched it.
    pub call: Option<&'r Checked>,
}

impl<'r> Item<'r> {
    /// The record whose slots the input's are.
    pub fn record(&self) -> Option<&Checked> {
        match &self.origin {
            Origin::Record(record) => Some(record),
            Origin::Source(decision) => Some(decision),
            Origin::Missing | Origin::Ambiguous(_) => None,
        }
    }

    fn of(record: Cow<'r, Checked>, call: Option<&'r Checked>) -> Self {
        let input = Input::of_event(&Event::new(&record.fields), record.time());
        Self { input, origin: Origin::Record(record), call }
    }

    fn unresolved(id: &str, origin: Origin<'r>) -> Self {
        Self { input: Input { id: Some(id.into()), ..Input::default() }, origin, call: None }
    }

    pub fn in_run(run: &'r Run, position: usize) -> Self {
        let call = run.fetched_by(position).map(|call| &run.records[call]);
        Self::of(Cow::Borrowed(&run.records[position]), call)
    }
}

pub struct Window<'r> {
    pub items: Vec<Item<'r>>,
    /// Whether it is all that the run had taken in, as opposed to what a decision cites.
    pub inferred: bool,
    /// The latest compaction that shaped an inferred window.
    pub since: Option<&'r Checked>,
}

impl Inquiry {
    /// The window of the decision at `position`.
    pub fn window<'r>(&self, run: &'r Run, position: usize) -> Result<Window<'r>> {
        let decision = &run.records[position];
        let event = Event::new(&decision.fields);
        let mut items = self.cited(run, position, event.get("/context/ids"))?;
        let read_at = decision.time().filter(|_| decision.imported().is_none());
        let source = |input| Item { input, origin: Origin::Source(decision), call: None };
        items.extend(Input::sources_of(&event, read_at).into_iter().map(source));
        if !items.is_empty() {
            return Ok(Window { items, inferred: false, since: None });
        }
        let before = event.text("/context/before").and_then(|id| run.cited(id, position));
        self.inferred(run, 0..before.unwrap_or(position))
    }

    /// The positions of the record at `position` and, for a decision, of its window within the run.
    pub fn seen_at(&self, run: &Run, position: usize) -> Result<HashSet<usize>> {
        let is_decision = run.records[position].kind == Kind::Decision;
        let window = is_decision.then(|| self.window(run, position)).transpose()?;
        let items = window.iter().flat_map(|window| &window.items);
        let places = HashSet::from_iter(items.filter_map(Item::record).map(Checked::place));
        let earlier = (0..position).filter(|at| places.contains(&run.records[*at].place()));
        Ok(earlier.chain([position]).collect())
    }

    /// What the run had taken in by `moment`. A record with no time goes with the one before it.
    pub fn window_at<'r>(&self, run: &'r Run, moment: Time) -> Result<Window<'r>> {
        let mut time = run.records.iter().find_map(|record| record.time());
        let by_then = Vec::from_iter((0..run.records.len()).filter(|position| {
            time = run.records[*position].time().or(time);
            time.is_some_and(|time| time <= moment)
        }));
        self.inferred(run, by_then.into_iter())
    }

    /// The window that the records at these positions leave.
    pub fn inferred<'r>(
        &self,
        run: &'r Run,
        positions: impl DoubleEndedIterator<Item = usize>,
    ) -> Result<Window<'r>> {
        // This walks backwards, and jumps to wherever a compaction takes its window from.
        let (mut items, mut since) = (Vec::new(), None);
        let (mut end, mut gone) = (usize::MAX, HashSet::<&str>::default());
        for position in positions.rev() {
            let record = &run.records[position];
            if position > end || !run.takes_in(position) {
                continue;
            }
            let stays = |item: &Item| item.input.id.as_deref().is_none_or(|id| !gone.contains(id));
            let own = Some(Item::in_run(run, position));
            let own = own.filter(|item| record.kind == Kind::Context || item.input.has_hash());
            items.extend(own.filter(stays));
            if record.kind != Kind::Compaction {
                continue;
            }
            since.get_or_insert(record);
            let kept = self.cited(run, position, &record.fields["ids"])?;
            items.extend(kept.into_iter().rev().filter(stays));
            let Some(base) = record.fields["window_after"].as_id() else { break };
            let Some(base) = run.cited(base, position) else {
                items.push(Item::unresolved(base, Origin::Missing));
                break;
            };
            end = base;
            gone.extend(ids_in(&record.fields["without"]));
        }
        items.reverse();
        Ok(Window { items, inferred: true, since })
    }

    /// What the record at `position` means by each of the ids in `list`.
    pub(crate) fn cited<'r>(
        &self,
        run: &'r Run,
        position: usize,
        list: &Json,
    ) -> Result<Vec<Item<'r>>> {
        let mut seen = HashSet::default();
        let ids = Vec::from_iter(ids_in(list).filter(|id| seen.insert(*id)));
        let not_in_run = ids.iter().filter(|id| run.cited(id, position).is_none());
        let found =
            self.find(&Vec::from_iter(not_in_run.map(|id| Lookup::Exact(Field::Id, id))))?;

        let (mut bodies, mut elsewhere) = (HashSet::default(), HashMap::<_, Vec<_>>::default());
        for record in &found {
            if precedes(record, &run.records[position]) && bodies.insert(record.body()) {
                elsewhere.entry(record.id()).or_default().push(record);
            }
        }
        let item = |id: &str| {
            let origin = match (run.cited(id, position), elsewhere.get(id).map(Vec::as_slice)) {
                (Some(cited), _) => return Item::in_run(run, cited),
                (None, Some([only])) => return Item::of(Cow::Owned((*only).clone()), None),
                (None, Some(several)) => Origin::Ambiguous(several.len()),
                (None, None) => Origin::Missing,
            };
            Item::unresolved(id, origin)
        };
        Ok(ids.into_iter().map(item).collect())
    }
}

fn precedes(record: &Checked, other: &Checked) -> bool {
    match record.place().store == other.place().store {
        true => record.place() < other.place(),
        false => record.time().unwrap_or(record.at) <= other.time().unwrap_or(other.at),
    }
}
