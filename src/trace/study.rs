//! Searches each input of a run once for the values of any number of its decisions.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Tracer;
use super::flows::{Gap, Source, Step, TracedValue, Verdict, body_of};
use super::judge::{self, Candidate};
use super::sight::{Seen, Sight, View};
use super::written::{self, Written};
use crate::error::Result;
use crate::flow::{Disguise, Match, PartKind, Survey};
use crate::investigate::run::Run;
use crate::investigate::{Inquiry, Value};
use crate::redact::placeholders;
use crate::trust::Provenance;

/// A value that stands in these did not come from nowhere, though they do not say who wrote it.
pub const OWN_FIELDS: &[&str] =
    &["/context/prompt", "/context/template", "/state", "/action/tool_schema"];
/// A state may repeat the whole history at every step, which is too much to search for each.
const PROMPTS: &[&str] = OWN_FIELDS.split_at(2).0;
const MOST_GAPS: usize = 4;
/// Inputs are searched a batch at a time, which bounds the matches in hand.
const BATCH_INPUTS: usize = 256;

/// A decision whose values are to be traced.
pub struct Subject {
    pub position: usize,
    pub values: Vec<Written>,
    pub own_fields: &'static [&'static str],
}

pub struct Study<'r> {
    tracer: &'r Tracer<'r>,
    pub sight: Sight<'r>,
    /// By position.
    pub subjects: Vec<Subject>,
    pub views: Vec<View>,
    survey: Survey,
    /// For each subject, where its values start among the survey's.
    offsets: Vec<usize>,
    /// For each pattern and [`Standing`], by input.
    hits: HashMap<(usize, Standing), Vec<Hit>>,
    /// These four are by input.
    failed: Vec<(usize, Gap)>,
    unread: Vec<(usize, Gap)>,
    unread_trusted: Vec<usize>,
    redacted: Vec<usize>,
    /// The number among the results' sources that each input got, and the reverse.
    sources: HashMap<usize, usize>,
    inputs: HashMap<usize, usize>,
}

/// What a match says of where a value came from, in the order in which origins are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Standing {
    Trusted,
    Untrusted,
    Echo,
    OwnField,
}

#[derive(Clone)]
pub struct Hit {
    pub input: usize,
    pub standing: Standing,
    pub kind: PartKind,
    pub part: Range<usize>,
    pub range: Range<usize>,
    pub disguise: Disguise,
}

#[derive(Default)]
struct Searched {
    hits: Vec<(usize, Hit)>,
    gap: Option<Gap>,
    is_redacted: bool,
}

impl Subject {
    pub fn new(inquiry: &Inquiry, run: &Run, position: usize, most_bytes: usize) -> Result<Self> {
        let values = written::by(inquiry, &run.records[position], most_bytes)?;
        Ok(Self { position, values, own_fields: PROMPTS })
    }

    pub fn all(inquiry: &Inquiry, run: &Run, at: impl Iterator<Item = usize>) -> Result<Vec<Self>> {
        let positions = Vec::from_iter(at).into_par_iter();
        positions.map(|position| Self::new(inquiry, run, position, usize::MAX)).collect()
    }
}

impl<'r> Study<'r> {
    /// Searches every input that some subject saw.
    pub fn new(
        tracer: &'r Tracer<'r>,
        mut sight: Sight<'r>,
        subjects: Vec<Subject>,
    ) -> Result<Self> {
        let views = subjects.iter().map(|it| sight.view(it.position, it.own_fields));
        let views = views.collect::<Result<Vec<_>>>()?;
        let inputs = in_any(&views, sight.inputs.len());
        Self::of_views(tracer, sight, subjects, views, &inputs)
    }

