//! Reads one segment: through its index while that leads to proofs, and line by line otherwise.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::content::ContentFinder;
use super::indexed::{Indexed, candidates};
use super::{Checked, Content, Coverage, Fold, Folding, Found, Integrity, Place, RunSummary};
use crate::error::{Error, Result};
use crate::format::checkpoint::RecordProof;
use crate::format::hash::Hash;
use crate::format::merkle::{Subtree, Subtrees};
use crate::format::pack::Address;
use crate::format::record::{ContentRef, Envelope, Record};
use crate::format::segment::SegmentName;
use crate::index::builder::IndexBuilder;
use crate::index::facts::RunList;
use crate::index::file::IndexFile;
use crate::index::keys::Query;
use crate::verify::cached;
use crate::verify::excerpt::Excerpt;
use crate::verify::finding::{Fault, Finding};
use crate::verify::log::{Line, Lines};
use crate::verify::pack::Pack;
use crate::verify::segment::Segment;
use crate::verify::source::Source;
use crate::verify::store::{Span, Store};
use crate::verify::survey::Survey;

/// Wanted lines closer than this are read as one stretch.
const NEARBY_BYTES: u64 = 1 << 16;
/// Fewer records are not worth a thread of their own.
const MIN_SHARE: usize = 8;

type Files = Vec<Arc<IndexFile>>;

/// What reading every line showed.
enum Whole {
    Sound(Files),
    Damaged(Box<(Survey, Vec<RunSummary>)>),
}

/// A line that a scan has checked, and not yet parsed.
pub struct Candidate<'a> {
    pub envelope: Envelope<'a>,
    pub line: &'a [u8],
    reader: &'a SegmentReader,
    segment: &'a Segment,
    survey: &'a Survey,
}

impl Candidate<'_> {
    pub fn place(&self) -> Place {
        Place { seq: self.envelope.seq, ..self.reader.place }
    }

    pub fn content(&self, cited: &ContentRef) -> Result<Content> {
        self.reader.content(self.envelope.seq, cited)
    }

    pub fn parse(&self) -> Option<Checked> {
        let Envelope { seq, hash, .. } = self.envelope;
        let proved = self.envelope.actual_hash() == hash && self.survey.proves(seq, hash);
        Some(self.reader.checked(self.segment, Record::parse(self.line)?, proved))
    }
}

pub struct SegmentReader {
    store: Arc<Store>,
    place: Place,
    closed_index: Option<Arc<IndexFile>>,
    segment: OnceLock<Arc<Segment>>,
    /// The index files that a trusted key signed, as far as they go.
    signed: OnceLock<Files>,
    /// Those, and an index of the rest made from the log; `None` if the rest does not check.
    completed: OnceLock<Option<Files>>,
    whole: OnceLock<Whole>,
    content: ContentFinder,
}

impl SegmentReader {
    pub fn new(store: Arc<Store>, place: Place, closed_index: Option<IndexFile>) -> Self {
        let (segment, signed, completed, whole, content) = Default::default();
        let closed_index = closed_index.map(Arc::new);
        Self { store, place, closed_index, segment, signed, completed, whole, content }
    }

    pub fn segment(&self) -> Result<&Segment> {
        Ok(cached(&self.segment, || self.store.segment(self.store.names[self.place.segment]))?)
    }

    /// The segment's name, unless records could still be added to it.
    pub fn closed_name(&self) -> Option<SegmentName> {
        let last = self.store.head.as_ref()?.extent.name;
        Some(self.store.names[self.place.segment]).filter(|name| *name < last)
    }

    /// An index is removed before its segment is, which saves opening those that have one.
    pub fn is_expired(&self) -> Result<bool> {
        Ok(self.closed_index.is_none() && self.segment()?.is_expired())
    }

    pub fn span(&self) -> Result<Option<Span>> {
        let name = self.store.names[self.place.segment];
        match &self.closed_index {
            Some(index) => {
                Ok(Some(Span { name, start: index.start.clone(), end: index.end.clone() }))
            }
            None => Ok(Span::of(self.segment()?)),
        }
    }

