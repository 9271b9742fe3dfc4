//! The values that a decision wrote: a call's arguments, or an answer.

use crate::error::Result;
use crate::evidence::Checked;
use crate::flow::Argument;
use crate::investigate::event::Event;
use crate::investigate::{Inquiry, Value};
use crate::json::Json;

const ARGUMENTS: &str = "/action/args";

pub struct Written {
    pub argument: Argument,
    /// Whether the value was not kept. Its text is then a note that says why.
    pub is_lost: bool,
}

/// No more than `most_bytes` of each value is taken.
pub fn by(inquiry: &Inquiry, decision: &Checked, most_bytes: usize) -> Result<Vec<Written>> {
    let event = Event::new(&decision.fields);
    let pointer = match event.has("/action/tool") {
        true => ARGUMENTS,
        false => [ARGUMENTS, "/content", "/value", "/action"]
            .into_iter()
            .find(|pointer| event.has(pointer))
            .unwrap_or(ARGUMENTS),
    };
    let (mut whole, mut lost) = (event.get(pointer).clone(), Vec::new());
    for (path, slot) in event.apart_within(pointer) {
        let value = inquiry.read(decision, &slot)?;
        lost.extend(matches!(value, Value::Unavailable(_)).then_some(path));
        if let Some(place) = whole.pointer_mut(path) {
            *place = value.into_json();
        }
    }
    clip(&mut whole, most_bytes);
    let written = Argument::all_in(&whole).into_iter().map(|argument| {
        let is_lost = lost.contains(&argument.path.as_str());
        let parts = if is_lost { Vec::new() } else { argument.parts };
        Written { argument: Argument { parts, ..argument }, is_lost }
    });
    Ok(written.collect())
}

fn clip(value: &mut Json, most_bytes: usize) {
    match value {
        Json::String(text) => text.truncate(text.floor_char_boundary(most_bytes)),
        Json::Array(items) => items.iter_mut().for_each(|item| clip(item, most_bytes)),
        Json::Object(object) => object.iter_mut().for_each(|(_, member)| clip(member, most_bytes)),
        _ => {}
    }
}
