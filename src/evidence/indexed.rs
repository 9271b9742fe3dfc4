//! Reads single records through the index, and proves each under the segment's checkpoint.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use crate::format::checkpoint::RecordProof;
use crate::format::hash::Hash;
use crate::format::merkle::{self, InclusionProof, Subtree, Subtrees};
use crate::format::record::{Envelope, Record};
use crate::format::seal::Seal;
use crate::index::file::IndexFile;
use crate::index::keys::Query;
use crate::index::{GROUP, GROUP_LEVEL};
use crate::verify::excerpt::Excerpt;
use crate::verify::log::{Lines, Log};
use crate::verify::segment::Segment;

/// The sorted `seq` of each record whose keys fit the query.
pub fn candidates(files: &[Arc<IndexFile>], query: &Query) -> Option<Vec<u64>> {
    let mut seqs = Vec::new();
    for file in files {
        file.look_up(query, &mut seqs)?;
    }
    seqs.sort_unstable();
    seqs.dedup();
    Some(seqs)
}

/// A segment and index files that cover all of it. Any `None` means that the two disagree.
pub struct Indexed<'a> {
    seal: &'a Seal,
    log: &'a Log,
    files: &'a [Arc<IndexFile>],
    excerpt: Option<&'a Excerpt>,
    /// The hashes that the lines of each group read so far state.
    leaves: RefCell<foldhash::HashMap<u64, Vec<Hash>>>,
}

impl<'a> Indexed<'a> {
    pub fn new(segment: &'a Segment, files: &'a [Arc<IndexFile>]) -> Option<Self> {
        Some(Self {
            seal: segment.seal.as_ref()?,
            log: segment.log.as_ref()?,
            files,
            excerpt: segment.excerpt.as_ref(),
            leaves: RefCell::default(),
        })
    }

    /// The records with these sorted `seqs`, each proved.
    pub fn records(&self, seqs: &[u64]) -> Option<Vec<Record>> {
        if let Some(excerpt) = self.excerpt {
            return seqs.iter().map(|seq| self.excerpted(excerpt, *seq)).collect();
        }
        let tree_start = self.seal.extent.start.tree_start();
        let group_of = |seq: &u64| (seq - tree_start) / GROUP;
        let mut records = Vec::with_capacity(seqs.len());
        for wanted in seqs.chunk_by(|a, b| group_of(a) == group_of(b)) {
            let bytes = self.read_group(group_of(&wanted[0]))?;
            let first_seq = tree_start + self.leaves_of(group_of(&wanted[0])).start;
            for (line, _) in
                Lines::new(0, &bytes).zip(first_seq..).filter(|(_, seq)| wanted.contains(seq))
            {
                line.envelope.filter(|envelope| envelope.actual_hash() == envelope.hash)?;
                records.push(Record::parse(line.bytes)?.compacted());
            }
            // One proof runs through every leaf of the group, so it proves all that were read.
            self.proof(records.last()?)?;
            self.leaves.borrow_mut().remove(&group_of(&wanted[0]));
        }
        Some(records)
    }

    pub fn proof(&self, record: &Record) -> Option<RecordProof> {
        let checkpoint = self.seal.checkpoint.clone();
        let index = record.seq.checked_sub(self.seal.extent.start.tree_start())?;
        if let Some(excerpt) = self.excerpt {
            let path = InclusionProof(excerpt.proof(record.seq)?.path);
            return Some(RecordProof { index, path, checkpoint })
                .filter(|it| it.includes(record.hash));
        }
        let path = InclusionProof::prove(index, checkpoint.size, self)?;
        let stated = self.hash(Subtree { level: 0, index })?;
        Some(RecordProof { index, path, checkpoint })
            .filter(|proof| stated == record.hash && proof.includes(stated))
    }

    /// An excerpt's index numbers its lines as if they were the segment's first.
    fn excerpted(&self, excerpt: &Excerpt, seq: u64) -> Option<Record> {
        let place = excerpt.lines.get(seq.checked_sub(self.seal.extent.start.seq)? as usize)?;
        let line = self.log.read(place.clone()).ok()?;
        let envelope = Envelope::parse(&line).filter(|it| it.actual_hash() == it.hash)?;
        excerpt.survey.proves(envelope.seq, envelope.hash).then(|| Record::parse(&line))?
    }

    /// The leaves of a group that lie in this segment.
    fn leaves_of(&self, group: u64) -> Range<u64> {
        let extent = &self.seal.extent;
        extent.start.frontier.size().max(group * GROUP)
            ..extent.end.frontier.size().min((group + 1) * GROUP)
    }

    fn read_group(&self, group: u64) -> Option<Vec<u8>> {
        let leaves = self.leaves_of(group);
        let offset = |leaf: u64| match self.file_with(leaf) {
            _ if leaf == self.seal.extent.start.frontier.size() => Some(0),
            Some(file) => file.group_offset(leaf / GROUP),
            None => self.files.last().map(|last| last.end_offset),
        };
        let bytes = self.log.read(offset(leaves.start)?..offset(leaves.end)?).ok()?;
        let stated: Vec<_> =
            Lines::new(0, &bytes).map(|line| Some(line.envelope?.hash)).collect::<Option<_>>()?;
        (stated.len() as u64 == leaves.end - leaves.start).then_some(())?;
        self.leaves.borrow_mut().insert(group, stated);
        Some(bytes)
    }

    fn file_with(&self, leaf: u64) -> Option<&IndexFile> {
        self.files.iter().find(|file| leaf < file.end.frontier.size()).map(|file| &**file)
    }
}

impl Subtrees for Indexed<'_> {
    fn hash(&self, subtree: Subtree) -> Option<Hash> {
        let (before, last) = (&self.seal.extent.start.frontier, subtree.leaves().end - 1);
        if last < before.size() {
            return before.hash(subtree);
        }
        match subtree.level {
            0 => {
                let group = last / GROUP;
                if !self.leaves.borrow().contains_key(&group) {
                    self.read_group(group)?;
                }
                self.leaves.borrow()[&group]
                    .get((last - self.leaves_of(group).start) as usize)
                    .copied()
            }
            1..GROUP_LEVEL => {
                let [left, right] = subtree.children();
                Some(merkle::node(self.hash(left)?, self.hash(right)?))
            }
            _ => self.file_with(last)?.node(subtree),
        }
    }
}
