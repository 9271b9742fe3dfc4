//! Checks that the log extends each anchor.

use chrono::Utc;
use rayon::prelude::*;

use super::anchor::{Anchor, Kept};
use super::audit::{Options, Report};
use super::finding::{Fault, Finding};
use super::segment::signature_finding;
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

/// Recomputes the root at the size of each anchor that falls in this segment.
pub fn hold(extent: &Extent, survey: Option<&Survey>, anchors: &[Anchor]) -> Vec<(usize, Held)> {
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

/// Counts the anchors that hold, by their position in `held`, and reports those that do not.
pub fn judge(
    store: &Store,
    anchors: &[Anchor],
    held: &foldhash::HashMap<usize, Held>,
    extents: &[&Extent],
    options: &Options,
    report: &mut Report,
) {
    let outruns_head = report.findings.iter().any(|finding| finding.kind == Fault::Unsealed);
    let (mut related, mut newest): (bool, Option<Time>) = (false, None);
    for (position, anchor) in anchors.iter().enumerate() {
        let Some(Checkpoint { origin, size, .. }) = anchor.checkpoint else { continue };
        let (external, counts) = (anchor.kept == Kept::Elsewhere, &mut report.counts);
        let signed = extents
            .iter()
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
