//! The versions that a bucket keeps of objects that were overwritten or deleted.
//!
//! The S3 client has no calls for these, but it signs the addresses.

use std::time::Duration;

use object_store::ObjectMeta;
use object_store::signer::{Method, SignedUrlOptions, Signer};
use reqwest::StatusCode;
use serde::Deserialize;

use super::bucket::{Bucket, Object};
use super::client::refusal;
use super::http::{self, Reply};
use super::wait;
use crate::error::Result;
use crate::time::{self, Time};
use crate::verify::cached;

const SIGNATURE_LASTS: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Version {
    /// Below the bucket's prefix.
    #[serde(rename = "Key")]
    pub name: String,
    #[serde(rename = "VersionId")]
    pub id: String,
    /// False once it has been overwritten, or hidden by a delete marker.
    pub is_latest: bool,
    size: u64,
    last_modified: Time,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    #[serde(default)]
    version: Vec<Version>,
    is_truncated: bool,
    next_key_marker: Option<String>,
    next_version_id_marker: Option<String>,
}

impl Bucket {
    /// Every version of every object below the prefix, or `None` if the server has no such thing.
    pub fn versions(&self) -> Result<Option<Vec<Version>>> {
        let prefix = format!("{}/", self.key("")?).trim_start_matches('/').to_owned();
        let (mut versions, mut from) = (Vec::new(), Vec::new());
        loop {
            let query = [("versions", String::new()), ("prefix", prefix.clone())];
            let failed = |cause: &str| refusal("list the versions in", &self.url(""), cause);
            let reply = self.request(Method::GET, None, [&query[..], &from].concat())?;
            if reply.status == StatusCode::NOT_IMPLEMENTED {
                return Ok(None);
            }
            let page: Page = quick_xml::de::from_reader(&accepted(reply, failed)?.body[..])
                .map_err(|error| failed(&error.to_string()))?;
            versions.extend(page.version.into_iter().filter_map(|version| {
                Some(Version { name: version.name.strip_prefix(&prefix)?.into(), ..version })
            }));
            if !page.is_truncated {
                return Ok(Some(versions));
            }
            let next = vec![
                ("key-marker", page.next_key_marker.unwrap_or_default()),
                ("version-id-marker", page.next_version_id_marker.unwrap_or_default()),
            ];
            if std::mem::replace(&mut from, next) == from {
                return Err(failed("the server gives the same page again and again"));
            }
        }
    }

    pub fn open_version(&self, version: &Version) -> Result<Object> {
        let meta = ObjectMeta {
            location: self.key(&version.name)?,
            last_modified: version.last_modified,
            size: version.size,
            e_tag: None,
            version: Some(version.id.clone()).filter(|id| !version.is_latest || id != "null"),
        };
        self.object(&version.name, meta)
    }

    /// What Object Lock has against deleting this version, as far as the server tells us.
    pub fn lock_on(&self, version: &Version) -> Result<Option<String>> {
        let headers = self.about(Method::HEAD, version)?.headers;
        let lock = |name| headers.get(format!("x-amz-object-lock-{name}"))?.to_str().ok();
        if lock("legal-hold") == Some("ON") {
            return Ok(Some("it is under a legal hold".into()));
        }
        let until = lock("retain-until-date").and_then(time::parse);
        Ok(until.filter(|until| *until > chrono::Utc::now()).map(|until| {
            let mode = lock("mode").unwrap_or_default().to_lowercase();
            format!("Object Lock keeps it until {}, in {mode} mode", time::rfc3339(until))
        }))
    }

    pub fn delete_version(&self, version: &Version) -> Result<()> {
        let failed = |cause: &str| refusal("delete", &self.url(&version.name), cause);
        accepted(self.about(Method::DELETE, version)?, failed).map(drop)
    }

    fn about(&self, method: Method, version: &Version) -> Result<Reply> {
        self.request(method, Some(&version.name), vec![("versionId", version.id.clone())])
    }

    /// A request about an object, or about the whole bucket.
    fn request(
        &self,
        method: Method,
        name: Option<&str>,
        query: Vec<(&str, String)>,
    ) -> Result<Reply> {
        let key = name.map(|name| self.key(name)).transpose()?.unwrap_or_default();
        let (options, name) = (SignedUrlOptions::new().with_query(query), name.unwrap_or_default());
        let signing =
            self.client()?.signed_url_opts(method.clone(), &key, SIGNATURE_LASTS, &options);
        let url = wait(signing).map_err(self.cannot("reach", name))?;
        let client = cached(&self.http, http::client)?;
        http::send(|| client.request(method.clone(), url.clone()))
            .map_err(|cause| refusal("reach", &self.url(name), &cause))
    }
}

fn accepted(reply: Reply, failed: impl Fn(&str) -> crate::error::Error) -> Result<Reply> {
    match reply.status.is_success() {
        true => Ok(reply),
        false => Err(failed(&format!("{} {}", reply.status, String::from_utf8_lossy(&reply.body)))),
    }
}
