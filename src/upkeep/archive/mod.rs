//! Archives: second copies of closed segments, laid out as a store, and then the only copies.
//!
//! Nothing here remembers what it has done. Each time, it compares the archive with the store and
//! its receipts, and so finishes whatever an earlier command left.

mod changes;
mod place;
mod update;
mod versions;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

pub use self::place::Archive;
use self::update::Update;
use super::Upkeep;
use super::plan::Plan;
use crate::error::{Error, Result};
use crate::format::receipt::Statement;
use crate::format::segment::{SegmentName, archive_label};
use crate::verify::audit::check_alone;
use crate::verify::finding::{Fault, Finding};
use crate::verify::segment::Segment;
use crate::verify::store::Store;

/// Where closed segments go, and how long they stay in the store as well.
pub struct Archiving {
    pub to: Archive,
    pub content_for: Option<Duration>,
    pub local_for: Option<Duration>,
}

/// What the command does to the store itself, which its archives follow.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub plan: &'a Plan,
    /// The plan has not been carried out, and nothing is to be written.
    pub dry_run: bool,
    /// The segment that a dry run would have closed.
    pub closes: Option<SegmentName>,
    pub progress: &'a dyn Fn(SegmentName),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transfer {
    Copy,
    /// Brings an earlier copy up to date, as after an erasure.
    Update,
    MoveContent,
    MoveSegment,
}

#[derive(Debug)]
pub struct Transferred {
    pub segment: SegmentName,
    pub action: Transfer,
    pub archive: String,
}

/// An object that may still hold something erased or expired.
#[derive(Debug, Serialize)]
pub struct Remnant {
    #[serde(skip)]
    pub segment: SegmentName,
    pub object: String,
    pub version: Option<String>,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Archived {
    pub steps: Vec<Transferred>,
    pub remnants: Vec<Remnant>,
    /// Why segments were left as they are.
    pub obstacles: Vec<Finding>,
    /// One for each archive that could not be brought up to date.
    pub failures: Vec<Error>,
}

impl Upkeep {
    pub fn archive_at(&self, given: &Path) -> Result<Archive> {
        Archive::of(&self.writer.files, given)
    }

    /// The addresses of the archives that are on the record, and have not been forgotten.
    pub fn archives(&self) -> Result<Vec<String>> {
        Ok(in_use(&outlines(&self.read()?)?))
    }

    /// Labels a new archive and puts it on the record, so that no erasure overlooks it.
    pub fn start_using(&mut self, archive: &Archive) -> Result<()> {
        if self.archives()?.contains(&archive.address) {
            return Ok(());
        }
        let label = archive_label(self.writer.lock()?.head.extent.origin);
        let listed = archive.listed();
        match archive.is_labelled(&*listed, &label)? {
            true => _ = archive.is_owned(&*listed, &self.writer.files)?,
            false => archive.label(&label)?,
        }
        self.state_use(archive, true)
    }

    /// From now on, erasure and retention leave this archive as it is. Returns its address.
    pub fn forget(&mut self, given: &Path) -> Result<String> {
        let (store, archive) = (self.read()?, Archive::anywhere(&self.writer.files, given)?);
        let (segments, address) = (outlines(&store)?, &archive.address);
        let known = in_use(&segments);
        if !known.contains(address) {
            let others = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(Error::new(format!("{address} is not an archive of this store"))
                .hint(format!("it has {others}")));
        }
        let was_moved_there = |segment: &&Outline| {
            !segment.is_expired()
                && segment.accounted.moved.as_ref().is_some_and(|moved| moved.to == *address)
        };
        for name in segments.iter().filter(was_moved_there).map(|segment| segment.name) {
            // A store that was restored from the archive has the files again.
            let is_here = check_alone(&*store.segment_here(name)?)?
                .iter()
                .all(|finding| finding.acknowledged.is_some() && finding.kind != Fault::OutOfReach);
            if !is_here && !store.segment(name)?.is_lost() {
                return Err(Error::new(format!("{name} was moved to {address}")).hint(
                    "first move it on with `agentaudit rotate --archive ANOTHER`, or if it is gone for good, put that on the record with `agentaudit seal --acknowledge REASON`",
                ));
            }
        }
        self.state_use(&archive, false).map(|()| archive.address)
    }

    /// Carries erasure and retention into every archive, and does what `archiving` asks.
    pub fn update_archives(
        &mut self,
        archiving: Option<&Archiving>,
        occasion: Occasion,
    ) -> Result<Archived> {
        let (segments, mut archived) = (outlines(&self.read()?)?, Archived::default());
        if let Some(archiving) = archiving {
            Update::run(self, &archiving.to, Some(archiving), occasion, &mut archived)?;
        }
        let has_removals = segments.iter().any(|segment| !emptied_files(segment).is_empty())
            || occasion.plan.steps.iter().any(|step| step.statement.is_some());
        for address in in_use(&segments).iter().filter(|_| has_removals) {
            if archiving.is_none_or(|archiving| archiving.to.address != *address) {
                let archive = Archive::anywhere(&self.writer.files, address.as_ref())?;
                Update::run(self, &archive, None, occasion, &mut archived)?;
            }
        }
        Ok(archived)
    }

    fn state_use(&mut self, archive: &Archive, in_use: bool) -> Result<()> {
        let mut store = self.writer.lock()?;
        let statement = Statement::Archive { address: archive.address.clone(), in_use };
        store.state(store.head.extent.name, &statement)
    }
}

type Outline = std::sync::Arc<Segment>;

fn outlines(store: &Store) -> Result<Vec<Outline>> {
    store.names.iter().map(|name| store.outline(*name)).collect()
}

fn in_use(segments: &[Outline]) -> Vec<String> {
    let stated = segments.iter().flat_map(|segment| segment.accounted.archives.clone());
    let latest = BTreeMap::from_iter(stated);
    latest.into_iter().filter_map(|(address, in_use)| in_use.then_some(address)).collect()
}

/// The files that hold records or content, or anything derived from them, in the order of writing.
fn files_of(name: SegmentName) -> [String; 5] {
    [name.compressed_log(), name.log(), name.pack(), name.hints(), name.index(0)]
}

/// The files whose earlier states hold something that is on the record as gone.
fn emptied_files(segment: &Segment) -> Vec<String> {
    let (name, gone) = (segment.name, &segment.accounted);
    match gone.content_expired {
        _ if segment.is_expired() || !gone.erased.is_empty() => files_of(name).into(),
        Some(_) => vec![name.pack(), name.hints()],
        None => Vec::new(),
    }
}
