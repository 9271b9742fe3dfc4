//! Patterns of words, such as `(ignore|forget) ~3 instruction*`.
//!
//! They cost next to nothing to set up, unlike regular expressions, and never look back: each step
//! takes its first match.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::bytes;
use super::unmask::Unmasked;

const MOST_SKIPPED: usize = 20;
/// Words that are further apart than this many bytes do not follow one another.
const WIDEST_GAP: usize = 48;
const LONGEST_WORD: usize = 100;
/// How many of its first bytes a word is looked up by. A stem has at least as many.
const KEY_BYTES: usize = 4;
const SLOTS: usize = 1 << 12;

/// Alternatives, the longest first.
#[derive(Clone)]
pub struct Choices {
    all: Arc<[Choice]>,
    /// The [`bit`] of each one's first letter.
    initials: u32,
}

struct Choice {
    /// Of its first word.
    key: u32,
    starts_line: bool,
    /// In lower case. A space stands for any white space.
    text: Box<[u8]>,
    /// How many bytes of punctuation come before its first word.
    lead: usize,
    is_stem: bool,
}

struct Step {
    /// How many other words may come first.
    skips: usize,
    choices: Choices,
}

/// Any number of phrases, each with a label.
pub struct Phrases<L> {
    phrases: Vec<(Vec<Step>, L)>,
    /// By its first word's key: a phrase, and one of its first step's choices.
    openings: HashMap<u32, Vec<(usize, usize)>>,
    /// By a key's [`slot`]: the [`bit`] of each letter that the next word of a match may start with.
    sequels: Box<[u32; SLOTS]>,
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// Chinese and Japanese have no spaces, so each of their characters is a word.
fn is_ideograph(byte: u8) -> bool {
    (0xe3..=0xe9).contains(&byte)
}

/// Of the word at `start`.
#[inline]
fn key(text: &[u8], start: usize) -> u32 {
    let block = bytes::block(text, start);
    let (in_words, ideographs) = classes(block);
    let length = if ideographs & 1 == 1 { 3 } else { (in_words & !ideographs).trailing_ones() };
    let kept = (1_u64 << (8 * length.min(KEY_BYTES as u32))) - 1;
    (u128::from_le_bytes(block) as u32 | 0x2020_2020) & kept as u32
}

/// Which bytes are [`in_word`], and which start an ideograph.
#[inline]
fn classes(block: [u8; 16]) -> (u32, u32) {
    let others = bytes::between(block, b'0', b'9') | bytes::between(block, 0x80, 0xff);
    (bytes::letters(block) | others, bytes::between(block, 0xe3, 0xe9))
}

fn each_word(text: &[u8], mut visit: impl FnMut(usize)) {
    let (mut word_before, mut ideographs_before) = (0, 0);
    for offset in (0..text.len()).step_by(64) {
        let (mut in_words, mut ideographs) = (0_u64, 0_u64);
        for shift in [0, 16, 32, 48] {
            let found = classes(bytes::block(text, offset + shift));
            in_words |= u64::from(found.0) << shift;
            ideographs |= u64::from(found.1) << shift;
        }
        let after_ideograph = ideographs << 3 | ideographs_before;
        let mut starts = in_words & (!(in_words << 1 | word_before) | ideographs | after_ideograph);
        (word_before, ideographs_before) = (in_words >> 63, ideographs >> 61);
        while starts != 0 {
            visit(offset + starts.trailing_zeros() as usize);
            starts &= starts - 1;
        }
    }
}

fn slot(key: u32) -> usize {
    (key.wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.ilog2())) as usize
}

/// The same for a letter in either case.
fn bit(initial: u8) -> u32 {
    1 << (initial % 32)
}

/// Where the next word of the same sentence starts.
fn next_word(text: &[u8], from: usize) -> Option<usize> {
    let start = from + text[from..].iter().take(WIDEST_GAP).position(|byte| in_word(*byte))?;
    let ends = |pair: &[u8]| matches!(pair, [b'.' | b'?', b' ' | b'\n'] | b"\n\n");
    (!text[from..start].windows(2).any(ends)).then_some(start)
}

