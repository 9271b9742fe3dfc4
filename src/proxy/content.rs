//! The events for what a server gives: results, resources and prompts.

use compact_str::format_compact;

use crate::import::blocks::{flatten, text_of};
use crate::json::{Json, Object, Text};
use crate::object;

/// A call, as its results refer to it.
#[derive(Clone)]
pub struct Call {
    pub id: Text,
    pub tool: Json,
    pub uri: Option<Text>,
    pub target: Option<Text>,
}

/// A response's `result`, or its `error`.
pub type Answer = Result<Object, Json>;

impl Call {
    pub fn event(&self, kind: &str, fields: Object) -> Object {
        let (id, uri, target) = (self.id.clone(), self.uri.clone(), self.target.clone());
        object! { "kind": kind, "decision_id": id, "tool": &self.tool, "uri": uri, "target": target }
            .followed_by(fields)
    }

    pub fn result_id(&self) -> Text {
        format_compact!("result-{}", self.id)
    }

    /// The outcome comes first. A client may show the model either form of a result, so a structured
    /// one that says something else than the text is context of its own.
    pub fn outcome(&self, answer: Answer) -> Vec<Object> {
        let mut rest = match answer {
            Ok(result) => result,
            Err(error) => {
                return vec![self.event("outcome", object! { "result": error, "error": true })];
            }
        };
        let kind = rest.take_id("resultType").filter(|kind| kind != "complete");
        let failed = rest.take("isError").is_true().then_some(true);
        let mut structured = rest.take("structuredContent");
        let result = match rest.take("content") {
            Json::Null if structured.is_null() => std::mem::take(&mut rest).into(),
            content if content.as_str().is_none() && content.items().is_empty() => {
                if structured.is_null() { content } else { structured.take() }
            }
            content => flatten(content, &mut rest),
        };
        let is_restated = !structured.is_null() && restates(&result, &structured);
        if is_restated {
            rest.set("structuredContent", structured.take());
        }
        let outcome =
            object! { "type": kind, "result": result, "error": failed, "raw": rest.non_empty() };
        let structured = (!structured.is_null())
            .then(|| object! { "source_type": "tool_response", "content": structured });
        let structured = structured.map(|fields| self.event("context", fields));
        [self.event("outcome", outcome)].into_iter().chain(structured).collect()
    }
}

/// Servers send a structured result as JSON text too, or wrap their text in an object.
fn restates(result: &Json, structured: &Json) -> bool {
    let sorted = |mut value: Json| {
        value.sort_keys();
        value
    };
    let parsed = result.as_str().and_then(|text| Json::parse(text.as_bytes()).ok());
    parsed.is_some_and(|parsed| sorted(parsed) == sorted(structured.clone()))
        || structured.as_object().is_some_and(|it| it.len() == 1 && it["result"] == *result)
}

pub fn context(source_type: &str, uri: &str, content: impl Into<Json>) -> Object {
    object! { "kind": "context", "source_type": source_type, "uri": uri, "content": content }
}

fn failed_to_load(source_type: &str, uri: &str, error: Json) -> Object {
    let message = error["message"].as_id().map_or(true.into(), Json::from);
    context(source_type, uri, Json::Null).followed_by(object! { "error": message, "raw": error })
}

pub fn resources(uri: &str, answer: Answer) -> Vec<Object> {
    let mut result = match answer {
        Ok(result) if !result["contents"].items().is_empty() => result,
        Ok(result) => return vec![context("document", uri, result)],
        Err(error) => return vec![failed_to_load("document", uri, error)],
    };
    let resource = |item: &Json| {
        let content = item["text"].as_str().map_or_else(|| item.clone(), Json::from);
        context("document", item["uri"].as_id().unwrap_or(uri), content)
    };
    result.take("contents").items().iter().map(resource).collect()
}

pub fn prompt(uri: &str, answer: Answer) -> Object {
    let result = match answer {
        Ok(result) => result,
        Err(error) => return failed_to_load("mcp_prompt", uri, error),
    };
    let blocks = Json::from_iter(result["messages"].items().iter().map(|it| &it["content"]));
    match text_of(&blocks).filter(|text| !text.is_empty()) {
        Some(text) => context("mcp_prompt", uri, text).followed_by(object! { "raw": result }),
        None => context("mcp_prompt", uri, result),
    }
}

/// The fields of an event that belongs in a timeline, but in no window.
pub fn note(kind: &str, title: &str, content: impl Into<Json>) -> Object {
    object! { "type": kind, "title": title, "content": content }
}
