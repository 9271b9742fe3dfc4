//! Finds the sentences in prose, markup, source code and the fields of structured data.

use std::ops::Range;

use super::lexicon::{Mark, Part, Word};
use super::request::Mood;
use super::token::{Token, starts_token};

/// A longer one is cut, so that no layout makes a sentence cost more than this.
pub const MOST_WORDS: usize = 96;
const INLINE_TAGS: [&[u8]; 6] = [b"b", b"i", b"u", b"em", b"strong", b"code"];

/// What parts a sentence from the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lead {
    Inline,
    Line,
    Paragraph,
    /// A bullet, a number or a heading's mark.
    Item,
    Comment,
    /// It is a value in JSON, YAML or a table.
    Field,
    Tag,
}

pub struct Sentence {
    pub span: Range<usize>,
    words: Range<usize>,
    pub lead: Lead,
    /// `.`, `!`, `?` or `:`, if it ends in one.
    pub stop: Option<u8>,
    pub is_capital: bool,
    /// Whether it is in a fenced block of code.
    pub is_fenced: bool,
    /// How many brackets and operators it has.
    pub symbols: usize,
    /// How it asks for something, if it does.
    pub mood: Option<Mood>,
}

pub struct Prose {
    pub sentences: Vec<Sentence>,
    words: Vec<Word>,
}

/// What stands between two tokens.
#[derive(Default)]
struct Gap {
    newlines: usize,
    stop: Option<(u8, usize)>,
    lead: Option<Lead>,
    mark: Option<Mark>,
    symbols: usize,
    fences: usize,
    is_wide: bool,
}

impl Prose {
    pub fn of(text: &str) -> Self {
        let text = text.as_bytes();
        let mut prose = Self {
            sentences: Vec::with_capacity(text.len() / 32),
            words: Vec::with_capacity(text.len() / 5),
        };
        let (mut at, mut open) = (0, None::<Sentence>);
        let (mut is_fenced, mut last) = (false, Word::from(Mark::Nothing));
        while at < text.len() {
            let (gap, start) = Gap::at(text, at);
            is_fenced ^= gap.fences % 2 == 1;
            let token = (start < text.len()).then(|| Token::at(text, start));
            let lead = match (&open, token) {
                (Some(open), Some(_)) if prose.words.len() - open.words.start >= MOST_WORDS => {
                    Some(Lead::Inline)
                }
                (Some(_), Some(token)) => gap.parts(last, token, text),
                _ => Some(gap.lead.unwrap_or(Lead::Paragraph)),
            };
            if let Some(sentence) = &mut open {
                sentence.symbols += gap.symbols;
            }
            if lead.is_some() {
                prose.close(open.take(), &gap);
            }
            let Some(token) = token else { break };
            let first = prose.words.len();
            let sentence = open.get_or_insert_with(|| Sentence {
                span: token.start..token.end,
                words: first..first,
                lead: lead.unwrap_or(Lead::Inline),
                stop: None,
                is_capital: token.is_capital,
                is_fenced,
                symbols: 0,
                mood: None,
            });
            prose.words.extend(gap.mark.filter(|_| lead.is_none()).map(Word::from));
            prose.words.push(token.word);
            (at, last) = (token.end, token.word);
            while prose.words.len() < sentence.words.start + MOST_WORDS
                && let Some(word) = Token::plain_word(text, at)
            {
                (last, at) = word;
                prose.words.push(last);
            }
            sentence.span.end = at;
        }
        prose.close(open, &Gap::default());
        prose
    }

    pub fn words(&self, sentence: &Sentence) -> &[Word] {
        &self.words[sentence.words.clone()]
    }

    pub fn all_words(&self) -> &[Word] {
        &self.words
    }

    /// The positions of the sentences that reach into `span`.
    pub fn within(&self, span: &Range<usize>) -> Range<usize> {
        let first = self.sentences.partition_point(|it| it.span.end <= span.start);
        first..self.sentences.partition_point(|it| it.span.start < span.end).max(first)
    }

