//! Finds the few positions at which a rule could match, sixteen bytes at a step.

use wide::u8x16;

const LANES: usize = 16;
const WINDOW: usize = 64;
/// Windows overlap, so that the sixteen bytes of a long run are always seen together.
const STEP: usize = WINDOW - LANES;

#[derive(Clone, Copy)]
pub enum Anchor {
    /// The start of sixteen or more letters, digits and `_+-./`.
    LongRun,
    /// `:`, `=`, `>`, the start of an option or of `--`, four digits, the `sw` of "password", or
    /// the `Y` of `BY '`.
    Mark,
}

/// The length of the run that starts `text`, and of the hex digits and hyphens that start the run.
pub fn run_length(text: &[u8]) -> (usize, usize) {
    let (mut length, mut hex) = (0, 0);
    loop {
        let rest = &text[length..];
        let bytes = u8x16::from(
            rest.first_chunk()
                .copied()
                .unwrap_or_else(|| std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0))),
        );
        if hex == length {
            let digits = within(bytes, b'0', b'9') | within(bytes, b'a', b'f') | is(bytes, b'-');
            hex += digits.to_bitmask().trailing_ones() as usize;
        }
        let more = in_run(bytes).to_bitmask().trailing_ones() as usize;
        length += more;
        if more < LANES {
            return (length, hex);
        }
    }
}

fn is(bytes: u8x16, b: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(b))
}

fn within(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    is((bytes - u8x16::splat(low)).saturating_sub(u8x16::splat(high - low)), 0)
}

fn in_run(bytes: u8x16) -> u8x16 {
    let letter = within(bytes | u8x16::splat(0x20), b'a', b'z');
    letter | within(bytes, b'-', b'9') | is(bytes, b'_') | is(bytes, b'+')
}

/// One bit for each byte of a window.
#[derive(Default)]
struct Classes {
    run: u64,
    digit: u64,
    separator: u64,
    hyphen: u64,
    s: u64,
    w: u64,
    y: u64,
    apostrophe: u64,
}

impl Classes {
    #[inline(always)]
    fn add(&mut self, bytes: [u8; LANES], offset: usize) {
        let bytes = u8x16::from(bytes);
        let lower = bytes | u8x16::splat(0x20);
        let bits = |v: u8x16| u64::from(v.to_bitmask()) << offset;
        self.run |= bits(in_run(bytes));
        self.digit |= bits(within(bytes, b'0', b'9'));
        self.separator |= bits(is(bytes, b':') | within(bytes, b'=', b'>'));
        self.hyphen |= bits(is(bytes, b'-'));
        self.s |= bits(is(lower, b's'));
        self.w |= bits(is(lower, b'w'));
        self.y |= bits(is(lower, b'y'));
        self.apostrophe |= bits(is(bytes, b'\''));
    }

    #[inline(always)]
    fn of(text: &[u8]) -> Self {
        let mut classes = Self::default();
        let mut padded = [0; WINDOW];
        let window = text.first_chunk().unwrap_or_else(|| {
            padded[..text.len()].copy_from_slice(text);
            &padded
        });
        for (i, lanes) in window.as_chunks().0.iter().enumerate() {
            if i * LANES < text.len() {
                classes.add(*lanes, i * LANES);
            }
        }
        classes
    }
}

/// Calls `visit` for each anchor, in order of position.
#[inline]
pub fn each(text: &[u8], mut visit: impl FnMut(Anchor, usize)) {
    let four = |bits: u64| bits & bits >> 1 & bits >> 2 & bits >> 3;
    let sixteen = |bits: u64| bits & bits >> 4 & bits >> 8 & bits >> 12;
    let mut before = Classes::default();
    for base in (0..text.len()).step_by(STEP) {
        let here = Classes::of(&text[base..]);
        let starts = |bits: u64, earlier: u64| bits & !(bits << 1 | earlier >> (STEP - 1) & 1);
        let run_starts = starts(here.run, before.run);
        let runs = run_starts & sixteen(four(here.run));
        let marks = here.separator
            | starts(here.hyphen, before.hyphen) & (run_starts | here.hyphen >> 1)
            | starts(here.digit, before.digit) & four(here.digit)
            | here.s & here.w >> 1
            | here.y & here.apostrophe >> 2;
        let last = text.len() - base <= WINDOW;
        let mut pending = (runs | marks) & if last { u64::MAX } else { (1 << STEP) - 1 };
        while pending != 0 {
            let bit = pending.trailing_zeros() as usize;
            pending &= pending - 1;
            if runs >> bit & 1 == 1 {
                visit(Anchor::LongRun, base + bit);
            }
            if marks >> bit & 1 == 1 {
                visit(Anchor::Mark, base + bit);
            }
        }
        if last {
            break;
        }
        before = here;
    }
}
