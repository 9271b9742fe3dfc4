//! Turns what agents and their harnesses write into native events.

pub(crate) mod blocks;
pub(crate) mod calls;
pub mod chain;
mod claude;
mod codex;
mod detect;
pub mod discover;
mod events;
pub mod hooks;
mod ids;
mod messages;
mod otlp;
mod records;
#[cfg(test)]
mod testing;
pub mod tree;

use std::path::{Path, PathBuf};

pub(crate) use self::blocks::Usage as TokenUsage;
use crate::error::Result;
use crate::json::{Json, Object, Text};
use crate::object;
use crate::redact::Redactor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// agentaudit's own events
    Native,
    /// Claude Code transcripts
    ClaudeCode,
    /// The output of `claude --output-format stream-json`
    ClaudeStream,
    /// The payloads of Claude Code's hooks
    ClaudeHooks,
    /// Codex rollouts
    Codex,
    /// The output of `codex exec --json`
    CodexExec,
    /// OpenTelemetry spans and logs as OTLP/JSON
    Otlp,
    /// Conversations in the shape of OpenAI Chat, OpenAI Responses or Anthropic Messages
    Messages,
    /// Flat decision events that point to state snapshot files
    Flat,
    /// Context records, and decision records that cite them
    Provenance,
    /// Evidence records with a hash chain of their own
    Evidence,
}

impl Format {
    /// The name in `--format` and in a record's `imported` field.
    pub fn name(self) -> &'static str {
        match self {
            Format::Native => "native",
            Format::ClaudeCode => "claude-code",
            Format::ClaudeStream => "claude-stream",
            Format::ClaudeHooks => "claude-hooks",
            Format::Codex => "codex",
            Format::CodexExec => "codex-exec",
            Format::Otlp => "otlp",
            Format::Messages => "messages",
            Format::Flat => "flat",
            Format::Provenance => "provenance",
            Format::Evidence => "evidence",
        }
    }

    /// Whether an id in this format stands for one event for ever, so that a second import can go
    /// by ids alone. Elsewhere a later event may reuse an id with other fields.
    pub fn ids_are_final(self) -> bool {
        !matches!(self, Format::Native | Format::Flat | Format::Provenance | Format::Evidence)
    }

    /// Whether its bookkeeping repeats results without saying whose they are.
    pub fn repeats_results(self) -> bool {
        matches!(self, Format::Codex | Format::CodexExec | Format::Otlp)
    }
}

/// One JSON value of the input.
pub struct Document {
    /// The line on which it starts, from 1.
    pub line: u64,
    /// For an element of a top-level array: which of the input's arrays that is.
    pub array: Option<u64>,
    pub value: Json,
    /// See [`Json::parse_exactly`].
    pub exact: Option<Json>,
}

/// A native event, and where it came from.
pub struct Event {
    pub line: u64,
    pub format: Format,
    pub fields: Object,
}

/// Something that the user should hear about an import.
pub struct Notice {
    pub line: u64,
    pub message: String,
    /// A finding makes `record` exit with status 1.
    pub is_finding: bool,
}

#[derive(Default)]
pub struct Output {
    pub events: Vec<Event>,
    pub notices: Vec<Notice>,
}

impl Output {
    fn emit(&mut self, line: u64, format: Format, fields: Object) {
        self.events.push(Event { line, format, fields });
    }
}

#[derive(Clone, Default)]
pub struct Options {
    pub format: Option<Format>,
    /// `--run-id`: the run of events that name none.
    pub run_id: Option<Text>,
    pub state_dir: Option<PathBuf>,
}

/// What the store held when this input was opened.
pub trait Recorded: Sync {
    /// The runs that have a record with this id.
    fn runs_with(&self, id: &str) -> Result<Vec<Text>>;

    /// Whether this run has a record with this id.
    fn holds(&self, run_id: &str, id: &str) -> Result<bool> {
        Ok(self.runs_with(id)?.iter().any(|run| run == run_id))
    }
}

