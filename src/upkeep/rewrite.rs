//! Writes a closed segment anew: without what its receipts say is erased, and compressed if asked.

use std::fs::File;
use std::path::PathBuf;

use rayon::prelude::*;

use super::Upkeep;
use super::plan::Action;
use crate::error::{Error, IoContext, Result};
use crate::format::hash::Hash;
use crate::format::record::Envelope;
use crate::format::seekable::SeekTable;
use crate::format::segment::SegmentName;
use crate::index::builder::IndexBuilder;
use crate::index::hints;
use crate::store::files::Files;
use crate::store::indexer;
use crate::store::packer::{Effort, Packer};
use crate::verify::audit;
use crate::verify::log::Line;
use crate::verify::pack::Catalogue;
use crate::verify::segment::Segment;
use crate::verify::source::{Blob, Folder, Source};

/// A reader decodes a whole frame for one record, so frames are no larger than ratios need.
const FRAME_BYTES: usize = 64 << 10;
const FLUSH_BYTES: usize = 128 * FRAME_BYTES;
/// Records are full of hashes, in which higher levels find matches that cost more than they save.
const LEVEL: i32 = 1;

pub(super) fn rewrite(upkeep: &Upkeep, name: SegmentName, action: Action) -> Result<()> {
    let (files, old) = (&upkeep.writer.files, upkeep.read()?.segment(name)?);
    // First, or a crash in this rewrite could leave them as the last copy of what was erased.
    [name.log(), name.compressed_log(), name.pack()]
        .iter()
        .try_for_each(|file| files.unstage(file))?;
    if old.log.as_ref().is_some_and(|log| !log.compressed) {
        files.remove(&name.compressed_log())?;
    }
    let mut staged = Staged { folder: files.source.clone(), changes: Vec::new() };
    if action != Action::Repair || has_erased_remains(&old)? {
        let compress =
            action == Action::Compress || old.log.as_ref().is_some_and(|log| log.compressed);
        let (log, other) = if compress {
            (name.compressed_log(), name.log())
        } else {
            (name.log(), name.compressed_log())
        };
        let file = files.stage(&log)?;
        let cited = write_log(&old, LogWriter::new(files, file.clone(), compress))?;
        // Records go before their content, so that none is ever left citing what is gone.
        staged.changes.extend([(log, Some(file)), (other, None)]);
        staged.changes.push(
            write_pack(files, &old, &cited)?
                .map_or((name.snapshots(), None), |file| (name.pack(), Some(file))),
        );
    }

    let new = match staged.changes.is_empty() {
        true => old,
        false => Segment::open(&staged, name, None, &upkeep.trust)?.into(),
    };
    let (index, survey) = IndexBuilder::of_log(&new, None)?;
    let findings =
        if staged.changes.is_empty() { survey.findings } else { audit::check_alone(&new)? };
    let Some(seal) = new.seal.as_ref().filter(|_| new.trusted && findings.is_empty()) else {
        return Err(unsound(name));
    };
    let values = catalogue(&new)?.listed_in.into_iter().map(|(hash, frame)| (hash.short(), frame));
    let hints = Vec::from_iter(values);

    let lock = files.lock("")?;
    for (name, replacement) in &staged.changes {
        replacement.as_ref().map_or_else(|| files.remove(name), |_| files.publish(name))?;
    }
    drop(lock);
    if !hints.is_empty() {
        files.replace(&name.hints(), &hints::build(&hints))?;
    }
    indexer::write(files, &upkeep.writer.signer, seal, true, index)
}

fn unsound(name: SegmentName) -> Error {
    Error::new(format!("{name} did not verify while it was being rewritten, and was left as it is"))
        .hint("run `agentaudit verify`")
}

pub(super) fn catalogue(segment: &Segment) -> Result<Catalogue> {
    let pack = segment.pack.as_ref().filter(|_| segment.accounted.content_expired.is_none());
    pack.map_or_else(
        || Ok(Catalogue::default()),
        |pack| pack.catalogue(0..segment.sealed_pack_bytes()),
    )
}

/// Whether the files still hold anything that a receipt says is erased.
pub(super) fn has_erased_remains(segment: &Segment) -> Result<bool> {
    let erased = &segment.accounted.erased;
    if erased.is_empty() {
        return Ok(false);
    }
    let visit = |_: &Line, envelope: &Envelope, (remains, cited): &mut (bool, Vec<Hash>)| {
        *remains |= erased.contains_key(&envelope.hash) && !envelope.is_tombstone();
        cited.extend(surviving_content(segment, envelope));
    };
    let (mut remains, mut uncited) = (false, catalogue(segment)?.values);
    segment.survey(None, visit, |(found, cited)| {
        remains |= found;
        cited.iter().for_each(|hash| _ = uncited.remove(hash));
    })?;
    Ok(remains || !uncited.is_empty())
}

