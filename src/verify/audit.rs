//! The whole check of a store, or of some of its segments.

use std::ops::AddAssign;
use std::path::PathBuf;
use std::time::Duration;

use chrono::NaiveDate;
use rayon::prelude::*;
use serde::Serialize;

use super::anchor::Anchor;
use super::anchoring::{self, Held};
use super::content::Citation;
use super::finding::{Fault, Finding, Verdict, verdict_of};
use super::segment::Segment;
use super::store::{Span, Store};
use super::survey::Survey;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::record::{Envelope, Kind, Record};
use crate::format::seal::{Extent, Position};
use crate::format::segment::SegmentName;
use crate::json::Text;
use crate::shard::Shard;
use crate::time::{self, Time};

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Check these segments and the links between them, not the whole store.
    pub only: Option<&'a [SegmentName]>,
    /// Make only this share of the checks.
    pub shard: Shard,
    pub records_only: bool,
    /// `None` if the user named no place for anchors.
    pub anchors: Option<&'a [Anchor]>,
    pub max_age: Option<Duration>,
    pub through: Option<NaiveDate>,
    /// Hears of each further number of records checked.
    pub progress: Option<&'a (dyn Fn(u64) + Sync)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub records: u64,
    /// Those that are as a trusted key signed them.
    pub proved_records: u64,
    pub stores: u64,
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
    /// Those of the records checked, or expired, that lie before the last of those.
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
        add!(records proved_records stores segments contents recovered_bytes);
        add!(erased_records erased_contents expired_records expired_contents);
        add!(anchors anchored_records local_anchors expired_anchors unrelated_anchors);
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bundles: Vec<BundleSummary>,
    /// What was checked, in the order of the findings.
    #[serde(skip)]
    pub checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct BundleSummary {
    pub run_id: Text,
    pub run_records: u64,
    pub exported_at: Time,
    pub content: bool,
    /// Whether a trusted key signed that these were all the run's records, and all else holds.
    pub complete: bool,
}

/// One thing that was checked, such as a segment.
pub struct Check {
    /// The store, bundle or file that it is part of.
    pub within: PathBuf,
    pub name: String,
    findings: usize,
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
        self.bundles.extend(other.bundles);
        self.checks.extend(other.checks);
    }

    /// The same report, as that of a single check.
    pub fn of_check(self, within: PathBuf, name: impl ToString) -> Self {
        let check = Check { within, name: name.to_string(), findings: self.findings.len() };
        Self { checks: vec![check], ..self }
    }

    /// Each check, and what it found.
    pub fn checks(&self) -> impl Iterator<Item = (&Check, &[Finding])> {
        let mut rest = &self.findings[..];
        self.checks.iter().filter_map(move |check| Some((check, rest.split_off(..check.findings)?)))
    }
}

impl From<Vec<Finding>> for Report {
    fn from(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }
}

struct SegmentAudit {
    /// `None` if the segment is another shard's.
    report: Option<Report>,
    span: Option<Span>,
    extent: Option<Extent>,
    held: Vec<(usize, Held)>,
    acknowledged: Vec<(Hash, String)>,
}

