//! Keyed fingerprints: equal values can be matched, but not guessed without the key.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

#[derive(Clone)]
pub struct FingerprintKey(Hmac<Sha256>);

/// The first 64 bits of an HMAC-SHA-256. It prints as 16 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 8]);

impl FingerprintKey {
    pub fn new(secret: &[u8; 32]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    pub fn fingerprint(&self, value: &[u8]) -> Fingerprint {
        let tag = self.0.clone().chain_update(value).finalize().into_bytes();
        Fingerprint(tag.as_chunks().0[0])
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&const_hex::encode(self.0))
    }
}
