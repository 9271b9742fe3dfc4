//! What segments hold, and the room that they take.

use serde::Serialize;

use crate::error::Result;
use crate::format::pack::{FIXED_HEADER, Frame};
use crate::format::segment::{INDEX, SEALS, SegmentName};
use crate::verify::segment::Segment;
use crate::verify::source::Blob;
use crate::verify::store::Store;

/// A hook's commits make many small frames, whose headers are read together.
const READ_AHEAD: u64 = 1 << 14;

/// In bytes.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Sizes {
    /// The records' lines, uncompressed.
    pub records: u64,
    pub records_stored: u64,
    /// Each piece as often as it is cited.
    pub content: u64,
    pub content_deduplicated: u64,
    pub content_stored: u64,
    pub index_and_seals: u64,
}

impl Sizes {
    /// All but `index_and_seals`. `cited` is the length of the content that its records cite.
    pub(super) fn of(segment: &Segment, cited: u64) -> Result<Self> {
        let pack = segment.pack.as_ref().map(|pack| pack.stored());
        Ok(Self {
            records: segment.sealed_bytes,
            records_stored: segment.log.as_ref().map_or(0, |log| log.stored().size()),
            // Content that has expired was not saved by deduplication.
            content: pack.map_or(0, |_| cited),
            content_deduplicated: pack.map_or(Ok(0), node_bytes)?,
            content_stored: pack.map_or(0, Blob::size),
            index_and_seals: 0,
        })
    }

    pub fn logged(&self) -> u64 {
        self.records.saturating_add(self.content)
    }

    pub fn stored(&self) -> u64 {
        self.records_stored + self.content_stored + self.index_and_seals
    }

    pub fn saved_by_deduplication(&self) -> u64 {
        self.content.saturating_sub(self.content_deduplicated)
    }

    pub fn saved_by_compression(&self) -> u64 {
        (self.records + self.content_deduplicated)
            .saturating_sub(self.records_stored + self.content_stored)
    }
}

impl std::ops::AddAssign for Sizes {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.records_stored += other.records_stored;
        self.content = self.content.saturating_add(other.content);
        self.content_deduplicated += other.content_deduplicated;
        self.content_stored += other.content_stored;
        self.index_and_seals += other.index_and_seals;
    }
}

/// The size of a pack once decompressed, from its frames' headers.
fn node_bytes(pack: &dyn Blob) -> Result<u64> {
    let (mut offset, mut total, mut read) = (0, 0, (0, Vec::new()));
    while offset < pack.size() {
        if offset + FIXED_HEADER as u64 > read.0 + read.1.len() as u64 {
            read = (offset, pack.read(offset..pack.size().min(offset + READ_AHEAD))?);
        }
        let header = &read.1[(offset - read.0) as usize..];
        let Some((length, nodes)) = Frame::length(header).zip(Frame::decoded_length(header)) else {
            // What is damaged saves nothing.
            return Ok(total + pack.size() - offset);
        };
        (offset, total) = (offset + length as u64, total + nodes as u64);
    }
    Ok(total)
}

/// The size of each of the store's index files and seals, with its segment.
pub(super) fn side_files(store: &Store) -> Result<Vec<(SegmentName, u64)>> {
    let mut sizes = Vec::new();
    for folder in [INDEX, SEALS] {
        for file in store.source.list(folder)? {
            if let Some((segment, _)) = SegmentName::of_file(&file) {
                let blob = store.source.open(&format!("{folder}/{file}"))?;
                sizes.extend(blob.map(|blob| (segment, blob.size())));
            }
        }
    }
    Ok(sizes)
}