    pub fn find(&self, query: &Query) -> Result<Found> {
        let closed = self.closed_index.as_slice();
        if !closed.is_empty() && candidates(closed, query).is_some_and(|seqs| seqs.is_empty()) {
            return Ok(Found::default());
        }
        let segment = self.segment()?;
        let read = |files: &Files| match candidates(files, query)?.as_slice() {
            [] => Some(Vec::new()),
            seqs => {
                let share = seqs.len().div_ceil(rayon::current_num_threads()).max(MIN_SHARE);
                let read = |seqs| Indexed::new(segment, files)?.records(seqs);
                seqs.par_chunks(share).map(read).collect::<Option<Vec<_>>>()
            }
        };
        let records = match self.through_index(read)? {
            Ok(shares) => shares.into_iter().flatten(),
            Err((survey, _)) => return self.find_among_damage(query, survey),
        };
        let matching = records.filter(|record| query.matches(&record.fields));
        let records = matching.map(|record| self.checked(segment, record, true)).collect();
        Ok(Found { records, coverage: self.coverage(&[])? })
    }

    pub fn runs(&self) -> Result<(Vec<RunList>, Coverage)> {
        // Only receipts can have taken away runs that an index lists.
        let name = self.store.names[self.place.segment];
        let receipts = self.store.source.open(&name.receipts())?;
        let outline = receipts.map(|_| self.store.outline(name)).transpose()?;
        let is_current = |index: &&Arc<IndexFile>| {
            outline
                .is_none_or(|s| s.findings.is_empty() && !s.is_expired() && !index.is_outdated(&s))
        };
        let closed = self.closed_index.as_ref().filter(is_current);
        if let Some(runs) = closed.and_then(|index| index.run_list()) {
            return Ok((vec![runs], Coverage::default()));
        }
        let segment = self.segment()?;
        let runs = |file: &Arc<IndexFile>| file.run_list().filter(|_| !file.is_outdated(segment));
        let read = |files: &Files| files.iter().map(runs).collect();
        match self.through_index(read)? {
            Ok(runs) => Ok((runs, self.coverage(&[])?)),
            Err((survey, runs)) => Ok((vec![RunList::of(runs)], self.coverage(&survey.findings)?)),
        }
    }

    pub fn proofs(&self, records: &[Checked]) -> Result<Option<Vec<RecordProof>>> {
        let segment = self.segment()?;
        let prove = |files: &Files| {
            let indexed = Indexed::new(segment, files)?;
            records.iter().map(|record| indexed.proof(record)).collect()
        };
        Ok(self.through_index(prove)?.ok())
    }

    pub fn source(&self) -> &dyn Source {
        &*self.store.source
    }

    /// The segment, if it is a bundle's.
    pub fn excerpt(&self) -> Option<&Excerpt> {
        self.store.is_excerpt.then(|| self.segment().ok()?.excerpt.as_ref())?
    }

    /// The hash of a subtree whose last leaf is in this segment.
    pub fn subtree(&self, subtree: Subtree) -> Option<Hash> {
        let segment = self.segment().ok()?;
        let indexed =
            || self.through_index(|files| Indexed::new(segment, files)?.hash(subtree)).ok()?.ok();
        segment.extent()?.end.frontier.hash(subtree).or_else(indexed)
    }

    pub fn content(&self, seq: u64, cited: &ContentRef) -> Result<Content> {
        let read = |pack: &Pack, root| {
            let mut bytes = Vec::new();
            let take = |leaf: &[u8]| bytes.extend_from_slice(leaf);
            Ok(pack.read(root, cited.sha256, cited.length, take)?.then_some(bytes))
        };
        self.content.read(self.source(), self.segment()?, seq, cited.sha256, read)
    }

