//! Bytes that can be checked against one hash a page at a time.
//!
//! The body is followed by the hashes of its pages, those by the hashes of their pages, and so on
//! until one page is left. That page's hash is the root.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use crate::format::hash::Hash;
use crate::verify::source::Blob;

/// A look-up hashes a few pages of every segment's index, so they are small.
const PAGE: u64 = 1024;
const HASHES_PER_PAGE: u64 = PAGE / 32;
const CACHED_PAGES: usize = 4096;
const CACHED_READ_BYTES: u64 = 8 * PAGE;

/// Appends the hashes to `body` and returns the root.
pub fn append_hashes(body: &mut Vec<u8>) -> Hash {
    let mut level = 0;
    while (body.len() - level) as u64 > PAGE {
        let hashes: Vec<_> =
            body[level..].par_chunks(PAGE as usize).map(|page| Hash::of(page).0).collect();
        level = body.len();
        body.extend_from_slice(hashes.as_flattened());
    }
    Hash::of(&body[level..])
}

pub struct Pages {
    blob: Box<dyn Blob>,
    /// The body, then each level of hashes.
    levels: Vec<Range<u64>>,
    root: Hash,
    checked: Mutex<foldhash::HashMap<u64, Arc<[u8]>>>,
}

impl Pages {
    pub fn new(blob: Box<dyn Blob>, body: Range<u64>, root: Hash) -> Self {
        let above = |level: &Range<u64>| {
            let pages = (level.end - level.start).div_ceil(PAGE);
            (pages > 1).then(|| level.end..level.end + 32 * pages)
        };
        Self {
            blob,
            levels: std::iter::successors(Some(body), above).collect(),
            root,
            checked: Mutex::default(),
        }
    }

    /// Part of the body, unless a page of it is damaged or cannot be read.
    pub fn read(&self, range: Range<u64>) -> Option<Vec<u8>> {
        if range.end.saturating_sub(range.start) > CACHED_READ_BYTES {
            return self.read_at_once(range);
        }
        let mut bytes = Vec::new();
        for number in range.start / PAGE..range.end.div_ceil(PAGE) {
            let offset = |position: u64| position.saturating_sub(number * PAGE).min(PAGE) as usize;
            bytes.extend_from_slice(
                self.page(0, number)?.get(offset(range.start)..offset(range.end))?,
            );
        }
        Some(bytes)
    }

    fn read_at_once(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let (body, first) = (&self.levels[0], range.start / PAGE);
        let end = body.end.min(body.start + range.end.next_multiple_of(PAGE));
        let mut bytes = self.blob.read(body.start + first * PAGE..end).ok()?;
        for (page, number) in bytes.chunks(PAGE as usize).zip(first..) {
            (Hash::of(page) == self.hash_of_page(0, number)?).then_some(())?;
        }
        bytes.truncate((range.end - first * PAGE) as usize);
        bytes.drain(..bytes.len().min((range.start % PAGE) as usize));
        (bytes.len() as u64 == range.end - range.start).then_some(bytes)
    }

    fn hash_of_page(&self, level: usize, number: u64) -> Option<Hash> {
        if level + 1 == self.levels.len() {
            return Some(self.root);
        }
        let hashes = self.page(level + 1, number / HASHES_PER_PAGE)?;
        hashes.as_chunks().0.get((number % HASHES_PER_PAGE) as usize).copied().map(Hash)
    }

    fn page(&self, level: usize, number: u64) -> Option<Arc<[u8]>> {
        let start = self.levels[level].start + number * PAGE;
        if let Some(page) =
            self.checked.lock().ok()?.get(&start).filter(|_| start < self.levels[level].end)
        {
            return Some(page.clone());
        }
        let expected = self.hash_of_page(level, number)?;
        let page: Arc<[u8]> =
            self.blob.read(start..self.levels[level].end.min(start + PAGE)).ok()?.into();
        let mut checked = self.checked.lock().ok()?;
        if checked.len() >= CACHED_PAGES {
            checked.clear();
        }
        (Hash::of(&page) == expected).then(|| checked.entry(start).or_insert(page).clone())
    }
}
