use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use agentaudit::check::{self, Options, Report};
use agentaudit::config;
use agentaudit::error::Result;
use agentaudit::investigate::Inquiry;
use agentaudit::location::Location;
use agentaudit::verify::anchor::Anchor;
use chrono::{SubsecRound, TimeDelta, Utc};
use serde_json::json;

use crate::cli::filter::FilterArgs;
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::{Settings, Status, Ui};

/// Report what the last 24 hours leave unanswered, and alert on what has changed
///
/// For cron and CI: the status is 1 if there is an alert. Each agent is compared with its own five
/// weeks before. The alerts are for a changed tool schema, model or template, a tool never used
/// before, a jump in errors or calls, a drop in confidence, stale inputs, refused calls, citations
/// of what was never recorded, snapshots over 10 MB, and an overdue anchor.
///
/// With --since, --until or --run, it checks those records, whenever they were recorded.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit check
  agentaudit check --require 1,3,4 --agent dba
  agentaudit check --since 7d --json
  agentaudit check --quiet --anchor /mnt/anchors --max-age 2h")]
pub struct Args {
    /// Alert if a decision leaves one of these questions open, such as 1,3,4
    ///
    /// 1 agent and build, 2 what it saw, 3 what it tried, 4 policy, 5 authority, 6 human, 7 age of
    /// its inputs, 8 unaltered record; your own, from config.toml, follow from 9.
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    require: Option<Vec<usize>>,

    /// Alert on any input older than this, such as 15m [default: by each source's own rhythm]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    stale_after: Option<Duration>,

    /// Where the anchors are kept (repeatable) [default: go by the last `seal`]
    #[arg(long, value_name = "DIR|FILE|URL")]
    anchor: Vec<PathBuf>,

    /// Alert if a record has waited longer than this for an anchor [default: 25h]
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    max_age: Option<Duration>,

    /// Print nothing unless there is an alert
    #[arg(long, short)]
    quiet: bool,

    /// Show every agent, every alert and whole diffs
    #[arg(long)]
    full: bool,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let (inquiry, config) = (Inquiry::new(settings.evidence()?), &settings.config.check);
    let mut page = Page::new(ui, &inquiry, settings, args.full);
    let filter = match args.filter.resolve(&mut page, "check")? {
        Ok(filter) => filter,
        Err(status) => return Ok(status),
    };
    let anchors = anchors(&args.anchor, settings)?;
    let span = |age: Duration| TimeDelta::from_std(age).unwrap_or(TimeDelta::MAX);
    let options = Options {
        filter: &filter,
        now: Utc::now().trunc_subsecs(3),
        require: args.require.as_ref().unwrap_or(&config.require),
        questions: &settings.config.questions,
        stale_after: args.stale_after.or(config.stale_after).map(span),
        anchors: anchors.as_deref(),
        max_unanchored: args.max_age.or(config.max_age).map(span),
    };
    let spinner = page.ui.spinner("Reading the store");
    let report = check::check(&inquiry, &options)?;
    drop(spinner);
    match args.json {
        _ if args.quiet && report.alerts.is_empty() => {}
        true => print_json(&report, &mut page)?,
        false => page.check(&report, filter.is_set())?,
    }
    if report.records == 0 && filter.is_set() {
        page.ui.flush()?;
        page.ui.warn("no record of the period passes the filters, so none was checked");
        page.ui.hint(&format!(
            "`{}` lists the runs, with their agents and times",
            settings.suggest("runs")
        ));
    }
    let status = conclude(&inquiry, settings, ui)?;
    Ok(if report.alerts.is_empty() { status } else { Status::Finding })
}

/// `None` if neither flags nor the configuration name a place.
fn anchors(named: &[PathBuf], settings: &Settings) -> Result<Option<Vec<Anchor>>> {
    let configured = settings.config.check.anchors.iter();
    let places = match named {
        [] => configured.map(|path| config::resolve(&settings.config.folder, path)).collect(),
        named => named.to_vec(),
    };
    let anchors = places.iter().map(|path| Location::parse(path)?.anchors());
    Ok(Some(anchors.collect::<Result<Vec<_>>>()?.concat()).filter(|_| !places.is_empty()))
}

fn print_json(report: &Report, page: &mut Page) -> Result<()> {
    let mut alerts = Vec::new();
    for alert in &report.alerts {
        let (mut fields, told) = (json!(alert), page.tell(alert)?);
        fields["message"] = format!("{}. {}", told.title, told.evidence).into();
        fields["next"] = told.command.into();
        if let Some((before, after)) = told.texts {
            fields["diff"] = crate::cli::view::alerts::unified(&before, &after).into();
        }
        alerts.push(fields);
    }
    page.ui.json(&json!({
        "period": report.period,
        "records": report.records,
        "integrity": page.inquiry.integrity(),
        "agents": report.agents,
        "alerts": alerts,
    }))
}
