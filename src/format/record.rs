//! A record: one event on one line, inside the envelope that chains it to the one before.

use serde::{Deserialize, Serialize};

use super::hash::Hash;
use super::{decimal, merkle};
use crate::json::{Json, Object, Text};
use crate::time::{self, Time};

/// The top-level keys that only the recorder may write.
pub const RESERVED_KEYS: [&str; 11] = [
    "v",
    "seq",
    "prev",
    "at",
    "salt",
    "refs",
    "withheld",
    "imported",
    "redactions",
    "gate",
    "hash",
];

/// The members that serve only to chain and prove a record.
pub const CHAIN_KEYS: [&str; 4] = ["hash", "salt", "prev", "v"];

/// Readers refuse a longer line or a longer piece of content, so the recorder writes neither.
pub const MAX_STORED_BYTES: u64 = 512 << 20;

const OPENING: &[u8] = br#"{"v":1,"seq":"#;
const PREV: &[u8] = br#","prev":""#;
const AT: &[u8] = br#"","at":""#;
const SALT: &[u8] = br#"","salt":""#;
const REFS: &[u8] = br#","refs":"#;
const TOMBSTONE: &[u8] = br#"","kind":"tombstone""#;
const HASH: &[u8] = br#","hash":""#;
const CLOSING: &[u8] = br#""}"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Kind {
    Context,
    Decision,
    Outcome,
    Compaction,
    Event,
    Unparsed,
    Recovery,
    Gap,
    Replacement,
    Retention,
    Erasure,
    Acknowledgement,
    Archival,
}

impl Kind {
    const NAMES: [(Kind, &str); 13] = [
        (Kind::Context, "context"),
        (Kind::Decision, "decision"),
        (Kind::Outcome, "outcome"),
        (Kind::Compaction, "compaction"),
        (Kind::Event, "event"),
        (Kind::Unparsed, "unparsed"),
        (Kind::Recovery, "recovery"),
        (Kind::Gap, "gap"),
        (Kind::Replacement, "replacement"),
        (Kind::Retention, "retention"),
        (Kind::Erasure, "erasure"),
        (Kind::Acknowledgement, "acknowledgement"),
        (Kind::Archival, "archival"),
    ];

    pub fn parse(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    /// Whether an event may claim this kind. Only agentaudit writes the others.
    pub fn is_for_events(self) -> bool {
        use Kind::*;
        matches!(self, Context | Decision | Outcome | Compaction | Event)
    }

    /// Whether the record is about the store itself, and so belongs to no run.
    pub fn is_about_the_store(self) -> bool {
        !self.is_for_events() && self != Kind::Unparsed
    }
}

/// Cites a value that was taken out of the record and stored as content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContentRef {
    /// A JSON Pointer to where the value stood. The record holds null there.
    pub path: Text,
    pub sha256: Hash,
    pub length: u64,
    /// Whether the bytes are JSON, as opposed to the bytes of a string.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub json: bool,
}

/// The fixed parts of a line, which are all that verifying needs.
#[derive(Clone, Copy)]
pub struct Envelope<'a> {
    pub seq: u64,
    pub prev: Hash,
    /// The hash that the line states.
    pub hash: Hash,
    hashed: &'a [u8],
    after_prev: &'a [u8],
}

