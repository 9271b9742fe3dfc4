//! Reads files that are in no store, through a private one that is deleted afterwards.
//!
//! So a file is read exactly as `record` would read it, and its secrets never reach the output.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::TempDir;

use crate::capture::input::{Input, Stop};
use crate::capture::withhold::Withholding;
use crate::capture::{Entry, Observer, Recorder, Rules};
use crate::error::{Error, IoContext, Result};
use crate::evidence::Evidence;
use crate::fingerprint::FingerprintKey;
use crate::format::note::Signer;
use crate::import::{self, Notice, discover};
use crate::object;
use crate::redact::{Masking, Redactor};
use crate::store::disk::{Disk, RealDisk};
use crate::store::writer::{Committed, Warning, Writer};

const SHOWN_PROBLEMS: usize = 10;

/// The store goes when this does.
pub struct Scratch {
    folder: TempDir,
    /// The first few lines that could not be read as events. They are scanned as plain text.
    pub problems: Vec<String>,
}

/// A file's text, in whichever way it was saved.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = Vec::new();
    open_text(path)?.read_to_end(&mut text).cannot("read", path)?;
    Ok(String::from_utf8_lossy(&text).into())
}

fn open_text(path: &Path) -> Result<impl Read> {
    let file = File::open(path).cannot("read", path)?;
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
}

/// Whether it is a page, a mail or the like, and no log.
fn is_document(path: &Path) -> Result<bool> {
    let ending = path.extension().and_then(|ending| ending.to_str());
    if !path.is_file() || matches!(ending, Some("jsonl" | "ndjson" | "traj" | "zst")) {
        return Ok(false);
    }
    if ending == Some("json") {
        return Ok(discover::is_plain_data(path));
    }
    let mut start = Vec::new();
    open_text(path)?.take(4096).read_to_end(&mut start).cannot("read", path)?;
    start.retain(|byte| !byte.is_ascii_whitespace());
    Ok(!start.starts_with(b"{\"") && !start.starts_with(b"[{\""))
}

impl Scratch {
    /// Reads files, the logs below folders, and standard input for `-`. A document is a run of its own.
    pub fn of(paths: &[PathBuf]) -> Result<(Self, Evidence)> {
        let folder = tempfile::Builder::new().prefix("agentaudit-scan-").tempdir();
        let folder = folder.cannot("create a folder in", std::env::temp_dir())?;
        let mut scratch = Self { folder, problems: Vec::new() };
        let signer = Signer::new("scan", &rand::random());
        let writer =
            Writer::open(&scratch.folder.path().join("store"), Arc::new(Unsynced), signer, None)?;
        let (files, trust) = (writer.files.clone(), writer.trusting(&[]));
        let redactor = Redactor::new(FingerprintKey::new(&rand::random()), Masking::default());
        let rules =
            Rules::new(&writer, &[], redactor, Withholding::default(), import::Options::default());
        let mut recorder = Recorder::new(writer, rules, None);
        let stop = Stop::new().cannot("open", "a pipe")?;
        let mut input = Input::stdin()?;
        for given in paths {
            let logs = if given.is_dir() { discover::logs_in(given)? } else { vec![given.clone()] };
            if logs.is_empty() {
                return Err(Error::new(format!("there are no logs in {}", given.display())).hint(
                    "name the files to scan them as documents, or give a store with --store",
                ));
            }
            for path in &logs {
                input = scratch.open(path)?;
                recorder.record(&input, &stop, &|_| {}, &mut scratch)?;
            }
        }
        recorder.finish(&input, &mut scratch)?;
        Ok((scratch, Evidence::new(vec![files.read(trust)?])?))
    }

    fn open(&self, path: &Path) -> Result<Input> {
        if path.as_os_str() == "-" {
            return Input::stdin();
        }
        if !is_document(path)? {
            return Input::open(path);
        }
        let name = path.to_string_lossy();
        let event = object! {
            "kind": "context", "run_id": &*name, "id": "file", "source_type": "file", "uri": &*name,
            "content": read_text(path)?,
        };
        let wrapped = self.folder.path().join("document.jsonl");
        std::fs::write(&wrapped, format!("{}\n", crate::json::Json::from(event)))
            .cannot("write", &wrapped)?;
        Input::open(&wrapped)
    }

    fn note(&mut self, input: &Input, line: u64, problem: &str) {
        if self.problems.len() < SHOWN_PROBLEMS {
            self.problems.push(format!("{}, line {line}: {problem}", input.name.display()));
        }
    }
}

impl Observer for Scratch {
    fn committed(&mut self, input: &Input, entries: &[(Entry, Committed)]) -> Result<()> {
        for (line, error) in
            entries.iter().filter_map(|(entry, _)| entry.line.zip(entry.error.as_ref()))
        {
            self.note(input, line, &format!("{error}; scanned as plain text"));
        }
        Ok(())
    }

    fn notice(&mut self, input: &Input, notice: Notice) {
        self.note(input, notice.line, &notice.message);
    }

    fn warning(&mut self, warning: Warning) {
        self.problems.push(warning.message);
    }
}

/// Nothing here has to survive a crash.
struct Unsynced;

impl Disk for Unsynced {
    fn create_folder(&self, path: &Path) -> io::Result<()> {
        RealDisk.create_folder(path)
    }

    fn write(&self, path: &Path, offset: u64, bytes: &[u8]) -> io::Result<()> {
        RealDisk.write(path, offset, bytes)
    }

    fn truncate(&self, path: &Path, length: u64) -> io::Result<()> {
        RealDisk.truncate(path, length)
    }

    fn sync(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        RealDisk.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        RealDisk.remove(path)
    }
}
