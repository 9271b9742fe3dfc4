//! Each kind of finding, and the place that it names.

use std::time::Duration;

use agentaudit::format::hash::Hash;
use agentaudit::format::pack::Node;
use agentaudit::upkeep::anchors::AnchorPlace;
use agentaudit::upkeep::seal::Sealed;
use agentaudit::verify::anchor::Anchor;
use agentaudit::verify::audit::{Options, Report};
use agentaudit::verify::finding::Fault::{self, *};

use crate::rig::{Case, Event, Rig, forged_after, frame, noon_of, segment, tombstone_for};

type Place = (Fault, String, Option<u64>, Option<u64>);

fn places(rig: &Rig, report: Report) -> Vec<Place> {
    let file =
        |path: &std::path::Path| path.strip_prefix(rig.path("")).unwrap().display().to_string();
    report
        .findings
        .iter()
        .map(|found| (found.kind, file(&found.file), found.line, found.seq))
        .collect()
}

fn in_log(kind: Fault, day: u32, line: u64, seq: impl Into<Option<u64>>) -> Place {
    (kind, segment(day).log(), Some(line), seq.into())
}

fn in_file(kind: Fault, file: &str) -> Place {
    (kind, file.into(), None, None)
}

pub fn anchor(rig: &Rig) -> Vec<Anchor> {
    let Sealed::Checkpoint(checkpoint) = rig.seal() else { panic!("refused to seal") };
    let kept = AnchorPlace::parse(&rig.path("anchors")).unwrap().keep(&checkpoint).unwrap();
    Anchor::read_all(kept.as_ref()).unwrap()
}

