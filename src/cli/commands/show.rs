use std::io::Write;

use agentaudit::error::{Error, Result};
use agentaudit::evidence::{Checked, Integrity};
use agentaudit::investigate::resolve::Target;
use agentaudit::investigate::{Inquiry, Loss};
use agentaudit::json::Json;
use agentaudit::object;

use crate::cli::text::{safe, shell_word};
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::view::unresolved::Asked;
use crate::cli::{Settings, Status, Ui};

/// Print one record, its proof, or a piece of content
///
/// Content goes to a pipe or file byte for byte. On a terminal its control characters are escaped.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit show runbook --run night-1115
  agentaudit show sha256:9f2c41d07a3e > runbook.md
  agentaudit show drop --proof > drop.tlog-proof

Exit status: 0 done, 1 altered evidence, 2 could not run, or the content is gone")]
pub struct Args {
    /// A record's id or hash, or sha256: and a content hash; any unique prefix will do
    #[arg(value_name = "ID|sha256:HEX")]
    id: String,

    /// The run that the record is in
    #[arg(long, value_name = "RUN")]
    run: Option<String>,

    /// Print the record's inclusion proof, in the C2SP tlog-proof format
    #[arg(long, conflicts_with = "json")]
    proof: bool,

    /// Print the record as it is stored, or content as a JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let spinner = ui.spinner("Reading the store");
    let inquiry = Inquiry::new(settings.evidence()?);
    let target = inquiry.resolve(&args.id, args.run.as_deref())?;
    drop(spinner);
    let mut page = Page::new(ui, &inquiry, settings, true);
    match target {
        Ok(Target::Record(run, position)) => record(&args, &run.records[position], &mut page)?,
        Ok(Target::Loose(loose)) => record(&args, &loose, &mut page)?,
        Ok(Target::Content(..)) if args.proof => {
            return Err(Error::new("content has no proof of its own")
                .hint("give the id of a record that cites it"));
        }
        Ok(Target::Content(sha256, holders)) => match inquiry.content(&sha256, &holders)? {
            Ok(bytes) => content(&args, &sha256, &bytes, page.ui)?,
            Err(loss) => {
                let verb = if matches!(loss, Loss::Expired(_)) {
                    ""
                } else if matches!(loss, Loss::Damaged | Loss::OutOfReach) {
                    " is"
                } else {
                    " was"
                };
                let holder = holders.last().map(|record| {
                    format!(
                        "show {} --run {}",
                        shell_word(record.id()),
                        shell_word(record.run_id())
                    )
                });
                let error =
                    Error::new(format!("the content sha256:{sha256}{verb} {loss}")).hint(format!(
                        "`{}` prints a record that cites it",
                        settings.suggest(&holder.unwrap_or_default())
                    ));
                return page.fail(error);
            }
        },
        Ok(Target::Run(run)) => {
            let run = shell_word(&run.id);
            let reconstruct = settings.suggest(&format!("reconstruct {run}"));
            return Err(
                Error::new(format!("{run} is a run")).hint(format!("`{reconstruct}` shows it"))
            );
        }
        Err(why) => {
            return page.unresolved(
                &Asked { command: "show", typed: &args.id, run: args.run.as_deref() },
                why,
            );
        }
    }
    conclude(&inquiry, settings, ui)
}

fn record(args: &Args, record: &Checked, page: &mut Page) -> Result<()> {
    if args.json {
        return page.ui.raw_json(record.line(), "\n");
    }
    if !args.proof {
        return page.record(record);
    }
    match page.inquiry.evidence().proof(record)? {
        Some(proof) => write_out(proof.to_string().as_bytes(), page.ui),
        None if page.inquiry.integrity() == Integrity::Altered => Ok(()),
        None => Err(Error::new("there is no proof, because the record's segment is damaged")
            .hint(format!("run `{}`", page.settings.suggest("verify")))),
    }
}

fn content(args: &Args, sha256: &str, bytes: &[u8], ui: &mut Ui) -> Result<()> {
    if !args.json {
        return write_out(bytes, ui);
    }
    let fields = object! { "sha256": sha256, "length": bytes.len(), "content": &*String::from_utf8_lossy(bytes) };
    ui.raw_json(&Json::from(fields).to_string(), "\n")
}

fn write_out(bytes: &[u8], ui: &mut Ui) -> Result<()> {
    if !ui.is_terminal() {
        return Ok(ui.write_all(bytes)?);
    }
    for line in String::from_utf8_lossy(bytes).lines() {
        writeln!(ui, "{}", Vec::from_iter(line.split('\t').map(safe)).join("\t"))?;
    }
    Ok(())
}
