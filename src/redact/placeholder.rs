//! Reads `[redacted:KIND:FINGERPRINT]` back.

use std::ops::Range;

use super::text::span;

pub(super) const OPENING: &str = "[redacted:";
const LONGEST_KIND: usize = 40;
const FINGERPRINT_DIGITS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placeholder<'a> {
    pub kind: &'a str,
    /// As [`Fingerprint`](crate::fingerprint::Fingerprint) prints.
    pub fingerprint: &'a str,
    pub range: Range<usize>,
}

/// Every placeholder in `text`, in order.
pub fn placeholders(text: &[u8]) -> impl Iterator<Item = Placeholder<'_>> {
    memchr::memchr_iter(b'[', text).filter_map(|start| Placeholder::at(text, start))
}

impl<'a> Placeholder<'a> {
    pub(crate) fn at(text: &'a [u8], start: usize) -> Option<Self> {
        let rest = text[start..].strip_prefix(OPENING.as_bytes())?;
        let length = span(rest, LONGEST_KIND, |b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let (kind, rest) = rest.split_at(length);
        let (digits, rest) = rest.strip_prefix(b":")?.split_at_checked(FINGERPRINT_DIGITS)?;
        let rest = rest.strip_prefix(b"]").filter(|_| digits.iter().all(u8::is_ascii_hexdigit))?;
        Some(Self {
            kind: str::from_utf8(kind).ok()?,
            fingerprint: str::from_utf8(digits).ok()?,
            range: start..text.len() - rest.len(),
        })
    }
}
