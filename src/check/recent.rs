//! Memory of the latest records that does not grow with the store.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Stands for a run, an id, or a record's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub u64);

impl Key {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64(bytes.as_ref()))
    }

    /// For an id within this run.
    pub fn and(self, id: &str) -> Self {
        Self(xxh3_64_with_seed(id.as_bytes(), self.0))
    }
}

/// A map that forgets. It holds at least the latest `7/8 × 2^BITS` keys, and at most twice as many.
pub struct Recent<V, const BITS: u32> {
    newer: foldhash::HashMap<Key, V>,
    older: foldhash::HashMap<Key, V>,
}

impl<V, const BITS: u32> Default for Recent<V, BITS> {
    fn default() -> Self {
        Self { newer: Default::default(), older: Default::default() }
    }
}

impl<V: Copy, const BITS: u32> Recent<V, BITS> {
    /// As many as a table of `2^BITS` slots takes before it doubles.
    const GENERATION: usize = 7 << (BITS - 3);

    pub fn get(&self, key: Key) -> Option<V> {
        self.newer.get(&key).or_else(|| self.older.get(&key)).copied()
    }

    /// Returns the value that the key had.
    pub fn insert(&mut self, key: Key, value: V) -> Option<V> {
        if self.newer.len() == Self::GENERATION {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(key, value).or_else(|| self.older.get(&key).copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_latest_and_forgets_the_oldest() {
        let mut recent = Recent::<u64, 4>::default();
        (0..100).for_each(|number| assert_eq!(recent.insert(Key(number), number), None));
        assert!((86..100).all(|number| recent.get(Key(number)) == Some(number)));
        assert!((0..72).all(|number| recent.get(Key(number)).is_none()));
    }
}
