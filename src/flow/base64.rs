//! Finds the stretches of a text that are other text in base64.

use std::ops::Range;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::words::Word;

/// Fewer digits decode to text by chance.
const FEWEST_DIGITS: usize = 8;
/// Mail and `base64` wrap their lines at 60 digits or more.
const SHORTEST_LINE: usize = 60;
const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub struct Encoded {
    pub text: Vec<u8>,
    /// For each line, how many digits came before it and where it starts.
    lines: Vec<(usize, usize)>,
}

impl Encoded {
    /// The digits that hold these bytes of the text.
    pub fn digits_of(&self, range: &Range<usize>) -> Range<usize> {
        let place = |digit: usize| {
            let (before, start) = self.lines[self.lines.partition_point(|it| it.0 <= digit) - 1];
            start + digit - before
        };
        place(range.start * 4 / 3)..place((range.end * 4).div_ceil(3).max(1) - 1) + 1
    }

    fn at(text: &[u8], start: usize) -> Option<Self> {
        let (mut digits, mut decoded) = (Vec::new(), Vec::new());
        let (mut lines, mut at, mut line) = (vec![(0, start)], start, start);
        let mut sound = 0;
        // Four digits at a time, so that what is not text costs no more than a glance.
        loop {
            let group = digits.len();
            digits.extend(text[at..].iter().take(4).map_while(|byte| standard_digit(*byte)));
            at += digits.len() - group;
            if LENIENT.decode_vec(&digits[group..], &mut decoded).is_err() {
                break;
            }
            let fresh = decoded[sound..].utf8_chunks().next().map_or("", |chunk| chunk.valid());
            let is_binary = |c: char| c.is_control() && !c.is_ascii_whitespace();
            sound += fresh.find(is_binary).unwrap_or(fresh.len());
            if digits.len() - group < 4 || decoded.len() - sound > 3 {
                break;
            }
            if at - line >= SHORTEST_LINE && matches!(text.get(at), Some(b'\r' | b'\n')) {
                at = text.len() - text[at..].trim_ascii_start().len();
                line = at;
                lines.push((digits.len(), at));
            }
        }
        decoded.truncate(sound);
        (sound >= FEWEST_DIGITS * 3 / 4).then_some(Self { text: decoded, lines })
    }
}

/// The digit of the standard alphabet that a byte is, in that alphabet or the one for URLs.
fn standard_digit(byte: u8) -> Option<u8> {
    match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        _ => (byte.is_ascii_alphanumeric() || b"+/".contains(&byte)).then_some(byte),
    }
}

pub fn within(text: &[u8], words: &[Word]) -> Vec<Encoded> {
    let (mut all, mut done) = (Vec::new(), 0);
    for range in words.iter().map(|word| word.range()) {
        // Encoded text has capitals all through it, and words do not.
        if range.len() >= FEWEST_DIGITS
            && range.start >= done
            && text[range.start + 1..range.end].iter().any(u8::is_ascii_uppercase)
            && let Some(encoded) = Encoded::at(text, range.start)
        {
            done = encoded.digits_of(&(0..encoded.text.len())).end;
            all.push(encoded);
        }
    }
    all
}
