//! The whole check of a store, or of some of its segments.

use std::ops::AddAssign;
use std::time::Duration;

use chrono::{NaiveDate, Utc};
use rayon::prelude::*;
use serde::Serialize;

use super::anchor::{Anchor, Kept};
use super::finding::{Fault, Finding, Verdict, verdict_of};
use super::segment::{Citation, Segment, signature_finding};
use super::store::{Span, Store};
use super::survey::Survey;
use crate::error::Result;
use crate::format::checkpoint::Checkpoint;
use crate::format::hash::Hash;
use crate::format::note::Signed;
use crate::format::record::{Envelope, Record};
use crate::format::seal::{Extent, Position};
use crate::format::segment::SegmentName;
use crate::time::{self, Time};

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
        add!(recovered_bytes anchors anchored_records local_anchors expired_anchors unrelated_anchors);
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

/// How an anchor fared against the segment in which it falls.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    Yes {
        records: u64,
    },
    No,
    Expired,
    /// The segment is damaged, which is a finding already.
    Unknown,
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
    let anchors = gather_anchors(store, names, options, &mut report.findings)?;
    let audit_one = |name: &SegmentName| audit_segment(&*store.segment(*name)?, &anchors, options);
    let mut audits = names.par_iter().map(audit_one).collect::<Result<Vec<_>>>()?;
    audits.iter_mut().for_each(|audit| report.merge(std::mem::take(&mut audit.report)));

    let spans: Vec<_> = audits.iter().filter_map(|audit| audit.span.clone()).collect();
    report
        .findings
        .extend(store.check_links(options.only.is_none().then_some(&Position::default()), &spans));
    judge_anchors(store, &anchors, &audits, options, &mut report);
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
            .map(|extent| hold_anchors(extent, survey.as_ref(), anchors))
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
        if envelope.body().is_some_and(|body| body.starts_with(br#""kind":"re"#)) {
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

/// The anchors that a trusted key signed, smallest first. The rest become findings.
fn gather_anchors(
    store: &Store,
    names: &[SegmentName],
    options: &Options,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Anchor>> {
    let mut anchors = [&store.local_heads, options.anchors.unwrap_or_default()].concat();
    for (_, file) in store.checkpoints.iter().filter(|(name, _)| names.binary_search(name).is_ok())
    {
        let checkpoint = store.source.read(file)?.and_then(|bytes| Checkpoint::parse(&bytes));
        anchors.push(Anchor {
            path: store.source.path(file),
            kept: Kept::InStore,
            checkpoint,
            made_at: None,
        });
    }
    let own_store = store.head.as_ref().map(|head| head.extent.origin.store);
    let check = |anchor: &Anchor| {
        anchor.checkpoint.as_ref().map(|checkpoint| checkpoint.note.check(&store.trust))
    };
    let mut signatures = anchors.par_iter().map(check).collect::<Vec<_>>().into_iter();
    anchors.retain(|anchor| {
        let Some((signed, checkpoint)) =
            signatures.next().flatten().zip(anchor.checkpoint.as_ref())
        else {
            findings.push(anchor.mismatch("this is not a checkpoint".into()));
            return false;
        };
        // Anchors of a fleet's other stores may well be signed by other keys.
        let concerns_us = match anchor.kept {
            Kept::InStore => true,
            Kept::Locally => false,
            Kept::Elsewhere => {
                Some(checkpoint.origin.store) == own_store || signed == Signed::Forged
            }
        };
        let finding = signature_finding(
            signed,
            Fault::BadSeal,
            checkpoint.note.signer(),
            anchor.path.clone(),
        );
        if let Some(mut finding) = finding.filter(|_| concerns_us) {
            if signed == Signed::Forged {
                finding.identify(None, Hash::of(checkpoint.note.as_str()));
            }
            findings.push(finding);
        }
        signed == Signed::Trusted
    });
    anchors.sort_by_key(|anchor| anchor.checkpoint.as_ref().map(|checkpoint| checkpoint.size));
    Ok(anchors)
}

/// Recomputes the root at the size of each anchor that falls in this segment.
fn hold_anchors(
    extent: &Extent,
    survey: Option<&Survey>,
    anchors: &[Anchor],
) -> Vec<(usize, Held)> {
    let (first, last) = (extent.start.frontier.size(), extent.end.frontier.size());
    let mut tree = extent.start.frontier.clone();
    let hold = |(position, anchor): (usize, &Anchor)| {
        let Checkpoint { origin, size, root, .. } = *anchor.checkpoint.as_ref()?;
        if origin != extent.origin || !(first..=last).contains(&size) {
            return None;
        }
        let actual = match survey {
            _ if size == last => extent.end.frontier.root(),
            _ if size == first => extent.start.frontier.root(),
            None => return Some((position, Held::Expired)),
            Some(survey) if !survey.unsound.is_empty() => return Some((position, Held::Unknown)),
            Some(survey) => {
                tree.extend(
                    &survey.leaves[(tree.size() - first) as usize..(size - first) as usize],
                );
                tree.root()
            }
        };
        let records = extent.start.tree_start() + size;
        Some((position, if actual == root { Held::Yes { records } } else { Held::No }))
    };
    anchors.iter().enumerate().filter_map(hold).collect()
}

fn judge_anchors(
    store: &Store,
    anchors: &[Anchor],
    audits: &[SegmentAudit],
    options: &Options,
    report: &mut Report,
) {
    let held: foldhash::HashMap<_, _> =
        audits.iter().flat_map(|audit| audit.held.iter().copied()).collect();
    let extents = || audits.iter().filter_map(|audit| audit.extent.as_ref());
    let outruns_head = report.findings.iter().any(|finding| finding.kind == Fault::Unsealed);
    let (mut related, mut newest): (bool, Option<Time>) = (false, None);
    for (position, anchor) in anchors.iter().enumerate() {
        let Some(Checkpoint { origin, size, .. }) = anchor.checkpoint else { continue };
        let (external, counts) = (anchor.kept == Kept::Elsewhere, &mut report.counts);
        let signed = extents()
            .filter(|extent| extent.origin == origin)
            .map(|extent| extent.end.frontier.size())
            .max();
        // Without `head` there is no telling which store this was, so every anchor counts.
        let same_store =
            store.head.as_ref().is_none_or(|head| head.extent.origin.store == origin.store);
        match held.get(&position) {
            Some(Held::Yes { records }) if external => {
                counts.anchors += 1;
                counts.anchored_records = counts.anchored_records.max(*records);
            }
            Some(Held::Yes { .. }) => {
                counts.local_anchors += u64::from(anchor.kept == Kept::Locally)
            }
            Some(Held::Expired) => counts.expired_anchors += 1,
            Some(Held::Unknown) => {}
            Some(Held::No) => report.findings.push(anchor.mismatch(format!(
                "the log's first {size} records are no longer those that this checkpoint signed"
            ))),
            // It falls in a gap between segments, which is a finding already.
            None if options.only.is_none() && signed >= Some(size) => {}
            // A backup copies `head` first, and may hold checkpoints from after that.
            None if anchor.kept == Kept::InStore && outruns_head => {}
            None if anchor.kept == Kept::InStore || (options.only.is_none() && same_store) => {
                let message = format!(
                    "this checkpoint signed {size} records, but the store's seals reach only {}",
                    signed.unwrap_or(0)
                );
                report.findings.push(anchor.mismatch(message));
            }
            None => {
                counts.unrelated_anchors += u64::from(external);
                continue;
            }
        }
        related |= external;
        newest = newest.max(anchor.made_at.filter(|_| external));
    }

    let root = store.source.path("");
    let age = newest.map(|made_at| (Utc::now() - made_at).to_std().unwrap_or_default());
    if options.anchors.is_some() && !related {
        let (fault, message) = match report.counts.unrelated_anchors {
            0 => (Fault::NoAnchor, "no anchor was found that a trusted key signed"),
            _ if options.only.is_some() => (Fault::NoAnchor, "no anchor falls in these segments"),
            _ => (
                Fault::AnchorMismatch,
                "all the anchors are of other stores: this one may have replaced theirs",
            ),
        };
        report.findings.push(Finding::new(fault, root, message));
    } else if let Some(made_at) =
        newest.filter(|_| options.max_age.is_some() && age > options.max_age)
    {
        let message =
            format!("the newest anchor is from {}, which is too long ago", time::rfc3339(made_at));
        report.findings.push(Finding::new(Fault::StaleAnchor, root, message));
    }
}
