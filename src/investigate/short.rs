//! Shortens generated ids for display, to prefixes that still resolve.

use crate::evidence::INDEXED_PREFIX;

/// The index narrows a prefix of this length down further than a shorter one.
const MIN_LENGTH: usize = INDEXED_PREFIX + 4;
/// Enough of a generated part to set it apart from ids that are not at hand.
const RANDOM_LENGTH: usize = 8;
/// Cutting fewer characters than this is not worth it.
const MIN_SAVING: usize = 5;

pub struct ShortIds<'a> {
    sorted: Vec<&'a str>,
}

impl<'a> ShortIds<'a> {
    /// `ids` are those from which a prefix has to be told apart.
    pub fn new(ids: impl IntoIterator<Item = &'a str>) -> Self {
        let mut sorted = Vec::from_iter(ids);
        sorted.sort_unstable();
        sorted.dedup();
        Self { sorted }
    }

    /// An id that a person chose, or that is not among those given, stays whole.
    pub fn of<'i>(&self, id: &'i str) -> &'i str {
        let (Ok(index), Some(random_end)) = (self.sorted.binary_search(&id), random_end(id)) else {
            return id;
        };
        let shared =
            |other: &&str| id.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let neighbours = self.sorted[..index].last().into_iter().chain(self.sorted.get(index + 1));
        let distinct = neighbours.map(shared).max().unwrap_or(0) + 1;
        let length = id.ceil_char_boundary(distinct.max(random_end).max(MIN_LENGTH));
        if length + MIN_SAVING <= id.len() { &id[..length] } else { id }
    }
}

/// Where the id has had [`RANDOM_LENGTH`] characters of a part that looks generated.
fn random_end(id: &str) -> Option<usize> {
    let is_uuid = id.len() >= 36 && id.bytes().take(36).all(|c| c == b'-' || c.is_ascii_hexdigit());
    let looks_random = |part: &[u8]| {
        let changes = part.windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
        let is_hex = part.iter().all(u8::is_ascii_hexdigit);
        part.len() >= RANDOM_LENGTH
            && (is_uuid || changes * 4 > part.len() || is_hex && changes > 0)
    };
    let mut start = 0;
    for part in id.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()) {
        if looks_random(part) {
            return Some(start + RANDOM_LENGTH);
        }
        start += part.len() + 1;
    }
    None
}

fn class(byte: u8) -> (bool, bool) {
    (byte.is_ascii_digit(), byte.is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_generated_ids_are_cut_and_never_to_a_shared_prefix() {
        let cases = [
            ("toolu_01Xk3vQ9aB7cD2eF4gH6jK8m", "toolu_01Xk3vQ9"),
            ("12345678-9abc-4def-8123-456789abcdef", "12345678-9ab"),
            ("0192a3b4-5c6d-7000-8123-456789abcdef", "0192a3b4-5c6d-70"),
            ("0192a3b4-5c6d-7fff-8123-456789abcdef", "0192a3b4-5c6d-7f"),
            ("72189162-1fdab11b", "72189162-1fdab11b"),
            ("1a758774-ace43988", "1a758774-ace"),
            ("nightly-cleanup-20261115-primary", "nightly-cleanup-20261115-primary"),
            ("a1b2c3d4e5f6a7b8c9d0", "a1b2c3d4e5f6a7b8c9d0"),
            ("a1b2c3d4e5f6a7b8c9d0-2", "a1b2c3d4e5f6a7b8c9d0-2"),
            ("f1e2d3c4b5aé-and-more", "f1e2d3c4b5aé"),
        ];
        let short = ShortIds::new(cases.map(|(id, _)| id));
        for (id, expected) in cases {
            assert_eq!(short.of(id), expected);
        }
    }
}
