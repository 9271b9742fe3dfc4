use std::io::{self, IsTerminal, Write};

use agentaudit::capture::input::Input;
use agentaudit::error::{Error, IoContext, Result};
use agentaudit::hook::{self, Payloads, setup};

use crate::cli::gating::{CaptureArgs, StatedArgs};
use crate::cli::text::shell_word;
use crate::cli::{Settings, Status, Ui};

/// Record Claude Code's prompts, calls and results as they happen
///
/// Claude Code runs this for each event, with a payload on standard input. It prints nothing unless
/// the gate denies a call. Without --gate it never exits with status 2, which would block the agent.
/// A payload cannot answer all eight questions, so --gate needs --require.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit hook --print-config
  agentaudit hook --print-config --gate --require 7,8
  agentaudit hook --print-config --gate --require 5 --tools Bash --set authority.granted_by=ops")]
pub struct Args {
    /// Print the settings that make Claude Code run this command, with the other flags given
    #[arg(long)]
    print_config: bool,

    #[command(flatten)]
    capture: CaptureArgs,

    #[command(flatten)]
    stated: StatedArgs,
}

/// Claude Code takes status 2 for "block this", so only a gate that has a call before it returns
/// an error. Any other failure is told, and is a finding.
pub fn run(mut args: Args, settings: Result<Settings>, ui: &mut Ui) -> Result<Status> {
    let done = match args.print_config {
        true => settings.and_then(|settings| print_config(&args, &settings, ui)),
        false => read_payloads().and_then(|payloads| {
            args.capture.gate &= payloads.may_hold_call();
            record(payloads, &args, &settings?, ui)
        }),
    };
    done.or_else(|error| {
        if args.capture.gate {
            return Err(error);
        }
        ui.error(&error);
        Ok(Status::Finding)
    })
}

fn read_payloads() -> Result<Payloads> {
    if io::stdin().is_terminal() {
        return Err(hook::no_payload());
    }
    Payloads::read(&Input::stdin()?)
}

fn record(payloads: Payloads, args: &Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let mut recorder = args.capture.live(settings, None)?;
    let entries = payloads.record(&mut recorder, &args.stated.operator(settings));
    // The verdict is on record, and stands whatever becomes of the index.
    recorder.tidy().unwrap_or_else(|error| ui.error(&error));
    let mut is_finding = false;
    for warning in recorder.take_warnings() {
        ui.warn(&warning.message);
        is_finding |= warning.is_finding;
    }
    let entries = entries?;
    for entry in &entries {
        if let Some(error) = &entry.error {
            ui.warn(&format!("{error}; stored as unparsed record {}", entry.draft.id()));
            is_finding = true;
        }
    }
    if let Some(verdict) = entries.iter().find_map(|entry| entry.refusal()) {
        has_chosen_questions(args, settings)?;
        writeln!(ui, "{}", hook::denial(&verdict.reason_for_agent()))?;
    }
    // A gate's hook is set to block on any failure, which would undo a verdict that is on record.
    Ok(if is_finding && !args.capture.gate { Status::Finding } else { Status::Done })
}

fn has_chosen_questions(Args { capture, .. }: &Args, settings: &Settings) -> Result<()> {
    if capture.require.is_some() || settings.config.gate.require.is_some() {
        return Ok(());
    }
    Err(Error::new("`hook --gate` needs --require: a payload cannot answer all eight questions")
        .hint("start with --require 7,8; docs/hook.md says how to answer the others"))
}

fn print_config(args: &Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    if let Some(requirements) = args.capture.requirements(settings)? {
        has_chosen_questions(args, settings)?;
        setup::check(&requirements, &args.stated.operator(settings))?;
    }
    let program = std::env::current_exe().cannot("find", "this program")?;
    let mut words = vec![program.to_string_lossy().into_owned(), "hook".into()];
    words = settings.pinned(words)?;
    words.extend(args.capture.recording_flags());
    words.extend(args.stated.flags());
    let line = |words: &[String]| Vec::from_iter(words.iter().map(|it| shell_word(it))).join(" ");
    let gating = args.capture.gate.then(|| [&words[..], &args.capture.gate_flags()].concat());
    writeln!(ui, "{:#}", setup::settings(&line(&words), gating.as_deref().map(line).as_deref()))?;
    if ui.is_terminal() {
        ui.finish()?;
        ui.hint("merge this into ~/.claude/settings.json, or a project's .claude/settings.json");
    }
    Ok(Status::Done)
}
