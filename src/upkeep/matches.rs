//! Finds what an erasure's target comes to in one segment.

use std::sync::OnceLock;

use foldhash::HashSet;
use rayon::prelude::*;

use super::rewrite::{catalogue, surviving_content};
use super::target::Target;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::record::{Envelope, Kind, Record};
use crate::json::Text;
use crate::verify::finding::{Fault, Finding};
use crate::verify::log::Line;
use crate::verify::pack::Catalogue;
use crate::verify::segment::Segment;

/// A record that an erasure touches.
pub struct Touched {
    pub seq: u64,
    pub kind: Kind,
    pub run_id: Text,
    pub id: Text,
    /// Whether the whole record goes. Otherwise it stays, and loses the content listed.
    pub whole: bool,
    pub content: Vec<Hash>,
    pub(super) hash: Hash,
}

#[derive(Default)]
pub(super) struct Matches {
    pub touched: Vec<Touched>,
    pub unerasable: Vec<u64>,
    /// Whether the pack may have the text, though no record should cite it.
    pub in_stray_bytes: bool,
    pub damage: Vec<Finding>,
}

struct Search<'a> {
    segment: &'a Segment,
    target: &'a Target,
    catalogue: Catalogue,
}

pub(super) fn find(segment: &Segment, target: &Target) -> Result<Matches> {
    let search = Search { segment, target, catalogue: catalogue(segment)? };
    let doomed = search.doomed_content()?;
    let (mut matches, mut recoveries) = (Matches::default(), Vec::new());
    let unread = OnceLock::new();
    let visit = |line: &Line, envelope: &Envelope, found: &mut Vec<Record>| {
        if let Some(why) = &segment.out_of_reach
            && envelope.refs().is_some_and(|refs| !refs.is_empty())
        {
            unread.get_or_init(|| why.clone());
        }
        if search.is_worth_parsing(envelope, &doomed) {
            found.extend(Record::parse(line.bytes));
        }
    };
    let survey = segment.survey(None, visit, |found| {
        for record in found {
            let (is_target, is_ours) = (target.is(&record), record.kind.is_about_the_store());
            matches.unerasable.extend((is_target && is_ours).then_some(record.seq));
            matches
                .touched
                .extend(search.touch(&record, is_target && !is_ours, |hash| doomed.contains(hash)));
            recoveries.extend((record.kind == Kind::Recovery).then_some(record));
        }
    })?;
    if matches!(target, Target::Run(_)) && !recoveries.is_empty() {
        let recovered = search.recovered_from_run(&recoveries, &matches.touched)?;
        matches.touched.extend(recovered);
    }

    let is_left_over = segment.accounted.content_expired.is_some() && segment.pack.is_some();
    // A crash can leave the first leaves of a value that was never finished.
    matches.in_stray_bytes = is_left_over
        || !doomed.is_empty()
        || (!recoveries.is_empty() && search.any_frame_holds_it()?);
    let unsealed = segment.findings.iter().filter(|finding| finding.kind == Fault::Unsealed);
    matches.damage = unsealed.cloned().chain(survey.findings).collect();
    matches.damage.extend(segment.pack_findings(&search.catalogue));
    matches.damage.extend(unread.into_inner());
    segment.identify(&mut matches.damage)?;
    Ok(matches)
}

impl Search<'_> {
    /// The content that goes whoever cites it.
    fn doomed_content(&self) -> Result<HashSet<Hash>> {
        let values = &self.catalogue.values;
        match self.target {
            Target::Run(_) => Ok(HashSet::default()),
            Target::Content(hash) => {
                Ok(values.contains_key(hash).then_some(*hash).into_iter().collect())
            }
            Target::Matching(_) => {
                let mut hashes = Vec::from_iter(values.keys().copied());
                hashes.sort_by_key(|hash| values[hash]);
                let check = |hash| Ok(self.target.holds(&self.value(hash)?).then_some(hash));
                hashes.into_par_iter().map(check).filter_map(Result::transpose).collect()
            }
        }
    }

    /// As much of a value as can be read.
    fn value(&self, hash: Hash) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some((pack, root)) = self.segment.pack.as_ref().zip(self.catalogue.values.get(&hash))
        {
            pack.read(*root, hash, u64::MAX, |leaf| bytes.extend_from_slice(leaf))?;
        }
        Ok(bytes)
    }

    fn is_erased(&self, hash: &Hash) -> bool {
        self.segment.accounted.erased.contains_key(hash)
    }

    fn is_worth_parsing(&self, envelope: &Envelope, doomed: &HashSet<Hash>) -> bool {
        let body = envelope.body().unwrap_or_default();
        let cites_doomed = || {
            envelope.refs().into_iter().flatten().any(|content| doomed.contains(&content.sha256))
        };
        let is_candidate = self.target.holds(body)
            || self.target.is_named_in(body)
            || envelope.kind() == Some(Kind::Recovery);
        (is_candidate || (!doomed.is_empty() && cites_doomed())) && !self.is_erased(&envelope.hash)
    }

    /// `None` if the record stays and none of its content `goes`.
    fn touch(&self, record: &Record, whole: bool, goes: impl Fn(&Hash) -> bool) -> Option<Touched> {
        let cited = record.refs.iter().map(|content| content.sha256);
        let content =
            Vec::from_iter(cited.filter(|hash| !self.is_erased(hash) && (whole || goes(hash))));
        let Record { seq, kind, hash, .. } = *record;
        let (run_id, id) = (record.run_id().into(), record.id().into());
        (whole || !content.is_empty()).then_some(Touched {
            seq,
            kind,
            run_id,
            id,
            whole,
            content,
            hash,
        })
    }

    /// Recovered bytes belong to no run, so all of them go if any line in them is the run's, or if
    /// the run was being recorded here and there is no line to tell by.
    fn recovered_from_run(
        &self,
        recoveries: &[Record],
        of_the_run: &[Touched],
    ) -> Result<Vec<Touched>> {
        let (spared, mut touched) = (self.cited_by_others(of_the_run)?, Vec::new());
        for record in recoveries {
            let mut is_the_runs = !of_the_run.is_empty();
            for content in &record.refs {
                is_the_runs = is_the_runs || self.target.is_named_in(&self.value(content.sha256)?);
            }
            touched.extend(self.touch(record, false, |hash| is_the_runs && !spared.contains(hash)));
        }
        Ok(touched)
    }

    /// The content of the events that stay. One that was sent again after a crash shares its content
    /// with the recovered bytes.
    fn cited_by_others(&self, going: &[Touched]) -> Result<HashSet<Hash>> {
        let going = HashSet::from_iter(going.iter().map(|record| record.hash));
        let visit = |_: &Line, envelope: &Envelope, cited: &mut Vec<Hash>| {
            let is_event = envelope.kind() != Some(Kind::Recovery);
            if is_event && !going.contains(&envelope.hash) {
                cited.extend(surviving_content(self.segment, envelope));
            }
        };
        let mut cited = HashSet::default();
        self.segment.survey(None, visit, |block| cited.extend(block)).map(|_| cited)
    }

    fn any_frame_holds_it(&self) -> Result<bool> {
        let Some(pack) = &self.segment.pack else { return Ok(false) };
        for offset in &self.catalogue.frames {
            if pack.frame(*offset)?.is_some_and(|frame| self.target.holds(&frame.nodes)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
