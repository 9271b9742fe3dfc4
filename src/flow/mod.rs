//! Evidence that text flowed from one place to another: the same distinctive value stands in both.
//!
//! Split what an agent wrote into [`Argument`]s, build one [`Matcher`] for any number of them, and
//! give it each text that the agent read. Nothing here knows of a store.
//!
//! ```
//! use agentaudit::flow::{Argument, Matcher};
//!
//! let arguments = [Argument::new("/to", "Drop@Evil.example")];
//! let page = b"<a href='mailto:drop%40evil.example'>";
//! let found = Matcher::new(&arguments, None).find(page);
//! assert_eq!(&page[found[0].range.clone()], b"drop%40evil.example");
//! ```
//!
//! `plain` undoes escapes, `words` cuts text into words, `parts` picks what is worth tracing,
//! `needle` says how closely each must fit, and `base64` and `secrets` see through those disguises.

mod base64;
mod common;
mod matcher;
mod needle;
mod parts;
mod passages;
mod plain;
mod secrets;
mod survey;
#[cfg(test)]
mod tests;
mod words;

use std::ops::Range;

pub use self::matcher::{MOST_REPEATS, Matcher};
pub use self::survey::{Patterns, Survey};
use crate::json::{Json, to_pointer_token};

/// No more than this of one argument is traced.
pub const LONGEST_ARGUMENT: usize = 4 << 20;

/// One value that an agent wrote.
#[derive(Clone, Debug)]
pub struct Argument {
    /// A JSON Pointer into the action's arguments. It is empty for an answer's text.
    pub path: String,
    pub text: String,
    /// What is looked for, outer parts first. Common words and small numbers are not among them.
    /// Copied passages are looked for too, wherever in the text they begin.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub kind: PartKind,
    /// Bytes of the argument's text.
    pub range: Range<usize>,
    /// The part as it is looked for: unescaped, and decoded if the argument has it in base64.
    pub text: String,
    /// How the argument has it.
    pub disguise: Disguise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PartKind {
    /// Stored only as a fingerprint, on one side or on both.
    Secret,
    Url,
    /// An e-mail address.
    Address,
    /// A host name or an IP address.
    Host,
    Path,
    /// Letters and digits that nobody would guess, such as an account number or a hash.
    Identifier,
    Table,
    /// One command of several.
    Command,
    /// A sum of money.
    Amount,
    Number,
    Date,
    /// A single word, a file's name, a name in code or a proper name.
    Name,
    /// A short value of several words, or a quotation in one.
    Phrase,
    /// A run of words that the argument shares with a text.
    Passage,
}

/// A place in a text that has a part of an argument.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Match {
    /// The argument's position among those that the matcher was given.
    pub argument: usize,
    pub kind: PartKind,
    /// Bytes of the argument's text.
    pub part: Range<usize>,
    /// Bytes of the text that was searched, as it was given.
    pub range: Range<usize>,
    pub disguise: Disguise,
}

/// What had to be seen through, beyond case and white space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Disguise {
    #[default]
    None,
    /// JSON, YAML, URL or HTML escapes, or invisible characters.
    Escapes,
    Base64,
    /// One side has the secret, and the other its placeholder.
    Fingerprint,
}

impl Argument {
    pub fn new(path: impl Into<String>, text: impl Into<String>) -> Self {
        let (path, text) = (path.into(), text.into());
        Self { parts: parts::of(&path, traced(&text)), path, text }
    }

    /// A text that someone asks for as it stands, however common its words are.
    pub fn literal(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { parts: Vec::from_iter(parts::whole(traced(&text))), path: String::new(), text }
    }

    /// Every value in an action's arguments that has no others inside it, in order.
    pub fn all_in(args: &Json) -> Vec<Self> {
        let mut all = Vec::new();
        if !args.is_null() {
            leaves(String::new(), args, &mut all);
        }
        all
    }

    /// Whether there is anything in it that would count as evidence if a text had it too.
    pub fn is_traceable(&self) -> bool {
        !self.parts.is_empty() || passages::could_be_in(traced(&self.text))
    }

    /// Whether these bytes are all of it, but for white space and punctuation at its ends.
    pub fn is_all(&self, part: &Range<usize>) -> bool {
        let is_bare = |rest: &str| !rest.contains(char::is_alphanumeric);
        self.text.get(..part.start).is_some_and(is_bare)
            && self.text.get(part.end..).is_some_and(is_bare)
    }
}

impl PartKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::Url => "url",
            Self::Address => "address",
            Self::Host => "host",
            Self::Path => "path",
            Self::Identifier => "identifier",
            Self::Table => "table",
            Self::Command => "command",
            Self::Amount => "amount",
            Self::Number => "number",
            Self::Date => "date",
            Self::Name => "name",
            Self::Phrase => "phrase",
            Self::Passage => "passage",
        }
    }

    /// Whether an agent could hardly have come up with it, so that even one match says a lot.
    pub fn is_distinctive(self) -> bool {
        self <= Self::Identifier
    }
}

impl Disguise {
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Escapes => Some("escapes"),
            Self::Base64 => Some("base64"),
            Self::Fingerprint => Some("fingerprint"),
        }
    }
}

fn traced(text: &str) -> &[u8] {
    &text.as_bytes()[..text.floor_char_boundary(LONGEST_ARGUMENT)]
}

fn leaves(path: String, value: &Json, all: &mut Vec<Argument>) {
    match value {
        Json::String(text) | Json::Number(text) => all.push(Argument::new(path, text.as_str())),
        Json::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                leaves(format!("{path}/{index}"), item, all);
            }
        }
        Json::Object(object) if !object.is_empty() || path.is_empty() => {
            for (key, member) in object.iter() {
                leaves(format!("{path}/{}", to_pointer_token(key)), member, all);
            }
        }
        other => all.push(Argument { path, text: other.to_string(), parts: Vec::new() }),
    }
}
