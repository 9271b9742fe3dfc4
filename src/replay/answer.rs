//! Reads the decision that a command printed.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result};
use crate::json::{Json, Object};
use crate::object;

/// The whole output, or else the last line of it that is a decision. Where the `recorded` decision
/// is a text or a value, the output may be just that.
pub(super) fn read(output: &[u8], recorded: &Object) -> Result<Object> {
    let mut text = Vec::new();
    DecodeReaderBytesBuilder::new().strip_bom(true).build(output).read_to_end(&mut text)?;
    let text = String::from_utf8_lossy(&text);
    let parse = |text: &str| Json::parse(text.as_bytes()).ok();
    let mut candidates = [&*text].into_iter().chain(text.lines().rev());
    let stated = candidates.find_map(|text| action_in(&parse(text)?));
    let bare = || match recorded.iter().next().filter(|_| recorded.len() == 1)? {
        (name, Json::String(known)) => {
            let said = if text.trim() == known.trim() { known } else { text.trim() };
            Some(vec![(name.into(), said.into())].into())
        }
        (name, _) => Some(vec![(name.into(), parse(&text)?)].into()),
    };
    let is_call = recorded.contains("tool");
    stated.or_else(|| (!is_call && !text.trim().is_empty()).then(bare)?).ok_or_else(|| {
        Error::new("the command printed no decision").hint(
            r#"have it print {"action":{"tool":…,"args":…}}, or {"content":…} for an answer in words"#,
        )
    })
}

fn action_in(decision: &Json) -> Option<Object> {
    let mut calls = [&decision["action"], decision, &decision["value"]].into_iter();
    match calls.find(|call| !call["tool"].is_null()) {
        Some(call) => Some(object! { "tool": &call["tool"], "args": &call["args"] }),
        None => object! {
            "action": &decision["action"], "value": &decision["value"], "content": &decision["content"],
        }
        .non_empty(),
    }
}

/// Without the differences that passing through another program's JSON library makes.
pub(super) fn normal(action: &Object) -> Json {
    let mut action = action.clone();
    if action.contains("tool") && !action.contains("args") {
        action.set("args", Object::default());
    }
    let mut action = Json::from(action);
    trim_decimals(&mut action);
    action
}

fn trim_decimals(value: &mut Json) {
    match value {
        Json::Number(digits) if digits.contains('.') && !digits.contains(['e', 'E']) => {
            *digits = digits.trim_end_matches('0').trim_end_matches('.').into();
        }
        Json::Array(items) => items.iter_mut().for_each(trim_decimals),
        Json::Object(object) => object.iter_mut().for_each(|(_, value)| trim_decimals(value)),
        _ => {}
    }
}