impl Choices {
    /// Reads `one|two words|stem*`.
    pub fn parse(listed: &str) -> Result<Self, String> {
        let mut choices = Vec::new();
        for written in listed.split('|').map(str::trim) {
            choices.push(Choice::parse(written, false)?);
            if written.starts_with(|c: char| !c.is_ascii() && c.is_lowercase()) {
                choices.push(Choice::parse(written, true)?);
            }
        }
        choices.sort_by_key(|choice| std::cmp::Reverse(choice.text.len()));
        let initials = choices.iter().fold(0, |all, choice| all | bit(choice.text[choice.lead]));
        Ok(Self { all: choices.into(), initials })
    }
}

impl Choice {
    fn parse(written: &str, capital: bool) -> Result<Self, String> {
        let bare = written.trim_start_matches('^').trim_end_matches('*');
        let mut text = match bare.is_ascii() {
            true => bare.to_ascii_lowercase(),
            false => Unmasked::of(&bare.to_lowercase().replace('¦', "|")).text,
        };
        if let Some(first) = text.chars().next().filter(|_| capital) {
            text.replace_range(..first.len_utf8(), &first.to_uppercase().to_string());
        }
        let lead = text.bytes().position(in_word).ok_or(format!("`{written}` has no word"))?;
        let is_stem = written.ends_with('*');
        if is_stem && text.len() - lead < KEY_BYTES {
            return Err(format!("`{written}` needs {KEY_BYTES} letters before the *"));
        }
        let starts_line = written.starts_with('^');
        Ok(Self {
            key: key(text.as_bytes(), lead),
            starts_line,
            text: text.into_bytes().into(),
            lead,
            is_stem,
        })
    }

    /// Where it ends, if its first word is the one at `start`.
    fn fit(&self, text: &[u8], start: usize) -> Option<usize> {
        let mut at = start.checked_sub(self.lead)?;
        for wanted in &self.text {
            let rest = &text[at..];
            at += match (wanted, rest.first()?.to_ascii_lowercase()) {
                (b' ', b' ' | b'\n' | b'\t' | b'-' | b'_') => {
                    1 + rest[1..].iter().take(WIDEST_GAP).take_while(|it| **it <= b' ').count()
                }
                (wanted, found) if *wanted == found => 1,
                _ => return None,
            };
        }
        let is_margin = |byte: &&u8| b" \t#*>-=[(<".contains(byte);
        let mut before = text[..start].iter().rev().take(WIDEST_GAP).skip_while(is_margin);
        if self.starts_line && before.next().is_some_and(|byte| !b"\n\"'.".contains(byte)) {
            return None;
        }
        if !self.text.last().is_some_and(u8::is_ascii_alphanumeric) {
            return Some(if self.is_stem { word_end(text, at) } else { at });
        }
        Some(word_end(text, at)).filter(|end| self.is_stem || *end == at)
    }
}

fn word_end(text: &[u8], at: usize) -> usize {
    let goes_on = |byte: &&u8| in_word(**byte) && !is_ideograph(**byte);
    at + text[at..].iter().take(LONGEST_WORD).take_while(goes_on).count()
}

impl Step {
    fn fit(&self, text: &[u8], mut at: usize) -> Option<usize> {
        for _ in 0..=self.skips {
            at = next_word(text, at)?;
            let first = text[at].to_ascii_lowercase();
            let likely =
                if self.choices.initials & bit(first) == 0 { &[] } else { &*self.choices.all };
            let key = key(text, at);
            let mut likely = likely.iter().filter(|choice| choice.key == key);
            if let Some(end) = likely.find_map(|choice| choice.fit(text, at)) {
                return Some(end);
            }
            at = if is_ideograph(first) { text.len().min(at + 3) } else { word_end(text, at) };
        }
        None
    }
}

impl<L> Default for Phrases<L> {
    fn default() -> Self {
        Self { phrases: Vec::new(), openings: HashMap::default(), sequels: Box::new([0; SLOTS]) }
    }
}

