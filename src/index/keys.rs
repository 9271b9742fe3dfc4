//! What records can be looked up by, and the numbers that stand for that in the index.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::format::record::Kind;
use crate::json::{Json, Object};

/// How many bytes past its label a prefix needs for the index to narrow it down, and to do so well.
const SHORT_PREFIX: usize = 7;
const LONG_PREFIX: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Run,
    Id,
    /// The hex digits of content that the record cites, withholds or claims.
    Content,
    Uri,
    ParentRun,
    /// The hex digits of the SHA-256 of a run's id, in an erasure record.
    ErasedRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lookup<'a> {
    Exact(Field, &'a str),
    Prefix(Field, &'a str),
    IdInRun { run: &'a str, id: &'a str },
}

impl Lookup<'_> {
    /// Whether the index can narrow it down. Otherwise every record has to be read.
    pub fn is_indexed(self) -> bool {
        self.key_and_bits().1 > 0
    }

    /// The keys of all the records that match, and of a few that do not.
    pub fn keys(self) -> RangeInclusive<u64> {
        let (key, bits) = self.key_and_bits();
        let free = u64::MAX.checked_shr(bits).unwrap_or(0);
        key & !free..=key | free
    }

    fn key_and_bits(self) -> (u64, u32) {
        match self {
            Self::IdInRun { run, id } => (key(Field::Id, id, run), 64),
            Self::Exact(field, text) => (key(field, text, ""), 48),
            Self::Prefix(field, text) => match &text.as_bytes()[label_length(text)..] {
                // These letters may be the start of a further word of the label.
                rest if rest.iter().all(u8::is_ascii_lowercase) => (0, 0),
                rest if rest.len() >= LONG_PREFIX => (key(field, text, ""), 30),
                rest if rest.len() >= SHORT_PREFIX => (key(field, text, ""), 22),
                _ => (0, 0),
            },
        }
    }
}

/// From the top: hashes of the text's short prefix (22 bits), its long one (8 bits), all of it
/// (18 bits), and the run (16 bits). So one sorted table serves prefixes, ids, and ids in a run.
pub fn key(field: Field, text: &str, run: &str) -> u64 {
    let top = |bytes: &[u8], bits: u32| xxh3_64_with_seed(bytes, field as u64) >> (64 - bits);
    let label = label_length(text);
    let prefix = |length: usize| &text.as_bytes()[..text.len().min(label + length)];
    top(prefix(SHORT_PREFIX), 22) << 42
        | top(prefix(LONG_PREFIX), 8) << 34
        | top(text.as_bytes(), 18) << 16
        | top(run.as_bytes(), 16)
}

/// The length of the leading words, such as `result-toolu_`, that all ids of a kind have. A UUID's
/// first group can be all letters, but is then longer than such words are.
fn label_length(text: &str) -> usize {
    let is_word = |word: &&[u8]| match word {
        [letters @ .., b'-' | b'_'] => {
            letters.iter().all(u8::is_ascii_lowercase)
                && (letters.len() < SHORT_PREFIX || !letters.iter().all(u8::is_ascii_hexdigit))
        }
        _ => false,
    };
    text.as_bytes()
        .split_inclusive(|byte| !byte.is_ascii_lowercase())
        .take_while(is_word)
        .map(<[u8]>::len)
        .sum()
}

/// Calls `found` with each text by which a record with these fields can be looked up.
pub fn names<'a>(fields: &'a Object, mut found: impl FnMut(Field, &'a str)) {
    let mut text =
        |field, value: &'a Json| value.as_id().into_iter().for_each(|text| found(field, text));
    for (name, value) in fields.iter() {
        match name {
            "run_id" => text(Field::Run, value),
            "id" => text(Field::Id, value),
            "uri" => text(Field::Uri, value),
            "sha256" => text(Field::Content, value),
            "parent_run_id" => text(Field::ParentRun, value),
            "refs" | "withheld" => {
                value.items().iter().for_each(|entry| text(Field::Content, &entry["sha256"]))
            }
            "context" => value["sources"].items().iter().for_each(|source| {
                text(Field::Uri, &source["uri"]);
                text(Field::Content, &source["sha256"]);
            }),
            "runs" if fields["kind"].as_str() == Some(Kind::Erasure.name()) => {
                value.items().iter().for_each(|run| text(Field::ErasedRun, run));
            }
            _ => {}
        }
    }
}

/// Tells the records that match any of several look-ups from those that only share their keys.
pub struct Query<'a> {
    /// The look-ups, by the run that they are confined to.
    pub(super) by_run: foldhash::HashMap<Option<&'a str>, Vec<Lookup<'a>>>,
    /// Most queries of an import find nothing, and never need this.
    exact: OnceLock<foldhash::HashSet<Lookup<'a>>>,
    /// The lengths of the prefixes that are looked up.
    lengths: std::collections::BTreeSet<usize>,
}

impl<'a> Query<'a> {
    pub fn new(lookups: &'a [Lookup<'a>]) -> Self {
        let length = |lookup: &Lookup<'a>| match *lookup {
            Lookup::Prefix(_, text) => Some(text.len()),
            _ => None,
        };
        let mut by_run = foldhash::HashMap::<_, Vec<_>>::default();
        for lookup in lookups {
            let run = if let Lookup::IdInRun { run, .. } = lookup { Some(*run) } else { None };
            by_run.entry(run).or_default().push(*lookup);
        }
        Self {
            by_run,
            exact: OnceLock::new(),
            lengths: lookups.iter().filter_map(length).collect(),
        }
    }

    pub fn matches(&self, fields: &Object) -> bool {
        let (run, mut matched) = (fields["run_id"].as_str().unwrap_or_default(), false);
        let exact = self.exact.get_or_init(|| self.by_run.values().flatten().copied().collect());
        names(fields, |field, text| {
            matched |= exact.contains(&Lookup::Exact(field, text))
                || (field == Field::Id && exact.contains(&Lookup::IdInRun { run, id: text }))
                || self
                    .lengths
                    .range(..=text.len())
                    .filter_map(|length| text.get(..*length))
                    .any(|prefix| exact.contains(&Lookup::Prefix(field, prefix)));
        });
        matched
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_prefix_finds_its_id_and_one_past_the_label_finds_few_others() {
        let ids = [
            "result-toolu_vrtx_01Xk3vQ9aB7cD2eF",
            "abcdefab-9abc-4def-8123",
            "chatcmpl-é9a8b7c6d5",
            "plain-words-only",
        ];
        for (id, end) in ids.iter().flat_map(|id| id.char_indices().map(move |(end, _)| (id, end)))
        {
            assert!(
                Lookup::Prefix(Field::Id, &id[..end]).keys().contains(&key(Field::Id, id, "run")),
                "{}",
                &id[..end]
            );
        }
        let other = key(Field::Id, "result-toolu_vrtx_01Xk3vZ9aB7cD2eF", "run");
        assert!(!Lookup::Prefix(Field::Id, "result-toolu_vrtx_01Xk3vQ").keys().contains(&other));
        assert!(Lookup::Prefix(Field::Id, "abcdefab-").is_indexed());
    }
}
