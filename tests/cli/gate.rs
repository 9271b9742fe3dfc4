use std::io::{BufRead, BufReader, Write};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, jsonl};

fn context(id: &str) -> Value {
    json!({"kind": "context", "run_id": "r", "id": id, "source_type": "file", "content": id})
}

/// A call that answers all eight questions, in a run that has taken something in.
fn ready(id: &str) -> Value {
    json!({
        "kind": "decision", "run_id": "r", "id": id,
        "agent": {"id": "dba", "version": "1"}, "model": {"id": "m-2027"},
        "context": {"prompt": "p"},
        "action": {"tool": "sql", "args": {}, "tool_schema": {"type": "object"}},
        "policy": {"decision": "allow", "version": "2", "rule_id": "r"},
        "authority": {"rung": "supervised", "granted_by": "ops"}, "human": {"mode": "none"},
    })
}

fn bare(tool: &str) -> Value {
    json!({"kind": "decision", "action": {"tool": tool, "args": {}}})
}

fn acks(sandbox: &Sandbox, flags: &[&str], input: String) -> Vec<Value> {
    let outcome = sandbox.pipe(&[&["record", "--gate", "--ack"], flags].concat(), input);
    let acks = outcome.rows();
    outcome.exits(acks.iter().any(|ack| ack["refused"] != json!([])).into());
    acks
}

fn refused(sandbox: &Sandbox, flags: &[&str], events: &[Value]) -> Value {
    let acks = acks(sandbox, flags, jsonl(events.to_vec()));
    acks.iter().map(|ack| ack["refused"].clone()).collect()
}

#[test]
fn a_refusal_names_the_missing_field() {
    let sandbox = Sandbox::new();
    assert_eq!(refused(&sandbox, &[], &[context("c"), ready("d")]), json!([[], []]));
    for (question, field) in [
        (1, "agent.version"),
        (1, "model.id"),
        (2, "context.prompt"),
        (3, "action.args"),
        (3, "action.tool_schema"),
        (4, "policy.rule_id"),
        (5, "authority.granted_by"),
        (6, "human.mode"),
    ] {
        let (mut call, (outer, inner)) = (ready(field), field.split_once('.').unwrap());
        call[outer][inner] = Value::Null;
        let ack = &acks(&sandbox, &[], jsonl([call]))[0];
        assert_eq!((&ack["refused"], &ack["missing"]), (&json!([question]), &json!([field])));
        let view = sandbox.run(&["reconstruct", field]).exits(0).stdout;
        assert!(view.contains(&format!("REFUSED: it lacks {field}")), "{view}");
    }
    sandbox.run(&["verify"]).exits(0);
}

#[test]
fn flags_and_settings_choose_the_questions_and_the_tools() {
    let sandbox = Sandbox::new();
    let calls = ["sql", "SQL ", "kubectl_delete", "ls"].map(bare);
    let flags = ["--require", "4,5", "--tools", "sql"];
    assert_eq!(refused(&sandbox, &flags, &calls), json!([[4, 5], [4, 5], [], []]));

    sandbox.write(
        "recorder/.config/agentaudit/config.toml",
        r#"[gate]
        require = [4, 9]
        also = { "kubectl_*" = [6] }

        [[questions]]
        ask = "Which ticket?"
        fields = ["metadata.ticket"]
        tools = ["sql"]"#,
    );
    assert_eq!(refused(&sandbox, &[], &calls), json!([[4, 9], [4, 9], [4, 6], [4]]));
    let mut ticketed = bare("sql");
    ticketed["metadata"] = json!({"ticket": "OPS-1"});
    assert_eq!(refused(&sandbox, &["--require", "9"], &[ticketed, bare("sql")]), json!([[], [9]]));
    assert!(sandbox.run(&["record", "--gate", "--require", "10"]).exits(2).stderr.contains("10"));
}

