//! The events that several importers make in the same way.

use compact_str::format_compact;

use super::blocks::Call;
use crate::json::{Json, Object, Text};
use crate::object;

pub fn context(source_type: &str, content: impl Into<Json>) -> Object {
    object! { "kind": "context", "source_type": source_type, "content": content }
}

pub fn generation(content: impl Into<Json>) -> Object {
    let content = content.into();
    let title = content.is_null().then_some("An answer whose text is not on record");
    object! { "kind": "decision", "type": "generation", "content": content, "title": title }
}

pub fn tool_call(call: Call, schema: Option<&Json>) -> Object {
    object! { "kind": "decision", "type": "tool_call", "action": action(call, schema) }
}

pub fn action(call: Call, schema: Option<&Json>) -> Object {
    object! { "tool": call.tool, "args": call.args, "tool_schema": schema }
}

pub fn result_id(call_id: &str) -> Text {
    format_compact!("result-{call_id}")
}

/// A record that is kept so that nothing is dropped.
pub fn note(name: &str) -> Object {
    object! { "kind": "event", "type": name }
}

/// Says that the source lacks something that the model saw.
pub fn gap(title: &str) -> Object {
    object! { "kind": "event", "type": "gap", "title": title }
}

/// Says that the harness shortened a call's output before the model saw it.
pub fn cut(decision_id: Option<Text>) -> Object {
    let title = "The output was too long, so the model was given only part of it";
    object! { "kind": "event", "type": "cut", "title": title, "decision_id": decision_id }
}

/// Adds the members of `more`, which win over those of the same name.
pub fn merge(fields: &mut Object, more: Object) {
    more.into_iter().for_each(|(key, value)| fields.set(&key, value));
}

/// Adds the members of `more` that `fields` lacks.
pub fn fill(fields: &mut Object, more: &Object) {
    for (key, value) in more.iter() {
        if !fields.contains(key) {
            fields.set(key, value);
        }
    }
}

/// The `reasoning` of a response's next decision.
pub fn take_reasoning(thoughts: &mut Vec<Text>) -> Option<String> {
    (!thoughts.is_empty()).then(|| std::mem::take(thoughts).join("\n\n"))
}
