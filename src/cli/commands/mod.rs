//! One module for each command: its arguments, whose doc comments are its help, and a `run`.

mod check;
mod diff;
mod erase;
mod export;
mod hook;
mod inject_scan;
mod key;
mod proxy;
mod reconstruct;
mod record;
mod replay;
mod rotate;
mod runs;
mod seal;
mod search;
mod show;
mod stats;
mod trace;
mod verify;

use agentaudit::error::Result;

use super::Status;
use super::settings::Settings;
use super::ui::Ui;

#[derive(clap::Subcommand)]
pub enum Command {
    Record(record::Args),
    Hook(hook::Args),
    Proxy(proxy::Args),
    Runs(runs::Args),
    Search(search::Args),
    Reconstruct(reconstruct::Args),
    InjectScan(inject_scan::Args),
    Trace(trace::Args),
    Diff(diff::Args),
    Show(show::Args),
    Replay(replay::Args),
    Seal(seal::Args),
    Verify(verify::Args),
    Export(export::Args),
    Key(key::Args),
    Check(check::Args),
    Stats(stats::Args),
    Rotate(rotate::Args),
    Erase(erase::Args),
}

impl Command {
    pub fn run(self, loaded: Result<Settings>, ui: &mut Ui) -> Result<Status> {
        // What a fault in the settings means for a hook depends on its payload.
        let (command, loaded) = match (self, loaded) {
            (Self::Hook(args), Err(error)) => return hook::run(args, Err(error), ui),
            (command, loaded) => (command, loaded?),
        };
        let settings = &loaded;
        match command {
            Self::Hook(args) => hook::run(args, Ok(loaded), ui),
            Self::Proxy(args) => proxy::run(args, loaded),
            Self::Record(args) => record::run(args, settings, ui),
            Self::Seal(args) => seal::run(args, settings, ui),
            Self::Verify(args) => verify::run(args, settings, ui),
            Self::Export(args) => export::run(args, settings, ui),
            Self::Check(args) => check::run(args, settings, ui),
            Self::Stats(args) => stats::run(args, settings, ui),
            Self::Rotate(args) => rotate::run(args, settings, ui),
            Self::Erase(args) => erase::run(args, settings, ui),
            Self::Key(args) => key::run(args, settings, ui),
            Self::Runs(args) => runs::run(args, settings, ui),
            Self::Search(args) => search::run(args, settings, ui),
            Self::Reconstruct(args) => reconstruct::run(args, settings, ui),
            Self::InjectScan(args) => inject_scan::run(args, settings, ui),
            Self::Trace(args) => trace::run(args, settings, ui),
            Self::Diff(args) => diff::run(args, settings, ui),
            Self::Replay(args) => replay::run(args, settings, ui),
            Self::Show(args) => show::run(args, settings, ui),
        }
    }
}
