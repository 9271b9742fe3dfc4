//! Decides whether a value under a telling name is a secret, and which part of it.

use std::ops::Range;

use super::names::{self, Holds, Label, Place};
use super::scan::{Evidence, Secret};
use super::text::{
    UNLIMITED, contains_ignoring_case, is_alphanumeric, is_base64, is_word, listed, span,
};

const SCHEMES: &str = "bearer basic token bot digest negotiate ntlm apikey api-key key oauth dpop \
    ssws splunk aws4-hmac-sha256";

/// Types, keywords and states, which stand where a secret would.
const NO_SECRETS: &str = "true false null nil none undefined yes no on off n/a string str text \
    bytes bool boolean int integer number object any unknown varchar required optional missing \
    empty unset hidden masked redacted __redacted__ [redacted] [filtered] [hidden] [masked] \
    invalid incorrect expired enabled disabled todo tbd xxx oauth2 oauth1 base64 sha256 utf-8 \
    same-origin include omit inherit";

const VERDICTS: &str = "allow allowed approved authorized granted ok passed deny denied rejected \
    refused revoked unauthorized failed pending skipped manual automatic";

const COOKIE_ATTRIBUTES: &str = "path domain expires max-age samesite priority";

/// Adds the secrets in `text[range]`, a value that is known to start and end there.
pub fn find(label: Label, text: &[u8], range: Range<usize>, found: &mut Vec<Secret>) {
    let start = range.end - text[range.clone()].trim_ascii_start().len();
    let value = text[range].trim_ascii();
    let end = start + value.len();
    if let Some(scheme) = scheme_length(value).filter(|_| label.kind != "password") {
        let label = label.holding(Holds::Secret);
        return found.extend(judge(label, text, start + scheme..end));
    }
    match label.holds {
        Holds::Cookies if value.contains(&b'=') => {
            let mut at = start;
            for pair in value.split(|&b| b == b';') {
                let name = &pair[..span(pair, UNLIMITED, |b| b != b'=')];
                if name.len() < pair.len() && !listed(COOKIE_ATTRIBUTES, name.trim_ascii()) {
                    found.extend(judge(label, text, at + name.len() + 1..at + pair.len()));
                }
                at += pair.len() + 1;
            }
        }
        Holds::Authorization => {
            // The scheme may be one that is not listed.
            let first = span(value, 24, is_word);
            let skipped = if value.get(first) == Some(&b' ') { first + 1 } else { 0 };
            found.extend(judge(label, text, start + skipped..end));
        }
        _ => found.extend(judge(label, text, start..end)),
    }
}

/// A member named `authorization` holds a credential, however weak, unless it gives a verdict.
pub fn in_member(label: Label, name: &str, value: &[u8]) -> Label {
    let is_credential = label.holds == Holds::Authorization
        && contains_ignoring_case(name.as_bytes(), "authorization")
        && !value.contains(&b' ')
        && !listed(VERDICTS, value)
        && !listed(SCHEMES, value);
    if is_credential { label.holding(Holds::Secret) } else { label }
}

/// The length of a leading `Bearer ` or the like.
pub fn scheme_length(value: &[u8]) -> Option<usize> {
    let word = span(value, 24, is_word);
    let spaces = span(&value[word..], 8, |b| b == b' ');
    (spaces > 0 && listed(SCHEMES, &value[..word])).then_some(word + spaces)
}

/// The token at `start`, which follows the word `Bearer` under no telling name.
pub fn bearer(text: &[u8], start: usize) -> Option<Secret> {
    let length = span(&text[start..], UNLIMITED, |b| is_base64(b) || b"-_.~".contains(&b));
    let end = start + length - usize::from(text[start + length - 1] == b'.');
    let label = Label { kind: "token", holds: Holds::Maybe };
    judge(label, text, start..end).filter(|_| is_mixed(&text[start..end]))
}

fn judge(label: Label, text: &[u8], range: Range<usize>) -> Option<Secret> {
    let value = &text[range.clone()];
    let is_secret = match label.holds {
        Holds::Secret => !value.is_empty(),
        Holds::Code => (3..=8).contains(&value.len()) && value.iter().all(u8::is_ascii_digit),
        Holds::Words => word_list_length(value).is_some(),
        Holds::Random => value.len() >= 20 && is_mixed(value) && is_opaque(value),
        Holds::Maybe | Holds::Authorization | Holds::Cookies => {
            let least = match value.iter().all(u8::is_ascii_alphabetic) {
                true if label.kind == "password" => 7,
                true => 12,
                false if is_mixed(value) => 6,
                false => 8,
            };
            value.len() >= least
                && is_opaque(value)
                && (label.kind == "password" || !is_notation(value))
        }
    };
    (is_secret && !stands_in(value)).then(|| Secret::new(range, label.kind, Evidence::Label))
}

