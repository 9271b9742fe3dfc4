//! What the commands find.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use agentaudit::format::checkpoint::RecordProof;

use super::*;

fn report(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.run(&[&["reconstruct", "--json"], args].concat()).exits(0).json()
}

fn listed(report: &Value, list: &str, key: &str) -> String {
    each(report[list].as_array().unwrap(), key).join(" ")
}

fn window(sandbox: &Sandbox, args: &[&str]) -> String {
    listed(&report(sandbox, args), "window", "id")
}

#[test]
fn an_inferred_window_starts_from_the_last_compaction() {
    let compaction = |id, more| with(json!({"kind": "compaction", "run_id": "r", "id": id}), more);
    let sandbox = store_of([
        context("other", "x1", "forked"),
        context("r", "c1", "one"),
        call("r", "d1"),
        outcome("r", "o1", "d1", "two"),
        with(call("r", "sibling"), json!({"context": {"before": "o1"}})),
        with(call("r", "d2"), json!({"context": {"ids": []}})),
        compaction("k1", json!({"content": "summary", "ids": ["c1"]})),
        context("r", "c2", "three"),
        call("r", "d3"),
        compaction("k2", json!({"reason": "rewind", "ids": ["x1", "k1"]})),
        call("r", "d4"),
    ]);
    for (decision, expected) in
        [("d1", "c1"), ("sibling", "c1"), ("d2", "c1 o1"), ("d3", "c1 k1 c2"), ("d4", "x1 k1")]
    {
        assert_eq!(window(&sandbox, &[decision]), expected, "{decision}");
    }
    assert_eq!(report(&sandbox, &["o1"])["id"], "d1");
}

#[test]
fn a_cited_id_is_the_latest_in_the_run_or_the_only_earlier_one() {
    let cites = json!({"context": {"ids": ["doc", "once", "twice", "later"], "sources": [{"uri": "u", "content": "inline"}]}});
    let sandbox = store_of([
        context("a", "once", "shared"),
        context("a", "once", "shared"),
        context("a", "twice", "first"),
        context("b", "twice", "second"),
        context("r", "doc", "old"),
        context("r", "doc", "new"),
        context("r", "doc", "old"),
        with(call("r", "d1"), cites),
        context("r", "later", "too late"),
    ]);
    let report = report(&sandbox, &["d1"]);
    assert_eq!(listed(&report, "window", "origin"), "record record ambiguous missing source");
    let [old, shared, inline] = ["old", "shared", "inline"].map(Hash::of);
    assert_eq!(listed(&report, "window", "sha256"), format!("{old} {shared} - - {inline}"));
}

#[test]
fn a_stream_sent_twice_reads_as_once() {
    let events = [context("r", "c1", "one"), call("r", "d1"), outcome("r", "o1", "d1", "ok")];
    let sandbox = store_of([&events[..], &events[..], &[call("r", "d2")]].concat());
    assert_eq!(listed(&report(&sandbox, &["r"]), "events", "id"), "c1 d1 o1 d2");
    assert_eq!(window(&sandbox, &["d2"]), "c1 o1");
}

#[test]
fn the_window_at_a_moment_goes_by_event_time() {
    let sandbox = incidents();
    for (moment, expected) in [
        ("2026-11-15T02:17:01Z", ""),
        ("2026-11-15T02:17:04Z", "rules task runbook"),
        ("02:17:10", "rules task runbook sizes"),
    ] {
        assert_eq!(window(&sandbox, &["night-1115", "--at", moment]), expected);
    }
}

#[test]
fn stores_merge_by_time_and_each_keeps_its_order() {
    let sandbox = Sandbox::new();
    let first = [at(context("r", "c1", "a"), "01:00:00"), at(call("r", "d1"), "01:00:09")];
    let second = [at(context("r", "c2", "b"), "01:00:05"), at(context("r", "c3", "c"), "00:00:00")];
    for (store, events) in [("fleet/a", first), ("fleet/b", second)] {
        sandbox.pipe(&["record", "--store", store], crate::sandbox::jsonl(events)).exits(0);
    }
    assert_eq!(window(&sandbox, &["d1", "--store", "fleet"]), "c1 c2 c3");
}

