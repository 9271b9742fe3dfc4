//! Stores altered by someone who can write their files, but has no trusted key.

use std::fs;

use agentaudit::evidence::{Content, Found, Integrity};
use agentaudit::format::hash::Hash;
use agentaudit::format::pack::Node;
use agentaudit::format::receipt::Statement;
use agentaudit::format::seal::Seal;
use agentaudit::format::segment::{HEAD, INDEX};
use agentaudit::upkeep::rotate::Policy;
use agentaudit::upkeep::seal::Sealed;
use agentaudit::upkeep::target::Target;
use agentaudit::verify::finding::Verdict::{Intact, Tampered, Unproven};

use crate::rig::{
    COMPRESS, Case, Event, KEEP, Rig, days, envelope, forged_after, frame, segment, signer,
    tombstone_for,
};

const RUN_A: [&str; 6] = ["e0", "e2", "e4", "e6", "e8", "e10"];

fn ids(found: &Found) -> Vec<&str> {
    found.records.iter().map(|record| record.id()).collect()
}

fn run_ids(rig: &Rig) -> Vec<String> {
    rig.evidence().runs().unwrap().0.iter().map(|run| run.run_id.to_string()).collect()
}

#[track_caller]
fn assert_run_a_is_sealed_and_whole(rig: &Rig) {
    let (evidence, found) = (rig.evidence(), rig.run("a"));
    assert_eq!(
        (ids(&found), found.coverage.integrity),
        (RUN_A.into(), Integrity::Sealed),
        "{:?}",
        found.coverage
    );
    for record in &found.records {
        let content = evidence.content(record, &record.refs[0]).unwrap();
        let expected = format!("content a/{}", record.id());
        assert!(
            matches!(&content, Content::Present(bytes) if *bytes == expected.as_bytes()),
            "{content:?}"
        );
    }
}

fn copy_of_index(rig: &Rig) -> Vec<(String, Vec<u8>)> {
    let files = rig.files().into_iter().filter(|file| file.starts_with(INDEX));
    files.map(|file| (file.clone(), rig.read(&file))).collect()
}

#[test]
fn a_forged_tail_is_never_adopted() {
    let rig = Rig::of_three_days();
    rig.edit(2, |lines| lines.push(forged_after(&lines[3])));
    rig.assert_verdict(Unproven);
    assert_eq!(ids(&rig.run("a")), RUN_A);
    assert!(matches!(rig.seal(), Sealed::Checkpoint(_)));
    assert_run_a_is_sealed_and_whole(&rig);
    assert!(rig.verify().counts.recovered_bytes > 0);

    rig.edit(0, |lines| lines.push(forged_after(&lines[3])));
    rig.assert_verdict(Tampered);
    assert!(
        rig.run("a")
            .records
            .iter()
            .all(|record| record.id() != "forged" || record.integrity() == Integrity::Altered)
    );
}

#[test]
fn a_forged_tail_under_a_head_of_another_key_is_never_vouched_for() {
    let rig = Rig::of_three_days();
    let mut extent = Seal::parse(&rig.read(HEAD)).unwrap().extent;
    rig.edit(2, |lines| {
        lines.push(forged_after(&lines[3]));
        (extent.end.seq, extent.end.chain) = (13, envelope(&lines[4]).hash);
    });
    extent.end.frontier.extend(&[extent.end.chain]);
    extent.open.as_mut().unwrap().log = rig.read(&segment(2).log()).len() as u64;
    rig.write(HEAD, Seal::sign(extent, &signer(99)).to_bytes());
    rig.record(&Event::several("c", 1));
    _ = rig.seal();
    assert_ne!(rig.rotate(Policy { close: true, ..COMPRESS }).unwrap(), []);
    rig.assert_verdict(Unproven);
    let found = rig.run("a");
    let last = found.records.last().unwrap();
    assert_eq!((last.id(), last.integrity()), ("forged", Integrity::Unproven));
}

#[test]
fn a_forged_tombstone_shows_with_and_without_an_index() {
    for (day, indexed) in [(0, true), (0, false), (2, false)] {
        let (_case, rig) = (Case(format!("day {day}, indexed: {indexed}")), Rig::of_three_days());
        assert_eq!(rig.path(&segment(day).index(0)).exists(), day == 0);
        // A real erasure in the same segment is no licence for another.
        rig.erase(&Target::matching("note b/e1\"").unwrap()).unwrap();
        rig.edit(day, |lines| lines[2] = tombstone_for(&lines[2]));
        if !indexed {
            rig.remove(INDEX);
        }
        assert_eq!(rig.run("a").coverage.integrity, Integrity::Altered);
        rig.record(&Event::several("c", 1));
        assert_ne!(rig.rotate(Policy { close: true, ..COMPRESS }).unwrap(), []);
        assert_eq!(rig.run("a").coverage.integrity, Integrity::Altered);
        rig.assert_verdict(Tampered);
    }
}

