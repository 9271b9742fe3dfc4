//! A fixed split of work between processes that do not talk to each other.
//!
//! A shard's share depends only on names, never on what else the store holds. So processes that
//! read a growing store at different moments still leave nothing out between them.

use std::fmt;
use std::str::FromStr;

use chrono::Datelike;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::format::segment::SegmentName;

/// Part `I` of `N`, counted from 1. The default is the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: u32,
    of: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    /// Every shard of a split in `of`.
    pub fn all(of: u32) -> impl Iterator<Item = Self> {
        (1..=of).map(move |number| Self { number, of })
    }

    pub fn is_whole(self) -> bool {
        self.of == 1
    }

    /// Work that belongs to no run or segment falls to the first shard.
    pub fn is_first(self) -> bool {
        self.number == 1
    }

    pub fn has_run(self, run_id: &str) -> bool {
        self.has(xxh3_64(run_id.as_bytes()))
    }

    /// `host` tells the stores of a fleet apart, and is empty for a store on its own.
    ///
    /// Days and parts are dealt out in turn, which is more even than hashing them. Each round of
    /// days starts at a shard of its own, so that a weekly job does not fall to one of seven.
    pub fn has_segment(self, host: &str, segment: SegmentName) -> bool {
        let day = u64::from(segment.day.num_days_from_ce().unsigned_abs());
        let start = xxh3_64_with_seed(host.as_bytes(), day / u64::from(self.of)) >> 1;
        self.has(start + day + u64::from(segment.part))
    }

    fn has(self, lot: u64) -> bool {
        lot % u64::from(self.of) == u64::from(self.number - 1)
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(number, of)| number.parse().ok().zip(of.parse().ok()));
        match numbers {
            Some((number, of)) if (1..=of).contains(&number) => Ok(Self { number, of }),
            _ => Err("write I/N with I from 1 to N, such as 1/4 for the first of four"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.of)
    }
}

impl serde::Serialize for Shard {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use chrono::{Days, NaiveDate};

    use super::*;

    fn segment(day: u64, part: u32) -> SegmentName {
        let day = NaiveDate::from_ymd_opt(2027, 1, 1).unwrap() + Days::new(day);
        SegmentName { day, part }
    }

    /// How many items each shard has, having checked that each item has exactly one.
    fn shares<T>(of: u32, items: &[T], has: impl Fn(Shard, &T) -> bool) -> Vec<usize> {
        assert!(items.iter().all(|item| Shard::all(of).filter(|s| has(*s, item)).count() == 1));
        Shard::all(of).map(|s| items.iter().filter(|item| has(s, item)).count()).collect()
    }

    #[test]
    fn reads_what_it_prints_and_nothing_out_of_range() {
        assert_eq!("2/4".parse::<Shard>().unwrap().to_string(), "2/4");
        for wrong in ["0/4", "5/4", "1/0", "0/0", "1", "1/2/3", "-1/2", "a/b", "", "1/99999999999"]
        {
            assert!(wrong.parse::<Shard>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn days_and_parts_are_dealt_evenly() {
        let days = Vec::from_iter((0..100).map(|day| segment(day, 1)));
        let parts = Vec::from_iter((1..=100).map(|part| segment(0, part)));
        for (of, segments) in (1..=9).flat_map(|of| [(of, &days), (of, &parts)]) {
            for share in shares(of, segments, |shard, name| shard.has_segment("", *name)) {
                assert!(share.abs_diff(100 / of as usize) <= 2, "{share} of 100 in {of}");
            }
        }
    }

    #[test]
    fn weeks_hosts_and_runs_are_spread() {
        let numbers = Vec::from_iter(0..1400);
        let spreads = [
            shares(7, &numbers, |shard, week| shard.has_segment("", segment(week * 7, 1))),
            shares(7, &numbers, |shard, n| shard.has_segment(&format!("host-{n}"), segment(0, 1))),
            shares(7, &numbers, |shard, n| shard.has_run(&format!("run-{n}"))),
        ];
        assert!(spreads.concat().iter().all(|share| (150..250).contains(share)), "{spreads:?}");
    }
}
