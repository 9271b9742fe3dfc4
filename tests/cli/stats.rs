//! `stats`, against figures that the tests work out for themselves.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn stats(sandbox: &Sandbox) -> Value {
    sandbox.run(&["stats", "--json"]).exits(0).json()
}

#[test]
fn a_record_counts_once_and_for_the_agent_of_its_decision_or_run() {
    let sandbox = Sandbox::new();
    let decision = |id, agent, usage| json!({"kind": "decision", "run_id": "r", "id": id, "agent": agent, "token_usage": usage, "action": {"tool": "t"}});
    let first = decision("d1", "dba", json!({"input": 10, "output": 1}));
    sandbox.record([
        json!({"kind": "context", "run_id": "r", "metadata": {"password": "hunter2hunter2"}}),
        first.clone(),
        first,
        decision("d2", "guest", json!({"prompt_tokens": 7, "completion_tokens": 3})),
        json!({"kind": "outcome", "run_id": "r", "decision_id": "d2", "error": "no"}),
        json!({"run_id": "other", "timestamp": (Utc::now() - TimeDelta::seconds(90)).to_rfc3339()}),
    ]);
    let stats = stats(&sandbox);
    assert_eq!([&stats["records"], &stats["repeats"], &stats["days"][0]["records"]], [6, 1, 6]);
    let row = |agent: &Value| {
        json!(
            ["agent", "records", "errors", "redactions", "input_tokens", "output_tokens"]
                .map(|key| &agent[key])
        )
    };
    assert_eq!(
        Value::from_iter(stats["agents"].as_array().unwrap().iter().map(row)),
        json!([["dba", 2, 0, 1, 10, 1], ["guest", 2, 1, 0, 7, 3], [null, 1, 0, 0, 0, 0]])
    );
    assert_eq!(stats["commit_wait"]["events"], 1);
    assert!(stats["commit_wait"]["median_seconds"].as_f64().unwrap() >= 89.9);
    assert_eq!(sandbox.run(&["stats", "--json", "--since", "2999-01-01"]).json()["records"], 0);
}

#[test]
fn the_sizes_are_those_of_the_files() {
    let sandbox = Sandbox::new();
    let text = String::from_iter((0..5000).map(|number| format!("line {number}\n")));
    sandbox.record((0..10).map(|_| json!({"kind": "decision", "state": text})));
    assert_eq!(stats(&sandbox)["stores"][0]["last_seal"], Value::Null);
    sandbox.run(&["seal"]).exits(0);
    sandbox.run(&["rotate", "--close", "--compress-after", "0s"]).exits(0);

    let stats = stats(&sandbox);
    let bytes = |name: &str| stats["bytes"][name].as_u64().unwrap();
    let files = walkdir::WalkDir::new(sandbox.path("store")).min_depth(2).into_iter();
    let files = files.map(|entry| entry.unwrap().metadata().unwrap()).filter(|it| it.is_file());
    assert_eq!(bytes("stored"), files.map(|file| file.len()).sum::<u64>());
    assert_eq!(bytes("stored_per_decision"), bytes("stored") / 10);
    let length = text.len() as u64;
    assert_eq!(bytes("content"), 10 * length);
    assert!((length..length + 1000).contains(&bytes("content_deduplicated")));
    assert!(bytes("records_stored") < bytes("records"));
    let saved = bytes("saved_by_deduplication") + bytes("saved_by_compression");
    assert_eq!(bytes("logged") - saved + bytes("index_and_seals"), bytes("stored"));
    assert_eq!(stats["stores"][0]["records_since_seal"], 0);
    assert!(stats["stores"][0]["last_seal_age_seconds"].is_u64());
}

#[test]
fn a_hostile_name_stays_in_its_label_and_its_row() {
    let sandbox = Sandbox::new();
    let names = ["a\"} 1\nforged 2\\", "b\u{1b}", "b\\u{1b}"];
    sandbox.record(names.map(|name| json!({"kind": "decision", "agent": name})));
    let metrics = sandbox.run(&["stats", "--format", "prometheus"]).exits(0).stdout;
    assert!(metrics.lines().all(|line| line.starts_with("# ") || line.starts_with("agentaudit_")));
    assert!(metrics.contains(r#"agentaudit_agent_decisions{agent="a\"} 1\nforged 2\\"} 1"#));
    assert!(metrics.contains(r#"agentaudit_agent_decisions{agent="b\\u{1b}"} 2"#), "{metrics}");
    let text = sandbox.run(&["stats"]).exits(0).stdout;
    assert!(!text.contains('\u{1b}') && !text.contains("\nforged"));

    sandbox.tamper(|lines| lines[0] = lines[0].replace("forged", "FORGED"));
    let metrics = sandbox.run(&["stats", "--format", "prometheus"]).exits(1).stdout;
    assert!(metrics.contains("agentaudit_integrity{state=\"altered\"} 1"));
}
