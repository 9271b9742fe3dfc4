//! Makes one run of what a hook recorded live and what its transcript added later.
//!
//! The hook's record of a call or result stands. The transcript's becomes a copy, which keeps what
//! the hook could not see and marks the place in the transcript's order. No clock is relied on.

use foldhash::HashMap;

use super::event::Event;
use crate::evidence::{Checked, Integrity};
use crate::format::hash::Hash;
use crate::format::record::Kind;
use crate::json::{Object, Text};

pub fn is_from_hook(event: &Object) -> bool {
    event["hook"].as_str().is_some()
}

/// The run and id of a transcript's call or result, which a hook would have given it too.
pub fn shared_name(event: &Object) -> Option<(&str, &str)> {
    let is_shared = event.contains("action") || event["kind"].as_str() == Some("outcome");
    let name = event["run_id"].as_id().zip(event["id"].as_id());
    name.filter(|_| is_shared && !is_from_hook(event))
}

pub fn make_copy(event: &mut Object) {
    let id = Text::from(event["id"].as_id().unwrap_or_default());
    event.set("kind", "event");
    event.set("id", format!("transcript-{id}"));
    event.set("type", "transcript_copy");
    event.set("copy_of", id);
    // Neither the call nor its failure is to be counted twice.
    event.set_aside("action");
    event.set_aside("error");
}

/// Puts a hook's records in the transcript's order. Prompts, answers and compactions that both have
/// are kept once, as the transcript has them: the second result pairs the two ids of each.
pub(super) fn weave(records: Vec<Checked>) -> (Vec<Checked>, Vec<(Text, Text)>) {
    let is_live = |record: &Checked| is_from_hook(&record.fields);
    if !records.iter().any(is_live) {
        return (records, Vec::new());
    }
    let (mut copies, mut twins) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
    for (position, record) in records.iter().enumerate() {
        if record.imported().is_some() && !is_live(record) {
            copies.extend(record.fields["copy_of"].as_id().map(|id| (id, position)));
            likeness(record)
                .into_iter()
                .for_each(|key| twins.entry(key).or_default().push(position));
        }
    }

    let mut places = Vec::from_iter((0..records.len()).map(Some));
    let (mut folded, mut waiting, mut reached) = (Vec::new(), Vec::new(), 0);
    for (position, record) in records.iter().enumerate().filter(|(_, record)| is_live(record)) {
        let twin = likeness(record).and_then(|key| {
            let same = twins.get(&key)?;
            same.get(same.partition_point(|twin| *twin < reached)).copied()
        });
        waiting.push(position);
        let Some(place) = copies.get(record.id()).copied().or(twin) else { continue };
        // What the transcript lacks goes just before the next thing that it has.
        waiting.drain(..).for_each(|position| places[position] = Some(place));
        reached = place + 1;
        if twin.is_some() && record.integrity() != Integrity::Altered {
            places[position] = None;
            folded.push((record.id().into(), records[place].id().into()));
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
