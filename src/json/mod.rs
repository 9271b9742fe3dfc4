//! JSON as evidence needs it: keys in their order, numbers as written, no duplicate key lost.

mod parse;
mod write;

use std::fmt;

pub use compact_str::CompactString as Text;
pub use parse::{MAX_DEPTH, ParseError};
pub use write::write_string;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    /// The digits as the source wrote them.
    Number(Text),
    String(Text),
    Array(Vec<Json>),
    Object(Object),
}

/// Members in the order written. Keys are unique.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Object(Vec<(Text, Json)>);

/// Builds an [`Object`], leaving out members whose value is `None` or null.
#[macro_export]
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {{
        let mut object = $crate::json::Object::default();
        $(object.set_present($key, $value);)*
        object
    }};
}

static NULL: Json = Json::Null;

impl Json {
    pub fn is_null(&self) -> bool {
        matches!(self, Json::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Json::Bool(true))
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Json::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_number<T: std::str::FromStr>(&self) -> Option<T> {
        match self {
            Json::Number(digits) => digits.parse().ok(),
            _ => None,
        }
    }

    /// A string, or a number's digits: producers write ids both ways.
    pub fn as_id(&self) -> Option<&str> {
        match self {
            Json::String(text) | Json::Number(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    /// An array's elements; nothing for any other value.
    pub fn items(&self) -> &[Json] {
        match self {
            Json::Array(items) => items,
            _ => &[],
        }
    }

    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Json::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn as_object_mut(&mut self) -> Option<&mut Object> {
        match self {
            Json::Object(object) => Some(object),
            _ => None,
        }
    }

    /// Moves the value out, leaving null.
    pub fn take(&mut self) -> Json {
        std::mem::take(self)
    }

    /// The value at an RFC 6901 pointer.
    pub fn pointer_mut(&mut self, pointer: &str) -> Option<&mut Json> {
        pointer.split('/').skip(1).try_fold(self, |value, token| match value {
            Json::Object(object) => object.get_mut(&from_pointer_token(token)),
            Json::Array(items) => items.get_mut(token.parse::<usize>().ok()?),
            _ => None,
        })
    }
}

impl Object {
    pub fn with_capacity(members: usize) -> Self {
        Self(Vec::with_capacity(members))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Json> {
        self.0.iter_mut().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let position = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.remove(position).1)
    }

    /// Removes the member and returns its value, or null.
    pub fn take(&mut self, key: &str) -> Json {
        self.remove(key).unwrap_or_default()
    }

    /// Removes the member if it is a string or a number, as [`Json::as_id`] reads it.
    pub fn take_id(&mut self, key: &str) -> Option<Text> {
        self[key].as_id()?;
        self.take(key).as_id().map(Text::from)
    }

    /// Renames a member in place. One that has the new name already is set aside.
    pub fn rename(&mut self, from: &str, to: &str) {
        if let Some(position) = self.0.iter().position(|(name, _)| name == from) {
            self.set_aside(to);
            self.0[position].0 = to.into();
        }
    }

    /// `None` for an object with no members, so that [`object!`] leaves it out.
    pub fn non_empty(self) -> Option<Self> {
        (!self.is_empty()).then_some(self)
    }

    /// Replaces the member in place, or adds it at the end.
    pub fn set(&mut self, key: &str, value: impl Into<Json>) {
        match self.get_mut(key) {
            Some(slot) => *slot = value.into(),
            None => self.0.push((key.into(), value.into())),
        }
    }

    /// Like [`set`](Self::set), unless the value is `None` or null.
    pub fn set_present(&mut self, key: &str, value: impl Into<Json>) {
        let value = value.into();
        if !value.is_null() {
            self.set(key, value);
        }
    }

    /// These members, then those of `rest`, which has none of the same keys.
    pub fn followed_by(self, mut rest: Object) -> Object {
        rest.0.splice(..0, self.0);
        rest
    }

    /// Keeps a member whose name is not the event's to use, with underscores in front.
    pub fn set_aside(&mut self, key: &str) {
        if let Some(position) = self.0.iter().position(|(name, _)| name == key) {
            self.0[position].0 = free_name(key, |name| self.contains(name));
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Json)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (&str, &mut Json)> {
        self.0.iter_mut().map(|(name, value)| (name.as_str(), value))
    }
}

/// A key as a JSON Pointer spells it.
pub fn to_pointer_token(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

pub fn from_pointer_token(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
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
        let repeats =
            |(i, (key, _)): (usize, &(Text, Json))| members[..i].iter().any(|m| m.0 == *key);
        if members.len() <= COMPARE_DIRECTLY && !members.iter().enumerate().any(repeats) {
            return Self(members);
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
        Self(members)
    }
}

impl IntoIterator for Object {
    type Item = (Text, Json);
    type IntoIter = std::vec::IntoIter<(Text, Json)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// A missing member reads as null, so that look-ups chain.
impl std::ops::Index<&str> for Object {
    type Output = Json;

    fn index(&self, key: &str) -> &Json {
        self.get(key).unwrap_or(&NULL)
    }
}

impl std::ops::Index<&str> for Json {
    type Output = Json;

    fn index(&self, key: &str) -> &Json {
        self.as_object().map_or(&NULL, |object| &object[key])
    }
}

/// Compact JSON; `{:#}` indents it.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = Vec::new();
        if f.alternate() {
            self.write_pretty(&mut bytes);
        } else {
            self.write(&mut bytes);
        }
        f.write_str(&String::from_utf8_lossy(&bytes))
    }
}

macro_rules! convert {
    ($($from:ty => |$value:ident| $json:expr;)*) => {$(
        impl From<$from> for Json {
            fn from($value: $from) -> Self {
                $json
            }
        }
    )*};
}

convert! {
    bool => |value| Json::Bool(value);
    u64 => |value| Json::Number(itoa::Buffer::new().format(value).into());
    usize => |value| Json::from(value as u64);
    &str => |value| Json::String(value.into());
    String => |value| Json::String(value.into());
    Text => |value| Json::String(value);
    Object => |value| Json::Object(value);
    &Json => |value| value.clone();
}

impl<T: Into<Json>> From<Option<T>> for Json {
    fn from(value: Option<T>) -> Self {
        value.map_or(Json::Null, Into::into)
    }
}

impl<T: Into<Json>> FromIterator<T> for Json {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Json::Array(items.into_iter().map(Into::into).collect())
    }
}
