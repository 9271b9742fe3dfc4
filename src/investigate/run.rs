//! A run: its records in order, each once, and how they refer to one another.

use foldhash::{HashMap, HashSet};

use super::event::Event;
use super::{Inquiry, hooked};
use crate::error::Result;
use crate::evidence::{Checked, Field, Integrity, Lookup, RunSummary};
use crate::format::hash::Hash;
use crate::format::receipt::Statement;
use crate::format::record::Kind;
use crate::index::facts::{Facts, RunSummaries};
use crate::json::Text;
use crate::time::Time;
use crate::verify::segment::Removal;

pub struct Run {
    pub id: Text,
    pub records: Vec<Checked>,
    /// How many exact repeats were folded away.
    pub repeats: usize,
    pub sub_runs: Vec<RunSummary>,
    /// The erasures that took records from it.
    pub erasures: Vec<Removal>,
    positions: HashMap<Text, Vec<usize>>,
}

/// The look-ups that find all that a [`Run`] is made of.
pub(super) struct RunQuery<'a> {
    id: &'a str,
    hashed_id: String,
}

impl<'a> RunQuery<'a> {
    pub fn new(id: &'a str) -> Self {
        Self { id, hashed_id: Hash::of(id).to_string() }
    }

    pub fn lookups(&self) -> Vec<Lookup<'_>> {
        vec![
            Lookup::Exact(Field::Run, self.id),
            Lookup::Exact(Field::ParentRun, self.id),
            Lookup::Exact(Field::ErasedRun, &self.hashed_id),
        ]
    }
}

impl Inquiry {
    /// The run with exactly this id. It has no records if there is none.
    pub fn run(&self, id: &str) -> Result<Run> {
        Ok(Run::new(id, self.find(&RunQuery::new(id).lookups())?))
    }

    /// These runs at the cost of one look-up, without their sub-runs and erasures.
    pub fn bare_runs(&self, ids: &[Text]) -> Result<Vec<Run>> {
        let lookups = Vec::from_iter(ids.iter().map(|id| Lookup::Exact(Field::Run, id)));
        let mut by_run = HashMap::<Text, Vec<Checked>>::default();
        for record in self.find(&lookups)? {
            by_run.entry(record.run_id().into()).or_default().push(record);
        }
        Ok(ids.iter().map(|id| Run::new(id, by_run.remove(id).unwrap_or_default())).collect())
    }

    /// Whether the run seems to begin in its middle, in a store from which older records expired.
    pub fn may_lack_start(&self, run: &Run) -> Result<bool> {
        let first = run.records.iter().find(|record| !is_bookkeeping(record));
        let opens = first.is_some_and(|record| {
            let source = record.fields["source_type"].as_str();
            matches!(source, Some("system" | "user_prompt" | "agent_prompt"))
        });
        run.records
            .first()
            .filter(|_| !opens)
            .map_or(Ok(false), |first| self.evidence.has_expired_before(first))
    }
}

impl Run {
    /// Takes what concerns the run from `found`, which is in the order of places.
    pub(super) fn new(id: &str, found: Vec<Checked>) -> Self {
        let mut own = found;
        let others = Vec::from_iter(own.extract_if(.., |record| record.run_id() != id));
        let hashed_id = Hash::of(id);
        let erasure = |record: &Checked| match Statement::of(record)?.1 {
            Statement::Erasure { reason, runs, .. } if runs.contains(&hashed_id) => {
                Some(Removal { at: record.at, reason })
            }
            _ => None,
        };
        let erasures = others.iter().filter_map(erasure).collect();
        let is_child = |record: &&Checked| record.fields["parent_run_id"].as_id() == Some(id);
        let sub_runs = summaries(others.iter().filter(is_child));

        let stored = own.len();
        let (records, folded_into) = hooked::weave(fold(merge_stores(own)));
        let mut positions = HashMap::<Text, Vec<usize>>::default();
        for (position, record) in records.iter().enumerate() {
            positions.entry(record.id().into()).or_default().push(position);
        }
        for (folded, kept) in folded_into {
            let same = positions.get(&kept).cloned().unwrap_or_default();
            positions.entry(folded).or_insert(same);
        }
        let repeats = stored - records.len();
        Self { id: id.into(), records, repeats, sub_runs, erasures, positions }
    }

    pub fn summary(&self) -> RunSummary {
        summaries(&self.records).pop().unwrap_or_default()
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.positions.keys().map(Text::as_str)
    }

    /// The positions of the records with this id, in order.
    pub fn versions(&self, id: &str) -> &[usize] {
        self.positions.get(id).map_or(&[], Vec::as_slice)
    }

