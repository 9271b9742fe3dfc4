//! Applies a filter to records that come without their runs, and to the runs of a store.

use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Inquiry;
use super::filter::Filter;
use crate::error::Result;
use crate::evidence::{Candidate, Checked, Field, Lookup, RunSummary};
use crate::format::hash::Hash;
use crate::format::record::{Envelope, Kind};

/// The most records that wait to have their decisions looked up together.
const BATCH: usize = 2048;

/// Stands for a run's id in a fraction of the room.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RunKey([u8; 16]);

impl RunKey {
    fn of(run_id: &str) -> Self {
        Self(Hash::of(run_id).0.as_chunks().0[0])
    }
}

/// A condition on records beside a filter's. Its first two methods only save work.
pub(super) trait Selection: Sync {
    type Found: Send;

    /// Asked of each line, so it has to be quick.
    fn may_select(&self, envelope: &Envelope) -> bool;

    fn is_worth_parsing(&self, candidate: &Candidate) -> Result<bool>;

    fn select(&self, record: &Checked) -> Result<Option<Self::Found>>;
}

/// Selects every record.
impl Selection for () {
    type Found = ();

    fn may_select(&self, _: &Envelope) -> bool {
        true
    }

    fn is_worth_parsing(&self, _: &Candidate) -> Result<bool> {
        Ok(true)
    }

    fn select(&self, _: &Checked) -> Result<Option<()>> {
        Ok(Some(()))
    }
}

pub struct Sieve<'a> {
    inquiry: &'a Inquiry,
    filter: &'a Filter,
    /// Each distinct pair of an agent and a model, as a summary that has nothing else.
    names: Vec<RunSummary>,
    names_of_run: HashMap<RunKey, u32>,
}

impl Sieve<'_> {
    /// The items whose records pass, in their order. Many at once cost little more than one.
    pub fn keep<T>(&self, mut items: Vec<T>, record_of: fn(&T) -> &Checked) -> Result<Vec<T>> {
        let wanted = items.iter().map(record_of).filter_map(|record| {
            Some(Lookup::IdInRun { run: record.run_id(), id: self.filter.needed_call(record)? })
        });
        let found = self.inquiry.find(&Vec::from_iter(wanted))?;
        let mut calls = HashMap::<_, Vec<&Checked>>::default();
        for call in found.iter().filter(|record| record.kind == Kind::Decision) {
            calls.entry((call.run_id(), call.id())).or_default().push(call);
        }
        items.retain(|item| {
            let record = record_of(item);
            let call = self.filter.needed_call(record).and_then(|id| {
                let versions = calls.get(&(record.run_id(), id))?;
                let earlier = versions.partition_point(|call| call.place() < record.place());
                Some(&**versions[earlier.saturating_sub(1)])
            });
            self.filter.passes(record, call, self.run(record.run_id()))
        });
        Ok(items)
    }

    fn run(&self, id: &str) -> Option<&RunSummary> {
        let names = (!self.names.is_empty()).then(|| self.names_of_run.get(&RunKey::of(id)))??;
        self.names.get(*names as usize)
    }
}

/// Tells the runs that have a record that passes a filter. With a period and no condition on
/// records, those that were going at any time in it.
pub(super) struct RunSieve<'a> {
    filter: &'a Filter,
    passing: HashSet<RunKey>,
}

impl RunSieve<'_> {
    pub fn passes(&self, run: &RunSummary) -> bool {
        self.filter.judge(run).unwrap_or_else(|| self.passing.contains(&RunKey::of(&run.run_id)))
    }
}

impl Inquiry {
    pub fn sieve<'a>(&'a self, filter: &'a Filter) -> Result<Sieve<'a>> {
        let (mut names, mut names_of_run) = (Vec::new(), HashMap::default());
        let mut positions = HashMap::default();
        if filter.needs_run() {
            self.each_run(|RunSummary { run_id, agent, model, records, .. }| {
                // A lone record has no other to take a name from.
                if records > 1 {
                    let position = positions.entry((agent, model)).or_insert_with_key(|key| {
                        let (agent, model) = key.clone();
                        names.push(RunSummary { agent, model, ..RunSummary::default() });
                        names.len() as u32 - 1
                    });
                    names_of_run.insert(RunKey::of(&run_id), *position);
                }
            })?;
        }
        Ok(Sieve { inquiry: self, filter, names, names_of_run })
    }

    pub(super) fn run_sieve<'a>(&self, filter: &'a Filter) -> Result<RunSieve<'a>> {
        let (mut passing, mut is_open) = (HashSet::default(), false);
        if !filter.goes_by_summaries() {
            self.each_run(|run| is_open |= filter.judge(&run).is_none())?;
        }
        if is_open {
            self.sift(filter, &(), |record, ()| {
                passing.insert(RunKey::of(record.run_id()));
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(RunSieve { filter, passing })
    }

    /// Gives `sink` each record that passes the filter and is selected, in the order of recording.
    pub(super) fn sift<S: Selection>(
        &self,
        filter: &Filter,
        selection: &S,
        mut sink: impl FnMut(Checked, S::Found) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let sieve = self.sieve(filter)?;
        let select = |record: Checked| match filter.may_pass(&record) {
            true => Ok(selection.select(&record)?.map(|found| (record, found))),
            false => Ok(None),
        };
        let mut settle = |batch: Vec<(Checked, S::Found)>| -> Result<ControlFlow<()>> {
            for (record, found) in sieve.keep(batch, |(record, _)| record)? {
                if sink(record, found)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        if let Some(run) = &filter.run {
            let records = self.find(&[Lookup::Exact(Field::Run, run)])?;
            let selected = records.into_par_iter().map(select).filter_map(Result::transpose);
            return settle(selected.collect::<Result<_>>()?).map(drop);
        }

        // Batches start small, so that the first results show at once.
        let (mut batch, mut size) = (Vec::new(), 1);
        let coverage = self.evidence.scan_lines(
            |_, envelope| filter.may_pass_unparsed(envelope) && selection.may_select(envelope),
            |candidate| match selection.is_worth_parsing(&candidate) {
                Ok(is_worth_it) => select(is_worth_it.then(|| candidate.parse())??).transpose(),
                Err(error) => Some(Err(error)),
            },
            |selected: Result<_>| {
                batch.push(selected?);
                if batch.len() < size && filter.needed_call(&batch[0].0).is_some() {
                    return Ok(ControlFlow::Continue(()));
                }
                size = BATCH.min(2 * size);
                settle(std::mem::take(&mut batch))
            },
        )?;
        self.note(coverage);
        settle(batch).map(drop)
    }
}
