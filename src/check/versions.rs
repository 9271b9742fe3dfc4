//! The models, templates, tools and schemas that an agent has used, and which of them are news.

use chrono::TimeDelta;
use foldhash::HashMap;

use super::alert::{Cases, Cause, Change, Example, Version};
use crate::json::Text;
use crate::time::Time;

/// An agent is established after this long, and this many uses.
const ESTABLISHED: (TimeDelta, u64) = (TimeDelta::days(3), 30);
/// Something that had new values on more days than this, in the fortnight before, always has.
const RESTLESS_DAYS: usize = 2;
const RESTLESS_WITHIN: TimeDelta = TimeDelta::days(14);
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

struct Seen {
    version: Version,
    first: Moment,
    last: Moment,
    is_new: bool,
    uses_before: u64,
}

#[derive(Default)]
pub struct Versions {
    seen: HashMap<Text, Seen>,
    uses: u64,
}

impl Versions {
    /// `room` is how many more values may be kept, for all agents together.
    pub fn add(
        &mut self,
        value: &Text,
        Use { example, order, is_subject }: &Use,
        room: &mut usize,
    ) {
        let (moment, uses_before) = ((example.time, *order), self.uses);
        self.uses += 1;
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
            self.seen.insert(value.clone(), Seen { version, first, last, is_new, uses_before });
        }
    }

    /// The latest new definition of a tool. Any counts, even if the old one came back.
    pub fn redefinition(&self) -> Option<Change> {
        self.latest_change(|_, _| true)
    }

    /// The latest new model or template. Sub-agents are each given theirs, so none `replaces` another.
    pub fn change(&self, replaces: bool) -> Option<Change> {
        self.latest_change(|all, position| {
            let (earlier, new) = (&all[..position], all[position]);
            let has_ended = |old: &&Seen| old.last < new.first;
            let is_clear = |old: &&Seen| old.version.uses.min(new.version.uses) >= CLEAR_USES;
            let has_replaced = || {
                first_used(all, new.first.0 - DAY, new.first.0 + DAY).len() <= RESTLESS_VALUES
                    && (earlier.iter().all(has_ended)
                        || earlier.iter().any(|old| has_ended(old) && is_clear(old)))
            };
            (is_established(all, new) || (replaces && has_replaced())) && !is_restless(all, new)
        })
    }

    pub fn new_tools(&self) -> Vec<Cause> {
        let all = self.in_order();
        let is_news =
            |new: &&&Seen| new.is_new && is_established(&all, new) && !is_restless(&all, new);
        let alert = |new: &&Seen| Cause::NewTool {
            tool: new.version.value.clone(),
            earlier_calls: new.uses_before,
            earlier_days: (new.first.0 - all[0].first.0).num_days(),
            cases: Cases { count: new.version.uses, example: new.version.first.clone() },
        };
        all.iter().filter(is_news).take(MOST_NEW_TOOLS).map(alert).collect()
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
        })
    }

    fn in_order(&self) -> Vec<&Seen> {
        let mut all = Vec::from_iter(self.seen.values());
        all.sort_by_key(|seen| seen.first);
        all
    }
}

fn is_established(all: &[&Seen], new: &Seen) -> bool {
    new.first.0 - all[0].first.0 >= ESTABLISHED.0 && new.uses_before >= ESTABLISHED.1
}

/// The agent's first day does not count, as all was new then.
fn is_restless(all: &[&Seen], new: &Seen) -> bool {
    let from = (new.first.0 - RESTLESS_WITHIN).max(all[0].first.0 + DAY);
    let (mut rest, mut days) = (first_used(all, from, new.first.0 - DAY / 2), 0);
    while let Some(seen) = rest.first() {
        let day = seen.first.0.date_naive();
        days += 1;
        rest = &rest[rest.partition_point(|seen| seen.first.0.date_naive() == day)..];
    }
    days > RESTLESS_DAYS
}

fn first_used<'a>(all: &'a [&'a Seen], from: Time, to: Time) -> &'a [&'a Seen] {
    let later = &all[all.partition_point(|seen| seen.first.0 < from)..];
    &later[..later.partition_point(|seen| seen.first.0 <= to)]
}
