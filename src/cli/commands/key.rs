use std::io::Write;
use std::path::PathBuf;

use agentaudit::error::{Error, Result};
use agentaudit::key::Keys;

use crate::cli::{Settings, Status, Ui};

/// Print the public key, for those who verify
///
/// The key file is $AGENTAUDIT_SIGNING_KEY_FILE, else signing.key in $XDG_CONFIG_HOME/agentaudit,
/// which is made on first use.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit key > recorder.pub
  agentaudit key --generate signing.key > recorder.pub")]
pub struct Args {
    /// Make a new key file, to mount in containers, and print its public key
    #[arg(long, value_name = "FILE")]
    generate: Option<PathBuf>,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let keys = match args.generate {
        Some(path) => Keys::create(&path)?.ok_or_else(|| {
            Error::new(format!("{} exists, and a key is never overwritten", path.display()))
                .hint("name a new file")
        })?,
        None => settings.keys()?,
    };
    writeln!(ui, "{}", keys.signer.verifier())?;
    Ok(Status::Done)
}
