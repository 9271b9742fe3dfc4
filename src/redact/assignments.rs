//! Named values inside text: `.env`, YAML, INI, XML, headers, query strings and JSON in a string.
//!
//! Source code has the same syntax, so an unquoted value must not read as an expression.

use percent_encoding::percent_decode;

use super::code::{
    is_call, is_expression, is_identifier, is_passphrase, is_prose_word, is_sentence, is_variable,
};
use super::names::{self, Holds, Label, PAIR_NAMES, Place};
use super::scan::Scan;
use super::text::{
    UNLIMITED, byte, contains_ignoring_case, is_alphanumeric, is_blank, is_quote, is_word, listed,
    skip_blanks, span, split_tail,
};
use super::values::{self, is_mixed};
use crate::json::Json;

/// An unquoted value is judged by this many bytes, however long it is.
const JUDGED: usize = 128;

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// `NAME=value`, `--name value`: the value runs to the next space.
    Shell,
    /// `?name=value&`
    Query,
    /// `name: value`, `name = value` and `name=value`, which may be code.
    Setting,
    /// `password is value`, `name == value`: only a quoted or random-looking value counts.
    Phrase,
}

fn is_name(b: u8) -> bool {
    is_word(b) || b == b'.'
}

/// Splits off the name that ends `before`, past any closing quotes, brackets and emphasis.
fn split_name(before: &[u8]) -> (&[u8], &[u8]) {
    let before = split_tail(before, 40, |b| is_blank(b) || is_quote(b) || b"\\]*".contains(&b)).0;
    let (lead, name) = split_tail(before, 96, is_name);
    let escaped = lead.ends_with(b"\\") && matches!(name, [b'n' | b'r' | b't', ..]);
    before.split_at(lead.len() + usize::from(escaped))
}

/// At a `:` or `=`.
pub fn assignment(scan: &mut Scan, at: usize) -> Option<()> {
    let text = scan.text;
    let (lead, name) = split_name(&text[..at]);
    let equals = text[at] == b'=';
    let in_query = equals && (matches!(lead, [.., b'?' | b'&']) || lead.ends_with(b"&amp;"));
    let label = names::label(name, if in_query { Place::Query } else { Place::Elsewhere })
        .or_else(|| borrowed_label(lead, name, equals))?;
    let operator = match text[at..] {
        [b':', b':', ..] => return None,
        [b'=', b'=', b'=', ..] | [b':', b'*', b'*', ..] => 3,
        [b':' | b'=', b'=', ..] | [b'=', b'>', ..] => 2,
        _ => 1,
    };
    let mut start = skip_blanks(text, at + operator);
    let tight = start == at + 1 && lead.len() + name.len() == at;
    let shouted = !name.iter().any(u8::is_ascii_lowercase);
    let in_code = name.starts_with(b"self.")
        || name.starts_with(b"this.")
        || equals && !tight && lead.ends_with(b", ")
        || listed("let const var mut val if", split_name(lead).1) && !shouted;
    let syntax = match text[at..] {
        [b'=', b'=', ..] => Syntax::Phrase,
        // `NAME= next` assigns nothing, and `name:word` is part of a URN, scope or path.
        [b'=', b' ', ..] if lead.len() + name.len() == at && shouted => Syntax::Phrase,
        [b':', ..] if tight && lead.ends_with(b":") => return None,
        [b':', ..] if tight && label.holds != Holds::Authorization => Syntax::Phrase,
        _ if in_query && tight => Syntax::Query,
        _ if in_code => Syntax::Phrase,
        _ if equals && tight && (shouted || name[0] == b'-') => Syntax::Shell,
        _ => Syntax::Setting,
    };
    if !equals && let [b'|' | b'>', b'\n', ..] | [b'|' | b'>', b'-', b'\n', ..] = text[start..] {
        // A YAML block, whose value is on the next line.
        start = skip_blanks(text, start + span(&text[start..], 2, |b| b != b'\n') + 1);
    }
    value(scan, label, start, syntax)
}

/// The label that a `value` takes from the `name` before it, or a type from its variable.
fn borrowed_label(lead: &[u8], name: &[u8], equals: bool) -> Option<Label> {
    let owner = if names::is_pair_value(name) {
        let gap = |lead| split_tail(lead, 64, |b| !is_alphanumeric(b)).0;
        let lead = gap(lead);
        let (lead, owner) = split_name(lead.strip_suffix(b"\\n").map_or(lead, gap));
        let key = split_name(gap(lead)).1;
        PAIR_NAMES.iter().any(|name| name.as_bytes() == key).then_some(owner)?
    } else if equals && matches!(name, b"str" | b"string" | b"String") {
        split_name(split_tail(lead, 4, |b| b" &".contains(&b)).0.strip_suffix(b":")?).1
    } else {
        return None;
    };
    names::label(owner, Place::Elsewhere)
}

