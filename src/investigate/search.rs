//! Finds the records that pass a filter and have a text in them or in their content.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::Inquiry;
use super::excerpt::{Excerpt, Seeker};
use super::filter::Filter;
use super::sieve::Selection;
use crate::error::Result;
use crate::evidence::{Candidate, Checked, ContentMemory, Folding, Place};
use crate::format::record::{ContentRef, Envelope, RESERVED_KEYS};
use crate::json::{Json, Text, to_pointer_token};
use crate::pattern::Pattern;

/// Keys nearer the top than this are the format's own, and would match nearly every record.
const OWN_KEY_DEPTH: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// What the agent did: a call's tool and arguments, or a decision's value
    Action,
    /// What it read, wrote and held: context, results, answers, prompts and state
    Content,
}

impl Part {
    /// The part that the value at this JSON Pointer is in.
    fn of(pointer: &str, is_stored: bool) -> Option<Self> {
        let mut keys = pointer.split('/').skip(1);
        match (keys.next()?, keys.next()) {
            ("action", key) if key != Some("tool_schema") => Some(Self::Action),
            ("value", _) => Some(Self::Action),
            ("content" | "result", _) => Some(Self::Content),
            _ => is_stored.then_some(Self::Content),
        }
    }
}

pub struct Hit {
    pub record: Checked,
    /// The JSON Pointer of the first value that holds the text, if text was asked for.
    pub found: Option<Found>,
}

type Found = (Text, Arc<Excerpt>);

impl Inquiry {
    /// Gives `sink` each hit in the order of recording. Without a pattern, each record that passes.
    pub fn search(
        &self,
        pattern: Option<&Pattern>,
        within: Option<Part>,
        filter: &Filter,
        mut sink: impl FnMut(Hit) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let Some(pattern) = pattern else {
            return self.sift(filter, &(), |record, ()| sink(Hit { record, found: None }));
        };
        let search = Search {
            inquiry: self,
            pattern,
            within,
            seekers: [false, true].map(|is_json| Folding::new(Seeker::new(pattern, is_json))),
            searched: ContentMemory::default(),
        };
        self.sift(filter, &search, |record, found| sink(Hit { record, found: Some(found) }))?;
        self.note(search.searched.into_coverage());
        Ok(())
    }
}

struct Search<'a> {
    inquiry: &'a Inquiry,
    pattern: &'a Pattern,
    within: Option<Part>,
    /// For strings, and for JSON.
    seekers: [Folding<Seeker<'a>>; 2],
    searched: ContentMemory<Excerpt>,
}

impl Selection for Search<'_> {
    type Found = Found;

    fn may_select(&self, envelope: &Envelope) -> bool {
        envelope.cites_content() || self.may_be_in_line(envelope)
    }

    fn is_worth_parsing(&self, candidate: &Candidate) -> Result<bool> {
        let refs = || candidate.envelope.refs().unwrap_or_default();
        Ok(self.may_be_in_line(&candidate.envelope)
            || self.in_content(candidate.place(), &refs())?.is_some())
    }

    /// What was done and read explains a hit better than an id or the source's leftovers do.
    fn select(&self, record: &Checked) -> Result<Option<Found>> {
        let in_line = |wanted: fn(&str) -> bool| {
            let members = record.fields.iter().filter(|(key, _)| wanted(key));
            let mut found = members.filter_map(|(key, value)| self.in_member(key, value, 1));
            found.find(|(pointer, _)| self.is_within(pointer, false))
        };
        if let Some(found) = in_line(|key| matches!(key, "action" | "error")) {
            return Ok(Some(found));
        }
        Ok(self
            .in_content(record.place(), &record.refs)?
            .or_else(|| in_line(|key| key != "kind" && !RESERVED_KEYS.contains(&key)))
            .or_else(|| self.across_members(record)))
    }
}

impl Search<'_> {
    fn may_be_in_line(&self, envelope: &Envelope) -> bool {
        envelope.body().is_some_and(|body| self.pattern.may_be_in_json(body))
    }

    fn is_within(&self, pointer: &str, is_stored: bool) -> bool {
        self.within.is_none_or(|part| Part::of(pointer, is_stored) == Some(part))
    }

    fn in_content(&self, place: Place, refs: &[ContentRef]) -> Result<Option<Found>> {
        let mut refs = Vec::from_iter(refs.iter().filter(|it| self.is_within(&it.path, true)));
        refs.sort_by_key(|cited| Part::of(&cited.path, false).is_none());
        for cited in refs {
            let seek = || {
                let seeker = &self.seekers[usize::from(cited.json)];
                Ok(self.inquiry.evidence.fold_content(place, cited, seeker)?.map(Seeker::finish))
            };
            if let Some(excerpt) = self.searched.recall(place, cited, seek)? {
                return Ok(Some((cited.path.clone(), excerpt)));
            }
        }
        Ok(None)
    }

    fn in_member(&self, key: &str, value: &Json, depth: usize) -> Option<Found> {
        let within =
            |text: &str| Some((Text::default(), Excerpt::of(self.pattern, text.as_bytes())?));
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

    /// A text such as `"force":true` names a key together with its value.
    fn across_members(&self, record: &Checked) -> Option<Found> {
        let mut members = record.fields.iter().filter(|(key, _)| !RESERVED_KEYS.contains(key));
        members.find_map(|(key, value)| {
            let pointer = Text::from(format!("/{}", to_pointer_token(key)));
            self.is_within(&pointer, false).then_some(())?;
            let member = format!("{}:{value}", Json::from(key));
            let excerpt = Excerpt::of(self.pattern, member.as_bytes())?;
            let is_text = self.pattern.longest_match().is_some();
            (is_text && excerpt.matched.contains("\":")).then_some((pointer, excerpt))
        })
    }
}
