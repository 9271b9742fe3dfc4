//! The rows of a report: the run's records, and whatever else its decisions cite.

use std::collections::BTreeMap;
use std::sync::Arc;

use agentaudit::error::Result;
use agentaudit::evidence::{Checked, Place};
use agentaudit::format::record::Kind;
use agentaudit::investigate::run::Run;
use agentaudit::investigate::window::Input;
use agentaudit::json::Text;
use agentaudit::trace::sight::{Seen, Sight, View};
use agentaudit::trace::{Source, Tracer};
use foldhash::HashMap;

#[derive(Default)]
pub struct Row {
    /// `None` for what is cited from outside the run's own records.
    pub position: Option<usize>,
    /// Its number among the inputs, if it is in any window.
    pub input: Option<usize>,
    pub decided: Option<Decided>,
}

pub struct Decided {
    /// Among the run's decisions.
    pub number: usize,
    pub view: View,
    /// A few inputs that answer the eight questions as the whole window does.
    pub sample: Vec<usize>,
    /// The rows of its outcomes.
    pub outcomes: Vec<usize>,
}

pub struct Rows<'r> {
    pub all: Vec<Row>,
    sight: Sight<'r>,
    by_position: HashMap<usize, usize>,
    by_input: HashMap<usize, usize>,
    by_name: HashMap<Name, usize>,
}

/// Tells inputs apart. The entries of a decision's `context.sources` share its place.
type Name = (Option<Place>, Option<Text>, Option<Text>);

fn name(record: Option<&Checked>, input: &Input) -> Name {
    (record.map(Checked::place), input.id.clone(), input.sha256.clone())
}

impl<'r> Rows<'r> {
    pub fn new(tracer: &Tracer<'r>, run: &'r Run, shows: impl Fn(usize) -> bool) -> Result<Self> {
        let (mut sight, mut all) = (Sight::new(tracer, run), Vec::new());
        let (mut next_input, mut decisions, mut sampler) = (0, 0.., Sampler::default());
        for (position, record) in run.records.iter().enumerate() {
            let input = Some(next_input).filter(|next| sight.position_of(*next) == Some(position));
            next_input += input.iter().count();
            let mut decided = None;
            if record.kind == Kind::Decision {
                let known = sight.inputs.len();
                let view = sight.view(position, &[])?;
                let cited = |input| Row { input: Some(input), ..Row::default() };
                all.extend((known..sight.inputs.len()).map(cited));
                let sample = sampler.sample(&view, &sight.inputs);
                let outcomes = Vec::new();
                decided = decisions.next().map(|number| Decided { number, view, sample, outcomes });
            }
            if input.is_some() || decided.is_some() || shows(position) {
                all.push(Row { position: Some(position), input, decided });
            }
        }
        let index = |key: fn(&Row) -> Option<usize>| {
            HashMap::from_iter(all.iter().enumerate().filter_map(|(at, row)| Some((key(row)?, at))))
        };
        let (by_position, by_input) = (index(|row| row.position), index(|row| row.input));
        for outcome in 0..all.len() {
            let call = all[outcome].position.and_then(|position| run.call_of(position));
            if let Some(call) = call.and_then(|call| all[by_position[&call]].decided.as_mut()) {
                call.outcomes.push(outcome);
            }
        }
        let named = |(input, Seen { item, .. }): (usize, &Seen)| {
            (name(item.record(), &item.input), by_input[&input])
        };
        let by_name = sight.inputs.iter().enumerate().map(named).collect();
        Ok(Self { all, sight, by_position, by_input, by_name })
    }

    pub fn inputs(&self) -> &[Seen<'r>] {
        &self.sight.inputs
    }

    /// The row of the run's record at this position.
    pub fn at(&self, position: usize) -> Option<usize> {
        self.by_position.get(&position).copied()
    }

    pub fn of_source(&self, source: &Source) -> Option<usize> {
        let row = self.by_name.get(&name(source.record.as_ref(), &source.input));
        row.copied().filter(|_| source.field.is_none())
    }

    /// The row of the call that brought in this row's text.
    pub fn fetched_by(&self, row: &Row) -> Option<usize> {
        self.at(self.sight.call_of(row.input?)?)
    }

    pub fn window<'a>(&'a self, view: &'a View) -> impl Iterator<Item = usize> {
        view.listed.iter().copied().chain(view.span.clone()).map(|input| self.by_input[&input])
    }
}

/// Keeps the oldest input of each sort that the questions tell apart. Most windows extend the one
/// before, so a run costs no more than its length.
#[derive(Default)]
struct Sampler {
    view: View,
    oldest: BTreeMap<[bool; 3], usize>,
}

impl Sampler {
    fn sample(&mut self, view: &View, inputs: &[Seen]) -> Vec<usize> {
        let earlier = std::mem::replace(&mut self.view, view.clone());
        let extends = (Arc::ptr_eq(&earlier.listed, &view.listed) || earlier.listed == view.listed)
            && earlier.span.start == view.span.start
            && earlier.span.end <= view.span.end;
        let (listed, start) = match extends {
            true => (&[][..], earlier.span.end),
            false => (&view.listed[..], view.span.start),
        };
        self.oldest.retain(|_, _| extends);
        for number in listed.iter().copied().chain(start..view.span.end) {
            let input = &inputs[number].item.input;
            let sort = agentaudit::investigate::questions::Sight::of([input]);
            let oldest = self.oldest.entry([sort.unhashed, sort.unnamed, sort.undated]);
            let oldest = oldest.or_insert(number);
            if input.time < inputs[*oldest].item.input.time {
                *oldest = number;
            }
        }
        self.oldest.values().copied().collect()
    }
}
