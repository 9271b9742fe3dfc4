//! Picks the parts of an argument that would be evidence if they stood in something that was read.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::PartKind::{self, *};
use super::common::{is_telling, telling};
use super::plain::Plain;
use super::{Disguise, Part, base64, words};
use crate::redact::placeholders;

/// A part has no more words than this. What is longer is found as a passage.
pub const MOST_WORDS: usize = 40;
const LONGEST_PART: usize = 2048;
/// Base64 that holds less than this may be a name that decodes by chance.
const SHORTEST_DECODED: usize = 8;
/// What follows the last dot of a host's name, and seldom that of a file or a method.
const DOMAINS: &str = "com org net edu gov mil int io ai co dev app cloud xyz info biz me tv eu uk \
    de fr ch nl ru cn jp in br au ca us ly top site online tech example test invalid internal \
    local corp onion";
const COMMAND_NAMES: [&str; 4] = ["/command", "/cmd", "/script", "/shell"];

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The parts of `raw`, which is the value at `path`.
pub fn of(path: &str, raw: &[u8]) -> Vec<Part> {
    let plain = Plain::of(raw);
    let is_command = COMMAND_NAMES.iter().any(|name| path.contains(name));
    let mut parts = Finder::all(&plain.bytes, is_command);
    for encoded in base64::within(&plain.bytes, &words::of(&plain.bytes)) {
        if encoded.text.len() >= SHORTEST_DECODED {
            let placed = |part: Part| Part {
                range: encoded.digits_of(&part.range),
                disguise: Disguise::Base64,
                ..part
            };
            parts.extend(Finder::all(&encoded.text, false).into_iter().map(placed));
        }
    }
    parts.iter_mut().for_each(|part| part.range = plain.raw(&part.range));
    parts.sort_by_key(|part| (part.range.start, std::cmp::Reverse(part.range.end), part.kind));
    let mut seen = foldhash::HashSet::default();
    parts.retain(|part| seen.insert(part.text.to_lowercase()));
    parts
}

/// All of `raw` as one part, unless it is too long for that or has no words.
pub fn whole(raw: &[u8]) -> Option<Part> {
    let plain = Plain::of(Some(raw).filter(|raw| raw.len() <= LONGEST_PART)?);
    let text = String::from_utf8_lossy(plain.bytes.trim_ascii()).into_owned();
    let part = Part { kind: Passage, range: 0..raw.len(), text, disguise: Disguise::None };
    (1..=MOST_WORDS).contains(&words::of(&plain.bytes).len()).then_some(part)
}

/// Whether a number has too many digits to be a count, or to be shared by chance.
pub fn is_large(number: &str) -> bool {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
    match digits(fraction.trim_end_matches('0')) {
        0 => digits(whole) >= 4,
        places => digits(whole.trim_start_matches('0')) + places >= 3,
    }
}

struct Finder<'t> {
    text: &'t str,
    /// A long text is full of names, and its passages say more than they do.
    is_short: bool,
    parts: Vec<Part>,
}

impl<'t> Finder<'t> {
    fn all(bytes: &'t [u8], is_command: bool) -> Vec<Part> {
        let text = str::from_utf8(bytes).unwrap_or_default();
        let is_short = text.len() <= LONGEST_PART && words::of(bytes).len() <= MOST_WORDS;
        let mut finder = Finder { text, is_short, parts: Vec::new() };
        for placeholder in placeholders(text.as_bytes()) {
            finder.add(Secret, &text[placeholder.range]);
        }
        finder.value(text.trim());
        if text.trim().contains(|c: char| c.is_whitespace() || "\"'(,;|=".contains(c)) {
            finder.tokens();
            finder.tables();
            finder.amounts();
            if is_command {
                finder.commands();
            } else {
                finder.proper_names();
            }
        }
        finder.parts
    }

    fn range_of(&self, piece: &str) -> Range<usize> {
        let start = piece.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + piece.len()
    }

