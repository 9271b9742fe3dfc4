//! Finds the messages in a request, a response or a logged conversation, and makes them events.

use super::items::{self, Message, Role, is_message};
use crate::import::blocks::{self, Block, Body, Call, Tools, Usage};
use crate::json::{Json, Object, Text};
use crate::{object, time};

const MESSAGE_LISTS: [&str; 5] = ["messages", "traj", "history", "input", "conversation"];

#[derive(Default)]
pub struct Conversation {
    pub id: Option<Text>,
    pub entries: Vec<Entry>,
    /// The container's other fields.
    pub details: Object,
    pub tools: Tools,
    /// Whether the provider holds earlier messages that this container leaves out.
    pub lacks_history: bool,
    requested_model: Json,
    reasoning: Vec<Text>,
    has_answered: bool,
}

/// An event that has no id yet.
pub struct Entry {
    pub line: u64,
    pub link: Link,
    /// What the message says, which is also what identifies it.
    pub fields: Object,
    /// What else the message holds.
    pub rest: Object,
    /// What the container says about the message.
    pub setting: Object,
}

pub enum Link {
    None,
    Call(Call),
    ResultOf(Option<Text>),
}

pub fn is_conversation(fields: &Object) -> bool {
    is_request(fields)
        || is_response(fields)
        || ["request", "body"].iter().any(|key| fields[key].as_object().is_some_and(is_request))
}

fn is_request(fields: &Object) -> bool {
    MESSAGE_LISTS.iter().any(|key| holds_messages(&fields[key]))
        || fields["input"].as_str().is_some()
            && fields["model"].as_str().is_some()
            && fields["output"].as_str().is_none()
}

fn is_response(fields: &Object) -> bool {
    holds_messages(&fields["output"])
        || fields["choices"].items().iter().any(|choice| is_message(&choice["message"]))
        || fields["role"] == "assistant".into() && fields.contains("stop_reason")
}

fn holds_messages(list: &Json) -> bool {
    list.items().iter().any(is_message)
}

pub fn sensitivity(fields: &Object) -> Option<bool> {
    fields["sensitive"].is_true().then_some(true)
}

fn into_items(list: Json) -> Vec<Json> {
    if let Json::Array(items) = list { items } else { Vec::new() }
}

impl Conversation {
    pub fn of(messages: impl IntoIterator<Item = (u64, Json)>) -> Self {
        let mut conversation = Self::default();
        for (line, message) in messages {
            conversation.add(line, items::read(message));
        }
        conversation
    }

    pub fn read(line: u64, mut fields: Object) -> Self {
        let id = fields.take_id("id").or_else(|| fields.take_id("run_id"));
        let mut conversation = Self { id, ..Self::default() };
        conversation.add_body(line, &mut fields);
        for key in ["request", "body", "response"] {
            if let Some(Json::Object(body)) = fields.get_mut(key) {
                conversation.add_body(line, body);
            }
        }
        let agent = match &fields["agent"] {
            Json::String(id) => object! { "id": id.clone() }.into(),
            other => other.clone(),
        };
        for entry in &mut conversation.entries {
            entry.setting.set_present("agent", &agent);
            entry.setting.set_present("parent_run_id", &fields["parent_run_id"]);
            entry.fields.set_present("sensitive", sensitivity(&fields));
        }
        conversation.details = fields;
        conversation
    }

    fn add_body(&mut self, line: u64, body: &mut Object) {
        let (is_request, is_response) = (is_request(body), is_response(body));
        if !is_request && !is_response {
            return;
        }
        self.tools.add(&body["tools"]);
        self.tools.add(&body["functions"]);
        // A response repeats the instructions of its request.
        if self.entries.is_empty() {
            for key in ["system", "instructions"] {
                self.add_turn(line, Role::System, body.take(key));
            }
            self.lacks_history = !is_request || !body["previous_response_id"].is_null();
        }
        if is_request {
            if !is_response && body["model"].as_str().is_some() {
                self.requested_model = body.take("model");
            }
            match MESSAGE_LISTS.into_iter().find(|key| holds_messages(&body[key])) {
                Some(key) => self.add_all(line, into_items(body.take(key))),
                None => self.add_turn(line, Role::User, body.take("input")),
            }
            self.lacks_history |= body.contains("conversation") && !body["conversation"].is_null();
        }
        if is_response {
            self.add_response(line, body);
        }
    }

