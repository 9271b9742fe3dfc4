//! Reads the newest records straight from the open segment, each proved by the chain up to `head`.

use std::fs::File;
use std::path::PathBuf;

use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::record::{Envelope, Record};
use crate::format::segment::SegmentName;
use crate::store::writer::Locked;
use crate::verify::source::{Blob, Folder, Source};

/// Where the log ended at some moment.
#[derive(Clone, Copy, PartialEq)]
pub struct End {
    pub segment: SegmentName,
    pub offset: u64,
    pub seq: u64,
    pub chain: Hash,
}

impl End {
    pub fn of(store: &Locked) -> Self {
        let extent = &store.head.extent;
        let offset = extent.open.map_or(0, |lengths| lengths.log);
        Self { segment: extent.name, offset, seq: extent.end.seq, chain: extent.end.chain }
    }

    /// The log's bytes from `start` up to here.
    pub fn read_from(&self, start: u64, folder: &Folder) -> Option<Vec<u8>> {
        folder.open(&self.segment.log()).ok()??.read(start..self.offset).ok()
    }

    /// The whole lines of `bytes`, which end here, newest first and as far as their chain holds.
    pub fn lines_back<'a>(
        &self,
        bytes: &'a [u8],
    ) -> impl Iterator<Item = (Envelope<'a>, &'a [u8])> {
        let mut expected = self.chain;
        bytes.rsplit(|byte| *byte == b'\n').skip(1).map_while(move |line| {
            let envelope = Envelope::parse(line).filter(|envelope| !envelope.is_tombstone())?;
            let wanted = std::mem::replace(&mut expected, envelope.prev);
            (envelope.actual_hash() == wanted).then_some((envelope, line))
        })
    }

    /// All the records between `earlier` and here, oldest first.
    pub fn records_since(&self, earlier: &Self, folder: &Folder) -> Option<Vec<Record>> {
        let bytes = self.read_from(earlier.offset, folder)?;
        let lines = Vec::from_iter(self.lines_back(&bytes));
        lines.last().filter(|(oldest, _)| oldest.prev == earlier.chain)?;
        lines.iter().rev().map(|(_, line)| Record::parse(line)).collect()
    }
}

/// A store whose lock this process holds, so that asking for it again would wait for ever.
pub struct Held(pub Folder);

impl Source for Held {
    fn open(&self, name: &str) -> Result<Option<Box<dyn Blob>>> {
        self.0.open(name)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.0.list(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path(name)
    }

    fn lock_shared(&self) -> Result<Option<File>> {
        Ok(None)
    }
}
