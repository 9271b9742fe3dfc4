//! A recorder that outlives its failures, and puts on record what they cost.

use crate::capture::Entry;
use crate::capture::input::Unparsed;
use crate::capture::live::LiveRecorder;
use crate::error::{Error, Result};
use crate::json::Object;
use crate::object;

pub struct Log {
    open: Box<dyn Fn() -> Result<LiveRecorder> + Send>,
    pub warn: fn(&str),
    recorder: Option<LiveRecorder>,
    /// How many events went unrecorded since the last that did not.
    lost: usize,
}

impl Log {
    /// `open` is tried now, and again after each failure.
    pub fn new(open: impl Fn() -> Result<LiveRecorder> + Send + 'static, warn: fn(&str)) -> Self {
        let complain = |error: &Error| warn(&format!("NOT RECORDING: {}", error.in_full()));
        let recorder = open().inspect_err(complain).ok();
        Self { open: Box::new(open), warn, recorder, lost: 0 }
    }

    /// Returns an entry for each event, once all are durable.
    pub fn record(&mut self, events: Vec<Result<Object, Unparsed>>) -> Result<Vec<Entry>> {
        let count = events.len();
        if count == 0 {
            return Ok(Vec::new());
        }
        let mut entries = self.append(events).inspect_err(|_| self.lost += count)?;
        Ok(entries.split_off(entries.len() - count))
    }

    /// Does what no call has to wait for.
    pub fn tidy(&mut self) {
        if let Some(Err(error)) = self.recorder.as_mut().map(LiveRecorder::tidy) {
            (self.warn)(&error.in_full());
        }
    }

    pub fn finish(&mut self) {
        if self.lost > 0 && self.append(Vec::new()).is_err() {
            (self.warn)(&format!("{} events of this run were NOT RECORDED", self.lost));
        }
        self.tidy();
    }

    fn append(&mut self, events: Vec<Result<Object, Unparsed>>) -> Result<Vec<Entry>> {
        let mut recorder = self.recorder.take().map_or_else(&self.open, Ok)?;
        let gap = (self.lost > 0).then(|| {
            let error = format!("events that could not be recorded before this: {}", self.lost);
            Ok(object! { "kind": "event", "type": "gap", "lost": self.lost, "error": error })
        });
        let entries = recorder.record(gap.into_iter().chain(events));
        recorder.take_warnings().iter().for_each(|warning| (self.warn)(&warning.message));
        if entries.is_ok() {
            (self.recorder, self.lost) = (Some(recorder), 0);
        }
        entries
    }
}
