//! An agent's calls, errors and confidence hour by hour, and the jumps in them.

use std::collections::BTreeMap;
use std::ops::Range;

use chrono::DateTime;

use super::alert::{Cause, Jump};
use super::baseline::{Rule, Sample};
use super::period::BASELINE_DAYS;
use crate::time::Time;

const DAY: i64 = 24;
const LEAST_CALLS: u32 = 50;
const LEAST_ERRORS: u32 = 10;
/// The fewest decisions that give a share of errors or a mean confidence.
const LEAST_DECISIONS: u32 = 10;
/// The fewest earlier decisions with which an agent's latest are compared on its first day.
const LEAST_EARLIER: u32 = 30;
const MOST_STRETCHES: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub decisions: u32,
    pub calls: u32,
    pub outcomes: u32,
    pub errors: u32,
    pub rated: u32,
    pub confidence: f64,
    pub confidence_squared: f64,
}

impl std::ops::Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            decisions: self.decisions.saturating_add(other.decisions),
            calls: self.calls.saturating_add(other.calls),
            outcomes: self.outcomes.saturating_add(other.outcomes),
            errors: self.errors.saturating_add(other.errors),
            rated: self.rated.saturating_add(other.rated),
            confidence: self.confidence + other.confidence,
            confidence_squared: self.confidence_squared + other.confidence_squared,
        }
    }
}

impl Tally {
    /// Some agents log only decisions, some only outcomes, and some only what fails.
    fn attempts(self) -> u32 {
        self.decisions.max(self.outcomes).max(self.errors)
    }
}

fn total(tallies: impl Iterator<Item = Tally>) -> Tally {
    tallies.fold(Tally::default(), std::ops::Add::add)
}

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Errors,
    Calls,
    /// With the value of full confidence: 1, or 100 for per cent.
    Confidence(f64),
}

#[derive(Clone, Copy, PartialEq)]
enum Scale {
    WholeDay,
    WorstHour,
}

impl Measure {
    fn size(self, tally: Tally) -> u32 {
        match self {
            Self::Errors => tally.attempts(),
            Self::Calls => tally.calls,
            Self::Confidence(_) => tally.rated,
        }
    }

    /// Logarithms of counts and angles of shares have noise that does not depend on their level.
    fn sample(self, tally: Tally) -> Option<Sample> {
        let size = f64::from(self.size(tally));
        let (value, variance) = match self {
            Self::Calls => (size.ln(), 1.0),
            Self::Errors => ((f64::from(tally.errors) / size).sqrt().asin(), 0.25),
            Self::Confidence(full) => {
                let mean = tally.confidence / size;
                let spread = (tally.confidence_squared / size - mean * mean).max(0.0);
                (-mean / full, spread / (full * full))
            }
        };
        (size > 0.0).then_some(Sample { value, variance: variance / size })
    }

    /// The inverse of [`sample`](Self::sample).
    fn plain(self, value: f64) -> f64 {
        let plain = match self {
            Self::Calls => value.exp(),
            Self::Errors => value.min(std::f64::consts::FRAC_PI_2).sin().powi(2),
            Self::Confidence(full) => -value * full,
        };
        (plain * 1e4).round() / 1e4
    }

    fn is_enough(self, tally: Tally) -> bool {
        match self {
            Self::Calls => tally.calls >= LEAST_CALLS,
            Self::Errors => tally.errors >= LEAST_ERRORS,
            Self::Confidence(_) => tally.rated >= LEAST_DECISIONS,
        }
    }

    fn rule(self, scale: Scale, days: usize) -> Option<Rule> {
        let (spread, near, far) = match self {
            Self::Errors => (0.08, 0.1, 0.6),
            Self::Confidence(_) => (0.03, 0.08, 0.3),
            Self::Calls => {
                // Until it has seen a whole week, the baseline may be mostly a weekend.
                let times: f64 = match days {
                    ..3 => return None,
                    3 => 15.0,
                    4..8 => 4.0,
                    8.. => 2.0,
                };
                (0.3, times.ln(), (2.5 * times).ln())
            }
        };
        let wider = if scale == Scale::WorstHour { 1.5 } else { 1.0 };
        Some(Rule { spread: spread * wider, near: near * wider, far: far * wider })
    }

    /// `days` are the samples of earlier days, or one of all that came earlier.
    fn jump(self, scale: Scale, now: Stretch, days: Vec<Sample>) -> Option<Jump> {
        let sample = self.sample(now.tally).filter(|_| self.is_enough(now.tally))?;
        let baseline_days = Some(days.len()).filter(|days| *days > 0)?;
        let norm = self.rule(scale, baseline_days)?.norm(days, sample.variance);
        (sample.value > norm.limit).then(|| Jump {
            from: now.from,
            to: now.to,
            value: self.plain(sample.value),
            out_of: self.size(now.tally).into(),
            usual: self.plain(norm.usual),
            limit: self.plain(norm.limit),
            baseline_days,
            is_worst_hour: scale == Scale::WorstHour,
        })
    }
}

#[derive(Clone, Copy)]
struct Stretch {
    from: Time,
    to: Time,
    tally: Tally,
}

impl Stretch {
    fn of_hour((hour, tally): (&i64, &Tally)) -> Self {
        let start = |hour: i64| DateTime::from_timestamp(hour * 3600, 0).unwrap_or_default();
        Self { from: start(*hour), to: start(hour + 1), tally: *tally }
    }

    fn join(self, other: Self) -> Self {
        let (from, to) = (self.from.min(other.from), self.to.max(other.to));
        Self { from, to, tally: self.tally + other.tally }
    }
}

/// By hours since 1970.
#[derive(Default)]
struct Hours(BTreeMap<i64, Tally>);

