use std::io::Write;
use std::num::NonZeroU64;
use std::ops::ControlFlow;

use agentaudit::error::Result;
use agentaudit::format::hash::Hash;
use agentaudit::format::record::Kind;
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::resolve::Unresolved;
use agentaudit::investigate::search::{Hit, Search};

use crate::cli::text::{count, shell_word};
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::view::unresolved::Asked;
use crate::cli::{Settings, Status, Ui};

/// Find records by their text, kind or run
///
/// Looks in the records and in their content, ignoring case, and lists what it finds in the order of
/// recording. With no filter it lists every record.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit search 'drop table'
  agentaudit search 'drop table' --kind decision
  agentaudit search --run last --kind context --json

Exit status: 0 whether or not anything was found, 1 altered evidence, 2 could not run")]
pub struct Args {
    /// The text to find
    text: Option<String>,

    /// Only records of this kind (repeatable)
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    kind: Vec<Kind>,

    /// Only this run
    #[arg(long, value_name = "RUN")]
    run: Option<String>,

    /// Stop after this many records
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,

    /// Print each record as it is stored, one to a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let search = Search::new(args.text.as_deref(), args.kind)?;
    let mut spinner = Some(ui.spinner("Searching"));
    let inquiry = Inquiry::new(settings.evidence()?);
    let mut page = Page::new(ui, &inquiry, settings, false);
    let run_id = match args.run.as_deref().map(|run| inquiry.resolve_run(run)).transpose()? {
        Some(Err(why)) => {
            drop(spinner);
            let asked = Asked {
                command: "search",
                typed: args.text.as_deref().unwrap_or_default(),
                run: args.run.as_deref(),
            };
            return page.unresolved(&asked, Unresolved::Scope(why.into()));
        }
        run => run.and_then(Result::ok).map(|run| run.id),
    };

    let (mut hits, mut latest, mut seen) = (0, None::<Hit>, foldhash::HashSet::default());
    inquiry.search(&search, run_id.as_deref(), |hit| {
        spinner = None;
        if args.json {
            page.ui.raw_json(hit.record.line(), "\n")?;
        } else if seen.insert(Hash::of(hit.record.body())) {
            page.hit(
                &hit,
                latest.as_ref().is_none_or(|latest| latest.record.run_id() != hit.record.run_id()),
            )?;
            if page.ui.is_terminal() {
                page.ui.flush()?;
            }
            latest = Some(hit);
        } else {
            return Ok(ControlFlow::Continue(()));
        }
        hits += 1;
        let done = page.ui.is_closed() || args.limit.is_some_and(|limit| hits == limit.get());
        Ok(if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    drop(spinner);

    match latest {
        None if !args.json => page.ui.say("No record matches."),
        Some(Hit { record, .. }) if page.ui.is_terminal() && !record.run_id().is_empty() => {
            let command = format!(
                "reconstruct {} --run {}",
                shell_word(record.id()),
                shell_word(record.run_id())
            );
            page.next(&[(&format!("Found {}. To read the last", count(hits, "record")), command)])?;
        }
        _ => {}
    }
    conclude(&inquiry, settings, ui)
}