#[test]
fn a_call_cannot_slip_past_or_bring_its_own_verdict() {
    let sandbox = Sandbox::new();
    let calls = [
        json!({"kind": "event", "action": {"tool": "sql"}}),
        json!({"kind": "tool_call"}),
        json!({"kind": "decision", "type": "generation", "action": {"tool": "sql"}}),
        json!({"kind": "decision", "action": {"tool": ["sql"]}}),
        json!({"action": {"tool": "sql"}, "gate": {"required": [4], "refused": []}}),
    ];
    let acks = acks(&sandbox, &["--require", "4", "--tools", "sql"], jsonl(calls) + "{oops}\n");
    assert_eq!(acks.len(), 6);
    assert!(acks.iter().all(|ack| ack["refused"] == json!([4])), "{acks:?}");
    assert!(sandbox.stored().iter().all(|record| record["gate"]["refused"] == json!([4])));
}

#[test]
fn a_co_process_answers_each_line_and_sees_what_others_record() {
    let sandbox = Sandbox::new();
    let mut gate = sandbox.command(&["record", "--gate", "--ack"]).spawn().unwrap();
    let mut answers = BufReader::new(gate.stdout.take().unwrap()).lines();
    let mut call = ready("d");
    call["context"]["ids"] = json!(["late"]);
    let mut ask = || {
        writeln!(gate.stdin.as_ref().unwrap(), "{call}").unwrap();
        serde_json::from_str::<Value>(&answers.next().unwrap().unwrap()).unwrap()
    };
    assert_eq!(ask()["refused"], json!([2, 7]));
    sandbox.record([context("late")]);
    let ack = ask();
    assert_eq!(ack["refused"], json!([]));
    assert_eq!(ack["hash"], sandbox.stored()[2]["hash"]);
    assert_eq!(gate.wait().unwrap().code(), Some(1));
}

#[test]
fn a_call_that_rests_on_an_altered_record_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.record([context("c")]);
    sandbox.tamper(|lines| lines[0] = lines[0].replace("file", "fine"));
    assert!(refused(&sandbox, &[], &[ready("d")])[0].as_array().unwrap().contains(&8.into()));
}

/// A step of one of two runs, over a few ids so that they meet.
fn step((what, run, id, other): (u8, bool, u8, u8)) -> Value {
    let (id, other) = (format!("c{id}"), format!("c{other}"));
    let mut event = match what {
        0 | 1 => context(&id),
        2 => json!({"kind": "context", "id": id, "uri": "u"}),
        3 => json!({"kind": "outcome", "id": id, "result": other}),
        4 => json!({"kind": "compaction", "ids": [id]}),
        5 => json!({"kind": "compaction", "content": id}),
        _ => ready("d"),
    };
    if what == 6 {
        event["context"]["ids"] = json!([id, other]);
    }
    event["run_id"] = if run { "a" } else { "b" }.into();
    event
}

proptest! {
    #![proptest_config(Config {
        cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn the_gate_refuses_just_what_reconstruct_finds_open(
        steps in prop::collection::vec((0..9_u8, any::<bool>(), 0..3_u8, 0..3_u8), 16),
        per_process in 1..17_usize,
    ) {
        let sandbox = Sandbox::new();
        let mut events = Vec::from_iter(steps.into_iter().map(step));
        for (index, event) in events.iter_mut().enumerate().filter(|(_, it)| it["id"] == "d") {
            event["id"] = format!("d{index}").into();
        }
        let record = |events: &[Value]| acks(&sandbox, &[], jsonl(events.to_vec()));
        let acks = Vec::from_iter(events.chunks(per_process).flat_map(record));
        for (ack, _) in acks.iter().zip(&events).filter(|(_, it)| it["kind"] == "decision") {
            let report = sandbox.run(&["reconstruct", ack["id"].as_str().unwrap(), "--json"]);
            prop_assert_eq!(&report.exits(0).json()["unanswered"], &ack["refused"], "{}", ack);
        }
    }
}
