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
