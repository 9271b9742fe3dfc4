//! Finds the logs in a folder, and the folders where harnesses keep theirs.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use super::tree::read_regular;
use super::{Format, detect};
use crate::error::{Error, IoContext, Result};
use crate::json::Json;
use crate::time::{self, Time};

/// How much of a file is read to tell what it is.
const GLANCE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Harness {
    /// Claude Code's transcripts, in ~/.claude or $CLAUDE_CONFIG_DIR
    Claude,
    /// Codex's rollouts, in ~/.codex or $CODEX_HOME
    Codex,
}

impl Harness {
    /// The user's transcripts, in the order in which to record them.
    pub fn logs(self) -> Result<Vec<PathBuf>> {
        let (name, variable, usual, folders) = match self {
            Self::Claude => ("Claude Code", "CLAUDE_CONFIG_DIR", ".claude", &["projects"][..]),
            Self::Codex => {
                ("Codex", "CODEX_HOME", ".codex", &["sessions", "archived_sessions"][..])
            }
        };
        let configured = std::env::var_os(variable).filter(|dir| !dir.is_empty());
        let home =
            configured.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(usual)));
        let missing = || Error::new("cannot find the home folder").hint(format!("set {variable}"));
        let home = home.ok_or_else(missing)?;
        let mut logs = Vec::new();
        for folder in folders.iter().map(|folder| home.join(folder)) {
            if folder.metadata().unless_absent("read", &folder)?.is_some() {
                logs.extend(placed_logs(&folder)?);
            }
        }
        if logs.is_empty() {
            let folder = home.join(folders[0]);
            return Err(Error::new(format!("{name} has no transcripts in {}", folder.display()))
                .hint(format!("run this as the user who ran it, set {variable}, or name the folder that has them")));
        }
        Ok(in_order(logs))
    }
}

/// Where a log goes in the order of an import.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Other,
    /// A sub-agent's own file says more than the copy of it in its parent's.
    SubAgent,
    /// An original starts before its forks. A fork that copies its first line has the younger file.
    Session(Option<Time>, Option<SystemTime>),
    /// Its name starts with its time, so a thread comes before those that copy its history.
    Rollout(OsString),
}

/// The logs below `dir`, in the order in which to record them. Symlinks are not followed.
pub fn logs_in(dir: &Path) -> Result<Vec<PathBuf>> {
    placed_logs(dir).map(in_order)
}

fn in_order(mut logs: Vec<(Place, PathBuf)>) -> Vec<PathBuf> {
    logs.sort();
    logs.into_iter().map(|(_, path)| path).collect()
}

fn placed_logs(dir: &Path) -> Result<Vec<(Place, PathBuf)>> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_str();
        let is_aside = matches!(name, Some(".git" | "node_modules" | "tool-results"));
        !is_store(entry) && (entry.depth() == 0 || !is_aside)
    };
    let mut logs = Vec::new();
    for entry in WalkDir::new(dir).into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(walk_error)?;
        if entry.file_type().is_file() && is_log(&entry) {
            logs.push((place(entry.path()).unwrap_or(Place::Other), entry.into_path()));
        }
    }
    Ok(logs)
}

pub(super) fn is_store(entry: &DirEntry) -> bool {
    let path = entry.path();
    entry.file_type().is_dir() && path.join("head").is_file() && path.join("logs").is_dir()
}

pub(super) fn walk_error(error: walkdir::Error) -> Error {
    Error::new(format!("cannot read the folder: {error}")).hint("check the path and its mode")
}

fn is_log(entry: &DirEntry) -> bool {
    static SIDE_FILE: LazyLock<Regex> = LazyLock::new(|| {
        let names = r"^(\.|(settings|package|tsconfig|composer|sessions-index)[.-])";
        Regex::new(&format!(r"{names}|\.meta\.json$|-output-|-[0-9a-f]{{16}}\.json$"))
            .expect("a valid pattern")
    });
    let name = entry.file_name().to_string_lossy();
    let name = name.strip_suffix(".zst").unwrap_or(&name);
    let folder = entry.path().parent().and_then(|folder| folder.file_name()?.to_str());
    let is_state = entry.depth() > 1 && matches!(folder, Some("state" | "states" | "snapshots"));
    match name.rsplit('.').next() {
        Some("jsonl" | "ndjson" | "traj") => name.contains('.'),
        Some("json") => !is_state && !SIDE_FILE.is_match(name) && !is_plain_data(entry.path()),
        _ => false,
    }
}

