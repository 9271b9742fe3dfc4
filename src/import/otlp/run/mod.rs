//! Turns the steps of one run into events.
//!
//! Ids come from call ids and content, so that a history that is repeated, in this input or a
//! later one, is recorded once.

mod history;
mod known;
mod window;

use std::sync::Arc;

use chrono::{DateTime, SecondsFormat};
use compact_str::format_compact;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::claude;
use super::exchange::{self, Lack};
use super::nesting::Place;
use super::parts::Part;
use super::step::{Step, ToolUse};
use super::wire::Signal;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::import::calls::Asked;
use crate::import::events::{self, result_id};
use crate::import::ids::{self, Recent, tagged};
use crate::import::{Event, Format, Source};
use crate::json::{Json, Object, Text};
use crate::object;
pub use known::is_distinctive;
use known::{Key, Known, likeness};
use window::Window;

/// The id of a run's first record, by which a later import knows that the run has begun.
const OPENING: &str = "resource";

/// How many results may wait for a request, and how many documents are looked for in one.
const MOST_WAITING: usize = 256;

/// The events of all runs, and which ids they have used.
pub struct Ledger<'a> {
    source: Source<'a>,
    yielded: Recent<u128, (), 900_000>,
    pub events: Vec<Event>,
}

impl<'a> Ledger<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, yielded: Recent::default(), events: Vec::new() }
    }
}

#[derive(Default)]
pub struct Run {
    id: Text,
    parent_id: Option<Text>,
    /// Whether it had records before this state was made. `None` until that is looked up.
    is_resumed: Option<bool>,
    resource: Option<Arc<Object>>,
    stamp: Stamp,
    window: Window,
    calls: Known,
    /// The record of each text, by its source, likeness and occurrence.
    texts: HashMap<(&'static str, u128, usize), Text>,
    /// The record and likeness of each decision's result.
    results: HashMap<Text, (Text, u128)>,
    /// Outcomes from tools' spans. They wait for the next request, which has what the model saw.
    finished: Vec<Finished>,
    documents: Vec<(Text, Text)>,
    model: Option<Object>,
}

/// What the events of one signal share.
#[derive(Clone, Default)]
struct Stamp {
    line: u64,
    /// The id of the signal's own record.
    id: Text,
    agent: Object,
    metadata: Option<Object>,
    /// Whether an earlier import has made all that there is to make of it.
    is_done: bool,
}

struct Finished {
    asked: Asked,
    outcome: Object,
    end: u64,
    stamp: Stamp,
}

impl Run {
    pub fn new(place: &Place) -> Self {
        Self { id: place.run_id.clone(), parent_id: place.parent_run_id.clone(), ..Self::default() }
    }

    pub fn writer<'w, 'a>(&'w mut self, ledger: &'w mut Ledger<'a>) -> Writer<'w, 'a> {
        Writer { run: self, ledger, made: Vec::new() }
    }
}

pub struct Writer<'w, 'a> {
    run: &'w mut Run,
    ledger: &'w mut Ledger<'a>,
    /// Events that the window does not count yet.
    made: Vec<Event>,
}

impl Writer<'_, '_> {
    pub fn convert(
        mut self,
        mut signal: Signal,
        step: Step,
        id: Text,
        place: Place,
        is_old: bool,
    ) -> Result<()> {
        self.begin(&signal, id, &place)?;
        let is_claude = claude::is_own(&signal);
        let error = if is_claude { claude::error(&signal) } else { signal.error() };
        let mut note = events::note(if signal.span.is_empty() { "log" } else { "span" });
        if signal.attributes.iter().any(|(key, it)| key.ends_with("_truncated") && it.is_true()) {
            self.report(Lack::Cut)?;
        }
        if is_claude {
            self.report(Lack::Detail)?;
        }
        match step {
            Step::Exchange(exchange) if is_claude => {
                self.conclude_until(signal.start)?;
                self.run.model = exchange.model.non_empty();
                let facts = object! { "model": self.run.model.clone(), "token_usage": exchange.usage, "error": error };
                events::merge(&mut note, facts);
            }
            Step::Exchange(exchange) => {
                if matches!(exchange.lack, None | Some(Lack::History)) {
                    exchange::remove_history(&mut signal);
                }
                self.run.stamp.is_done = is_old || self.has(&self.run.stamp.id)?;
                self.exchange(*exchange, &signal, error)?;
                self.run.stamp.is_done = false;
            }
            Step::Tool(tool) => self.tool(*tool, signal.start, place.sub_run_id)?,
            Step::Retrieval(documents) => self.retrieve(documents, signal.end)?,
            Step::Message(part) => self.message(part, &signal)?,
            // Any other failure is that of a call, or ends up here too.
            Step::Other if signal.parent.is_empty() && !is_claude => {
                note.set_present("error", error)
            }
            Step::Other => {}
        }
        if !is_old {
            let time = signal.start;
            note.set("raw", signal.into_json());
            self.add(self.run.stamp.id.clone(), time, note)?;
        }
        self.commit();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.conclude_until(u64::MAX)?;
        self.commit();
        Ok(())
    }

