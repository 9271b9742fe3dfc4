//! The models, templates, tools and schemas that an agent has used, and which of them are news.

use std::collections::BTreeMap;

use chrono::{NaiveDate, TimeDelta};
use foldhash::HashMap;

use super::alert::{Cases, Cause, Change, Example, Version};
use crate::json::Text;
use crate::time::Time;

/// An agent is established after this many active days, uses, and uses for each value that it has had.
const LEAST_DAYS: usize = 3;
const LEAST_USES: u64 = 20;
const USES_PER_VALUE: u64 = 10;
/// Something that had new values on more than one in so many of its latest days always has.
const RESTLESS_ONE_IN: usize = 4;
const RESTLESS_WITHIN: usize = 14;
/// Likewise for a young agent, with this many new values in one day.
const RESTLESS_VALUES: usize = 4;
/// One of several values has replaced another if each was used this often, and never both.
const CLEAR_USES: u64 = 20;
const MOST_NEW_TOOLS: usize = 10;
const DAY: TimeDelta = TimeDelta::days(1);

/// By the time of the event, then by the order of reading.
type Moment = (Time, u64);

/// One use of a value.
pub struct Use<'a> {
    pub example: &'a Example,
    pub order: u64,
    /// Whether it is in the period and passes the filters.
    pub is_subject: bool,
}

/// How an agent comes by its model, and so how much it says that one follows another.
#[derive(Clone, Copy, PartialEq)]
pub enum Chosen {
    Once,
    /// By a person, as in the transcripts of a coding agent.
    ForEachRun,
    /// As for sub-agents.
    ForEachTask,
}

struct Seen {
    version: Version,
    first: Moment,
    last: Moment,
    is_new: bool,
}

#[derive(Default)]
pub struct Versions {
    seen: HashMap<Text, Seen>,
    /// The uses on each day.
    days: BTreeMap<NaiveDate, u64>,
}

impl Versions {
    /// `room` is how many more values may be kept, for all agents together.
    pub fn add(
        &mut self,
        value: &Text,
        Use { example, order, is_subject }: &Use,
        room: &mut usize,
    ) {
        let moment = (example.time, *order);
        *self.days.entry(example.time.date_naive()).or_default() += 1;
        if let Some(seen) = self.seen.get_mut(value) {
            seen.version.uses += 1;
            seen.last = seen.last.max(moment);
            if moment < seen.first {
                // An older transcript, imported late, does not make news of a known value.
                seen.is_new &= is_subject;
                (seen.first, seen.version.first) = (moment, (*example).clone());
            }
        } else if *room > 0 && (self.seen.len() < 64 || self.seen.len() < *room / 8) {
            *room -= 1;
            let version = Version { value: value.clone(), uses: 1, first: (*example).clone() };
            let (first, last, is_new) = (moment, moment, *is_subject);
            self.seen.insert(value.clone(), Seen { version, first, last, is_new });
        }
    }

    /// The latest new definition of a tool. Any counts, even if the old one came back.
    pub fn redefinition(&self) -> Option<Change> {
        self.latest_change(|_, _| true)
    }

    /// The latest new model or template.
    pub fn change(&self, chosen: Chosen) -> Option<Change> {
        self.latest_change(|all, position| {
            let (earlier, new) = (&all[..position], all[position]);
            let has_ended = |old: &&Seen| old.last < new.first;
            let is_clear = |old: &&Seen| old.version.uses.min(new.version.uses) >= CLEAR_USES;
            let has_replaced = || {
                first_used(all, new.first.0 - DAY, new.first.0 + DAY).len() <= RESTLESS_VALUES
                    && ((chosen == Chosen::Once && earlier.iter().all(has_ended))
                        || earlier.iter().any(|old| has_ended(old) && is_clear(old)))
            };
            (self.is_established(all, new) || (chosen != Chosen::ForEachTask && has_replaced()))
                && !self.is_restless(all, new)
        })
    }

    pub fn new_tools(&self) -> Vec<Cause> {
        let all = self.in_order();
        let is_news = |new: &&&Seen| {
            new.is_new && self.is_established(&all, new) && !self.is_restless(&all, new)
        };
        let alert = |new: &&Seen| Cause::NewTool {
            tool: new.version.value.clone(),
            earlier_calls: self.days_before(new.first.0).sum(),
            earlier_days: self.days_before(new.first.0).count() as u64,
            cases: Cases { count: new.version.uses, example: new.version.first.clone() },
        };
        all.iter().rev().filter(is_news).take(MOST_NEW_TOOLS).map(alert).collect()
    }

    fn latest_change(&self, is_news: impl Fn(&[&Seen], usize) -> bool) -> Option<Change> {
        let all = self.in_order();
        let mut news = (1..all.len()).filter(|at| all[*at].is_new && is_news(&all, *at));
        let position = news.next_back()?;
        let (earlier, new) = (&all[..position], all[position]);
        let ended = earlier.iter().filter(|old| old.last < new.first);
        // What gave way to it, unless that had long been out of use.
        let replaced = ended.max_by_key(|old| old.last).filter(|old| {
            new.first.0 - old.last.0 < DAY || earlier.iter().all(|other| other.last <= old.last)
        });
        let before = replaced.or(earlier.iter().max_by_key(|old| old.last))?;
        Some(Change {
            before: before.version.clone(),
            after: new.version.clone(),
            side_by_side: replaced.is_none(),
            earlier_changes: news.count() as u64,
            of_sub_agents: false,
        })
    }

    fn in_order(&self) -> Vec<&Seen> {
        let mut all = Vec::from_iter(self.seen.values());
        all.sort_by_key(|seen| seen.first);
        all
    }

    /// The uses on each day before the one of `time`, the latest first.
    fn days_before(&self, time: Time) -> impl Iterator<Item = &u64> + Clone {
        self.days.range(..time.date_naive()).rev().map(|(_, uses)| uses)
    }

    /// The fewer uses each known value has had, the likelier it is that others are still to come.
    fn is_established(&self, all: &[&Seen], new: &Seen) -> bool {
        let known =
            all.partition_point(|seen| seen.first.0.date_naive() < new.first.0.date_naive());
        let days = self.days_before(new.first.0);
        let least_uses = LEAST_USES.max(USES_PER_VALUE * known as u64);
        days.clone().count() >= LEAST_DAYS && days.sum::<u64>() >= least_uses
    }

    /// The first day does not count, as all was new then.
    fn is_restless(&self, all: &[&Seen], new: &Seen) -> bool {
        let days = self.days.range(..new.first.0.date_naive()).skip(1).map(|(date, _)| *date);
        let latest = Vec::from_iter(days).into_iter().rev().take(RESTLESS_WITHIN);
        let had_news = |date: &NaiveDate| {
            let next = all.get(all.partition_point(|seen| seen.first.0.date_naive() < *date));
            next.is_some_and(|seen| seen.first.0.date_naive() == *date)
        };
        latest.clone().filter(had_news).count() * RESTLESS_ONE_IN > latest.len()
    }
}

fn first_used<'a>(all: &'a [&'a Seen], from: Time, to: Time) -> &'a [&'a Seen] {
    let later = &all[all.partition_point(|seen| seen.first.0 < from)..];
    &later[..later.partition_point(|seen| seen.first.0 <= to)]
}