/// At the `>` of `<password>value</password>`.
pub fn element(scan: &mut Scan, at: usize) -> Option<()> {
    let (lead, name) = split_tail(&scan.text[..at], 96, |b| is_name(b) || b == b':');
    let label = lead.ends_with(b"<").then(|| names::label(name, Place::Elsewhere))??;
    let end = at + 1 + span(&scan.text[at + 1..], UNLIMITED, |b| b != b'<');
    let closed = scan.text[end..].strip_prefix(b"</")?.starts_with(name);
    (closed && !is_sentence(&scan.text[at + 1..end], 4))
        .then(|| values::find(label, scan.text, at + 1..end, &mut scan.found))
}

/// At the `sw` of "password is x", SQL's `PASSWORD 'x'` or a `.netrc` line.
pub fn phrase(scan: &mut Scan, at: usize) -> Option<()> {
    let (text, word_start, end) = (scan.text, at.checked_sub(3)?, at + 5);
    text.get(word_start..end + 1)?.eq_ignore_ascii_case(b"password ").then_some(())?;
    let mut start = skip_blanks(text, end);
    let next = span(&text[start..], 4, is_alphanumeric);
    let has_verb = listed("is to was", &text[start..start + next]);
    if has_verb {
        start = skip_blanks(text, start + next + usize::from(byte(text, start + next) == b':'));
    }
    let recent = &text[word_start.saturating_sub(64)..word_start];
    let in_netrc = ["machine ", "login "].iter().all(|word| contains_ignoring_case(recent, word));
    let in_sql = text[at] == b'S' || recent.ends_with(b"with ");
    match byte(text, start) {
        _ if in_netrc && !has_verb => value(scan, Label::PASSWORD, start, Syntax::Setting),
        b'\'' | b'"' if has_verb || in_sql => value(scan, Label::PASSWORD, start, Syntax::Phrase),
        _ => {
            let word = span(&text[start..], JUDGED, |b| b.is_ascii_graphic());
            is_mixed(&text[start..start + word]).then_some(())?;
            value(scan, Label::PASSWORD.doubted(), start, Syntax::Phrase)
        }
    }
}

/// At the `Y` of SQL's `IDENTIFIED BY 'x'` or `IDENTIFIED WITH plugin BY 'x'`.
pub fn identified_by(scan: &mut Scan, at: usize) -> Option<()> {
    let by = at.checked_sub(2)?;
    let is_clause = scan.text[by..at + 2].eq_ignore_ascii_case(b" by ")
        && contains_ignoring_case(&scan.text[by.saturating_sub(48)..by], "identified")
        && contains_ignoring_case(&scan.text[by.saturating_sub(160)..by], "user ")
            | (scan.text[at] == b'Y');
    is_clause.then(|| value(scan, Label::PASSWORD, at + 2, Syntax::Phrase))?
}

/// Reads the value at `start`, quoted or not.
pub fn value(scan: &mut Scan, label: Label, start: usize, syntax: Syntax) -> Option<()> {
    let text = scan.text;
    let start =
        start + usize::from(matches!(text[start..], [b'b' | b'r' | b'[', b'"' | b'\'', ..]));
    let escapes = span(&text[start..], 15, |b| b == b'\\');
    let first = scan.found.len();
    let has_quote = is_quote(byte(text, start + escapes));
    let inside = if has_quote { start + escapes + 1 } else { start };
    let words = (label.kind == "secret").then(|| values::word_list_length(&text[inside..]));
    let end = if let Some(length) = words.flatten() {
        values::find(label.holding(Holds::Words), text, inside..inside + length, &mut scan.found);
        inside + length
    } else if has_quote {
        quoted(scan, label, inside, escapes, syntax)?
    } else {
        unquoted(scan, label, start, syntax)?
    };
    if scan.found.len() > first || label.holds == Holds::Cookies {
        scan.resume = end;
    }
    for secret in &mut scan.found[first..] {
        if syntax == Syntax::Query {
            secret.decoded = Some(percent_decode(&text[secret.range.clone()]).collect());
        } else if text[secret.range.start - 1] == b'"' && byte(text, secret.range.end) == b'"' {
            let literal = Json::parse(&text[secret.range.start - 1..=secret.range.end]);
            secret.decoded = literal.ok().and_then(|json| Some(json.as_str()?.into()));
        }
    }
    Some(())
}

