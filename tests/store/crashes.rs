//! Stops each command before each of its writes, syncs, renames, truncations and removals.

mod archiving;

use std::collections::HashSet;
use std::sync::Arc;

use agentaudit::error::Result;
use agentaudit::evidence::{Content, Field, Integrity, Lookup};
use agentaudit::format::hash::Hash;
use agentaudit::upkeep::rotate::Policy;
use agentaudit::upkeep::seal::Sealed;
use agentaudit::upkeep::target::Target;
use agentaudit::verify::finding::Verdict;

use crate::disk::{Crash, Image, SimulatedDisk};
use crate::rig::{COMPRESS, Case, Event, KEEP, Rig, append, days, segment};

const SECRET: &str = "ops@example.com";

struct Trial {
    rig: Rig,
    disk: Arc<SimulatedDisk>,
    /// What was acknowledged, and is not to be removed.
    kept: Vec<Event>,
}

impl Trial {
    fn new() -> Self {
        let (rig, disk) = Rig::simulated();
        Self { rig, disk, kept: Vec::new() }
    }

    fn keep(&mut self, events: &[Event]) {
        self.rig.record(events);
        self.kept.extend_from_slice(events);
    }

    /// Crashes `job` just before the last operation that is described so.
    fn interrupt<T>(&self, before: &str, crash: Crash, job: impl FnOnce(&Rig) -> T) {
        let (stops, _) = self.disk.stops_in(|| job(&self.rig));
        let stop = stops.iter().rfind(|stop| stop.before.starts_with(before)).expect(before);
        self.disk.restore(stop.image.after(crash));
    }

    /// Calls `check` on each distinct state in which a crash could leave `job`.
    fn after_each_crash<T>(&self, job: impl FnOnce(&Rig) -> T, mut check: impl FnMut()) {
        let (stops, _) = self.disk.stops_in(|| job(&self.rig));
        let (finished, mut seen) = (self.disk.image(), HashSet::new());
        assert!(stops.len() > 4, "the job did next to nothing");
        for (number, stop) in stops.iter().enumerate() {
            for crash in Crash::ALL {
                let image = stop.image.after(crash);
                if seen.insert(outline(&image)) {
                    let _case = Case(format!("{crash:?} before step {number}, {}", stop.before));
                    self.disk.restore(image);
                    self.assert_nothing_lost(&[]);
                    check();
                }
            }
        }
        self.disk.restore(finished);
    }

    fn cut_power(&self) {
        self.disk.restore(self.disk.image().after(Crash::PowerCut));
    }

    #[track_caller]
    fn assert_nothing_lost(&self, also: &[Event]) -> Verdict {
        if !self.rig.path("").exists() && self.kept.is_empty() && also.is_empty() {
            return Verdict::Unproven;
        }
        let (report, evidence) = (self.rig.verify(), self.rig.evidence());
        assert_ne!(report.verdict(), Verdict::Tampered, "{:#?}", report.findings);
        let events = Vec::from_iter(self.kept.iter().chain(also));
        let lookups =
            Vec::from_iter(events.iter().map(|event| Lookup::Exact(Field::Run, &event.run)));
        let found = evidence.find(&lookups).unwrap();
        assert_ne!(found.coverage.integrity, Integrity::Altered, "{:#?}", found.coverage);
        for event in events {
            let mut records = found.records.iter();
            let record =
                records.rfind(|record| (record.run_id(), record.id()) == (&event.run, &event.id));
            let record = record.unwrap_or_else(|| panic!("{}/{} is lost", event.run, event.id));
            assert_eq!(record.integrity(), Integrity::Sealed);
            let content = record.refs.first().map(|cited| match evidence.content(record, cited) {
                Ok(Content::Present(bytes)) => String::from_utf8(bytes).unwrap(),
                other => panic!("{}/{} has {other:?}", event.run, event.id),
            });
            assert_eq!(content, event.content);
        }
        report.verdict()
    }

