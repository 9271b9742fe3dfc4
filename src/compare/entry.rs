//! The things that are compared, and how those of one side find their counterparts on the other.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Difference;
use crate::error::Result;
use crate::evidence::Checked;
use crate::format::hash::Hash;
use crate::format::record::Kind;
use crate::investigate::event::Event;
use crate::investigate::{Inquiry, Value};
use crate::json::{Json, Object, Text};

/// One side's version of something.
#[derive(Clone)]
pub struct Side<'r> {
    /// Of the record or window item.
    pub id: Option<Text>,
    pub record: Option<&'r Checked>,
    /// Whether the value is an error, where content was expected.
    pub is_error: bool,
    held: Held,
}

#[derive(Clone)]
enum Held {
    At(Text),
    AsAction,
    Stated(Json),
}

impl<'r> Side<'r> {
    pub fn read(&self, inquiry: &Inquiry) -> Result<Value> {
        match (&self.held, self.record) {
            (Held::At(pointer), Some(record)) => inquiry.value(record, pointer),
            (Held::AsAction, Some(record)) => Ok(Value::of(&inquiry.action(record)?.into())),
            (Held::Stated(value), _) => Ok(Value::of(value)),
            (_, None) => Ok(Value::Absent),
        }
    }

    fn new(record: &'r Checked, held: Held) -> Self {
        Self { id: Some(record.id().into()), record: Some(record), is_error: false, held }
    }

    pub(super) fn stated(id: Option<Text>, value: Json) -> Self {
        Self { id, record: None, is_error: false, held: Held::Stated(value) }
    }
}

#[derive(Clone)]
pub(super) struct Entry<'r> {
    /// Equal for entries that are the same.
    pub identity: Hash,
    /// Equal for entries that are versions of one thing.
    pub role: Hash,
    pub name: Option<Text>,
    pub side: Side<'r>,
}

impl<'r> Entry<'r> {
    /// The value at `pointer`, or else the hash that the event claims for it.
    pub fn field(record: &'r Checked, pointer: &str) -> Option<Self> {
        Self::field_or_claim(record, pointer, &format!("{pointer}_sha256"))
    }

    fn field_or_claim(record: &'r Checked, pointer: &str, claim: &str) -> Option<Self> {
        let event = Event::new(&record.fields);
        let (outline, held) = match outline(&event, pointer) {
            Json::Null => {
                let digits = event.text(claim)?.trim_start_matches("sha256:").to_ascii_lowercase();
                (digits.as_str().into(), Held::Stated(format!("sha256:{digits}").into()))
            }
            outline => (outline, Held::At(pointer.into())),
        };
        Some(Self::new(outline, Side::new(record, held)))
    }

    pub fn action(decision: &'r Checked) -> Self {
        let event = Event::new(&decision.fields);
        let parts = action_parts(&event).iter().map(|(_, pointer)| outline(&event, pointer));
        let entry = Self::new(parts.collect(), Side::new(decision, Held::AsAction));
        entry.named(event.text("/action/tool").or(event.text("/type")))
    }

    /// Something that the agent took in: the record itself, or the source at the pointer `base`.
    /// A result goes by the `call` that fetched it.
    pub fn input(record: &'r Checked, base: &str, call: Option<&'r Checked>) -> Self {
        let (event, path) = (Event::new(&record.fields), |rest: &str| format!("{base}{rest}"));
        let body = if base.is_empty() { event.body_pointer() } else { "/content" };
        let content = Self::field_or_claim(record, &path(body), &path("/sha256"));
        let has_failed = event.has(&path("/error")) && *event.get(&path("/error")) != false.into();
        let error = Self::field(record, &path("/error")).filter(|_| has_failed);
        let uri = event.text(&path("/uri")).or(event.text(base).filter(|_| !base.is_empty()));
        let source_type = event.text(&path("/source_type"));

        let call = call.map(Self::action);
        let what = match record.kind {
            Kind::Compaction => Some("summary"),
            Kind::Outcome => Some("result"),
            _ => source_type,
        };
        let tool = call.as_ref().and_then(|call| call.name.as_deref());
        let name = uri.map(Text::from).or(tool.map(|tool| format!("result of {tool}").into()));
        let name = name.or(what.map(Text::from));
        let role = match &call {
            Some(call) if uri.is_none() => call.identity,
            _ => Hash::of(name.as_deref().unwrap_or_default()),
        };
        let hash = |part: &Option<Self>| part.as_ref().map_or(Hash::ZERO, |it| it.identity).0;
        let origin = Json::from_iter([uri, what]).to_string();
        let identity = Hash::of_parts(&[&hash(&content), &hash(&error), origin.as_bytes()]);
        let side =
            content.or(error).map_or(Side::new(record, Held::Stated(Json::Null)), |it| it.side);
        let id = event.text(&path("/id")).map(Text::from);
        Self { identity, role, name, side: Side { id, is_error: has_failed, ..side } }
    }

