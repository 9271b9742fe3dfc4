//! Records a few events at a time, as they happen, on the caller's thread.

use super::input::Unparsed;
use super::prepare::{self, Circumstances};
use super::{Entry, Rules, append};
use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::json::Object;
use crate::redact::Redactor;
use crate::store::writer::{Warning, Writer};

pub struct LiveRecorder {
    writer: Writer,
    rules: Rules,
    gate: Option<Gate>,
}

impl LiveRecorder {
    pub fn new(writer: Writer, rules: Rules, gate: Option<Gate>) -> Self {
        Self { writer, rules, gate }
    }

    /// Returns once all are durable. An outcome has to name its `tool`, or rules that withhold
    /// content by tool will withhold its result.
    pub fn record(
        &mut self,
        events: impl IntoIterator<Item = Result<Object, Unparsed>>,
    ) -> Result<Vec<Entry>> {
        let entries = events.into_iter().map(|event| self.entry(event));
        let mut entries = entries.collect::<Result<Vec<_>>>()?;
        append(&mut self.writer, self.gate.as_mut(), &mut entries)?;
        Ok(entries)
    }

    /// Brings the index up to date, for which no call has to wait.
    pub fn tidy(&mut self) -> Result<()> {
        if self.writer.needs_tidying(false) { self.writer.lock()?.tidy() } else { Ok(()) }
    }

    pub fn redactor(&self) -> &Redactor {
        &self.rules.redactor
    }

    pub fn take_warnings(&mut self) -> Vec<Warning> {
        std::mem::take(&mut self.writer.warnings)
    }

    fn entry(&self, event: Result<Object, Unparsed>) -> Result<Entry> {
        let Rules { redactor, withholding, import, invocation, .. } = &self.rules;
        let run_id = import.run_id.as_ref().unwrap_or(invocation);
        let keep_content = match &event {
            Ok(fields) => {
                // A live result names its call's tool and target itself.
                let tool = fields["tool"].as_str();
                let action = |_: &str| Ok(tool.map(|tool| crate::object! { "tool": tool }.into()));
                !withholding.applies(fields, run_id, &mut Default::default(), action)?
            }
            Err(_) => withholding.is_lax(),
        };
        let circumstances = Circumstances { run_id, place: None, imported: None, keep_content };
        let (draft, error) = prepare::draft(1, event, &circumstances, redactor)
            .ok_or_else(|| Error::new("the event is too large to be recorded"))?;
        Ok(Entry { line: None, draft, error, repeats: None, verdict: None, id_is_final: false })
    }
}
