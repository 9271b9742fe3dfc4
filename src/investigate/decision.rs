//! One decision, with all that bears on it.

use std::borrow::Cow;

use super::event::Event;
use super::questions::Subject;
use super::run::Run;
use super::window::{Origin, Window};
use super::{Inquiry, hooked};
use crate::error::Result;
use crate::evidence::{Checked, Integrity};
use crate::json::Object;

pub struct Decision<'r> {
    pub run: &'r Run,
    pub record: &'r Checked,
    pub window: Window<'r>,
    pub outcomes: Vec<&'r Checked>,
    /// The record that holds the state: the decision itself, or an earlier one.
    pub state: Option<&'r Checked>,
    /// Its record's, with what a transcript adds to a hook's.
    fields: Cow<'r, Object>,
}

impl Inquiry {
    pub fn decision<'r>(&self, run: &'r Run, position: usize) -> Result<Decision<'r>> {
        Ok(Decision {
            run,
            record: &run.records[position],
            window: self.window(run, position)?,
            outcomes: run.outcomes_of(position).collect(),
            state: run.state_at(position),
            fields: hooked::completed(run, &run.records[position]),
        })
    }

    /// Checks the content of a run, and of what a window of it cites in other runs.
    pub fn check_run(&self, run: &Run, window: Option<&Window>) -> Result<()> {
        let items = window.iter().flat_map(|window| &window.items);
        let elsewhere = items.filter_map(|item| match &item.origin {
            Origin::Record(record) if record.run_id() != run.id => Some(&**record),
            _ => None,
        });
        self.check_content(run.records.iter().chain(elsewhere))
    }
}

impl Decision<'_> {
    pub fn subject(&self, integrity: Integrity) -> Subject<'_> {
        Subject {
            event: Event::new(&self.fields),
            time: self.record.time(),
            window: self.window.items.iter().map(|item| &item.input).collect(),
            integrity,
        }
    }
}
