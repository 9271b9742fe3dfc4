//! Keeps the parts of a value that say something, and says what they say.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use super::flows::{Origin, TracedPart, TracedValue, Verdict, excerpt};
use super::study::{Hit, Standing};
use super::written::Written;
use crate::flow::{Disguise, PartKind};

/// A part of a value, and where the window has it, by [`Standing`].
pub struct Candidate<'h> {
    pub kind: PartKind,
    pub range: Range<usize>,
    pub disguise: Disguise,
    pub hits: Vec<&'h Hit>,
}

pub fn is_within(inner: &Range<usize>, outer: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// `unfound` is the verdict on what the window does not have, and `untrusted` that on what was
/// found in untrusted text alone.
pub fn value(
    Written { argument, is_lost }: &Written,
    candidates: Vec<Candidate>,
    unfound: Verdict,
    untrusted: Verdict,
    lacks_key: bool,
) -> TracedValue {
    let blank = Arc::new(excerpt(b"", 0..0));
    let part = |candidate: Candidate| TracedPart {
        kind: candidate.kind,
        is_whole: argument.is_all(&candidate.range),
        verdict: match candidate.standing() {
            Some(Standing::Trusted) => Verdict::Trusted,
            Some(Standing::Untrusted) => untrusted,
            Some(Standing::Echo) => Verdict::Echo,
            Some(Standing::OwnField) => Verdict::OwnFields,
            None if lacks_key && candidate.kind == PartKind::Secret => Verdict::NeedsKey,
            None => unfound,
        },
        origins: Vec::from_iter(candidate.hits.iter().map(|hit| Origin {
            source: hit.input,
            range: hit.range.clone(),
            disguise: hit.disguise.max(candidate.disguise),
            is_echo: hit.standing == Standing::Echo,
            excerpt: blank.clone(),
        })),
        range: candidate.range,
    };
    let mut parts = Vec::from_iter(telling(candidates).into_iter().map(part));
    parts.sort_by_key(|part| {
        let length = if part.origins.is_empty() { 0 } else { part.range.len() };
        (part.verdict, !part.is_whole, !part.kind.is_distinctive(), Reverse(length))
    });
    let verdict = match parts.first() {
        Some(part) => part.verdict,
        None if *is_lost => Verdict::Unknown,
        None if argument.is_traceable() => unfound,
        None => Verdict::TooCommon,
    };
    TracedValue { path: argument.path.clone(), text: argument.text.clone(), verdict, parts }
}

/// Drops what an outer part already says, and what an agent could well have worded by itself.
fn telling(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates
        .sort_by_key(|it| (it.range.start, Reverse(it.range.end), it.hits.is_empty(), it.kind));
    let is_lead = |it: &&Candidate| !it.hits.is_empty() || it.kind == PartKind::Secret;
    let leads = Vec::from_iter(candidates.iter().filter(is_lead).map(|it| it.range.clone()));
    let has_lead = |range: &Range<usize>| {
        let later = &leads[leads.partition_point(|lead| lead.start < range.start)..];
        later.iter().take_while(|lead| lead.start < range.end).any(|lead| is_within(lead, range))
    };
    let (mut kept, mut open) = (Vec::<Candidate>::new(), Vec::<usize>::new());
    for mut candidate in candidates {
        open.retain(|outer| candidate.range.start < kept[*outer].range.end);
        let outers = open.iter().map(|outer| &kept[*outer]);
        let outers = Vec::from_iter(outers.filter(|it| is_within(&candidate.range, &it.range)));
        if candidate.standing() != Some(Standing::OwnField) {
            candidate.hits.retain(|hit| hit.standing != Standing::OwnField);
        }
        let says_more = match candidate.standing() {
            None if candidate.kind == PartKind::Secret => {
                outers.iter().all(|it| it.hits.is_empty())
            }
            None => outers.is_empty() && is_a_fact(candidate.kind) && !has_lead(&candidate.range),
            Some(standing) => {
                let is_named = candidate.kind.is_distinctive() && candidate.kind != PartKind::Path;
                let is_elsewhere = |outer: &Candidate| {
                    outer.hits.iter().all(|hit| hit.input != candidate.hits[0].input)
                };
                outers.iter().all(|outer| match outer.standing() {
                    // Who first named an address matters, whoever worded the sentence around it.
                    Some(known) if known == standing => {
                        is_named && standing == Standing::Untrusted && is_elsewhere(outer)
                    }
                    Some(known) => standing < known,
                    None => true,
                })
            }
        };
        if says_more {
            open.push(kept.len());
            kept.push(candidate);
        }
    }
    kept
}

/// Whether an agent would have had to be told it, so that it matters if nothing did.
fn is_a_fact(kind: PartKind) -> bool {
    kind.is_distinctive() || matches!(kind, PartKind::Table | PartKind::Amount | PartKind::Number)
}

impl Candidate<'_> {
    fn standing(&self) -> Option<Standing> {
        self.hits.first().map(|hit| hit.standing)
    }
}
