//! Checks a stretch of records against the signed positions at its two ends.

use std::ops::{ControlFlow, Range};
use std::path::Path;

use super::finding::{Fault, Finding, records_are};
use super::log::{Line, Lines, Log};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::merkle::Frontier;
use crate::format::record::Envelope;
use crate::format::seal::Position;
use crate::format::segment::MAX_RECORDS;

/// What a stretch of the log turned out to hold.
#[derive(Clone, Default)]
pub struct Survey {
    pub first_seq: u64,
    pub first_prev: Hash,
    /// Each record's hash, as the record after it or the seal names it.
    pub leaves: Vec<Hash>,
    pub tombstones: Vec<u64>,
    pub findings: Vec<Finding>,
    /// Records that are absent or changed, or that a mismatch in the tree leaves without proof.
    pub unsound: Vec<Range<u64>>,
    /// Where each record was found, or 0.
    lines: Vec<u32>,
    mismatched: Vec<Range<u64>>,
    /// In an excerpt, the `seq` of each of the leaves, which are those of the records proved.
    seqs: Option<Vec<u64>>,
}

enum Seen {
    Record { seq: u64, prev: Hash, hash: Hash, edited: bool, tombstone: bool },
    Garbage { lines: u64 },
}

impl Survey {
    /// Reads `bytes` of the log on all cores. `visit` gathers what the caller wants from each block
    /// in the same pass, and `gathered` receives that in order, before any of it is proved.
    ///
    /// Without `signed` positions only the chain is checked.
    pub fn take<T: Default + Send>(
        log: &Log,
        bytes: Range<u64>,
        signed: Option<(&Position, &Position)>,
        visit: impl Fn(&Line, &Envelope, &mut T) + Sync,
        mut gathered: impl FnMut(T),
    ) -> Result<Self> {
        let hash_block = |lines: Lines| {
            let (mut seen, mut wanted) = (Vec::new(), T::default());
            for line in lines {
                match (&line.envelope, seen.last_mut()) {
                    (None, Some(Seen::Garbage { lines })) => *lines += 1,
                    (None, _) => seen.push(Seen::Garbage { lines: 1 }),
                    (Some(envelope @ Envelope { seq, prev, hash, .. }), _) => {
                        let (edited, tombstone) =
                            (envelope.actual_hash() != *hash, envelope.is_tombstone());
                        seen.push(Seen::Record {
                            seq: *seq,
                            prev: *prev,
                            hash: *hash,
                            edited,
                            tombstone,
                        });
                        visit(&line, envelope, &mut wanted);
                    }
                }
            }
            (seen, wanted)
        };
        let mut walk = Walk::new(&log.path, signed);
        log.scan(bytes, hash_block, |(seen, wanted)| {
            seen.into_iter().for_each(|seen| walk.step(seen));
            gathered(wanted);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(walk.finish())
    }

    /// The survey of a log file that is not there.
    pub fn of_nothing(path: &Path, signed: Option<(&Position, &Position)>) -> Self {
        Walk::new(path, signed).finish()
    }

    /// The survey of records that could not be looked at.
    pub fn of_unread(seqs: Range<u64>, why: Finding) -> Self {
        Self { first_seq: seqs.start, findings: vec![why], unsound: vec![seqs], ..Self::default() }
    }

    pub(super) fn of_excerpt() -> Self {
        Self { seqs: Some(Vec::new()), ..Self::default() }
    }

    /// Adds an excerpt's record, which must come after the [last](Self::last_proved).
    pub(super) fn add_proved(&mut self, seq: u64, hash: Hash, line: u32) {
        self.seqs.get_or_insert_default().push(seq);
        self.leaves.push(hash);
        self.lines.push(line);
    }

    /// A line of an excerpt that is not proved could stand for any record, so it names none.
    pub(super) fn add_fault(&mut self, finding: Finding) {
        self.findings.push(finding);
        self.unsound.push(0..0);
    }

    pub(super) fn last_proved(&self) -> Option<u64> {
        self.seqs.as_ref()?.last().copied()
    }

    fn slot(&self, seq: u64) -> Option<usize> {
        match &self.seqs {
            Some(seqs) => seqs.binary_search(&seq).ok(),
            None => Some(seq.checked_sub(self.first_seq)? as usize),
        }
    }

    pub fn end_seq(&self) -> u64 {
        self.first_seq + self.leaves.len() as u64
    }

    pub fn leaf(&self, seq: u64) -> Option<Hash> {
        self.leaves.get(self.slot(seq)?).copied()
    }

    pub fn line_of(&self, seq: u64) -> Option<u64> {
        let line = *self.lines.get(self.slot(seq)?)?;
        (line != 0).then_some(line.into())
    }

    pub fn records_found(&self) -> u64 {
        self.lines.iter().filter(|line| **line != 0).count() as u64
    }

    pub fn records_sound(&self) -> u64 {
        let mut sound = Vec::from_iter(self.lines.iter().map(|line| *line != 0));
        let slot = |seq: u64| (seq - self.first_seq) as usize;
        for seqs in &self.unsound {
            sound.get_mut(slot(seqs.start)..slot(seqs.end)).unwrap_or_default().fill(false);
        }
        sound.into_iter().filter(|sound| *sound).count() as u64
    }

    /// Whether the record with this `seq` had this hash when the log was sealed.
    pub fn proves(&self, seq: u64, hash: Hash) -> bool {
        self.leaf(seq) == Some(hash) && !self.mismatched.iter().any(|range| range.contains(&seq))
    }
}

/// Follows the chain from line to line.
struct Walk<'a> {
    survey: Survey,
    path: &'a Path,
    signed: Option<(&'a Position, &'a Position)>,
    line: u64,
    /// The `seq` that the next line should have, once that is known.
    expected: Option<u64>,
    /// The latest finding's last line, so that a stretch of like lines is one finding.
    stretch_end: u64,
    edited: foldhash::HashSet<u64>,
}

impl<'a> Walk<'a> {
    fn new(path: &'a Path, signed: Option<(&'a Position, &'a Position)>) -> Self {
        let mut survey = Survey::default();
        if let Some((start, end)) = signed {
            let count = (end.seq - start.seq) as usize;
            (survey.first_seq, survey.first_prev) = (start.seq, start.chain);
            (survey.leaves, survey.lines) = (vec![Hash::ZERO; count], vec![0; count]);
        }
        let expected = signed.map(|(start, _)| start.seq);
        Self { survey, path, signed, line: 0, expected, stretch_end: 0, edited: Default::default() }
    }

