//! One line of a transcript, and the events made from it.

use compact_str::format_compact;

use crate::format::hash::Hash;
use crate::json::{Json, Object, Text};
use crate::object;

pub struct Line {
    /// The id of the line's first record, unless that is a call or a result.
    pub id: Text,
    /// What has not gone into an event yet. In the end it becomes `raw`.
    pub fields: Object,
    /// Whether another run already holds this line, which a fork copied.
    pub is_copy: bool,
    pub has_record: bool,
    events: Vec<Object>,
    asides: Vec<Object>,
    parts: usize,
}

impl Line {
    pub fn new(id: Text, fields: Object) -> Self {
        Self {
            id,
            fields,
            is_copy: false,
            has_record: false,
            events: Vec::new(),
            asides: Vec::new(),
            parts: 0,
        }
    }

    /// An id that a fork's copy of the line shares, but no line of an unrelated session.
    pub fn id_for(uuid: &str, fields: &Object) -> Text {
        // The transcript's record of a streamed line has its own place in the run's order.
        let mark = if fields["streamed"].is_true() { " streamed" } else { "" };
        let hash = Hash::of(format!("{uuid} {}{mark}", fields["timestamp"]));
        format_compact!("{}-{}", abbreviated(uuid), &hash.to_hex().as_str()[..8])
    }

    pub fn next_id(&mut self) -> Text {
        self.parts += 1;
        match self.parts {
            1 => self.id.clone(),
            part => format_compact!("{}.{part}", self.id),
        }
    }

    /// The id of a record that the line gives rise to but does not hold.
    pub fn id_of(&self, what: &str) -> Text {
        format_compact!("{what}-{}", self.id)
    }

    pub fn take_content(&mut self) -> Json {
        let message = self.fields.get_mut("message").and_then(Json::as_object_mut);
        message.map(|message| message.take("content")).unwrap_or_default()
    }

    /// Keeps the fields of a content block that no event holds.
    pub fn keep_block(&mut self, rest: Object) {
        match self.fields.get_mut("blocks") {
            _ if rest.is_empty() => {}
            Some(Json::Array(blocks)) => blocks.push(rest.into()),
            _ => {
                self.fields.set_aside("blocks");
                self.fields.set("blocks", Json::from_iter([rest]));
            }
        }
    }

    /// Adds a record of what the line holds.
    pub fn emit(&mut self, kind: &str, id: Text, fields: Object) {
        self.has_record = true;
        self.derive(kind, id, fields);
    }

    /// Adds a record of what follows from the line, such as a gap or a new window.
    pub fn derive(&mut self, kind: &str, id: Text, fields: Object) {
        let head = [("kind".into(), kind.into()), ("id".into(), id.into())];
        self.events.push(head.into_iter().chain(fields).collect::<Vec<_>>().into());
    }

    /// Adds a remark after the record that keeps the rest of the line.
    pub fn derive_aside(&mut self, id: Text, mut event: Object) {
        event.set("id", id);
        self.asides.push(event);
    }

    /// The events, each with the fields that they share. The last one keeps the rest of the line.
    pub fn into_events(self, run_id: &str, parent_run_id: Option<&str>) -> Vec<Object> {
        let Self { mut fields, mut events, asides, is_copy: false, .. } = self else {
            return Vec::new();
        };
        let (timestamp, version) = (fields.take("timestamp"), fields.take("version"));
        let metadata = object! {
            "uuid": fields.take("uuid"),
            "parent_uuid": fields.take("parentUuid"),
            "cwd": fields.take("cwd"),
            "branch": fields.take_id("gitBranch"),
        };
        let last = events.len().checked_sub(1);
        events.extend(asides);
        for event in &mut events {
            event.set("run_id", run_id);
            event.set_present("parent_run_id", parent_run_id);
            event.set_present("timestamp", &timestamp);
            event.set("agent", object! { "id": "claude-code", "version": &version });
        }
        for stated in ["type", "sessionId", "isSidechain", "streamed"] {
            fields.remove(stated);
        }
        if fields["message"].as_object().is_some_and(Object::is_empty) {
            fields.remove("message");
        }
        if let Some(last) = last.map(|last| &mut events[last]) {
            last.set_present("metadata", metadata.non_empty());
            last.set_present("raw", fields.non_empty());
        }
        events
    }
}

pub fn abbreviated(id: &str) -> &str {
    &id[..id.floor_char_boundary(8)]
}
