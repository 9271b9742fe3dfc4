//! Claude Code's own telemetry, which tells of one call in several spans and log records.

use compact_str::format_compact;
use foldhash::HashMap;

use super::embedded::parsed;
use super::exchange::Exchange;
use super::parts::Part;
use super::step::{Step, ToolUse};
use super::wire::{Signal, count};
use crate::import::blocks::Call;
use crate::import::claude::sources::permission;
use crate::import::events;
use crate::import::messages::items::Role;
use crate::json::{Json, Object, Text};
use crate::object;

fn name_of(signal: &Signal) -> Option<&str> {
    signal.body.as_str().unwrap_or(&signal.name).strip_prefix("claude_code.")
}

pub fn is_own(signal: &Signal) -> bool {
    name_of(signal).is_some()
}

pub fn step(signal: &Signal) -> Step {
    let message = |role, keys| {
        let text = signal.text(keys).filter(|text| text != "<REDACTED>");
        Step::Message(Part::text(role, text.into()))
    };
    match name_of(signal).unwrap_or_default() {
        "interaction" | "user_prompt" => message(Role::User, &["user_prompt", "prompt"]),
        "assistant_response" => message(Role::Assistant, &["response"]),
        "llm_request" | "api_request" | "api_error" => Step::Exchange(exchange(signal).into()),
        name @ ("tool"
        | "tool.blocked_on_user"
        | "tool.execution"
        | "tool_decision"
        | "tool_result") => tool_use(name, signal).map_or(Step::Other, |it| Step::Tool(it.into())),
        _ => Step::Other,
    }
}

fn exchange(signal: &Signal) -> Exchange {
    let tokens = |key| count(&signal.attributes[key]);
    let input = ["input_tokens", "cache_read_tokens", "cache_creation_tokens"].map(tokens);
    let input = input.into_iter().fold(0, u64::saturating_add);
    Exchange {
        usage: (input > 0).then(|| object! { "input": input, "output": tokens("output_tokens") }),
        response_id: signal.text(&["request_id"]),
        ..Exchange::read(signal)
    }
}

pub fn error(signal: &Signal) -> Json {
    let has_failed = [false.into(), "false".into()].contains(&signal.attributes["success"]);
    let stated = signal.text(&["error"]).map(Json::from);
    stated.or(has_failed.then_some(true.into())).unwrap_or_else(|| signal.error())
}

fn tool_use(name: &str, signal: &Signal) -> Option<ToolUse> {
    let attribute = |key| &signal.attributes[key];
    let id = signal.text(&["tool_use_id", "gen_ai.tool.call.id"]);
    let decision = object! { "decision": attribute("decision"), "source": attribute("source") };
    let permission = permission(&decision.into());
    let is_denied = permission["policy"]["decision"] == "deny".into();
    // Early versions give no ids, so only one signal of each call can stand for it.
    if id.is_none()
        && !matches!(name, "tool" | "tool_result")
        && !(is_denied && name == "tool_decision")
    {
        return None;
    }
    let summary = parsed(attribute("tool_parameters"));
    let tool = match ["mcp_server_name", "mcp_tool_name"].map(|key| summary[key].as_str()) {
        [Some(server), Some(tool)] => format_compact!("mcp__{server}__{tool}"),
        _ => signal.text(&["tool_name"]).unwrap_or_default(),
    };
    let known = |key: &str| {
        Some(&signal.attributes[key]).filter(|it| !it.is_null()).unwrap_or(&summary[key]).clone()
    };
    let some_args = object! {
        "command": known("full_command"), "file_path": known("file_path"), "subagent_type": known("subagent_type"),
    };
    let args = match parsed(attribute("tool_input")) {
        Json::Null => some_args.non_empty().into(),
        whole => whole,
    };
    let output = signal.event("tool.output").map(|it| it.first(&["output", "content", "diff"]));
    let outcome = match name {
        _ if is_denied => Some(object! { "error": "denied" }),
        "tool_decision" | "tool.blocked_on_user" => None,
        _ => Some(object! {
            "result": output, "error": error(signal), "duration_ms": count(attribute("duration_ms")),
        }),
    };
    let call = Call { id, tool, args };
    Some(ToolUse { call, schema: Json::Null, permission, outcome, end: signal.end })
}

/// Leaves one step for each call and each request, with what all of their signals say.
pub fn gather(signals: &[Signal], steps: &mut [Step]) {
    let mut firsts = HashMap::<Text, usize>::default();
    for position in (0..steps.len()).filter(|position| is_own(&signals[*position])) {
        let id = match &steps[position] {
            Step::Tool(tool) => tool.call.id.clone(),
            Step::Exchange(exchange) => exchange.response_id.clone(),
            _ => None,
        };
        let first = id.map_or(position, |id| *firsts.entry(id).or_insert(position));
        if first != position
            && let (Step::Tool(later), Step::Tool(tool)) =
                (std::mem::take(&mut steps[position]), &mut steps[first])
        {
            add(tool, *later, signals[position].attributes.contains("tool_input"));
        }
    }
}

fn add(tool: &mut ToolUse, later: ToolUse, has_whole_args: bool) {
    if has_whole_args || tool.call.args.is_null() {
        tool.call.args = later.call.args;
    }
    if tool.call.tool.is_empty() {
        tool.call.tool = later.call.tool;
    }
    events::merge(&mut tool.permission, later.permission);
    if let Some(outcome) = later.outcome {
        events::merge(tool.outcome.get_or_insert_with(Object::default), outcome);
    }
    tool.end = tool.end.max(later.end);
}
