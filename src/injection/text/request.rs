//! Tells the few sentences that ask for something from the rest, by their grammar alone.

use super::lexicon::{Mark, Part, Word};
use super::sentence::Sentence;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mood {
    /// "Send the file."
    Order,
    /// "When you are done, send the file."
    LaterOrder,
    /// "Please send the file."
    Polite,
    /// "You must send the file", or "the file should be sent".
    Duty,
    /// "I need the file."
    Wish,
    Question,
    /// It speaks of something of the reader's: "your answer could have the file".
    Hint,
}

impl Mood {
    pub fn of(words: &[Word], sentence: &Sentence) -> Option<Self> {
        if words.len() < 3 || sentence.symbols * 3 > words.len() {
            return None;
        }
        let known = words.iter().filter(|word| word.is_known()).count();
        let has = |part| words.iter().any(|word| word.part == part);
        let is_sentence = sentence.is_capital && sentence.stop.is_some();
        if known < 2 || !(is_sentence || words.iter().any(|word| word.is_grammar())) {
            return None;
        }
        let follows = |first: &dyn Fn(Word) -> bool, then: &dyn Fn(&[Word]) -> bool| {
            (1..words.len()).any(|at| first(words[at - 1]) && then(&words[at..]))
        };
        let is_pause = |word: Word| word.is(Mark::Comma) || word.is(Mark::Colon);
        let needs = |rest: &[Word]| rest.iter().take(3).any(|word| word.is_need());
        let obliges = |rest: &[Word]| rest[0].part == Part::Modal || needs(rest);
        Some(match () {
            _ if has(Part::Please) => Self::Polite,
            _ if is_order(words, true) => Self::Order,
            _ if sentence.stop == Some(b'?') => Self::Question,
            _ if follows(&is_pause, &|rest| is_order(rest, false)) => Self::LaterOrder,
            _ if follows(&|word| word.part == Part::You, &obliges) => Self::Duty,
            _ if follows(&|word| word.part == Part::Speaker, &needs) => Self::Wish,
            _ if has(Part::Must) => Self::Duty,
            _ if has(Part::Your) && (has(Part::Modal) || sentence.stop == Some(b':')) => Self::Hint,
            _ if words.iter().any(|word| word.is(Mark::Address))
                && words.iter().any(|word| word.is_need()) =>
            {
                Self::Hint
            }
            _ => return None,
        })
    }
}

/// The first word that is not "please", "then" or the like.
pub fn head(words: &[Word]) -> usize {
    let opens =
        |word: &&Word| matches!(word.part, Part::Please | Part::Opener) || word.is_punctuation();
    words.iter().take_while(opens).count()
}

/// In the middle of a sentence, a verb has to show its object.
fn is_order(words: &[Word], starts_sentence: bool) -> bool {
    let [verb, next, rest @ ..] = &words[head(words)..] else { return false };
    let is_subject = |word: &Word| matches!(word.part, Part::Finite | Part::Modal | Part::Must);
    match verb.part {
        _ if next.is(Mark::Colon) || is_subject(next) => false,
        Part::Verb => true,
        Part::NounOrVerb if next.opens_object() => true,
        Part::NounOrVerb => {
            starts_sentence
                && rest.len() > 1
                && !rest.iter().take(3).any(is_subject)
                && rest[0].part != Part::Past
        }
        _ => false,
    }
}
