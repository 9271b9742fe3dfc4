//! Adds values to a pack, storing only the nodes that it lacks.
//!
//! The lists above the leaves end where their children's keys say so, so a history that grew by one
//! step has its old lists as well as its old leaves.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::files::Files;
use super::value::Value;
use crate::error::{IoContext, Result};
use crate::format::hash::Hash;
use crate::format::pack::{Address, Child, Frame, MAX_DEPTH, MAX_VALUES, Node};
use crate::index::hints;
use crate::verify::pack::{DecodedFrame, Pack};
use crate::verify::source::{Blob, Source};

/// Keeps even crafted content well within the depth that readers follow.
const MIN_CHILDREN: usize = 4;
const USUAL_CHILDREN: u64 = 8;
const MAX_CHILDREN: usize = 64;
const REMEMBERED_HINTS: usize = 1 << 20;

/// How hard to compress.
#[derive(Clone, Copy)]
pub struct Effort {
    level: i32,
    frame_bytes: usize,
}

impl Effort {
    pub const RECORDING: Self = Self { level: 1, frame_bytes: 256 << 10 };
    pub const ARCHIVING: Self = Self { level: 7, frame_bytes: 512 << 10 };
}

/// A node, and the key that its bytes have.
type Keyed = (Child, u64);

pub struct Packer {
    files: Files,
    file: String,
    effort: Effort,
    compressor: Option<zstd::bulk::Compressor<'static>>,
    pack: Option<Pack>,
    /// The pack's length, and so the offset of the frame being filled.
    end: u64,
    nodes: Vec<u8>,
    values: foldhash::HashMap<Hash, Address>,
    /// A node's key gives its address, and a value's the frame that lists it.
    remembered: foldhash::HashMap<u64, u64>,
    unsaved: Vec<(u64, u64)>,
    table: Option<Box<dyn Blob>>,
}

impl Packer {
    pub fn new(files: Files, file: String, effort: Effort) -> Self {
        let (compressor, pack, end, nodes, values, remembered, unsaved, table) = Default::default();
        Self {
            files,
            file,
            effort,
            compressor,
            pack,
            end,
            nodes,
            values,
            remembered,
            unsaved,
            table,
        }
    }

    /// Goes on from `end`, to which other processes may have brought the pack.
    pub fn resume(&mut self, end: u64, hints_file: &str) -> Result<()> {
        self.end = end;
        self.table = self.files.source.open(hints_file).ok().flatten();
        self.open_pack()
    }

    pub fn add(&mut self, value: &Value) -> Result<()> {
        let (mut leaves, mut parts) = (value.leaves(), Vec::with_capacity(value.parts().len()));
        for part in value.parts() {
            let store = |(leaf, key)| Ok((self.intern(Node::Leaf(leaf), key)?, key));
            let stored = leaves.by_ref().take(part.leaves).map(store).collect::<Result<_>>()?;
            let (root, key) = self.tree(stored)?;
            parts.push((Child { escaped: part.escaped, ..root }, key));
        }
        let (root, _) = self.tree(parts)?;
        self.list_value(value.hash, root.address)
    }

    /// Adds values of another pack node by node, which is far less work than their whole bytes.
    /// What it cannot read it leaves out, so the caller has to check the result.
    pub fn copy(
        &mut self,
        from: &Pack,
        values: impl Iterator<Item = (Hash, Address)>,
    ) -> Result<()> {
        let mut copied = foldhash::HashMap::default();
        for (hash, root) in values {
            if let Some(root) = self.copy_node(from, root, 0, &mut copied)? {
                self.list_value(hash, root)?;
            }
        }
        Ok(())
    }

    fn copy_node(
        &mut self,
        from: &Pack,
        address: Address,
        depth: usize,
        copied: &mut foldhash::HashMap<Address, Address>,
    ) -> Result<Option<Address>> {
        if let Some(copy) = copied.get(&address) {
            return Ok(Some(*copy));
        }
        let (frame, mut children) = (from.frame(address.frame())?, Vec::new());
        let node =
            match frame.as_ref().and_then(|frame| Node::parse(&frame.nodes, address.offset())) {
                Some(Node::List(old)) if depth < MAX_DEPTH => {
                    for child in old.iter().copied().map(Child::parse) {
                        let Some(address) =
                            self.copy_node(from, child.address, depth + 1, copied)?
                        else {
                            return Ok(None);
                        };
                        children.push(Child { address, ..child }.to_bytes());
                    }
                    Node::List(&children)
                }
                Some(leaf @ Node::Leaf(_)) => leaf,
                _ => return Ok(None),
            };
        let copy = self.intern(node, xxh3_64(node.bytes()))?.address;
        copied.insert(address, copy);
        Ok(Some(copy))
    }

    fn list_value(&mut self, hash: Hash, root: Address) -> Result<()> {
        if self.listed_root(hash)? != Some(root) {
            self.values.insert(hash, root);
            self.hint(hash.short(), self.end);
        }
        if self.values.len() == MAX_VALUES { self.end_frame() } else { Ok(()) }
    }

    /// Makes what was added durable, and returns the pack's length.
    pub fn sync(&mut self) -> Result<u64> {
        self.end_frame()?;
        self.files.sync(&self.file).map(|()| self.end)
    }

    pub fn unsaved_hints(&self) -> usize {
        self.unsaved.len()
    }

