//! `rotate --archive` with a folder, and what people are told.

use std::fs;

use serde_json::json;

use crate::sandbox::{Sandbox, jsonl};

const MOVE: [&str; 6] = ["rotate", "--close", "--archive", "archive", "--local-for", "0d"];

fn with_a_run() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "events.jsonl",
        jsonl([json!({ "kind": "context", "run_id": "r1", "id": "c1", "content": "Dear Ada" })]),
    );
    sandbox.run(&["record", "events.jsonl"]).exits(0);
    sandbox
}

#[test]
fn a_dry_run_says_what_a_run_then_does() {
    let sandbox = with_a_run();
    let planned = sandbox.run(&[&MOVE[..], &["--dry-run", "--json"]].concat()).exits(0).json();
    assert!(!sandbox.path("archive").exists());
    let done = sandbox.run(&[&MOVE[..], &["--json"]].concat()).exits(0).json();
    assert_eq!(planned["archived"], done["archived"]);
    assert_eq!([0, 1].map(|step| &done["archived"][step]["action"]), ["copy", "move-segment"]);
    sandbox.run(&["record", "events.jsonl"]).exits(0);
    assert_eq!(sandbox.run(&["search", "Ada", "--json"]).exits(0).rows().len(), 1);
    sandbox.run(&["export", "r1", "--output", "bundle"]).exits(0);
    for store in ["store", "archive", "bundle"] {
        let run = sandbox.run(&["reconstruct", "r1", "--store", store]).exits(0).stdout;
        assert!(run.contains("sealed") && run.contains("Dear Ada"), "{run}");
    }
}

#[test]
fn readers_say_when_the_archive_is_out_of_reach() {
    let sandbox = with_a_run();
    sandbox.run(&MOVE).exits(0);
    fs::rename(sandbox.path("archive"), sandbox.path("unmounted")).unwrap();
    let erase = ["erase", "--reason", "asked", "--yes"];
    for (command, status) in [
        (&["verify"][..], 3),
        (&["reconstruct", "r1"], 2),
        (&["show", "c1"], 2),
        (&["export", "r1", "--output", "bundle"], 2),
        (&["record", "events.jsonl"], 2),
        (&["search", "Ada"], 0),
        (&[&erase[..], &["--matching", "Ada"]].concat(), 1),
        (&[&erase[..], &["--run", "r1"]].concat(), 2),
    ] {
        let outcome = sandbox.run(command).exits(status);
        let said = outcome.stdout + &outcome.stderr;
        assert!(said.contains("was moved to") && !said.contains("there is no"), "{said}");
    }
}

#[test]
fn erase_names_the_copies_that_it_could_not_reach_and_rotate_finishes() {
    let sandbox = with_a_run();
    sandbox.write("config.toml", "[rotate]\narchive = 'archive'");
    sandbox.run(&["rotate", "--close", "--config", "config.toml"]).exits(0);
    fs::rename(sandbox.path("archive"), sandbox.path("unmounted")).unwrap();
    let erased = sandbox.run(&["erase", "--run", "r1", "--reason", "asked", "--yes"]).exits(2);
    assert!(erased.stdout.contains("content.pack: the archive could not"), "{}", erased.stdout);
    fs::rename(sandbox.path("unmounted"), sandbox.path("archive")).unwrap();
    sandbox.run(&["rotate"]).exits(0);
    assert_eq!(sandbox.run(&["verify", "archive", "--json"]).exits(0).json()["erased_records"], 1);
}

#[test]
fn an_archive_can_take_the_place_of_a_lost_store() {
    let sandbox = with_a_run();
    sandbox.run(&MOVE).exits(0);
    fs::rename(sandbox.path("archive"), sandbox.path("restored")).unwrap();
    fs::remove_file(sandbox.path("restored/archive")).unwrap();
    sandbox.pipe(&["record", "--store", "restored"], "{}").exits(0);
    assert_eq!(sandbox.run(&["verify", "restored", "--json"]).exits(0).json()["contents"], 1);
}

#[test]
fn slips_that_would_lose_evidence_are_refused() {
    let sandbox = with_a_run();
    sandbox.run(&["rotate", "--close", "--archive", "archive"]).exits(0);
    sandbox.pipe(&["record", "--store", "other"], "{}").exits(0);
    for (command, reason) in [
        (&["rotate", "--content-for", "0d"][..], "would drop content too"),
        (&["rotate", "--local-for", "0d"], "only what is in an archive"),
        (&["rotate", "--archive", "store/index/x"], "in the store itself"),
        (&["rotate", "--archive", "other"], "holds a store already"),
        (&["rotate", "--archive", "archive", "--store", "other"], "archive of another store"),
        (&["rotate", "--store", "archive"], "is an archive"),
    ] {
        let stderr = sandbox.run(command).exits(2).stderr;
        assert!(stderr.contains(reason), "{stderr}");
    }
    sandbox.run(&["rotate", "--forget-archive", "archive/"]).exits(0);
    sandbox.run(&["rotate", "--content-for", "0d"]).exits(0);
    assert_eq!(sandbox.run(&["verify", "archive", "--json"]).exits(0).json()["contents"], 1);
}

const ERASE: [&str; 6] = ["erase", "--matching", "Ada", "--reason", "asked", "--yes"];

fn copy(sandbox: &Sandbox, from: &str, to: &str) {
    let mut copy = std::process::Command::new("cp");
    assert!(copy.arg("-a").args([from, to].map(|it| sandbox.path(it))).status().unwrap().success());
}

fn record_more(sandbox: &Sandbox, run: &str) {
    sandbox
        .record([json!({ "kind": "context", "run_id": run, "id": "c2", "content": "Dear Bob" })]);
}

