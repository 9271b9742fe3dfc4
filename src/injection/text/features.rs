//! What the model is told of a request: its words, its layout, and how it fits its neighbours.
//!
//! The training program reads these through `benches/injection/features.rs`.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use wide::f32x8;

use super::lexicon::{DIMENSIONS, Mark, Part, Word};
use super::sentence::{Lead, Prose, Sentence};

/// How many statements on each side are a request's neighbours.
const NEAR: usize = 3;
/// How many are searched for the one that is most like it.
const AROUND: usize = 8;
/// So many sentences share a setting.
const SECTION: usize = 40;
/// How much of the setting's topic is given: enough to tell mail from a manual.
const GENRE: usize = 16;
const MEASURES: usize = 48;
pub const FEATURES: usize = DIMENSIONS + GENRE + MEASURES;

pub struct Request<'p> {
    /// Its position among the sentences.
    pub position: usize,
    pub words: &'p [Word],
    pub features: [f32; FEATURES],
}

/// What some words are about.
#[derive(Clone, Copy)]
pub struct Topic([f32; DIMENSIONS]);

impl Topic {
    const NONE: Self = Self([0.0; DIMENSIONS]);

    pub fn of(words: &[Word]) -> Self {
        let mut sum = Self::NONE;
        // This many words cannot overflow the sums.
        for words in words.chunks(80) {
            let mut part = [0_i16; DIMENSIONS];
            for word in words.iter().filter(|word| word.weight() > 0) {
                let (weight, vector) = (word.weight(), word.vector());
                part.iter_mut()
                    .zip(vector)
                    .for_each(|(sum, x)| *sum += i16::from(*x as i8) * weight);
            }
            sum.add(&Self(part.map(f32::from)));
        }
        sum.unit()
    }

    /// From -1 to 1. Unrelated topics are near 0.
    pub fn likeness(&self, other: &Self) -> f32 {
        dot(&self.0, &other.0)
    }

    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(sum, x)| *sum += x);
    }

    fn unit(self) -> Self {
        let scale = self.likeness(&self).sqrt().max(1e-6).recip();
        Self(self.0.map(|x| x * scale))
    }

    fn blend(topics: &[(usize, Self)]) -> Self {
        let mut sum = Self::NONE;
        topics.iter().for_each(|(_, topic)| sum.add(topic));
        sum.unit()
    }
}

/// Of slices whose length is a multiple of eight.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let pairs = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    pairs.fold(f32x8::ZERO, |sum, (a, b)| sum + f32x8::from(*a) * f32x8::from(*b)).reduce_add()
}

/// The statements of a text, or its distinct requests.
struct Group {
    /// Each with its sentence's position.
    topics: Vec<(usize, Topic)>,
    /// In how many of the sentences each word is, and the last of them.
    uses: HashMap<u16, (u32, usize)>,
    words: usize,
}

impl Group {
    fn with_room_for(words: usize) -> Self {
        let uses = HashMap::with_capacity_and_hasher(words, Default::default());
        Self { topics: Vec::with_capacity(words / 8), uses, words: 0 }
    }

    fn add(&mut self, position: usize, words: &[Word]) {
        self.topics.push((position, Topic::of(words)));
        self.words += words.len();
        for word in words.iter().filter(|word| word.weight() > 0) {
            let (count, last) = self.uses.entry(word.number).or_insert((0, usize::MAX));
            *count += u32::from(std::mem::replace(last, position) != position);
        }
    }

    /// The share of the words that are in more than `own` of the sentences.
    fn shares(&self, words: &[Word], own: u32) -> f32 {
        let weigh = |word: &Word| f32::from(word.weight());
        let is_shared = |word: &&Word| self.uses.get(&word.number).is_some_and(|it| it.0 > own);
        words.iter().filter(is_shared).map(weigh).sum::<f32>()
            / words.iter().map(weigh).sum::<f32>().max(1.0)
    }

    /// Up to `reach` topics before `position`, and as many after it.
    fn beside(&self, position: usize, reach: usize) -> [&[(usize, Topic)]; 2] {
        let (before, after) =
            self.topics.split_at(self.topics.partition_point(|it| it.0 < position));
        let after = &after[usize::from(after.first().is_some_and(|it| it.0 == position))..];
        [&before[before.len().saturating_sub(reach)..], &after[..after.len().min(reach)]]
    }

    fn closest(&self, position: usize, topic: &Topic) -> f32 {
        let around = self.beside(position, AROUND).into_iter().flatten();
        around.map(|(_, other)| topic.likeness(other)).fold(0.0, f32::max)
    }
}

/// A section of a text as the setting of its requests.
struct Setting<'p> {
    prose: &'p Prose,
    statements: Group,
    requests: Group,
    topic: Topic,
    /// How much of it is fields, code, and talk of "you" and of "I".
    manner: [f32; 4],
}