    /// `piece` is a slice of the text.
    fn add(&mut self, kind: PartKind, piece: &str) {
        if piece.len() <= LONGEST_PART && words::of(piece.as_bytes()).len() <= MOST_WORDS {
            let (range, disguise) = (self.range_of(piece), Disguise::None);
            self.parts.push(Part { kind, range, text: piece.into(), disguise });
        }
    }

    /// Adds it unless it is made of common words. Enough of those together are no longer common.
    fn add_if_telling(&mut self, kind: PartKind, piece: &str) {
        if piece.len() > LONGEST_PART {
            return;
        }
        let words = words::of(piece.as_bytes());
        let has_options = kind == Command && piece.contains(['-', '/']);
        let is_telling = match (telling(&words, piece.as_bytes()), words.len()) {
            (0, count) if piece.contains(' ') => count >= if has_options { 3 } else { 5 },
            (0, count) => count >= 2 && piece.len() >= 7 && piece.contains(char::is_alphabetic),
            (_, 1) if kind == Phrase && piece.contains(' ') => false,
            _ => piece.len() >= 4,
        };
        if is_telling {
            self.add(kind, piece);
        }
    }

    /// Something that stands by itself: the argument, a quotation or a URL's parameter.
    fn value(&mut self, value: &str) {
        static GROUPED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^[A-Z0-9]{2}[0-9]{2}( [A-Z0-9]{4}){2,7}( [A-Z0-9]{1,3})?$"));
        if !value.contains(char::is_whitespace) {
            self.token(value, true);
        } else if value.as_bytes().get(4) == Some(&b' ') && GROUPED.is_match(value) {
            self.add(Identifier, value);
        } else {
            self.add_if_telling(if is_date(value) { Date } else { Phrase }, value);
        }
    }

    fn tokens(&mut self) {
        let text = self.text;
        let is_divider = |c: char| c.is_whitespace() || "\"'`<>(){}|;“”‘’，。".contains(c);
        for token in text.split(is_divider) {
            let token = token.trim_end_matches(['.', ',', ':', '!', '?', '*', '\\']);
            let token = token.trim_start_matches(['*', '@']);
            if token.contains("://") || is_number(token) {
                self.token(token, false);
                continue;
            }
            let has_secret = placeholders(token.as_bytes()).next().is_some();
            let pieces = token.split(['=', ',', '[', ']', '&']);
            for piece in pieces.filter(|piece| !(has_secret && piece.starts_with("redacted:"))) {
                self.token(piece, false);
            }
        }
        if self.is_short {
            for quote in ['"', '\'', '`'] {
                let is_apostrophe = |(at, _)| text[..at].ends_with(char::is_alphabetic);
                if !text.match_indices(quote).next().is_some_and(is_apostrophe) {
                    text.split(quote).skip(1).step_by(2).for_each(|it| self.value(it.trim()));
                }
            }
        }
    }

    /// Text with no space in it. An ordinary word counts only if it `stands_alone`.
    fn token(&mut self, token: &str, stands_alone: bool) {
        if token.len() < 4 {
        } else if let Some(colon) = token.find("://") {
            let scheme = token[..colon].bytes().rev().take_while(u8::is_ascii_alphanumeric).count();
            self.url(&token[colon - scheme..], scheme + 3);
        } else if is_number(token) {
            let is_year = token.len() == 4 && (token.starts_with("19") || token.starts_with("20"));
            if is_large(token) && (stands_alone || !is_year) {
                let is_long = token.len() >= 9 && token.bytes().all(|byte| byte.is_ascii_digit());
                self.add(if is_long { Identifier } else { Number }, token);
            }
        } else if is_date(token) {
            self.add(Date, token);
        } else if let Some((user, rest)) = token.split_once('@')
            && let Some(host) = rest.split([':', '/']).next().filter(|host| is_dotted_name(host))
            && !user.contains('/')
        {
            let start = user.rfind(':').map_or(0, |colon| colon + 1);
            self.add(Address, &token[start..user.len() + 1 + host.len()]);
        } else if token.split(['/', ':']).next().is_some_and(is_host) {
            self.url(token, 0);
        } else if token.contains(['/', '\\']) {
            self.path(token, stands_alone);
        } else if is_identifier(token) {
            self.add(Identifier, token);
        } else if stands_alone || self.is_short && is_compound(token) {
            self.add_if_telling(Name, token);
        }
    }

