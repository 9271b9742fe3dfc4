//! The record shapes that hand-built audit loggers write: flat events, provenance and evidence.

mod drafts;
mod state;
#[cfg(test)]
mod tests;

use compact_str::format_compact;

use super::chain::{Checker, Fault};
use super::ids::Recent;
use super::{Format, Notice, Output, Source};
use crate::error::Result;
use crate::json::{Json, Object, Text};
use crate::redact::Redactor;
use crate::{object, time};

/// Stands for the agent in the run of records that name neither an agent nor a session.
const NO_AGENT: &str = "unattributed";

pub struct Records<'a> {
    source: Source<'a>,
    states: state::States<'a>,
    /// The run of each context and decision, for the records that cite them.
    runs: Recent<Text, Text>,
    chain: Checker,
    chain_holds_secret: bool,
}

impl<'a> Records<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Self {
            source,
            states: state::States::new(source),
            runs: Recent::default(),
            chain: Checker::default(),
            chain_holds_secret: false,
        }
    }

    pub fn flat(&mut self, line: u64, mut fields: Object, out: &mut Output) {
        fields.rename("event_id", "id");
        fields.rename("decision_value", "value");
        fields.rename("alternatives_considered", "alternatives");
        make_decision(&mut fields);
        nest(&mut fields, "model", &[("model_version", "id")]);
        let hashes = [("input_hash", "prompt_sha256"), ("prompt_template_hash", "template_sha256")];
        nest(&mut fields, "context", &hashes);
        if fields["type"].as_str() == Some("tool_call") && !fields.contains("action") {
            let action = action_in(&fields["value"]);
            fields.set_present("action", action);
        }
        self.name_run(&mut fields, None);
        let draft = self.states.attach(line, &mut fields, out);
        [fields].into_iter().chain(draft).for_each(|event| out.emit(line, Format::Flat, event));
    }

    pub fn provenance(&mut self, line: u64, mut fields: Object, out: &mut Output) -> Result<()> {
        let mut result = Json::Null;
        if fields.contains("context_id") || !fields.contains("decision_id") {
            fields.rename("context_id", "id");
            fields.rename("content_hash", "sha256");
            set_kind(&mut fields, "context");
            nest(&mut fields, "agent", &[("agent_id", "id")]);
            if !fields.contains("uri") {
                fields.set_present("uri", fields["metadata"]["source"].as_str().map(Text::from));
            }
        } else {
            result = fields.take("action_result");
            fields.rename("decision_id", "id");
            fields.rename("decision_details", "value");
            make_decision(&mut fields);
            nest(
                &mut fields,
                "context",
                &[("context_ids", "ids"), ("primary_context_id", "primary")],
            );
            nest(&mut fields, "action", &[("action_taken", "tool"), ("action_parameters", "args")]);
        }
        let cited_run = self.cited_run(&fields)?;
        self.name_run(&mut fields, cited_run);
        if let (Some(id), Some(run_id)) = (fields["id"].as_id(), fields["run_id"].as_id()) {
            self.runs.insert(id.into(), run_id.into());
        }
        let outcome = (!result.is_null()).then(|| {
            object! {
                "kind": "outcome",
                "run_id": &fields["run_id"],
                "id": fields["id"].as_id().map(|id| format_compact!("result-{id}")),
                "decision_id": &fields["id"],
                "result": result,
                "sensitive": &fields["sensitive"],
            }
        });
        [fields].into_iter().chain(outcome).for_each(|it| out.emit(line, Format::Provenance, it));
        Ok(())
    }

    pub fn evidence(
        &mut self,
        line: u64,
        mut fields: Object,
        exact: Option<&Json>,
        out: &mut Output,
    ) {
        let fault = self.chain.fault(&fields, exact);
        let fault = fault.filter(|fault| *fault != Fault::Unchained || self.chain.has_begun());
        self.protect_chain(&mut fields);
        if let Some(fault) = fault {
            let message = format!("the file's own hash chain is broken: {fault}");
            out.notices.push(Notice { line, message, is_finding: true });
        }
        fields.set_aside("chain_break");
        fields.set_present("chain_break", fault.map(Fault::name));
        set_kind(&mut fields, "decision");
        if !fields.contains("type") && !fields["action"]["tool"].is_null() {
            fields.set("type", "tool_call");
        }
        if !fields.contains("timestamp") {
            fields.set_present("timestamp", fields["timing"]["decided_at"].clone());
        }
        if let Some(Json::Object(human)) = fields.get_mut("human")
            && let Some((mode, by)) = human["mode"].as_str().and_then(|it| it.split_once(':'))
            && !human.contains("by")
        {
            let (mode, by) = (Text::from(mode), Text::from(by));
            human.set("mode", mode);
            human.set("by", by);
        }
        self.name_run(&mut fields, None);
        out.emit(line, Format::Evidence, fields);
    }

    pub fn finish(&mut self, out: &mut Output) {
        self.states.finish(out);
    }

    /// Each hash of the chain covers all earlier records, so a secret could be guessed from any
    /// hash after it.
    fn protect_chain(&mut self, fields: &mut Object) {
        let redactor = self.source.redactor;
        let follows_secret = self.chain_holds_secret;
        self.chain_holds_secret = follows_secret
            || fields.contains("integrity")
                && (fields["sensitive"].is_true() || redactor.event(&mut fields.clone()) > 0);
        if let Some(Json::Object(integrity)) = fields.get_mut("integrity") {
            conceal(integrity.get_mut("prev_sha256").filter(|_| follows_secret), redactor);
            conceal(integrity.get_mut("sha256").filter(|_| self.chain_holds_secret), redactor);
        }
    }

    /// The run of the latest thing that a record cites, leaving out those of no known agent.
    fn cited_run(&self, fields: &Object) -> Result<Option<Text>> {
        if self.named_run(fields).is_some() {
            return Ok(None);
        }
        let cited = fields["context"]["ids"].items().iter().rev();
        for id in cited.chain([&fields["metadata"]["decision_id"]]).filter_map(Json::as_id) {
            let run = match self.runs.get(&id.into()) {
                Some(run) => Some(run.clone()),
                None => {
                    <[Text; 1]>::try_from(self.source.recorded.runs_with(id)?).ok().map(|[run]| run)
                }
            };
            if run.as_ref().is_some_and(|run| !run.starts_with(NO_AGENT)) {
                return Ok(run);
            }
        }
        Ok(None)
    }

    fn named_run<'f>(&'f self, fields: &'f Object) -> Option<&'f str> {
        let given = fields["run_id"].as_id().or(self.source.options.run_id.as_deref());
        given.or_else(|| fields["metadata"]["session_id"].as_id())
    }

    fn name_run(&self, fields: &mut Object, cited_run: Option<Text>) {
        if fields["run_id"].as_id().is_some() {
            return;
        }
        let by_agent_and_day = || {
            let agent = fields["agent"]["id"].as_id();
            match time::of_json(&fields["timestamp"]).map(|time| time.date_naive()) {
                Some(day) => Some(format_compact!("{}-{day}", agent.unwrap_or(NO_AGENT))),
                None => agent.map(Text::from),
            }
        };
        let run_id = self.named_run(fields).map(Text::from).or(cited_run).or_else(by_agent_and_day);
        fields.set_present("run_id", run_id);
    }
}

