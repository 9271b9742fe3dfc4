//! Appends records to the log, under the store's lock, and signs each new `head`.

use std::borrow::BorrowMut;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use chrono::{SubsecRound, Utc};
use rand::RngExt;

use super::disk::Disk;
use super::draft::{Contents, Draft};
use super::files::Files;
use super::indexer;
use super::packer::{Effort, Packer};
use crate::error::Result;
use crate::format::checkpoint::RecordProof;
use crate::format::hash::Hash;
use crate::format::note::{Signer, Verifier};
use crate::format::receipt::{Receipt, Statement};
use crate::format::record;
use crate::format::seal::{Extent, Lengths, Seal};
use crate::format::segment::{HEAD, PART_BYTES, SEALS, SegmentName};
use crate::index::builder::IndexBuilder;
use crate::time::{self, Time};
use crate::verify::anchor::LocalHeads;
use crate::verify::source::Source;
use crate::verify::store::list_segments;

/// Readers hash what is not indexed, so it is kept to this many records, and this many bytes.
const INDEX_EVERY_RECORDS: u64 = 2048;
const INDEX_EVERY_BYTES: u64 = 2 << 20;
/// While input keeps coming, the index and the hints wait for this many entries.
const BUSY_BACKLOG: u64 = 1 << 17;
/// Bounds what checking one segment's content has to keep in memory.
const PART_PACK_BYTES: u64 = 4 << 30;

#[derive(Clone, Copy, Debug)]
pub struct Committed {
    pub seq: u64,
    pub hash: Hash,
}

/// Something about the store that a recorder came across.
#[derive(Clone, Debug)]
pub struct Warning {
    pub message: String,
    /// Whether it is evidence of tampering, as opposed to a crash or a change of key.
    pub is_finding: bool,
}

pub struct Writer {
    pub files: Files,
    pub signer: Signer,
    pub warnings: Vec<Warning>,
    /// Dates records, and ages segments. Tests replace it.
    pub clock: Box<dyn Fn() -> Time + Send + Sync>,
    pub(super) local: Option<LocalHeads>,
    /// The latest `head` that this process signed or verified.
    pub(super) known: Option<Seal>,
    pub(super) packer: Option<(SegmentName, Packer)>,
    /// The index of the latest records, as long as this process wrote them all.
    own_index: Option<IndexBuilder>,
    index_is_due: bool,
}

impl Writer {
    /// Makes the store's folder if need be. Copies of `head` go to `state_folder`.
    pub fn open(
        root: &Path,
        disk: Arc<dyn Disk>,
        signer: Signer,
        state_folder: Option<&Path>,
    ) -> Result<Self> {
        let files = Files::new(root, disk);
        files.create_root()?;
        let local = state_folder.and_then(|state| LocalHeads::of(root, state));
        let (warnings, known, packer, own_index, index_is_due) = Default::default();
        let clock = Box::new(Utc::now);
        Ok(Self { files, signer, warnings, clock, local, known, packer, own_index, index_is_due })
    }

    /// Takes the lock, and deals with whatever has happened to the store since it was last held.
    pub fn lock(&mut self) -> Result<Locked<'_>> {
        let lock = self.files.lock("")?;
        let (head, notes) = self.resume()?;
        let mut locked = Locked { writer: self, head, _lock: lock };
        locked.settle(notes)?;
        Ok(locked)
    }

    /// The store's earlier keys, and this writer's own.
    pub fn trusting(&self, earlier: &[Verifier]) -> Arc<[Verifier]> {
        earlier.iter().chain([self.signer.verifier()]).cloned().collect()
    }

    /// To the millisecond, as it is stored.
    pub fn now(&self) -> Time {
        (self.clock)().trunc_subsecs(3)
    }

    pub(super) fn warn(&mut self, is_finding: bool, message: String) {
        self.warnings.push(Warning { message, is_finding });
    }

    pub(super) fn publish_head(&mut self, extent: Extent) -> Result<Seal> {
        let head = Seal::sign(extent, &self.signer);
        let bytes = head.to_bytes();
        self.files.replace(HEAD, &bytes)?;
        if let Some(local) = self.local.as_ref().filter(|_| head.checkpoint.size > 0) {
            // A recorder without a home folder still has to record.
            _ = self.files.copy_out(&local.path(head.extent.origin), &bytes);
        }
        Ok(self.known.insert(head).clone())
    }

    /// Whether [`Locked::tidy`] has work, and enough of it if more input is waiting.
    pub fn needs_tidying(&self, busy: bool) -> bool {
        let hints = self.packer.as_ref().map_or(0, |(_, packer)| packer.unsaved_hints() as u64);
        match busy {
            true => {
                self.own_index
                    .as_ref()
                    .map_or(self.index_is_due, |own| own.records() >= BUSY_BACKLOG)
                    || hints >= BUSY_BACKLOG
            }
            false => self.index_is_due || hints > 0,
        }
    }
}

