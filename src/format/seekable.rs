//! A compressed segment: zstd's seekable format, with a checksum of each frame's stored bytes.
//!
//! A zstd frame has bits that can change without changing what it decodes to. The checksums make
//! even that evident.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

pub const FOOTER: usize = 9;
/// The most that one frame may hold.
pub const MAX_FRAME_BYTES: u64 = 1 << 22;

const MAX_FRAMES: usize = 1 << 20;
const CHECKSUMS_MAGIC: u32 = 0x184D_2A51;
const TABLE_MAGIC: u32 = 0x184D_2A5E;
const FOOTER_MAGIC: u32 = 0x8F92_EAB1;

#[derive(Clone, Debug)]
pub struct SeekFrame {
    pub stored: Range<u64>,
    pub decoded: Range<u64>,
    checksum: u64,
}

impl SeekFrame {
    pub fn is_intact(&self, stored: &[u8]) -> bool {
        xxh3_64(stored) == self.checksum
    }
}

#[derive(Default)]
pub struct SeekTable {
    pub frames: Vec<SeekFrame>,
}

impl SeekTable {
    pub fn push(&mut self, stored: &[u8], decoded: usize) {
        self.push_lengths(stored.len() as u64, decoded as u64, xxh3_64(stored));
    }

    fn push_lengths(&mut self, stored: u64, decoded: u64, checksum: u64) {
        let (stored_start, decoded_start) = self.lengths();
        self.frames.push(SeekFrame {
            stored: stored_start..stored_start + stored,
            decoded: decoded_start..decoded_start + decoded,
            checksum,
        });
    }

    /// The bytes that the frames take up, and that they decode to.
    pub fn lengths(&self) -> (u64, u64) {
        self.frames.last().map_or((0, 0), |last| (last.stored.end, last.decoded.end))
    }

    /// The two skippable frames that end the file.
    pub fn trailer(&self) -> Vec<u8> {
        let count = self.frames.len() as u32;
        let length = |range: &Range<u64>| (range.end - range.start) as u32;
        let mut words = vec![CHECKSUMS_MAGIC, 8 * count];
        words.extend(
            self.frames.iter().flat_map(|f| [f.checksum as u32, (f.checksum >> 32) as u32]),
        );
        words.extend([TABLE_MAGIC, 8 * (count + 1) + FOOTER as u32]);
        words.extend(self.frames.iter().flat_map(|f| [length(&f.stored), length(&f.decoded)]));
        words.extend([8 + 8 * count, 0, count + 1]);
        let words = words.into_iter().flat_map(u32::to_le_bytes);
        words.chain([0]).chain(FOOTER_MAGIC.to_le_bytes()).collect()
    }

    /// The length of the trailer that ends with `footer`.
    pub fn trailer_length(footer: &[u8]) -> Option<usize> {
        let entries = u32::from_le_bytes(*footer.first_chunk()?) as usize;
        (footer.ends_with(&FOOTER_MAGIC.to_le_bytes()) && (1..=MAX_FRAMES).contains(&entries))
            .then_some(16 * entries + 8 + FOOTER)
    }

    pub fn parse(trailer: &[u8]) -> Option<Self> {
        let words = trailer.as_chunks::<8>().0;
        let count = (words.len() / 2).checked_sub(2)?;
        let mut table = Self::default();
        for (checksum, lengths) in words[1..].iter().zip(&words[count + 2..]).take(count) {
            let lengths = u64::from_le_bytes(*lengths);
            let (stored, decoded) = (lengths & 0xffff_ffff, lengths >> 32);
            if stored.max(decoded) > MAX_FRAME_BYTES {
                return None;
            }
            table.push_lengths(stored, decoded, u64::from_le_bytes(*checksum));
        }
        (table.trailer() == trailer).then_some(table)
    }
}
