use std::io::Write;
use std::path::{Path, PathBuf};

use agentaudit::bundle::Bundle;
use agentaudit::bundle::export::{Export, Exported};
use agentaudit::error::{Error, IoContext, Result};
use agentaudit::investigate::Inquiry;
use agentaudit::store::disk::folder_of;
use chrono::{SubsecRound, Utc};
use indicatif::DecimalBytes;

use crate::cli::text::{count, safe, shell_word};
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::view::unresolved::Asked;
use crate::cli::{Settings, Status, Ui};

const SUB_RUNS_NAMED: usize = 5;

/// Write one run's evidence to a file that can be verified and read anywhere
///
/// The bundle is a tar file with the run's records, the records that they cite, their content, a
/// proof for each record, and the seals. Nothing else of other runs is in it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit export night-1115 --output night-1115.tar
  agentaudit verify night-1115.tar --key recorder.pub
  agentaudit reconstruct last --store night-1115.tar --key recorder.pub

Exit status: 0 done, 1 altered evidence (nothing is written), 2 could not run")]
pub struct Args {
    /// The run: its id, any unique prefix of that, or `last`
    run: String,

    /// The file to write; one that exists is replaced only if it is a bundle, or empty
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,

    /// Leave out prompts, documents and results; their hashes stay, as do arguments and URIs
    #[arg(long)]
    no_content: bool,

    /// Print what was written as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let (output, folder) = (&args.output, folder_of(&args.output));
    check_replaceable(output)?;
    let spinner = ui.spinner("Exporting");
    let inquiry = Inquiry::new(settings.evidence()?);
    let run = match inquiry.resolve_run(&args.run)? {
        Ok(run) => run,
        Err(why) => {
            drop(spinner);
            let command = format!("export --output {}", shell_word(&output.to_string_lossy()));
            let asked = Asked { command: &command, typed: &args.run, run: None };
            return Page::new(ui, &inquiry, settings, true).unresolved(&asked, why);
        }
    };
    let owner_only = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let scratch = tempfile::Builder::new().permissions(owner_only).tempdir_in(folder);
    let scratch = scratch.cannot("write in", folder)?;
    let mut file = tempfile::NamedTempFile::new_in(&scratch).cannot("write in", folder)?;
    let export = Export {
        content: !args.no_content,
        signer: &settings.exporter()?,
        now: Utc::now().trunc_subsecs(0),
        scratch: scratch.path(),
    };
    let exported = export.write(&inquiry, run, &mut file)?;
    drop(spinner);
    let Some(exported) = exported else {
        ui.error(&Error::new(format!("{} was not written", output.display())));
        return conclude(&inquiry, settings, ui);
    };
    file.as_file().sync_all().cannot("write", output)?;
    let file = file.persist(output).map_err(|error| error.error).cannot("write", output)?;
    match args.json {
        true => ui.json(&exported)?,
        false => print(&args, &exported, file.metadata().cannot("read", output)?.len(), ui)?,
    }
    if inquiry.evidence().has_archive() {
        ui.warn(
            "an archive may lack the run's later records, so the bundle is not signed as complete",
        );
        ui.hint("export from the live store, which reads its archive too");
    }
    conclude(&inquiry, settings, ui)
}

/// A slip of the hand must not cost a log or a key.
fn check_replaceable(output: &Path) -> Result<()> {
    let is_replaceable = output.metadata().map_or(output != "-", |existing| {
        existing.is_file() && (existing.len() == 0 || Bundle::is_at(output))
    });
    is_replaceable.then_some(()).ok_or_else(|| {
        Error::new(format!("{} is neither a new file nor a bundle", output.display()))
            .hint("give --output the name of a new file, such as run.tar")
    })
}

fn print(args: &Args, exported: &Exported, size: u64, ui: &mut Ui) -> Result<()> {
    let file = shell_word(&args.output.to_string_lossy());
    let run = shell_word(&exported.run_id);
    let mut parts = vec![format!("{} of the run {run}", count(exported.run_records, "record"))];
    if exported.cited_records > 0 {
        parts.push(format!("{} of other runs", count(exported.cited_records, "cited record")));
    }
    if exported.erasures > 0 {
        parts.push(count(exported.erasures, "erasure"));
    }
    let content = match args.no_content {
        true => "no content".into(),
        false => count(exported.contents, "content item"),
    };
    writeln!(ui, "Wrote {file} ({}): {}, and {content}.", DecimalBytes(size), parts.join(", "))?;
    if !exported.sub_runs.is_empty() {
        let named = exported.sub_runs.iter().take(SUB_RUNS_NAMED).map(|run| shell_word(run));
        let more = if exported.sub_runs.len() > SUB_RUNS_NAMED { ", …" } else { "" };
        let named = Vec::from_iter(named).join(", ");
        writeln!(ui, "Sub-agents are runs of their own, and are not in it: {named}{more}")?;
    }
    let keys = safe(&exported.sealed_by.join(", ")).into_owned();
    writeln!(ui, "To check it: agentaudit verify {file} --key KEY")?;
    Ok(writeln!(ui, "KEY is the recorder's public key ({keys}). Send it by another way.")?)
}
