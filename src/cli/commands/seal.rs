use std::io::Write;
use std::path::PathBuf;

use agentaudit::error::Result;
use agentaudit::upkeep::anchors::{self, AnchorPlace};
use agentaudit::upkeep::seal::Sealed;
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
  agentaudit seal --anchor s3://audit-anchors/db-3 --anchor https://siem.example.com/collect
  agentaudit seal --acknowledge \"disk fault on db-3, see incident 112\"")]
pub struct Args {
    /// Also write the checkpoint to a folder or s3://BUCKET/PREFIX, or post it to https://… (repeatable)
    ///
    /// Nothing there is ever replaced. A bucket takes the usual AWS_ variables, and a webhook's
    /// Authorization header is $AGENTAUDIT_WEBHOOK_AUTHORIZATION. If one place fails, the others
    /// still get the checkpoint, and the exit status is 2.
    #[arg(long, value_name = "DIR|URL")]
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
    let places = args.anchor.iter().map(|given| AnchorPlace::parse(given));
    let places = places.collect::<Result<Vec<_>>>()?;
    let (mut upkeep, redactor) = settings.upkeep()?;
    if let Some(reason) = &args.acknowledge {
        let anchors = places.iter().map(AnchorPlace::kept).collect::<Result<Vec<_>>>()?.concat();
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
    let (mut kept, mut failures) = (Vec::new(), Vec::new());
    for place in &places {
        match place.keep(&checkpoint) {
            Ok(address) => kept.push(address),
            Err(error) => failures.push(error),
        }
    }
    if args.json {
        let mut json = anchors::as_json(&checkpoint);
        json["anchors"] = kept.into();
        ui.json(&json)?;
    } else {
        let extension =
            earlier.map(|earlier| upkeep.extension(&earlier, &checkpoint)).transpose()?;
        write!(ui, "{}", extension.as_deref().unwrap_or(checkpoint.note.as_str()))?;
    }
    if ui.is_attended() && places.is_empty() {
        ui.flush()?;
        ui.hint("keep this where the recorder cannot write, or use --anchor DIR; `verify --anchor` checks against it");
    }
    let status = conclude(&upkeep, &[], "", ui)?;
    let last = failures.pop();
    failures.iter().for_each(|error| ui.error(error));
    last.map_or(Ok(status), Err)
}
