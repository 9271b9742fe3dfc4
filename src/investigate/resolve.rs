//! Finds what a user means by an id, a hash, a prefix of either, or `last`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use super::event::ids_in;
use super::run::{Run, RunQuery, summaries};
use super::{Inquiry, Loss};
use crate::error::Result;
use crate::evidence::{Checked, Field, Lookup, RunSummary};
use crate::json::Text;
use crate::verify::segment::Removal;

pub enum Target {
    Run(Run),
    /// The record at this position of the run.
    Record(Run, usize),
    /// A record about the store itself, which is in no run.
    Loose(Box<Checked>),
    /// The records that store, withhold or claim the content with this hash.
    Content(Text, Vec<Checked>),
}

pub enum Unresolved {
    Unknown,
    /// All of the run with this id was erased.
    Erased(Removal),
    Runs(Vec<RunSummary>),
    Records(Vec<Checked>),
    Hashes(Vec<Text>),
    /// It was the run to look in that could not be found.
    Scope(Box<Unresolved>),
}

pub type Resolved<T> = Result<Result<T, Unresolved>>;

impl Inquiry {
    /// An exact id wins over a prefix, and then a run over an event, and an id over a hash.
    pub fn resolve(&self, typed: &str, in_run: Option<&str>) -> Resolved<Target> {
        if typed.is_empty() {
            return Ok(Err(Unresolved::Unknown));
        }
        if let Some(digits) = typed.strip_prefix("sha256:").filter(|digits| is_hex(digits)) {
            match self.content_by_hash(digits)? {
                Err(Unresolved::Unknown) => {}
                content => return Ok(content),
            }
        }
        if let Some(run) = in_run {
            return Ok(match self.resolve_run(run)? {
                Ok(run) => match self.cited_by(&run, typed)? {
                    Some(target) => target,
                    None => within(run, typed),
                },
                Err(unresolved) => Err(Unresolved::Scope(unresolved.into())),
            });
        }

        let query = RunQuery::new(typed);
        let found =
            self.find(&[query.lookups(), vec![Lookup::Exact(Field::Id, typed)]].concat())?;
        if !found.iter().any(|record| record.run_id() == typed)
            && found.iter().any(|record| record.id() == typed)
        {
            return self.one_of(found.into_iter().filter(|record| record.id() == typed).collect());
        }
        match self.run_unless_absent(Run::new(typed, found))? {
            Err(Unresolved::Unknown) => {}
            run => return Ok(run.map(Target::Run)),
        }
        match self.one_of(self.find(&[Lookup::Prefix(Field::Id, typed)])?)? {
            Err(Unresolved::Unknown) if is_hex(typed) => {}
            record => return Ok(record),
        }
        match self.content_by_hash(typed)? {
            Err(Unresolved::Unknown) => self.one_of(self.records_by_hash(typed)?),
            content => Ok(content),
        }
    }

    pub fn resolve_run(&self, typed: &str) -> Resolved<Run> {
        match typed {
            "" => Ok(Err(Unresolved::Unknown)),
            _ => self.run_unless_absent(self.run(typed)?),
        }
    }

    /// An item of one of the run's windows that is no record of the run: the record in another run,
    /// or the decision that holds it among its sources.
    fn cited_by(&self, run: &Run, typed: &str) -> Result<Option<Result<Target, Unresolved>>> {
        if !run.versions(typed).is_empty() {
            return Ok(None);
        }
        for record in run.records.iter().rev() {
            let context = &record.fields["context"];
            if context["sources"].items().iter().any(|it| it["id"].as_id() == Some(typed)) {
                return self.one_of(vec![record.clone()]).map(Some);
            }
            if ids_in(&context["ids"]).chain(ids_in(&record.fields["ids"])).any(|id| id == typed) {
                return self.one_of(self.find(&[Lookup::Exact(Field::Id, typed)])?).map(Some);
            }
        }
        Ok(None)
    }

    /// The record that these are all versions of.
    pub fn one_of(&self, records: Vec<Checked>) -> Resolved<Target> {
        let name = |record: &Checked| (Text::from(record.run_id()), Text::from(record.id()));
        let by_name =
            BTreeMap::from_iter(records.into_iter().map(|record| (name(&record), record)));
        let mut records = Vec::from_iter(by_name.into_values());
        if records.len() > 1 {
            records.sort_by_key(|record| std::cmp::Reverse((record.time(), record.place())));
            return Ok(Err(Unresolved::Records(records)));
        }
        Ok(match records.pop() {
            None => Err(Unresolved::Unknown),
            Some(record) if record.run_id().is_empty() => Ok(Target::Loose(record.into())),
            Some(record) => within(self.run(record.run_id())?, record.id()),
        })
    }

