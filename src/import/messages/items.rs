//! Reads one message, or one item of the Responses API, as blocks.

use crate::import::blocks::{self, Block, Body, Call, CallResult, qualified};
use crate::json::{Json, Object, Text};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    System,
    User,
    Assistant,
    /// Text from elsewhere, with its source type.
    Other(&'static str),
}

impl Role {
    pub fn named(name: &str) -> Self {
        match name {
            "system" | "developer" => Self::System,
            "user" | "human" => Self::User,
            "assistant" | "ai" | "model" => Self::Assistant,
            "tool" | "function" => Self::Other("tool_response"),
            _ => Self::Other("message"),
        }
    }
}

pub struct Message {
    pub role: Role,
    pub blocks: Vec<Block>,
    pub rest: Object,
}

pub fn is_message(value: &Json) -> bool {
    let Json::Object(fields) = value else { return false };
    let has_any = |keys: &[&str]| keys.iter().any(|key| fields.contains(key));
    match (fields["role"].as_str(), fields["type"].as_str()) {
        (Some(_), _) => has_any(&["content", "tool_calls", "function_call"]),
        (_, Some("reasoning")) => fields.contains("summary"),
        (_, Some("mcp_call" | "mcp_list_tools" | "web_search_call" | "item_reference")) => true,
        (_, Some(name)) => {
            (name.ends_with("_call") || name.ends_with("_output")) && fields.contains("call_id")
        }
        _ => false,
    }
}

pub fn read(value: Json) -> Message {
    let mut rest = match value {
        Json::Object(fields) => fields,
        other => {
            let role = Role::Other("message");
            return Message { role, blocks: blocks::read(other), rest: Object::default() };
        }
    };
    let (role, blocks) = match rest["role"].as_str() {
        Some("tool" | "function") => {
            rest.remove("role");
            let listed =
                rest["tool_call_ids"].items().first().and_then(Json::as_id).map(Text::from);
            let call_id = rest.take_id("tool_call_id").or(listed);
            (Role::User, vec![result(call_id, "content", &mut rest)])
        }
        Some(_) => turn(&mut rest),
        None => item(&mut rest),
    };
    Message { role, blocks, rest: blocks::without_blanks(rest) }
}

fn turn(rest: &mut Object) -> (Role, Vec<Block>) {
    let role = Role::named(rest["role"].as_str().unwrap_or_default());
    if !matches!(role, Role::Other(_)) {
        rest.remove("role");
    }
    let mut blocks = Vec::new();
    if role == Role::Assistant {
        let reasoning = rest.take_id("reasoning_content").or_else(|| rest.take_id("reasoning"));
        blocks.extend(reasoning.map(|text| bare(Body::Reasoning(Some(text)))));
        blocks.extend(rest.take_id("refusal").map(|text| bare(Body::Text(text))));
    }
    blocks.extend(blocks::read(rest.take("content")));
    for calls in [rest.take("tool_calls"), rest.take("function_call")] {
        match calls {
            Json::Array(calls) => blocks.extend(calls.into_iter().map(tool_call)),
            Json::Null => {}
            call => blocks.push(tool_call(call)),
        }
    }
    (role, blocks)
}

fn tool_call(value: Json) -> Block {
    let Json::Object(mut rest) = value else { return bare(Body::Other(value)) };
    let id = rest.take_id("id");
    if rest["type"] == "function".into() {
        rest.remove("type");
    }
    let wrapper = ["function", "custom"].into_iter().find(|key| rest[key].as_object().is_some());
    let inner = wrapper.and_then(|key| rest.get_mut(key)?.as_object_mut());
    let call = match inner {
        Some(inner) => call(id, "", inner),
        None => call(id, "", &mut rest),
    };
    if let Some(emptied) = wrapper.filter(|key| rest[key] == Object::default().into()) {
        rest.remove(emptied);
    }
    Block { body: Body::Call(call), rest }
}

fn call(id: Option<Text>, unnamed: &str, fields: &mut Object) -> Call {
    let tool = fields.take_id("name").or_else(|| fields.take_id("function"));
    // Codex files the tools of an MCP server under a namespace, where others prefix their names.
    let server = fields["namespace"].as_str().filter(|name| name.starts_with("mcp__"));
    let tool = match (server, tool) {
        (Some(server), Some(tool)) => Some(qualified(server, &tool)),
        (_, tool) => tool,
    };
    let keys = ["arguments", "args", "input", "action", "operation", "queries", "code"];
    let args = match keys.into_iter().find_map(|key| Some((key, fields.remove(key)?))) {
        Some(("arguments", Json::String(text))) if text.is_empty() => Object::default().into(),
        // Models also write arguments that are not JSON. Those stay as they were written.
        Some(("arguments", Json::String(text))) => {
            Json::parse(text.as_bytes()).unwrap_or(Json::String(text))
        }
        Some((_, args)) => args,
        None => Json::Null,
    };
    Call { id, tool: tool.unwrap_or(unnamed.into()), args }
}

fn result(call_id: Option<Text>, key: &str, rest: &mut Object) -> Block {
    let failed = rest["is_error"].is_true()
        || !matches!(rest["error"], Json::Null | Json::Bool(false))
        || matches!(rest["status"].as_str(), Some("failed" | "error"));
    let content = rest.remove(key).filter(|content| !content.is_null());
    let content = blocks::flatten(content.unwrap_or_else(|| rest.take("error")), rest);
    bare(Body::Result(CallResult { call_id, content, failed }))
}

/// An item of the Responses API that is not a message.
fn item(rest: &mut Object) -> (Role, Vec<Block>) {
    let name = Text::from(rest["type"].as_str().unwrap_or_default());
    let output = ["output", "outputs", "result", "results", "tools", "error"];
    let output = output.into_iter().find(|key| !rest[key].is_null());
    if let Some(tool) = name.strip_suffix("_call") {
        let id = rest.take_id("call_id").or_else(|| rest.take_id("id"));
        let call = bare(Body::Call(call(id.clone(), tool, rest)));
        // A tool that the provider hosts has its call and its result in one item.
        let result = output.map(|key| result(id, key, rest));
        (Role::Assistant, [call].into_iter().chain(result).collect())
    } else if name.ends_with("_output") {
        let call_id = rest.take_id("call_id");
        (Role::User, vec![result(call_id, output.unwrap_or("output"), rest)])
    } else if name == "reasoning" {
        let text = ["content", "summary"].map(|key| blocks::flatten(rest.take(key), rest));
        let text: Vec<_> = text.iter().filter_map(Json::as_str).collect();
        let text = (!text.is_empty()).then(|| text.join("\n").into());
        (Role::Assistant, vec![bare(Body::Reasoning(text))])
    } else {
        let role = match name.as_str() {
            "mcp_list_tools" | "additional_tools" => Role::Other("tool_listing"),
            "mcp_approval_request" => Role::Assistant,
            _ => Role::Other("attachment"),
        };
        (role, vec![bare(Body::Other(std::mem::take(rest).into()))])
    }
}

fn bare(body: Body) -> Block {
    Block { body, rest: Object::default() }
}