impl<'a> Envelope<'a> {
    /// Reads a line without its newline.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let (rest, hash) = line.strip_suffix(CLOSING)?.split_last_chunk()?;
        let hashed = rest.strip_suffix(HASH)?;
        let rest = hashed.strip_prefix(OPENING)?;
        let (seq, rest) = rest.split_at(rest.iter().position(|byte| *byte == b',')?);
        let (prev, after_prev) = rest.strip_prefix(PREV)?.split_first_chunk()?;
        let (seq, prev, hash) = (decimal(seq)?, lowercase_hash(prev)?, lowercase_hash(hash)?);
        Some(Self { seq, prev, hash, hashed, after_prev })
    }

    pub fn is_tombstone(&self) -> bool {
        self.after_prev == TOMBSTONE
    }

    /// The hash that the line's bytes have. A tombstone has none but the one it states.
    pub fn actual_hash(&self) -> Hash {
        if self.is_tombstone() { self.hash } else { merkle::leaf(self.hashed) }
    }

    /// When it was recorded. These texts sort as their times do.
    pub fn at(&self) -> Option<&'a [u8]> {
        let rest = self.after_prev.strip_prefix(AT)?;
        Some(&rest[..memchr::memchr(b'"', rest)?])
    }

    /// The members from `kind` up to `hash`: the same whenever the same event is recorded.
    pub fn body(&self) -> Option<&'a [u8]> {
        let salt = self.after_prev[AT.len() + self.at()?.len()..].strip_prefix(SALT)?;
        salt.get(32..)?.strip_prefix(br#"","#)
    }

    pub fn kind(&self) -> Option<Kind> {
        let rest = self.body()?.strip_prefix(br#""kind":""#)?;
        let is_next = |name: &str| {
            rest.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.starts_with(b"\""))
        };
        Kind::NAMES.iter().find(|(_, name)| is_next(name)).map(|(kind, _)| *kind)
    }

    pub fn run_id(&self) -> Option<String> {
        let rest = after_string(self.body()?.strip_prefix(br#""kind":""#)?)?;
        let quoted = rest.strip_prefix(br#","run_id":"#)?;
        String::deserialize(&mut serde_json::Deserializer::from_slice(quoted)).ok()
    }

    /// The content that the record cites.
    pub fn refs(&self) -> Option<Vec<ContentRef>> {
        match self.after_id()?.strip_prefix(REFS) {
            Some(refs) => Vec::deserialize(&mut serde_json::Deserializer::from_slice(refs)).ok(),
            None => Some(Vec::new()),
        }
    }

    pub fn cites_content(&self) -> bool {
        self.after_id().is_some_and(|rest| rest.starts_with(REFS))
    }

    fn after_id(&self) -> Option<&'a [u8]> {
        let keys = [&br#""kind":""#[..], br#","run_id":""#, br#","id":""#];
        keys.iter().try_fold(self.body()?, |rest, key| after_string(rest.strip_prefix(*key)?))
    }

    /// Appends the line that stands for this record once it is erased.
    pub fn write_tombstone(&self, out: &mut Vec<u8>) {
        write_opening(self.seq, self.prev, out);
        out.extend(TOMBSTONE);
        write_closing(self.hash, out);
    }
}

/// Hex in any other case would be a second spelling of the same line.
fn lowercase_hash(digits: &[u8; 64]) -> Option<Hash> {
    let lowercase = digits.iter().fold(0x20, |all, digit| all & digit) != 0;
    Hash::from_hex(digits).filter(|_| lowercase)
}

/// What follows the closing quote of the JSON string that `rest` is inside.
fn after_string(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        let found = memchr::memchr2(b'"', b'\\', rest)?;
        if rest[found] == b'"' {
            return Some(&rest[found + 1..]);
        }
        rest = rest.get(found + 2..)?;
    }
}

/// Appends a record and its newline, and returns its hash.
pub fn write_record(
    seq: u64,
    prev: Hash,
    at: &str,
    salt: [u8; 16],
    body: &[u8],
    out: &mut Vec<u8>,
) -> Hash {
    let start = out.len();
    write_opening(seq, prev, out);
    let mut salt_digits = const_hex::Buffer::<16>::new();
    for part in [AT, at.as_bytes(), SALT, salt_digits.format(&salt).as_bytes(), br#"","#, body] {
        out.extend_from_slice(part);
    }
    let hash = merkle::leaf(&out[start..]);
    write_closing(hash, out);
    hash
}

fn write_opening(seq: u64, prev: Hash, out: &mut Vec<u8>) {
    for part in
        [OPENING, itoa::Buffer::new().format(seq).as_bytes(), PREV, prev.to_hex().as_bytes()]
    {
        out.extend_from_slice(part);
    }
}

/// Appends the bytes with which the record that has this hash ends.
pub fn write_closing(hash: Hash, out: &mut Vec<u8>) {
    for part in [HASH, hash.to_hex().as_bytes(), CLOSING, b"\n"] {
        out.extend_from_slice(part);
    }
}

/// A record, parsed whole.
#[derive(Clone, Debug)]
pub struct Record {
    pub seq: u64,
    pub hash: Hash,
    pub kind: Kind,
    /// When it was recorded.
    pub at: Time,
    pub refs: Vec<ContentRef>,
    /// Every member, the envelope's included, but once compacted none of the [`CHAIN_KEYS`].
    pub fields: Object,
    line: String,
}

impl Record {
    pub fn parse(line: &[u8]) -> Option<Self> {
        let envelope = Envelope::parse(line)?;
        let Json::Object(fields) = Json::parse_stored(line).ok()? else { return None };
        Some(Self {
            seq: envelope.seq,
            hash: envelope.hash,
            kind: Kind::parse(fields["kind"].as_str()?)?,
            at: time::parse(fields["at"].as_str()?)?,
            refs: envelope.refs()?,
            fields,
            line: str::from_utf8(line).ok()?.into(),
        })
    }

    /// The same record in two thirds of the memory, for one that is kept among thousands.
    pub fn compacted(mut self) -> Self {
        for key in CHAIN_KEYS {
            self.fields.remove(key);
        }
        // A copy has no spare room, at any depth.
        Self { fields: self.fields.clone(), refs: self.refs.clone(), ..self }
    }

    /// Empty for a record about the store itself.
    pub fn run_id(&self) -> &str {
        self.fields["run_id"].as_str().unwrap_or_default()
    }

    pub fn id(&self) -> &str {
        self.fields["id"].as_str().unwrap_or_default()
    }

    /// The line as stored, without its newline.
    pub fn line(&self) -> &str {
        &self.line
    }

    /// See [`Envelope::body`].
    pub fn body(&self) -> &[u8] {
        Envelope::parse(self.line.as_bytes())
            .and_then(|envelope| envelope.body())
            .unwrap_or_default()
    }

    /// The format of the file or transcript that it came from; `None` if it was recorded live.
    pub fn imported(&self) -> Option<&str> {
        self.fields["imported"].as_str()
    }

    /// When the event happened, if that is known.
    pub fn time(&self) -> Option<Time> {
        stated_time(&self.fields).or(self.imported().is_none().then_some(self.at))
    }

    pub fn content_at(&self, path: &str) -> Option<&ContentRef> {
        self.refs.iter().find(|content| content.path == path)
    }
}

/// The time that an event gives for itself.
pub fn stated_time(fields: &Object) -> Option<Time> {
    time::of_json(&fields["timestamp"]).or_else(|| time::of_json(&fields["timing"]["decided_at"]))
}

/// The id in a field such as `agent` or `model`, which is an object or just the id.
pub fn id_of(value: &Json) -> Option<&str> {
    value["id"].as_id().or(value.as_id())
}

/// Whether an event reports a failure.
pub fn has_error(fields: &Object) -> bool {
    let error = &fields["error"];
    let stored_apart =
        |list| fields[list].items().iter().any(|entry| entry["path"].as_str() == Some("/error"));
    !(matches!(error, Json::Null | Json::Bool(false)) || error.as_str() == Some(""))
        || stored_apart("refs")
        || stored_apart("withheld")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_has_its_own_name() {
        for (kind, name) in Kind::NAMES {
            assert_eq!(kind.name(), name);
        }
    }

    #[test]
    fn only_the_envelopes_refs_cite_content() {
        let cited = format!(r#","refs":[{{"path":"/a","sha256":"{}","length":1}}]"#, Hash::ZERO);
        let refs = |id: &str, rest: &str| {
            let body = format!(r#""kind":"event","run_id":"r","id":{}{rest}"#, Json::from(id));
            let mut line = Vec::new();
            write_record(
                0,
                Hash::ZERO,
                "2027-01-02T00:00:00.000Z",
                [0; 16],
                body.as_bytes(),
                &mut line,
            );
            Record::parse(line.trim_ascii_end()).unwrap().refs.len()
        };
        assert_eq!(refs("a\\", &cited), 1);
        assert_eq!(refs(&format!("\"{cited}"), ""), 0);
        assert_eq!(refs("a", &format!(r#","x":{{"y":1{cited}}}"#)), 0);
    }
}
