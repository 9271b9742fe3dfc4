use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use agentaudit::capture::withhold::Withholding;
use agentaudit::error::Result;
use agentaudit::proxy::Proxy;
use agentaudit::proxy::log::Log;
use agentaudit::proxy::process::Server;
use agentaudit::store::draft::random_id;
use clap::ValueHint;
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM};

use crate::cli::gating::{CaptureArgs, StatedArgs};
use crate::cli::{Settings, Status, Ui, allow_many_open_files};

/// Record every call between an MCP client and its stdio server
///
/// Give the client this command in place of the server's. Messages pass unchanged, and each call is
/// durable before the server gets it. A call that the gate refuses gets a tool error, and never
/// reaches the server. If a call cannot be recorded, --gate refuses it; without --gate it goes
/// through with a warning. The exit status is the server's.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit proxy -- mcp-server-git --repository .
  agentaudit proxy --gate --require 3,7,8 -- ./db-server
  agentaudit proxy --gate --require 3,5 --set authority=supervised \\
      --set authority.granted_by=ops -- ./db-server")]
pub struct Args {
    /// The run to record into [default: a new one]
    #[arg(long, value_name = "ID", env = "AGENTAUDIT_RUN_ID", hide_env_values = true)]
    run_id: Option<String>,

    #[command(flatten)]
    capture: CaptureArgs,

    #[command(flatten)]
    stated: StatedArgs,

    /// The server's command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    server: Vec<OsString>,
}

pub fn run(args: Args, settings: Settings) -> Result<Status> {
    let Args { run_id, capture, stated, server } = args;
    // A store may come back, but a mistake in the settings will not mend itself.
    capture.requirements(&settings)?;
    Withholding::new(&settings.config.record, capture.no_content)?;

    let process = Server::start(&server[0], &server[1..])?;
    allow_many_open_files();
    let run_id = run_id.filter(|id| !id.is_empty());
    let run_id = run_id.unwrap_or_else(|| format!("mcp-{}", &random_id()[..12]));
    let (operator, is_gate) = (stated.operator(&settings), capture.gate);
    let warn = |message: &str| Ui::new().warn(&format!("agentaudit: {message}"));
    let log = Log::new(move || capture.live(&settings, Some(&run_id)), warn);
    let program = Path::new(&server[0]).file_name().unwrap_or_default().to_string_lossy();
    end_as(process.serve(Proxy::new(&program, operator, log, is_gate))?)
}

/// A signal that would dump our core, and the key with it, becomes a status as in a shell.
fn end_as(status: ExitStatus) -> ! {
    let signal = status.signal().unwrap_or_default();
    if [SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGTERM].contains(&signal) {
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().unwrap_or(128 + signal))
}
