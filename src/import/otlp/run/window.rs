//! Keeps the window that a reader infers equal to what each request held.

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_128;

use crate::json::{Json, Object, Text};
use crate::object;

/// A window is known by the sum of the hashes of its ids.
#[derive(Default)]
pub struct Window {
    /// `None` while the run has records that this import has not seen.
    current: Option<u128>,
    /// The record after which each earlier window stood.
    earlier: HashMap<u128, Text>,
}

fn with(sum: u128, id: &str) -> u128 {
    sum.wrapping_add(xxh3_128(id.as_bytes()))
}

impl Window {
    pub fn empty() -> Self {
        Self { current: Some(0), ..Self::default() }
    }

    pub fn add(&mut self, id: Text) {
        self.current = self.current.map(|sum| with(sum, &id));
        self.earlier.extend(self.current.map(|sum| (sum, id)));
    }

    /// The `compaction` with this id that makes `items` the window, unless they are already.
    pub fn restate(&mut self, id: &Text, items: &[Text]) -> Option<Object> {
        let mut listed = HashSet::default();
        let items = Vec::from_iter(items.iter().filter(|item| listed.insert(*item)));
        let (mut sum, mut base, mut shared) = (0, None, 0);
        for (position, item) in items.iter().enumerate() {
            sum = with(sum, item);
            if let Some(record) = self.earlier.get(&sum) {
                (base, shared) = (Some(record.clone()), position + 1);
            }
        }
        if self.current.replace(sum) == Some(sum) {
            return None;
        }
        self.earlier.insert(sum, id.clone());
        let ids = Json::from_iter(items[shared..].iter().copied().cloned());
        Some(
            object! { "kind": "compaction", "reason": "request", "window_after": base, "ids": ids },
        )
    }
}