fn set_kind(fields: &mut Object, kind: &str) {
    fields.set_aside("kind");
    fields.set("kind", kind);
}

fn make_decision(fields: &mut Object) {
    set_kind(fields, "decision");
    fields.rename("decision_type", "type");
    nest(fields, "agent", &[("agent_id", "id")]);
}

/// Moves members into the object `parent`, each under its new name.
fn nest(fields: &mut Object, parent: &str, members: &[(&str, &str)]) {
    for (from, to) in members {
        let value = fields.take(from);
        match fields.get_mut(parent) {
            _ if value.is_null() => {}
            Some(Json::Object(nested)) => {
                nested.set_aside(to);
                nested.set(to, value);
            }
            _ => {
                let mut nested = Object::with_capacity(members.len());
                nested.set(to, value);
                fields.set_aside(parent);
                fields.set(parent, nested);
            }
        }
    }
}

/// The call that a flat event's value describes, if it names a tool.
fn action_in(value: &Json) -> Option<Object> {
    let tool = ["tool", "tool_name", "name"].iter().find_map(|key| value[key].as_str())?;
    let args = ["args", "arguments", "input", "parameters"].map(|key| &value[key]);
    Some(object! { "tool": tool, "args": args.into_iter().find(|args| !args.is_null()) })
}

/// Replaces a hash of text that held a secret.
fn conceal(hash: Option<&mut Json>, redactor: &Redactor) {
    if let Some(Json::String(digits)) = hash {
        *digits = redactor.placeholder("hash", digits.as_bytes()).into();
    }
}