/// Every shard reads all the seals and receipts, which are small, and so knows how the segments fit
/// together and where each anchor falls. It reads the records and content of its own segments, and
/// reports on those, on the links that lead into them and on the anchors that fall in them. What
/// concerns no segment falls to the first shard.
pub fn audit(store: &Store, options: &Options) -> Result<Report> {
    let (names, root) = (options.only.unwrap_or(&store.names), store.source.path(""));
    // The store's id is the same wherever it is mounted, which its path is not.
    let host = store.head.as_ref().map(|head| head.extent.origin.store.to_string());
    let is_ours = |name| options.shard.has_segment(host.as_deref().unwrap_or_default(), name);

    let mut opening = if options.only.is_none() { store.findings.clone() } else { Vec::new() };
    let newest = names.last().map(|name| store.outline(*name)).transpose()?;
    let newest_findings = newest.iter().flat_map(|newest| &newest.findings);
    let is_unsealed = |found: &Finding| found.kind == Fault::Unsealed;
    let outruns_head = opening.iter().any(is_unsealed) || newest_findings.clone().any(is_unsealed);
    let anchors = anchoring::gather(store, names, options, &mut opening)?;
    opening.retain(|_| options.shard.is_first());
    if newest.as_ref().is_some_and(|newest| !is_ours(newest.name)) {
        // Or a shard that has no segment would pass without a trusted key.
        opening.extend(newest_findings.filter(|found| found.kind == Fault::UnknownKey).cloned());
    }
    let mut report = Report::from(opening).of_check(root.clone(), "head and checkpoints");

    let audit_one = |name: &SegmentName| match is_ours(*name) {
        true => audit_segment(&*store.segment(*name)?, &anchors, options),
        false => place_segment(store, *name, &anchors),
    };
    let mut audits = names.par_iter().map(audit_one).collect::<Result<Vec<_>>>()?;
    for (name, audit) in names.iter().zip(&mut audits) {
        if let Some(of_segment) = audit.report.take() {
            report.merge(of_segment.of_check(root.clone(), name));
        }
    }

    let spans: Vec<_> = audits.iter().filter_map(|audit| audit.span.clone()).collect();
    let mut links =
        store.check_links(options.only.is_none().then_some(&Position::default()), &spans);
    links.retain(|finding| finding.segment.is_some_and(is_ours));
    let mut closing = Report::from(links);
    closing.counts.stores = u64::from(options.shard.is_first());
    let mut log = anchoring::Log { outruns_head, ..Default::default() };
    for (name, audit) in names.iter().zip(&audits) {
        log.add(audit.extent.as_ref(), &audit.held, is_ours(*name));
    }
    anchoring::judge(store, &anchors, &log, options, &mut closing);
    if spans.iter().all(|span| span.start.seq == span.end.seq) {
        closing.findings.push(Finding::new(Fault::Empty, root.clone(), "there are no records"));
    }
    let is_short = |through: &_| names.last().is_none_or(|last| last.day < *through);
    if let Some(through) = options.through.filter(is_short).filter(|_| options.shard.is_first()) {
        let message = format!("nothing here reaches {through}");
        closing.findings.push(Finding::new(Fault::EndsEarly, root.clone(), message));
    }
    report.merge(closing.of_check(root, "links and anchors"));

    let acknowledged: foldhash::HashMap<_, _> =
        audits.into_iter().flat_map(|audit| audit.acknowledged).collect();
    for finding in &mut report.findings {
        finding.acknowledged =
            finding.identity.and_then(|identity| acknowledged.get(&identity).cloned());
    }
    Ok(report)
}

/// What is wrong with one segment, leaving aside its neighbours and all checkpoints but its seal.
pub fn check_alone(segment: &Segment) -> Result<Vec<Finding>> {
    Ok(audit_segment(segment, &[], &Options::default())?.report.unwrap_or_default().findings)
}

pub fn check_excerpt(segment: &Segment, options: &Options) -> Result<Report> {
    let mut report = audit_segment(segment, &[], options)?.report.unwrap_or_default();
    report.counts.records = segment.excerpt.as_ref().map_or(0, |it| it.lines.len() as u64);
    Ok(report)
}

impl SegmentAudit {
    fn new(segment: &Segment, survey: Option<&Survey>, anchors: &[Anchor]) -> Self {
        let unsealed = |seq, chain| Position { seq, chain, ..Position::default() };
        let surveyed = survey.and_then(|found| {
            let end = unsealed(found.end_seq(), *found.leaves.last()?);
            Some(Span {
                name: segment.name,
                start: unsealed(found.first_seq, found.first_prev),
                end,
            })
        });
        Self {
            report: None,
            span: Span::of(segment).or(surveyed),
            held: anchoring::hold(segment, survey, anchors),
            extent: segment.extent().cloned(),
            acknowledged: segment.accounted.acknowledged.clone().into_iter().collect(),
        }
    }
}

/// Finds where another shard's segment lies. Only one that has lost its seal has to be read.
fn place_segment(store: &Store, name: SegmentName, anchors: &[Anchor]) -> Result<SegmentAudit> {
    let outline = store.outline(name)?;
    let survey = match outline.seal {
        Some(_) => None,
        None => Some(store.segment(name)?.survey(None, |_, _, ()| {}, |()| {})?),
    };
    Ok(SegmentAudit::new(&outline, survey.as_ref(), anchors))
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
    let mut survey = None;
    if segment.is_expired() {
        report.counts.expired_records = segment.extent().map_or(0, Extent::records);
    } else {
        survey = Some(check_segment(segment, options, &mut report)?);
    }
    segment.identify(&mut report.findings)?;
    segment.accounted.mark_acknowledged(&mut report.findings);
    Ok(SegmentAudit {
        report: Some(report),
        ..SegmentAudit::new(segment, survey.as_ref(), anchors)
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
