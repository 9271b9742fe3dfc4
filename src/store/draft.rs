//! A record before it has a place in the log. All the work that needs no lock goes into making one.

use std::sync::Arc;

use super::value::Value;
use crate::format::hash::Hash;
use crate::format::record::{ContentRef, Kind};
use crate::index::facts::Facts;
use crate::json::{Json, Object, Text};
use crate::object;

pub struct Draft {
    pub kind: Kind,
    /// See [`Envelope::body`](crate::format::record::Envelope::body).
    pub body: Vec<u8>,
    pub redactions: u64,
    pub(super) facts: Facts,
    pub(super) values: Vec<Arc<Value>>,
}

/// The content that a draft cites.
#[derive(Clone, Default)]
pub struct Contents {
    refs: Vec<ContentRef>,
    values: Vec<Arc<Value>>,
}

impl Contents {
    pub fn store(&mut self, path: &str, value: Value, json: bool) {
        self.cite(path, value.hash, value.length, json);
        self.values.push(value.into());
    }

    /// Cites content that the open segment's pack has already.
    pub(super) fn cite(&mut self, path: &str, sha256: Hash, length: u64, json: bool) {
        self.refs.push(ContentRef { path: path.into(), sha256, length, json });
    }

    pub fn refs(&self) -> &[ContentRef] {
        &self.refs
    }
}

impl Draft {
    /// `fields` has none of the members that the other arguments give.
    pub fn new(kind: Kind, run_id: Text, id: Text, contents: Contents, fields: Object) -> Self {
        let cite = |ContentRef { path, sha256, length, json }| {
            object! { "path": path, "sha256": sha256, "length": length, "json": json.then_some(true) }
        };
        let refs = (!contents.refs.is_empty())
            .then(|| contents.refs.into_iter().map(cite).collect::<Json>());
        let opening = object! { "kind": kind.name(), "run_id": run_id, "id": id, "refs": refs };
        let fields = opening.followed_by(fields);
        let mut body = Vec::with_capacity(768);
        fields.write_members(&mut body);
        let redactions = fields["redactions"].as_number().unwrap_or(0);
        Self { kind, body, redactions, facts: Facts::of(&fields), values: contents.values }
    }

    pub fn run_id(&self) -> &str {
        self.facts.run_id()
    }

    pub fn id(&self) -> &str {
        self.facts.id()
    }

    pub(super) fn about_the_store(kind: Kind, contents: Contents, fields: Object) -> Self {
        Self::new(kind, Text::default(), random_id(), contents, fields)
    }
}

pub fn random_id() -> Text {
    Text::new(const_hex::Buffer::<8>::new().format(&rand::random()))
}
