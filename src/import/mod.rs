//! Turns what agents and their harnesses write into native events.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::json::{Json, Object, Text};
use crate::redact::Redactor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// agentaudit's own events
    Native,
}

impl Format {
    /// The name in `--format` and in a record's `imported` field.
    pub fn name(self) -> &'static str {
        "native"
    }

    /// Whether an id in this format stands for one event for ever, so that a second import can go
    /// by ids alone. Elsewhere a later event may reuse an id with other fields.
    pub fn ids_are_final(self) -> bool {
        false
    }
}

/// One JSON value of the input.
pub struct Document {
    /// The line on which it starts, from 1.
    pub line: u64,
    /// For an element of a top-level array: which of the input's arrays that is.
    pub array: Option<u64>,
    pub value: Json,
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

#[derive(Clone, Default)]
pub struct Options {
    pub format: Option<Format>,
    /// `--run-id`: the run of events that name none.
    pub run_id: Option<Text>,
    pub state_dir: Option<PathBuf>,
}

/// What the store held when this input was opened.
pub trait Recorded {
    /// The runs that have a record with this id.
    fn runs_with(&self, id: &str) -> Result<Vec<Text>>;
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
    _source: Source<'a>,
}

impl<'a> Import<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { _source: source }
    }

    /// Converts a document. What it can yield without more input, it yields now.
    pub fn take(&mut self, document: Document, out: &mut Output) -> Result<()> {
        let fields = match document.value {
            Json::Object(fields) => fields,
            value => crate::object! { "kind": "event", "value": value },
        };
        out.events.push(Event { line: document.line, format: Format::Native, fields });
        Ok(())
    }

    /// The run that this input is about, where its format has one run to a file.
    pub fn run_id(&self) -> Option<&str> {
        None
    }

    /// Yields what was waiting for the end of the input.
    pub fn finish(self, _out: &mut Output) -> Result<()> {
        Ok(())
    }
}
