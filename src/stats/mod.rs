//! What the stores hold, what that costs, and who it came from.

pub mod agents;
pub mod sizes;
pub mod waits;

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::NaiveDate;
use rayon::prelude::*;
use serde::Serialize;

use self::agents::{AgentUsage, Ledger, Share};
use self::sizes::Sizes;
use self::waits::{Histogram, Waits};
use crate::check::{anchored_up_to, last_sealed};
use crate::error::Result;
use crate::evidence::{Checked, Place};
use crate::format::record::{Kind, stated_time};
use crate::investigate::Inquiry;
use crate::time::Time;
use crate::verify::store::Store;

#[derive(Default)]
pub struct Stats {
    /// As stored: with exact repeats, and without what was erased or has expired.
    pub kinds: BTreeMap<&'static str, u64>,
    /// They count toward no agent.
    pub repeats: u64,
    pub segments: u64,
    pub expired_segments: u64,
    pub sizes: Sizes,
    /// By the day of recording.
    pub days: BTreeMap<NaiveDate, Day>,
    pub agents: Vec<AgentUsage>,
    pub waits: Option<Waits>,
    pub stores: Vec<Sealing>,
}

#[derive(Clone, Copy, Default)]
pub struct Day {
    pub records: u64,
    pub sizes: Sizes,
}

#[derive(Serialize)]
pub struct Sealing {
    pub store: PathBuf,
    pub last_commit: Option<Time>,
    /// When `seal` last kept a checkpoint, by that file's date.
    pub last_seal: Option<Time>,
    pub records_since_seal: u64,
}

impl Sealing {
    fn of(store: &Store) -> Result<Self> {
        let (kept, head) = (last_sealed(store)?, store.head.as_ref().map(|head| &head.extent));
        let sealed = anchored_up_to(store, kept.as_slice());
        Ok(Self {
            store: store.source.path("").components().collect(),
            last_commit: head.map(|head| head.signed_at),
            last_seal: kept.and_then(|checkpoint| checkpoint.made_at),
            records_since_seal: head.map_or(0, |head| head.end.seq.saturating_sub(sealed)),
        })
    }
}

/// What is taken from each record.
struct Entry {
    place: Place,
    kind: Kind,
    cited_bytes: u64,
    wait_milliseconds: Option<i64>,
    share: Option<Share>,
}

impl Entry {
    fn of(record: Checked) -> Option<Self> {
        let stated = record.imported().is_none().then(|| stated_time(&record.fields)).flatten();
        Some(Self {
            place: record.place(),
            kind: record.kind,
            cited_bytes: record.refs.iter().map(|cited| cited.length).fold(0, u64::saturating_add),
            wait_milliseconds: stated.map(|time| (record.at - time).num_milliseconds()),
            share: (!record.kind.is_about_the_store()).then(|| Share::of(&record)),
        })
    }
}

impl Stats {
    /// Of the segments from `first_day` on.
    pub fn gather(inquiry: &Inquiry, first_day: NaiveDate) -> Result<Self> {
        let (evidence, mut stats) = (inquiry.evidence(), Self::default());
        let (mut ledger, mut waits) = (Ledger::default(), Histogram::default());
        // The records and cited bytes of each segment of each store.
        let mut held = Vec::from_iter(evidence.stores().map(|it| vec![(0, 0_u64); it.names.len()]));
        let add = |entry: Entry| {
            let (records, cited) = &mut held[entry.place.store][entry.place.segment()];
            (*records, *cited) = (*records + 1, cited.saturating_add(entry.cited_bytes));
            *stats.kinds.entry(entry.kind.name()).or_default() += 1;
            entry.wait_milliseconds.into_iter().for_each(|wait| waits.add(wait));
            entry.share.into_iter().for_each(|share| ledger.add(share));
            Ok(())
        };
        inquiry.note(evidence.scan_segments(|name| name.day >= first_day, Entry::of, add)?);
        (stats.repeats, stats.waits) = (ledger.repeats, waits.waits());
        stats.agents = ledger.finish();
        for (position, (store, held)) in evidence.stores().zip(held).enumerate() {
            let wanted = store.names.par_iter().zip(held).enumerate();
            let wanted = wanted.filter(|(_, (name, _))| name.day >= first_day);
            let measured = wanted.map(|(index, (name, (records, cited)))| {
                let segment = evidence.segment(position, index)?;
                Ok((
                    name.day,
                    segment.is_expired(),
                    Day { records, sizes: Sizes::of(segment, cited)? },
                ))
            });
            for (date, is_expired, day) in measured.collect::<Result<Vec<_>>>()? {
                stats.segments += u64::from(!is_expired);
                stats.expired_segments += u64::from(is_expired);
                stats.add((!is_expired).then_some(date), day);
            }
            for (name, bytes) in sizes::side_files(store)? {
                let sizes = Sizes { index_and_seals: bytes, ..Sizes::default() };
                let date = Some(name.day).filter(|date| stats.days.contains_key(date));
                if name.day >= first_day {
                    stats.add(date, Day { records: 0, sizes });
                }
            }
            stats.stores.push(Sealing::of(store)?);
        }
        Ok(stats)
    }

    fn add(&mut self, date: Option<NaiveDate>, Day { records, sizes }: Day) {
        self.sizes += sizes;
        if let Some(day) = date.map(|date| self.days.entry(date).or_default()) {
            day.records += records;
            day.sizes += sizes;
        }
    }

    pub fn records(&self) -> u64 {
        self.kinds.values().sum()
    }

    pub fn decisions(&self) -> u64 {
        self.kinds.get(Kind::Decision.name()).copied().unwrap_or(0)
    }

    /// A share of `bytes` for each decision, if there are any.
    pub fn per_decision(&self, bytes: u64) -> Option<u64> {
        bytes.checked_div(self.decisions())
    }
}
