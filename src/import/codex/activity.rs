//! Reads the commands, patches and other calls that Codex reports to its interface.
//!
//! Three generations of events spell the same few things in their own ways.

use compact_str::format_compact;

use crate::import::blocks::{Call, flatten};
use crate::json::{Json, Object, Text};
use crate::object;

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Command,
    Patch,
    Mcp,
    Search,
    Collaboration,
}

impl Activity {
    pub fn of(name: &str) -> Option<Self> {
        let stem = name.strip_suffix("_begin").or(name.strip_suffix("_end")).unwrap_or(name);
        Some(match stem {
            "CommandExecution" | "command_execution" | "exec_command" => Self::Command,
            "FileChange" | "file_change" | "patch_apply" => Self::Patch,
            "McpToolCall" | "mcp_tool_call" => Self::Mcp,
            "WebSearch" | "web_search" => Self::Search,
            "CollabAgentToolCall" | "collab_tool_call" => Self::Collaboration,
            _ => return None,
        })
    }

    pub fn call(self, item: &Object) -> Call {
        let members = |keys: &[&str]| {
            let mut args = Object::default();
            keys.iter().for_each(|key| args.set_present(key, &item[key]));
            Json::from(args)
        };
        let (tool, args) = match self {
            Self::Command => ("exec_command".into(), members(&["command", "cwd"])),
            Self::Patch => ("apply_patch".into(), members(&["changes"])),
            Self::Search => ("web_search".into(), members(&["query", "action"])),
            Self::Collaboration => {
                let tool = item["tool"].as_str().unwrap_or("collab_tool_call");
                (tool.into(), members(&["prompt", "receiver_thread_ids"]))
            }
            Self::Mcp => {
                let invocation = item["invocation"].as_object().unwrap_or(item);
                let [server, tool] =
                    ["server", "tool"].map(|key| invocation[key].as_str().unwrap_or_default());
                (format_compact!("mcp__{server}__{tool}"), invocation["arguments"].clone())
            }
        };
        Call { id: None, tool, args }
    }

    /// The outcome of a finished item, whose output it takes.
    pub fn outcome(self, item: &mut Object) -> Object {
        let (error, sub_run_id) = (error(item), launched(item));
        let result = match self {
            Self::Command | Self::Patch => {
                let whole = ["formatted_output", "aggregated_output"];
                whole.into_iter().find_map(|key| item.take_id(key)).map_or_else(
                    || {
                        let streams = ["aggregated_output", "stdout", "stderr"];
                        let parts = Vec::from_iter(streams.iter().filter_map(|k| item[k].as_str()));
                        (!parts.is_empty()).then(|| parts.concat()).into()
                    },
                    Json::from,
                )
            }
            Self::Mcp => {
                let result = mcp_result(item);
                let structured =
                    ["structuredContent", "structured_content"].map(|key| &result[key]);
                match result["content"].items() {
                    [] => structured.into_iter().find(|it| !it.is_null()).into(),
                    _ => flatten(result["content"].clone(), &mut Object::default()),
                }
            }
            Self::Search => item.take("results"),
            Self::Collaboration => item.take("agents_states"),
        };
        object! { "kind": "outcome", "result": result, "error": error, "sub_run_id": sub_run_id }
    }
}

fn mcp_result(item: &Object) -> &Json {
    Some(&item["result"]["Ok"]).filter(|it| !it.is_null()).unwrap_or(&item["result"])
}

/// Why an item failed, or null.
pub fn error(item: &Object) -> Json {
    let said = [&item["error"]["message"], &item["error"], &item["result"]["Err"]];
    if let Some(message) = said.into_iter().find_map(Json::as_str) {
        return message.into();
    }
    match (item["status"].as_str(), item["exit_code"].as_id()) {
        (Some("declined"), _) => "declined".into(),
        (_, Some(code)) if code.parse() != Ok(0.0) => exit_error(code),
        (Some("failed"), _) => true.into(),
        _ if item["success"] == false.into() || mcp_result(item)["isError"].is_true() => {
            true.into()
        }
        _ => Json::Null,
    }
}

pub fn exit_error(code: &str) -> Json {
    format!("exit code {code}").into()
}

/// The thread of the sub-agent that an item says was started.
pub fn launched(item: &Object) -> Option<Text> {
    let thread = match (item["kind"].as_str(), item["tool"].as_str()) {
        (Some("started"), _) => &item["agent_thread_id"],
        (_, Some("spawn_agent")) => item["receiver_thread_ids"].items().first()?,
        _ => &item["new_thread_id"],
    };
    thread.as_id().map(Text::from)
}
