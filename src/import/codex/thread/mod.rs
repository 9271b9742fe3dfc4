//! Converts the lines of one thread's rollout.

mod history;

use compact_str::format_compact;
use foldhash::{HashMap, HashSet};

use super::activity::{self, Activity};
use super::held::{Awaits, Held};
use super::rollout::Line;
use super::window::Window;
use crate::error::Result;
use crate::import::blocks::{Tools, Usage};
use crate::import::calls::{Calls, uri_read_by};
use crate::import::events::{self, note};
use crate::import::ids::Unique;
use crate::import::{Event, Format, Output, Source};
use crate::json::{Json, Object, Text};
use crate::object;

pub struct Thread<'a> {
    pub run_id: Text,
    source: Source<'a>,
    origin: Origin,
    state: State,
}

/// What a thread's first line says of it.
struct Origin {
    parent: Option<Text>,
    /// The thread whose history this one may begin with, and the first line that is its own.
    base: Option<Text>,
    first_own: Option<u64>,
    version: Json,
    /// Whether events repeat the user's prompts, as they do in all but the first versions.
    has_events: bool,
}

#[derive(Default)]
struct State {
    ids: Unique,
    calls: Calls,
    tools: Tools,
    window: Window,
    held: Held,
    /// The id of the line in hand, and the events made from it.
    line_id: Text,
    parts: usize,
    made: Vec<(Object, Awaits)>,
    /// What the latest `turn_context` says of each decision.
    setting: Object,
    reasoning: Vec<Text>,
    /// What events have said of a call, for its outcome.
    reported: HashMap<Text, Object>,
    script: Option<Text>,
    /// The model that gave the latest response, and so wrote any script that is running.
    model_id: Json,
    /// A prompt whose event came before it, and the window before one whose event is to come.
    announced: Option<Text>,
    before_prompt: Option<Text>,
    /// The threads and calls of which this file has copies.
    copied: HashSet<Text>,
    is_copy: bool,
    has_items: bool,
}

impl<'a> Thread<'a> {
    pub fn new(run_id: Text, first: &Line, source: Source<'a>) -> Self {
        let meta = &first.payload;
        let spawn = &meta["source"]["subagent"]["thread_spawn"];
        let parents = [&meta["parent_thread_id"], &spawn["parent_thread_id"]];
        let parent = parents.into_iter().find_map(Json::as_id).map(Text::from);
        let origin = Origin {
            base: meta["forked_from_id"].as_id().map(Text::from).or(parent.clone()),
            parent,
            first_own: meta["subagent_history_start_ordinal"].as_number(),
            version: meta["cli_version"].clone(),
            has_events: !first.is_bare,
        };
        Self { run_id, source, origin, state: State::default() }
    }

    /// Whether a `session_meta` with this id is this thread's, or part of its copied history.
    pub fn includes(&mut self, id: &str, line: &Line) -> bool {
        if line.ordinal().map_or(self.origin.base.is_some() && !self.state.has_items, |n| n > 0) {
            self.state.copied.insert(id.into());
        }
        id == self.run_id || self.state.copied.contains(id)
    }

    pub fn release(&mut self, out: &mut Output) {
        // The input ended before an event could confirm these, and no wrapper speaks against them.
        let source_type = self.prompt_type();
        let waiting = self.state.held.settle(Awaits::Echo);
        let unconfirmed = waiting.filter(|it| it["source_type"] == history::UNCONFIRMED.into());
        unconfirmed.for_each(|it| it.set("source_type", source_type));
        self.state.held.release(true, out);
    }

    pub fn convert(&mut self, mut line: Line, out: &mut Output) -> Result<()> {
        let name = line.type_name();
        let is_first = self.state.line_id.is_empty();
        self.state.line_id = self.state.ids.claim(&line.id(&self.run_id, self.source));
        self.state.parts = 0;
        self.find_copy(&line)?;
        let (payload, derived) = (&mut line.payload, self.state.made.len());
        match line.name.as_str() {
            "session_meta" if is_first => self.open(payload),
            "turn_context" => self.state.setting = setting(payload),
            "response_item" => self.item(payload)?,
            "event_msg" => self.event(payload),
            "compacted" => self.compact(payload),
            "token_usage_record" => self.describe(&payload["model"], &payload["usage"]),
            _ => {}
        }
        if self.state.made.len() == derived {
            self.add(note(&name));
        }
        let mut raw = line.rest;
        raw.set_present("payload", line.payload.non_empty());
        let mut raw = raw.non_empty();
        for (mut fields, awaits) in std::mem::take(&mut self.state.made) {
            fields.set("run_id", self.run_id.clone());
            fields.set_present("parent_run_id", self.origin.parent.clone());
            fields.set_present("timestamp", &line.timestamp);
            fields.set("agent", object! { "id": "codex", "version": &self.origin.version });
            fields.set_present("inherited", self.state.is_copy.then_some(true));
            fields.set_present("raw", raw.take());
            self.state
                .held
                .push(Event { line: line.number, format: Format::Codex, fields }, awaits);
        }
        self.state.held.release(false, out);
        Ok(())
    }

    /// Finds out whether the line is part of the history that was copied from another thread.
    fn find_copy(&mut self, line: &Line) -> Result<()> {
        let was_copy = self.state.is_copy;
        let turn = line.payload["turn_id"].as_id().filter(|_| line.type_name() == "task_started");
        let turn = turn.map(|id| format_compact!("turn-{id}"));
        self.state.is_copy = match (self.origin.first_own.zip(line.ordinal()), &turn) {
            (Some((first_own, ordinal)), _) => (1..first_own).contains(&ordinal),
            (None, Some(turn)) => self.is_in_base(turn)?,
            (None, None) => was_copy,
        };
        if let Some(turn) = turn.filter(|_| !self.state.is_copy) {
            self.state.line_id = self.state.ids.claim(&turn);
        }
        if was_copy != self.state.is_copy {
            let title = match was_copy {
                false => {
                    "What follows was copied from the history of the thread that it began from"
                }
                true => "The thread's own work starts here",
            };
            self.derive("copy", object! { "kind": "event", "type": "copy", "title": title });
        }
        Ok(())
    }

