//! Narrows two values down to the parts in which they differ.

use super::unequal_positions;
use crate::investigate::Value;
use crate::json::{Json, Object, to_pointer_token};
use crate::object;

pub struct Change {
    /// A JSON Pointer into the values; empty for the whole. In an array it counts as `b` does,
    /// unless only `a` has the element.
    pub path: String,
    pub a: Value,
    pub b: Value,
}

impl Change {
    pub fn to_json(&self) -> Object {
        let mut change = object! { "path": self.path.as_str() };
        for (name, value) in [("a", &self.a), ("b", &self.b)] {
            if !matches!(value, Value::Absent) {
                change.set(name, value.clone().into_json());
            }
        }
        change
    }
}

/// Never empty: the caller knows that the two differ, even if neither can be read.
pub fn changes(a: Value, b: Value) -> Vec<Change> {
    let mut changes = Vec::new();
    if let (Value::Json(_), Value::Json(_)) = (&a, &b) {
        changes = json_changes(&a.clone().into_json(), &b.clone().into_json());
    }
    if changes.is_empty() {
        changes.push(Change { path: String::new(), a, b });
    }
    changes
}

/// The order of an object's keys is no change.
pub fn json_changes(a: &Json, b: &Json) -> Vec<Change> {
    let mut changes = Vec::new();
    descend("", [Some(a), Some(b)], &mut changes);
    changes
}

fn descend(path: &str, sides: [Option<&Json>; 2], changes: &mut Vec<Change>) {
    match sides {
        [a, b] if a == b => {}
        [Some(Json::Object(a)), Some(Json::Object(b))] => {
            let [in_a, in_b] = [a, b].map(|object| foldhash::HashMap::from_iter(object.iter()));
            for (key, _) in a.iter().chain(b.iter().filter(|(key, _)| !in_a.contains_key(key))) {
                let members = [&in_a, &in_b].map(|members| members.get(key).copied());
                descend(&format!("{path}/{}", to_pointer_token(key)), members, changes);
            }
        }
        [Some(Json::Array(a)), Some(Json::Array(b))] => {
            let [texts_a, texts_b] =
                [a, b].map(|it| Vec::from_iter(it.iter().map(Json::to_string)));
            for [in_a, in_b] in unequal_positions([&texts_a, &texts_b], |_, _| ()) {
                let path = format!("{path}/{}", in_b.or(in_a).unwrap_or_default());
                descend(&path, [in_a.map(|at| &a[at]), in_b.map(|at| &b[at])], changes);
            }
        }
        _ => {
            let value = |side: Option<&Json>| match side {
                Some(Json::Null) => Value::Json("null".into()),
                side => side.map_or(Value::Absent, Value::of),
            };
            changes.push(Change { path: path.into(), a: value(sides[0]), b: value(sides[1]) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_parts_that_differ_are_left() {
        let parse = |text: &str| Json::parse(text.as_bytes()).unwrap();
        let a = parse(r#"{"same":{"x":1,"y":2},"list":["p",{"n":1},"q"],"a/b":"1","gone":null}"#);
        let b = parse(r#"{"list":["o","p",{"n":2},"q"],"a/b":1,"same":{"y":2,"x":1}}"#);
        let found = json_changes(&a, &b).into_iter().map(|Change { path, a, b }| {
            format!("{path} {} {}", a.text().unwrap_or("-"), b.text().unwrap_or("-"))
        });
        assert_eq!(
            Vec::from_iter(found),
            ["/list/0 - o", "/list/2/n 1 2", "/a~1b 1 1", "/gone null -"]
        );
    }
}
