//! Whatever is in a store's files, reading ends with a finding and recording goes on.

use std::fs;
use std::ops::ControlFlow;
use std::os::unix::fs::symlink;

use agentaudit::evidence::Integrity;
use agentaudit::format::hash::Hash;
use agentaudit::format::pack::{Address, Frame, MAGIC, Node};
use agentaudit::format::seekable::SeekTable;
use agentaudit::format::segment::{HEAD, INDEX};
use agentaudit::upkeep::rotate::Policy;
use agentaudit::upkeep::target::Target;
use agentaudit::verify::finding::Verdict::{self, Intact, Tampered};
use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};
use regex::bytes::Regex;
use rustix::fs::{CWD, FileType, Mode, mknodat};

use crate::rig::{COMPRESS, Case, Event, Rig, days, frame, segment};

/// Day 0 is compressed and has a receipt, day 1 is plain, and day 2 is open and has a checkpoint.
fn with_every_kind_of_file() -> Rig {
    let rig = Rig::of_three_days();
    rig.erase(&Target::Content(Hash::of("content b/e1"))).unwrap();
    rig.rotate(Policy { compress_after: days(2), ..COMPRESS }).unwrap();
    _ = rig.seal();
    rig
}

/// Reads the store in every way, records into it, and returns the verdict from before that.
fn read_then_record(rig: &Rig) -> Verdict {
    let (verdict, evidence) = (rig.verify().verdict(), rig.evidence());
    let found = rig.run("a");
    assert!(found.records.len() == 6 || found.coverage.integrity != Integrity::Sealed);
    for record in &found.records {
        record.refs.iter().for_each(|cited| drop(evidence.content(record, cited).unwrap()));
    }
    evidence.runs().unwrap();
    evidence.scan(|_| true, Some, |_| Ok(ControlFlow::Continue(()))).unwrap();
    for day in [2, 3] {
        rig.set_day(day);
        rig.record(&[Event::new("later", &format!("day-{day}"))]);
    }
    let later = rig.run("later").records;
    assert_eq!(
        Vec::from_iter(later.iter().map(|record| record.integrity())),
        [Integrity::Sealed; 2]
    );
    rig.rotate(COMPRESS).unwrap();
    verdict
}

/// Damages each of the paths in turn. Only the index may be damaged without a finding.
fn for_each_of(paths: impl Fn(&Rig) -> Vec<String>, mut damage: impl FnMut(&Rig, &str)) {
    let original = with_every_kind_of_file();
    for path in paths(&original) {
        let (_case, rig) = (Case(path.clone()), original.copy());
        damage(&rig, &path);
        let may_pass = path.starts_with(INDEX);
        assert_eq!(read_then_record(&rig) == Intact, may_pass);
    }
}

fn files_and_folders(rig: &Rig) -> Vec<String> {
    let folders = ["logs", "seals", "snapshots", INDEX].map(String::from);
    let mut paths = [rig.files(), folders.into(), vec![segment(2).snapshots()]].concat();
    // Nothing else in the store names a kept checkpoint.
    paths.retain(|path| !path.ends_with(".checkpoint"));
    paths
}

fn make_fifo(rig: &Rig, path: &str) {
    mknodat(CWD, rig.path(path), FileType::Fifo, Mode::RWXU, 0).unwrap();
}

#[test]
fn garbage_in_place_of_each_file() {
    let mut random = StdRng::seed_from_u64(1);
    for_each_of(Rig::files, |rig, file| {
        let mut bytes = rig.read(file);
        random.fill_bytes(&mut bytes);
        rig.write(file, bytes);
    });
}

#[test]
fn a_bit_flipped_in_each_file() {
    let mut random = StdRng::seed_from_u64(2);
    for_each_of(Rig::files, |rig, file| {
        let mut bytes = rig.read(file);
        let position = random.random_range(0..bytes.len());
        bytes[position] ^= 1 << random.random_range(0..8);
        rig.write(file, bytes);
    });
}

#[test]
fn each_file_cut_in_half() {
    for_each_of(Rig::files, |rig, file| {
        let bytes = rig.read(file);
        rig.write(file, &bytes[..bytes.len() / 2]);
    });
}

#[test]
fn a_pipe_in_place_of_each_file_and_folder() {
    for_each_of(files_and_folders, |rig, path| {
        rig.remove(path);
        make_fifo(rig, path);
    });
}

#[test]
fn a_link_to_itself_in_place_of_each_file_and_folder() {
    for_each_of(files_and_folders, |rig, path| {
        rig.remove(path);
        symlink(rig.path(path), rig.path(path)).unwrap();
    });
}

#[test]
fn a_folder_in_place_of_each_file() {
    let files = |rig: &Rig| {
        files_and_folders(rig).into_iter().filter(|path| rig.path(path).is_file()).collect()
    };
    for_each_of(files, |rig, file| {
        rig.remove(file);
        fs::create_dir_all(rig.path(file).join("within")).unwrap();
    });
}

#[test]
fn garbage_in_all_files_at_once() {
    let rig = with_every_kind_of_file();
    rig.files().iter().for_each(|file| rig.write(file, [0xff; 300]));
    assert_eq!(read_then_record(&rig), Tampered);
}

