//! Reads the spans and log records of an OTLP/JSON request as plain JSON.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::json::{Json, Object, Text};

/// Grafana Tempo uses `batches`, and early versions of the protocol the longer names.
const RESOURCES: [&str; 3] = ["resourceSpans", "resourceLogs", "batches"];
const SCOPES: [&str; 4] =
    ["scopeSpans", "scopeLogs", "instrumentationLibrarySpans", "instrumentationLibraryLogs"];

/// A span, a log record, or an event of a span.
#[derive(Default)]
pub struct Signal {
    pub line: u64,
    pub trace: Text,
    /// Empty for a log record.
    pub span: Text,
    /// For a log record, the span that it was written in.
    pub parent: Text,
    pub name: Text,
    /// Nanoseconds since 1970, or 0 where unknown.
    pub start: u64,
    pub end: u64,
    pub has_failed: bool,
    /// Whether a limit made the producer drop attributes or events.
    pub has_dropped: bool,
    pub attributes: Object,
    pub body: Json,
    pub events: Vec<Signal>,
    pub resource: Arc<Object>,
    pub rest: Object,
}

pub fn is_request(fields: &Object) -> bool {
    let has_scopes = |resource: &Json| SCOPES.iter().any(|key| !resource[key].is_null());
    RESOURCES.iter().any(|key| fields[key].items().iter().any(has_scopes))
}

pub fn signals(line: u64, mut request: Object) -> Vec<Signal> {
    let mut signals = Vec::new();
    for mut group in objects(&mut request, &RESOURCES) {
        let resource = group.get_mut("resource").and_then(Json::as_object_mut);
        let resource = Arc::new(resource.map(|it| pairs(it, "attributes")).unwrap_or_default());
        for mut scope in objects(&mut group, &SCOPES) {
            for mut fields in objects(&mut scope, &["spans", "logRecords"]) {
                fields.set_present("scope", &scope["scope"]);
                signals.push(Signal { line, resource: resource.clone(), ..Signal::read(fields) });
            }
        }
    }
    signals
}

impl Signal {
    fn read(mut rest: Object) -> Self {
        let is_span =
            rest.contains("startTimeUnixNano") || !rest.contains("body") && rest.contains("name");
        let [trace, own, parent] =
            ["traceId", "spanId", "parentSpanId"].map(|key| id(rest.take(key)));
        let (span, parent) = if is_span { (own, parent) } else { (Text::default(), own) };
        let time = |keys: &[&str]| keys.iter().map(|key| count(&rest[key])).find(|time| *time > 0);
        let start =
            time(&["startTimeUnixNano", "timeUnixNano", "observedTimeUnixNano"]).unwrap_or(0);
        let end = time(&["endTimeUnixNano"]).unwrap_or(start).max(start);
        let attributes = pairs(&mut rest, "attributes");
        let name = rest.take_id("eventName").or_else(|| rest.take_id("name"));
        let dropped = ["droppedAttributesCount", "droppedEventsCount"];
        Self {
            name: name.or(attributes["event.name"].as_id().map(Text::from)).unwrap_or_default(),
            has_failed: matches!(rest["status"]["code"].as_id(), Some("2" | "STATUS_CODE_ERROR")),
            has_dropped: dropped.iter().any(|key| count(&rest[key]) > 0),
            body: value(rest.take("body")),
            events: objects(&mut rest, &["events"]).into_iter().map(Self::read).collect(),
            trace,
            span,
            parent,
            start,
            end,
            attributes,
            rest,
            ..Self::default()
        }
    }

    /// The first of these attributes that is present.
    pub fn first(&self, keys: &[&str]) -> &Json {
        let mut values = keys.iter().map(|key| &self.attributes[key]);
        values.find(|value| !value.is_null()).unwrap_or(&Json::Null)
    }

    pub fn text(&self, keys: &[&str]) -> Option<Text> {
        keys.iter().find_map(|key| self.attributes[key].as_id()).map(Text::from)
    }

