//! Compares two runs: how each was set up, all that it took in, and its steps in order.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::decisions::between_windows;
use super::entry::{Entry, pair};
use super::{Aspect, Comparison, Difference, unequal_positions};
use crate::evidence::Checked;
use crate::format::hash::Hash;
use crate::format::record::Kind;
use crate::investigate::event::ids_in;
use crate::investigate::run::Run;

const FROM_OUTSIDE: &str = "(cited from outside the run)";

pub fn of_runs<'r>(a: &'r Run, b: &'r Run) -> Comparison<'r> {
    let (runs, mut comparison) = ([a, b], Comparison::default());
    let steps = runs.map(|run| of_decisions(run, |it| Some(Entry::action(it))));
    let in_both = |key: fn(&Entry) -> Hash| {
        let [a, b] = steps.each_ref().map(|steps| HashSet::from_iter(steps.iter().map(key)));
        &a & &b
    };

    // Two runs can have the same things, and have them at different steps.
    let [a, b] = steps.each_ref().map(|steps| steps.iter().map(|step| step.identity));
    let in_step =
        if a.eq(b) { Vec::from_iter(decisions(runs[0]).zip(decisions(runs[1]))) } else { vec![] };

    // A step that only one run took shows under its action. Its tool's schema and policy, and its
    // result, would say the same again.
    let shared_tools = in_both(|step| step.role);
    for (aspect, pointer) in Aspect::FIELDS {
        let is_by_tool = matches!(
            aspect,
            Aspect::ToolSchema | Aspect::Policy | Aspect::Authority | Aspect::Human
        );
        let field = |decision: &'r Checked| {
            let entry = Entry::field(decision, pointer)?;
            Some(if is_by_tool {
                entry.named(Entry::action(decision).name.as_deref())
            } else {
                entry
            })
        };
        let [a, b] = runs.map(|run| distinct(of_decisions(run, field)));
        let mut differences = pair(&a, &b, |it| !is_by_tool || shared_tools.contains(&it.role));
        if differences.is_empty() && !a.is_empty() {
            differences.par_extend(in_step.par_iter().filter_map(|&(a, b)| {
                let [a, b] = [field(&runs[0].records[a]), field(&runs[1].records[b])];
                Difference::between(a.as_ref(), b.as_ref())
            }));
        }
        let is_recorded = a.iter().any(|it| !is_by_tool || shared_tools.contains(&it.role));
        comparison.add(aspect, is_recorded, differences);
    }

    let shared_calls = in_both(|step| step.identity);
    let calls = HashSet::from_iter(steps.iter().flatten().map(|step| step.identity));
    let [a, b] = runs.map(intake);
    let mut differences =
        pair(&a, &b, |it| shared_calls.contains(&it.role) || !calls.contains(&it.role));
    if differences.is_empty() {
        let (mut of_a, mut of_b) = (Citations::new(runs[0]), Citations::new(runs[1]));
        let mut by_step = in_step.iter().map(|&(a, b)| between_windows(&[of_a.at(a), of_b.at(b)]));
        differences = by_step.find(|found| !found.is_empty()).unwrap_or_default();
    }
    comparison.add(Aspect::Window, !a.is_empty(), differences);

    // Later states mostly repeat how the first ones differ, and all that followed from it.
    let [mut a, mut b] =
        runs.map(|run| run.records.iter().filter_map(|it| Entry::field(it, "/state")).peekable());
    let parting = match (a.peek(), b.peek()) {
        (Some(_), Some(_)) => {
            a.clone().zip(b).find_map(|(a, b)| Difference::between(Some(&a), Some(&b)))
        }
        (a, b) => Difference::between(a, b),
    };
    comparison.add(Aspect::State, a.peek().is_some(), Vec::from_iter(parting));

    let [a, b] = steps.each_ref().map(|steps| Vec::from_iter(steps.iter().map(|it| it.identity)));
    let pairs = unequal_positions([&a, &b], |side, at| steps[side][at].role);
    let difference = |[a, b]: [Option<usize>; 2]| {
        Difference::between(a.map(|at| &steps[0][at]), b.map(|at| &steps[1][at]))
    };
    comparison.add(
        Aspect::Action,
        !a.is_empty(),
        pairs.into_iter().filter_map(difference).collect(),
    );
    comparison
}

fn of_decisions<'r>(
    run: &'r Run,
    entry: impl Fn(&'r Checked) -> Option<Entry<'r>> + Sync + Send,
) -> Vec<Entry<'r>> {
    run.records
        .par_iter()
        .filter(|record| record.kind == Kind::Decision)
        .filter_map(entry)
        .collect()
}

fn decisions(run: &Run) -> impl Iterator<Item = usize> {
    (0..run.records.len()).filter(|position| run.records[*position].kind == Kind::Decision)
}

/// What a run's decisions cite. Most cite the same records again, so each is hashed once.
struct Citations<'r> {
    run: &'r Run,
    known: HashMap<usize, Entry<'r>>,
}

impl<'r> Citations<'r> {
    fn new(run: &'r Run) -> Self {
        Self { run, known: HashMap::default() }
    }

    fn at(&mut self, position: usize) -> Vec<Entry<'r>> {
        let (run, mut seen) = (self.run, HashSet::default());
        let decision = &run.records[position];
        let ids = ids_in(&decision.fields["context"]["ids"]).filter(|id| seen.insert(*id));
        let entry = |id| match run.cited(id, position) {
            Some(cited) => self.known.entry(cited).or_insert_with(|| input(run, cited)).clone(),
            None => Entry::cited(id, FROM_OUTSIDE),
        };
        ids.map(entry).chain(Entry::sources(decision)).collect()
    }
}

fn input(run: &Run, position: usize) -> Entry<'_> {
    let call = run.call_of(position).map(|call| &run.records[call]);
    Entry::input(&run.records[position], "", call)
}

/// All that was in any of the run's windows.
fn intake(run: &Run) -> Vec<Entry<'_>> {
    let mut entries = Vec::new();
    for (position, record) in run.records.iter().enumerate() {
        match record.kind {
            Kind::Context | Kind::Outcome | Kind::Compaction => entries.push(input(run, position)),
            Kind::Decision => {
                let cited = ids_in(&record.fields["context"]["ids"]);
                let elsewhere = cited.filter(|id| run.versions(id).is_empty());
                entries.extend(elsewhere.map(|id| Entry::cited(id, FROM_OUTSIDE)));
                entries.extend(Entry::sources(record));
            }
            _ => {}
        }
    }
    distinct(entries)
}

fn distinct(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut seen = HashSet::default();
    entries.retain(|entry| seen.insert((entry.identity, entry.role)));
    entries
}
