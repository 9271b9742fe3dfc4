//! What is taken from each record, on all cores, before the records are followed in order.

use clap::ValueEnum;

use super::Options;
use super::alert::Example;
use super::period::Period;
use super::recent::Key;
use super::staleness::Reading;
use crate::evidence::{Checked, Place};
use crate::format::record::{Kind, has_error, id_of};
use crate::gate::replay::Note;
use crate::gate::{Verdict, is_call};
use crate::import::Format;
use crate::investigate::event::{Event, ids_in};
use crate::investigate::filter::{agent_of, allows, model_of, tool_of};
use crate::investigate::questions::{Answer, Gaps, Sight, Subject};
use crate::investigate::window::Input;
use crate::json::Text;
use crate::time::Time;

pub struct Sighting<'q> {
    pub note: Note,
    pub run: Key,
    pub kind: Kind,
    pub place: Place,
    pub seq: u64,
    pub at: Time,
    pub time: Option<Time>,
    pub in_period: bool,
    /// Whether `--kind` and `--errors` let it pass.
    pub is_selected: bool,
    /// Whether `--tool` and `--model` let it pass, going by what it says itself.
    pub is_in_focus: bool,
    pub agent: Option<Text>,
    pub is_error: bool,
    /// An outcome's decision, or a copy's original.
    pub answers: Option<Key>,
    pub reading: Option<Reading>,
    pub snapshot_bytes: u64,
    /// What a refused call lacked.
    pub refusal: Option<Vec<Text>>,
    pub decision: Option<Box<Decided<'q>>>,
    /// A transcript's copy of a call, which has the schema and the model that a hook cannot see.
    pub copy: Option<Box<Decided<'q>>>,
}

pub struct Decided<'q> {
    pub is_call: bool,
    pub is_sub_agent: bool,
    pub is_from_transcript: bool,
    /// The MCP server's name, or nothing.
    pub server: Text,
    pub tool: Option<Text>,
    pub schema: Option<Text>,
    pub model: Option<Text>,
    pub template: Option<Text>,
    pub confidence: Option<f64>,
    /// What only a decision in the period needs.
    pub shape: Option<Shape<'q>>,
    /// Each with whether one of the decision's own sources has that id.
    pub cited: Vec<(Text, bool)>,
    pub before: Option<Key>,
    pub sources: Sight,
    pub readings: Vec<Reading>,
}

/// Decisions of one shape give the same answers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape<'q> {
    pub gaps: Gaps,
    /// False for a decision that says that it is something else, such as a generation.
    pub is_action: bool,
    pub own: Vec<Answer<'q>>,
}

impl<'q> Sighting<'q> {
    pub fn of(record: &Checked, period: &Period, options: &Options<'q>) -> Self {
        let (event, time, filter) = (Event::new(&record.fields), record.time(), options.filter);
        let (run, is_error) = (Key::of(record.run_id()), has_error(&record.fields));
        let in_period = period.has(record, time);
        let is_decision = record.kind == Kind::Decision;
        let states = event.apart_within("/state").filter_map(|(_, slot)| slot.length());
        let copied_tool =
            record.fields["copied_tool"].as_id().filter(|_| record.kind == Kind::Event);
        let copy = copied_tool.map(|tool| {
            let copy = Decided::of(record, Event::new(&record.fields), time, false, options);
            Box::new(Decided { tool: Some(name(tool)), ..*copy })
        });
        let call = record.fields["decision_id"].as_id().or(record.fields["copy_of"].as_id());
        Self {
            copy,
            note: Note::new(record.seq, &record.fields, time, record.body()),
            run,
            kind: record.kind,
            place: record.place(),
            seq: record.seq,
            at: record.at,
            time,
            in_period,
            is_selected: (filter.kinds.is_empty() || filter.kinds.contains(&record.kind))
                && (is_error || !filter.errors),
            is_in_focus: allows(&filter.tool, tool_of(record))
                && allows(&filter.model, model_of(record)),
            agent: agent_of(record).map(name),
            is_error,
            answers: call.map(|id| run.and(id)),
            reading: Reading::of_event(&record.fields),
            snapshot_bytes: states.fold(0, u64::saturating_add),
            refusal: Verdict::refusal(&record.fields).map(|verdict| verdict.missing),
            decision: is_decision.then(|| Decided::of(record, event, time, in_period, options)),
        }
    }

    pub fn example(&self) -> Example {
        let time = self.time.unwrap_or(self.at);
        Example { run_id: self.note.run.clone(), id: self.note.id.clone(), time }
    }
}

impl<'q> Decided<'q> {
    fn of(
        record: &Checked,
        event: Event,
        time: Option<Time>,
        in_period: bool,
        options: &Options<'q>,
    ) -> Box<Self> {
        let subject = Subject { event, time, window: Vec::new(), integrity: record.integrity() };
        let (event, context) = (&subject.event, &record.fields["context"]);
        let hash = |pointer, claim| {
            let hash = event.sha256(pointer, claim)?;
            Some(name(hash.strip_prefix("sha256:").unwrap_or(&hash)))
        };
        let is_call = is_call(record.kind, event);
        let shape = || Shape {
            gaps: subject.gaps(),
            is_action: is_call || !event.has("/type"),
            own: subject.own_answers(options.questions),
        };
        let sources = Input::sources_of(event, time.filter(|_| record.imported().is_none()));
        let is_source = |id: &str| sources.iter().any(|source| source.id.as_deref() == Some(id));
        // A harness names such a model in the messages that it makes up itself.
        let model = id_of(&record.fields["model"]).filter(|model| *model != "<synthetic>");
        let server = &record.fields["server"];
        Box::new(Self {
            is_call,
            is_sub_agent: !record.fields["parent_run_id"].is_null(),
            is_from_transcript: record.imported().is_some_and(|imported| {
                Format::value_variants()
                    .iter()
                    .any(|it| it.name() == imported && it.ids_are_final())
            }),
            server: name(server["name"].as_str().or(server.as_str()).unwrap_or_default()),
            tool: tool_of(record).map(name),
            schema: hash("/action/tool_schema", "/action/tool_schema_sha256"),
            model: model.map(name),
            template: hash("/context/template", "/context/template_sha256"),
            confidence: record.fields["confidence"].as_number().filter(|it: &f64| it.abs() < 1e6),
            shape: in_period.then(shape),
            cited: ids_in(&context["ids"]).map(|id| (id.into(), is_source(id))).collect(),
            before: context["before"].as_id().map(|id| Key::of(record.run_id()).and(id)),
            sources: Sight::of(&sources),
            readings: Reading::within(&record.fields),
        })
    }
}

/// No name is kept longer than this, however many there are.
pub fn name(text: &str) -> Text {
    text[..text.floor_char_boundary(200)].into()
}