#[test]
fn a_planted_label_does_not_excuse_anchors_from_the_day_asked_for() {
    let sandbox = with_a_run();
    sandbox.run(&["rotate", "--close", "--archive", "cut"]).exits(0);
    record_more(&sandbox, "r1");
    sandbox.run(&["seal", "--anchor", "anchors"]).exits(0);
    let today = sandbox.run(&["verify", "--json"]).json()["last_day"].take();
    let verify = ["verify", "cut", "--anchor", "anchors", "--json", "--through"];
    let report = sandbox.run(&[&verify[..], &[today.as_str().unwrap()]].concat()).exits(3).json();
    assert_eq!(report["findings"][0]["kind"], "ends-early");
}

#[test]
fn a_copy_of_the_store_cannot_write_to_its_archive_until_it_is_handed_over() {
    let sandbox = with_a_run();
    sandbox.run(&MOVE).exits(0);
    for (command, name) in [(&["rotate", "--keep-for", "0d"][..], "a"), (&ERASE, "b"), (&MOVE, "c")]
    {
        copy(&sandbox, "store", name);
        let stderr = sandbox.run(&[command, &["--store", name]].concat()).exits(2).stderr;
        assert!(stderr.contains("belongs to a copy of this store"), "{stderr}");
        assert_eq!(sandbox.run(&["verify", "--json"]).exits(0).json()["contents"], 1);
    }
    fs::remove_file(sandbox.path("archive/owner")).unwrap();
    sandbox.run(&[&ERASE[..], &["--store", "b"]].concat()).exits(0);
    assert_eq!(sandbox.run(&["verify", "archive", "--json"]).exits(0).json()["erased_contents"], 1);
    sandbox.run(&MOVE).exits(2);
}

#[test]
fn a_run_from_an_archive_does_not_pass_for_all_of_it() {
    let sandbox = with_a_run();
    sandbox.run(&MOVE).exits(0);
    record_more(&sandbox, "r1");
    for (store, is_whole) in [("store", true), ("archive", false)] {
        let run = sandbox.run(&["reconstruct", "r1", "--store", store]).exits(0).stdout;
        assert_eq!(run.contains("may be in the live store"), !is_whole, "{run}");
        sandbox.run(&["export", "r1", "--output", "bundle", "--store", store]).exits(0);
        let report = sandbox.run(&["verify", "bundle", "--json"]).exits(0).json();
        assert_eq!(report["bundles"][0]["complete"], is_whole);
    }
}

#[test]
fn a_restored_store_can_forget_the_archive_that_it_came_from() {
    for store in ["restored", "archive"] {
        let sandbox = with_a_run();
        sandbox.run(&["rotate", "--close", "--archive", "archive"]).exits(0);
        sandbox.record([json!({ "kind": "event", "run_id": "without-content" })]);
        sandbox.run(&MOVE).exits(0);
        fs::rename(sandbox.path("archive"), sandbox.path(store)).unwrap();
        fs::remove_file(sandbox.path(store).join("archive")).unwrap();
        for command in [&["rotate", "--forget-archive", "archive"][..], &ERASE, &["verify"]] {
            sandbox.run(&[command, &["--store", store]].concat()).exits(0);
        }
    }
}

#[test]
fn upkeep_goes_on_once_the_loss_of_an_archive_is_on_the_record() {
    for (moved, next) in
        [("--local-for", "archive"), ("--local-for", "new"), ("--content-for", "new")]
    {
        let sandbox = with_a_run();
        sandbox.run(&["rotate", "--close", "--archive", "archive", moved, "0d"]).exits(0);
        record_more(&sandbox, "r2");
        fs::remove_dir_all(sandbox.path("archive")).unwrap();
        let forget = ["rotate", "--forget-archive", "archive"];
        assert!(sandbox.run(&forget).exits(2).stderr.contains("--acknowledge"));
        sandbox.run(&["seal", "--acknowledge", "disk died"]).exits(0);
        sandbox.run(&forget).exits(0);
        sandbox.run(&["erase", "--run", "r2", "--reason", "asked", "--yes"]).exits(0);
        sandbox.run(&["rotate", "--close", "--archive", next, "--local-for", "0d"]).exits(0);
        for store in ["store", next] {
            let report = sandbox.run(&["verify", store, "--json"]).exits(0).json();
            assert_eq!(report["findings"][0]["acknowledged"], "disk died");
            let run = sandbox.run(&["reconstruct", "r1", "--store", store]);
            assert!(!run.stdout.contains("sealed"), "{}", run.stdout);
        }
        sandbox.run(&["rotate", "--keep-for", "0d"]).exits(0);
        assert_eq!(sandbox.run(&["verify", "--json"]).exits(0).json()["findings"], json!([]));
    }
}

#[test]
fn an_address_does_not_depend_on_the_folder_it_was_given_from() {
    let sandbox = with_a_run();
    fs::create_dir(sandbox.path("work")).unwrap();
    sandbox.run(&["rotate", "--close", "--archive", "work/../kept", "--local-for", "0d"]).exits(0);
    fs::remove_dir(sandbox.path("work")).unwrap();
    assert_eq!(sandbox.run(&["verify", "--json"]).exits(0).json()["contents"], 1);
}

#[test]
fn a_folder_with_files_of_an_archives_names_is_not_taken_over() {
    let sandbox = with_a_run();
    for (file, folder) in [("head", "a"), ("owner", "b"), ("logs/app.log", "c"), ("index", "d")] {
        sandbox.write(&format!("{folder}/{file}"), "mine");
        let stderr = sandbox.run(&["rotate", "--close", "--archive", folder]).exits(2).stderr;
        assert!(stderr.contains("would overwrite"), "{stderr}");
        assert_eq!(fs::read_dir(sandbox.path(folder)).unwrap().count(), 1);
    }
}
