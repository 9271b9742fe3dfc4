//! What a thread's model has taken in, so that compactions and rollbacks can cite it.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::json::{Json, Object, Text};
use crate::object;

#[derive(Default)]
pub struct Window {
    /// The base instructions, which are in every window.
    pub instructions: Option<Text>,
    /// The last record that changed the window.
    pub latest: Option<Text>,
    /// For each turn, the last such record before its prompt.
    pub turns: Vec<Option<Text>>,
    /// What scripts were given by the calls that they made. The model sees only what they print.
    pub script_results: Vec<Text>,
    by_content: HashMap<u128, Text>,
}

fn key(content: &Json) -> u128 {
    content
        .as_str()
        .map_or_else(|| xxh3_128(content.to_string().as_bytes()), |text| xxh3_128(text.as_bytes()))
}

impl Window {
    pub fn note(&mut self, id: &Text, event: &Object) {
        let content = match event["kind"].as_str() {
            Some("context" | "compaction") => &event["content"],
            Some("outcome") => &event["result"],
            _ => return,
        };
        self.latest = Some(id.clone());
        self.by_content.insert(key(content), id.clone());
    }

    /// The latest record with this content.
    pub fn find(&self, content: &Json) -> Option<&Text> {
        self.by_content.get(&key(content))
    }

    pub fn replace(&mut self, kept: Vec<Text>, summary: Option<Text>) -> Object {
        self.script_results.clear();
        let ids = Json::from_iter(self.instructions.iter().cloned().chain(kept));
        object! { "kind": "compaction", "reason": "compaction", "ids": ids, "content": summary }
    }

    pub fn roll_back(&mut self, turns: usize) -> Option<Object> {
        let base = self.turns.drain(self.turns.len().saturating_sub(turns)..).next()?;
        Some(object! { "kind": "compaction", "reason": "rewind", "window_after": base })
    }

    pub fn forget_script_results(&mut self) -> Option<Object> {
        let without = (!self.script_results.is_empty()).then(|| self.script_results.drain(..))?;
        Some(object! {
            "kind": "compaction", "reason": "script", "window_after": self.latest.clone(),
            "without": Json::from_iter(without),
        })
    }
}
