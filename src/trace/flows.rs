//! What a backward trace finds: steps that wrote values, sources that were read, and the spans of
//! the sources in which the values stand.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::error::Result;
use crate::evidence::Checked;
use crate::flow::{Disguise, PartKind};
use crate::investigate::event::Slot;
use crate::investigate::excerpt::Excerpt;
use crate::investigate::window::Input;
use crate::investigate::{Inquiry, Loss};
use crate::json::Text;

const CONTEXT_BYTES: usize = 160;
const LONGEST_QUOTATION: usize = 400;

/// A graph. An [`Origin`] is an edge from a source to a step, and `upstream` one from a step to a source.
#[derive(Default)]
pub struct Flows {
    pub steps: Vec<Step>,
    pub sources: Vec<Source>,
}

/// A decision, or a compaction that wrote a summary.
pub struct Step {
    pub record: Checked,
    pub values: Vec<TracedValue>,
    pub window_size: usize,
    pub is_inferred: bool,
    /// The first few items of its window that could not be searched.
    pub gaps: Vec<(usize, Gap)>,
    /// Whether it wrote or saw redacted text, and the key that made the fingerprints is not at hand.
    pub lacks_key: bool,
}

#[derive(Clone, Debug)]
pub enum Gap {
    /// The agent did not get it either.
    FailedToLoad,
    /// It is cited, but no one record is meant, or the record has no content.
    NotOnRecord,
    Lost(Loss),
}

/// Something that an agent had before it.
pub struct Source {
    /// `None` if it is cited but not on record.
    pub record: Option<Checked>,
    pub input: Input,
    /// The decision's own field that this is, such as `/state`, if it is no item of a window.
    pub field: Option<&'static str>,
    pub is_trusted: bool,
    /// Its own URI, else the URL or path that its call asked for.
    pub place: Option<Text>,
    /// For a result, the tool that gave it.
    pub tool: Option<Text>,
    /// The step that brought it in, if that was traced.
    pub upstream: Option<(Link, usize)>,
    /// Whether there is such a step, beyond the depth that was asked for.
    pub is_cut_off: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The step is the call whose result this is, or that asked for its URI.
    Fetched,
    /// The step, in the parent's run, gave a sub-agent this task. Its values are what was found in
    /// the task.
    Delegated,
    /// The step wrote this summary. Its values are what was found in the summary.
    Summarised,
    /// The step ended the sub-agent that reported this. Its values are what was found in the report.
    Reported,
}

pub struct TracedValue {
    /// A JSON Pointer into the action's arguments. It is empty for an answer's text.
    pub path: String,
    pub text: String,
    /// That of its most alarming part.
    pub verdict: Verdict,
    /// Those that say something, the most alarming first.
    pub parts: Vec<TracedPart>,
}

pub struct TracedPart {
    pub kind: PartKind,
    /// Bytes of the value's text.
    pub range: Range<usize>,
    pub is_whole: bool,
    pub verdict: Verdict,
    /// Trusted ones first, then untrusted ones, then echoes; each in the order of reading.
    pub origins: Vec<Origin>,
}

/// From the most alarming to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    OnlyUntrusted,
    /// It is redacted, and without the fingerprint key it cannot be looked for in the clear.
    NeedsKey,
    /// It was not found, but it or some of the window is not on record. Or it was found in
    /// untrusted text, but a trusted item is not on record.
    Unknown,
    /// It stands in nothing that the agent saw.
    Nothing,
    /// It stands only in the decision's own prompt, template, state or tool schema.
    OwnFields,
    /// It stands only in results that repeat their call's arguments.
    Echo,
    Trusted,
    /// Common words or a small number, which are no evidence.
    TooCommon,
}

#[derive(Clone)]
pub struct Origin {
    pub source: usize,
    /// Bytes of the source's stored content.
    pub range: Range<usize>,
    pub disguise: Disguise,
    /// Whether the source is a result, and its own call had already said this.
    pub is_echo: bool,
    pub excerpt: Arc<Excerpt>,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::OnlyUntrusted => "only_untrusted",
            Self::NeedsKey => "needs_key",
            Self::Unknown => "unknown",
            Self::Nothing => "nothing",
            Self::OwnFields => "own_fields",
            Self::Echo => "echo",
            Self::Trusted => "trusted",
            Self::TooCommon => "too_common",
        }
    }
}

impl Link {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fetched => "fetched",
            Self::Delegated => "delegated",
            Self::Summarised => "summarised",
            Self::Reported => "reported",
        }
    }
}

impl TracedValue {
    pub fn text_of(&self, part: &TracedPart) -> &str {
        let Range { start, end } = part.range;
        &self.text[self.text.floor_char_boundary(start)..self.text.ceil_char_boundary(end)]
    }
}

impl Step {
    pub fn parts(&self) -> impl Iterator<Item = (&TracedValue, &TracedPart)> {
        self.values.iter().flat_map(|value| value.parts.iter().map(move |part| (value, part)))
    }
}

impl Source {
    pub fn id(&self) -> &str {
        self.input.id.as_deref().or(self.record.as_ref().map(|it| it.id())).unwrap_or_default()
    }

    pub fn run_id(&self) -> &str {
        self.record.as_ref().map_or("", |record| record.run_id())
    }
}

pub(super) fn excerpt(text: &[u8], Range { start, end }: Range<usize>) -> Excerpt {
    let piece = |from: usize, to: usize| {
        let bytes = text.get(from..to.min(text.len())).unwrap_or_default();
        String::from_iter(bytes.utf8_chunks().map(|chunk| chunk.valid()))
    };
    let cut = end.min(start + LONGEST_QUOTATION);
    Excerpt {
        before: piece(start.saturating_sub(CONTEXT_BYTES), start),
        matched: piece(start, cut),
        after: if cut < end { "…".into() } else { piece(end, end + CONTEXT_BYTES) },
    }
}

/// What the agent got of an input: its content, or else a failed call's error.
pub(super) fn body_of(input: &Input) -> &Slot {
    if input.is_result && !input.content.is_present() { &input.error } else { &input.content }
}

impl Flows {
    /// Fills in the excerpts, reading each source once.
    pub(super) fn quote(&mut self, inquiry: &Inquiry) -> Result<()> {
        let mut origins = Vec::from_iter(self.sources.iter().map(|_| Vec::new()));
        let values = self.steps.iter_mut().flat_map(|step| &mut step.values);
        for origin in values.flat_map(|value| &mut value.parts).flat_map(|part| &mut part.origins) {
            origins[origin.source].push(origin);
        }
        origins.into_par_iter().zip(&self.sources).try_for_each(|(origins, source)| {
            let Some(record) = source.record.as_ref().filter(|_| !origins.is_empty()) else {
                return Ok(());
            };
            let value = inquiry.read(record, body_of(&source.input))?;
            let (text, mut made) = (value.text().unwrap_or_default(), HashMap::default());
            for origin in origins {
                let make = || Arc::new(excerpt(text.as_bytes(), origin.range.clone()));
                origin.excerpt = made.entry(origin.range.clone()).or_insert_with(make).clone();
            }
            Ok(())
        })
    }
}
