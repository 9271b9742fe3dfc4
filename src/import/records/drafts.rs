//! Finds a run's drafts: files named `RUN-output-…` beside its state snapshots.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::conceal;
use super::state::{Failure, Roots};
use crate::format::hash::Hash;
use crate::import::{Format, Output, ids};
use crate::json::{Json, Object, Text};
use crate::object;
use crate::redact::Redactor;

pub struct Drafts<'a> {
    redactor: &'a Redactor,
    listed: HashSet<PathBuf>,
    /// The drafts of runs that the input has not named so far.
    unread: HashMap<Text, Vec<PathBuf>>,
    runs: BTreeMap<Text, RunDrafts>,
}

#[derive(Default)]
struct RunDrafts {
    /// `None` once a decision has claimed it.
    paths: Vec<Option<PathBuf>>,
    /// Positions in `paths`, by the hash of a draft's output and by that of its input.
    by_hash: HashMap<Text, VecDeque<usize>>,
    decisions: usize,
    /// The line and id of the latest decision.
    latest: (u64, Json),
    is_sensitive: bool,
}

impl<'a> Drafts<'a> {
    pub fn new(redactor: &'a Redactor) -> Self {
        Self {
            redactor,
            listed: HashSet::default(),
            unread: HashMap::default(),
            runs: BTreeMap::new(),
        }
    }

    pub fn look_in(&mut self, folder: &Path) {
        if !self.listed.insert(folder.into()) {
            return;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            if let Some((run_id, _)) = name.to_str().and_then(|name| name.rsplit_once("-output-")) {
                self.unread.entry(run_id.into()).or_default().push(entry.path());
            }
        }
    }

    /// The outcome for the draft whose hash the decision states, if there is one.
    pub fn of(&mut self, line: u64, decision: &mut Object, roots: &Roots) -> Option<Object> {
        let run_id = decision["run_id"].as_id()?;
        if let Some(paths) = self.unread.remove(run_id) {
            self.runs.entry(run_id.into()).or_default().index(paths, roots);
        }
        let run = self.runs.get_mut(run_id)?;
        run.decisions += 1;
        run.is_sensitive |= decision["sensitive"].is_true();
        run.latest = (line, decision["id"].clone());
        let input_hash = decision["context"]["prompt_sha256"].as_str();
        let input_hash = input_hash.filter(|_| decision["error"].is_null());
        let candidates =
            run.by_hash.get_mut(decision["value"]["output_hash"].as_str().or(input_hash)?)?;
        let path =
            std::iter::from_fn(|| candidates.pop_front()).find_map(|i| run.paths[i].take())?;
        let outcome = run.outcome(roots.load(&path), run_id, &decision["id"], self.redactor);
        if self.redactor.json(&mut outcome["draft"].clone()) > 0 {
            let value = decision.get_mut("value").and_then(Json::as_object_mut);
            conceal(value.and_then(|value| value.get_mut("output_hash")), self.redactor);
        }
        Some(outcome)
    }

    /// Yields the drafts that no hash pointed to. They belong to a run's decision if it has only one.
    pub fn finish(&mut self, roots: &Roots, out: &mut Output) {
        for (run_id, run) in std::mem::take(&mut self.runs) {
            let (line, latest) = run.latest.clone();
            let decision_id = if run.decisions == 1 { latest } else { Json::Null };
            for path in run.paths.iter().flatten() {
                let outcome = run.outcome(roots.load(path), &run_id, &decision_id, self.redactor);
                out.emit(line, Format::Flat, outcome);
            }
        }
    }
}

impl RunDrafts {
    fn index(&mut self, mut paths: Vec<PathBuf>, roots: &Roots) {
        paths.sort();
        for path in paths {
            let draft = roots.load(&path).unwrap_or_default();
            let output =
                draft["output"].as_str().map(|text| Hash::of(text).to_hex().as_str().into());
            for hash in output.into_iter().chain(draft["input_hash"].as_str().map(Text::from)) {
                self.by_hash.entry(hash).or_default().push_back(self.paths.len());
            }
            self.paths.push(Some(path));
        }
    }

    fn outcome(
        &self,
        file: Result<Json, Failure>,
        run_id: &str,
        decision_id: &Json,
        redactor: &Redactor,
    ) -> Object {
        let mut outcome =
            object! { "kind": "outcome", "run_id": run_id, "decision_id": decision_id };
        outcome.set_present("sensitive", self.is_sensitive.then_some(true));
        match file {
            Ok(Json::Object(mut rest)) if rest.contains("output") || rest.contains("after") => {
                // The decision has it already, and conceals it where the input held a secret.
                rest.remove("input_hash");
                let after = rest.remove("output").or_else(|| rest.remove("after"));
                outcome.set("draft", object! { "before": rest.take("before"), "after": after });
                outcome.set_present("raw", rest.non_empty());
            }
            Ok(whole) => outcome.set("draft", object! { "after": whole }),
            Err(failure) => outcome.set("state_error", format!("a draft is {failure}")),
        }
        outcome.set("id", ids::tagged("draft", ids::digest(outcome.clone(), redactor)));
        outcome
    }
}
