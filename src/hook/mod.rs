//! Records what Claude Code gives a hook, and answers it.

pub mod setup;

use crate::capture::Entry;
use crate::capture::input::{self, Input, Parsed, Stop, Unparsed};
use crate::capture::live::LiveRecorder;
use crate::error::{Error, IoContext, Result};
use crate::gate::stated::Operator;
use crate::import::{Document, hooks};
use crate::json::{Json, Object};
use crate::object;

/// What one start of the hook was given: a payload, as a rule, but nothing is dropped.
pub struct Payloads(Vec<Result<Object, Unparsed>>);

impl Payloads {
    pub fn read(input: &Input) -> Result<Self> {
        let (stop, mut payloads) = (Stop::new().cannot("read", &input.name)?, Vec::new());
        for chunk in input.chunks(&stop, &|_| {})? {
            payloads.extend(input::parse(&chunk?).into_iter().map(as_payload));
        }
        if payloads.is_empty() {
            return Err(no_payload());
        }
        Ok(Self(payloads))
    }

    /// Whether a call may be waiting for the answer. What cannot be read may be one.
    pub fn may_hold_call(&self) -> bool {
        self.0.iter().any(|payload| payload.as_ref().map_or(true, hooks::is_before_call))
    }

    /// Returns once all are durable.
    pub fn record(self, recorder: &mut LiveRecorder, operator: &Operator) -> Result<Vec<Entry>> {
        let mut events = Vec::new();
        for payload in self.0 {
            match payload {
                Ok(payload) => {
                    events.extend(hooks::events(payload, recorder.redactor()).into_iter().map(Ok))
                }
                Err(unparsed) => events.push(Err(unparsed)),
            }
        }
        events.iter_mut().flatten().for_each(|event| operator.apply(event));
        recorder.record(events)
    }
}

pub fn no_payload() -> Error {
    Error::new("there is no payload on standard input")
        .hint("Claude Code runs this command; `agentaudit hook --print-config` gives its settings")
}

fn as_payload(parsed: Parsed) -> Result<Object, Unparsed> {
    match parsed? {
        Document { value: Json::Object(fields), .. } if hooks::is_payload(&fields) => Ok(fields),
        Document { line, value, .. } => {
            let error = "not a hook's payload: it has no hook_event_name".into();
            Err(Unparsed { line, bytes: value.to_string().into(), error })
        }
    }
}

/// What to print so that Claude Code blocks the call, and gives the model the reason.
pub fn denial(reason: &str) -> Json {
    let answer = object! {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": reason,
    };
    object! { "hookSpecificOutput": answer }.into()
}
