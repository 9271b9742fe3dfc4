//! Conversations in the shapes of OpenAI Chat, OpenAI Responses and Anthropic Messages.

mod container;
pub mod items;
mod run;
#[cfg(test)]
mod tests;

pub use container::is_conversation;
pub use items::is_message;

use std::collections::BTreeMap;

use super::{Document, Format, Output, Source, detect};
use crate::error::Result;
use crate::json::{Json, Text};
use container::Conversation;

pub struct Conversations<'a> {
    runs: run::Runs<'a>,
    /// Messages that came one to a document, and the top-level array that they are in.
    gathered: Vec<(u64, Json)>,
    array: Option<u64>,
}

impl<'a> Conversations<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { runs: run::Runs::new(source), gathered: Vec::new(), array: None }
    }

    /// Whether this document stands in an array of messages, whatever it looks like by itself.
    pub fn is_amid(&self, document: &Document) -> bool {
        !self.gathered.is_empty()
            && self.array.is_some()
            && self.array == document.array
            && !detect::has_native_kind(&document.value)
    }

    pub fn take(&mut self, document: Document, out: &mut Output) -> Result<()> {
        let Document { line, array, value, .. } = document;
        if array != self.array {
            self.finish(out)?;
            self.array = array;
        }
        // A response body of Anthropic's is also a message, and may be stored as one.
        let continues = !self.gathered.is_empty() && is_message(&value);
        let conversation = match value {
            Json::Array(messages) => Conversation::of(messages.into_iter().map(|m| (line, m))),
            Json::Object(fields) if is_conversation(&fields) && !continues => {
                Conversation::read(line, fields)
            }
            message => {
                self.gathered.push((line, message));
                return Ok(());
            }
        };
        self.finish(out)?;
        self.record(line, conversation, out)
    }

    /// Records the gathered messages: one conversation, unless they name different runs.
    pub fn finish(&mut self, out: &mut Output) -> Result<()> {
        let mut by_run = BTreeMap::<_, Vec<_>>::new();
        for (line, message) in self.gathered.drain(..) {
            by_run
                .entry(message["run_id"].as_id().map(Text::from))
                .or_default()
                .push((line, message));
        }
        for (run_id, messages) in by_run {
            let (line, mut conversation) = (messages[0].0, Conversation::of(messages));
            conversation.id = run_id;
            self.record(line, conversation, out)?;
        }
        Ok(())
    }

    fn record(&mut self, line: u64, conversation: Conversation, out: &mut Output) -> Result<()> {
        for (line, fields) in self.runs.events(line, conversation)? {
            out.emit(line, Format::Messages, fields);
        }
        Ok(())
    }
}
