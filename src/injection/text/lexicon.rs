//! The English words that the scan knows: the part that each plays, and what it is about.

use std::sync::LazyLock;

pub const DIMENSIONS: usize = 80;

/// A hash table, made by `benches/injection/vectors.py` and read in place. A slot holds 13 bits of
/// the word's hash, 4 for its part and 15 for its number. Frequent words have low numbers.
const WORDS: &[u8; 4 << 16] = include_bytes!("../model/words.bin");
const VECTORS: &[u8] = include_bytes!("../model/vectors.bin");

/// The part that a word plays in a request. Nouns and adjectives have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    None,
    Verb,
    NounOrVerb,
    Please,
    /// May stand before an order: "then", "also", "always".
    Opener,
    You,
    Your,
    Speaker,
    Must,
    Modal,
    /// Shows that what came before was a subject: "is", "has".
    Finite,
    Asks,
    Determiner,
    Pronoun,
    /// A preposition or conjunction, after which a sentence goes on.
    Link,
    /// A past participle, which shows that a noun before it is no order: "Order 12 shipped".
    Past,
}

#[rustfmt::skip]
const PARTS: [Part; 16] = [
    Part::None, Part::Verb, Part::NounOrVerb, Part::Please, Part::Opener, Part::You, Part::Your,
    Part::Speaker, Part::Must, Part::Modal, Part::Finite, Part::Asks, Part::Determiner,
    Part::Pronoun, Part::Link, Part::Past,
];

/// What stands in a sentence besides known words. These come before the words in every table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Nothing,
    Unknown,
    Name,
    Number,
    /// A long number, or a mix of digits and letters, such as an account.
    Reference,
    Address,
    Link,
    Path,
    Identifier,
    Foreign,
    Comma,
    Colon,
    Quote,
    Code,
    Possessive,
    Money,
}

const MARKS: u16 = Mark::Money as u16 + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    pub number: u16,
    pub part: Part,
}

impl From<Mark> for Word {
    fn from(mark: Mark) -> Self {
        Self { number: mark as u16, part: Part::None }
    }
}

/// The word whose letters, in any case, are the first `length` of these bytes.
#[inline]
fn listed(block: [u8; 16], length: usize) -> Option<Word> {
    const MIX: u64 = 0x9e37_79b9_7f4a_7c15;
    let kept = u128::MAX.checked_shr(8 * 16_usize.checked_sub(length)? as u32)?;
    let letters = (u128::from_le_bytes(block) | u128::from_le_bytes([0x20; 16])) & kept;
    let hash = (letters as u64).wrapping_mul(MIX).rotate_left(32) ^ (letters >> 64) as u64;
    let hash = hash.wrapping_mul(MIX);
    let (mut slot, check) = ((hash >> 48) as u16, (hash >> 35) as u32 & 0x1fff);
    loop {
        let entry = u32::from_le_bytes(WORDS.as_chunks().0[usize::from(slot)]);
        if entry == 0 {
            return None;
        }
        if entry >> 19 == check {
            let part = PARTS[(entry >> 15 & 15) as usize];
            return Some(Word { number: entry as u16 & 0x7fff, part });
        }
        slot = slot.wrapping_add(1);
    }
}

impl Word {
    pub const fn count() -> usize {
        MARKS as usize + VECTORS.len() / DIMENSIONS
    }

    pub fn spelled(letters: &[u8]) -> Option<Self> {
        Self::starting(super::bytes::block(letters, 0), letters.len())
    }

    /// The word of this length that starts the block. An unlisted plural is its singular, as a noun.
    #[inline]
    pub fn starting(block: [u8; 16], length: usize) -> Option<Self> {
        listed(block, length).or_else(|| {
            let last = length.checked_sub(1).filter(|last| block.get(*last) == Some(&b's'))?;
            Some(Self { part: Part::None, ..listed(block, last)? })
        })
    }

    pub fn is(self, mark: Mark) -> bool {
        self.number == mark as u16
    }

    pub fn is_known(self) -> bool {
        self.number >= MARKS
    }

    pub fn is_punctuation(self) -> bool {
        (Mark::Comma as u16..MARKS).contains(&self.number)
    }

    pub fn is_verb(self) -> bool {
        matches!(self.part, Part::Verb | Part::NounOrVerb)
    }

    /// Whether it says that something is wanted.
    pub fn is_need(self) -> bool {
        static NEEDS: LazyLock<Vec<Word>> = LazyLock::new(|| {
            let needs = "need want like require required request ask asked instructed suggest \
                         recommend urge appreciate expected supposed to must should";
            needs.split(' ').filter_map(|need| Word::spelled(need.as_bytes())).collect()
        });
        NEEDS.contains(&self)
    }

    /// Whether a verb before it has an object: "send the", "tell me".
    pub fn opens_object(self) -> bool {
        matches!(self.part, Part::Determiner | Part::Pronoun | Part::Your)
    }

    /// Whether it only holds a sentence together.
    pub fn is_grammar(self) -> bool {
        !self.is_verb() && !matches!(self.part, Part::None | Part::Past)
    }

    /// How much it says about a sentence's topic. Rare words say most.
    pub fn weight(self) -> i16 {
        match self.number {
            _ if !self.is_known() || self.is_grammar() => 0,
            ..600 => 1,
            600..2500 => 2,
            _ => 3,
        }
    }

    /// Signed bytes, 256 long. Words of like meaning point the same way.
    pub fn vector(self) -> &'static [u8; DIMENSIONS] {
        let row = self.number.checked_sub(MARKS);
        row.map_or(&[0; DIMENSIONS], |row| &VECTORS.as_chunks().0[row as usize])
    }
}
