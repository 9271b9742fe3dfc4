//! Looks up, in batches, the cited records that the scan does not remember.

use foldhash::{HashMap, HashSet};

use super::alert::Example;
use super::sighting::Shape;
use super::staleness::{Dated, Reading};
use crate::error::Result;
use crate::evidence::{Checked, Field, Lookup, Place};
use crate::format::hash::Hash;
use crate::gate::replay::Note;
use crate::investigate::Inquiry;
use crate::investigate::questions::Sight;
use crate::json::Text;

/// A decision in the period, and as much of its window as is known.
pub struct Open<'q> {
    pub agent: u32,
    pub example: Example,
    pub place: Place,
    pub shape: Shape<'q>,
    pub window: Sight,
    /// Empty if the decision's time is unknown.
    pub dated: Vec<Dated>,
    pub has_time: bool,
    pub unknown: Vec<Citation>,
}

pub struct Citation {
    pub id: Text,
    /// Whether something is known to have the id, though not what the decision meant by it.
    pub is_recorded: bool,
}

pub enum Cited {
    Found(Sight, Option<Reading>),
    /// Ambiguous, recorded only afterwards, or perhaps erased.
    Unclear,
    NeverRecorded,
}

/// The records that a batch of citations could mean.
pub struct Candidates {
    by_id: HashMap<Text, Vec<Checked>>,
    erased_runs: HashSet<Text>,
}

impl Candidates {
    pub fn find(inquiry: &Inquiry, batch: &[Open]) -> Result<Self> {
        let runs = HashSet::from_iter(batch.iter().map(|open| open.example.run_id.as_str()));
        let hashed = Vec::from_iter(runs.iter().map(|run| Hash::of(run).to_string()));
        let erasures = hashed.iter().map(|hash| Lookup::Exact(Field::ErasedRun, hash));
        let erasures = inquiry.find(&Vec::from_iter(erasures))?;
        let erased = erasures.iter().flat_map(|record| record.fields["runs"].items());
        let erased = HashSet::from_iter(erased.filter_map(|hash| hash.as_str()));
        let erased_runs =
            runs.iter().zip(&hashed).filter(|(_, hash)| erased.contains(hash.as_str()));

        let citations =
            || batch.iter().flat_map(|open| open.unknown.iter().map(move |it| (open, it)));
        let in_run =
            citations().map(|(open, it)| Lookup::IdInRun { run: &open.example.run_id, id: &it.id });
        let mut candidates = Self {
            by_id: HashMap::default(),
            erased_runs: erased_runs.map(|(run, _)| Text::from(*run)).collect(),
        };
        candidates.add(inquiry.find(&Vec::from_iter(in_run))?);
        // An id that many runs use would bring all their records, so only the absent are sought further.
        let absent =
            citations().filter(|(_, it)| !it.is_recorded && !candidates.by_id.contains_key(&it.id));
        let absent = Vec::from_iter(absent.map(|(_, it)| Lookup::Exact(Field::Id, &it.id)));
        candidates.add(inquiry.find(&absent)?);
        Ok(candidates)
    }

    fn add(&mut self, records: Vec<Checked>) {
        for record in records {
            self.by_id.entry(record.id().into()).or_default().push(record);
        }
    }

    pub fn resolve(&self, open: &Open, citation: &Citation) -> Cited {
        let Example { run_id, time, .. } = &open.example;
        let all = self.by_id.get(&citation.id).map_or(&[][..], Vec::as_slice);
        let mut earlier =
            all.iter().filter(|record| match record.place().store == open.place.store {
                true => record.place() < open.place,
                false => record.time().unwrap_or(record.at) <= *time,
            });
        let in_run = earlier.clone().rfind(|record| record.run_id() == run_id);
        let only = || {
            let first = earlier.next().filter(|_| !citation.is_recorded)?;
            earlier.all(|other| other.body() == first.body()).then_some(first)
        };
        match in_run.or_else(only) {
            Some(record) => {
                Cited::Found(Note::of(record).as_input, Reading::of_event(&record.fields))
            }
            None if citation.is_recorded || !all.is_empty() => Cited::Unclear,
            None if self.erased_runs.contains(run_id) => Cited::Unclear,
            None => Cited::NeverRecorded,
        }
    }
}
