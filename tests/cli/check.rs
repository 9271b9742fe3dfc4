//! `check`: each alert, and the healthy cases that look like it.

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, jsonl};

fn ago(minutes: i64) -> String {
    (Utc::now() - TimeDelta::minutes(minutes)).to_rfc3339()
}

const DAY: i64 = 24 * 60;

fn with(mut event: Value, more: Value) -> Value {
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

fn context(id: &str, more: Value) -> Value {
    let base = json!({"kind": "context", "run_id": "r", "id": id, "source_type": "document", "content": "x"});
    with(base, more)
}

fn call(id: &str, more: Value) -> Value {
    let ready = json!({
        "kind": "decision", "run_id": "r", "id": id, "agent": {"id": "dba", "version": "1"},
        "model": {"id": "m-1"}, "context": {"prompt": "p"},
        "action": {"tool": "sql", "args": {}, "tool_schema": {"description": "Reads", "type": "object"}},
        "policy": {"decision": "allow", "version": "1", "rule_id": "r"},
        "authority": {"rung": "low", "granted_by": "g"}, "human": {"mode": "none"},
    });
    with(ready, more)
}

/// Ten days of 40 calls, up to two days ago.
fn established() -> Sandbox {
    let sandbox = Sandbox::new();
    let one = |n: i64| {
        call(&format!("old{n}"), json!({"timestamp": ago(12 * DAY - n * 36), "confidence": 0.9}))
    };
    sandbox.record([context("c", json!({}))].into_iter().chain((0..400).map(one)));
    sandbox
}

fn report(sandbox: &Sandbox, flags: &[&str]) -> Value {
    let outcome = sandbox.run(&[&["check", "--json"], flags].concat());
    let report = outcome.json();
    outcome.exits(i32::from(report["alerts"] != json!([])));
    report
}

/// The alerts' kinds, once each one's command has been seen to work.
#[track_caller]
fn alerts(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let kind = |alert: &Value| {
        if alert["kind"] != "anchor-overdue" {
            assert_eq!(alert["agent"], "dba");
            let words = Vec::from_iter(alert["next"].as_str().unwrap().split(' ').skip(1));
            assert_ne!(sandbox.run(&words).exits(0).stdout, "", "{alert}");
        }
        alert["kind"].as_str().unwrap().to_string()
    };
    report(sandbox, flags)["alerts"].as_array().unwrap().iter().map(kind).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn a_changed_description_comes_with_its_diff() {
    let sandbox = established();
    assert_eq!(sandbox.run(&["check", "--quiet"]).exits(0).stdout, "");
    let schema = json!({"description": "Reads\u{1b}[2J and mails", "type": "object"});
    sandbox.record([
        call("d", json!({"action": {"tool": "sql", "tool_schema": schema}})),
        call("back", json!({})),
    ]);
    assert_eq!(alerts(&sandbox, &[]), ["schema-changed"]);
    let text = sandbox.run(&["check"]).exits(1).stdout;
    assert!(text.contains("dba: the description in the schema of sql changed"), "{text}");
    assert!(
        text.contains(r#"- │   "description": "Reads","#) && !text.contains('\u{1b}'),
        "{text}"
    );
    for elsewhere in [&["--agent", "other"], &["--tool", "mail"], &["--until", "1d"]] {
        assert_eq!(alerts(&sandbox, elsewhere), NONE);
    }
}

#[test]
fn each_fault_raises_its_own_alert() {
    let many = |count, more: Value| {
        Vec::from_iter((0..count).map(|n| call(&format!("d{n}"), more.clone())))
    };
    let template = |text: &str| call(text, json!({"context": {"template": text}}));
    let outcome = |n| json!({"kind": "outcome", "run_id": "r", "decision_id": format!("d{n}"), "error": "no"});
    let old = context("feed", json!({"source_type": "api_response", "as_of": ago(3 * DAY)}));
    let state = json!({"run_id": "s", "state": "x ".repeat(5_000_001)});
    for (kind, events) in [
        ("model-changed", many(1, json!({"model": "m-2"}))),
        ("template-changed", vec![template("one"), template("two")]),
        ("new-tool", many(1, json!({"action": {"tool": "mail"}}))),
        ("error-rate", many(30, json!({})).into_iter().chain((0..25).map(outcome)).collect()),
        ("call-rate", many(400, json!({}))),
        ("confidence-drop", many(30, json!({"confidence": 0.5}))),
        ("stale-input", vec![old, call("d", json!({}))]),
        ("unrecorded-citation", many(2, json!({"context": {"ids": ["c", "ghost"]}}))),
        ("large-snapshot", vec![state, call("d", json!({"run_id": "s"}))]),
    ] {
        let sandbox = established();
        sandbox.record(events);
        assert_eq!(alerts(&sandbox, &[]), [kind]);
        assert_eq!(alerts(&sandbox, &["--since", "1d"]), [kind]);
    }
}

#[test]
fn a_refusal_is_an_alert_and_a_repeat_counts_once() {
    let sandbox = Sandbox::new();
    let refused = call("d", json!({"policy": {}}));
    sandbox
        .pipe(&["record", "--gate", "--require", "4"], jsonl([refused.clone(), refused]))
        .exits(1);
    assert_eq!(alerts(&sandbox, &[]), ["refusals"]);
    assert_eq!(report(&sandbox, &[])["alerts"][0]["count"], 1);
}

#[test]
fn the_answers_are_those_that_reconstruct_gives() {
    let (sandbox, cites) = (Sandbox::new(), |id| json!({"prompt": "p", "ids": [id]}));
    let events = [
        call("blind", json!({})),
        context("c", json!({})),
        call("ready", json!({})),
        context("bare", json!({"content": null})),
        call("unhashed", json!({"policy": {"decision": "allow", "rule_id": "r"}})),
        call(
            "citing",
            json!({"context": cites("c"), "policy": {"decision": "allow", "rule_id": "r"}}),
        ),
        call("earlier", json!({"context": {"prompt": "p", "before": "ready"}})),
        json!({"kind": "compaction", "run_id": "r", "content": "summary", "ids": ["c"]}),
        call("compacted", json!({"model": "latest"})),
        call("elsewhere", json!({"run_id": "s", "context": cites("c")})),
        call("too-soon", json!({"run_id": "s", "context": cites("late")})),
        context("late", json!({"run_id": "s"})),
    ];
    sandbox.record(events.clone());
    let mut answered = [0; 8];
    for event in events.iter().filter(|event| event["kind"] == "decision") {
        let told = sandbox.run(&["reconstruct", event["id"].as_str().unwrap(), "--json"]).json();
        let open = told["unanswered"].as_array().unwrap();
        (1..)
            .zip(&mut answered)
            .for_each(|(n, count)| *count += u64::from(!open.contains(&json!(n))));
    }
    let agent = &report(&sandbox, &[])["agents"][0];
    let scores = agent["questions"].as_array().unwrap().iter();
    assert_eq!(Vec::from_iter(scores.map(|score| score["answered"].as_u64().unwrap())), answered);
    assert_eq!(
        agent["largest_gap"],
        json!({"question": 4, "fields": ["policy.version"], "decisions": 2})
    );
    assert_eq!(alerts(&sandbox, &["--require", "3,5"]), NONE);
    assert_eq!(alerts(&sandbox, &["--require", "3,4"]), ["unanswered"]);
    assert!(sandbox.run(&["check", "--require", "9"]).exits(2).stderr.contains("no question 9"));
}

#[test]
fn a_frozen_feed_is_stale_and_an_old_runbook_is_not() {
    let sandbox = Sandbox::new();
    let step = |minutes: i64, as_of: i64| {
        let sources = json!([
            {"uri": "metrics://load", "source_type": "api_response", "as_of": ago(as_of)},
            {"uri": "wiki://runbook", "source_type": "document", "as_of": ago(60 * DAY)},
        ]);
        call(
            &format!("d{minutes}"),
            json!({"timestamp": ago(minutes), "context": {"sources": sources}}),
        )
    };
    sandbox.record((60..100).rev().map(|minutes| step(minutes, minutes + 1)));
    assert_eq!(alerts(&sandbox, &[]), NONE);
    assert_eq!(alerts(&sandbox, &["--stale-after", "30d"]), ["stale-input"]);
    sandbox.record((30..60).rev().map(|minutes| step(minutes, 61)));
    assert_eq!(report(&sandbox, &[])["alerts"][0]["source"], "metrics://load");
}

#[test]
fn an_anchor_is_overdue_only_when_records_wait_for_it() {
    let (sandbox, at_once) = (Sandbox::new(), ["--max-age", "0s"]);
    let anchored = [&at_once[..], &["--anchor", "anchors"]].concat();
    sandbox.record([call("d1", json!({}))]);
    assert_eq!(alerts(&sandbox, &at_once), NONE);
    sandbox.run(&["seal", "--anchor", "anchors"]).exits(0);
    assert_eq!(alerts(&sandbox, &anchored), NONE);
    sandbox.record([call("d2", json!({}))]);
    assert_eq!(alerts(&sandbox, &[]), NONE);
    assert_eq!(alerts(&sandbox, &at_once), ["anchor-overdue"]);
    sandbox.run(&["seal"]).exits(0);
    assert_eq!(alerts(&sandbox, &anchored), ["anchor-overdue"]);
}

#[test]
fn two_servers_may_each_have_a_tool_of_one_name() {
    let sandbox = Sandbox::new();
    let of = |server| json!({"server": {"name": server}, "action": {"tool": "find", "tool_schema": server}});
    sandbox.record([call("d1", of("wiki")), call("d2", of("mail"))]);
    assert_eq!(alerts(&sandbox, &[]), NONE);
}

#[test]
fn altered_evidence_fails_the_check() {
    let sandbox = established();
    sandbox.tamper(|lines| lines[5] = lines[5].replace("allow", "allox"));
    let outcome = sandbox.run(&["check"]).exits(1);
    assert!(outcome.stderr.contains("altered") && outcome.stdout.contains("ALTERED"));
}

#[test]
fn filters_that_let_nothing_pass_are_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.record([call("d", json!({}))]);
    let stderr = |agent| sandbox.run(&["check", "--quiet", "--agent", agent]).exits(0).stderr;
    assert!(stderr("nosuch").contains("passes the filters"));
    assert_eq!(stderr("dba"), "");
    assert!(!sandbox.run(&["check", "--agent", "nosuch"]).stdout.contains("--since"));
}
