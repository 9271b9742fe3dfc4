//! Takes a checkpoint out of the recorder's reach: to a folder, a bucket or a webhook.

use std::path::Path;
use std::{env, fs, io};

use chrono::Utc;
use serde_json::json;

use crate::error::{Error, IoContext, Result};
use crate::format::checkpoint::Checkpoint;
use crate::location::{Location, split_url};
use crate::remote::webhook::{AUTHORIZATION_VARIABLE, Webhook};
use crate::store::disk;
use crate::verify::anchor::Anchor;
use crate::verify::source::Blob;

pub enum AnchorPlace {
    Files(Location),
    Webhook(Webhook),
}

impl AnchorPlace {
    /// Contacts nothing.
    pub fn parse(given: &Path) -> Result<Self> {
        match split_url(given) {
            Some((scheme, _)) if scheme == "https" || scheme == "http" => {
                let authorization = env::var(AUTHORIZATION_VARIABLE).ok();
                Webhook::new(&given.to_string_lossy(), authorization.as_deref()).map(Self::Webhook)
            }
            _ => Location::parse(given).map(Self::Files).map_err(|error| {
                error.hint("name a folder, s3://BUCKET/PREFIX or https://HOST/PATH")
            }),
        }
    }

    /// The anchors that can be read back from here.
    pub fn kept(&self) -> Result<Vec<Anchor>> {
        match self {
            Self::Files(place) if place.folder().is_none_or(Path::exists) => place.anchors(),
            _ => Ok(Vec::new()),
        }
    }

    /// Never replaces anything. Returns where the checkpoint went.
    pub fn keep(&self, checkpoint: &Checkpoint) -> Result<String> {
        let (name, text) = (Anchor::file_name(checkpoint, Utc::now()), checkpoint.note.as_str());
        let (address, is_there) = match self {
            Self::Webhook(webhook) => {
                return webhook
                    .post(&as_json(checkpoint).to_string())
                    .map(|()| webhook.to_string());
            }
            Self::Files(Location::Bucket(bucket)) => {
                // A retry meets the object that an attempt made whose answer was lost.
                let is_there = bucket.create(&name, text.as_bytes())?
                    || bucket.fetch(&name)?.map(|kept| kept.read_all()).transpose()?
                        == Some(text.into());
                (bucket.url(&name), is_there)
            }
            Self::Files(folder) => {
                let path = folder.path().join(name);
                let is_there = create_file(&path, text).cannot("write the anchor", &path)?;
                (path.to_string_lossy().into(), is_there)
            }
        };
        match is_there {
            true => Ok(address),
            false => Err(Error::new(format!("{address} exists, and is not this checkpoint")).hint(
                "find out who wrote it; `agentaudit verify --anchor` checks the log against it",
            )),
        }
    }
}

fn create_file(path: &Path, text: &str) -> io::Result<bool> {
    fs::create_dir_all(disk::folder_of(path))?;
    Ok(disk::create_once(path, text.as_bytes(), 0o444)? || fs::read_to_string(path)? == text)
}

/// What a webhook receives. Saved to a file, it is an anchor.
pub fn as_json(checkpoint: &Checkpoint) -> serde_json::Value {
    json!({
        "origin": checkpoint.origin.to_string(),
        "size": checkpoint.size,
        "root": checkpoint.root,
        "checkpoint": checkpoint.note.as_str(),
    })
}
