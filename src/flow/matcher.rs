//! Looks for the parts and passages of many arguments in one pass over a text.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::needle::Needle;
use super::passages::{Passages, SEED_WORDS};
use super::plain::Plain;
use super::words::{self, Word};
use super::{Argument, Disguise, Match, Part, PartKind, base64, secrets, traced};
use crate::fingerprint::FingerprintKey;
use crate::redact::placeholders;

/// A part is reported at no more places in one text than this: the first ones.
pub const MOST_REPEATS: usize = 16;
/// A long text is searched in pieces, which overlap by more than the longest part when escaped.
const PIECE: usize = 1 << 20;
const OVERLAP: usize = 1 << 14;
/// How deep base64 within base64 is followed.
const MOST_LAYERS: usize = 2;
/// In a longer argument, not every word is tried as a secret.
const SHORT_TEXT: usize = 2048;
const VOCABULARY_BITS: usize = 1 << 18;
const REMEMBERED_WORDS: usize = 1 << 16;

/// Takes time in proportion to the text and the matches, however many arguments there are.
pub struct Matcher {
    needles: Vec<(Needle, Vec<Holder>)>,
    by_hash: HashMap<u64, Vec<usize>>,
    /// For each word that begins a needle, a bit for the length of each that it begins.
    lengths: HashMap<u64, u64>,
    /// A bit for each word of any argument. Most words of a text need no other look.
    vocabulary: Vec<u64>,
    passages: Passages,
    /// For each source of passages, its argument and where each of its words is in that.
    sources: Vec<(usize, Vec<Range<u32>>, Disguise)>,
    secrets: Option<Secrets>,
}

/// A part of an argument that a needle stands for.
#[derive(Clone)]
struct Holder {
    argument: usize,
    kind: PartKind,
    part: Range<usize>,
    disguise: Disguise,
}

struct Secrets {
    key: FingerprintKey,
    /// The arguments' placeholders, by the word that each is.
    redacted: HashMap<u64, Vec<Holder>>,
    /// What the arguments have in the clear, by the word that its placeholder would be.
    clear: HashMap<u64, Vec<Holder>>,
    /// Hashes of candidates that turned out not to be among `redacted`.
    innocent: OnceLock<Vec<AtomicU64>>,
}