#[test]
fn a_receipt_signed_by_another_key_accounts_for_nothing() {
    let (rig, own) = (Rig::of_three_days(), Rig::new());
    let end = Seal::parse(&rig.read(&segment(0).seal())).unwrap().extent.end.chain;
    own.set_key(99);
    own.writer()
        .lock()
        .unwrap()
        .state(segment(0), &Statement::Retention { end, records_too: true })
        .unwrap();
    rig.write(&segment(0).receipts(), own.read(&segment(0).receipts()));
    assert_ne!(rig.verify().verdict(), Intact);
    assert_ne!(rig.run("a").coverage.integrity, Integrity::Sealed);
    rig.rotate(KEEP).unwrap();
    assert_ne!(rig.erase(&Target::matching("note a/e0").unwrap()).unwrap(), []);
    rig.remove(&segment(0).receipts());
    assert_run_a_is_sealed_and_whole(&rig);
}

#[test]
fn an_erasure_in_another_store_of_the_same_key_accounts_for_nothing() {
    let (rig, other) = (Rig::of_three_days(), Rig::of_three_days());
    other.erase(&Target::Content(Hash::of("content a/e0"))).unwrap();
    for file in [segment(0).receipts(), segment(0).pack()] {
        rig.write(&file, other.read(&file));
    }
    rig.assert_verdict(Tampered);
}

#[test]
fn an_old_head_is_not_carried_on_from() {
    for cut_log in [false, true] {
        let rig = Rig::of_three_days();
        let (head, log) = (rig.read(HEAD), rig.read(&segment(2).log()));
        rig.record(&Event::several("c", 2));
        rig.write(HEAD, head);
        if cut_log {
            rig.write(&segment(2).log(), log);
        }
        rig.assert_verdict(Tampered);
        assert_eq!(rig.run("c").coverage.integrity, Integrity::Altered);
        assert!(rig.record(&Event::several("d", 1))[0].seq > 14);
        rig.assert_verdict(if cut_log { Tampered } else { Intact });
        let found = rig.run("c");
        let expected = if cut_log { (0, Integrity::Altered) } else { (2, Integrity::Sealed) };
        assert_eq!((found.records.len(), found.coverage.integrity), expected);
    }
}

#[test]
fn an_old_head_shows_against_a_kept_checkpoint_on_any_machine() {
    let rig = Rig::of_three_days();
    let head = rig.read(HEAD);
    rig.record(&Event::several("c", 2));
    _ = rig.seal();
    rig.write(HEAD, head);
    rig.forget_head();
    rig.assert_verdict(Unproven);
    rig.record(&Event::several("d", 3));
    rig.assert_verdict(Tampered);
}

#[test]
fn a_store_put_back_to_before_a_change_of_key_is_not_sealed() {
    let rig = Rig::of_three_days();
    let (head, files) = (rig.read(HEAD), rig.files());
    rig.set_key(2);
    rig.set_day(3);
    rig.record(&[Event::new("a", "e12")]);
    rig.files().iter().filter(|file| !files.contains(file)).for_each(|file| rig.remove(file));
    rig.write(HEAD, head);
    rig.assert_verdict(Tampered);
    assert_eq!(rig.run("a").coverage.integrity, Integrity::Altered);
}

#[test]
fn a_segment_renamed_to_an_old_date_does_not_expire() {
    for with_seal in [false, true] {
        let rig = Rig::of_three_days();
        let rename = |file: String| {
            fs::rename(rig.path(&file), rig.path(&file.replace("2020", "2010"))).unwrap();
        };
        [segment(1).log(), segment(1).snapshots()].into_iter().for_each(rename);
        with_seal.then(|| rename(segment(1).seal()));
        let policy = Policy { content_for: Some(days(30)), keep_for: Some(days(60)), ..KEEP };
        assert_ne!(rig.rotate(policy).unwrap(), []);
        assert_eq!(["note a/e4", "content a/e4"].map(|text| rig.files_holding(text).len()), [1, 1]);
        rig.assert_verdict(Tampered);
        assert_eq!(rig.run("a").coverage.integrity, Integrity::Altered);
    }
}

