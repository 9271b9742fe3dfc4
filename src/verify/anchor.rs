//! Anchors: checkpoints from before, which the log must still extend.

use std::path::{Path, PathBuf};

use chrono::NaiveDateTime;
use rayon::prelude::*;

use super::finding::{Fault, Finding};
use super::source::{Blob, Folder, Source};
use crate::error::{Error, IoContext, Result};
use crate::format::checkpoint::{Checkpoint, Origin};
use crate::format::hash::Hash;
use crate::format::seal::Seal;
use crate::format::segment::SEALS;
use crate::time::Time;

const TIME_IN_NAME: &str = "%Y%m%dT%H%M%SZ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kept {
    /// By `seal`, in the store itself.
    InStore,
    /// By a recorder, in its user's state folder.
    Locally,
    /// Wherever `--anchor` says.
    Elsewhere,
}

#[derive(Clone)]
pub struct Anchor {
    pub path: PathBuf,
    pub kept: Kept,
    /// `None` if the file holds no checkpoint.
    pub checkpoint: Option<Checkpoint>,
    pub made_at: Option<Time>,
}

impl Anchor {
    pub fn file_name(checkpoint: &Checkpoint, now: Time) -> String {
        let (origin, size) = (checkpoint.origin.file_stem(), checkpoint.size);
        format!("{origin}-{size:012}-{}.checkpoint", now.format(TIME_IN_NAME))
    }

    /// The checkpoint in a file, or those in a folder's `.checkpoint` files.
    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        if !path.metadata().cannot("read the anchors in", path)?.is_dir() {
            return Ok(vec![Self::read(path)?]);
        }
        Self::all_in(&Folder::new(path))
    }

    /// Whether a name is that of an anchor, at the top of a place for anchors or in a host's folder.
    pub fn is_named(name: &str) -> bool {
        let in_folder = |(folder, file): (&str, &str)| may_be_a_host(folder) && !file.contains('/');
        name.ends_with(".checkpoint") && name.split_once('/').is_none_or(in_folder)
    }

    pub fn all_in(source: &dyn Source) -> Result<Vec<Self>> {
        let mut files = source.list("")?;
        for folder in Vec::from_iter(files.iter().filter(|name| may_be_a_host(name)).cloned()) {
            files.extend(source.list(&folder)?.iter().map(|file| format!("{folder}/{file}")));
        }
        files.retain(|file| Self::is_named(file));
        files.sort();
        // A bucket lists its objects when the first is opened, which should happen only once.
        files.first().map(|file| source.open(file)).transpose()?;
        files.par_iter().map(|file| Self::read_in(source, file)).collect()
    }

    pub fn read(path: &Path) -> Result<Self> {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        Self::read_in(&Folder::new(path.parent().unwrap_or(path)), &file)
    }

    fn read_in(source: &dyn Source, file: &str) -> Result<Self> {
        let path = source.path(file);
        let blob = source.open(file)?.ok_or_else(|| {
            Error::new(format!("{} is not a file", path.display()))
                .hint("name a checkpoint that `seal` wrote")
        })?;
        Self::of(path, &*blob)
    }

    pub fn of(path: PathBuf, blob: &dyn Blob) -> Result<Self> {
        let bytes = blob.read_all()?;
        // What `seal --json` prints, and a webhook receives.
        let json = serde_json::from_slice::<serde_json::Value>(&bytes).unwrap_or_default();
        let bytes = json["checkpoint"].as_str().map_or(&bytes[..], str::as_bytes);
        // Mail, tickets and Windows editors change line ends, which are no part of what was signed.
        let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        let text = format!("{}\n", text.trim_start_matches('\u{feff}').trim());
        let head = || Seal::parse(text.as_bytes()).map(|head| head.checkpoint);
        let named = path.file_stem().and_then(|stem| {
            NaiveDateTime::parse_from_str(stem.to_str()?.rsplit('-').next()?, TIME_IN_NAME).ok()
        });
        Ok(Self {
            path,
            kept: Kept::Elsewhere,
            checkpoint: Checkpoint::parse(text.as_bytes()).or_else(head),
            made_at: named.map(|time| time.and_utc()).or_else(|| blob.modified()),
        })
    }

    pub fn mismatch(&self, message: String) -> Finding {
        let mut finding = Finding::new(Fault::AnchorMismatch, self.path.clone(), message);
        let signed = self.checkpoint.as_ref().map_or("", |checkpoint| checkpoint.note.text());
        finding.identify(None, Hash::of(signed));
        finding
    }
}

/// Whether this could be a host's folder. A store's own checkpoints, in `seals`, are no anchors.
pub fn may_be_a_host(name: &str) -> bool {
    !(name.ends_with(".checkpoint")
        || name.starts_with('.')
        || [SEALS, "lost+found"].contains(&name))
}

/// The copies of one store's `head` in the user's state folder, one for each origin.
pub struct LocalHeads(Folder);

impl LocalHeads {
    pub fn of(store: &Path, state_folder: &Path) -> Option<Self> {
        let store = store.canonicalize().ok()?;
        let name = format!("{:.32}", Hash::of(store.as_os_str().as_encoded_bytes()));
        Some(Self(Folder::new(state_folder.join(name))))
    }

    pub fn path(&self, origin: Origin) -> PathBuf {
        self.0.path(&Self::file_name(origin))
    }

    /// These copies are not synced, so one that cannot be read is passed over.
    pub fn read(&self, origin: Origin) -> Option<Seal> {
        Seal::parse(&self.0.read(&Self::file_name(origin)).ok()??)
    }

    pub fn read_all(&self) -> Vec<Seal> {
        let files = self.0.list("").unwrap_or_default();
        files.iter().filter_map(|file| Seal::parse(&self.0.read(file).ok()??)).collect()
    }

    pub fn anchors(&self) -> Vec<Anchor> {
        let anchor = |head: Seal| Anchor {
            path: self.path(head.extent.origin),
            kept: Kept::Locally,
            made_at: Some(head.extent.signed_at),
            checkpoint: Some(head.checkpoint),
        };
        self.read_all().into_iter().map(anchor).collect()
    }

    fn file_name(origin: Origin) -> String {
        origin.file_stem() + ".head"
    }
}
