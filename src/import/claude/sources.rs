//! Says where the text in a transcript came from, and who allowed a call.

use crate::import::blocks::{machine_source, text_of};
use crate::import::calls::file_uri;
use crate::json::{Json, Object, Text};
use crate::object;

/// The source type of text under the role `user`. `fields` are those of its line or attachment.
pub fn of_user_text(fields: &Object, text: &str, in_sub_agent: bool) -> &'static str {
    let origin = fields["origin"]["kind"].as_str().or(fields["commandMode"].as_str());
    match (origin, machine_source(text)) {
        (Some("task-notification"), _) => "agent_report",
        (_, Some(source)) => source,
        (Some(origin), _) if !matches!(origin, "human" | "prompt" | "bash") => "message",
        _ if fields["isMeta"].is_true() => "harness",
        _ if in_sub_agent => "agent_prompt",
        _ if fields["promptSource"].as_str() == Some("system") => "harness",
        _ => "user_prompt",
    }
}

/// The `context` fields of an attachment line, if the model was shown it.
pub fn of_attachment(fields: &mut Object, in_sub_agent: bool) -> Option<Object> {
    let attachment = fields["attachment"].as_object()?;
    let name = attachment["type"].as_str().unwrap_or_default();
    let text = |key| text_of(&attachment[key]).filter(|text| !text.is_empty());
    let known = match name {
        "environment"
        | "model"
        | "date"
        | "date_change"
        | "silent_turn_reminder"
        | "plan_mode"
        | "plan_mode_exit" => Some("system"),
        "instructions" | "nested_memory" => Some("project_instructions"),
        "mcp_instructions_delta" => Some("mcp_instructions"),
        "skill_listing" | "deferred_tools_delta" | "agent_listing_delta" => Some("tool_listing"),
        "file" | "edited_text_file" | "directory" => Some("file"),
        "selected_lines_in_ide" | "opened_file_in_ide" | "diagnostics" => Some("ide"),
        "task_reminder"
        | "todo_reminder"
        | "compact_file_reference"
        | "invoked_skills"
        | "remote_session_change" => Some("harness"),
        "relevant_memories" => Some("memory"),
        "mcp_resource" => Some("document"),
        "hook_additional_context" | "hook_blocking_error" => Some("hook_output"),
        // Only these two hooks have their output passed on to the model.
        "hook_success"
            if matches!(
                attachment["hookEvent"].as_str(),
                Some("SessionStart" | "UserPromptSubmit")
            ) =>
        {
            text("content").map(|_| "hook_output")
        }
        "queued_command" => {
            Some(of_user_text(attachment, &text("prompt").unwrap_or_default(), in_sub_agent))
        }
        _ => None,
    };
    let only_file = match attachment["files"].items() {
        [file] => &file["path"],
        _ => &attachment["path"],
    };
    let uri = attachment["filename"].as_str().or(only_file.as_str()).map(file_uri);
    let other = if name.starts_with("hook_") { "hook_output" } else { "attachment" };

    let rendered = fields["rendered"].items().iter().map(|part| text_of(&part["content"]));
    let content = match rendered.collect::<Option<Vec<Text>>>() {
        Some(parts) if parts.is_empty() => {
            known?;
            match ["prompt", "content", "text"].into_iter().find_map(text) {
                Some(text) => text.into(),
                None => fields.take("attachment"),
            }
        }
        Some(parts) => {
            fields.remove("rendered");
            parts.join("\n").into()
        }
        None => fields.take("rendered"),
    };
    Some(object! { "source_type": known.unwrap_or(other), "uri": uri, "content": content })
}

/// The title of a bookkeeping line that belongs in a timeline. It never quotes the line.
pub fn title(name: &str, fields: &Object) -> Option<&'static str> {
    match name {
        "gap" => Some("The stream lacks the first prompt and the harness's instructions"),
        _ if fields["type"] == "result".into() && fields["is_error"].is_true() => {
            Some("The run ended with an error")
        }
        "api_error" => Some("API error"),
        "hook_non_blocking_error" | "hook_error_during_execution" => Some("A hook failed"),
        "hook_cancelled" => Some("A hook timed out or was cancelled"),
        "hook_stopped_continuation" => Some("A hook stopped the agent"),
        "stop_hook_summary" if !fields["hookErrors"].items().is_empty() => {
            Some("A stop hook reported an error")
        }
        _ => None,
    }
}

/// The `policy` and `human` fields of a call, from its result's `permissionDecision`.
pub fn permission(decision: &Json) -> Object {
    let verdict = match decision["decision"].as_str() {
        Some("accept") => "allow",
        Some("reject") => "deny",
        _ => return Object::default(),
    };
    let source = decision["source"].as_str().unwrap_or_default();
    // A saved rule is filed under the user who once made it, but nobody was asked this time.
    let mode = if matches!(source, "hook" | "config") || decision["reasonType"] == "rule".into() {
        Some("none")
    } else if source.starts_with("user") {
        Some(if verdict == "allow" { "approved" } else { "rejected" })
    } else {
        None
    };
    object! {
        "policy": object! { "decision": verdict, "source": &decision["source"] },
        "human": mode.map(|mode| object! { "mode": mode }),
    }
}
