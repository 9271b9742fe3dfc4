//! Converts the lines of one agent: a session's own, or a sub-agent's.

use std::sync::Arc;

use compact_str::format_compact;
use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_128;

use super::line::{Line, abbreviated};
use super::requests::{Requests, Shape};
use super::sources;
use super::tree::{Item, StepId, Tree};
use crate::error::Result;
use crate::import::Source;
use crate::import::blocks::{self, Block, Body, CallResult, Usage};
use crate::import::calls::Calls;
use crate::import::events::{self, action, result_id};
use crate::import::ids::{self, Unique};
use crate::json::{Json, Object, Text};
use crate::object;

#[derive(Default)]
pub struct Thread {
    pub run_id: Text,
    pub parent_run_id: Option<Text>,
    pub tree: Tree,
    ids: Unique,
    calls: Calls,
    requests: Requests,
    response: Option<Response>,
    system_prompt: Option<Text>,
    /// The result of each call, by the id that the transcript gives the call.
    results: HashMap<Text, Item>,
    /// The lines read so far, since resuming can write one again.
    seen: HashSet<u128>,
    /// Whether the line before was a copy.
    is_copying: bool,
    has_prompt: bool,
}

/// One answer of the model, which the transcript spreads over a line for each block.
struct Response {
    key: [Json; 2],
    step: StepId,
    shape: Arc<Shape>,
    /// Its first decision, and the number of items at that moment.
    first: Option<(Text, usize)>,
    reasoning: Vec<Text>,
    usage: Usage,
}

impl Thread {
    pub fn new(run_id: Text, parent_run_id: Option<Text>) -> Self {
        Self { run_id, parent_run_id, ..Self::default() }
    }

    /// Forgets all that points into the tree, which another session has taken over.
    pub fn forget_history(&mut self) {
        self.response = None;
        self.system_prompt = None;
        self.results.clear();
    }

    pub fn convert(&mut self, fields: Object, source: Source) -> Result<Vec<Object>> {
        let Some(mut line) = self.identify(fields, source)? else { return Ok(Vec::new()) };
        let parent = match line.fields.get("parentUuid") {
            Some(Json::String(uuid)) => self.tree.step_of(uuid),
            Some(Json::Null) => Tree::ROOT,
            _ => self.tree.current(),
        };
        let first_item = self.tree.item_count();
        let name = type_of(&line.fields);
        let step = match (line.fields["type"].as_str(), name.as_str()) {
            (Some("assistant"), _) if line.fields["message"]["model"] != "<synthetic>".into() => {
                self.assistant(&mut line, parent)
            }
            (Some("user"), _) if line.fields["isCompactSummary"].is_true() => {
                self.summary(&mut line, parent)
            }
            (Some("user"), _) => self.user(&mut line, parent, source),
            (Some("system"), "compact_boundary") => self.compact(&line.fields["compactMetadata"]),
            (Some("system"), "microcompact_boundary") => self.microcompact(&mut line, parent),
            _ => self.aside(&mut line, &name, parent),
        };
        // Every line has a record of its own, even one that only changes the window.
        if !line.has_record {
            self.requests.note(&name, &line.fields);
            let is_api_error = line.fields["isApiErrorMessage"].is_true();
            let name = if is_api_error { "api_error" } else { &name };
            let event = object! { "type": name, "title": sources::title(name, &line.fields) };
            let id = line.next_id();
            line.emit("event", id, event);
        }
        if let Some(uuid) = line.fields["uuid"].as_str() {
            self.tree.place(uuid.into(), step, first_item);
        }
        Ok(line.into_events(&self.run_id, self.parent_run_id.as_deref()))
    }

    /// Names a line and finds out whether it is a copy. `None` for an exact repeat.
    fn identify(&mut self, fields: Object, source: Source) -> Result<Option<Line>> {
        let Some(uuid) = fields["uuid"].as_str() else {
            let id = ids::tagged("line", ids::digest(fields.clone(), source.redactor));
            return Ok(Some(Line::new(self.ids.claim(&id), fields)));
        };
        let (id, content) = (Line::id_for(uuid, &fields), &fields["message"]["content"]);
        let mut identity = id.as_bytes().to_vec();
        content.write(&mut identity);
        if !self.seen.insert(xxh3_128(&identity)) {
            return Ok(None);
        }
        let id = self.ids.claim(&id);

        // Calls and results go by the call's id, which unrelated sessions may use too. So they
        // count as copies only when the line before was one.
        let first = content.items().first().unwrap_or(&Json::Null);
        let by_call = first["tool_use_id"].as_id().map(result_id);
        let by_call =
            by_call.or(first["id"].as_id().filter(|_| !first["name"].is_null()).map(Text::from));
        let runs = match (by_call, self.is_copying) {
            (None, _) if self.parent_run_id.is_none() => source.recorded.runs_with(&id)?,
            (Some(id), true) => source.recorded.runs_with(&id)?,
            _ => Vec::new(),
        };
        self.is_copying = !runs.is_empty() && !runs.contains(&self.run_id);
        let mut line = Line::new(id, fields);
        line.is_copy = self.is_copying;
        Ok(Some(line))
    }

