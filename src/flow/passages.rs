//! Finds the runs of words that a text shares with any of many others.

use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::common::telling;
use super::plain::Plain;
use super::words::{self, Word};

/// Runs are found by their first this many words, so none is shorter.
pub const SEED_WORDS: usize = 5;
/// A run needs this many words that are not common, unless it is long.
const TELLING_WORDS: usize = 3;
const LONG_RUN: usize = 10;
const FEWEST_BYTES: usize = 24;
const FEWEST_BREAKS: usize = 3;
/// A seed that a text repeats is followed up no more often than this, to keep the time linear.
const MOST_TRIES: u8 = 4;

#[derive(Default)]
pub struct Passages {
    sources: Vec<Vec<u64>>,
    /// The sources that have a seed, each with the first word at which it does.
    seeds: HashMap<u64, SmallVec<[(u32, u32); 1]>>,
}

/// Positions of words in one source and in the text.
pub struct Shared {
    pub source: usize,
    pub in_source: Range<usize>,
    pub in_text: Range<usize>,
}

impl Passages {
    /// Sources are numbered in the order of adding.
    pub fn add(&mut self, text: &[u8], words: &[Word]) {
        let source = self.sources.len() as u32;
        for (at, seed) in
            words.windows(SEED_WORDS).enumerate().filter(|(_, seed)| is_seed(seed, text))
        {
            let holders = self.seeds.entry(words::hash_of(seed)).or_default();
            if holders.last().is_none_or(|(last, _)| *last != source) {
                holders.push((source, at as u32));
            }
        }
        self.sources.push(words.iter().map(|word| word.hash).collect());
    }

    /// `starts` are the words of `text` at which a run could begin, in order.
    pub fn find(&self, text: &[u8], words: &[Word], starts: &[usize]) -> Vec<Shared> {
        let (mut tries, mut reached) = (HashMap::<u64, u8>::default(), HashMap::default());
        let mut found = Vec::new();
        for &start in starts {
            let seed = words::hash_of(&words[start..start + SEED_WORDS]);
            let Some(holders) = self.seeds.get(&seed) else { continue };
            let tried = tries.entry(seed).or_default();
            if *tried == MOST_TRIES {
                continue;
            }
            *tried += 1;
            for &(source, at) in holders {
                let (source, at) = (source as usize, at as usize);
                let end: &mut usize = reached.entry(source).or_default();
                if start + SEED_WORDS <= *end {
                    continue;
                }
                let pairs = self.sources[source][at..].iter().zip(&words[start..]);
                let length = pairs.take_while(|(own, word)| **own == word.hash).count();
                let pairs =
                    self.sources[source][..at].iter().rev().zip(words[..start].iter().rev());
                let back = pairs.take_while(|(own, word)| **own == word.hash).count();
                *end = start + length;
                if is_evidence(&words[start - back..*end], text) {
                    let (in_source, in_text) = (at - back..at + length, start - back..*end);
                    found.push(Shared { source, in_source, in_text });
                }
            }
        }
        found
    }
}

/// The words of one path or name are no passage: they are looked for as a part, which is stricter.
fn is_seed(seed: &[Word], text: &[u8]) -> bool {
    let is_break = |pair: &&[Word]| {
        let gap = &text[pair[0].range().end..pair[1].range().start];
        gap.is_empty() || gap.iter().any(|byte| !b"/\\._-:@".contains(byte))
    };
    seed.windows(2).filter(is_break).count() >= FEWEST_BREAKS
}

fn is_evidence(run: &[Word], text: &[u8]) -> bool {
    run.len() >= SEED_WORDS
        && words::span(run).len() >= FEWEST_BYTES
        && telling(run, text) >= if run.len() >= LONG_RUN { 1 } else { TELLING_WORDS }
}

pub fn could_be_in(raw: &[u8]) -> bool {
    let plain = Plain::of(raw);
    let (text, words) = (&*plain.bytes, words::of(&plain.bytes));
    is_evidence(&words, text) && words.windows(SEED_WORDS).any(|seed| is_seed(seed, text))
}
