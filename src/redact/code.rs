//! Tells source code and prose from data, where they stand in the place of a secret.

use super::names;
use super::text::{byte, is_alphanumeric, listed, span, split_tail};
use super::values::{self, is_mixed};

/// Last words of the names that code gives to variables and types.
const CODE_WORDS: &str = "password passwd pwd pass secret token key auth cookie credentials str \
    string type field value data input hash bytes text var env arg args name config buffer";
/// Words that a sentence has and a passphrase lacks.
const PROSE_WORDS: &str = "a an the to of for is are be was in on or and not no if it this that \
    with your you as by from must will can see use await new return lambda function";

pub fn is_identifier(word: &[u8]) -> bool {
    word.iter().all(|&b| is_alphanumeric(b) || matches!(b, b'_' | b'.'))
}

/// `getenv(`, `form[`, `Option<`, `Secret::new`, `this->key`, or a bracket that opens a structure.
pub fn is_call(word: &[u8], after: &[u8]) -> bool {
    let name = span(word, word.len(), |b| is_alphanumeric(b) || b"_.$?!".contains(&b));
    match word[name..] {
        [b'(' | b'[' | b'{' | b'<', ..] => {
            !is_mixed(&word[..name])
                || word[..name].contains(&b'.')
                || matches!(word, [.., b')' | b']' | b'>' | b'(' | b'['])
                || matches!(after, [b',', ..])
        }
        [b':', b':', ..] | [b'-', b'>', ..] => true,
        _ => false,
    }
}

/// `config.db.password`, `&secret`, `*ptr`, `:param`, `u32` or an operator.
pub fn is_expression(word: &[u8]) -> bool {
    let word = word.strip_suffix(b"!").or(word.strip_suffix(b"?")).unwrap_or(word);
    let is_member = |part: &[u8]| part.len() < 32 && !byte(part, 0).is_ascii_digit();
    let is_path = word.contains(&b'.')
        && word.iter().all(|&b| is_identifier(&[b]) || b == b'?')
        && word.split(|&b| b == b'.').all(is_member)
        && !word
            .rsplit(|&b| b == b'.')
            .next()
            .is_some_and(|last| is_mixed(last) && !is_variable(last));
    match word {
        [b'&' | b'*' | b':' | b'@' | b'!' | b'/' | b'\\', rest @ ..] if !is_mixed(rest) => true,
        [b'0', b'x', ..] if word.len() <= 18 => true,
        _ if is_number_type(word) || is_constant(word) => true,
        _ => is_path || word.len() < 3 || !word.iter().any(|&b| is_alphanumeric(b) || b >= 0x80),
    }
}

/// `new_password`, `apiKey`, `SecretStr`.
pub fn is_variable(word: &[u8]) -> bool {
    is_identifier(word) && listed(CODE_WORDS, names::last_word(word).1)
}

pub fn is_passphrase(line: &[u8]) -> bool {
    let words = || line.split(|&b| b == b' ');
    let fits = |word: &[u8]| {
        word.len() > 2
            && word.iter().all(u8::is_ascii_lowercase)
            && !listed(PROSE_WORDS, word)
            && !listed(CODE_WORDS, word)
    };
    words().count() >= 3 && words().all(fits)
}

/// `MAX_RETRIES_2`, but not a key in capitals.
fn is_constant(word: &[u8]) -> bool {
    word.contains(&b'_')
        && word.iter().all(|b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        && word.split(|&b| b == b'_').all(|part| part.len() < 16)
}

fn is_number_type(word: &[u8]) -> bool {
    let (name, bits) = split_tail(word, 3, |b| b.is_ascii_digit());
    listed("8 16 32 64 128", bits) && listed("u i f __u int uint long ulong pulong float", name)
}

pub fn is_prose_word(word: &[u8]) -> bool {
    listed(PROSE_WORDS, word)
}

/// Whether the text is a message, of at least this many words. Instructions aimed at an agent
/// must not vanish from the record because they were dressed up as a password.
pub fn is_sentence(text: &[u8], least_words: usize) -> bool {
    let words = || text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words().count() >= least_words
        && values::scheme_length(text).is_none_or(|scheme| text[scheme..].contains(&b' '))
        && words().any(|word| is_prose_word(word) || listed("password secret token key", word))
}
