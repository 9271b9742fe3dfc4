//! Seeded weeks of agents' lives: the healthy ones raise next to nothing, and faults are found.

use chrono::TimeDelta;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::alert::{Cause, Example};
use super::rates::{Rates, Tally};
use super::versions::{Chosen, Use, Versions};
use crate::time::{self, Time};

#[derive(Clone, Copy, Debug)]
struct Life {
    calls_a_day: f64,
    /// The standard deviation, between days, of the logarithms of the calls and the error rate.
    noise: f64,
    /// The share of hours that have a burst of five times the calls, or of the errors.
    bursts: f64,
    weekend: f64,
    /// How many times the calls Mondays have.
    batch: f64,
    night: f64,
    /// The days before the one that is checked.
    ages: (i64, i64),
}

const STEADY: Life = Life {
    calls_a_day: 1000.0,
    noise: 0.1,
    bursts: 0.0,
    weekend: 1.0,
    batch: 1.0,
    night: 1.0,
    ages: (14, 36),
};
const OFFICE: Life = Life { noise: 0.25, weekend: 0.1, night: 0.05, ..STEADY };
const HEALTHY: [(&str, Life); 8] = [
    ("steady", STEADY),
    ("noisy", Life { noise: 0.5, ..STEADY }),
    ("bursty", Life { noise: 0.25, bursts: 0.04, ..STEADY }),
    ("office hours", OFFICE),
    ("weekly batch", Life { batch: 8.0, ..OFFICE }),
    ("quiet", Life { calls_a_day: 15.0, noise: 0.5, ..OFFICE }),
    ("busy", Life { calls_a_day: 500_000.0, noise: 0.3, ..OFFICE }),
    ("new", Life { ages: (0, 8), bursts: 0.02, ..OFFICE }),
];

/// From 08:00 on the last day, for some hours.
#[derive(Clone, Copy, Debug)]
enum Fault {
    Errors(f64, i64),
    Calls(f64, i64),
    Confidence(f64, i64),
}

struct Dice(StdRng);

impl Dice {
    fn normal(&mut self) -> f64 {
        let (radius, angle): (f64, f64) = (self.0.random(), self.0.random());
        (-2.0 * (1.0 - radius).ln()).sqrt() * (std::f64::consts::TAU * angle).cos()
    }

    fn poisson(&mut self, mean: f64) -> u32 {
        if mean > 30.0 {
            return (mean + mean.sqrt() * self.normal()).round() as u32;
        }
        let mut waited = 0.0;
        let arrives = |_: &u32| {
            waited -= self.0.random::<f64>().ln();
            waited < mean
        };
        (0..).take_while(arrives).count() as u32
    }

    fn burst(&mut self, life: Life) -> f64 {
        if self.0.random_bool(life.bursts) { 5.0 } else { 1.0 }
    }
}

fn hour(number: i64) -> Time {
    time::parse("2026-01-05T00:30:00Z").unwrap() + TimeDelta::hours(number)
}

fn last_day_of(life: Life, fault: Option<Fault>, seed: u64) -> Vec<Cause> {
    let (mut dice, mut rates) = (Dice(StdRng::seed_from_u64(seed)), Rates::default());
    let today = 42 + dice.0.random_range(0..if fault.is_some() { 5 } else { 7 });
    let born = (today - dice.0.random_range(life.ages.0..life.ages.1)) * 24;
    let born = born + dice.0.random_range(0..24);
    for day in born / 24..=today {
        let week = [life.batch, 1.0, 1.0, 1.0, 1.0, life.weekend, life.weekend][day as usize % 7];
        let calls = life.calls_a_day / 24.0 * week * (life.noise * dice.normal()).exp();
        let errors = 0.03 * (life.noise * dice.normal()).exp();
        let confidence = 0.85 + 0.05 * life.noise * dice.normal();
        for clock in (0..24).filter(|clock| day * 24 + clock >= born) {
            let light = if (8..18).contains(&clock) { 1.0 } else { life.night };
            let mut calls = calls * light * dice.burst(life) * (0.2 * dice.normal()).exp();
            let (mut errors, mut confidence) = (errors * dice.burst(life), confidence);
            let lasts = |hours| day == today && (8..8 + hours).contains(&clock);
            match fault {
                Some(Fault::Errors(share, hours)) if lasts(hours) => errors = share,
                Some(Fault::Calls(times, hours)) if lasts(hours) => calls *= times,
                Some(Fault::Confidence(mean, hours)) if lasts(hours) => confidence = mean,
                _ => {}
            }
            let count = dice.poisson(calls);
            let size = f64::from(count);
            let mean = confidence + 0.1 * dice.normal() / size.sqrt();
            let tally = Tally {
                decisions: count,
                calls: count,
                outcomes: count,
                errors: dice.poisson(size * errors).min(count),
                rated: count,
                confidence: mean * size,
                confidence_squared: (mean * mean + 0.01) * size,
            };
            let time = hour(day * 24 + clock);
            if count > 0 {
                rates.add(Some(time), time, tally, day == today);
            }
        }
    }
    rates.alerts().collect()
}

