//! The command line: parses, calls the library, and prints.

mod archives;
mod commands;
mod filter;
mod gating;
#[cfg(test)]
mod generated;
mod junit;
mod prometheus;
mod settings;
mod subject;
mod tally;
mod text;
mod ui;
mod upkeep;
mod verdict;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;

use agentaudit::evidence::Integrity;
use agentaudit::verify::finding::Verdict;
use clap::{CommandFactory, Parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::commands::Command;
use self::settings::{GlobalArgs, Settings};
use self::ui::Ui;

/// Forensics for AI agents: what an agent saw, where its action came from, and whether the record
/// was altered since
#[derive(Parser)]
#[command(
    name = "agentaudit",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  agentaudit record --from claude    Import your Claude Code transcripts
  agentaudit runs                    List the runs, newest first
  agentaudit reconstruct last        Read what happened in the newest
  agentaudit verify                  Prove that nothing was altered

Exit status: 0 done, 1 a finding, 2 could not run, 3 unproven (verify)"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

/// How a command that could run ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    Finding = 1,
    Unproven = 3,
}

const COULD_NOT_RUN: u8 = 2;
const ROOM_FOR_FILES: i32 = 4095;

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Intact => Self::Done,
            Verdict::Tampered => Self::Finding,
            Verdict::Unproven => Self::Unproven,
        }
    }
}

/// Reading commands fail only for altered evidence.
impl From<Integrity> for Status {
    fn from(integrity: Integrity) -> Self {
        if integrity == Integrity::Altered { Self::Finding } else { Self::Done }
    }
}

pub fn run() -> ExitCode {
    let Cli { command, global } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage_error(&error),
    };
    // The proxy's server is to inherit the limits as they were.
    if !matches!(command, Command::Proxy(_)) {
        allow_many_open_files();
    }
    let mut ui = Ui::new();
    let status = command.run(Settings::load(global), &mut ui);
    match ui.finish().and(status) {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) => {
            ui.error(&error);
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}

/// Claude Code takes a hook's status 2 for "block this", which only a gate may say.
fn usage_error(error: &clap::Error) -> ExitCode {
    let words = Vec::from_iter(std::env::args_os().skip(1));
    let commands = Cli::command();
    let takes_value = |word: &OsString| {
        let name = word.to_str().and_then(|word| word.strip_prefix("--"));
        commands.get_arguments().any(|flag| name.is_some() && flag.get_long() == name)
    };
    let is_value = |position: usize| words[..position].last().is_some_and(takes_value);
    let mut free = (0..words.len()).filter(|position| !is_value(*position)).map(|at| &words[at]);
    let command = free.find(|word| commands.find_subcommand(word).is_some());
    let is_hook = command.is_some_and(|name| name == "hook");
    if !error.use_stderr() || !is_hook || words.iter().any(|word| word == "--gate") {
        error.exit();
    }
    _ = error.print();
    ExitCode::from(Status::Finding as u8)
}

/// A reader keeps a file open for each segment, and years of them pass the usual soft limit.
fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    // Once there are threads, each time that Linux grows the table of open files costs milliseconds.
    _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), ROOM_FOR_FILES);
}
