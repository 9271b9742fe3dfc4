//! Hints: a hash table on disk that says where in a pack a value or a node probably is.
//!
//! Hints are neither signed nor synced. Readers hash the value that one leads to, and recorders
//! compare the node's bytes, so a wrong or lost hint costs time or space and nothing else.

use std::ops::Range;

use crate::verify::source::Blob;

const SLOT: usize = 16;
pub const BUCKET: u64 = 64 * SLOT as u64;
/// Past this size, new hints take the place of old ones.
pub const MAX_TABLE: u64 = 64 << 20;

/// The bucket for `key` in a table of `size` bytes.
pub fn bucket(key: u64, size: u64) -> Range<u64> {
    let start = key % (size / BUCKET).max(1) * BUCKET;
    start..start + BUCKET
}

pub fn slot(key: u64, place: u64) -> [u8; SLOT] {
    (u128::from(place) << 64 | u128::from(key)).to_le_bytes()
}

/// The keys and places in a table or bucket. A free slot's key is 0.
pub fn slots(bytes: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    bytes
        .as_chunks::<SLOT>()
        .0
        .iter()
        .map(|slot| u128::from_le_bytes(*slot))
        .map(|slot| (slot as u64, (slot >> 64) as u64))
}

/// The offset in `bucket` of the slot that has this key, or else of a free one.
pub fn slot_for(key: u64, bucket: &[u8]) -> Option<usize> {
    slots(bucket).position(|(held, _)| held == key || held == 0).map(|position| position * SLOT)
}

pub fn look_up(table: &dyn Blob, key: u64) -> Option<u64> {
    slots(&table.read(bucket(key, table.size())).ok()?)
        .find(|(held, _)| *held == key)
        .map(|(_, place)| place)
}

/// A table with room for these hints. Of two with one key, the later stays.
pub fn build(hints: &[(u64, u64)]) -> Vec<u8> {
    // At a load of five eighths hardly a bucket overflows, and one that does drops a hint.
    let size = ((hints.len() * SLOT * 8 / 5) as u64).next_power_of_two().clamp(BUCKET, MAX_TABLE);
    let mut table = vec![0; size as usize];
    for (key, place) in hints {
        let range = bucket(*key, size);
        let bucket = &mut table[range.start as usize..range.end as usize];
        let offset = slot_for(*key, bucket).unwrap_or(evicted(*place));
        bucket[offset..offset + SLOT].copy_from_slice(&slot(*key, *place));
    }
    table
}

/// The offset of the slot that a hint takes in a full bucket.
pub fn evicted(place: u64) -> usize {
    (place % 61) as usize * SLOT
}
