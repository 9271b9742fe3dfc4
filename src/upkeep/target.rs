//! What an erasure is aimed at.

use std::collections::BTreeSet;

use regex::bytes::{Regex, RegexBuilder};

use super::Upkeep;
use crate::error::{Error, Result};
use crate::evidence::{Checked, Evidence, Field, Lookup, as_stored};
use crate::format::hash::Hash;
use crate::format::record::Record;

pub enum Target {
    Run(String),
    Content(Hash),
    Matching(Regex),
}

impl Target {
    /// Matches `text` in any case, also as JSON spells it, once or twice over.
    pub fn matching(text: &str) -> Result<Self> {
        let escaped = |text: &str| String::from_utf8_lossy(&as_stored(text)).into_owned();
        let in_ascii = |text: &str| -> String {
            let unit = |unit: u16| {
                char::from_u32(unit.into())
                    .filter(char::is_ascii)
                    .map_or(format!("\\u{unit:04x}"), String::from)
            };
            escaped(text).encode_utf16().map(unit).collect()
        };
        let once = [
            text.into(),
            escaped(text),
            in_ascii(text),
            in_ascii(&text.to_lowercase()),
            in_ascii(&text.to_uppercase()),
        ];
        let spellings = BTreeSet::from_iter(
            once.iter().flat_map(|once| [regex::escape(once), regex::escape(&escaped(once))]),
        );
        let pattern =
            RegexBuilder::new(&Vec::from_iter(spellings).join("|")).case_insensitive(true).build();
        pattern.map(Self::Matching).map_err(|_| {
            Error::new("that text is too long to search for").hint("give a distinctive part of it")
        })
    }

    pub(super) fn holds(&self, bytes: &[u8]) -> bool {
        matches!(self, Self::Matching(pattern) if pattern.is_match(bytes))
    }

    /// Whether the record itself goes, as opposed to some of its content.
    pub(super) fn is(&self, record: &Record) -> bool {
        self.holds(record.body()) || matches!(self, Self::Run(run) if run == record.run_id())
    }

    /// Whether these stored lines may have one of the run that is being erased.
    pub(super) fn is_named_in(&self, lines: &[u8]) -> bool {
        let Self::Run(run) = self else { return false };
        memchr::memmem::find(lines, &[br#""run_id":""#, &as_stored(run)[..], b"\""].concat())
            .is_some()
    }

    /// `reason` without the very text that is being erased.
    pub(super) fn purge(&self, reason: &str) -> String {
        match self {
            Self::Matching(pattern) => {
                String::from_utf8_lossy(&pattern.replace_all(reason.as_bytes(), b"[erased]")).into()
            }
            _ => reason.into(),
        }
    }
}

impl Upkeep {
    /// Takes no prefix: once a run is erased, its id could be the prefix of another's.
    pub fn run_to_erase(&self, run: &str) -> Result<Target> {
        let erased = Hash::of(run).to_string();
        let lookups = [Lookup::Exact(Field::Run, run), Lookup::Exact(Field::ErasedRun, &erased)];
        match self.look_up(&lookups)?.is_empty() {
            true => Err(Error::new(format!("there is no run {run}"))
                .hint("give its whole id, as `agentaudit runs --json` prints it")),
            false => Ok(Target::Run(run.into())),
        }
    }

    fn look_up(&self, lookups: &[Lookup]) -> Result<Vec<Checked>> {
        let found = Evidence::new(vec![self.read()?])?.find(lookups)?;
        if found.records.is_empty() {
            super::require_all_read(&found.coverage, "look that up")?;
        }
        Ok(found.records)
    }

    pub fn content_to_erase(&self, digits: &str) -> Result<Target> {
        let digits = digits.to_ascii_lowercase();
        let citing = self.look_up(&[Lookup::Prefix(Field::Content, &digits)])?;
        let cited = citing.iter().flat_map(|record| &record.refs).map(|content| content.sha256);
        let mut hashes =
            BTreeSet::from_iter(cited.filter(|hash| hash.to_hex().as_str().starts_with(&digits)));
        match (hashes.pop_first(), hashes.first()) {
            (Some(hash), None) => Ok(Target::Content(hash)),
            (Some(first), Some(second)) => {
                Err(Error::new(format!("sha256:{digits} could be {first} or {second}"))
                    .hint("give more of the hash"))
            }
            (None, _) => Err(Error::new(format!("no record cites stored content sha256:{digits}"))
                .hint("`agentaudit show ID` lists a record's content")),
        }
    }
}
