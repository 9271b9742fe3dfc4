//! How long events waited between happening and being committed.

use serde::Serialize;

/// Each doubling of the wait has `2^PRECISION` buckets, so a quantile is within 2%.
const PRECISION: u32 = 6;

#[derive(Debug, PartialEq, Serialize)]
pub struct Waits {
    /// Those recorded live that state their own time.
    pub events: u64,
    /// How many of them are dated after their commit, by a clock that is ahead. They count as no wait.
    pub ahead: u64,
    pub median_seconds: f64,
    pub p95_seconds: f64,
    pub p99_seconds: f64,
    pub max_seconds: f64,
    pub total_seconds: f64,
}

#[derive(Default)]
pub struct Histogram {
    /// How many, and the longest of them in milliseconds.
    buckets: Vec<(u64, u64)>,
    ahead: u64,
    total: f64,
}

impl Histogram {
    pub fn add(&mut self, milliseconds: i64) {
        self.ahead += u64::from(milliseconds < 0);
        let wait = milliseconds.max(0).unsigned_abs();
        let shift = (wait | 1).ilog2().saturating_sub(PRECISION);
        let position = ((u64::from(shift) << PRECISION) + (wait >> shift)) as usize;
        self.buckets.resize(self.buckets.len().max(position + 1), (0, 0));
        let (count, longest) = &mut self.buckets[position];
        (*count, *longest) = (*count + 1, wait.max(*longest));
        self.total += wait as f64;
    }

    pub fn waits(&self) -> Option<Waits> {
        let events: u64 = self.buckets.iter().map(|(count, _)| count).sum();
        let seconds = |per_cent: u64| {
            let mut reached = 0;
            let (_, longest) = self.buckets.iter().find(|(count, _)| {
                reached += count;
                reached * 100 >= events * per_cent
            })?;
            Some(*longest as f64 / 1e3)
        };
        Some(Waits {
            events,
            ahead: self.ahead,
            median_seconds: seconds(50)?,
            p95_seconds: seconds(95)?,
            p99_seconds: seconds(99)?,
            max_seconds: seconds(100)?,
            total_seconds: self.total / 1e3,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_close_and_the_longest_is_exact() {
        let mut histogram = Histogram::default();
        assert_eq!(histogram.waits(), None);
        (-10..99_990).for_each(|wait| histogram.add(wait));
        let waits = histogram.waits().unwrap();
        assert_eq!((waits.events, waits.ahead, waits.max_seconds), (100_000, 10, 99.989));
        assert!((49.9..51.0).contains(&waits.median_seconds), "{waits:?}");
        assert!((94.9..96.9).contains(&waits.p95_seconds), "{waits:?}");
    }
}
