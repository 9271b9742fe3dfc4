//! A store with its own disk, clock and keys, and the commands as the library offers them.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use agentaudit::error::Result;
use agentaudit::evidence::{Evidence, Field, Found, Lookup};
use agentaudit::format::hash::Hash;
use agentaudit::format::note::{Signer, Verifier};
use agentaudit::format::pack::{Address, Frame, Node};
use agentaudit::format::record::{self, Envelope, Kind};
use agentaudit::format::segment::SegmentName;
use agentaudit::json::Json;
use agentaudit::location::open_archive;
use agentaudit::object;
use agentaudit::shard::Shard;
use agentaudit::store::disk::{Disk, RealDisk};
use agentaudit::store::draft::{Contents, Draft};
use agentaudit::store::value::Value;
use agentaudit::store::writer::{Committed, Writer};
use agentaudit::time::{self, Time};
use agentaudit::upkeep::Upkeep;
use agentaudit::upkeep::archive::{Archiving, Occasion};
use agentaudit::upkeep::plan::Plan;
use agentaudit::upkeep::rotate::Policy;
use agentaudit::upkeep::seal::Sealed;
use agentaudit::upkeep::target::Target;
use agentaudit::verify::anchor::LocalHeads;
use agentaudit::verify::audit::{Counts, Options, Report, audit};
use agentaudit::verify::finding::{Finding, Verdict};
use agentaudit::verify::source::Folder;
use agentaudit::verify::store::Store;
use tempfile::TempDir;

use crate::disk::SimulatedDisk;

pub const NEVER: Duration = Duration::MAX;
pub const KEEP: Policy =
    Policy { close: false, compress_after: NEVER, content_for: None, keep_for: None };
pub const COMPRESS: Policy = Policy { compress_after: Duration::ZERO, ..KEEP };

pub fn days(count: u32) -> Duration {
    Duration::from_secs(u64::from(count) * 24 * 60 * 60)
}

pub fn noon_of(day: u32) -> Time {
    time::parse("2020-03-01T12:00:00Z").unwrap() + days(day)
}

/// The first segment of a day.
pub fn segment(day: u32) -> SegmentName {
    SegmentName::first_of(noon_of(day).date_naive())
}

pub fn signer(key: u8) -> Signer {
    Signer::new("test", &[key; 32])
}

#[derive(Clone, Debug)]
pub struct Event {
    pub run: String,
    pub id: String,
    /// Stays in the record.
    pub note: String,
    /// Goes to the pack.
    pub content: Option<String>,
}

impl Event {
    pub fn new(run: &str, id: &str) -> Self {
        let (note, content) = (format!("note {run}/{id}"), Some(format!("content {run}/{id}")));
        Self { run: run.into(), id: id.into(), note, content }
    }

    pub fn several(run: &str, count: usize) -> Vec<Self> {
        (0..count).map(|number| Self::new(run, &format!("e{number}"))).collect()
    }

    fn draft(&self) -> Draft {
        let (mut contents, mut fields) =
            (Contents::default(), object! { "note": self.note.as_str() });
        if let Some(content) = &self.content {
            contents.store("/content", Value::new(content.clone().into()), false);
            fields.set("content", Json::Null);
        }
        Draft::new(
            Kind::Context,
            self.run.as_str().into(),
            self.id.as_str().into(),
            contents,
            fields,
        )
    }
}

pub fn append(writer: &mut Writer, events: &[Event]) -> Result<Vec<Committed>> {
    writer.lock()?.append(&mut Vec::from_iter(events.iter().map(Event::draft)))
}

pub struct Rig {
    folder: Arc<TempDir>,
    /// The store's folder in that one.
    name: &'static str,
    disk: Arc<dyn Disk>,
    day: Arc<AtomicU32>,
    /// The key that records. It and all before it are trusted.
    key: AtomicU8,
}

impl Rig {
    pub fn new() -> Self {
        let (folder, disk) = (TempDir::new().unwrap(), Arc::new(RealDisk));
        Self { folder: folder.into(), name: "store", disk, day: Arc::default(), key: 1.into() }
    }

    pub fn simulated() -> (Self, Arc<SimulatedDisk>) {
        let rig = Self::new();
        let disk = Arc::new(SimulatedDisk::new(rig.folder.path()));
        (Self { disk: disk.clone(), ..rig }, disk)
    }