/// Whether a file is a single object that shows no sign of being an event or a conversation.
pub fn is_plain_data(path: &Path) -> bool {
    const SIGNS: [&str; 7] =
        ["kind", "run_id", "session_id", "action", "resourceSpans", "resourceLogs", "batches"];
    let value = read_regular(path, GLANCE_BYTES).ok().and_then(|bytes| Json::parse(&bytes).ok());
    value.is_some_and(|value| {
        value.as_object().is_some_and(|fields| !SIGNS.iter().any(|key| fields.contains(key)))
            && detect::format_of(&value, Format::Native) == Format::Native
    })
}

/// `None` for a file that is no transcript, or cannot be read: recording it will say why.
fn place(path: &Path) -> Option<Place> {
    if let Some(name) =
        path.file_prefix().filter(|it| it.as_encoded_bytes().starts_with(b"rollout-"))
    {
        return Some(Place::Rollout(name.into()));
    }
    let file = File::open(path).ok()?;
    let created = file.metadata().and_then(|it| it.created().or(it.modified())).ok();
    let bytes: Box<dyn Read> = match path.extension() {
        Some(extension) if extension == "zst" => Box::new(zstd::Decoder::new(file).ok()?),
        _ => Box::new(file),
    };
    let lines = BufReader::new(bytes.take(GLANCE_BYTES)).split(b'\n');
    let lines = lines.map_while(|line| Json::parse(&line.ok()?).ok());
    let mut lines =
        lines.take_while(|it| detect::format_of(it, Format::ClaudeCode) == Format::ClaudeCode);
    let first = lines.find(|line| !line["timestamp"].is_null())?;
    Some(match first["agentId"] {
        Json::Null => Place::Session(time::of_json(&first["timestamp"]), created),
        _ => Place::SubAgent,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::import::testing::folder;

    fn found(files: &[(&str, &str)]) -> Vec<String> {
        let dir = folder(files);
        let relative = |path: PathBuf| path.strip_prefix(&dir).unwrap().display().to_string();
        logs_in(dir.path()).unwrap().into_iter().map(relative).collect()
    }

    #[test]
    fn side_files_are_left_alone() {
        let talk = r#"{"messages":[{"role":"user","content":"hi"}]}"#;
        let logs = ["a.ndjson", "b.jsonl.zst", "c/chat.json", "d.traj"];
        let side = [
            "agent-1.meta.json",
            "tool-results/x.json",
            ".git/x.jsonl",
            "settings.local.json",
            "package-lock.json",
            "state/run-9.json",
            "run-0123456789abcdef.json",
            "store/head",
            "store/logs/audit-2027-01-02.jsonl",
            "notes.txt",
        ];
        let mut files: Vec<_> = logs.iter().chain(&side).map(|name| (*name, talk)).collect();
        files.push(("prices.json", r#"{"basic":5}"#));
        assert_eq!(found(&files), logs);
    }

    #[test]
    fn sub_agents_come_before_sessions_and_originals_before_forks() {
        let line = |more| format!(r#"{{"type":"user","sessionId":"s",{more}}}"#);
        let fork = line(r#""timestamp":"2027-01-02T03:00:00Z""#);
        let original = line(r#""timestamp":"2027-01-02T02:00:00Z""#);
        let agent = line(r#""timestamp":"2027-01-02T04:00:00Z","agentId":"1""#);
        let files = [("a.jsonl", &*fork), ("b.jsonl", &original), ("b/agent-1.jsonl", &agent)];
        assert_eq!(found(&files), ["b/agent-1.jsonl", "b.jsonl", "a.jsonl"]);
    }
}