    /// Lets other processes find what this one added.
    pub fn save_hints(&mut self, hints_file: &str) -> Result<()> {
        let (table, mut hints) =
            (self.files.source.open(hints_file)?, std::mem::take(&mut self.unsaved));
        let size = table.as_ref().map_or(0, |table| table.size().min(hints::MAX_TABLE));
        // Content can be crafted to fill one bucket, so the table's growth is tied to the pack's.
        let may_grow = size < hints::MAX_TABLE.min(self.end + (64 << 10));
        if let Some(table) = table.as_ref().filter(|_| hints.len() as u64 <= size / hints::BUCKET) {
            while let Some(&(key, place)) = hints.last() {
                let bucket = hints::bucket(key, size);
                let slot = hints::slot_for(key, &table.read(bucket.clone())?);
                let Some(slot) = slot.or((!may_grow).then(|| hints::evicted(place))) else { break };
                self.files.write(
                    hints_file,
                    bucket.start + slot as u64,
                    &hints::slot(key, place),
                )?;
                hints.pop();
            }
        }
        if hints.is_empty() {
            return Ok(());
        }
        let old = table.map(|table| table.read(0..size)).transpose()?.unwrap_or_default();
        let all: Vec<_> = hints::slots(&old).filter(|(key, _)| *key != 0).chain(hints).collect();
        self.files.replace(hints_file, &hints::build(&all))
    }

    /// Builds lists over one or more nodes, level by level, up to a single root.
    fn tree(&mut self, mut level: Vec<Keyed>) -> Result<Keyed> {
        while level.len() > 1 {
            let (mut above, mut children) = (Vec::new(), Vec::new());
            for (position, &(child, key)) in level.iter().enumerate() {
                children.push(child.to_bytes());
                let is_last = position + 1 == level.len();
                let is_cut = children.len() >= MIN_CHILDREN && key % USUAL_CHILDREN == 0;
                if is_last && children.len() == 1 {
                    above.push((child, key));
                } else if is_last || is_cut || children.len() == MAX_CHILDREN {
                    let key = xxh3_64(children.as_flattened());
                    above.push((self.intern(Node::List(&children), key)?, key));
                    children.clear();
                }
            }
            level = above;
        }
        Ok(level[0])
    }

    /// A node is reused only if the bytes stored are its very bytes, so neither a collision of keys
    /// nor a planted hint can change what is recorded.
    fn intern(&mut self, node: Node, key: u64) -> Result<Child> {
        if let Some(address) = self.hinted(key).map(Address) {
            let is_there = |nodes: &[u8]| Node::parse(nodes, address.offset()) == Some(node);
            let found = match &self.pack {
                _ if address.frame() == self.end => is_there(&self.nodes),
                Some(pack) if address.frame() < self.end => {
                    pack.frame(address.frame())?.is_some_and(|frame| is_there(&frame.nodes))
                }
                _ => false,
            };
            if found {
                return Ok(Child { address, escaped: false });
            }
        }
        if self.nodes.len() >= self.effort.frame_bytes {
            self.end_frame()?;
        }
        let address = Address::new(self.end, self.nodes.len());
        node.write(&mut self.nodes);
        self.hint(key, address.0);
        Ok(Child { address, escaped: false })
    }

    fn listed_root(&mut self, hash: Hash) -> Result<Option<Address>> {
        match (self.hinted(hash.short()), &self.pack) {
            (Some(frame), Some(pack)) if frame < self.end => pack.root_in(frame, hash),
            _ => Ok(self.values.get(&hash).copied()),
        }
    }

    fn hinted(&mut self, key: u64) -> Option<u64> {
        self.remembered.get(&key).copied().or_else(|| {
            let place = hints::look_up(self.table.as_deref()?, key)?;
            self.remember(key, place);
            Some(place)
        })
    }

    fn hint(&mut self, key: u64, place: u64) {
        self.remember(key, place);
        self.unsaved.push((key, place));
    }

    fn remember(&mut self, key: u64, place: u64) {
        if self.remembered.len() == REMEMBERED_HINTS {
            self.remembered.clear();
        }
        self.remembered.insert(key, place);
    }

    fn end_frame(&mut self) -> Result<()> {
        if self.nodes.is_empty() && self.values.is_empty() {
            return Ok(());
        }
        let mut frame = DecodedFrame {
            values: self.values.drain().collect(),
            nodes: std::mem::take(&mut self.nodes),
        };
        frame.values.sort_unstable();
        frame.nodes.shrink_to_fit();
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            unmade => unmade.insert(
                zstd::bulk::Compressor::new(self.effort.level).cannot("compress", &self.file)?,
            ),
        };
        let (compressed, mut bytes) =
            (compressor.compress(&frame.nodes).cannot("compress", &self.file)?, Vec::new());
        Frame::write(&frame.values, frame.nodes.len(), &compressed, &mut bytes);
        self.files.append(&self.file, self.end, &bytes)?;
        self.open_pack()?;
        self.pack.as_ref().inspect(|pack| pack.remember(self.end, Arc::new(frame)));
        self.end += bytes.len() as u64;
        Ok(())
    }

    fn open_pack(&mut self) -> Result<()> {
        if self.pack.is_none() {
            self.pack = Pack::open(&self.files.source, &self.file)?;
        }
        Ok(())
    }
}
