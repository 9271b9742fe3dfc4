//! Personal data, masked only on request.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::scan::{Evidence, Scan, Secret};
use super::text::{ends_at_boundary, is_alphanumeric};

struct Rule {
    kind: &'static str,
    /// Bytes of which a match has at least one. Until a text has one, the pattern is not compiled.
    needs: fn(&u8) -> bool,
    pattern: &'static str,
    /// The valid start of a match, as its length and its usual spelling.
    check: fn(&str) -> Option<(usize, String)>,
}

const RULES: [Rule; 6] = [
    Rule {
        kind: "email",
        needs: |&b| b == b'@',
        pattern: r"(?:\\[nrt])?[\w.%+-]+@[A-Za-z\d-]+(?:\.[A-Za-z\d-]+)*\.[A-Za-z][A-Za-z]+",
        check: |text| Some((text.len(), text.to_ascii_lowercase())),
    },
    Rule {
        kind: "iban",
        needs: u8::is_ascii_uppercase,
        pattern: r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?",
        check: iban,
    },
    Rule { kind: "ssn", needs: |&b| b == b'-', pattern: r"\d{3}-\d\d-\d{4}", check: ssn },
    Rule {
        kind: "phone",
        needs: u8::is_ascii_digit,
        pattern: r"\+[1-9](?:[ .-]?\(?\d\)?){7,14}|(?:1[ .-])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[.-])\d{3}[ .-]\d{4}|0[1-9]\d{1,3} \d{3,4} ?\d{3,4}",
        check: |text| Some((text.len(), text.replace(|c: char| !c.is_ascii_digit(), ""))),
    },
    Rule {
        kind: "ip",
        needs: |&b| b == b'.',
        pattern: r"\d{1,3}(?:\.\d{1,3}){3}",
        check: |text| Some((text.len(), text.parse::<Ipv4Addr>().ok()?.to_string())),
    },
    Rule {
        kind: "ip",
        needs: |&b| b == b':',
        pattern: r"[[:xdigit:]]{4}:(?:[[:xdigit:]]{0,4}:){1,6}[[:xdigit:]]{1,4}",
        check: |text| {
            let address = text.parse::<Ipv6Addr>().ok()?;
            text.contains(|c: char| c.is_ascii_digit()).then(|| (text.len(), address.to_string()))
        },
    },
];

pub fn find(scan: &mut Scan) {
    static PATTERNS: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    let text = scan.text;
    for (rule, pattern) in RULES.iter().zip(&PATTERNS) {
        if !text.iter().any(rule.needs) {
            continue;
        }
        let pattern = pattern.get_or_init(|| {
            RegexBuilder::new(rule.pattern).unicode(false).build().expect("the pattern is valid")
        });
        scan.found.extend(pattern.find_iter(text).filter_map(|found| {
            let start = found.start() + if text[found.start()] == b'\\' { 2 } else { 0 };
            let (length, usual) = (rule.check)(str::from_utf8(&text[start..found.end()]).ok()?)?;
            let secret = Secret::new(start..start + length, rule.kind, Evidence::Match);
            (rule.kind == "email" || stands_alone(&text[..start], &text[start + length..]))
                .then(|| Secret { decoded: Some(usual.into()), ..secret })
        }));
    }
}

/// Whether a match is no part of a longer number, version or id.
fn stands_alone(before: &[u8], after: &[u8]) -> bool {
    ends_at_boundary(before)
        && !matches!(before, [.., b'0'..=b'9', b'.' | b'-'])
        && !matches!(after, [b'.', b'0'..=b'9', ..])
        && !after.first().is_some_and(|&b| is_alphanumeric(b))
}

/// The pattern may have run on into the next word, so shorter readings are tried too.
fn iban(text: &str) -> Option<(usize, String)> {
    let ends = text.match_indices(' ').map(|(at, _)| at).chain([text.len()]);
    ends.rev().map(|end| (end, text[..end].replace(' ', ""))).find(|(_, compact)| {
        let (head, account) = compact.split_at(4);
        let values = account.chars().chain(head.chars()).filter_map(|c| c.to_digit(36));
        let remainder = values.fold(0, |sum, n| (sum * if n < 10 { 10 } else { 100 } + n) % 97);
        compact.len() >= 15 && remainder == 1
    })
}

fn ssn(text: &str) -> Option<(usize, String)> {
    let has_zero_group = text.split('-').any(|group| group.bytes().all(|b| b == b'0'));
    (!has_zero_group && !text.starts_with("666")).then(|| (text.len(), text.into()))
}
