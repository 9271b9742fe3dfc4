use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;

use agentaudit::format::hash::Hash;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, jsonl};

fn column(records: &[Value], key: &str) -> Vec<Value> {
    records.iter().map(|record| record[key].clone()).collect()
}

fn pack_bytes(sandbox: &Sandbox) -> u64 {
    let segment = fs::read_dir(sandbox.path("store/snapshots")).unwrap().next().unwrap().unwrap();
    segment.path().join("content.pack").metadata().unwrap().len()
}

#[test]
fn an_event_cannot_use_the_tools_own_names() {
    let sandbox = Sandbox::new();
    let event =
        r#"{"kind":"erasure","id":"a","id":"b","seq":9,"_seq":8,"refs":[1],"imported":"x"}"#;
    sandbox.pipe(&["record"], event).exits(0);
    let record = &sandbox.stored()[0];
    let kept = ["kind", "_kind", "id", "_id", "seq", "_seq", "__seq", "refs", "_refs", "imported"]
        .map(|key| &record[key]);
    assert_eq!(json!(kept), json!(["event", "erasure", "b", "a", 0, 8, 9, null, [1], null]));
    sandbox.run(&["verify"]).exits(0);
}

#[test]
fn a_file_that_grew_adds_only_what_is_new_in_it() {
    let sandbox = Sandbox::new();
    let version = |text| json!({"kind": "context", "run_id": "r", "id": "c", "content": text});
    let mut events =
        vec![json!({"note": "no ids"}), json!({"note": "no ids"}), version("x"), version("y")];
    sandbox.write("log.jsonl", jsonl(events.clone()));
    assert_eq!(sandbox.run(&["record", "log.jsonl", "--json"]).json()["recorded"], 4);
    events.extend([version("x"), json!({"note": "no ids"})]);
    sandbox.write("elsewhere/log.jsonl", jsonl(events).replace('\n', "\r\n"));
    let totals = sandbox.run(&["record", "elsewhere", "log.jsonl", "--json"]).exits(0).json();
    assert_eq!((&totals["recorded"], &totals["repeats"]), (&json!(2), &json!(8)));
    let runs = column(&sandbox.stored(), "run_id");
    assert_eq!((&runs[0], &runs[4]), (&runs[5], &json!("r")));
}

#[test]
fn files_that_open_alike_are_different_runs() {
    let sandbox = Sandbox::new();
    let system =
        jsonl([json!({"kind": "context", "source_type": "system", "content": "Be brief."})]);
    sandbox.write("monday.jsonl", &system);
    sandbox.write("tuesday.jsonl.zst", zstd::encode_all(system.as_bytes(), 0).unwrap());
    sandbox.run(&["record", "monday.jsonl", "tuesday.jsonl.zst"]).exits(0);
    let runs = column(&sandbox.stored(), "run_id");
    assert!(runs.len() == 2 && runs[0] != runs[1], "{runs:?}");
}

#[test]
fn a_line_that_does_not_parse_is_kept_once_and_named() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log.jsonl",
        b"{\"id\":\"a\"}\n{\"id\":\"caf\xe9\"}\n{\"id\":\"b\"}{\"id\":\"c\"}\n",
    );
    for _ in 0..2 {
        let stderr = sandbox.run(&["record", "log.jsonl"]).exits(1).stderr;
        assert!(stderr.contains("log.jsonl, line 2: not JSON"), "{stderr}");
        assert_eq!(column(&sandbox.stored(), "kind"), ["event", "unparsed", "event", "event"]);
    }
}

#[test]
fn content_is_withheld_by_flag_by_rule_and_by_the_event() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "rules.toml",
        "[record]\nno_content_tools = ['hr_*']\nno_content_uris = ['vault://**']\n",
    );
    let call =
        |id, tool| json!({"kind": "decision", "run_id": "r", "id": id, "action": {"tool": tool}});
    let result =
        |id| json!({"kind": "outcome", "run_id": "r", "decision_id": id, "result": "text"});
    sandbox.record([call("private", "hr_lookup"), call("public", "search")]);
    let events = [
        result("private"),
        result("public"),
        json!({"kind": "context", "uri": "vault://a/b", "content": "text"}),
        json!({"kind": "context", "sensitive": true, "content": "text"}),
    ];
    sandbox.pipe(&["record", "--config", "rules.toml"], jsonl(events)).exits(0);
    sandbox.pipe(&["record", "--no-content"], jsonl([result("public")])).exits(0);
    let kept = |record: &Value| {
        [
            &record["refs"][0]["sha256"],
            &record["withheld"][0]["sha256"],
            &record["withheld"][0]["fingerprint"],
        ]
        .map(Value::is_string)
    };
    let (stored, hashed, fingerprinted) =
        ([true, false, false], [false, true, false], [false, false, true]);
    assert_eq!(
        Vec::from_iter(sandbox.stored()[2..].iter().map(kept)),
        [hashed, stored, hashed, fingerprinted, hashed]
    );
}

