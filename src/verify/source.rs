//! Read-only access to a store's files.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::log::blocks;
use crate::error::{IoContext, Result};
use crate::format::hash::Hash;
use crate::time::Time;

/// Seals, checkpoints and receipts are read whole, but no further than this.
const MAX_SMALL_FILE: u64 = 256 << 20;

pub trait Blob: Send + Sync {
    /// The size when it was opened.
    fn size(&self) -> u64;

    /// The bytes in `range`, or fewer if the file ends first.
    fn read(&self, range: Range<u64>) -> Result<Vec<u8>>;

    /// Reads a small file whole.
    fn read_all(&self) -> Result<Vec<u8>> {
        self.read(0..self.size().min(MAX_SMALL_FILE))
    }

    fn modified(&self) -> Option<Time> {
        None
    }
}

/// Files by their names in the store, such as `logs/audit-2027-01-02.jsonl`.
pub trait Source: Send + Sync {
    fn open(&self, name: &str) -> Result<Option<Box<dyn Blob>>>;

    fn list(&self, folder: &str) -> Result<Vec<String>>;

    /// Where the user finds this file.
    fn path(&self, name: &str) -> PathBuf;

    /// Keeps writers out until the result is dropped.
    fn lock_shared(&self) -> Result<Option<File>>;

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.open(name)?.map(|blob| blob.read_all()).transpose()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Folder {
    root: PathBuf,
    flat: bool,
}

impl Folder {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), flat: false }
    }

    /// A folder in which what `logs/`, `seals/` and `snapshots/` held lies side by side.
    pub fn flat(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), flat: true }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }
}

impl Source for Folder {
    fn open(&self, name: &str) -> Result<Option<Box<dyn Blob>>> {
        open_file(self.path(name))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let path = if self.flat { self.root.clone() } else { self.root.join(folder) };
        let entries =
            found(fs::read_dir(&path)).unless_absent("list", &path)?.into_iter().flatten();
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        names.collect::<io::Result<_>>().cannot("list", &path)
    }

    fn path(&self, name: &str) -> PathBuf {
        match name.split_once('/') {
            Some((_, name)) if self.flat => self.root.join(name),
            _ => self.root.join(name),
        }
    }

    fn lock_shared(&self) -> Result<Option<File>> {
        let folder = File::open(&self.root).cannot("open", &self.root)?;
        match folder.lock_shared() {
            // Nothing can be recording where there are no locks, as on some mounted archives.
            Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(None),
            locked => locked.cannot("lock", &self.root).map(|()| Some(folder)),
        }
    }
}

/// `None` unless it is a regular file.
pub fn open_file(path: PathBuf) -> Result<Option<Box<dyn Blob>>> {
    // Without this flag, a named pipe in the place of a file would block for ever.
    let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    let opened = File::options().read(true).custom_flags(flags).open(&path);
    let Some(file) = found(opened).unless_absent("open", &path)? else { return Ok(None) };
    let metadata = file.metadata().cannot("read", &path)?;
    Ok(metadata.is_file().then(|| Box::new(FileBlob { file, size: metadata.len(), path }) as _))
}

/// A link that leads in a circle, or a socket, is no more the file than a pipe is.
fn found<T>(opened: io::Result<T>) -> io::Result<T> {
    opened.map_err(|error| match Errno::from_io_error(&error) {
        Some(Errno::LOOP | Errno::NXIO) => io::ErrorKind::NotFound.into(),
        _ => error,
    })
}

pub struct FileBlob {
    pub file: File,
    pub size: u64,
    pub path: PathBuf,
}

impl Blob for FileBlob {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; range.end.saturating_sub(range.start) as usize];
        let mut filled = 0;
        while filled < bytes.len() {
            let read = self.file.read_at(&mut bytes[filled..], range.start + filled as u64);
            match read.cannot("read", &self.path)? {
                0 => bytes.truncate(filled),
                count => filled += count,
            }
        }
        Ok(bytes)
    }

    fn modified(&self) -> Option<Time> {
        self.file.metadata().and_then(|file| file.modified()).ok().map(Time::from)
    }
}

pub fn hash_of(blob: &dyn Blob) -> Result<Hash> {
    let mut hasher = Sha256::new();
    blocks(0..blob.size()).try_for_each(|block| blob.read(block).map(|it| hasher.update(it)))?;
    Ok(hasher.into())
}

/// Reads a blob from start to end.
pub struct BlobReader<'a> {
    pub blob: &'a dyn Blob,
    pub position: u64,
}

impl io::Read for BlobReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let end = self.blob.size().min(self.position + buffer.len() as u64);
        let bytes = self.blob.read(self.position..end).map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }
}
