//! Payment card numbers, by issuer prefix, length and check digit.

use std::ops::RangeInclusive;

use super::names;
use super::scan::{Evidence, Secret};
use super::text::{byte, ends_at_boundary, is_alphanumeric, is_word, span, split_tail};

/// The range of the first four digits, and the lengths issued.
const ISSUERS: &[(RangeInclusive<u32>, &[usize])] = &[
    (4000..=4999, &[13, 16, 19]), // Visa
    (5100..=5599, &[16]),         // Mastercard
    (2221..=2720, &[16]),         // Mastercard
    (2200..=2204, &[16]),         // Mir
    (3400..=3499, &[15]),         // American Express
    (3700..=3799, &[15]),         // American Express
    (3000..=3059, &[14, 16]),     // Diners Club
    (3600..=3699, &[14, 16]),     // Diners Club
    (3800..=3999, &[14, 16]),     // Diners Club
    (3528..=3589, &[16]),         // JCB
    (6011..=6011, &[16, 19]),     // Discover
    (6440..=6599, &[16, 19]),     // Discover
    (6200..=6299, &[16, 19]),     // UnionPay
];

const GROUPINGS: &[&[usize]] = &[&[4, 4, 4, 4], &[4, 4, 4, 4, 3], &[4, 6, 5], &[4, 6, 4]];

/// The card number that starts with the four digits at `start`.
#[inline]
pub fn at(text: &[u8], start: usize, field: &str) -> Option<Secret> {
    let (before, rest) = text.split_at(start);
    if !matches!(
        rest,
        [b'2'..=b'6', _, _, _, _, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..]
    ) || !ends_at_boundary(before)
        || matches!(before, [.., b'0'..=b'9', b'.'])
        || matches!(before, [.., last, b'-' | b'_'] if is_alphanumeric(*last))
    {
        return None;
    }
    let unbroken = [span(rest, 20, |b| b.is_ascii_digit())];
    let (length, digits) = GROUPINGS.iter().copied().chain([&unbroken[..]]).find_map(|groups| {
        let length = grouped_length(rest, groups)?;
        let digits: Vec<u8> = rest[..length].iter().copied().filter(u8::is_ascii_digit).collect();
        is_card(&digits).then_some((length, digits))
    })?;
    let label = split_tail(before, 8, |b| b"\\\"' :=".contains(&b)).0;
    let name = if start == 0 { field.as_bytes() } else { split_tail(label, 64, is_word).1 };
    let in_groups =
        rest[4] == b' ' && (continues_iban(before) || in_table(before, &rest[length..]));
    (!names::is_other_number(name) && !in_groups).then(|| Secret {
        decoded: Some(digits),
        ..Secret::new(start..start + length, "card", Evidence::Shape)
    })
}

/// The length of digits in just these groups, unless they run on into a longer id or a decimal.
fn grouped_length(text: &[u8], groups: &[usize]) -> Option<usize> {
    let mut end = 0;
    for &group in groups {
        if end > 0 {
            (byte(text, end) == text[4] && matches!(text[4], b' ' | b'-')).then_some(())?;
            end += 1;
        }
        (span(&text[end..], group + 1, |b| b.is_ascii_digit()) == group).then_some(())?;
        end += group;
    }
    let runs_on = match text[end..] {
        [b'.', next, ..] => next.is_ascii_digit(),
        [b'-' | b'_', next, ..] | [next, ..] => is_alphanumeric(next),
        [] => false,
    };
    (end >= 13 && !runs_on).then_some(end)
}

fn is_card(digits: &[u8]) -> bool {
    let values = || digits.iter().map(|digit| u32::from(digit - b'0'));
    let prefix = values().take(4).fold(0, |number, digit| number * 10 + digit);
    let luhn =
        |(i, digit): (usize, u32)| if i % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    ISSUERS
        .iter()
        .any(|(range, lengths)| range.contains(&prefix) && lengths.contains(&digits.len()))
        && values().rev().enumerate().map(luhn).sum::<u32>() % 10 == 0
}

/// Whether `before` ends in groups of four that lead back to a country code and check digits.
fn continues_iban(before: &[u8]) -> bool {
    let groups = before.rchunks_exact(5).take(7).take_while(|group| {
        group[4] == b' ' && group[..4].iter().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit())
    });
    groups.into_iter().any(|g| matches!(g, [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', _]))
}

/// Whether more groups of four stand around these than a year, or further cards, would explain.
fn in_table(before: &[u8], after: &[u8]) -> bool {
    let is_group = |five: &&[u8]| {
        let group = five.trim_ascii();
        group.len() == 4 && group.iter().all(u8::is_ascii_hexdigit)
    };
    let left = before.rchunks_exact(5).take(32).take_while(is_group).count();
    let right = after.chunks_exact(5).take(32).take_while(is_group).count();
    left % 4 + right % 4 > 1
}
