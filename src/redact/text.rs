//! Small steps over bytes. Each that a rule may repeat takes a limit, which keeps a scan linear.

/// The limit for a step whose bytes are never looked at again.
pub const UNLIMITED: usize = usize::MAX;

/// How many leading bytes pass the test.
pub fn span(text: &[u8], limit: usize, test: impl Fn(u8) -> bool) -> usize {
    text.iter().take(limit).take_while(|&&b| test(b)).count()
}

/// Splits off the trailing bytes that pass the test.
pub fn split_tail(text: &[u8], limit: usize, test: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.len() - text.iter().rev().take(limit).take_while(|&&b| test(b)).count())
}

/// The first position from `at` that is no space or tab.
pub fn skip_blanks(text: &[u8], at: usize) -> usize {
    at + span(&text[at..], 64, is_blank)
}

/// The byte at `at`; a line break past the end.
pub fn byte(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(b'\n')
}

pub fn is_blank(b: u8) -> bool {
    matches!(b, b' ' | b'\t')
}

pub fn is_quote(b: u8) -> bool {
    matches!(b, b'"' | b'\'' | b'`')
}

pub fn is_alphanumeric(b: u8) -> bool {
    b.is_ascii_alphanumeric()
}

/// A byte of URL-safe base64, and of most names.
pub fn is_word(b: u8) -> bool {
    b.is_ascii_alphanumeric() || matches!(b, b'_' | b'-')
}

pub fn is_base64(b: u8) -> bool {
    b.is_ascii_alphanumeric() || matches!(b, b'+' | b'/' | b'=')
}

/// Whether a word can start after `before`, which may end in an escape such as `\n` or `%20`.
pub fn ends_at_boundary(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        [codes @ .., b'm'] => {
            split_tail(codes, 16, |b| b.is_ascii_digit() || b == b';').0.ends_with(b"[")
        }
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// Whether `word` is in a list of words separated by spaces, ignoring case.
pub fn listed(list: &str, word: &[u8]) -> bool {
    list.as_bytes().split(|&b| b == b' ').any(|entry| entry.eq_ignore_ascii_case(word))
}

pub fn contains_ignoring_case(text: &[u8], part: &str) -> bool {
    text.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}

/// Narrows a table of up to 128 rules by three bytes. It is built by the compiler, so a process
/// that records one event pays nothing to start.
pub struct RuleIndex([[u128; 256]; 3]);

impl RuleIndex {
    pub const EMPTY: Self = Self([[0; 256]; 3]);

    pub const fn add(&mut self, rule: usize, [a, b, c]: [u8; 3]) {
        self.0[0][a as usize] |= 1 << rule;
        self.0[1][b as usize] |= 1 << rule;
        self.0[2][c as usize] |= 1 << rule;
    }

    /// The rules added under these bytes, in the table's order.
    pub fn rules(&self, [a, b, c]: [u8; 3]) -> impl Iterator<Item = usize> {
        set_bits(self.0[0][a as usize] & self.0[1][b as usize] & self.0[2][c as usize])
    }
}

fn set_bits(mut bits: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}
