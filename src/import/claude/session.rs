//! Sends each line of a session to the agent that it belongs to.

use compact_str::format_compact;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::line::abbreviated;
use super::thread::Thread;
use crate::error::Result;
use crate::import::Source;
use crate::import::blocks::text_of;
use crate::json::{Json, Object, Text};

pub struct Session {
    pub id: Text,
    /// The session's own thread, then those of its sub-agents.
    threads: Vec<Thread>,
    by_agent: HashMap<Text, usize>,
    /// Sidechains that name no agent are told apart by their lines' parents.
    by_line: HashMap<Text, usize>,
    latest_sidechain: Option<usize>,
    /// Calls that launch a sub-agent, by the hash of the prompt that its first line repeats.
    launches: HashMap<u128, Vec<Text>>,
    launched_by_call: HashMap<Text, usize>,
    latest: usize,
}

impl Session {
    pub fn new(id: Text) -> Self {
        Self {
            threads: vec![Thread::new(id.clone(), None)],
            id,
            by_agent: HashMap::default(),
            by_line: HashMap::default(),
            latest_sidechain: None,
            launches: HashMap::default(),
            launched_by_call: HashMap::default(),
            latest: 0,
        }
    }

    pub fn run_id(&self) -> &str {
        &self.threads[self.latest].run_id
    }

    /// Takes over the history of `previous`, if this session's first line continues from it.
    pub fn resume(&mut self, previous: &mut Session, parent_uuid: &str) {
        let (own, other) = (&mut self.threads[0], &mut previous.threads[0]);
        if own.tree.is_empty() && other.tree.has_read(parent_uuid) {
            std::mem::swap(&mut own.tree, &mut other.tree);
            own.tree.change_run();
            other.forget_history();
        }
    }

    pub fn convert(&mut self, mut fields: Object, source: Source) -> Result<Vec<Object>> {
        let nested = self.take_nested(&mut fields);
        self.latest = self.thread_of(&fields);
        if let Some(call) = fields["parent_tool_use_id"].as_id() {
            self.launched_by_call.insert(call.into(), self.latest);
        }
        let launched =
            fields["toolUseResult"]["agentId"].as_id().map(|id| sub_run_id(&self.id, id));
        let mut events = self.threads[self.latest].convert(fields, source)?;
        for event in &mut events {
            self.link(event, launched.as_deref());
        }
        // A fork's copy of a progress line yields nothing, and neither does the line inside it.
        if let Some((thread, nested)) = nested.filter(|_| !events.is_empty()) {
            events.extend(self.threads[thread].convert(nested, source)?);
        }
        Ok(events)
    }

    /// Takes the sub-agent's line out of an `agent_progress` line.
    fn take_nested(&mut self, fields: &mut Object) -> Option<(usize, Object)> {
        let data = &fields["data"];
        if data["type"] != "agent_progress".into() || data["message"].as_object().is_none() {
            return None;
        }
        let call = fields["parentToolUseID"].as_id();
        let thread = self.agent(data["agentId"].as_id().or(call)?);
        self.launched_by_call.extend(call.map(|call| (call.into(), thread)));
        let Json::Object(mut nested) = fields.get_mut("data")?.as_object_mut()?.take("message")
        else {
            return None;
        };
        nested.set_present("version", &fields["version"]);
        Some((thread, nested))
    }

    fn thread_of(&mut self, fields: &Object) -> usize {
        if let Some(agent_id) = fields["agentId"].as_id() {
            return self.agent(agent_id);
        }
        let (true, Some(uuid)) = (fields["isSidechain"].is_true(), fields["uuid"].as_str()) else {
            return 0;
        };
        let parent = fields["parentUuid"].as_str();
        let known =
            parent.and_then(|uuid| self.by_line.get(uuid).copied().or(self.latest_sidechain));
        let thread = known.unwrap_or_else(|| {
            let thread = self.agent(abbreviated(uuid));
            let prompt = text_of(&fields["message"]["content"]).unwrap_or_default();
            let call = self.launches.get_mut(&xxh3_128(prompt.as_bytes())).and_then(Vec::pop);
            self.launched_by_call.extend(call.map(|call| (call, thread)));
            thread
        });
        self.by_line.insert(uuid.into(), thread);
        *self.latest_sidechain.insert(thread)
    }

    fn agent(&mut self, agent_id: &str) -> usize {
        let run_id = sub_run_id(&self.id, agent_id);
        *self.by_agent.entry(agent_id.into()).or_insert_with(|| {
            self.threads.push(Thread::new(run_id, Some(self.id.clone())));
            self.threads.len() - 1
        })
    }

    /// Notes a call that launches a sub-agent, or points its result to the sub-agent's run.
    fn link(&mut self, event: &mut Object, launched: Option<&str>) {
        let action = &event["action"];
        if let (Some("Task" | "Agent"), Some(prompt), Some(id)) =
            (action["tool"].as_str(), action["args"]["prompt"].as_str(), event["id"].as_id())
        {
            self.launches.entry(xxh3_128(prompt.as_bytes())).or_default().push(id.into());
        } else if event["kind"] == "outcome".into() {
            let thread = event["decision_id"].as_id().and_then(|id| self.launched_by_call.get(id));
            let run_id = thread.map(|&thread| self.threads[thread].run_id.as_str());
            event.set_present("sub_run_id", run_id.or(launched));
        }
    }
}

pub fn sub_run_id(session: &str, agent_id: &str) -> Text {
    // Older agent ids have as few as 24 random bits, so they recur in other sessions.
    const UNIQUE_LENGTH: usize = 16;
    const UUID_LENGTH: usize = 36;
    match (agent_id.len(), session.len()) {
        (UNIQUE_LENGTH.., _) => format_compact!("agent-{agent_id}"),
        (_, UUID_LENGTH) => format_compact!("agent-{agent_id}-{}", abbreviated(session)),
        _ => format_compact!("agent-{agent_id}-{session}"),
    }
}
