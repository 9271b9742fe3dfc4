use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use agentaudit::capture::Recorder;
use agentaudit::capture::input::{Input, Stop};
use agentaudit::error::{Error, IoContext, Result};
use agentaudit::format::segment::LOGS;
use agentaudit::import::discover::{self, Harness};
use agentaudit::import::{self, Format, tree};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::cli::gating::CaptureArgs;
use crate::cli::tally::Tally;
use crate::cli::{Settings, Status, Ui};

/// Add events, transcripts or conversations to the store
///
/// Reads JSON as lines, an array or pretty-printed, plain or as .zst, and tells the formats apart by
/// their fields. Secrets are replaced before anything is written. Importing a file again adds only
/// what is new in it. A line that does not parse is stored as it is, and the exit status is then 1.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  my-agent | agentaudit record --run-id nightly-42
  agentaudit record --from claude
  agentaudit record --ack --gate --require 1,3,4 --tools sql
  agentaudit record old-logs/ --state-dir /srv/agent/state
  agentaudit record --snapshot ./workspace events.jsonl")]
pub struct Args {
    /// Files, folders of logs, or - for standard input [default: -]
    #[arg(value_name = "FILE|DIR|-")]
    inputs: Vec<PathBuf>,

    /// Find and import your transcripts from this program
    #[arg(long, value_name = "PROGRAM")]
    from: Option<Harness>,

    /// Print a line of JSON for each event, once it is durable
    #[arg(long)]
    ack: bool,

    /// The run of events that name none
    #[arg(long, value_name = "ID", env = "AGENTAUDIT_RUN_ID", hide_env_values = true)]
    run_id: Option<String>,

    /// Read the input as this format, whatever its fields suggest
    #[arg(long)]
    format: Option<Format>,

    /// Record this directory tree as the state in which each run starts
    #[arg(long, value_name = "DIR")]
    snapshot: Option<PathBuf>,

    /// Also take the state files that events point to from below this folder
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,

    #[command(flatten)]
    capture: CaptureArgs,

    /// Print what was recorded as JSON
    #[arg(long, conflicts_with = "ack")]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let paths = input_paths(&args, ui)?;
    refuse_own_logs(&paths, &settings.one_store()?)?;
    let mut recorder = recorder(&args, settings)?;
    let stop = stop_on_signals().cannot("handle", "signals")?;
    let sizes = paths.iter().map(|path| path.as_ref()?.metadata().ok().map(|file| file.len()));
    let bar = match sizes.sum::<Option<u64>>() {
        Some(total) => ui.progress(Some(total), "Recording {wide_bar} {bytes}/{total_bytes}"),
        // The program that feeds the pipe may be writing to the same terminal.
        None => indicatif::ProgressBar::hidden(),
    };
    let mut tally = Tally::new(ui, args.ack, bar.clone());
    let mut input = Input::stdin()?;
    for path in &paths {
        input = path.as_deref().map_or_else(Input::stdin, Input::open)?;
        recorder.record(&input, &stop, &|bytes| bar.inc(bytes), &mut tally)?;
    }
    recorder.finish(&input, &mut tally)?;
    bar.finish_and_clear();
    tally.report(args.json, settings)
}

fn recorder(args: &Args, settings: &Settings) -> Result<Recorder> {
    let snapshot = args
        .snapshot
        .as_ref()
        .map(|folder| tree::snapshot(folder).map(|state| (folder, state)))
        .transpose()?;
    if let Some(folder) = &args.state_dir {
        folder.read_dir().cannot("read the state folder", folder)?;
    }
    let run_id = args.run_id.as_deref().map(Into::into);
    let options =
        import::Options { format: args.format, run_id, state_dir: args.state_dir.clone() };
    let (writer, rules, gate) = args.capture.open(settings, options)?;
    let mut recorder = Recorder::new(writer, rules, gate);
    if let Some((folder, state)) = snapshot {
        let folder = folder.canonicalize().cannot("find", folder)?;
        recorder.take_snapshot(&format!("file://{}", folder.display()), state);
    }
    Ok(recorder)
}

/// The files to read, with `None` for standard input. All are found before any is recorded.
fn input_paths(args: &Args, ui: &Ui) -> Result<Vec<Option<PathBuf>>> {
    let mut paths = Vec::new();
    for path in args.inputs.iter().cloned() {
        if path.as_os_str() == "-" {
            paths.push(None);
        } else if !path.metadata().cannot("read", &path)?.is_dir() {
            paths.push(Some(path));
        } else {
            let logs = discover::logs_in(&path)?;
            if logs.is_empty() {
                return Err(Error::new(format!("there are no logs in {}", path.display()))
                    .hint("logs end in .jsonl, .ndjson, .json or .traj, or those and .zst; name any other file itself"));
            }
            paths.extend(logs.into_iter().map(Some));
        }
    }
    paths.extend(args.from.map(Harness::logs).transpose()?.into_iter().flatten().map(Some));
    if paths.is_empty() && !(io::stdin().is_terminal() && args.snapshot.is_some()) {
        if io::stdin().is_terminal() {
            ui.say("Reading events from the terminal; Ctrl-D ends them.");
        }
        paths.push(None);
    }
    Ok(paths)
}

/// The open segment would grow as fast as it was read.
fn refuse_own_logs(paths: &[Option<PathBuf>], store: &Path) -> Result<()> {
    let Ok(logs) = store.join(LOGS).canonicalize() else { return Ok(()) };
    let is_own = |path: &&PathBuf| path.canonicalize().is_ok_and(|path| path.starts_with(&logs));
    paths.iter().flatten().find(is_own).map_or(Ok(()), |path| {
        Err(Error::new(format!("{} is this store's own log", path.display()))
            .hint("read it with `agentaudit search` or `verify`"))
    })
}

/// The first SIGINT or SIGTERM commits what was read; a second ends the process at once.
fn stop_on_signals() -> io::Result<Stop> {
    let (stop, stopping) = (Stop::new()?, Arc::new(AtomicBool::new(false)));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stopping.clone())?;
        signal_hook::flag::register(signal, stopping.clone())?;
        signal_hook::low_level::pipe::register(signal, stop.trigger()?)?;
    }
    Ok(stop)
}
