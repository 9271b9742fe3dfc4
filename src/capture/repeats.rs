//! Tells which events of a file an earlier import recorded.

use super::Entry;
use crate::error::Result;
use crate::evidence::{Checked, Evidence, Field, Found, Integrity, Lookup};
use crate::gate::Verdict;
use crate::import::{Format, Recorded};
use crate::investigate::hooked;
use crate::json::{Json, Object, Text};
use crate::store::writer::Committed;

/// The store as it was when an input was opened.
#[derive(Default)]
pub struct Before(pub Evidence);

/// The stored records that an event of this input was matched with, a bit for each `seq`. Each is
/// matched once, so a file that says the same thing twice has it recorded twice.
#[derive(Default)]
pub struct Matched(foldhash::HashMap<u64, u64>);

impl Matched {
    fn claim(&mut self, seq: u64) -> bool {
        let (word, bit) = (self.0.entry(seq / 64).or_default(), 1 << (seq % 64));
        std::mem::replace(word, *word | bit) & bit == 0
    }
}

/// Altered records do not count, so importing again restores them.
fn unaltered(Found { mut records, .. }: Found) -> Vec<Checked> {
    records.retain(|record| record.integrity() != Integrity::Altered);
    records
}

impl Before {
    fn find(&self, lookups: &[Lookup]) -> Result<Vec<Checked>> {
        self.0.find(lookups).map(unaltered)
    }

    pub fn mark_repeats(&self, entries: &mut [Entry], matched: &mut Matched) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let lookups: Vec<_> = entries
            .iter()
            .map(|entry| Lookup::IdInRun { run: entry.draft.run_id(), id: entry.draft.id() })
            .collect();
        let found = self.0.find(&lookups)?;
        found.coverage.require_archives("tell what is new in this file")?;
        let records = unaltered(found);
        if records.is_empty() {
            return Ok(());
        }
        let mut by_id = foldhash::HashMap::<_, Vec<_>>::default();
        records.iter().for_each(|record| {
            by_id.entry((record.run_id(), record.id())).or_default().push(record)
        });
        for entry in entries {
            let is_same = |record: &&&Checked| match entry.id_is_final {
                true => true,
                false => {
                    Verdict::aside(record.body(), &entry.draft.body) && matched.claim(record.seq)
                }
            };
            let same_id =
                by_id.get(&(entry.draft.run_id(), entry.draft.id())).into_iter().flatten();
            entry.repeats = { same_id }
                .find(is_same)
                .map(|record| Committed { seq: record.seq, hash: record.hash });
        }
        Ok(())
    }

    /// Where a hook or a stream has recorded this call or result, makes it a copy of that.
    pub fn give_way_to_hook(&self, event: &mut Object, format: Format) -> Result<()> {
        let came_live = |record: &Checked| {
            hooked::is_from_hook(&record.fields)
                || format == Format::ClaudeCode && hooked::is_in(record, Format::ClaudeStream)
        };
        if let Some((run, id)) = hooked::shared_name(event)
            && self.find(&[Lookup::IdInRun { run, id }])?.iter().any(came_live)
        {
            hooked::make_copy(event, format);
        }
        Ok(())
    }

    pub fn action_of(&self, run: &str, id: &str) -> Result<Option<Json>> {
        let decision = self.find(&[Lookup::IdInRun { run, id }])?.pop();
        Ok(decision.map(|decision| decision.fields["action"].clone()))
    }
}

impl Recorded for Before {
    fn holds(&self, run: &str, id: &str) -> Result<bool> {
        Ok(!self.find(&[Lookup::IdInRun { run, id }])?.is_empty())
    }

    fn runs_with(&self, id: &str) -> Result<Vec<Text>> {
        Ok(self
            .find(&[Lookup::Exact(Field::Id, id)])?
            .iter()
            .map(|record| record.run_id().into())
            .collect())
    }
}
