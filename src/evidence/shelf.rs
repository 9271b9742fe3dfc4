//! One store's segments, and whether they are all there.

use std::sync::Arc;

use rayon::prelude::*;

use super::reader::SegmentReader;
use super::{Coverage, Place};
use crate::error::Result;
use crate::format::checkpoint::{Checkpoint, Origin};
use crate::format::hash::Hash;
use crate::format::merkle::{Subtree, Subtrees};
use crate::format::note::Signed;
use crate::format::seal::Position;
use crate::index::file::IndexFile;
use crate::verify::anchor::Anchor;
use crate::verify::finding::Finding;
use crate::verify::store::Store;

pub struct Shelf {
    pub store: Arc<Store>,
    pub readers: Vec<SegmentReader>,
    /// What concerns every answer: gaps between segments, and a `head` that is not the latest.
    pub coverage: Coverage,
}

impl Shelf {
    pub fn new(position: usize, store: Store) -> Result<Self> {
        let store = Arc::new(store);
        let (mut readers, mut findings) = link_readers(position, &store, closed_indexes(&store))?;
        if !findings.is_empty() {
            // The index that does not fit may be another store's, so the seals have to say.
            let none = store.names.iter().map(|_| None).collect();
            (readers, findings) = link_readers(position, &store, none)?;
        }
        findings.extend(store.findings.clone());
        findings.extend(rollbacks(&store, &readers));
        if !findings.is_empty() {
            for reader in &readers {
                reader.segment()?.accounted.mark_acknowledged(&mut findings);
            }
        }
        Ok(Self { store, readers, coverage: findings.into_iter().collect() })
    }

    pub fn tree(&self, origin: Origin) -> impl Subtrees {
        WholeTree { readers: &self.readers, origin }
    }
}

/// A reader for each segment, and the gaps between them.
fn link_readers(
    position: usize,
    store: &Arc<Store>,
    indexes: Vec<Option<IndexFile>>,
) -> Result<(Vec<SegmentReader>, Vec<Finding>)> {
    let reader = |(segment, index)| {
        SegmentReader::new(store.clone(), Place { store: position, segment, seq: 0 }, index)
    };
    let readers: Vec<_> = indexes.into_iter().enumerate().map(reader).collect();
    if store.is_excerpt {
        return Ok((readers, Vec::new()));
    }
    let spans = readers.par_iter().map(SegmentReader::span).collect::<Result<Vec<_>>>()?;
    let spans = Vec::from_iter(spans.into_iter().flatten());
    Ok((readers, store.check_links(Some(&Position::default()), &spans)))
}

/// The trusted index of each closed segment. Each vouches for the one before, so that a year of
/// segments costs one signature check.
fn closed_indexes(store: &Store) -> Vec<Option<IndexFile>> {
    let trusted_keys: Vec<_> = store.trust.iter().map(|key| key.id().to_string()).collect();
    let last = store.head.as_ref().map(|head| head.extent.name);
    let open = |name: &_| {
        let file = (Some(*name) < last).then(|| IndexFile::open(&*store.source, *name, 0))??;
        trusted_keys.contains(&file.closing.as_ref()?.sealed_by).then(|| (file.note_hash(), file))
    };
    let mut vouched_for = None;
    let keep_trusted = |opened: Option<(Option<Hash>, IndexFile)>| {
        let (_, file) =
            opened.filter(|(hash, file)| *hash == vouched_for || file.is_trusted(&store.trust))?;
        vouched_for = file.closing.as_ref().map(|closing| closing.previous);
        Some(file)
    };
    let opened: Vec<_> = store.names.par_iter().map(open).collect();
    let mut files: Vec<_> = opened.into_iter().rev().map(keep_trusted).collect();
    files.reverse();
    files
}

/// The local copies of `head` that show it to have been put back.
fn rollbacks(store: &Store, readers: &[SegmentReader]) -> Vec<Finding> {
    let check = |anchor: &Anchor| {
        let (copy, head) = (anchor.checkpoint.as_ref()?, store.head.as_ref()?);
        let has_tree = |reader: &SegmentReader| {
            let extent = reader.segment().ok().and_then(|segment| segment.extent());
            extent.is_some_and(|extent| extent.origin == copy.origin)
        };
        let Checkpoint { origin, size, root, .. } = head.checkpoint;
        let is_behind = if copy.origin == origin {
            size < copy.size || (size == copy.size && root != copy.root)
        } else {
            // The copy is from after a change of key, and its tree is gone.
            copy.origin.store == origin.store
                && anchor.made_at >= Some(head.extent.signed_at)
                && !readers.iter().rev().any(has_tree)
        };
        (is_behind && copy.note.check(&store.trust) == Signed::Trusted).then(|| {
            let size = copy.size;
            anchor.mismatch(format!(
                "the store no longer holds the {size} records that this checkpoint signed"
            ))
        })
    };
    store.local_heads.iter().filter_map(check).collect()
}

struct WholeTree<'a> {
    readers: &'a [SegmentReader],
    origin: Origin,
}

impl Subtrees for WholeTree<'_> {
    fn hash(&self, subtree: Subtree) -> Option<Hash> {
        let completes = |reader: &&SegmentReader| {
            let extent = reader.segment().ok().and_then(|segment| segment.extent());
            extent.is_some_and(|e| {
                e.origin == self.origin && subtree.leaves().end <= e.end.frontier.size()
            })
        };
        self.readers.iter().find(completes)?.subtree(subtree)
    }
}
