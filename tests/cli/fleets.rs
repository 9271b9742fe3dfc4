//! Folders of stores, shards, and the report for CI.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, jsonl};
use crate::tampering::verify;

const HOSTS: [&str; 3] = ["a", "b", "c"];
const ANCHORED: [&str; 3] = ["fleet", "--anchor", "anchors"];

/// The hosts take turns in one run, latest first, and each anchors in a folder of its own.
fn fleet() -> Sandbox {
    let sandbox = Sandbox::new();
    for (number, host) in HOSTS.iter().enumerate() {
        let event = |step: usize| {
            let time = format!("2026-03-01T12:00:0{}Z", 3 * step + 2 - number);
            json!({"run_id": "r", "id": format!("{host}{step}"), "timestamp": time})
        };
        let store = format!("fleet/{host}");
        sandbox.pipe(&["record", "--store", &store], jsonl([0, 1].map(event))).exits(0);
        sandbox.run(&["seal", "--store", &store, "--anchor", &format!("anchors/{host}")]).exits(0);
    }
    sandbox
}

fn alter(sandbox: &Sandbox, store: &str, old: &str, new: &str) {
    let log = fs::read_dir(sandbox.path(store).join("logs")).unwrap().next().unwrap().unwrap();
    fs::write(log.path(), fs::read_to_string(log.path()).unwrap().replace(old, new)).unwrap();
}

#[test]
fn a_folder_of_stores_reads_as_one_merged_by_time() {
    let sandbox = fleet();
    let run = sandbox.run(&["reconstruct", "r", "--store", "fleet", "--json"]).exits(0).json();
    let ids = Vec::from_iter(run["events"].as_array().unwrap().iter().map(|event| &event["id"]));
    assert_eq!(json!(ids), json!(["c0", "b0", "a0", "c1", "b1", "a1"]));
    let said = sandbox.run(&[&["verify"], &ANCHORED[..]].concat()).exits(0).stdout;
    assert!(said.contains("3 segments of 3 stores") && said.contains("3 anchors"), "{said}");
}

#[test]
fn a_host_with_anchors_and_no_store_is_a_finding() {
    let sandbox = fleet();
    for (gone, host) in HOSTS.iter().enumerate() {
        fs::remove_dir_all(sandbox.path("fleet").join(host)).unwrap();
        assert_eq!(verify(&sandbox, &ANCHORED, 1), vec!["missing-store"; gone + 1]);
    }
    sandbox.run(&["verify", "misspelt", "--anchor", "anchors"]).exits(2);
}

#[test]
fn stores_named_one_by_one_need_not_be_all_there_are() {
    let sandbox = fleet();
    assert!(verify(&sandbox, &["fleet/a", "fleet/b", "--anchor", "anchors"], 0).is_empty());
    fs::remove_dir_all(sandbox.path("fleet/b")).unwrap();
    sandbox.pipe(&["record", "--store", "fleet/b"], "{}").exits(0);
    assert_eq!(
        verify(&sandbox, &["fleet/a", "fleet/b", "--anchor", "anchors"], 1),
        ["anchor-mismatch"]
    );
    assert_eq!(verify(&sandbox, &ANCHORED, 1), ["no-anchor", "missing-store"]);
}

#[test]
fn shards_share_a_fleets_records_and_findings() {
    let sandbox = fleet();
    alter(&sandbox, "fleet/b", r#""b1""#, r#""b9""#);
    fs::remove_dir_all(sandbox.path("fleet/c")).unwrap();
    let report =
        |more: &[&str]| sandbox.run(&[&["verify", "--json"], &ANCHORED[..], more].concat());
    let whole = report(&[]).exits(1).json();
    let shards = ["1/3", "2/3", "3/3"].map(|shard| report(&["--shard", shard]).json());
    assert_eq!(shards[1]["shard"], "2/3");
    assert_eq!(shards.iter().map(|it| it["records"].as_u64().unwrap()).sum::<u64>(), 4);
    let mut found = Vec::from_iter(shards.iter().flat_map(|it| it["findings"].as_array().unwrap()));
    found.sort_by_key(|finding| finding["kind"].to_string());
    assert_eq!(Value::from_iter(found.into_iter().cloned()), whole["findings"]);
    assert_eq!(found_kinds(&whole), ["altered", "missing-store"]);
}

fn found_kinds(report: &Value) -> Vec<&Value> {
    report["findings"].as_array().unwrap().iter().map(|finding| &finding["kind"]).collect()
}

#[test]
fn no_shard_passes_without_a_trusted_key() {
    let mut sandbox = fleet();
    sandbox.user = "stranger";
    for shard in ["1/3", "2/3", "3/3"] {
        assert!(!verify(&sandbox, &["fleet/a", "--shard", shard], 3).is_empty());
    }
}

#[test]
fn junit_has_a_case_for_each_segment_and_keeps_names_as_text() {
    let mut sandbox = fleet();
    alter(&sandbox, "fleet/b", r#""b1""#, r#""b9""#);
    fs::rename(sandbox.path("fleet/b"), sandbox.path("fleet/<b>\"&\u{1}\u{ffff}")).unwrap();
    let xml = sandbox.run(&["verify", "fleet", "--format", "junit"]).exits(1).stdout;
    for expected in [
        r#"<testsuites name="agentaudit verify" tests="9" failures="1" errors="0">"#,
        r#"<testsuite name="fleet/&#60;b&#62;&#34;&#38;\u{1}\u{ffff}/" tests="3" failures="1""#,
        r#"<failure type="altered" message="record 1 "#,
    ] {
        assert!(xml.contains(expected), "{xml}");
    }
    sandbox.user = "stranger";
    let xml = sandbox.run(&["verify", "fleet/a", "--format", "junit"]).exits(3).stdout;
    assert!(xml.contains(r#"<error type="unknown-key""#) && !xml.contains("<failure"), "{xml}");
}
