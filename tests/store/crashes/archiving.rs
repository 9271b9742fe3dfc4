//! The same, for commands that write to an archive on the same disk.

use super::*;
use crate::archives::NOW;

/// Whatever stopped the last command, and after the next has finished.
fn crash_with_archive<T: std::fmt::Debug>(
    trial: &Trial,
    job: impl Fn(&Rig) -> Result<Vec<T>>,
    assert_done: impl Fn(&Rig, &Rig),
) {
    let archive = trial.rig.beside("archive");
    let checked_job = |rig: &Rig| {
        if archive.path("").exists() {
            let report = archive.verify();
            assert_ne!(report.verdict(), Verdict::Tampered, "{:#?}", report.findings);
        }
        job(rig)
    };
    trial.crash_upkeep(checked_job, |rig| {
        archive.assert_verdict(Verdict::Intact);
        assert_done(rig, &archive);
    });
}

fn with_a_secret() -> Trial {
    let trial = with_two_records();
    trial.rig.record(&[secret_note("e0"), secret_content("e1")]);
    trial.rig.rotate(Policy { close: true, ..COMPRESS }).unwrap();
    next_day(&trial.rig);
    trial
}

fn assert_secret_is_gone(rig: &Rig, archive: &Rig) {
    assert_eq!([rig.files_holding(SECRET), archive.files_holding(SECRET)], [[""; 0]; 2]);
}

#[test]
fn copying_and_freeing() {
    crash_with_archive(
        &with_a_secret(),
        |rig| rig.archive("archive", None, NOW),
        |rig, archive| {
            assert_eq!(rig.files_holding(SECRET), [""; 0]);
            assert_eq!(
                archive.files_holding(SECRET),
                [segment(0).compressed_log(), segment(0).pack()]
            );
        },
    );
}

#[test]
fn erasing_from_a_segment_that_was_copied_or_moved() {
    for (content_for, local_for) in [(None, None), (NOW, None), (None, NOW)] {
        let trial = with_a_secret();
        trial.rig.archive("archive", content_for, local_for).unwrap();
        let target = Target::matching(SECRET).unwrap();
        crash_with_archive(&trial, |rig| rig.erase(&target), assert_secret_is_gone);
    }
}

#[test]
fn erasing_the_last_content_of_a_moved_segment() {
    let trial = Trial::new();
    trial.rig.record(&[secret_content("e0")]);
    next_day(&trial.rig);
    trial.rig.archive("archive", None, NOW).unwrap();
    let target = Target::Run("private".into());
    crash_with_archive(&trial, |rig| rig.erase(&target), assert_secret_is_gone);
}

#[test]
fn dropping_a_moved_segment() {
    let mut trial = with_a_secret();
    trial.rig.archive("archive", None, NOW).unwrap();
    trial.kept.clear();
    let policy = Policy { keep_for: Some(days(1)), ..KEEP };
    crash_with_archive(&trial, |rig| rig.rotate(policy), assert_secret_is_gone);
}

#[test]
fn erasing_reaches_what_an_interrupted_copy_left() {
    let (trial, target) = (with_a_secret(), Target::matching(SECRET).unwrap());
    trial.after_each_crash(
        |rig| rig.archive("archive", None, NOW),
        || {
            assert_eq!(trial.rig.erase(&target).unwrap(), []);
            let archive = trial.rig.beside("archive");
            if archive.path("").exists() {
                assert_secret_is_gone(&trial.rig, &archive);
            }
        },
    );
}
