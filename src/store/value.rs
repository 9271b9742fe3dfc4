//! Content, hashed and cut into the leaves that a pack stores.
//!
//! Cuts fall where the bytes say so, not at fixed offsets, so a history that grew by one step has
//! all its old leaves. A long string inside JSON is cut on its own, unescaped, so a tool's result
//! and every later snapshot that quotes it have the same leaves.

use fastcdc::v2020::FastCDC;
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::xxh3_64;

use crate::format::hash::Hash;
use crate::json::{Json, write_string};

const MIN_LEAF: usize = 1024;
const USUAL_LEAF: usize = 2048;
const MAX_LEAF: usize = 16384;
/// Sharing a shorter string would save less than its bookkeeping takes.
const MIN_SHARED_STRING: usize = 256;

#[derive(Default)]
pub struct Value {
    pub hash: Hash,
    pub length: u64,
    /// The bytes of all the leaves.
    bytes: Vec<u8>,
    /// Each leaf's length and key.
    leaves: Vec<(usize, u64)>,
    parts: Vec<Part>,
}

/// A stretch of leaves that gets a tree of its own.
pub(super) struct Part {
    pub leaves: usize,
    /// Whether the value has these bytes as a JSON string spells them.
    pub escaped: bool,
}

impl Value {
    pub fn new(bytes: Vec<u8>) -> Self {
        let mut value =
            Self { hash: Hash::of(&bytes), length: bytes.len() as u64, bytes, ..Self::default() };
        value.cut(0, false);
        value
    }

    /// `json`, written compactly.
    pub fn of_json(json: &Json) -> Self {
        let (mut value, mut hasher, mut pending) = (Self::default(), Sha256::new(), Vec::new());
        let mut add = |spelled: &[u8], stored: &[u8]| {
            hasher.update(spelled);
            value.length += spelled.len() as u64;
            value.bytes.extend_from_slice(stored);
            value.cut(value.bytes.len() - stored.len(), spelled.len() != stored.len());
        };
        json.write_with(&mut pending, &mut |text, pending| {
            let after_quote = pending.len() + 1;
            write_string(text, pending);
            if text.len() >= MIN_SHARED_STRING {
                let (before, spelled) = pending[..pending.len() - 1].split_at(after_quote);
                add(before, before);
                add(spelled, text.as_bytes());
                pending.drain(..pending.len() - 1);
            }
        });
        add(&pending, &pending);
        Self { hash: hasher.into(), ..value }
    }

    pub(super) fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Each leaf's bytes and key.
    pub(super) fn leaves(&self) -> impl Iterator<Item = (&[u8], u64)> {
        let mut rest = &self.bytes[..];
        self.leaves.iter().filter_map(move |(length, key)| Some((rest.split_off(..*length)?, *key)))
    }

    /// Makes a part of the bytes from `start` on.
    fn cut(&mut self, mut start: usize, escaped: bool) {
        let (bytes, before) = (&self.bytes[..], self.leaves.len());
        let cutter = FastCDC::new(bytes, MIN_LEAF, USUAL_LEAF, MAX_LEAF);
        while start < bytes.len() || self.leaves.len() == before {
            let (_, end) = cutter.cut(start, bytes.len() - start);
            // A leaf is escaped as text, so it must not end inside a character.
            let end =
                end + bytes[end..].iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
            self.leaves.push((end - start, xxh3_64(&bytes[start..end])));
            start = end;
        }
        self.parts.push(Part { leaves: self.leaves.len() - before, escaped });
    }
}
