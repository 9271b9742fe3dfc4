//! The payloads that Claude Code gives its hooks.
//!
//! Each comes to a process of its own, so it is converted alone. Runs, calls and results get the
//! names that the session's transcript gives them.

use compact_str::format_compact;

use super::blocks::{Call, machine_source};
use super::calls::{file_uri, target_of, uri_read_by};
use super::claude::sub_run_id;
use super::ids;
use crate::json::{Json, Object, Text};
use crate::object;
use crate::redact::Redactor;

/// The `type` of the event that holds a result as the model was given it.
pub const AS_SEEN: &str = "as_seen";

/// Fields that hold no content. Any other that no event has a place for is kept in `raw`.
pub const METADATA: [&str; 17] = [
    "cwd",
    "transcript_path",
    "agent_transcript_path",
    "prompt_id",
    "permission_mode",
    "agent_id",
    "agent_type",
    "mcp_server",
    "effort",
    "context_window",
    "source",
    "reason",
    "trigger",
    "memory_type",
    "load_reason",
    "is_interrupt",
    "stop_hook_active",
];

pub fn is_payload(fields: &Object) -> bool {
    fields["hook_event_name"].as_id().is_some()
}

/// Whether Claude Code is waiting to hear if a call may go ahead.
pub fn is_before_call(payload: &Object) -> bool {
    payload["hook_event_name"].as_str() == Some("PreToolUse")
}

pub fn events(mut payload: Object, redactor: &Redactor) -> Vec<Object> {
    let name = payload.take_id("hook_event_name").unwrap_or_default();
    let mut events = match name.as_str() {
        "PostToolBatch" => batch(&mut payload),
        name => Vec::from_iter(lone_event(name, &mut payload, redactor)),
    };
    if events.is_empty() {
        events.push(note(&name, &mut payload));
    }

    let session = payload.take_id("session_id");
    let sub_run = session.as_deref().zip(payload["agent_id"].as_id());
    let sub_run = sub_run.map(|(session, agent)| sub_run_id(session, agent));
    let model = payload.take_id("model").map(|name| object! { "requested": name });
    for event in &mut events {
        event.set_present("run_id", sub_run.clone().or(session.clone()));
        event.set_present("parent_run_id", session.clone().filter(|_| sub_run.is_some()));
        event.set("agent", object! { "id": "claude-code" });
        event.set_present("model", model.clone());
        event.set("hook", name.clone());
    }
    let mut metadata = Object::default();
    METADATA.iter().for_each(|key| metadata.set_present(key, payload.take(key)));
    if let Some(last) = events.last_mut() {
        last.set_present("metadata", metadata.non_empty());
        last.set_present("raw", payload.non_empty());
    }
    events
}

fn lone_event(name: &str, payload: &mut Object, redactor: &Redactor) -> Option<Object> {
    Some(match name {
        "PreToolUse" => decision(payload, redactor),
        "PostToolUse" => {
            let launched = payload["tool_response"]["agentId"].as_id();
            let launched = payload["session_id"].as_id().zip(launched);
            let launched = launched.map(|(session, agent)| sub_run_id(session, agent));
            let result = object! { "result": take_result(payload) };
            let mut outcome = outcome(payload, redactor).followed_by(result);
            let launches = matches!(outcome["tool"].as_str(), Some("Task" | "Agent"));
            outcome.set_present("sub_run_id", launched.filter(|_| launches));
            outcome
        }
        "PostToolUseFailure" => {
            let failure = object! { "result": payload.take("error"), "error": true };
            outcome(payload, redactor).followed_by(failure)
        }
        "UserPromptSubmit" => {
            let content = payload.remove("prompt")?;
            let source = content.as_str().and_then(machine_source).unwrap_or("user_prompt");
            object! { "kind": "context", "source_type": source, "content": content }
        }
        // The payload does not say what the task is; the call in the parent's run does.
        "SubagentStart" => object! { "kind": "context", "source_type": "agent_prompt" },
        "Stop" | "SubagentStop" => {
            let content = payload.take_id("last_assistant_message")?;
            object! { "kind": "decision", "type": "generation", "content": content }
        }
        "PostCompact" => {
            let summary = payload.take("compact_summary");
            object! { "kind": "compaction", "reason": "compaction", "content": summary }
        }
        _ => return None,
    })
}