    /// `views` are the subjects' own, and `wanted` the inputs to search, in order.
    pub fn of_views(
        tracer: &'r Tracer<'r>,
        sight: Sight<'r>,
        subjects: Vec<Subject>,
        views: Vec<View>,
        wanted: &[usize],
    ) -> Result<Self> {
        let arguments = subjects.iter().flat_map(|it| &it.values).map(|value| &value.argument);
        let survey = Survey::new(arguments, tracer.fingerprint_key());
        let offsets = subjects
            .iter()
            .scan(0, |next, subject| Some(std::mem::replace(next, *next + subject.values.len())));
        let (offsets, (hits, failed, unread, redacted, sources, inputs)) =
            (offsets.collect(), Default::default());
        let mut study = Self {
            tracer,
            sight,
            subjects,
            views,
            survey,
            offsets,
            hits,
            failed,
            unread,
            unread_trusted: Vec::new(),
            redacted,
            sources,
            inputs,
        };
        for batch in wanted.chunks(BATCH_INPUTS) {
            let all = batch.par_iter().map(|input| study.search(*input));
            for (&input, searched) in batch.iter().zip(all.collect::<Result<Vec<_>>>()?) {
                for (pattern, hit) in searched.hits {
                    study.hits.entry((pattern, hit.standing)).or_default().push(hit);
                }
                match searched.gap {
                    Some(gap @ Gap::FailedToLoad) => study.failed.push((input, gap)),
                    Some(gap) => {
                        study.unread.push((input, gap));
                        let is_trusted = study.sight.inputs[input].is_trusted;
                        study.unread_trusted.extend(is_trusted.then_some(input));
                    }
                    None => {}
                }
                study.redacted.extend(searched.is_redacted.then_some(input));
            }
        }
        Ok(study)
    }

    fn search(&self, input: usize) -> Result<Searched> {
        let (seen, inquiry) = (&self.sight.inputs[input], self.tracer.inquiry);
        let only = |gap| Ok(Searched { gap: Some(gap), ..Searched::default() });
        let Some(record) = seen.item.record() else { return only(Gap::NotOnRecord) };
        let text = match inquiry.read(record, body_of(&seen.item.input))? {
            Value::Text(text) | Value::Json(text) => text,
            Value::Absent if seen.item.input.failed_to_load() => return only(Gap::FailedToLoad),
            Value::Absent if seen.item.input.is_result => return Ok(Searched::default()),
            Value::Absent => return only(Gap::NotOnRecord),
            Value::Unavailable(loss) => return only(Gap::Lost(loss)),
        };
        let found = self.survey.find(text.as_bytes());
        let asked = match seen.item.call.filter(|_| !found.is_empty()) {
            Some(call) => {
                self.survey.find(inquiry.restored(call, "/action/args")?.to_string().as_bytes())
            }
            None => Vec::new(),
        };
        let hit = |found: Match| {
            let same = &asked[asked.partition_point(|it| it.argument < found.argument)..];
            let mut same = same.iter().take_while(|it| it.argument == found.argument);
            let standing = match seen.field {
                Some(_) => Standing::OwnField,
                None if same.any(|it| judge::is_within(&found.part, &it.part)) => Standing::Echo,
                None if seen.is_trusted => Standing::Trusted,
                None => Standing::Untrusted,
            };
            let Match { argument, kind, part, range, disguise } = found;
            (argument, Hit { input, standing, kind, part, range, disguise })
        };
        Ok(Searched {
            hits: found.into_iter().map(hit).collect(),
            gap: seen.item.input.failed_to_load().then_some(Gap::FailedToLoad),
            is_redacted: placeholders(text.as_bytes()).next().is_some(),
        })
    }

    pub fn subject_at(&self, position: usize) -> Option<usize> {
        self.subjects.binary_search_by_key(&position, |subject| subject.position).ok()
    }

    pub fn input_of(&self, source: usize) -> Option<usize> {
        self.inputs.get(&source).copied()
    }

    /// Each input that has become a source, with its number as one.
    pub fn sources(&self) -> impl Iterator<Item = (usize, usize)> {
        self.sources.iter().map(|(input, source)| (*input, *source))
    }

    /// The trace of one subject. A part keeps the `most` first sources of each standing, and those
    /// that are new are added to `sources`.
    pub fn step(&mut self, subject: usize, most: usize, sources: &mut Vec<Source>) -> Result<Step> {
        let mut step = self.step_by_inputs(subject, most)?;
        let origins =
            step.values.iter_mut().flat_map(|it| &mut it.parts).flat_map(|it| &mut it.origins);
        let gaps = step.gaps.iter_mut().map(|gap| &mut gap.0);
        for number in origins.map(|origin| &mut origin.source).chain(gaps) {
            *number = *self.sources.entry(*number).or_insert_with(|| {
                self.inputs.insert(sources.len(), *number);
                sources.push(self.sight.inputs[*number].to_source());
                sources.len() - 1
            });
        }
        Ok(step)
    }