#[test]
fn an_exact_id_wins_and_then_a_run() {
    let sandbox = store_of([
        at(call("deploy", "step"), "03:00:00"),
        at(call("deploy-2", "step"), "01:00:00"),
        at(call("deploy-2", "deploy"), "01:00:00"),
        at(call("deploy-2", "dep"), "01:00:00"),
        at(with(call("child", "chore"), json!({"parent_run_id": "deploy"})), "04:00:00"),
    ]);
    let record_hash = sandbox.stored()[3]["hash"].as_str().unwrap()[..10].to_owned();
    for (args, run, id) in [
        (&["deploy"][..], "deploy", None),
        (&["dep"], "deploy-2", Some("dep")),
        (&["ch"], "child", None),
        (&["cho"], "child", Some("chore")),
        (&["last"], "deploy", None),
        (&["st", "--run", "deploy-"], "deploy-2", Some("step")),
        (&[&record_hash], "deploy-2", Some("dep")),
    ] {
        let report = report(&sandbox, args);
        assert_eq!((report["run_id"].as_str(), report["id"].as_str()), (Some(run), id), "{args:?}");
    }
    let ambiguous = sandbox.run(&["reconstruct", "step"]).exits(2).stderr;
    assert_in_order(
        &ambiguous,
        &["step --run deploy ", "step --run deploy-2", "reconstruct step --run deploy`"],
    );
    assert_in_order(
        &sandbox.run(&["show", "step", "--run", "nowhere"]).exits(2).stderr,
        &["no run nowhere"],
    );
}

#[test]
fn an_edited_record_is_marked_and_a_removed_one_is_a_finding() {
    let sandbox = store_of([call("r", "d1"), call("r", "d2"), call("r", "d3")]);
    sandbox.tamper(|lines| lines[1] = lines[1].replace("restart", "destroy"));
    let altered = sandbox.run(&["reconstruct", "d1", "--json"]).exits(1).json();
    assert_eq!((&altered["integrity"], &altered["altered"]), (&json!("altered"), &json!([1])));
    let timeline = sandbox.run(&["reconstruct", "r"]).exits(1).stdout;
    assert_in_order(&timeline, &["ALTERED", "agentaudit verify", "destroy", "ALTERED", "d3"]);
    sandbox.run(&["search", "restart"]).exits(1);

    sandbox.tamper(|lines| _ = lines.remove(1));
    assert_in_order(&sandbox.run(&["reconstruct", "d2"]).exits(1).stderr, &["d2", "altered"]);
}

#[test]
fn lost_content_is_a_finding_and_withheld_content_is_not() {
    let sandbox = store_of([context("r", "c1", "kept")]);
    let withheld = crate::sandbox::jsonl([context("quiet", "c2", "private"), call("quiet", "d2")]);
    sandbox.pipe(&["record", "--no-content"], withheld).exits(0);
    assert_in_order(&sandbox.run(&["show", &address("private")]).exits(2).stderr, &["not kept"]);
    assert_eq!(report(&sandbox, &["d2"])["questions"][1]["missing"], json!(["context.prompt"]));

    fs::remove_dir_all(sandbox.path("store/snapshots")).unwrap();
    assert_in_order(&sandbox.run(&["show", &address("kept")]).exits(1).stderr, &["damaged"]);
    assert_eq!(
        sandbox.run(&["reconstruct", "r", "--json"]).exits(1).json()["integrity"],
        "altered"
    );
}

#[test]
fn without_the_key_the_eighth_question_is_open() {
    let mut sandbox = incidents();
    assert_eq!(report(&sandbox, &["drop"])["unanswered"], json!([]));
    sandbox.user = "stranger";
    let report = report(&sandbox, &["drop"]);
    assert_eq!((&report["integrity"], &report["unanswered"]), (&json!("unproven"), &json!([8])));
    assert_in_order(&sandbox.run(&["reconstruct", "drop"]).stdout, &["unproven", "--key"]);
}

