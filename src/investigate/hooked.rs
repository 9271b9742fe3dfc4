//! Makes one run of what a hook recorded live and what its transcript added later.
//!
//! The hook's record of a call or result stands. The transcript's becomes a copy, which keeps what
//! the hook could not see and marks the place in the transcript's order. No clock is relied on.
//! Claude Code's stream-json is to a transcript as a hook is, and to a hook as a transcript is.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::event::Event;
use super::run::Run;
use super::window::Input;
use crate::evidence::{Checked, Integrity};
use crate::format::hash::Hash;
use crate::format::record::Kind;
use crate::import::Format;
use crate::import::hooks::AS_SEEN;
use crate::json::{Json, Object, Text};
use crate::object;

pub fn is_from_hook(event: &Object) -> bool {
    event["hook"].as_str().is_some()
}

pub fn is_in(record: &Checked, format: Format) -> bool {
    record.imported() == Some(format.name())
}

/// The run and id of a transcript's call or result, which a hook would have given it too.
pub fn shared_name(event: &Object) -> Option<(&str, &str)> {
    let is_shared = event.contains("action") || event["kind"].as_str() == Some("outcome");
    let name = event["run_id"].as_id().zip(event["id"].as_id());
    name.filter(|_| is_shared && !is_from_hook(event))
}

pub fn make_copy(event: &mut Object, format: Format) {
    let id = Text::from(event["id"].as_id().unwrap_or_default());
    event.set("kind", "event");
    let source = if format == Format::ClaudeStream { "stream" } else { "transcript" };
    event.set("id", format!("{source}-{id}"));
    event.set("type", "transcript_copy");
    event.set("copy_of", id);
    // Neither the call nor its failure is to be counted twice.
    let action = event.get_mut("action").and_then(Json::as_object_mut);
    let schema = action.and_then(|action| action.remove("tool_schema"));
    let tool = event["action"]["tool"].clone();
    event.set_present("copied_tool", tool);
    event.set_aside("action");
    event.set_aside("error");
    event.set_present("action", schema.map(|schema| object! { "tool_schema": schema }));
}

/// A call's fields, with the answers that only the transcript's copy of it has.
pub fn completed<'r>(run: &'r Run, call: &'r Checked) -> Cow<'r, Object> {
    let copy = ["transcript", "stream"].into_iter().find_map(|it| named(run, it, call.id()));
    let copy = copy.filter(|_| is_from_hook(&call.fields) || is_in(call, Format::ClaudeStream));
    let Some(copy) = copy else { return Cow::Borrowed(&call.fields) };
    let mut fields = call.fields.clone();
    for name in ["agent", "model", "policy", "human"] {
        let both = [&copy.fields[name], &fields[name]].into_iter().filter_map(Json::as_object);
        let mut members = Object::default();
        both.flat_map(Object::iter).for_each(|(key, value)| members.set(key, value));
        fields.set_present(name, members.non_empty());
    }
    for list in ["refs", "withheld"] {
        let is_schema = |entry: &&Json| entry["path"].as_str() == Some("/action/tool_schema");
        let schema = copy.fields[list].items().iter().filter(is_schema);
        fields.set(list, Json::from_iter(call.fields[list].items().iter().chain(schema)));
    }
    Cow::Owned(fields)
}

/// Whether this holds a result as the model was given it.
pub fn is_as_seen(event: &Object) -> bool {
    event["type"].as_str() == Some(AS_SEEN) && is_from_hook(event)
}

/// Whether the model was given this in answer to a call, and the call's outcome has no such text.
pub fn tells_more(run: &Run, record: &Checked) -> bool {
    let text = |record: &Checked| Input::of_event(&Event::new(&record.fields), None).sha256;
    let outcome = || named(run, "result", record.fields["decision_id"].as_id()?);
    is_as_seen(&record.fields) && text(record) != outcome().and_then(text)
}

/// Whether this is an outcome, and the model was given another text in its place.
pub fn is_retold(run: &Run, record: &Checked) -> bool {
    let call = record.fields["decision_id"].as_id().filter(|_| record.kind == Kind::Outcome);
    let told = call.and_then(|call| named(run, "seen", call));
    told.is_some_and(|told| Event::new(&told.fields).has("/content") && tells_more(run, told))
}

/// What the model was told of a call that has no result, as one that was denied has none.
pub fn told_instead<'r>(run: &'r Run, call: &str) -> Option<&'r Checked> {
    named(run, "seen", call)
        .filter(|told| is_as_seen(&told.fields) && named(run, "result", call).is_none())
}

pub fn is_only_answer(run: &Run, record: &Checked) -> bool {
    let call = record.fields["decision_id"].as_id().filter(|_| is_as_seen(&record.fields));
    call.is_some_and(|call| told_instead(run, call).is_some())
}