const FAULTS: [Fault; 6] = [
    Fault::Errors(0.25, 16),
    Fault::Errors(0.9, 1),
    Fault::Calls(5.0, 16),
    Fault::Calls(30.0, 1),
    Fault::Confidence(0.65, 16),
    Fault::Confidence(0.4, 1),
];

fn false_alarms(life: Life, days: u64) -> usize {
    (0..days).filter(|seed| !last_day_of(life, None, *seed).is_empty()).count()
}

fn days_found(life: Life, fault: Fault, days: u64) -> usize {
    let is_it = |cause: &Cause| {
        matches!(
            (fault, cause),
            (Fault::Errors(..), Cause::ErrorRate(_))
                | (Fault::Calls(..), Cause::CallRate(_))
                | (Fault::Confidence(..), Cause::ConfidenceDrop(_))
        )
    };
    (0..days).filter(|seed| last_day_of(life, Some(fault), *seed).iter().any(is_it)).count()
}

#[test]
fn healthy_days_raise_no_alerts() {
    HEALTHY.iter().for_each(|(name, life)| assert_eq!(false_alarms(*life, 40), 0, "{name}"));
}

#[test]
fn faults_are_found_and_named() {
    FAULTS.iter().for_each(|fault| assert!(days_found(STEADY, *fault, 20) >= 18, "{fault:?}"));
}

#[test]
#[ignore = "prints the figures in docs/monitoring.md"]
fn measure() {
    let alarms = HEALTHY.map(|(name, life)| (name, false_alarms(life, 500)));
    println!("false alarms in 500 days: {alarms:?}");
    assert!(alarms.iter().all(|(_, alarms)| *alarms <= 2));
    for fault in FAULTS {
        let found = HEALTHY[..4].iter().map(|(name, life)| (name, days_found(*life, fault, 100)));
        println!("{fault:?}, in 100 days: {:?}", Vec::from_iter(found));
    }
}

#[test]
fn an_earlier_outage_does_not_hide_this_one() {
    let mut rates = Rates::default();
    for day in 0..=30 {
        let errors = if day == 20 {
            95
        } else if day == 30 {
            40
        } else {
            2
        };
        let tally = Tally { decisions: 100, errors, ..Tally::default() };
        rates.add(Some(hour(day * 24)), hour(0), tally, day == 30);
    }
    assert!(matches!(Vec::from_iter(rates.alerts())[..], [Cause::ErrorRate(_)]));
}

/// Twenty runs a day of ten decisions, each run with the value that `choose` gives for its day.
fn versions(days: i64, mut choose: impl FnMut(i64) -> String) -> Versions {
    let (mut versions, mut room) = (Versions::default(), 1 << 16);
    for run in 0..days * 20 {
        let (value, time) = (choose(run / 20).into(), hour(run / 20 * 24 + run % 20));
        let example = Example { run_id: "r".into(), id: "d".into(), time };
        for order in (run as u64 * 10..).take(10) {
            let used = Use { example: &example, order, is_subject: run / 20 == days - 1 };
            versions.add(&value, &used, &mut room);
        }
    }
    versions
}

#[test]
fn two_models_side_by_side_are_no_change() {
    let mut dice = StdRng::seed_from_u64(1);
    for days in (1..=10).cycle().take(300) {
        let choose = |_| if dice.random_bool(0.5) { "small" } else { "large" }.to_string();
        assert!(versions(days, choose).change(Chosen::Once).is_none(), "{days}");
    }
}

#[test]
fn a_model_that_replaces_or_joins_another_is_a_change_once() {
    let replaced = |days| versions(days, |day| format!("m{}", day.min(9) / 9)).change(Chosen::Once);
    assert!(replaced(10).is_some_and(|change| !change.side_by_side));
    assert!(replaced(11).is_none());
    let mut turn = 0;
    let canary = |day| {
        turn += 1;
        if day == 9 && turn % 10 == 5 { "new" } else { "old" }.to_string()
    };
    assert!(versions(10, canary).change(Chosen::Once).is_some_and(|change| change.side_by_side));
}

#[test]
fn what_is_new_every_day_is_no_news() {
    let daily = versions(10, |day| format!("template of day {day}"));
    assert!(daily.change(Chosen::Once).is_none() && daily.new_tools().is_empty());
    assert!(daily.redefinition().is_some());
    assert!(versions(2, |day| format!("tool-{day}")).new_tools().is_empty());
    assert_eq!(versions(10, |day| format!("tool-{}", day / 9)).new_tools().len(), 1);
}
