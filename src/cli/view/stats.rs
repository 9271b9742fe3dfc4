//! The figures of `stats`.

use agentaudit::error::Result;
use agentaudit::stats::agents::AgentUsage;
use agentaudit::stats::waits::Waits;
use agentaudit::stats::{Sealing, Stats};
use agentaudit::time::Time;
use chrono::TimeDelta;

use super::integrity;
use super::line::{Line, blank, joined, plain, styled};
use super::page::Page;
use super::phrase::{duration, moment, size};
use super::table::{agent_name, number};
use crate::cli::text::count;
use crate::cli::ui::{DOUBTFUL, FAINT, NAME};

const CHART_DAYS: usize = 14;
const MAX_BAR: usize = 40;
/// What a row of the chart takes beside its bar and its number of records.
const CHART_MARGIN: usize = 25;

impl Page<'_> {
    pub fn stats(&mut self, stats: &Stats, now: Time) -> Result<()> {
        let mut kinds = Vec::from_iter(&stats.kinds);
        kinds.sort_by_key(|(_, records)| std::cmp::Reverse(**records));
        let kinds =
            kinds.iter().map(|(kind, records)| number(**records) + plain(format!(" {kind}")));
        let total =
            number(stats.records()) + plain(format!(" in {}", count(stats.segments, "segment")));
        let aside =
            |number, noun| if number > 0 { plain(count(number, noun)) } else { Line::default() };
        let asides = [
            aside(stats.repeats, "exact repeat"),
            aside(stats.expired_segments, "expired segment"),
        ];
        let records = joined(": ", [total, joined(", ", kinds)]);
        self.labelled("Records", joined("; ", [records].into_iter().chain(asides)))?;
        self.labelled("Integrity", integrity::verdict(self.inquiry.integrity()))?;
        self.sizes(stats)?;
        let unknown = || styled(FAINT, "unknown: no live event states its own time");
        self.labelled("Wait", stats.waits.as_ref().map_or_else(unknown, waits))?;
        // In a fleet, the store that has gone longest without one is the one to see to.
        if let Some(worst) =
            stats.stores.iter().min_by_key(|it| (it.records_since_seal == 0, it.last_seal))
        {
            let which = format!(
                " (the worst of {}: {})",
                count(stats.stores.len() as u64, "store"),
                worst.store.display()
            );
            let which = if stats.stores.len() > 1 { styled(FAINT, which) } else { Line::default() };
            self.labelled("Last seal", last_seal(worst, now) + which)?;
        }
        self.growth(stats)?;
        self.usage(&stats.agents)
    }

    fn sizes(&mut self, stats: &Stats) -> Result<()> {
        let sizes = &stats.sizes;
        let (stored, logged) = (sizes.stored(), sizes.logged());
        self.labelled(
            "Stored",
            plain(format!(
                "{}: records {}, content {}, index and seals {}",
                size(stored),
                size(sizes.records_stored),
                size(sizes.content_stored),
                size(sizes.index_and_seals),
            )),
        )?;
        let saved = |bytes: u64| {
            format!("{} ({:.0}%)", size(bytes), 100.0 * bytes as f64 / logged.max(1) as f64)
        };
        self.labelled(
            "Logged",
            plain(format!(
                "{}, of which deduplication saves {} and compression {}",
                size(logged),
                saved(sizes.saved_by_deduplication()),
                saved(sizes.saved_by_compression()),
            )),
        )?;
        let each = stats.per_decision(stored).zip(stats.per_decision(logged));
        let each = each.map(|(stored, logged)| {
            format!("{} stored for each, {} logged", size(stored), size(logged))
        });
        self.labelled("Decisions", plain(each.unwrap_or_default()))
    }

    fn growth(&mut self, stats: &Stats) -> Result<()> {
        let Some(((first, _), (last, _))) =
            stats.days.first_key_value().zip(stats.days.last_key_value())
        else {
            return Ok(());
        };
        let dates = Vec::from_iter(first.iter_days().take_while(|date| date <= last));
        let (earlier, shown) = dates.split_at(dates.len().saturating_sub(self.limit(CHART_DAYS)));
        let days = Vec::from_iter(
            shown.iter().map(|date| (date, stats.days.get(date).copied().unwrap_or_default())),
        );
        let bytes = || days.iter().map(|(_, day)| day.sizes.stored());
        let mean = size(bytes().sum::<u64>() / days.len() as u64);
        self.heading("Growth", plain(format!("by the UTC day of recording; {mean} a day")))?;
        if !earlier.is_empty() {
            self.note(format!("… {} (see --full)", count(earlier.len() as u64, "earlier day")))?;
        }
        let records = |records| plain(count(records, "record"));
        let column = days.iter().map(|(_, day)| records(day.records).width()).max().unwrap_or(0);
        let (room, most) =
            (self.room(CHART_MARGIN + column).min(MAX_BAR), bytes().max().unwrap_or(0));
        for (date, day) in &days {
            let (stored, records) = (day.sizes.stored(), records(day.records));
            self.put(
                styled(FAINT, format!("{date}  "))
                    + styled(NAME, bar(stored, most, room)).padded(room)
                    + plain(format!("{:>10}", size(stored)))
                    + blank(2 + column - records.width())
                    + records,
            )?;
        }
        Ok(())
    }

    fn usage(&mut self, agents: &[AgentUsage]) -> Result<()> {
        if agents.is_empty() {
            return Ok(());
        }
        let row = |AgentUsage { agent, usage: it }: &AgentUsage| {
            let figures = [
                it.records,
                it.decisions,
                it.errors,
                it.redactions,
                it.input_tokens,
                it.output_tokens,
            ];
            [agent_name(agent)].into_iter().chain(figures.map(number)).collect()
        };
        let titles =
            ["AGENT", "RECORDS", "DECISIONS", "ERRORS", "REDACTIONS", "TOKENS IN", "TOKENS OUT"];
        self.put(Line::default())?;
        self.agent_table(&titles, self.first_agents(agents).iter().map(row).collect(), agents.len())
    }
}

/// In eighths of a column, of which anything at all gets one.
fn bar(value: u64, most: u64, columns: usize) -> String {
    let eighths = (value as f64 / most.max(1) as f64 * columns as f64 * 8.0).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn waits(waits: &Waits) -> Line {
    let span = |seconds: f64| match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..60.0 => format!("{seconds:.1} s"),
        _ => duration(TimeDelta::seconds(seconds as i64)),
    };
    let ahead = match waits.ahead {
        0 => String::new(),
        events => format!("; {} dated later than that", count(events, "event")),
    };
    plain(format!(
        "median {}, 99% within {}, longest {} from an event to its commit",
        span(waits.median_seconds),
        span(waits.p99_seconds),
        span(waits.max_seconds),
    )) + styled(DOUBTFUL, ahead)
}

fn last_seal(sealing: &Sealing, now: Time) -> Line {
    let since = count(sealing.records_since_seal, "record");
    match sealing.last_seal {
        Some(time) => {
            plain(format!("{} ago, at {} UTC; {since} since", duration(now - time), moment(time)))
        }
        None => {
            styled(DOUBTFUL, "never") + plain("; `agentaudit seal` makes a checkpoint to anchor")
        }
    }
}