#[test]
fn show_gives_exact_bytes_the_stored_line_and_a_proof() {
    let text = "caf\u{e9}\r\n\x1b[2J\0";
    let sandbox = store_of([context("r", "c1", text), call("r", "d1")]);
    assert_eq!(sandbox.run(&["show", &address(text)[..12]]).exits(0).stdout, text);
    let stored = &sandbox.stored()[1];
    assert_eq!(&sandbox.run(&["show", "d1", "--json"]).json(), stored);
    let proof = RecordProof::parse(&sandbox.run(&["show", "d1", "--proof"]).stdout).unwrap();
    assert!(proof.includes(Hash::from_hex(stored["hash"].as_str().unwrap()).unwrap()));
}

#[test]
fn out_writes_private_files_inside_the_folder_once() {
    let sandbox = store_of([context("r", "../../escape", "the text"), call("r", "d1")]);
    sandbox.run(&["reconstruct", "d1", "--out", "case"]).exits(0);
    let entries = fs::read_dir(sandbox.path("case")).unwrap().map(Result::unwrap);
    let mut files = Vec::from_iter(entries.map(|entry| {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        entry.file_name().into_string().unwrap()
    }));
    files.sort();
    assert_eq!(files, ["0001-window..._.._escape.txt", "SHA256SUMS", "records.jsonl"]);
    let first = sandbox.path("case").join(&files[0]);
    assert_eq!(fs::read_to_string(&first).unwrap(), "the text");

    fs::write(&first, "notes").unwrap();
    sandbox.run(&["reconstruct", "d1", "--out", "case"]).exits(2);
    assert_eq!(fs::read_to_string(first).unwrap(), "notes");
}

#[test]
fn runs_are_newest_first_and_filtered_by_their_own_time() {
    let sandbox = incidents();
    let runs = |args: &[&str]| sandbox.run(&[&["runs", "--json"], args].concat()).exits(0).rows();
    assert_eq!(
        each(&runs(&[]), "run_id"),
        ["night-1115", "night-1114", "pricing-nov", "pricing-oct"]
    );
    let november = runs(&["--since", "2026-11-01", "--until", "2026-11-10"]);
    assert_eq!(
        each(&november, "prompt"),
        ["Refresh the pricing page for the November newsletter."]
    );
    assert_eq!(each(&runs(&["--limit", "1"]), "run_id"), ["night-1115"]);
}

#[test]
fn search_looks_in_records_and_content_but_not_in_the_envelope() {
    let long = format!("{} \u{c9}t\u{e9} \"quoted\"", "padding ".repeat(1000));
    let sandbox = store_of([
        context("a", "c1", "say \"QUOTED\""),
        with(call("a", "d1"), json!({"action": {"tool": "t", "args": {"body": long}}})),
        with(call("b", "d2"), json!({"state": {"note": "\"quoted\""}})),
        with(call("b", "d3"), json!({"metadata": {"note": "\"quoted\""}})),
    ]);
    let found = |args: &[&str]| {
        each(&sandbox.run(&[&["search", "--json"], args].concat()).exits(0).rows(), "id").join(" ")
    };
    assert_eq!(sandbox.run(&["search", "--json"]).rows(), sandbox.stored());
    assert_eq!(found(&["\"quoted\""]), "c1 d1 d2 d3");
    assert_eq!(found(&["\u{e9}T\u{c9}"]), "d1");
    assert_eq!(found(&["quoted", "--kind", "decision", "--limit", "2"]), "d1 d2");
    assert_eq!(found(&["quoted", "--run", "b"]), "d2 d3");
    assert_eq!(found(&["salt"]), "");
}

#[test]
fn what_was_erased_says_so_and_is_no_finding() {
    let sandbox = store_of([
        context("gone", "c1", "one"),
        context("partly", "c2", "two"),
        with(call("partly", "d2"), json!({"metadata": {"customer": "account-4471"}})),
        call("partly", "d3"),
    ]);
    for what in [["--run", "gone"], ["--matching", "account-4471"], ["--content", &address("two")]]
    {
        sandbox.run(&[&["erase", "--reason", "request 17", "--yes"], &what[..]].concat()).exits(0);
    }
    for args in [["reconstruct", "gone"], ["show", &address("two")]] {
        assert_in_order(&sandbox.run(&args).exits(2).stderr, &["was erased on", "request 17"]);
    }
    assert_in_order(
        &sandbox.run(&["reconstruct", "d3"]).exits(0).stdout,
        &["sealed", "part of this run was erased", "c2", "(erased on"],
    );
}
