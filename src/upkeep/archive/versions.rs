//! In a bucket that keeps versions, overwriting or deleting an object removes nothing yet.

use super::update::Update;
use super::{emptied_files, files_of};
use crate::error::Result;
use crate::format::segment::SegmentName;

impl Update<'_> {
    /// Deletes the versions that may hold what is gone, and names those that it cannot.
    pub(super) fn delete_old_versions(&mut self) -> Result<()> {
        let Some(bucket) = self.archive.bucket() else { return Ok(()) };
        let mut emptied = foldhash::HashMap::default();
        for name in &self.store.names {
            let files = emptied_files(&*self.store.outline(*name)?);
            emptied.extend(files.into_iter().map(|file| (file, *name)));
        }
        // What a dry run would replace or delete is not old yet.
        let steps = self.occasion.plan.steps.iter().filter(|_| self.occasion.dry_run);
        let planned = steps.filter(|step| step.action.removes()).map(|step| step.segment);
        let planned = foldhash::HashMap::from_iter(
            planned.flat_map(|name| files_of(name).map(|file| (file, name))),
        );
        if emptied.is_empty() && planned.is_empty() {
            return Ok(());
        }
        for version in bucket.versions()?.into_iter().flatten() {
            let old = emptied.get(&version.name).filter(|_| !version.is_latest);
            let Some(&segment) = old.or(planned.get(&version.name)) else { continue };
            let reason = match bucket.lock_on(&version)? {
                None if self.occasion.dry_run => None,
                None if self.may_lose_versions(segment)? => {
                    bucket.delete_version(&version).err().map(|refused| refused.to_string())
                }
                None => Some("it may be the last sound copy of its segment".into()),
                locked => locked,
            };
            if let Some(reason) = reason {
                self.leave(segment, &version.name, Some(version.id), reason);
            }
        }
        Ok(())
    }

    fn may_lose_versions(&mut self, segment: SegmentName) -> Result<bool> {
        let is_partial = self.archive.live().open(&segment.seal())?.is_none();
        let may =
            self.squared.contains(&segment) && (is_partial || self.verifies_there(segment)?);
        if !may {
            self.squared.remove(&segment);
        }
        Ok(may)
    }
}
