//! The operations by which a store changes. Crash tests replace them.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{
    DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown,
};
use std::path::Path;

use rustix::fs::OFlags;

pub trait Disk: Send + Sync {
    /// Makes the folder unless it exists.
    fn create_folder(&self, path: &Path) -> io::Result<()>;

    /// Makes the file unless it exists.
    fn write(&self, path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()>;

    fn truncate(&self, path: &Path, length: u64) -> io::Result<()>;

    /// Makes a file's bytes, or a folder's entries, durable.
    fn sync(&self, path: &Path) -> io::Result<()>;

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file, or a folder and all in it.
    fn remove(&self, path: &Path) -> io::Result<()>;
}

pub struct RealDisk;

impl Disk for RealDisk {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        match DirBuilder::new().mode(0o700).create(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            created => {
                created.and_then(|()| inherit_access(&File::open(path)?, path, 0o700, 0o2070))
            }
        }
    }

    fn write(&self, path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let file = match for_writing().open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let file = for_writing().create_new(true).open(path)?;
                inherit_access(&file, path, 0o600, 0o060).map(|()| file)?
            }
            opened => opened?,
        };
        file.write_all_at(bytes, offset)
    }

    fn truncate(&self, path: &Path, length: u64) -> io::Result<()> {
        for_writing().open(path)?.set_len(length)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        if path.symlink_metadata()?.is_dir() {
            fs::remove_dir_all(path)
        } else {
            fs::remove_file(path)
        }
    }
}

/// Makes a file outside the store, whole and durably. Returns false, and changes nothing, if it exists.
pub fn create_once(path: &Path, bytes: &[u8], mode: u32) -> io::Result<bool> {
    let folder = folder_of(path);
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    let created = match file.persist_noclobber(path) {
        Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => false,
        persisted => persisted.map(|_| true)?,
    };
    File::open(folder)?.sync_all().map(|()| created)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A link planted in the store must not turn our writes on another file, nor a pipe block them.
fn for_writing() -> fs::OpenOptions {
    let mut options = File::options();
    options
        .write(true)
        .mode(0o600)
        .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed());
    options
}

/// Gives the folder's group the access that it has to the folder, whatever the umask.
fn inherit_access(file: &File, path: &Path, own: u32, inherited: u32) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path).metadata()?;
    let group = folder.mode() & inherited;
    if group != 0 && fchown(file, None, Some(folder.gid())).is_ok() {
        file.set_permissions(Permissions::from_mode(own | group))?;
    }
    Ok(())
}
