//! Finds records by their kind, and by text in them or in their content.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use memchr::memmem;
use rayon::prelude::*;
use regex::bytes::{Regex, RegexBuilder};

use super::Inquiry;
use crate::error::{Error, Result};
use crate::evidence::{Checked, Field, Lookup, as_stored};
use crate::format::hash::Hash;
use crate::format::record::{ContentRef, Kind, RESERVED_KEYS};
use crate::json::{Json, Text, to_pointer_token};

/// How much is kept on each side of a match.
const CONTEXT_BYTES: usize = 400;
const REMEMBERED_CONTENTS: usize = 1 << 15;
/// Keys nearer the top than this are the format's own, and would match nearly every record.
const OWN_KEY_DEPTH: usize = 3;

pub struct Search {
    kinds: Vec<Kind>,
    pattern: Option<Pattern>,
    /// Agents cite the same content again and again.
    searched: quick_cache::sync::Cache<Hash, Option<Arc<Excerpt>>>,
}

struct Pattern {
    plain: Regex,
    /// The text as it stands inside a JSON string.
    escaped: Regex,
}

/// A match and the text around it.
#[derive(Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub before: String,
    pub matched: String,
    pub after: String,
}

pub struct Hit {
    pub record: Checked,
    /// The JSON Pointer of the first value that holds the text, if text was asked for.
    pub found: Option<(Text, Arc<Excerpt>)>,
}

impl Search {
    /// No kinds means any kind. Case is ignored in `text`.
    pub fn new(text: Option<&str>, kinds: Vec<Kind>) -> Result<Self> {
        let compile = |text: &str| {
            RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().map_err(|_| {
                Error::new("the text to search for is too long").hint("search for a part of it")
            })
        };
        let pattern = |text| -> Result<_> {
            let escaped = compile(&String::from_utf8_lossy(&as_stored(text)))?;
            Ok(Pattern { plain: compile(text)?, escaped })
        };
        let pattern = text.filter(|text| !text.is_empty()).map(pattern).transpose()?;
        Ok(Self { kinds, pattern, searched: quick_cache::sync::Cache::new(REMEMBERED_CONTENTS) })
    }
}

impl Inquiry {
    /// Gives `sink` each hit in the run, or in all stores, in the order of recording.
    pub fn search(
        &self,
        search: &Search,
        run_id: Option<&str>,
        mut sink: impl FnMut(Hit) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let test = |record| self.test(search, record).transpose();
        if let Some(run_id) = run_id {
            let records = self.find(&[Lookup::Exact(Field::Run, run_id)])?;
            for hit in records.into_par_iter().filter_map(test).collect::<Vec<_>>() {
                if sink(hit?)?.is_break() {
                    break;
                }
            }
            return Ok(());
        }
        let finder = |text: &str| memmem::Finder::new(text).into_owned();
        let kinds = Vec::from_iter(
            search.kinds.iter().map(|kind| finder(&format!(r#""kind":"{}""#, kind.name()))),
        );
        let cites_content = finder(r#","refs":["#);
        let worth_parsing = |line: &[u8]| {
            (kinds.is_empty() || kinds.iter().any(|kind| kind.find(line).is_some()))
                && search.pattern.as_ref().is_none_or(|pattern| {
                    cites_content.find(line).is_some() || pattern.escaped.is_match(line)
                })
        };
        self.note(self.evidence.scan(worth_parsing, test, |hit| sink(hit?))?);
        Ok(())
    }

    fn test(&self, search: &Search, record: Checked) -> Result<Option<Hit>> {
        if !search.kinds.is_empty() && !search.kinds.contains(&record.kind) {
            return Ok(None);
        }
        let Some(pattern) = &search.pattern else { return Ok(Some(Hit { record, found: None })) };
        // What was done and read explains a hit better than an id or the source's leftovers do.
        let in_line = |wanted: fn(&str) -> bool| {
            let mut members = record.fields.iter().filter(|(key, _)| wanted(key));
            members.find_map(|(key, value)| pattern.in_member(key, value, 1))
        };
        let mut found = in_line(|key| key == "action");
        let mut refs = Vec::from_iter(&record.refs);
        refs.sort_by_key(|cited| !matches!(&*cited.path, "/content" | "/result"));
        for cited in refs {
            if found.is_none() {
                let excerpt = self.search_content(search, pattern, &record, cited)?;
                found = excerpt.map(|excerpt| (cited.path.clone(), excerpt));
            }
        }
        let found = found.or_else(|| {
            in_line(|key| !matches!(key, "action" | "kind") && !RESERVED_KEYS.contains(&key))
        });
        Ok(found.map(|found| Hit { record, found: Some(found) }))
    }

    fn search_content(
        &self,
        search: &Search,
        pattern: &Pattern,
        record: &Checked,
        cited: &ContentRef,
    ) -> Result<Option<Arc<Excerpt>>> {
        // The same bytes may be gone from one segment and present in another.
        let place = [record.place().store, record.place().segment(), cited.json.into()];
        let key = Hash::of_parts(&[&cited.sha256.0, place.map(usize::to_le_bytes).as_flattened()]);
        search.searched.get_or_insert_with(&key, || {
            let Ok(bytes) = self.bytes(record, cited)? else { return Ok(None) };
            let differs = cited.json && pattern.escaped.as_str() != pattern.plain.as_str();
            let escaped = || differs.then(|| excerpt(&pattern.escaped, &bytes))?;
            Ok(excerpt(&pattern.plain, &bytes).or_else(escaped))
        })
    }
}

impl Pattern {
    fn in_member(&self, key: &str, value: &Json, depth: usize) -> Option<(Text, Arc<Excerpt>)> {
        let within = |text: &str| Some((Text::default(), excerpt(&self.plain, text.as_bytes())?));
        let (rest, excerpt) = match value {
            Json::String(text) | Json::Number(text) => within(text),
            Json::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
                self.in_member(
                    itoa::Buffer::new().format(index),
                    item,
                    depth.min(OWN_KEY_DEPTH - 2),
                )
            }),
            Json::Object(object) => {
                object.iter().find_map(|(key, value)| self.in_member(key, value, depth + 1))
            }
            Json::Null | Json::Bool(_) => None,
        }
        .or_else(|| (depth >= OWN_KEY_DEPTH).then(|| within(key))?)?;
        Some((format!("/{}{rest}", to_pointer_token(key)).into(), excerpt))
    }
}

fn excerpt(pattern: &Regex, bytes: &[u8]) -> Option<Arc<Excerpt>> {
    let Range { start, end } = pattern.find(bytes)?.range();
    let text = |range: Range<usize>| String::from_utf8_lossy(&bytes[range]).into_owned();
    Some(Arc::new(Excerpt {
        before: text(start.saturating_sub(CONTEXT_BYTES)..start),
        matched: text(start..end),
        after: text(end..bytes.len().min(end + CONTEXT_BYTES)),
    }))
}
