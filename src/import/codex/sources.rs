//! Says where the text in a rollout came from, and what a call's output tells of it.

use std::sync::LazyLock;

use regex::Regex;

use super::activity::exit_error;
use crate::import::blocks::machine_source;
use crate::json::{Json, Object};

/// The source type of a message's block. `None` where only an event can show that a user typed it.
pub fn of_block(
    message: &Object,
    position: usize,
    is_developer: bool,
    text: &str,
) -> Option<&'static str> {
    let about = &message["internal_chat_message_metadata_passthrough"];
    let nth = |key| about[key].items().get(position).unwrap_or(&Json::Null);
    let kind = nth("content_item_kinds").as_str().unwrap_or_default();
    let provenance = &nth("content_item_metadata")["provenance"];
    let opens_with = |tag| text.trim_start().starts_with(tag);
    Some(match (provenance["type"].as_str(), kind) {
        _ if provenance["hook"].is_true() => "hook_output",
        (_, "compaction.summary") => "summary",
        (Some("agents_md"), _) => "project_instructions",
        (Some("skills"), _) => "tool_listing",
        _ if is_developer && (opens_with("<skills_instructions>") || opens_with("<tools>")) => {
            "tool_listing"
        }
        // Either the harness or the user wrote this, and both are trusted.
        _ if opens_with("<environment_context>") => "system",
        (Some("user"), _) | (_, "user.text") => machine_source(text).unwrap_or("user_prompt"),
        (Some("harness") | None, _) if is_developer => machine_source(text).unwrap_or("system"),
        (Some(_), _) => machine_source(text).unwrap_or("harness"),
        (None, _) => machine_source(text)?,
    })
}

/// Why a call failed, going by the header of its output. What follows that is the command's own.
pub fn error_in(output: &str) -> Json {
    static EXIT: LazyLock<Regex> = LazyLock::new(|| {
        let header =
            r"\A(?:(?:Chunk ID|Wall time): .*\n)*(?:Process exited with code|Exit code:) (-?\d+)";
        Regex::new(header).expect("a valid pattern")
    });
    let embedded = || {
        let wrapper = output.starts_with(r#"{"output""#).then(|| Json::parse(output.as_bytes()));
        wrapper?.ok()?["metadata"]["exit_code"].as_id().map(String::from)
    };
    match EXIT.captures(output).map(|found| found[1].to_owned()).or_else(embedded) {
        Some(code) if code != "0" => exit_error(&code),
        _ => output.starts_with("Script failed\n").then_some(true).into(),
    }
}

pub fn is_cut(output: &str) -> bool {
    static MARK: LazyLock<Regex> = LazyLock::new(|| {
        let marks = r"…\d+ (?:tokens|chars) truncated…|\[\.\.\. omitted \d+ of \d+ lines \.\.\.\]";
        Regex::new(marks).expect("a valid pattern")
    });
    MARK.is_match(output)
}
