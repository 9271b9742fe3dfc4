//! Judges a period's records against the weeks before it: which questions they answer, and what
//! has changed that someone should look at.
//!
//! It is one scan of the period's segments and the baseline's, in memory that does not grow with them.

mod agent;
pub mod alert;
mod anchors;
pub mod answers;
mod baseline;
mod citations;
pub mod period;
mod rates;
pub(crate) mod recent;
pub(crate) mod roster;
mod sighting;
#[cfg(test)]
mod simulations;
mod staleness;
mod versions;
mod watch;

use chrono::TimeDelta;

use self::alert::Alert;
use self::anchors::Unanchored;
pub(crate) use self::anchors::{anchored_up_to, last_sealed};
use self::answers::AgentReport;
use self::period::Period;
use self::sighting::Sighting;
pub(crate) use self::sighting::name;
use self::watch::Watch;
use crate::error::Result;
use crate::investigate::Inquiry;
use crate::investigate::filter::Filter;
use crate::investigate::questions::{self, OwnQuestion};
use crate::time::Time;
use crate::verify::anchor::Anchor;

pub const MAX_SNAPSHOT_BYTES: u64 = 10_000_000;

pub struct Options<'a> {
    pub filter: &'a Filter,
    pub now: Time,
    /// The questions whose gaps are alerts.
    pub require: &'a [usize],
    pub questions: &'a [OwnQuestion],
    /// One limit for every input, in place of each source's own.
    pub stale_after: Option<TimeDelta>,
    pub anchors: Option<&'a [Anchor]>,
    pub max_unanchored: Option<TimeDelta>,
}

pub struct Report {
    pub period: Period,
    /// Those that were judged, without exact repeats.
    pub records: u64,
    /// The busiest first.
    pub agents: Vec<AgentReport>,
    pub alerts: Vec<Alert>,
}

pub fn check(inquiry: &Inquiry, options: &Options) -> Result<Report> {
    questions::check_numbers(options.require, options.questions)?;
    let (period, evidence) = (Period::new(options.filter, options.now), inquiry.evidence());
    let (first_day, last_day) = period.days(inquiry)?;
    let unanchored = evidence.stores().map(|store| Unanchored::of(store, &period, options));
    let mut unanchored = unanchored.collect::<Result<Vec<_>>>()?;
    let mut watch = Watch::new(inquiry, options);
    inquiry.note(evidence.scan_segments(
        |segment| (first_day..=last_day).contains(&segment.day),
        |record| Some(Sighting::of(&record, &period, options)),
        |record| {
            unanchored[record.place.store].iter_mut().for_each(|it| it.meet(record.seq, record.at));
            watch.follow(record)
        },
    )?);
    let records = watch.records;
    let (mut agents, mut alerts) = watch.finish()?;
    let stores = evidence.stores().zip(unanchored);
    alerts.extend(stores.filter_map(|(store, unanchored)| unanchored?.alert(store, options)));
    agents.sort_by(|a, b| (b.decisions, &a.agent).cmp(&(a.decisions, &b.agent)));
    alerts.sort_by(|a, b| (a.cause.rank(), &a.agent).cmp(&(b.cause.rank(), &b.agent)));
    Ok(Report { period, records, agents, alerts })
}