    fn begin(&mut self, signal: &Signal, id: Text, place: &Place) -> Result<()> {
        let resource = &signal.resource;
        let service =
            resource["service.name"].as_id().filter(|it| !it.starts_with("unknown_service"));
        let version = signal.text(&["gen_ai.agent.version"]);
        let agent = object! {
            "id": place.agent.as_deref().or(service),
            "version": version.as_deref().or(resource["service.version"].as_id()),
        };
        let span = if signal.span.is_empty() { &signal.parent } else { &signal.span };
        let [trace, span] =
            [&signal.trace, span].map(|id| Some(id.as_str()).filter(|id| !id.is_empty()));
        let metadata = object! { "trace_id": trace, "span_id": span }.non_empty();
        self.run.stamp = Stamp { line: signal.line, id, agent, metadata, is_done: false };
        if self.run.is_resumed.is_none() {
            let is_resumed = self.has(OPENING)?;
            self.run.is_resumed = Some(is_resumed);
            if !is_resumed {
                self.run.window = Window::empty();
            }
            self.add(OPENING.into(), 0, events::note("telemetry"))?;
        }
        if self.run.resource.replace(resource.clone()).as_ref() != Some(resource)
            && !resource.is_empty()
        {
            let note =
                object! { "kind": "event", "type": "resource", "raw": Object::clone(resource) };
            self.add(
                tagged(OPENING, ids::digest(note.clone(), self.ledger.source.redactor)),
                0,
                note,
            )?;
        }
        Ok(())
    }

    fn tool(&mut self, tool: ToolUse, start: u64, sub_run_id: Option<Text>) -> Result<()> {
        let ToolUse { call, schema, permission, outcome, end } = tool;
        let is_same = |id: &Text| {
            is_distinctive(id)
                || !self.run.calls.with_key(&Key::of(&call)[0]).is_empty()
                || call.args.is_null()
        };
        let again = self.run.calls.with_id(call.id.as_ref().filter(|id| is_same(id))).cloned();
        let asked = match self.run.calls.run_by(&call).or(again) {
            Some(asked) => asked,
            None => {
                self.conclude_until(start)?;
                let id = match &call.id {
                    Some(id) if self.run.calls.with_id(Some(id)).is_none() => id.clone(),
                    id => self.derived(id.as_deref().unwrap_or("call"), 0),
                };
                let asked = self.run.calls.add(&call, id.clone(), true);
                let mut decision = events::tool_call(call, Some(&schema));
                decision.set_present("model", self.run.model.clone());
                events::merge(&mut decision, permission.clone());
                self.add(id, start, decision)?;
                asked
            }
        };
        if let Some(mut outcome) = outcome {
            events::merge(&mut outcome, permission);
            outcome.set_present("sub_run_id", sub_run_id);
            if self.run.finished.len() == MOST_WAITING {
                self.conclude_until(u64::MAX)?;
            }
            // A call that was tried again ends as its last attempt did.
            self.run.finished.retain(|it| it.asked.decision_id != asked.decision_id);
            self.run.finished.push(Finished { asked, outcome, end, stamp: self.run.stamp.clone() });
        }
        Ok(())
    }

    /// Records the outcomes of the tools that had finished by `time`.
    fn conclude_until(&mut self, time: u64) -> Result<()> {
        let mut due = Vec::from_iter(self.run.finished.extract_if(.., |it| it.end <= time));
        due.sort_by_key(|finished| finished.end);
        due.into_iter().try_for_each(|finished| self.conclude(finished).map(drop))
    }

    /// Records a result, and returns the id of the record that has its content.
    fn conclude(&mut self, Finished { asked, mut outcome, end, stamp }: Finished) -> Result<Text> {
        let Asked { decision_id, uri } = asked;
        let (full, bare) = (result_id(&decision_id), format_compact!("done-{decision_id}"));
        let (content, is_bare) = (likeness(&outcome["result"]), outcome["result"].is_null());
        let outer = std::mem::replace(&mut self.run.stamp, stamp);
        // A call has one outcome, so content that turns up after it is context.
        if !is_bare && self.has(&bare)? {
            outcome = events::context("tool_response", outcome.take("result"));
        } else {
            outcome.set("kind", "outcome");
        }
        if is_bare && outcome["error"].is_null() {
            self.report(Lack::Content)?;
        }
        events::merge(&mut outcome, object! { "decision_id": decision_id.clone(), "uri": uri });
        let id = if is_bare && !self.has(&full)? { bare } else { full };
        if self.add(id.clone(), end, outcome)? || !self.run.results.contains_key(&decision_id) {
            self.run.calls.close(&decision_id);
            self.run.results.insert(decision_id, (id.clone(), content));
        }
        self.run.stamp = outer;
        Ok(id)
    }

