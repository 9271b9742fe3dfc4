//! What an erasure is aimed at.

use std::collections::BTreeSet;

use super::Upkeep;
use crate::error::{Error, Result};
use crate::evidence::{Checked, Evidence, Field, Lookup, as_stored};
use crate::format::hash::Hash;
use crate::format::record::Record;
use crate::pattern::Pattern;

pub enum Target {
    Run(String),
    Content(Hash),
    Matching(Pattern),
}

impl Target {
    /// Matches `text` in any case, also as JSON spells it, once or twice over.
    pub fn matching(text: &str) -> Result<Self> {
        Pattern::text(text).map(Self::Matching)
    }

    pub(super) fn holds(&self, bytes: &[u8]) -> bool {
        matches!(self, Self::Matching(pattern) if pattern.find(bytes).is_some())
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
            Self::Matching(pattern) => pattern.replace_all(reason, "[erased]"),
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
            found.coverage.require_archives("look that up")?;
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
