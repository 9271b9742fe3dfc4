//! Records what is new in a request, and the answer to it.

use foldhash::{HashMap, HashSet};

use super::known::{Key, is_distinctive, likeness};
use super::{Finished, Writer};
use crate::error::Result;
use crate::import::blocks::{Call, CallResult};
use crate::import::calls::{Asked, Calls};
use crate::import::events;
use crate::import::ids::{self, tagged};
use crate::import::otlp::exchange::{Exchange, Lack};
use crate::import::otlp::parts::Part;
use crate::import::otlp::wire::Signal;
use crate::json::{Json, Object, Text};
use crate::object;

/// Stands for the model among the source types of texts.
const SAID: &str = "said";

/// What has been met so far in one exchange.
#[derive(Default)]
struct Reading {
    time: u64,
    texts: HashMap<(&'static str, u128), usize>,
    /// For each key, how many calls of the request have it, and how many of those were met.
    keys: HashMap<Key, (usize, usize)>,
    calls: Calls,
    call_count: usize,
    /// The records of what the model was given.
    items: Vec<Text>,
    lacks_calls: bool,
}

impl Writer<'_, '_> {
    pub(super) fn exchange(
        &mut self,
        mut exchange: Exchange,
        span: &Signal,
        error: Json,
    ) -> Result<()> {
        self.commit();
        let mut reading = Reading { time: span.start, ..Reading::default() };
        self.request(std::mem::take(&mut exchange.input), &mut reading)?;

        // What the request did not hold comes first, so that the stated window can leave it out.
        let news = std::mem::take(&mut self.made);
        self.conclude_until(span.start)?;
        let lack = exchange.lack.or(reading.lacks_calls.then_some(Lack::History));
        lack.map(|lack| self.report(lack)).transpose()?;
        self.commit();
        if lack.is_none() && !self.run.stamp.is_done {
            let new_ids = HashSet::from_iter(news.iter().filter_map(|it| it.fields["id"].as_str()));
            reading.items.retain(|id| !new_ids.contains(id.as_str()));
            let id = self.derived("window", 0);
            if let Some(window) = self.run.window.restate(&id, &reading.items) {
                self.add(id, span.start, window)?;
            }
        }
        self.made.extend(news);
        reading.time = span.end;
        self.answer(exchange, error, &mut reading)
    }

