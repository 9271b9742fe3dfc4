//! Cuts text into words, addresses and numbers.

use super::bytes;
use super::lexicon::{Mark, Part, Word};

#[derive(Clone, Copy)]
pub struct Token {
    pub start: usize,
    pub end: usize,
    pub word: Word,
    pub is_capital: bool,
}

const DOMAINS: [&[u8]; 14] = [
    b"com", b"org", b"net", b"io", b"co", b"info", b"biz", b"xyz", b"dev", b"app", b"edu", b"gov",
    b"example", b"site",
];

pub fn starts_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

fn run(text: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    text[start..].iter().position(|byte| !belongs(*byte)).map_or(text.len(), |end| start + end)
}

impl Token {
    /// A known word in small letters between two spaces, the first at `space`, and its end. Most
    /// tokens are such, and none of them starts or ends a sentence.
    #[inline]
    pub fn plain_word(text: &[u8], space: usize) -> Option<(Word, usize)> {
        let block = *text.get(space + 1..)?.first_chunk()?;
        let length = bytes::between(block, b'a', b'z').trailing_ones() as usize;
        let is_plain = text[space] == b' ' && block.get(length) == Some(&b' ');
        Some((is_plain.then(|| Word::starting(block, length))??, space + 1 + length))
    }

    /// The token at `start`, where there is a byte that [starts one](starts_token).
    pub fn at(text: &[u8], start: usize) -> Self {
        let token =
            |end, word| Self { start, end, word, is_capital: text[start].is_ascii_uppercase() };
        if !text[start].is_ascii() {
            return token(run(text, start, |byte| !byte.is_ascii()), Mark::Foreign.into());
        }
        let block = bytes::block(text, start);
        let end = match bytes::letters(block).trailing_ones() as usize {
            16 => run(text, start, |byte| byte.is_ascii_alphabetic()),
            length => start + length,
        };
        match &text[end..] {
            [b' ', ..] => {}
            [b'\'', b't', ..] if end > start && text[end - 1] == b'n' => {
                return token(end + 2, Word::spelled(b"not").unwrap_or(Mark::Unknown.into()));
            }
            // A full stop that lacks its space.
            [b'.', b'A'..=b'Z', b'a'..=b'z' | b' ', ..] if end > start + 1 => {}
            [b'0'..=b'9' | b'_', ..]
            | [b':', b'/', b'/', ..]
            | [b'@' | b'.' | b'/', b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z', ..] => {
                let end = glued_order(text, start, compound_end(text, start));
                return token(end, kind_of(&text[start..end]).into());
            }
            _ => {}
        }
        if let Some(word) = Word::starting(block, end - start) {
            return token(end, word);
        }
        let end = glued_order(text, start, end);
        let mark = match &text[start..end] {
            [b'A'..=b'Z', rest @ ..] if rest.iter().all(u8::is_ascii_lowercase) => Mark::Name,
            letters if letters.iter().all(u8::is_ascii_lowercase) => Mark::Unknown,
            _ => Mark::Identifier,
        };
        token(end, mark.into())
    }
}

fn compound_end(text: &[u8], start: usize) -> usize {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"_@./-+".contains(&byte);
    let mut end = run(text, start, in_name);
    if text[end..].starts_with(b"://") {
        end = run(text, end, |byte| in_name(byte) || b":?=&%#~".contains(&byte));
    }
    start + text[start..end].iter().rposition(u8::is_ascii_alphanumeric).unwrap_or(0) + 1
}

/// Text that was pasted on with no space, as in "12345Send the", ends the token before it.
fn glued_order(text: &[u8], start: usize, end: usize) -> usize {
    let capital = text[start..end].iter().rposition(|byte| !byte.is_ascii_lowercase());
    let opens = |at: &usize| {
        let next =
            || Word::spelled(&text[end + 1..run(text, end + 1, |it| it.is_ascii_lowercase())]);
        *at > start
            && text[*at].is_ascii_uppercase()
            && text.get(end) == Some(&b' ')
            && Word::spelled(&text[*at..end]).is_some_and(|word| match word.part {
                Part::Please => true,
                _ => word.is_verb() && next().is_some_and(Word::opens_object),
            })
    };
    capital.map(|at| start + at).filter(opens).unwrap_or(end)
}

fn kind_of(token: &[u8]) -> Mark {
    let has = |byte| token.contains(&byte);
    let host = token.split(|byte| *byte == b'/').next().unwrap_or(token);
    let ending = host.rsplit(|byte| *byte == b'.').next().filter(|end| end.len() < host.len());
    let digits = token.iter().filter(|byte| byte.is_ascii_digit()).count();
    let letters = token.iter().any(u8::is_ascii_alphabetic);
    match () {
        _ if has(b':') || token.starts_with(b"www.") => Mark::Link,
        _ if has(b'@') && has(b'.') => Mark::Address,
        _ if ending.is_some_and(|ending| DOMAINS.contains(&ending)) => Mark::Link,
        _ if digits >= 5 && (letters || digits == token.len()) && !has(b'/') => Mark::Reference,
        _ if token[0].is_ascii_digit() => Mark::Number,
        _ if has(b'/') || has(b'.') => Mark::Path,
        _ => Mark::Identifier,
    }
}