/// Whether another hook swapped the call's arguments after ours had seen them.
pub fn ran_with_other_arguments(call: &Checked, outcome: &Checked) -> bool {
    let [asked, ran] = [call, outcome].map(|record| record.fields["args_digest"].as_str());
    asked.zip(ran).is_some_and(|(asked, ran)| asked != ran)
}

fn named<'r>(run: &'r Run, prefix: &str, call: &str) -> Option<&'r Checked> {
    run.versions(&format!("{prefix}-{call}")).last().map(|position| &run.records[*position])
}

/// Puts a hook's records in the transcript's order. Prompts, answers and compactions that both have
/// are kept once, as the transcript has them: the second result pairs the two ids of each.
pub(super) fn weave(records: Vec<Checked>) -> (Vec<Checked>, Vec<(Text, Text)>) {
    let has_transcript = records.iter().any(|record| is_in(record, Format::ClaudeCode));
    let is_live = |record: &Checked| {
        is_from_hook(&record.fields) || has_transcript && is_in(record, Format::ClaudeStream)
    };
    if !records.iter().any(is_live) {
        return (records, Vec::new());
    }
    let (mut copies, mut originals) = (HashMap::default(), HashMap::default());
    let (mut twins, mut lines) = (HashMap::<_, Vec<_>>::default(), HashMap::default());
    for (position, record) in records.iter().enumerate() {
        if record.imported().is_some() && !is_live(record) {
            copies.extend(record.fields["copy_of"].as_id().map(|id| (id, position)));
            originals.extend(shared_name(&record.fields).map(|_| (record.id(), position)));
            lines.extend(line_of(record).map(|line| (line, position)));
            likeness(record)
                .into_iter()
                .for_each(|key| twins.entry(key).or_default().push(position));
        }
    }

    let mut places = Vec::from_iter((0..records.len()).map(Some));
    let (mut folded, mut waiting, mut reached) = (Vec::new(), Vec::new(), 0);
    let mut sources = HashSet::default();
    for (position, record) in records.iter().enumerate().filter(|(_, record)| is_live(record)) {
        // A file of the payloads that the hook recorded tells the same story from its start.
        if sources.insert(record.imported()) {
            reached = 0;
        }
        // A transcript has what its stream lacks.
        if record.fields["type"].as_str() == Some("gap") && record.integrity() != Integrity::Altered
        {
            places[position] = None;
        }
        let same_line = line_of(record).and_then(|line| lines.get(&line).copied());
        let alike = same_line.or_else(|| {
            let same = twins.get(&likeness(record)?)?;
            same.get(same.partition_point(|twin| *twin < reached)).copied()
        });
        // An import that got to a call before the hook did has made no copy of it.
        let original = originals.get(record.id()).copied();
        let twin = original.filter(|_| !record.fields.contains("gate")).or(alike);
        waiting.extend(places[position].map(|_| position));
        let Some(place) = twin.or(copies.get(record.id()).copied()).or(original) else { continue };
        // What the transcript lacks goes just before the next thing that it has.
        waiting.drain(..).for_each(|position| places[position] = Some(place));
        reached = place + 1;
        let (gone, kept) = match (twin, original) {
            (Some(twin), _) => (position, twin),
            (None, Some(original)) => (original, position),
            (None, None) => continue,
        };
        if records[gone].integrity() != Integrity::Altered {
            places[gone] = None;
            folded.push((records[gone].id().into(), records[kept].id().into()));
        }
    }
    if reached > 0 {
        waiting.into_iter().for_each(|position| places[position] = Some(usize::MAX));
    }
    let placed = places.into_iter().zip(records);
    let mut placed = Vec::from_iter(placed.filter_map(|(place, record)| Some((place?, record))));
    placed.sort_by_cached_key(|(place, record)| (*place, !is_live(record)));
    (placed.into_iter().map(|(_, record)| record).collect(), folded)
}

/// A text's line, which a stream names as its transcript does, in whatever order streams come.
fn line_of(record: &Checked) -> Option<(&str, Kind, Option<Hash>)> {
    let (kind, content) = likeness(record)?;
    Some((record.fields["metadata"]["uuid"].as_str()?, kind, content))
}

/// What a record without a shared id has in common with its twin. Summaries are worded differently.
fn likeness(record: &Checked) -> Option<(Kind, Option<Hash>)> {
    let content = Event::new(&record.fields).slot("/content");
    match record.kind {
        // A hook hears that a sub-agent was given a task, but not what it says.
        Kind::Context if record.fields["source_type"].as_str() == Some("agent_prompt") => {
            Some((record.kind, None))
        }
        Kind::Compaction if content.is_present() => Some((record.kind, None)),
        Kind::Context | Kind::Decision => Some((record.kind, Some(content.sha256()?))),
        _ => None,
    }
}
