//! Turns an event into a draft: redacted, with its content taken out and the tool's own names off limits.

use super::input::Unparsed;
use crate::format::hash::Hash;
use crate::format::record::{Kind, MAX_STORED_BYTES, RESERVED_KEYS};
use crate::json::{Json, Object, Text, to_pointer_token};
use crate::object;
use crate::redact::Redactor;
use crate::store::draft::{Contents, Draft, random_id};
use crate::store::value::Value;

/// Any longer string is content.
const MAX_INLINE_BYTES: usize = 4096;
const MAX_ID_BYTES: usize = 1024;

/// Where a value stands in an event, as far as that makes it content whatever its size.
#[derive(Clone, Copy, PartialEq)]
enum Spot {
    Event,
    Context,
    Sources,
    Source,
    Action,
    Draft,
    Content,
    Elsewhere,
}

impl Spot {
    /// `None` stands for an element of an array.
    fn child(self, key: Option<&str>) -> Self {
        match (self, key) {
            (Self::Event, Some("content" | "result" | "state" | "reasoning" | "raw"))
            | (Self::Context, Some("prompt" | "template"))
            | (Self::Source, Some("content"))
            | (Self::Action, Some("tool_schema"))
            | (Self::Draft, Some("before" | "after")) => Self::Content,
            (Self::Event, Some("context")) => Self::Context,
            (Self::Event, Some("action")) => Self::Action,
            (Self::Event, Some("draft")) => Self::Draft,
            (Self::Context, Some("sources")) => Self::Sources,
            (Self::Sources, None) => Self::Source,
            _ => Self::Elsewhere,
        }
    }

    /// Whether `value`, standing here, is or holds content.
    fn has_content(self, value: &Json) -> bool {
        match value {
            Json::Null => false,
            _ if self == Self::Content => true,
            Json::String(text) => text.len() > MAX_INLINE_BYTES,
            Json::Array(items) => items.iter().any(|item| self.child(None).has_content(item)),
            Json::Object(object) => {
                object.iter().any(|(key, value)| self.child(Some(key)).has_content(value))
            }
            _ => false,
        }
    }
}

/// What is known of an event beside its fields.
pub struct Circumstances<'a> {
    /// For an event that names no run.
    pub run_id: &'a str,
    /// From a file, an event without an id gets the same one on every import: the file's identity
    /// and the event's position go into it.
    pub place: Option<(Hash, u64)>,
    pub imported: Option<&'static str>,
    pub keep_content: bool,
}

/// An event that is ready for any run.
#[derive(Clone)]
pub struct Prepared {
    kind: Kind,
    run_id: Option<Text>,
    id: Option<Text>,
    contents: Contents,
    fields: Object,
}

impl Prepared {
    pub fn event(mut fields: Object, circumstances: &Circumstances, redactor: &Redactor) -> Self {
        let redactions = redactor.event(&mut fields);
        if fields.iter().any(|(key, _)| RESERVED_KEYS.contains(&key)) {
            RESERVED_KEYS.iter().for_each(|key| fields.set_aside(key));
        }
        let kind =
            fields["kind"].as_str().and_then(Kind::parse).filter(|kind| kind.is_for_events());
        if kind.is_some() {
            _ = fields.remove("kind")
        } else {
            fields.set_aside("kind")
        }
        let (run_id, id) = (take_id(&mut fields, "run_id"), take_id(&mut fields, "id"));

        let mut taker = Taker::new(circumstances, redactor, fields["sensitive"].is_true());
        taker.members(&mut fields, Spot::Event);
        taker.finish(kind.unwrap_or(Kind::Event), run_id, id, redactions, fields)
    }

    pub fn unparsed(
        line: u64,
        bytes: &[u8],
        error: &str,
        circumstances: &Circumstances,
        redactor: &Redactor,
    ) -> Self {
        let mut taker = Taker::new(circumstances, redactor, says_sensitive(bytes));
        taker.path.push_str("/content");
        taker.take_bytes(redactor.bytes(bytes).into_owned());
        let mut fields = object! { "line": line, "error": error };
        fields.set("content", Json::Null);
        taker.finish(Kind::Unparsed, None, None, 0, fields)
    }

    /// `None` if it has grown too large to be read back.
    pub fn into_draft(self, circumstances: &Circumstances) -> Option<Draft> {
        let id = self.id.clone().unwrap_or_else(|| match circumstances.place {
            Some((file, position)) => {
                short_id(&[&file.0, &position.to_le_bytes(), &self.digest().0])
            }
            None => random_id(),
        });
        let Self { kind, run_id, contents, fields, .. } = self;
        let content_fits = contents.refs().iter().all(|content| content.length <= MAX_STORED_BYTES);
        let draft = Draft::new(
            kind,
            run_id.unwrap_or_else(|| circumstances.run_id.into()),
            id,
            contents,
            fields,
        );
        (content_fits && (draft.body.len() as u64) < MAX_STORED_BYTES).then_some(draft)
    }

    /// Covers all that it holds, after redaction.
    pub fn digest(&self) -> Hash {
        let mut bytes =
            format!("{} {:?} {:?} ", self.kind.name(), self.run_id.as_deref(), self.id.as_deref())
                .into_bytes();
        self.fields.write_members(&mut bytes);
        bytes.extend(self.contents.refs().iter().flat_map(|content| content.sha256.0));
        Hash::of(bytes)
    }
}

