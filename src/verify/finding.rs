//! What verification can find, and what that means for its verdict.

use std::path::PathBuf;

use serde::Serialize;

use crate::format::hash::Hash;
use crate::format::segment::SegmentName;

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Intact,
    Unproven,
    Tampered,
}

macro_rules! faults {
    ($($fault:ident $name:literal $verdict:ident,)*) => {
        /// The kinds of finding. `docs/verify.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        pub enum Fault {
            $(#[serde(rename = $name)] $fault,)*
        }

        impl Fault {
            pub const ALL: &[Fault] = &[$(Fault::$fault,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Fault::$fault => $name,)*
                }
            }

            pub fn verdict(self) -> Verdict {
                match self {
                    $(Fault::$fault => Verdict::$verdict,)*
                }
            }
        }
    };
}

faults! {
    Altered "altered" Tampered,
    BrokenLink "broken-link" Tampered,
    Missing "missing" Tampered,
    Inserted "inserted" Tampered,
    Reordered "reordered" Tampered,
    Malformed "malformed" Tampered,
    TreeMismatch "tree-mismatch" Tampered,
    ForgedTombstone "forged-tombstone" Tampered,
    BadSeal "bad-seal" Tampered,
    BadReceipt "bad-receipt" Tampered,
    DamagedFile "damaged-file" Tampered,
    DamagedContent "damaged-content" Tampered,
    MissingContent "missing-content" Tampered,
    AnchorMismatch "anchor-mismatch" Tampered,
    MissingStore "missing-store" Tampered,
    UnknownKey "unknown-key" Unproven,
    Unsealed "unsealed" Unproven,
    Excerpt "excerpt" Unproven,
    Empty "empty" Unproven,
    NoAnchor "no-anchor" Unproven,
    StaleAnchor "stale-anchor" Unproven,
    EndsEarly "ends-early" Unproven,
    OutOfReach "out-of-reach" Unproven,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub kind: Fault,
    #[serde(serialize_with = "lossy")]
    pub file: PathBuf,
    pub line: Option<u64>,
    /// The first record concerned.
    pub seq: Option<u64>,
    pub message: String,
    /// The reason with which it was put on the record, after which it no longer fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub acknowledged: Option<String>,
    #[serde(skip)]
    pub segment: Option<SegmentName>,
    /// Names this very damage: any further change to the bytes concerned gives another hash.
    #[serde(skip)]
    pub identity: Option<Hash>,
}

fn lossy<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

impl Finding {
    pub fn new(kind: Fault, file: PathBuf, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            file,
            line: None,
            seq: None,
            message,
            acknowledged: None,
            segment: None,
            identity: None,
        }
    }

    pub fn at(self, line: Option<u64>, seq: Option<u64>) -> Self {
        Self { line, seq, ..self }
    }

    /// Ties the finding to the hash of the bytes in which it was found.
    pub fn identify(&mut self, segment: Option<SegmentName>, bytes: Hash) {
        let place = [self.line, self.seq].map(|n| n.map_or("-".into(), |n| n.to_string()));
        self.segment = segment;
        self.identity = Some(Hash::of(format!("{} {} {bytes}", self.kind.name(), place.join(" "))));
    }

    pub fn verdict(&self) -> Verdict {
        if self.acknowledged.is_some() { Verdict::Intact } else { self.kind.verdict() }
    }
}

/// The worst verdict among the findings.
pub fn verdict_of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Verdict {
    findings.into_iter().map(Finding::verdict).max().unwrap_or_default()
}

/// "record 4 is" or "records 4 to 9 are".
pub fn records_are(seqs: &std::ops::Range<u64>) -> String {
    match seqs.end - seqs.start {
        1 => format!("record {} is", seqs.start),
        _ => format!("records {} to {} are", seqs.start, seqs.end - 1),
    }
}