/// The store, locked, with files that hold exactly what `head` signs.
pub struct Locked<'a> {
    pub writer: &'a mut Writer,
    pub head: Seal,
    _lock: File,
}

impl Locked<'_> {
    /// Returns once the records are durable. It takes their content out of the drafts.
    pub fn append(&mut self, mut drafts: &mut [impl BorrowMut<Draft>]) -> Result<Vec<Committed>> {
        let mut committed = Vec::with_capacity(drafts.len());
        while !drafts.is_empty() {
            let at = self.writer.now();
            let lengths = self.open_segment_for(at)?;
            let done = self.commit(drafts, at, lengths, &[])?;
            drafts = &mut drafts[done.len()..];
            committed.extend(done);
        }
        Ok(committed)
    }

    /// Puts a statement on the record, then its receipt beside the seal of the segment concerned.
    pub fn state(&mut self, segment: SegmentName, statement: &Statement) -> Result<()> {
        let (kind, fields) = statement.to_event(segment);
        let at = self.writer.now();
        let lengths = self.open_segment_for(at)?;
        let tree = self.head.extent.end.frontier.clone();
        self.commit(
            &mut [Draft::about_the_store(kind, Contents::default(), fields)],
            at,
            lengths,
            &[],
        )?;

        let (files, checkpoint) = (&self.writer.files, self.head.checkpoint.clone());
        let log = files.source.open(&self.head.extent.name.log())?;
        let line =
            log.map(|log| log.read(lengths.log..log.size())).transpose()?.unwrap_or_default();
        let proof = RecordProof { index: tree.size(), path: tree.proof_of_next(), checkpoint };
        let mut receipts = files.source.read(&segment.receipts())?.unwrap_or_default();
        // Even damaged receipts are kept, but they must not run into this one.
        receipts.extend(receipts.last().filter(|last| **last != b'\n').map(|_| b'\n'));
        receipts
            .extend(Receipt::text(&String::from_utf8_lossy(line.trim_ascii_end()), &proof).bytes());
        files.replace(&segment.receipts(), &receipts)
    }

    /// Closes and seals the open segment, unless it is empty. Safe to repeat after a crash.
    pub fn close(&mut self) -> Result<()> {
        let extent = self.head.extent.clone();
        if extent.records() == 0 {
            return Ok(());
        }
        if extent.open.is_some() {
            let signed_at = self.writer.now();
            self.head = self.writer.publish_head(Extent { open: None, signed_at, ..extent })?;
        }
        let (seal_file, seal) = (self.head.extent.name.seal(), self.head.to_bytes());
        if self.writer.files.source.read(&seal_file)?.as_ref() == Some(&seal) {
            // Whoever put it there may have died before making that durable.
            return self.writer.files.sync(SEALS);
        }
        self.writer.index_is_due = true;
        self.update_derived_files();
        self.writer.files.replace(&seal_file, &seal)
    }

    /// Indexes whatever no index covers, unless that is too little to be worth a file.
    pub fn index_now(&mut self) -> Result<()> {
        self.writer.index_is_due |= self.head.extent.records() >= INDEX_EVERY_RECORDS;
        self.tidy()
    }

    /// Brings the index and the hints up to date.
    pub fn tidy(&mut self) -> Result<()> {
        if self.head.extent.open.is_some() && !self.update_derived_files() {
            let gap = self.abandon("holds records that are not those that were written");
            self.close()?;
            self.append(&mut [gap])?;
        }
        Ok(())
    }

    /// Returns false if it met damage. Failing to write these files costs only speed.
    fn update_derived_files(&mut self) -> bool {
        let Writer { files, signer, packer, own_index, index_is_due, .. } = &mut *self.writer;
        let name = self.head.extent.name;
        if let Some((_, mut packer_in_use)) = packer.take().filter(|(segment, _)| *segment == name)
        {
            _ = packer_in_use.save_hints(&name.hints());
            *packer = Some((name, packer_in_use));
        }
        !std::mem::take(index_is_due)
            || indexer::extend(files, signer, &self.head, own_index.take()).unwrap_or(true)
    }

    /// Starts a new segment if the day is over or the open one is full.
    fn open_segment_for(&mut self, at: Time) -> Result<Lengths> {
        let (extent, today) = (&self.head.extent, at.date_naive());
        let has_room = |open: &Lengths| open.log < PART_BYTES && open.pack < PART_PACK_BYTES;
        if let Some(lengths) = extent.open.filter(|open| has_room(open) && today <= extent.name.day)
        {
            return Ok(lengths);
        }
        self.close()?;
        let Extent { origin, name, end, .. } = self.head.extent.clone();
        if self.head.extent.records() == 0 {
            // It gets no seal, so the empty files that a crash can leave must not outlast it.
            self.writer.files.remove(&name.log())?;
            self.writer.files.remove(&name.snapshots())?;
        }
        let (taken, mut name) = (list_segments(&self.writer.files.source)?.0, name.next(today));
        while taken.contains(&name) {
            name = name.next(today);
        }
        // `head` names the segment before its file exists, so no file is ever ahead of `head`.
        let open = Some(Lengths::default());
        self.head = self.writer.publish_head(Extent {
            origin,
            name,
            start: end.clone(),
            end,
            open,
            signed_at: at,
        })?;
        Ok(Lengths::default())
    }

    /// Syncs content, then as many records as the segment has room for, then `head`. Once the
    /// content is safe, each file in `cuts` is cut to its length.
    pub(super) fn commit(
        &mut self,
        drafts: &mut [impl BorrowMut<Draft>],
        at: Time,
        lengths: Lengths,
        cuts: &[(String, u64)],
    ) -> Result<Vec<Committed>> {
        let Extent { name, end, .. } = &self.head.extent;
        let own_index =
            self.writer.own_index.take().filter(|own| own.end == *end && lengths.log > 0);
        let mut index = own_index.unwrap_or_else(|| IndexBuilder::new(end.clone(), lengths.log));
        let mut lines =
            Vec::with_capacity(drafts.iter().map(|draft| draft.borrow().body.len() + 256).sum());
        let (mut committed, mut values, mut rng, at_text) =
            (Vec::new(), Vec::new(), rand::rng(), time::rfc3339(at));
        for draft in drafts.iter_mut().map(BorrowMut::borrow_mut) {
            let (seq, start) = (index.end.seq, lines.len());
            let hash = record::write_record(
                seq,
                index.end.chain,
                &at_text,
                rng.random(),
                &draft.body,
                &mut lines,
            );
            index.push(hash, lines.len() - start, &draft.facts, at);
            values.append(&mut draft.values);
            committed.push(Committed { seq, hash });
            if index.end_offset >= PART_BYTES {
                break;
            }
        }

        let (files, mut pack) = (&self.writer.files, lengths.pack);
        if !values.is_empty() {
            // A packer that fails is not put back, so nothing half written is built on.
            let kept = self.writer.packer.take().filter(|(segment, _)| segment == name);
            let (_, mut packer) = kept.unwrap_or_else(|| {
                (*name, Packer::new(files.clone(), name.pack(), Effort::RECORDING))
            });
            packer.resume(pack, &name.hints())?;
            values.into_iter().try_for_each(|value| packer.add(&value))?;
            pack = packer.sync()?;
            self.writer.packer = Some((*name, packer));
        }
        for (file, length) in cuts {
            files.truncate(file, *length)?;
            files.sync(file)?;
        }
        files.append(&name.log(), lengths.log, &lines)?;
        files.sync(&name.log())?;

        self.writer.index_is_due |= end.seq / INDEX_EVERY_RECORDS
            < index.end.seq / INDEX_EVERY_RECORDS
            || lengths.log / INDEX_EVERY_BYTES < index.end_offset / INDEX_EVERY_BYTES;
        let (open, end) = (Some(Lengths { log: index.end_offset, pack }), index.end.clone());
        self.head = self.writer.publish_head(Extent {
            end,
            open,
            signed_at: at,
            ..self.head.extent.clone()
        })?;
        self.writer.own_index = Some(index);
        Ok(committed)
    }
}
