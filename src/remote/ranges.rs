//! Turns the many small reads of an object into few requests, without fetching much that is unwanted.
//!
//! A read that follows on from earlier ones fetches as much again as they covered. So a look-up
//! costs a few pages, and a scan soon goes by megabytes.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::error::Result;

const PAGE: u64 = 4096;
const MAX_AHEAD: u64 = 2 << 20;
const MAX_KEPT: usize = 48 << 20;

#[derive(Clone)]
struct Stretch {
    start: u64,
    bytes: Arc<Vec<u8>>,
    /// Where the unbroken series of stretches began that this one continues.
    series_start: u64,
}

impl Stretch {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

/// One for all objects, so that memory is bounded however many are open. The oldest goes first.
struct Kept {
    stretches: BTreeMap<(u64, u64), Stretch>,
    by_age: VecDeque<((u64, u64), usize)>,
    bytes: usize,
}

fn kept() -> MutexGuard<'static, Kept> {
    static KEPT: Mutex<Kept> =
        Mutex::new(Kept { stretches: BTreeMap::new(), by_age: VecDeque::new(), bytes: 0 });
    KEPT.lock().expect("no reader panics")
}

/// What has been fetched of one version of one object.
pub struct Ranges {
    id: u64,
    size: u64,
}

impl Ranges {
    pub fn new(size: u64) -> Self {
        static OBJECTS: AtomicU64 = AtomicU64::new(0);
        Self { id: OBJECTS.fetch_add(1, Ordering::Relaxed), size }
    }

    /// `fetch` gives exactly the bytes that it is asked for.
    pub fn read(
        &self,
        range: Range<u64>,
        fetch: impl Fn(Range<u64>) -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let (mut position, end, mut bytes) = (range.start, range.end.min(self.size), Vec::new());
        while position < end {
            let stretch = match self.holding(position) {
                Some(stretch) => stretch,
                None => self.fetch(position..end, &fetch)?,
            };
            let stop = end.min(stretch.end());
            let offset = |position| (position - stretch.start) as usize;
            bytes.extend_from_slice(&stretch.bytes[offset(position)..offset(stop)]);
            position = stop;
        }
        Ok(bytes)
    }

    fn holding(&self, position: u64) -> Option<Stretch> {
        let kept = kept();
        let (_, before) = kept.stretches.range((self.id, 0)..=(self.id, position)).next_back()?;
        (position < before.end()).then(|| before.clone())
    }

    fn fetch(
        &self,
        wanted: Range<u64>,
        fetch: impl Fn(Range<u64>) -> Result<Vec<u8>>,
    ) -> Result<Stretch> {
        let start = wanted.start / PAGE * PAGE;
        let before = start.checked_sub(1).and_then(|last| self.holding(last));
        let series_start = before.map_or(start, |before| before.series_start);
        let ahead = (start - series_start).min(MAX_AHEAD);
        let later = (self.id, wanted.start + 1)..(self.id + 1, 0);
        let next_kept = kept().stretches.range(later).next().map_or(self.size, |(key, _)| key.1);
        let end = wanted.end.max(start + ahead).next_multiple_of(PAGE).min(next_kept);
        let stretch = Stretch { start, bytes: Arc::new(fetch(start..end)?), series_start };

        let (mut kept, key, length) = (kept(), (self.id, start), stretch.bytes.len());
        kept.stretches.insert(key, stretch.clone());
        kept.by_age.push_back((key, length));
        kept.bytes += length;
        while kept.bytes > MAX_KEPT
            && let Some((oldest, length)) = kept.by_age.pop_front()
        {
            kept.stretches.remove(&oldest);
            kept.bytes -= length;
        }
        Ok(stretch)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// The requests that these reads of an object make, having checked what each read gave.
    fn requests(size: u64, reads: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
        let bytes = |range: Range<u64>| Vec::from_iter(range.map(|offset| (offset % 251) as u8));
        let (ranges, made) = (Ranges::new(size), RefCell::new(Vec::new()));
        for read in reads {
            let fetch = |range: Range<u64>| {
                made.borrow_mut().push(range.clone());
                Ok(bytes(range))
            };
            let expected = bytes(read.start..read.end.min(size));
            assert_eq!(ranges.read(read, fetch).unwrap(), expected);
        }
        made.into_inner()
    }

    #[test]
    fn reads_in_any_order_fetch_no_byte_twice() {
        let mut rng = StdRng::seed_from_u64(7);
        let reads = (0..300).map(|_| {
            let start = rng.random_range(0..310_000);
            start..start + rng.random_range(0..9000)
        });
        let mut made = requests(300_001, reads);
        made.sort_by_key(|range| range.start);
        assert!(made.windows(2).all(|pair| pair[0].end <= pair[1].start), "{made:?}");
    }

    #[test]
    fn a_scan_takes_few_requests_and_a_look_up_few_bytes() {
        let scan = (0..400).map(|step| step * 10_000..(step + 1) * 10_000);
        assert!(requests(4_000_000, scan).len() <= 11);
        let look_up = [0..4, 4..900, 2_000_000..2_001_000].into_iter();
        assert_eq!(requests(4_000_000, look_up), [0..4096, 1_998_848..2_002_944]);
    }
}
