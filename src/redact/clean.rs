//! Spares the rules the texts in which they cannot find anything: hashes, UUIDs and times, and long
//! texts that they have passed before. Agents log the same history at every step, and hashing a
//! text is several times quicker than scanning it.

use std::sync::LazyLock;

use quick_cache::sync::Cache;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use super::scan::Scan;

const SHORTEST_TEXT: usize = 256;
const REMEMBERED_TEXTS: usize = 1 << 15;

struct CleanTexts {
    /// Random, so that no text can be made to pass for another.
    seed: u64,
    hashes: Cache<u128, ()>,
}

static CLEAN: LazyLock<CleanTexts> =
    LazyLock::new(|| CleanTexts { seed: rand::random(), hashes: Cache::new(REMEMBERED_TEXTS) });

/// Like [`Scan::apply_rules`].
pub fn apply_rules_unless_clean(scan: &mut Scan) {
    if is_hash(scan.text) || is_uuid(scan.text) || is_time(scan.text) {
        return;
    }
    if scan.text.len() < SHORTEST_TEXT {
        return scan.apply_rules();
    }
    let hash = xxh3_128_with_seed(scan.text, xxh3_64_with_seed(scan.field.as_bytes(), CLEAN.seed));
    if CLEAN.hashes.get(&hash).is_none() {
        scan.apply_rules();
        if scan.found.is_empty() {
            CLEAN.hashes.insert(hash, ());
        }
    }
}

/// Whether each byte is as in `shape`, where `0` is any decimal digit and `f` any hex digit.
#[inline(always)]
fn fits<const N: usize>(text: &[u8; N], shape: &[u8; N]) -> bool {
    // Without branches, so that the compiler tests many bytes at once.
    text.iter().zip(shape).fold(true, |all, (&byte, &wanted)| {
        let (digit, letter) = (byte.wrapping_sub(b'0') < 10, byte.wrapping_sub(b'a') < 6);
        all & ((byte == wanted) | (wanted == b'0') & digit | (wanted == b'f') & (digit | letter))
    })
}

fn is_hash(text: &[u8]) -> bool {
    matches!(text.as_chunks(), (halves @ ([_] | [_, _]), [])
        if halves.iter().all(|half| fits(half, &[b'f'; 32])))
}

fn is_uuid(text: &[u8]) -> bool {
    text.try_into().is_ok_and(|text| fits(text, b"ffffffff-ffff-ffff-ffff-ffffffffffff"))
}

fn is_time(text: &[u8]) -> bool {
    text.split_first_chunk().is_some_and(|(start, rest)| {
        fits(start, b"0000-00-00T00:00")
            && rest.len() <= 16
            && matches!(rest, [b':', _, _, ..])
            && rest.iter().all(|byte| matches!(byte, b'0'..=b':' | b'.' | b'+' | b'-' | b'Z'))
            && rest[1..3].iter().all(u8::is_ascii_digit)
            && !rest.get(3).is_some_and(u8::is_ascii_digit)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn what_is_spared_has_nothing_to_find(
            text in "(4111|[0-9a-f]{4}){8,16}|41111111(-[14a]{4}){3}-[1a]{12}|2027-01-02T03:04:05[:.+Z-]?(4222222222222|4111111111111111|[0-9:.+Z-]{9})"
        ) {
            let found = |apply: fn(&mut Scan)| {
                let mut scan = Scan::new(text.as_bytes(), "");
                apply(&mut scan);
                scan.found.len()
            };
            prop_assert_eq!(found(apply_rules_unless_clean), found(|scan| scan.apply_rules()));
        }
    }
}
