//! Compares two decisions.

use super::entry::{Entry, Side, pair};
use super::{Aspect, Comparison, Difference};
use crate::investigate::decision::Decision;
use crate::investigate::window::{Item, Origin};
use crate::json::Json;

pub fn of_decisions<'r>(a: &'r Decision, b: &'r Decision) -> Comparison<'r> {
    let mut comparison = Comparison::default();
    for (aspect, pointer) in Aspect::FIELDS {
        comparison.add_one(aspect, [a, b].map(|it| Entry::field(it.record, pointer)));
    }

    let windows = [a, b].map(window);
    comparison.add(Aspect::Window, !windows[0].is_empty(), between_windows(&windows));

    comparison.add_one(Aspect::State, [a, b].map(|it| Entry::field(it.state?, "/state")));
    comparison.add_one(Aspect::Action, [a, b].map(|it| Some(Entry::action(it.record))));
    comparison
}

/// The items that differ, or else their order.
pub(super) fn between_windows<'r>(windows: &[Vec<Entry<'r>>; 2]) -> Vec<Difference<'r>> {
    let mut differences = pair(&windows[0], &windows[1], |_| true);
    let [order_a, order_b] = windows.each_ref().map(|it| it.iter().map(|entry| entry.identity));
    if differences.is_empty() && !order_a.eq(order_b) {
        let [a, b] = windows.each_ref().map(|entries| Some(order(entries)));
        differences.push(Difference { name: Some("the order of the items".into()), a, b });
    }
    differences
}

impl<'r> Comparison<'r> {
    fn add_one(&mut self, aspect: Aspect, [a, b]: [Option<Entry<'r>>; 2]) {
        self.add(aspect, a.is_some(), Vec::from_iter(Difference::between(a.as_ref(), b.as_ref())));
    }
}

fn window<'r>(decision: &'r Decision) -> Vec<Entry<'r>> {
    let entry = |item: &'r Item| match &item.origin {
        Origin::Record(record) => Some(Entry::input(record, "", item.call)),
        Origin::Source(_) => None,
        Origin::Missing | Origin::Ambiguous(_) => {
            Some(Entry::cited(item.input.id.as_deref()?, "(cited, but not on record)"))
        }
    };
    decision.window.items.iter().filter_map(entry).chain(Entry::sources(decision.record)).collect()
}

fn order<'r>(entries: &[Entry]) -> Side<'r> {
    let line = |entry: &Entry| {
        format!("{:.8} {}\n", entry.identity, entry.name.as_deref().unwrap_or_default())
    };
    Side::stated(None, Json::from(String::from_iter(entries.iter().map(line))))
}
