//! The output of `codex exec --json`.
//!
//! It has no times, and numbers its items anew when a thread is resumed. So an id comes from a
//! hash of the output up to that line.

use compact_str::format_compact;
use foldhash::HashMap;

use super::activity::Activity;
use super::sources;
use crate::format::hash::Hash;
use crate::import::blocks::Usage;
use crate::import::calls::uri_read_by;
use crate::import::events::{self, note};
use crate::import::ids::{self, Unique, tagged};
use crate::import::{Format, Output, Source};
use crate::json::{Json, Object, Text};
use crate::object;

/// `follows_one` settles the lines that other programs might write too.
pub fn is_line(fields: &Object, follows_one: bool) -> bool {
    match fields["type"].as_str() {
        Some("thread.started") => fields.contains("thread_id"),
        Some("item.started" | "item.updated" | "item.completed") => {
            fields["item"]["id"].as_id().is_some() && !type_of(&fields["item"]).is_empty()
        }
        Some(_) => follows_one && !fields.contains("run_id") && !fields.contains("payload"),
        None => {
            is_settings(fields)
                || fields.len() == 2 && fields.contains("id") && !fields["msg"]["type"].is_null()
                || fields.len() == 1 && fields.contains("prompt") && follows_one
        }
    }
}

/// The line with which early versions begin.
fn is_settings(fields: &Object) -> bool {
    ["workdir", "model", "provider", "approval", "sandbox"].iter().all(|key| fields.contains(key))
}

fn type_of(item: &Json) -> Text {
    item["type"].as_str().or(item["item_type"].as_str()).unwrap_or_default().into()
}

pub struct Executions<'a> {
    source: Source<'a>,
    ids: Unique,
    /// A line of settings, until the prompt after it tells its run from others.
    settings: Option<(u64, Object)>,
    current: Option<Execution>,
}

#[derive(Default)]
struct Execution {
    /// `None` for the input's default run.
    run_id: Option<Text>,
    hash: Hash,
    model: Json,
    /// The decision and URI of each item that has started.
    started: HashMap<Text, (Text, Option<Text>)>,
    reasoning: Vec<Text>,
}

impl<'a> Executions<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, ids: Unique::default(), settings: None, current: None }
    }

    pub fn run_id(&self) -> Option<&str> {
        self.current.as_ref()?.run_id.as_deref()
    }

    pub fn take(&mut self, line: u64, fields: Object, out: &mut Output) {
        self.release(&fields["prompt"], out);
        if is_settings(&fields) {
            self.settings = Some((line, fields));
            return;
        }
        if fields["type"] == "thread.started".into() || self.current.is_none() {
            // The thread's rollout tells of the same calls under other ids, so it keeps its own run.
            let thread = fields["thread_id"].as_id().map(|id| format_compact!("{id}-exec"));
            self.begin(line, thread.or_else(|| self.unnamed_run(fields.clone())), out);
        }
        self.convert(line, fields, out);
    }

    pub fn finish(&mut self, out: &mut Output) {
        self.release(&Json::Null, out);
    }

    fn release(&mut self, prompt: &Json, out: &mut Output) {
        if let Some((line, settings)) = self.settings.take() {
            let opening = object! { "settings": settings.clone(), "prompt": prompt };
            self.begin(line, self.unnamed_run(opening), out);
            self.convert(line, settings, out);
        }
    }

    fn unnamed_run(&self, mut opening: Object) -> Option<Text> {
        self.source.options.run_id.clone().or_else(|| {
            opening.set("file", self.source.path?.file_prefix()?.to_str());
            Some(tagged("codex", ids::digest(opening, self.source.redactor)))
        })
    }

    fn begin(&mut self, line: u64, run_id: Option<Text>, out: &mut Output) {
        let hash = Hash::of(run_id.as_deref().unwrap_or_default());
        let title = "This output leaves out most of what the model was told";
        let execution = self.current.insert(Execution { run_id, hash, ..Execution::default() });
        if self.ids.claim(&tagged("gap", hash)) == tagged("gap", hash) {
            execution.emit(line, ("gap".into(), events::gap(title)), out);
        }
    }

    fn convert(&mut self, line: u64, mut fields: Object, out: &mut Output) {
        let Some(execution) = &mut self.current else { return };
        // The whole follows, and pieces or bytes would hide a secret from redaction.
        if type_of(&fields["msg"]).ends_with("_delta") {
            return;
        }
        let digest = ids::digest(fields.clone(), self.source.redactor);
        execution.hash = Hash::of_parts(&[&execution.hash.0, &digest.0]);
        let id = tagged(fields["item"]["id"].as_id().unwrap_or("line"), execution.hash);
        let mut made = execution.convert(self.ids.claim(&id), &mut fields);
        if let Some((_, last)) = made.last_mut() {
            last.set_present("raw", fields.non_empty());
        }
        made.into_iter().for_each(|event| execution.emit(line, event, out));
    }
}