#[test]
fn no_write_follows_a_link_out_of_the_store() {
    for file in [HEAD.into(), segment(2).log(), segment(2).pack(), segment(2).hints()] {
        let (_case, rig) = (Case(file.clone()), Rig::of_three_days());
        let (outside, bytes) = (rig.path("../outside"), rig.read(&file));
        fs::rename(rig.path(&file), &outside).unwrap();
        symlink(&outside, rig.path(&file)).unwrap();
        read_then_record(&rig);
        assert_eq!(fs::read(outside).unwrap(), bytes);
    }
}

#[test]
fn a_pipe_where_a_new_file_is_due() {
    for file in [segment(0).log(), segment(0).pack(), segment(0).seal()] {
        let (_case, rig) = (Case(file.clone()), Rig::new());
        drop(rig.writer().lock().unwrap());
        fs::create_dir_all(rig.path(&file).parent().unwrap()).unwrap();
        make_fifo(&rig, &file);
        rig.record(&Event::several("a", 6));
        assert_eq!(read_then_record(&rig), Intact);
    }
}

#[test]
fn huge_numbers_in_notes() {
    let fields = [
        (HEAD.into(), r"state open \d+"),
        (HEAD.into(), r"\nend \d+"),
        (segment(1).seal(), r"\nstart \d+"),
        (segment(0).receipts(), r"index \d+"),
        (segment(1).log(), r#""seq":\d+"#),
        (segment(1).index(0), r"length \d+"),
        (segment(1).index(0), r"entries \d+"),
    ];
    let original = with_every_kind_of_file();
    for ((file, field), number) in
        fields.iter().flat_map(|field| [(field, u64::MAX), (field, 1 << 52)])
    {
        let (_case, rig) = (Case(format!("{file}: {field} {number}")), original.copy());
        let (old, field) = (rig.read(file), Regex::new(&field.replace(r"\d+", r"()\d+")).unwrap());
        let digits = field.captures(&old).unwrap();
        let (start, end) = (digits.get(1).unwrap().start(), digits.get(0).unwrap().end());
        let mut new = [&old[..start], number.to_string().as_bytes(), &old[end..]].concat();
        if file.starts_with(INDEX) {
            let note =
                u32::from_le_bytes(*old.first_chunk().unwrap()) + (new.len() - old.len()) as u32;
            new[..4].copy_from_slice(&note.to_le_bytes());
        }
        rig.write(file, new);
        assert_eq!(read_then_record(&rig), if file.starts_with(INDEX) { Intact } else { Tampered });
    }
}

#[test]
fn a_head_that_names_a_place_outside_the_store() {
    let rig = Rig::of_three_days();
    let head = String::from_utf8(rig.read(HEAD)).unwrap();
    rig.write(HEAD, head.replace(&format!("name {}", segment(2)), "name ../../outside"));
    assert_eq!(read_then_record(&rig), Tampered);
    assert_eq!(
        fs::read_dir(rig.path("..")).unwrap().count(),
        2,
        "only the store and the state folder"
    );
}

#[test]
fn frames_that_ask_for_endless_work() {
    let hash = Hash::of("content a/e4");
    let cycle = |at: usize| {
        frame(at, hash, &[Node::List(&[Address::new(at as u64, 0).0.to_le_bytes(); 2])])
    };
    // Each list names the next one twice, so the first stands for 2^31 leaves.
    let doubling = |at: usize| {
        let lists = Vec::from_iter(
            (1..32).map(|next| [Address::new(at as u64, 20 * next).0.to_le_bytes(); 2]),
        );
        frame(
            at,
            hash,
            &Vec::from_iter(lists.iter().map(|list| Node::List(list)).chain([Node::Leaf(b"x")])),
        )
    };
    let bomb = |at: usize| {
        let mut bytes = Vec::new();
        Frame::write(&[(hash, Address::new(at as u64, 0))], 100, &zeros(), &mut bytes);
        bytes
    };
    let huge_lengths = |_| [&MAGIC[..], &[0xff; 20]].concat().repeat(5000);
    for (number, planted) in
        [&cycle as &dyn Fn(usize) -> Vec<u8>, &doubling, &bomb, &huge_lengths].iter().enumerate()
    {
        for (day, verdict) in [(1, Tampered), (2, Verdict::Unproven)] {
            let (_case, rig) = (Case(format!("frame {number}, day {day}")), Rig::of_three_days());
            rig.extend(&segment(day).pack(), planted(rig.read(&segment(day).pack()).len()));
            assert_eq!(read_then_record(&rig), verdict);
        }
    }
}

/// 16 MiB in a few hundred bytes.
fn zeros() -> Vec<u8> {
    zstd::bulk::compress(&vec![0; 16 << 20], 1).unwrap()
}

#[test]
fn compressed_logs_that_lie_about_their_size() {
    let mut table = SeekTable::default();
    table.push(&zeros(), 1000);
    let understated = [zeros(), table.trailer()].concat();
    let mut endless_table = understated.clone();
    let count = endless_table.len() - 9;
    endless_table[count..count + 4].copy_from_slice(&(1_u32 << 20).to_le_bytes());
    for log in [zeros(), understated, endless_table] {
        let rig = with_every_kind_of_file();
        rig.write(&segment(0).compressed_log(), log);
        assert_eq!(read_then_record(&rig), Tampered);
    }
}
