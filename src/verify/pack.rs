//! Reading content out of a pack.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};

use super::log::blocks;
use super::source::{Blob, Source};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::pack::{Address, Child, FIXED_HEADER, Frame, MAGIC, MAX_DEPTH, Node};
use crate::format::record::MAX_STORED_BYTES;
use crate::json::write_string;

/// Bounds the work that a pack made of false frames can cause.
const MAX_FALSE_FRAMES: usize = 1000;
/// Likewise for a few lists that stand for millions of tiny leaves.
const SPARE_LEAVES: usize = 1024;
const BYTES_PER_LEAF: usize = 64;

pub struct DecodedFrame {
    /// Sorted by hash.
    pub values: Vec<(Hash, Address)>,
    pub nodes: Vec<u8>,
}

#[derive(Clone)]
struct BySize;

impl<K> quick_cache::Weighter<K, Arc<DecodedFrame>> for BySize {
    fn weight(&self, _: &K, frame: &Arc<DecodedFrame>) -> u64 {
        (frame.nodes.len() + size_of_val(&frame.values[..]) + 128) as u64
    }
}

/// One cache for all packs keeps memory bounded however many are open.
type FrameCache = Cache<(u64, u64), Arc<DecodedFrame>, BySize>;
static FRAMES: LazyLock<FrameCache> = LazyLock::new(|| Cache::with_weighter(128, 96 << 20, BySize));
static PACKS_OPENED: AtomicU64 = AtomicU64::new(0);

/// Keeps fewer decoded frames from now on, to leave the memory to the caller.
pub fn shrink_cache() {
    FRAMES.set_capacity(16 << 20);
}

pub struct Pack {
    pub path: PathBuf,
    blob: Box<dyn Blob>,
    cache_key: u64,
}

/// What walking a pack's frames found.
#[derive(Default)]
pub struct Catalogue {
    pub values: foldhash::HashMap<Hash, Address>,
    /// The offset of each intact frame.
    pub frames: Vec<u64>,
    /// Each value, and the frame that lists it.
    pub listed_in: Vec<(Hash, u64)>,
    /// The bytes that are in no intact frame.
    pub damaged: Vec<Range<u64>>,
}

/// The leaves of a value so far, counted and hashed.
#[derive(Clone)]
pub struct Reading {
    hasher: Sha256,
    length: u64,
    pub(super) spare_leaves: usize,
}

impl Default for Reading {
    fn default() -> Self {
        Self { hasher: Sha256::new(), length: 0, spare_leaves: SPARE_LEAVES }
    }
}

impl Reading {
    /// The bytes that the next leaf stands for, unless the value is damaged.
    pub fn take<'a>(
        &mut self,
        leaf: &'a [u8],
        escaped: bool,
        quoted: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        self.spare_leaves = (self.spare_leaves + leaf.len() / BYTES_PER_LEAF).checked_sub(1)?;
        let bytes = if escaped { escape(leaf, quoted)? } else { leaf };
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
        Some(bytes)
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn hash(&self) -> Hash {
        self.hasher.clone().into()
    }
}

impl Pack {
    pub fn open(source: &dyn Source, file: &str) -> Result<Option<Self>> {
        let cache_key = PACKS_OPENED.fetch_add(1, Ordering::Relaxed);
        Ok(source.open(file)?.map(|blob| Self { path: source.path(file), blob, cache_key }))
    }

    /// Tells it from every other pack that this process has opened.
    pub fn id(&self) -> u64 {
        self.cache_key
    }

    pub fn size(&self) -> u64 {
        self.blob.size()
    }

    pub fn stored(&self) -> &dyn Blob {
        &*self.blob
    }

    /// Checks each frame in `range` against its checksum, and lists the values that they name.
    pub fn catalogue(&self, range: Range<u64>) -> Result<Catalogue> {
        let (mut catalogue, mut offset, mut false_frames) = (Catalogue::default(), range.start, 0);
        while offset < range.end {
            let bytes = self.frame_bytes(offset)?;
            if let Some(frame) = Frame::parse(&bytes) {
                catalogue.values.extend(frame.values());
                catalogue.listed_in.extend(frame.values().map(|(hash, _)| (hash, offset)));
                catalogue.frames.push(offset);
                offset += bytes.len() as u64;
                continue;
            }
            false_frames += 1;
            let next = if false_frames < MAX_FALSE_FRAMES {
                self.next_magic(offset + 1..range.end)?
            } else {
                range.end
            };
            match catalogue.damaged.last_mut() {
                Some(last) if last.end == offset => last.end = next,
                _ => catalogue.damaged.push(offset..next),
            }
            offset = next;
        }
        Ok(catalogue)
    }

