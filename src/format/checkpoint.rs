//! Checkpoints (c2sp.org/tlog-checkpoint) and the proofs that rest on them (c2sp.org/tlog-proof).

use std::fmt;

use super::decimal;
use super::hash::Hash;
use super::merkle::{ConsistencyProof, InclusionProof};
use super::note::Note;

/// Names one tree: `agentaudit/<store>/<tree>`. A change of key starts a new tree in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub store: u64,
    pub tree: u32,
}

impl Origin {
    pub fn parse(text: &str) -> Option<Self> {
        let (store, tree) = text.strip_prefix("agentaudit/")?.split_once('/')?;
        let origin = Self {
            store: u64::from_str_radix(store, 16).ok()?,
            tree: u32::from_str_radix(tree, 16).ok()?,
        };
        (origin.to_string() == text).then_some(origin)
    }

    pub fn file_stem(self) -> String {
        self.to_string().replace('/', "-")
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "agentaudit/{:016x}/{:08x}", self.store, self.tree)
    }
}

/// A tree's size and root, and the note that signs them.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub origin: Origin,
    pub size: u64,
    pub root: Hash,
    pub note: Note,
}

impl Checkpoint {
    pub fn text(origin: Origin, size: u64, root: Hash) -> String {
        format!("{origin}\n{size}\n{}\n", root.to_base64())
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let note = Note::parse(bytes)?;
        let mut lines = note.text().lines();
        let origin = Origin::parse(lines.next()?)?;
        let (size, root) = (decimal(lines.next()?)?, Hash::from_base64(lines.next()?)?);
        lines.next().is_none().then_some(Self { origin, size, root, note })
    }

    /// The request body with which a witness (c2sp.org/tlog-witness) takes this checkpoint.
    pub fn extension_of(&self, old_size: u64, proof: &ConsistencyProof) -> String {
        format!("old {old_size}\n{}\n{}", hash_lines(&proof.0), self.note.as_str())
    }
}

fn hash_lines(hashes: &[Hash]) -> String {
    hashes.iter().map(|hash| hash.to_base64() + "\n").collect()
}

/// All that it takes, beside the record and a public key, to prove one record.
#[derive(Clone, Debug)]
pub struct RecordProof {
    pub index: u64,
    pub path: InclusionProof,
    pub checkpoint: Checkpoint,
}

impl RecordProof {
    const OPENING: &str = "c2sp.org/tlog-proof@v1\nindex ";

    pub fn parse(text: &str) -> Option<Self> {
        let (proof, checkpoint) = text.strip_prefix(Self::OPENING)?.split_once("\n\n")?;
        let mut lines = proof.split('\n');
        Some(Self {
            index: decimal(lines.next()?)?,
            path: InclusionProof(lines.map(Hash::from_base64).collect::<Option<_>>()?),
            checkpoint: Checkpoint::parse(checkpoint.as_bytes())?,
        })
    }

    /// Whether the path leads from `leaf` to the checkpoint, whoever signed that.
    pub fn includes(&self, leaf: Hash) -> bool {
        self.path.check(leaf, self.index, self.checkpoint.size, self.checkpoint.root)
    }
}

impl fmt::Display for RecordProof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hashes, checkpoint) = (hash_lines(&self.path.0), self.checkpoint.note.as_str());
        write!(f, "{}{}\n{hashes}\n{checkpoint}", Self::OPENING, self.index)
    }
}
