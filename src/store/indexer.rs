//! Keeps a segment's index files few, and up to date.

use super::files::Files;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::note::Signer;
use crate::format::seal::Seal;
use crate::format::segment::{INDEX, SegmentName};
use crate::index::builder::IndexBuilder;
use crate::index::file::{Closing, IndexFile};
use crate::verify::segment::Segment;
use crate::verify::source::Source;
use crate::verify::store::list_segments;

/// Extends the index of the segment that `head` names to its end, or returns false if the records
/// to be indexed are damaged. `own` saves reading back what this process wrote.
pub(super) fn extend(
    files: &Files,
    signer: &Signer,
    head: &Seal,
    own: Option<IndexBuilder>,
) -> Result<bool> {
    let (extent, trust) = (&head.extent, std::slice::from_ref(signer.verifier()));
    let from_log = |after: Option<&IndexFile>| -> Result<Option<IndexBuilder>> {
        let segment = Segment::open(&files.source, extent.name, Some(head), trust)?;
        let (builder, survey) =
            IndexBuilder::of_log(&segment, after.map(|file| (&file.end, file.end_offset)))?;
        Ok(survey.findings.is_empty().then_some(builder))
    };
    let mut chain = IndexFile::open_chain(&files.source, extent, trust);
    let indexed = chain.last().map_or(&extent.start, |last| &last.end);
    if *indexed == extent.end && extent.open.is_some() {
        return Ok(true);
    }
    let mut fresh = match own.filter(|own| own.start == *indexed && own.end == extent.end) {
        Some(own) => Some(own),
        None => from_log(chain.last())?,
    };
    // Each file stays more than twice as large as the next, so a record is rewritten few times.
    let mut replaced = Vec::new();
    while let Some(last) = chain.pop_if(|last| {
        fresh
            .as_ref()
            .is_none_or(|fresh| extent.open.is_none() || last.records() <= 2 * fresh.records())
    }) {
        replaced.push(last.end.seq - extent.start.seq);
        fresh = fresh.and_then(|later| {
            let mut merged = last.load()?;
            merged.append(later);
            Some(merged)
        });
    }
    let Some(fresh) = fresh.map_or_else(|| from_log(None), |fresh| Ok(Some(fresh)))? else {
        return Ok(false);
    };
    write(files, signer, head, extent.open.is_none(), fresh)?;
    replaced
        .into_iter()
        .try_for_each(|offset| files.remove(&extent.name.index(offset)))
        .map(|()| true)
}

/// Signs and stores the index of a stretch that ends where `seal` does.
pub fn write(
    files: &Files,
    signer: &Signer,
    seal: &Seal,
    is_closed: bool,
    index: IndexBuilder,
) -> Result<()> {
    let (name, offset) = (seal.extent.name, index.start.seq - seal.extent.start.seq);
    let closing = match is_closed && offset == 0 {
        true => Some(Closing {
            sealed_by: seal.checkpoint.note.signer().to_string(),
            previous: previous_index(files, signer, name)?,
        }),
        false => None,
    };
    files.replace(&name.index(offset), &index.sign(name, closing, signer))
}

fn previous_index(files: &Files, signer: &Signer, name: SegmentName) -> Result<Hash> {
    let previous = list_segments(&files.source)?.0.range(..name).next_back().copied();
    let file = previous.and_then(|previous| IndexFile::open(&files.source, previous, 0));
    let trusted = file.filter(|file| file.is_trusted(std::slice::from_ref(signer.verifier())));
    Ok(trusted.and_then(|file| file.note_hash()).unwrap_or_default())
}

/// Removes all that was derived from a segment, finished or not.
pub fn remove(files: &Files, name: SegmentName) -> Result<()> {
    let is_ours = |file: &&String| {
        SegmentName::of_file(file.trim_start_matches('.')).is_some_and(|found| found.0 == name)
    };
    files
        .source
        .list(INDEX)?
        .iter()
        .filter(is_ours)
        .try_for_each(|file| files.remove(&format!("{INDEX}/{file}")))
}
