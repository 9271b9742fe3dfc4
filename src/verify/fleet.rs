//! The check of several stores that share their anchors.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::anchor::Anchor;
use super::audit::{Options, Report, audit};
use super::finding::{Fault, Finding};
use super::segment::signature_finding;
use super::store::Store;
use crate::error::Result;
use crate::format::checkpoint::Checkpoint;
use crate::format::note::{Signed, Verifier};
use crate::format::segment::SegmentName;

pub struct Member {
    pub store: Store,
    /// The segments to check, if not all.
    pub only: Option<Vec<SegmentName>>,
}

pub struct Fleet {
    pub members: Vec<Member>,
    pub trust: Arc<[Verifier]>,
    /// Whether these are meant to be all the stores there are, as those in a folder are.
    pub is_whole: bool,
}

/// Anchors by the id of their store. `None` has the files that hold no checkpoint.
type ByStore = BTreeMap<Option<u64>, Vec<Anchor>>;

impl Fleet {
    pub fn audit(&self, options: &Options) -> Result<Report> {
        let Some(anchors) = options.anchors.filter(|_| self.is_whole || self.members.len() > 1)
        else {
            return self.audit_each(options, |_| None);
        };
        let mut by_store = ByStore::new();
        for anchor in anchors {
            let id = anchor.checkpoint.as_ref().map(|checkpoint| checkpoint.origin.store);
            by_store.entry(id).or_default().push(anchor.clone());
        }
        let ids: Vec<_> =
            self.members.par_iter().map(|it| store_ids(&it.store)).collect::<Result<_>>()?;
        let claimed = BTreeSet::from_iter(ids.iter().flatten().map(|id| Some(*id)));
        let unclaimed = Vec::from_iter(by_store.iter().filter(|(id, _)| !claimed.contains(id)));

        // Each store gets only its own, or the work would grow with the square of the fleet.
        let mut report = self.audit_each(options, |position| {
            let own = ids[position].iter().filter_map(|id| by_store.get(&Some(*id)));
            let mut own = Vec::from_iter(own.flatten().cloned());
            if own.is_empty() && !self.is_whole {
                // It may have replaced the store that one of these is of.
                let of_stores = unclaimed.iter().filter(|(id, _)| id.is_some());
                own.extend(of_stores.filter_map(|(_, anchors)| anchors.last().cloned()));
            }
            Some(own)
        })?;
        if options.shard.is_first() {
            let findings = unclaimed.par_iter().flat_map(|(_, anchors)| self.judge(anchors));
            let found = Report::from(findings.collect::<Vec<_>>());
            report.merge(found.of_check("anchors".into(), "each has its store"));
        }
        Ok(report)
    }

    fn audit_each(
        &self,
        options: &Options,
        own_anchors: impl Fn(usize) -> Option<Vec<Anchor>> + Sync,
    ) -> Result<Report> {
        let audit_one = |(position, member): (usize, &Member)| {
            let own = own_anchors(position);
            let (only, anchors) = (member.only.as_deref(), own.as_deref().or(options.anchors));
            audit(&member.store, &Options { only, anchors, ..*options })
        };
        let parts: Vec<_> =
            self.members.par_iter().enumerate().map(audit_one).collect::<Result<_>>()?;
        let mut report = Report::default();
        parts.into_iter().for_each(|part| report.merge(part));
        Ok(report)
    }

    /// What it means that no store here is the one that these anchors are of.
    fn judge(&self, anchors: &[Anchor]) -> Vec<Finding> {
        let (mut findings, mut signed) = (Vec::new(), Vec::new());
        for anchor in anchors {
            let Some(checkpoint) = &anchor.checkpoint else {
                findings.push(anchor.mismatch("this is not a checkpoint".into()));
                continue;
            };
            let (note, path) = (&checkpoint.note, anchor.path.clone());
            match note.check(&self.trust) {
                forged @ Signed::Forged => {
                    findings.extend(signature_finding(forged, Fault::BadSeal, note.signer(), path));
                }
                signature => signed.push((signature == Signed::Trusted, anchor, checkpoint)),
            }
        }
        let newest = signed
            .into_iter()
            .max_by_key(|(trusted, anchor, it)| (*trusted, anchor.made_at, it.size));
        if let Some((trusted, anchor, checkpoint)) = newest.filter(|_| self.is_whole) {
            let Checkpoint { origin, size, note, .. } = checkpoint;
            // A list of keys that was gathered from the surviving hosts would lack this one's.
            let (fault, doubt) = match trusted {
                true => (Fault::MissingStore, ""),
                false => (Fault::UnknownKey, ", which is not a trusted key,"),
            };
            let message = format!(
                "{}{doubt} signed {size} records of {origin}, and that store is not here",
                note.signer()
            );
            findings.push(Finding::new(fault, anchor.path.clone(), message));
        }
        findings
    }
}

/// The ids that the store's seals give it: one, unless it was tampered with or lost its `head`.
fn store_ids(store: &Store) -> Result<BTreeSet<u64>> {
    let id = |name: &SegmentName| Ok(store.outline(*name)?.extent().map(|it| it.origin.store));
    store.names.par_iter().map(id).filter_map(Result::transpose).collect()
}
