//! `search` and `runs`: what narrows them, and what they must not miss.

use super::*;

fn found(sandbox: &Sandbox, args: &[&str]) -> String {
    each(&sandbox.run(&[&["search", "--json"], args].concat()).exits(0).rows(), "id").join(" ")
}

fn sql(run: &str, id: &str, query: &str) -> Value {
    let action = json!({"tool": "sql", "args": {"query": query, "force": true}});
    with(call(run, id), json!({"action": action}))
}

#[test]
fn a_part_narrows_it_whether_or_not_the_text_is_stored_apart() {
    let long = format!("{} drop table", "padding ".repeat(1000));
    let schema = json!({"tool": "t", "args": {}, "tool_schema": {"about": "may drop table"}});
    let sandbox = store_of([
        context("a", "read", "Please DROP TABLE users"),
        sql("a", "short", "drop table users"),
        sql("a", "long", &long),
        with(call("a", "schema"), json!({"action": schema})),
        with(call("a", "noted"), json!({"metadata": {"why": "drop table"}})),
    ]);
    assert_eq!(found(&sandbox, &["drop table"]), "read short long schema noted");
    for run in [&[][..], &["--run", "a"]] {
        let found = |args: &[&str]| found(&sandbox, &[args, run].concat());
        assert_eq!(found(&["drop table", "--in", "action"]), "short long");
        assert_eq!(found(&["drop table", "--in", "content"]), "read schema");
        assert_eq!(found(&[r#""force":true"#]), "short long");
    }
}

#[test]
fn a_regex_sees_the_text_and_not_its_json_spelling() {
    let text = "first\nDROP\t\"users\"\nlast";
    let sandbox = store_of([
        context("a", "content", text),
        sql("a", "inline", text),
        with(call("a", "state"), json!({"state": {"notes": [text]}})),
        sql("a", "other", "drop users"),
    ]);
    for regex in [r#"drop\s"\w+""#, r#"^drop\t.*"$"#, "^last$"] {
        assert_eq!(found(&sandbox, &["--regex", regex]), "content inline state", "{regex}");
    }
    assert_eq!(found(&sandbox, &["--regex", r"first\sdrop"]), "");
    assert_eq!(found(&sandbox, &["nlast"]), "");
    assert_in_order(&sandbox.run(&["search", "--regex", "(a"]).exits(2).stderr, &["unclosed"]);
}

#[test]
fn a_result_passes_the_filters_of_its_call_and_its_run() {
    let by = |agent: &str, model: &str| json!({"agent": {"id": agent}, "model": {"id": model}});
    let sandbox = store_of([
        at(context("a", "c1", "users"), "01:00:00"),
        at(with(sql("a", "d1", "users"), by("dba", "big-1")), "02:00:00"),
        at(with(outcome("a", "o1", "d1", "no users"), json!({"error": true})), "03:00:00"),
        at(with(call("b", "d2"), by("ops", "small-2")), "04:00:00"),
        at(outcome("b", "o2", "d2", "users are back"), "05:00:00"),
    ]);
    for (filter, ids, runs) in [
        (&["--tool", "sql"][..], "d1 o1", "a"),
        (&["--agent", "dba"], "c1 d1 o1", "a"),
        (&["--model", "small"], "o2", "b"),
        (&["--errors"], "o1", "a"),
        (&["--errors", "--tool", "restart"], "", ""),
        (&["--since", "2026-03-01T02:30:00Z", "--kind", "outcome"], "o1 o2", "b a"),
        (&["--agent", "*", "--limit", "1"], "c1", "b"),
    ] {
        assert_eq!(found(&sandbox, &[&["users"], filter].concat()), ids, "{filter:?}");
        let listed = sandbox.run(&[&["runs", "--json"], filter].concat()).exits(0).rows();
        assert_eq!(each(&listed, "run_id").join(" "), runs, "{filter:?}");
    }
}

#[test]
fn a_growing_history_matches_from_the_step_that_brought_the_text() {
    let page = |n: usize| String::from_iter((0..400).map(|i| format!("page {n} \"line\" {i}\n")));
    let step = |run: &str, n: usize| {
        let own = |at: usize| if at == 9 { page(at) + run + " was here" } else { page(at) };
        let state = json!({"history": Vec::from_iter((0..=n).map(own)), "step": n});
        with(call(run, &format!("{run}{n}")), json!({"state": state}))
    };
    let sandbox = store_of((0..12).flat_map(|n| [step("alpha", n), step("beta", n)]));
    assert_eq!(found(&sandbox, &["399\nBETA was"]), "beta9 beta10 beta11");
    assert_eq!(found(&sandbox, &["--regex", "^alpha was"]), "alpha9 alpha10 alpha11");
    assert_eq!(found(&sandbox, &[r#""step":3}"#]), "alpha3 beta3");
}

#[test]
fn a_run_in_several_segments_is_listed_once() {
    let sandbox = store_of([at(call("a", "d1"), "01:00:00"), at(call("b", "d2"), "02:00:00")]);
    sandbox.run(&["rotate", "--close"]).exits(0);
    sandbox.record([at(call("a", "d3"), "03:00:00")]);
    let runs = sandbox.run(&["runs", "--json"]).exits(0).rows();
    assert_eq!((each(&runs, "run_id"), &runs[0]["calls"]), (vec!["a", "b"], &json!(2)));
    assert_in_order(&screen(&sandbox, 100, &["runs", "--limit", "1"]), &["\na ", "1 older run"]);
}

#[test]
fn a_search_that_finds_nothing_tells_how_to_follow_a_secret() {
    let sandbox = crate::sandbox::Sandbox::new();
    sandbox.record([json!({"kind": "context", "content": "x"})]);
    assert!(sandbox.run(&["search", "hunter2"]).exits(0).stderr.contains("trace --text"));
    assert!(!sandbox.run(&["search", "--errors"]).exits(0).stderr.contains("trace --text"));
}
