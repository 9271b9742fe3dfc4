//! The stored bytes, as `docs/format.md` specifies them. Nothing here does I/O.

pub mod checkpoint;
pub mod hash;
pub mod merkle;
pub mod note;
pub mod pack;
pub mod receipt;
pub mod record;
pub mod seal;
pub mod seekable;
pub mod segment;

/// A decimal with no sign and no leading zero, below 2^53 so that every JSON reader gets it right.
fn decimal(digits: impl AsRef<[u8]>) -> Option<u64> {
    let digits = digits.as_ref();
    let canonical = matches!(digits, [b'0'] | [b'1'..=b'9', ..]) && digits.len() <= 16;
    let add = |sum, digit: &u8| digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'));
    canonical.then(|| digits.iter().try_fold(0, add))?.filter(|number| *number < 1 << 53)
}
