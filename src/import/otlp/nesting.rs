//! Works out from the tree of spans which run each belongs to, and which repeat another.

use compact_str::format_compact;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::claude;
use super::parts::Part;
use super::run::is_distinctive;
use super::step::{Operation, Step};
use super::wire::Signal;
use crate::format::hash::Hash;
use crate::import::events;
use crate::import::ids::{Recent, tagged};
use crate::json::Text;

const CONVERSATION: [&str; 4] = [
    "gen_ai.conversation.id",
    "session.id",
    "traceloop.association.properties.session_id",
    "gcp.vertex.agent.session_id",
];

#[derive(Clone, Default)]
pub struct Place {
    /// Empty for the input's default run.
    pub run_id: Text,
    pub parent_run_id: Option<Text>,
    pub agent: Option<Text>,
    /// For a tool's span, the run of the agent that worked inside it.
    pub sub_run_id: Option<Text>,
    /// The outermost conversation that this span or an ancestor names.
    conversation: Option<Text>,
}

pub struct Tree<'s> {
    signals: &'s [Signal],
    parents: Vec<Option<usize>>,
    /// Parents before their children, and otherwise by their start.
    order: Vec<usize>,
}

/// The places of spans whose children may be yet to come.
pub type Remembered = Recent<u128, Place, 20_000>;

fn key(trace: &str, span: &str) -> u128 {
    xxh3_128(format!("{trace} {span}").as_bytes())
}

/// Claude Code's transcript says more of the same calls, so it keeps the session's id for itself.
fn conversation(signal: &Signal) -> Option<Text> {
    let id = signal.text(&CONVERSATION)?;
    Some(if claude::is_own(signal) { format_compact!("{id}-otel") } else { id })
}

impl<'s> Tree<'s> {
    pub fn new(signals: &'s [Signal]) -> Self {
        let spans = signals.iter().zip(0..).filter(|(signal, _)| !signal.span.is_empty());
        let spans =
            HashMap::from_iter(spans.map(|(it, position)| ((&it.trace, &it.span), position)));
        let parent = |signal: &Signal| spans.get(&(&signal.trace, &signal.parent)).copied();
        let parents: Vec<Option<usize>> = signals.iter().map(parent).collect();
        let (mut order, mut is_ordered) = (Vec::new(), vec![false; signals.len()]);
        for position in 0..signals.len() {
            let (from, ancestors) =
                (order.len(), std::iter::successors(Some(position), |it| parents[*it]));
            order.extend(ancestors.take_while(|it| !std::mem::replace(&mut is_ordered[*it], true)));
            order[from..].reverse();
        }
        Self { signals, parents, order }
    }

    /// For each signal, the nearest ancestor that is an exchange or a tool's use.
    fn enclosing(&self, steps: &[Step]) -> Vec<Option<usize>> {
        let mut enclosing = vec![None; steps.len()];
        for &position in &self.order {
            let nearest = self.parents[position].and_then(|parent| match steps[parent] {
                Step::Exchange(_) | Step::Tool(_) => Some(parent),
                _ => enclosing[parent],
            });
            enclosing[position] = nearest.filter(|it| *it != position);
        }
        enclosing
    }

    /// An earlier span of the same answer that was still open. A framework may not pass its span on
    /// to the client that it calls.
    fn same_answer(
        &self,
        position: usize,
        step: &Step,
        seen: &mut HashMap<Sign, usize>,
    ) -> Option<usize> {
        let (signal, mut found) = (&self.signals[position], None);
        for sign in signs(step, signal) {
            // One library may well be asked the same thing twice at once.
            let is_proof = matches!(sign, Sign::Id(_));
            let earlier = seen.entry(sign).or_insert(position);
            let other = &self.signals[*earlier];
            if other.end > signal.start && (is_proof || other.rest["scope"] != signal.rest["scope"])
            {
                found = found.or(Some(*earlier).filter(|it| *it != position));
            } else {
                *earlier = position;
            }
        }
        found
    }