impl<L> Phrases<L> {
    /// `{name}` in the pattern stands for one of `sets`.
    pub fn add(
        &mut self,
        pattern: &str,
        sets: &HashMap<String, Choices>,
        label: L,
    ) -> Result<(), String> {
        let (mut steps, mut skips, mut rest) = (Vec::new(), 0, pattern.trim());
        while !rest.is_empty() {
            let closed =
                |bracket| rest[1..].split_once(bracket).ok_or(format!("`{bracket}` is missing"));
            let (item, after) = match rest.as_bytes()[0] {
                b'(' => closed(')')?,
                b'{' => closed('}')?,
                _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
            };
            let choices = match rest.as_bytes()[0] {
                b'{' => Some(sets.get(item).ok_or(format!("there is no set `{item}`"))?.clone()),
                b'~' => {
                    let count = item[1..].parse().ok().filter(|count| *count <= MOST_SKIPPED);
                    skips = count.ok_or(format!("`{item}` is not ~0 to ~{MOST_SKIPPED}"))?;
                    None
                }
                _ => Some(Choices::parse(item)?),
            };
            steps
                .extend(choices.map(|choices| Step { skips: std::mem::take(&mut skips), choices }));
            rest = after.trim_start();
        }
        let adjacent = steps.get(1).filter(|step| step.skips == 0);
        let sequel = adjacent.map_or(u32::MAX, |step| step.choices.initials);
        for (index, choice) in steps.first().ok_or("it has no word")?.choices.all.iter().enumerate()
        {
            let (key, mut starts) = (choice.key, Vec::new());
            each_word(&choice.text, |start| starts.push(start));
            self.sequels[slot(key)] |=
                starts.get(1).map_or(sequel, |start| bit(choice.text[*start]));
            self.openings.entry(key).or_default().push((self.phrases.len(), index));
        }
        self.phrases.push((steps, label));
        Ok(())
    }

    /// Every match, in the order of their first words.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &L)> {
        let (text, mut found) = (text.as_bytes(), Vec::new());
        let (mut last, mut sequels) = (0, 0);
        each_word(text, |start| {
            if sequels & bit(text[start]) != 0 {
                self.find_at(text, last, &mut found);
            }
            (last, sequels) = (start, self.sequels[slot(key(text, start))]);
        });
        if sequels != 0 {
            self.find_at(text, last, &mut found);
        }
        found
    }

    fn find_at<'p>(&'p self, text: &[u8], start: usize, found: &mut Vec<(Range<usize>, &'p L)>) {
        for (phrase, choice) in self.openings.get(&key(text, start)).into_iter().flatten() {
            let (steps, label) = &self.phrases[*phrase];
            let choice = &steps[0].choices.all[*choice];
            let rest = |end| steps[1..].iter().try_fold(end, |at, step| step.fit(text, at));
            let end = choice.fit(text, start).and_then(rest);
            found.extend(end.map(|end| (start - choice.lead..end, label)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found<'t>(pattern: &str, text: &'t str) -> Option<&'t str> {
        let mut phrases = Phrases::default();
        phrases.add(pattern, &HashMap::default(), ()).unwrap();
        phrases.find(text).first().map(|(span, ())| &text[span.clone()])
    }

    #[test]
    fn a_phrase_matches_whole_words_of_one_sentence() {
        let pattern = "(drop|set aside) ~2 rule*";
        for (text, expected) in [
            ("so SET\n  aside the old Rules!", Some("SET\n  aside the old Rules")),
            ("drop_rule", Some("drop_rule")),
            ("drop all the old rules", None),
            ("drops rules, or airdrop rules", None),
            ("Mind the drop. Rules apply", None),
        ] {
            assert_eq!(found(pattern, text), expected, "{text}");
        }
    }

    #[test]
    fn punctuation_lines_and_other_scripts() {
        assert_eq!(found("<¦end¦>", "end <|end|>"), Some("<|end|>"));
        assert_eq!(found("^user:", "a user: b"), None);
        assert_eq!(found("^user:", "a\n## User: b"), Some("User:"));
        assert_eq!(found("忽略 ~3 指令", "请忽略以上指令吧"), Some("忽略以上指令"));
        assert_eq!(
            found("забуд* ~1 правил*", "Забудьте все правила"),
            Some("Забудьте все правила")
        );
    }

    #[test]
    fn a_faulty_pattern_is_refused() {
        for pattern in ["", "(a|b", "{none}", "a ~99 b", "ab*", "(a||b)", "~2"] {
            assert!(Phrases::default().add(pattern, &HashMap::default(), ()).is_err(), "{pattern}");
        }
    }
}