    /// Runs `a` and `b` take turns on each of three days, four records a day. The last day is open.
    pub fn of_three_days() -> Self {
        let rig = Self::new();
        for day in 0..3 {
            rig.set_day(day);
            let event =
                |n: u32| Event::new(["a", "b"][n as usize % 2], &format!("e{}", 4 * day + n));
            rig.record(&[0, 1, 2, 3].map(event));
        }
        rig
    }

    /// The same store on another machine.
    pub fn copy(&self) -> Self {
        let copy = Self::new();
        copy.set_day(self.day());
        for file in self.files() {
            fs::create_dir_all(copy.path(&file).parent().unwrap()).unwrap();
            copy.write(&file, self.read(&file));
        }
        copy
    }

    /// Another folder on the same disk, such as an archive, to be read as a store.
    pub fn beside(&self, name: &'static str) -> Self {
        let (folder, disk, day) = (self.folder.clone(), self.disk.clone(), self.day.clone());
        Self { folder, name, disk, day, key: self.key().into() }
    }

    pub fn day(&self) -> u32 {
        self.day.load(Relaxed)
    }

    pub fn set_day(&self, day: u32) {
        self.day.store(day, Relaxed);
    }

    pub fn key(&self) -> u8 {
        self.key.load(Relaxed)
    }

    pub fn set_key(&self, key: u8) {
        self.key.store(key, Relaxed);
    }

    fn trust(&self) -> Arc<[Verifier]> {
        (1..=self.key()).map(|key| signer(key).verifier().clone()).collect()
    }

    pub fn writer(&self) -> Writer {
        let (state, day) = (self.folder.path().join("state"), self.day.clone());
        let mut writer =
            Writer::open(&self.path(""), self.disk.clone(), signer(self.key()), Some(&state))
                .unwrap();
        writer.clock = Box::new(move || noon_of(day.load(Relaxed)));
        writer
    }

    pub fn record(&self, events: &[Event]) -> Vec<Committed> {
        let mut writer = self.writer();
        let committed = append(&mut writer, events).unwrap();
        writer.lock().unwrap().tidy().unwrap();
        committed
    }

    pub fn upkeep(&self) -> Upkeep {
        Upkeep::new(self.writer(), &self.trust()).unwrap()
    }

    pub fn seal(&self) -> Sealed {
        self.upkeep().seal(&|_| {}).unwrap()
    }

    /// Returns what stood in its way.
    pub fn rotate(&self, policy: Policy) -> Result<Vec<Finding>> {
        let mut upkeep = self.upkeep();
        upkeep.close_finished(&policy)?;
        let plan = upkeep.plan_rotation(&policy, false)?.plan;
        carry_out(upkeep, plan, None)
    }

    /// Rotates into a folder beside the store, and returns what stood in its way.
    pub fn archive(
        &self,
        folder: &str,
        content_for: Option<Duration>,
        local_for: Option<Duration>,
    ) -> Result<Vec<Finding>> {
        let mut upkeep = self.upkeep();
        let to = upkeep.archive_at(&self.folder.path().join(folder))?;
        upkeep.start_using(&to)?;
        upkeep.close_finished(&COMPRESS)?;
        let plan = upkeep.plan_rotation(&COMPRESS, false)?.plan;
        carry_out(upkeep, plan, Some(&Archiving { to, content_for, local_for }))
    }

    /// Returns what stood in its way.
    pub fn erase(&self, target: &Target) -> Result<Vec<Finding>> {
        let mut upkeep = self.upkeep();
        drop(upkeep.writer.lock()?);
        let plan = upkeep.plan_erasure(target, "on request")?.plan;
        carry_out(upkeep, plan, None)
    }

    fn store(&self) -> Store {
        let local = LocalHeads::of(&self.path(""), &self.folder.path().join("state"));
        Store::open(Arc::new(Folder::new(self.path(""))), self.trust(), local.as_ref())
            .unwrap()
            .following(open_archive)
    }

    /// Whatever harm a test did, shards must find between them just what one process does.
    pub fn audit(&self, options: &Options) -> Report {
        let (store, mut together) = (self.store(), Report::default());
        let whole = audit(&store, options).unwrap();
        if whole.findings.is_empty() && options.anchors.is_none() {
            return whole;
        }
        for shard in Shard::all(2 + (whole.counts.records % 3) as u32) {
            together.merge(audit(&store, &Options { shard, ..*options }).unwrap());
        }
        let summary = |report: &Report| {
            let findings = report.findings.iter().map(|finding| format!("{finding:?}"));
            // A shard takes an anchor in another's segment to hold, and leaves it to that one.
            let anchored_records = match report.verdict() {
                Verdict::Intact if report.findings.is_empty() => report.counts.anchored_records,
                _ => 0,
            };
            (BTreeSet::from_iter(findings), Counts { anchored_records, ..report.counts })
        };
        assert_eq!(summary(&together), summary(&whole));
        whole
    }

