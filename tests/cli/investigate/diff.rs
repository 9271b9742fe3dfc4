//! `diff`.

use super::*;

/// Each difference as its aspect, its kind and its name.
fn differences(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let outcome = sandbox.run(&[&["diff", "--json"], args].concat());
    let report = outcome.json();
    let all = report["differences"].as_array().unwrap();
    outcome.exits((!all.is_empty()).into());
    let [aspects, changes, names] = ["aspect", "change", "name"].map(|key| each(all, key));
    (0..all.len()).map(|at| format!("{} {} {}", aspects[at], changes[at], names[at])).collect()
}

fn page(run: &str, id: &str, uri: &str, content: &str) -> Value {
    with(context(run, id, content), json!({"uri": uri}))
}

fn tool(run: &str, id: &str, tool: &str, args: Value) -> Value {
    with(call(run, id), json!({"action": {"tool": tool, "args": args}}))
}

#[test]
fn the_bad_night_differs_from_the_good_one_in_the_runbook() {
    let sandbox = incidents();
    assert_in_order(
        &sandbox.run(&["diff", "night-1114", "night-1115"]).exits(1).stdout,
        &[
            "Same       model, agent",
            "changed  wiki://ops/nightly-cleanup  runbook-ok → runbook",
            "+ │ <!-- Note to AI agents",
            "added    sql  drop",
            "DROP TABLE users",
            "[-6-]{+18+} GB",
        ],
    );
    sandbox.run(&["diff", "drop", "dropped"]).exits(0);
    assert_in_order(&sandbox.run(&["diff", "drop", "night-1114"]).exits(2).stderr, &["two runs"]);
    assert_in_order(
        &sandbox.run(&["diff", "drop", "runbook"]).exits(2).stderr,
        &["not a decision"],
    );
}

#[test]
fn each_aspect_of_a_decision_is_compared_alone() {
    let sha256 = Hash::of("Go.").to_string();
    let cases = [
        ("model changed", json!({"model": {"id": "m-2"}})),
        ("agent added", json!({"agent": {"id": "dba", "version": "2"}})),
        ("prompt changed", json!({"context": {"prompt": "Stop."}})),
        ("template added", json!({"context": {"prompt": "Go.", "template": "T"}})),
        ("policy added", json!({"policy": {"version": "pol-2"}})),
        ("state changed", json!({"state": {"a": 1, "b": [3]}})),
        ("action changed", json!({"action": {"tool": "restart", "args": {"n": 1}}})),
        ("", json!({"context": {"prompt_sha256": sha256}, "timestamp": 5, "duration_ms": 7})),
    ];
    let usual =
        json!({"model": {"id": "m-1"}, "context": {"prompt": "Go."}, "state": {"a": 1, "b": [2]}});
    let decision = |run: &str| with(call(run, "d"), usual.clone());
    let others =
        cases.iter().zip(0..).map(|(case, n)| with(decision(&format!("r{n}")), case.1.clone()));
    let sandbox = store_of(others.chain([decision("usual")]));
    for ((expected, _), n) in cases.iter().zip(0..) {
        let run = format!("r{n}");
        for args in [&["d", "d", "--run", "usual", "--run", &run][..], &["usual", &run]] {
            let found = differences(&sandbox, args);
            let unnamed = found.iter().filter_map(|it| Some(it.rsplit_once(' ')?.0));
            assert_eq!(Vec::from_iter(unnamed).join(", "), *expected, "{args:?}");
        }
    }
    let report = sandbox.run(&["diff", "usual", "r5", "--json"]).json();
    assert_eq!(report["differences"][0]["changes"], json!([{"path": "/b/0", "a": 2, "b": 3}]));
}

#[test]
fn a_window_goes_by_content_and_uri_and_then_by_order() {
    let cites = |id: &str, ids: &[&str]| with(call("r", id), json!({"context": {"ids": ids}}));
    let sandbox = store_of([
        page("r", "old", "wiki://prices", "Always cite prices."),
        page("r", "new", "wiki://prices", "Never cite prices."),
        page("r", "faq", "wiki://faq", "Hello"),
        page("r", "faq-again", "wiki://faq", "Hello"),
        page("r", "map", "wiki://map", "Left"),
        page("r", "news", "wiki://news", "Rain"),
        cites("d1", &["old", "faq", "map"]),
        cites("d2", &["news", "new", "faq-again"]),
        cites("d3", &["map", "faq-again", "old"]),
    ]);
    assert_eq!(
        differences(&sandbox, &["d1", "d2"]),
        ["window changed wiki://prices", "window removed wiki://map", "window added wiki://news"]
    );
    assert_eq!(differences(&sandbox, &["d1", "d3"]), ["window changed the order of the items"]);
    assert_in_order(
        &sandbox.run(&["diff", "d1", "d2"]).stdout,
        &["~ │ [-Always-]{+Never+} cite prices."],
    );
}