    /// Reports gaps, and states the window if it is no longer what a reader would infer.
    fn settle(&mut self, line: &mut Line) {
        for uuid in self.tree.take_missing() {
            let id = self.ids.claim(&format!("gap-{}", abbreviated(&uuid)));
            let title = "The transcript lacks earlier lines, so later windows may be incomplete";
            line.derive("event", id, object! { "type": "gap", "title": title, "missing": uuid });
        }
        if !line.is_copy
            && let Some(fields) = self.tree.correction(line.id_of("window"))
        {
            line.derive("compaction", line.id_of("window"), fields);
        }
    }

    fn add(&mut self, line: &mut Line, step: StepId, kind: &str, id: Text, fields: Object) -> Item {
        line.emit(kind, id.clone(), fields);
        self.tree.add(step, id, !line.is_copy)
    }

    /// The step for context that joins its parent's, unless the agent has gone back to that.
    fn join(&mut self, line: &mut Line, parent: StepId) -> StepId {
        if parent != self.tree.current() {
            self.tree.open(parent);
            self.settle(line);
        }
        self.tree.current()
    }

    fn user(&mut self, line: &mut Line, parent: StepId, source: Source) -> StepId {
        let blocks = blocks::read(line.take_content());
        let step = if blocks.iter().any(|block| matches!(block.body, Body::Result(_))) {
            if parent == Tree::ROOT { self.tree.current() } else { parent }
        } else if line.fields["isMeta"].is_true() {
            self.join(line, parent)
        } else {
            self.response = None;
            self.tree.open(parent);
            self.settle(line);
            self.tree.current()
        };
        self.calls.end_turn();
        let in_sub_agent = self.parent_run_id.is_some();
        for Block { body, rest } in blocks {
            line.keep_block(rest);
            let (source_type, content) = match body {
                Body::Result(result) => {
                    self.result(line, step, result);
                    continue;
                }
                Body::Text(text) => {
                    (sources::of_user_text(&line.fields, &text, in_sub_agent), text.into())
                }
                Body::Other(block) => (blocks::media_source(&block), block),
                Body::Reasoning(text) => ("attachment", text.into()),
                Body::Call(call) => ("attachment", action(call, None).into()),
            };
            let context = object! { "source_type": source_type, "content": content };
            // A sub-agent's task has one uuid in its own file and may have another in its parent's.
            let id = if in_sub_agent && !std::mem::replace(&mut self.has_prompt, true) {
                let task = object! { "run": &*self.run_id, "content": &context["content"] };
                ids::tagged("task", ids::digest(task, source.redactor))
            } else {
                line.next_id()
            };
            self.add(line, step, "context", id, context);
        }
        step
    }

    fn result(&mut self, line: &mut Line, step: StepId, result: CallResult) {
        let CallResult { call_id, content, failed } = result;
        let asked = self.calls.answer(call_id.as_deref());
        let decision_id = asked.as_ref().map(|asked| &asked.decision_id).or(call_id.as_ref());
        let id = decision_id.map_or_else(|| line.next_id(), |id| self.ids.claim(&result_id(id)));
        if line.fields.contains("executedInput") {
            let title = "The call ran with other arguments than the model gave";
            let event = object! {
                "type": "arguments_changed", "title": title, "decision_id": decision_id.cloned(),
            };
            line.derive("event", format_compact!("changed-{id}"), event);
        }
        let permission = sources::permission(&line.fields["permissionDecision"]);
        let is_denied = permission["policy"]["decision"] == "deny".into();
        let error = match permission["policy"]["source"].as_str() {
            Some("hook") if is_denied => "denied by a hook".into(),
            _ if is_denied => "denied".into(),
            _ => Json::from(failed.then_some(true)),
        };
        let is_cut = content.as_str().is_some_and(|text| text.starts_with("<persisted-output>"));
        let cut = is_cut.then(|| (format_compact!("cut-{id}"), events::cut(decision_id.cloned())));
        let mut outcome = object! {
            "decision_id": decision_id.cloned(),
            "uri": asked.and_then(|asked| asked.uri),
            "result": content,
            "error": error,
        };
        events::merge(&mut outcome, permission);
        let item = self.add(line, step, "outcome", id, outcome);
        if let Some((id, cut)) = cut {
            line.derive_aside(id, cut);
        }
        self.results.extend(call_id.map(|id| (id, item)));
    }

