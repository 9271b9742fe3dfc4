//! The items of the model's history, from which the conversation is built.

use super::Thread;
use crate::error::Result;
use crate::import::blocks::{self, Block, Body, Call, CallResult, text_of};
use crate::import::codex::held::Awaits;
use crate::import::codex::sources;
use crate::import::events;
use crate::import::messages::items::{self, Message, Role};
use crate::json::{Json, Object, Text};
use crate::object;

/// The source type of text under the role `user` that nobody is known to have typed.
pub(super) const UNCONFIRMED: &str = "message";

const ENCRYPTED: &str = "Part of what the model was given is encrypted";

impl Thread<'_> {
    pub(super) fn item(&mut self, item: &mut Object) -> Result<()> {
        self.state.has_items = true;
        self.state.held.settle(Awaits::Echo).for_each(drop);
        self.state.tools.add(&item["tools"]);
        match item["type"].as_str() {
            Some("additional_tools") => {
                self.add(events::context("tool_listing", item.take("tools")));
            }
            Some("agent_message") => self.agent_message(item),
            Some("compaction" | "compaction_summary") => self.derive("gap", events::gap(ENCRYPTED)),
            _ => self.message(item)?,
        }
        Ok(())
    }

    fn message(&mut self, item: &mut Object) -> Result<()> {
        let Message { role, blocks, rest } = items::read(std::mem::take(item).into());
        *item = rest;
        if matches!(role, Role::User | Role::System) {
            self.state.held.settle(Awaits::Usage).for_each(drop);
            self.state.calls.end_turn();
            self.state.before_prompt = self.state.window.latest.clone();
        }
        let (mut is_prompt, mut kept) = (false, Vec::new());
        for (position, Block { body, rest }) in blocks.into_iter().enumerate() {
            kept.extend(rest.non_empty());
            match (role, body) {
                (_, Body::Call(call)) => self.call(call)?,
                (_, Body::Result(result)) => self.result(result),
                (_, Body::Reasoning(text)) => {
                    self.state.reasoning.extend(text.clone().filter(|_| !self.state.is_copy));
                    self.add(object! { "kind": "event", "type": "thinking", "reasoning": text });
                }
                (Role::Assistant, Body::Text(text)) => {
                    let id = self.next_id();
                    self.decide(id, events::generation(text), self.state.is_copy);
                }
                (Role::User | Role::System, Body::Other(block)) => {
                    self.add(events::context(blocks::media_source(&block), block));
                }
                (_, Body::Text(text)) => {
                    let stated = sources::of_block(item, position, role == Role::System, &text);
                    is_prompt |= self.input(stated, text);
                }
                (_, Body::Other(block)) => kept.push(object! { "block": block }),
            }
        }
        item.set_present("blocks", (!kept.is_empty()).then(|| Json::from_iter(kept)));
        if is_prompt {
            self.state.announced = None;
            self.state.window.turns.push(self.state.before_prompt.clone());
        }
        Ok(())
    }

    /// Adds text that the model was given, and says whether it is known to be a prompt.
    fn input(&mut self, stated: Option<&str>, text: Text) -> bool {
        let is_announced = self.state.announced.as_ref().is_some_and(|it| it.contains(&*text));
        // A parent agent could open its task with the wrapper that the harness uses.
        let is_doubtful =
            stated.is_none() || self.origin.parent.is_some() && stated == Some("system");
        let is_prompt = stated == Some("user_prompt")
            || is_doubtful && is_announced
            || stated.is_none() && !self.origin.has_events;
        let source_type =
            if is_prompt { self.prompt_type() } else { stated.unwrap_or(UNCONFIRMED) };
        let context = events::context(source_type, text);
        let window = &self.state.window;
        // Some models are given the base instructions as a message.
        if window.instructions.is_none()
            || window.find(&context["content"]) != window.instructions.as_ref()
        {
            self.add(context);
            self.wait_for(if is_doubtful && !is_prompt { Awaits::Echo } else { Awaits::Nothing });
        }
        is_prompt
    }

    pub(super) fn prompt_type(&self) -> &'static str {
        if self.origin.parent.is_some() && !self.state.is_copy {
            "agent_prompt"
        } else {
            "user_prompt"
        }
    }

    pub(super) fn confirm_prompt(&mut self, typed: &str) {
        let (source_type, mut found) = (self.prompt_type(), false);
        for context in self.state.held.settle(Awaits::Echo) {
            if context["content"].as_str().is_some_and(|text| typed.contains(text)) {
                context.set("source_type", source_type);
                found = true;
            }
        }
        match found {
            true => self.state.window.turns.push(self.state.before_prompt.clone()),
            false => self.state.announced = Some(typed.into()),
        }
    }

    fn agent_message(&mut self, item: &mut Object) {
        // An agent's path starts with its parent's.
        let path = |key| item[key].as_str().unwrap_or_default();
        let is_task =
            path("recipient").strip_prefix(path("author")).is_some_and(|it| it.starts_with('/'));
        let blocks = item["content"].items();
        let is_encrypted = blocks.iter().any(|it| !it["encrypted_content"].is_null());
        let content = readable(&item["content"]);
        if !is_encrypted {
            item.remove("content");
        }
        self.add(events::context(if is_task { "agent_prompt" } else { "agent_report" }, content));
        if is_encrypted {
            self.derive("gap", events::gap(ENCRYPTED));
        }
    }

    pub(super) fn tool_call(&self, call: Call) -> Object {
        let schema = self.state.tools.schema(&call.tool);
        let mut decision = events::tool_call(call, schema);
        events::merge(&mut decision, self.state.setting.clone());
        decision
    }

    fn call(&mut self, call: Call) -> Result<()> {
        let is_copy = match &call.id {
            Some(id) => self.state.is_copy || self.is_in_base(id)?,
            None => self.state.is_copy,
        };
        let own_id = call.id.as_ref().filter(|_| !is_copy).map(|id| self.state.ids.claim(id));
        let id = own_id.unwrap_or_else(|| self.next_id());
        self.state.calls.ask(&call, id.clone());
        if is_copy {
            self.state.copied.insert(id.clone());
        } else if call.tool == "exec" {
            self.state.script = Some(id.clone());
        }
        self.decide(id, self.tool_call(call), is_copy);
        Ok(())
    }

    fn decide(&mut self, id: Text, mut decision: Object, is_copy: bool) {
        decision.set_present("reasoning", events::take_reasoning(&mut self.state.reasoning));
        if is_copy {
            decision.remove("kind");
            return self
                .add_as(id, object! { "kind": "event", "type": "copy", "content": decision });
        }
        decision.set_present("model", &self.state.setting["model"]);
        self.add_as(id, decision);
        if self.source.path.is_some() {
            self.wait_for(Awaits::Usage);
        }
    }

    fn result(&mut self, CallResult { call_id, content, failed }: CallResult) {
        let asked = self.state.calls.answer(call_id.as_deref());
        let reported = call_id.as_ref().and_then(|id| self.state.reported.remove(id));
        let (decision_id, uri) = asked.map_or((call_id, None), |it| (Some(it.decision_id), it.uri));
        if self.state.is_copy
            || decision_id.as_ref().is_some_and(|id| self.state.copied.contains(id))
        {
            let mut context = events::context("tool_response", content);
            context.set_present("uri", uri);
            self.add(context);
            return;
        }
        let text = content.as_str().unwrap_or_default();
        let is_cut = sources::is_cut(text);
        let error = Some(sources::error_in(text)).filter(|it| !it.is_null());
        let mut outcome = object! {
            "kind": "outcome", "decision_id": decision_id.clone(), "uri": uri, "result": content,
            "error": error.or(failed.then_some(true.into())),
        };
        events::merge(&mut outcome, reported.unwrap_or_default());
        let id = match &decision_id {
            Some(call) => self.state.ids.claim(&events::result_id(call)),
            None => self.next_id(),
        };
        self.add_as(id, outcome);
        if is_cut {
            self.derive("cut", events::cut(decision_id));
        }
        if let Some(window) = self.state.window.forget_script_results() {
            self.derive("window", window);
        }
    }

    pub(super) fn compact(&mut self, compacted: &mut Object) {
        let (summary, mut kept) = (compacted.take_id("message"), Vec::new());
        let history = compacted["replacement_history"].items();
        for item in history {
            if matches!(item["type"].as_str(), Some("compaction" | "compaction_summary")) {
                self.add(events::gap("The summary that replaced earlier messages is encrypted"));
            }
            for (source_type, content) in inputs_of(item) {
                if content.as_str().is_none_or(|text| Some(text) != summary.as_deref()) {
                    let known = self.state.window.find(&content).cloned();
                    kept.push(
                        known.unwrap_or_else(|| self.add(events::context(source_type, content))),
                    );
                }
            }
        }
        let window = self.state.window.replace(kept, summary);
        self.add(window);
        if history.is_empty() {
            let title = "The rollout does not say which messages the compaction kept";
            self.derive("gap", events::gap(title));
        }
    }
}

/// A message between agents, without its encrypted blocks.
fn readable(content: &Json) -> Json {
    let Json::Array(blocks) = content else { return content.clone() };
    let clear = Json::from_iter(blocks.iter().filter(|it| it["encrypted_content"].is_null()));
    text_of(&clear).map_or(clear, Json::from)
}

/// What an item of a replacement history gives the model to read, with its source type.
fn inputs_of(item: &Json) -> Vec<(&'static str, Json)> {
    match item["type"].as_str() {
        Some("additional_tools") => return vec![("tool_listing", item["tools"].clone())],
        Some("agent_message") => return vec![("agent_report", readable(&item["content"]))],
        _ => {}
    }
    let Message { role, blocks, rest } = items::read(item.clone());
    let input = |(position, block): (usize, Block)| match (role, block.body) {
        (_, Body::Result(result)) => Some(("tool_response", result.content)),
        (Role::User | Role::System, Body::Text(text)) => {
            let stated = sources::of_block(&rest, position, role == Role::System, &text);
            Some((stated.unwrap_or(UNCONFIRMED), text.into()))
        }
        (Role::User, Body::Other(block)) => Some((blocks::media_source(&block), block)),
        _ => None,
    };
    blocks.into_iter().enumerate().filter_map(input).collect()
}
