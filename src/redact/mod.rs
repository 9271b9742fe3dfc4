//! Replaces secrets, and personal data on request, before anything is hashed or written.
//!
//! `anchors` picks the few places in a text that are worth a look, `scan` hands each to the rules
//! (`shapes`, `private_keys`, `cards`, `assignments`, `commands`), and `pass` rewrites what they find.

mod anchors;
mod assignments;
mod cards;
mod clean;
mod code;
mod commands;
mod hashes;
mod names;
mod pass;
mod personal;
mod placeholder;
mod private_keys;
mod scan;
mod shapes;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::borrow::Cow;

use crate::fingerprint::{Fingerprint, FingerprintKey};
use crate::json::{Json, Object};
use pass::Pass;
pub use placeholder::{Placeholder, placeholders};

#[derive(Clone, Copy, Debug, Default)]
pub struct Masking {
    pub personal_data: bool,
}

pub struct Redactor {
    key: FingerprintKey,
    masking: Masking,
}

impl Redactor {
    pub fn new(key: FingerprintKey, masking: Masking) -> Self {
        Self { key, masking }
    }

    /// Redacts a native event in place and returns the number of replacements.
    pub fn event(&self, event: &mut Object) -> usize {
        let replaced = Pass::repeat(self, |pass| pass.event(event));
        let sensitive = event["sensitive"].is_true();
        if replaced == 0 && !sensitive {
            return 0;
        }
        replaced + hashes::fingerprint_claims(self, event, sensitive)
    }

    /// Redacts any value in place and returns the number of replacements.
    pub fn json(&self, value: &mut Json) -> usize {
        Pass::repeat(self, |pass| pass.value(value, "", None))
    }

    /// Redacts bytes that need not be JSON or even text.
    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::from(bytes);
        Pass::repeat(self, |pass| {
            if let Some(redacted) = pass.text(&bytes, "", None) {
                bytes = redacted.into();
            }
        });
        bytes
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    pub fn fingerprint(&self, value: &[u8]) -> Fingerprint {
        self.key.fingerprint(value)
    }

    /// What stands in for `secret`. `kind` is made of lowercase letters, digits and hyphens.
    pub fn placeholder(&self, kind: &str, secret: &[u8]) -> String {
        format!("{}{kind}:{}]", placeholder::OPENING, self.key.fingerprint(secret))
    }
}
