//! A folder or a bucket prefix, as an archive writes to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, IoContext, Result};
use crate::format::segment::{ARCHIVE, INDEX, LOGS, SEALS, SegmentName};
use crate::location::Location;
use crate::remote::bucket::Bucket;
use crate::store::files::Files;
use crate::verify::log::blocks;
use crate::verify::source::{Blob, Source};

pub struct Archive {
    /// As receipts name it.
    pub address: String,
    place: Place,
}

enum Place {
    Folder(Files),
    Bucket(Bucket),
}

impl Archive {
    /// Contacts nothing.
    pub(super) fn of(store: &Files, given: &Path) -> Result<Self> {
        if let Location::Bucket(bucket) = Location::parse(given)? {
            return Ok(Self { address: bucket.url(""), place: Place::Bucket(bucket) });
        }
        let root = PathBuf::from_iter(&std::path::absolute(given).cannot("find", given)?);
        let real = |path: &Path| path.ancestors().find_map(|path| path.canonicalize().ok());
        if real(&root).zip(real(store.source.root())).is_some_and(|(a, b)| a.starts_with(b)) {
            return Err(Error::new(format!("{} is in the store itself", given.display()))
                .hint("name a folder on another disk, or s3://BUCKET/PREFIX"));
        }
        let address = root.to_str().map(String::from).ok_or_else(|| {
            Error::new(format!("{} is not valid UTF-8", root.display())).hint("rename the folder")
        })?;
        Ok(Self { address, place: Place::Folder(store.at(&root)) })
    }

    pub(super) fn bucket(&self) -> Option<&Bucket> {
        match &self.place {
            Place::Bucket(bucket) => Some(bucket),
            Place::Folder(_) => None,
        }
    }

    /// For going through all of it. It need not show what is written after its first use.
    pub(super) fn listed(&self) -> Arc<dyn Source> {
        match &self.place {
            Place::Folder(files) => Arc::new(files.source.clone()),
            Place::Bucket(bucket) => Arc::new(bucket.join("")),
        }
    }

    /// For reading back what has been written.
    pub(super) fn live(&self) -> Arc<dyn Source> {
        self.bucket().map_or_else(|| self.listed(), |bucket| Arc::new(bucket.unlisted()))
    }

    /// Whether it has this label, as opposed to none. Anything else there is an error.
    pub(super) fn is_labelled(&self, listed: &dyn Source, label: &str) -> Result<bool> {
        let taken = |by: &str| {
            Err(Error::new(format!("{} holds {by}", self.address))
                .hint("give each store a folder or prefix of its own for its archive"))
        };
        match listed.read(ARCHIVE)? {
            Some(found) if found == label.as_bytes() => Ok(true),
            Some(_) => taken("the archive of another store"),
            None if Location::parse(&self.address)?.stores().is_ok() => taken("a store already"),
            None => Ok(false),
        }
    }

    pub(super) fn label(&self, label: &str) -> Result<()> {
        match &self.place {
            Place::Bucket(bucket) => bucket.create(ARCHIVE, label.as_bytes()).map(drop),
            Place::Folder(files) => {
                files.create_root()?;
                files.replace(ARCHIVE, label.as_bytes())
            }
        }
    }

    /// The file appears whole and durably, or stays as it was.
    pub(super) fn put(&self, name: &str, blob: &dyn Blob) -> Result<()> {
        let files = match &self.place {
            Place::Bucket(bucket) => return bucket.put(name, blob),
            Place::Folder(files) => files,
        };
        let staged = files.stage(name)?;
        files.write(&staged, 0, &[])?;
        for block in blocks(0..blob.size()) {
            files.write(&staged, block.start, &blob.read(block)?)?;
        }
        files.sync(&staged)?;
        files.publish(name)
    }

    pub(super) fn remove(&self, segment: SegmentName, name: &str) -> Result<()> {
        match &self.place {
            Place::Bucket(bucket) => bucket.delete(name),
            Place::Folder(files) if name == segment.pack() => files.remove(&segment.snapshots()),
            Place::Folder(files) => files.remove(name),
        }
    }

    /// Removes what an interrupted `put` left of this file.
    pub(super) fn sweep(&self, name: &str) -> Result<()> {
        match &self.place {
            Place::Folder(files) => files.unstage(name),
            Place::Bucket(_) => Ok(()),
        }
    }

    /// Makes durable whatever an interrupted command left of this segment.
    pub(super) fn settle(&self, segment: SegmentName) -> Result<()> {
        let Place::Folder(files) = &self.place else { return Ok(()) };
        let folders = ["", LOGS, SEALS, INDEX, &segment.snapshots()];
        let mut present = folders.into_iter().filter(|folder| files.source.path(folder).is_dir());
        present.try_for_each(|folder| files.sync(folder))
    }
}
