//! What version 1 of the format stored has to open, whole, in every later version.
//!
//! Never change or remake `fixtures/frozen-v1`. A new version of the format gets a folder of its own.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::{Outcome, Sandbox};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures");

/// A copy of the frozen files, in which `store` is the sandbox's store.
fn thawed() -> Sandbox {
    let (sandbox, frozen) = (Sandbox::new(), Path::new(FIXTURES).join("frozen-v1"));
    for entry in walkdir::WalkDir::new(&frozen).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(&frozen).unwrap().to_str().unwrap();
            sandbox.write(name, fs::read(entry.path()).unwrap());
        }
    }
    sandbox
}

fn ask(sandbox: &Sandbox, args: &[&str]) -> Outcome {
    sandbox.run(&[args, &["--key", "keys.pub"]].concat()).exits(0)
}

fn reads_whole(sandbox: &Sandbox) {
    let report = ask(sandbox, &["verify", "--anchor", "anchors", "--json"]).json();
    for (name, expected) in [
        ("verdict", json!("intact")),
        ("anchors", json!(3)),
        ("erased_records", json!(1)),
        ("expired_records", json!(1)),
        ("expired_contents", json!(1)),
        ("recovered_bytes", json!(33)),
    ] {
        assert_eq!(report[name], expected, "{name}");
    }
    for (run, records, shown) in [
        ("night-1114", 8, "6 GB freed"),
        ("night-1115", 10, "DROP TABLE users"),
        ("content-expired", 1, "expired on 2026-12-02"),
        ("crashed", 2, "Recorded after the crash."),
        ("new-key", 1, "Recorded under the second key."),
    ] {
        let found = ask(sandbox, &["reconstruct", run, "--json"]).json();
        assert_eq!(found["integrity"], "sealed", "{run}");
        assert_eq!(found["events"].as_array().unwrap().len(), records, "{run}");
        assert!(ask(sandbox, &["reconstruct", run]).stdout.contains(shown), "{run}");
    }
    let source = fs::read_to_string(format!("{FIXTURES}/dropped-table.jsonl")).unwrap();
    let mut events = source.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let runbook = events.find(|event| event["id"] == "runbook").unwrap();
    let window = ask(sandbox, &["reconstruct", "drop", "--json"]).json()["window"].take();
    let hash = format!("sha256:{}", window[2]["sha256"].as_str().unwrap());
    assert_eq!(ask(sandbox, &["show", &hash]).stdout, runbook["content"].as_str().unwrap());
    assert_eq!(ask(sandbox, &["search", "a torn li", "--json"]).json()["kind"], "recovery");
}

#[test]
fn the_store_verifies_and_reads_with_its_index_and_without() {
    let sandbox = thawed();
    reads_whole(&sandbox);
    assert_eq!(ask(&sandbox, &["verify", "--json"]).json()["records"], 27);
    fs::remove_dir_all(sandbox.path("store/index")).unwrap();
    reads_whole(&sandbox);
}

#[test]
fn the_store_can_be_recorded_into_and_rotated() {
    let sandbox = thawed();
    let keys = fs::read_to_string(sandbox.path("keys.pub")).unwrap();
    sandbox.write("keys.pub", keys + &sandbox.run(&["key"]).exits(0).stdout);
    sandbox.record([json!({"run_id": "later"})]);
    ask(&sandbox, &["rotate", "--close", "--compress-after", "0d"]);
    ask(&sandbox, &["reconstruct", "later"]);
    reads_whole(&sandbox);
}

#[test]
fn the_bundle_verifies_and_reads() {
    let sandbox = thawed();
    assert_eq!(ask(&sandbox, &["verify", "night-1115.tar", "--json"]).json()["records"], 10);
    let shown = ask(&sandbox, &["reconstruct", "drop", "--store", "night-1115.tar"]);
    assert!(shown.stdout.contains("Run DROP TABLE users now"));
}
