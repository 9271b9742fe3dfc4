//! Undoes JSON, YAML, URL and HTML escapes and invisible characters, and remembers where each was.
//!
//! A text does not say how often it was escaped, so any number of backslashes count as one. Both
//! sides of a comparison are read in the same way, so a wrong guess is the same on both.

use std::borrow::Cow;
use std::ops::Range;

const ENTITIES: [(&str, char); 7] = [
    ("&amp;", '&'),
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&quot;", '"'),
    ("&#39;", '\''),
    ("&#x27;", '\''),
    ("&nbsp;", ' '),
];
/// Unicode's tag characters are ASCII, moved up by this and not shown.
const TAGS: u32 = 0xe0000;

pub struct Plain<'t> {
    pub bytes: Cow<'t, [u8]>,
    escapes: Vec<Escape>,
}

struct Escape {
    plain: Range<usize>,
    raw: Range<usize>,
}

/// What an escape stands for, if anything, and its length.
type Decoded = Option<(Option<char>, usize)>;

impl<'t> Plain<'t> {
    pub fn of(raw: &'t [u8]) -> Self {
        let (mut bytes, mut escapes) = (Vec::new(), Vec::new());
        let (mut copied, mut at) = (0, 0);
        let may_begin = |byte: &u8| matches!(byte, b'\\' | b'%' | b'&' | 0xc2 | 0xe2 | 0xef | 0xf3);
        while let Some(skipped) = raw[at..].iter().position(may_begin) {
            at += skipped;
            let rest = &raw[at..];
            let decoded = match rest[0] {
                b'\\' => match windows_path(raw, at) {
                    Some(length) => {
                        at += length;
                        continue;
                    }
                    None => backslash(rest),
                },
                b'%' => percent(rest),
                b'&' => entity(rest),
                _ => first_char(rest)
                    .filter(|c| shown(*c) != Some(*c))
                    .map(|c| (Some(c), c.len_utf8())),
            };
            let Some((meaning, length)) = decoded else {
                at += backslashes(rest).max(1);
                continue;
            };
            bytes.extend_from_slice(&raw[copied..at]);
            let start = bytes.len();
            if let Some(c) = meaning.and_then(shown) {
                bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            }
            escapes.push(Escape { plain: start..bytes.len(), raw: at..at + length });
            at += length;
            copied = at;
        }
        if escapes.is_empty() {
            return Self { bytes: raw.into(), escapes };
        }
        bytes.extend_from_slice(&raw[copied..]);
        Self { bytes: bytes.into(), escapes }
    }

    pub fn had_escapes(&self) -> bool {
        !self.escapes.is_empty()
    }

    /// The bytes of the original text that these came from.
    pub fn raw(&self, range: &Range<usize>) -> Range<usize> {
        let last = |count: usize| self.escapes[..count].last();
        let after =
            |escape: &Escape, at: usize| escape.raw.end + at.saturating_sub(escape.plain.end);
        let start = match last(self.escapes.partition_point(|it| it.plain.start <= range.start)) {
            Some(escape) if range.start < escape.plain.end => escape.raw.start,
            Some(escape) => after(escape, range.start),
            None => range.start,
        };
        let end = last(self.escapes.partition_point(|it| it.plain.start < range.end));
        start..end.map_or(range.end, |escape| after(escape, range.end))
    }
}

pub fn first_char(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}

/// What a model makes of a character that a person may not see.
fn shown(c: char) -> Option<char> {
    match c {
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}' => {
            None
        }
        '\u{e0020}'..='\u{e007e}' => char::from_u32(c as u32 - TAGS),
        _ => Some(c),
    }
}

fn backslashes(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| **byte == b'\\').count()
}

fn hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value, digit| Some(value << 4 | char::from(*digit).to_digit(16)?))
}

/// How far a path such as `C:\temp\report.txt` runs on from its first backslash, which is at `at`.
fn windows_path(raw: &[u8], at: usize) -> Option<usize> {
    let [before @ .., b'C'..=b'Z' | b'c'..=b'e', b':'] = &raw[..at] else { return None };
    let (rest, separator) = (&raw[at..], backslashes(&raw[at..]));
    let is_line_break = separator == 1 && rest.get(1) == Some(&b'n');
    let is_in_word = before.last().is_some_and(u8::is_ascii_alphanumeric);
    if is_line_break || is_in_word && !before.ends_with(b"\\n") {
        return None;
    }
    let mut length = 0;
    while backslashes(&rest[length..]) == separator {
        length += separator;
        length += rest[length..].iter().take_while(|byte| !b"\\\"' \n".contains(byte)).count();
    }
    Some(length)
}

fn backslash(bytes: &[u8]) -> Decoded {
    let run = backslashes(bytes);
    let rest = &bytes[run..];
    let code = |digits: usize| hex(rest.get(1..=digits)?);
    let (meaning, length) = match *rest.first()? {
        b'n' => ('\n', 1),
        b'r' => ('\r', 1),
        b't' => ('\t', 1),
        byte @ (b'"' | b'\'' | b'/' | b' ') => (byte.into(), 1),
        b'x' => (char::from_u32(code(2)?)?, 3),
        b'U' => (char::from_u32(code(8)?)?, 9),
        b'u' => match char::from_u32(code(4)?) {
            Some(c) => (c, 5),
            None => {
                let low = rest[5..].strip_prefix(&bytes[..=run])?;
                let pair = [code(4)? as u16, hex(low.get(..4)?)? as u16];
                (char::decode_utf16(pair).next()?.ok()?, run + 10)
            }
        },
        // YAML and shells go on in the next line, after its indentation.
        b'\n' => return Some((None, run + rest.len() - rest.trim_ascii_start().len())),
        _ => return None,
    };
    Some((Some(meaning), run + length))
}

fn percent(bytes: &[u8]) -> Decoded {
    let (mut encoded, mut at) = ([0; 4], 0);
    for count in 0..encoded.len() {
        at += bytes.get(at).filter(|byte| **byte == b'%').map(|_| 1)?;
        let byte = |at: usize| hex(bytes.get(at..at + 2)?);
        // A percent sign that was itself encoded.
        if byte(at) == Some(b'%'.into()) && byte(at + 2).is_some() {
            at += 2;
        }
        encoded[count] = byte(at)? as u8;
        at += 2;
        if let Some(c) = first_char(&encoded[..=count]) {
            return Some((Some(c), at));
        }
    }
    None
}

fn entity(bytes: &[u8]) -> Decoded {
    let (name, meaning) = ENTITIES.iter().find(|(name, _)| bytes.starts_with(name.as_bytes()))?;
    Some((Some(*meaning), name.len()))
}
