//! Codex rollouts: a run for each thread.

use compact_str::format_compact;

use super::thread::Thread;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::import::ids::{self, tagged};
use crate::import::{Output, Source, messages};
use crate::json::{Json, Object, Text};

const LINE_TYPES: [&str; 5] =
    ["session_meta", "turn_context", "response_item", "event_msg", "compacted"];

/// `follows_one` settles new types of line, and the bare items of early versions.
pub fn is_line(value: &Json, follows_one: bool) -> bool {
    let Json::Object(fields) = value else { return false };
    match (fields["type"].as_str(), fields.contains("payload")) {
        (Some(name), true) => {
            fields.contains("timestamp") && (follows_one || LINE_TYPES.contains(&name))
        }
        (Some(_), false) => follows_one && messages::is_message(value),
        (None, _) => {
            let only = |keys: &[&str]| fields.iter().all(|(key, _)| keys.contains(&key));
            fields.contains("instructions")
                && fields.contains("timestamp")
                && only(&["id", "timestamp", "instructions", "git"])
                || fields["record_type"] == "state".into()
                    && only(&["record_type", "previous_response_id"])
        }
    }
}

/// A line of any version, taken out of its envelope.
pub struct Line {
    pub number: u64,
    pub name: Text,
    pub payload: Object,
    pub timestamp: Json,
    pub is_bare: bool,
    /// The rest of the envelope.
    pub rest: Object,
}

impl Line {
    fn new(number: u64, mut rest: Object) -> Self {
        let timestamp = rest.take("timestamp");
        if !rest.contains("payload") {
            let name = match (rest.contains("type"), rest.contains("instructions")) {
                (true, _) => "response_item",
                (false, true) => "session_meta",
                (false, false) => "state",
            };
            return Self {
                number,
                name: name.into(),
                payload: rest,
                timestamp,
                is_bare: true,
                rest: Object::default(),
            };
        }
        let payload = rest.get_mut("payload").and_then(Json::as_object_mut).map(std::mem::take);
        if payload.is_some() {
            rest.remove("payload");
        }
        let name = rest.take_id("type").unwrap_or_default();
        Self { number, name, payload: payload.unwrap_or_default(), timestamp, is_bare: false, rest }
    }

    pub fn ordinal(&self) -> Option<u64> {
        self.rest["ordinal"].as_number()
    }

    /// The most specific name of its type.
    pub fn type_name(&self) -> Text {
        let names = [&self.payload["item"]["type"], &self.payload["type"]];
        names.into_iter().find_map(Json::as_str).unwrap_or(&self.name).into()
    }

    /// The same on every import. Lines of one type and moment share it.
    pub fn id(&self, thread: &str, source: Source) -> Text {
        let mark = match self.timestamp {
            Json::Null => ids::digest(self.payload.clone(), source.redactor).to_string().into(),
            _ => format_compact!("{} {}", self.timestamp, self.rest["ordinal"]),
        };
        let name = if self.name == "response_item" { "item" } else { "line" };
        tagged(name, Hash::of(format!("{thread} {mark} {}", self.type_name())))
    }
}

pub struct Rollouts<'a> {
    source: Source<'a>,
    thread: Option<Thread<'a>>,
}

impl<'a> Rollouts<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, thread: None }
    }

    pub fn run_id(&self) -> Option<&str> {
        Some(&self.thread.as_ref()?.run_id)
    }

    pub fn take(&mut self, number: u64, fields: Object, out: &mut Output) -> Result<()> {
        let line = Line::new(number, fields);
        let named = line.payload["id"].as_id().filter(|_| line.name == "session_meta");
        let continues = |thread: &mut Thread| named.is_none_or(|id| thread.includes(id, &line));
        if !self.thread.as_mut().is_some_and(continues) {
            self.release(out);
            let run_id = named.map_or_else(|| self.unnamed_run(&line), Text::from);
            self.thread = Some(Thread::new(run_id, &line, self.source));
        }
        self.thread.as_mut().map_or(Ok(()), |thread| thread.convert(line, out))
    }

    pub fn release(&mut self, out: &mut Output) {
        if let Some(thread) = &mut self.thread {
            thread.release(out);
        }
    }

    fn unnamed_run(&self, first: &Line) -> Text {
        let derived = || tagged("codex", Hash::of(first.id("", self.source).as_bytes()));
        self.source.options.run_id.clone().unwrap_or_else(derived)
    }
}