impl Execution {
    fn emit(&self, line: u64, (id, mut fields): (Text, Object), out: &mut Output) {
        fields.set("id", id);
        fields.set_present("run_id", self.run_id.clone());
        fields.set("agent", object! { "id": "codex" });
        out.emit(line, Format::CodexExec, fields);
    }

    fn convert(&mut self, id: Text, fields: &mut Object) -> Vec<(Text, Object)> {
        let name = Text::from(fields["type"].as_str().unwrap_or("settings"));
        let key = if fields.contains("item") { "item" } else { "msg" };
        let item_type = type_of(&fields[key]);
        if let Some(Json::Object(item)) = fields.get_mut(key) {
            let is_over =
                name == "item.completed" || key == "msg" && !item_type.ends_with("_begin");
            return match Activity::of(&item_type) {
                Some(activity) => self.activity(id, activity, item, is_over),
                None if is_over => vec![(id, self.statement(&item_type, item))],
                None => vec![(id, note(&item_type))],
            };
        }
        if is_settings(fields) {
            self.model = object! { "requested": &fields["model"] }.into();
        }
        let event = match fields.remove("prompt") {
            Some(prompt) => events::context("user_prompt", prompt),
            None => self.statement(&name, fields),
        };
        vec![(id, event)]
    }

    /// Anything but a call.
    fn statement(&mut self, name: &str, item: &mut Object) -> Object {
        let mut text = || item.take_id("text").or_else(|| item.take_id("message"));
        match name {
            "agent_message" | "assistant_message" => self.decide(events::generation(text())),
            "reasoning" | "agent_reasoning" => {
                let text = text();
                self.reasoning.extend(text.clone());
                object! { "kind": "event", "type": "thinking", "reasoning": text }
            }
            "error" | "stream_error" | "turn.failed" => {
                let message = text().or_else(|| item["error"]["message"].as_str().map(Text::from));
                object! { "kind": "event", "type": name, "error": message.map_or(true.into(), Json::from) }
            }
            _ => {
                let usage = Usage::default().advance(Usage::of(&item["usage"]));
                object! { "kind": "event", "type": name, "token_usage": usage }
            }
        }
    }

    fn activity(
        &mut self,
        id: Text,
        activity: Activity,
        item: &mut Object,
        is_over: bool,
    ) -> Vec<(Text, Object)> {
        let key = Text::from(item["id"].as_id().or(item["call_id"].as_id()).unwrap_or_default());
        let mut made = Vec::new();
        // A search is announced before its query is known.
        let is_known = is_over || activity != Activity::Search || item["query"].as_id().is_some();
        if is_known && !self.started.contains_key(&key) {
            let call = activity.call(item);
            self.started.insert(key.clone(), (id.clone(), uri_read_by(&call)));
            made.push((id.clone(), self.decide(events::tool_call(call, None))));
        }
        if is_over && let Some((decision_id, uri)) = self.started.remove(&key) {
            let mut outcome = activity.outcome(item);
            outcome.set("decision_id", decision_id);
            outcome.set_present("uri", uri);
            let is_cut = outcome["result"].as_str().is_some_and(sources::is_cut);
            let cut = is_cut.then(|| events::cut(outcome["decision_id"].as_id().map(Text::from)));
            made.push((events::result_id(&id), outcome));
            made.extend(cut.map(|cut| (format_compact!("cut-{id}"), cut)));
        } else if made.is_empty() {
            made.push((id, note("progress")));
        }
        made
    }

    fn decide(&mut self, mut decision: Object) -> Object {
        decision.set_present("model", &self.model);
        decision.set_present("reasoning", events::take_reasoning(&mut self.reasoning));
        decision
    }
}
