//! Follows a segment's receipt to the archive that its files were moved to.

use std::sync::{Arc, Mutex};

use super::finding::{Fault, Finding};
use super::segment::Segment;
use super::source::Source;
use crate::error::Result;
use crate::format::segment::{ARCHIVE, archive_label};

pub const HOW_TO_REACH: &str =
    "mount the archive, or set the AWS_ variables that reach it, and run this again";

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
        let Some(moved) = segment.accounted.moved.clone() else { return Ok(()) };
        let log = moved.records_too && segment.log.is_none();
        let pack = segment.pack.is_none() && segment.accounted.content_expired.is_none();
        if segment.is_expired() || !(log || pack) {
            return Ok(());
        }
        match self.holding(segment) {
            Ok(archive) => segment.open_in(&*archive, log, pack),
            Err(reason) => {
                let what = if log { "this segment" } else { "this segment's content" };
                let message = format!("{what} was moved to {}, but {reason}", moved.to);
                segment.out_of_reach = Some(Finding {
                    segment: Some(segment.name),
                    ..segment.log_finding(Fault::OutOfReach, message)
                });
                Ok(())
            }
        }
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