    fn request(&mut self, input: Vec<Part>, reading: &mut Reading) -> Result<()> {
        let keys = Vec::from_iter(input.iter().map(|part| match part {
            Part::Call(call) => Some(Key::of(call)),
            _ => None,
        }));
        keys.iter()
            .flatten()
            .flatten()
            .for_each(|key| reading.keys.entry(key.clone()).or_default().0 += 1);
        let mut quoted = vec![false; self.run.documents.len()];
        for (part, keys) in input.into_iter().zip(keys) {
            if let Part::Input { content, .. } | Part::Result(CallResult { content, .. }) = &part {
                // A retrieved document is in the window as itself, and not just as part of a prompt.
                let text = content.as_str().unwrap_or_default();
                for (is_quoted, (id, document)) in quoted.iter_mut().zip(&self.run.documents) {
                    if !*is_quoted && text.contains(document.as_str()) {
                        *is_quoted = true;
                        reading.items.push(id.clone());
                    }
                }
            }
            match (part, keys) {
                (Part::Input { source_type, content }, _) => {
                    reading.calls.end_turn();
                    self.input(source_type, content, reading)?;
                }
                (Part::Said(content), _) if !content.is_null() => {
                    if let (id, true) = self.text_id(SAID, &content, reading) {
                        self.add(id, 0, events::generation(content))?;
                    }
                }
                (Part::Call(call), Some(keys)) => self.earlier_call(call, keys, reading)?,
                (Part::Result(result), _) => self.result(result, reading)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The id of a text, and whether this import meets it for the first time.
    fn text_id(
        &mut self,
        source: &'static str,
        content: &Json,
        reading: &mut Reading,
    ) -> (Text, bool) {
        let likeness = likeness(content);
        let occurrence =
            *reading.texts.entry((source, likeness)).and_modify(|n| *n += 1).or_default();
        if let Some(id) = self.run.texts.get(&(source, likeness, occurrence)) {
            return (id.clone(), false);
        }
        let identity =
            object! { "run": &*self.run.id, "source": source, "n": occurrence, "content": content };
        let name = if source == SAID { SAID } else { "message" };
        let id = tagged(name, ids::digest(identity, self.ledger.source.redactor));
        self.run.texts.insert((source, likeness, occurrence), id.clone());
        (id, true)
    }

    fn input(
        &mut self,
        source_type: &'static str,
        content: Json,
        reading: &mut Reading,
    ) -> Result<()> {
        let is_task = source_type == "user_prompt" && self.run.parent_id.is_some();
        let source_type = if is_task { "agent_prompt" } else { source_type };
        let (id, is_first) = self.text_id(source_type, &content, reading);
        if is_first {
            self.add(id.clone(), reading.time, events::context(source_type, content))?;
        }
        reading.items.push(id);
        Ok(())
    }

    /// A call in a request's history. Of calls that look alike, the history has the latest.
    fn earlier_call(&mut self, call: Call, keys: [Key; 2], reading: &mut Reading) -> Result<()> {
        reading.call_count += 1;
        let [exact, loose] = keys.map(|key| {
            let known = self.run.calls.with_key(&key);
            let (total, met) = reading.keys.entry(key).or_default();
            *met += 1;
            known.get(known.len().saturating_sub(*total) + *met - 1).cloned()
        });
        let same_id = self.run.calls.with_id(call.id.as_ref());
        let by_id = same_id.filter(|_| call.id.as_deref().is_some_and(is_distinctive));
        let known = exact
            .or(loose.filter(|_| call.id.is_some()))
            .or(by_id.map(|it| it.decision_id.clone()));
        if let Some(id) = known {
            reading.calls.ask(&call, id);
            return Ok(());
        }
        let own_id = call.id.clone().filter(|_| same_id.is_none());
        let adopted = self.run.calls.adopt(&call);
        let has_run = adopted.is_some();
        let id = adopted.or(own_id).unwrap_or_else(|| self.call_id(&call, reading));
        self.run.calls.add(&call, id.clone(), has_run && call.id.is_some());
        reading.calls.ask(&call, id.clone());
        self.add(id, 0, events::tool_call(call, None)).map(drop)
    }

    /// An id for a call that has none of its own. Another input's history gives it the same.
    fn call_id(&self, call: &Call, reading: &Reading) -> Text {
        let content = object! { "id": call.id.clone(), "tool": &*call.tool, "args": &call.args };
        let identity =
            object! { "run": &*self.run.id, "n": reading.call_count, "content": content };
        tagged(
            call.id.as_deref().unwrap_or("call"),
            ids::digest(identity, self.ledger.source.redactor),
        )
    }

    fn result(
        &mut self,
        CallResult { call_id, content, failed }: CallResult,
        reading: &mut Reading,
    ) -> Result<()> {
        let asked = reading.calls.answer(call_id.as_deref());
        reading.lacks_calls |= asked.is_none() && call_id.is_some();
        let asked = asked.or_else(|| self.run.calls.with_id(call_id.as_ref()).cloned());
        let unknown = call_id.map(|decision_id| Asked { decision_id, uri: None });
        let Some(asked) = asked.or(unknown) else {
            return self.input("tool_response", content, reading);
        };
        match self.run.results.get(&asked.decision_id) {
            Some((id, known)) if content.is_null() || *known == likeness(&content) => {
                reading.items.push(id.clone())
            }
            // The agent has shortened or rewritten it since.
            Some(_) => self.input("tool_response", content, reading)?,
            None => {
                let position = self
                    .run
                    .finished
                    .iter()
                    .position(|it| it.asked.decision_id == asked.decision_id);
                let mut finished = match position {
                    Some(position) => self.run.finished.remove(position),
                    None => Finished {
                        asked,
                        outcome: Object::default(),
                        end: reading.time,
                        stamp: self.run.stamp.clone(),
                    },
                };
                finished.outcome.set_present("result", content);
                if failed && !finished.outcome.contains("error") {
                    finished.outcome.set("error", true);
                }
                reading.items.push(self.conclude(finished)?);
            }
        }
        Ok(())
    }

    fn answer(&mut self, exchange: Exchange, error: Json, reading: &mut Reading) -> Result<()> {
        let Exchange { mut output, tools, model, usage, .. } = exchange;
        if !output.iter().any(|part| matches!(part, Part::Said(_) | Part::Call(_))) {
            output.push(Part::Said(Json::Null));
        }
        self.run.model = model.non_empty();
        let (mut once, mut thoughts) =
            (object! { "token_usage": usage, "error": error }, Vec::new());
        for (number, part) in output.into_iter().enumerate() {
            let (id, mut decision) = match part {
                Part::Thought(text) => {
                    thoughts.push(text);
                    continue;
                }
                Part::Result(result) => {
                    self.result(result, reading)?;
                    continue;
                }
                Part::Said(content) | Part::Input { content, .. } => {
                    let (id, is_first) = self.text_id(SAID, &content, reading);
                    let is_free = is_first && !content.is_null() && !self.has(&id)?;
                    (
                        if is_free { id } else { self.derived(SAID, number) },
                        events::generation(content),
                    )
                }
                Part::Call(call) => {
                    reading.call_count += 1;
                    let id = self.new_call(&call, number, reading)?;
                    reading.calls.ask(&call, id.clone());
                    let schema = tools.schema(&call.tool);
                    (id, events::tool_call(call, schema))
                }
            };
            decision.set_present("model", self.run.model.clone());
            decision.set_present("reasoning", events::take_reasoning(&mut thoughts));
            events::merge(&mut decision, std::mem::take(&mut once));
            self.add(id, reading.time, decision)?;
        }
        Ok(())
    }

    /// The decision id of the answer's `number`th part.
    fn new_call(&mut self, call: &Call, number: usize, reading: &Reading) -> Result<Text> {
        if let Some(id) = call.id.as_ref().filter(|id| is_distinctive(id)) {
            if let Some(same) = self.run.calls.with_key(&Key::of(call)[0]).last() {
                return Ok(same.clone());
            }
            if self.run.calls.with_id(Some(id)).is_none() {
                return Ok(self.run.calls.add(call, id.clone(), false).decision_id);
            }
        }
        let own_id = call.id.clone().filter(|id| self.run.calls.with_id(Some(id)).is_none());
        let wanted = own_id.unwrap_or_else(|| self.call_id(call, reading));
        let spare = self.derived(call.id.as_deref().unwrap_or("call"), number);
        let is_taken = self.has(if self.run.stamp.is_done { &spare } else { &wanted })?;
        Ok(self.run.calls.add(call, if is_taken { spare } else { wanted }, false).decision_id)
    }
}