#[test]
fn a_growing_history_takes_room_for_its_new_bytes_only() {
    let stored = |steps: u64, calls: usize| {
        let sandbox = Sandbox::new();
        let message = |step: u64| {
            (0..30).map(|i| Hash::of(format!("{step} {i}")).to_string()).collect::<String>()
        };
        let events: Vec<_> = (1..=steps)
            .map(|step| json!({"state": Vec::from_iter((0..step).map(message))}))
            .collect();
        events.chunks(events.len() / calls).for_each(|events| sandbox.record(events.to_vec()));
        pack_bytes(&sandbox)
    };
    let (short, long) = (stored(20, 20), stored(80, 20));
    assert!(long < 5 * short, "four times the steps took {long} bytes, against {short}");
}

#[test]
fn a_snapshot_opens_each_run() {
    let sandbox = Sandbox::new();
    sandbox.write("work/notes.txt", "hello");
    let events = ["a", "b", "a"].map(|run| json!({"run_id": run, "type": "step"}));
    sandbox.pipe(&["record", "--snapshot", "work"], jsonl(events)).exits(0);
    assert_eq!(column(&sandbox.stored(), "type"), ["snapshot", "step", "snapshot", "step", "step"]);
}

#[test]
fn sigterm_commits_what_was_read() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(&["record", "--ack"]).spawn().unwrap();
    let (mut stdin, mut acks) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    stdin.write_all(b"{\"id\":\"whole\"}\n{\"id\":\"ha").unwrap();
    assert!(acks.next().unwrap().unwrap().contains(r#""id":"whole""#));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(column(&sandbox.stored(), "kind"), ["event", "unparsed"]);
}

#[test]
fn a_folder_made_beforehand_keeps_its_groups_access() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("store")).unwrap();
    fs::set_permissions(sandbox.path("store"), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.record([json!({"content": "text"})]);
    for entry in walkdir::WalkDir::new(sandbox.path("store")).min_depth(1) {
        let file = fs::metadata(entry.unwrap().path()).unwrap();
        assert_eq!(file.permissions().mode() & 0o777, if file.is_dir() { 0o750 } else { 0o640 });
    }
}

#[test]
fn what_cannot_be_meant_as_input_or_as_a_store_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.record([json!({})]);
    let compressed = zstd::encode_all(&b"{}"[..], 0).unwrap();
    let refusals = [
        (sandbox.pipe(&["record"], compressed), "stdin is compressed"),
        (sandbox.pipe(&["record"], "{\0}\0"), "UTF-16 without a byte-order mark"),
        (sandbox.run(&["record", sandbox.segments()[0].to_str().unwrap()]), "own log"),
        (sandbox.pipe(&["record", "--store", "."], "{}"), "is a folder of stores"),
    ];
    for (outcome, cause) in refusals {
        let stderr = outcome.exits(2).stderr;
        assert!(stderr.contains(cause) && stderr.contains("hint:"), "{stderr}");
    }
    assert_eq!(sandbox.stored().len(), 1);
}

#[test]
fn a_state_shares_the_text_that_it_quotes() {
    let sandbox = Sandbox::new();
    let line = |i: u8| format!("{} \"é😀\\ {}\n", Hash::of(format!("{i}")), char::from(i % 128));
    let text = String::from_iter((0..=255).map(line));
    let state = json!({"history": [text, "short", {"again": text}]});
    sandbox.record([json!({"result": text})]);
    let before = pack_bytes(&sandbox);
    sandbox.record([json!({"state": state})]);
    assert!(pack_bytes(&sandbox) < before + 400, "{} after {before}", pack_bytes(&sandbox));
    let stored = state.to_string();
    assert_eq!(sandbox.run(&["show", &format!("sha256:{}", Hash::of(&stored))]).stdout, stored);
}

#[test]
fn a_broken_line_is_withheld_only_if_it_says_that_it_is_sensitive() {
    let sandbox = Sandbox::new();
    sandbox
        .pipe(&["record"], "{\"sensitive\": true, \"content\n{\"sensitive\":false, \"content\n")
        .exits(1);
    let has_content = |record: &Value| record["refs"].is_array();
    assert_eq!(Vec::from_iter(sandbox.stored().iter().map(has_content)), [false, true]);
}
