//! The commands that read a store.

mod answers;
mod diff;
mod display;
mod replay;
mod search;
mod transcripts;
mod windows;

use agentaudit::format::hash::Hash;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn with(mut event: Value, more: Value) -> Value {
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

fn context(run: &str, id: &str, content: &str) -> Value {
    json!({"kind": "context", "run_id": run, "id": id, "source_type": "document", "content": content})
}

fn call(run: &str, id: &str) -> Value {
    json!({"kind": "decision", "run_id": run, "id": id, "action": {"tool": "restart", "args": {}}})
}

fn outcome(run: &str, id: &str, decision: &str, result: &str) -> Value {
    json!({"kind": "outcome", "run_id": run, "id": id, "decision_id": decision, "result": result})
}

fn at(event: Value, clock: &str) -> Value {
    with(event, json!({"timestamp": format!("2026-03-01T{clock}Z")}))
}

fn address(content: &str) -> String {
    format!("sha256:{}", Hash::of(content))
}

fn store_of(events: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.record(events);
    sandbox
}

fn screen(sandbox: &Sandbox, width: usize, args: &[&str]) -> String {
    let output = sandbox.command(args).env("COLUMNS", width.to_string()).output().unwrap();
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn incidents() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(&["record", concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures")]).exits(0);
    sandbox
}

/// One member of each of the objects.
fn each<'a>(objects: &'a [Value], key: &str) -> Vec<&'a str> {
    objects.iter().map(|object| object[key].as_str().unwrap_or("-")).collect()
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| match rest.split_once(part) {
        Some((_, rest)) => rest,
        None => panic!("`{part}` is not where it belongs in:\n{text}"),
    });
}
