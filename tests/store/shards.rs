//! Shards against mixtures of damage. `Rig::audit` compares what they find with one process.

use agentaudit::format::segment::HEAD;
use agentaudit::upkeep::rotate::Policy;
use agentaudit::verify::audit::Options;
use agentaudit::verify::finding::Verdict;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::findings::anchor;
use crate::rig::{COMPRESS, Case, Event, Rig, days, segment};

const DAYS: u32 = 7;

/// Each day has an anchor in its middle. The first days have expired, and the next are compressed.
fn week(run: &str) -> (Rig, Vec<agentaudit::verify::anchor::Anchor>) {
    let (rig, mut anchors) = (Rig::new(), Vec::new());
    for day in 0..DAYS {
        rig.set_day(day);
        rig.record(&Event::several(&format!("{run}{day}"), 2));
        anchors.extend(anchor(&rig));
        rig.record(&Event::several(&format!("late-{day}"), 1));
    }
    rig.rotate(Policy { compress_after: days(3), keep_for: Some(days(5)), ..COMPRESS }).unwrap();
    (rig, anchors)
}

#[test]
fn shards_find_what_one_process_finds() {
    let ((original, anchors), (twin, _)) = (week("a"), week("b"));
    let mut tampered = 0;
    for seed in 0..120 {
        let (_case, rig) = (Case(format!("seed {seed}")), original.copy());
        let mut random = StdRng::seed_from_u64(seed);
        for _ in 0..random.random_range(0..4) {
            let mut files = rig.files();
            files.retain(|file| !file.starts_with("index") && !file.starts_with("anchors"));
            let file = files.choose(&mut random).unwrap().clone();
            let name = segment(random.random_range(0..DAYS)).to_string();
            let of_segment = files.iter().filter(|file| file.contains(&name));
            let from_twin = |file: &String| {
                _ = std::fs::copy(twin.path(file), rig.path(file));
            };
            match random.random_range(0..6) {
                0 => rig.remove(&file),
                1 => of_segment.for_each(|file| rig.remove(file)),
                // Sound in itself and signed by the same key, so only its links give it away.
                2 => of_segment.for_each(from_twin),
                3 => from_twin(&HEAD.into()),
                4 => rig.extend(&file, "more\n"),
                _ => {
                    let mut bytes = rig.read(&file);
                    let position = random.random_range(0..bytes.len());
                    bytes[position] ^= 1;
                    rig.write(&file, bytes);
                }
            }
        }
        let report = rig.audit(&Options { anchors: Some(&anchors), ..Options::default() });
        tampered += u32::from(report.verdict() == Verdict::Tampered);
    }
    assert!((60..110).contains(&tampered), "{tampered}");
}
