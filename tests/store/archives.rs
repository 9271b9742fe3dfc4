//! Archives in a folder: what reaches them, and what a store knows without them.

use std::fs;
use std::time::Duration;

use agentaudit::evidence::{Content, Integrity};
use agentaudit::upkeep::rotate::Policy;
use agentaudit::upkeep::target::Target;
use agentaudit::verify::audit::Options;
use agentaudit::verify::finding::{Fault, Finding, Verdict};

use crate::findings::anchor;
use crate::rig::{COMPRESS, Event, KEEP, Rig, days, segment};

pub const NOW: Option<Duration> = Some(Duration::ZERO);

fn kinds(findings: &[Finding]) -> Vec<Fault> {
    let mut kinds = Vec::from_iter(findings.iter().map(|finding| finding.kind));
    kinds.dedup();
    kinds
}

fn moved() -> Rig {
    let rig = Rig::of_three_days();
    assert_eq!(rig.archive("archive", None, NOW).unwrap(), []);
    rig
}

#[test]
fn the_store_and_its_archive_each_read_as_before() {
    let rig = moved();
    assert_eq!(rig.files_holding("a/e0"), [""; 0]);
    assert_eq!((rig.verify().findings, rig.run("a").records.len()), (vec![], 6));
    let archive = rig.beside("archive");
    assert_eq!((archive.verify().findings, archive.run("a").records.len()), (vec![], 4));
    let before = (rig.read("head"), archive.files());
    assert_eq!(rig.archive("archive", None, NOW).unwrap(), []);
    assert_eq!((rig.read("head"), archive.files()), before);
}

#[test]
fn ages_decide_what_stays_in_the_store() {
    let rig = Rig::of_three_days();
    rig.set_day(3);
    rig.archive("archive", Some(days(2)), Some(days(3))).unwrap();
    let has = |file: String| rig.path(&file).exists();
    assert_eq!([0, 1, 2].map(|day| has(segment(day).compressed_log())), [false, true, true]);
    assert_eq!([0, 1, 2].map(|day| has(segment(day).pack())), [false, false, true]);
    let counts = rig.verify().counts;
    assert_eq!((counts.contents, counts.expired_contents), (12, 0));
}

#[test]
fn without_its_archive_a_store_is_unproven_where_that_matters() {
    let rig = Rig::of_three_days();
    rig.record(&Event::several("recent", 1));
    rig.archive("archive", NOW, Some(days(2))).unwrap();
    fs::rename(rig.beside("archive").path(""), rig.beside("elsewhere").path("")).unwrap();
    assert_eq!(kinds(&rig.verify().findings), [Fault::OutOfReach]);
    assert_eq!(rig.run("recent").coverage.integrity, Integrity::Sealed);
    assert_eq!(rig.evidence().runs().unwrap().1.integrity, Integrity::Sealed);
    let (run, evidence) = (rig.run("a"), rig.evidence());
    assert_eq!((run.records.len(), run.coverage.integrity), (4, Integrity::Unproven));
    let content = evidence.content(&run.records[0], &run.records[0].refs[0]).unwrap();
    assert!(matches!(content, Content::Lost(_)));
    assert_eq!(content.coverage().integrity, Integrity::Unproven);

    let obstacles = rig.upkeep().plan_erasure(&Target::matching("content b/e5").unwrap(), "asked");
    assert_eq!(obstacles.unwrap().plan.obstacles.len(), 2);
    assert!(rig.rotate(Policy { keep_for: Some(days(1)), ..KEEP }).is_err());
    assert!(rig.archive("archive", None, None).is_err());

    assert_eq!(rig.archive("elsewhere", None, None).unwrap(), []);
    assert_eq!(rig.verify().findings, []);
}

#[test]
fn a_file_taken_from_an_archive_that_is_there_is_tampering() {
    for file in [segment(1).compressed_log(), segment(1).pack()] {
        let rig = moved();
        rig.beside("archive").remove(&file);
        rig.assert_verdict(Verdict::Tampered);
        rig.beside("archive").assert_verdict(Verdict::Tampered);
    }
}

fn flip_a_byte(rig: &Rig, file: &str) {
    let mut bytes = rig.read(file);
    *bytes.last_mut().unwrap() ^= 1;
    rig.write(file, bytes);
}

