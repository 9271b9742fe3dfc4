//! All the windows of a run at once. Each input has one number, and a window is a set of numbers,
//! most of them in one span, so that a run's windows take no more room than the run does.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::Tracer;
use crate::error::Result;
use crate::evidence::Place;
use crate::format::record::Kind;
use crate::investigate::Inquiry;
use crate::investigate::event::{Event, Slot, ids_in};
use crate::investigate::run::Run;
use crate::investigate::window::{Input, Item, Origin};
use crate::json::{Json, Text};
use crate::trust::{Provenance, Trust, place_in};

pub struct Sight<'r> {
    pub run: &'r Run,
    /// First what the run took in, in order, and then whatever else its windows have.
    pub inputs: Vec<Seen<'r>>,
    inquiry: &'r Inquiry,
    trust: &'r Trust,
    /// The positions in the run of those first inputs.
    positions: Vec<usize>,
    compactions: Vec<usize>,
    /// What each compaction left in the window, by its position.
    left: HashMap<usize, Arc<[usize]>>,
    numbers: HashMap<Name, usize>,
    /// The positions of the calls that named each URL or path.
    asked_for: HashMap<&'r str, Vec<usize>>,
}

pub struct Seen<'r> {
    pub item: Item<'r>,
    /// The decision's own field that this is, if it is no item of a window.
    pub field: Option<&'static str>,
    pub is_trusted: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Name {
    Record(Place),
    Unresolved(Option<Text>),
}

/// The inputs that one decision had before it.
#[derive(Clone, Default)]
pub struct View {
    /// Sorted, and none of them in `span`.
    pub listed: Arc<[usize]>,
    pub span: Range<usize>,
    pub own_fields: Vec<usize>,
    pub is_inferred: bool,
}

impl<'r> Sight<'r> {
    pub fn new(tracer: &Tracer<'r>, run: &'r Run) -> Self {
        let (inquiry, trust) = (tracer.inquiry, tracer.trust);
        let (inputs, positions, compactions, left, numbers, asked_for) = Default::default();
        let mut sight =
            Self { run, inputs, inquiry, trust, positions, compactions, left, numbers, asked_for };
        for (position, record) in run.records.iter().enumerate() {
            if record.kind == Kind::Compaction {
                sight.compactions.push(position);
            }
            if let Some(place) = place_in(&record.fields["action"]["args"]) {
                sight.asked_for.entry(place).or_default().push(position);
            }
            if run.takes_in(position) {
                let item = Item::in_run(run, position);
                if record.kind == Kind::Context || item.input.has_hash() {
                    sight.positions.push(position);
                    sight.number(item);
                }
            }
        }
        sight
    }

    /// The same items as [`Inquiry::window`] gives, and the record's `own_fields` that have content.
    /// For a compaction, it is the window that was summarised.
    pub fn view(&mut self, position: usize, own_fields: &[&'static str]) -> Result<View> {
        let (run, record) = (self.run, &self.run.records[position]);
        let context = &record.fields["context"];
        let cited = Vec::from_iter(
            ids_in(&context["ids"])
                .map(|id| self.positions.binary_search(&run.cited(id, position)?).ok()),
        );
        let mut view = if !context["sources"].items().is_empty() || cited.contains(&None) {
            let items = self.inquiry.window(run, position)?.items;
            View::listing(items.into_iter().map(|item| self.number(item)))
        } else if cited.is_empty() {
            let before = context["before"].as_id().and_then(|id| run.cited(id, position));
            self.inferred(before.unwrap_or(position))?
        } else {
            View::listing(cited.into_iter().flatten())
        };
        let event = Event::new(&record.fields);
        for field in own_fields {
            if let content @ Slot::Stored(_) = event.slot(field) {
                let sha256 = content.sha256().map(|hash| hash.to_hex().as_str().into());
                let input = Input { content, sha256, ..Input::default() };
                let item = Item { input, origin: Origin::Source(record), call: None };
                view.own_fields.push(self.inputs.len());
                self.inputs.push(Seen { item, field: Some(field), is_trusted: false });
            }
        }
        Ok(view)
    }

    /// Where in the run an input stands, if it is one that the run took in.
    pub fn position_of(&self, input: usize) -> Option<usize> {
        self.positions.get(input).copied()
    }

    /// The position of the call that an input answers, or that last asked for its URI.
    pub fn call_of(&self, input: usize) -> Option<usize> {
        let position = self.position_of(input)?;
        self.run.fetched_by(position).or_else(|| {
            let Slot::Inline(Json::String(uri)) = &self.inputs[input].item.input.uri else {
                return None;
            };
            let calls = self.asked_for.get(uri.as_str());
            let calls = calls.or_else(|| self.asked_for.get(uri.strip_prefix("file://")?))?;
            calls[..calls.partition_point(|call| *call < position)].last().copied()
        })
    }

    fn inferred(&mut self, end: usize) -> Result<View> {
        let count_before = |position| self.positions.partition_point(|it| *it < position);
        let latest = self.compactions[..self.compactions.partition_point(|it| *it < end)].last();
        let span = latest.map_or(0, |latest| count_before(latest + 1))..count_before(end);
        let listed = match latest.copied() {
            None => Arc::default(),
            Some(latest) if self.left.contains_key(&latest) => self.left[&latest].clone(),
            Some(latest) => {
                let items = self.inquiry.inferred(self.run, 0..latest + 1)?.items;
                let listed = View::listing(items.into_iter().map(|item| self.number(item))).listed;
                self.left.entry(latest).or_insert(listed).clone()
            }
        };
        Ok(View { listed, span, own_fields: Vec::new(), is_inferred: true })
    }

    fn number(&mut self, item: Item<'r>) -> usize {
        let name = match &item.origin {
            Origin::Record(record) => Some(Name::Record(record.place())),
            Origin::Source(_) => None,
            Origin::Missing | Origin::Ambiguous(_) => Some(Name::Unresolved(item.input.id.clone())),
        };
        let next = self.inputs.len();
        let number = name.map_or(next, |name| *self.numbers.entry(name).or_insert(next));
        if number == next {
            let is_trusted = self.trust.trusts(Provenance::of(&item));
            self.inputs.push(Seen { item, field: None, is_trusted });
        }
        number
    }
}

impl View {
    fn listing(inputs: impl Iterator<Item = usize>) -> Self {
        let mut listed = Vec::from_iter(inputs);
        listed.sort_unstable();
        listed.dedup();
        Self { listed: listed.into(), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.listed.len() + self.span.len()
    }

    /// Those of `all`, which is sorted by `input`, that are about an input in view. It skips ahead
    /// on both sides, so the first few cost little however long either is.
    pub fn select<'a, T>(
        &'a self,
        all: &'a [T],
        input: impl Fn(&T) -> usize + Copy + 'a,
    ) -> impl Iterator<Item = &'a T> {
        let among = move |mut listed: &'a [usize]| {
            let mut rest = all;
            std::iter::from_fn(move || {
                loop {
                    listed =
                        &listed[listed.partition_point(|it| Some(*it) < rest.first().map(input))..];
                    let wanted = *listed.first()?;
                    rest = &rest[rest.partition_point(|it| input(it) < wanted)..];
                    if input(rest.first()?) == wanted {
                        return rest.split_off_first();
                    }
                }
            })
        };
        let first_from = |start: usize| all.partition_point(|it| input(it) < start);
        let in_span = &all[first_from(self.span.start)..first_from(self.span.end)];
        among(&self.listed).chain(in_span).chain(among(&self.own_fields))
    }
}