    /// The entries of a decision's `context.sources`.
    pub fn sources(decision: &'r Checked) -> impl Iterator<Item = Self> {
        let count = decision.fields["context"]["sources"].items().len();
        (0..count).map(|index| Self::input(decision, &format!("/context/sources/{index}"), None))
    }

    /// An id that is cited, and all that is known of it.
    pub fn cited(id: &str, remark: &str) -> Self {
        Self::new(id.into(), Side::stated(Some(id.into()), remark.into())).named(Some(id))
    }

    /// Only entries of the same name are then the same, or versions of one thing.
    pub fn named(self, name: Option<&str>) -> Self {
        let role = Hash::of(name.unwrap_or_default());
        let identity = Hash::of_parts(&[&role.0, &self.identity.0]);
        Self { identity, role, name: name.map(Text::from), ..self }
    }

    fn new(mut outline: Json, side: Side<'r>) -> Self {
        outline.sort_keys();
        Self { identity: Hash::of(outline.to_string()), role: Hash::ZERO, name: None, side }
    }
}

/// The value at `pointer`, with a hash or fingerprint for each piece of content in it.
fn outline(event: &Event, pointer: &str) -> Json {
    let mut value = event.get(pointer).clone();
    for apart in
        [&event.fields["refs"], &event.fields["withheld"]].into_iter().flat_map(Json::items)
    {
        let rest = apart["path"].as_str().and_then(|path| path.strip_prefix(pointer));
        let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with('/'));
        if let Some(place) = rest.and_then(|rest| value.pointer_mut(rest)) {
            *place = apart["sha256"].as_str().or(apart["fingerprint"].as_str()).into();
        }
    }
    value
}

/// The members that say what was decided, and where a decision has them.
fn action_parts(decision: &Event) -> &'static [(&'static str, &'static str)] {
    match decision.has("/action/tool") {
        true => &[("tool", "/action/tool"), ("args", "/action/args")],
        false => &[("action", "/action"), ("value", "/value"), ("content", "/content")],
    }
}

impl Inquiry {
    /// What was decided: a call's `tool` and `args`, or else any `action`, `value` and `content`.
    pub fn action(&self, decision: &Checked) -> Result<Object> {
        let mut action = Object::default();
        for (name, pointer) in action_parts(&Event::new(&decision.fields)) {
            action.set_present(name, self.restored(decision, pointer)?);
        }
        Ok(action)
    }
}

impl<'r> Difference<'r> {
    /// `None` if the two are the same.
    pub(super) fn between(a: Option<&Entry<'r>>, b: Option<&Entry<'r>>) -> Option<Self> {
        let name = match (a, b) {
            (Some(a), Some(b)) if a.identity == b.identity => return None,
            (Some(a), Some(b)) => a.name.clone().filter(|_| a.name == b.name),
            _ => a.or(b)?.name.clone(),
        };
        let side = |entry: Option<&Entry<'r>>| entry.map(|entry| entry.side.clone());
        Some(Self { name, a: side(a), b: side(b) })
    }
}

/// Sets aside the entries that both have, and pairs the rest by their roles, in order. An entry
/// with no counterpart is left out unless it `counts_alone`.
pub(super) fn pair<'r>(
    a: &[Entry<'r>],
    b: &[Entry<'r>],
    counts_alone: impl Fn(&Entry) -> bool,
) -> Vec<Difference<'r>> {
    let (mut partners, mut is_taken) = (vec![None; b.len()], vec![false; a.len()]);
    let keys: [fn(&Entry) -> Hash; 2] = [|entry| entry.identity, |entry| entry.role];
    for key in keys {
        let mut free = HashMap::<Hash, VecDeque<usize>>::default();
        for at in (0..a.len()).filter(|at| !is_taken[*at]) {
            free.entry(key(&a[at])).or_default().push_back(at);
        }
        for (entry, partner) in b.iter().zip(&mut partners).filter(|it| it.1.is_none()) {
            *partner = free.get_mut(&key(entry)).and_then(VecDeque::pop_front);
            partner.inspect(|at| is_taken[*at] = true);
        }
    }
    let removed = a.iter().zip(is_taken).filter(|it| !it.1).map(|(entry, _)| (Some(entry), None));
    let others = b.iter().zip(partners).map(|(entry, at)| (at.map(|at| &a[at]), Some(entry)));
    let mut pairs = Vec::from_iter(removed.chain(others));
    pairs.retain(|(a, b)| a.xor(*b).is_none_or(&counts_alone));
    // What changed under the same name is the likeliest cause.
    pairs.sort_by_key(|(a, b)| (a.is_none(), b.is_none()));
    pairs.into_iter().filter_map(|(a, b)| Difference::between(a, b)).collect()
}
