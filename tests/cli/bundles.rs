//! `export`, and what someone who has no store can do with a bundle.

use std::fs;
use std::io::Read;

use agentaudit::format::hash::Hash;
use agentaudit::format::note::Signer;
use serde_json::{Value, json};

use crate::lifecycle::{context, record_in_the_past};
use crate::sandbox::{Outcome, Sandbox, jsonl};
use crate::tampering::verify;

type Members = Vec<(String, Vec<u8>)>;

const KEYED: [&str; 3] = ["r.tar", "--key", "recorder.pub"];

fn decision(id: &str, cites: &[&str]) -> Value {
    json!({"kind": "decision", "run_id": "r", "id": id, "context": {"ids": cites}})
}

/// The run `r` spans two segments, one compressed, and cites one record of its neighbour.
fn recorded() -> Sandbox {
    let sandbox = Sandbox::new();
    record_in_the_past(&sandbox, 40, context("r", "c1", "the first page"));
    record_in_the_past(&sandbox, 40, context("neighbour", "x1", "a private letter"));
    sandbox.record([
        context("neighbour", "shared", "the runbook"),
        context("r", "c2", "the second page"),
        context("stranger", "x2", "a private note"),
        decision("d1", &["c1", "c2", "shared"]),
    ]);
    sandbox.run(&["rotate"]).exits(0);
    sandbox.write("recorder.pub", sandbox.run(&["key"]).stdout);
    sandbox
}

/// Exports `r`, and goes on as someone who has only the bundle and the public key.
fn hand_over(mut sandbox: Sandbox, flags: &[&str]) -> Sandbox {
    sandbox.run(&[&["export", "r", "--output", "r.tar"], flags].concat()).exits(0);
    fs::remove_dir_all(sandbox.path("store")).unwrap();
    sandbox.user = "auditor";
    sandbox
}

fn read(sandbox: &Sandbox, args: &[&str]) -> Outcome {
    sandbox.run(&[args, &["--store"], &KEYED].concat())
}

fn unpack(sandbox: &Sandbox) -> Members {
    let mut archive = tar::Archive::new(fs::File::open(sandbox.path("r.tar")).unwrap());
    let member = |mut entry: tar::Entry<_>| {
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    };
    archive.entries().unwrap().map(Result::unwrap).map(member).collect()
}

fn pack(sandbox: &Sandbox, members: &Members) {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        archive.append(&header, &bytes[..]).unwrap();
    }
    sandbox.write("r.tar", archive.into_inner().unwrap());
}

/// Makes the manifest fit the members, under a key of one's own, as anyone can.
fn sign_anew(members: &mut Members) {
    let signer = Signer::new("mallory", &[7; 32]);
    let mut manifest: Value = serde_json::from_slice(&members[0].1).unwrap();
    let hash = |(name, bytes): &(String, Vec<u8>)| (name.clone(), Hash::of(bytes).to_string());
    manifest["files"] = members[2..].iter().map(hash).collect();
    manifest["exported_by"] = signer.verifier().to_string().into();
    members[0].1 = manifest.to_string().into();
    let statement = format!("agentaudit bundle v1\nmanifest {}\n", Hash::of(&members[0].1));
    members[1].1 = signer.sign(&statement).as_str().into();
}

/// The newest segment's member of this name.
fn member<'m>(members: &'m mut Members, name: &str) -> &'m mut Vec<u8> {
    &mut members.iter_mut().rfind(|member| member.0.ends_with(name)).unwrap().1
}

fn edit_lines(members: &mut Members, name: &str, change: impl Fn(&mut Vec<String>)) {
    let (bytes, is_compressed) = (member(members, name), name.ends_with(".zst"));
    let text = if is_compressed { zstd::decode_all(&bytes[..]).unwrap() } else { bytes.clone() };
    let mut lines = String::from_utf8(text).unwrap().lines().map(String::from).collect();
    change(&mut lines);
    let text = String::from_iter(lines.into_iter().map(|line| line + "\n"));
    *bytes =
        if is_compressed { zstd::encode_all(text.as_bytes(), 1).unwrap() } else { text.into() };
}

fn edit_records_and_proofs(members: &mut Members, change: impl Fn(&mut Vec<String>) + Copy) {
    edit_lines(members, "records.jsonl", change);
    edit_lines(members, "proofs.jsonl.zst", change);
}

fn holds(members: &Members, text: &str) -> bool {
    members.iter().any(|(_, bytes)| {
        let decoded = zstd::decode_all(&bytes[..]).unwrap_or(bytes.clone());
        String::from_utf8_lossy(&decoded).contains(text)
    })
}

