use std::sync::LazyLock;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use regex::bytes::{Captures, Regex};

use super::{Json, Text};

/// The deepest nesting of arrays and objects that an event may have.
pub const MAX_DEPTH: usize = 128;

/// Stored records may nest a little deeper than their input, since importers wrap what they keep.
const MAX_STORED_DEPTH: usize = MAX_DEPTH + 16;

const EVENT_MEMBERS: usize = 18;

#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    #[error("not JSON: {}", .0.error_type)]
    Syntax(#[from] JiterError),
    #[error("nested deeper than {MAX_DEPTH} levels")]
    TooDeep,
}

impl Json {
    /// Parses one value of input.
    ///
    /// Two things that real producers write are accepted though JSON forbids them: half of a
    /// surrogate pair becomes U+FFFD, and `NaN` and `Infinity` become strings.
    pub fn parse(bytes: &[u8]) -> Result<Json, ParseError> {
        Self::parse_exactly(bytes).map(|(value, _)| value)
    }

    /// Like [`parse`](Self::parse). Where that replaced a surrogate, this also gives a value that
    /// loses nothing: each U+FFFD in it is followed by the four hex digits of what it stands for.
    pub fn parse_exactly(bytes: &[u8]) -> Result<(Json, Option<Json>), ParseError> {
        match parse_whole(bytes, MAX_DEPTH) {
            Err(ParseError::Syntax(error)) if is_lone_surrogate(&error) => {
                let parse = |spelt| parse_whole(&replace_lone_surrogates(bytes, spelt), MAX_DEPTH);
                Ok((parse(false)?, Some(parse(true)?)))
            }
            parsed => Ok((parsed?, None)),
        }
    }

    /// Parses a record or content that the recorder wrote.
    pub fn parse_stored(bytes: &[u8]) -> Result<Json, ParseError> {
        parse_whole(bytes, MAX_STORED_DEPTH)
    }
}

fn parse_whole(bytes: &[u8], depth: usize) -> Result<Json, ParseError> {
    let mut parser = Jiter::new(bytes).with_allow_inf_nan();
    let first = parser.peek()?;
    let value = parse_value(&mut parser, first, depth)?;
    parser.finish()?;
    Ok(value)
}

fn parse_value(parser: &mut Jiter, first: Peek, depth: usize) -> Result<Json, ParseError> {
    let inner_depth = || depth.checked_sub(1).ok_or(ParseError::TooDeep);
    Ok(match first {
        Peek::String => Json::String(parser.known_str()?.into()),
        Peek::Null => parser.known_null().map(|()| Json::Null)?,
        Peek::True | Peek::False => Json::Bool(parser.known_bool(first)?),
        Peek::Array => {
            let (depth, mut items) = (inner_depth()?, Vec::new());
            let mut next = parser.known_array()?;
            while let Some(first) = next {
                items.push(parse_value(parser, first, depth)?);
                next = parser.array_step()?;
            }
            Json::Array(items)
        }
        Peek::Object => {
            // An event gains members on its way into the log.
            let room = if depth == MAX_DEPTH { EVENT_MEMBERS } else { 0 };
            let (depth, mut members) = (inner_depth()?, Vec::with_capacity(room));
            let mut next = parser.known_object()?.map(Text::from);
            while let Some(key) = next {
                let first = parser.peek()?;
                members.push((key, parse_value(parser, first, depth)?));
                next = parser.next_key()?.map(Text::from);
            }
            Json::Object(members.into())
        }
        _ => {
            let digits = Text::from_utf8(parser.known_number_bytes(first)?).unwrap_or_default();
            if digits.ends_with(|last: char| last.is_ascii_digit()) {
                Json::Number(digits)
            } else {
                Json::String(digits)
            }
        }
    })
}

fn is_lone_surrogate(error: &JiterError) -> bool {
    use JsonErrorType::{LoneLeadingSurrogateInHexEscape, UnexpectedEndOfHexEscape};
    matches!(
        error.error_type,
        JiterErrorType::JsonError(LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape)
    )
}

fn replace_lone_surrogates(bytes: &[u8], spelt: bool) -> Vec<u8> {
    // Escaped backslashes and whole pairs are matched too, so that the search steps over them.
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\\\\|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)|\\u((?i:d[89a-f][0-9a-f]{2}|fffd))|(\xef\xbf\xbd)")
            .expect("a valid pattern")
    });
    let repair = |found: &Captures| {
        let unit =
            found.get(1).map(|digits| digits.as_bytes()).or(found.get(2).map(|_| &b"fffd"[..]));
        match unit {
            Some(digits) => ["\u{fffd}".as_bytes(), if spelt { digits } else { b"" }].concat(),
            None => found[0].to_vec(),
        }
    };
    ESCAPES.replace_all(bytes, repair).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(input: &str) -> String {
        Json::parse(input.as_bytes()).unwrap().to_string()
    }

    #[test]
    fn numbers_stay_as_written() {
        let numbers = "[1E5,1e-07,-0,1.10,1180591620717411303424]";
        assert_eq!(rewritten(numbers), numbers);
        assert_eq!(rewritten("[NaN, -Infinity]"), r#"["NaN","-Infinity"]"#);
    }

    #[test]
    fn repeated_keys_are_all_kept_and_the_last_wins() {
        assert_eq!(
            rewritten(r#"{"a":1,"a":2,"_a":3,"a":4}"#),
            r#"{"_a.2":1,"__a":2,"_a":3,"a":4}"#
        );
    }

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let input = r#"["\ud83d","\ude00 \ud83d\ude00 \\ud83d \ud83d\ud83d\ude00"]"#;
        assert_eq!(rewritten(input), "[\"\u{fffd}\",\"\u{fffd} 😀 \\\\ud83d \u{fffd}😀\"]");
    }

    #[test]
    fn nesting_has_a_limit() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Json::parse(nested(MAX_DEPTH).as_bytes()).is_ok());
        let too_deep = Json::parse(nested(MAX_DEPTH + 1).as_bytes());
        assert!(matches!(too_deep, Err(ParseError::TooDeep)));
    }
}
