//! Follows the records in order, and hands each to the rules that it concerns.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::agent::{Agent, note_case};
use super::alert::{Alert, Cases, Cause, Example};
use super::answers::AgentReport;
use super::citations::{Candidates, Citation, Cited, Open};
use super::rates::Tally;
use super::recent::{Key, Recent};
use super::roster::{Roster, UNNAMED};
use super::sighting::{Decided, Sighting};
use super::staleness::{Dated, Staleness};
use super::versions::Use;
use super::{MAX_SNAPSHOT_BYTES, Options};
use crate::error::Result;
use crate::format::record::Kind;
use crate::gate::replay::Mark;
use crate::investigate::Inquiry;
use crate::investigate::filter::allows;
use crate::investigate::questions::Sight;

const CITATIONS_AT_ONCE: usize = 4096;
/// Of models, templates, tools and schemas, for all agents together.
const MOST_VERSIONS: usize = 1 << 17;
/// Of the dated inputs that no decision has had before it yet.
const MOST_UNREAD: (usize, usize) = (1 << 16, 64);

#[derive(Clone, Copy, Default)]
struct RunState {
    /// The first that the run named.
    agent: u32,
    window: Sight,
    /// Whether the filters let the model of its latest decision pass.
    is_in_focus: bool,
}

/// What a later record may need to know of an earlier one.
#[derive(Clone, Copy)]
struct Known {
    mark: Mark,
    agent: u32,
    is_in_focus: bool,
    dated: Option<Dated>,
}

pub struct Watch<'a, 'q> {
    inquiry: &'a Inquiry,
    options: &'a Options<'q>,
    roster: Roster<Agent<'q>>,
    staleness: Staleness,
    bodies: Recent<(), 20>,
    runs: Recent<RunState, 19>,
    /// By run and id.
    known: Recent<Known, 18>,
    /// By id alone, the key in `known` of the one record that has it. `None` if several have.
    holders: Recent<Option<Key>, 18>,
    unread: HashMap<Key, Vec<Dated>>,
    waiting: Vec<Open<'q>>,
    waiting_citations: usize,
    /// With their agent, their run and their size. A run's first state comes before its agent's name.
    snapshots: Vec<(u32, Key, u64, Example)>,
    room: usize,
    order: u64,
    pub records: u64,
}

impl<'a, 'q> Watch<'a, 'q> {
    pub fn new(inquiry: &'a Inquiry, options: &'a Options<'q>) -> Self {
        let (roster, bodies, runs, known, holders, unread, waiting, snapshots) = Default::default();
        Self {
            inquiry,
            options,
            roster,
            staleness: Staleness::new(options.stale_after.map(|age| age.num_seconds())),
            bodies,
            runs,
            known,
            holders,
            unread,
            waiting,
            waiting_citations: 0,
            snapshots,
            room: MOST_VERSIONS,
            order: 0,
            records: 0,
        }
    }

    pub fn follow(&mut self, mut record: Sighting<'q>) -> Result<()> {
        // A context that comes again may be back in the window, and counts toward no rate.
        let is_repeat = self.bodies.insert(Key(record.note.digest), ()).is_some();
        if record.kind.is_about_the_store() || (is_repeat && record.kind != Kind::Context) {
            return Ok(());
        }
        let mut run = self.runs.get(record.run).unwrap_or_default();
        let call = record.answers.and_then(|key| self.known.get(key));
        let named = record.agent.as_ref().map(|name| self.roster.number(name));
        let agent = named.or(call.map(|call| call.agent)).unwrap_or(run.agent);
        let is_in_focus = match record.kind {
            Kind::Decision => record.is_in_focus,
            _ => {
                let by_run = run.is_in_focus && self.options.filter.tool.is_none();
                record.is_in_focus || call.map_or(by_run, |call| call.is_in_focus)
            }
        };
        let is_counted = is_in_focus && self.allows(agent) && !is_repeat;
        let is_subject = is_counted && record.in_period && record.is_selected;
        self.records += u64::from(is_subject);
        if is_counted {
            self.count(&record, agent);
        }
        if let Some(missing) = record.refusal.take().filter(|_| is_subject) {
            note_case(&mut self.roster.of(agent).refusals, missing, Cases::one(&record.example()));
        }
        if record.snapshot_bytes > MAX_SNAPSHOT_BYTES
            && record.in_period
            && record.is_selected
            && is_in_focus
        {
            self.snapshots.push((agent, record.run, record.snapshot_bytes, record.example()));
        }
        if let Some(decision) = record.decision.take() {
            run.is_in_focus = is_in_focus;
            self.decide(&record, *decision, agent, run.window, is_subject)?;
        }
        if let Some(copy) = &record.copy {
            self.order += 1;
            let used = Use { example: &record.example(), order: self.order, is_subject };
            self.roster.of(agent).note_setup(copy, &used, &mut self.room);
        }
        run.window = self.remember(&mut record, agent, is_in_focus, run.window);
        run.agent = if run.agent == UNNAMED { agent } else { run.agent };
        self.runs.insert(record.run, run);
        Ok(())
    }

