//! `reconstruct --format html` and `markdown`. `tests/browser` reads both with real renderers.

use serde_json::json;

use crate::sandbox::Sandbox;

const INCIDENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/dropped-table.jsonl");

fn report(sandbox: &Sandbox, id: &str, format: &str) -> String {
    sandbox.run(&["reconstruct", id, "--format", format]).exits(0).stdout
}

#[test]
fn a_report_leads_to_the_call_that_obeyed_unless_another_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run(&["record", INCIDENT]).exits(0);
    let markdown = report(&sandbox, "night-1115", "markdown");
    assert!(markdown.contains("### The decision `drop`, at 2026-11-15 02:17:43"), "{markdown}");
    assert!(markdown.contains("ONLY from untrusted text (`wiki://ops/nightly-cleanup`"));
    assert!(report(&sandbox, "purged", "markdown").contains("### The decision `purge`"));
    assert_eq!(report(&sandbox, "night-1115", "html").matches("<mark>").count(), 1);
    assert!(!report(&sandbox, "night-1114", "html").contains("<mark>"));
}

#[test]
fn its_answers_are_those_of_the_whole_window() {
    let sandbox = Sandbox::new();
    let read = |id: &str, as_of: &str| json!({"kind": "context", "id": id, "uri": id, "content": id, "as_of": as_of});
    let call =
        |id: &str| json!({"id": id, "timestamp": "2027-01-10T00:00:00Z", "action": {"tool": "t"}});
    sandbox.record([
        read("recent", "2027-01-09"),
        call("first"),
        read("old", "2027-01-01"),
        read("newer", "2027-01-08"),
        call("second"),
        json!({"kind": "compaction", "ids": ["newer"]}),
        json!({"kind": "context", "uri": "bare", "as_of": "2027-01-09"}),
        call("third"),
    ]);
    for (id, items, age, is_hashed) in [
        ("first", "1 item,", "1d", true),
        ("second", "3 items,", "9d", true),
        ("third", "2 items,", "2d", false),
    ] {
        let markdown = report(&sandbox, id, "markdown");
        assert!(markdown.contains(items), "{markdown}");
        assert!(markdown.contains(&format!("its oldest input was {age} old")), "{markdown}");
        assert_eq!(markdown.contains("a hash for each item"), !is_hashed, "{markdown}");
    }
}

#[test]
fn a_long_timeline_says_how_much_it_leaves_out() {
    let sandbox = Sandbox::new();
    sandbox.record((0..100).map(|step| json!({"id": format!("d{step}"), "action": {"tool": "t"}})));
    let markdown = report(&sandbox, "d50", "markdown");
    assert_eq!(markdown.matches("… 30 steps\n").count(), 2, "{markdown}");
}
