//! Tells formats apart by the fields of one document.

use super::{Format, claude, codex, messages, otlp};
use crate::json::{Json, Object};

const KINDS: [&str; 5] = ["context", "decision", "outcome", "compaction", "event"];

pub fn has_native_kind(value: &Json) -> bool {
    value["kind"].as_str().is_some_and(|kind| KINDS.contains(&kind))
}

/// The kind that `Decision` or `DECISION` means, as other languages print their enums.
pub fn respelled_kind(written: &str) -> Option<&'static str> {
    KINDS.into_iter().find(|kind| *kind != written && kind.eq_ignore_ascii_case(written.trim()))
}

/// `previous` is the format of the document before, which settles lines that say too little.
pub fn format_of(value: &Json, previous: Format) -> Format {
    if has_native_kind(value) {
        return Format::Native;
    }
    let Json::Object(fields) = value else {
        let is_conversation = value.items().first().is_some_and(messages::is_message);
        return if is_conversation { Format::Messages } else { Format::Native };
    };
    let has = |key| fields.contains(key);
    let has_any = |keys: &[&str]| keys.iter().any(|key| fields.contains(key));
    let is_typed = || fields["type"].as_str().is_some() && !has_any(&["run_id", "session_id"]);

    if super::hooks::is_payload(fields) {
        Format::ClaudeHooks
    } else if has("event_id") && has_any(&["decision_type", "decision_value", "state_snapshot_ref"])
    {
        Format::Flat
    } else if has("context_id") && has_any(&["source_type", "content_hash"])
        || has("decision_id") && has_any(&["decision_type", "context_ids", "action_taken"])
    {
        Format::Provenance
    } else if has("decision_type") && has_any(&["decision_value", "agent_id"]) {
        Format::Flat
    } else if !fields["integrity"]["prev_sha256"].is_null()
        || has("action") && !fields["timing"]["decided_at"].is_null()
    {
        Format::Evidence
    } else if is_typed()
        && (has_any(&["sessionId", "parentUuid", "leafUuid"])
            || fields["type"].as_str().is_some_and(|name| name.starts_with("file-history-")))
    {
        Format::ClaudeCode
    } else if otlp::is_request(fields) {
        Format::Otlp
    } else if claude::is_streamed(fields, previous == Format::ClaudeStream) {
        Format::ClaudeStream
    } else if codex::is_rollout_line(value, previous == Format::Codex) {
        Format::Codex
    } else if codex::is_exec_line(fields, previous == Format::CodexExec) {
        Format::CodexExec
    } else if implied_kind(fields) != "event" {
        Format::Native
    } else if messages::is_conversation(fields) || messages::is_message(value) {
        Format::Messages
    } else if previous == Format::ClaudeCode && is_typed() && !has("payload") {
        Format::ClaudeCode
    } else {
        Format::Native
    }
}

/// The kind of a native event that names none.
pub fn implied_kind(fields: &Object) -> &'static str {
    if !fields["action"]["tool"].is_null() {
        "decision"
    } else if fields.contains("decision_id") && fields.contains("result") {
        "outcome"
    } else if fields.contains("source_type") && fields.contains("content") {
        "context"
    } else {
        "event"
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::import::testing::{column, import, json};

    #[test]
    fn each_document_is_told_by_its_own_fields() {
        for (document, format) in [
            (r#"{"kind":"event","messages":[{"role":"user","content":"x"}]}"#, Format::Native),
            (r#"{"kind":"context","type":"user","sessionId":"s"}"#, Format::Native),
            (r#"{"type":"new","kind":"other","sessionId":"s"}"#, Format::ClaudeCode),
            (r#"{"type":"summary","leafUuid":"u"}"#, Format::ClaudeCode),
            (r#"{"type":"file-history-snapshot","messageId":"u"}"#, Format::ClaudeCode),
            (r#"{"type":"user","session_id":"s","message":{}}"#, Format::Native),
            (r#"{"messages":[{"role":"user","content":"x"}]}"#, Format::Messages),
            (r#"{"type":"user","session_id":"s","message":{"content":"x"}}"#, Format::ClaudeStream),
            (r#"{"type":"system","subtype":"init","session_id":"s"}"#, Format::ClaudeStream),
            (r#"{"type":"login","session_id":"s"}"#, Format::Native),
            (r#"{"timestamp":"t","type":"event_msg","payload":{}}"#, Format::Codex),
            (r#"{"timestamp":"t","type":"order_placed","payload":{}}"#, Format::Native),
            (r#"{"type":"thread.started","thread_id":"t"}"#, Format::CodexExec),
            (r#"{"type":"error","message":"x"}"#, Format::Native),
            (r#"{"messages":["disk full"]}"#, Format::Native),
            (r#"{"role":"admin","user":"oncall"}"#, Format::Native),
            (r#"{"model":"m","input":"hello"}"#, Format::Messages),
            (r#"[{"role":"user","content":"x"}]"#, Format::Messages),
            (r#"{"event_id":"e","decision_type":"generation"}"#, Format::Flat),
            (r#"{"event_id":"e","decision_value":"x"}"#, Format::Flat),
            (r#"{"decision_id":"d","decision_type":"x","agent_id":"a"}"#, Format::Provenance),
            (r#"{"context_id":"c","source_type":"file"}"#, Format::Provenance),
            (r#"{"decision_id":"d","result":"ok"}"#, Format::Native),
            (r#"{"integrity":{"prev_sha256":"0"}}"#, Format::Evidence),
            (r#"{"resourceSpans":[]}"#, Format::Native),
            (r#"{"resourceLogs":[{"scopeLogs":[]}]}"#, Format::Otlp),
            (r#"{"batches":[{"size":3}]}"#, Format::Native),
        ] {
            assert_eq!(format_of(&json(document), Format::Native), format, "{document}");
        }
    }

    #[test]
    fn a_kind_may_be_written_in_any_case() {
        let events = import("{\"kind\":\"DECISION\"}\n{\"kind\":\"Context \"}");
        assert_eq!(column(&events, "kind"), ["decision", "context"]);
        assert_eq!(column(&events, "_kind"), ["DECISION", "Context "]);
    }

    #[test]
    fn every_event_gets_a_kind() {
        let input = "{\"action\":{\"tool\":\"t\"}}\n{\"decision_id\":\"d\",\"result\":1}\n{}\n7";
        assert_eq!(column(&import(input), "kind"), ["decision", "outcome", "event", "event"]);
    }
}