/// The length of the twelve or more short, lowercase words that open `text`, as in BIP 39.
pub fn word_list_length(text: &[u8]) -> Option<usize> {
    const LONGEST_LIST: usize = 24 * 9;
    let list = &text[..span(text, LONGEST_LIST, |b| b.is_ascii_lowercase() || b == b' ')];
    let words = list.split(|&b| b == b' ').take_while(|word| (3..=8).contains(&word.len()));
    let (count, letters) = words.fold((0, 0), |(count, all), word| (count + 1, all + word.len()));
    (count >= 12).then(|| letters + count - 1)
}

/// Whether the value has digits and letters, or changes case more often than a name does.
pub fn is_mixed(value: &[u8]) -> bool {
    let humps = value.windows(2).filter(|w| w[0].is_ascii_lowercase() && w[1].is_ascii_uppercase());
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
        || value.len() >= 16 && humps.count() * 5 >= value.len()
}

/// Whether the value is one word, and no URL or account address.
fn is_opaque(value: &[u8]) -> bool {
    let is_address = value.len() == 42 && value.starts_with(b"0x");
    let is_url = value[span(value, 12, is_alphanumeric)..].starts_with(b"://");
    value.iter().all(u8::is_ascii_graphic) && !is_address && !is_url && !is_path(value)
}

/// A pattern, a colour, a version or the name of a header, which code keeps under names like `token`.
fn is_notation(value: &[u8]) -> bool {
    value.iter().any(|b| b"[]()<>\\".contains(b))
        || value.len() == 7 && value[0] == b'#'
        || value.contains(&b'.') && value.iter().all(|b| matches!(b, b'0'..=b'9' | b'.'))
        || listed("authorization proxy-authorization", value)
}

fn is_path(value: &[u8]) -> bool {
    let mut folders = value.split(|&b| b == b'/');
    match folders.next() {
        Some(b"~" | b"." | b"..") => folders.next().is_some(),
        Some(b"") => folders.next().is_some_and(|top| {
            listed("etc run var home users root tmp opt usr mnt srv app path secrets dev", top)
        }),
        _ => false,
    }
}

/// Whether the value only refers to a secret, or marks where one would go.
fn stands_in(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| name.iter().all(|&b| is_alphanumeric(b) || b == b'_');
    let is_constant = |name: &[u8]| is_name(name) && !name.iter().any(u8::is_ascii_lowercase);
    let is_telling = |name: &[u8]| names::label(name, Place::Elsewhere).is_some();
    let is_reference = match value {
        [b'$', b'{' | b'(', ..] | [b'{', b'{' | b'%', ..] | [b'#', b'{', ..] => true,
        [b'%', b's' | b'v' | b'q'] | [b'%', b'(', .., b')', b's'] => true,
        [b'$', name @ ..] => {
            let is_lowercase = name.iter().all(|&b| b.is_ascii_lowercase() || b == b'_');
            is_constant(name) || is_lowercase
        }
        [b'%', name @ .., b'%'] => is_constant(name),
        [b'<', name @ .., b'>'] | [b'{', name @ .., b'}'] => {
            !is_mixed(name) || is_telling(name) || name.contains(&b' ')
        }
        _ => is_constant(value) && value.contains(&b'_') && !is_mixed(value) && is_telling(value),
    };
    let is_blanked = value != b"x" && value.iter().all(|b| b"*xX.-_?#\\ ".contains(b))
        || value.len() <= 16 && (value.ends_with(b"...") || value.ends_with(b"***"))
        || value.starts_with("••".as_bytes())
        || value == "…".as_bytes();
    let is_example = value.len() <= 48
        && !is_mixed(value)
        && ["your_", "your-", "your ", "_here", "-here"]
            .iter()
            .any(|hint| contains_ignoring_case(value, hint));
    is_reference || is_blanked || is_example || is_path(value) || listed(NO_SECRETS, value)
}
