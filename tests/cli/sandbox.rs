//! An empty home folder and a store that does not exist yet.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Sandbox {
    folder: TempDir,
    /// Whose home folder, and so whose key, commands run with.
    pub user: &'static str,
}

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), user: "recorder" }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_agentaudit"));
        command.args(args).current_dir(self.folder.path()).env_clear();
        command.env("HOME", self.path(self.user)).env("AGENTAUDIT_STORE", self.path("store"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Outcome {
        self.pipe(args, "")
    }

    pub fn pipe(&self, args: &[&str], input: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.command(args).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            status: output.status.code().unwrap(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    pub fn record(&self, events: impl IntoIterator<Item = Value>) {
        self.pipe(&["record"], jsonl(events)).exits(0);
    }

    /// The plain segments, oldest first.
    pub fn segments(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = fs::read_dir(self.path("store/logs"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        paths.sort();
        paths
    }

    /// The records in the plain segments.
    pub fn stored(&self) -> Vec<Value> {
        self.segments()
            .iter()
            .flat_map(|path| parse_lines(&fs::read_to_string(path).unwrap()))
            .collect()
    }

    /// Changes the lines of the newest segment.
    pub fn tamper(&self, change: impl FnOnce(&mut Vec<String>)) {
        let path = self.segments().pop().unwrap();
        let mut lines = fs::read_to_string(&path).unwrap().lines().map(String::from).collect();
        change(&mut lines);
        fs::write(path, String::from_iter(lines.into_iter().map(|line| line + "\n"))).unwrap();
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn rows(&self) -> Vec<Value> {
        parse_lines(&self.stdout)
    }
}

pub fn jsonl(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("{event}\n")).collect()
}

fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
