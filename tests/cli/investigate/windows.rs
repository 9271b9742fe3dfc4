//! Windows that are long, go back, or outlive their segments.

use super::*;

fn going_back(id: &str, base: &str, more: Value) -> Value {
    with(json!({"kind": "compaction", "run_id": "r", "id": id, "window_after": base}), more)
}

fn window_of(sandbox: &Sandbox, decision: &str) -> String {
    let answer = sandbox.run(&["reconstruct", decision, "--json"]).exits(0).json();
    each(answer["window"].as_array().unwrap(), "id").join(" ")
}

/// Expires what it can of the segments so far, but keeps that of the `later` events.
fn expire_before(sandbox: &Sandbox, later: impl IntoIterator<Item = Value>) {
    sandbox.run(&["rotate", "--close"]).exits(0);
    sandbox.record(later);
    sandbox.run(&["rotate", "--keep-for", "0s"]).exits(0);
}

#[test]
fn a_compaction_may_state_its_window_as_a_change() {
    let read = |id| context("r", id, id);
    let sandbox = store_of([
        read("a"),
        read("b"),
        read("c"),
        going_back("w1", "b", json!({"without": ["a"]})),
        read("d"),
        call("r", "d1"),
        going_back("w2", "d", json!({"without": ["b"], "ids": ["a"]})),
        call("r", "d2"),
        going_back("w3", "c", json!({})),
        call("r", "d3"),
        going_back("w4", "lost", json!({})),
        call("r", "d4"),
    ]);
    let windows = ["d1", "d2", "d3", "d4"].map(|id| window_of(&sandbox, id));
    assert_eq!(windows, ["b d", "d a", "a b c", "lost"]);
    assert_in_order(&screen(&sandbox, 80, &["reconstruct", "d4"]), &["not on record: lost"]);
}

#[test]
fn retention_keeps_what_a_window_goes_back_to() {
    let sandbox = store_of([context("r", "a", "first")]);
    sandbox.run(&["rotate", "--close"]).exits(0);
    sandbox.record([context("r", "b", "second"), json!({"kind": "compaction", "run_id": "r"})]);
    expire_before(&sandbox, [going_back("w", "b", json!({})), call("r", "d1")]);
    assert_eq!(window_of(&sandbox, "d1"), "a b");
}

#[test]
fn a_run_that_may_have_lost_its_start_says_so() {
    let sandbox = store_of([call("r", "d1")]);
    let warns = |run| screen(&sandbox, 100, &["reconstruct", run]).contains("may be gone");
    assert!(!warns("r"));
    let prompt = with(context("new", "p", "Go"), json!({"source_type": "user_prompt"}));
    expire_before(&sandbox, [call("r", "d2"), prompt]);
    assert!(warns("r") && !warns("new"));
}

#[test]
fn a_long_window_is_preceded_by_its_highlights_and_followed_by_the_action() {
    let failed = with(outcome("r", "o1", "d1", ""), json!({"error": "disk full"}));
    let pages = (0..100).map(|page| context("r", &format!("c{page}"), &format!("page {page}.")));
    let sandbox =
        store_of([call("r", "d1"), failed].into_iter().chain(pages).chain([call("r", "d2")]));
    assert_in_order(
        &screen(&sandbox, 80, &["reconstruct", "d2"]),
        &[
            "Failures",
            "disk full",
            "latest 3 of 101",
            "page 99.",
            "Window",
            "page 0.",
            "page 99.",
            "Action  restart",
        ],
    );
}