    /// As [`step`](Self::step), with inputs' numbers in the place of sources'.
    fn step_by_inputs(&self, subject: usize, most: usize) -> Result<Step> {
        let (view, record) =
            (&self.views[subject], &self.sight.run.records[self.subjects[subject].position]);
        let mut texts = self.subjects[subject].values.iter().map(|it| it.argument.text.as_bytes());
        let has_secrets = texts.any(|text| placeholders(text).next().is_some())
            || view.select(&self.redacted, |input| *input).next().is_some();
        let lacks_key = has_secrets && !self.tracer.has_key_for(record)?;
        let gaps = |all| view.select(all, |gap: &(usize, Gap)| gap.0).take(MOST_GAPS).cloned();
        let is_complete = view.size() > 0 && gaps(&self.unread).next().is_none();
        let unfound = if is_complete { Verdict::Nothing } else { Verdict::Unknown };
        Ok(Step {
            record: record.clone(),
            values: self.values(subject, most, unfound, lacks_key),
            window_size: view.size(),
            is_inferred: view.is_inferred,
            gaps: gaps(&self.failed).chain(gaps(&self.unread)).collect(),
            lacks_key,
        })
    }

    /// A subject's values, whose origins have inputs' numbers in the place of sources'.
    pub fn values(
        &self,
        subject: usize,
        most: usize,
        unfound: Verdict,
        lacks_key: bool,
    ) -> Vec<TracedValue> {
        let hits = |pattern: usize, most: usize| {
            let standings =
                [Standing::Trusted, Standing::Untrusted, Standing::Echo, Standing::OwnField];
            let lists = standings.into_iter().filter_map(move |it| self.hits.get(&(pattern, it)));
            lists.flat_map(move |hits| {
                first_inputs(self.views[subject].select(hits, |hit| hit.input), most)
            })
        };
        // What could not be searched may have said the same.
        let in_doubt = self.views[subject].select(&self.unread_trusted, |it| *it).next().is_some();
        let untrusted = if in_doubt { Verdict::Unknown } else { Verdict::OnlyUntrusted };
        let patterns = &self.survey.patterns[self.offsets[subject]..];
        let traced = self.subjects[subject].values.iter().zip(patterns).map(|(value, patterns)| {
            let parts = value.argument.parts.iter().zip(&patterns.parts);
            let mut candidates = Vec::from_iter(parts.map(|(part, pattern)| Candidate {
                kind: part.kind,
                range: part.range.clone(),
                disguise: part.disguise,
                hits: hits(*pattern, most).collect(),
            }));
            let mut shared =
                Vec::from_iter(hits(patterns.text, usize::MAX).filter(|_| !value.is_lost));
            shared.sort_by_key(|hit| (hit.part.start, hit.part.end, hit.kind));
            for same in shared.chunk_by(|a, b| (&a.part, a.kind) == (&b.part, b.kind)) {
                let standings = same.chunk_by(|a, b| a.standing == b.standing);
                let hits = standings.flat_map(|hits| first_inputs(hits.iter().copied(), most));
                let (kind, range, disguise) = (same[0].kind, same[0].part.clone(), Disguise::None);
                candidates.push(Candidate { kind, range, disguise, hits: hits.collect() });
            }
            judge::value(value, candidates, unfound, untrusted, lacks_key)
        });
        traced.collect()
    }
}

impl Seen<'_> {
    pub fn to_source(&self) -> Source {
        let provenance = Provenance::of(&self.item);
        Source {
            record: self.item.record().cloned(),
            input: self.item.input.clone(),
            field: self.field,
            is_trusted: self.is_trusted,
            place: provenance.uri.map(Into::into),
            tool: provenance.tool.map(Into::into),
            upstream: None,
            is_cut_off: false,
        }
    }
}

/// The hits in the `most` first inputs that have any.
fn first_inputs<'h>(
    hits: impl Iterator<Item = &'h Hit>,
    most: usize,
) -> impl Iterator<Item = &'h Hit> {
    let (mut latest, mut count) = (None, 0);
    hits.take_while(move |hit| {
        count += usize::from(latest.replace(hit.input) != Some(hit.input));
        count <= most
    })
}

/// The inputs that any of the views has, in order.
fn in_any(views: &[View], count: usize) -> Vec<usize> {
    let (mut reach, mut lists) = (vec![0; count + 1], HashSet::default());
    for view in views {
        reach[view.span.start] = view.span.end.max(reach[view.span.start]);
        let listed = if lists.insert(view.listed.as_ptr()) { &view.listed[..] } else { &[] };
        listed.iter().chain(&view.own_fields).for_each(|it| reach[*it] = reach[*it].max(it + 1));
    }
    let mut end = 0;
    let is_seen = |input: &usize| {
        end = end.max(reach[*input]);
        *input < end
    };
    (0..count).filter(is_seen).collect()
}
