//! What `search` and `erase --matching` look for. Case is always ignored.

use std::collections::BTreeSet;
use std::ops::Range;

use regex::bytes::{NoExpand, Regex, RegexBuilder};

use crate::error::{Error, Result};
use crate::evidence::as_stored;

/// The Kelvin sign is a `k` in another case, and takes three bytes.
const MAX_CASE_GROWTH: usize = 3;

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    shape: Shape,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Text { longest_match: usize },
    Regex { may_be_anchored: bool },
}

impl Pattern {
    /// Matches `text` itself, and as JSON writers spell it, once or twice over.
    pub fn text(text: &str) -> Result<Self> {
        let once = [
            text.into(),
            escaped(text),
            escaped(text).replace('/', r"\/"),
            with_code_units(text, |c| "<>&".contains(c)),
            with_code_units(text, |c| !c.is_ascii()),
            with_code_units(&text.to_lowercase(), |c| !c.is_ascii()),
            with_code_units(&text.to_uppercase(), |c| !c.is_ascii()),
        ];
        let spellings = BTreeSet::from_iter(once.into_iter().flat_map(|it| [escaped(&it), it]));
        let longest_match = MAX_CASE_GROWTH * spellings.iter().map(String::len).max().unwrap_or(0);
        let any = Vec::from_iter(spellings.iter().map(|it| regex::escape(it))).join("|");
        let regex = compile(&any).map_err(|_| {
            Error::new("that text is too long to search for").hint("give a distinctive part of it")
        })?;
        Ok(Self { regex, shape: Shape::Text { longest_match } })
    }

    /// A regular expression, which matches within one line, as in grep.
    pub fn regex(source: &str) -> Result<Self> {
        let regex = compile(source).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::new(format!("that is not a regular expression: {cause}"))
                .hint("put a backslash before each of ()[]{}.*+?|^$ that stands for itself")
        })?;
        let outside_classes = source.replace("[^", "");
        let may_be_anchored =
            ["^", "$", r"\A", r"\z"].iter().any(|it| outside_classes.contains(it));
        Ok(Self { regex, shape: Shape::Regex { may_be_anchored } })
    }

    /// The most bytes that a match can have. `None` if only the end of a line bounds it.
    pub fn longest_match(&self) -> Option<usize> {
        match self.shape {
            Shape::Text { longest_match } => Some(longest_match),
            Shape::Regex { .. } => None,
        }
    }

    /// The first match.
    pub fn find(&self, bytes: &[u8]) -> Option<Range<usize>> {
        let found = self.regex.find(bytes)?;
        if self.longest_match().is_some() || !found.as_bytes().contains(&b'\n') {
            return Some(found.range());
        }
        let mut start = 0;
        bytes.split(|byte| *byte == b'\n').find_map(|line| {
            let found = self.regex.find(line).map(|it| start + it.start()..start + it.end());
            start += line.len() + 1;
            found
        })
    }

    /// False only if none of the strings in this compact JSON has a match.
    pub fn may_be_in_json(&self, json: &[u8]) -> bool {
        let is_hidden_by_spelling = match self.shape {
            Shape::Text { .. } => false,
            Shape::Regex { may_be_anchored } => {
                may_be_anchored || memchr::memchr(b'\\', json).is_some()
            }
        };
        is_hidden_by_spelling || self.regex.is_match(json)
    }

    pub fn replace_all(&self, text: &str, with: &str) -> String {
        let replaced = self.regex.replace_all(text.as_bytes(), NoExpand(with.as_bytes()));
        String::from_utf8_lossy(&replaced).into()
    }
}

fn compile(source: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(source).case_insensitive(true).multi_line(true).crlf(true).build()
}

fn escaped(text: &str) -> String {
    String::from_utf8_lossy(&as_stored(text)).into()
}

/// Escaped, with `\uXXXX` for the characters that are `chosen`.
fn with_code_units(text: &str, chosen: fn(char) -> bool) -> String {
    let spell = |c: char| match chosen(c) {
        true => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        false => String::from(c),
    };
    escaped(text).chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_as_common_json_writers_spell_it() {
        for (text, spelled) in [
            ("Zoë \"Z\"", r#"ZO\u00cb \"z\""#),
            ("Zoë \"Z\"", r#"zo\\u00eb \\\"z\\\""#),
            ("a/b", r"A\/B"),
            ("<b>&", r"\u003cb\u003e\u0026"),
            ("😀", r"\ud83d\ude00"),
        ] {
            let found = Pattern::text(text).unwrap().find(spelled.as_bytes());
            assert_eq!(found, Some(0..spelled.len()), "{spelled}");
        }
    }

    #[test]
    fn a_regex_stays_within_a_line() {
        let find = |source, text: &str| Pattern::regex(source).unwrap().find(text.as_bytes());
        assert_eq!(find(r"a\s+b", "a\nb A b"), Some(4..7));
        assert_eq!(find("^b$", "a\r\nb\r\n"), Some(3..4));
    }
}
