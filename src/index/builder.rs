//! Gathers the index of a stretch of one segment.

use super::facts::{Facts, RunSummaries};
use super::{GROUP, GROUP_LEVEL};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::record::{Envelope, Record};
use crate::format::seal::Position;
use crate::time::Time;
use crate::verify::log::Line;
use crate::verify::segment::Segment;
use crate::verify::survey::Survey;

pub struct IndexBuilder {
    pub start: Position,
    pub end: Position,
    /// The offset in the log at which the stretch ends.
    pub end_offset: u64,
    /// How many hashes the segment's receipts had erased, which tells an index from before an erasure.
    pub(super) erased: u64,
    /// Each key, with its record's distance from `start`.
    pub(super) entries: Vec<(u64, u32)>,
    /// Where each group that starts in the stretch starts.
    pub(super) offsets: Vec<u64>,
    /// The subtrees from a group upwards, in the order in which records complete them.
    pub(super) nodes: Vec<Hash>,
    pub(super) runs: RunSummaries,
}

impl IndexBuilder {
    pub fn new(start: Position, offset: u64) -> Self {
        let (erased, entries, offsets, nodes, runs) = Default::default();
        Self {
            end: start.clone(),
            start,
            end_offset: offset,
            erased,
            entries,
            offsets,
            nodes,
            runs,
        }
    }

    /// Indexes the segment's records after `from`, or all of them, and checks them on the way.
    /// The index is worth keeping only if the survey has no findings.
    pub fn of_log(segment: &Segment, from: Option<(&Position, u64)>) -> Result<(Self, Survey)> {
        let start = from.map(|from| from.0).or(segment.extent().map(|extent| &extent.start));
        let mut builder =
            Self::new(start.cloned().unwrap_or_default(), from.map_or(0, |from| from.1));
        builder.erased = segment.accounted.erased.len() as u64;
        let visit = |line: &Line, envelope: &Envelope, block: &mut Vec<_>| {
            let record = Record::parse(line.bytes);
            let (facts, at) =
                record.map(|record| (Facts::of(&record.fields), record.at)).unwrap_or_default();
            block.push((envelope.hash, line.bytes.len() + 1, facts, at));
        };
        let survey = segment.survey(from, visit, |block| {
            block
                .into_iter()
                .for_each(|(hash, length, facts, at)| builder.push(hash, length, &facts, at));
        })?;
        Ok((builder, survey))
    }

    pub fn records(&self) -> u64 {
        self.end.seq - self.start.seq
    }

    /// Adds the next record. `length` counts its newline.
    pub fn push(&mut self, hash: Hash, length: usize, facts: &Facts, at: Time) {
        let distance = self.records() as u32;
        self.entries.extend(facts.keys.iter().map(|key| (*key, distance)));
        self.runs.add_record(facts, self.end.seq, at);
        if self.end.frontier.size().is_multiple_of(GROUP) {
            self.offsets.push(self.end_offset);
        }
        self.end
            .frontier
            .push(hash, |level, node| self.nodes.extend((level >= GROUP_LEVEL).then_some(node)));
        (self.end.seq, self.end.chain) = (self.end.seq + 1, hash);
        self.end_offset += length as u64;
    }

    /// Adds the stretch that follows this one.
    pub fn append(&mut self, next: IndexBuilder) {
        let distance = self.records() as u32;
        self.entries.extend(next.entries.into_iter().map(|(key, within)| (key, distance + within)));
        self.offsets.extend(next.offsets);
        self.nodes.extend(next.nodes);
        next.runs.runs.into_iter().for_each(|summary| self.runs.add(summary));
        (self.end, self.end_offset) = (next.end, next.end_offset);
    }

    pub fn into_runs(self) -> RunSummaries {
        self.runs
    }
}