    /// Recording goes on after any crash: as it was, or with what `meanwhile` changes.
    fn crash_recording(&self, events: &[Event], meanwhile: impl Fn(&Rig)) {
        let (day, key) = (self.rig.day(), self.rig.key());
        let record = |rig: &Rig| append(&mut rig.writer(), events).unwrap();
        let later = [Event::new("later", "e0")];
        self.after_each_crash(record, || {
            meanwhile(&self.rig);
            let mut writer = self.rig.writer();
            append(&mut writer, &later).unwrap();
            assert!(
                !writer.warnings.iter().any(|warning| warning.is_finding),
                "{:?}",
                writer.warnings
            );
            self.cut_power();
            assert_eq!(
                self.assert_nothing_lost(&later),
                Verdict::Intact,
                "{:#?}",
                self.rig.verify().findings
            );
            self.rig.set_day(day);
            self.rig.set_key(key);
        });
        self.cut_power();
        assert_eq!(self.assert_nothing_lost(events), Verdict::Intact);
    }

    /// Running `job` again finishes it after any crash.
    fn crash_upkeep<T: std::fmt::Debug>(
        &self,
        job: impl Fn(&Rig) -> Result<Vec<T>>,
        assert_done: impl Fn(&Rig),
    ) {
        let finish = |rig: &Rig| {
            let obstacles = job(rig).unwrap();
            assert!(obstacles.is_empty(), "{obstacles:#?}");
        };
        self.after_each_crash(finish, || {
            finish(&self.rig);
            assert_done(&self.rig);
            self.cut_power();
            assert_eq!(self.assert_nothing_lost(&[]), Verdict::Intact);
        });
        self.cut_power();
        assert_done(&self.rig);
        assert_eq!(self.assert_nothing_lost(&[]), Verdict::Intact);
    }

    fn crash_erasing(&self, target: Target) {
        assert_ne!(self.rig.files_holding(SECRET), [""; 0]);
        self.crash_upkeep(
            |rig| rig.erase(&target),
            |rig| assert_eq!(rig.files_holding(SECRET), [""; 0]),
        );
    }
}

/// Tells states apart by what they hold now, and by what a power cut would leave of that.
fn outline(image: &Image) -> impl std::hash::Hash + Eq + use<> {
    [image.listing(), image.after(Crash::PowerCut).listing()].map(|listing| {
        Vec::from_iter(
            listing.into_iter().map(|(path, bytes)| (path, bytes.map(|bytes| Hash::of(&*bytes)))),
        )
    })
}

fn with_two_records() -> Trial {
    let mut trial = Trial::new();
    trial.keep(&Event::several("first", 2));
    trial
}

fn next_day(rig: &Rig) {
    rig.set_day(rig.day() + 1);
}

fn next_key(rig: &Rig) {
    rig.set_key(rig.key() + 1);
}

fn secret_note(id: &str) -> Event {
    Event { note: SECRET.into(), content: None, ..Event::new("private", id) }
}

fn secret_content(id: &str) -> Event {
    Event { content: Some(format!("write to {SECRET}")), ..Event::new("private", id) }
}

#[test]
fn first_use() {
    for meanwhile in [|_: &Rig| {}, next_day, next_key] {
        Trial::new().crash_recording(&Event::several("new", 2), meanwhile);
    }
}

#[test]
fn recording_content() {
    for meanwhile in [|_: &Rig| {}, next_day, next_key] {
        with_two_records().crash_recording(&Event::several("new", 2), meanwhile);
    }
}

#[test]
fn a_new_day() {
    let without_content = [Event { content: None, ..Event::new("new", "e0") }];
    for meanwhile in [|_: &Rig| {}, next_day, next_key] {
        let trial = with_two_records();
        next_day(&trial.rig);
        trial.crash_recording(&without_content, meanwhile);
    }
}

#[test]
fn a_change_of_key() {
    let trial = with_two_records();
    next_key(&trial.rig);
    trial.crash_recording(&Event::several("new", 1), |_| {});
}

#[test]
fn a_recorder_with_the_old_key_outlives_a_crashed_change_of_key() {
    let mut trial = with_two_records();
    let mut old = trial.rig.writer();
    drop(old.lock().unwrap());
    next_key(&trial.rig);
    trial.interrupt("rename store/.head", Crash::Killed, |rig| drop(rig.writer().lock().unwrap()));
    let meanwhile = Event::several("meanwhile", 2);
    append(&mut old, &meanwhile).unwrap();
    let image = trial.disk.image();
    trial.kept.extend(meanwhile);
    for key in [1, 2] {
        trial.disk.restore(image.clone());
        trial.rig.set_key(key);
        trial.rig.record(&Event::several("later", 1));
        assert_eq!(trial.assert_nothing_lost(&[]), Verdict::Intact);
    }
}