pub(super) fn surviving_content<'a>(
    segment: &'a Segment,
    envelope: &Envelope,
) -> impl Iterator<Item = Hash> + use<'a> {
    let survives = |hash: &Hash| !segment.accounted.erased.contains_key(hash);
    let refs = envelope.refs().filter(|_| survives(&envelope.hash));
    refs.into_iter().flatten().map(|content| content.sha256).filter(survives)
}

/// Returns the content that the surviving records cite, in order.
fn write_log(old: &Segment, mut writer: LogWriter) -> Result<Vec<Hash>> {
    let visit = |line: &Line, envelope: &Envelope, (lines, cited): &mut (Vec<u8>, Vec<Hash>)| {
        if old.accounted.erased.contains_key(&envelope.hash) {
            return envelope.write_tombstone(lines);
        }
        lines.extend_from_slice(line.bytes);
        lines.push(b'\n');
        cited.extend(surviving_content(old, envelope));
    };
    let (mut all_cited, mut written) = (Vec::new(), Ok(()));
    let survey = old.survey(None, visit, |(lines, cited)| {
        all_cited.extend(cited);
        written = std::mem::replace(&mut written, Ok(())).and_then(|()| writer.push(&lines));
    })?;
    written.and_then(|()| writer.finish())?;
    if survey.findings.is_empty() { Ok(all_cited) } else { Err(unsound(old.name)) }
}

/// Returns the staged pack, unless no content survives.
fn write_pack(files: &Files, old: &Segment, cited: &[Hash]) -> Result<Option<String>> {
    let Some(pack) =
        old.pack.as_ref().filter(|_| !cited.is_empty() && old.accounted.content_expired.is_none())
    else {
        if old.pack.is_none() || old.accounted.moved.is_none() {
            return Ok(None);
        }
        // With no pack here, the archive's old one would still count.
        let empty = files.stage(&old.name.pack())?;
        files.write(&empty, 0, &[])?;
        return files.sync(&empty).map(|()| Some(empty));
    };
    let (mut unread, file) = (catalogue(old)?.values, files.stage(&old.name.pack())?);
    let mut packer = Packer::new(files.clone(), file.clone(), Effort::ARCHIVING);
    packer.copy(pack, cited.iter().filter_map(|hash| unread.remove_entry(hash)))?;
    packer.sync().map(|_| Some(file))
}

struct LogWriter<'a> {
    files: &'a Files,
    file: String,
    table: Option<SeekTable>,
    pending: Vec<u8>,
    written: u64,
}

impl<'a> LogWriter<'a> {
    fn new(files: &'a Files, file: String, compress: bool) -> Self {
        Self {
            files,
            file,
            table: compress.then(SeekTable::default),
            pending: Vec::new(),
            written: 0,
        }
    }

    fn push(&mut self, lines: &[u8]) -> Result<()> {
        self.pending.extend_from_slice(lines);
        if self.pending.len() < FLUSH_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        let mut bytes = std::mem::take(&mut self.pending);
        if let Some(table) = &mut self.table {
            let compress = |lines: &[u8]| Ok((zstd::bulk::compress(lines, LEVEL)?, lines.len()));
            let frames: std::io::Result<Vec<_>> =
                bytes.par_chunks(FRAME_BYTES).map(compress).collect();
            bytes.clear();
            for (frame, length) in frames.cannot("compress", &self.file)? {
                table.push(&frame, length);
                bytes.extend(frame);
            }
        }
        self.files.write(&self.file, self.written, &bytes)?;
        self.written += bytes.len() as u64;
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.table
            .iter()
            .try_for_each(|table| self.files.write(&self.file, self.written, &table.trailer()))?;
        self.files.sync(&self.file)
    }
}

/// The store as it will be once the staged files are in place.
struct Staged {
    folder: Folder,
    /// In order, each file or folder that changes, and the file that replaces it.
    changes: Vec<(String, Option<String>)>,
}

impl Source for Staged {
    fn open(&self, name: &str) -> Result<Option<Box<dyn Blob>>> {
        match self
            .changes
            .iter()
            .find(|(changed, _)| std::path::Path::new(name).starts_with(changed))
        {
            Some((_, replacement)) => {
                replacement.as_ref().map_or(Ok(None), |file| self.folder.open(file))
            }
            None => self.folder.open(name),
        }
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.folder.list(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path(name)
    }

    fn lock_shared(&self) -> Result<Option<File>> {
        self.folder.lock_shared()
    }
}
