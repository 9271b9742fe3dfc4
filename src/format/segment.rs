//! The names of segments and of the files that belong to them.

use std::fmt;

use chrono::NaiveDate;

use super::checkpoint::Origin;

pub const HEAD: &str = "head";
pub const LOGS: &str = "logs";
pub const SEALS: &str = "seals";
pub const SNAPSHOTS: &str = "snapshots";
pub const INDEX: &str = "index";
/// The file that only an archive has.
pub const ARCHIVE: &str = "archive";
/// In an archive: which copy of the store may write there. Readers ignore it.
pub const OWNER: &str = "owner";

/// What the file `archive` holds: the id of the store whose archive this is.
pub fn archive_label(origin: Origin) -> String {
    format!("agentaudit archive v1\nstore {:016x}\n", origin.store)
}

/// The size at which a day's log goes on in a further part.
pub const PART_BYTES: u64 = 256_000_000;

/// More bytes than a part can hold, with its last record as long as a record can be.
pub const MAX_LOG_BYTES: u64 = 1 << 30;

/// More records than a part can hold. A seal that claims more is not ours.
pub const MAX_RECORDS: u64 = 1 << 21;

/// `audit-2027-01-02`, then `audit-2027-01-02.p0002` and so on. Names sort in the log's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SegmentName {
    pub day: NaiveDate,
    pub(crate) part: u32,
}

impl SegmentName {
    pub fn first_of(day: NaiveDate) -> Self {
        Self { day, part: 1 }
    }

    /// The segment to start on `today`. A clock that steps back does not take the names with it.
    pub fn next(self, today: NaiveDate) -> Self {
        match self.part.checked_add(1) {
            Some(part) if today <= self.day => Self { part, ..self },
            _ => Self::first_of(today.max(self.day + chrono::Days::new(1))),
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::of_file(text).and_then(|(name, suffix)| suffix.is_empty().then_some(name))
    }

    /// Splits a file's name into its segment and what follows, such as `.jsonl`.
    pub fn of_file(file: &str) -> Option<(Self, &str)> {
        let (day, rest) = file.strip_prefix("audit-")?.split_at_checked(10)?;
        let part = rest.strip_prefix(".p").and_then(|rest| rest.split('.').next()?.parse().ok());
        let name = Self { day: day.parse().ok()?, part: part.unwrap_or(1).max(1) };
        Some((name, file.strip_prefix(&name.to_string())?))
    }

    pub fn log(self) -> String {
        format!("{LOGS}/{self}.jsonl")
    }

    pub fn compressed_log(self) -> String {
        format!("{LOGS}/{self}.jsonl.zst")
    }

    pub fn seal(self) -> String {
        format!("{SEALS}/{self}.seal")
    }

    pub fn receipts(self) -> String {
        format!("{SEALS}/{self}.receipts")
    }

    /// A checkpoint that `seal` kept when the log had reached `seq`.
    pub fn checkpoint(self, seq: u64) -> String {
        format!("{SEALS}/{self}.{seq:012}.checkpoint")
    }

    pub fn snapshots(self) -> String {
        format!("{SNAPSHOTS}/{self}")
    }

    pub fn pack(self) -> String {
        format!("{SNAPSHOTS}/{self}/content.pack")
    }

    /// The index file that starts `offset` records into the segment.
    pub fn index(self, offset: u64) -> String {
        format!("{INDEX}/{self}.{offset}.index")
    }

    pub fn hints(self) -> String {
        format!("{INDEX}/{self}.hints")
    }
}

impl fmt::Display for SegmentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.part {
            1 => write!(f, "audit-{}", self.day),
            part => write!(f, "audit-{}.p{part:04}", self.day),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_one_form_parse() {
        let second = SegmentName::parse("audit-2027-01-02.p0002").unwrap();
        assert_eq!(SegmentName::of_file("audit-2027-01-02.p0002.jsonl"), Some((second, ".jsonl")));
        for name in [
            "audit-2027-01-02/../x",
            "../audit-2027-01-02",
            "audit-2027-01-02.p2",
            "audit-2027-13-02",
        ] {
            assert_eq!(SegmentName::parse(name), None, "{name}");
        }
    }

    #[test]
    fn names_only_go_forward() {
        let name = SegmentName::parse("audit-2027-01-02").unwrap();
        let next = |today: &str| name.next(today.parse().unwrap()).to_string();
        assert_eq!(next("2027-01-05"), "audit-2027-01-05");
        assert_eq!(next("2027-01-02"), "audit-2027-01-02.p0002");
        assert_eq!(next("2026-12-31"), "audit-2027-01-02.p0002");
    }
}