#[test]
fn a_segment_left_empty_by_the_old_key_does_not_hold_up_rotate() {
    let mut trial = Trial::new();
    let lost = Event::several("unacknowledged", 1);
    trial.interrupt("sync store/logs/", Crash::BytesLost, |rig| append(&mut rig.writer(), &lost));
    next_key(&trial.rig);
    trial.keep(&Event::several("later", 1));
    next_day(&trial.rig);
    assert_eq!(trial.rig.rotate(COMPRESS).unwrap(), []);
    assert!(trial.rig.upkeep().plan_rotation(&COMPRESS, false).unwrap().plan.steps.is_empty());
    assert_eq!(trial.assert_nothing_lost(&[]), Verdict::Intact);
}

#[test]
fn recovery_itself() {
    for meanwhile in [|_: &Rig| {}, next_key] {
        let trial = with_two_records();
        let lost = Event::several("unacknowledged", 2);
        trial.interrupt("sync store/logs/", Crash::Torn, |rig| append(&mut rig.writer(), &lost));
        meanwhile(&trial.rig);
        let recover = |rig: &Rig| drop(rig.writer().lock().unwrap());
        trial.after_each_crash(recover, || {
            recover(&trial.rig);
            trial.rig.record(&Event::several("later", 1));
            trial.cut_power();
            assert_eq!(trial.assert_nothing_lost(&[]), Verdict::Intact);
            assert!(trial.rig.run("unacknowledged").records.is_empty());
            for text in [&lost[0].note, lost[1].content.as_ref().unwrap()] {
                assert_ne!(trial.rig.files_holding(text), [""; 0], "{text} was thrown away");
            }
        });
    }
}

#[test]
fn writing_and_merging_the_index() {
    let mut trial = Trial::new();
    let large = |id, bytes| [Event { note: "x".repeat(bytes), ..Event::new("large", id) }];
    trial.rig.record(&large("e0", 2 << 20));
    trial.keep(&Event::several("small", 2));
    let mut writer = trial.rig.writer();
    append(&mut writer, &large("e1", 2 << 20)).unwrap();
    let (index, later) = (segment(0).index(0), Event::several("later", 1));
    let unmerged = trial.rig.read(&index);
    trial.after_each_crash(
        |_| writer.lock().unwrap().tidy().unwrap(),
        || {
            trial.rig.record(&later);
            assert_eq!(trial.assert_nothing_lost(&later), Verdict::Intact);
        },
    );
    assert_ne!(trial.rig.read(&index), unmerged);
}

#[test]
fn sealing() {
    let trial = with_two_records();
    let seal = |rig: &Rig| match rig.seal() {
        Sealed::Checkpoint(_) => Ok(Vec::new()),
        Sealed::Refused(findings) => Ok(findings),
    };
    trial.crash_upkeep(seal, |rig| assert!(rig.path(&segment(0).checkpoint(2)).exists()));
}

#[test]
fn compressing() {
    let trial = with_two_records();
    next_day(&trial.rig);
    let name = segment(0);
    let files = [
        "head".into(),
        name.index(0),
        name.hints(),
        name.compressed_log(),
        name.seal(),
        name.pack(),
    ];
    trial.crash_upkeep(|rig| rig.rotate(COMPRESS), |rig| assert_eq!(rig.files(), files));
}

#[test]
fn dropping_content_and_segments() {
    let mut trial = Trial::new();
    trial.rig.record(&Event::several("oldest", 2));
    trial.rig.set_day(1);
    trial.rig.record(&Event::several("older", 2));
    trial.rig.set_day(2);
    trial.keep(&Event::several("recent", 1));
    let policy = Policy { content_for: Some(days(1)), keep_for: Some(days(2)), ..KEEP };
    trial.crash_upkeep(
        |rig| rig.rotate(policy),
        |rig| {
            let left =
                ["oldest", "content older", "note older"].map(|text| rig.files_holding(text));
            assert_eq!(left, [vec![], vec![], vec![segment(1).log()]]);
        },
    );
}

#[test]
fn erasing_text_from_the_open_segment() {
    let trial = with_two_records();
    trial.rig.record(&[secret_note("e0"), secret_content("e1")]);
    trial.crash_erasing(Target::matching(SECRET).unwrap());
}

