//! Reads content without going over the same beginning twice.
//!
//! An agent snapshots its whole history at each step, so each snapshot starts with the nodes of the
//! one before. The hasher, and whatever else takes in the bytes, can then go on from where they were
//! after those nodes. Every value is still compared with its whole hash.

use std::sync::Arc;

use quick_cache::sync::Cache;

use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::pack::{Address, Child, MAX_DEPTH, Node};
use crate::format::record::{ContentRef, MAX_STORED_BYTES};
use crate::verify::pack::{Pack, Reading};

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

/// The hash of the bytes before a node, then its pack and its entry there.
type Step = (Hash, u64, [u8; 8]);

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

    /// The fold at the end of the value at `root`, if that is the content cited.
    pub(super) fn read(&self, pack: &Pack, root: Address, cited: &ContentRef) -> Result<Option<F>> {
        let (progress, limit) = (self.start.clone(), cited.length.min(MAX_STORED_BYTES));
        let mut walk = Walk { after: &self.after, pack, limit, progress, quoted: Vec::new() };
        let is_sound = walk.pass(Child { address: root, escaped: false }, 0, false)?
            && walk.progress.hash == cited.sha256;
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
        let step = (self.progress.hash, self.pack.id(), child.to_bytes());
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
