//! The windows that a reader infers from a run's records, so that a new one can be stated as a
//! change to an earlier one.

use foldhash::HashSet;

use super::tree::Item;
use crate::json::Text;

/// The window as it stood after one record.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Mark(usize);

/// A window: that of `base`, less some items and with others.
#[derive(Default)]
pub struct Change {
    pub base: Option<Mark>,
    pub without: Vec<Item>,
    pub with: Vec<Item>,
}

#[derive(Default)]
pub struct Stated {
    /// Each record that changed the window, by its id.
    records: Vec<(Text, Change)>,
    /// Records before this one are in another run.
    first: usize,
}

impl Stated {
    pub fn latest(&self) -> Option<Mark> {
        self.records.len().checked_sub(1).map(Mark).filter(|mark| self.holds(*mark))
    }

    pub fn holds(&self, mark: Mark) -> bool {
        mark.0 >= self.first
    }

    pub fn id(&self, mark: Mark) -> &Text {
        &self.records[mark.0].0
    }

    pub fn push(&mut self, id: Text, change: Change) {
        self.records.push((id, change));
    }

    pub fn add(&mut self, id: Text, item: Item) {
        self.push(id, Change { base: self.latest(), without: Vec::new(), with: vec![item] });
    }

    pub fn change_run(&mut self) {
        self.first = self.records.len();
    }

    /// What turns the window at `base` into `window`, which is sorted.
    pub fn change(&self, base: Option<Mark>, window: &[Item]) -> Change {
        let (mut held, mut gone) = (Vec::new(), HashSet::<Item>::default());
        let change_at = |mark: Option<Mark>| Some(&self.records[mark?.0].1);
        for change in std::iter::successors(change_at(base), |change| change_at(change.base)) {
            held.extend(change.with.iter().filter(|item| !gone.contains(item)));
            gone.extend(&change.without);
        }
        held.sort_unstable();
        let less = |these: &[Item], those: &[Item]| {
            these.iter().copied().filter(|item| those.binary_search(item).is_err()).collect()
        };
        Change { base, without: less(&held, window), with: less(window, &held) }
    }
}

impl Change {
    /// How many ids it takes to state.
    pub fn size(&self) -> usize {
        usize::from(self.base.is_some()) + self.without.len() + self.with.len()
    }

    pub fn is_empty(&self) -> bool {
        self.without.is_empty() && self.with.is_empty()
    }
}
