use super::{Json, Object};

/// Appends `text` as a JSON string, escaping only what JSON requires.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    json_escape_simd::escape_into(text, out);
}

impl Json {
    /// Appends compact JSON, keys in their order.
    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_with(out, &mut write_string);
    }

    /// Like [`write`](Self::write), with `string` to append each string that is not a key.
    pub fn write_with(&self, out: &mut Vec<u8>, string: &mut impl FnMut(&str, &mut Vec<u8>)) {
        match self {
            Json::Null => out.extend(b"null"),
            Json::Bool(true) => out.extend(b"true"),
            Json::Bool(false) => out.extend(b"false"),
            Json::Number(digits) => out.extend(digits.as_bytes()),
            Json::String(text) => string(text, out),
            Json::Array(items) => {
                out.push(b'[');
                for (position, item) in items.iter().enumerate() {
                    out.extend((position > 0).then_some(b','));
                    item.write_with(out, string);
                }
                out.push(b']');
            }
            Json::Object(object) => {
                out.push(b'{');
                object.write_members_with(out, string);
                out.push(b'}');
            }
        }
    }

    /// Sorts keys by code point at every level, so that equal values are written alike.
    pub fn sort_keys(&mut self) {
        match self {
            Json::Array(items) => items.iter_mut().for_each(Json::sort_keys),
            Json::Object(object) => {
                object.sort();
                object.iter_mut().for_each(|(_, value)| value.sort_keys());
            }
            _ => {}
        }
    }

    pub(super) fn write_pretty(&self, out: &mut Vec<u8>) {
        self.write_indented(0, out);
    }

    fn write_indented(&self, level: usize, out: &mut Vec<u8>) {
        let (brackets, members): (_, Vec<_>) = match self {
            Json::Array(items) if !items.is_empty() => {
                (b"[]", items.iter().map(|v| (None, v)).collect())
            }
            Json::Object(object) if !object.is_empty() => {
                (b"{}", object.iter().map(|(k, v)| (Some(k), v)).collect())
            }
            _ => return self.write(out),
        };
        let new_line = |level, out: &mut Vec<u8>| {
            out.push(b'\n');
            out.resize(out.len() + 2 * level, b' ');
        };
        for (position, (key, value)) in members.into_iter().enumerate() {
            out.push(if position == 0 { brackets[0] } else { b',' });
            new_line(level + 1, out);
            if let Some(key) = key {
                write_string(key, out);
                out.extend(b": ");
            }
            value.write_indented(level + 1, out);
        }
        new_line(level, out);
        out.push(brackets[1]);
    }
}

impl Object {
    /// Appends the members without the braces around them.
    pub fn write_members(&self, out: &mut Vec<u8>) {
        self.write_members_with(out, &mut write_string);
    }

    fn write_members_with(&self, out: &mut Vec<u8>, string: &mut impl FnMut(&str, &mut Vec<u8>)) {
        for (position, (key, value)) in self.iter().enumerate() {
            out.extend((position > 0).then_some(b','));
            write_string(key, out);
            out.push(b':');
            value.write_with(out, string);
        }
    }
}
