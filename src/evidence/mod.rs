//! What investigation reads: records and content that have been checked.
//!
//! There are two ways in. [`Evidence::find`] looks records up in the index and proves each under its
//! checkpoint; [`Evidence::scan`] checks and visits them all. Both also say whether any may be missing.
//! [`Evidence::scan_content`] is a scan that goes by what the records' content holds.

mod content;
mod excerpts;
mod indexed;
mod reader;
mod runs;
mod segments;
mod shelf;
mod sweep;

use std::ops::{ControlFlow, Deref};
use std::sync::OnceLock;

use rayon::prelude::*;
use serde::Serialize;

pub use self::content::Content;
pub use self::reader::Candidate;
use self::shelf::Shelf;
pub use self::sweep::{Citing, ContentMemory, Visit};
use crate::error::{Error, Result};
use crate::format::checkpoint::{Checkpoint, RecordProof};
use crate::format::merkle::{self, ConsistencyProof};
use crate::format::record::{ContentRef, Envelope, Record};
use crate::format::segment::SegmentName;
pub use crate::index::facts::RunSummary;
use crate::index::keys::Query;
pub use crate::index::keys::{Field, Lookup};
use crate::verify::archived::HOW_TO_REACH;
use crate::verify::finding::{Fault, Finding, Verdict};
pub use crate::verify::fold::{Fold, Folding};
use crate::verify::store::Store;

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Integrity {
    #[default]
    Sealed,
    Unproven,
    Altered,
}

impl From<Verdict> for Integrity {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Intact => Self::Sealed,
            Verdict::Unproven => Self::Unproven,
            Verdict::Tampered => Self::Altered,
        }
    }
}

/// Where a record lies. Within one store, places sort in the order of recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The store's position among those that were opened.
    pub store: usize,
    segment: usize,
    seq: u64,
}

impl Place {
    /// The position of the record's segment among its store's.
    pub fn segment(self) -> usize {
        self.segment
    }
}

/// A record and the result of checking it. Only this module can make one.
#[derive(Clone, Debug)]
pub struct Checked {
    record: Record,
    integrity: Integrity,
    place: Place,
    segment: SegmentName,
}

impl Checked {
    pub fn integrity(&self) -> Integrity {
        self.integrity
    }

    pub fn segment(&self) -> SegmentName {
        self.segment
    }

    pub fn place(&self) -> Place {
        self.place
    }
}

impl Deref for Checked {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

/// How far an answer can be relied on: that what it shows is proved, and that nothing is left out.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    pub integrity: Integrity,
    /// Why it is not sealed, and damage that was acknowledged.
    pub findings: Vec<Finding>,
}

impl Coverage {
    /// Why something that was moved to an archive is left out, if anything is.
    pub fn out_of_reach(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.kind == Fault::OutOfReach)
    }

    /// For a `job` that would come out wrong with anything left out.
    pub fn require_archives(&self, job: &str) -> Result<()> {
        self.out_of_reach().map_or(Ok(()), |Finding { file, message, .. }| {
            Err(Error::new(format!("cannot {job}: {}: {message}", file.display()))
                .hint(HOW_TO_REACH))
        })
    }

    pub fn merge(&mut self, other: Coverage) {
        self.integrity = self.integrity.max(other.integrity);
        let known = self.findings.len().min(64);
        for finding in other.findings {
            // Several look-ups meet the same few faults; a long list is not worth comparing.
            if !self.findings[..known].contains(&finding) {
                self.findings.push(finding);
            }
        }
    }
}

impl FromIterator<Finding> for Coverage {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        let findings = Vec::from_iter(findings);
        Self { integrity: crate::verify::finding::verdict_of(&findings).into(), findings }
    }
}

#[derive(Default)]
pub struct Found {
    /// By [`Place`]. Exact repeats are all there.
    pub records: Vec<Checked>,
    pub coverage: Coverage,
}

/// One or more stores, as they stood when they were opened.
#[derive(Default)]
pub struct Evidence {
    shelves: Vec<Shelf>,
    split_runs: OnceLock<foldhash::HashSet<u64>>,
}

impl Evidence {
    pub fn new(stores: Vec<Store>) -> Result<Self> {
        let shelves =
            stores.into_par_iter().enumerate().map(|(position, store)| Shelf::new(position, store));
        Ok(Self { shelves: shelves.collect::<Result<_>>()?, ..Self::default() })
    }

