//! A folder or a bucket prefix, as an archive writes to it.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, IoContext, Result};
use crate::format::hash::Hash;
use crate::format::segment::{ARCHIVE, HEAD, INDEX, LOGS, OWNER, SEALS, SNAPSHOTS, SegmentName};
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
        let archive = Self::anywhere(store, given)?;
        let real = |path: &Path| path.ancestors().find_map(|path| path.canonicalize().ok());
        if let Place::Folder(files) = &archive.place
            && let Some((ours, its)) = real(store.source.root()).zip(real(files.source.root()))
            && its.starts_with(ours)
        {
            return Err(Error::new(format!("{} is in the store itself", given.display()))
                .hint("name a folder on another disk, or s3://BUCKET/PREFIX"));
        }
        Ok(archive)
    }

    /// For an address that is on the record, where a restored store may now be.
    pub(super) fn anywhere(store: &Files, given: &Path) -> Result<Self> {
        if let Location::Bucket(bucket) = Location::parse(given)? {
            return Ok(Self { address: bucket.url(""), place: Place::Bucket(bucket) });
        }
        let root = without_parents(&std::path::absolute(given).cannot("find", given)?);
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
            None => match self.name_in_use(listed)? {
                Some(name) => taken(&format!("`{name}`, which an archive would overwrite")),
                None => Ok(false),
            },
        }
    }

    /// One of an archive's names that something here has already.
    fn name_in_use(&self, listed: &dyn Source) -> Result<Option<&'static str>> {
        for name in [HEAD, OWNER, LOGS, SEALS, SNAPSHOTS, INDEX] {
            let is_in_use = match &self.place {
                Place::Folder(files) => files.source.path(name).symlink_metadata().is_ok(),
                Place::Bucket(_) => listed.open(name)?.is_some() || !listed.list(name)?.is_empty(),
            };
            if is_in_use {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// Whether this very store owns it, as opposed to none. Another copy of the store is an error:
    /// it has the same id and key, and its removals would take the real store's only files.
    pub(super) fn is_owned(&self, listed: &dyn Source, store: &Files) -> Result<bool> {
        match listed.read(OWNER)? {
            None => Ok(false),
            Some(found) if found == owner(store)?.as_bytes() => Ok(true),
            Some(_) => Err(Error::new(format!(
                "{} belongs to a copy of this store in another folder, and was left as it is",
                self.address
            ))
            .hint(format!(
                "if the store has moved here or was restored here, and no other copy is in use, delete {} and run this again",
                listed.path(OWNER).display()
            ))),
        }
    }

    pub(super) fn claim(&self, store: &Files) -> Result<()> {
        self.create(OWNER, &owner(store)?)
    }

    pub(super) fn label(&self, label: &str) -> Result<()> {
        self.create(ARCHIVE, label)
    }

    fn create(&self, name: &str, text: &str) -> Result<()> {
        match &self.place {
            Place::Bucket(bucket) => bucket.create(name, text.as_bytes()).map(drop),
            Place::Folder(files) => {
                files.create_root()?;
                files.replace(name, text.as_bytes())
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

fn owner(store: &Files) -> Result<String> {
    let root = store.source.root();
    let real = root.canonicalize().cannot("find", root)?;
    Ok(format!("{}\n", Hash::of(real.as_os_str().as_encoded_bytes())))
}

/// Resolves each `..` as the system would. Other links stay, as a mount's stable name may be one.
fn without_parents(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    resolved
}