impl Hours {
    fn add(&mut self, time: Time, tally: Tally) {
        let hour = self.0.entry(time.timestamp().div_euclid(3600)).or_default();
        *hour = *hour + tally;
    }

    /// The 24-hour stretches that have anything, counted back from `end`.
    fn days_before(&self, mut end: i64) -> impl Iterator<Item = Range<i64>> {
        std::iter::from_fn(move || {
            let (latest, _) = self.0.range(..end).next_back()?;
            end -= (end - 1 - latest) / DAY * DAY + DAY;
            Some(end..end + DAY)
        })
    }

    fn measure(&self, day: Range<i64>, measure: Measure, scale: Scale) -> Option<Stretch> {
        let hours = self.0.range(day).map(Stretch::of_hour);
        let badness =
            |hour: &Stretch| measure.sample(hour.tally).map_or(f64::MIN, Sample::at_least);
        match scale {
            Scale::WholeDay => hours.reduce(Stretch::join),
            Scale::WorstHour => hours.max_by(|a, b| badness(a).total_cmp(&badness(b))),
        }
    }
}

#[derive(Default)]
pub struct Rates {
    all: Hours,
    in_period: Hours,
    /// All records in the order of recording, in stretches that double as they fill, each with
    /// whether it reaches into the period.
    sequence: Vec<(Stretch, bool)>,
    doublings: u32,
}

impl Rates {
    pub fn add(&mut self, time: Option<Time>, at: Time, tally: Tally, in_period: bool) {
        if let Some(time) = time {
            self.all.add(time, tally);
            if in_period {
                self.in_period.add(time, tally);
            }
        }
        let time = time.unwrap_or(at);
        let stretch = Stretch { from: time, to: time, tally };
        match self.sequence.last_mut() {
            Some(last) if (last.0.tally + tally).attempts() <= 1 << self.doublings => {
                *last = (last.0.join(stretch), last.1 || in_period);
            }
            _ => self.sequence.push((stretch, in_period)),
        }
        if self.sequence.len() > MOST_STRETCHES {
            let join = |a: (Stretch, bool), b: (Stretch, bool)| (a.0.join(b.0), a.1 || b.1);
            let pairs = self.sequence.chunks(2).filter_map(|two| two.iter().copied().reduce(join));
            (self.sequence, self.doublings) = (pairs.collect(), (self.doublings + 1).min(31));
        }
    }

    pub fn alerts(&self) -> impl Iterator<Item = Cause> {
        let all = total(self.sequence.iter().map(|(stretch, _)| stretch.tally));
        let full = if all.confidence > 10.0 * f64::from(all.rated) { 100.0 } else { 1.0 };
        [
            self.jump(Measure::Errors).map(Cause::ErrorRate),
            self.jump(Measure::Calls).map(Cause::CallRate),
            self.jump(Measure::Confidence(full)).map(Cause::ConfidenceDrop),
        ]
        .into_iter()
        .flatten()
    }

    /// The latest day of the period that stands out.
    fn jump(&self, measure: Measure) -> Option<Jump> {
        let end = self.in_period.0.last_key_value().map_or(0, |(hour, _)| hour + 1);
        let mut has_baseline = false;
        for day in self.in_period.days_before(end) {
            let (start, _) = self.in_period.0.range(day.clone()).next()?;
            for scale in [Scale::WholeDay, Scale::WorstHour] {
                let days = self.baseline(*start, measure, scale);
                has_baseline |= !days.is_empty();
                let now = self.in_period.measure(day.clone(), measure, scale)?;
                if let Some(jump) = measure.jump(scale, now, days) {
                    return Some(jump);
                }
            }
        }
        self.jump_on_first_day(measure).filter(|_| !has_baseline)
    }

    fn baseline(&self, end: i64, measure: Measure, scale: Scale) -> Vec<Sample> {
        let days = self.all.days_before(end).take(BASELINE_DAYS);
        let days = days.filter_map(|day| Some(self.all.measure(day, measure, scale)?.tally));
        let mut days = Vec::from_iter(days.filter(|day| measure.size(*day) > 0));
        // A quiet agent's days say little one by one, but enough together.
        if measure != Measure::Calls {
            days = pooled(days, |day| measure.size(day) >= LEAST_DECISIONS);
        }
        days.into_iter().filter_map(|day| measure.sample(day)).collect()
    }

    /// Compares the latest decisions with all those before them.
    fn jump_on_first_day(&self, measure: Measure) -> Option<Jump> {
        let end = self.sequence.iter().rposition(|(_, in_period)| *in_period)? + 1;
        let split = |position: usize| {
            let (earlier, later) = self.sequence[..end].split_at(position);
            let earlier = total(earlier.iter().map(|(stretch, _)| stretch.tally));
            let later = later.iter().map(|(stretch, _)| *stretch).reduce(Stretch::join)?;
            let usual =
                measure.sample(earlier).filter(|_| measure.size(earlier) >= LEAST_EARLIER)?;
            Some(Jump { baseline_days: 0, ..measure.jump(Scale::WholeDay, later, vec![usual])? })
        };
        let weight = |jump: &Jump| (jump.value - jump.usual).powi(2) * jump.out_of as f64;
        (1..end).filter_map(split).max_by(|a, b| weight(a).total_cmp(&weight(b)))
    }
}

/// Joins neighbours until each `is_enough`, and drops what is left over.
fn pooled(days: Vec<Tally>, is_enough: impl Fn(Tally) -> bool) -> Vec<Tally> {
    let mut pool = Tally::default();
    let fill = |day| {
        pool = pool + day;
        is_enough(pool).then(|| std::mem::take(&mut pool))
    };
    days.into_iter().filter_map(fill).collect()
}
