use std::io::Write;
use std::path::PathBuf;

use agentaudit::error::Result;
use agentaudit::upkeep::seal::{self, Sealed};
use agentaudit::verify::anchor::Anchor;
use clap::builder::NonEmptyStringValueParser;

use crate::cli::text::count;
use crate::cli::upkeep::conclude;
use crate::cli::{Settings, Status, Ui, verdict};

/// Check what is new since the last seal, then keep and print a signed checkpoint
///
/// A checkpoint kept where the recorder cannot write is an anchor: with it, `verify` exposes a
/// rollback, and even a rewrite by someone who holds the key.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit seal > checkpoint.txt
  agentaudit seal --anchor /mnt/anchors
  agentaudit seal --acknowledge \"disk fault on db-3, see incident 112\"")]
pub struct Args {
    /// Also write the checkpoint to a new file in this folder (repeatable)
    #[arg(long, value_name = "DIR")]
    anchor: Vec<PathBuf>,

    /// First put all present damage on the record, so that `verify` lists it but no longer fails
    #[arg(long, value_name = "REASON", value_parser = NonEmptyStringValueParser::new())]
    acknowledge: Option<String>,

    /// Print, before the checkpoint, the proof that it extends the earlier one in this file
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    extends: Option<PathBuf>,

    /// Print the checkpoint as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let earlier = args.extends.as_deref().map(Anchor::read).transpose()?;
    let (mut upkeep, redactor) = settings.upkeep()?;
    if let Some(reason) = &args.acknowledge {
        let folders = args.anchor.iter().filter(|folder| folder.exists());
        let anchors =
            folders.map(|folder| Anchor::read_all(folder)).collect::<Result<Vec<_>>>()?.concat();
        let damage = upkeep
            .acknowledge(&redactor.text(reason), (!anchors.is_empty()).then_some(&anchors))?;
        damage.iter().for_each(|finding| ui.say(&verdict::describe_plainly(finding)));
        ui.say(&format!("Acknowledged {}.", count(damage.len() as u64, "finding")));
    }
    let bar = ui.progress(None, "{spinner} Checking {human_pos} records");
    let sealed = upkeep.seal(&|records| bar.inc(records));
    bar.finish_and_clear();
    let checkpoint = match sealed? {
        Sealed::Checkpoint(checkpoint) => checkpoint,
        Sealed::Refused(findings) => {
            if args.json {
                ui.json(&serde_json::json!({ "findings": findings }))?;
            }
            return conclude(&upkeep, &findings, "the log is damaged, so it was not sealed", ui);
        }
    };
    let anchors = args
        .anchor
        .iter()
        .map(|folder| seal::anchor(&checkpoint, folder))
        .collect::<Result<Vec<_>>>()?;
    if args.json {
        ui.json(&serde_json::json!({
            "origin": checkpoint.origin.to_string(),
            "size": checkpoint.size,
            "root": checkpoint.root,
            "checkpoint": checkpoint.note.as_str(),
            "anchors": Vec::from_iter(anchors.iter().map(|path| path.to_string_lossy())),
        }))?;
    } else {
        let extension =
            earlier.map(|earlier| upkeep.extension(&earlier, &checkpoint)).transpose()?;
        write!(ui, "{}", extension.as_deref().unwrap_or(checkpoint.note.as_str()))?;
    }
    if ui.is_attended() && anchors.is_empty() {
        ui.flush()?;
        ui.hint("keep this where the recorder cannot write, or use --anchor DIR; `verify --anchor` checks against it");
    }
    conclude(&upkeep, &[], "", ui)
}
