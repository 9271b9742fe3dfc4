//! The whole check of a store, or of some of its segments.

use std::ops::AddAssign;
use std::time::Duration;

use chrono::NaiveDate;
use rayon::prelude::*;
use serde::Serialize;

use super::anchor::Anchor;
use super::anchoring::{self, Held};
use super::finding::{Fault, Finding, Verdict, verdict_of};
use super::segment::{Citation, Segment};
use super::store::{Span, Store};
use super::survey::Survey;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::record::{Envelope, Kind, Record};
use crate::format::seal::{Extent, Position};
use crate::format::segment::SegmentName;
use crate::time;

#[derive(Default)]
pub struct Options<'a> {
    /// Check these segments and the links between them, not the whole store.
    pub only: Option<&'a [SegmentName]>,
    pub records_only: bool,
    /// `None` if the user named no place for anchors.
    pub anchors: Option<&'a [Anchor]>,
    pub max_age: Option<Duration>,
    pub through: Option<NaiveDate>,
    /// Hears of each further number of records checked.
    pub progress: Option<&'a (dyn Fn(u64) + Sync)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub records: u64,
    /// Those that are as a trusted key signed them.
    pub proved_records: u64,
    pub segments: u64,
    /// Citations of stored content.
    pub contents: u64,
    pub erased_records: u64,
    pub erased_contents: u64,
    pub expired_records: u64,
    pub expired_contents: u64,
    pub recovered_bytes: u64,
    /// Anchors from outside the store that the log extends.
    pub anchors: u64,
    /// The records up to the last of those.
    pub anchored_records: u64,
    pub local_anchors: u64,
    pub expired_anchors: u64,
    /// Anchors of other stores, or of segments that were not asked for.
    pub unrelated_anchors: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        macro_rules! add {
            ($($count:ident)*) => { $(self.$count += other.$count;)* };
        }
        add!(records segments contents erased_records erased_contents expired_records expired_contents);
        add!(proved_records recovered_bytes anchors anchored_records local_anchors expired_anchors unrelated_anchors);
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub counts: Counts,
    pub first_day: Option<NaiveDate>,
    pub last_day: Option<NaiveDate>,
    /// What the user should know, though it is no finding.
    pub notes: Vec<String>,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn verdict(&self) -> Verdict {
        verdict_of(&self.findings)
    }

    pub fn merge(&mut self, other: Report) {
        self.counts += other.counts;
        self.first_day = self.first_day.into_iter().chain(other.first_day).min();
        self.last_day = self.last_day.max(other.last_day);
        self.notes.extend(other.notes);
        self.findings.extend(other.findings);
    }
}

struct SegmentAudit {
    report: Report,
    span: Option<Span>,
    extent: Option<Extent>,
    held: Vec<(usize, Held)>,
    acknowledged: Vec<(Hash, String)>,
}

pub fn audit(store: &Store, options: &Options) -> Result<Report> {
    let names = options.only.unwrap_or(&store.names);
    let mut report = Report::default();
    if options.only.is_none() {
        report.findings.extend(store.findings.clone());
    }
    let anchors = anchoring::gather(store, names, options, &mut report.findings)?;
    let audit_one = |name: &SegmentName| audit_segment(&*store.segment(*name)?, &anchors, options);
    let mut audits = names.par_iter().map(audit_one).collect::<Result<Vec<_>>>()?;
    audits.iter_mut().for_each(|audit| report.merge(std::mem::take(&mut audit.report)));

    let spans: Vec<_> = audits.iter().filter_map(|audit| audit.span.clone()).collect();
    report
        .findings
        .extend(store.check_links(options.only.is_none().then_some(&Position::default()), &spans));
    let held = audits.iter().flat_map(|audit| audit.held.iter().copied()).collect();
    let extents = Vec::from_iter(audits.iter().filter_map(|audit| audit.extent.as_ref()));
    anchoring::judge(store, &anchors, &held, &extents, options, &mut report);
    let acknowledged: foldhash::HashMap<_, _> =
        audits.into_iter().flat_map(|audit| audit.acknowledged).collect();
    for finding in &mut report.findings {
        finding.acknowledged =
            finding.identity.and_then(|identity| acknowledged.get(&identity).cloned());
    }

    let root = store.source.path("");
    if spans.iter().all(|span| span.start.seq == span.end.seq) {
        report.findings.push(Finding::new(Fault::Empty, root.clone(), "there are no records"));
    }
    if let Some(through) = options.through.filter(|through| report.last_day < Some(*through)) {
        report.findings.push(Finding::new(
            Fault::EndsEarly,
            root,
            format!("nothing here reaches {through}"),
        ));
    }
    Ok(report)
}