    fn step(&mut self, seen: Seen) {
        self.line += 1;
        let (seq, prev, hash, edited, tombstone) = match seen {
            Seen::Garbage { lines } => {
                return self.stretch(Fault::Malformed, lines, "not a record");
            }
            Seen::Record { seq, prev, hash, edited, tombstone } => {
                (seq, prev, hash, edited, tombstone)
            }
        };
        let expected = *self.expected.get_or_insert_with(|| {
            (self.survey.first_seq, self.survey.first_prev) = (seq, prev);
            seq
        });
        // In an edited line the `seq` may be what was edited, so its link places it if it can.
        let seq = if edited && self.hash_before(expected) == Some(prev) { expected } else { seq };
        let Some(slot) = self.free_slot(seq) else {
            return self.stretch(
                Fault::Inserted,
                1,
                "a record that was never written in this place",
            );
        };
        (self.survey.leaves[slot], self.survey.lines[slot]) = (hash, self.line as u32);
        self.survey.tombstones.extend(tombstone.then_some(seq));
        self.expected = Some(seq + 1);
        if seq < expected {
            self.report(
                Fault::Reordered,
                seq,
                format!("record {seq} stands after record {}", expected - 1),
            );
        }
        if edited {
            self.edited.insert(seq);
            self.report(Fault::Altered, seq, format!("record {seq} does not match its hash"));
        } else {
            self.link(seq, prev, &format_args!("record {seq}"));
        }
    }

    fn free_slot(&mut self, seq: u64) -> Option<usize> {
        let slot =
            seq.checked_sub(self.survey.first_seq).filter(|slot| *slot < MAX_RECORDS)? as usize;
        if self.signed.is_none() && slot >= self.survey.lines.len() {
            self.survey.leaves.resize(slot + 1, Hash::ZERO);
            self.survey.lines.resize(slot + 1, 0);
        }
        (*self.survey.lines.get(slot)? == 0).then_some(slot)
    }

