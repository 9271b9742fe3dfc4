//! Reads the content of a model API's message: a string, or the typed blocks of any provider.

use compact_str::format_compact;
use foldhash::HashMap;

use crate::json::{Json, Object, Text};
use crate::object;

pub struct Block {
    pub body: Body,
    /// The fields that `body` does not hold.
    pub rest: Object,
}

pub enum Body {
    Text(Text),
    /// `None` where the provider hides it.
    Reasoning(Option<Text>),
    Call(Call),
    Result(CallResult),
    /// An image, a document or a block of unknown type, whole.
    Other(Json),
}

pub struct Call {
    pub id: Option<Text>,
    pub tool: Text,
    pub args: Json,
}

pub struct CallResult {
    pub call_id: Option<Text>,
    pub content: Json,
    pub failed: bool,
}

pub fn read(content: Json) -> Vec<Block> {
    match content {
        Json::Null => Vec::new(),
        Json::Array(blocks) => blocks.into_iter().map(block).collect(),
        single => vec![block(single)],
    }
}

fn block(value: Json) -> Block {
    let whole = |body| Block { body, rest: Object::default() };
    let mut rest = match value {
        Json::String(text) => return whole(Body::Text(text)),
        Json::Object(fields) => fields,
        other => return whole(Body::Other(other)),
    };
    let name = Text::from(rest["type"].as_str().unwrap_or("text"));
    let body = match name.as_str() {
        "text" | "input_text" | "output_text" if rest["text"].as_str().is_some() => {
            Body::Text(rest.take_id("text").unwrap_or_default())
        }
        "refusal" => Body::Text(rest.take_id("refusal").unwrap_or_default()),
        "thinking" | "redacted_thinking" => Body::Reasoning(rest.take_id("thinking")),
        name if name.ends_with("tool_use") => Body::Call(Call {
            id: rest.take_id("id"),
            tool: rest.take_id("name").unwrap_or_default(),
            args: rest.take("input"),
        }),
        name if name.ends_with("tool_result") => {
            let content = rest.take("content");
            let is_error = content["type"].as_str().is_some_and(|name| name.ends_with("_error"));
            Body::Result(CallResult {
                call_id: rest.take_id("tool_use_id"),
                failed: rest.take("is_error").is_true() || is_error,
                content: flatten(content, &mut rest),
            })
        }
        _ => return whole(Body::Other(rest.into())),
    };
    if !matches!(name.as_str(), "redacted_thinking" | "refusal") {
        rest.remove("type");
    }
    Block { body, rest: without_blanks(rest) }
}

/// Leaves out null members and empty lists, which client libraries write for unset fields.
pub fn without_blanks(fields: Object) -> Object {
    let is_blank = |value: &Json| value.is_null() || *value == Json::Array(Vec::new());
    fields.into_iter().filter(|(_, value)| !is_blank(value)).collect::<Vec<_>>().into()
}

/// The text of content that holds nothing else, its blocks on separate lines.
pub fn text_of(content: &Json) -> Option<Text> {
    let Json::Array(blocks) = content else { return content.as_str().map(Text::from) };
    let text = |block: &'_ Json| {
        let is_text = block["type"].as_str().is_some_and(|name| name.ends_with("text"));
        block.as_str().or(block["text"].as_str().filter(|_| is_text)).map(str::to_owned)
    };
    Some(blocks.iter().map(text).collect::<Option<Vec<_>>>()?.join("\n").into())
}

/// Text-only content as one string. If its blocks say more, they are also kept in `rest`.
pub fn flatten(content: Json, rest: &mut Object) -> Json {
    if content.items().is_empty() {
        return content;
    }
    let Some(text) = text_of(&content) else { return content };
    let is_plain = |block: &Object| {
        block.iter().all(|(key, _)| matches!(key, "type" | "text" | "cache_control"))
    };
    if !content.items().iter().all(|block| block.as_object().is_some_and(is_plain)) {
        rest.set("content", content);
    }
    text.into()
}

