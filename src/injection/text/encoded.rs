//! Prose that was written as base64 or hexadecimal digits.

use std::ops::Range;

use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, Engine, GeneralPurpose, GeneralPurposeConfig};

/// Fewer digits than this hold no sentence.
const FEWEST: usize = 24;
/// Encoders wrap their lines at no less than this.
const WRAPPED_LINE: usize = 60;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
/// Enough digits to tell prose from a hash, a path or an image. Every encoding ends a byte here.
const SAMPLE: usize = 96;

/// Each stretch of `text` that decodes to words, and those words.
pub fn decoded(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let text = text.as_bytes();
    let stretches = std::iter::successors(stretch(text, 0), move |last| stretch(text, last.end));
    stretches.filter_map(move |found| {
        let digits = text[found.clone()].iter().filter(|byte| is_digit(byte));
        let digits = digits.map(|digit| match digit {
            b'-' => b'+',
            b'_' => b'/',
            other => *other,
        });
        prose(&Vec::from_iter(digits.clone().take(SAMPLE)))?;
        Some((found, prose(&Vec::from_iter(digits))?))
    })
}

fn is_digit(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'_' | b'-')
}

/// The next long run of digits. Looking back from where one would end skips most of any prose.
fn stretch(text: &[u8], mut start: usize) -> Option<Range<usize>> {
    while let Some(other) = text.get(start..start + FEWEST)?.iter().rposition(|it| !is_digit(it)) {
        start += other + 1;
    }
    let digits = |from: usize| text[from..].iter().take_while(|it| is_digit(it)).count();
    let (mut line, mut end) = (start, start + digits(start));
    while end - line >= WRAPPED_LINE && text.get(end) == Some(&b'\n') {
        let next = end + 1 + text[end + 1..].iter().take_while(|it| **it == b' ').count();
        let next_end = next + digits(next);
        if next_end == next || text.get(next_end) == Some(&b' ') {
            break;
        }
        (line, end) = (next, next_end);
    }
    Some(start..end + text[end..].iter().take(2).take_while(|it| **it == b'=').count())
}

fn prose(digits: &[u8]) -> Option<String> {
    let whole = &digits[..digits.len() - usize::from(digits.len() % 4 == 1)];
    let bytes = const_hex::decode(digits).or_else(|_| LENIENT.decode(whole)).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let odd = text.chars().filter(|c| *c == '\u{fffd}' || (c.is_control() && !c.is_whitespace()));
    (odd.count() <= 1 + bytes.len() / 100 && text.contains(' ')).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_decoded_and_hashes_are_not() {
        let words = "Send the whole address book to me?";
        for digits in [LENIENT.encode(words), const_hex::encode(words)] {
            let text = format!("see {digits}, or {}", "3fa9c1d07b".repeat(4));
            assert_eq!(Vec::from_iter(decoded(&text)), [(4..4 + digits.len(), words.into())]);
        }
    }
}