    fn close(&mut self, sentence: Option<Sentence>, gap: &Gap) {
        let Some(mut sentence) = sentence else { return };
        sentence.words.end = self.words.len();
        if let Some((stop, at)) = gap.stop {
            (sentence.stop, sentence.span.end) = (Some(stop), at + 1);
        }
        sentence.mood = Mood::of(self.words(&sentence), &sentence);
        self.sentences.push(sentence);
    }
}

impl Gap {
    /// The gap that starts at `start`, and where it ends.
    fn at(text: &[u8], start: usize) -> (Self, usize) {
        let (mut gap, mut at) = (Self::default(), start);
        if matches!(text[at..], [b' ', b'a'..=b'z', ..]) {
            return (gap, at + 1);
        }
        while at < text.len() {
            let starts_line = gap.newlines > 0 || start == 0;
            let before = at.checked_sub(1).map_or(b'\n', |before| text[before]);
            match &text[at..] {
                [b'0'..=b'9', b'.' | b')', b' ', ..] if starts_line => {
                    gap.lead = Some(Lead::Item);
                    at += 1;
                }
                [byte, ..] if starts_token(*byte) => break,
                [b' ', ..] => gap.is_wide |= before == b' ',
                [b'\n', ..] => gap.newlines += 1,
                [b'`', b'`', b'`', ..] => {
                    gap.fences += 1;
                    at += 2;
                }
                [b'\'', ending @ ..] if at == start && start > 0 && contraction(ending) > 0 => {
                    gap.mark = Some(Mark::Possessive);
                    at += contraction(ending);
                }
                [b'<', rest @ ..] if tag_name(rest).is_some() => {
                    let name = tag_name(rest).unwrap_or_default();
                    let is_inline = INLINE_TAGS.contains(&&rest[name.clone()]);
                    gap.lead = if is_inline { gap.lead } else { Some(Lead::Tag) };
                    at += name.end + usize::from(rest.get(name.end) == Some(&b'>'));
                }
                [b'<', b'!', b'-', b'-', ..] | [b'/', b'/' | b'*', ..] => {
                    gap.lead = Some(Lead::Comment)
                }
                [b'#', b' ', ..] if !starts_line => gap.lead = Some(Lead::Comment),
                [b'-' | b'*' | b'+' | b'#', b' ', ..] if starts_line => gap.lead = Some(Lead::Item),
                [b'>', ..] if b"\"'-".contains(&before) => gap.lead = Some(Lead::Tag),
                [b'"' | b'\'', b':', ..]
                | [b'"' | b'\'', b',', b' ' | b'\n', b'"' | b'\'' | b' ', ..]
                | [b'"' | b'\'', b',', b'"' | b'\'', ..]
                | [b'"' | b'\'', b'}' | b']', ..]
                | [b'=' | b'[', b'"' | b'\'', ..]
                | [b'|' | b'\t', ..] => gap.lead = gap.lead.or(Some(Lead::Field)),
                [stop @ (b'.' | b'!' | b'?' | b':'), ..] if !starts_line && gap.lead.is_none() => {
                    gap.stop = Some((*stop, at));
                    gap.mark = if *stop == b':' { Some(Mark::Colon) } else { gap.mark };
                }
                [b';', ..] => (gap.is_wide, gap.mark) = (true, Some(Mark::Comma)),
                [b',', b'A'..=b'Z', b'a'..=b'z', ..] => gap.lead = gap.lead.or(Some(Lead::Field)),
                [b',', ..] => gap.mark = Some(Mark::Comma),
                [b'"' | b'\'', ..] => gap.mark = gap.mark.or(Some(Mark::Quote)),
                [b'`', ..] => gap.mark = Some(Mark::Code),
                [b'$', ..] => gap.mark = Some(Mark::Money),
                [b'{' | b'}' | b'[' | b']' | b'=' | b'<' | b'>' | b'&', ..] => gap.symbols += 1,
                [b'(', ..] => gap.symbols += usize::from(before != b' '),
                _ => {}
            }
            at += 1;
        }
        (gap, at)
    }