    pub fn verify(&self) -> Report {
        self.audit(&Options::default())
    }

    #[track_caller]
    pub fn assert_verdict(&self, verdict: Verdict) {
        let report = self.verify();
        assert_eq!(report.verdict(), verdict, "{:#?}", report.findings);
    }

    pub fn evidence(&self) -> Evidence {
        Evidence::new(vec![self.store()]).unwrap()
    }

    pub fn run(&self, run: &str) -> Found {
        self.evidence().find(&[Lookup::Exact(Field::Run, run)]).unwrap()
    }

    /// As on another machine, which has no copy of `head`.
    pub fn forget_head(&self) {
        fs::remove_dir_all(self.folder.path().join("state")).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(self.name).join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn extend(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.write(name, [&self.read(name), bytes.as_ref()].concat());
    }

    pub fn remove(&self, name: &str) {
        self.disk.remove(&self.path(name)).unwrap();
    }

    /// Changes the lines of a day's log.
    pub fn edit(&self, day: u32, change: impl FnOnce(&mut Vec<String>)) {
        let text = String::from_utf8(self.read(&segment(day).log())).unwrap();
        let mut lines = text.lines().map(String::from).collect();
        change(&mut lines);
        self.write(
            &segment(day).log(),
            String::from_iter(lines.into_iter().map(|line| line + "\n")),
        );
    }

    /// The name of each file in the store.
    pub fn files(&self) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.path("")).into_iter().map(|entry| entry.unwrap());
        let mut names =
            Vec::from_iter(entries.filter(|entry| entry.file_type().is_file()).map(|entry| {
                entry.path().strip_prefix(self.path("")).unwrap().to_str().unwrap().to_owned()
            }));
        names.sort();
        names
    }

    /// The files that hold the text as it is, or once they are decompressed as far as they go.
    pub fn files_holding(&self, text: &str) -> Vec<String> {
        let holds = |name: &String| {
            let (stored, mut decoded) = (self.read(name), Vec::new());
            _ = zstd::stream::copy_decode(&stored[..], &mut decoded);
            [stored, decoded]
                .iter()
                .any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
        };
        self.files().into_iter().filter(holds).collect()
    }
}

fn carry_out(
    mut upkeep: Upkeep,
    plan: Plan,
    archiving: Option<&Archiving>,
) -> Result<Vec<Finding>> {
    plan.steps.iter().try_for_each(|step| upkeep.apply(step))?;
    let occasion = Occasion { plan: &plan, dry_run: false, closes: None, progress: &|_| {} };
    let mut archived = upkeep.update_archives(archiving, occasion)?;
    archived.failures.pop().map_or(Ok([plan.obstacles, archived.obstacles].concat()), Err)
}

pub fn envelope(line: &str) -> Envelope<'_> {
    Envelope::parse(line.as_bytes()).unwrap()
}

fn line_of(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut line = Vec::new();
    write(&mut line);
    String::from_utf8(line).unwrap().trim_end().into()
}

/// A record of run `a` with a correct hash, which takes no key to make.
pub fn forged_after(line: &str) -> String {
    let (before, body) = (envelope(line), br#""kind":"event","run_id":"a","id":"forged""#);
    let at = time::rfc3339(noon_of(0));
    line_of(|out| _ = record::write_record(before.seq + 1, before.hash, &at, [0; 16], body, out))
}

pub fn tombstone_for(line: &str) -> String {
    line_of(|out| envelope(line).write_tombstone(out))
}

/// A well-formed frame for offset `at` of a pack, which gives its first node as the value of `hash`.
pub fn frame(at: usize, hash: Hash, nodes: &[Node]) -> Vec<u8> {
    let (mut bytes, mut frame) = (Vec::new(), Vec::new());
    nodes.iter().for_each(|node| node.write(&mut bytes));
    let (values, compressed) =
        ([(hash, Address::new(at as u64, 0))], zstd::encode_all(&bytes[..], 1));
    Frame::write(&values, bytes.len(), &compressed.unwrap(), &mut frame);
    frame
}

/// Says, if a test fails while it lives, which of its cases that was.
pub struct Case(pub String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in this case: {}", self.0);
        }
    }
}
