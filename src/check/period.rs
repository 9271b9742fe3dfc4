//! Which records are judged, and which earlier ones show what is usual.

use std::collections::BTreeSet;

use chrono::{NaiveDate, TimeDelta};
use serde::Serialize;

use crate::error::Result;
use crate::evidence::{Field, Lookup};
use crate::format::record::Record;
use crate::investigate::Inquiry;
use crate::investigate::filter::Filter;
use crate::json::Text;
use crate::time::Time;

/// Five weeks hold each weekday five times, and a monthly job once.
pub const BASELINE_DAYS: usize = 35;

#[derive(Clone, Debug, Serialize)]
pub struct Period {
    /// Set unless the user chose a time or a run.
    pub recorded_since: Option<Time>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub run: Option<Text>,
}

impl Period {
    pub fn new(filter: &Filter, now: Time) -> Self {
        let Filter { since, until, run, .. } = filter.clone();
        let is_chosen = since.is_some() || until.is_some() || run.is_some();
        Self { recorded_since: (!is_chosen).then(|| now - TimeDelta::days(1)), since, until, run }
    }

    pub(super) fn has(&self, record: &Record, time: Option<Time>) -> bool {
        self.recorded_since.is_none_or(|since| record.at >= since)
            && self.since.is_none_or(|since| time.is_some_and(|time| time >= since))
            && self.until.is_none_or(|until| time.is_some_and(|time| time <= until))
            && self.run.as_ref().is_none_or(|run| run == record.run_id())
    }

    /// The first and last day to read: the period's, after the latest days before it on which
    /// anything was recorded. An event can be recorded at any time after it happened.
    pub(super) fn days(&self, inquiry: &Inquiry) -> Result<(NaiveDate, NaiveDate)> {
        let start = self.recorded_since.or(self.since);
        let (mut first, mut last) =
            (start.map_or(NaiveDate::MIN, |time| time.date_naive()), NaiveDate::MAX);
        if let Some(run) = &self.run {
            let records = inquiry.find(&[Lookup::Exact(Field::Run, run)])?;
            let days = records.iter().map(|record| record.segment().day);
            (first, last) = days.clone().min().zip(days.max()).unwrap_or((first, last));
        }
        let names = inquiry.evidence().stores().flat_map(|store| &store.names);
        let days = BTreeSet::from_iter(names.map(|name| name.day));
        Ok((days.range(..first).rev().take(BASELINE_DAYS).last().map_or(first, |day| *day), last))
    }
}
