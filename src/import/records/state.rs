//! Takes in the files that flat events point to.
//!
//! A log can name any path, so files are read only from below its own folder or `--state-dir`.

use std::path::{Path, PathBuf};

use super::conceal;
use super::drafts::Drafts;
use crate::import::tree::{MOST_BYTES, read_regular};
use crate::import::{Notice, Output, Source};
use crate::json::{Json, Object, Text};

#[derive(Clone, Copy, PartialEq, thiserror::Error, Debug)]
pub enum Failure {
    #[error("not found below the log's folder or --state-dir")]
    Elsewhere,
    #[error("not a readable regular file of at most 256 MB")]
    Unreadable,
    #[error("not text")]
    NotText,
}

/// The folders that files may come from.
pub struct Roots {
    input: Option<PathBuf>,
    state_dir: Option<PathBuf>,
}

impl Roots {
    fn allow(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        self.input.iter().chain(&self.state_dir).any(|root| real.starts_with(root)).then_some(real)
    }

    /// The folders that a reference's own may mean: it is relative to a place that the log does not
    /// name, and the files may have been moved to `--state-dir` since.
    fn folders_for(&self, folder: &Path) -> Vec<PathBuf> {
        let below = |root: &Option<PathBuf>| root.as_ref().map(|root| root.join(folder));
        let candidates = [
            below(&self.input),
            Some(folder.into()),
            below(&self.state_dir),
            self.state_dir.clone(),
        ];
        candidates.iter().flatten().filter_map(|folder| self.allow(folder)).collect()
    }

    /// A file's JSON, or else its text.
    pub fn load(&self, path: &Path) -> Result<Json, Failure> {
        let path = self.allow(path).ok_or(Failure::Elsewhere)?;
        let bytes = read_regular(&path, MOST_BYTES).map_err(|_| Failure::Unreadable)?;
        let text = String::from_utf8(bytes).map_err(|_| Failure::NotText)?;
        Ok(Json::parse(text.as_bytes()).unwrap_or_else(|_| text.into()))
    }
}

pub struct States<'a> {
    source: Source<'a>,
    roots: Roots,
    /// The folder of the latest reference, and what it may mean. A log seldom names a second one.
    folder: Option<PathBuf>,
    folders: Vec<PathBuf>,
    drafts: Drafts<'a>,
    reported: Vec<Failure>,
}

impl<'a> States<'a> {
    pub fn new(source: Source<'a>) -> Self {
        let input =
            source.path.and_then(|path| Path::new(".").join(path).parent()?.canonicalize().ok());
        let state_dir = source.options.state_dir.as_ref().and_then(|dir| dir.canonicalize().ok());
        let (roots, drafts) = (Roots { input, state_dir }, Drafts::new(source.redactor));
        Self { source, roots, folder: None, folders: Vec::new(), drafts, reported: Vec::new() }
    }

    /// Adds its `state` to a decision, and returns the outcome that holds its draft.
    pub fn attach(&mut self, line: u64, decision: &mut Object, out: &mut Output) -> Option<Object> {
        let reference = decision["state_snapshot_ref"].as_str().filter(|path| !path.is_empty());
        let state = reference.map(|reference| self.load(Path::new(reference)));
        let draft = self.drafts.of(line, decision, &self.roots);
        match state {
            Some(Ok(state)) => {
                let redactor = self.source.redactor;
                if decision["sensitive"].is_true() || redactor.json(&mut state.clone()) > 0 {
                    let context = decision.get_mut("context").and_then(Json::as_object_mut);
                    conceal(context.and_then(|it| it.get_mut("prompt_sha256")), redactor);
                    // The file's name ends in a hash of its content.
                    conceal(decision.get_mut("state_snapshot_ref"), redactor);
                }
                decision.set_aside("state");
                decision.set("state", state);
            }
            Some(Err(failure)) => {
                decision.set("state_error", Text::from(failure.to_string()));
                self.report(line, failure, out);
            }
            None => {}
        }
        draft
    }

    pub fn finish(&mut self, out: &mut Output) {
        self.drafts.finish(&self.roots, out);
    }

    fn load(&mut self, reference: &Path) -> Result<Json, Failure> {
        let (folder, name) =
            reference.parent().zip(reference.file_name()).ok_or(Failure::Elsewhere)?;
        // A live logger may make the folder later.
        let may_appear = self.source.path.is_none() && self.roots.state_dir.is_some();
        if self.folder.as_deref() != Some(folder) || may_appear {
            self.folders = self.roots.folders_for(folder);
            self.folders.iter().for_each(|folder| self.drafts.look_in(folder));
            self.folder = Some(folder.into());
        }
        let mut paths = self.folders.iter().map(|folder| folder.join(name));
        self.roots.load(&paths.find(|path| path.exists()).ok_or(Failure::Elsewhere)?)
    }

    fn report(&mut self, line: u64, failure: Failure, out: &mut Output) {
        if self.reported.contains(&failure) {
            return;
        }
        self.reported.push(failure);
        let next_step = match failure {
            Failure::Elsewhere => "to take in such files, name their folder with --state-dir DIR",
            _ => "events are recorded without such files",
        };
        let message = format!("the state snapshot is {failure}; {next_step}");
        out.notices.push(Notice { line, message, is_finding: false });
    }
}