    /// What `id` means to the record at `position`: the latest earlier record that has it.
    pub fn cited(&self, id: &str, position: usize) -> Option<usize> {
        let versions = self.versions(id);
        versions[..versions.partition_point(|version| *version < position)].last().copied()
    }

    /// The record that a user means by `id`: the latest, or the decision that it answers if an
    /// outcome reuses its decision's id.
    pub fn named(&self, id: &str) -> Option<usize> {
        let latest = *self.versions(id).last()?;
        Some(self.call_of(latest).filter(|call| self.records[*call].id() == id).unwrap_or(latest))
    }

    /// The decision that the outcome at `position` answers. Two writers may log the outcome first.
    pub fn call_of(&self, position: usize) -> Option<usize> {
        (self.records[position].kind == Kind::Outcome).then(|| self.fetched_by(position))?
    }

    /// Whether the record at `position` is of a sort that enters an inferred window.
    pub fn takes_in(&self, position: usize) -> bool {
        let record = &self.records[position];
        matches!(record.kind, Kind::Context | Kind::Outcome | Kind::Compaction)
            || hooked::tells_more(self, record)
    }

    /// Like [`call_of`](Self::call_of), and also for a result as a hook saw it given to the model.
    pub fn fetched_by(&self, position: usize) -> Option<usize> {
        let is_result = |it: &&Checked| it.kind == Kind::Outcome || hooked::is_as_seen(&it.fields);
        let id = Some(&self.records[position]).filter(is_result)?.fields["decision_id"].as_id()?;
        let call = self.cited(id, position).or(self.versions(id).first().copied());
        call.filter(|call| self.records[*call].kind == Kind::Decision)
    }

    pub fn outcomes_of(&self, decision: usize) -> impl Iterator<Item = &Checked> {
        let answers = move |position: &usize| self.call_of(*position) == Some(decision);
        (0..self.records.len()).filter(answers).map(|position| &self.records[position])
    }

    /// The importers' remarks of this type, `gap` or `cut`, before `position`.
    pub fn remarks(&self, name: &str, position: usize) -> impl Iterator<Item = &Checked> {
        self.records[..position].iter().filter(move |record| {
            record.kind == Kind::Event
                && record.imported().is_some()
                && record.fields["type"].as_str() == Some(name)
        })
    }

    /// The record at `position` if it has a state, else the latest earlier one that has.
    pub fn state_at(&self, position: usize) -> Option<&Checked> {
        let has_state = |record: &&Checked| Event::new(&record.fields).slot("/state").is_present();
        self.records[..=position].iter().rev().find(has_state)
    }
}

/// Whether an importer kept this only so that nothing is dropped.
pub fn is_bookkeeping(record: &Checked) -> bool {
    let event = Event::new(&record.fields);
    record.kind == Kind::Event
        && (record.imported().is_some_and(|format| format != "native")
            || hooked::is_from_hook(&record.fields))
        && !event.has("/title")
        && !event.has("/state")
        && !event.error().is_present()
}

pub(super) fn summaries<'r>(records: impl IntoIterator<Item = &'r Checked>) -> Vec<RunSummary> {
    let mut all = RunSummaries::default();
    for record in records {
        all.add_record(&Facts::of(&record.fields), record.seq, record.at);
    }
    all.runs
}

/// Interleaves stores by time. Each keeps its own order, whatever its clocks said.
fn merge_stores(records: Vec<Checked>) -> Vec<Checked> {
    let store = |record: &Checked| record.place().store;
    if records.first().map(store) == records.last().map(store) {
        return records;
    }
    let mut reached = HashMap::<usize, Option<Time>>::default();
    let mut timed = Vec::from_iter(records.into_iter().map(|record| {
        let reached = reached.entry(store(&record)).or_default();
        *reached = record.time().max(*reached);
        (reached.unwrap_or(record.at), record)
    }));
    timed.sort_by_key(|(time, _)| *time);
    timed.into_iter().map(|(_, record)| record).collect()
}

/// Drops exact repeats. A context that returns after another version of its id, or after a
/// compaction, is news again.
fn fold(records: Vec<Checked>) -> Vec<Checked> {
    let (mut seen, mut latest) = (HashSet::default(), HashMap::default());
    let keep = Vec::from_iter(records.iter().map(|record| {
        let body = record.body();
        let is_news = seen.insert(body)
            || (record.kind == Kind::Context && latest.get(record.id()) != Some(&body));
        if is_news && record.kind == Kind::Compaction {
            latest.clear();
        }
        if is_news {
            latest.insert(record.id(), body);
        }
        is_news || record.integrity() == Integrity::Altered
    }));
    records.into_iter().zip(keep).filter_map(|(record, keep)| keep.then_some(record)).collect()
}
