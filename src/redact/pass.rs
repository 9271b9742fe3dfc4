//! Walks a value and rewrites its strings, keys and numbers.

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::names::{self, Holds, Label, PAIR_NAMES, Place};
use super::scan::{Evidence, Scan, Secret};
use super::text::{byte, ends_at_boundary, is_alphanumeric, listed};
use super::values::{self, is_mixed};
use super::{Redactor, clean, hashes, personal};
use crate::format::hash::Hash;
use crate::json::{Json, Object, Text};

/// One pass finds secrets and the next their repeats. More are needed only where a replacement
/// uncovers another secret.
const MOST_PASSES: usize = 6;
/// No text this short holds a secret, unless a name says so.
const SHORTEST_TEXT: usize = 6;
/// Searching for longer values could take more than linear time.
const LONGEST_REPEAT: usize = 2048;

/// Members that place an event in its run. Logged text must not be able to hide an event by
/// calling one of these values a password.
const IDENTITY: &str = "kind id run_id parent_run_id decision_id source_type timestamp";
/// Members that hold the secret when its name is on the object around them.
const WRAPPERS: &str =
    "value values stringValue intValue arrayValue data text plain old new current hash";

/// A value to replace wherever it recurs.
struct Known {
    spelling: Vec<u8>,
    kind: &'static str,
    secret: Vec<u8>,
}

pub struct Pass<'a> {
    redactor: &'a Redactor,
    replaced: usize,
    known: Vec<Known>,
    /// Finds the values that earlier passes added to `known`.
    repeats: Option<AhoCorasick>,
    /// The hashes of secrets, and of the strings that held them.
    guessable: foldhash::HashSet<Hash>,
    in_identity: bool,
}

impl<'a> Pass<'a> {
    /// Repeats `walk` until it replaces nothing, and returns the number of replacements.
    pub fn repeat(redactor: &'a Redactor, mut walk: impl FnMut(&mut Self)) -> usize {
        let mut pass = Self {
            redactor,
            replaced: 0,
            known: Vec::new(),
            repeats: None,
            guessable: Default::default(),
            in_identity: false,
        };
        for _ in 0..MOST_PASSES {
            let before = pass.replaced;
            walk(&mut pass);
            if pass.replaced == before {
                break;
            }
            pass.known.sort_by(|a, b| a.spelling.cmp(&b.spelling));
            pass.known.dedup_by(|a, b| a.spelling == b.spelling);
            pass.repeats = AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .match_kind(MatchKind::LeftmostLongest)
                .build(pass.known.iter().map(|known| &known.spelling))
                .ok();
        }
        pass.replaced
    }

    pub fn event(&mut self, event: &mut Object) {
        self.object(event, None, true);
    }

    pub fn value(&mut self, value: &mut Json, field: &str, label: Option<Label>) {
        match value {
            Json::String(text) => {
                if let Some(redacted) = self.string(text, field, label) {
                    *text = redacted;
                }
            }
            Json::Number(digits) if label.is_some() || digits.len() >= 13 => {
                // A lone digit is a count or a switch.
                let label = label.filter(|_| digits.len() > 1);
                if let Some(redacted) = self.string(digits, field, label) {
                    *value = Json::String(redacted);
                }
            }
            Json::Array(items) => self.array(items, field, label),
            Json::Object(object) => {
                let is_table = field.ends_with(['s', 'S']);
                self.object(object, label.map(|label| (label, is_table)), false);
            }
            _ => {}
        }
    }

    fn array(&mut self, items: &mut [Json], field: &str, label: Option<Label>) {
        let is_pair = items.len() == 2 && !listed("required enum", field.as_bytes());
        let mut from_previous = None;
        for item in items {
            // An option in a command's arguments, or a header as `[name, value]`.
            let for_next = item.as_str().and_then(|name| match name.as_bytes() {
                option @ [b'-', b'-', ..] => name_label(option),
                name if is_pair => name_label(name).map(Label::doubted),
                _ => None,
            });
            let is_name = item.as_str().is_some_and(|text| {
                text.starts_with("--") || for_next.is_some() && !is_mixed(text.as_bytes())
            });
            self.value(item, field, from_previous.filter(|_| !is_name).or(label));
            from_previous = for_next;
        }
    }

