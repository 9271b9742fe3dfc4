//! Finds what a model was given and what it answered, wherever a dialect keeps it.

use super::embedded::{self, parsed, unflattened};
use super::parts::{self, Part};
use super::wire::{Signal, count};
use crate::import::blocks::Tools;
use crate::import::messages::is_message;
use crate::json::{Json, Object, Text};
use crate::object;

const INSTRUCTIONS: &str = "gen_ai.system_instructions";

/// Where each dialect keeps one side of an exchange.
struct Side {
    genai: &'static str,
    openllmetry: &'static str,
    openinference: &'static str,
    usual_role: &'static str,
}

const INPUT: Side = Side {
    genai: "gen_ai.input.messages",
    openllmetry: "gen_ai.prompt.",
    openinference: "llm.input_messages.",
    usual_role: "unknown",
};

const OUTPUT: Side = Side {
    genai: "gen_ai.output.messages",
    openllmetry: "gen_ai.completion.",
    openinference: "llm.output_messages.",
    usual_role: "assistant",
};

/// Why the input is not all that the model was given.
#[derive(Clone, Copy, PartialEq)]
pub enum Lack {
    Content,
    /// Claude Code sums up its calls.
    Detail,
    Dropped,
    Cut,
    History,
}

/// One request to a model, and its answer.
#[derive(Default)]
pub struct Exchange {
    pub input: Vec<Part>,
    pub output: Vec<Part>,
    pub tools: Tools,
    pub model: Object,
    pub usage: Option<Object>,
    pub response_id: Option<Text>,
    pub lack: Option<Lack>,
}

impl Side {
    fn holds(&self, key: &str) -> bool {
        let rest = key.strip_prefix(self.openllmetry).or(key.strip_prefix(self.openinference));
        key == self.genai || rest.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    }
}

/// The role of the message in an event of the older conventions.
fn role_of(event: &Signal) -> Option<&str> {
    event.name.strip_prefix("gen_ai.")?.strip_suffix(".message")
}

pub fn is_answer(event: &Signal) -> bool {
    matches!(event.name.as_str(), "gen_ai.choice" | "gen_ai.client.inference.operation.details")
}

/// Whether a log record holds part of its span's exchange.
pub fn is_piece(event: &Signal) -> bool {
    is_answer(event) || role_of(event).is_some()
}

pub fn has_answer(span: &Signal) -> bool {
    span.attributes.iter().any(|(key, _)| OUTPUT.holds(key)) || span.events.iter().any(is_answer)
}

pub fn has_messages(span: &Signal) -> bool {
    has_answer(span)
        || span.attributes.iter().any(|(key, _)| INPUT.holds(key))
        || span.events.iter().any(is_piece)
}

/// Leaves out the history that each span repeats, once its events hold it.
pub fn remove_history(span: &mut Signal) {
    let attributes = std::mem::take(&mut span.attributes).into_iter();
    span.attributes = Vec::from_iter(attributes.filter(|(key, _)| !INPUT.holds(key))).into();
    span.events.retain(|event| role_of(event).is_none());
}

impl Exchange {
    pub fn read(span: &Signal) -> Self {
        let mut this = Self::default();
        let [request, response] = ["input.value", "output.value"].map(|key| &span.attributes[key]);
        let settings = parsed(&span.attributes["llm.invocation_parameters"]);
        let (mut input, mut output) = (this.messages(span, &INPUT), this.messages(span, &OUTPUT));
        if span.has_dropped {
            this.lack = Some(Lack::Dropped);
        }
        // A raw body is one attribute, so it may be whole where the flattened messages are not.
        if (input.is_empty() || span.has_dropped)
            && let Some(whole) = request_messages(request)
        {
            (input, this.lack) = (whole, None);
        }
        if (output.is_empty() || span.has_dropped)
            && let Some(whole) = response_messages(response)
        {
            output = whole;
        }
        for event in &span.events {
            match (role_of(event), event.name.as_str()) {
                (Some(role), _) => input.push(logged_message(event, role)),
                (_, "gen_ai.choice") => output.push(logged_message(event, "assistant")),
                _ => {}
            }
        }
        input.into_iter().for_each(|it| parts::read(it, INPUT.usual_role, &mut this.input));
        this.instruct(&span.attributes[INSTRUCTIONS]);
        if span.attributes["input.mime_type"] == "application/json".into()
            && embedded::is_cut(request)
        {
            this.lack.get_or_insert(Lack::Cut);
        }
        output.into_iter().for_each(|it| parts::read(it, OUTPUT.usual_role, &mut this.output));

        let held_elsewhere = ["previous_response_id", "conversation"];
        if this.input.is_empty() || this.input.iter().any(Part::lacks_content) {
            this.lack.get_or_insert(Lack::Content);
        } else if held_elsewhere.iter().any(|key| !settings[key].is_null()) {
            this.lack.get_or_insert(Lack::History);
        }
        this.describe(span, &settings);
        this
    }

