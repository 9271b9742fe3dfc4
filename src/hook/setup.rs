//! The settings that install the hook, and the check that its gate lets some call through.

use crate::error::{Error, Result};
use crate::evidence::Integrity;
use crate::gate::requirements::Requirements;
use crate::gate::stated::Operator;
use crate::import::hooks::METADATA;
use crate::investigate::event::Event;
use crate::investigate::questions::{Sight, Subject};
use crate::json::{Json, Object};
use crate::object;
use crate::time::Time;

const EVENTS: [&str; 14] = [
    "SessionStart",
    "InstructionsLoaded",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "PreCompact",
    "PostCompact",
    "SessionEnd",
];
const TIMEOUT_SECONDS: u64 = 30;

/// Only calls are given to the `gating` command, so that no fault in it can block anything else.
pub fn settings(recording: &str, gating: Option<&str>) -> Json {
    let mut hooks = Object::default();
    for event in EVENTS {
        let gating = gating.filter(|_| event == "PreToolUse");
        let hook = object! {
            "type": "command",
            "command": gating.unwrap_or(recording),
            "timeout": TIMEOUT_SECONDS,
            "onFailure": gating.map(|_| "block"),
        };
        hooks.set(event, Json::from_iter([object! { "hooks": Json::from_iter([hook]) }]));
    }
    object! { "hooks": hooks }.into()
}

/// Fails if a required question is one that no payload answers, and the operator does not either.
pub fn check(requirements: &Requirements, operator: &Operator) -> Result<()> {
    let mut call = object! {
        "kind": "decision",
        "agent": object! { "id": "claude-code" },
        "authority": object! { "rung": "default" },
    };
    operator.apply(&mut call);
    let (event, time) = (Event::new(&call), Some(Time::default()));
    let subject = Subject { event, time, window: Vec::new(), integrity: Integrity::Sealed };
    let window = Sight { has_items: true, ..Sight::default() };

    let (required, mut gaps) = (requirements.of(None), Vec::new());
    for mut answer in subject.answers_given(window, requirements.own_questions()) {
        answer.missing.retain(|field| !is_in_payload(field));
        if required.contains(&answer.number) && !answer.missing.is_empty() {
            gaps.push((answer.number, answer.missing.join(", ")));
        }
    }
    if gaps.is_empty() {
        return Ok(());
    }
    let hint = match gaps.iter().any(|(number, _)| *number == 3) {
        true => "leave out 3: only `proxy` and `record` can know a tool's schema",
        false => "require other questions, or state each field, as in --set policy.version=218",
    };
    let gaps = gaps.iter().map(|(number, fields)| format!("{fields} (question {number})"));
    let gaps = Vec::from_iter(gaps).join("; ");
    Err(Error::new(format!("every gated call would be refused: no payload has {gaps}")).hint(hint))
}

fn is_in_payload(field: &str) -> bool {
    match Vec::from_iter(field.split('.'))[..] {
        ["action", "tool" | "args", ..] | ["model", "requested"] => true,
        ["id" | "run_id" | "parent_run_id" | "type"] => true,
        ["metadata", key, ..] => METADATA.contains(&key),
        _ => false,
    }
}