/// Who wrote text that came under the role `user`, going by the wrappers that harnesses add.
pub fn machine_source(text: &str) -> Option<&'static str> {
    const OPENINGS: &[(&str, &str)] = &[
        ("<task-notification", "agent_report"),
        ("<teammate-message", "agent_report"),
        ("<subagent_notification", "agent_report"),
        ("<local-command-std", "command_output"),
        ("<bash-std", "command_output"),
        ("<tool_response", "tool_response"),
        ("<user-prompt-submit-hook", "hook_output"),
        ("<session-start-hook", "hook_output"),
        ("<ide_", "ide"),
        ("# AGENTS.md instructions", "project_instructions"),
        ("<user_instructions", "project_instructions"),
        ("<user_shell_command", "command_output"),
        ("<turn_aborted", "harness"),
        ("<local-command-caveat", "harness"),
        ("<environment_context", "harness"),
        ("<system-reminder", "harness"),
        ("[Request interrupted", "harness"),
    ];
    let text = text.trim_start();
    OPENINGS.iter().find(|(opening, _)| text.starts_with(opening)).map(|(_, source)| *source)
}

/// The source type of a block that is not text.
pub fn media_source(block: &Json) -> &'static str {
    match block["type"].as_str() {
        Some("image" | "image_url" | "input_image") => "image",
        Some("document" | "search_result" | "file" | "input_file") => "document",
        _ => "attachment",
    }
}

/// A response's `token_usage`. The input includes what was read from or written to a cache.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}

impl Usage {
    pub fn of(usage: &Json) -> Self {
        let sum = |keys: &[&str]| {
            keys.iter().filter_map(|key| usage[key].as_number()).fold(0, u64::saturating_add)
        };
        let cached = ["cache_creation_input_tokens", "cache_read_input_tokens"];
        Self {
            input: sum(&["input_tokens", "prompt_tokens", cached[0], cached[1]]),
            output: sum(&["output_tokens", "completion_tokens"]),
        }
    }

    /// Raises this running total to `total`, and returns the increase.
    pub fn advance(&mut self, total: Self) -> Option<Object> {
        let input = total.input.saturating_sub(self.input);
        let output = total.output.saturating_sub(self.output);
        *self = Self { input: self.input + input, output: self.output + output };
        (input > 0 || output > 0).then(|| object! { "input": input, "output": output })
    }
}

/// The name of an MCP server's tool, from a namespace such as `mcp__time`.
pub fn qualified(server: &str, tool: &str) -> Text {
    format_compact!("{}__{tool}", server.trim_end_matches('_'))
}

/// The tools that a request offered, by name.
#[derive(Default)]
pub struct Tools(HashMap<Text, Json>);

impl Tools {
    pub fn add(&mut self, definitions: &Json) {
        self.add_under(None, definitions);
    }

    fn add_under(&mut self, server: Option<&str>, definitions: &Json) {
        for tool in definitions.items() {
            let wrapped = ["function", "custom", "schema"].map(|key| &tool[key]);
            let tool = wrapped.into_iter().find(|inner| !inner["name"].is_null()).unwrap_or(tool);
            let Some(name) = tool["name"].as_str().or(tool["type"].as_str()) else { continue };
            if tool["type"] == "namespace".into() {
                self.add_under(name.starts_with("mcp__").then_some(name), &tool["tools"]);
            } else {
                self.0.insert(server.map_or(name.into(), |it| qualified(it, name)), tool.clone());
            }
        }
    }

    /// Adds those of `other` that this lacks.
    pub fn fill_from(&mut self, other: &Self) {
        for (name, schema) in &other.0 {
            self.0.entry(name.clone()).or_insert_with(|| schema.clone());
        }
    }

    pub fn schema(&self, tool: &str) -> Option<&Json> {
        self.0.get(tool)
    }
}
