//! Claude Code transcripts: a run for each session and each sub-agent.

mod late;
mod line;
mod requests;
mod session;
pub mod sources;
mod stated;
mod stream;
#[cfg(test)]
mod tests;
mod thread;
mod tree;

use std::collections::VecDeque;

use super::{Event, Format, Output, Source, ids};
use crate::error::Result;
use crate::json::{Object, Text};
use session::Session;
pub use session::sub_run_id;
pub use stream::is_line as is_streamed;

/// How many sessions may take turns in one input.
const OPEN_SESSIONS: usize = 64;

/// How many lines may wait for a session id, and how many events for a call's permission.
const MOST_HELD: usize = 256;

pub struct Transcripts<'a> {
    source: Source<'a>,
    /// The most recent first.
    sessions: VecDeque<Session>,
    /// Lines that came before any that names a session.
    unclaimed: Vec<(u64, Object)>,
    /// The transcript says who allowed a call only with its result, so in a file calls wait here.
    held: VecDeque<Held>,
    stream: stream::Stream,
    /// That of the latest line.
    format: Format,
}

struct Held {
    event: Event,
    awaits_result: bool,
}

impl<'a> Transcripts<'a> {
    pub fn new(source: Source<'a>) -> Self {
        let (sessions, unclaimed, held, stream) = Default::default();
        Self { source, sessions, unclaimed, held, stream, format: Format::ClaudeCode }
    }

    pub fn run_id(&self) -> Option<&str> {
        self.sessions.front().map(Session::run_id)
    }

    pub fn take(&mut self, line: u64, fields: Object, out: &mut Output) -> Result<()> {
        self.format = Format::ClaudeCode;
        self.add(line, fields, out)
    }

    pub fn take_streamed(&mut self, line: u64, fields: Object, out: &mut Output) -> Result<()> {
        self.format = Format::ClaudeStream;
        self.stream.rewrite(fields).into_iter().try_for_each(|fields| self.add(line, fields, out))
    }

    fn add(&mut self, line: u64, fields: Object, out: &mut Output) -> Result<()> {
        if let Some(id) = fields["sessionId"].as_id() {
            self.switch_to(id, fields["parentUuid"].as_str());
        }
        self.unclaimed.push((line, fields));
        if self.sessions.is_empty() && self.unclaimed.len() < MOST_HELD {
            return Ok(());
        }
        self.convert(out)
    }

    pub fn release(&mut self, out: &mut Output) {
        out.events.extend(self.held.drain(..).map(|held| held.event));
    }

    pub fn finish(&mut self, out: &mut Output) -> Result<()> {
        self.convert(out)?;
        self.release(out);
        Ok(())
    }

    fn switch_to(&mut self, id: &str, parent_uuid: Option<&str>) {
        let known = self.sessions.iter().position(|session| session.id == id);
        let known = known.and_then(|position| self.sessions.remove(position));
        let mut session = known.unwrap_or_else(|| Session::new(id.into()));
        if let (Some(previous), Some(uuid)) = (self.sessions.front_mut(), parent_uuid) {
            session.resume(previous, uuid);
        }
        self.sessions.truncate(OPEN_SESSIONS - 1);
        self.sessions.push_front(session);
    }

    fn convert(&mut self, out: &mut Output) -> Result<()> {
        for (line, fields) in std::mem::take(&mut self.unclaimed) {
            if self.sessions.is_empty() {
                self.sessions.push_front(Session::new(self.unnamed_session(&fields)));
            }
            for fields in self.sessions[0].convert(fields, self.source)? {
                self.pass_on_permission(&fields);
                let awaits_result = self.source.path.is_some() && fields.contains("action");
                let event = Event { line, format: self.format, fields };
                self.held.push_back(Held { event, awaits_result });
                while self.held.len() > MOST_HELD
                    || self.held.front().is_some_and(|first| !first.awaits_result)
                {
                    out.events.extend(self.held.pop_front().map(|held| held.event));
                }
            }
        }
        Ok(())
    }

    fn pass_on_permission(&mut self, outcome: &Object) {
        if outcome["kind"] != "outcome".into() {
            return;
        }
        let is_its_call = |held: &&mut Held| {
            let fields = &held.event.fields;
            fields["id"] == outcome["decision_id"] && fields["run_id"] == outcome["run_id"]
        };
        if let Some(call) = self.held.iter_mut().rfind(is_its_call) {
            call.awaits_result = false;
            for key in ["policy", "human"] {
                call.event.fields.set_present(key, &outcome[key]);
            }
        }
    }

    /// A transcript's file is named after its session.
    fn unnamed_session(&self, first_line: &Object) -> Text {
        let stem = self.source.path.and_then(|path| path.file_prefix()?.to_str()).map(Text::from);
        let derived =
            || ids::tagged("claude", ids::digest(first_line.clone(), self.source.redactor));
        self.source.options.run_id.clone().or(stem).unwrap_or_else(derived)
    }
}