    fn hash_before(&self, seq: u64) -> Option<Hash> {
        if seq == self.survey.first_seq {
            Some(self.survey.first_prev)
        } else {
            self.survey.leaf(seq - 1)
        }
    }

    /// Takes `prev` as the true hash of the record before `seq`. The tree check settles whether it is.
    fn link(&mut self, seq: u64, prev: Hash, namer: &dyn std::fmt::Display) {
        if self.hash_before(seq) == Some(prev) {
            return;
        }
        if seq == self.survey.first_seq {
            return self.report(
                Fault::BrokenLink,
                seq,
                format!("{namer} does not follow the segment's start"),
            );
        }
        let before = seq - 1;
        self.survey.leaves[(before - self.survey.first_seq) as usize] = prev;
        if self.survey.line_of(before).is_some() && !self.edited.contains(&before) {
            self.report(
                Fault::BrokenLink,
                before,
                format!("record {before} is not the one that {namer} names"),
            );
        }
    }

    fn report(&mut self, fault: Fault, seq: u64, message: String) {
        let finding = Finding::new(fault, self.path.into(), message);
        self.survey.findings.push(finding.at(self.survey.line_of(seq), Some(seq)));
        self.survey.unsound.push(seq..seq + 1);
    }

    fn stretch(&mut self, fault: Fault, lines: u64, what: &str) {
        let (first, findings) = (self.line, &mut self.survey.findings);
        self.line += lines - 1;
        if !findings.last().is_some_and(|last| last.kind == fault && self.stretch_end + 1 == first)
        {
            findings.push(Finding::new(fault, self.path.into(), "").at(Some(first), None));
        }
        self.stretch_end = self.line;
        if let Some(finding) = findings.last_mut() {
            finding.message = match finding.line == Some(self.line) {
                true => format!("this line is {what}"),
                false => format!("each line from here to line {} is {what}", self.line),
            };
        }
    }

    fn finish(mut self) -> Survey {
        if let Some((start, end)) = self.signed {
            self.link(end.seq, end.chain, &"the seal");
            self.check_tree(start, &end.frontier);
        }
        let mut survey = self.survey;
        let (mut seq, mut line_before) = (survey.first_seq, 0);
        for run in survey.lines.chunk_by(|a, b| (*a == 0) == (*b == 0)) {
            let seqs = seq..seq + run.len() as u64;
            seq = seqs.end;
            if let [.., last @ 1..=u32::MAX] = run {
                line_before = u64::from(*last);
                continue;
            }
            let finding =
                Finding::new(Fault::Missing, self.path.into(), records_are(&seqs) + " missing");
            survey.findings.push(finding.at(Some(line_before + 1), Some(seqs.start)));
            survey.unsound.push(seqs);
        }
        survey.findings.sort_by_key(|finding| finding.line);
        survey
    }

    /// Compares the frontiers subtree by subtree, so that damage leaves the rest proved.
    fn check_tree(&mut self, start: &Position, signed: &Frontier) {
        let mut tree = start.frontier.clone();
        tree.extend(&self.survey.leaves);
        for ((subtree, actual), (_, signed)) in tree.subtrees().zip(signed.subtrees()) {
            let leaves = subtree.leaves();
            let seq = |leaf| start.seq.max(start.tree_start() + leaf);
            match self.survey.mismatched.last_mut() {
                _ if actual == signed => {}
                Some(last) if last.end == seq(leaves.start) => last.end = seq(leaves.end),
                _ => self.survey.mismatched.push(seq(leaves.start)..seq(leaves.end)),
            }
        }
        for seqs in self.survey.mismatched.clone() {
            // Records that are all missing are reported as that.
            if seqs.is_empty() || seqs.clone().any(|seq| self.survey.line_of(seq).is_some()) {
                let which =
                    if seqs.is_empty() { "earlier records are".into() } else { records_are(&seqs) };
                self.report(
                    Fault::TreeMismatch,
                    seqs.start,
                    which + " left without proof: the signed tree differs",
                );
            }
            self.survey.unsound.push(seqs);
        }
    }
}
