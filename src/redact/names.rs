//! What the name of a field, variable, header or option says about its value.

use super::text::{RuleIndex, contains_ignoring_case, is_alphanumeric, listed, split_tail};
use Ending::*;
use Holds::*;

#[derive(Clone, Copy)]
pub struct Label {
    pub kind: &'static str,
    pub holds: Holds,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// A secret, whatever it looks like.
    Secret,
    /// A secret if it looks like one: a `token` can also be a word or a coin.
    Maybe,
    /// A secret only if it is long and random.
    Random,
    /// A few digits.
    Code,
    /// A wallet's list of words. A `mnemonic` can also name an instruction.
    Words,
    /// A scheme such as `Bearer`, then the secret.
    Authorization,
    Cookies,
}

impl Label {
    pub const PASSWORD: Label = Label { kind: "password", holds: Secret };

    pub fn holding(self, holds: Holds) -> Self {
        Self { holds, ..self }
    }

    /// The label for a place where a name is poor evidence.
    pub fn doubted(self) -> Self {
        if self.holds == Secret { self.holding(Maybe) } else { self }
    }
}

#[derive(Clone, Copy)]
enum Ending {
    /// Counts even when run together with what precedes it, as in `PGPASSWORD`.
    Suffix(&'static str, Holds),
    /// Counts only as a word of its own: `db_pass`, but not `bypass`.
    Word(&'static str, Holds),
    /// Says nothing itself: `password_confirmation` is read as `password`.
    Qualifier,
}

/// How names end, ignoring case and separators. The first rule that matches wins.
const ENDINGS: &[(&str, Ending)] = &[
    ("password", Suffix("password", Secret)),
    ("passwords", Suffix("password", Secret)),
    ("passwordhash", Suffix("password", Maybe)),
    ("passwd", Suffix("password", Secret)),
    ("passphrase", Suffix("password", Secret)),
    ("passcode", Suffix("password", Secret)),
    ("pwd", Suffix("password", Secret)),
    ("dbpass", Suffix("password", Secret)),
    ("sshpass", Suffix("password", Secret)),
    ("requirepass", Suffix("password", Secret)),
    ("pass", Word("password", Maybe)),
    ("pin", Word("password", Code)),
    ("cvv", Word("card-code", Code)),
    ("cvc", Word("card-code", Code)),
    ("secret", Suffix("secret", Secret)),
    ("secrets", Suffix("secret", Maybe)),
    ("secretkey", Suffix("secret", Secret)),
    ("secretkeybase", Suffix("secret", Secret)),
    ("secretaccesskey", Suffix("aws-secret-key", Secret)),
    ("seedphrase", Suffix("secret", Secret)),
    ("recoveryphrase", Suffix("secret", Secret)),
    ("mnemonicphrase", Suffix("secret", Words)),
    ("mnemonic", Suffix("secret", Words)),
    ("credential", Suffix("secret", Maybe)),
    ("credentials", Suffix("secret", Maybe)),
    ("privatekey", Suffix("private-key", Secret)),
    ("clientkeydata", Suffix("private-key", Secret)),
    ("signingkey", Suffix("secret", Maybe)),
    ("encryptionkey", Suffix("secret", Maybe)),
    ("masterkey", Suffix("secret", Maybe)),
    ("sharedkey", Suffix("secret", Maybe)),
    ("apikey", Suffix("api-key", Secret)),
    ("apikeys", Suffix("api-key", Maybe)),
    ("accesskey", Suffix("api-key", Maybe)),
    ("accountkey", Suffix("api-key", Random)),
    ("appkey", Suffix("api-key", Maybe)),
    ("authkey", Suffix("api-key", Maybe)),
    ("licensekey", Suffix("api-key", Maybe)),
    ("subscriptionkey", Suffix("api-key", Maybe)),
    ("key", Word("api-key", Random)),
    ("accesstoken", Suffix("token", Secret)),
    ("apitoken", Suffix("token", Secret)),
    ("authtoken", Suffix("token", Secret)),
    ("bearertoken", Suffix("token", Secret)),
    ("privatetoken", Suffix("token", Secret)),
    ("refreshtoken", Suffix("token", Secret)),
    ("secrettoken", Suffix("token", Secret)),
    ("sessiontoken", Suffix("token", Secret)),
    ("token", Suffix("token", Maybe)),
    ("bearer", Word("token", Maybe)),
    ("jwt", Word("token", Maybe)),
    ("amzsignature", Suffix("signature", Random)),
    ("googsignature", Suffix("signature", Random)),
    ("sig", Word("signature", Random)),
    ("authorization", Suffix("authorization", Authorization)),
    ("auth", Word("authorization", Authorization)),
    ("cookie", Suffix("cookie", Cookies)),
    ("cookies", Suffix("cookie", Cookies)),
    ("value", Qualifier),
    ("string", Qualifier),
    ("header", Qualifier),
    ("confirm", Qualifier),
    ("confirmation", Qualifier),
    ("plain", Qualifier),
    ("old", Qualifier),
    ("new", Qualifier),
    ("prod", Qualifier),
    ("production", Qualifier),
    ("staging", Qualifier),
    ("dev", Qualifier),
];

/// Words that make a `token` a position or an id.
const OTHER_TOKENS: &str = "page next prev previous continuation pagination paging cursor sync \
    delta resume progress cancel cancellation idempotency request change start end stop first \
    last max min eos bos pad unk sep cls mask";
const OTHER_KEYS: &str = "public pub publishable cache idempotency partition primary sort object \
    gpg host site verifier agentaudit";
const OTHER_NUMBERS: &str = "id ids at ts time timestamp epoch nano nanos ns us ms micros seed \
    size bytes offset inode ino nonce seq hash account iban imei isbn ean gtin barcode order \
    tracking invoice";

static INDEX: RuleIndex = {
    let (mut index, mut rule) = (RuleIndex::EMPTY, 0);
    while rule < ENDINGS.len() {
        index.add(rule, *ENDINGS[rule].0.as_bytes().last_chunk().unwrap());
        rule += 1;
    }
    index
};

/// Where a name stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Query,
    Elsewhere,
}

#[inline]
pub fn label(name: &[u8], place: Place) -> Option<Label> {
    let name = split_tail(name, 4, |b| !b.is_ascii_alphabetic()).0;
    let mut rules = INDEX.rules(name.last_chunk()?.map(|b| b | 0x20));
    rules.find_map(|rule| apply(rule, name, place))?
}

/// `None` if the rule does not match, and `Some(None)` if it shows the name to be harmless.
fn apply(rule: usize, name: &[u8], place: Place) -> Option<Option<Label>> {
    const LONGEST_NAME: usize = 96;
    let (ending, meaning) = ENDINGS[rule];
    let name = &name[name.len().saturating_sub(LONGEST_NAME)..];
    let stem = ending.bytes().rev().try_fold(name, |rest, letter| {
        let (last, rest) = split_tail(rest, 2, |b| !is_alphanumeric(b)).0.split_last()?;
        last.eq_ignore_ascii_case(&letter).then_some(rest)
    })?;
    let own_word = || last_word(name).1.len() == ending.len();
    let (kind, holds) = match meaning {
        Suffix(kind, holds) => (kind, holds),
        Word(kind, holds) if own_word() => (kind, holds),
        Qualifier if own_word() => return Some(label(stem, place)),
        _ => return None,
    };
    let previous = last_word(stem).1;
    let is_variable = || !stem.is_empty() && !name.iter().any(u8::is_ascii_lowercase);
    let harmless = match ending {
        "token" => listed(OTHER_TOKENS, previous),
        "pwd" => name == b"PWD" || name == b"OLDPWD",
        "key" | "sig" if place == Place::Query => !stem.is_empty(),
        "key" => !is_variable() || listed(OTHER_KEYS, previous),
        "sig" => true,
        _ => false,
    };
    let is_flag = listed("is has show hide use require requires needs", previous);
    let label = Label { kind, holds };
    Some((!harmless).then(|| if is_flag { label.doubted() } else { label }))
}

/// Splits off the last word of a name in snake, kebab or camel case.
pub fn last_word(name: &[u8]) -> (&[u8], &[u8]) {
    let name = split_tail(name, 4, |b| !is_alphanumeric(b)).0;
    let (rest, lower) = split_tail(name, 32, |b| b.is_ascii_lowercase() || b.is_ascii_digit());
    let capitals = if lower.iter().any(u8::is_ascii_lowercase) { 1 } else { 32 };
    name.split_at(split_tail(rest, capitals, |b| b.is_ascii_uppercase()).0.len())
}

/// Whether a number under this name is an id, a time or an account, even if it passes for a card.
pub fn is_other_number(name: &[u8]) -> bool {
    let (stem, word) = last_word(name);
    let word = if listed("number no", word) { last_word(stem).1 } else { word };
    listed(OTHER_NUMBERS, word) && !contains_ignoring_case(name, "card")
}

/// Whether this member holds the value in a pair such as `{"name": …, "value": …}`.
pub fn is_pair_value(key: &[u8]) -> bool {
    matches!(key, b"value" | b"Value" | b"values" | b"ParameterValue")
}

pub const PAIR_NAMES: [&str; 7] = ["name", "key", "Name", "Key", "header", "field", "ParameterKey"];
