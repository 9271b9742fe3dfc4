//! OTLP/JSON in the GenAI, OpenLLMetry and OpenInference dialects: a run for each conversation.

mod claude;
mod embedded;
mod exchange;
mod nesting;
mod parts;
mod run;
mod step;
#[cfg(test)]
mod tests;
mod waiting;
mod wire;

use foldhash::{HashMap, HashSet};

use super::ids::{self, tagged};
use super::{Output, Source};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::json::{Json, Object, Text};
use crate::object;
use nesting::{Remembered, Tree};
use run::{Ledger, Run};
use step::{Operation, Step};
use waiting::Waiting;
use wire::Signal;
pub use wire::is_request;

/// Beyond this many records in all, only the runs that were last added to stay in memory.
const MOST_REMEMBERED: usize = 100_000;

pub struct Telemetry<'a> {
    source: Source<'a>,
    waiting: Waiting,
    places: Remembered,
    runs: HashMap<Text, Run>,
    /// How many records have been yielded since runs were last forgotten.
    remembered: usize,
    ledger: Ledger<'a>,
}

impl<'a> Telemetry<'a> {
    pub fn new(source: Source<'a>) -> Self {
        let (waiting, places, runs, remembered) = Default::default();
        Self { source, waiting, places, runs, remembered, ledger: Ledger::new(source) }
    }

    pub fn take(&mut self, line: u64, request: Object, out: &mut Output) -> Result<()> {
        let due = self.waiting.add(wire::signals(line, request), self.source.path.is_none());
        self.convert(due, out)
    }

    pub fn finish(&mut self, out: &mut Output) -> Result<()> {
        let due = self.waiting.release_all();
        self.convert(due, out)
    }

    fn convert(&mut self, signals: Vec<Signal>, out: &mut Output) -> Result<()> {
        let with_models = signals.iter().filter(|it| Operation::of(it) == Operation::Model);
        let with_models = HashSet::from_iter(with_models.map(|signal| &signal.trace));
        let step = |signal| Step::of(signal, with_models.contains(&signal.trace));
        let mut steps = Vec::from_iter(signals.iter().map(step));
        let ids = Vec::from_iter(signals.iter().zip(&steps).map(|(it, step)| self.id_of(it, step)));
        claude::gather(&signals, &mut steps);
        let tree = Tree::new(&signals);
        tree.unstack(&mut steps);

        // A signal stays in the run where an earlier import put it, which knew less of its trace.
        let homes = ids.iter().map(|id| Ok(self.source.recorded.runs_with(id)?.pop()));
        let homes = homes.collect::<Result<Vec<_>>>()?;
        let fixed =
            signals.iter().zip(&homes).filter(|(it, home)| home.as_ref() == Some(&it.trace));
        let fixed = HashSet::from_iter(fixed.map(|(signal, _)| &signal.trace));
        let places =
            tree.places(&steps, &fixed, self.source.options.run_id.as_ref(), &mut self.places);

        let (mut touched, mut order) = (HashSet::default(), Vec::new());
        let described = signals.into_iter().zip(steps).zip(ids).zip(homes).zip(places);
        for ((((signal, step), id), home), mut place) in described {
            let is_old = home.is_some();
            if let Some(home) =
                home.filter(|home| *home != place.run_id && !place.run_id.is_empty())
            {
                (place.run_id, place.parent_run_id) = (home, None);
            }
            if touched.insert(place.run_id.clone()) {
                order.push(place.run_id.clone());
            }
            let run = self.runs.entry(place.run_id.clone()).or_insert_with(|| Run::new(&place));
            run.writer(&mut self.ledger).convert(signal, step, id, place, is_old)?;
        }
        for id in order {
            self.runs.get_mut(&id).map(|run| run.writer(&mut self.ledger).finish()).transpose()?;
        }
        self.remembered += self.ledger.events.len();
        out.events.append(&mut self.ledger.events);
        if self.remembered > MOST_REMEMBERED {
            self.runs.retain(|id, _| touched.contains(id));
            self.remembered = 0;
        }
        Ok(())
    }

    /// The id of a signal's own record. A span gets another once log records add to its messages.
    fn id_of(&self, signal: &Signal, step: &Step) -> Text {
        let Signal { trace, span, parent, name, start, .. } = signal;
        let parts = match step {
            Step::Exchange(exchange) => exchange.input.len() + exchange.output.len(),
            _ => 0,
        };
        if !span.is_empty() {
            return tagged("span", Hash::of(format!("{trace} {span} {parts}")));
        }
        let logged = signal.events.iter().map(|event| event.body.clone());
        let content = object! {
            "attributes": signal.attributes.clone(), "body": &signal.body, "events": Json::from_iter(logged),
        };
        let digest = ids::digest(content, self.source.redactor);
        tagged("log", Hash::of(format!("{trace} {parent} {name} {start} {digest}")))
    }
}
