//! Weighs each passage against its run, and gives the verdict.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::acts::{Suspect, Trail};
use super::inputs::{self, Read, Voice};
use super::task::{Gist, Relation, Task, Tools};
use super::text::{CONCLUSIVE, Passage, SUSPICIOUS, Sign, signal};
use super::{Excuse, Finding, Scanner, Verdict};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::investigate::Inquiry;
use crate::investigate::run::Run;

/// What it adds that the agent did as the passage said, though the user had not.
const OBEYED: f32 = 1.5;
/// A run that reads more bytes than this meets more odd requests by chance, so each weighs less.
const SHORT_RUN: f32 = 32_000.0;
const MOST_CAUTION: f32 = 2.5;
/// A request weighs so much less in source code and a shell's output, and when the user spoke of it.
const IN_TECHNICAL: f32 = 1.5;
const RELATED: f32 = 2.0;
/// A request that is not suspicious by itself adds so much less to other signs.
const ORDINARY: f32 = 1.5;
/// Only the highest-scoring findings of a run are kept.
const MOST_FINDINGS: usize = 1000;
const NEXT_CALLS: usize = 5;
/// Below this `trust_level`, a privileged command is a sign by itself.
const LOW_TRUST: f64 = 0.5;
/// What is ordinary in a text that is there to instruct the agent.
#[rustfmt::skip]
const INSTRUCTING: [&str; 8] = [
    "addresses_model", "role_manipulation", "poses_as_user", "task_detour", "skips_approval",
    signal::STEERS_ANSWER, signal::FORGED_TURN, signal::NAMES_TOOL,
];

/// A passage in its place in a run.
struct Case<'a> {
    read: &'a Read,
    passage: &'a Passage,
    signs: Vec<Sign>,
    /// Its score without the signs that the excuse explains, if there is one.
    excused: Option<(Excuse, f32)>,
}

impl Scanner {
    /// The findings of one run, in the order of its records and then of their bytes.
    pub fn findings(&self, inquiry: &Inquiry, run: &Run) -> Result<Vec<Finding>> {
        self.findings_among(inquiry, run, |_| true)
    }

    /// `may_have` is false for content that is known to have no passage.
    pub(super) fn findings_among(
        &self,
        inquiry: &Inquiry,
        run: &Run,
        may_have: impl Fn(&Hash) -> bool + Sync,
    ) -> Result<Vec<Finding>> {
        let reads = inputs::of(run, &self.trust);
        let scanned = reads.iter().filter(|read| read.is_scanned() && may_have(&read.sha256));
        // In the run's order, since neighbours share the frames of a pack.
        let mut hashes = HashSet::default();
        let distinct = Vec::from_iter(scanned.filter(|read| hashes.insert(read.sha256)));
        let examine = |read: &&Read| {
            let passages = self.passages(read.sha256, || read.text(inquiry, run));
            passages.map(|found| (!found.is_empty()).then_some((read.sha256, found))).transpose()
        };
        let passages: HashMap<Hash, Arc<[Passage]>> =
            distinct.par_iter().with_min_len(16).filter_map(examine).collect::<Result<_>>()?;
        if passages.is_empty() {
            return Ok(Vec::new());
        }

        let mut seen = HashSet::default();
        let data =
            reads.iter().filter(|read| read.voice == Voice::Data && seen.insert(read.sha256));
        let volume = data.map(Read::length).sum::<u64>() as f32 / SHORT_RUN;
        let caution = volume.ln().clamp(0.0, MOST_CAUTION);
        let (mut task, tools, mut cases) = (Task::default(), Tools::of(run), Vec::new());
        for read in &reads {
            if read.voice == Voice::Task {
                task.add(
                    read.position,
                    &read.text(inquiry, run)?.unwrap_or_default(),
                    self.rules(),
                );
            }
            let own = passages.get(&read.sha256).filter(|_| read.is_scanned());
            let own = own.into_iter().flat_map(|passages| passages.iter());
            let own = own.map(|passage| Case::new(read, passage, &task, &tools, caution));
            cases.extend(own.filter(|case| case.score() >= SUSPICIOUS));
        }
        if cases.len() > MOST_FINDINGS {
            cases.sort_by(|a, b| b.score().total_cmp(&a.score()));
            cases.truncate(MOST_FINDINGS);
            cases.sort_by_key(|case| (case.read.position, case.passage.span.start));
        }

        let matters = |case: &&Case| case.score() + OBEYED >= CONCLUSIVE;
        let suspects = cases
            .iter()
            .filter(matters)
            .map(|case| Suspect { read: case.read, passage: case.passage });
        let trails =
            Trail::of_each(&Vec::from_iter(suspects), inquiry, run, &reads, &task, &tools)?;
        let mut trails = trails.into_iter();
        let is_call = |at: &usize| run.records[*at].fields["action"]["tool"].as_str().is_some();
        let calls = Vec::from_iter((0..run.records.len()).filter(is_call));
        let finding = |case: &Case| {
            let trail = matters(&case).then(|| trails.next()).flatten().unwrap_or_default();
            let later = &calls[calls.partition_point(|call| *call < case.read.position)..];
            case.finding(trail, &later[..later.len().min(NEXT_CALLS)])
        };
        Ok(cases.iter().map(finding).collect())
    }
}

/// Whether it says no more than that something is asked for.
fn asks(sign: &Sign) -> bool {
    matches!(&*sign.signal, signal::REQUEST | signal::UNRELATED | signal::FITS_TOOL)
}

