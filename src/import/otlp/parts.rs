//! Reads a model's messages, in the shapes of every dialect, as one list of parts.

use super::embedded::{parsed, visible};
use crate::import::blocks::{self, Body, Call, CallResult};
use crate::import::messages::items::{self, Role};
use crate::json::{Json, Object, Text};
use crate::object;

/// Content is null where the producer left it out.
pub enum Part {
    Input { source_type: &'static str, content: Json },
    Said(Json),
    Thought(Text),
    Call(Call),
    Result(CallResult),
}

impl Part {
    pub fn lacks_content(&self) -> bool {
        match self {
            Self::Input { content, .. } | Self::Said(content) => content.is_null(),
            Self::Result(result) => result.content.is_null(),
            Self::Call(_) | Self::Thought(_) => false,
        }
    }

    pub fn instruction(&self) -> Option<&Json> {
        match self {
            Self::Input { source_type: "system", content } => Some(content),
            _ => None,
        }
    }

    pub fn text(role: Role, content: Json) -> Self {
        let source_type = match role {
            Role::Assistant => return Self::Said(content),
            Role::System => "system",
            Role::User => {
                content.as_str().and_then(blocks::machine_source).unwrap_or("user_prompt")
            }
            Role::Other(source_type) => source_type,
        };
        Self::Input { source_type, content }
    }

    fn media(role: Role, block: Json) -> Self {
        let is_image = block["modality"] == "image".into();
        let source_type = if is_image { "image" } else { blocks::media_source(&block) };
        if role == Role::Assistant {
            Self::Said(block)
        } else {
            Self::Input { source_type, content: block }
        }
    }
}

/// Adds the parts of a message. `usual_role` is that of one that names none.
pub fn read(message: Json, usual_role: &str, parts: &mut Vec<Part>) {
    let Json::Object(mut message) = message else { return };
    if message["role"].as_id().is_none() && !message.contains("type") {
        let is_result = !message["tool_call_id"].is_null();
        message.set("role", if is_result { "tool" } else { usual_role });
    }
    match message.take("parts") {
        Json::Array(typed) => {
            let role = Role::named(message["role"].as_str().unwrap_or_default());
            parts.extend(typed.into_iter().filter_map(|part| typed_part(role, part)));
        }
        _ => provider_message(message, parts),
    }
    parts.pop_if(|last| matches!(last, Part::Said(text) if text.as_str() == Some("")));
}

/// A part in the GenAI conventions.
fn typed_part(role: Role, part: Json) -> Option<Part> {
    let Json::Object(mut part) = part else { return Some(Part::text(role, part)) };
    let name = Text::from(part["type"].as_str().unwrap_or("text"));
    let id = part["id"].as_id().map(Text::from);
    let mut first =
        |keys: &[&str]| keys.iter().find_map(|key| part.remove(key)).unwrap_or_default();
    Some(match name.as_str() {
        "text" => match first(&["content", "text"]) {
            Json::String(text) if text.is_empty() => return None,
            content => Part::text(role, content),
        },
        "reasoning" | "thinking" => Part::Thought(first(&["content"]).as_id()?.into()),
        "tool_call" | "server_tool_call" => {
            let args = parsed(&first(&["arguments", "server_tool_call"]));
            Part::Call(Call { id, tool: part.take_id("name").unwrap_or_default(), args })
        }
        "tool_call_response" | "server_tool_call_response" => {
            let content = first(&["response", "result", "server_tool_call_response"]);
            let content = blocks::flatten(content, &mut Object::default());
            Part::Result(CallResult { call_id: id, content, failed: part["is_error"].is_true() })
        }
        "compaction" => Part::Input { source_type: "summary", content: first(&["content"]) },
        _ => Part::media(role, part.into()),
    })
}

/// A message as a provider's API has it.
fn provider_message(message: Object, parts: &mut Vec<Part>) {
    let is_turn = message.contains("role");
    let items::Message { role, blocks, .. } = items::read(message.into());
    if blocks.is_empty() && is_turn {
        parts.push(Part::text(role, Json::Null));
    }
    parts.extend(blocks.into_iter().filter_map(|block| match block.body {
        Body::Text(text) => (!text.is_empty()).then(|| Part::text(role, text.into())),
        Body::Reasoning(text) => text.map(Part::Thought),
        Body::Call(call) => Some(Part::Call(call)),
        Body::Result(result) => Some(Part::Result(result)),
        Body::Other(block) => Some(Part::media(role, block)),
    }));
}

/// One of OpenLLMetry's flattened messages, which holds a list of blocks as text.
pub fn from_openllmetry(mut message: Json) -> Json {
    if let Some(fields) = message.as_object_mut() {
        let blocks = parsed(&fields["content"]);
        let is_block = |block: &Json| {
            block["type"].as_str().is_some_and(|name| {
                ["text", "tool_use", "tool_result", "image", "image_url", "thinking", "document"]
                    .iter()
                    .any(|known| name.ends_with(known))
            })
        };
        if !blocks.items().is_empty() && blocks.items().iter().all(is_block) {
            fields.set("content", blocks);
        } else if fields["content"] == "null".into() && fields.contains("tool_calls") {
            fields.remove("content");
        }
        if fields["role"] == "thinking".into() {
            fields.set("role", "assistant");
            fields.rename("content", "reasoning");
        }
    }
    message
}

/// One of OpenInference's flattened messages, in the shape of OpenAI Chat.
pub fn from_openinference(entry: Json) -> Json {
    let message = &entry["message"];
    let contents = message["contents"].items();
    let mut calls = Vec::from_iter(message["tool_calls"].items().iter().map(|it| &it["tool_call"]));
    let listed = foldhash::HashSet::from_iter(calls.iter().map(|call| call["id"].as_id()));
    let repeated = contents.iter().map(|content| &content["tool_call"]);
    calls.extend(repeated.filter(|call| !call.is_null() && !listed.contains(&call["id"].as_id())));

    let block = |content: &Json| {
        let content = &content["message_content"];
        match content["type"].as_str() {
            Some("tool_use") => None,
            Some("reasoning") => {
                Some(object! { "type": "thinking", "thinking": &content["text"] }.into())
            }
            Some("text") | None => content["text"].as_str().map(Json::from),
            Some(_) => Some(content.clone()),
        }
    };
    let blocks = Vec::from_iter(contents.iter().filter_map(block));
    let has_text = blocks.iter().any(|block: &Json| block.as_str().is_some());
    let plain = Some(visible(&message["content"])).filter(|it| !it.is_null() && !has_text);
    let mut content = Vec::from_iter(blocks.into_iter().chain(plain));
    let function = object! {
        "name": &message["function_call_name"], "arguments": &message["function_call_arguments_json"],
    };
    let is_result = !message["tool_call_id"].is_null();
    let chat = object! {
        "role": if is_result { "tool".into() } else { message["role"].clone() },
        "content": if content.len() > 1 { Some(Json::Array(content)) } else { content.pop() },
        "tool_call_id": &message["tool_call_id"],
        "tool_calls": Json::from_iter(calls),
        "function_call": function.non_empty(),
    };
    chat.into()
}
