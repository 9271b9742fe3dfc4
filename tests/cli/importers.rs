//! What the importers' records do in a real store.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, jsonl};

fn call(id: &str) -> Value {
    json!({"content": [{"type": "tool_use", "id": id, "name": "Bash", "input": {}}], "id": id})
}

fn window(sandbox: &Sandbox, decision: &str) -> Vec<Value> {
    let found = sandbox.run(&["reconstruct", decision, "--json"]).exits(0).json();
    found["window"].as_array().unwrap().iter().map(|item| item["source_type"].clone()).collect()
}

#[test]
fn a_stream_and_its_transcript_read_as_one_run_in_either_order() {
    let result =
        json!({"content": [{"type": "tool_result", "tool_use_id": "first", "content": "ok"}]});
    let messages = [
        ("user", json!({"content": "Go"})),
        ("assistant", call("first")),
        ("user", result),
        ("assistant", json!({"content": "Once more", "id": "text"})),
        ("assistant", call("second")),
    ];
    let lines = |key: &'static str| {
        let line = move |(n, (role, message)): (usize, (&str, Value))| json!({"type": role, key: "s", "uuid": n.to_string(), "message": message});
        messages.clone().into_iter().enumerate().map(line)
    };
    for order in [["stream.jsonl", "transcript.jsonl"], ["transcript.jsonl", "stream.jsonl"]] {
        let sandbox = Sandbox::new();
        // The output of a later turn may be imported before that of an earlier one.
        let [later, earlier] =
            [(4, 1), (1, 3)].map(|(from, count)| lines("session_id").skip(from).take(count));
        sandbox.write("stream.jsonl", jsonl(later.chain(earlier)));
        sandbox.write("transcript.jsonl", jsonl(lines("sessionId")));
        sandbox.run(&["record", order[0], order[1]]).exits(0);
        assert_eq!(window(&sandbox, "second"), ["user_prompt", "tool_response"], "{order:?}");
        assert!(!sandbox.run(&["reconstruct", "second"]).stdout.contains("incomplete"));
        let timeline = sandbox.run(&["reconstruct", "s"]).stdout;
        assert_eq!(
            [timeline.matches("Bash").count(), timeline.matches("Once more").count()],
            [2, 1]
        );

        let stored = sandbox.stored().len();
        sandbox.run(&["record", order[0], order[1]]).exits(0);
        assert_eq!(sandbox.stored().len(), stored, "{order:?}");
    }
}

#[test]
fn codex_rollouts_are_found_and_a_decision_says_what_its_window_lacks() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["record", "--from", "codex"]).exits(2).stderr.contains("CODEX_HOME"));
    let line = |name, payload| json!({"timestamp": "2027-01-02T03:00:00Z", "type": name, "payload": payload});
    let call = |id| {
        line("response_item", json!({"type": "function_call", "call_id": id, "name": "shell"}))
    };
    let output = json!({"type": "function_call_output", "call_id": "first", "output": "a…9 tokens truncated…z"});
    let rollout = [
        line("session_meta", json!({"id": "fork", "history_base": {"thread_id": "origin"}})),
        call("first"),
        line("response_item", output),
        call("second"),
    ];
    sandbox.write("recorder/.codex/archived_sessions/rollout-1.jsonl", jsonl(rollout));
    sandbox.run(&["record", "--from", "codex"]).exits(0);
    let [first, second] =
        ["first", "second"].map(|id| sandbox.run(&["reconstruct", id]).exits(0).stdout);
    assert!(first.contains("incomplete: ") && !first.contains("only part"), "{first}");
    assert!(second.contains("given only part of the output of: first"), "{second}");
}
