//! Recognises a call wherever it shows up again: in a tool's span, or in a later request.

use std::collections::VecDeque;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::import::blocks::Call;
use crate::import::calls::{Asked, uri_read_by};
use crate::import::otlp::embedded::parsed;
use crate::json::{Json, Text};

/// How many calls may wait for a span or a result that has no call id.
const MOST_OPEN: usize = 1024;

/// Whether an id is long enough not to recur, as `call_0` does.
pub fn is_distinctive(id: &str) -> bool {
    id.len() >= 16
}

/// The same for a value and for its JSON in a string, in any spacing and order of keys.
pub fn likeness(content: &Json) -> u128 {
    let mut value = parsed(content);
    value.sort_keys();
    value
        .as_str()
        .map_or_else(|| xxh3_128(value.to_string().as_bytes()), |it| xxh3_128(it.as_bytes()))
}

/// A call's id, its tool and, for the exact kind, its arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key(Option<Text>, Text, Option<u128>);

impl Key {
    /// The exact key, then the one that allows for arguments that were cut or rewritten.
    pub fn of(call: &Call) -> [Self; 2] {
        [Some(likeness(&call.args)), None]
            .map(|args| Self(call.id.clone(), call.tool.clone(), args))
    }
}

#[derive(Default)]
pub struct Known {
    by_key: HashMap<Key, Vec<Text>>,
    by_id: HashMap<Text, Asked>,
    /// Calls of which no span or result has been seen, and those that only a span without an id told of.
    open: VecDeque<(Key, Asked)>,
    nameless: VecDeque<(Key, Asked)>,
}

fn take(calls: &mut VecDeque<(Key, Asked)>, wanted: &Key) -> Option<Asked> {
    let exact = calls.iter().position(|(key, _)| (&key.1, key.2) == (&wanted.1, wanted.2));
    let position = exact.or_else(|| calls.iter().position(|(key, _)| key.1 == wanted.1))?;
    calls.remove(position).map(|(_, asked)| asked)
}

impl Known {
    pub fn add(&mut self, call: &Call, decision_id: Text, has_run: bool) -> Asked {
        let (keys, asked) = (Key::of(call), Asked { decision_id, uri: uri_read_by(call) });
        if !has_run || call.id.is_none() {
            let calls = if has_run { &mut self.nameless } else { &mut self.open };
            calls.drain(..calls.len().saturating_sub(MOST_OPEN));
            calls.push_back((keys[0].clone(), asked.clone()));
        }
        for key in keys {
            self.by_key.entry(key).or_default().push(asked.decision_id.clone());
        }
        self.by_id.extend(call.id.clone().map(|id| (id, asked.clone())));
        asked
    }

    /// The latest call with this id.
    pub fn with_id(&self, id: Option<&Text>) -> Option<&Asked> {
        self.by_id.get(id?)
    }

    /// The decisions with this key, oldest first.
    pub fn with_key(&self, key: &Key) -> &[Text] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    /// The waiting call that a tool's span is about: by id, else by its tool and arguments.
    pub fn run_by(&mut self, call: &Call) -> Option<Asked> {
        let [exact, _] = Key::of(call);
        let same_id = |(key, _): &(Key, Asked)| key.0.is_some() && key.0 == call.id;
        let position =
            self.open.iter().position(|it| it.0 == exact).or(self.open.iter().position(same_id));
        match position {
            Some(position) => self.open.remove(position).map(|(_, asked)| asked),
            None if self.with_id(call.id.as_ref()).is_some() => None,
            // A framework may make up an id for a call that the model gave none.
            None if call.id.is_some() && self.open.iter().any(|(key, _)| key.0.is_some()) => None,
            None => take(&mut self.open, &exact),
        }
    }

    /// The decision that a span without an id made of this call.
    pub fn adopt(&mut self, call: &Call) -> Option<Text> {
        Some(take(&mut self.nameless, &Key::of(call)[0])?.decision_id)
    }

    pub fn close(&mut self, decision_id: &str) {
        self.open.retain(|(_, asked)| asked.decision_id != decision_id);
    }
}