/// What is wrong with one segment, leaving aside its neighbours and all checkpoints but its seal.
pub fn check_alone(segment: &Segment) -> Result<Vec<Finding>> {
    Ok(audit_segment(segment, &[], &Options::default())?.report.findings)
}

/// What one pass over a segment's lines gathers beside their hashes.
#[derive(Default)]
struct Gathered {
    cited: Vec<(Citation, Hash)>,
    about_the_store: Vec<Record>,
    records: u64,
}

fn audit_segment(segment: &Segment, anchors: &[Anchor], options: &Options) -> Result<SegmentAudit> {
    let day = Some(segment.name.day);
    let mut report = Report {
        first_day: day,
        last_day: day,
        findings: segment.findings.clone(),
        ..Report::default()
    };
    let (mut span, mut survey) = (Span::of(segment), None);
    if segment.is_expired() {
        report.counts.expired_records = segment.extent().map_or(0, Extent::records);
    } else {
        let found = survey.insert(check_segment(segment, options, &mut report)?);
        let unsealed = |seq, chain| Position { seq, chain, ..Position::default() };
        span = span.or(found.leaves.last().map(|last| Span {
            name: segment.name,
            start: unsealed(found.first_seq, found.first_prev),
            end: unsealed(found.end_seq(), *last),
        }));
    }
    segment.identify(&mut report.findings)?;
    Ok(SegmentAudit {
        report,
        span,
        held: segment
            .extent()
            .map(|extent| anchoring::hold(extent, survey.as_ref(), anchors))
            .unwrap_or_default(),
        extent: segment.extent().cloned(),
        acknowledged: segment.accounted.acknowledged.clone().into_iter().collect(),
    })
}

fn check_segment(segment: &Segment, options: &Options, report: &mut Report) -> Result<Survey> {
    let visit = |line: &super::log::Line, envelope: &Envelope, block: &mut Gathered| {
        block.records += 1;
        let refs = envelope.refs().unwrap_or_default();
        // Whether the line is the record that it claims to be is known only after the pass.
        let actual = if refs.is_empty() { envelope.hash } else { envelope.actual_hash() };
        let cite = |sha256, length| (Citation { sha256, length, seq: envelope.seq }, actual);
        block.cited.extend(refs.iter().map(|content| cite(content.sha256, content.length)));
        if matches!(envelope.kind(), Some(Kind::Recovery | Kind::Replacement)) {
            block.about_the_store.extend(Record::parse(line.bytes));
        }
    };
    let mut all = Gathered::default();
    let mut survey = segment.survey(None, visit, |block: Gathered| {
        options.progress.inspect(|progress| progress(block.records));
        all.cited.extend(block.cited);
        all.about_the_store.extend(block.about_the_store);
    })?;
    report.findings.append(&mut survey.findings);
    for record in all.about_the_store.iter().filter(|record| survey.proves(record.seq, record.hash))
    {
        report.counts.recovered_bytes += record.fields["bytes"].as_number().unwrap_or(0);
        if let Some(origin) = record.fields["replaces"].as_str() {
            let when = time::rfc3339(record.at);
            report.notes.push(format!(
                "This store began on {when} in the place of another, {origin}, which had vanished."
            ));
        }
    }

    let proved =
        all.cited.into_iter().filter(|(citation, hash)| survey.proves(citation.seq, *hash));
    let cited: Vec<_> = proved.map(|(citation, _)| citation).collect();
    let erased = cited
        .iter()
        .filter(|citation| segment.accounted.erased.contains_key(&citation.sha256))
        .count();
    let (counts, kept) = (&mut report.counts, (cited.len() - erased) as u64);
    (counts.segments, counts.records) = (1, survey.records_found());
    counts.proved_records = if segment.trusted { survey.records_sound() } else { 0 };
    (counts.erased_records, counts.erased_contents) =
        (survey.tombstones.len() as u64, erased as u64);
    if segment.accounted.content_expired.is_some() {
        counts.expired_contents = kept;
    } else if !options.records_only {
        counts.contents = kept;
        report.findings.extend(segment.check_content(cited, &survey)?);
    }
    Ok(survey)
}
