//! What happened in a run, and what an agent saw when it decided.
//!
//! Everything is asked through an [`Inquiry`], which remembers how far its answers can be relied on.

pub mod decision;
pub mod event;
pub mod excerpt;
pub mod filter;
pub mod hooked;
pub mod listing;
pub mod questions;
pub mod resolve;
pub mod run;
pub mod search;
pub mod short;
pub mod sieve;
pub mod window;

use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use self::event::Slot;
use crate::error::Result;
use crate::evidence::{Checked, Citing, Content, Coverage, Evidence, Integrity, Lookup};
use crate::format::record::{ContentRef, Kind};
use crate::json::Json;
use crate::time::Time;
use crate::verify::finding::Fault;
use crate::verify::segment::Removal;

/// So many parsed records take about as much memory as the cache of content does.
const MANY_RECORDS: usize = 25_000;

pub struct Inquiry {
    evidence: Evidence,
    coverage: Mutex<Coverage>,
}

/// A field's value, wherever it is kept.
#[derive(Clone, Debug)]
pub enum Value {
    Absent,
    Text(String),
    /// Any value but a string, as compact JSON.
    Json(String),
    Unavailable(Loss),
}

/// Why content that a record once had cannot be read.
#[derive(Clone, Debug)]
pub enum Loss {
    Withheld,
    Sensitive,
    Expired(Time),
    Erased(Removal),
    LeftOut,
    Damaged,
    /// It was moved to an archive, which cannot be read.
    OutOfReach,
}

impl Value {
    pub fn of(value: &Json) -> Self {
        match value {
            Json::Null => Self::Absent,
            Json::String(text) => Self::Text(text.to_string()),
            other => Self::Json(other.to_string()),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Json(text) => Some(text),
            _ => None,
        }
    }

    /// What cannot be read becomes a note in brackets.
    pub fn into_json(self) -> Json {
        match self {
            Self::Absent => Json::Null,
            Self::Text(text) => text.into(),
            Self::Json(text) => Json::parse_stored(text.as_bytes()).unwrap_or_else(|_| text.into()),
            Self::Unavailable(loss) => format!("[{loss}]").into(),
        }
    }
}

impl std::fmt::Display for Loss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Withheld => write!(f, "not kept: only its hash was recorded"),
            Self::Sensitive => write!(f, "not kept: it was marked sensitive"),
            Self::Expired(at) => write!(f, "expired on {}", at.date_naive()),
            Self::Erased(Removal { at, reason }) => {
                write!(f, "erased on {} ({reason})", at.date_naive())
            }
            Self::LeftOut => write!(f, "left out of this bundle"),
            Self::Damaged => write!(f, "damaged or missing"),
            Self::OutOfReach => write!(f, "in an archive that is out of reach"),
        }
    }
}

impl Inquiry {
    pub fn new(evidence: Evidence) -> Self {
        Self { evidence, coverage: Mutex::default() }
    }

    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    /// The worst of all that was looked up and read so far.
    pub fn coverage(&self) -> Coverage {
        self.tally().clone()
    }

    pub fn integrity(&self) -> Integrity {
        self.tally().integrity
    }

    pub fn find(&self, lookups: &[Lookup]) -> Result<Vec<Checked>> {
        if lookups.is_empty() {
            return Ok(Vec::new());
        }
        let found = self.evidence.find(lookups)?;
        if found.records.len() > MANY_RECORDS {
            crate::verify::pack::shrink_cache();
        }
        let worst = found.records.iter().map(Checked::integrity).max().unwrap_or_default();
        self.note(found.coverage);
        self.note(Coverage { integrity: worst, findings: Vec::new() });
        Ok(found.records)
    }

    /// See [`Evidence::scan`].
    pub fn scan<T: Send>(
        &self,
        worth_parsing: impl Fn(&[u8]) -> bool + Sync,
        map: impl Fn(Checked) -> Option<T> + Sync,
        sink: impl FnMut(T) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.evidence.scan(worth_parsing, map, sink).map(|coverage| self.note(coverage))
    }

    /// See [`Evidence::scan_content`].
    pub fn scan_content<T: Send + Sync>(
        &self,
        wanted: impl Fn(Kind, &ContentRef) -> bool + Sync,
        examine: impl Fn(&[u8], bool) -> Option<T> + Sync,
        sink: impl FnMut(Citing<T>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.evidence.scan_content(wanted, examine, sink).map(|coverage| self.note(coverage))
    }

    /// Checks all the content that these records cite, each piece once.
    pub fn check_content<'r>(&self, records: impl IntoIterator<Item = &'r Checked>) -> Result<()> {
        let mut seen = foldhash::HashSet::default();
        let cited: Vec<_> = records
            .into_iter()
            .flat_map(|record| record.refs.iter().map(move |cited| (record, cited)))
            .filter(|(record, cited)| {
                seen.insert((record.place().store, record.place().segment(), cited.sha256))
            })
            .collect();
        self.note(self.evidence.check_content(&cited)?);
        Ok(())
    }

    pub fn bytes(&self, record: &Checked, cited: &ContentRef) -> Result<Result<Vec<u8>, Loss>> {
        let content = self.evidence.content(record, cited)?;
        Ok(match content {
            Content::Present(bytes) => Ok(bytes),
            Content::Expired(at) => Err(Loss::Expired(at)),
            Content::Erased(removal) => Err(Loss::Erased(removal)),
            Content::LeftOut => Err(Loss::LeftOut),
            Content::Lost(ref why) => {
                self.note(content.coverage());
                Err(if why.kind == Fault::OutOfReach { Loss::OutOfReach } else { Loss::Damaged })
            }
        })
    }

    /// The value in one of `record`'s slots.
    pub fn read(&self, record: &Checked, slot: &Slot) -> Result<Value> {
        Ok(match slot {
            Slot::Absent => Value::Absent,
            Slot::Inline(value) => Value::of(value),
            Slot::Withheld { sha256: Some(_), .. } => Value::Unavailable(Loss::Withheld),
            Slot::Withheld { sha256: None, .. } => Value::Unavailable(Loss::Sensitive),
            Slot::Stored(cited) => match self.bytes(record, cited)?.map(decode) {
                Ok(text) if cited.json => Value::Json(text),
                Ok(text) => Value::Text(text),
                Err(loss) => Value::Unavailable(loss),
            },
        })
    }

    /// The value at a JSON Pointer, with whatever was stored apart from within it put back.
    pub fn value(&self, record: &Checked, pointer: &str) -> Result<Value> {
        let event = event::Event::new(&record.fields);
        match event.slot(pointer) {
            Slot::Inline(Json::Object(_) | Json::Array(_)) => {
                Ok(Value::of(&self.restored(record, pointer)?))
            }
            slot => self.read(record, &slot),
        }
    }

    /// Like [`value`](Self::value), but parsed. The empty pointer gives the whole record.
    pub fn restored(&self, record: &Checked, pointer: &str) -> Result<Json> {
        let event = event::Event::new(&record.fields);
        let mut whole = match pointer {
            "" => record.fields.clone().into(),
            _ => event.get(pointer).clone(),
        };
        for (rest, slot) in event.apart_within(pointer) {
            if let Some(place) = whole.pointer_mut(rest) {
                *place = self.read(record, &slot)?.into_json();
            }
        }
        Ok(whole)
    }

    pub(crate) fn note(&self, coverage: Coverage) {
        self.tally().merge(coverage);
    }

    fn tally(&self) -> MutexGuard<'_, Coverage> {
        self.coverage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn decode(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}
