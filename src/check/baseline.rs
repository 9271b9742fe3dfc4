//! Whether a day stands out from an agent's earlier days.
//!
//! Agents are far noisier than coin tosses: errors come in bursts and Mondays are not Sundays. So
//! the spread is measured between the days themselves, and sampling error is only added to it.

/// In standard deviations. It is high because the tails are heavy and `check` runs often.
const DEVIATIONS: f64 = 4.5;
/// How many days' weight the assumed spread has against the measured one.
const PRIOR_DAYS: f64 = 2.0;
/// One day in this many may be set aside as an incident, which is too few to lose a weekly peak.
const DAYS_PER_INCIDENT: usize = 15;

/// One day's measure, on a scale on which higher is worse and noise is about the same everywhere.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub value: f64,
    /// What sampling alone adds.
    pub variance: f64,
}

impl Sample {
    /// The least that it can be taken to show.
    pub fn at_least(self) -> f64 {
        self.value - 2.0 * self.variance.sqrt()
    }
}

pub struct Rule {
    /// The spread between days that is assumed until they show their own.
    pub spread: f64,
    /// An alert has to be this far past the worst earlier day.
    pub near: f64,
    /// This far past it, there is an alert however wide the spread.
    pub far: f64,
}

pub struct Norm {
    pub usual: f64,
    pub limit: f64,
}

impl Rule {
    /// For a sample with this variance. `days` is not empty.
    pub fn norm(&self, mut days: Vec<Sample>, variance: f64) -> Norm {
        days.sort_by(|a, b| a.at_least().total_cmp(&b.at_least()));
        // Last week's outage must not hide today's.
        let is_incident = |kept: &usize| {
            days[*kept].value > self.norm_of_all(&days[..*kept], days[*kept].variance).limit
        };
        let kept = (days.len() - days.len() / DAYS_PER_INCIDENT..days.len()).find(is_incident);
        self.norm_of_all(&days[..kept.unwrap_or(days.len())], variance)
    }

    fn norm_of_all(&self, days: &[Sample], variance: f64) -> Norm {
        let mut by_value = days.to_vec();
        by_value.sort_by(|a, b| a.value.total_cmp(&b.value));
        let (median, count) = (by_value[days.len() / 2], days.len() as f64);
        // Quiet weekends say nothing of how high a day can go, so only the upper half is measured.
        let upper = &by_value[days.len() / 2 + 1..];
        let excess = upper.iter().map(|day| (day.value - median.value).powi(2) - day.variance);
        let between_days = (PRIOR_DAYS * self.spread.powi(2) + excess.sum::<f64>().max(0.0))
            / (PRIOR_DAYS + upper.len() as f64);
        let of_median = (between_days + median.variance) / count;
        let by_spread = median.value + DEVIATIONS * (between_days + variance + of_median).sqrt();
        let worst = days.iter().map(|day| day.at_least()).fold(median.value, f64::max);
        let far = worst + self.far + 2.0 * variance.sqrt();
        Norm { usual: median.value, limit: by_spread.min(far).max(worst + self.near) }
    }
}
