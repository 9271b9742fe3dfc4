//! Passwords that their position gives away: in a URL, or after an option of a command.

use percent_encoding::percent_decode;

use super::assignments::{self, Syntax};
use super::names::{self, Label, Place};
use super::scan::Scan;
use super::text::{
    byte, contains_ignoring_case, is_quote, is_word, listed, skip_blanks, span, split_tail,
};
use super::values::{self, is_mixed};

const LONGEST_USER_INFO: usize = 2048;

/// An option, the commands in which it takes a password, and whether `user:` comes first.
const OPTIONS: &[(&str, &[&str], bool)] = &[
    ("-u", &["curl"], true),
    ("--user", &["curl"], true),
    ("--proxy-user", &["curl"], true),
    ("-p", &["sshpass", "docker login", "podman login", "az login", "mongo"], false),
    ("-a", &["redis-cli"], false),
    ("-P", &["sqlcmd"], false),
];

/// At the colon of `scheme://user:password@host`.
pub fn url(scan: &mut Scan, at: usize) -> Option<()> {
    let text = scan.text;
    let start = at + 1 + span(&text[at + 1..], 6, |b| matches!(b, b'/' | b'\\'));
    let in_url = |b: u8| b > b' ' && !b"\"`<>\\/".contains(&b);
    let user = span(&text[start..], 256, |b| in_url(b) && !b":?#[,'".contains(&b));
    if byte(text, start + user) != b':' {
        // A key in the place of the user.
        let end = start + text[start..start + user].iter().position(|&b| b == b'@')?;
        let label = Label { kind: "token", holds: names::Holds::Random };
        values::find(label, text, start..end, &mut scan.found);
        return Some(());
    }
    let start = start + user + 1;
    let rest = &text[start..];
    let port = span(rest, 6, |b| b.is_ascii_digit());
    let after_port = port > 0 && b"/?#,;')".contains(&byte(rest, port));
    // People leave `@`, `#` and `/` in passwords unescaped.
    let last_at = |end: usize| rest[..end].iter().rposition(|&b| b == b'@');
    let first_at =
        span(rest, LONGEST_USER_INFO, |b| b != b'@' && b != b':' && (in_url(b) || b == b'/'));
    let from = if byte(rest, first_at) == b'@' { first_at } else { 0 };
    let host =
        span(&rest[from..], LONGEST_USER_INFO, |b| in_url(b) && !(from > 0 && b"?,'".contains(&b)));
    let end = start + last_at(from + host).filter(|_| !after_port)?;
    let first = scan.found.len();
    values::find(Label::PASSWORD, text, start..end, &mut scan.found);
    scan.resume = end;
    let secret = scan.found.get_mut(first)?;
    secret.decoded = Some(percent_decode(&text[start..end]).collect());
    Some(())
}

/// At the hyphen that starts an option.
pub fn option(scan: &mut Scan, at: usize) -> Option<()> {
    let text = scan.text;
    let option = &text[at..at + span(&text[at..], 48, is_word)];
    if option.len() < 2 || text[..at].last().is_some_and(|&b| is_word(b)) {
        return None;
    }
    let runs = |commands: &[&str]| {
        let line = command_line(&text[..at]);
        commands.iter().any(|command| contains_ignoring_case(line, command))
    };
    if option.starts_with(b"-p") && !listed("-port -path", option) && runs(&["mysql", "mariadb"]) {
        return (!runs(&["docker run"]))
            .then(|| assignments::value(scan, Label::PASSWORD, at + 2, Syntax::Shell))?;
    }
    let end = at + option.len();
    let start = skip_blanks(text, end + usize::from(byte(text, end) == b'='));
    if start == end || byte(text, start) == b'-' {
        return None;
    }
    match OPTIONS.iter().find(|(name, commands, _)| name.as_bytes() == option && runs(commands)) {
        Some((_, _, true)) => {
            let user = span(&text[start..], 128, |b| b > b' ' && b != b':');
            (byte(text, start + user) == b':').then_some(())?;
            assignments::value(scan, Label::PASSWORD, start + user + 1, Syntax::Shell)
        }
        Some(_) if is_port_mapping(&text[start..]) => None,
        Some(_) => assignments::value(scan, Label::PASSWORD, start, Syntax::Shell),
        None => {
            let label = names::label(option, Place::Elsewhere).filter(|_| text[end] != b'=')?;
            // Help and prose also put words after an option.
            let word =
                &text[start..start + assignments::word_length(&text[start..], 64, Syntax::Shell)];
            let next = skip_blanks(text, start + word.len());
            let is_argument = matches!(byte(text, next), b'\n' | b'-' | b'\\' | b'"' | b'|' | b'&')
                && word.iter().any(|b| !b.is_ascii_uppercase() && *b != b'_');
            (is_quote(byte(text, start)) || is_mixed(word) || is_argument)
                .then(|| assignments::value(scan, label, start, Syntax::Shell))?
        }
    }
}

fn is_port_mapping(text: &[u8]) -> bool {
    let port = span(text, 5, |b| b.is_ascii_digit());
    port > 0 && !is_word(byte(text, port))
}

/// The end of `before` that belongs to the same command, continued lines included.
fn command_line(before: &[u8]) -> &[u8] {
    let recent = split_tail(before, 300, |b| !matches!(b, b'|' | b';')).1;
    let ends_command = |pair: &[u8]| pair == b"&&" || pair[1] == b'\n' && pair[0] != b'\\';
    &recent[recent.windows(2).rposition(ends_command).unwrap_or(0)..]
}