#[test]
fn a_bundle_reads_as_the_store_did_and_has_nothing_more() {
    let sandbox = recorded();
    let questions = [
        &["reconstruct", "r", "--json"][..],
        &["reconstruct", "d1", "--json"],
        &["search", "page", "--json"],
        &["show", "c1", "--proof"],
        &["show", &format!("sha256:{}", Hash::of("the runbook"))],
    ];
    let before = questions.map(|question| sandbox.run(question).exits(0).stdout);
    let sandbox = hand_over(sandbox, &[]);
    assert_eq!(questions.map(|question| read(&sandbox, question).exits(0).stdout), before);
    let members = unpack(&sandbox);
    assert!(holds(&members, "the runbook"));
    assert!(!["private", "stranger", "\"x1\""].iter().any(|text| holds(&members, text)));
    assert_eq!(
        read(&sandbox, &["reconstruct", "neighbour", "--json"]).json()["integrity"],
        "unproven"
    );

    let said = sandbox.run(&[&["verify"], &KEYED[..]].concat()).exits(0).stdout;
    assert!(said.contains("4 records and 3 content items"), "{said}");
    assert!(said.contains("proves these records, not the absence of others"), "{said}");
    assert_eq!(verify(&sandbox, &["r.tar"], 3), ["unknown-key"; 2]);
}

#[test]
fn without_content_only_hashes_are_handed_over() {
    let sandbox = hand_over(recorded(), &["--no-content"]);
    assert!(!holds(&unpack(&sandbox), "page"));
    assert!(verify(&sandbox, &KEYED, 0).is_empty());
    let said = read(&sandbox, &["reconstruct", "d1"]).exits(0).stdout;
    assert!(said.contains("left out of this bundle") && said.contains("sealed"), "{said}");
    assert!(read(&sandbox, &["inject-scan"]).exits(0).stderr.contains("exported without content"));
}

#[test]
fn content_that_expired_or_was_erased_is_accounted_for() {
    let sandbox = Sandbox::new();
    record_in_the_past(&sandbox, 40, context("r", "old", "the first page"));
    sandbox.record([context("r", "c2", "the second page"), context("gone", "x", "a letter")]);
    let erased = format!("sha256:{}", Hash::of("the second page"));
    sandbox.run(&["erase", "--content", &erased, "--reason", "leaked", "--yes"]).exits(0);
    sandbox.run(&["erase", "--run", "gone", "--reason", "a customer asked", "--yes"]).exits(0);
    sandbox.run(&["rotate", "--content-for", "30d"]).exits(0);
    sandbox.write("recorder.pub", sandbox.run(&["key"]).stdout);
    let sandbox = hand_over(sandbox, &[]);
    let report = sandbox.run(&[&["verify", "--json"], &KEYED[..]].concat()).exits(0).json();
    assert_eq!([&report["expired_contents"], &report["erased_contents"]], [1, 1]);
    assert!(!holds(&unpack(&sandbox), "customer"));
}

#[test]
fn a_run_that_spans_a_fleet_is_one_bundle() {
    let sandbox = Sandbox::new();
    for host in ["a", "b"] {
        let event = jsonl([context("r", host, host)]);
        sandbox.pipe(&["record", "--store", &format!("store/{host}")], event).exits(0);
    }
    sandbox.write("recorder.pub", sandbox.run(&["key"]).stdout);
    let before = sandbox.run(&["reconstruct", "r", "--json"]).stdout;
    let sandbox = hand_over(sandbox, &[]);
    assert_eq!(read(&sandbox, &["reconstruct", "r", "--json"]).exits(0).stdout, before);
    assert!(verify(&sandbox, &KEYED, 0).is_empty());
}

#[test]
fn what_was_moved_to_an_archive_is_exported_from_there_or_not_at_all() {
    let sandbox = recorded();
    sandbox.run(&["rotate", "--archive", "archive", "--content-for", "30d"]).exits(0);
    fs::rename(sandbox.path("archive"), sandbox.path("unmounted")).unwrap();
    let said = sandbox.run(&["export", "r", "--output", "r.tar"]).exits(2).stderr;
    assert!(said.contains("cannot export all") && !sandbox.path("r.tar").exists(), "{said}");
    fs::rename(sandbox.path("unmounted"), sandbox.path("archive")).unwrap();
    let sandbox = hand_over(sandbox, &[]);
    assert!(verify(&sandbox, &KEYED, 0).is_empty() && holds(&unpack(&sandbox), "the first page"));
}