/// `escapes` counts the backslashes before the opening quote, which JSON in JSON has.
fn quoted(
    scan: &mut Scan,
    label: Label,
    start: usize,
    escapes: usize,
    syntax: Syntax,
) -> Option<usize> {
    let (text, quote) = (scan.text, scan.text[start - 1]);
    // In `input("Password: ")` the quote closes a string.
    if matches!(text[start..], [b' ' | b')' | b',' | b';' | b']' | b'}' | b'\n' | b'\r', ..]) {
        return None;
    }
    let stop = memchr::memchr2_iter(quote, b'\n', &text[start..]).map(|i| start + i).find(|&i| {
        let backslashes = split_tail(&text[start..i], UNLIMITED, |b| b == b'\\').1.len();
        text[i] == b'\n' || backslashes % (2 * escapes + 2) <= escapes
    });
    let Some(close) = stop.filter(|&i| text[i] == quote) else {
        return unquoted(scan, label, start, Syntax::Phrase);
    };
    let end = start + split_tail(&text[start..close], escapes, |b| b == b'\\').0.len();
    let content = &text[start..end];
    let sample = &content[..content.len().min(JUDGED)];
    let is_a_name = !is_mixed(sample) && is_identifier(sample) && {
        let is_label = names::label(sample, Place::Elsewhere).is_some() && sample.contains(&b'_');
        is_label || label.holds != Holds::Secret && syntax == Syntax::Phrase
    };
    let is_text = if syntax == Syntax::Shell {
        is_sentence(sample, 8)
    } else {
        is_sentence(sample, 2) || is_a_name
    };
    if is_alphanumeric(byte(text, close + 1)) || is_text && label.holds != Holds::Cookies {
        return None;
    }
    values::find(label, text, start..end, &mut scan.found);
    Some(end)
}

fn unquoted(scan: &mut Scan, label: Label, start: usize, syntax: Syntax) -> Option<usize> {
    let text = scan.text;
    let in_line = |b: u8| !matches!(b, b'\n' | b'\r' | b'\\') && !is_quote(b);
    if label.holds == Holds::Cookies {
        let name = span(&text[start..], 64, is_name);
        if name > 0 && byte(text, start + name) == b'=' {
            let end = cookies_end(text, start);
            values::find(label, text, start..end, &mut scan.found);
            return Some(end);
        }
    }
    let (label, start, syntax) = match values::scheme_length(&text[start..]) {
        Some(scheme) if label.holds == Holds::Authorization => {
            (label.holding(Holds::Secret), start + scheme, Syntax::Setting)
        }
        Some(scheme) if label.kind != "password" => (label, start + scheme, syntax),
        _ => (label, start, syntax),
    };
    let rest = &text[start..];
    let mut length = word_length(rest, JUDGED, syntax);
    let (word, after) = rest.split_at(length);
    if word.is_empty() || rest.starts_with(b"[redacted:") {
        return None;
    }
    let in_yaml = text[..start].ends_with(b": ") && word.iter().all(u8::is_ascii_lowercase);
    let is_data = match syntax {
        Syntax::Shell | Syntax::Query => {
            !is_call(word, after) || is_mixed(word) && !b"()[]".contains(&word[length - 1])
        }
        _ if is_call(word, after) || is_expression(word) => false,
        _ if is_mixed(word) => true,
        Syntax::Phrase => false,
        Syntax::Setting if label.holds == Holds::Secret && (in_yaml || !is_variable(word)) => {
            let line = rest[..span(rest, JUDGED, |b| in_line(b) && b != b'#')].trim_ascii_end();
            if label.kind == "password" && is_passphrase(line) {
                length = line.len();
            }
            if text[..start].ends_with(b" = ") && word.contains(&b'_') {
                return None;
            }
            let joined = text[start - 1] == b'=' && !matches!(after, [b',' | b')', ..]);
            !is_prose_word(word) && (line.len() <= length || joined || !is_identifier(word))
        }
        Syntax::Setting => label.holds == Holds::Code || !is_variable(word) && word.contains(&b'-'),
    };
    is_data.then_some(())?;
    let first = scan.found.len();
    values::find(label, text, start..start + length, &mut scan.found);
    let secret = scan.found.get_mut(first)?;
    if length + 4 >= JUDGED {
        secret.range.end = start + word_length(rest, UNLIMITED, syntax);
    }
    Some(secret.range.end)
}

/// The end of `a=1; b=2`.
fn cookies_end(text: &[u8], mut at: usize) -> usize {
    loop {
        at += span(&text[at..], UNLIMITED, |b| b.is_ascii_graphic() && b != b'\\' && !is_quote(b));
        if text[at - 1] != b';' || byte(text, at) != b' ' {
            return at;
        }
        at += 1;
    }
}

/// The length of an unquoted word, without the punctuation of the text around it.
pub fn word_length(text: &[u8], limit: usize, syntax: Syntax) -> usize {
    let ends_word = |at: usize| match text[at..] {
        [b'&' | b'#' | b'<' | b'>' | b')', ..] if syntax == Syntax::Query => true,
        [b'\\', b'n' | b'r' | b't' | b'"' | b'\'' | b'\\', ..] | [b'<', b'/', ..] => true,
        // The next pair of a form, a connection string or a call.
        [b'&' | b';' | b',', ref next @ ..] => {
            let name = span(next, 32, |b| is_word(b) || b == b' ');
            name == 0 || byte(next, name) == b'='
        }
        [b, ..] => b <= b' ' || is_quote(b),
        [] => true,
    };
    let length = (0..limit).find(|&at| ends_word(at)).unwrap_or(limit);
    let opened = text[..length].iter().any(|b| b"([{".contains(b));
    let is_trailing = |b: u8| b".,;:".contains(&b) || !opened && b")]}".contains(&b);
    split_tail(&text[..length], 4, is_trailing).0.len()
}