    fn assistant(&mut self, line: &mut Line, parent: StepId) -> StepId {
        let key = [line.fields["message"]["id"].clone(), line.fields["requestId"].clone()];
        let mut response = match self.response.take() {
            Some(response) if response.key == key && !key[0].is_null() => response,
            _ => self.begin_response(line, parent, key),
        };
        let step = response.step;
        for Block { body, rest } in blocks::read(line.take_content()) {
            line.keep_block(rest);
            match body {
                Body::Call(call) => {
                    let id =
                        call.id.as_ref().map_or_else(|| line.next_id(), |id| self.ids.claim(id));
                    self.calls.ask(&call, id.clone());
                    let schema = response.shape.tools.schema(&call.tool);
                    let fields = object! { "type": "tool_call", "action": action(call, schema) };
                    self.decide(line, &mut response, id, fields);
                }
                Body::Text(text) => {
                    let (id, fields) =
                        (line.next_id(), object! { "type": "generation", "content": text });
                    self.decide(line, &mut response, id, fields);
                }
                // The provider ran this tool, and the rest of the response was written after it.
                Body::Result(result) => {
                    self.result(line, step, result);
                    response.first = None;
                }
                Body::Reasoning(text) => {
                    response.reasoning.extend(text.clone());
                    let id = line.next_id();
                    line.emit("event", id, object! { "type": "thinking", "reasoning": text });
                }
                Body::Other(block) => {
                    let id = line.next_id();
                    line.emit("event", id, object! { "type": "block", "content": block });
                }
            }
        }
        self.response = Some(response);
        step
    }

    fn begin_response(&mut self, line: &mut Line, parent: StepId, key: [Json; 2]) -> Response {
        let (step, shape) = (self.tree.open(parent), self.requests.behind(&line.fields));
        if !line.is_copy
            && shape.system_prompt.is_some()
            && shape.system_prompt != self.system_prompt
        {
            self.system_prompt = shape.system_prompt.clone();
            let context =
                object! { "source_type": "system", "content": shape.system_prompt.clone() };
            line.derive("context", line.id_of("system"), context);
            self.tree.set_system_prompt(line.id_of("system"));
        }
        self.settle(line);
        Response { key, step, shape, first: None, reasoning: Vec::new(), usage: Usage::default() }
    }

    fn decide(&self, line: &mut Line, response: &mut Response, id: Text, mut fields: Object) {
        let message = &line.fields["message"];
        let model =
            object! { "id": &message["model"], "requested": &line.fields["requestedModel"] };
        fields.set_present("model", model.non_empty());
        match &response.first {
            Some((first, items)) if *items != self.tree.item_count() => {
                fields.set("context", object! { "before": first.clone() });
            }
            None if !line.is_copy => {
                response.first = Some((id.clone(), self.tree.item_count()));
            }
            _ => {}
        }
        if !response.reasoning.is_empty() {
            fields.set("reasoning", std::mem::take(&mut response.reasoning).join("\n\n"));
        }
        fields.set_present("token_usage", response.usage.advance(Usage::of(&message["usage"])));
        line.emit("decision", id, fields);
    }

    fn compact(&mut self, metadata: &Json) -> StepId {
        let preserved = metadata["preservedMessages"]["uuids"].items();
        let mut lines: Vec<_> = preserved.iter().filter_map(Json::as_str).collect();
        let mut kept: Vec<_> = lines.iter().flat_map(|uuid| self.tree.items_of(uuid)).collect();
        let end = |key| metadata["preservedSegment"][key].as_str();
        if let (true, Some(head), Some(tail)) = (lines.is_empty(), end("headUuid"), end("tailUuid"))
        {
            (kept, lines) = (self.tree.items_between(head, tail), vec![tail]);
        }
        self.tree.compact(kept, &lines)
    }

    fn summary(&mut self, line: &mut Line, parent: StepId) -> StepId {
        // Older versions write no boundary, and start a new root instead.
        let step = if parent == self.tree.current() { parent } else { self.tree.open(parent) };
        let content = blocks::flatten(line.take_content(), &mut line.fields);
        let id = line.next_id();
        let ids = (!line.is_copy).then(|| self.tree.restate(id.clone()));
        let fields = object! { "reason": "compaction", "ids": ids, "content": content };
        self.add(line, step, "compaction", id, fields);
        step
    }

    fn microcompact(&mut self, line: &mut Line, parent: StepId) -> StepId {
        let metadata = &line.fields["microcompactMetadata"];
        let listed = |key| metadata[key].items().iter().filter_map(Json::as_str);
        let results = listed("compactedToolIds").filter_map(|id| self.results.get(id).copied());
        let attachments = listed("clearedAttachmentUUIDs").flat_map(|id| self.tree.items_of(id));
        let step = self.tree.drop_items(parent, results.chain(attachments).collect());
        self.settle(line);
        step
    }

    /// A line that is no turn of the conversation, but may hold text that the model was shown.
    fn aside(&mut self, line: &mut Line, name: &str, parent: StepId) -> StepId {
        let in_sub_agent = self.parent_run_id.is_some();
        let context = match line.fields["content"].as_str() {
            Some(text) if name == "local_command" => {
                let source_type = sources::of_user_text(&line.fields, text, in_sub_agent);
                Some(object! { "source_type": source_type, "content": line.fields.take("content") })
            }
            _ => sources::of_attachment(&mut line.fields, in_sub_agent),
        };
        let Some(mut context) = context else { return parent };
        context.set("type", name);
        let (step, id) = (self.join(line, parent), line.next_id());
        self.add(line, step, "context", id, context);
        step
    }
}

/// The most specific name of a line's type.
fn type_of(fields: &Object) -> Text {
    let names = [&fields["subtype"], &fields["attachment"]["type"], &fields["data"]["type"]];
    names.into_iter().chain([&fields["type"]]).find_map(Json::as_str).unwrap_or("unknown").into()
}
