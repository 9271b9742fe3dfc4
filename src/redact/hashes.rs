//! Hashes that an event claims of its own text, from which a weak password could be guessed.

use super::names::last_word;
use super::scan::{Evidence, Scan, Secret};
use super::text::{UNLIMITED, listed, span, split_tail};
use super::{Redactor, placeholders};
use crate::format::hash::Hash;
use crate::json::{Json, Object};

const KIND: &str = "hash";

const HASH_WORDS: &str = "hash hashes digest checksum sha256 sha512 sha1 md5";
/// What an event gives a hash of, usually without the text, that may be built from any of it.
const INPUTS: &str = "input inputs prompt request";
/// What an event gives a hash of that is never its own text.
const OTHER_SUBJECTS: &str = "schema template prev previous parent policy model agent build \
    commit git image tx transaction block";

/// Finds these hashes: in hex anywhere in the text, or in base64 as all of it.
pub fn find(hashes: &foldhash::HashSet<Hash>, scan: &mut Scan) {
    const DIGITS: usize = 64;
    let text = scan.text;
    let mut keep = |range, hash: Option<Hash>| {
        if let Some(hash) = hash.filter(|hash| hashes.contains(hash)) {
            let decoded = Some(hash.to_string().into());
            scan.found.push(Secret { decoded, ..Secret::new(range, KIND, Evidence::Match) });
        }
    };
    if text.len() == 44 {
        keep(0..44, str::from_utf8(text).ok().and_then(Hash::from_base64));
    }
    // Any hash covers one of the positions tried.
    let mut at = DIGITS - 1;
    while at < text.len() {
        let start = split_tail(&text[..at], DIGITS, |b| b.is_ascii_hexdigit()).0.len();
        let end = at + span(&text[at..], UNLIMITED, |b| b.is_ascii_hexdigit());
        keep(start..end, Hash::from_hex(&text[start..end]));
        at = end + DIGITS;
    }
}

/// Replaces each claimed hash that may cover redacted text, and returns how many.
pub fn fingerprint_claims(redactor: &Redactor, event: &mut Object, sensitive: bool) -> usize {
    let mut claims = Claims { redactor, sensitive, replaced: 0 };
    claims.object(event);
    claims.replaced
}

struct Claims<'a> {
    redactor: &'a Redactor,
    sensitive: bool,
    replaced: usize,
}

impl Claims<'_> {
    /// Returns whether the value holds a placeholder.
    fn value(&mut self, value: &mut Json) -> bool {
        match value {
            Json::String(text) => placeholders(text.as_bytes()).any(|found| found.kind != KIND),
            Json::Array(items) => items.iter_mut().fold(false, |any, item| any | self.value(item)),
            Json::Object(object) => self.object(object),
            _ => false,
        }
    }

    fn object(&mut self, object: &mut Object) -> bool {
        let mut redacted = foldhash::HashMap::<Vec<u8>, bool>::default();
        for (key, value) in object.iter_mut() {
            let held = self.value(value) | placeholders(key.as_bytes()).next().is_some();
            redacted.insert(key.into(), held);
        }
        let any = redacted.values().any(|&held| held);
        // The hash beside an address is of what was found there.
        let beside = redacted.iter().any(|(key, &held)| held && !listed("uri url", key));
        let intact = ["content", "result"]
            .map(|key| object[key].as_str().filter(|_| !redacted[key.as_bytes()]).map(Hash::of));
        for (key, value) in object.iter_mut() {
            let (stem, word) = last_word(key.as_bytes());
            let named = listed(HASH_WORDS, word);
            let subject = if named { stem.strip_suffix(b"_").unwrap_or(stem) } else { b"" };
            let topic = last_word(if named { subject } else { key.as_bytes() }).1;
            let covers = match redacted.get(subject) {
                Some(&held) if named && (held || !self.sensitive) => held,
                _ if listed(OTHER_SUBJECTS, topic) => false,
                _ => self.sensitive || beside || named && listed(INPUTS, topic),
            };
            if covers {
                self.replace(value, named, if self.sensitive { &[] } else { &intact });
            }
        }
        any
    }

    fn replace(&mut self, value: &mut Json, named: bool, intact: &[Option<Hash>]) {
        match value {
            Json::Array(items) => {
                items.iter_mut().for_each(|item| self.replace(item, named, intact));
            }
            Json::String(text) => {
                let digest = text.strip_prefix("sha256:").or(named.then_some(text.as_str()));
                let Some(digest) = digest.filter(|digest| is_digest(digest)) else { return };
                let hash = Hash::from_hex(digest);
                if hash.is_none() || !intact.contains(&hash) {
                    let usual = hash.map_or(digest.into(), |hash| hash.to_string());
                    *text = self.redactor.placeholder(KIND, usual.as_bytes()).into();
                    self.replaced += 1;
                }
            }
            _ => {}
        }
    }
}

/// Hex or base64, perhaps cut short, perhaps after the name of the algorithm.
fn is_digest(text: &str) -> bool {
    text.len() >= 8 && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/=-_:".contains(&b))
}
