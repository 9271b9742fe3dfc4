//! Gives a conversation's events their run and ids.
//!
//! An id comes from a hash of the conversation up to that event. So a conversation that has grown
//! repeats its old ids, and one that differs gets new ones from where it differs.
//!
//! A named run can take several conversations. Each import of one is a numbered part between two
//! bookkeeping events, whose ids tell a later import how many parts there are and how the last ended.

use compact_str::format_compact;
use xxhash_rust::xxh3::xxh3_128;

use super::container::{Conversation, Entry, Link, sensitivity};
use crate::error::Result;
use crate::format::hash::Hash;
use crate::import::Source;
use crate::import::blocks::Call;
use crate::import::calls::Calls;
use crate::import::ids::{self, Recent, Unique, tagged};
use crate::json::{Object, Text};
use crate::object;

pub struct Runs<'a> {
    source: Source<'a>,
    /// The records that this input has yielded, which the store's look-up does not know.
    yielded: Recent<u128, ()>,
    run_id: Text,
    /// The present conversation's events, each with its line.
    events: Vec<(u64, Object)>,
}

impl<'a> Runs<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self { source, yielded: Recent::default(), run_id: Text::default(), events: Vec::new() }
    }

    /// The events of a conversation that its run does not hold yet.
    pub fn events(&mut self, line: u64, mut talk: Conversation) -> Result<Vec<(u64, Object)>> {
        let digests: Vec<_> = talk.entries.iter().map(|entry| self.digest(entry)).collect();
        let details = std::mem::take(&mut talk.details);
        let details_digest = ids::digest(details.clone(), self.source.redactor);
        let name = talk.id.take().or_else(|| self.source.options.run_id.clone());
        let is_named = name.is_some();
        self.run_id = name.unwrap_or_else(|| {
            let settings =
                talk.entries.iter().map(|entry| Hash::of(entry.setting["model"].to_string()));
            tagged("chat", digests.iter().copied().chain(settings).fold(details_digest, link))
        });
        let start = Hash::of(self.run_id.as_bytes());
        let hashes = digests.iter().scan(start, |hash, digest| {
            *hash = link(*hash, *digest);
            Some(*hash)
        });
        let hashes: Vec<_> = hashes.collect();

        let id = tagged("details", link(start, details_digest));
        if !details.is_empty() && !self.holds(&id)? {
            let timestamp = details["timestamp"].as_str().map(Text::from);
            let mut event = object! { "type": "details", "timestamp": timestamp };
            event.set_present("sensitive", sensitivity(&details));
            event.set("raw", details);
            self.note(line, id, event);
        }
        let id = tagged("gap", start);
        if talk.lacks_history && !self.holds(&id)? {
            let title = "The source lacks earlier messages, so windows are incomplete";
            self.note(line, id, object! { "type": "gap", "title": title });
        }
        let mut known = hashes.len();
        while known > 0 && !self.holds(&entry_id(known - 1, hashes[known - 1]))? {
            known -= 1;
        }
        if let Some(&end) = hashes[known..].last() {
            let parts = if is_named { self.count_parts(start)? } else { 0 };
            let resumed = hashes[..known].last().copied().unwrap_or(start);
            let follows_on = parts == 0 || self.holds(&part_id("end", resumed, parts))?;
            let part = object! { "type": "conversation_part" };
            if is_named {
                self.note(line, part_id("part", start, parts + 1), part.clone());
            }
            let window_id = (!follows_on).then(|| part_id("window", start, parts + 1));
            self.add_entries(talk, &hashes, known, window_id)?;
            if is_named {
                let line = self.events.last().map_or(line, |(line, _)| *line);
                self.note(line, part_id("end", end, parts + 1), part);
            }
        }
        Ok(std::mem::take(&mut self.events))
    }

    /// Adds the entries after the first `known`. With `window_id`, it first goes back to their window.
    fn add_entries(
        &mut self,
        talk: Conversation,
        hashes: &[Hash],
        known: usize,
        mut window_id: Option<Text>,
    ) -> Result<()> {
        let (mut calls, mut call_ids, mut last_input) = (Calls::default(), Unique::default(), None);
        for (position, (entry, &hash)) in talk.entries.into_iter().zip(hashes).enumerate() {
            let Entry { line, link, mut fields, rest, setting } = entry;
            let own_id = entry_id(position, hash);
            let mut id = own_id.clone();
            match link {
                Link::Call(call) => {
                    if let Some(call_id) = &call.id {
                        id = self.call_id(call_ids.claim(call_id), hash, position < known)?;
                    }
                    calls.ask(&call, id.clone());
                    let schema = talk.tools.schema(&call.tool);
                    let action =
                        object! { "tool": call.tool, "args": call.args, "tool_schema": schema };
                    fields.set("action", action);
                }
                Link::ResultOf(call_id) => {
                    let asked = calls.answer(call_id.as_deref());
                    let (decision_id, uri) = asked.map(|it| (it.decision_id, it.uri)).unzip();
                    fields.set_present("decision_id", decision_id.or(call_id));
                    fields.set_present("uri", uri.flatten());
                }
                Link::None if fields["kind"] == "context".into() => calls.end_turn(),
                Link::None => {}
            }
            if position < known {
                let is_input = matches!(fields["kind"].as_str(), Some("context" | "outcome"));
                last_input = is_input.then_some(id).or(last_input);
                continue;
            }
            if let Some(id) = window_id.take() {
                let rewind = object! {
                    "kind": "compaction", "reason": "rewind", "window_after": last_input.take(),
                };
                self.push(line, id, rewind);
            }
            setting.into_iter().for_each(|(key, value)| fields.set(&key, value));
            fields.set_present("raw", rest.non_empty());
            // A call's id says nothing of its conversation, so one that ends it needs a witness.
            let needs_witness = id != own_id && position + 1 == hashes.len();
            self.push(line, id, fields);
            if needs_witness {
                self.note(line, own_id, object! { "type": "awaiting_result" });
            }
        }
        Ok(())
    }

    /// The call's own id, unless another conversation in the run has taken that.
    fn call_id(&self, wanted: Text, hash: Hash, is_recorded: bool) -> Result<Text> {
        let suffixed = tagged(&wanted, hash);
        let is_taken = self.holds(if is_recorded { &suffixed } else { &wanted })?;
        Ok(if is_taken { suffixed } else { wanted })
    }

    fn count_parts(&self, start: Hash) -> Result<u64> {
        let (mut present, mut absent) = (0, 1);
        while self.holds(&part_id("part", start, absent))? {
            (present, absent) = (absent, absent * 2);
        }
        while absent - present > 1 {
            let middle = present.midpoint(absent);
            let is_present = self.holds(&part_id("part", start, middle))?;
            *(if is_present { &mut present } else { &mut absent }) = middle;
        }
        Ok(present)
    }

    fn digest(&self, entry: &Entry) -> Hash {
        let (mut fields, mut rest) = (entry.fields.clone(), entry.rest.clone());
        // Clients move this mark to the newest message in each request.
        rest.remove("cache_control");
        fields.set("raw", rest);
        match &entry.link {
            Link::Call(Call { id, tool, args }) => fields
                .set("action", object! { "id": id.clone(), "tool": tool.clone(), "args": args }),
            Link::ResultOf(id) => fields.set("decision_id", id.clone()),
            Link::None => {}
        }
        ids::digest(fields, self.source.redactor)
    }

    fn key(&self, id: &str) -> u128 {
        xxh3_128(format!("{}\0{id}", self.run_id).as_bytes())
    }

    fn holds(&self, id: &str) -> Result<bool> {
        Ok(self.yielded.get(&self.key(id)).is_some()
            || self.source.recorded.holds(&self.run_id, id)?)
    }

    fn note(&mut self, line: u64, id: Text, mut fields: Object) {
        fields.set("kind", "event");
        self.push(line, id, fields);
    }

    fn push(&mut self, line: u64, id: Text, mut fields: Object) {
        self.yielded.insert(self.key(&id), ());
        fields.set("run_id", self.run_id.clone());
        fields.set("id", id);
        self.events.push((line, fields));
    }
}

fn link(hash: Hash, next: Hash) -> Hash {
    Hash::of_parts(&[&hash.0, &next.0])
}

fn entry_id(position: usize, hash: Hash) -> Text {
    tagged(&format_compact!("m{}", position + 1), hash)
}

fn part_id(name: &str, hash: Hash, part: u64) -> Text {
    tagged(&format_compact!("{name}{part}"), hash)
}
