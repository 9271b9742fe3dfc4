//! How much of a store no anchor covers yet.

use chrono::TimeDelta;

use super::Options;
use super::alert::{Alert, Cause};
use super::period::Period;
use crate::error::Result;
use crate::format::note::Signed;
use crate::time::Time;
use crate::verify::anchor::Anchor;
use crate::verify::store::Store;

/// A daily seal may run an hour late.
const MAX_UNANCHORED: TimeDelta = TimeDelta::hours(25);

/// The records past a store's newest anchor. Their signed times say how long it is overdue, so an
/// idle store needs no new anchor and a copied one is not misjudged by its files' dates.
pub struct Unanchored {
    from_seq: u64,
    oldest: Option<Time>,
}

impl Unanchored {
    /// `None` if anchors are not in use, or if it is not the present that is being checked.
    pub fn of(store: &Store, period: &Period, options: &Options) -> Result<Option<Self>> {
        let kept = last_sealed(store)?;
        let anchors = options.anchors.or(kept.as_ref().map(std::slice::from_ref));
        let anchors = anchors.filter(|_| period.until.is_none() && period.run.is_none());
        Ok(anchors.map(|anchors| Self { from_seq: anchored_up_to(store, anchors), oldest: None }))
    }

    pub fn meet(&mut self, seq: u64, at: Time) {
        self.oldest = self.oldest.or((seq >= self.from_seq).then_some(at));
    }

    pub fn alert(self, store: &Store, options: &Options) -> Option<Alert> {
        let (head, limit) =
            (store.head.as_ref()?, options.max_unanchored.unwrap_or(MAX_UNANCHORED));
        let records = head.extent.end.seq.checked_sub(self.from_seq).filter(|count| *count > 0)?;
        // In a fleet, a store may have been idle for all the days that were read.
        let oldest = self.oldest.unwrap_or(head.extent.signed_at);
        let cause = Cause::AnchorOverdue {
            store: store.source.path(""),
            external: options.anchors.is_some(),
            records,
            oldest,
            limit_seconds: limit.num_seconds(),
        };
        (options.now - oldest > limit).then_some(Alert { agent: None, cause })
    }
}

/// The `seq` of the first record that none of the anchors covers.
pub fn anchored_up_to(store: &Store, anchors: &[Anchor]) -> u64 {
    let Some(head) = &store.head else { return 0 };
    let checkpoints = anchors.iter().filter_map(|anchor| anchor.checkpoint.as_ref());
    let mut ours = Vec::from_iter(checkpoints.filter(|it| it.origin == head.checkpoint.origin));
    ours.sort_by_key(|checkpoint| checkpoint.size);
    let newest = ours.iter().rfind(|it| it.note.check(&store.trust) == Signed::Trusted);
    // What an earlier key wrote can no longer be sealed.
    head.extent.end.tree_start() + newest.map_or(0, |checkpoint| checkpoint.size)
}

/// The newest checkpoint that `seal` kept in the store, if it was ever run.
pub fn last_sealed(store: &Store) -> Result<Option<Anchor>> {
    let Some((_, file)) = store.checkpoints.last() else { return Ok(None) };
    store.source.open(file)?.map(|blob| Anchor::of(store.source.path(file), &*blob)).transpose()
}
