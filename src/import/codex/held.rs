//! Holds events back for the few lines that a rollout takes to say more about them.

use std::collections::VecDeque;

use crate::import::{Event, Output};
use crate::json::{Json, Object};

const MOST_HELD: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Awaits {
    Nothing,
    /// Text under the role `user`, which an event will repeat if somebody typed it.
    Echo,
    /// A decision, whose response's model and usage come after it.
    Usage,
}

#[derive(Default)]
pub struct Held(VecDeque<(Event, Awaits)>);

impl Held {
    pub fn push(&mut self, event: Event, awaits: Awaits) {
        self.0.push_back((event, awaits));
    }

    /// The events that were waiting for this, which now wait no longer.
    pub fn settle(&mut self, what: Awaits) -> impl Iterator<Item = &mut Object> {
        self.0.iter_mut().filter(move |(_, awaits)| *awaits == what).map(|(event, awaits)| {
            *awaits = Awaits::Nothing;
            &mut event.fields
        })
    }

    /// Gives the waiting decisions their model, and the first of them the response's usage.
    pub fn describe(&mut self, model_id: &Json, mut usage: Option<Object>) {
        for decision in self.settle(Awaits::Usage) {
            let mut model = decision["model"].as_object().cloned().unwrap_or_default();
            model.set_present("id", model_id);
            decision.set_present("model", model.non_empty());
            decision.set_present("token_usage", usage.take());
        }
    }

    pub fn release(&mut self, everything: bool, out: &mut Output) {
        while let Some((_, awaits)) = self.0.front()
            && (everything || *awaits == Awaits::Nothing || self.0.len() > MOST_HELD)
        {
            out.events.extend(self.0.pop_front().map(|(event, _)| event));
        }
    }
}