/// Causes the fault, and returns all that should be found. Day 1 has records 4 to 7.
fn cause<'a>(
    fault: Fault,
    rig: &Rig,
    options: &mut Options<'a>,
    anchors: &'a mut Vec<Anchor>,
) -> Vec<Place> {
    let name = segment(1);
    match fault {
        Altered => {
            rig.edit(1, |lines| lines[1] = lines[1].replace("note b", "note c"));
            vec![in_log(Altered, 1, 2, 5)]
        }
        BrokenLink => {
            rig.edit(1, |lines| lines[1] = forged_after(&lines[0]));
            vec![in_log(BrokenLink, 1, 2, 5)]
        }
        Missing => {
            rig.edit(1, |lines| drop(lines.remove(2)));
            vec![in_log(Missing, 1, 3, 6)]
        }
        Inserted => {
            rig.edit(1, |lines| lines.insert(2, lines[1].clone()));
            vec![in_log(Inserted, 1, 3, None)]
        }
        Reordered => {
            rig.edit(1, |lines| lines.swap(1, 2));
            vec![in_log(Reordered, 1, 3, 5)]
        }
        Malformed => {
            rig.edit(1, |lines| lines.insert(1, "{}".into()));
            vec![in_log(Malformed, 1, 2, None)]
        }
        TreeMismatch => {
            rig.edit(1, |lines| {
                (2..4).for_each(|line| lines[line] = forged_after(&lines[line - 1]))
            });
            vec![in_log(TreeMismatch, 1, 1, 4), in_log(BrokenLink, 1, 4, 7)]
        }
        ForgedTombstone => {
            rig.edit(1, |lines| lines[3] = tombstone_for(&lines[3]));
            vec![in_log(ForgedTombstone, 1, 4, 7)]
        }
        BadSeal => {
            let seal = String::from_utf8(rig.read(&name.seal())).unwrap();
            rig.write(&name.seal(), seal.replace("T12:00", "T11:00"));
            vec![in_file(BadSeal, &name.seal())]
        }
        BadReceipt => {
            rig.write(&name.receipts(), "{}\n");
            vec![in_file(BadReceipt, &name.receipts())]
        }
        DamagedFile => {
            rig.extend(&name.pack(), "stray bytes");
            vec![in_file(DamagedFile, &name.pack())]
        }
        DamagedContent => {
            let (end, hash) = (rig.read(&name.pack()).len(), Hash::of("content a/e6"));
            rig.extend(&name.pack(), frame(end, hash, &[Node::Leaf(b"content a/e7")]));
            vec![in_log(DamagedContent, 1, 3, 6)]
        }
        MissingContent => {
            rig.remove(&name.snapshots());
            (1..=4).map(|line| in_log(MissingContent, 1, line, line + 3)).collect()
        }
        AnchorMismatch => {
            let files = ["head".into(), segment(2).log(), segment(2).pack()];
            let earlier = files.each_ref().map(|file| rig.read(file));
            rig.record(&Event::several("c", 1));
            *anchors = anchor(rig);
            files.iter().zip(earlier).for_each(|(file, bytes)| rig.write(file, bytes));
            rig.remove(&segment(2).checkpoint(13));
            rig.forget_head();
            let file = anchors[0].path.file_name().unwrap().to_str().unwrap();
            options.anchors = Some(anchors);
            vec![in_file(AnchorMismatch, &format!("anchors/{file}"))]
        }
        MissingStore | Excerpt => unreachable!("found only in fleets and bundles"),
        UnknownKey => {
            rig.set_key(2);
            rig.record(&Event::several("c", 1));
            rig.set_key(1);
            vec![in_file(UnknownKey, "head")]
        }
        Unsealed => {
            rig.extend(&segment(2).log(), r#"{"v":1,"seq":12,"#);
            vec![in_file(Unsealed, &segment(2).log())]
        }
        Empty => {
            rig.remove("");
            rig.forget_head();
            drop(rig.writer().lock().unwrap());
            vec![in_file(Empty, "")]
        }
        NoAnchor => {
            options.anchors = Some(&[]);
            vec![in_file(NoAnchor, "")]
        }
        StaleAnchor => {
            *anchors = anchor(rig);
            anchors[0].made_at = Some(noon_of(2));
            (options.anchors, options.max_age) =
                (Some(&anchors[..]), Some(Duration::from_secs(3600)));
            vec![in_file(StaleAnchor, "")]
        }
        EndsEarly => {
            options.through = Some(segment(3).day);
            vec![in_file(EndsEarly, "")]
        }
        OutOfReach => {
            rig.archive("archive", None, Some(crate::rig::days(2))).unwrap();
            rig.beside("archive").remove("");
            vec![in_file(OutOfReach, &segment(0).log())]
        }
    }
}

#[test]
fn each_kind_of_fault_is_found_in_its_place() {
    for fault in Fault::ALL.iter().filter(|fault| ![MissingStore, Excerpt].contains(fault)) {
        let (_case, rig) = (Case(fault.name().into()), Rig::of_three_days());
        let (mut anchors, mut options) = (Vec::new(), Options::default());
        assert_eq!(rig.verify().findings, []);
        let expected = cause(*fault, &rig, &mut options, &mut anchors);
        let report = rig.audit(&options);
        assert_eq!(report.verdict(), fault.verdict());
        assert_eq!(places(&rig, report), expected);
    }
}

#[test]
fn one_fault_hides_no_other() {
    let rig = Rig::of_three_days();
    rig.edit(0, |lines| {
        lines[0] = lines[0].replace("note a", "note c");
        lines[3] = tombstone_for(&lines[3]);
        lines.insert(2, "garbage".into());
    });
    rig.edit(1, |lines| drop(lines.remove(1)));
    rig.extend(&segment(1).pack(), "stray bytes");
    rig.edit(2, |lines| lines.swap(0, 1));
    let expected = [
        in_log(Altered, 0, 1, 0),
        in_log(Malformed, 0, 3, None),
        in_log(ForgedTombstone, 0, 5, 3),
        in_log(Missing, 1, 2, 5),
        in_file(DamagedFile, &segment(1).pack()),
        in_log(Reordered, 2, 2, 8),
    ];
    assert_eq!(places(&rig, rig.verify()), expected);
}

#[test]
fn a_segment_that_is_gone_with_its_seal_leaves_a_gap() {
    for day in [0, 1] {
        let rig = Rig::of_three_days();
        [segment(day).log(), segment(day).seal()].iter().for_each(|file| rig.remove(file));
        let expected = (Missing, segment(day + 1).log(), None, Some(4 * u64::from(day)));
        assert_eq!(places(&rig, rig.verify()), [expected]);
    }
}