    fn retrieve(&mut self, documents: Vec<Object>, time: u64) -> Result<()> {
        for (position, mut document) in documents.into_iter().enumerate() {
            let id = self.derived("document", position);
            self.run
                .documents
                .extend(document["content"].as_id().map(|text| (id.clone(), text.into())));
            events::merge(&mut document, events::context("document", Json::Null));
            self.add(id, time, document)?;
        }
        self.run.documents.drain(..self.run.documents.len().saturating_sub(MOST_WAITING));
        Ok(())
    }

    fn message(&mut self, part: Part, signal: &Signal) -> Result<()> {
        self.conclude_until(signal.start)?;
        let (id, event) = match part {
            // A trace has one prompt, which both its root and a log record give.
            Part::Input { source_type, content } => {
                let of_trace =
                    (!signal.trace.is_empty()).then(|| tagged("prompt", Hash::of(&*signal.trace)));
                (
                    of_trace.unwrap_or_else(|| self.derived("prompt", 0)),
                    events::context(source_type, content),
                )
            }
            Part::Said(content) => {
                let mut said = events::generation(content);
                said.set_present("model", self.run.model.clone());
                (self.derived("said", 0), said)
            }
            _ => return Ok(()),
        };
        self.add(id, signal.start, event).map(drop)
    }

    /// Says once in a run what its telemetry lacks.
    fn report(&mut self, lack: Lack) -> Result<()> {
        let (id, title) = match lack {
            Lack::Content => {
                ("gap-content", "The telemetry leaves out the content of messages or results")
            }
            Lack::Detail => (
                "gap-content",
                "The telemetry has no requests, and only part of arguments and results",
            ),
            Lack::Dropped => (
                "gap-dropped",
                "A limit on attributes dropped messages or the model's name from spans",
            ),
            Lack::Cut => ("gap-cut", "A limit on length cut off content in the telemetry"),
            Lack::History => {
                ("gap-history", "Requests leave out earlier messages, which the provider holds")
            }
        };
        self.add(id.into(), 0, events::gap(title)).map(drop)
    }

    /// The id of the present signal's `position`th record of a kind.
    fn derived(&self, name: &str, position: usize) -> Text {
        tagged(name, Hash::of(format!("{} {position}", self.run.stamp.id)))
    }

    fn key(&self, id: &str) -> u128 {
        xxh3_128(format!("{}\0{id}", self.run.id).as_bytes())
    }

    fn has(&self, id: &str) -> Result<bool> {
        let Ledger { source, yielded, .. } = &self.ledger;
        Ok(yielded.get(&self.key(id)).is_some()
            || self.run.is_resumed != Some(false) && source.recorded.holds(&self.run.id, id)?)
    }

    /// Adds an event unless the run has it, and says whether it did. A `time` of 0 is unknown.
    fn add(&mut self, id: Text, time: u64, mut fields: Object) -> Result<bool> {
        if self.run.stamp.is_done || self.has(&id)? {
            return Ok(false);
        }
        self.ledger.yielded.insert(self.key(&id), ());
        let Run { id: run_id, parent_id, stamp, .. } = &*self.run;
        let time =
            i64::try_from(time).ok().filter(|time| *time > 0).map(DateTime::from_timestamp_nanos);
        fields.set("id", id);
        fields.set_present("run_id", (!run_id.is_empty()).then(|| run_id.clone()));
        fields.set_present("parent_run_id", parent_id.clone());
        fields.set_present(
            "timestamp",
            time.map(|it| it.to_rfc3339_opts(SecondsFormat::Micros, true)),
        );
        // The spans around an agent's own bear the names of services and workflows.
        let is_step = fields["kind"] != "event".into() || fields.contains("error");
        fields.set_present("agent", is_step.then(|| stamp.agent.clone().non_empty()));
        fields.set_present("metadata", stamp.metadata.clone());
        self.made.push(Event { line: stamp.line, format: Format::Otlp, fields });
        Ok(true)
    }

    fn commit(&mut self) {
        for event in self.made.drain(..) {
            if matches!(event.fields["kind"].as_str(), Some("context" | "outcome")) {
                self.run.window.add(event.fields["id"].as_str().unwrap_or_default().into());
            }
            self.ledger.events.push(event);
        }
    }
}