    /// `outer` is the label on the object itself, and whether its name is a plural.
    fn object(&mut self, object: &mut Object, outer: Option<(Label, bool)>, is_event: bool) {
        let has_pair = object.iter().any(|(key, _)| names::is_pair_value(key.as_bytes()));
        let of_pair = has_pair
            .then(|| PAIR_NAMES.iter().find_map(|key| name_label(object[key].as_str()?.as_bytes())))
            .flatten();
        let mut renamed = Vec::new();
        for (position, (key, value)) in object.iter_mut().enumerate() {
            let name = key.as_bytes();
            let label = names::label(name, Place::Elsewhere)
                .or(of_pair.filter(|_| names::is_pair_value(name)))
                .or_else(|| inherited(outer?, name, value));
            self.in_identity = is_event && self.repeats.is_some() && listed(IDENTITY, name);
            self.value(value, key, label);
            self.in_identity = false;
            let is_plain = name.len() < 24 && name.iter().all(|b| matches!(b, b'a'..=b'z' | b'_'));
            if !is_plain && let Some(redacted) = self.string(key, "", None) {
                renamed.push((position, redacted));
            }
        }
        if !renamed.is_empty() {
            let mut members: Vec<_> = std::mem::take(object).into_iter().collect();
            renamed.into_iter().for_each(|(position, key)| members[position].0 = key);
            *object = members.into();
        }
    }

    fn string(&mut self, text: &str, field: &str, label: Option<Label>) -> Option<Text> {
        self.text(text.as_bytes(), field, label).map(|bytes| Text::from_utf8_lossy(&bytes))
    }

    /// The text with its secrets replaced, if it has any.
    pub fn text(&mut self, text: &[u8], field: &str, label: Option<Label>) -> Option<Vec<u8>> {
        if text.len() < SHORTEST_TEXT && label.is_none() {
            return None;
        }
        let mut scan = Scan::new(text, field);
        if let Some(label) = label {
            let label = values::in_member(label, field, text);
            values::find(label, text, 0..text.len(), &mut scan.found);
        }
        clean::apply_rules_unless_clean(&mut scan);
        if self.repeats.is_some() {
            self.find_repeats(&mut scan);
            hashes::find(&self.guessable, &mut scan);
        }
        if self.redactor.masking.personal_data {
            personal::find(&mut scan);
        }
        if scan.found.is_empty() {
            return None;
        }
        self.rewrite(text, &scan.settle())
    }

    fn find_repeats(&self, scan: &mut Scan) {
        let text = scan.text;
        for found in self.repeats.iter().flat_map(|repeats| repeats.find_iter(text)) {
            let Known { kind, secret, .. } = &self.known[found.pattern()];
            let in_word = !ends_at_boundary(&text[..found.start()])
                || is_alphanumeric(byte(text, found.end()));
            if in_word && found.len() < 12 || self.in_identity {
                continue;
            }
            let repeat = Secret::new(found.range(), kind, Evidence::Match);
            scan.found.push(Secret { decoded: Some(secret.clone()), ..repeat });
        }
    }

    fn rewrite(&mut self, text: &[u8], secrets: &[Secret]) -> Option<Vec<u8>> {
        let (mut redacted, mut copied) = (Vec::with_capacity(text.len() + 64), 0);
        for Secret { range, kind, evidence, decoded } in secrets {
            let spelling = &text[range.clone()];
            let secret = decoded.as_deref().unwrap_or(spelling);
            redacted.extend(&text[copied..range.start]);
            redacted.extend(self.redactor.placeholder(kind, secret).as_bytes());
            copied = range.end;
            if *evidence == Evidence::Label {
                self.learn(spelling, kind, secret);
                self.learn(secret, kind, secret);
                self.guessable.insert(Hash::of(secret));
            }
        }
        self.replaced += secrets.len();
        (!secrets.is_empty()).then(|| {
            self.guessable.insert(Hash::of(text));
            redacted.extend(&text[copied..]);
            redacted
        })
    }

    fn learn(&mut self, spelling: &[u8], kind: &'static str, secret: &[u8]) {
        // Shorter values turn up as ordinary words and numbers.
        let least = if is_mixed(spelling) { 6 } else { 9 };
        if (least..=LONGEST_REPEAT).contains(&spelling.len()) {
            self.known.push(Known { spelling: spelling.into(), kind, secret: secret.into() });
        }
    }
}

/// The label of a string that is used as a name.
fn name_label(name: &[u8]) -> Option<Label> {
    let is_name = || name.len() <= 96 && !name.iter().any(|b| b"=: \n".contains(b));
    names::label(name, Place::Elsewhere).filter(|_| is_name())
}

/// The label that a member takes from the name of the object around it. The members of a schema
/// take none, and those of a table such as `secrets` count if they look like secrets.
fn inherited((outer, is_table): (Label, bool), key: &[u8], value: &Json) -> Option<Label> {
    const DESCRIPTIONS: &str = "id name type kind url uri arn path file ref description title \
        format pattern version at expires domain user username email region scope provider method";
    if listed(WRAPPERS, key) {
        return Some(outer);
    }
    let is_entry = is_table && value.as_str().is_some();
    (is_entry && !listed(DESCRIPTIONS, names::last_word(key).1))
        .then(|| outer.holding(Holds::Maybe))
}
