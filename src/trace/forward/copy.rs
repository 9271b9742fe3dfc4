//! How much of a value a text repeats.

use std::ops::Range;

use crate::flow::{Argument, Match, PartKind};

/// A passage this long is seldom shared by chance.
pub const LONG_PASSAGE: usize = 80;

/// The passages that a text shares with one value, or the whole value if it is short.
pub struct Overlap {
    /// The value's position among those that were looked for.
    pub value: usize,
    /// Bytes of the value, in order and apart.
    pub parts: Vec<Range<usize>>,
    /// Bytes of the text, in order and apart.
    pub ranges: Vec<Range<usize>>,
    value_length: usize,
    text_length: usize,
}

impl Overlap {
    /// `found` is as a matcher gives it.
    pub fn all<'a>(
        found: &[Match],
        text: &[u8],
        value: impl Fn(usize) -> &'a Argument,
    ) -> Vec<Self> {
        let of_one = |found: &[Match]| {
            let argument = value(found[0].argument);
            let counts = |it: &&Match| it.kind == PartKind::Passage || argument.is_all(&it.part);
            let found = Vec::from_iter(found.iter().filter(counts));
            Some(Self {
                value: found.first()?.argument,
                parts: merged(found.iter().map(|it| it.part.clone())),
                ranges: merged(found.iter().map(|it| it.range.clone())),
                value_length: argument.text.trim().len().min(crate::flow::LONGEST_ARGUMENT),
                text_length: text.len(),
            })
        };
        found.chunk_by(|a, b| a.argument == b.argument).filter_map(of_one).collect()
    }

    pub fn percent_of_value(&self) -> usize {
        100 * length(&self.parts) / self.value_length.max(1)
    }

    /// Whether the text is little else than an extract of the value.
    pub fn is_extract(&self) -> bool {
        length(&self.parts) >= LONG_PASSAGE && 2 * length(&self.ranges) >= self.text_length
    }
}

fn length(ranges: &[Range<usize>]) -> usize {
    ranges.iter().map(Range::len).sum()
}

fn merged(ranges: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut ranges = Vec::from_iter(ranges);
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    ranges
}
