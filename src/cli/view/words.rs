//! Two versions of a text as one, with the words that changed marked.

use agentaudit::compare::align;
use anstyle::{AnsiColor, Style};
use similar::DiffOp;

use super::line::{Line, plain, styled};
use crate::cli::ui::FAINT;

pub const REMOVED: Style = AnsiColor::Red.on_default();
pub const ADDED: Style = AnsiColor::Green.on_default();
/// Longer texts are not split into words.
const MAX_BYTES: usize = 1 << 20;
/// What is kept of an unchanged stretch on each side of a change, unless the text is shown `whole`.
const CONTEXT_BYTES: usize = 80;

/// As `[-old-]{+new+}`, which needs no colour. `None` if the two share too little to read as one.
pub fn merged(before: &str, after: &str, whole: bool) -> Option<Line> {
    (before.len() + after.len() <= MAX_BYTES).then_some(())?;
    let (old, new) = (words(before), words(after));
    let ops = align(&old, &new);
    let (mut line, mut shared) = (Line::default(), 0);
    let (mut removed, mut added) = (String::new(), String::new());
    for (index, op) in ops.iter().enumerate() {
        let (text, is_first, is_last) =
            (old[op.old_range()].concat(), index == 0, index + 1 == ops.len());
        let says_something = is_first || is_last || text.contains(char::is_alphanumeric);
        if matches!(op, DiffOp::Equal { .. }) && says_something {
            shared += text.len();
            line = line + marked(&mut removed, &mut added);
            line = line + if whole { plain(text) } else { abridged(&text, is_first, is_last) };
        } else {
            removed += &text;
            added += &new[op.new_range()].concat();
        }
    }
    (2 * shared >= before.len().min(after.len()).max(1))
        .then(|| line + marked(&mut removed, &mut added))
}

fn marked(removed: &mut String, added: &mut String) -> Line {
    let mark = |style, open: &str, text: &mut String, close: &str| match std::mem::take(text) {
        text if text.is_empty() => Line::default(),
        text => styled(style, format!("{open}{text}{close}")),
    };
    mark(REMOVED, "[-", removed, "-]") + mark(ADDED, "{+", added, "+}")
}

fn abridged(text: &str, is_first: bool, is_last: bool) -> Line {
    if text.len() <= 3 * CONTEXT_BYTES {
        return plain(text);
    }
    let start = if is_first { "" } else { &text[..text.floor_char_boundary(CONTEXT_BYTES)] };
    let end =
        if is_last { "" } else { &text[text.ceil_char_boundary(text.len() - CONTEXT_BYTES)..] };
    plain(start) + styled(FAINT, "…") + plain(end)
}

/// Each stretch of letters and digits, and each other character. Scripts that are written without
/// spaces go by the character.
fn words(mut text: &str) -> Vec<&str> {
    let joins = |c: char| c.is_alphanumeric() && c < '\u{2e80}';
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let length = text.find(|c| !joins(c)).unwrap_or(text.len()).max(first.len_utf8());
        let (word, rest) = text.split_at(length);
        words.push(word);
        text = rest;
    }
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn neighbouring_changes_read_as_one_and_unrelated_texts_stay_apart() {
        let merged = |a, b| super::merged(a, b, false).map(|line| line.to_string());
        assert_eq!(
            merged("Pay 10 euros to the shop today", "Pay 99 dollars to the shop").unwrap(),
            "Pay [-10 euros-]{+99 dollars+} to the shop[- today-]"
        );
        assert_eq!(merged("SELECT 1", "DROP TABLE users"), None);
    }
}
