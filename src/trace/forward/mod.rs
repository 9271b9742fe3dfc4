//! Follows a text forwards: to every decision that had it in its window, then through what those
//! decisions wrote to the runs that read it.
//!
//! `start` finds the inputs that hold the text, `visit` the decisions that saw them, and `relay` the
//! inputs that hold what those decisions wrote. `places` compares URIs and paths, and `copy` texts.

mod copy;
mod places;
mod relay;
mod start;
mod visit;

use std::ops::Range;

use foldhash::{HashMap, HashSet};

pub use self::places::reads_local_path;
use self::relay::Write;
pub use self::start::Start;
use super::Tracer;
use super::sight::Seen;
use crate::error::Result;
use crate::evidence::{Checked, Place};
use crate::flow::PartKind;
use crate::investigate::event::Slot;
use crate::investigate::window::Origin;
use crate::json::Text;
use crate::time::Time;

const RUNS_AT_ONCE: usize = 64;
/// The store is searched for what was written as soon as there is this much of it.
const WRITTEN_BYTES_AT_ONCE: usize = 8 << 20;

/// Both lists are by hop, then by run, then in the run's order.
#[derive(Default)]
pub struct Spread {
    pub readings: Vec<Reading>,
    pub decisions: Vec<Reached>,
    /// Whether decisions at the last hop wrote something that was not followed.
    pub is_cut_off: bool,
}

/// An input that holds the text, or what was written under its influence.
pub struct Reading {
    pub run_id: Text,
    pub id: Text,
    pub hops: usize,
    pub time: Option<Time>,
    pub source_type: Option<Text>,
    /// Its own URI, else the URL or path that its call asked for.
    pub place: Option<Text>,
    pub sha256: Option<Text>,
    pub length: Option<u64>,
    pub is_trusted: bool,
    pub failed_to_load: bool,
    pub found_by: FoundBy,
    /// How it got there, past the first hop.
    pub via: Option<Via>,
}

/// From the surest to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FoundBy {
    Hash,
    Text,
    Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    /// This one of the decisions wrote it.
    Decision(usize),
    /// It is a summary that repeats some of this reading.
    Summary(usize),
}

/// A decision that had a reading in its window.
pub struct Reached {
    pub run_id: Text,
    pub id: Text,
    pub hops: usize,
    pub time: Option<Time>,
    pub tool: Option<Text>,
    /// The reading that it used, else the first that it saw.
    pub reading: usize,
    pub uses: Vec<Use>,
}

/// A part of a decision's arguments that stands in a reading.
pub struct Use {
    pub path: String,
    pub kind: PartKind,
    /// Only its start, if it is long.
    pub text: String,
    pub reading: usize,
    /// Bytes of the reading's stored content.
    pub range: Range<usize>,
    pub is_only_untrusted: bool,
}

/// Names an input before its run is read.
#[derive(Clone)]
struct Lead {
    which: Which,
    found_by: FoundBy,
    via: Option<Via>,
    /// The bytes that count as its use, if not all do.
    focus: Vec<Range<usize>>,
}

/// Which of the inputs that go with a record is meant.
#[derive(Clone, PartialEq, Eq)]
enum Which {
    Itself,
    /// The results of this call.
    Results,
    Content(Text),
    Uri(Text),
}

#[derive(Default)]
struct Leads {
    by_record: HashMap<Place, Vec<Lead>>,
    /// Each run that has any, with the place of its first.
    runs: HashMap<Text, Place>,
    /// The ids under which another run could cite them.
    ids: HashSet<Text>,
}

/// What the hops so far have reached.
#[derive(Default)]
struct Known {
    decisions: HashSet<Place>,
    /// Each with its run and its hash, as a record may be several inputs of several runs.
    readings: HashSet<(Place, Text, Option<Text>)>,
}

impl Tracer<'_> {
    /// Decisions that saw the text itself are one hop away, and none is more than `depth`.
    pub fn forwards(&self, start: &Start, depth: usize) -> Result<Spread> {
        let (mut spread, mut known) = (Spread::default(), Known::default());
        let mut leads = self.leads_of(start)?;
        for hops in 1..=depth {
            if leads.runs.is_empty() {
                break;
            }
            let (mut next, mut writes) = (Leads::default(), Vec::<Write>::new());
            for ids in self.runs_that_may_see(&leads)?.chunks(RUNS_AT_ONCE) {
                for visit in self.visit_all(ids, &leads, &known, hops)? {
                    writes.extend(visit.add_to(&mut spread, &mut known, &mut next));
                }
                if hops == depth {
                    spread.is_cut_off |= !std::mem::take(&mut writes).is_empty();
                }
                if writes.iter().map(Write::size).sum::<usize>() > WRITTEN_BYTES_AT_ONCE {
                    self.relay(&std::mem::take(&mut writes), &mut next)?;
                }
            }
            self.relay(&writes, &mut next)?;
            leads = next;
        }
        spread.is_cut_off |= !leads.runs.is_empty();
        Ok(spread)
    }
}

impl FoundBy {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hash => "hash",
            Self::Text => "text",
            Self::Place => "place",
        }
    }
}

impl Spread {
    /// The readings of the first hop, grouped by their content, the oldest version first.
    pub fn versions(&self) -> Vec<Vec<usize>> {
        let (mut numbers, mut versions) = (HashMap::default(), Vec::<Vec<usize>>::new());
        for (at, reading) in self.readings.iter().enumerate().filter(|(_, it)| it.hops == 1) {
            let number = *numbers.entry(&reading.sha256).or_insert(versions.len());
            versions.resize_with(versions.len().max(number + 1), Vec::new);
            versions[number].push(at);
        }
        versions.iter_mut().for_each(|all| all.sort_by_key(|at| self.readings[*at].time));
        versions.sort_by_key(|all| self.readings[all[0]].time);
        versions
    }
}

impl Lead {
    fn new(which: Which, found_by: FoundBy) -> Self {
        Self { which, found_by, via: None, focus: Vec::new() }
    }
}

impl Leads {
    fn add(&mut self, record: &Checked, lead: Lead) {
        self.add_named(record.place(), record.run_id(), record.id(), lead);
    }

    fn add_named(&mut self, place: Place, run_id: &str, id: &str, lead: Lead) {
        self.runs.entry(run_id.into()).and_modify(|it| *it = place.min(*it)).or_insert(place);
        self.ids.insert(id.into());
        self.by_record.entry(place).or_insert_with(|| Vec::with_capacity(1)).push(lead);
    }

    /// The surest lead to this input.
    fn to(&self, Seen { item, .. }: &Seen) -> Option<&Lead> {
        let at = |record: Option<&Checked>| {
            record.and_then(|record| self.by_record.get(&record.place())).into_iter().flatten()
        };
        let own = at(item.record()).filter(|lead| match &lead.which {
            Which::Itself => matches!(item.origin, Origin::Record(_)),
            Which::Results => false,
            Which::Content(sha256) => {
                item.input.sha256.as_ref() == Some(sha256)
                    || item.input.error.sha256().is_some_and(|it| it.to_hex().as_str() == sha256)
            }
            Which::Uri(uri) => {
                matches!(&item.input.uri, Slot::Inline(own) if own.as_str() == Some(uri))
            }
        });
        let by_call = at(item.call).filter(|lead| lead.which == Which::Results);
        own.chain(by_call).min_by_key(|lead| lead.found_by)
    }
}
