//! Pairs responses with the requests of one side.

use foldhash::HashMap;

use crate::json::{Json, Text};

pub struct Requests<T> {
    /// By the id's value. Each has its turn, and whether its id is a string.
    waiting: HashMap<Text, Vec<(u64, bool, T)>>,
    turns: u64,
}

impl<T> Default for Requests<T> {
    fn default() -> Self {
        Self { waiting: HashMap::default(), turns: 0 }
    }
}

/// Peers write the id `1.0` back as `1`, and accept `"1"` for it.
fn key(id: &Json) -> Option<Text> {
    let written = id.as_str().or(id.as_id())?;
    let number = written.trim().parse::<f64>().ok().filter(|number| number.abs() < 9e15);
    Some(number.map_or(written.into(), |number| number.to_string().into()))
}

impl<T> Requests<T> {
    pub fn ask(&mut self, id: &Json, request: T) {
        let Some(key) = key(id) else { return };
        self.turns += 1;
        self.waiting.entry(key).or_default().push((self.turns, id.as_str().is_some(), request));
    }

    pub fn get_mut(&mut self, id: &Json) -> Option<&mut T> {
        let same = self.waiting.get_mut(&key(id)?)?;
        let position = best(same, id);
        Some(&mut same[position].2)
    }

    pub fn answer(&mut self, id: &Json) -> Option<T> {
        self.remove(id, |same| best(same, id))
    }

    /// Takes back the latest request with this id.
    pub fn withdraw(&mut self, id: &Json) {
        self.remove(id, |same| same.len() - 1);
    }

    fn remove(&mut self, id: &Json, choose: impl Fn(&[(u64, bool, T)]) -> usize) -> Option<T> {
        let (key, mut same) = self.waiting.remove_entry(&key(id)?)?;
        let (.., request) = same.remove(choose(&same));
        if !same.is_empty() {
            self.waiting.insert(key, same);
        }
        Some(request)
    }

    /// Those without a response, oldest first.
    pub fn open(&self) -> impl Iterator<Item = &T> {
        let mut all = Vec::from_iter(self.waiting.values().flatten());
        all.sort_unstable_by_key(|(turn, ..)| *turn);
        all.into_iter().map(|(.., request)| request)
    }
}

fn best<T>(same: &[(u64, bool, T)], id: &Json) -> usize {
    same.iter().position(|(_, is_string, _)| *is_string == id.as_str().is_some()).unwrap_or(0)
}