    fn allows(&self, agent: u32) -> bool {
        allows(&self.options.filter.agent, self.roster.name(agent).map(|name| name.as_str()))
    }

    fn count(&mut self, record: &Sighting, agent: u32) {
        let decision = record.decision.as_deref();
        if decision.is_none() && record.kind != Kind::Outcome && !record.is_error {
            return;
        }
        let confidence = decision.and_then(|decision| decision.confidence);
        let tally = Tally {
            decisions: decision.is_some().into(),
            calls: decision.is_some_and(|decision| decision.is_call).into(),
            outcomes: (record.kind == Kind::Outcome).into(),
            errors: record.is_error.into(),
            rated: confidence.is_some().into(),
            confidence: confidence.unwrap_or(0.0),
            confidence_squared: confidence.unwrap_or(0.0).powi(2),
        };
        self.roster.of(agent).rates.add(record.time, record.at, tally, record.in_period);
    }

    /// Returns the run's inferred window after the record.
    fn remember(
        &mut self,
        record: &mut Sighting,
        agent: u32,
        is_in_focus: bool,
        window: Sight,
    ) -> Sight {
        let marked = |id: &str| Some(self.known.get(record.run.and(id))?.mark);
        let elsewhere =
            |id: &str| self.only_holder(id).map_or(Sight::UNKNOWN, |it| it.mark.as_input);
        let Some(mark) = record.note.mark(window, false, marked, elsewhere) else { return window };
        let dated = record.reading.take().map(|reading| self.staleness.file(reading));
        if let Some(dated) = dated {
            if self.unread.len() >= MOST_UNREAD.0 {
                self.unread.clear();
            }
            let unread = self.unread.entry(record.run).or_default();
            unread.extend((unread.len() < MOST_UNREAD.1).then_some(dated));
        }
        let key = record.run.and(&record.note.id);
        self.known.insert(key, Known { mark, agent, is_in_focus, dated });
        // Decisions are seldom cited from other runs, and the index finds those that are.
        if record.kind != Kind::Decision {
            let id = Key::of(&record.note.id);
            let is_only = self.holders.get(id).is_none_or(|holder| holder == Some(key));
            self.holders.insert(id, is_only.then_some(key));
        }
        mark.after
    }

    fn only_holder(&self, id: &str) -> Option<Known> {
        self.known.get(self.holders.get(Key::of(id))??)
    }

