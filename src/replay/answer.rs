//! Reads the decision that a command printed.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::compare::values::json_changes;
use crate::error::{Error, Result};
use crate::json::{Json, Object};
use crate::object;

/// The whole output, or else the last line of it that is a decision. Where the `recorded` decision
/// is a text or a value, the output may be just that. Output that can be read in several ways is
/// the recorded decision if any of them, once redacted, is.
pub(super) fn read(
    output: &[u8],
    recorded: &Object,
    redact: impl Fn(&mut Object),
) -> Result<Object> {
    let mut text = Vec::new();
    DecodeReaderBytesBuilder::new().strip_bom(true).build(output).read_to_end(&mut text)?;
    let text = String::from_utf8_lossy(&text);
    let parse = |text: &str| Json::parse(text.as_bytes()).ok();
    let mut candidates = [&*text].into_iter().chain(text.lines().rev());
    let stated = candidates.find_map(|text| parse(text).filter(|it| action_in(it).is_some()));
    let mut readings = Vec::from_iter(stated.as_ref().and_then(action_in));
    readings.extend(stated.as_ref().and_then(members_of));
    if let Some((name, known)) = recorded.iter().next()
        && recorded.len() == 1
        && !recorded.contains("tool")
        && !text.trim().is_empty()
    {
        let words = known.as_str().map(|known| match text.trim() {
            said if said == known.trim() => Json::from(known),
            said => Json::from(said),
        });
        let bare = words.into_iter().chain(parse(&text));
        readings.extend(bare.map(|value| Object::from(vec![(name.into(), value)])));
    }
    readings.iter_mut().for_each(redact);
    let recorded = normal(recorded);
    let same = readings.iter().position(|it| json_changes(&recorded, &normal(it)).is_empty());
    readings.into_iter().nth(same.unwrap_or(0)).ok_or_else(|| {
        Error::new("the command printed no decision").hint(
            r#"have it print {"action":{"tool":…,"args":…}}, or {"content":…} for an answer in words"#,
        )
    })
}

fn action_in(decision: &Json) -> Option<Object> {
    let mut calls = [&decision["action"], decision, &decision["value"]].into_iter();
    match calls.find(|call| !call["tool"].is_null()) {
        Some(call) => Some(object! { "tool": &call["tool"], "args": &call["args"] }),
        None => members_of(decision),
    }
}

fn members_of(decision: &Json) -> Option<Object> {
    object! {
        "action": &decision["action"], "value": &decision["value"], "content": &decision["content"],
    }
    .non_empty()
}

/// Without the differences that passing through another program's JSON library makes.
pub(super) fn normal(action: &Object) -> Json {
    let mut action = action.clone();
    if action.contains("tool") && !action.contains("args") {
        action.set("args", Object::default());
    }
    let mut action = Json::from(action);
    respell_numbers(&mut action);
    action
}

fn respell_numbers(value: &mut Json) {
    match value {
        Json::Number(digits) => {
            if let Some(plain) = one_spelling(digits) {
                *digits = plain.as_str().into();
            }
        }
        Json::Array(items) => items.iter_mut().for_each(respell_numbers),
        Json::Object(object) => object.iter_mut().for_each(|(_, value)| respell_numbers(value)),
        _ => {}
    }
}

/// Works on the digits, as a float would take long ids that differ for the same.
fn one_spelling(number: &str) -> Option<String> {
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |rest| ("-", rest));
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    let (digits, zeros) = (all.trim_matches('0'), all.len() - all.trim_end_matches('0').len());
    let power = i64::from(exponent.parse::<i32>().ok()?) + zeros as i64 - fraction.len() as i64;
    let places = power.unsigned_abs() as usize;
    Some(match power {
        _ if digits.is_empty() => "0".into(),
        0..=40 => format!("{sign}{digits}{}", "0".repeat(places)),
        -40..0 => {
            let padded = "0".repeat((places + 1).saturating_sub(digits.len())) + digits;
            let (whole, fraction) = padded.split_at(padded.len() - places);
            format!("{sign}{whole}.{fraction}")
        }
        _ => format!("{sign}{digits}e{power}"),
    })
}