/// A command's output or a file's text, as text. The rest of the response stays in the payload.
fn take_result(payload: &mut Object) -> Json {
    let pointers: &[&str] = match payload["tool_name"].as_str() {
        Some("Bash") => &["/stdout", "/stderr"],
        Some("Read") => &["/file/content"],
        // The model is told only that the file has changed, and not what else it holds.
        Some("Edit" | "MultiEdit" | "Write") => &["/filePath"],
        Some("NotebookEdit") => &["/notebook_path"],
        Some("WebFetch") => &["/result"],
        _ => &[],
    };
    let Some(response) = payload.get_mut("tool_response") else { return Json::Null };
    let take = |pointer: &&str| {
        let text = response.pointer_mut(pointer)?;
        text.as_str().is_some_and(|text| !text.is_empty()).then(|| text.take())
    };
    let texts = Vec::from_iter(pointers.iter().filter_map(take));
    match response["stdout"].as_str() {
        Some("") if texts.is_empty() && !pointers.is_empty() => "".into(),
        _ if texts.is_empty() => payload.take("tool_response"),
        _ => Vec::from_iter(texts.iter().filter_map(Json::as_str)).join("\n").into(),
    }
}

fn take_call(fields: &mut Object) -> Call {
    let (id, tool) = (fields.take_id("tool_use_id"), fields.take_id("tool_name"));
    Call { id, tool: tool.unwrap_or_default(), args: fields.take("tool_input") }
}

/// Another hook can swap a call's arguments. This tells whether its result is for the same ones.
fn args_digest(args: &Json, redactor: &Redactor) -> Text {
    ids::tagged("args", ids::digest(object! { "args": args }, redactor))
}

fn decision(payload: &mut Object, redactor: &Redactor) -> Object {
    let Call { id, tool, args } = take_call(payload);
    object! {
        "kind": "decision",
        "id": id,
        "type": "tool_call",
        "args_digest": args_digest(&args, redactor),
        "action": object! { "tool": Some(tool).filter(|tool| !tool.is_empty()), "args": args },
        "authority": object! { "rung": &payload["permission_mode"] }.non_empty(),
    }
}

/// What ties an event to its call. The arguments stay among the `fields`.
fn about_call(kind: &str, prefix: &str, fields: &mut Object) -> Object {
    let call = take_call(fields);
    let (uri, target) = (uri_read_by(&call), target_of(&call));
    fields.set_present("tool_input", call.args);
    object! {
        "kind": kind,
        "id": call.id.as_ref().map(|id| format_compact!("{prefix}-{id}")),
        "decision_id": call.id,
        "tool": Some(call.tool).filter(|tool| !tool.is_empty()),
        "uri": uri,
        "target": target,
    }
}

fn outcome(payload: &mut Object, redactor: &Redactor) -> Object {
    let args = payload.get("tool_input").map(|args| args_digest(args, redactor));
    let own = object! { "duration_ms": payload.take("duration_ms"), "args_digest": args };
    about_call("outcome", "result", payload).followed_by(own)
}

/// An event for each call, so that rules by tool or URI apply to each.
fn batch(payload: &mut Object) -> Vec<Object> {
    let calls = payload["tool_calls"].items();
    if calls.is_empty() || calls.iter().any(|call| call.as_object().is_none()) {
        return Vec::new();
    }
    let Json::Array(calls) = payload.take("tool_calls") else { return Vec::new() };
    let as_seen = |mut call: Json| {
        let call = call.as_object_mut()?;
        let own = object! { "type": AS_SEEN, "content": call.take("tool_response") };
        let mut event = about_call("event", "seen", call).followed_by(own);
        // It repeats what the call's own record has.
        call.remove("tool_input");
        event.set_present("rest", std::mem::take(call).non_empty());
        Some(event)
    };
    calls.into_iter().filter_map(as_seen).collect()
}

/// Only a note with a title is shown in a timeline.
fn note(name: &str, payload: &mut Object) -> Object {
    let title = match name {
        "InstructionsLoaded" => Some("Loaded instructions"),
        "PermissionRequest" => Some("Asked for permission"),
        _ => None,
    };
    let uri = payload.take_id("file_path").map(|path| file_uri(&path));
    let mut note = about_call("event", name, payload);
    note.remove("id");
    note.set_present("uri", uri);
    note.followed_by(object! { "type": name, "title": title })
}
