//! Where a store, an archive or anchors are, and the one way to open each.

use std::cmp::Ordering;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::config;
use crate::error::{Error, IoContext, Result};
use crate::format::note::Verifier;
use crate::format::segment::{HEAD, LOGS, SEALS};
use crate::remote::bucket::Bucket;
use crate::remote::versions::Version;
use crate::verify::anchor::{Anchor, LocalHeads};
use crate::verify::source::{Folder, Source};
use crate::verify::store::Store;

/// Threads that read from a bucket mostly wait, so there are more of them than cores.
pub const REQUESTS_AT_ONCE: usize = 16;

#[derive(Clone)]
pub enum Location {
    Folder(Folder),
    Bucket(Bucket),
}

impl Location {
    /// A path, or `s3://BUCKET/PREFIX`. Errors do not repeat an address, which may hold a secret.
    pub fn parse(given: impl AsRef<Path>) -> Result<Self> {
        match split_url(given.as_ref()) {
            None => Ok(Self::Folder(Folder::new(given.as_ref()))),
            Some((scheme, rest)) if scheme == "s3" => Bucket::parse(rest).map(Self::Bucket),
            Some((scheme, _)) => {
                Err(Error::new(format!("{scheme}:// addresses cannot be used here"))
                    .hint("name a folder, or s3://BUCKET/PREFIX"))
            }
        }
    }

    pub fn source(&self) -> Arc<dyn Source> {
        match self {
            Self::Folder(folder) => Arc::new(folder.clone()),
            Self::Bucket(bucket) => Arc::new(bucket.clone()),
        }
    }

    /// Its folder, if it is one on this machine.
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Folder(folder) => Some(folder.root()),
            _ => None,
        }
    }

    /// The store that is here, as it stands now.
    pub fn open(&self, trust: Arc<[Verifier]>) -> Result<Store> {
        let local = self.folder().and_then(|root| LocalHeads::of(root, &config::state_folder()?));
        Ok(Store::open(self.source(), trust, local.as_ref())?.following(open_archive))
    }

    /// The store that is here, or else the stores directly in it. There is at least one.
    pub fn stores(&self) -> Result<Vec<Self>> {
        let stores = self.any_stores()?;
        if stores.is_empty() {
            return Err(Error::new(format!("there is no store at {self}"))
                .hint("name one with --store DIR, or start one with `agentaudit record`"));
        }
        Ok(stores)
    }

    /// The same, though there may be none.
    pub fn any_stores(&self) -> Result<Vec<Self>> {
        let mut names = self.source().list("")?;
        let may_be_one = names.iter().any(|name| [HEAD, LOGS, SEALS].contains(&name.as_str()));
        if may_be_one && self.is_store()? {
            return Ok(vec![self.clone()]);
        }
        names.sort();
        let store = |name: &String| {
            let inner = self.join(name);
            inner.is_store().map(|is| is.then_some(inner)).transpose()
        };
        names.par_iter().filter_map(store).collect()
    }

    /// The checkpoint in the file that this names, or those in its `.checkpoint` files.
    pub fn anchors(&self) -> Result<Vec<Anchor>> {
        let Self::Bucket(bucket) = self else { return Anchor::read_all(&self.path()) };
        if bucket.url("").ends_with(".checkpoint")
            && let Some(object) = bucket.fetch("")?
        {
            return Ok(vec![Anchor::of(self.path(), &object)?]);
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(REQUESTS_AT_ONCE).build();
        let pool = pool.map_err(std::io::Error::other).cannot("read", self.path())?;
        // Whoever may put or delete objects can hide a locked anchor behind a later version.
        let Some(mut versions) = bucket.versions()? else {
            return pool.install(|| Anchor::all_in(bucket));
        };
        versions.retain(|version| Anchor::is_named(&version.name));
        let read = |version: &Version| {
            Anchor::of(bucket.path(&version.name), &bucket.open_version(version)?)
        };
        pool.install(|| versions.par_iter().map(read).collect())
    }

    /// Whether a store is here, whole or damaged.
    pub fn is_store(&self) -> Result<bool> {
        match self {
            Self::Folder(folder) => Ok(Store::is_at(folder.root())),
            _ => Store::is_in(&*self.source()),
        }
    }

    fn join(&self, name: &str) -> Self {
        match self {
            Self::Bucket(bucket) => Self::Bucket(bucket.join(name)),
            _ => Self::Folder(Folder::new(self.path().join(name))),
        }
    }

    /// As the user would write it.
    pub fn path(&self) -> PathBuf {
        self.folder().map_or_else(|| self.source().path(""), PathBuf::from)
    }
}

/// The files of the archive that a receipt names.
pub fn open_archive(address: &str) -> Result<Arc<dyn Source>> {
    Location::parse(address).map(|archive| archive.source())
}

/// The scheme in lower case and what follows `://`, if this is a URL and not a path.
pub fn split_url(given: &Path) -> Option<(String, &str)> {
    let (scheme, rest) = given.to_str()?.split_once("://")?;
    (!scheme.contains('/')).then(|| (scheme.trim().to_ascii_lowercase(), rest))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

impl Ord for Location {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Folder(one), Self::Folder(other)) => one.cmp(other),
            _ => self.path().cmp(&other.path()),
        }
    }
}

impl PartialOrd for Location {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Location {}
