//! A JSON object.

use super::{Json, Text};

/// Members in the order written. Keys are unique.
#[derive(Clone, Debug, Default, Eq)]
pub struct Object {
    members: Vec<(Text, Json)>,
    /// The [`bit`] of each key that it has ever had. Most look-ups are of keys that are absent.
    sketch: u64,
}

/// For a key that is written out in the code, the compiler works this out.
#[inline(always)]
fn bit(key: &str) -> u64 {
    let byte = |byte: Option<&u8>| usize::from(byte.copied().unwrap_or_default());
    let bytes = key.as_bytes();
    1 << ((bytes.len() * 11 + byte(bytes.first()) * 5 + byte(bytes.last())) % 64)
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.members == other.members
    }
}

impl Object {
    pub fn with_capacity(members: usize) -> Self {
        Self { members: Vec::with_capacity(members), sketch: 0 }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.position(key).map(|position| &self.members[position].1)
    }

    #[inline]
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json> {
        self.position(key).map(|position| &mut self.members[position].1)
    }

    #[inline]
    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    #[inline]
    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let position = self.position(key)?;
        Some(self.members.remove(position).1)
    }

    /// Removes the member and returns its value, or null.
    #[inline]
    pub fn take(&mut self, key: &str) -> Json {
        self.remove(key).unwrap_or_default()
    }

    /// Removes the member if it is a string or a number, as [`Json::as_id`] reads it.
    pub fn take_id(&mut self, key: &str) -> Option<Text> {
        self[key].as_id()?;
        self.take(key).as_id().map(Text::from)
    }

    /// Renames a member in place. One that has the new name already is set aside.
    #[inline]
    pub fn rename(&mut self, from: &str, to: &str) {
        if let Some(position) = self.position(from) {
            self.set_aside(to);
            self.set_name(position, to.into());
        }
    }

    /// `None` for an object with no members, so that [`object!`] leaves it out.
    pub fn non_empty(self) -> Option<Self> {
        (!self.is_empty()).then_some(self)
    }

    /// Replaces the member in place, or adds it at the end.
    #[inline]
    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        match self.get_mut(key) {
            Some(slot) => *slot = value.into(),
            None => {
                self.sketch |= bit(key);
                self.members.push((key.into(), value.into()));
            }
        }
    }

    /// Like [`set`](Self::set), unless the value is `None` or null.
    #[inline]
    pub fn set_present(&mut self, key: &str, value: impl Into<Json>) {
        let value = value.into();
        if !value.is_null() {
            self.set(key, value);
        }
    }

    /// These members, then those of `rest`, which has none of the same keys.
    pub fn followed_by(self, mut rest: Object) -> Object {
        rest.sketch |= self.sketch;
        rest.members.splice(..0, self.members);
        rest
    }

    /// Keeps a member whose name is not the event's to use, with underscores in front.
    #[inline]
    pub fn set_aside(&mut self, key: &str) {
        if let Some(position) = self.position(key) {
            self.set_name(position, free_name(key, |name| self.contains(name)));
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Json)> {
        self.members.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (&str, &mut Json)> {
        self.members.iter_mut().map(|(name, value)| (name.as_str(), value))
    }

    /// Sorts the members by code point.
    pub(super) fn sort(&mut self) {
        self.members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    }

    #[inline(always)]
    fn position(&self, key: &str) -> Option<usize> {
        (self.sketch & bit(key) != 0)
            .then(|| self.members.iter().position(|(name, _)| name == key))?
    }

    fn set_name(&mut self, position: usize, name: Text) {
        self.sketch |= bit(&name);
        self.members[position].0 = name;
    }
}

fn free_name(key: &str, taken: impl Fn(&str) -> bool) -> Text {
    let mut name = Text::from(key);
    loop {
        name.insert(0, '_');
        if !taken(&name) {
            return name;
        }
    }
}

impl From<Vec<(Text, Json)>> for Object {
    /// Where a key repeats, the last one keeps the name, as other parsers read it. Earlier ones
    /// become `_key`, `_key.2`, `_key.3` and so on.
    fn from(mut members: Vec<(Text, Json)>) -> Self {
        const COMPARE_DIRECTLY: usize = 24;
        let mut sketch = 0;
        let repeats = |(i, (key, _)): (usize, &(Text, Json))| {
            let earlier = sketch;
            sketch |= bit(key);
            sketch == earlier && members[..i].iter().any(|member| member.0 == *key)
        };
        if members.len() <= COMPARE_DIRECTLY && !members.iter().enumerate().any(repeats) {
            return Self { members, sketch };
        }
        let mut uses = foldhash::HashMap::<Text, usize>::default();
        uses.extend(members.iter().map(|(key, _)| (key.clone(), 0)));
        for (key, _) in members.iter_mut().rev() {
            let later = *uses.entry(key.clone()).and_modify(|n| *n += 1).or_default() - 1;
            if later > 0 {
                let stem = if later == 1 { key.to_string() } else { format!("{key}.{later}") };
                *key = free_name(&stem, |name| uses.contains_key(name));
                uses.insert(key.clone(), 0);
            }
        }
        Self { sketch: members.iter().fold(0, |sketch, (key, _)| sketch | bit(key)), members }
    }
}

impl IntoIterator for Object {
    type Item = (Text, Json);
    type IntoIter = std::vec::IntoIter<(Text, Json)>;

    fn into_iter(self) -> Self::IntoIter {
        self.members.into_iter()
    }
}
