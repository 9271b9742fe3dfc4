//! Ids that are the same on every import.

use std::hash::Hash as Key;

use compact_str::format_compact;
use foldhash::{HashMap, HashSet};

use crate::format::hash::Hash;
use crate::json::{Json, Object, Text};
use crate::redact::Redactor;

/// Identifies content without giving away a secret in it: the hash is taken after redaction,
/// and of a keyed fingerprint where the whole is sensitive.
pub fn digest(mut fields: Object, redactor: &Redactor) -> Hash {
    redactor.event(&mut fields);
    let is_sensitive = fields["sensitive"].is_true();
    let (mut value, mut bytes) = (Json::Object(fields), Vec::new());
    value.sort_keys();
    value.write(&mut bytes);
    if is_sensitive { Hash::of(redactor.placeholder("hash", &bytes)) } else { Hash::of(bytes) }
}

/// `name`, a dash and 48 bits of the hash.
pub fn tagged(name: &str, hash: Hash) -> Text {
    format_compact!("{name}-{}", &hash.to_hex().as_str()[..12])
}

/// Hands out each id once, adding `-2`, `-3` and so on where a source repeats one.
#[derive(Default)]
pub struct Unique {
    taken: HashSet<Text>,
    repeats: HashMap<Text, u64>,
}

impl Unique {
    pub fn claim(&mut self, wanted: &str) -> Text {
        let mut id = Text::from(wanted);
        while !self.taken.insert(id.clone()) {
            let count = self.repeats.entry(wanted.into()).and_modify(|n| *n += 1).or_insert(2);
            id = format_compact!("{wanted}-{count}");
        }
        id
    }
}

/// A map that forgets its oldest entries, so that memory does not grow with the input.
pub struct Recent<K, V, const AT_LEAST: usize = 200_000> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K, V, const AT_LEAST: usize> Default for Recent<K, V, AT_LEAST> {
    fn default() -> Self {
        Self { newer: HashMap::default(), older: HashMap::default() }
    }
}

impl<K: Key + Eq, V, const AT_LEAST: usize> Recent<K, V, AT_LEAST> {
    pub fn insert(&mut self, key: K, value: V) {
        if self.newer.len() == AT_LEAST {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, value);
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suffix_never_takes_an_id_that_is_in_use() {
        let mut ids = Unique::default();
        let claimed = ["a", "a-2", "a", "a-3", "a"].map(|id| ids.claim(id));
        assert_eq!(claimed, ["a", "a-2", "a-3", "a-3-2", "a-4"]);
    }
}
