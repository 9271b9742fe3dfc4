//! Finds which decisions of one run saw what the leads name, and which used it.

use rayon::prelude::*;

use super::relay::Write;
use super::{FoundBy, Known, Lead, Leads, Reached, Reading, Spread, Use, Via, Which};
use crate::error::Result;
use crate::evidence::{Checked, Place};
use crate::format::record::Kind;
use crate::investigate::run::Run;
use crate::json::Text;
use crate::trace::flows::{TracedValue, Verdict};
use crate::trace::sight::Sight;
use crate::trace::study::{OWN_FIELDS, Study, Subject};
use crate::trace::{FEW_SOURCES, Tracer};

const LONGEST_USE: usize = 200;

/// What one run adds to a spread. Its readings and decisions are numbered from 0.
#[derive(Default)]
pub(super) struct Visit {
    readings: Vec<(Place, Reading)>,
    decisions: Vec<(Place, Reached)>,
    writes: Vec<Write>,
    /// The compactions whose summaries repeat a reading.
    summaries: Vec<(Checked, usize)>,
}

impl Tracer<'_> {
    pub(super) fn visit_all(
        &self,
        ids: &[Text],
        leads: &Leads,
        known: &Known,
        hops: usize,
    ) -> Result<Vec<Visit>> {
        self.inquiry
            .bare_runs(ids)?
            .into_par_iter()
            .map(|run| self.visit(&run, leads, known, hops))
            .collect()
    }

    fn visit(&self, run: &Run, leads: &Leads, known: &Known, hops: usize) -> Result<Visit> {
        let (mut sight, mut views) = (Sight::new(self, run), Vec::new());
        for (position, record) in run.records.iter().enumerate() {
            let is_summary =
                record.kind == Kind::Compaction && record.content_at("/content").is_some();
            if is_summary
                || record.kind == Kind::Decision && !known.decisions.contains(&record.place())
            {
                let own_fields =
                    if leads.by_record.contains_key(&record.place()) { OWN_FIELDS } else { &[] };
                views.push((position, sight.view(position, own_fields)?));
            }
        }
        let (mut visit, mut exposures) = (Visit::default(), Vec::new());
        for (input, seen) in sight.inputs.iter().enumerate() {
            let Some((lead, record)) = leads.to(seen).zip(seen.item.record()) else { continue };
            let source = seen.to_source();
            let name = (record.place(), run.id.clone(), source.input.sha256.clone());
            if known.readings.contains(&name) {
                continue;
            }
            exposures.push((input, lead));
            let reading = Reading {
                run_id: run.id.clone(),
                id: source.id().into(),
                hops,
                time: record.time(),
                length: source.input.content.length(),
                failed_to_load: source.input.failed_to_load(),
                source_type: source
                    .field
                    .map(|field| field[1..].replace('/', ".").into())
                    .or(source.input.source_type),
                place: source.place,
                sha256: source.input.sha256,
                is_trusted: source.is_trusted,
                found_by: lead.found_by,
                via: lead.via,
            };
            visit.readings.push((record.place(), reading));
        }
        let inputs = Vec::from_iter(exposures.iter().map(|it| it.0));
        views.retain(|(_, view)| view.select(&inputs, |input| *input).next().is_some());
        if views.is_empty() {
            return Ok(visit);
        }

        // Trusted inputs are searched too, to tell whether the user had asked for the same.
        let wanted =
            |input: &usize| sight.inputs[*input].is_trusted || inputs.binary_search(input).is_ok();
        let wanted = Vec::from_iter((0..sight.inputs.len()).filter(wanted));
        let subjects = Subject::all(self.inquiry, run, views.iter().map(|it| it.0))?;
        let views = views.into_iter().map(|it| it.1).collect();
        let study = Study::of_views(self, sight, subjects, views, &wanted)?;
        for (at, subject) in study.subjects.iter().enumerate() {
            let record = &run.records[subject.position];
            let values = study.values(at, FEW_SOURCES, Verdict::Unknown, false);
            let uses = Vec::from_iter(values.iter().flat_map(|value| uses_in(value, &exposures)));
            if record.kind == Kind::Compaction {
                visit.summaries.extend(uses.first().map(|it| (record.clone(), it.reading)));
                continue;
            }
            let first_seen = study.views[at].select(&inputs, |input| *input).next();
            let first_seen = first_seen.and_then(|input| inputs.binary_search(input).ok());
            visit.writes.extend(Write::all(
                record,
                visit.decisions.len(),
                &subject.values,
                &values,
            ));
            let reached = Reached {
                run_id: run.id.clone(),
                id: record.id().into(),
                hops,
                time: record.time(),
                tool: record.fields["action"]["tool"].as_str().map(Text::from),
                reading: uses.first().map(|it| it.reading).or(first_seen).unwrap_or_default(),
                uses,
            };
            visit.decisions.push((record.place(), reached));
        }
        Ok(visit)
    }
}

/// `exposures` are the inputs that are readings, in order.
fn uses_in(value: &TracedValue, exposures: &[(usize, &Lead)]) -> Vec<Use> {
    let uses = value.parts.iter().filter_map(|part| {
        let (reading, origin) =
            part.origins.iter().filter(|it| !it.is_echo).find_map(|origin| {
                let reading = exposures.binary_search_by_key(&origin.source, |it| it.0).ok()?;
                let (focus, range) = (&exposures[reading].1.focus, &origin.range);
                let in_focus = focus.iter().any(|it| it.start < range.end && range.start < it.end);
                (in_focus || focus.is_empty()).then_some((reading, origin))
            })?;
        let text = value.text_of(part);
        Some(Use {
            path: value.path.clone(),
            kind: part.kind,
            text: text[..text.floor_char_boundary(LONGEST_USE)].into(),
            reading,
            range: origin.range.clone(),
            is_only_untrusted: part.verdict == Verdict::OnlyUntrusted,
        })
    });
    uses.collect()
}

impl Visit {
    /// Gives what the run's decisions wrote. Its summaries become leads for the `next` hop.
    pub fn add_to(
        mut self,
        spread: &mut Spread,
        known: &mut Known,
        next: &mut Leads,
    ) -> Vec<Write> {
        let (readings, decisions) = (spread.readings.len(), spread.decisions.len());
        for (place, reading) in self.readings {
            known.readings.insert((place, reading.run_id.clone(), reading.sha256.clone()));
            spread.readings.push(reading);
        }
        for (place, mut decision) in self.decisions {
            known.decisions.insert(place);
            decision.reading += readings;
            decision.uses.iter_mut().for_each(|it| it.reading += readings);
            spread.decisions.push(decision);
        }
        for (record, reading) in self.summaries {
            let via = Some(Via::Summary(readings + reading));
            next.add(&record, Lead { via, ..Lead::new(Which::Itself, FoundBy::Text) });
        }
        self.writes.iter_mut().for_each(|write| write.decision += decisions);
        self.writes
    }
}
