use std::ffi::OsString;
use std::num::NonZeroU64;

use agentaudit::error::{Error, Result};
use agentaudit::evidence::Integrity;
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::decision::Decision;
use agentaudit::json::Json;
use agentaudit::object;
use agentaudit::redact::{Masking, Redactor};
use agentaudit::replay::{Replay, Scene};
use clap::ValueHint;

use crate::cli::subject::run_or_decision;
use crate::cli::text::shell_word;
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::view::phrase::reconstruct_run;
use crate::cli::view::unresolved::Asked;
use crate::cli::{Settings, Status, Ui};

/// Give a command what an agent saw, and check whether it decides the same
///
/// The command gets {"prompt", "state", "window"} as JSON on its standard input, and prints a
/// decision such as {"action": {"tool": "sql", "args": {…}}}. The recorded action is never run.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit replay drop -- ./decide.py
  agentaudit replay drop --times 20 -- ./decide.py
  agentaudit replay drop --times 20 --without runbook -- ./decide.py

Exit status: 0 the same each time, 1 different or altered, 2 could not run")]
pub struct Args {
    /// A decision, or any unique prefix of one
    #[arg(value_name = "DECISION")]
    id: String,

    /// The run that the decision is in
    #[arg(long, value_name = "RUN")]
    run: Option<String>,

    /// Run the command this many times, and count how often the decision repeats
    #[arg(long, value_name = "N", default_value = "1")]
    times: NonZeroU64,

    /// Leave out this item of the window, by its id or URI; or prompt, template or state (repeatable)
    #[arg(long, value_name = "ID")]
    without: Vec<String>,

    /// Show every difference, whole
    #[arg(long)]
    full: bool,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    /// The command that decides, and its arguments
    #[arg(last = true, required = true, value_hint = ValueHint::CommandName)]
    command: Vec<OsString>,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let inquiry = Inquiry::new(settings.evidence()?);
    let mut page = Page::new(ui, &inquiry, settings, args.full);
    let asked = Asked { command: "replay", typed: &args.id, run: args.run.as_deref() };
    let (run, position) = match run_or_decision(&mut page, &asked, None)? {
        Ok((run, Some(position))) => (run, position),
        Ok((run, None)) => {
            let timeline = settings.suggest(&reconstruct_run(&run.id));
            return Err(Error::new(format!("{} is a run, not a decision", shell_word(&args.id)))
                .hint(format!("`{timeline}` shows its decisions")));
        }
        Err(status) => return Ok(status),
    };
    let decision = inquiry.decision(&run, position)?;
    inquiry.check_run(&run, Some(&decision.window))?;
    if inquiry.integrity() == Integrity::Altered {
        return page.fail(Error::new("this may not be what the agent saw, so it was not replayed"));
    }

    let scene = Scene::of(&inquiry, &decision, &args.without)?;
    let masking = Masking { personal_data: settings.config.record.mask_personal_data };
    let redactor = settings.keys_if_readable().map(|keys| Redactor::new(keys.fingerprint, masking));
    let mut replay = Replay::of(&inquiry, decision.record, redactor)?;
    let (program, arguments) = args.command.split_first().expect("clap requires one");
    let progress = page.ui.progress(Some(args.times.get()), "Replaying: {pos} of {len} done");
    let attempts = (0..args.times.get())
        .try_for_each(|_| replay.attempt(program, arguments, &scene).map(|()| progress.inc(1)));
    drop(progress);

    // Each attempt may have cost money, so those before a failure are still reported.
    match replay.attempts() {
        0 => {}
        _ if args.json => print_json(&mut page, &decision, &scene, &replay)?,
        _ => page.replay(&decision, &scene, &replay)?,
    }
    attempts?;
    let status = if args.json { conclude(&inquiry, settings, ui)? } else { Status::Done };
    Ok(if replay.repeats() == replay.attempts() { status } else { Status::Finding })
}

fn print_json(page: &mut Page, decision: &Decision, scene: &Scene, replay: &Replay) -> Result<()> {
    let unavailable = scene.unavailable.iter().cloned();
    let report = object! {
        "run_id": decision.run.id.clone(),
        "id": decision.record.id(),
        "integrity": serde_json::json!(page.inquiry.integrity()).as_str(),
        "times": replay.attempts(),
        "repeated": replay.repeats(),
        "without": Json::from_iter(scene.left_out.iter().cloned()),
        "still_present": Json::from_iter(scene.echoed.iter().cloned()),
        "unavailable": Json::from_iter(unavailable.map(|(id, why)| object! { "id": id, "why": why })),
        "recorded": replay.recorded.clone(),
        "replayed": Json::from_iter(&replay.answers),
    };
    page.ui.raw_json(&Json::from(report).to_string(), "\n")
}
