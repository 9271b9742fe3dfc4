use std::ops::ControlFlow;

use agentaudit::error::Result;
use agentaudit::evidence::RunSummary;
use agentaudit::investigate::Inquiry;
use agentaudit::json::Json;
use agentaudit::object;
use agentaudit::time;

use crate::cli::filter::FilterArgs;
use crate::cli::text::count;
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::{Settings, Status, Ui};

const TABLE_ROWS: usize = 40;
const PROMPTS_AT_ONCE: usize = 4096;
const JSON_PROMPT_BYTES: usize = 200;

/// List the runs, newest first
///
/// With filters, lists the runs that have a record that passes them all.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit runs
  agentaudit runs --since 2h
  agentaudit runs --tool sql --errors
  agentaudit runs --since 2026-11-14 --until 2026-11-16 --json")]
pub struct Args {
    /// List at most this many [default: 40, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,

    /// Print a line of JSON for each run
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let inquiry = Inquiry::new(settings.evidence()?);
    let mut page = Page::new(ui, &inquiry, settings, false);
    let filter = match args.filter.resolve(&mut page, "runs")? {
        Ok(filter) => filter,
        Err(status) => return Ok(status),
    };
    let mut spinner = Some(page.ui.spinner("Reading the store"));
    let limit = args.limit.unwrap_or(if args.json { usize::MAX } else { TABLE_ROWS });
    let matching = inquiry.list_runs(&filter, limit, |runs| {
        spinner = None;
        match args.json {
            true => print_json(runs, &inquiry, page.ui)?,
            false => page.runs(runs, &inquiry.short_run_ids(runs)?)?,
        }
        Ok(if page.ui.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    drop(spinner);

    if !args.json && matching == 0 {
        let is_empty = inquiry.last_run()?.is_none();
        page.ui.say(if is_empty { "The store holds no runs." } else { "No run matches." });
    } else if !args.json {
        if matching > limit {
            let older = count((matching - limit) as u64, "older run");
            page.note(format!("… and {older}; --limit shows more"))?;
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
