use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};

use agentaudit::error::{Error, IoContext, Result};
use agentaudit::upkeep::Upkeep;
use agentaudit::upkeep::erase::Erasure;
use agentaudit::upkeep::matches::Touched;
use agentaudit::upkeep::target::Target;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use crate::cli::text::{count, safe, shell_word};
use crate::cli::{Settings, Status, Ui, archives, upkeep};

const PREVIEWED: usize = 20;

/// Erase a run, a piece of content, or everything that holds some text
///
/// An erased record leaves a tombstone with its hash, so every earlier seal and anchor still holds.
/// The erasure is itself recorded, with its reason. It cannot be undone. It reaches the store's
/// archives, or names the objects that it could not, but it does not reach your backups.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit erase --matching customer@example.com --reason \"privacy request 17\"
  agentaudit erase --run nightly-42 --reason \"recorded by mistake\" --yes
  agentaudit erase --content sha256:2cf24dba… --reason \"leaked contract\" --dry-run")]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,

    /// Why, for the record
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    reason: String,

    /// Do not ask for confirmation
    #[arg(long)]
    yes: bool,

    /// Show the preview, and change nothing
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,

    /// Print what was erased as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct TargetArgs {
    /// Every record of the run with exactly this id, and the content that no other run cites
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    run: Option<String>,

    /// This content, wherever it is cited; the records stay
    #[arg(long, value_name = "sha256:HEX")]
    content: Option<String>,

    /// Every record and every piece of content that holds this text, in any case
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    matching: Option<String>,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let (mut store, redactor) = settings.upkeep()?;
    let target = target(&args.target, &store)?;
    let _alone = store.exclude_others()?;
    if !args.dry_run {
        // Bytes beyond `head` become content first, so that they are searched too.
        drop(store.writer.lock()?);
    }
    let erasure =
        upkeep::while_planning(ui, || store.plan_erasure(&target, &redactor.text(&args.reason)))?;
    let has_work = !erasure.plan.steps.is_empty();
    if !args.json {
        preview(&erasure, ui)?;
    }
    if has_work && !args.dry_run {
        if !args.yes {
            confirm(ui)?;
        }
        upkeep::apply(&mut store, &erasure.plan, ui)?;
    }
    let archived = archives::update(&mut store, None, &erasure.plan, (args.dry_run, None), ui)?;
    let obstacles = [&erasure.plan.obstacles[..], &archived.obstacles].concat();
    if args.json {
        let mut json = as_json(&erasure, args.dry_run);
        json["archived"] = archives::as_json(&archived);
        json["remnants"] = json!(archived.remnants);
        json["findings"] = json!(obstacles);
        ui.json(&json)?;
    } else if has_work {
        writeln!(
            ui,
            "{} {}.",
            if args.dry_run { "Would erase" } else { "Erased" },
            totals(&erasure)
        )?;
    } else if obstacles.is_empty() {
        writeln!(ui, "Nothing to erase.")?;
    }
    for line in archives::lines(&archived, args.dry_run).iter().filter(|_| !args.json) {
        writeln!(ui, "{line}")?;
    }
    let consequence = "nothing was erased from the segments named above";
    let status = upkeep::conclude(&store, &obstacles, consequence, ui)?;
    // A version from before any earlier removal may hold this text too.
    archives::conclude(archived, |_| true, status, ui)
}

fn target(args: &TargetArgs, store: &Upkeep) -> Result<Target> {
    match (&args.run, &args.content, &args.matching) {
        (Some(run), ..) => store.run_to_erase(run),
        (_, Some(hash), _) => store.content_to_erase(hash.trim_start_matches("sha256:")),
        (.., text) => Target::matching(text.as_deref().unwrap_or_default()),
    }
}

fn preview(erasure: &Erasure, ui: &mut Ui) -> Result<()> {
    for Touched { seq, kind, run_id, id, whole, content, .. } in
        erasure.touched.iter().take(PREVIEWED)
    {
        let what = if *whole {
            "the whole record".into()
        } else {
            count(content.len() as u64, "content item")
        };
        let run =
            if run_id.is_empty() { String::new() } else { format!(" of run {}", safe(run_id)) };
        writeln!(ui, "record {seq}, {} {}{run}: {what}", kind.name(), safe(id))?;
    }
    if let Some(more @ 1..) = erasure.touched.len().checked_sub(PREVIEWED) {
        writeln!(ui, "and {more} more; --json lists them all")?;
    }
    for (hash, run) in &erasure.shared {
        writeln!(
            ui,
            "Stays: sha256:{hash:.16}, which run {} cites too (--content erases it)",
            safe(run)
        )?;
    }
    for run in &erasure.sub_runs {
        writeln!(ui, "Stays: a sub-agent's run (--run {} erases it)", shell_word(run))?;
    }
    for seq in &erasure.unerasable {
        writeln!(
            ui,
            "Stays: record {seq}, which holds the text but accounts for the store itself"
        )?;
    }
    Ok(ui.flush()?)
}

fn totals(erasure: &Erasure) -> String {
    let records = erasure.touched.iter().filter(|record| record.whole).count();
    let content = BTreeSet::from_iter(erasure.touched.iter().flat_map(|record| &record.content))
        .len()
        - erasure.shared.len();
    let segments = count(erasure.plan.steps.len() as u64, "segment");
    format!(
        "{} and {} from {segments}",
        count(records as u64, "record"),
        count(content as u64, "content item")
    )
}

fn confirm(ui: &Ui) -> Result<()> {
    let mut answer = String::new();
    if io::stdin().is_terminal() {
        ui.say("This cannot be undone. Type yes to erase:");
        io::stdin().read_line(&mut answer).cannot("read", "the answer")?;
    }
    match answer.trim().eq_ignore_ascii_case("yes") {
        true => Ok(()),
        false => Err(Error::new("nothing was erased, as it was not confirmed")
            .hint("give --yes to erase without being asked")),
    }
}

fn as_json(erasure: &Erasure, dry_run: bool) -> serde_json::Value {
    let record = |Touched { seq, run_id, id, whole, content, .. }: &Touched| json!({ "seq": seq, "run_id": run_id, "id": id, "whole": whole, "content": content });
    json!({
        "dry_run": dry_run,
        "records": Vec::from_iter(erasure.touched.iter().map(record)),
        "shared": Vec::from_iter(erasure.shared.iter().map(|(hash, run)| json!({ "sha256": hash, "run_id": run }))),
        "sub_runs": erasure.sub_runs,
        "unerasable": erasure.unerasable,
    })
}