    /// Puts the system instructions first, unless a message repeats them.
    fn instruct(&mut self, instructions: &Json) {
        let typed = match parsed(instructions) {
            Json::Null => return,
            typed @ Json::Array(_) => typed,
            text => Json::from_iter([text]),
        };
        if typed.items().iter().any(embedded::is_cut) {
            self.lack.get_or_insert(Lack::Cut);
        }
        let mut parts = Vec::new();
        parts::read(object! { "parts": typed }.into(), "system", &mut parts);
        let stated =
            Vec::from_iter(self.input.iter().map_while(Part::instruction).take(parts.len()));
        if stated != Vec::from_iter(parts.iter().filter_map(Part::instruction)) {
            self.input.splice(..0, parts);
        }
    }

    fn messages(&mut self, span: &Signal, side: &Side) -> Vec<Json> {
        match parsed(&span.attributes[side.genai]) {
            Json::Array(messages) => return messages,
            Json::String(text) if text.starts_with('[') => {
                self.lack = Some(Lack::Cut);
                return embedded::salvaged(&text).items().to_vec();
            }
            _ => {}
        }
        let flattened = |prefix| unflattened(&span.attributes, prefix).into_iter();
        let mut messages =
            Vec::from_iter(flattened(side.openinference).map(parts::from_openinference));
        if messages.is_empty() {
            messages.extend(flattened(side.openllmetry).map(parts::from_openllmetry));
        }
        // A limit cuts through a message, and what is left would pass for another.
        let is_whole = |message: &Json| {
            let calls = message["tool_calls"].items();
            let is_result = message["role"] == "tool".into() || !message["tool_call_id"].is_null();
            calls.iter().all(|call| !call["id"].is_null())
                && (!calls.is_empty() || !message["content"].is_null())
                && !message[if is_result { "tool_call_id" } else { "role" }].is_null()
        };
        messages.retain(|message| !span.has_dropped || is_whole(message));
        messages
    }

    fn describe(&mut self, span: &Signal, settings: &Json) {
        let requested = span.text(&["gen_ai.request.model", "llm.request.model_name", "model"]);
        let requested = requested.or(settings["model"].as_id().map(Text::from));
        // OpenInference has one name, which the response replaces where there is one.
        let named = span.text(&["llm.model_name"]);
        let resolved = named
            .clone()
            .filter(|_| requested != named && requested.is_some() || !settings["id"].is_null());
        self.model = object! {
            "id": span.text(&["gen_ai.response.model", "llm.response.model_name"]).or(resolved),
            "requested": requested.or(named).filter(|_| settings["id"].is_null()),
        };
        self.response_id = span.text(&["gen_ai.response.id"]);
        let tokens = |keys: &[&str]| count(span.first(keys));
        let input =
            ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"];
        let output = [
            "gen_ai.usage.output_tokens",
            "gen_ai.usage.completion_tokens",
            "llm.token_count.completion",
        ];
        let (input, output) = (tokens(&input), tokens(&output));
        self.usage =
            (input > 0 || output > 0).then(|| object! { "input": input, "output": output });
        if self.output.iter().any(|part| matches!(part, Part::Call(_))) {
            self.tools.add(&definitions(span));
        }
    }
}

fn definitions(span: &Signal) -> Json {
    let flattened = |prefix| unflattened(&span.attributes, prefix).into_iter();
    let functions = flattened("llm.request.functions.").map(|mut function| {
        function
            .as_object_mut()
            .into_iter()
            .flat_map(Object::iter_mut)
            .for_each(|(_, it)| *it = parsed(it));
        function
    });
    let schemas = flattened("llm.tools.").map(|entry| parsed(&entry["tool"]["json_schema"]));
    let listed = parsed(&span.attributes["gen_ai.tool.definitions"]);
    let says_more_than_its_name = |tool: &Json| {
        tool.as_object().is_some_and(|it| it.iter().any(|(key, _)| !matches!(key, "name" | "type")))
    };
    listed
        .items()
        .iter()
        .cloned()
        .chain(functions)
        .chain(schemas)
        .filter(says_more_than_its_name)
        .collect()
}

fn listed_messages(list: &Json) -> Option<Vec<Json>> {
    (!list.items().is_empty() && list.items().iter().all(is_message)).then(|| list.items().to_vec())
}

fn request_messages(request: &Json) -> Option<Vec<Json>> {
    let body = parsed(request);
    let messages =
        [&body["messages"], &body["input"], &body].into_iter().find_map(listed_messages)?;
    let system = [&body["system"], &body["instructions"]].into_iter().find(|it| !it.is_null());
    let system = system.map(|content| object! { "role": "system", "content": content }.into());
    Some(system.into_iter().chain(messages).collect())
}

fn response_messages(response: &Json) -> Option<Vec<Json>> {
    let body = parsed(response);
    let choices = Json::from_iter(body["choices"].items().iter().map(|choice| &choice["message"]));
    let listed = [&choices, &body["output"]].into_iter().find_map(listed_messages);
    listed.or_else(|| is_message(&body).then(|| vec![body]))
}

fn logged_message(event: &Signal, role: &str) -> Json {
    let bodies = [&event.body, &event.attributes["gen_ai.event.content"]].map(parsed);
    let body = bodies.iter().find_map(Json::as_object).unwrap_or(&event.attributes);
    let mut message = body["message"].as_object().unwrap_or(body).clone();
    if !message.contains("content") {
        message.rename("message", "content");
    }
    message.set_present("tool_calls", &body["tool_calls"]);
    if role == "tool" {
        message.set_present("tool_call_id", &body["id"]);
    }
    message.set("role", role);
    message.into()
}