    pub fn event(&self, name: &str) -> Option<&Self> {
        self.events.iter().rfind(|event| event.name == name)
    }

    /// Why the span failed, or null.
    pub fn error(&self) -> Json {
        if !self.has_failed {
            return Json::Null;
        }
        let thrown = || self.event("exception")?.text(&["exception.message", "exception.type"]);
        let stated = self.rest["status"]["message"].as_id().map(Text::from);
        stated
            .or_else(thrown)
            .or_else(|| self.text(&["error.type"]))
            .map_or(true.into(), Json::from)
    }

    /// Roughly how many bytes of memory it takes.
    pub fn weight(&self) -> usize {
        let events: usize = self.events.iter().map(Self::weight).sum();
        size_of::<Self>()
            + members_weight(&self.attributes)
            + members_weight(&self.rest)
            + weight(&self.body)
            + events
    }

    /// All that it says, for `raw`.
    pub fn into_json(self) -> Object {
        let mut raw = self.rest;
        raw.set("name", self.name);
        raw.set_present("attributes", self.attributes.non_empty());
        raw.set_present("body", self.body);
        let events = Vec::from_iter(self.events.into_iter().map(|it| Json::from(it.into_json())));
        raw.set_present("events", (!events.is_empty()).then_some(Json::Array(events)));
        raw
    }
}

fn weight(value: &Json) -> usize {
    size_of::<Json>()
        + match value {
            Json::String(text) => text.len(),
            Json::Array(items) => items.iter().map(weight).sum(),
            Json::Object(members) => members_weight(members),
            _ => 0,
        }
}

fn members_weight(members: &Object) -> usize {
    members.iter().map(|(key, value)| size_of::<Text>() + key.len() + weight(value)).sum()
}

/// A whole number, which may be written as a string.
pub fn count(value: &Json) -> u64 {
    let rounded = |digits: &str| digits.parse::<f64>().ok().map(|number| number as u64);
    value.as_id().and_then(|digits| digits.parse().ok().or_else(|| rounded(digits))).unwrap_or(0)
}

/// In lower-case hex, which some exporters write as base64. Empty where it is absent or all zeros.
fn id(written: Json) -> Text {
    let written = written.as_str().unwrap_or_default();
    let decoded = written.ends_with('=').then(|| BASE64_STANDARD.decode(written).ok()).flatten();
    let hex = decoded.map_or_else(|| written.to_ascii_lowercase(), const_hex::encode);
    if hex.bytes().all(|digit| digit == b'0') { Text::default() } else { hex.into() }
}

fn objects(fields: &mut Object, keys: &[&str]) -> Vec<Object> {
    let lists = keys.iter().filter_map(|key| match fields.take(key) {
        Json::Array(items) => Some(items),
        _ => None,
    });
    lists.flatten().filter_map(|mut item| item.as_object_mut().map(std::mem::take)).collect()
}

fn pairs(fields: &mut Object, key: &str) -> Object {
    let pair =
        |mut pair: Object| (pair.take_id("key").unwrap_or_default(), value(pair.take("value")));
    Vec::from_iter(objects(fields, &[key]).into_iter().map(pair)).into()
}

fn value(wrapped: Json) -> Json {
    let Json::Object(wrapper) = wrapped else { return wrapped };
    match wrapper.into_iter().find(|(_, inner)| !inner.is_null()) {
        Some((name, Json::Object(mut list))) if name == "kvlistValue" => {
            pairs(&mut list, "values").into()
        }
        Some((name, Json::Object(mut list))) if name == "arrayValue" => {
            objects(&mut list, &["values"]).into_iter().map(|item| value(item.into())).collect()
        }
        Some((name, Json::String(digits))) if name == "intValue" => {
            let number =
                digits.parse::<i128>().map(|number| Json::Number(number.to_string().into()));
            number.unwrap_or(Json::String(digits))
        }
        Some((_, inner)) => inner,
        None => Json::Null,
    }
}
