use agentaudit::error::Result;
use agentaudit::evidence::RunSummary;
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::listing::overlaps;
use agentaudit::json::Json;
use agentaudit::object;
use agentaudit::time::{self, Time};

use crate::cli::text::count;
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::{Settings, Status, Ui};

const TABLE_ROWS: usize = 40;
const PROMPTS_AT_ONCE: usize = 4096;
const JSON_PROMPT_BYTES: usize = 200;

/// List the runs, newest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit runs
  agentaudit runs --since 2h
  agentaudit runs --since 2026-11-14 --until 2026-11-16 --json")]
pub struct Args {
    /// Only runs that went on after this: RFC 3339, a date, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = time::parse_argument)]
    since: Option<Time>,

    /// Only runs that had begun by this time
    #[arg(long, value_name = "TIME", value_parser = time::parse_argument)]
    until: Option<Time>,

    /// List at most this many [default: 40, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,

    /// Print a line of JSON for each run
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let spinner = ui.spinner("Reading the store");
    let inquiry = Inquiry::new(settings.evidence()?);
    let all = inquiry.runs()?;
    drop(spinner);
    let in_period = Vec::from_iter(all.iter().filter(|run| overlaps(run, args.since, args.until)));
    let limit = args.limit.unwrap_or(if args.json { usize::MAX } else { TABLE_ROWS });
    let runs = Vec::from_iter(in_period.iter().take(limit).map(|&run| run.clone()));

    if args.json {
        print_json(&runs, &inquiry, ui)?;
    } else if in_period.is_empty() {
        ui.say(if all.is_empty() {
            "The store holds no runs."
        } else {
            "No run has an event in that period."
        });
    } else {
        let mut page = Page::new(ui, &inquiry, settings, false);
        page.runs(&runs, &inquiry.short_run_ids(&all, &runs)?)?;
        if let older @ 1.. = in_period.len() - runs.len() {
            page.note(format!("… and {}; --limit shows more", count(older as u64, "older run")))?;
        }
        if page.ui.is_terminal() {
            page.next(&[("Read one", "reconstruct RUN".into())])?;
        }
    }
    conclude(&inquiry, settings, ui)
}

fn print_json(runs: &[RunSummary], inquiry: &Inquiry, ui: &mut Ui) -> Result<()> {
    for runs in runs.chunks(PROMPTS_AT_ONCE) {
        for (run, prompt) in runs.iter().zip(inquiry.prompts(runs)?) {
            let run = run.clone();
            let line = object! {
                "run_id": run.run_id, "parent_run_id": run.parent_run_id,
                "agent": run.agent, "model": run.model, "imported": run.imported,
                "first": run.first.map(time::rfc3339), "last": run.last.map(time::rfc3339),
                "recorded": time::rfc3339(run.recorded),
                "records": run.records, "calls": run.calls, "errors": run.errors,
                "prompt_id": run.prompt_id,
                "prompt": prompt.text().map(|text| &text[..text.floor_char_boundary(JSON_PROMPT_BYTES)]),
            };
            ui.raw_json(&Json::from(line).to_string(), "\n")?;
        }
        if ui.is_closed() {
            break;
        }
    }
    Ok(())
}