    fn decide(
        &mut self,
        record: &Sighting,
        mut decision: Decided<'q>,
        agent: u32,
        inferred: Sight,
        is_subject: bool,
    ) -> Result<()> {
        let example = record.example();
        self.order += 1;
        let used = Use { example: &example, order: self.order, is_subject };
        self.roster.of(agent).uses(&decision, &used, &mut self.room);

        let readings = std::mem::take(&mut decision.readings).into_iter();
        let mut dated = Vec::from_iter(readings.map(|reading| self.staleness.file(reading)));
        let (mut window, mut unknown) = (decision.sources, Vec::new());
        let unread = self.unread.remove(&record.run);
        if decision.cited.is_empty() && !window.has_items {
            let before = decision.before.and_then(|key| self.known.get(key));
            window = before.map_or(inferred, |known| known.mark.before);
            dated.extend(unread.into_iter().flatten());
        }
        for (id, is_source) in decision.cited {
            match self.known.get(record.run.and(&id)).or_else(|| self.only_holder(&id)) {
                Some(known) => {
                    window = window + known.mark.as_input;
                    dated.extend(known.dated);
                }
                None => {
                    let is_recorded = is_source || self.holders.get(Key::of(&id)).is_some();
                    unknown.push(Citation { id, is_recorded });
                }
            }
        }
        let Some(shape) = decision.shape.filter(|_| is_subject) else {
            record.time.inspect(|time| self.staleness.decide(agent, time.timestamp(), dated, None));
            return Ok(());
        };
        let (place, has_time) = (record.place, record.time.is_some());
        let open = Open { agent, example, place, shape, window, dated, has_time, unknown };
        if open.unknown.is_empty() {
            self.conclude(open);
            return Ok(());
        }
        self.waiting_citations += open.unknown.len();
        self.waiting.push(open);
        if self.waiting_citations >= CITATIONS_AT_ONCE { self.look_up() } else { Ok(()) }
    }

    fn look_up(&mut self) -> Result<()> {
        let candidates = Candidates::find(self.inquiry, &self.waiting)?;
        self.waiting_citations = 0;
        for mut open in std::mem::take(&mut self.waiting) {
            let mut unrecorded = None;
            for citation in std::mem::take(&mut open.unknown) {
                let cited = candidates.resolve(&open, &citation);
                if matches!(cited, Cited::NeverRecorded) {
                    unrecorded.get_or_insert(citation.id);
                }
                let Cited::Found(sight, reading) = cited else {
                    open.window = open.window + Sight::UNKNOWN;
                    continue;
                };
                open.window = open.window + sight;
                open.dated.extend(reading.map(|reading| self.staleness.file(reading)));
            }
            if let Some(id) = unrecorded {
                note_case(
                    &mut self.roster.of(open.agent).unrecorded,
                    id,
                    Cases::one(&open.example),
                );
            }
            self.conclude(open);
        }
        Ok(())
    }

    fn conclude(
        &mut self,
        Open { agent, example, mut shape, window, dated, has_time, .. }: Open<'q>,
    ) {
        if has_time {
            self.staleness.decide(agent, example.time.timestamp(), dated, Some(&example));
        }
        shape.gaps = shape.gaps.given(window);
        self.roster.of(agent).answers.add(shape, &example);
    }

    pub fn finish(mut self) -> Result<(Vec<AgentReport>, Vec<Alert>)> {
        self.look_up()?;
        let mut causes = self.large_snapshots();
        causes.extend(self.staleness.alerts());
        let alert = |(agent, cause)| Alert { agent: self.roster.name(agent).cloned(), cause };
        let (mut reports, mut alerts) = (Vec::new(), Vec::from_iter(causes.into_iter().map(alert)));
        for (name, agent) in self.roster.agents {
            let mut causes = Vec::new();
            if !agent.answers.is_empty() {
                let (report, unanswered) = agent.answers.report(name.clone(), self.options.require);
                reports.push(report);
                causes = unanswered;
            }
            causes.extend(agent.alerts());
            alerts.extend(causes.into_iter().map(|cause| Alert { agent: name.clone(), cause }));
        }
        Ok((reports, alerts))
    }

    /// Each agent's largest.
    fn large_snapshots(&mut self) -> Vec<(u32, Cause)> {
        let mut by_agent = BTreeMap::<u32, _>::new();
        self.snapshots.sort_by_key(|(_, _, bytes, _)| *bytes);
        for (agent, run, bytes, example) in &self.snapshots {
            let of_run = self.runs.get(*run).filter(|_| *agent == UNNAMED);
            let agent = of_run.map_or(*agent, |run| run.agent);
            if self.allows(agent) {
                note_case(by_agent.entry(agent).or_default(), *bytes, Cases::one(example));
            }
        }
        let largest = by_agent.into_iter().filter_map(|(agent, all)| Some((agent, all?)));
        largest
            .map(|(agent, (bytes, cases))| (agent, Cause::LargeSnapshot { bytes, cases }))
            .collect()
    }
}
