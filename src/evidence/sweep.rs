//! Goes through all stored content, each distinct piece once, and back to the records that cite it.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use quick_cache::sync::Cache;

use super::reader::Candidate;
use super::{Checked, Content, Coverage, Evidence, Place};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::record::{ContentRef, Envelope, Kind};

const REMEMBERED_CONTENTS: usize = 1 << 15;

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
pub struct ContentMemory<T> {
    examined: Cache<ContentKey, Option<Arc<T>>>,
    lost: Mutex<Coverage>,
}

impl Evidence {
    /// Checks every record, and each piece of content that is `wanted` of a record of that kind.
    /// `examine` gets the checked bytes on all cores, with whether they are JSON, and `sink` each
    /// record in whose content it found something, by [`Place`].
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
        let memory = ContentMemory::default();
        let wanted_refs = |envelope: &Envelope| {
            let (kind, mut refs) = (envelope.kind()?, envelope.refs()?);
            refs.retain(|cited| wanted(kind, cited));
            (!refs.is_empty()).then_some(refs)
        };
        let citing = |candidate: Candidate| {
            let mut found = Vec::new();
            for cited in wanted_refs(&candidate.envelope).unwrap_or_default() {
                let examine = |bytes: Vec<u8>| examine(&bytes, cited.json).map(Arc::new);
                let read = || Ok(candidate.content(&cited)?.map(examine));
                found.extend(memory.recall(candidate.place(), &cited, read)?.map(|it| (cited, it)));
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
        coverage.merge(memory.into_coverage());
        Ok(coverage)
    }
}

impl<T> Default for ContentMemory<T> {
    fn default() -> Self {
        Self { examined: Cache::new(REMEMBERED_CONTENTS), lost: Mutex::default() }
    }
}

impl<T> ContentMemory<T> {
    /// The findings about the content that could not be read.
    pub fn into_coverage(self) -> Coverage {
        self.lost.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// What `examine` finds in content that the record at `place` cites, or found there before.
    pub fn recall(
        &self,
        place: Place,
        cited: &ContentRef,
        examine: impl FnOnce() -> Result<Content<Option<Arc<T>>>>,
    ) -> Result<Option<Arc<T>>> {
        let key = (place.store, place.segment, cited.sha256, cited.json);
        // Two threads may both examine it. Making one wait could deadlock the pool.
        if let Some(found) = self.examined.get(&key) {
            return Ok(found);
        }
        let found = match examine()? {
            Content::Present(found) => found,
            absent => {
                self.lost.lock().unwrap_or_else(PoisonError::into_inner).merge(absent.coverage());
                None
            }
        };
        self.examined.insert(key, found.clone());
        Ok(found)
    }
}