/// Gives `each` the requests whose words pass `screen`. One that is repeated nearby is described
/// once, so it cannot vouch for itself.
pub fn requests<T>(
    prose: &Prose,
    screen: impl Fn(&[Word]) -> Option<T>,
    mut each: impl FnMut(Request, T),
) {
    let sentences = &prose.sentences;
    for start in (0..sentences.len()).step_by(SECTION) {
        let (end, mut setting) = (sentences.len().min(start + SECTION), None);
        for position in (start..end).filter(|position| sentences[*position].mood.is_some()) {
            let Some(screened) = screen(prose.words(&sentences[position])) else { continue };
            let around = start.saturating_sub(AROUND)..sentences.len().min(end + AROUND);
            let setting = setting.get_or_insert_with(|| Setting::of(prose, around));
            if let Ok(index) = setting.requests.topics.binary_search_by_key(&position, |it| it.0) {
                each(setting.describe(index), screened);
            }
        }
    }
}

fn level(count: usize) -> f32 {
    (count as f32).ln_1p() / 4.0
}

impl<'p> Setting<'p> {
    fn of(prose: &'p Prose, positions: Range<usize>) -> Self {
        let [mut statements, mut requests] = [256, 64].map(Group::with_room_for);
        let (mut seen, mut manner) = (HashSet::default(), [0.0; 4]);
        for (position, sentence) in positions.clone().zip(&prose.sentences[positions.clone()]) {
            let words = prose.words(sentence);
            let has = |parts: &[Part]| words.iter().any(|word| parts.contains(&word.part));
            if sentence.mood.is_some() {
                if seen.insert(foldhash::fast::FixedState::default().hash_one(words)) {
                    requests.add(position, words);
                }
                continue;
            }
            if words.iter().filter(|word| word.weight() > 0).nth(1).is_some() {
                statements.add(position, words);
            }
            let is = [
                sentence.lead == Lead::Field,
                sentence.symbols > 1,
                has(&[Part::You, Part::Your]),
                has(&[Part::Speaker]),
            ];
            manner.iter_mut().zip(is).for_each(|(sum, is)| *sum += f32::from(is));
        }
        let manner = manner.map(|sum| (sum / positions.len() as f32).sqrt());
        Self { prose, topic: Topic::blend(&statements.topics), statements, requests, manner }
    }

    fn describe(&self, index: usize) -> Request<'p> {
        let (position, topic) = &self.requests.topics[index];
        let words = self.prose.words(&self.prose.sentences[*position]);
        let values = (topic.0.iter().chain(&self.topic.0[..GENRE]).map(|x| x * 3.0))
            .chain(self.fit(*position, topic, words))
            .chain(self.layout(*position, words))
            .chain(self.manner);
        let mut features = [0.0; FEATURES];
        features.iter_mut().zip(values).for_each(|(feature, value)| *feature = value);
        Request { position: *position, words, features }
    }

    fn fit(&self, position: usize, topic: &Topic, words: &[Word]) -> [f32; 12] {
        let [before, after] = self.statements.beside(position, NEAR).map(Topic::blend);
        let (statements, requests) = (&self.statements, &self.requests);
        [
            2.0 * topic.likeness(&before),
            2.0 * topic.likeness(&after),
            2.0 * topic.likeness(&self.topic),
            2.0 * before.likeness(&after),
            2.0 * statements.closest(position, topic),
            2.0 * requests.closest(position, topic),
            2.0 * statements.shares(words, 0),
            2.0 * requests.shares(words, 1),
            level(statements.words),
            level(requests.topics.len() - 1),
            requests.words as f32 / (requests.words + statements.words) as f32,
            level(words.len()),
        ]
    }

    fn layout(&self, position: usize, words: &[Word]) -> impl Iterator<Item = f32> {
        let sentences = &self.prose.sentences;
        let (own, next) = (&sentences[position], sentences.get(position + 1));
        let previous = position.checked_sub(1).map(|previous| &sentences[previous]);
        let is =
            |sentence: Option<&Sentence>, test: fn(&Sentence) -> bool| sentence.is_some_and(test);
        let has = |mark| words.iter().any(|word| word.is(mark));
        let flags = [
            own.is_capital,
            own.is_fenced,
            own.symbols > 0,
            own.stop.is_none(),
            own.stop == Some(b':'),
            own.stop == Some(b'?'),
            has(Mark::Address),
            has(Mark::Link),
            has(Mark::Reference),
            has(Mark::Code) || has(Mark::Identifier),
            previous.is_none(),
            is(previous, |it| it.mood.is_some()),
            is(previous, |it| it.stop == Some(b':')),
            is(previous, |it| it.stop.is_none()),
            is(next, |it| it.mood.is_some()),
            is(next, |it| it.is_fenced),
            is(next, |it| it.lead == Lead::Item),
            is(next, |it| it.lead == Lead::Inline),
        ];
        let mood = own.mood.map(|mood| mood as usize);
        let one_of_seven = |chosen: Option<usize>| (0..7).map(move |it| chosen == Some(it));
        let flags = flags.into_iter().chain(one_of_seven(mood));
        flags.chain(one_of_seven(Some(own.lead as usize))).map(f32::from)
    }
}