#[test]
fn no_change_to_the_index_hides_a_record() {
    let (rig, file) = (Rig::of_three_days(), segment(0).index(0));
    let index = rig.read(&file);
    let body = 4 + u32::from_le_bytes(*index.first_chunk().unwrap()) as usize;
    // An entry is 12 bytes, so this takes out, and then blanks, each of them in turn.
    for start in (body + 8..index.len() - 12).step_by(12) {
        for replacement in [&[][..], &[0; 12]] {
            rig.write(&file, [&index[..start], replacement, &index[start + 12..]].concat());
            assert_run_a_is_sealed_and_whole(&rig);
            assert_eq!(run_ids(&rig), ["a", "b"]);
        }
    }
}

#[test]
fn the_index_of_another_store_changes_no_answer() {
    for key in [1, 99] {
        let (rig, other) = (Rig::of_three_days(), Rig::new());
        other.set_key(key);
        for day in 0..3 {
            other.set_day(day);
            other.record(&Event::several(&format!("other-{day}"), 4));
        }
        for (file, bytes) in copy_of_index(&other) {
            let _case = Case(format!("key {key}, up to {file}"));
            rig.write(&file, bytes);
            assert_run_a_is_sealed_and_whole(&rig);
            assert_eq!(run_ids(&rig), ["a", "b"]);
        }
        rig.record(&[Event::new("other-2", "e0")]);
        rig.assert_verdict(Intact);
    }
}

#[test]
fn the_index_of_another_store_hides_no_deletion() {
    let (rig, other) = (Rig::of_three_days(), Rig::new());
    other.record(&Event::several("other", 3));
    other.rotate(Policy { close: true, ..KEEP }).unwrap();
    rig.write(&segment(0).index(0), other.read(&segment(0).index(0)));
    rig.edit(0, |lines| drop(lines.remove(0)));
    assert_eq!(rig.run("a").coverage.integrity, Integrity::Altered);
}

#[test]
fn a_run_that_lost_all_it_had_in_a_segment_stays_altered_once_that_is_acknowledged() {
    let rig = Rig::of_three_days();
    rig.edit(1, |lines| lines.retain(|line| line.contains("note b")));
    assert_ne!(rig.upkeep().acknowledge("disk fault", None).unwrap(), []);
    rig.assert_verdict(Intact);
    assert_eq!(rig.run("a").coverage.integrity, Integrity::Altered);
}

#[test]
fn an_index_from_before_a_removal_brings_nothing_back() {
    let erase = |rig: &Rig| rig.erase(&Target::Run("gone".into()));
    let expire = |rig: &Rig| rig.rotate(Policy { keep_for: Some(days(1)), ..KEEP });
    for remove in [erase, expire] {
        let rig = Rig::new();
        rig.record(&Event::several("gone", 2));
        rig.set_day(1);
        rig.record(&Event::several("stays", 2));
        let index = copy_of_index(&rig);
        assert_eq!(remove(&rig).unwrap(), []);
        index.into_iter().for_each(|(file, bytes)| rig.write(&file, bytes));
        assert_eq!((rig.run("gone").records.len(), run_ids(&rig)), (0, vec!["stays".into()]));
        rig.rotate(KEEP).unwrap();
        assert_eq!(rig.files_holding("gone"), [""; 0]);
    }
}

#[test]
fn a_planted_frame_cannot_stand_for_content_that_is_recorded_later() {
    let (rig, pack) = (Rig::of_three_days(), segment(2).pack());
    let planted = frame(rig.read(&pack).len(), Hash::of("content c/e0"), &[Node::Leaf(b"a lie")]);
    rig.extend(&pack, planted);
    rig.assert_verdict(Unproven);
    rig.record(&Event::several("c", 1));
    let record = &rig.run("c").records[0];
    let content = rig.evidence().content(record, &record.refs[0]).unwrap();
    assert!(matches!(content, Content::Present(bytes) if bytes == b"content c/e0"));
    assert_eq!(rig.files_holding("a lie"), [""; 0]);
}

#[test]
fn a_frame_planted_in_a_closed_segment_shows() {
    for stands_for in ["content a/e0", "a lie"] {
        let (rig, pack) = (Rig::of_three_days(), segment(0).pack());
        rig.extend(
            &pack,
            frame(rig.read(&pack).len(), Hash::of(stands_for), &[Node::Leaf(b"a lie")]),
        );
        rig.assert_verdict(Tampered);
        rig.remove(INDEX);
        let record = &rig.run("a").records[0];
        let content = rig.evidence().content(record, &record.refs[0]).unwrap();
        assert!(!matches!(content, Content::Present(bytes) if bytes == b"a lie"));
        assert_ne!(rig.erase(&Target::matching("a lie").unwrap()).unwrap(), []);
    }
}