/// What an importer may consult beside its documents.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// `None` for a stream.
    pub path: Option<&'a Path>,
    pub options: &'a Options,
    pub redactor: &'a Redactor,
    pub recorded: &'a dyn Recorded,
}

/// The conversion of one input.
pub struct Import<'a> {
    source: Source<'a>,
    previous: Format,
    transcripts: claude::Transcripts<'a>,
    rollouts: codex::Rollouts<'a>,
    executions: codex::Executions<'a>,
    telemetry: otlp::Telemetry<'a>,
    conversations: messages::Conversations<'a>,
    records: records::Records<'a>,
}

impl<'a> Import<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self {
            source,
            previous: Format::Native,
            transcripts: claude::Transcripts::new(source),
            rollouts: codex::Rollouts::new(source),
            executions: codex::Executions::new(source),
            telemetry: otlp::Telemetry::new(source),
            conversations: messages::Conversations::new(source),
            records: records::Records::new(source),
        }
    }

    /// Converts a document. What it can yield without more input, it yields now.
    pub fn take(&mut self, document: Document, out: &mut Output) -> Result<()> {
        let detect = || detect::format_of(&document.value, self.previous);
        let format = self.source.options.format.unwrap_or_else(detect);
        if format != self.previous {
            self.transcripts.release(out);
            self.rollouts.release(out);
            self.previous = format;
        }
        if format == Format::Messages || self.conversations.is_amid(&document) {
            return self.conversations.take(document, out);
        }
        let Document { line, value, exact, .. } = document;
        match (format, value) {
            (Format::ClaudeCode, Json::Object(fields)) => {
                self.transcripts.take(line, fields, out)?
            }
            (Format::ClaudeStream, Json::Object(fields)) => {
                self.transcripts.take_streamed(line, fields, out)?
            }
            (Format::Codex, Json::Object(fields)) => self.rollouts.take(line, fields, out)?,
            (Format::CodexExec, Json::Object(fields)) => self.executions.take(line, fields, out),
            (Format::ClaudeHooks, Json::Object(fields)) if hooks::is_payload(&fields) => {
                let events = hooks::events(fields, self.source.redactor);
                events.into_iter().for_each(|event| out.emit(line, format, event))
            }
            (Format::Otlp, Json::Object(fields)) if otlp::is_request(&fields) => {
                self.telemetry.take(line, fields, out)?
            }
            (Format::Flat, Json::Object(fields)) => self.records.flat(line, fields, out),
            (Format::Provenance, Json::Object(fields)) => {
                self.records.provenance(line, fields, out)?
            }
            (Format::Evidence, Json::Object(fields)) => {
                self.records.evidence(line, fields, exact.as_ref(), out)
            }
            (_, value) => out.emit(line, Format::Native, native(value)),
        }
        Ok(())
    }

    /// The run that this input is about, where its format has one run to a file.
    pub fn run_id(&self) -> Option<&str> {
        self.transcripts.run_id().or(self.rollouts.run_id()).or(self.executions.run_id())
    }

    /// Yields what was waiting for the end of the input.
    pub fn finish(mut self, out: &mut Output) -> Result<()> {
        self.transcripts.finish(out)?;
        self.rollouts.release(out);
        self.executions.finish(out);
        self.telemetry.finish(out)?;
        self.records.finish(out);
        self.conversations.finish(out)
    }
}

fn native(value: Json) -> Object {
    match value {
        Json::Object(mut fields) if fields.contains("kind") => {
            if let Some(kind) = fields["kind"].as_str().and_then(detect::respelled_kind) {
                fields.set_aside("kind");
                fields.set("kind", kind);
            }
            fields
        }
        Json::Object(mut fields) => {
            fields.set("kind", detect::implied_kind(&fields));
            fields
        }
        value => object! { "kind": "event", "value": value },
    }
}
