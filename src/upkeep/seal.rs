//! Keeps checkpoints, and puts investigated damage on the record.

use std::collections::BTreeMap;

use super::Upkeep;
use crate::error::{Error, Result};
use crate::evidence::Evidence;
use crate::format::checkpoint::Checkpoint;
use crate::format::receipt::Statement;
use crate::format::segment::SegmentName;
use crate::verify::anchor::Anchor;
use crate::verify::audit::{Options, audit};
use crate::verify::finding::{Finding, Verdict};
use crate::verify::store::Store;

pub enum Sealed {
    Checkpoint(Checkpoint),
    Refused(Vec<Finding>),
}

impl Upkeep {
    /// Checks the segments that the last kept checkpoint did not finish, and keeps a new one.
    pub fn seal(&mut self, progress: &(dyn Fn(u64) + Sync)) -> Result<Sealed> {
        self.writer.lock()?.tidy()?;
        let store = self.read()?;
        let no_records = || {
            Error::new("there are no records under this key to seal")
                .hint("add some with `agentaudit record`")
        };
        let head =
            store.head.clone().filter(|head| head.checkpoint.size > 0).ok_or_else(no_records)?;
        let unsealed = unsealed_segments(&store)?;
        let only = (unsealed.len() < store.names.len()).then_some(&unsealed[..]);
        let mut findings =
            audit(&store, &Options { only, progress: Some(progress), ..Options::default() })?
                .findings;
        findings.retain(|finding| finding.verdict() == Verdict::Tampered);
        if !findings.is_empty() {
            return Ok(Sealed::Refused(findings));
        }
        let store = self.writer.lock()?;
        // A recorder may have died between renaming `head` and making that durable.
        store.writer.files.sync("")?;
        let file = head.extent.name.checkpoint(head.extent.end.seq);
        store.writer.files.replace(&file, head.checkpoint.note.as_str().as_bytes())?;
        Ok(Sealed::Checkpoint(head.checkpoint))
    }

    /// Names all the damage that stands in the store now, and returns it.
    pub fn acknowledge(
        &mut self,
        reason: &str,
        anchors: Option<&[Anchor]>,
    ) -> Result<Vec<Finding>> {
        let damage = |upkeep: &Self| -> Result<Vec<Finding>> {
            let mut findings =
                audit(&upkeep.read()?, &Options { anchors, ..Options::default() })?.findings;
            findings.retain(|finding| finding.identity.is_some() && finding.acknowledged.is_none());
            Ok(findings)
        };
        drop(self.writer.lock()?);
        if damage(self)?.is_empty() {
            return Ok(Vec::new());
        }
        // Damage is named by its segment's bytes, which must therefore stop changing.
        self.writer.lock()?.close()?;
        let mut findings = damage(self)?;
        let (mut store, mut by_segment) = (self.writer.lock()?, BTreeMap::<_, Vec<_>>::new());
        for finding in &mut findings {
            by_segment
                .entry(finding.segment.unwrap_or(store.head.extent.name))
                .or_default()
                .extend(finding.identity);
            finding.acknowledged = Some(reason.into());
        }
        for (segment, damage) in by_segment {
            store.state(segment, &Statement::Acknowledgement { reason: reason.into(), damage })?;
        }
        // What this writer came across on the way is now on the record too.
        store.writer.warnings.iter_mut().for_each(|warning| warning.is_finding = false);
        Ok(findings)
    }

    /// The proof that `new` extends the checkpoint in `old`, as a witness takes it.
    pub fn extension(&self, old: &Anchor, new: &Checkpoint) -> Result<String> {
        let evidence = Evidence::new(vec![self.read()?])?;
        let same_tree = old.checkpoint.as_ref().filter(|old| old.origin == new.origin);
        same_tree.and_then(|old| Some(new.extension_of(old.size, &evidence.consistency(old, new)?))).ok_or_else(|| {
            Error::new(format!("cannot prove that the log extends {}", old.path.display()))
                .hint("`agentaudit verify --anchor FILE` says whether it is of another tree, expired, or contradicted")
        })
    }
}

/// The segments of the newest tree, from the one in which the last checkpoint was kept.
fn unsealed_segments(store: &Store) -> Result<Vec<SegmentName>> {
    let since = store.checkpoints.last().map(|(name, _)| *name);
    let origin = store.head.as_ref().map(|head| head.extent.origin);
    let mut names = Vec::new();
    for name in store.names.iter().rev() {
        if store.segment(*name)?.extent().is_some_and(|extent| Some(extent.origin) != origin) {
            break;
        }
        names.insert(0, *name);
        if Some(*name) <= since {
            break;
        }
    }
    Ok(names)
}