#[test]
fn nothing_is_freed_for_a_damaged_copy() {
    let rig = Rig::of_three_days();
    rig.archive("archive", None, None).unwrap();
    flip_a_byte(&rig.beside("archive"), &segment(0).pack());
    assert_ne!(rig.archive("archive", None, NOW).unwrap(), []);
    assert_eq!([0, 1].map(|day| rig.path(&segment(day).pack()).exists()), [true, false]);
    rig.beside("archive").remove(&segment(0).pack());
    assert_eq!(rig.archive("archive", None, NOW).unwrap(), []);
    assert_eq!(rig.verify().findings, []);
}

#[test]
fn damage_in_the_store_never_replaces_a_sound_copy() {
    let rig = Rig::of_three_days();
    rig.archive("archive", None, None).unwrap();
    rig.remove(&segment(0).compressed_log());
    rig.extend(&segment(1).pack(), "more");
    assert_ne!(rig.archive("archive", None, NOW).unwrap(), []);
    rig.upkeep().acknowledge("disk fault", None).unwrap();
    rig.archive("archive", None, NOW).unwrap();
    assert_eq!(rig.beside("archive").verify().findings, []);
    assert!(rig.path(&segment(1).pack()).exists());
}

#[test]
fn damage_is_archived_as_it_is_once_it_is_acknowledged() {
    let rig = Rig::of_three_days();
    rig.edit(0, |lines| lines[1] = lines[1].replace("note b", "note x"));
    assert_eq!(kinds(&rig.archive("archive", None, None).unwrap()), [Fault::Altered]);
    assert_eq!(rig.beside("archive").run("a").records.len(), 2);
    rig.upkeep().acknowledge("disk fault", None).unwrap();
    rig.archive("archive", None, None).unwrap();
    rig.beside("archive").assert_verdict(Verdict::Intact);
    assert_eq!(rig.beside("archive").files_holding("note x"), [segment(0).log()]);
}

#[test]
fn a_store_that_was_rolled_back_cannot_rewrite_its_archive() {
    let rig = Rig::of_three_days();
    let earlier = rig.copy();
    rig.record(&Event::several("regretted", 1));
    rig.set_day(3);
    rig.archive("archive", None, None).unwrap();
    earlier.set_day(3);
    rig.beside("archive").remove("owner");
    let address = rig.beside("archive").path("");
    let findings = earlier.archive(address.to_str().unwrap(), None, NOW).unwrap();
    assert_eq!(kinds(&findings), [Fault::AnchorMismatch]);
    assert_eq!(rig.beside("archive").run("regretted").records.len(), 1);
}

#[test]
fn an_anchor_beyond_an_archives_end_is_no_tampering() {
    let rig = moved();
    let anchors = anchor(&rig);
    let mut options = Options { anchors: Some(&anchors), ..Options::default() };
    assert_eq!(kinds(&rig.beside("archive").audit(&options).findings), [Fault::EndsEarly]);
    options.through = Some(segment(1).day);
    let report = rig.beside("archive").audit(&options);
    assert_eq!(report.findings, []);
    assert!(report.notes[0].contains("is an archive, and 1 later anchor lies beyond its end"));
    options.through = Some(segment(2).day);
    assert_eq!(kinds(&rig.beside("archive").audit(&options).findings), [Fault::EndsEarly]);
}

#[test]
fn erasure_and_retention_reach_every_archive_until_it_is_forgotten() {
    let rig = Rig::of_three_days();
    rig.archive("forgotten", None, None).unwrap();
    rig.archive("first", None, NOW).unwrap();
    let forget = |name| rig.upkeep().forget(&rig.beside(name).path(""));
    forget("forgotten").unwrap();
    forget("first").unwrap_err();
    rig.archive("second", None, NOW).unwrap();
    assert_eq!(rig.erase(&Target::Run("a".into())).unwrap(), []);
    assert_eq!(rig.rotate(Policy { keep_for: Some(days(2)), ..COMPRESS }).unwrap(), []);
    for place in [&rig, &rig.beside("first"), &rig.beside("second")] {
        assert_eq!([place.files_holding(" a/e"), place.files_holding(" b/e1\"")], [[""; 0]; 2]);
        assert_eq!(place.verify().findings, []);
        assert_eq!(place.run("b").records[0].id(), "e5");
    }
    assert!(!rig.path(&segment(1).pack()).exists());
    assert_eq!(rig.beside("forgotten").run("a").records.len(), 4);
}

#[test]
fn an_archive_outlives_a_change_of_key() {
    let rig = moved();
    rig.set_key(2);
    rig.record(&Event::several("later", 1));
    rig.set_day(3);
    assert_eq!(rig.archive("archive", None, NOW).unwrap(), []);
    assert_eq!(rig.verify().findings, []);
    assert_eq!(rig.beside("archive").verify().findings, []);
}