#[test]
fn altered_evidence_is_not_exported_and_no_other_file_is_replaced() {
    let sandbox = recorded();
    sandbox.run(&["export", "r", "--output", "recorder.pub"]).exits(2);
    sandbox.run(&["export", "unknown", "--output", "r.tar"]).exits(2);
    let snapshots = fs::read_dir(sandbox.path("store/snapshots")).unwrap();
    snapshots.for_each(|folder| fs::remove_dir_all(folder.unwrap().path()).unwrap());
    sandbox.run(&["export", "r", "--output", "r.tar"]).exits(1);
    sandbox.tamper(|lines| lines[1] = lines[1].replace(r#""c2""#, r#""c9""#));
    sandbox.run(&["export", "r", "--output", "r.tar", "--no-content"]).exits(1);
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 3, "a home, a store and a key");
}

#[test]
fn changes_are_found_even_under_a_new_manifest() {
    type Change = fn(&mut Members);
    let changes: [(&str, Change); 13] = [
        ("altered", |it| {
            edit_lines(it, "records.jsonl", |all| all[1] = all[1].replace("\"c2\"", "\"c9\""))
        }),
        ("malformed", |it| *member(it, "records.jsonl") = vec![b'\n'; 1 << 20]),
        ("missing", |it| edit_lines(it, "records.jsonl", |lines| drop(lines.pop()))),
        ("tree-mismatch", |it| edit_lines(it, "proofs.jsonl.zst", |lines| lines.swap(0, 1))),
        ("tree-mismatch", |it| {
            let endless = zstd::encode_all(&vec![b' '; 1 << 20][..], 1).unwrap().repeat(20_000);
            *member(it, "proofs.jsonl.zst") = endless;
        }),
        ("reordered", |it| edit_records_and_proofs(it, |lines| lines.swap(0, 1))),
        ("inserted", |it| edit_records_and_proofs(it, |lines| lines.push(lines[0].clone()))),
        ("damaged-content", |it| *member(it, "content.pack").last_mut().unwrap() ^= 1),
        ("missing-content", |it| it.retain(|(name, _)| !name.ends_with("content.pack"))),
        ("bad-seal", |it| it.retain(|(name, _)| !name.ends_with("seal"))),
        ("bad-receipt", |it| {
            it.push((it[2].0.replace("seal", "receipts"), b"\n{".repeat(1 << 20)))
        }),
        ("inserted", |it| it.push(it[2].clone())),
        ("missing", |it| it.truncate(2)),
    ];
    let sandbox = hand_over(recorded(), &[]);
    let original = unpack(&sandbox);
    for (kind, change) in changes {
        let mut members = original.clone();
        change(&mut members);
        sign_anew(&mut members);
        pack(&sandbox, &members);
        let found = verify(&sandbox, &KEYED, 1);
        assert!(found[0] == kind && found.len() <= 101, "{kind}: {found:?}");
        read(&sandbox, &["reconstruct", "r"]).exits(1);
    }
}

#[test]
fn leaving_a_record_out_costs_the_recorders_word_that_none_is() {
    let sandbox = hand_over(recorded(), &[]);
    let verify_json = [&["verify", "--json"], &KEYED[..]].concat();
    let mut members = unpack(&sandbox);
    pack(&sandbox, &members);
    assert_eq!(sandbox.run(&verify_json).exits(0).json()["bundles"][0]["complete"], true);
    edit_records_and_proofs(&mut members, |lines| drop(lines.pop()));
    pack(&sandbox, &members);
    assert_eq!(verify(&sandbox, &KEYED, 1), ["altered"; 2]);
    sign_anew(&mut members);
    pack(&sandbox, &members);
    assert_eq!(sandbox.run(&verify_json).exits(0).json()["bundles"][0]["complete"], false);
    assert_eq!(read(&sandbox, &["reconstruct", "r", "--json"]).json()["integrity"], "unproven");
}

#[test]
fn hostile_names_are_findings_and_never_paths() {
    let sandbox = hand_over(recorded(), &[]);
    let original = unpack(&sandbox);
    let again = original[2].0.replace("store-1", "store-01");
    for name in ["../escaped", "store-1/../../escaped", "\u{1b}[2Jnotes", &again] {
        pack(&sandbox, &[original.clone(), vec![(name.into(), b"text".into())]].concat());
        let said = sandbox.run(&[&["verify"], &KEYED[..]].concat()).exits(1).stdout;
        assert!(said.contains("is no part of a bundle") && !said.contains('\u{1b}'), "{said}");
    }
}

#[test]
fn every_byte_counts() {
    use agentaudit::bundle::Bundle;
    use agentaudit::verify::finding::Verdict;

    let sandbox = Sandbox::new();
    sandbox.record([context("r", "c1", "a page"), context("other", "x", "a letter")]);
    let trust = agentaudit::key::parse_verifiers(&sandbox.run(&["key"]).stdout).unwrap();
    let sandbox = hand_over(sandbox, &[]);
    let (path, original) = (sandbox.path("r.tar"), fs::read(sandbox.path("r.tar")).unwrap());
    let verdict = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        Bundle::open(&path, trust.clone().into()).unwrap().audit(false).unwrap().verdict()
    };
    assert_eq!(verdict(&original), Verdict::Intact);
    assert_eq!(verdict(&original.repeat(2)), Verdict::Tampered);
    for position in (0..original.len()).step_by(7) {
        let mut bytes = original.clone();
        bytes[position] ^= 1 << (position % 5);
        assert_eq!(verdict(&bytes), Verdict::Tampered, "byte {position}");
        assert_eq!(verdict(&original[..position.max(20)]), Verdict::Tampered, "cut at {position}");
    }
}
