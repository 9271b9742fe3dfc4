//! Anchors, archives, and damage that is put on the record.

use std::fs;

use serde_json::{Value, json};

use crate::lifecycle::{context, files, record_in_the_past};
use crate::sandbox::Sandbox;

/// The kinds of the findings, once the status is as expected.
#[track_caller]
pub fn verify(sandbox: &Sandbox, args: &[&str], status: i32) -> Vec<Value> {
    let report = sandbox.run(&[&["verify", "--json"], args].concat()).exits(status).json();
    report["findings"].as_array().unwrap().iter().map(|finding| finding["kind"].clone()).collect()
}

fn integrity(sandbox: &Sandbox, run: &str) -> Value {
    sandbox.run(&["reconstruct", run, "--json"]).json()["integrity"].clone()
}

fn anchors(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    fs::read_dir(sandbox.path("anchors")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn only_an_anchor_exposes_a_rollback_or_a_rewrite_by_the_keys_holder() {
    let sandbox = Sandbox::new();
    sandbox.record([context("r", "c1", "first")]);
    let earlier = files(&sandbox);
    sandbox.run(&["seal", "--anchor", "anchors"]).exits(0);
    sandbox.record([context("r", "c2", "what happened")]);
    sandbox.write("printed.txt", sandbox.run(&["seal", "--anchor", "anchors"]).exits(0).stdout);
    assert_eq!(anchors(&sandbox).len(), 2);
    assert_eq!(verify(&sandbox, &["--anchor", "anchors"], 0), NONE);

    for folder in ["store", "recorder/.local/state"] {
        fs::remove_dir_all(sandbox.path(folder)).unwrap();
    }
    earlier.iter().for_each(|(path, bytes)| sandbox.write(path.to_str().unwrap(), bytes));
    for rewritten in [vec![], vec![context("r", "c2", "a better story")]] {
        sandbox.record(rewritten);
        assert_eq!(verify(&sandbox, &[], 0), NONE);
        for anchor in ["anchors", "printed.txt"] {
            assert_eq!(verify(&sandbox, &["--anchor", anchor], 1), ["anchor-mismatch"]);
        }
    }
}

#[test]
fn a_new_store_does_not_pass_for_the_one_that_was_anchored() {
    let sandbox = Sandbox::new();
    sandbox.record([context("r", "c1", "first")]);
    sandbox.run(&["seal", "--anchor", "anchors"]).exits(0);
    fs::remove_dir_all(sandbox.path("store")).unwrap();
    sandbox.record([context("r", "c1", "first")]);
    assert!(sandbox.run(&["verify"]).exits(0).stdout.contains("in the place of another"));
    assert_eq!(verify(&sandbox, &["--anchor", "anchors"], 1), ["anchor-mismatch"]);
}

#[test]
fn a_stale_anchor_or_none_leaves_the_store_unproven() {
    let sandbox = Sandbox::new();
    sandbox.record([context("r", "c1", "first")]);
    let recent = ["--anchor", "anchors", "--max-age", "2h"];
    fs::create_dir(sandbox.path("anchors")).unwrap();
    assert_eq!(verify(&sandbox, &recent, 3), ["no-anchor"]);
    sandbox.run(&["seal", "--anchor", "anchors"]).exits(0);
    assert_eq!(verify(&sandbox, &recent, 0), NONE);
    fs::rename(&anchors(&sandbox)[0], sandbox.path("anchors/old-20200301T120000Z.checkpoint"))
        .unwrap();
    assert_eq!(verify(&sandbox, &recent, 3), ["stale-anchor"]);
    sandbox.run(&["seal", "--anchor", "anchors"]).exits(0);
    assert_eq!(verify(&sandbox, &recent, 0), NONE);
}

#[test]
fn archived_segments_are_checked_for_gaps_and_for_their_end() {
    let sandbox = Sandbox::new();
    let names =
        [12, 11, 10].map(|age| record_in_the_past(&sandbox, age, context("r", "c", "text")));
    sandbox.run(&["rotate"]).exits(0);
    for name in &names {
        for (folder, suffix) in [("logs", "jsonl.zst"), ("seals", "seal")] {
            let bytes = fs::read(sandbox.path(&format!("store/{folder}/{name}.{suffix}"))).unwrap();
            sandbox.write(&format!("archive/{name}.{suffix}"), bytes);
        }
    }
    let logs = names.each_ref().map(|name| format!("archive/{name}.jsonl.zst"));
    let [first, second, third] = logs.each_ref().map(String::as_str);
    let days = names.each_ref().map(|name| name.trim_start_matches("audit-"));

    assert_eq!(verify(&sandbox, &[second], 1), ["missing-content"]);
    assert_eq!(verify(&sandbox, &[second, "--records-only"], 0), NONE);
    assert_eq!(verify(&sandbox, &[first, third, "--records-only"], 1), ["missing"]);
    assert_eq!(
        verify(&sandbox, &[first, second, "--records-only", "--through", days[2]], 3),
        ["ends-early"]
    );
    let whole =
        sandbox.run(&["verify", third, first, second, "--records-only", "--through", days[2]]);
    let said = whole.exits(0).stdout;
    assert!(said.contains(&format!("3 segments, {} to {}", days[0], days[2])), "{said}");
    assert!(said.contains("content was not checked"), "{said}");
}

#[test]
fn acknowledged_damage_is_listed_for_ever_and_covers_no_other() {
    let sandbox = Sandbox::new();
    sandbox.record([context("struck", "c1", "one"), context("struck", "c2", "two")]);
    sandbox.tamper(|lines| lines[0] = lines[0].replace("c1", "c9"));
    let damaged = sandbox.segments().remove(0);
    assert_eq!(sandbox.run(&["seal"]).exits(1).stdout, "");
    sandbox.run(&["seal", "--acknowledge", "disk fault"]).exits(0);
    sandbox.record([context("later", "c3", "three")]);
    let bytes = fs::read_to_string(&damaged).unwrap();
    sandbox.run(&["rotate", "--close", "--compress-after", "0d"]).exits(0);
    assert_eq!(fs::read_to_string(&damaged).unwrap(), bytes);

    let findings = &sandbox.run(&["verify", "--json"]).exits(0).json()["findings"];
    let listed = ["kind", "seq", "acknowledged"].map(|key| &findings[0][key]);
    assert_eq!(json!(listed), json!(["altered", 0, "disk fault"]));
    assert_eq!(["struck", "later"].map(|run| integrity(&sandbox, run)), ["altered", "sealed"]);
    for (old, new) in [("c9", "c8"), ("c2", "c7")] {
        fs::write(&damaged, bytes.replace(&format!("\"{old}\""), &format!("\"{new}\""))).unwrap();
        verify(&sandbox, &[], 1);
    }
}

#[test]
fn acknowledged_damage_expires_with_its_segment() {
    for file in ["logs/NAME.jsonl", "seals/NAME.receipts"] {
        let sandbox = Sandbox::new();
        let name = record_in_the_past(&sandbox, 100, context("r", "c1", "one"));
        record_in_the_past(&sandbox, 99, context("r", "c2", "two"));
        sandbox.write(&format!("store/{}", file.replace("NAME", &name)), "garbage\n");
        sandbox.run(&["rotate", "--keep-for", "30d"]).exits(1);
        sandbox.run(&["seal", "--acknowledge", "disk fault"]).exits(0);
        sandbox.run(&["rotate", "--keep-for", "30d"]).exits(0);
        assert_eq!(sandbox.run(&["verify", "--json"]).exits(0).json()["expired_records"], 2);
    }
}

#[test]
fn acknowledged_receipts_cannot_change_further() {
    let sandbox = Sandbox::new();
    let name = record_in_the_past(&sandbox, 1, context("r", "c1", "one"));
    let file = format!("store/seals/{name}.receipts");
    sandbox.write(&file, "garbage\n");
    sandbox.run(&["seal", "--acknowledge", "disk fault"]).exits(0);
    sandbox
        .write(&file, fs::read_to_string(sandbox.path(&file)).unwrap().replace("garbage", "other"));
    assert_eq!(verify(&sandbox, &[], 1), ["bad-receipt"]);
}

#[test]
fn acknowledging_a_deletion_does_not_make_the_run_whole() {
    let sandbox = Sandbox::new();
    sandbox.record([context("struck", "c1", "one"), context("struck", "c2", "two")]);
    sandbox.tamper(|lines| drop(lines.remove(0)));
    sandbox.run(&["seal", "--acknowledge", "disk fault"]).exits(0);
    assert_eq!(verify(&sandbox, &[], 0), ["missing"]);
    assert_eq!(integrity(&sandbox, "struck"), "altered");
}

#[test]
fn the_last_sentence_says_what_is_still_proved() {
    let mut sandbox = Sandbox::new();
    sandbox.record(["c1", "c2", "c3"].map(|id| context("r", id, "text")));
    sandbox.run(&["seal"]).exits(0);
    sandbox.tamper(|lines| lines[1] = lines[1].replace(r#""id":"c2""#, r#""id":"c9""#));
    let output = sandbox.run(&["verify"]).exits(1).stdout;
    assert!(output.ends_with("still vouches for 2 of the 3 records found.\n"), "{output}");

    sandbox.user = "stranger";
    let output = sandbox.run(&["verify"]).exits(1).stdout;
    assert!(output.ends_with("none of its records is proved.\n"), "{output}");
    assert_eq!(output.matches("unknown-key").count(), 1, "{output}");
}
