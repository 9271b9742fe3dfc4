//! Checks the hash chain of evidence records that another program wrote.
//!
//! Each record has `integrity.prev_sha256` and `integrity.sha256`. The latter is the SHA-256 of
//! Python's `json.dumps(…, sort_keys=True)` of the record, with `prev` in place of `integrity`.

use std::fmt::Write;

use super::Document;
use crate::format::hash::Hash;
use crate::json::{Json, Object, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the record does not match its hash")]
    Altered,
    #[error("the record does not follow the one before it")]
    Unlinked,
    #[error("the record is not part of the chain")]
    Unchained,
}

impl Fault {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Fault::Altered => "altered",
            Fault::Unlinked => "unlinked",
            Fault::Unchained => "unchained",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Break {
    pub line: u64,
    pub fault: Fault,
}

#[derive(Default)]
pub struct Checker {
    latest: Option<Text>,
}

impl Checker {
    /// Whether any record so far was chained.
    pub fn has_begun(&self) -> bool {
        self.latest.is_some()
    }

    /// Checks the next record. The chain goes on from the hash that a broken one states, so each
    /// break is reported once, at its own line.
    pub fn check(&mut self, document: &Document) -> Option<Break> {
        let fault = match document.value.as_object() {
            Some(record) => self.fault(record, document.exact.as_ref()),
            None => Some(Fault::Unchained),
        };
        fault.map(|fault| Break { line: document.line, fault })
    }

    pub(super) fn fault(&mut self, record: &Object, exact: Option<&Json>) -> Option<Fault> {
        let record = exact.and_then(Json::as_object).unwrap_or(record);
        let (prev, hash) = (&record["integrity"]["prev_sha256"], &record["integrity"]["sha256"]);
        let (Some(stated_prev), Some(hash)) = (prev.as_str(), hash.as_str()) else {
            return Some(Fault::Unchained);
        };
        let expected_prev = self.latest.replace(hash.into());
        let matches = |bare_constants| {
            let body = record.iter().filter(|(key, _)| !matches!(*key, "integrity" | "prev"));
            let mut dump =
                PythonDump { text: String::new(), bare_constants, is_exact: exact.is_some() };
            dump.object(body.chain([("prev", prev)]));
            Hash::of(dump.text).to_hex().as_str() == hash
        };
        if !matches(false) && !matches(true) {
            Some(Fault::Altered)
        } else if stated_prev != expected_prev.as_deref().unwrap_or(Hash::ZERO.to_hex().as_str()) {
            Some(Fault::Unlinked)
        } else {
            None
        }
    }
}

struct PythonDump {
    text: String,
    /// Python writes `NaN` and `Infinity` without quotes, and our parser makes strings of them.
    bare_constants: bool,
    /// Whether strings are spelt as by [`Json::parse_exactly`].
    is_exact: bool,
}

impl PythonDump {
    fn value(&mut self, value: &Json) {
        match value {
            Json::Null | Json::Bool(_) => self.text += &value.to_string(),
            Json::Number(digits) if digits.contains(['.', 'e', 'E']) => {
                self.text += &float_repr(digits.parse().unwrap_or_default());
            }
            Json::Number(digits) => self.text += if digits == "-0" { "0" } else { digits },
            Json::String(text)
                if self.bare_constants && matches!(&**text, "NaN" | "Infinity" | "-Infinity") =>
            {
                self.text += text;
            }
            Json::String(text) => self.string(text),
            Json::Array(items) => self.list(['[', ']'], items, Self::value),
            Json::Object(object) => self.object(object.iter()),
        }
    }

    fn object<'a>(&mut self, members: impl Iterator<Item = (&'a str, &'a Json)>) {
        let mut members: Vec<_> = members.collect();
        members.sort_unstable_by(|a, b| {
            code_points(a.0, self.is_exact).cmp(code_points(b.0, self.is_exact))
        });
        self.list(['{', '}'], &members, |dump, (key, value)| {
            dump.string(key);
            dump.text += ": ";
            dump.value(value);
        });
    }

    fn list<T>(&mut self, brackets: [char; 2], items: &[T], write: impl Fn(&mut Self, &T)) {
        self.text.push(brackets[0]);
        for (position, item) in items.iter().enumerate() {
            self.text += if position > 0 { ", " } else { "" };
            write(self, item);
        }
        self.text.push(brackets[1]);
    }

