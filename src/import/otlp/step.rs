//! Tells what an agent did in a span or log record.

use super::claude;
use super::embedded::{parsed, unflattened, visible};
use super::exchange::{self, Exchange};
use super::parts::Part;
use super::wire::Signal;
use crate::import::blocks::Call;
use crate::json::{Json, Object};
use crate::object;

#[derive(Default)]
pub enum Step {
    Exchange(Box<Exchange>),
    Tool(Box<ToolUse>),
    /// The `uri` and `content` of each document.
    Retrieval(Vec<Object>),
    /// A prompt or an answer, where no exchange holds it.
    Message(Part),
    #[default]
    Other,
}

pub struct ToolUse {
    pub call: Call,
    pub schema: Json,
    /// The call's `policy` and `human`.
    pub permission: Object,
    /// `None` until the tool has finished or been refused.
    pub outcome: Option<Object>,
    pub end: u64,
}

#[derive(PartialEq)]
pub enum Operation {
    Model,
    Agent,
    Tool,
    Retrieval,
    Other,
}

impl Operation {
    pub fn of(span: &Signal) -> Self {
        let keys = [
            "openinference.span.kind",
            "gen_ai.operation.name",
            "llm.request.type",
            "traceloop.span.kind",
        ];
        match span.text(&keys).map(|name| name.to_ascii_lowercase()).as_deref() {
            Some("llm" | "chat" | "generate_content" | "text_completion" | "completion") => {
                Self::Model
            }
            // Google ADK sums up parallel calls in one more span.
            _ if span.attributes["gen_ai.tool.name"] == "(merged tools)".into() => Self::Other,
            Some("tool" | "execute_tool") => Self::Tool,
            Some("agent" | "invoke_agent") => Self::Agent,
            Some("retriever" | "retrieval") => Self::Retrieval,
            // The conventions let a producer name operations of its own.
            Some(_)
                if span.attributes.contains("gen_ai.response.model")
                    && exchange::has_answer(span) =>
            {
                Self::Model
            }
            // The attribute that names the operation is among the first that a limit drops.
            None if exchange::has_messages(span) => Self::Model,
            None if span.attributes.contains("gen_ai.tool.name") && !span.span.is_empty() => {
                Self::Tool
            }
            _ => Self::Other,
        }
    }
}

impl Step {
    /// An agent's span stands for its model's only where `has_model_spans` is false.
    pub fn of(span: &Signal, has_model_spans: bool) -> Self {
        if claude::is_own(span) {
            return claude::step(span);
        }
        match Operation::of(span) {
            _ if span.span.is_empty() && !exchange::has_messages(span) => Self::Other,
            Operation::Agent if has_model_spans || !exchange::has_messages(span) => Self::Other,
            Operation::Model | Operation::Agent => Self::Exchange(Exchange::read(span).into()),
            Operation::Tool => Self::Tool(tool_use(span).into()),
            Operation::Retrieval => Self::Retrieval(documents(span)),
            Operation::Other => Self::Other,
        }
    }
}

fn tool_use(span: &Signal) -> ToolUse {
    let args = [
        "gen_ai.tool.call.arguments",
        "gcp.vertex.agent.tool_call_args",
        "tool_arguments",
        "input.value",
        "traceloop.entity.input",
    ];
    let result = [
        "gen_ai.tool.call.result",
        "gcp.vertex.agent.tool_response",
        "tool_response",
        "output.value",
        "traceloop.entity.output",
    ];
    let tool = span.text(&["gen_ai.tool.name", "tool.name", "traceloop.entity.name"]);
    let call = Call {
        id: span.text(&["gen_ai.tool.call.id", "tool.id", "tool_call.id"]),
        tool: tool.unwrap_or_else(|| span.name.trim_start_matches("execute_tool ").into()),
        args: parsed(span.first(&args)),
    };
    let outcome = object! {
        "result": visible(span.first(&result)),
        "error": span.error(),
        "duration_ms": (span.start > 0).then_some((span.end - span.start) / 1_000_000),
    };
    let schema = parsed(span.first(&["tool.json_schema", "tool.parameters"]));
    ToolUse { call, schema, permission: Object::default(), outcome: Some(outcome), end: span.end }
}

fn documents(span: &Signal) -> Vec<Object> {
    let flattened = unflattened(&span.attributes, "retrieval.documents.");
    let listed = parsed(&span.attributes["gen_ai.retrieval.documents"]);
    let document = |it: &Json| {
        let uri = parsed(&it["metadata"])["source"].as_id().or(it["id"].as_id()).map(String::from);
        object! { "uri": uri, "content": &it["content"] }.non_empty()
    };
    flattened
        .iter()
        .map(|entry| &entry["document"])
        .chain(listed.items())
        .filter_map(document)
        .collect()
}
