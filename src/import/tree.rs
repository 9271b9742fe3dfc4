//! A directory tree as one state value.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use walkdir::{DirEntry, WalkDir};

use super::discover::{is_store, walk_error};
use crate::error::{Error, IoContext, Result};
use crate::format::hash::Hash;
use crate::json::{Json, Object, Text};
use crate::object;

/// The most that is taken in as one state.
pub(super) const MOST_BYTES: u64 = 256 << 20;

/// Larger files are kept by size and hash.
const MOST_TEXT_BYTES: usize = 16 << 20;

/// An object with a member for each file, named by its relative path, in sorted order.
pub fn snapshot(dir: &Path) -> Result<Json> {
    dir.read_dir().cannot("snapshot", dir)?;
    let is_wanted =
        |entry: &DirEntry| entry.depth() == 0 || entry.file_name() != ".git" && !is_store(entry);
    // Sizes are added up first, so that a tree that is too large is refused before any is read.
    let (mut entries, mut total) = (Vec::new(), 0);
    for entry in WalkDir::new(dir).min_depth(1).into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(walk_error)?;
        if entry.file_type().is_dir() {
            continue;
        }
        total +=
            entry.metadata().map_err(walk_error)?.len() + entry.path().as_os_str().len() as u64;
        if total > MOST_BYTES {
            let message = format!("cannot snapshot {}: it holds more than 256 MB", dir.display());
            return Err(Error::new(message).hint("name a smaller folder, without build output"));
        }
        entries.push(entry);
    }
    let mut files = Vec::with_capacity(entries.len());
    for entry in &entries {
        let path = entry.path().strip_prefix(dir).unwrap_or(entry.path());
        files.push((
            Text::from(path.to_string_lossy()),
            describe(entry).cannot("read", entry.path())?,
        ));
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(Object::from(files).into())
}

fn describe(entry: &DirEntry) -> io::Result<Json> {
    if entry.file_type().is_symlink() {
        return Ok(object! { "symlink": &*entry.path().read_link()?.to_string_lossy() }.into());
    }
    if !entry.file_type().is_file() {
        return Ok(object! { "special": true }.into());
    }
    let bytes = read_regular(entry.path(), MOST_BYTES)?;
    Ok(match str::from_utf8(&bytes) {
        Ok(text) if text.len() <= MOST_TEXT_BYTES && !text.contains('\0') => text.into(),
        _ => object! { "size": bytes.len(), "sha256": Hash::of(&bytes) }.into(),
    })
}

/// Reads a file, but not through a symlink, from a device or a pipe, or beyond `limit`.
pub(super) fn read_regular(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(format!("larger than {limit} bytes")));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::import::testing::{folder, json};

    #[test]
    fn text_is_kept_and_everything_else_is_described() {
        let dir =
            folder(&[("b/c.txt", "text"), ("a.bin", "\0"), (".git/HEAD", "ref"), ("b.txt", "")]);
        std::os::unix::fs::symlink("b", dir.path().join("link")).unwrap();
        let made = std::process::Command::new("mkfifo").arg(dir.path().join("pipe")).status();
        assert!(made.unwrap().success());
        let expected = format!(
            r#"{{"a.bin":{{"size":1,"sha256":"{}"}},"b.txt":"","b/c.txt":"text",
                "link":{{"symlink":"b"}},"pipe":{{"special":true}}}}"#,
            Hash::of([0])
        );
        assert_eq!(snapshot(dir.path()).unwrap(), json(&expected));
    }

    #[test]
    fn a_tree_that_is_too_large_is_refused() {
        let dir = folder(&[]);
        File::create(dir.path().join("sparse")).unwrap().set_len(MOST_BYTES + 1).unwrap();
        assert!(snapshot(dir.path()).unwrap_err().to_string().ends_with("more than 256 MB"));
    }
}
