//! Private keys in PEM, OpenSSH, PGP and PuTTY form, whole or cut off, however a tool laid them out.

use std::ops::Range;

use super::scan::{Evidence, Scan, Secret};
use super::text::{UNLIMITED, byte, is_base64, listed, span, split_tail};

/// Shorter stretches of base64 may be words, or a tool's line numbers.
const LONG_LINE: usize = 16;
/// The most bytes of line numbers, quotes, indentation and headers between two lines of a key.
const LONGEST_GAP: usize = 120;

/// At a row of hyphens that may open or close a key.
pub fn armoured(scan: &mut Scan, at: usize) -> Option<()> {
    let text = scan.text;
    match marker(text, at)? {
        (b"BEGIN", body) => {
            let body = after_headers(text, body);
            let (lines, closed) = lines_from(text, body);
            let end = closed.or(lines.last().map(|line| line.end))?;
            keep(scan, at..end, &lines)
        }
        (b"END", end) => {
            let lines = lines_before(text, scan.resume..at);
            let start = lines.first().map_or(at, |line| line.start);
            scan.resume = end;
            keep(scan, start..end, &lines)
        }
        _ => None,
    }
}

/// At the colon of `Private-Lines:`.
pub fn putty(scan: &mut Scan, at: usize) -> Option<()> {
    let (lines, _) = lines_from(scan.text, at);
    keep(scan, lines.first()?.start..lines.last()?.end, &lines)
}

/// The fingerprint covers the base64 alone, so that it does not depend on the layout.
fn keep(scan: &mut Scan, range: Range<usize>, lines: &[Range<usize>]) -> Option<()> {
    let key: Vec<u8> = lines.iter().flat_map(|line| &scan.text[line.clone()]).copied().collect();
    (!key.is_empty()).then(|| {
        scan.resume = range.end;
        let secret = Secret::new(range, "private-key", Evidence::Shape);
        scan.found.push(Secret { decoded: Some(key), ..secret });
    })
}

/// The first word and the end of a line such as `-----BEGIN EC PRIVATE KEY-----`.
fn marker(text: &[u8], at: usize) -> Option<(&[u8], usize)> {
    let hyphens = |at: usize| at + span(&text[at..], 8, |b| b == b'-');
    let start = hyphens(at);
    let end = start + span(&text[start..], 48, |b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b' '));
    let title = text[start..end].trim_ascii();
    let private = title.ends_with(b"PRIVATE KEY") || title.ends_with(b"PRIVATE KEY BLOCK");
    private.then(|| (&title[..span(title, 8, |b| b != b' ')], hyphens(end)))
}

/// The next stretch of base64 from `at`, or else the row of hyphens or the end that comes first.
fn next_word(text: &[u8], mut at: usize) -> Range<usize> {
    let limit = text.len().min(at + LONGEST_GAP);
    while at < limit && !is_base64(text[at]) && !text[at..].starts_with(b"----") {
        let escape = text[at] == b'\\' && matches!(byte(text, at + 1), b'n' | b'r' | b't');
        at = text.len().min(at + 1 + usize::from(escape));
    }
    at..at + span(&text[at..], UNLIMITED, is_base64)
}

fn after_headers(text: &[u8], mut at: usize) -> usize {
    let mut next = at;
    for _ in 0..16 {
        let word = next_word(text, next);
        next = word.end;
        if word.is_empty() || word.len() >= LONG_LINE {
            break;
        }
        if listed("Proc DEK Version Comment Charset", &text[word]) {
            next += span(&text[next..], LONGEST_GAP, |b| !matches!(b, b'\n' | b'\\'));
            at = next;
        }
    }
    at
}

/// The key's lines from `at`, and the end of its closing marker if it has one.
fn lines_from(text: &[u8], mut at: usize) -> (Vec<Range<usize>>, Option<usize>) {
    let mut lines: Vec<Range<usize>> = Vec::new();
    let (mut long_lines, mut long_end) = (0, at);
    loop {
        let word = next_word(text, at);
        at = word.end;
        if word.is_empty() || word.start - long_end > LONGEST_GAP {
            let closed = marker(text, word.start).filter(|(first, _)| *first == b"END");
            // Code that only names both markers has nothing between them that looks like a key.
            let plausible = long_lines > 0 || lines.len() == 1 && lines[0].len() >= 4;
            if let Some((_, end)) = closed.filter(|_| plausible) {
                return (lines, Some(end));
            }
            let cut_short = lines.get(long_lines).is_some_and(|last| {
                last.start - long_end <= 16 && !is_plain_word(&text[last.clone()])
            });
            lines.truncate(long_lines + usize::from(cut_short && long_lines > 0));
            return (lines, None);
        }
        let content = &text[word.clone()];
        if word.len() >= LONG_LINE && (long_lines == 0 || !is_plain_word(content)) {
            lines.truncate(long_lines);
            lines.push(word);
            (long_lines, long_end) = (lines.len(), at);
        } else if !content.iter().all(|b| b.is_ascii_digit() || *b == b'+') {
            lines.push(word);
        }
    }
}

fn is_plain_word(word: &[u8]) -> bool {
    word[1..].iter().all(|&b| b.is_ascii_lowercase() || b == b'/')
}

/// The lines that lead up to a closing marker whose opening was cut off.
fn lines_before(text: &[u8], Range { start, end }: Range<usize>) -> Vec<Range<usize>> {
    let mut lines = Vec::new();
    let (mut rest, mut long_lines, mut long_start) = (&text[start..end], 0, end);
    loop {
        let (before, word) = split_tail(rest, UNLIMITED, is_base64);
        let escaped = usize::from(before.ends_with(b"\\") && !word.is_empty());
        let line = start + before.len() + escaped..start + rest.len();
        if rest.is_empty() || long_start - line.end > LONGEST_GAP / 2 {
            lines.truncate(long_lines);
            lines.reverse();
            return lines;
        }
        if line.len() >= LONG_LINE && !is_plain_word(word) {
            long_start = line.start;
            lines.push(line);
            long_lines = lines.len();
        } else if lines.is_empty() && !text[line.clone()].iter().all(u8::is_ascii_digit) {
            lines.push(line);
        }
        rest = &before[..before.len().saturating_sub(1)];
    }
}