#[test]
fn erasing_a_run_from_a_compressed_segment() {
    let trial = with_two_records();
    trial.rig.record(&[secret_note("e0"), secret_content("e1")]);
    trial.rig.rotate(Policy { close: true, ..COMPRESS }).unwrap();
    trial.crash_erasing(Target::Run("private".into()));
}

#[test]
fn erasing_from_a_segment_that_was_left_both_plain_and_compressed() {
    let trial = with_two_records();
    trial.rig.record(&[secret_note("e0")]);
    next_day(&trial.rig);
    trial.interrupt(&format!("remove store/{}", segment(0).log()), Crash::Killed, |rig| {
        rig.rotate(COMPRESS)
    });
    assert_eq!(trial.rig.files_holding(SECRET), [segment(0).log(), segment(0).compressed_log()]);
    trial.crash_erasing(Target::matching(SECRET).unwrap());
}

#[test]
fn erasing_reaches_whatever_a_crashed_command_left() {
    let record = |rig: &Rig| _ = rig.record(&[secret_note("e2"), secret_content("e3")]);
    let jobs: [&dyn Fn(&Rig); 4] = [
        &record,
        &|rig| _ = rig.rotate(COMPRESS),
        &|rig| _ = rig.rotate(Policy { content_for: Some(days(1)), ..KEEP }),
        &|rig| _ = rig.rotate(Policy { keep_for: Some(days(1)), ..KEEP }),
    ];
    for job in jobs {
        let trial = Trial::new();
        trial.rig.record(&[secret_note("e0"), secret_content("e1")]);
        trial.rig.rotate(Policy { close: true, ..KEEP }).unwrap();
        next_day(&trial.rig);
        trial.after_each_crash(job, || {
            assert_eq!(trial.rig.erase(&Target::matching(SECRET).unwrap()).unwrap(), []);
            assert_eq!(trial.rig.files_holding(SECRET), [""; 0]);
            trial.rig.assert_verdict(Verdict::Intact);
        });
    }
}

#[test]
fn erasing_a_run_reaches_its_lines_after_a_crashed_recovery() {
    let trial = with_two_records();
    trial.interrupt("sync store/logs/", Crash::Killed, |rig| rig.record(&[secret_note("e0")]));
    trial.after_each_crash(
        |rig| drop(rig.writer().lock().unwrap()),
        || {
            trial.rig.erase(&Target::Run("private".into())).unwrap();
            assert_eq!(trial.rig.files_holding(SECRET), [""; 0]);
        },
    );
}

#[test]
fn erasing_a_run_spares_recovered_content_that_another_run_recorded_again() {
    let mut trial = Trial::new();
    trial.rig.record(&[secret_content("e0")]);
    let retried = Event::several("retried", 1);
    trial.interrupt("write store/logs/", Crash::Killed, |rig| rig.record(&retried));
    trial.keep(&retried);
    trial.rig.erase(&Target::Run("private".into())).unwrap();
    assert_eq!(trial.assert_nothing_lost(&[]), Verdict::Intact);
}

#[test]
fn a_writer_carries_on_once_a_full_disk_has_room() {
    for day in [0, 1] {
        let (trial, events) = (with_two_records(), Event::several("new", 2));
        let before = trial.disk.image();
        for operations in 0.. {
            let _case = Case(format!("day {day}, full after {operations} operations"));
            trial.disk.restore(before.clone());
            trial.rig.set_day(0);
            let (mut writer, warm) = (trial.rig.writer(), Event::several("warm", 1));
            append(&mut writer, &warm).unwrap();
            trial.rig.set_day(day);
            let Err(error) = trial.disk.full_after(operations, || append(&mut writer, &events))
            else {
                assert!(operations > 5);
                break;
            };
            assert_eq!(error.io_kind(), Some(std::io::ErrorKind::StorageFull));
            trial.assert_nothing_lost(&warm);
            trial.disk.full_after(0, || append(&mut writer, &events)).unwrap_err();
            append(&mut writer, &events).unwrap();
            trial.cut_power();
            assert_eq!(
                trial.assert_nothing_lost(&[warm, events.clone()].concat()),
                Verdict::Intact
            );
        }
    }
}
