//! Runs the rules over one text, and settles findings that overlap.

use std::ops::Range;

use super::anchors::{self, Anchor};
use super::placeholder::{OPENING, Placeholder, placeholders};
use super::{assignments, cards, commands, private_keys, shapes};

#[derive(Clone)]
pub struct Secret {
    pub range: Range<usize>,
    pub kind: &'static str,
    pub evidence: Evidence,
    /// The secret itself, where the text escapes or lays it out. This is what is fingerprinted.
    pub decoded: Option<Vec<u8>>,
}

/// What gave a secret away. Where two overlap, the earlier variant keeps its own placeholder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    /// It would be recognised anywhere.
    Shape,
    /// A name or a position; elsewhere, only its value gives it away.
    Label,
    /// It equals a value found before, or is personal data.
    Match,
}

impl Secret {
    pub fn new(range: Range<usize>, kind: &'static str, evidence: Evidence) -> Self {
        Self { range, kind, evidence, decoded: None }
    }
}

pub struct Scan<'a> {
    pub text: &'a [u8],
    /// The name of the field that holds the text.
    pub field: &'a str,
    pub found: Vec<Secret>,
    /// Labels before this position lie in a value that has been dealt with.
    pub resume: usize,
}

impl<'a> Scan<'a> {
    pub fn new(text: &'a [u8], field: &'a str) -> Self {
        Self { text, field, found: Vec::new(), resume: 0 }
    }

    pub fn apply_rules(&mut self) {
        anchors::each(self.text, |anchor, at| match anchor {
            Anchor::LongRun => shapes::in_run(self, at),
            Anchor::Mark => self.mark(at),
        });
    }

    fn mark(&mut self, at: usize) {
        match self.text[at..] {
            [b'0'..=b'9', ..] => self.found.extend(cards::at(self.text, at, self.field)),
            _ if at < self.resume => {}
            _ => {
                self.label(at);
            }
        }
    }

    fn label(&mut self, at: usize) -> Option<()> {
        match self.text[at..] {
            [b'-', b'-', b'-', b'-', ..] => private_keys::armoured(self, at),
            [b'-', ..] => commands::option(self, at),
            [b':', b'/', b'/', ..] | [b':', b'\\', b'/', ..] => commands::url(self, at),
            [b':', ..] if self.text[..=at].ends_with(OPENING.as_bytes()) => {
                self.resume = Placeholder::at(self.text, at + 1 - OPENING.len())?.range.end;
                Some(())
            }
            [b':', ..] if self.text[..at].ends_with(b"Private-Lines") => {
                private_keys::putty(self, at)
            }
            [b':', b'A', b'A', ..] if shapes::telegram(self, at).is_some() => Some(()),
            [b'y' | b'Y', ..] => assignments::identified_by(self, at),
            [b':' | b'=', ..] => assignments::assignment(self, at),
            [b'>', ..] => assignments::element(self, at),
            _ => assignments::phrase(self, at),
        }
    }

    /// The findings in order, clear of each other and of placeholders. A token within a labelled
    /// value keeps its own fingerprint, and the rest of the value is replaced around it.
    pub fn settle(mut self) -> Vec<Secret> {
        self.found.sort_by_key(|secret| (secret.range.start, usize::MAX - secret.range.end));
        let mut taken: Vec<_> = placeholders(self.text).map(|old| old.range).collect();
        let mut settled = Vec::new();
        for evidence in [Evidence::Shape, Evidence::Label, Evidence::Match] {
            let (first, mut covered) = (settled.len(), 0);
            for secret in self.found.iter().filter(|secret| secret.evidence == evidence) {
                for piece in gaps(secret.range.start.max(covered)..secret.range.end, &taken) {
                    if piece == secret.range {
                        settled.push(secret.clone());
                    } else if evidence != Evidence::Match
                        && self.text[piece.clone()].iter().any(u8::is_ascii_alphanumeric)
                    {
                        settled.push(Secret::new(piece, secret.kind, Evidence::Shape));
                    }
                }
                covered = covered.max(secret.range.end);
            }
            taken.extend(settled[first..].iter().map(|secret| secret.range.clone()));
            taken.sort_by_key(|range| range.start);
        }
        settled.sort_by_key(|secret| secret.range.start);
        settled
    }
}

/// The parts of `range` outside `taken`, which is sorted and disjoint.
fn gaps(range: Range<usize>, taken: &[Range<usize>]) -> impl Iterator<Item = Range<usize>> {
    let Range { mut start, end } = range;
    let from = taken.partition_point(|other| other.end <= start);
    let inside = taken[from..].iter().take_while(move |other| other.start < end).cloned();
    inside
        .chain(std::iter::once(end..end))
        .map(move |other| std::mem::replace(&mut start, other.end)..other.start)
        .filter(|gap| !gap.is_empty())
}
