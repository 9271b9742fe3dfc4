//! A store's files by name, for writing.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::Disk;
use super::draft::random_id;
use crate::error::{IoContext, Result};
use crate::format::note::Verifier;
use crate::location::open_archive;
use crate::verify::source::{Folder, Source};
use crate::verify::store::Store;

#[derive(Clone)]
pub struct Files {
    pub source: Folder,
    disk: Arc<dyn Disk>,
}

impl Files {
    pub fn new(root: &Path, disk: Arc<dyn Disk>) -> Self {
        Self { source: Folder::new(root), disk }
    }

    /// The store as it stands now. The caller must not hold its lock.
    pub fn read(&self, trust: Arc<[Verifier]>) -> Result<Store> {
        Ok(Store::open(Arc::new(self.source.clone()), trust, None)?.following(open_archive))
    }

    /// Another folder, written through the same layer.
    pub fn at(&self, root: &Path) -> Self {
        Self::new(root, self.disk.clone())
    }

    /// Makes the store's own folder, for its owner alone, unless it exists.
    pub fn create_root(&self) -> Result<()> {
        let root = std::path::absolute(self.source.root()).cannot("find", self.source.root())?;
        let absent: Vec<_> = root.ancestors().take_while(|folder| !folder.exists()).collect();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&root)
            .cannot("create the store", &root)?;
        absent
            .iter()
            .filter_map(|folder| folder.parent())
            .try_for_each(|above| self.disk.sync(above).cannot("sync", above))
    }

    /// Keeps everyone else out of a folder (the store's own, if `name` is empty) until dropped.
    pub fn lock(&self, name: &str) -> Result<File> {
        // With a final slash, a pipe in the folder's place fails to open and cannot block.
        let path = self.path(name).join("");
        let folder = File::open(&path).cannot("open", &path)?;
        folder.lock().cannot("lock", &path).map(|()| folder)
    }

    /// Makes the folders above a file, durably.
    pub fn create_folders(&self, file: &str) -> Result<()> {
        for (slash, _) in file.match_indices('/') {
            let (folder, path) = (&file[..slash], self.path(&file[..slash]));
            if !path.is_dir() {
                self.displace(folder)?;
            }
            self.disk.create_folder(&path).cannot("create", &path)?;
            self.sync(folder_of(folder))?;
        }
        Ok(())
    }

    /// Writing at offset 0 makes the file, and its name durable. Its bytes are not until synced.
    pub fn append(&self, name: &str, offset: u64, bytes: &[u8]) -> Result<()> {
        if offset == 0 {
            self.create_folders(name)?;
            self.make_way(name)?;
        }
        self.write(name, offset, bytes)?;
        if offset == 0 { self.sync(folder_of(name)) } else { Ok(()) }
    }

    pub fn write(&self, name: &str, offset: u64, bytes: &[u8]) -> Result<()> {
        self.disk.write(&self.path(name), offset, bytes).cannot("write", self.path(name))
    }

    pub fn truncate(&self, name: &str, length: u64) -> Result<()> {
        self.disk.truncate(&self.path(name), length).cannot("truncate", self.path(name))
    }

    pub fn sync(&self, name: &str) -> Result<()> {
        self.disk.sync(&self.path(name)).cannot("sync", self.path(name))
    }

    /// After a crash the file holds all of these bytes, or what it held before.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let staged = self.stage(name)?;
        self.write(&staged, 0, bytes)?;
        self.sync(&staged)?;
        self.publish(name)
    }

    /// Clears the way for a new version of a file, and returns the name to write it under.
    pub fn stage(&self, name: &str) -> Result<String> {
        self.create_folders(name)?;
        if self.path(name).is_dir() {
            self.displace(name)?;
        }
        let staged = staged_name(name);
        self.disk.remove(&self.path(&staged)).unless_absent("remove", self.path(&staged))?;
        Ok(staged)
    }

    /// Removes for good a version of the file that was staged and never published.
    pub fn unstage(&self, name: &str) -> Result<()> {
        self.remove(&staged_name(name))
    }

    /// Puts the staged version, which has been synced, in the file's place.
    pub fn publish(&self, name: &str) -> Result<()> {
        self.disk
            .rename(&self.path(&staged_name(name)), &self.path(name))
            .cannot("replace", self.path(name))?;
        self.sync(folder_of(name))
    }

    /// Removes a file or folder for good, if it is there, and any staged version of it.
    pub fn remove(&self, name: &str) -> Result<()> {
        let remove = |name: &str| {
            self.disk.remove(&self.path(name)).unless_absent("remove", self.path(name))
        };
        match remove(&staged_name(name))?.or(remove(name)?) {
            Some(()) => self.sync(folder_of(name)),
            None => Ok(()),
        }
    }

    /// Rewrites a small file outside the store in place, without syncing it.
    pub fn copy_out(&self, path: &Path, bytes: &[u8]) -> std::io::Result<()> {
        if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        self.disk.write(path, 0, bytes)?;
        self.disk.truncate(path, bytes.len() as u64)
    }

    /// Whether a link, a pipe or a folder is in this file's place. Nothing is written to those.
    pub fn is_obstructed(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok_and(|found| !found.is_file())
    }

    pub fn make_way(&self, name: &str) -> Result<()> {
        if self.is_obstructed(name) { self.displace(name) } else { Ok(()) }
    }

    /// Moves whatever has this name to a hidden one, where it can still be looked into.
    fn displace(&self, name: &str) -> Result<()> {
        let (path, aside) = (self.path(name), format!("{name}.{}", random_id()));
        match path.symlink_metadata() {
            Ok(_) => {
                self.disk.rename(&path, &self.path(&staged_name(&aside))).cannot("move", &path)
            }
            Err(_) => Ok(()),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.source.path(name)
    }
}

fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// A hidden name, so that no pattern for the finished files matches it.
fn staged_name(name: &str) -> String {
    let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    format!("{folder}.{file}.new")
}
