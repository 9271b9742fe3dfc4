//! What is done to a store after recording: sealing, compressing, archiving, expiring and erasing.

pub mod anchors;
pub mod archive;
pub mod erase;
pub mod matches;
pub mod plan;
mod reach;
mod rewrite;
pub mod rotate;
pub mod seal;
pub mod target;

use std::fs::File;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::format::note::Verifier;
use crate::format::seal::Seal;
use crate::format::segment::{HEAD, SEALS};
use crate::store::writer::Writer;
use crate::verify::source::Source;
use crate::verify::store::{Store, is_archive};

/// A store, with the key that records into it.
pub struct Upkeep {
    pub writer: Writer,
    trust: Arc<[Verifier]>,
}

impl Upkeep {
    /// `trust` has the keys that the store was recorded with before this one.
    pub fn new(writer: Writer, trust: &[Verifier]) -> Result<Self> {
        let own = writer.signer.verifier();
        let head = writer.files.source.read(HEAD)?.and_then(|bytes| Seal::parse(&bytes));
        if is_archive(&writer.files.source, head.as_ref())? {
            return Err(Error::new(format!("{} is an archive", writer.files.source.root().display()))
                .hint("run this on the store that it came from; if that is lost, delete the file `archive` to make this the store"));
        }
        // Going on would start a new tree, which only `record` should do.
        if let Some(signer) = head
            .as_ref()
            .map(|head| head.checkpoint.note.signer())
            .filter(|signer| *signer != own.id())
        {
            return Err(Error::new(format!("this store is recorded with the key {signer}, and yours is {}", own.id()))
                .hint("run this as the user who records, or name that key's file in $AGENTAUDIT_SIGNING_KEY_FILE"));
        }
        Ok(Self { trust: writer.trusting(trust), writer })
    }

    /// Keeps any other `rotate` or `erase` waiting until the result is dropped. Recorders go on.
    pub fn exclude_others(&self) -> Result<File> {
        self.writer.files.lock(SEALS)
    }

    fn read(&self) -> Result<Store> {
        self.writer.files.read(self.trust.clone())
    }
}
