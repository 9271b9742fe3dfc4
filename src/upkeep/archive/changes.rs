//! What an archive's copy of a segment lacks, and what it has too much.

use super::{emptied_files, files_of};
use crate::error::Result;
use crate::index::file::IndexFile;
use crate::verify::segment::Segment;
use crate::verify::source::{Blob, Source};
use crate::verify::store::Store;

pub struct Change {
    pub file: String,
    /// `None` removes the file.
    pub new: Option<Box<dyn Blob>>,
    /// Whether it is the log or the pack.
    pub is_evidence: bool,
}

pub struct Comparison<'a> {
    pub store: &'a Store,
    /// As its seal and receipts describe it.
    pub segment: &'a Segment,
    pub archive: &'a dyn Source,
    pub address: &'a str,
}

impl Comparison<'_> {
    /// In an order that leaves the archive verifying after each. Receipts come before the removals
    /// that they account for. The index ends an update, and the seal a first copy.
    pub fn changes(&self, is_sealed_there: bool) -> Result<Vec<Change>> {
        let (name, here) = (self.segment.name, &*self.store.source);
        let is_stale = !is_sealed_there || self.predates_an_erasure();
        let mut changes = Vec::new();
        changes.extend(self.put(&name.receipts(), here.open(&name.receipts())?, false)?);

        let [compressed, plain, pack, hints, index] = files_of(name);
        let (gone, moved) = (&self.segment.accounted, self.segment.accounted.moved.as_ref());
        let has_log = here.open(&compressed)?.or(here.open(&plain)?).is_some();
        let log_moved = !has_log && moved.is_some_and(|moved| moved.records_too);
        let pack_moved = moved.is_some() && here.open(&pack)?.is_none();
        let (no_records, no_content) = (self.segment.is_expired(), gone.content_expired.is_some());
        let mut evidence = Vec::new();
        for (file, is_gone, is_moved) in [
            (compressed, no_records, log_moved),
            (plain, no_records, log_moved),
            (pack, no_content, pack_moved),
        ] {
            let new = match (is_gone, is_moved) {
                (true, _) => None,
                (_, false) => here.open(&file)?,
                _ if moved.is_some_and(|moved| moved.to == self.address) => continue,
                _ => match self.store.archives.holding(self.segment) {
                    Ok(other) => other.open(&file)?,
                    Err(_) => continue,
                },
            };
            evidence.extend(match new {
                Some(_) => self.put(&file, new, is_stale)?,
                None => self.remove(&file)?,
            });
        }
        let is_stale = is_stale || !evidence.is_empty();
        changes.extend(evidence.into_iter().map(|change| Change { is_evidence: true, ..change }));

        for (file, is_gone) in [(hints, no_content), (index, no_records)] {
            changes.extend(match here.open(&file)?.filter(|_| !is_gone) {
                None if is_gone || is_stale => self.remove(&file)?,
                new => self.put(&file, new, is_stale)?,
            });
        }
        let checkpoints = self.store.checkpoints.iter().filter(|(segment, _)| *segment == name);
        for file in checkpoints.map(|(_, file)| file).chain([&name.seal()]) {
            changes.extend(self.put(file, here.open(file)?, false)?);
        }
        Ok(changes)
    }

    /// For a first copy that was interrupted, and that this command is not to finish.
    pub fn removal_of_leftovers(&self) -> Result<Vec<Change>> {
        let files = emptied_files(self.segment);
        files.iter().filter_map(|file| self.remove(file).transpose()).collect()
    }

    /// A rewritten file can have the size of the old one, but an index counts what was erased.
    fn predates_an_erasure(&self) -> bool {
        let is_current = || {
            let index = IndexFile::open(self.archive, self.segment.name, 0);
            index.is_some_and(|index| !index.is_outdated(self.segment))
        };
        !(self.segment.accounted.erased.is_empty() || self.segment.is_expired() || is_current())
    }

    fn put(&self, file: &str, new: Option<Box<dyn Blob>>, always: bool) -> Result<Option<Change>> {
        let size = self.archive.open(file)?.map(|old| old.size());
        let new = new.filter(|new| always || size != Some(new.size()));
        Ok(new.map(|new| Change { file: file.into(), new: Some(new), is_evidence: false }))
    }

    fn remove(&self, file: &str) -> Result<Option<Change>> {
        let old = self.archive.open(file)?;
        Ok(old.map(|_| Change { file: file.into(), new: None, is_evidence: false }))
    }
}