    fn add_response(&mut self, line: u64, body: &mut Object) {
        let first = self.entries.len();
        if holds_messages(&body["output"]) {
            self.add_all(line, into_items(body.take("output")));
        } else if let Some(Json::Array(choices)) = body.get_mut("choices") {
            let choices = choices.iter_mut().filter_map(Json::as_object_mut);
            self.add_all(line, choices.filter_map(|choice| choice.remove("message")).collect());
        } else {
            self.add_turn(line, Role::Assistant, body.take("content"));
        }
        self.describe(first, body);
    }

    /// Gives the entries from `first` on the time, model and usage that their response names.
    fn describe(&mut self, first: usize, response: &Object) {
        let times = ["timestamp", "created_at", "created"].map(|key| &response[key]);
        let timestamp = times.into_iter().find_map(time::of_json).map(time::rfc3339);
        let mut usage = Usage::default().advance(Usage::of(&response["usage"]));
        for entry in &mut self.entries[first..] {
            entry.setting.set_present("timestamp", timestamp.clone());
            entry.fields.set_present("sensitive", sensitivity(response));
            if entry.fields["kind"] == "decision".into() {
                let id = response["model"].as_str();
                let model = object! { "id": id, "requested": &self.requested_model };
                entry.setting.set_present("model", model.non_empty());
                entry.setting.set_present("token_usage", usage.take());
            }
        }
    }

    fn add_all(&mut self, line: u64, messages: Vec<Json>) {
        messages.into_iter().for_each(|message| self.add(line, items::read(message)));
    }

    fn add_turn(&mut self, line: u64, role: Role, content: Json) {
        self.add(line, Message { role, blocks: blocks::read(content), rest: Object::default() });
    }

    fn add(&mut self, line: u64, Message { mut role, blocks, rest }: Message) {
        // SWE-agent sends the task, and then the output of each command, as an observation.
        if role == Role::User && self.has_answered && rest["message_type"] == "observation".into() {
            role = Role::Other("tool_response");
        }
        self.has_answered |= role == Role::Assistant;
        let first = self.entries.len();
        for Block { body, rest } in blocks {
            if let Some((link, fields)) = self.event(role, body, !rest.is_empty()) {
                self.entries.push(Entry { line, link, fields, rest, setting: Object::default() });
            }
        }
        if self.entries.len() == first && !rest.is_empty() {
            let (fields, none) = (object! { "kind": "event", "type": "message" }, Object::default);
            self.entries.push(Entry {
                line,
                link: Link::None,
                fields,
                rest: none(),
                setting: none(),
            });
        }
        self.describe(first, &rest);
        if let Some(entry) = self.entries.get_mut(first) {
            let own = std::mem::take(&mut entry.rest);
            entry.rest = own.into_iter().chain(rest).collect::<Vec<_>>().into();
        }
    }

    fn event(&mut self, role: Role, body: Body, says_more: bool) -> Option<(Link, Object)> {
        let (source_type, content) = match (role, body) {
            (_, Body::Call(call)) => {
                return Some((Link::Call(call), self.decision("tool_call", None)));
            }
            (_, Body::Result(result)) => {
                let error = result.failed.then_some(true);
                let fields =
                    object! { "kind": "outcome", "result": result.content, "error": error };
                return Some((Link::ResultOf(result.call_id), fields));
            }
            (_, Body::Reasoning(text)) => {
                self.reasoning.extend(text.clone());
                let fields = object! { "kind": "event", "type": "thinking", "reasoning": text };
                return Some((Link::None, fields));
            }
            (Role::Assistant, Body::Text(text)) if text.is_empty() && !says_more => return None,
            (Role::Assistant, Body::Text(text)) => {
                return Some((Link::None, self.decision("generation", Some(text))));
            }
            (Role::Assistant, Body::Other(block)) => {
                let fields = object! { "kind": "event", "type": "block", "content": block };
                return Some((Link::None, fields));
            }
            (Role::System, Body::Text(text)) => ("system", text.into()),
            (Role::User, Body::Text(text)) => {
                (blocks::machine_source(&text).unwrap_or("user_prompt"), text.into())
            }
            (Role::Other(source_type), Body::Text(text)) => (source_type, text.into()),
            (Role::Other(source_type), Body::Other(block)) => {
                self.tools.add(&block["tools"]);
                (source_type, block)
            }
            (_, Body::Other(block)) => (blocks::media_source(&block), block),
        };
        self.reasoning.clear();
        let fields = object! { "kind": "context", "source_type": source_type, "content": content };
        Some((Link::None, fields))
    }

    fn decision(&mut self, name: &str, content: Option<Text>) -> Object {
        let reasoning = std::mem::take(&mut self.reasoning);
        let reasoning = (!reasoning.is_empty()).then(|| reasoning.join("\n\n"));
        object! { "kind": "decision", "type": name, "content": content, "reasoning": reasoning }
    }
}
