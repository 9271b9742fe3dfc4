//! Keeps what a harness adds to a conversation from burying what was said in it.

use std::sync::LazyLock;

use agentaudit::evidence::{Checked, Integrity};
use agentaudit::format::record::{Kind, has_error};
use agentaudit::investigate::Value;
use agentaudit::json::Json;
use regex::Regex;

use super::line::{Line, joined, styled};
use super::phrase::size;
use crate::cli::ui::{DOUBTFUL, FAINT};

/// Something that a harness adds to every session.
#[derive(Clone, Copy, PartialEq)]
pub enum Routine {
    Note(&'static str),
    Listing(&'static str),
}

impl Routine {
    /// This goes by the type of the transcript's line, which no text within a line can choose.
    pub fn of(record: &Checked) -> Option<Self> {
        let is_ordinary = record.kind == Kind::Context
            && record.imported() == Some("claude-code")
            && record.integrity() != Integrity::Altered
            && !has_error(&record.fields);
        Some(match record.fields["type"].as_str().filter(|_| is_ordinary)? {
            "environment" => Self::Note("environment"),
            "model" => Self::Note("model"),
            "date" | "date_change" => Self::Note("date"),
            "remote_session_change" => Self::Note("session"),
            "silent_turn_reminder" => Self::Note("reminder"),
            "deferred_tools_delta" => Self::Listing("tools"),
            "agent_listing_delta" => Self::Listing("agents"),
            "skill_listing" => Self::Listing("skills"),
            _ => return None,
        })
    }

    /// One line that names them all.
    pub fn summary(all: &[Self]) -> Line {
        let (mut notes, mut listings) = (Vec::new(), Vec::new());
        for routine in all {
            let (names, name) = match *routine {
                Self::Note(name) => (&mut notes, name),
                Self::Listing(name) => (&mut listings, name),
            };
            names.extend(Some(name).filter(|name| !names.contains(name)));
        }
        let lists = format!(" lists of {}", listings.join(", "));
        let lists =
            (!listings.is_empty()).then(|| styled(DOUBTFUL, "untrusted") + styled(FAINT, lists));
        joined("; ", [styled(FAINT, notes.join(", "))].into_iter().chain(lists))
    }
}

/// Content as a preview should show it: without a harness's tags, and with no screenful of base64.
pub fn readable(record: &Checked, content: Value) -> Value {
    let is_imported = record.imported().is_some_and(|format| format != "native");
    let plainer = match (&content, record.fields["source_type"].as_str()) {
        (Value::Json(json), _) if json.contains("base64") => described(content.clone().into_json()),
        _ if !is_imported || record.kind != Kind::Context => None,
        (Value::Text(text), Some("user_prompt" | "agent_prompt")) => command(text),
        (Value::Text(text), Some("command_output")) => {
            Some(without_colours(unwrapped(text).as_ref().unwrap_or(text)))
        }
        (Value::Text(text), _) => unwrapped(text),
        _ => None,
    };
    plainer.map_or(content, Value::Text)
}

fn unwrapped(text: &str) -> Option<String> {
    let (tag, rest) = text.trim().strip_prefix('<')?.split_once('>')?;
    let is_wrapper = matches!(
        tag,
        "system-reminder"
            | "task-notification"
            | "bash-stdout"
            | "bash-stderr"
            | "local-command-caveat"
            | "local-command-stdout"
            | "local-command-stderr"
            | "ide_selection"
            | "ide_opened_file"
            | "environment_context"
    );
    is_wrapper.then(|| rest.replacen(&format!("</{tag}>"), "", 1))
}

/// A command as it was typed. Any other text around or among its tags is kept.
fn command(text: &str) -> Option<String> {
    let mut rest = text.trim().to_owned();
    if !rest.starts_with("<command-") && !rest.starts_with("<bash-input>") {
        return None;
    }
    let mut take = |tag: &str| {
        let (before, after) = rest.split_once(&format!("<{tag}>"))?;
        let (inner, after) = after.split_once(&format!("</{tag}>"))?;
        let inner = inner.trim().to_owned();
        rest = [before, after].concat();
        Some(inner)
    };
    let name = take("command-name").or_else(|| Some(format!("! {}", take("bash-input")?)))?;
    let repeats_name =
        |message: &String| message.trim_end_matches(" is running…") == name.trim_start_matches('/');
    let (args, message) = (take("command-args"), take("command-message"));
    let parts = [Some(name.clone()), args, message.filter(|it| !repeats_name(it)), Some(rest)];
    Some(Vec::from_iter(parts.into_iter().flatten()).join(" ").trim_end().into())
}

/// A command's output was made for a terminal, so its colours and modes are no news.
fn without_colours(text: &str) -> String {
    static SETTING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[(?:[0-9;]*m|\?[0-9]+[hl])").expect("a valid pattern"));
    SETTING.replace_all(text, "").into()
}

/// A message's blocks, with each image or other file as its type and size.
fn described(content: Json) -> Option<String> {
    let blocks = if content.as_object().is_some() {
        std::slice::from_ref(&content)
    } else {
        content.items()
    };
    let describe = |block: &Json| {
        let only = |keys: &[&str]| {
            block
                .as_object()
                .is_some_and(|fields| fields.iter().all(|(key, _)| keys.contains(&key)))
        };
        let text = block["text"].as_str().filter(|_| only(&["type", "text", "cache_control"]));
        let file = file(block)
            .filter(|_| only(&["type", "source", "image_url", "detail", "cache_control"]));
        file.or(text.map(String::from)).unwrap_or_else(|| block.to_string())
    };
    let has_file = blocks.iter().any(|block| file(block).is_some());
    has_file.then(|| Vec::from_iter(blocks.iter().map(describe)).join("\n"))
}

fn file(block: &Json) -> Option<String> {
    let (source, url) = (&block["source"], &block["image_url"]);
    let inline =
        || url["url"].as_str().or(url.as_str())?.strip_prefix("data:")?.split_once(";base64,");
    let (media_type, data) =
        source["media_type"].as_str().zip(source["data"].as_str()).or_else(inline)?;
    let is_base64 = data.bytes().all(|c| c.is_ascii_alphanumeric() || b"+/=".contains(&c));
    let bytes = data.trim_end_matches('=').len() as u64 * 3 / 4;
    is_base64.then(|| format!("({media_type}, {})", size(bytes)))
}