    /// The frame at `offset`, if it is intact.
    pub fn frame(&self, offset: u64) -> Result<Option<Arc<DecodedFrame>>> {
        if let Some(frame) = FRAMES.get(&(self.cache_key, offset)) {
            return Ok(Some(frame));
        }
        let bytes = self.frame_bytes(offset)?;
        let decode = |frame: Frame| {
            Some(DecodedFrame { values: frame.values().collect(), nodes: frame.nodes()? })
        };
        let frame = Frame::parse(&bytes).and_then(decode).map(Arc::new);
        frame.iter().for_each(|frame| self.remember(offset, frame.clone()));
        Ok(frame)
    }

    /// Saves decoding a frame that the caller has just written.
    pub fn remember(&self, offset: u64, frame: Arc<DecodedFrame>) {
        FRAMES.insert((self.cache_key, offset), frame);
    }

    /// The root that the frame at `offset` gives for a value.
    pub fn root_in(&self, offset: u64, hash: Hash) -> Result<Option<Address>> {
        Ok(self.frame(offset)?.and_then(|frame| {
            let found = frame.values.binary_search_by_key(&hash, |(hash, _)| *hash).ok()?;
            Some(frame.values[found].1)
        }))
    }

    /// Passes the value at `root` to `sink`, and returns whether it had this hash and at most this
    /// length. Until then, what `sink` received is not to be believed.
    pub fn read(
        &self,
        root: Address,
        hash: Hash,
        limit: u64,
        mut sink: impl FnMut(&[u8]),
    ) -> Result<bool> {
        let (mut reading, mut quoted) = (Reading::default(), Vec::new());
        let mut take = |leaf: &[u8], escaped: bool| {
            sink(reading.take(leaf, escaped, &mut quoted)?);
            (reading.length <= limit.min(MAX_STORED_BYTES)).then_some(())
        };
        Ok(self.expand(Child { address: root, escaped: false }, 0, &mut take)?
            && reading.hash() == hash)
    }

    /// Lists have two children or more and leaves below them are never empty, so the work is
    /// bounded by the bytes that `take` accepts.
    fn expand(
        &self,
        node: Child,
        depth: usize,
        take: &mut impl FnMut(&[u8], bool) -> Option<()>,
    ) -> Result<bool> {
        let Some(frame) = self.frame(node.address.frame())? else { return Ok(false) };
        match Node::parse(&frame.nodes, node.address.offset()) {
            Some(Node::Leaf(bytes)) => {
                Ok((depth == 0 || !bytes.is_empty()) && take(bytes, node.escaped).is_some())
            }
            Some(Node::List(children)) if depth < MAX_DEPTH => {
                for child in children.iter().copied().map(Child::parse) {
                    let escaped = node.escaped || child.escaped;
                    if !self.expand(Child { escaped, ..child }, depth + 1, take)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    fn frame_bytes(&self, offset: u64) -> Result<Vec<u8>> {
        let header = self.blob.read(offset..offset + FIXED_HEADER as u64)?;
        Frame::length(&header)
            .map_or(Ok(header), |length| self.blob.read(offset..offset + length as u64))
    }

    fn next_magic(&self, range: Range<u64>) -> Result<u64> {
        for block in blocks(range.clone()) {
            let bytes = self.blob.read(block.start..block.end + MAGIC.len() as u64 - 1)?;
            if let Some(found) = memchr::memmem::find(&bytes, &MAGIC) {
                return Ok(block.start + found as u64);
            }
        }
        Ok(range.end)
    }
}

fn escape<'a>(leaf: &[u8], quoted: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    quoted.clear();
    write_string(str::from_utf8(leaf).ok()?, quoted);
    quoted.get(1..quoted.len() - 1)
}
