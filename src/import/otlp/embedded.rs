//! Reads the JSON that attributes hold as text or spread over many keys.

use std::collections::BTreeMap;

use crate::json::{Json, Object, Text};

/// What OpenInference writes in place of a hidden value.
const HIDDEN: &str = "__REDACTED__";

/// Keys nest no deeper than this in any convention.
const DEEPEST_KEY: usize = 12;

pub fn visible(value: &Json) -> Json {
    if value.as_str() == Some(HIDDEN) { Json::Null } else { value.clone() }
}

/// The JSON in a string. Any other text or value stays as it is.
pub fn parsed(value: &Json) -> Json {
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
    text.and_then(|text| Json::parse(text.as_bytes()).ok()).unwrap_or_else(|| visible(value))
}

/// Whether this text began as JSON and was cut off.
pub fn is_cut(value: &Json) -> bool {
    value.as_str().is_some_and(|text| text.starts_with(['{', '[']) && !text.ends_with(['}', ']']))
}

/// The whole messages and parts at the start of a list that a length limit cut off.
pub fn salvaged(text: &str) -> Json {
    const DEPTH_OF_PARTS: usize = 3;
    let (mut closers, mut best) = (Vec::new(), (0, Vec::new()));
    let (mut is_quoted, mut is_escaped) = (false, false);
    for (position, byte) in text.bytes().enumerate() {
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            b'[' => closers.push(b']'),
            b'{' => closers.push(b'}'),
            b']' | b'}' if closers.pop().is_some() && closers.len() <= DEPTH_OF_PARTS => {
                best = (position + 1, closers.iter().rev().copied().collect());
            }
            _ => {}
        }
    }
    Json::parse(&[&text.as_bytes()[..best.0], &best.1].concat()).unwrap_or_default()
}

/// The list that attributes like `PREFIX0.a.1.b` spell out, in the order of its numbers.
pub fn unflattened(attributes: &Object, prefix: &str) -> Vec<Json> {
    let mut root = Node::default();
    for (key, value) in attributes.iter() {
        if let Some(path) = key.strip_prefix(prefix) {
            let node = path.splitn(DEEPEST_KEY, '.').fold(&mut root, Node::child);
            node.value = Some(value);
        }
    }
    root.numbered.into_values().map(Node::into_json).collect()
}

#[derive(Default)]
struct Node<'a> {
    value: Option<&'a Json>,
    numbered: BTreeMap<u64, Node<'a>>,
    named: BTreeMap<&'a str, Node<'a>>,
}

impl<'a> Node<'a> {
    fn child(&mut self, step: &'a str) -> &mut Self {
        match step.parse() {
            Ok(number) => self.numbered.entry(number).or_default(),
            Err(_) => self.named.entry(step).or_default(),
        }
    }

    fn into_json(self) -> Json {
        match self.value {
            Some(value) => visible(value),
            None if self.named.is_empty() => {
                self.numbered.into_values().map(Self::into_json).collect()
            }
            None => {
                let members =
                    self.named.into_iter().map(|(key, node)| (Text::from(key), node.into_json()));
                Object::from(Vec::from_iter(members)).into()
            }
        }
    }
}
