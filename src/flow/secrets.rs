//! Picks the stretches of a text that could be a secret, to be compared by their fingerprints.

use std::ops::Range;

/// Shorter values turn up as ordinary words.
const SHORTEST: usize = 4;
const LONGEST: usize = 256;
/// A secret may have spaces in it if it comes within this many words of a word that announces one.
const PHRASE_WORDS: usize = 12;
const ANNOUNCEMENTS: [&[u8]; 3] = [b"passw", b"passp", b"secret"];
const QUOTES: &[u8] = b"\"'`";
const DIVIDERS: &[u8] = b"\"'`=:,;&?/@<>()[]{}|*";
/// How many marks at either end of a word may be the secret's own.
const EDGE_MARKS: usize = 3;

/// Calls `each` with every candidate; some come more than once.
pub fn candidates(text: &[u8], mut each: impl FnMut(Range<usize>)) {
    let mut offer = |range: Range<usize>| {
        if (SHORTEST..=LONGEST).contains(&range.len()) {
            each(range);
        }
    };
    let (mut phrase, mut announced) = (Vec::new(), 0);
    for word in split(text, 0..text.len(), |byte| byte.is_ascii_whitespace()) {
        let bytes = &text[word.clone()];
        if announced > 0 {
            announced -= 1;
            phrase.iter().for_each(|start| trimmings(text, *start..word.end, &mut offer));
            phrase.push(word.start);
        }
        let announces =
            |cue: &&[u8]| bytes.get(..cue.len()).is_some_and(|it| it.eq_ignore_ascii_case(cue));
        if ANNOUNCEMENTS.iter().any(announces) {
            phrase.clear();
            announced = PHRASE_WORDS;
        }
        if bytes.iter().all(u8::is_ascii_alphanumeric) {
            offer(word);
            continue;
        }
        trimmings(text, word.clone(), &mut offer);
        for dividers in [DIVIDERS, b"\"'`<>", b"=&"] {
            let pieces = split(text, word.clone(), |byte| dividers.contains(&byte));
            pieces.filter(|piece| *piece != word).for_each(|it| trimmings(text, it, &mut offer));
        }
        if let Some(sign) = bytes.iter().position(|byte| b"=:".contains(byte)) {
            trimmings(text, word.start + sign + 1..word.end, &mut offer);
        }
    }
    for quote in QUOTES {
        split(text, 0..text.len(), |byte| byte == *quote).for_each(&mut offer);
    }
}

pub fn looks_generated(candidate: &[u8]) -> bool {
    candidate.len() >= 2 * SHORTEST
        && candidate.iter().any(u8::is_ascii_digit)
        && !candidate.iter().any(u8::is_ascii_whitespace)
}

fn split(
    text: &[u8],
    within: Range<usize>,
    is_divider: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut start = within.start;
    let ranges = text[within].split(move |byte| is_divider(*byte)).map(move |piece| {
        start += piece.len() + 1;
        start - piece.len() - 1..start - 1
    });
    ranges.filter(|range| !range.is_empty())
}

/// The range with and without the punctuation at its ends, which may belong to the sentence.
fn trimmings(text: &[u8], range: Range<usize>, offer: &mut impl FnMut(Range<usize>)) {
    let bytes = &text[range.clone()];
    let is_mark = |byte: &&u8| !byte.is_ascii_alphanumeric();
    let leading = bytes.iter().take(EDGE_MARKS).take_while(is_mark).count();
    let trailing = bytes[leading..].iter().rev().take(EDGE_MARKS + 1).take_while(is_mark).count();
    for start in range.start..=range.start + leading {
        (range.end - trailing..=range.end).for_each(|end| offer(start..end));
    }
}
