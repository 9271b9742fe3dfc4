//! A bundle: one run's evidence in a tar file that proves itself. `docs/bundles.md` specifies it.
//!
//! [`export`] writes one. A [`Bundle`] is one that was read, which like a store is hostile input.
//! It holds an [excerpt](crate::verify::excerpt) of each segment that the run's evidence lies in.

mod archive;
pub mod export;
mod reader;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::reader::Bundle;
use crate::format::hash::Hash;
use crate::format::segment::SegmentName;
use crate::json::Text;
use crate::time::Time;

const FORMAT: &str = "agentaudit bundle v1";

/// A file in a bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Member {
    Manifest,
    Signature,
    /// Of this segment of the store with this number.
    Of(u32, SegmentName, Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Seal,
    Records,
    Proofs,
    Receipts,
    Pack,
}

impl Part {
    const ALL: [Self; 5] = [Self::Seal, Self::Records, Self::Proofs, Self::Receipts, Self::Pack];

    fn name(self) -> &'static str {
        match self {
            Self::Seal => "seal",
            Self::Records => "records.jsonl",
            Self::Proofs => "proofs.jsonl.zst",
            Self::Receipts => "receipts",
            Self::Pack => "content.pack",
        }
    }

    /// The file of a store that this one stands for.
    fn in_store(self, segment: SegmentName) -> Option<String> {
        match self {
            Self::Seal => Some(segment.seal()),
            Self::Records => Some(segment.log()),
            Self::Proofs => None,
            Self::Receipts => Some(segment.receipts()),
            Self::Pack => Some(segment.pack()),
        }
    }
}

impl Member {
    /// Each member has one spelling, so no two names can be made to stand for the same.
    fn parse(name: &str) -> Option<Self> {
        let member = match Vec::from_iter(name.split('/'))[..] {
            ["manifest.json"] => Self::Manifest,
            ["manifest.note"] => Self::Signature,
            [store, segment, file] => Self::Of(
                store.strip_prefix("store-")?.parse().ok()?,
                SegmentName::parse(segment)?,
                Part::ALL.into_iter().find(|part| part.name() == file)?,
            ),
            _ => return None,
        };
        (member.to_string() == name).then_some(member)
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Manifest => write!(f, "manifest.json"),
            Self::Signature => write!(f, "manifest.note"),
            Self::Of(store, segment, part) => write!(f, "store-{store}/{segment}/{}", part.name()),
        }
    }
}

/// What the exporter says of a bundle. It is anyone's claim unless the exporter's key is trusted.
#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    format: String,
    run_id: Text,
    exported_at: Time,
    /// The public key that signed this.
    exported_by: String,
    /// Whether the exporter had proof that these were all the run's records in the stores it read.
    complete: bool,
    /// Whether the content that those stores still had is here.
    content: bool,
    /// Whether segments from before the run's first record had expired.
    follows_expiry: bool,
    files: BTreeMap<String, Hash>,
}

/// The text of the note that signs a manifest.
fn statement(manifest: &[u8]) -> String {
    format!("{FORMAT}\nmanifest {}\n", Hash::of(manifest))
}
