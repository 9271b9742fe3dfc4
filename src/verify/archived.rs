//! Follows a segment's receipt to the archive that its files were moved to.

use std::sync::{Arc, Mutex};

use super::finding::{Fault, Finding};
use super::segment::Segment;
use super::source::Source;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::segment::{ARCHIVE, archive_label};

pub const HOW_TO_REACH: &str = "mount the archive, or set the AWS_ variables that reach it, and run this again; if it is gone for good, `agentaudit seal --acknowledge REASON` puts that on the record";

/// Gives the files at an address that a receipt names.
pub type Opener = fn(&str) -> Result<Arc<dyn Source>>;

/// The files, or why they cannot be read.
type Reached = Result<Arc<dyn Source>, String>;

/// Each archive is tried once, and only when something is wanted from it.
#[derive(Default)]
pub struct Archives {
    opener: Option<Opener>,
    tried: Mutex<foldhash::HashMap<String, Reached>>,
}

impl Archives {
    pub fn through(opener: Opener) -> Self {
        Self { opener: Some(opener), ..Self::default() }
    }

    /// Adds the files that were moved. If the archive is out of reach, the segment says so.
    pub(super) fn complete(&self, segment: &mut Segment) -> Result<()> {
        let Some((log, pack)) = segment.moved_away() else { return Ok(()) };
        match self.holding(segment) {
            Ok(archive) => {
                segment.open_in(&*archive, log, pack)?;
                segment.note_loss();
            }
            Err(reason) => segment.out_of_reach = segment.unreached(&reason),
        }
        Ok(())
    }

    /// The archive to which this segment was moved.
    pub fn holding(&self, segment: &Segment) -> Reached {
        let moved = segment.accounted.moved.as_ref().filter(|moved| moved.trusted);
        // Only a trusted key may send a reader anywhere.
        let (moved, extent) = moved.zip(segment.extent()).ok_or("no trusted key says so")?;
        let reach = || {
            let opener = self.opener.ok_or("that is not read from here")?;
            let archive = opener(&moved.to).map_err(|error| error.to_string())?;
            match archive.read(ARCHIVE) {
                Ok(label) if label == Some(archive_label(extent.origin).into()) => Ok(archive),
                Ok(_) => Err("this store's archive is not there".into()),
                Err(error) => Err(format!("that is out of reach ({error})")),
            }
        };
        let mut tried = self.tried.lock().expect("no reader panics");
        tried.entry(moved.to.clone()).or_insert_with(reach).clone()
    }
}

impl Segment {
    /// Whether files that were moved cannot be read, and it is on the record that they are gone.
    pub fn is_lost(&self) -> bool {
        self.out_of_reach.as_ref().is_some_and(|finding| self.accounted.acknowledges(finding))
    }

    /// Files whose loss is on the record are not missing anew from each later archive.
    pub(super) fn note_loss(&mut self) {
        let finding = self.unreached("that archive was lost");
        self.out_of_reach = finding.filter(|finding| self.accounted.acknowledges(finding));
    }

    /// Whether the log, and whether the pack, is to be had only from an archive, if either is.
    fn moved_away(&self) -> Option<(bool, bool)> {
        let log = self.accounted.moved.as_ref()?.records_too && self.log.is_none();
        let pack = self.pack.is_none() && self.accounted.content_expired.is_none();
        (!self.is_expired() && (log || pack)).then_some((log, pack))
    }

    fn unreached(&self, reason: &str) -> Option<Finding> {
        let ((log, _), to) = (self.moved_away()?, &self.accounted.moved.as_ref()?.to);
        let what = if log { "this segment" } else { "this segment's content" };
        let message = format!("{what} was moved to {to}, but {reason}");
        let mut finding = self.log_finding(Fault::OutOfReach, message);
        let files = if log { "log" } else { "pack" };
        let moved = format!("{} {} {files} {to}", self.name, self.extent()?.end.chain);
        finding.identify(Some(self.name), Hash::of(moved));
        Some(finding)
    }
}
