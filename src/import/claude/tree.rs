//! Follows the branches of a transcript, to know which records a model had in its window.
//!
//! Lines form a tree, but parallel calls fork it without hiding anything from the model. So the
//! unit here is a step: a prompt or a response, with every result and attachment that hangs off it.
//! A window is the items of a step and of its ancestors.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::json::Text;

#[derive(Clone, Copy, PartialEq)]
pub struct StepId(usize);

/// A record that can be in a window, numbered in the order of the transcript.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Item(usize);

#[derive(Default)]
struct Step {
    parent: Option<StepId>,
    added: Vec<Item>,
    dropped: Vec<Item>,
}

struct Line {
    step: StepId,
    /// `None` for a line that was named as a parent but has not been read.
    items: Option<Range<usize>>,
}

pub struct Tree {
    steps: Vec<Step>,
    ids: Vec<Text>,
    lines: HashMap<Text, Line>,
    current: StepId,
    system_prompt: Option<Item>,
    /// The window that a reader infers from the records so far.
    inferred: Vec<Item>,
    /// Why the inferred window may differ from the true one.
    doubt: Option<&'static str>,
    missing: Vec<Text>,
}

impl Default for Tree {
    fn default() -> Self {
        Self {
            steps: vec![Step::default()],
            ids: Vec::new(),
            lines: HashMap::default(),
            current: Self::ROOT,
            system_prompt: None,
            inferred: Vec::new(),
            doubt: None,
            missing: Vec::new(),
        }
    }
}

impl Tree {
    pub const ROOT: StepId = StepId(0);

    pub fn current(&self) -> StepId {
        self.current
    }

    pub fn has_read(&self, uuid: &str) -> bool {
        self.lines.get(uuid).is_some_and(|line| line.items.is_some())
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// The step of a line. One that has not been read is taken to stand here in the file.
    pub fn step_of(&mut self, uuid: &str) -> StepId {
        let line = self.lines.entry(uuid.into()).or_insert_with(|| {
            self.missing.push(uuid.into());
            Line { step: self.current, items: None }
        });
        line.step
    }

    /// The parents named since the last call that have still not been read.
    pub fn take_missing(&mut self) -> Vec<Text> {
        let mut missing = std::mem::take(&mut self.missing);
        missing.retain(|uuid| !self.has_read(uuid));
        missing
    }

    pub fn item_count(&self) -> usize {
        self.ids.len()
    }

    /// Files a line under its step, with the items added since `first_item`.
    pub fn place(&mut self, uuid: Text, step: StepId, first_item: usize) {
        self.lines.insert(uuid, Line { step, items: Some(first_item..self.ids.len()) });
    }

    pub fn open(&mut self, parent: StepId) -> StepId {
        if parent != self.current {
            self.suspect("rewind");
        }
        self.current = StepId(self.steps.len());
        self.steps.push(Step { parent: Some(parent), ..Step::default() });
        self.current
    }

    /// Adds an item. `is_recorded` is false where its record belongs to another run.
    pub fn add(&mut self, step: StepId, id: Text, is_recorded: bool) -> Item {
        let item = Item(self.ids.len());
        self.ids.push(id);
        self.steps[step.0].added.push(item);
        if is_recorded {
            self.inferred.push(item);
        } else {
            self.doubt = Some("fork");
        }
        if step != self.current {
            self.suspect("rewind");
        }
        item
    }

    /// The system prompt is in every window, until another takes its place.
    pub fn set_system_prompt(&mut self, id: Text) {
        let item = Item(self.ids.len());
        self.ids.push(id);
        self.inferred.push(item);
        if self.system_prompt.replace(item).is_some() {
            self.suspect("system_prompt");
        }
    }

    pub fn items_of(&self, uuid: &str) -> impl Iterator<Item = Item> + use<> {
        self.lines.get(uuid).and_then(|line| line.items.clone()).unwrap_or_default().map(Item)
    }

    /// The items of the current window from one line to another.
    pub fn items_between(&self, first: &str, last: &str) -> Vec<Item> {
        let items = |uuid| self.lines.get(uuid)?.items.clone();
        let span = items(first).zip(items(last)).map_or(0..0, |(a, b)| a.start..b.end);
        self.window().into_iter().filter(|item| span.contains(&item.0)).collect()
    }

    /// Starts a window that holds only `kept`. The `lines` that they came from now lead here.
    pub fn compact(&mut self, kept: Vec<Item>, lines: &[&str]) -> StepId {
        self.suspect("compaction");
        let step = self.open(Self::ROOT);
        self.steps[step.0].added = kept;
        for uuid in lines {
            if let Some(line) = self.lines.get_mut(*uuid) {
                line.step = step;
            }
        }
        step
    }

    pub fn drop_items(&mut self, parent: StepId, dropped: Vec<Item>) -> StepId {
        let step = self.open(parent);
        self.suspect("microcompaction");
        self.steps[step.0].dropped = dropped;
        step
    }

    /// The records from here on go to another run, which has none of these items.
    pub fn change_run(&mut self) {
        self.inferred.clear();
        self.doubt = Some("fork");
    }

    fn suspect(&mut self, reason: &'static str) {
        self.doubt.get_or_insert(reason);
    }

    /// The true window and why it changed, if a reader would infer another.
    pub fn correction(&mut self) -> Option<(&'static str, Vec<Text>)> {
        let reason = self.doubt.take()?;
        (self.window() != self.inferred).then(|| (reason, self.restate()))
    }

    /// The ids of the true window, for a record that states it.
    pub fn restate(&mut self) -> Vec<Text> {
        self.doubt = None;
        self.inferred = self.window();
        self.inferred.iter().map(|item| self.ids[item.0].clone()).collect()
    }

    fn window(&self) -> Vec<Item> {
        let current = &self.steps[self.current.0];
        let path = std::iter::successors(Some(current), |step| Some(&self.steps[step.parent?.0]));
        let dropped: HashSet<_> = path.clone().flat_map(|step| &step.dropped).collect();
        let items = path.flat_map(|step| &step.added).filter(|item| !dropped.contains(item));
        let mut window: Vec<_> = items.copied().chain(self.system_prompt).collect();
        window.sort_unstable();
        window.dedup();
        window
    }
}
