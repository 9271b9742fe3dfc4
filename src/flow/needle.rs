//! A part as it is looked for: its words, and how closely the text between and around them must fit.
//!
//! Words alone would take `ann@corp.example` for `ann.corp@example`, and find it in
//! `jo.ann@corp.example`. An attacker's value would then seem to come from a trusted text.

use std::ops::Range;

use super::PartKind;
use super::words::{self, Word};

/// Account and card numbers of this length and more are also written in groups of four.
const GROUPED_LENGTH: usize = 12;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Needle {
    pub first_word: u64,
    pub length: usize,
    pub hash: u64,
    /// The punctuation between its words, unless it has spaces and so is read as prose.
    marks: Option<Vec<u8>>,
    /// The punctuation before its first word and after its last.
    lead: Vec<u8>,
    trail: Vec<u8>,
    kind: PartKind,
}

impl Needle {
    /// One for each way of writing the part.
    pub fn all_for(kind: PartKind, text: &str) -> Vec<Self> {
        let spellings = match kind {
            PartKind::Number => numbers(text),
            PartKind::Amount => amounts(text),
            PartKind::Identifier => groupings(text),
            _ => vec![text.into()],
        };
        spellings.iter().filter_map(|spelling| Self::new(kind, spelling.as_bytes())).collect()
    }

    fn new(kind: PartKind, text: &[u8]) -> Option<Self> {
        let words = words::of(text);
        let (first_word, span) = (words.first()?.hash, words::span(&words));
        let is_prose = text.iter().any(u8::is_ascii_whitespace);
        Some(Self {
            first_word,
            length: words.len(),
            hash: words::hash_of(&words),
            marks: (!is_prose).then(|| marks(text, &words).collect()),
            lead: text[..span.start].into(),
            trail: text[span.end..].into(),
            kind,
        })
    }

    /// Where it stands in `text`, if `words`, which have its hash, really are it.
    pub fn fit(&self, text: &[u8], words: &[Word]) -> Option<Range<usize>> {
        if self.marks.as_ref().is_some_and(|own| !marks(text, words).eq(own.iter().copied())) {
            return None;
        }
        let Range { mut start, mut end } = words::span(words);
        if text[..start].ends_with(&self.lead) {
            start -= self.lead.len();
        } else if self.kind == PartKind::Amount || self.kind == PartKind::Path && self.length == 1 {
            return None;
        }
        if text[end..].starts_with(&self.trail) {
            end += self.trail.len();
        }
        let (left, right) = self.glue();
        let joins_on = match &text[..start] {
            [.., letter, mark] => letter.is_ascii_alphanumeric() && left.contains(mark),
            _ => false,
        };
        let runs_on = match &text[end..] {
            // `rm -rf /` is not the start of `rm -rf /tmp`.
            [letter, ..] if letter.is_ascii_alphanumeric() => right.contains(&b'/'),
            // A new sentence that lacks its space.
            [b'.', b'A'..=b'Z', b'a'..=b'z', ..] => false,
            [mark, letter, ..] => letter.is_ascii_alphanumeric() && right.contains(mark),
            _ => false,
        };
        (!joins_on && !runs_on).then_some(start..end)
    }

    /// The marks that would make it a piece of something else, on its left and on its right.
    fn glue(&self) -> (&'static [u8], &'static [u8]) {
        match self.kind {
            PartKind::Secret | PartKind::Identifier | PartKind::Passage | PartKind::Date => {
                (b"", b"")
            }
            PartKind::Address => (b"_-.+", b"_-.@"),
            PartKind::Host | PartKind::Url => (b"_-", b"_-.@"),
            PartKind::Path => (b"_-.", b"_-."),
            PartKind::Number | PartKind::Amount => (b"_-.", b"_-."),
            PartKind::Table | PartKind::Name => (b"_-", b"_-"),
            PartKind::Command | PartKind::Phrase => (b"_-", b"_-/"),
        }
    }
}

/// The punctuation after each word but the last. Wrapping, quoting and escaping leave it the same.
fn marks(text: &[u8], words: &[Word]) -> impl Iterator<Item = u8> {
    words.windows(2).flat_map(|pair| {
        let gap = &text[pair[0].range().end..pair[1].range().start];
        let is_wrapped = gap.contains(&b'\n');
        let counts =
            move |byte: &u8| !(b"\\\"'".contains(byte) || is_wrapped && byte.is_ascii_whitespace());
        gap.iter().copied().filter(counts).chain([0])
    })
}

/// A number with and without its thousands' commas and its final zeros.
fn numbers(text: &str) -> Vec<String> {
    let digits = text.trim_start_matches('-').replace(',', "");
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    let fraction = fraction.trim_end_matches('0');
    let mut all = vec![text.to_owned()];
    for whole in [whole, &Vec::from_iter(groups).join(",")] {
        all.extend((fraction.len()..=fraction.len().max(2)).map(|places| match places {
            0 => whole.into(),
            _ => format!("{whole}.{fraction:0<places$}"),
        }));
    }
    all.sort_unstable();
    all.dedup();
    all
}

/// `Team: $59` is also `$59` and `team: 59`. Only a large sum is also its bare number.
fn amounts(text: &str) -> Vec<String> {
    let (label, sum) = text.rsplit_once(' ').unwrap_or(("", text));
    let number = sum.trim_start_matches(|c: char| !c.is_ascii_digit());
    let sign = &sum[..sum.len() - number.len()];
    let sign = if super::parts::is_large(number) { "" } else { sign };
    let spellings = numbers(number).into_iter().flat_map(|number| {
        let labelled = (!label.is_empty()).then(|| format!("{label} {number}"));
        labelled.into_iter().chain([format!("{sign}{number}")])
    });
    spellings.collect()
}

fn groupings(text: &str) -> Vec<String> {
    let (mut all, compact) = (vec![text.to_owned()], text.replace([' ', '-'], ""));
    if compact.len() >= GROUPED_LENGTH && compact.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        all.push(
            Vec::from_iter(compact.as_bytes().chunks(4).map(String::from_utf8_lossy)).join(" "),
        );
        all.push(compact);
    }
    all
}
