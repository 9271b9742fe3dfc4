//! `rotate`, `erase` and a change of key.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::sync::Arc;

use agentaudit::format::hash::Hash;
use agentaudit::format::record::Kind;
use agentaudit::json::Json;
use agentaudit::key::Keys;
use agentaudit::store::disk::RealDisk;
use agentaudit::store::draft::{Contents, Draft};
use agentaudit::store::value::Value as Content;
use agentaudit::store::writer::Writer;
use chrono::{Days, Utc};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const ADDRESS: &str = "customer@example.com";

pub fn context(run: &str, id: &str, content: &str) -> Value {
    json!({"kind": "context", "run_id": run, "id": id, "content": content})
}

/// Records as the program would have, so many days ago, and returns the segment's name.
pub fn record_in_the_past(sandbox: &Sandbox, days_ago: u64, event: Value) -> String {
    sandbox.run(&["key"]).exits(0);
    let keys = Keys::read(&sandbox.path(sandbox.user).join(".config/agentaudit/signing.key"));
    let (signer, then) = (keys.unwrap().unwrap().signer, Utc::now() - Days::new(days_ago));
    let mut writer =
        Writer::open(&sandbox.path("store"), Arc::new(RealDisk), signer, None).unwrap();
    writer.clock = Box::new(move || then);
    let Ok(Json::Object(mut fields)) = Json::parse(event.to_string().as_bytes()) else { panic!() };
    let [kind, run, id] = ["kind", "run_id", "id"].map(|key| fields.take_id(key).unwrap());
    let mut contents = Contents::default();
    if let Some(content) = event["content"].as_str() {
        contents.store("/content", Content::new(content.into()), false);
        fields.set("content", Json::Null);
    }
    let draft = Draft::new(Kind::parse(&kind).unwrap(), run, id, contents, fields);
    writer.lock().unwrap().append(&mut [draft]).unwrap();
    format!("audit-{}", then.date_naive())
}

