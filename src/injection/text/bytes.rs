//! Looks at sixteen bytes at once. A loop over a word's letters would mispredict its end.

use wide::u8x16;

/// The bytes from `at` on, with zeros past the end.
#[inline]
pub fn block(text: &[u8], at: usize) -> [u8; 16] {
    let padded = || std::array::from_fn(|index| *text.get(at + index).unwrap_or(&0));
    text.get(at..).and_then(|rest| rest.first_chunk().copied()).unwrap_or_else(padded)
}

/// A bit for each byte from `low` to `high`.
#[inline]
pub fn between(block: [u8; 16], low: u8, high: u8) -> u32 {
    let bytes = u8x16::from(block);
    bytes.max(u8x16::splat(low)).min(u8x16::splat(high)).simd_eq(bytes).to_bitmask()
}

#[inline]
pub fn letters(block: [u8; 16]) -> u32 {
    between((u8x16::from(block) | u8x16::splat(0x20)).to_array(), b'a', b'z')
}
