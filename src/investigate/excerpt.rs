//! Finds the first match in content that comes piece by piece, and keeps the text around it.

use std::ops::Range;
use std::sync::Arc;

use crate::evidence::Fold;
use crate::pattern::Pattern;

/// How much is kept on each side of a match.
const CONTEXT_BYTES: usize = 240;
const SMALL_BYTES: usize = 2048;

/// A match and the text around it.
#[derive(Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub before: String,
    pub matched: String,
    pub after: String,
}

impl Excerpt {
    pub(super) fn of(pattern: &Pattern, text: &[u8]) -> Option<Arc<Self>> {
        Some(Self::at(text, pattern.find(text)?, false))
    }

    fn at(bytes: &[u8], Range { start, end }: Range<usize>, is_json: bool) -> Arc<Self> {
        let text = |range: Range<usize>| match is_json {
            true => String::from_utf8_lossy(&unescaped(&bytes[range], b'"')).into(),
            false => String::from_utf8_lossy(&bytes[range]).into(),
        };
        Arc::new(Self {
            before: text(start.saturating_sub(CONTEXT_BYTES)..start),
            matched: text(start..end.min(start + SMALL_BYTES)),
            after: text(end..bytes.len().min(end + CONTEXT_BYTES)),
        })
    }
}

#[derive(Clone)]
pub(super) struct Seeker<'p> {
    pattern: &'p Pattern,
    is_json: bool,
    /// The latest bytes: as many as a match that is not yet complete could need.
    held: Vec<u8>,
    state: State,
}

#[derive(Clone)]
enum State {
    Seeking,
    /// Waiting for the text after this match in `held`.
    Matched(Range<usize>),
    Done(Arc<Excerpt>),
}

impl<'p> Seeker<'p> {
    pub fn new(pattern: &'p Pattern, is_json: bool) -> Self {
        Self { pattern, is_json, held: Vec::new(), state: State::Seeking }
    }

    pub fn finish(self) -> Option<Arc<Excerpt>> {
        match self.state {
            State::Seeking if self.pattern.longest_match().is_some() => None,
            State::Seeking => self.in_lines(&self.held),
            State::Matched(found) => Some(Excerpt::at(&self.held, found, self.is_json)),
            State::Done(excerpt) => Some(excerpt),
        }
    }

    /// `new` is where the bytes start that have not been searched.
    fn seek_text(&mut self, new: usize, longest_match: usize) {
        let mut from = new.saturating_sub(longest_match);
        while let Some(found) = self.pattern.find(&self.held[from..]) {
            let found = from + found.start..from + found.end;
            // The `n` of `\n` is no letter.
            if !(self.is_json && is_escaped(&self.held, found.start)) {
                self.state = State::Matched(found);
                return;
            }
            from = found.start + 1;
        }
        self.held.drain(..self.held.len().saturating_sub(longest_match + CONTEXT_BYTES));
    }

    /// In JSON, each line of each string is a line.
    fn seek_by_line(&mut self, new: usize) {
        let held = &self.held;
        let ends_line = |at: &usize| (held[*at] == b'n') == is_escaped(held, *at);
        let last_end = match self.is_json {
            true => {
                memchr::memrchr2_iter(b'n', b'"', &held[new..]).map(|at| new + at).find(ends_line)
            }
            false => memchr::memrchr(b'\n', &held[new..]).map(|at| new + at),
        };
        let Some(last_end) = last_end else { return };
        match self.in_lines(&held[..=last_end]) {
            Some(excerpt) => self.conclude(excerpt),
            None => drop(self.held.drain(..=last_end)),
        }
    }