    /// `exact` if it has records, else the run that its id is short for.
    fn run_unless_absent(&self, mut exact: Run) -> Resolved<Run> {
        if !exact.records.is_empty() {
            return Ok(Ok(exact));
        }
        if let Some(removal) = exact.erasures.pop() {
            return Ok(Err(Unresolved::Erased(removal)));
        }
        let typed = exact.id.as_str();
        let runs = match typed {
            "last" => Vec::from_iter(self.last_run()?),
            _ if !Lookup::Prefix(Field::Run, typed).is_indexed() => {
                self.runs_where(|run| run.run_id.starts_with(typed))?
            }
            _ => summaries(&self.find(&[Lookup::Prefix(Field::Run, typed)])?),
        };
        Ok(match runs.as_slice() {
            [] => Err(Unresolved::Unknown),
            // The index may name a run whose lines are gone.
            [only] => Some(self.run(&only.run_id)?)
                .filter(|run| !run.records.is_empty())
                .ok_or(Unresolved::Unknown),
            _ => Err(Unresolved::Runs(runs)),
        })
    }

    fn content_by_hash(&self, digits: &str) -> Resolved<Target> {
        let digits = digits.to_ascii_lowercase();
        let lookup = match digits.len() {
            64 => Lookup::Exact(Field::Content, &digits),
            _ => Lookup::Prefix(Field::Content, &digits),
        };
        let (records, mut hashes) = (self.find(&[lookup])?, Vec::new());
        for record in &records {
            crate::index::keys::names(&record.fields, |field, hash| {
                if field == Field::Content && hash.starts_with(&digits) {
                    hashes.push(Text::from(hash));
                }
            });
        }
        hashes.sort_unstable();
        hashes.dedup();
        Ok(match hashes.as_slice() {
            [] => Err(Unresolved::Unknown),
            [only] => Ok(Target::Content(only.clone(), records)),
            _ => Err(Unresolved::Hashes(hashes)),
        })
    }

    /// Records' own hashes are in no index, so this reads the whole store.
    fn records_by_hash(&self, digits: &str) -> Result<Vec<Checked>> {
        let (digits, mut records) = (digits.to_ascii_lowercase(), Vec::new());
        let fits = |line: &[u8]| {
            let hash_and_closing = line.last_chunk::<66>();
            hash_and_closing.is_some_and(|end| end.starts_with(digits.as_bytes()))
        };
        self.note(self.evidence.scan(fits, Some, |record| {
            records.push(record);
            Ok(ControlFlow::Continue(()))
        })?);
        Ok(records)
    }

    /// The content with this hash from any of `holders` that still has it, else why none has.
    pub fn content(&self, sha256: &str, holders: &[Checked]) -> Result<Result<Vec<u8>, Loss>> {
        let (mut loss, mut tried) = (Loss::Withheld, foldhash::HashSet::default());
        for record in holders.iter().rev() {
            let cited = record.refs.iter().find(|cited| cited.sha256.to_hex().as_str() == sha256);
            let segment = (record.place().store, record.place().segment());
            if let Some(cited) = cited.filter(|_| tried.insert(segment)) {
                match self.bytes(record, cited)? {
                    Ok(bytes) => return Ok(Ok(bytes)),
                    Err(_) if matches!(loss, Loss::Damaged) => {}
                    Err(other) => loss = other,
                }
            }
        }
        Ok(Err(loss))
    }
}

fn within(run: Run, typed: &str) -> Result<Target, Unresolved> {
    let mut positions = Vec::from_iter(run.named(typed));
    if positions.is_empty() {
        positions
            .extend(run.ids().filter(|id| id.starts_with(typed)).filter_map(|id| run.named(id)));
    }
    if positions.is_empty() {
        let has_hash = |at: &usize| run.records[*at].hash.to_hex().as_str().starts_with(typed);
        positions.extend((0..run.records.len()).filter(has_hash));
    }
    positions.sort_unstable();
    match positions[..] {
        [] if typed == run.id || typed == "last" => Ok(Target::Run(run)),
        [] => Err(Unresolved::Unknown),
        [only] => Ok(Target::Record(run, only)),
        _ => {
            Err(Unresolved::Records(positions.iter().map(|at| run.records[*at].clone()).collect()))
        }
    }
}

fn is_hex(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