impl Matcher {
    /// With the `key` that made the store's fingerprints, a redacted secret also matches itself in
    /// the clear. Without it, it matches only its placeholder.
    pub fn new<'a>(
        arguments: impl IntoIterator<Item = &'a Argument>,
        key: Option<&FingerprintKey>,
    ) -> Self {
        let mut matcher = Self {
            needles: Vec::new(),
            by_hash: HashMap::default(),
            lengths: HashMap::default(),
            vocabulary: vec![0; VOCABULARY_BITS / 64],
            passages: Passages::default(),
            sources: Vec::new(),
            secrets: key.map(Secrets::new),
        };
        let mut needles = HashMap::<Needle, Vec<Holder>>::default();
        for (position, argument) in arguments.into_iter().enumerate() {
            let plain = Plain::of(traced(&argument.text));
            let words = words::of(&plain.bytes);
            matcher.add_text(position, &plain.bytes, &words, Disguise::None, |it| plain.raw(it));
            for encoded in base64::within(&plain.bytes, &words) {
                let place = |range: &Range<usize>| plain.raw(&encoded.digits_of(range));
                let words = words::of(&encoded.text);
                matcher.add_text(position, &encoded.text, &words, Disguise::Base64, place);
            }
            for part in &argument.parts {
                let Part { kind, disguise, .. } = *part;
                let holder =
                    Holder { argument: position, kind, part: part.range.clone(), disguise };
                for needle in Needle::all_for(part.kind, &part.text) {
                    if let (PartKind::Secret, Some(secrets)) = (part.kind, &mut matcher.secrets) {
                        secrets.redacted.entry(needle.first_word).or_default().push(holder.clone());
                    }
                    needles.entry(needle).or_default().push(holder.clone());
                }
            }
        }
        for (needle, holders) in needles {
            matcher.learn(needle.first_word);
            *matcher.lengths.entry(needle.first_word).or_default() |= 1 << needle.length.min(63);
            matcher.by_hash.entry(needle.hash).or_default().push(matcher.needles.len());
            matcher.needles.push((needle, holders));
        }
        matcher
    }

    /// `place` says where bytes of `text` are in the argument.
    fn add_text(
        &mut self,
        argument: usize,
        text: &[u8],
        words: &[Word],
        disguise: Disguise,
        place: impl Fn(&Range<usize>) -> Range<usize>,
    ) {
        if words.len() >= SEED_WORDS {
            words.iter().for_each(|word| self.learn(word.hash));
            self.passages.add(text, words);
            let places = words.iter().map(|word| place(&word.range()));
            let places = places.map(|range| range.start as u32..range.end as u32);
            self.sources.push((argument, places.collect(), disguise));
        }
        let Some(secrets) = &mut self.secrets else { return };
        let mut seen = foldhash::HashSet::default();
        secrets::candidates(text, |range| {
            let candidate = &text[range.clone()];
            if (text.len() <= SHORT_TEXT || secrets::looks_generated(candidate))
                && seen.insert(candidate)
            {
                let (kind, disguise) = (PartKind::Secret, Disguise::Fingerprint);
                let holder = Holder { argument, kind, part: place(&range), disguise };
                secrets.clear.entry(secrets.word_for(&text[range])).or_default().push(holder);
            }
        });
    }

    fn learn(&mut self, word: u64) {
        self.vocabulary[word as usize % VOCABULARY_BITS / 64] |= 1 << (word % 64);
    }

    fn knows(&self, word: u64) -> bool {
        self.vocabulary[word as usize % VOCABULARY_BITS / 64] >> (word % 64) & 1 == 1
    }

    /// Every match in `text`, by argument, then by part (outer ones first), then by place. A part and
    /// the parts within it each have their own matches.
    pub fn find(&self, text: &[u8]) -> Vec<Match> {
        let in_piece = |start: usize| {
            let piece = &text[start..text.len().min(start + PIECE + OVERLAP)];
            let is_last = start + piece.len() == text.len();
            let mut found = self.in_layer(piece, MOST_LAYERS);
            // A word at a cut may be half of one. The neighbour has all of what is dropped here.
            found.retain(|it| {
                it.kind == PartKind::Passage
                    || (start == 0 || it.range.start > 1)
                        && (is_last || it.range.start <= PIECE + 1)
            });
            found.iter_mut().for_each(|it| it.range = start + it.range.start..start + it.range.end);
            found
        };
        let mut found = match text.len().saturating_sub(OVERLAP).div_ceil(PIECE) {
            0 | 1 => in_piece(0),
            pieces => {
                (0..pieces).into_par_iter().flat_map_iter(|it| in_piece(it * PIECE)).collect()
            }
        };
        found.sort_unstable_by_key(|it| {
            let (part, place) = (&it.part, &it.range);
            (it.argument, part.start, !part.end, it.kind, place.start, !place.end, it.disguise)
        });
        let mut repeats = 0;
        found.dedup_by(|next, kept| {
            let is_same = (next.argument, &next.part) == (kept.argument, &kept.part);
            let is_redundant =
                is_same && (next.kind != kept.kind || next.range.start < kept.range.end);
            repeats = if is_same { repeats + usize::from(!is_redundant) } else { 0 };
            is_redundant || repeats >= MOST_REPEATS
        });
        found
    }

    fn in_layer(&self, raw: &[u8], layers: usize) -> Vec<Match> {
        let plain = Plain::of(raw);
        let (text, words) = (&*plain.bytes, words::of(&plain.bytes));
        let mut found = self.among_words(text, &words);
        for encoded in if layers > 0 { base64::within(text, &words) } else { Vec::new() } {
            found.extend(self.in_layer(&encoded.text, layers - 1).into_iter().map(|it| Match {
                range: encoded.digits_of(&it.range),
                disguise: it.disguise.max(Disguise::Base64),
                ..it
            }));
        }
        self.secrets.iter().for_each(|secrets| secrets.find(text, &mut found));
        if plain.had_escapes() {
            for found in &mut found {
                let range = plain.raw(&found.range);
                if range.len() != found.range.len() {
                    found.disguise = found.disguise.max(Disguise::Escapes);
                }
                found.range = range;
            }
            // What looks like an escape may be a secret's own characters.
            self.secrets.iter().for_each(|secrets| secrets.find(raw, &mut found));
        }
        found
    }

    fn among_words(&self, text: &[u8], words: &[Word]) -> Vec<Match> {
        let (mut found, mut repeats) = (Vec::new(), HashMap::<usize, usize>::default());
        let (mut seeds, mut known) = (Vec::new(), 0);
        for (at, word) in words.iter().enumerate() {
            if !self.knows(word.hash) {
                known = 0;
                continue;
            }
            known += 1;
            if known >= SEED_WORDS {
                seeds.push(at + 1 - SEED_WORDS);
            }
            let Some(lengths) = self.lengths.get(&word.hash) else { continue };
            let mut hash = 0;
            for (length, last) in (1..=lengths.ilog2() as usize).zip(&words[at..]) {
                hash = words::chain(hash, last);
                let needles = (lengths >> length & 1 == 1).then(|| self.by_hash.get(&hash));
                for &position in needles.flatten().into_iter().flatten() {
                    let (needle, holders) = &self.needles[position];
                    let repeats = repeats.entry(position).or_default();
                    if *repeats < MOST_REPEATS
                        && let Some(range) = needle.fit(text, &words[at..at + length])
                    {
                        *repeats += 1;
                        found.extend(holders.iter().map(|holder| holder.at(range.clone())));
                    }
                }
            }
        }
        found.extend(self.passages.find(text, words, &seeds).into_iter().map(|shared| {
            let (argument, places, disguise) = &self.sources[shared.source];
            let places = &places[shared.in_source];
            Match {
                argument: *argument,
                kind: PartKind::Passage,
                part: places[0].start as usize..places[places.len() - 1].end as usize,
                range: words::span(&words[shared.in_text]),
                disguise: *disguise,
            }
        }));
        found
    }
}

