//! JSON as evidence needs it: keys in their order, numbers as written, no duplicate key lost.

mod object;
mod parse;
mod write;

use std::fmt;

pub use compact_str::CompactString as Text;
pub use object::Object;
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

/// A key as a JSON Pointer spells it.
pub fn to_pointer_token(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

pub fn from_pointer_token(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

/// A missing member reads as null, so that look-ups chain.
impl std::ops::Index<&str> for Object {
    type Output = Json;

    #[inline]
    fn index(&self, key: &str) -> &Json {
        self.get(key).unwrap_or(&NULL)
    }
}

impl std::ops::Index<&str> for Json {
    type Output = Json;

    #[inline]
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