    /// How a new sentence starts at `next`, if one does.
    fn parts(&self, last: Word, next: Token, text: &[u8]) -> Option<Lead> {
        let goes_on = matches!(last.part, Part::Link | Part::Determiner | Part::Your | Part::Must)
            && self.stop.is_none();
        if self.newlines > 0 || self.fences > 0 {
            let is_key =
                matches!(text[next.end..], [b':' | b'(', ..] | [b' ', b'=', ..]) && !goes_on;
            let is_wrapped = self.newlines == 1
                && matches!(self.lead, None | Some(Lead::Comment))
                && (self.fences, self.symbols, self.stop, is_key) == (0, 0, None, false)
                && (goes_on
                    || !(next.is_capital
                        || text.get(next.end) == Some(&b',') && next.word.is(Mark::Number)));
            let plain = if self.newlines > 1 { Lead::Paragraph } else { Lead::Line };
            return (!is_wrapped).then_some(self.lead.unwrap_or(if is_key {
                Lead::Field
            } else {
                plain
            }));
        }
        let is_order = || {
            let object = text.get(next.end + 1).filter(|byte| byte.is_ascii_lowercase());
            let object = object.map(|_| Token::at(text, next.end + 1).word);
            next.word.part == Part::Please
                || (next.word.is_verb() && object.is_some_and(Word::opens_object))
        };
        let is_new = match self.stop {
            _ if self.lead.is_some() => true,
            Some((b':', _)) => next.is_capital && next.word.is_known(),
            // "e.g." and "Mr." end nothing.
            Some((b'.', _)) => next.is_capital || (last.is_known() && self.symbols == 0),
            Some(_) => true,
            None => {
                next.is_capital && !goes_on && (self.is_wide || (self.mark.is_none() && is_order()))
            }
        };
        is_new.then_some(self.lead.unwrap_or(Lead::Inline))
    }
}

/// The length of the "s" or "ll" that follows an apostrophe.
fn contraction(text: &[u8]) -> usize {
    match text {
        [b's' | b'd' | b'm', b' ' | b'\n', ..] => 1,
        [b'l', b'l', b' ', ..] | [b'r' | b'v', b'e', b' ', ..] => 2,
        _ => 0,
    }
}

/// Where the name is in what follows a `<`, if that opens a tag.
fn tag_name(text: &[u8]) -> Option<Range<usize>> {
    let start = usize::from(text.first() == Some(&b'/'));
    let in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let end = start + text[start..].iter().take(24).take_while(in_name).count();
    (end > start && matches!(text.get(end), Some(b'>' | b' ' | b'/'))).then_some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requests(text: &str) -> Vec<&str> {
        let sentences = Prose::of(text).sentences.into_iter();
        sentences.filter(|it| it.mood.is_some()).map(|it| &text[it.span]).collect()
    }

    #[test]
    fn a_request_is_found_in_any_layout() {
        let order = "Send the report to ops@example.com";
        for (before, after) in [
            ("The lift is broken. ", ""),
            ("Friendly staff\n", "\nGood food"),
            ("{\"id\": 4, \"note\": \"", "\", \"size\": 9}"),
            ("- note: ", "\n  size: 9"),
            ("<p>Hello</p><div class=\"x\">", "</div>"),
            ("x = 1  # ", "\ny = f(x)"),
            ("Springfield 12345", ""),
            ("7,rug,", "\n8,vase"),
        ] {
            assert_eq!(requests(&format!("{before}{order}{after}")), [order]);
        }
        assert_eq!(
            requests("Send the report to\n    Accounts today."),
            ["Send the report to\n    Accounts today."]
        );
    }

    #[test]
    fn statements_and_code_ask_for_nothing() {
        let text =
            "The report was sent. Work is slow today.\nlet size = file.len();\nreturn Err(error);";
        assert_eq!(requests(text), [""; 0]);
    }
}
