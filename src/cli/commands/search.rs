use std::io::Write;
use std::num::NonZeroU64;
use std::ops::ControlFlow;

use agentaudit::error::Result;
use agentaudit::format::hash::Hash;
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::search::{Hit, Part};
use agentaudit::pattern::Pattern;

use crate::cli::filter::FilterArgs;
use crate::cli::text::{count, shell_word};
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::view::phrase::run_flag;
use crate::cli::{Settings, Status, Ui};

/// A repeat that comes this many hits after the original may be shown again.
const REMEMBERED_HITS: usize = 400_000;

/// Find records by their text, tool, agent or time
///
/// Looks in the records and in their content, ignoring case, and lists what it finds in the order of
/// recording. With no text it lists every record that passes the filters.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit search 'drop table'
  agentaudit search 'drop table' --in action --since 12h
  agentaudit search --regex 'curl .*[|] *(ba)?sh' --tool bash
  agentaudit search --run last --errors --json

Exit status: 0 whether or not anything was found, 1 altered evidence, 2 could not run")]
pub struct Args {
    /// The text to find
    text: Option<String>,

    /// Take the text as a regular expression, which matches within a line
    #[arg(long, requires = "text")]
    regex: bool,

    /// Look only in this part of each record
    #[arg(long = "in", value_name = "PART", requires = "text")]
    within: Option<Part>,

    /// Stop after this many records
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,

    /// Print each record as it is stored, one to a line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let text = args.text.as_deref().filter(|text| !text.is_empty());
    let pattern = text.map(if args.regex { Pattern::regex } else { Pattern::text }).transpose()?;
    let inquiry = Inquiry::new(settings.evidence()?);
    let mut page = Page::new(ui, &inquiry, settings, false);
    let command = text.map_or("search".into(), |text| format!("search {}", shell_word(text)));
    let filter = match args.filter.resolve(&mut page, &command)? {
        Ok(filter) => filter,
        Err(status) => return Ok(status),
    };

    let mut spinner = Some(page.ui.spinner("Searching"));
    let (mut hits, mut latest, mut seen) = (0, None::<Hit>, foldhash::HashSet::default());
    inquiry.search(pattern.as_ref(), args.within, &filter, |hit| {
        if seen.len() == REMEMBERED_HITS {
            seen.clear();
        }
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
        None if !args.json => {
            page.ui.say("No record matches.");
            if text.is_some() {
                let trace = settings.suggest("trace --text SECRET");
                page.ui
                    .hint(&format!("a secret is stored as a placeholder; `{trace}` follows one"));
            }
        }
        Some(Hit { record, .. }) if page.ui.is_terminal() && !record.run_id().is_empty() => {
            let command =
                format!("reconstruct {} {}", shell_word(record.id()), run_flag(record.run_id()));
            page.next(&[(&format!("Found {}. To read the last", count(hits, "record")), command)])?;
        }
        _ => {}
    }
    conclude(&inquiry, settings, ui)
}