    pub fn root_of(
        &self,
        seq: u64,
        cited: &ContentRef,
        folding: &Folding<()>,
    ) -> Result<Option<Address>> {
        let read = |pack: &Pack, root| {
            Ok(folding.read(pack, root, cited.sha256, cited.length)?.map(|()| root))
        };
        Ok(match self.content.read(self.source(), self.segment()?, seq, cited.sha256, read)? {
            Content::Present(root) => Some(root),
            _ => None,
        })
    }

    pub fn fold_content<F: Fold>(
        &self,
        seq: u64,
        cited: &ContentRef,
        folding: &Folding<F>,
    ) -> Result<Content<F>> {
        let read = |pack: &Pack, root| folding.read(pack, root, cited.sha256, cited.length);
        self.content.read(self.source(), self.segment()?, seq, cited.sha256, read)
    }

    pub fn scan<T: Send>(
        &self,
        worth_parsing: &(impl Fn(&[u8], &Envelope) -> bool + Sync),
        map: &(impl Fn(Candidate) -> Option<T> + Sync),
        sink: impl FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<Coverage> {
        let segment = self.segment()?;
        if segment.is_expired() {
            return self.coverage(&[]);
        }
        // Nothing is proved before the last line is hashed, so what is wanted is read a second time.
        let mut wanted = Vec::new();
        let note = |line: &Line, envelope: &Envelope, block: &mut Option<Range<u64>>| {
            if worth_parsing(line.bytes, envelope) {
                block.get_or_insert(line.offset..0).end = line.offset + line.bytes.len() as u64 + 1;
            }
        };
        let survey = segment.survey(None, note, |block| match (wanted.last_mut(), block) {
            (Some(Range { end, .. }), Some(next)) if next.start - *end < NEARBY_BYTES => {
                *end = next.end
            }
            (_, block) => wanted.extend(block),
        })?;
        self.read_lines(&survey, &wanted, worth_parsing, map, sink)?;
        self.coverage(&survey.findings)
    }

    fn read_lines<T: Send>(
        &self,
        survey: &Survey,
        ranges: &[Range<u64>],
        worth_parsing: &(impl Fn(&[u8], &Envelope) -> bool + Sync),
        map: &(impl Fn(Candidate) -> Option<T> + Sync),
        mut sink: impl FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (segment, mut flow) = (self.segment()?, ControlFlow::Continue(()));
        let check = |line: Line| {
            let envelope = line.envelope.filter(|envelope| worth_parsing(line.bytes, envelope))?;
            map(Candidate { envelope, line: line.bytes, reader: self, segment, survey })
        };
        for (range, log) in
            ranges.iter().filter_map(|range| Some((range.clone(), segment.log.as_ref()?)))
        {
            log.scan(
                range,
                |lines: Lines| Vec::from_iter(lines.filter_map(check)),
                |items| {
                    for item in items {
                        flow = sink(item)?;
                        if flow.is_break() {
                            break;
                        }
                    }
                    Ok(flow)
                },
            )?;
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Tries `read` on the signed index, then on one made from the log. If that is damaged too,
    /// gives what there is instead.
    fn through_index<T>(
        &self,
        read: impl Fn(&Files) -> Option<T>,
    ) -> Result<Result<T, &(Survey, Vec<RunSummary>)>> {
        let segment = self.segment()?;
        if let Some(answer) =
            cached(&self.completed, || self.complete(segment))?.as_ref().and_then(&read)
        {
            return Ok(Ok(answer));
        }
        let whole = cached(&self.whole, || {
            let (builder, survey) = IndexBuilder::of_log(segment, None)?;
            Ok(match survey.findings.is_empty() && segment.seal.is_some() {
                true => Whole::Sound(vec![Arc::new(builder.finish())]),
                false => Whole::Damaged(Box::new((survey, builder.into_runs().runs))),
            })
        });
        match whole? {
            Whole::Damaged(damage) => Ok(Err(damage)),
            Whole::Sound(files) => read(files).map(Ok).ok_or_else(|| {
                Error::new(format!("{} changed while it was being read", segment.name))
                    .hint("run `agentaudit verify`")
            }),
        }
    }

    fn signed(&self, segment: &Segment) -> &Files {
        self.signed.get_or_init(|| match (segment.extent(), &self.closed_index) {
            (Some(extent), Some(index))
                if (&index.start, &index.end) == (&extent.start, &extent.end) =>
            {
                vec![index.clone()]
            }
            (Some(extent), _) if segment.trusted => {
                IndexFile::open_chain(&*self.store.source, extent, &self.store.trust)
                    .into_iter()
                    .map(Arc::new)
                    .collect()
            }
            _ => Vec::new(),
        })
    }

    fn complete(&self, segment: &Segment) -> Result<Option<Files>> {
        if segment.is_expired() {
            return Ok(Some(Vec::new()));
        }
        let mut files = self.signed(segment).clone();
        let Some((last, extent)) = files.last().zip(segment.extent()) else { return Ok(None) };
        if last.end != extent.end {
            let (builder, survey) =
                IndexBuilder::of_log(segment, Some((&last.end, last.end_offset)))?;
            if !survey.findings.is_empty() {
                return Ok(None);
            }
            files.push(Arc::new(builder.finish()));
        }
        Ok(Some(files))
    }

    /// A damaged record may have been one of those asked for, unless a signed index says that it was not.
    fn find_among_damage(&self, query: &Query, survey: &Survey) -> Result<Found> {
        let (segment, mut records) = (self.segment()?, Vec::new());
        let select = |line: Candidate| line.parse().filter(|record| query.matches(&record.fields));
        self.read_lines(
            survey,
            std::slice::from_ref(&(0..segment.sealed_bytes)),
            &|_, _| true,
            &select,
            |record| {
                records.push(record);
                Ok(ControlFlow::Continue(()))
            },
        )?;
        let signed = self.signed(segment);
        // The same key may have signed an index of other records, in another store.
        let last = signed
            .last()
            .filter(|last| survey.leaf(last.end.seq.saturating_sub(1)) == Some(last.end.chain));
        let (wanted, indexed_end) = match candidates(signed, query).zip(last) {
            Some((wanted, last)) => (wanted, last.end.seq),
            None => (Vec::new(), 0),
        };
        let has_wanted = |seqs: &Range<u64>| {
            let next_wanted = wanted.get(wanted.partition_point(|seq| *seq < seqs.start));
            next_wanted.is_some_and(|seq| seqs.contains(seq))
        };
        let concerns_us = |seqs: &Range<u64>| seqs.end > indexed_end || has_wanted(seqs);
        let shows_altered = records.iter().any(|record| record.integrity == Integrity::Altered);
        let affected = shows_altered || indexed_end == 0 || survey.unsound.iter().any(concerns_us);
        let mut coverage = self.coverage(if affected { &survey.findings } else { &[] })?;
        // Acknowledging damage clears the runs that were elsewhere, not those that it struck.
        let struck =
            |finding: &Finding| finding.kind != Fault::Unsealed && finding.acknowledged.is_some();
        let was_here = !records.is_empty() || survey.unsound.iter().any(has_wanted);
        if shows_altered || (was_here && coverage.findings.iter().any(struck)) {
            coverage.integrity = Integrity::Altered;
        }
        records.sort_by_key(|record| record.place);
        Ok(Found { records, coverage })
    }

    fn coverage(&self, surveyed: &[Finding]) -> Result<Coverage> {
        let segment = self.segment()?;
        let mut findings = [&segment.findings, surveyed].concat();
        if !segment.accounted.acknowledged.is_empty() {
            segment.identify(&mut findings)?;
        }
        Ok(findings.into_iter().collect())
    }

    fn checked(&self, segment: &Segment, record: Record, proved: bool) -> Checked {
        let integrity = match (proved, segment.trusted) {
            (false, _) => Integrity::Altered,
            (true, false) => Integrity::Unproven,
            (true, true) => Integrity::Sealed,
        };
        Checked {
            place: Place { seq: record.seq, ..self.place },
            segment: segment.name,
            record,
            integrity,
        }
    }
}