/// Each file of the store, and its bytes.
pub fn files(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(sandbox.path("store")).into_iter().map(Result::unwrap);
    let paths = entries.map(walkdir::DirEntry::into_path).filter(|path| path.is_file());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn holds(sandbox: &Sandbox, text: &str) -> bool {
    let decoded = |bytes: Vec<u8>| zstd::decode_all(&bytes[..]).unwrap_or(bytes);
    files(sandbox)
        .into_values()
        .any(|bytes| String::from_utf8_lossy(&decoded(bytes)).to_lowercase().contains(text))
}

fn rotate(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.run(&[&["rotate", "--json"], args].concat()).exits(0).json()
}

fn step(segment: &str, action: &str) -> Value {
    json!({"segment": segment, "action": action})
}

fn erase(sandbox: &Sandbox, target: [&str; 2]) -> Value {
    sandbox
        .run(&["erase", target[0], target[1], "--reason", "request 17", "--yes", "--json"])
        .exits(0)
        .json()
}

fn counts<const N: usize>(sandbox: &Sandbox, names: [&str; N]) -> [u64; N] {
    let report = sandbox.run(&["verify", "--json"]).exits(0).json();
    names.map(|name| report[name].as_u64().unwrap())
}

/// One record each of 400, 100, 10 and 2 days ago.
fn with_a_past() -> (Sandbox, [String; 4]) {
    let sandbox = Sandbox::new();
    let names = [400, 100, 10, 2].map(|age| {
        record_in_the_past(
            &sandbox,
            age,
            context(&format!("run-{age}"), "c", &format!("seen {age} days ago")),
        )
    });
    (sandbox, names)
}

#[test]
fn by_default_rotate_compresses_and_deletes_nothing() {
    let (sandbox, [oldest, older, old, recent]) = with_a_past();
    let before = sandbox.run(&["reconstruct", "run-400", "--json"]).exits(0).stdout;
    let done = rotate(&sandbox, &[]);
    assert_eq!(done["closed"], recent);
    assert_eq!(done["steps"], json!([oldest, older, old].map(|name| step(&name, "compress"))));
    assert_eq!(counts(&sandbox, ["records", "contents"]), [4, 4]);
    assert_eq!(sandbox.run(&["reconstruct", "run-400", "--json"]).exits(0).stdout, before);
    assert_eq!(sandbox.run(&["rotate"]).exits(0).stdout, "Nothing to do.\n");
}

#[test]
fn the_policy_in_config_toml_is_shown_by_a_dry_run_and_then_carried_out() {
    let (sandbox, [oldest, older, ..]) = with_a_past();
    let policy = "[rotate]\ncompress_after = \"30d\"\ncontent_for = \"90d\"\nkeep_for = \"1y\"\n";
    sandbox.write("recorder/.config/agentaudit/config.toml", policy);
    let (before, planned) = (files(&sandbox), rotate(&sandbox, &["--dry-run"]));
    assert_eq!(files(&sandbox), before);
    let steps =
        [step(&oldest, "drop-segment"), step(&older, "drop-content"), step(&older, "compress")];
    assert_eq!(planned["steps"], json!(steps));
    let overruled = rotate(&sandbox, &["--dry-run", "--keep-for", "2y"]);
    assert_eq!(overruled["steps"][0], step(&oldest, "drop-content"));

    assert_eq!(rotate(&sandbox, &[])["steps"], planned["steps"]);
    assert_eq!(counts(&sandbox, ["expired_records", "expired_contents", "contents"]), [1, 1, 2]);
    let texts = ["run-400", "seen 100", "run-100", "seen 10 "];
    assert_eq!(texts.map(|text| holds(&sandbox, text)), [false, false, true, true]);
}

#[test]
fn a_segment_stays_while_a_window_reaches_into_it() {
    let sandbox = Sandbox::new();
    let decision =
        |run, cites: Value| json!({"kind": "decision", "run_id": run, "id": "d", "context": cites});
    let [second_hop, unused, cited, inferred] = [
        (103, context("a", "c1", "two hops away")),
        (102, context("b", "c2", "never used")),
        (101, context("c", "c3", "cited")),
        (100, context("d", "c4", "in the run")),
    ]
    .map(|(age, event)| record_in_the_past(&sandbox, age, event));
    record_in_the_past(&sandbox, 100, decision("a", json!({"ids": ["c1"]})));
    sandbox.record([decision("elsewhere", json!({"ids": ["c3"]})), decision("d", json!({}))]);
    let done = rotate(&sandbox, &["--keep-for", "30d", "--compress-after", "1y"]);
    assert_eq!(done["steps"], json!([second_hop, unused].map(|name| step(&name, "drop-segment"))));
    assert_eq!(done["still_needed"], json!([cited, inferred]));
    let shown = sandbox.run(&["reconstruct", "d", "--run", "elsewhere", "--json"]).exits(0).json();
    assert_eq!(shown["window"][0]["sha256"], json!(Hash::of("cited")));
}

#[test]
fn rotate_and_erase_lose_nothing_of_live_recorders() {
    let sandbox = Sandbox::new();
    sandbox.record([context("private", "c", ADDRESS)]);
    let (sandbox, mut acknowledged) = (&sandbox, Vec::new());
    std::thread::scope(|scope| {
        let upkeep = scope.spawn(|| {
            for round in 0..4 {
                rotate(sandbox, &["--close", "--compress-after", "0d"]);
                (round == 1).then(|| erase(sandbox, ["--matching", ADDRESS]));
                sandbox.run(&["verify"]).exits(0);
            }
        });
        let mut recorders =
            [(); 2].map(|()| sandbox.command(&["record", "--ack"]).spawn().unwrap());
        let mut acks =
            recorders.each_mut().map(|child| BufReader::new(child.stdout.take().unwrap()).lines());
        while !upkeep.is_finished() {
            let turn = acknowledged.len() % 2;
            let event = context("live", &format!("c{}", acknowledged.len()), "the same every time");
            writeln!(recorders[turn].stdin.as_ref().unwrap(), "{event}").unwrap();
            let ack: Value = serde_json::from_str(&acks[turn].next().unwrap().unwrap()).unwrap();
            acknowledged.push(ack["hash"].clone());
        }
        recorders.iter_mut().for_each(|child| assert!(child.wait().unwrap().success()));
    });
    let run = sandbox.run(&["reconstruct", "live", "--json"]).exits(0).json();
    let stored = run["events"].as_array().unwrap().iter().map(|event| event["hash"].clone());
    assert_eq!((Vec::from_iter(stored), &run["integrity"]), (acknowledged, &json!("sealed")));
    assert_eq!(counts(sandbox, ["erased_contents", "recovered_bytes"]), [1, 0]);
}

#[test]
fn erase_changes_nothing_until_it_is_confirmed() {
    let sandbox = Sandbox::new();
    sandbox
        .record([context("r", "c1", ADDRESS), json!({"run_id": "r", "id": "e1", "to": ADDRESS})]);
    let (before, command) =
        (files(&sandbox), ["erase", "--matching", ADDRESS, "--reason", "request 17"]);
    let preview = "record 0, context c1 of run r: 1 content item\nrecord 1, event e1 of run r: the whole record\n";
    let dry_run = sandbox.run(&[&command[..], &["--dry-run"]].concat()).exits(0);
    assert_eq!(
        dry_run.stdout,
        format!("{preview}Would erase 1 record and 1 content item from 1 segment.\n")
    );
    // Only a person at a terminal can confirm.
    let refused = sandbox.pipe(&command, "yes\n").exits(2);
    assert!(refused.stdout == preview && refused.stderr.contains("--yes"), "{}", refused.stderr);
    assert_eq!(files(&sandbox), before);
}

#[test]
fn erased_text_is_in_no_file_and_earlier_anchors_hold() {
    let sandbox = Sandbox::new();
    record_in_the_past(&sandbox, 10, context("old", "c", &format!("From: {ADDRESS}")));
    rotate(&sandbox, &[]);
    sandbox.record([
        json!({"run_id": ADDRESS, "agent": ADDRESS}),
        json!({"run_id": "r", "state": {"history": [format!("{} \"{ADDRESS}\"", "long\n".repeat(900))]}}),
        context("r", "upper", &ADDRESS.to_uppercase()),
        context("r", "other", "nothing private"),
    ]);
    sandbox.pipe(&["record"], format!("{{broken {ADDRESS}\n")).exits(1);
    sandbox.run(&["seal", "--anchor", "anchors"]).exits(0);
    sandbox
        .run(&["erase", "--matching", ADDRESS, "--reason", &format!("{ADDRESS} asked"), "--yes"])
        .exits(0);
    assert!(!holds(&sandbox, ADDRESS) && holds(&sandbox, "nothing private"));
    let report = sandbox.run(&["verify", "--anchor", "anchors", "--json"]).exits(0).json();
    assert_eq!(
        ["anchors", "erased_records", "erased_contents"].map(|count| &report[count]),
        [1, 1, 4]
    );
    assert_eq!(erase(&sandbox, ["--matching", ADDRESS])["records"], json!([]));
}

#[test]
fn content_that_another_run_cites_stays_and_is_listed() {
    let sandbox = Sandbox::new();
    sandbox.record([
        context("a", "c1", "shared text"),
        context("a", "c2", "own text"),
        context("b", "c3", "shared text"),
    ]);
    let shared = Hash::of("shared text");
    assert_eq!(
        erase(&sandbox, ["--run", "a"])["shared"],
        json!([{"sha256": shared, "run_id": "b"}])
    );
    assert_eq!(["own text", "shared text"].map(|text| holds(&sandbox, text)), [false, true]);
    erase(&sandbox, ["--content", &format!("sha256:{shared:.12}")]);
    assert!(!holds(&sandbox, "shared text"));
    assert_eq!(counts(&sandbox, ["erased_records", "erased_contents"]), [2, 1]);
    assert_eq!(sandbox.run(&["reconstruct", "b", "--json"]).exits(0).json()["integrity"], "sealed");
}

#[test]
fn erase_searches_the_bytes_that_a_crash_left() {
    for target in [["--matching", ADDRESS], ["--run", "private"]] {
        let sandbox = Sandbox::new();
        sandbox.record([context("private", "c", "harmless"), context("other", "c", "stays")]);
        sandbox.tamper(|lines| lines.push(format!(r#"{{"v":1,"seq":2,"to":"{ADDRESS}"#)));
        erase(&sandbox, target);
        assert!(!holds(&sandbox, ADDRESS) && holds(&sandbox, "stays"));
        assert_ne!(counts(&sandbox, ["recovered_bytes"]), [0]);
    }
}

#[test]
fn a_store_outlives_its_key() {
    let mut sandbox = Sandbox::new();
    sandbox.record([context("r", "before", ADDRESS)]);
    sandbox.run(&["seal", "--anchor", "anchors"]).exits(0);
    let old_key = sandbox.run(&["key"]).stdout;
    sandbox.user = "successor";
    assert!(sandbox.run(&["rotate"]).exits(2).stderr.contains("is recorded with the key"));
    let changed = sandbox.pipe(&["record"], context("r", "after", "text").to_string()).exits(0);
    assert!(changed.stderr.contains("new tree"), "{}", changed.stderr);
    let stored = sandbox.stored();
    assert_eq!((&stored[1]["seq"], &stored[1]["prev"]), (&json!(1), &stored[0]["hash"]));

    sandbox.run(&["verify"]).exits(3);
    let refused =
        sandbox.run(&["erase", "--matching", ADDRESS, "--reason", "request 17", "--yes"]).exits(1);
    assert!(
        refused.stderr.contains("trusted_keys") && holds(&sandbox, ADDRESS),
        "{}",
        refused.stderr
    );

    let keys = [old_key, sandbox.run(&["key"]).stdout].map(|key| key.trim().to_owned());
    sandbox.write("successor/.config/agentaudit/config.toml", format!("trusted_keys = {keys:?}"));
    erase(&sandbox, ["--matching", ADDRESS]);
    rotate(&sandbox, &["--close", "--compress-after", "0d"]);
    sandbox.run(&["seal", "--anchor", "anchors"]).exits(0);
    assert_eq!(
        sandbox.run(&["verify", "--anchor", "anchors", "--json"]).exits(0).json()["anchors"],
        2
    );
    assert!(!holds(&sandbox, ADDRESS));
}

#[test]
fn the_index_finds_a_uri_in_plain_and_compressed_segments() {
    use agentaudit::evidence::{Evidence, Field, Integrity, Lookup};
    use agentaudit::verify::{source::Folder, store::Store};

    let sandbox = Sandbox::new();
    let read = |id, uri| json!({"kind": "context", "id": id, "uri": uri});
    sandbox.record([read("old", "wiki://a"), read("other", "wiki://ab")]);
    sandbox.run(&["rotate", "--close", "--compress-after", "0d"]).exits(0);
    sandbox.record([json!({"id": "new", "context": {"sources": [{"uri": "wiki://a"}]}})]);
    sandbox.run(&["rotate", "--close"]).exits(0);

    let trust = agentaudit::key::parse_verifiers(&sandbox.run(&["key"]).stdout).unwrap();
    let folder = std::sync::Arc::new(Folder::new(sandbox.path("store")));
    let evidence = Evidence::new(vec![Store::open(folder, trust.into(), None).unwrap()]).unwrap();
    let found = evidence.find(&[Lookup::Exact(Field::Uri, "wiki://a")]).unwrap();
    assert_eq!(Vec::from_iter(found.records.iter().map(|record| record.id())), ["old", "new"]);
    assert_eq!(found.coverage.integrity, Integrity::Sealed);
}