    fn in_lines(&self, lines: &[u8]) -> Option<Arc<Excerpt>> {
        let decoded = self.is_json.then(|| unescaped(lines, b'\n'));
        let text = decoded.as_deref().unwrap_or(lines);
        let text = text.strip_suffix(b"\n").or(Some(text).filter(|text| !text.is_empty()))?;
        let found = self.pattern.find(text)?;
        let start = memchr::memrchr(b'\n', &text[..found.start]).map_or(0, |end| end + 1);
        let end = memchr::memchr(b'\n', &text[found.end..]).map_or(text.len(), |at| found.end + at);
        Some(Excerpt::at(&text[start..end], found.start - start..found.end - start, false))
    }

    fn conclude(&mut self, excerpt: Arc<Excerpt>) {
        (self.state, self.held) = (State::Done(excerpt), Vec::new());
    }
}

impl Fold for Seeker<'_> {
    fn take(&mut self, bytes: &[u8]) {
        if matches!(self.state, State::Done(_)) {
            return;
        }
        let new = self.held.len();
        self.held.extend_from_slice(bytes);
        match (&self.state, self.pattern.longest_match()) {
            (State::Seeking, Some(longest_match)) => self.seek_text(new, longest_match),
            (State::Seeking, None) => self.seek_by_line(new),
            _ => {}
        }
        if let State::Matched(found) = &self.state
            && self.held.len() >= found.end + CONTEXT_BYTES
        {
            self.conclude(Excerpt::at(&self.held, found.clone(), self.is_json));
        }
    }

    fn is_small(&self) -> bool {
        self.held.len() <= SMALL_BYTES
    }
}

fn is_escaped(json: &[u8], at: usize) -> bool {
    json[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
}

/// A stretch of stored JSON with its escapes undone, and `quote` for each quote around a string.
fn unescaped(mut json: &[u8], quote: u8) -> Vec<u8> {
    let mut text = Vec::with_capacity(json.len());
    while let Some(at) = memchr::memchr2(b'\\', b'"', json) {
        text.extend_from_slice(&json[..at]);
        let (byte, length) = match json[at..] {
            [b'"', ..] => (quote, 1),
            [_, b'n', ..] => (b'\n', 2),
            [_, b't', ..] => (b'\t', 2),
            [_, b'r', ..] => (b'\r', 2),
            [_, b'b', ..] => (8, 2),
            [_, b'f', ..] => (12, 2),
            [_, b'u', b'0', b'0', high, low, ..] => {
                const_hex::decode_to_array([high, low]).map_or((b'\\', 1), |[byte]| (byte, 6))
            }
            [_, byte @ (b'"' | b'\\'), ..] => (byte, 2),
            _ => (b'\\', 1),
        };
        text.push(byte);
        json = &json[at + length..];
    }
    text.extend_from_slice(json);
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_excerpt_is_the_same_wherever_the_pieces_are_cut() {
        let json = format!(
            r#"{{"a":"{}\nope","b":"C:\\nope \"x\"\tÉté\nlast line"}}"#,
            "padding ".repeat(90)
        );
        let (text, regex) = (|it| Pattern::text(it).unwrap(), |it| Pattern::regex(it).unwrap());
        for (pattern, expected) in [
            (text("nope"), Some(("C:\\", "nope"))),
            (text("\"x\"\téTÉ\nlast"), Some(("nope ", "\"x\"\tÉté\nlast"))),
            (text("line\"}"), Some(("last ", "line\"}"))),
            (regex(r#""x"\s\w+$"#), Some(("nope ", "\"x\"\tÉté"))),
            (regex("^last .*"), Some(("", "last line"))),
            (regex(r"été\slast"), None),
        ] {
            let seek = |size| {
                let mut seeker = Seeker::new(&pattern, true);
                json.as_bytes().chunks(size).for_each(|piece| seeker.take(piece));
                seeker.finish()
            };
            let whole = seek(json.len());
            assert_eq!(whole.as_ref().map(|it| &*it.matched), expected.map(|it| it.1));
            assert!(whole.iter().zip(expected).all(|(it, (end, _))| it.before.ends_with(end)));
            (1..40).for_each(|size| assert_eq!(seek(size), whole, "{pattern:?} by {size}"));
        }
    }
}