    /// Takes over what `earlier`, a view of the same stores, has learnt of their closed segments. An
    /// import of many files would otherwise read a segment that has no index once for each.
    pub fn building_on(mut self, earlier: Evidence) -> Self {
        for (shelf, earlier) in self.shelves.iter_mut().zip(earlier.shelves) {
            for (reader, earlier) in shelf.readers.iter_mut().zip(earlier.readers) {
                if earlier.closed_name().is_some_and(|name| reader.closed_name() == Some(name)) {
                    *reader = earlier;
                }
            }
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.shelves.iter().all(|shelf| shelf.readers.is_empty())
    }

    /// The records that match any of the look-ups. One call with many is much cheaper than many calls.
    pub fn find(&self, lookups: &[Lookup]) -> Result<Found> {
        let query = Query::new(lookups);
        let mut found = Found::default();
        if !lookups.iter().all(|lookup| lookup.is_indexed()) {
            let select = |record: Checked| query.matches(&record.fields).then_some(record);
            let needle = |lookup: &Lookup| match *lookup {
                Lookup::Exact(_, text)
                | Lookup::Prefix(_, text)
                | Lookup::IdInRun { id: text, .. } => as_stored(text),
            };
            let finders: Vec<_> = lookups
                .iter()
                .map(|l| memchr::memmem::Finder::new(&needle(l)).into_owned())
                .collect();
            let worth_parsing =
                |line: &[u8]| finders.iter().any(|finder| finder.find(line).is_some());
            found.coverage = self.scan(worth_parsing, select, |record| {
                found.records.push(record);
                Ok(ControlFlow::Continue(()))
            })?;
            return Ok(found);
        }
        for shelf in &self.shelves {
            found.coverage.merge(shelf.coverage.clone());
            for part in shelf
                .readers
                .par_iter()
                .map(|reader| reader.find(&query))
                .collect::<Result<Vec<_>>>()?
            {
                found.records.extend(part.records);
                found.coverage.merge(part.coverage);
            }
        }
        found.coverage.merge(self.runs_in_part(lookups, &found.records));
        Ok(found)
    }

    /// Checks every record, and maps on all cores those whose stored line is `worth_parsing`.
    /// `sink` receives the results by [`Place`], in memory that does not grow with the store.
    pub fn scan<T: Send>(
        &self,
        worth_parsing: impl Fn(&[u8]) -> bool + Sync,
        map: impl Fn(Checked) -> Option<T> + Sync,
        sink: impl FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<Coverage> {
        self.scan_lines(|line, _| worth_parsing(line), |line| map(line.parse()?), sink)
    }

    /// Like [`scan`](Self::scan), but leaves it to `map` whether a line is parsed.
    pub fn scan_lines<T: Send>(
        &self,
        worth_parsing: impl Fn(&[u8], &Envelope) -> bool + Sync,
        map: impl Fn(Candidate) -> Option<T> + Sync,
        mut sink: impl FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<Coverage> {
        let (mut coverage, mut flow) = (Coverage::default(), ControlFlow::Continue(()));
        for shelf in &self.shelves {
            coverage.merge(shelf.coverage.clone());
            for reader in &shelf.readers {
                let until_stopped = |item| sink(item).inspect(|latest| flow = *latest);
                coverage.merge(reader.scan(&worth_parsing, &map, until_stopped)?);
                if flow.is_break() {
                    return Ok(coverage);
                }
            }
        }
        Ok(coverage)
    }

    /// Whether the records of any segment before this record's have expired.
    pub fn has_expired_before(&self, record: &Checked) -> Result<bool> {
        if let Some(excerpt) = self.reader(record).excerpt() {
            return Ok(excerpt.purpose.follows_expiry);
        }
        for reader in &self.shelves[record.place.store].readers[..record.place.segment] {
            if reader.is_expired()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the segment that this finding is about has it on the record.
    pub fn is_acknowledged(&self, finding: &Finding) -> bool {
        let mut outlines = self.stores().filter_map(|store| store.outline(finding.segment?).ok());
        outlines.any(|segment| segment.accounted.acknowledges(finding))
    }

    /// Whether any store is an archive, which lacks the newest records of the one it came from.
    pub fn has_archive(&self) -> bool {
        self.stores().any(|store| store.is_archive)
    }

    /// Content that `record` cites, checked against its hash.
    pub fn content(&self, record: &Checked, cited: &ContentRef) -> Result<Content> {
        self.reader(record).content(record.seq, cited)
    }

    /// What a fold makes of content that the record at `place` cites, checked against its hash.
    pub fn fold_content<F: Fold>(
        &self,
        place: Place,
        cited: &ContentRef,
        folding: &Folding<F>,
    ) -> Result<Content<F>> {
        self.shelves[place.store].readers[place.segment].fold_content(place.seq, cited, folding)
    }

    /// Checks content on all cores without keeping it.
    pub fn check_content(&self, cited: &[(&Checked, &ContentRef)]) -> Result<Coverage> {
        let folding = Folding::new(());
        let check = |(record, cited): &(&Checked, &ContentRef)| {
            self.fold_content(record.place, cited, &folding)
        };
        let contents = cited.par_iter().map(check).collect::<Result<Vec<_>>>()?;
        let mut coverage = Coverage::default();
        contents.iter().for_each(|content| coverage.merge(content.coverage()));
        Ok(coverage)
    }

    /// The record's proof under its segment's checkpoint, unless the segment is damaged.
    pub fn proof(&self, record: &Checked) -> Result<Option<RecordProof>> {
        Ok(self.proofs(std::slice::from_ref(record))?.and_then(|mut proofs| proofs.pop()))
    }

    /// The proof that `new` extends `old`, if it does and the hashes that show it are at hand.
    pub fn consistency(&self, old: &Checkpoint, new: &Checkpoint) -> Option<ConsistencyProof> {
        let mut trees = self.shelves.iter().map(|shelf| shelf.tree(new.origin));
        let tree = trees
            .find(|tree| old.size > 0 && merkle::root_of(0..old.size, tree) == Some(old.root))?;
        ConsistencyProof::prove(old.size, new.size, &tree)
    }

    fn reader(&self, record: &Checked) -> &reader::SegmentReader {
        &self.shelves[record.place.store].readers[record.place.segment]
    }
}

/// The bytes that a stored line has where one of its strings has `text`.
pub fn as_stored(text: &str) -> Vec<u8> {
    let mut quoted = Vec::new();
    crate::json::write_string(text, &mut quoted);
    quoted[1..quoted.len() - 1].into()
}
