//! A prefix of an S3 bucket, read like a folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use futures_util::TryStreamExt;
use object_store::aws::AmazonS3;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};

use super::client::{connect, failure};
use super::ranges::Ranges;
use super::wait;
use crate::error::{Error, Result};
use crate::time::Time;
use crate::verify::cached;
use crate::verify::source::{Blob, Source};

/// Larger files go up in parts of this size, so that neither memory nor a time-out limits them.
const PART_BYTES: u64 = 8 << 20;

/// As a [`Source`], it shows the objects that one listing found, and so opens them for free.
#[derive(Clone)]
pub struct Bucket {
    name: String,
    prefix: String,
    client: Arc<OnceLock<AmazonS3>>,
    pub(super) http: Arc<OnceLock<reqwest::Client>>,
    listing: Arc<OnceLock<BTreeMap<String, Object>>>,
    is_unlisted: bool,
}

impl Bucket {
    /// Takes what follows `s3://`, and contacts nothing.
    pub fn parse(address: &str) -> Result<Self> {
        let (name, prefix) = address.split_once('/').unwrap_or((address, ""));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
        let is_named = name.starts_with(char::is_alphanumeric) && name.chars().all(is_plain);
        let prefix = Key::parse(prefix).ok().filter(|_| is_named).ok_or_else(|| {
            Error::new("that s3:// address does not name a bucket and a prefix")
                .hint("write s3://BUCKET/PREFIX; credentials go in the AWS_ variables")
        })?;
        let (client, http, listing) = Default::default();
        Ok(Self {
            name: name.into(),
            prefix: prefix.into(),
            client,
            http,
            listing,
            is_unlisted: false,
        })
    }

    pub fn join(&self, name: &str) -> Self {
        Self { prefix: self.key_text(name), listing: Arc::default(), ..self.clone() }
    }

    /// As a [`Source`], this asks the server for each object that it opens.
    pub fn unlisted(&self) -> Self {
        Self { is_unlisted: true, ..self.clone() }
    }

    pub fn url(&self, name: &str) -> String {
        format!("s3://{}/{}", self.name, self.key_text(name)).trim_end_matches('/').into()
    }

    /// The object as it is now, whatever the listing found.
    pub fn fetch(&self, name: &str) -> Result<Option<Object>> {
        match wait(self.client()?.head(&self.key(name)?)) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => {
                // Asking for it by version would take a further permission.
                let meta =
                    ObjectMeta { version: None, ..found.map_err(self.cannot("read", name))? };
                self.object(name, meta).map(Some)
            }
        }
    }

    /// Returns false, and changes nothing, if there is such an object.
    pub fn create(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        let (payload, options) = (bytes.to_vec().into(), PutMode::Create.into());
        match wait(self.client()?.put_opts(&self.key(name)?, payload, options)) {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            put => put.map(|_| true).map_err(self.cannot("write", name)),
        }
    }

    /// The object appears whole, or stays as it was.
    pub fn put(&self, name: &str, blob: &dyn Blob) -> Result<()> {
        let (client, key, failed) = (self.client()?, self.key(name)?, self.cannot("write", name));
        if blob.size() <= PART_BYTES {
            let bytes = blob.read(0..blob.size())?;
            return wait(client.put(&key, bytes.into())).map(drop).map_err(failed);
        }
        let mut upload = wait(client.put_multipart(&key)).map_err(&failed)?;
        let sent = (0..blob.size()).step_by(PART_BYTES as usize).try_for_each(|start| {
            let part = blob.read(start..blob.size().min(start + PART_BYTES))?;
            wait(upload.put_part(part.into())).map_err(&failed)
        });
        sent.and_then(|()| wait(upload.complete()).map(drop).map_err(&failed))
            .inspect_err(|_| _ = wait(upload.abort()))
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        wait(self.client()?.delete(&self.key(name)?)).map_err(self.cannot("delete", name))
    }

    fn listing(&self) -> Result<&BTreeMap<String, Object>> {
        cached(&self.listing, || {
            let found: Vec<_> = wait(self.client()?.list(Some(&self.key("")?)).try_collect())
                .map_err(self.cannot("list", ""))?;
            let entry = |meta: ObjectMeta| {
                let name = meta.location.as_ref().strip_prefix(&self.prefix).unwrap_or_default();
                let name = name.trim_start_matches('/').to_owned();
                self.object(&name, meta).map(|object| (name, object))
            };
            found.into_iter().map(entry).collect()
        })
    }

    pub(super) fn object(&self, name: &str, meta: ObjectMeta) -> Result<Object> {
        let (client, url, ranges) =
            (self.client()?.clone(), self.url(name), Ranges::new(meta.size));
        Ok(Object(Arc::new(Stored { client, url, meta, ranges })))
    }

    pub(super) fn client(&self) -> Result<&AmazonS3> {
        cached(&self.client, || connect(&self.name))
    }

    fn key_text(&self, name: &str) -> String {
        format!("{}/{name}", self.prefix).trim_matches('/').into()
    }

    pub(super) fn key(&self, name: &str) -> Result<Key> {
        Key::parse(self.key_text(name)).map_err(|error| self.cannot("name", name)(error.into()))
    }

    pub(super) fn cannot(
        &self,
        verb: &'static str,
        name: &str,
    ) -> impl Fn(object_store::Error) -> Error {
        let url = self.url(name);
        move |error| failure(verb, &url, &error)
    }
}

impl Source for Bucket {
    fn open(&self, name: &str) -> Result<Option<Box<dyn Blob>>> {
        let object =
            if self.is_unlisted { self.fetch(name)? } else { self.listing()?.get(name).cloned() };
        Ok(object.map(|object| Box::new(object) as _))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        // There may be a whole fleet below, which this need not go through.
        if folder.is_empty() {
            let top = wait(self.client()?.list_with_delimiter(Some(&self.key("")?)))
                .map_err(self.cannot("list", ""))?;
            let keys = top.objects.iter().map(|meta| &meta.location).chain(&top.common_prefixes);
            return Ok(keys.filter_map(|key| key.filename().map(String::from)).collect());
        }
        let folder = format!("{folder}/");
        let below = self.listing()?.range(folder.clone()..);
        let below = below.map_while(|(name, _)| name.strip_prefix(&folder)?.split('/').next());
        let mut names = Vec::from_iter(below.map(String::from));
        names.dedup();
        Ok(names)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.url(name).into()
    }

    fn lock_shared(&self) -> Result<Option<File>> {
        Ok(None)
    }
}

/// One version of an object. Reading it fails once another has taken its place.
#[derive(Clone)]
pub struct Object(Arc<Stored>);

struct Stored {
    client: AmazonS3,
    url: String,
    meta: ObjectMeta,
    ranges: Ranges,
}

impl Blob for Object {
    fn size(&self) -> u64 {
        self.0.meta.size
    }

    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let Stored { client, url, meta, ranges } = &*self.0;
        ranges.read(range, |range| {
            let options = GetOptions::new()
                .with_range(Some(range))
                .with_if_match(meta.e_tag.clone())
                .with_version(meta.version.clone());
            let bytes =
                wait(async { client.get_opts(&meta.location, options).await?.bytes().await });
            bytes.map(Vec::from).map_err(|error| failure("read", url, &error))
        })
    }

    fn modified(&self) -> Option<Time> {
        Some(self.0.meta.last_modified)
    }
}
