//! Checks that the log extends each anchor.

use chrono::Utc;
use rayon::prelude::*;

use super::anchor::{Anchor, Kept};
use super::audit::{Options, Report};
use super::finding::{Fault, Finding};
use super::segment::{Segment, signature_finding};
use super::store::Store;
use super::survey::Survey;
use crate::error::Result;
use crate::format::checkpoint::Checkpoint;
use crate::format::hash::Hash;
use crate::format::note::Signed;
use crate::format::seal::Extent;
use crate::format::segment::SegmentName;
use crate::time::{self, Time};

/// How an anchor fared against the segment in which it falls.
#[derive(Clone, Copy, PartialEq)]
pub enum Held {
    Yes {
        records: u64,
    },
    No,
    Expired,
    /// The segment is damaged, which is a finding already.
    Unknown,
}

/// What the segments say about the anchors.
#[derive(Default)]
pub struct Log<'a> {
    /// Each with whether it is this shard's.
    pub extents: Vec<(&'a Extent, bool)>,
    /// By the anchor's position, likewise. One that lies between two segments goes with the later.
    pub held: foldhash::HashMap<usize, (Held, bool)>,
    /// Whether the files go on beyond `head`.
    pub outruns_head: bool,
}

impl<'a> Log<'a> {
    pub fn add(&mut self, extent: Option<&'a Extent>, held: &[(usize, Held)], is_ours: bool) {
        self.extents.extend(extent.map(|extent| (extent, is_ours)));
        self.held.extend(held.iter().map(|(position, held)| (*position, (*held, is_ours))));
    }
}

/// The anchors that a trusted key signed, smallest first. The rest become findings.
pub fn gather(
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

/// Recomputes the root at the size of each anchor that falls in this segment. Without a survey,
/// one inside it is taken to hold: the shard that reads the segment reports it if it does not.
pub fn hold(segment: &Segment, survey: Option<&Survey>, anchors: &[Anchor]) -> Vec<(usize, Held)> {
    let Some(extent) = segment.extent() else { return Vec::new() };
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
            None if segment.is_expired() => return Some((position, Held::Expired)),
            None => root,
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

/// Counts the anchors that hold, and reports those that do not.
pub fn judge(store: &Store, anchors: &[Anchor], log: &Log, options: &Options, report: &mut Report) {
    let (mut related, mut newest, mut anchored): (bool, Option<Time>, u64) = (false, None, 0);
    let (mut others_share, mut is_outrun, mut beyond) = (Report::default(), false, 0);
    for (position, anchor) in anchors.iter().enumerate() {
        let Some(Checkpoint { origin, size, .. }) = anchor.checkpoint else { continue };
        let held = log.held.get(&position);
        let is_ours = held.map_or(options.shard.is_first(), |(_, is_ours)| *is_ours);
        let report = if is_ours { &mut *report } else { &mut others_share };
        let (external, counts) = (anchor.kept == Kept::Elsewhere, &mut report.counts);
        let of_tree = log.extents.iter().filter(|(extent, _)| extent.origin == origin);
        let signed = || of_tree.clone().map(|(extent, _)| extent.end.frontier.size()).max();
        // Without `head` there is no telling which store this was, so every anchor counts.
        let same_store =
            store.head.as_ref().is_none_or(|head| head.extent.origin.store == origin.store);
        match held.map(|(held, _)| held) {
            Some(Held::Yes { records }) if external => {
                counts.anchors += 1;
                anchored = anchored.max(*records);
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
            None if options.only.is_none() && signed() >= Some(size) => {}
            // A backup copies `head` first, and may hold checkpoints from after that.
            None if anchor.kept == Kept::InStore && log.outruns_head => {}
            None if external && store.is_archive && options.only.is_none() && same_store => {
                // The label is unsigned, so it excuses only anchors from after the day asked for.
                let last_day = options.through.zip(anchor.made_at);
                is_outrun |= last_day.is_none_or(|(day, made_at)| made_at.date_naive() <= day);
                beyond += 1;
            }
            None if anchor.kept == Kept::InStore || (options.only.is_none() && same_store) => {
                let message = format!(
                    "this checkpoint signed {size} records, but the store's seals reach only {}",
                    signed().unwrap_or(0)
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
    let ours = log.extents.iter().filter(|(_, is_ours)| *is_ours);
    report.counts.anchored_records =
        ours.map(|(extent, _)| anchored.min(extent.end.seq).saturating_sub(extent.start.seq)).sum();
    if !options.shard.is_first() {
        return;
    }

    let root = store.source.path("");
    // An archive is always behind its store, so only the user can say how far it should reach.
    if is_outrun {
        let message = "anchors show records after this archive's last, which should be in the store that it came from";
        report.findings.push(Finding::new(Fault::EndsEarly, root.clone(), message));
    } else if beyond > 0 {
        let lie = if beyond == 1 { "anchor lies" } else { "anchors lie" };
        report.notes.push(format!(
            "{} is an archive, and {beyond} later {lie} beyond its end. Verify the store that it came from too.",
            root.display()
        ));
    }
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