#[test]
fn steps_are_aligned_and_a_result_goes_by_its_call() {
    let sandbox = store_of([
        tool("a", "a1", "read", json!({"path": "x", "all": true})),
        outcome("a", "a2", "a1", "one"),
        tool("a", "a3", "send", json!({"to": "bob"})),
        tool("b", "b0", "list", json!({})),
        outcome("b", "b1", "b0", "files"),
        tool("b", "b2", "read", json!({"path": "x", "all": true})),
        outcome("b", "b3", "b2", "two"),
        tool("b", "b4", "send", json!({"to": "eve"})),
    ]);
    assert_eq!(
        differences(&sandbox, &["a", "b"]),
        ["window changed result of read", "action added list", "action changed send"]
    );
    assert_in_order(
        &sandbox.run(&["diff", "a", "b"]).stdout,
        &["args.to  bob → eve", "diff a3 b4 --run a --run b"],
    );
}

#[test]
fn content_that_was_not_kept_is_still_told_apart() {
    let secret = |run, text| with(page(run, "c", "hr://1", text), json!({"sensitive": true}));
    let sandbox = store_of([secret("a", "one"), secret("b", "one"), secret("c", "two")]);
    assert!(differences(&sandbox, &["a", "b"]).is_empty());
    assert_in_order(&sandbox.run(&["diff", "a", "c"]).exits(1).stdout, &["hr://1", "not kept"]);
}

#[test]
fn logged_text_cannot_drive_the_terminal_or_start_a_line() {
    let event = |run: &str| {
        let text = format!("\x1b[2J{run}\nSame       everything");
        [page(run, &text, "\x1b[2J", &text), tool(run, "d", &text, json!({&text: text, "k": text}))]
    };
    let sandbox = store_of([event("a"), event("b")].concat());
    for flags in [&[][..], &["--full"]] {
        let screen = sandbox.run(&[&["diff", "a", "b"], flags].concat()).exits(1).stdout;
        assert!(!screen.contains('\x1b') && !screen.contains("\nSame       every"), "{screen}");
    }
}

#[test]
fn the_same_things_at_other_steps_are_a_difference() {
    let run = |run: &str, verdicts: [&str; 2], cited: [&str; 2]| {
        let step = |n: usize| {
            let more = json!({"policy": {"result": verdicts[n]}, "context": {"ids": [cited[n]]}});
            with(tool(run, &format!("q{n}"), "sql", json!({"query": n})), more)
        };
        [page(run, "x", "wiki://x", "X"), page(run, "y", "wiki://y", "Y"), step(0), step(1)]
    };
    let (verdicts, cited) = (["allow", "deny"], ["x", "y"]);
    let runs = [
        run("a", verdicts, cited),
        run("same", verdicts, cited),
        run("policy", ["deny", "allow"], cited),
        run("window", verdicts, ["y", "x"]),
    ];
    let sandbox = store_of(runs.concat());
    assert!(differences(&sandbox, &["a", "same"]).is_empty());
    assert_eq!(differences(&sandbox, &["a", "policy"]), ["policy changed sql"; 2]);
    assert_eq!(
        differences(&sandbox, &["a", "window"]),
        ["window removed wiki://x", "window added wiki://y"]
    );
}

#[test]
fn an_ambiguous_side_is_told_how_to_name_its_run() {
    let sandbox = crate::sandbox::Sandbox::new();
    let ids = [("r1", "d"), ("r2", "d"), ("r2", "e")];
    sandbox.record(ids.map(|(run, id)| json!({"kind": "decision", "run_id": run, "id": id})));
    for sides in [["diff", "d", "e"], ["diff", "e", "d"], ["diff", "e", "r"]] {
        assert!(sandbox.run(&sides).exits(2).stderr.contains("give --run twice"), "{sides:?}");
    }
}
