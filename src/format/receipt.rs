//! Receipts: copies, with their proofs, of the records that account for a segment's losses.

use super::checkpoint::RecordProof;
use super::hash::Hash;
use super::record::{Envelope, Kind, Record};
use super::segment::SegmentName;
use crate::json::{Json, Object};
use crate::object;

/// What a record about a segment says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    /// The segment whose chain ends with `end` lost its content, or its records as well.
    Retention { end: Hash, records_too: bool },
    /// Records, content and runs are each named by their hash.
    Erasure { reason: String, records: Vec<Hash>, content: Vec<Hash>, runs: Vec<Hash> },
    /// The findings with these hashes were investigated.
    Acknowledgement { reason: String, damage: Vec<Hash> },
    /// From here on, the store keeps copies of its segments at this address, or no longer does.
    Archive { address: String, in_use: bool },
    /// The content of the segment whose chain ends with `end`, or its records as well, is from here
    /// on in this archive alone.
    Move { end: Hash, to: String, records_too: bool },
}

impl Statement {
    pub fn to_event(&self, segment: SegmentName) -> (Kind, Object) {
        let list = |hashes: &[Hash]| hashes.iter().copied().collect::<Json>();
        let segment = segment.to_string();
        match self {
            Self::Retention { end, records_too } => {
                let drops = if *records_too { "segment" } else { "content" };
                (Kind::Retention, object! { "segment": segment, "end": *end, "drops": drops })
            }
            Self::Erasure { reason, records, content, runs } => (
                Kind::Erasure,
                object! {
                    "segment": segment, "reason": reason.as_str(),
                    "records": list(records), "contents": list(content), "runs": list(runs),
                },
            ),
            Self::Acknowledgement { reason, damage } => (
                Kind::Acknowledgement,
                object! { "segment": segment, "reason": reason.as_str(), "damage": list(damage) },
            ),
            Self::Archive { address, in_use } => (
                Kind::Archival,
                object! {
                    "segment": segment, "archive": address.as_str(),
                    "action": if *in_use { "use" } else { "forget" },
                },
            ),
            Self::Move { end, to, records_too } => (
                Kind::Archival,
                object! {
                    "segment": segment, "archive": to.as_str(), "end": *end,
                    "action": if *records_too { "move-segment" } else { "move-content" },
                },
            ),
        }
    }

    pub fn of(record: &Record) -> Option<(SegmentName, Self)> {
        let fields = &record.fields;
        let hash = |value: &Json| Hash::from_hex(value.as_str()?);
        let list = |key| fields[key].items().iter().map(hash).collect::<Option<Vec<_>>>();
        let reason = || fields["reason"].as_str().map(String::from);
        let statement = match record.kind {
            Kind::Retention => Self::Retention {
                end: hash(&fields["end"])?,
                records_too: fields["drops"].as_str()? == "segment",
            },
            Kind::Erasure => Self::Erasure {
                reason: reason()?,
                records: list("records")?,
                content: list("contents")?,
                runs: list("runs")?,
            },
            Kind::Acknowledgement => {
                Self::Acknowledgement { reason: reason()?, damage: list("damage")? }
            }
            Kind::Archival => {
                match (fields["action"].as_str()?, fields["archive"].as_str()?.into()) {
                    (action @ ("use" | "forget"), address) => {
                        Self::Archive { address, in_use: action == "use" }
                    }
                    (action @ ("move-segment" | "move-content"), to) => Self::Move {
                        end: hash(&fields["end"])?,
                        to,
                        records_too: action == "move-segment",
                    },
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some((SegmentName::parse(fields["segment"].as_str()?)?, statement))
    }
}

/// A record that its proof includes. Who signed the proof's checkpoint is yet to be checked.
pub struct Receipt {
    pub record: Record,
    pub proof: RecordProof,
}

impl Receipt {
    pub fn text(line: &str, proof: &RecordProof) -> String {
        format!("{line}\n{proof}")
    }

    /// The bytes of each receipt in a file.
    pub fn split(bytes: &[u8]) -> Vec<&[u8]> {
        let starts = memchr::memmem::find_iter(bytes, b"\n{").map(|newline| newline + 1);
        let bounds: Vec<_> = [0].into_iter().chain(starts).chain([bytes.len()]).collect();
        bounds.windows(2).map(|pair| &bytes[pair[0]..pair[1]]).collect()
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (line, proof) = str::from_utf8(bytes).ok()?.split_once('\n')?;
        let (record, proof) = (Record::parse(line.as_bytes())?, RecordProof::parse(proof)?);
        let hash = Envelope::parse(line.as_bytes())?.actual_hash();
        (hash == record.hash && proof.includes(hash)).then_some(Self { record, proof })
    }
}
