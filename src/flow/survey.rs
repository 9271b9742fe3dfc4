//! Matches arguments that have much in common, as those of one run do.
//!
//! A thousand calls may name one path, and a thousand results repeat it. A [`Matcher`] would report
//! a million matches; a survey looks for each distinct part once, and reports a thousand.

use foldhash::HashMap;

use super::{Argument, Disguise, Match, Matcher, Part};
use crate::fingerprint::FingerprintKey;

pub struct Survey {
    matcher: Matcher,
    pub pattern_count: usize,
    /// For each argument that was given.
    pub patterns: Vec<Patterns>,
}

/// The numbers under which an argument's matches are reported.
pub struct Patterns {
    /// For its passages, and for the secrets that it has in the clear.
    pub text: usize,
    /// For each of its parts. These matches leave `part` empty.
    pub parts: Vec<usize>,
}

impl Survey {
    pub fn new<'a>(
        arguments: impl IntoIterator<Item = &'a Argument>,
        key: Option<&FingerprintKey>,
    ) -> Self {
        let (mut numbers, mut distinct) = (HashMap::default(), Vec::new());
        let mut number = |text: &'a str, part: Option<&'a Part>| {
            *numbers.entry((text, part.map(|part| (part.kind, &part.text)))).or_insert_with(|| {
                let part =
                    part.map(|it| Part { range: 0..0, disguise: Disguise::None, ..it.clone() });
                let parts = Vec::from_iter(part);
                distinct.push(Argument { path: String::new(), text: text.into(), parts });
                distinct.len() - 1
            })
        };
        let patterns = Vec::from_iter(arguments.into_iter().map(|argument| Patterns {
            text: number(&argument.text, None),
            parts: argument.parts.iter().map(|part| number("", Some(part))).collect(),
        }));
        Self { matcher: Matcher::new(&distinct, key), pattern_count: distinct.len(), patterns }
    }

    /// As [`Matcher::find`], with a pattern's number as each match's `argument`.
    pub fn find(&self, text: &[u8]) -> Vec<Match> {
        self.matcher.find(text)
    }
}
