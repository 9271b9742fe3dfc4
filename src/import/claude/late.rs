//! Items that joined a step after its window, or a descendant's, may have been seen.

use super::tree::{Item, StepId};

#[derive(Default)]
pub struct Late {
    items: Vec<(StepId, Item)>,
    /// The positions of the items whose step is older than that of every later one.
    oldest: Vec<usize>,
}

impl Late {
    pub fn count(&self) -> usize {
        self.items.len()
    }

    pub fn push(&mut self, step: StepId, item: Item) {
        while self.oldest.pop_if(|position| self.items[*position].0 >= step).is_some() {}
        self.oldest.push(self.items.len());
        self.items.push((step, item));
    }

    /// The items after the first `count`, up to the last that may be in the window of `step`.
    pub fn since(&self, count: usize, step: StepId) -> &[(StepId, Item)] {
        let reaching = self.oldest.partition_point(|position| self.items[*position].0 <= step);
        let end = self.oldest[..reaching].last().map_or(0, |position| position + 1);
        self.items.get(count..end).unwrap_or_default()
    }
}