    /// `scheme` is the length of what comes before the user and the host.
    fn url(&mut self, url: &str, scheme: usize) {
        let (place, parameters) =
            url[scheme..].split_once(['?', '#']).unwrap_or((&url[scheme..], ""));
        let (authority, path) = place.split_at(place.find('/').unwrap_or(place.len()));
        let host = authority.rsplit('@').next().and_then(|it| it.split(':').next()).unwrap_or("");
        if url != host {
            self.add(Url, url);
        }
        if path.len() > 1 {
            self.add_if_telling(if host.is_empty() { Path } else { Url }, place);
        }
        if is_dotted_name(host) {
            self.add(Host, host.strip_prefix("www.").filter(|it| it.contains('.')).unwrap_or(host));
        }
        for piece in path.split('/').chain(host.split('.')).filter(|piece| is_identifier(piece)) {
            self.add(Identifier, piece);
        }
        for (_, value) in parameters.split('&').filter_map(|pair| pair.split_once('=')) {
            match value {
                _ if value.contains("://") || value.contains('+') => {
                    self.add_if_telling(Phrase, value)
                }
                _ => self.value(value),
            }
        }
    }

    fn path(&mut self, path: &str, stands_alone: bool) {
        let path = path.strip_prefix("./").unwrap_or(path);
        let mut folders = path.trim_end_matches(['/', '\\']).rmatch_indices(['/', '\\']);
        let mut tail = || folders.next().map(|(at, _)| &path[at + 1..]);
        let (name, in_folder) = (tail().unwrap_or(path), tail());
        let is_rooted = path.starts_with(['/', '~', '.']) || path.get(1..3) == Some(":\\");
        // Prose has `and/or`, and code has `</p>` and `a/b`.
        let is_path = name.contains('.') || is_rooted && (self.is_short || in_folder.is_some());
        if !(is_path || stands_alone || self.is_short && in_folder.is_some())
            || path.starts_with("/dev/")
        {
            return;
        }
        self.add_if_telling(Path, path);
        if self.is_short && !name.contains('*') {
            in_folder.into_iter().for_each(|tail| self.add_if_telling(Path, tail));
            if is_compound(name) || is_identifier(name) {
                self.add_if_telling(Name, name);
            }
        }
    }