impl Holder {
    fn at(&self, range: Range<usize>) -> Match {
        let Self { argument, kind, part, disguise } = self.clone();
        Match { argument, kind, part, range, disguise }
    }
}

impl Secrets {
    fn new(key: &FingerprintKey) -> Self {
        Self {
            key: key.clone(),
            redacted: HashMap::default(),
            clear: HashMap::default(),
            innocent: OnceLock::new(),
        }
    }

    fn word_for(&self, secret: &[u8]) -> u64 {
        words::secret_hash(&self.key.fingerprint(secret).to_string())
    }

    fn find(&self, text: &[u8], found: &mut Vec<Match>) {
        let mut repeats = HashMap::<u64, usize>::default();
        let mut report = |word: u64, holders: &[Holder], range: Range<usize>| {
            if *repeats.entry(word).and_modify(|count| *count += 1).or_default() < 4 * MOST_REPEATS
            {
                let matches = holders.iter().map(|holder| holder.at(range.clone()));
                found.extend(matches.map(|it| Match { disguise: Disguise::Fingerprint, ..it }));
            }
        };
        for placeholder in placeholders(text) {
            let word = words::secret_hash(placeholder.fingerprint);
            if let Some(holders) = self.clear.get(&word) {
                report(word, holders, placeholder.range);
            }
        }
        if self.redacted.is_empty() {
            return;
        }
        let innocent = self
            .innocent
            .get_or_init(|| (0..REMEMBERED_WORDS).map(|_| AtomicU64::new(0)).collect());
        secrets::candidates(text, |range| {
            let hash = xxh3_64(&text[range.clone()]);
            let innocent = &innocent[hash as usize % REMEMBERED_WORDS];
            if innocent.load(Relaxed) != hash {
                let word = self.word_for(&text[range.clone()]);
                match self.redacted.get(&word) {
                    Some(holders) => report(word, holders, range),
                    None => innocent.store(hash, Relaxed),
                }
            }
        });
    }
}
