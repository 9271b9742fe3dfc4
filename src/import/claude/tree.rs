//! Follows the branches of a transcript, to know which records a model had in its window.
//!
//! Lines form a tree, but parallel calls fork it without hiding anything from the model. So the
//! unit here is a step: a prompt or a response, with every result and attachment that hangs off it.
//! A window is the items of a step and of its ancestors.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::late::Late;
use super::stated::{Change, Mark, Stated};
use crate::json::{Json, Object, Text};
use crate::object;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct StepId(usize);

/// A record that can be in a window, numbered in the order of the transcript.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Item(usize);

#[derive(Default)]
struct Step {
    parent: Option<StepId>,
    added: Vec<Item>,
    dropped: Vec<Item>,
    /// Where a reader last inferred this step's window.
    seen: Option<Seen>,
    depth: usize,
    /// An ancestor far enough up to reach any other in a logarithmic number of moves.
    jump: usize,
}

#[derive(Clone, Copy)]
struct Seen {
    mark: Mark,
    /// The number of late items by then.
    late: usize,
    system_prompt: Option<Item>,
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
    /// Every system prompt so far. No step adds or drops one.
    prompts: HashSet<Item>,
    stated: Stated,
    late: Late,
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
            prompts: HashSet::default(),
            stated: Stated::default(),
            late: Late::default(),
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
        self.mark_current();
        if parent != self.current {
            self.suspect("rewind");
        }
        self.current = StepId(self.steps.len());
        let above = &self.steps[parent.0];
        let (depth, far) = (above.depth + 1, &self.steps[above.jump]);
        let is_even = above.depth - far.depth == far.depth - self.steps[far.jump].depth;
        let jump = if is_even { far.jump } else { parent.0 };
        self.steps.push(Step { parent: Some(parent), depth, jump, ..Step::default() });
        self.current
    }

    /// Adds an item. `is_recorded` is false where its record belongs to another run.
    pub fn add(&mut self, step: StepId, id: Text, is_recorded: bool) -> Item {
        let item = Item(self.ids.len());
        self.ids.push(id.clone());
        if !self.leads_to(step, self.current) {
            self.mark_current();
            self.suspect("rewind");
        }
        if step != self.current || self.steps[step.0].seen.is_some() {
            self.late.push(step, item);
        }
        self.steps[step.0].added.push(item);
        if is_recorded {
            self.stated.add(id, item);
        } else {
            self.doubt = Some("fork");
        }
        item
    }

    /// The system prompt is in every window, until another takes its place.
    pub fn set_system_prompt(&mut self, id: Text) {
        let item = Item(self.ids.len());
        self.ids.push(id.clone());
        self.stated.add(id, item);
        self.prompts.insert(item);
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
        self.mark_current();
        self.suspect("compaction");
        let step = self.open(Self::ROOT);
        self.steps[step.0].added =
            kept.into_iter().filter(|item| !self.prompts.contains(item)).collect();
        for uuid in lines {
            if let Some(line) = self.lines.get_mut(*uuid) {
                line.step = step;
            }
        }
        step
    }

    pub fn drop_items(&mut self, parent: StepId, mut dropped: Vec<Item>) -> StepId {
        dropped.retain(|item| !self.prompts.contains(item));
        let step = self.open(parent);
        self.suspect("microcompaction");
        self.steps[step.0].dropped = dropped;
        step
    }

    /// The records from here on go to another run, which has none of these items.
    pub fn change_run(&mut self) {
        self.stated.change_run();
        self.doubt = Some("fork");
    }

    fn suspect(&mut self, reason: &'static str) {
        self.doubt.get_or_insert(reason);
    }

    fn mark_current(&mut self) {
        self.mark(self.current);
    }

    fn mark(&mut self, step: StepId) {
        if self.doubt.is_none() {
            let (late, system_prompt) = (self.late.count(), self.system_prompt);
            self.steps[step.0].seen =
                self.stated.latest().map(|mark| Seen { mark, late, system_prompt });
        }
    }

    /// Whether `ancestor` is `step` or above it.
    fn leads_to(&self, ancestor: StepId, StepId(mut step): StepId) -> bool {
        while step > ancestor.0 {
            let Step { jump, parent, .. } = self.steps[step];
            step = if jump >= ancestor.0 { jump } else { parent.unwrap_or(Self::ROOT).0 };
        }
        step == ancestor.0
    }

    /// The fields of a `compaction` record with this id, if a reader would infer a wrong window.
    pub fn correction(&mut self, id: Text) -> Option<Object> {
        let reason = self.doubt.take()?;
        let change = self.nearby_change().unwrap_or_else(|| self.smallest_change());
        if change.is_empty() && change.base == self.stated.latest() {
            return None;
        }
        let fields = object! {
            "reason": reason,
            "window_after": change.base.map(|base| self.stated.id(base).clone()),
            "without": (!change.without.is_empty()).then(|| self.ids_of(&change.without)),
            "ids": self.ids_of(&change.with),
        };
        self.stated.push(id, change);
        let step = &self.steps[self.current.0];
        if let Some(parent) =
            step.parent.filter(|_| step.added.is_empty() && step.dropped.is_empty())
        {
            self.mark(parent);
        }
        Some(fields)
    }

    /// The change from a window that was seen lately or close by, which takes no walk through all
    /// of it. `None` where that walk is as short.
    fn nearby_change(&self) -> Option<Change> {
        let (mut effort, mut best) = (self.steps[self.current.0].depth, None);
        let ancestors = std::iter::successors(Some(self.current), |it| self.steps[it.0].parent);
        for (distance, step) in ancestors.enumerate() {
            if distance >= effort {
                break;
            }
            if let Some(seen) = self.steps[step.0].seen.filter(|it| self.stated.holds(it.mark))
                && let cost = distance + self.late.since(seen.late, step).len()
                && cost < effort
            {
                (effort, best) = (cost, Some((distance, step, seen)));
            }
        }
        let (distance, base, seen) = best?;
        let late = self.late.since(seen.late, base).iter();
        let late = late.filter(|(step, _)| self.leads_to(*step, base));
        let below = self.path().take(distance);
        let mut without = Vec::from_iter(below.clone().flat_map(|step| &step.dropped).copied());
        let dropped = HashSet::from_iter(without.iter().copied());
        let added = late.map(|(_, item)| item).chain(below.flat_map(|step| &step.added));
        let mut with = Vec::from_iter(added.filter(|item| !dropped.contains(item)).copied());
        if seen.system_prompt != self.system_prompt {
            without.extend(seen.system_prompt);
            with.extend(self.system_prompt);
        }
        with.sort_unstable();
        Some(Change { base: Some(seen.mark), without, with })
    }

    fn smallest_change(&self) -> Change {
        let window = self.window();
        let nearest = self.path().find_map(|step| step.seen).map(|seen| seen.mark);
        let from_latest = self.stated.change(self.stated.latest(), &window);
        if from_latest.is_empty() {
            return from_latest;
        }
        let bases = [None, nearest.filter(|mark| self.stated.holds(*mark))];
        let changes = bases.map(|base| self.stated.change(base, &window));
        changes.into_iter().chain([from_latest]).min_by_key(Change::size).unwrap_or_default()
    }

    /// The ids of the true window, for the summary with this id, which is added next.
    pub fn restate(&mut self, id: Text) -> Json {
        self.doubt = None;
        let with = self.window();
        let ids = self.ids_of(&with);
        self.stated.push(id, Change { with, ..Change::default() });
        ids
    }

    fn ids_of(&self, items: &[Item]) -> Json {
        items.iter().map(|item| self.ids[item.0].clone()).collect()
    }

    /// The current step and its ancestors.
    fn path(&self) -> impl Iterator<Item = &Step> + Clone {
        let current = &self.steps[self.current.0];
        std::iter::successors(Some(current), |step| Some(&self.steps[step.parent?.0]))
    }

    fn window(&self) -> Vec<Item> {
        let path = self.path();
        let dropped: HashSet<_> = path.clone().flat_map(|step| &step.dropped).collect();
        let items = path.flat_map(|step| &step.added).filter(|item| !dropped.contains(item));
        let mut window: Vec<_> = items.copied().chain(self.system_prompt).collect();
        window.sort_unstable();
        window.dedup();
        window
    }
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64_with_seed;

    use super::*;

    #[test]
    fn a_rewind_after_a_late_result_is_stated_from_close_by() {
        let mut tree = Tree::default();
        for turn in 0..50 {
            tree.open(tree.current);
            tree.add(tree.current, turn.to_string().into(), true);
        }
        for step in (10..50).map(StepId) {
            tree.add(step, format!("late-{}", step.0).into(), true);
            tree.open(step);
            assert!(tree.nearby_change().unwrap().size() <= 3);
            tree.correction(format!("window-{}", step.0).into());
        }
    }

    #[test]
    fn after_any_history_a_correction_leaves_the_true_window() {
        for seed in 0..200 {
            let mut tree = Tree::default();
            for turn in 0..80_u8 {
                let roll =
                    |salt, sides: usize| xxh3_64_with_seed(&[turn, salt], seed) as usize % sides;
                let (id, any_step) =
                    (Text::from(turn.to_string()), StepId(roll(0, tree.steps.len())));
                let items = Vec::from_iter((0..tree.ids.len()).step_by(1 + roll(1, 9)).map(Item));
                match roll(2, 24) {
                    0 => tree.set_system_prompt(id),
                    1 => _ = tree.compact(items, &[]),
                    2 => _ = tree.add(any_step, id, roll(3, 2) == 0),
                    3 if roll(3, 4) == 0 => tree.change_run(),
                    4..6 => _ = tree.drop_items(tree.current, items),
                    6..9 => _ = tree.open(any_step),
                    9..13 => _ = tree.open(tree.current),
                    13..18 => _ = tree.add(tree.current, id, true),
                    _ => {
                        tree.correction(id);
                        let error = tree.stated.change(tree.stated.latest(), &tree.window());
                        assert!(error.is_empty(), "seed {seed}, turn {turn}");
                    }
                }
            }
        }
    }
}