    /// Leaves one step where several layers of instrumentation saw the same thing.
    pub fn unstack(&self, steps: &mut [Step]) {
        let (enclosing, mut by_answer) = (self.enclosing(steps), HashMap::default());
        let (mut heirs, mut hollow) = (Vec::from_iter(0..steps.len()), Vec::new());
        for &position in &self.order {
            let outer = enclosing[position].map(|outer| heirs[outer]);
            let alike = self.same_answer(position, &steps[position], &mut by_answer);
            let alike = alike.map(|earlier| heirs[earlier]);
            let is_nested = outer.is_some_and(|it| matches!(steps[it], Step::Exchange(_)));
            let Some(other) = (if is_nested { outer } else { alike.or(outer) }) else { continue };
            match steps.get_disjoint_mut([other, position]) {
                Ok([Step::Exchange(outer), Step::Exchange(inner)]) => {
                    let is_fuller = outer.input.is_empty() && outer.output.is_empty()
                        || is_nested
                            && !inner.output.is_empty()
                            && (inner.lack.is_none() || outer.lack.is_some());
                    let (kept, spare) = if is_fuller { (inner, outer) } else { (outer, inner) };
                    events::fill(&mut kept.model, &spare.model);
                    kept.usage = kept.usage.take().or(spare.usage.take());
                    kept.tools.fill_from(&spare.tools);
                    hollow.push(if is_fuller { other } else { position });
                    heirs[position] = if is_fuller { position } else { other };
                }
                Ok([Step::Tool(outer), Step::Tool(inner)])
                    if outer.call.tool == inner.call.tool =>
                {
                    let ids = outer.call.id.as_ref().zip(inner.call.id.as_ref());
                    if ids.is_none_or(|(outer, inner)| outer == inner) {
                        outer.call.id = outer.call.id.take().or(inner.call.id.take());
                        heirs[position] = other;
                        hollow.push(position);
                    }
                }
                _ => {}
            }
        }
        hollow.into_iter().for_each(|position| steps[position] = Step::Other);
    }

    /// `fixed` has the traces whose run an earlier import chose, and `default` is `--run-id`.
    pub fn places(
        &self,
        steps: &[Step],
        fixed: &foldhash::HashSet<&Text>,
        default: Option<&Text>,
        remembered: &mut Remembered,
    ) -> Vec<Place> {
        let (mut launched, mut latest) = (HashMap::default(), HashMap::default());
        for (position, outer) in self.enclosing(steps).into_iter().enumerate() {
            let signal = &self.signals[position];
            if let (Step::Exchange(_), Some(tool)) = (&steps[position], outer)
                && matches!(steps[tool], Step::Tool(_))
            {
                launched.entry(tool).or_insert_with(|| conversation(signal));
            }
            if let Some(id) = conversation(signal).filter(|_| !signal.trace.is_empty()) {
                latest.entry(&signal.trace).or_insert(id);
            }
        }
        let mut places = vec![Place::default(); steps.len()];
        for &position in &self.order {
            let signal = &self.signals[position];
            let parent = self.parents[position].map(|parent| &places[parent]);
            let parent = parent.or_else(|| remembered.get(&key(&signal.trace, &signal.parent)));
            let mut place = parent.cloned().unwrap_or_default();
            let own = conversation(signal).filter(|_| !fixed.contains(&signal.trace));
            if let Some(sub_run_id) = place.sub_run_id.take() {
                place.parent_run_id = Some(std::mem::replace(&mut place.run_id, sub_run_id));
            } else if place.parent_run_id.is_none() {
                if let Some(own) = own.filter(|own| place.conversation.as_ref() != Some(own)) {
                    latest.insert(&signal.trace, own.clone());
                    place.conversation = Some(own);
                }
                let of_trace = latest.get(&signal.trace).filter(|_| !signal.trace.is_empty());
                let named = place.conversation.as_ref().or(of_trace).or(default);
                place.run_id = named
                    .filter(|_| !fixed.contains(&signal.trace))
                    .unwrap_or(&signal.trace)
                    .clone();
            }
            place.sub_run_id = launched.remove(&position).map(|named| {
                let is_own =
                    |id: &Text| *id != place.run_id && Some(id) != place.conversation.as_ref();
                let unnamed =
                    || tagged("agent", Hash::of(format!("{} {}", signal.trace, signal.span)));
                named.filter(is_own).unwrap_or_else(unnamed)
            });
            place.agent = agent(signal).or(place.agent);
            if !signal.span.is_empty() {
                remembered.insert(key(&signal.trace, &signal.span), place.clone());
            }
            places[position] = place;
        }
        places
    }
}

fn agent(signal: &Signal) -> Option<Text> {
    let is_named_after_it = signal.attributes.contains("openinference.span.kind")
        && Operation::of(signal) == Operation::Agent;
    let named = signal.text(&["gen_ai.agent.name", "gen_ai.agent.id", "agent.name"]);
    // LangGraph calls a node `agent`, which says less than the service's name.
    let of_span = is_named_after_it.then(|| signal.name.clone()).filter(|name| name != "agent");
    named.or(of_span).filter(|_| !claude::is_own(signal))
}

/// What two spans of one answer may have in common.
#[derive(PartialEq, Eq, Hash)]
enum Sign {
    Id(Text),
    Text(u128),
}

fn signs(step: &Step, signal: &Signal) -> Vec<Sign> {
    let Step::Exchange(exchange) = step else { return Vec::new() };
    let by_id = |id: &Option<Text>| id.clone().filter(|id| is_distinctive(id)).map(Sign::Id);
    let parts = exchange.output.iter().filter_map(|part| match part {
        Part::Call(call) => by_id(&call.id),
        Part::Said(text) => Some(Sign::Text(key(&signal.trace, text.as_str()?))),
        _ => None,
    });
    by_id(&exchange.response_id).into_iter().chain(parts).collect()
}
