//! Goes through all stored content, each distinct piece once, and back to the records that cite it.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use quick_cache::sync::Cache;

use super::reader::Candidate;
use super::{Checked, Content, Coverage, Evidence};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::record::{ContentRef, Envelope, Kind};

const REMEMBERED_CONTENTS: usize = 1 << 16;

/// A record, and what was found in each piece of content that it cites.
pub struct Citing<T> {
    pub record: Checked,
    /// Empty only under [`Visit::Always`]. In the order of the record's `refs`.
    pub found: Vec<(ContentRef, Arc<T>)>,
}

/// When a scan gives a record to its sink.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    /// Its content is not examined either.
    Never,
    IfFound,
    Always,
}

/// The same bytes may be gone from one segment and present in another, so the segment is part of it.
type ContentKey = (usize, usize, Hash, bool);

/// Remembers what was found in the content that is cited most, or most recently.
struct Memory<T> {
    examined: Cache<ContentKey, Option<Arc<T>>>,
    lost: Mutex<Coverage>,
}

impl Evidence {
    /// Checks every record, and each piece of content that is `wanted` of a record of that kind.
    /// `examine` gets the checked bytes on all cores, with whether they are JSON, and `sink` each
    /// record in whose content it found something, by [`Place`](super::Place).
    ///
    /// Content is examined once for each segment, unless tens of thousands of other pieces come
    /// between two citations of it. Content that expired or was erased is passed over, and content
    /// that is lost is a finding.
    pub fn scan_content<T: Send + Sync>(
        &self,
        wanted: impl Fn(Kind, &ContentRef) -> bool + Sync,
        examine: impl Fn(&[u8], bool) -> Option<T> + Sync,
        sink: impl FnMut(Citing<T>) -> Result<ControlFlow<()>>,
    ) -> Result<Coverage> {
        self.scan_content_where(|_, _| Visit::IfFound, wanted, examine, sink)
    }

    /// Like [`scan_content`](Self::scan_content), with a say on each stored line.
    pub fn scan_content_where<T: Send + Sync>(
        &self,
        visit: impl Fn(&[u8], &Envelope) -> Visit + Sync,
        wanted: impl Fn(Kind, &ContentRef) -> bool + Sync,
        examine: impl Fn(&[u8], bool) -> Option<T> + Sync,
        mut sink: impl FnMut(Citing<T>) -> Result<ControlFlow<()>>,
    ) -> Result<Coverage> {
        let memory = Memory { examined: Cache::new(REMEMBERED_CONTENTS), lost: Mutex::default() };
        let wanted_refs = |envelope: &Envelope| {
            let (kind, mut refs) = (envelope.kind()?, envelope.refs()?);
            refs.retain(|cited| wanted(kind, cited));
            (!refs.is_empty()).then_some(refs)
        };
        let citing = |candidate: Candidate| {
            let mut found = Vec::new();
            for cited in wanted_refs(&candidate.envelope).unwrap_or_default() {
                found.extend(memory.recall(&candidate, &cited, &examine)?.map(|it| (cited, it)));
            }
            let is_given =
                !found.is_empty() || visit(candidate.line, &candidate.envelope) == Visit::Always;
            let record = is_given.then(|| candidate.parse()).flatten();
            Ok(record.map(|record| Citing { record, found }))
        };
        let mut coverage = self.scan_lines(
            |line, envelope| match visit(line, envelope) {
                Visit::IfFound => wanted_refs(envelope).is_some(),
                visit => visit == Visit::Always,
            },
            |candidate| citing(candidate).transpose(),
            |citing: Result<_>| sink(citing?),
        )?;
        coverage.merge(memory.lost.into_inner().unwrap_or_else(PoisonError::into_inner));
        Ok(coverage)
    }
}

impl<T> Memory<T> {
    fn recall(
        &self,
        candidate: &Candidate,
        cited: &ContentRef,
        examine: impl Fn(&[u8], bool) -> Option<T>,
    ) -> Result<Option<Arc<T>>> {
        let place = candidate.place();
        let key = (place.store, place.segment, cited.sha256, cited.json);
        // Two threads may both examine it. Making one wait could deadlock the pool.
        if let Some(found) = self.examined.get(&key) {
            return Ok(found);
        }
        let found = match candidate.content(cited)? {
            Content::Present(bytes) => examine(&bytes, cited.json).map(Arc::new),
            absent => {
                self.lost.lock().unwrap_or_else(PoisonError::into_inner).merge(absent.coverage());
                None
            }
        };
        self.examined.insert(key, found.clone());
        Ok(found)
    }
}
