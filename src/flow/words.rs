//! Cuts unescaped text into words, which are compared by the hash of their lower case.

use std::ops::Range;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::plain::first_char;
use crate::redact::Placeholder;

#[derive(Clone, Copy)]
pub struct Word {
    pub hash: u64,
    start: u32,
    end: u32,
}

impl Word {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// From the start of the first word to the end of the last. There is at least one.
pub fn span(words: &[Word]) -> Range<usize> {
    words[0].range().start..words[words.len() - 1].range().end
}

/// The hash of a run of words, given that of all but its last.
pub fn chain(before: u64, word: &Word) -> u64 {
    (before.rotate_left(23) ^ word.hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub fn hash_of(words: &[Word]) -> u64 {
    words.iter().fold(0, chain)
}

/// The word that a placeholder is, whatever kind it names.
pub fn secret_hash(fingerprint: &str) -> u64 {
    xxh3_64_with_seed(fingerprint.as_bytes(), 1)
}

/// The runs of letters and digits, but for the line numbers that a tool put before a file's lines.
pub fn of(text: &[u8]) -> Vec<Word> {
    let lower = text.to_ascii_lowercase();
    let (mut words, mut at, mut line) = (Vec::with_capacity(text.len() / 5), 0, 0);
    while let Some(&byte) = lower.get(at) {
        let start = at;
        let hash = if matches!(byte, b'a'..=b'z' | b'0'..=b'9') {
            at +=
                lower[at..].iter().take_while(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9')).count();
            match lower.get(at) {
                Some(b'\t' | 0xe2) if is_line_number(text, start..at, &mut line) => continue,
                Some(0x80..) => foreign(text, start, &mut at),
                _ => xxh3_64(&lower[start..at]),
            }
        } else if byte == b'['
            && let Some(placeholder) = Placeholder::at(text, at)
        {
            at = placeholder.range.end;
            secret_hash(placeholder.fingerprint)
        } else if byte >= 0x80 && first_char(&text[at..]).is_some_and(char::is_alphanumeric) {
            foreign(text, start, &mut at)
        } else {
            at += 1;
            continue;
        };
        words.push(Word { hash, start: start as u32, end: at as u32 });
    }
    words
}

/// Reads on to the end of a word that is not all ASCII. In scripts that have no spaces, each
/// character is a word.
fn foreign(text: &[u8], start: usize, at: &mut usize) -> u64 {
    let stands_alone = |c| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{9fff}');
    while let Some(c) = first_char(&text[*at..]).filter(|c| c.is_alphanumeric()) {
        if !stands_alone(c) || *at == start {
            *at += c.len_utf8();
        }
        if stands_alone(c) {
            break;
        }
    }
    xxh3_64(String::from_utf8_lossy(&text[start..*at]).to_lowercase().as_bytes())
}

/// A long number before a tab may be a table's first column, unless it counts on from `previous`.
fn is_line_number(text: &[u8], digits: Range<usize>, previous: &mut u32) -> bool {
    let Some(number) = str::from_utf8(&text[digits.clone()]).ok().and_then(|it| it.parse().ok())
    else {
        return false;
    };
    let (before, after) = (&text[..digits.start], &text[digits.end..]);
    let padding = before.iter().rev().take_while(|byte| **byte == b' ').count();
    let begins_line = matches!(before[..before.len() - padding].last(), None | Some(b'\n' | b'"'));
    let counts_on = number < 1000 || padding > 0 || number - 1 == *previous;
    let is_number =
        begins_line && (after.starts_with("→".as_bytes()) || after[0] == b'\t' && counts_on);
    if is_number {
        *previous = number;
    }
    is_number
}
