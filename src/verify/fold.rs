//! Reads content without going over the same beginning twice.
//!
//! An agent snapshots its whole history at each step, so each snapshot starts with the nodes of the
//! one before. The hasher, and whatever else takes in the bytes, can then go on from where they were
//! after those nodes. Every value is still compared with its whole hash.

use std::sync::Arc;

use quick_cache::sync::Cache;

use super::pack::{Pack, Reading};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::pack::{Address, Child, MAX_DEPTH, Node};
use crate::format::record::MAX_STORED_BYTES;

const REMEMBERED_STEPS: usize = 1 << 13;
/// A shorter leaf is read again in less time than remembering it takes.
const MIN_REMEMBERED_LEAF: usize = 512;

/// Takes in a value piece by piece. What it makes of it must not depend on where the pieces are cut.
pub trait Fold: Clone + Send + Sync {
    fn take(&mut self, bytes: &[u8]);

    /// Whether thousands of copies of it fit in a few megabytes.
    fn is_small(&self) -> bool;
}

/// Only checks the value.
impl Fold for () {
    fn take(&mut self, _: &[u8]) {}

    fn is_small(&self) -> bool {
        true
    }
}

#[derive(Clone)]
struct Progress<F> {
    reading: Reading,
    /// Of all the bytes so far.
    hash: Hash,
    fold: F,
}

/// All that decides what comes of a node, so that a value is sound here just if [`Pack::read`] says so.
#[derive(PartialEq, Eq, Hash)]
struct Step {
    /// Of the bytes before it.
    hash: Hash,
    spare_leaves: usize,
    depth: usize,
    pack: u64,
    entry: [u8; 8],
}

/// One [`Fold`], to be applied to many values.
pub struct Folding<F> {
    start: Arc<Progress<F>>,
    after: Cache<Step, Arc<Progress<F>>>,
}

impl<F: Fold> Folding<F> {
    pub fn new(fold: F) -> Self {
        let reading = Reading::default();
        let start = Arc::new(Progress { hash: reading.hash(), reading, fold });
        Self { start, after: Cache::new(REMEMBERED_STEPS) }
    }

    /// The fold at the end of the value at `root`, if that has this hash and at most this length.
    pub(crate) fn read(
        &self,
        pack: &Pack,
        root: Address,
        hash: Hash,
        limit: u64,
    ) -> Result<Option<F>> {
        let (progress, limit) = (self.start.clone(), limit.min(MAX_STORED_BYTES));
        let mut walk = Walk { after: &self.after, pack, limit, progress, quoted: Vec::new() };
        let is_sound = walk.pass(Child { address: root, escaped: false }, 0, false)?
            && walk.progress.hash == hash;
        Ok(is_sound.then(|| Arc::unwrap_or_clone(walk.progress).fold))
    }
}

struct Walk<'a, F> {
    after: &'a Cache<Step, Arc<Progress<F>>>,
    pack: &'a Pack,
    limit: u64,
    progress: Arc<Progress<F>>,
    quoted: Vec<u8>,
}

impl<F: Fold> Walk<'_, F> {
    /// False if the node is damaged, or makes the value too long. A string that JSON quotes is
    /// shared whole, so what is `in_string` is not worth remembering.
    fn pass(&mut self, child: Child, depth: usize, in_string: bool) -> Result<bool> {
        let (hash, spare_leaves) = (self.progress.hash, self.progress.reading.spare_leaves);
        let step =
            Step { hash, spare_leaves, depth, pack: self.pack.id(), entry: child.to_bytes() };
        let is_memorable = depth > 0 && !in_string;
        if is_memorable && let Some(known) = self.after.get(&step) {
            self.progress = known;
            return Ok(self.progress.reading.length() <= self.limit);
        }
        let Some(frame) = self.pack.frame(child.address.frame())? else { return Ok(false) };
        let is_long = match Node::parse(&frame.nodes, child.address.offset()) {
            Some(Node::Leaf(leaf)) if depth == 0 || !leaf.is_empty() => {
                let Progress { reading, hash, fold } = Arc::make_mut(&mut self.progress);
                match reading.take(leaf, child.escaped, &mut self.quoted) {
                    Some(bytes) if reading.length() <= self.limit => fold.take(bytes),
                    _ => return Ok(false),
                }
                *hash = reading.hash();
                leaf.len() >= MIN_REMEMBERED_LEAF
            }
            Some(Node::List(children)) if depth < MAX_DEPTH => {
                for below in children.iter().copied().map(Child::parse) {
                    let below = Child { escaped: child.escaped || below.escaped, ..below };
                    if !self.pass(below, depth + 1, child.escaped)? {
                        return Ok(false);
                    }
                }
                true
            }
            _ => return Ok(false),
        };
        if is_memorable && is_long && self.progress.fold.is_small() {
            self.after.insert(step, self.progress.clone());
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::pack::Frame;
    use crate::verify::source::Folder;

    #[test]
    fn a_node_that_was_sound_higher_up_can_still_lie_too_deep() {
        // Each list has the one before it and the leaf, and so stands for one more byte.
        let (mut nodes, mut roots) = (Vec::new(), vec![Address::new(0, 0)]);
        Node::Leaf(b"x").write(&mut nodes);
        for below in 0..=MAX_DEPTH {
            roots.push(Address::new(0, nodes.len()));
            Node::List(&[roots[below], roots[0]].map(|it| it.0.to_le_bytes())).write(&mut nodes);
        }
        let (folder, mut frame) = (tempfile::tempdir().unwrap(), Vec::new());
        Frame::write(&[], nodes.len(), &zstd::encode_all(&nodes[..], 1).unwrap(), &mut frame);
        std::fs::write(folder.path().join("pack"), frame).unwrap();
        let pack = Pack::open(&Folder::new(folder.path()), "pack").unwrap().unwrap();

        let folding = Folding::new(());
        for (lists, root) in roots.into_iter().enumerate() {
            let hash = Hash::of("x".repeat(lists + 1));
            let folded = folding.read(&pack, root, hash, 100).unwrap().is_some();
            assert_eq!(
                [folded, pack.read(root, hash, 100, |_| {}).unwrap()],
                [lists <= MAX_DEPTH; 2]
            );
        }
    }
}