    fn is_in_base(&self, id: &str) -> Result<bool> {
        let Some(base) = self.origin.base.as_ref().filter(|_| self.origin.first_own.is_none())
        else {
            return Ok(false);
        };
        // A copy that an earlier import took for the thread's own stays so.
        let recorded = self.source.recorded;
        Ok(recorded.holds(base, id)? && !recorded.holds(&self.run_id, id)?)
    }

    fn open(&mut self, meta: &mut Object) {
        let base = meta.get_mut("base_instructions").and_then(Json::as_object_mut);
        if let Some(text) = base.and_then(|base| base.take_id("text")) {
            self.state.window.instructions = Some(self.add(events::context("system", text)));
        }
        // Early versions filled this from the project's own files.
        if let Some(text) = meta.take_id("instructions") {
            self.add(events::context("project_instructions", text));
        }
        if let Some(base) = meta["history_base"]["thread_id"].as_id() {
            let title = format!("Windows lack the history that this fork shares with run {base}");
            self.derive("gap", events::gap(&title));
        }
    }

    fn describe(&mut self, model: &Json, usage: &Json) {
        if !model.is_null() {
            self.state.model_id = model.clone();
        }
        self.state.held.describe(model, Usage::default().advance(Usage::of(usage)));
    }

    fn event(&mut self, event: &mut Object) {
        let is_over = event["type"] == "item_completed".into();
        let item = match event.get_mut("item") {
            Some(Json::Object(item)) => item,
            _ => event,
        };
        let name = Text::from(item["type"].as_str().unwrap_or_default());
        match name.as_str() {
            "user_message" => self.confirm_prompt(item["message"].as_str().unwrap_or_default()),
            "UserMessage" => {
                let texts = item["content"].items().iter().filter_map(|it| it["text"].as_str());
                self.confirm_prompt(&texts.collect::<String>());
            }
            "token_count" if !item["info"].is_null() => {
                self.describe(&Json::Null, &item["info"]["last_token_usage"]);
            }
            "thread_rolled_back" => {
                let turns = item["num_turns"].as_number().unwrap_or_default();
                self.state.window.roll_back(turns).map(|rewind| self.add(rewind));
            }
            _ if self.state.is_copy => {}
            "turn_aborted" => {
                self.add(
                    object! { "kind": "event", "type": name, "title": "The turn was aborted" },
                );
            }
            "error" | "stream_error" => {
                self.add(object! { "kind": "event", "type": name, "error": item.take("message") });
            }
            _ if is_over || name.ends_with("_end") => self.report(&name, item),
            _ => {}
        }
    }

    /// An event about a finished call. Of a call that a script made, there is no other trace.
    fn report(&mut self, name: &str, item: &mut Object) {
        let Some(id) = item["id"].as_id().or(item["call_id"].as_id()).map(Text::from) else {
            return;
        };
        let Some(activity) = Activity::of(name).filter(|_| id.starts_with("exec-")) else {
            let facts =
                object! { "error": activity::error(item), "sub_run_id": activity::launched(item) };
            self.state.reported.extend(facts.non_empty().map(|facts| (id, facts)));
            return;
        };
        let (id, call) = (self.state.ids.claim(&id), activity.call(item));
        let mut outcome = activity.outcome(item);
        outcome.set("decision_id", id.clone());
        outcome.set_present("uri", uri_read_by(&call));
        let mut decision = self.tool_call(call);
        if let Some(Json::Object(model)) = decision.get_mut("model") {
            model.set_present("id", &self.state.model_id);
        }
        decision.set_present("script_id", self.state.script.clone());
        self.add_as(id.clone(), decision);
        self.state.window.script_results.push(events::result_id(&id));
        self.add_as(events::result_id(&id), outcome);
    }

    fn next_id(&mut self) -> Text {
        self.state.parts += 1;
        match self.state.parts {
            1 => self.state.line_id.clone(),
            part => format_compact!("{}.{part}", self.state.line_id),
        }
    }

    fn add(&mut self, event: Object) -> Text {
        let id = self.next_id();
        self.add_as(id.clone(), event);
        id
    }

    /// Holds the event that was added last.
    fn wait_for(&mut self, what: Awaits) {
        if let Some((_, awaits)) = self.state.made.last_mut() {
            *awaits = what;
        }
    }

    /// Adds a record of what follows from the line.
    fn derive(&mut self, what: &str, event: Object) {
        self.add_as(format_compact!("{what}-{}", self.state.line_id), event);
    }

    fn add_as(&mut self, id: Text, mut event: Object) {
        self.state.window.note(&id, &event);
        event.set("id", id);
        self.state.made.push((event, Awaits::Nothing));
    }
}

/// What a `turn_context` says of the decisions that follow it.
fn setting(context: &Object) -> Object {
    let is_unattended = context["approval_policy"] == "never".into();
    let sandbox = &context["sandbox_policy"];
    let metadata = object! {
        "cwd": &context["cwd"],
        "approval_policy": &context["approval_policy"],
        "sandbox": [&sandbox["type"], &sandbox["mode"], sandbox].into_iter().find_map(Json::as_str),
    };
    object! {
        "model": object! { "requested": &context["model"] }.non_empty(),
        "human": is_unattended.then(|| object! { "mode": "none" }),
        "metadata": metadata.non_empty(),
    }
}