/// The draft of an event or of a line that is none, and why it is stored as `unparsed` if it is.
pub fn draft(
    line: u64,
    item: Result<Object, Unparsed>,
    circumstances: &Circumstances,
    redactor: &Redactor,
) -> Option<(Draft, Option<String>)> {
    let refuse =
        |bytes: &[u8], error: &str| Prepared::unparsed(line, bytes, error, circumstances, redactor);
    let (prepared, mut error) = match item {
        Ok(fields) => (Prepared::event(fields, circumstances, redactor), None),
        Err(Unparsed { bytes, error, .. }) => (refuse(&bytes, &error), Some(error)),
    };
    let draft = prepared.into_draft(circumstances).or_else(|| {
        refuse(&[], error.insert("more than 512 MiB once redacted and escaped".into()))
            .into_draft(circumstances)
    })?;
    Some((draft, error))
}

/// Whether a line whose fields cannot be read asks for its content not to be kept.
fn says_sensitive(line: &[u8]) -> bool {
    const KEY: &[u8] = br#""sensitive""#;
    memchr::memmem::find_iter(line, KEY).any(|at| {
        let value = line[at + KEY.len()..].trim_ascii_start().strip_prefix(b":");
        value.is_some_and(|value| matches!(value.trim_ascii_start(), [b't' | b'T', ..] | []))
    })
}

fn short_id(parts: &[&[u8]]) -> Text {
    Hash::of_parts(parts).to_hex().as_str()[..16].into()
}

/// A value that cannot be an id is kept under another name, and stands for the same id each time.
fn take_id(fields: &mut Object, key: &str) -> Option<Text> {
    let value = fields.get(key)?;
    if value.is_null() || value.as_str() == Some("") {
        return fields.remove(key).and(None);
    }
    if value.as_id().is_none_or(|id| id.len() > MAX_ID_BYTES) {
        let id = short_id(&[value.to_string().as_bytes()]);
        fields.set_aside(key);
        return Some(id);
    }
    match fields.remove(key)? {
        Json::String(id) | Json::Number(id) => Some(id),
        _ => None,
    }
}

/// Walks an event, and takes its content out.
struct Taker<'a> {
    circumstances: &'a Circumstances<'a>,
    redactor: &'a Redactor,
    sensitive: bool,
    /// The JSON Pointer of the value at hand.
    path: String,
    contents: Contents,
    withheld: Vec<Json>,
}

impl<'a> Taker<'a> {
    fn new(circumstances: &'a Circumstances, redactor: &'a Redactor, sensitive: bool) -> Self {
        Self {
            circumstances,
            redactor,
            sensitive,
            path: String::new(),
            contents: Contents::default(),
            withheld: Vec::new(),
        }
    }

    fn members(&mut self, object: &mut Object, spot: Spot) {
        object.iter_mut().for_each(|(key, value)| self.child(key, value, spot.child(Some(key))));
    }

    fn child(&mut self, key: &str, value: &mut Json, spot: Spot) {
        if !spot.has_content(value) {
            return;
        }
        let parent = self.path.len();
        self.path.extend(["/", &to_pointer_token(key)]);
        match value {
            Json::Object(object) if spot != Spot::Content => self.members(object, spot),
            Json::Array(items) if spot != Spot::Content => {
                (0_usize..).zip(items).for_each(|(position, item)| {
                    self.child(itoa::Buffer::new().format(position), item, spot.child(None))
                });
            }
            _ => self.take(value.take()),
        }
        self.path.truncate(parent);
    }

    fn take(&mut self, mut value: Json) {
        value.sort_keys();
        match value {
            Json::String(text) => self.take_bytes(String::from(text).into_bytes()),
            json if self.keeps_content() => {
                self.contents.store(&self.path, Value::of_json(&json), true)
            }
            json => self.withhold(json.to_string().as_bytes()),
        }
    }

    fn take_bytes(&mut self, bytes: Vec<u8>) {
        if self.keeps_content() {
            self.contents.store(&self.path, Value::new(bytes), false)
        } else {
            self.withhold(&bytes)
        }
    }

    fn keeps_content(&self) -> bool {
        self.circumstances.keep_content && !self.sensitive
    }

    fn withhold(&mut self, bytes: &[u8]) {
        let path = self.path.as_str();
        self.withheld.push(Json::Object(match self.sensitive {
            true => object! { "path": path, "fingerprint": self.redactor.fingerprint(bytes).to_string() },
            false => object! { "path": path, "sha256": Hash::of(bytes), "length": bytes.len() },
        }));
    }

    fn finish(
        self,
        kind: Kind,
        run_id: Option<Text>,
        id: Option<Text>,
        redactions: usize,
        fields: Object,
    ) -> Prepared {
        let ours = object! {
            "withheld": (!self.withheld.is_empty()).then_some(Json::Array(self.withheld)),
            "imported": self.circumstances.imported,
            "redactions": (redactions > 0).then_some(redactions),
        };
        Prepared { kind, run_id, id, contents: self.contents, fields: ours.followed_by(fields) }
    }
}
