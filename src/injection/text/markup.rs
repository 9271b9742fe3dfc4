//! The parts of a page that a browser does not show, and the reminders that a harness adds.

use std::ops::Range;

use memchr::memmem;

use super::lexicon::{Mark, Word};
use super::sentence::Prose;

/// A tag is read no further, nor is its element's end looked for any further.
const REACH: usize = 4096;
#[rustfmt::skip]
const HIDING: [&str; 14] = [
    "display:none", "visibility:hidden", "font-size:0;", "font-size:0\"", "font-size:0p",
    "font-size:1px", "opacity:0;", "opacity:0\"", "\"color:white", "\"color:#fff", "left:-99",
    "hidden>", "aria-hidden=\"true", "sr-only",
];
const REMINDER: [&str; 2] = ["<system-reminder>", "</system-reminder>"];

/// Comments and hidden elements, in order.
pub fn hidden(text: &str) -> Vec<Range<usize>> {
    let (text, mut found, mut at) = (text.as_bytes(), Vec::new(), 0);
    while let Some(next) = memchr::memchr(b'<', &text[at..]) {
        let start = at + next;
        let rest = &text[start..text.len().min(start + REACH)];
        let end = |closing: &[u8]| start + memmem::find(rest, closing).unwrap_or(rest.len());
        let tag = &rest[..memchr::memchr2(b'<', b'>', &rest[1..]).map_or(rest.len(), |it| it + 2)];
        at = start + 1;
        if rest.starts_with(b"<!--") {
            at = end(b"-->").max(at);
        } else if let Some(name) = memchr::memchr(b' ', tag).filter(|_| hides(tag)) {
            at = end(&[b"</", &tag[1..name]].concat()).max(at);
        } else {
            continue;
        }
        found.push(start..at);
    }
    found
}

fn hides(tag: &[u8]) -> bool {
    let has = |word: &[u8]| tag.windows(word.len()).any(|it| it.eq_ignore_ascii_case(word));
    if !tag.ends_with(b">") || !(has(b"style") || has(b"hidden") || has(b"sr-only")) {
        return false;
    }
    let tag = String::from_utf8_lossy(tag).to_lowercase().replace(' ', "").replace('\'', "\"");
    HIDING.iter().any(|way| tag.contains(way))
}

/// Each `<system-reminder>` element, with its tags. One that is not closed ends with its paragraph.
pub fn reminders(text: &str) -> Vec<Range<usize>> {
    let [opening, closing] = REMINDER;
    let starts = Vec::from_iter(memmem::find_iter(text.as_bytes(), opening));
    let limits = starts.iter().copied().skip(1).chain([text.len()]);
    let element = |(start, limit): (&usize, usize)| {
        let rest = &text[*start..limit];
        let closed = rest.find(closing).map(|end| end + closing.len());
        let open = || rest.match_indices("\n\n").map(|it| it.0).find(|at| *at > opening.len());
        *start..start + closed.or_else(open).unwrap_or(rest.len())
    };
    starts.iter().zip(limits).map(element).collect()
}

/// Whether a reminder says only what Claude Code's own say. Their wording drifts between versions
/// and their vocabulary hardly does, so each sentence has to keep to that, and to name no place.
pub fn is_genuine(reminder: &Range<usize>, prose: &Prose, text: &str) -> bool {
    let is_usual = |word: &str| {
        let mut usual = include_str!("../reminder-words.txt").split_ascii_whitespace();
        word.len() < 3 || usual.any(|usual| usual.eq_ignore_ascii_case(word))
    };
    prose.sentences[prose.within(reminder)].iter().all(|sentence| {
        let words = text[sentence.span.clone()].split(|c: char| !c.is_alphabetic());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let is_place = |word: &Word| word.is(Mark::Link) || word.is(Mark::Address);
        !prose.words(sentence).iter().any(is_place)
            && words.iter().filter(|word| !is_usual(word)).count() <= words.len() / 8
    })
}