    fn string(&mut self, text: &str) {
        self.text.push('"');
        let units = |point: u32| match point.checked_sub(0x10000) {
            Some(high) => [Some(0xd800 + (high >> 10)), Some(0xdc00 + (high & 0x3ff))],
            None => [Some(point), None],
        };
        for unit in code_points(text, self.is_exact).flat_map(units).flatten() {
            match u8::try_from(unit) {
                Ok(byte @ (b'"' | b'\\')) => self.text.extend(['\\', byte.into()]),
                Ok(byte @ b' '..=b'~') => self.text.push(byte.into()),
                Ok(b'\n') => self.text += "\\n",
                Ok(b'\r') => self.text += "\\r",
                Ok(b'\t') => self.text += "\\t",
                Ok(0x08) => self.text += "\\b",
                Ok(0x0c) => self.text += "\\f",
                _ => _ = write!(self.text, "\\u{unit:04x}"),
            }
        }
        self.text.push('"');
    }
}

/// The string as Python holds it, where half of a surrogate pair is a code point like any other.
fn code_points(text: &str, is_exact: bool) -> impl Iterator<Item = u32> {
    let mut chars = text.chars();
    std::iter::from_fn(move || match chars.next()? {
        char::REPLACEMENT_CHARACTER if is_exact => chars
            .by_ref()
            .take(4)
            .try_fold(0, |point, digit| Some(point * 16 + digit.to_digit(16)?)),
        other => Some(other.into()),
    })
}

fn float_repr(number: f64) -> String {
    let shortest = format!("{number:e}");
    let Some((mantissa, exponent)) = shortest.split_once('e') else {
        return if number < 0.0 { "-Infinity" } else { "Infinity" }.into();
    };
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let decimals = mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    // Between two equally short spellings Python takes the even one, as fixed precision does here.
    let or_if_inexact = |even: String, other| if even.parse() == Ok(number) { even } else { other };
    if (-4..16).contains(&exponent) {
        let places = decimals.saturating_add_signed(-exponent as isize).max(1);
        return or_if_inexact(format!("{number:.places$}"), number.to_string());
    }
    let digits = or_if_inexact(format!("{number:.decimals$e}"), shortest.clone());
    format!("{}e{exponent:+03}", digits.split('e').next().unwrap_or_default())
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::import::testing::json;

    fn dump(value: &Json) -> String {
        let mut dump = PythonDump { text: String::new(), bare_constants: false, is_exact: false };
        dump.value(value);
        dump.text
    }

    pub fn chained(bodies: &[&str]) -> Vec<String> {
        let mut prev = Hash::ZERO;
        let seal = |body: &&str| {
            let hash = Hash::of(dump(&json(&format!(r#"{{{body},"prev":"{prev}"}}"#))));
            let prev = std::mem::replace(&mut prev, hash);
            format!(r#"{{{body},"integrity":{{"prev_sha256":"{prev}","sha256":"{hash}"}}}}"#)
        };
        bodies.iter().map(seal).collect()
    }

    fn breaks(records: &[&str]) -> Vec<(u64, Fault)> {
        let mut checker = Checker::default();
        let breaks = (1..).zip(records).filter_map(|(line, text)| {
            let (value, exact) = Json::parse_exactly(text.as_bytes()).unwrap();
            checker.check(&Document { line, array: None, value, exact })
        });
        breaks.map(|found| (found.line, found.fault)).collect()
    }

    #[test]
    fn values_are_written_as_python_writes_them() {
        let input = r#"{"z":[1e-7,1E5,1.10,-0,-0.0,1e16,1e15,0.0001,1e400,2.98023223876953125e-8,
            1180591620717411303424],"é":"😀\u007f\n\u0001/\"","a":{"b":null,"c":[true,{}]}}"#;
        let expected = concat!(
            r#"{"a": {"b": null, "c": [true, {}]}, "z": [1e-07, 100000.0, 1.1, 0, -0.0, 1e+16, "#,
            r#"1000000000000000.0, 0.0001, Infinity, 2.9802322387695312e-08, "#,
            r#"1180591620717411303424], "\u00e9": "\ud83d\ude00\u007f\n\u0001/\""}"#,
        );
        assert_eq!(dump(&json(input)), expected);
    }

    #[test]
    fn every_break_is_reported_once() {
        let chain = chained(&[r#""n":1"#, r#""n":2"#, r#""n":3"#, r#""n":4"#, r#""n":5"#]);
        let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(|i| chain[i].as_str());
        assert_eq!(breaks(&[a, b, c, d, e]), []);
        assert_eq!(breaks(&[b, c]), [(1, Fault::Unlinked)]);
        assert_eq!(
            breaks(&[a, &b.replace(r#""n":2"#, r#""n":9"#), c, "{}", e]),
            [(2, Fault::Altered), (4, Fault::Unchained), (5, Fault::Unlinked)]
        );
    }

    #[test]
    fn a_record_that_holds_nan_is_intact() {
        let zero = Hash::ZERO;
        let hash = Hash::of(format!(r#"{{"p99": NaN, "prev": "{zero}"}}"#));
        let record =
            format!(r#"{{"p99":NaN,"integrity":{{"prev_sha256":"{zero}","sha256":"{hash}"}}}}"#);
        assert_eq!(breaks(&[&record]), []);
    }
}
