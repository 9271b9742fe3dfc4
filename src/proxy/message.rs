//! A line of JSON-RPC, and the replies that the proxy gives in the server's place.

use crate::json::{Json, Object};
use crate::object;

pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const INVALID_REQUEST: &str = "-32600";

/// One message, or a batch of them.
pub struct Line {
    pub messages: Vec<Object>,
    pub is_batch: bool,
}

impl Line {
    /// Bytes that are not UTF-8 are read as U+FFFD, as the peer may read them.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = String::from_utf8_lossy(bytes);
        if text.trim_ascii().is_empty() {
            return Ok(Self { messages: Vec::new(), is_batch: false });
        }
        let json = Json::parse(text.trim_start_matches('\u{feff}').as_bytes());
        let (values, is_batch) = match json.map_err(|error| error.to_string())? {
            Json::Array(values) => (values, true),
            value => (vec![value], false),
        };
        let message = |value| match value {
            Json::Object(message) => Ok(message),
            _ => Err("not a JSON-RPC message".to_owned()),
        };
        Ok(Self { messages: values.into_iter().map(message).collect::<Result<_, _>>()?, is_batch })
    }

    /// Why a server might take these `bytes` for another message than we did.
    pub fn ambiguity(&self, bytes: &[u8]) -> Option<&'static str> {
        let is_respelled = |message: &Object| {
            respells(message, &["id", "method", "params"])
                || message["params"].as_object().is_some_and(|params| {
                    message["method"].as_str() == Some("tools/call")
                        && respells(params, &["name", "arguments"])
                })
        };
        let has_odd_method = |message: &Object| {
            message.get("method").is_some_and(|method| method.as_str().is_none())
        };
        if bytes.trim_ascii().contains(&b'\r') {
            Some("it has a carriage return, which some servers take for the end of a message")
        } else if self.messages.iter().any(is_respelled) {
            Some("it has a key of the protocol in another case")
        } else if self.messages.iter().any(has_odd_method) {
            Some("its method is not a string")
        } else {
            self.repeats_key(bytes).then_some("it has the same key twice")
        }
    }

    /// Our parser keeps an earlier `key` as `_key`, and serde's drops it.
    fn repeats_key(&self, bytes: &[u8]) -> bool {
        let all = || self.messages.iter().flat_map(objects_in);
        let has_namesake = |object: &Object| {
            let is_set_aside =
                |key: &str| key.strip_prefix('_').is_some_and(|it| object.contains(it));
            object.iter().any(|(key, _)| is_set_aside(key))
        };
        let members =
            |line: &Self| line.messages.iter().flat_map(objects_in).map(Object::len).sum();
        all().any(has_namesake) && {
            let once = serde_json::from_slice::<serde_json::Value>(bytes).ok();
            let once = once.and_then(|value| Self::parse(value.to_string().as_bytes()).ok());
            once.as_ref().map(members) != Some::<usize>(members(self))
        }
    }

    /// `None` if there is nothing to say.
    pub fn into_bytes(mut self) -> Option<Vec<u8>> {
        let json = match self.is_batch && !self.messages.is_empty() {
            true => Json::from_iter(self.messages),
            false => self.messages.pop()?.into(),
        };
        Some(format!("{json}\n").into())
    }
}

/// Go's parser matches keys in any case, and takes `ſ` for `s`.
fn respells(object: &Object, names: &[&str]) -> bool {
    let folded = |key: &str| key.to_uppercase().to_lowercase();
    object.iter().any(|(key, _)| !names.contains(&key) && names.contains(&&*folded(key)))
}

fn objects_in(top: &Object) -> impl Iterator<Item = &Object> {
    let mut values = Vec::from_iter(top.iter().map(|(_, value)| value));
    std::iter::once(top).chain(std::iter::from_fn(move || {
        loop {
            let value = values.pop()?;
            values.extend(value.items());
            if let Some(object) = value.as_object() {
                values.extend(object.iter().map(|(_, value)| value));
                return Some(object);
            }
        }
    }))
}

/// What a reply to a request needs to know of it.
pub struct ReplyTo {
    pub id: Json,
    pub is_call: bool,
    is_of_2026: bool,
}

impl ReplyTo {
    pub const UNKNOWN: Self = Self { id: Json::Null, is_call: false, is_of_2026: false };

    pub fn of(message: &Object) -> Self {
        let version = message["params"]["_meta"][PROTOCOL_VERSION].as_str();
        let is_response = message.contains("result") || message.contains("error");
        let is_call = message["method"].as_str() == Some("tools/call");
        Self {
            id: if is_response && !is_call { Json::Null } else { message["id"].clone() },
            is_call,
            is_of_2026: version.is_some_and(|version| version >= "2026"),
        }
    }

    pub fn expects_reply(&self) -> bool {
        !self.id.is_null()
    }

    /// A call gets a tool's error, which the model reads.
    pub fn refusal(&self, reason: &str) -> Object {
        let mut reply = object! { "jsonrpc": "2.0" };
        reply.set("id", &self.id);
        if self.is_call {
            let result = object! {
                "content": Json::from_iter([object! { "type": "text", "text": reason }]),
                "isError": true,
                "resultType": self.is_of_2026.then_some("complete"),
            };
            reply.set("result", result);
        } else {
            let code = Json::Number(INVALID_REQUEST.into());
            reply.set("error", object! { "code": code, "message": reason });
        }
        reply
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_ambiguous(line: &str) -> bool {
        Line::parse(line.as_bytes()).unwrap().ambiguity(line.as_bytes()).is_some()
    }

    #[test]
    fn a_line_that_parsers_disagree_about_is_ambiguous() {
        for line in [
            r#"{"method":"tools/call","method":"ping"}"#,
            r#"{"method":"tools/call","\u006dethod":"ping","_method":1}"#,
            r#"[{"method":"tools/call","params":{"arguments":[{"a":1,"a":2}]}}]"#,
            r#"{"params":{"a":1,"a":"\ud83d"}}"#,
            r#"{"method":"ping","Method":"tools/call"}"#,
            r#"{"method":"tools/call","params":{"argumentſ":{}}}"#,
            r#"{"method":["tools/call"]}"#,
            "{\"a\":\r{\"method\":\"tools/call\"}\r}",
        ] {
            assert!(is_ambiguous(line), "{line}");
        }
    }

    #[test]
    fn ordinary_arguments_are_not() {
        for arguments in [r#"{"id":1,"_id":2.50,"Name":3,"name":4}"#, r#"{"a":"\ud83d\r"}"#] {
            let line = format!(r#"{{"method":"tools/call","params":{{"arguments":{arguments}}}}}"#);
            assert!(!is_ambiguous(&(line + "\r\n")), "{arguments}");
        }
    }
}
