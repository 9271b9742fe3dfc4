use std::io::Write;

use agentaudit::error::Result;
use agentaudit::investigate::Inquiry;
use agentaudit::stats::{Day, Sealing, Stats};
use agentaudit::time::{self, Time};
use chrono::{NaiveDate, Utc};
use serde_json::json;

use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::{Settings, Status, Ui, prometheus};

/// Show how much the store holds, how fast it grows, and what each agent used
///
/// Gives the records and their bytes, what deduplication and compression save, each day's growth,
/// tokens, errors and redactions by agent, how long events wait to be committed, and the age of the
/// last seal.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit stats
  agentaudit stats --since 7d --json
  agentaudit stats --format prometheus > agentaudit.prom")]
pub struct Args {
    /// Only what was recorded from this UTC day on: a date, or an age such as 7d
    #[arg(long, value_name = "TIME", value_parser = time::parse_argument)]
    since: Option<Time>,

    /// Show every day and every agent
    #[arg(long)]
    full: bool,

    /// How to print the figures
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Prometheus,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let inquiry = Inquiry::new(settings.evidence()?);
    let spinner = ui.spinner("Reading the store");
    let stats = Stats::gather(&inquiry, args.since.map_or(NaiveDate::MIN, |it| it.date_naive()))?;
    drop(spinner);
    let now = Utc::now();
    match if args.json { Format::Json } else { args.format } {
        Format::Text => Page::new(ui, &inquiry, settings, args.full).stats(&stats, now)?,
        Format::Json => ui.json(&to_json(&stats, &inquiry, now))?,
        Format::Prometheus => write!(ui, "{}", prometheus::of(&stats, inquiry.integrity(), now))?,
    }
    conclude(&inquiry, settings, ui)
}

fn to_json(stats: &Stats, inquiry: &Inquiry, now: Time) -> serde_json::Value {
    let (sizes, mut bytes) = (&stats.sizes, json!(stats.sizes));
    bytes["logged"] = sizes.logged().into();
    bytes["stored"] = sizes.stored().into();
    bytes["logged_per_decision"] = stats.per_decision(sizes.logged()).into();
    bytes["stored_per_decision"] = stats.per_decision(sizes.stored()).into();
    bytes["saved_by_deduplication"] = sizes.saved_by_deduplication().into();
    bytes["saved_by_compression"] = sizes.saved_by_compression().into();
    let day = |(date, Day { records, sizes }): (&NaiveDate, &Day)| {
        let (logged, stored) = (sizes.logged(), sizes.stored());
        json!({ "day": date, "records": records, "logged_bytes": logged, "stored_bytes": stored })
    };
    let store = |sealing: &Sealing| {
        let mut fields = json!(sealing);
        let age = sealing.last_seal.map(|time| (now - time).num_seconds().max(0));
        fields["last_seal_age_seconds"] = age.into();
        fields
    };
    json!({
        "records": stats.records(),
        "decisions": stats.decisions(),
        "kinds": stats.kinds,
        "repeats": stats.repeats,
        "segments": stats.segments,
        "expired_segments": stats.expired_segments,
        "integrity": inquiry.integrity(),
        "bytes": bytes,
        "days": Vec::from_iter(stats.days.iter().map(day)),
        "agents": stats.agents,
        "commit_wait": stats.waits,
        "stores": Vec::from_iter(stats.stores.iter().map(store)),
    })
}
