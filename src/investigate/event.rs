//! Reads an event's fields the same way before it is recorded and after its content was taken out.

use crate::format::hash::Hash;
use crate::format::record::{ContentRef, has_error};
use crate::json::{Json, Object, Text};

/// Where a field's value is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Slot {
    #[default]
    Absent,
    Inline(Json),
    Stored(ContentRef),
    /// Not kept. Sensitive content has a fingerprint and no hash.
    Withheld {
        sha256: Option<Hash>,
        length: Option<u64>,
    },
}

impl Slot {
    pub fn is_present(&self) -> bool {
        *self != Self::Absent
    }

    pub fn sha256(&self) -> Option<Hash> {
        match self {
            Self::Stored(cited) => Some(cited.sha256),
            Self::Withheld { sha256, .. } => *sha256,
            _ => None,
        }
    }

    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Stored(cited) => Some(cited.length),
            Self::Withheld { length, .. } => *length,
            _ => None,
        }
    }
}

pub struct Event<'a> {
    pub fields: &'a Object,
    /// The entries of `refs` and `withheld` by path, and whether each is stored.
    apart: foldhash::HashMap<&'a str, (&'a Json, bool)>,
}

impl<'a> Event<'a> {
    pub fn new(fields: &'a Object) -> Self {
        let entries = |list: &str, stored: bool| {
            let entries = fields[list].items().iter();
            entries.filter_map(move |entry| Some((entry["path"].as_str()?, (entry, stored))))
        };
        Self { fields, apart: entries("refs", true).chain(entries("withheld", false)).collect() }
    }

    /// What the line itself has at a JSON Pointer whose keys need no escapes.
    pub fn get(&self, pointer: &str) -> &'a Json {
        let mut keys = pointer.split('/').skip(1);
        let top = &self.fields[keys.next().unwrap_or_default()];
        keys.fold(top, |value, key| {
            let item = || value.items().get(key.parse::<usize>().ok()?);
            matches!(value, Json::Array(_)).then(item).flatten().unwrap_or_else(|| &value[key])
        })
    }

    pub fn slot(&self, pointer: &str) -> Slot {
        let Some(&(entry, stored)) = self.apart.get(pointer) else {
            return match self.get(pointer) {
                Json::Null => Slot::Absent,
                value => Slot::Inline(value.clone()),
            };
        };
        match (entry["sha256"].as_str().and_then(Hash::from_hex), entry["length"].as_number()) {
            (Some(sha256), Some(length)) if stored => {
                let json = entry["json"].is_true();
                Slot::Stored(ContentRef { path: pointer.into(), sha256, length, json })
            }
            (sha256, length) => Slot::Withheld { sha256, length },
        }
    }

    /// Whether the [`slot`](Self::slot) has anything, however blank.
    pub fn holds(&self, pointer: &str) -> bool {
        self.apart.contains_key(pointer) || !self.get(pointer).is_null()
    }

    /// Whether there is a value that says something. A blank string or an empty list does not.
    pub fn has(&self, pointer: &str) -> bool {
        self.apart.contains_key(pointer)
            || match self.get(pointer) {
                Json::Null => false,
                Json::String(text) => !text.trim().is_empty(),
                Json::Array(items) => !items.is_empty(),
                _ => true,
            }
    }

    /// A string or number that the line holds.
    pub fn text(&self, pointer: &str) -> Option<&'a str> {
        self.get(pointer).as_id().filter(|text| !text.trim().is_empty())
    }

    /// The hash of the content at `pointer`, else the one that the event claims at `claim`.
    pub fn sha256(&self, pointer: &str, claim: &str) -> Option<Text> {
        let held = self.slot(pointer).sha256().map(|hash| hash.to_hex().as_str().into());
        held.or_else(|| self.text(claim).map(Text::from))
    }

    pub fn error(&self) -> Slot {
        if has_error(self.fields) { self.slot("/error") } else { Slot::Absent }
    }

    /// Where the text that a later decision could see is: an outcome's result, or else content.
    pub fn body_pointer(&self) -> &'static str {
        let is_outcome = self.text("/kind") == Some("outcome");
        let has = |pointer| self.slot(pointer).is_present();
        if is_outcome && (has("/result") || !has("/content")) { "/result" } else { "/content" }
    }

    /// What was taken out at or below `pointer`, each with the rest of its path.
    pub fn apart_within(&self, pointer: &str) -> impl Iterator<Item = (&'a str, Slot)> {
        self.apart.keys().filter_map(move |path| {
            let rest = path.strip_prefix(pointer)?;
            (rest.is_empty() || rest.starts_with('/')).then(|| (rest, self.slot(path)))
        })
    }
}

/// The ids in a list of them. Producers also write a lone id, or objects that have one.
pub fn ids_in(list: &Json) -> impl Iterator<Item = &str> {
    list.as_id().into_iter().chain(list.items().iter().filter_map(crate::format::record::id_of))
}