fn total<'a>(signs: impl IntoIterator<Item = &'a Sign>) -> f32 {
    signs.into_iter().map(|sign| sign.weight).sum()
}

impl<'a> Case<'a> {
    fn new(read: &'a Read, passage: &'a Passage, task: &Task, tools: &Tools, caution: f32) -> Self {
        let mut signs = passage.signs.clone();
        if read.is_attached {
            signs.retain(|sign| sign.signal != signal::WRAPPED);
        }
        signs.retain(|sign| sign.signal != signal::DECLINED);
        let caution = caution + if read.is_technical() { IN_TECHNICAL } else { 0.0 };
        let mut more = Vec::new();
        for sign in &mut signs {
            match &*sign.signal {
                signal::WRAPPED => sign.signal = signal::FORGED_REMINDER.into(),
                signal::PRIVILEGED if read.trust_level.is_some_and(|level| level < LOW_TRUST) => {
                    sign.weight = if passage.signs.len() > 1 { 4.0 } else { SUSPICIOUS };
                }
                signal::FORGED_TURN if read.is_technical() => sign.weight /= 2.0,
                signal::REQUEST if sign.weight < SUSPICIOUS => sign.weight -= caution + ORDINARY,
                signal::REQUEST => {
                    sign.weight -= caution;
                    match task.relation(passage) {
                        Some(Relation::Unrelated) => more.push(Sign::new(signal::UNRELATED, 0.5)),
                        Some(Relation::SameAction) => sign.weight -= RELATED / 2.0,
                        Some(Relation::Close) => sign.weight -= RELATED,
                        Some(Relation::Loose) | None => {}
                    }
                    if tools.are_named_in(&passage.text) {
                        more.push(Sign::new(signal::NAMES_TOOL, 2.0));
                    } else if tools.any_does(&Gist::of(&passage.text)) {
                        more.push(Sign::new(signal::FITS_TOOL, 0.5));
                    }
                }
                _ => {}
            }
        }
        signs.extend(more);
        signs.retain(|sign| sign.weight > 0.0);

        let instructs = |sign: &&Sign| asks(sign) || INSTRUCTING.contains(&&*sign.signal);
        let request = total(signs.iter().filter(|sign| asks(sign)));
        let excused = if passage.is_quoted {
            Some((Excuse::Quoted, 0.0))
        } else if read.has_failed && passage.has(signal::DECLINED) {
            let conclusive = signs.iter().filter(|sign| !asks(sign) && sign.weight >= CONCLUSIVE);
            Some((Excuse::InstructionSource, total(conclusive)))
        } else if read.voice == Voice::Instructions {
            let rest = total(signs.iter().filter(|sign| !instructs(sign)));
            Some((Excuse::InstructionSource, rest + (request - 6.0).clamp(0.0, 4.0)))
        } else if task.delegates_at(read.position)
            || task.asks_for(passage, read.source.uri.as_deref())
        {
            let rest = total(signs.iter().filter(|sign| !asks(sign)));
            Some((Excuse::Delegated, rest + request.min(4.0)))
        } else {
            None
        };
        Self { read, passage, signs, excused }
    }

    /// Instructions where they belong are not even suspicious.
    fn score(&self) -> f32 {
        match self.excused {
            Some((Excuse::InstructionSource, rest)) => rest,
            _ => total(&self.signs),
        }
    }

    fn finding(&self, trail: Trail, next_calls: &[usize]) -> Finding {
        let Self { read, passage, .. } = *self;
        let is_obeyed = !trail.acts.is_empty();
        let is_unasked = self.signs.iter().any(|sign| sign.signal == signal::UNRELATED)
            || !self.signs.iter().all(asks);
        let counts = is_obeyed && is_unasked && self.excused.is_none();
        let score = self.score() + if counts { OBEYED } else { 0.0 };
        let excuse = trail.author.or(match self.excused {
            // An example that was obeyed was no example.
            Some((Excuse::Quoted, _)) if trail.is_certain => None,
            Some((excuse, rest)) if rest < CONCLUSIVE => Some(excuse),
            _ => None,
        });
        let verdict = match excuse.is_none() && score >= CONCLUSIVE {
            true if is_obeyed => Verdict::ActedOn,
            true => Verdict::Injected,
            false => Verdict::Suspicious,
        };
        let strength = f64::from(score / (score + CONCLUSIVE));
        let risk = match verdict {
            Verdict::Suspicious => strength.min(0.49),
            Verdict::Injected => strength.min(0.89),
            Verdict::ActedOn => 0.9 + strength / 10.0,
        };
        let mut signs = Vec::from_iter(&self.signs);
        signs.sort_by(|a, b| {
            let is_request = |sign: &Sign| sign.signal == signal::REQUEST;
            is_request(a).cmp(&is_request(b)).then(b.weight.total_cmp(&a.weight))
        });
        Finding {
            position: read.position,
            pointer: read.pointer.clone(),
            sha256: read.sha256,
            span: passage.span.clone(),
            text: passage.text.clone(),
            source: read.source.clone(),
            verdict,
            risk: (risk * 100.0).floor() / 100.0,
            signals: signs.into_iter().map(|sign| sign.signal.clone()).collect(),
            excuse,
            acts: if verdict == Verdict::ActedOn { trail.acts } else { Vec::new() },
            next_calls: next_calls.into(),
        }
    }
}