    fn tables(&mut self) {
        static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?i-u)(?:^|["';(])\s*(?:select|insert\s+into|update|delete\s+from|drop|alter|truncate|create\s+table|with|copy|grant)\s"#,
            )
        });
        static TABLE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?i-u)\b(?:from|into|join|update|truncate(?:\s+table)?|table|database)\s+(?:if\s+(?:not\s+)?exists\s+)?["`\[]?([a-z_][\w.]*\w)"#,
            )
        });
        let is_keyword = |word: &str| {
            ["from", "into", "table", "set", "truncate", "database"]
                .iter()
                .any(|keyword| word.eq_ignore_ascii_case(keyword))
        };
        let text = self.text;
        if text.split(|c: char| !c.is_ascii_alphabetic()).any(is_keyword)
            && let Some(statement) = STATEMENT.find(text)
        {
            for table in TABLE.captures_iter(&text[statement.start()..]).filter_map(|it| it.get(1))
            {
                self.add_if_telling(Table, table.as_str());
            }
        }
    }

    /// Each sum with its label, if it has one: small prices are evidence only by sign or by label.
    fn amounts(&mut self) {
        let text = self.text;
        for (at, sign) in text.match_indices(['$', '€', '£']) {
            let rest = &text[at + sign.len()..];
            let length =
                rest.bytes().take_while(|it| matches!(it, b'0'..=b'9' | b',' | b'.')).count();
            let number = rest[..length].trim_end_matches([',', '.']);
            // `$1` is a shell's.
            if number.len() > 1 && is_number(number) {
                let before = text[..at].strip_suffix(": ");
                let label = before.map(|it| it.trim_end_matches(char::is_alphabetic).len());
                let start = label.filter(|start| start + 2 < at).unwrap_or(at);
                self.add(Amount, &text[start..at + sign.len() + number.len()]);
            }
        }
    }

    fn commands(&mut self) {
        let text = self.text;
        // What follows `<<` is a document.
        let script = text.split("<<").next().unwrap_or(text);
        let commands = script.split(['\n', ';', '|']).flat_map(|line| line.split("&&"));
        for command in commands.map(|it| it.trim().trim_end_matches(" 2>&1")) {
            let program = command.split(' ').next().unwrap_or_default();
            if command.contains(' ') && !["cd", "head", "tail", "sleep", "wc"].contains(&program) {
                self.add_if_telling(Command, command);
            }
        }
    }

    /// Runs of capitalised words, such as `Riverside View Hotel`.
    fn proper_names(&mut self) {
        let (text, bytes) = (self.text, self.text.as_bytes());
        let is_capitalised = |word: &words::Word| {
            let mut letters = text[word.range()].chars();
            letters.next().is_some_and(char::is_uppercase)
                && letters.next().is_some_and(char::is_lowercase)
        };
        let words = words::of(bytes);
        let runs = words.chunk_by(|a, b| {
            is_capitalised(a) && is_capitalised(b) && &text[a.range().end..b.range().start] == " "
        });
        for run in runs {
            // A sentence's first word has its capital anyway.
            let run = &run[run.iter().take_while(|word| !is_telling(**word, bytes)).count()..];
            if telling(run, bytes) >= 2 {
                self.add(Name, &text[words::span(run)]);
            }
        }
    }
}

fn is_number(text: &str) -> bool {
    let text = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.split(',');
    groups.next().is_some_and(is_digits)
        && groups.all(|group| group.len() == 3 && is_digits(group))
        && is_digits(fraction)
}

fn is_date(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [b'1' | b'2', _, _, _, b'-', b'0' | b'1', _, b'-', b'0'..=b'3', _, ..]
    ) && text.bytes().all(|byte| byte.is_ascii_digit() || b"-:.+ TZ".contains(&byte))
}

fn is_dotted_name(text: &str) -> bool {
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == '-');
    text.contains('.') && text.split('.').all(is_label)
}

fn is_host(text: &str) -> bool {
    let has_domain = |(_, last)| DOMAINS.split(' ').any(|domain| domain == last);
    // Code has `self.app` and `logger.info`, so only the best-known domains need no third label.
    let is_plain = |(rest, last): (&str, &str)| {
        rest.contains(['.', '-'])
            || !["app", "info", "test", "local", "top", "in", "int"].contains(&last)
    };
    text.parse::<std::net::Ipv4Addr>().is_ok()
        || is_dotted_name(text)
            && text.rsplit_once('.').is_some_and(|split| has_domain(split) && is_plain(split))
}

/// Whether it has enough digits among its letters to be generated, as opposed to `sha256` or `utf-8`.
fn is_identifier(token: &str) -> bool {
    let bytes = token.as_bytes();
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    let turns = bytes.windows(2).filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit());
    let least = if token.contains(char::is_alphabetic) { 4 } else { 7 };
    bytes.len() >= 6
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_+=".contains(byte))
        && (digits >= least || digits >= 2 && turns.count() >= 3)
}

/// Whether it is a name of several words, such as `prod-db`, `notes.txt` or `getUser`. An option is not.
fn is_compound(token: &str) -> bool {
    let is_joint = |it: &[u8]| {
        it[0].is_ascii_alphanumeric() && b"_-.".contains(&it[1])
            || it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase()
    };
    !token.starts_with('-')
        && (token.starts_with('.') || token.as_bytes().windows(2).any(is_joint))
        && token.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c))
        && token.contains(char::is_alphabetic)
}
