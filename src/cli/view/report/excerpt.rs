//! Shortens a text without losing the passages that are marked in it.

use std::ops::Range;

use crate::cli::text::safe;

/// How much is kept on either side of a marked passage, and the most that is kept of one.
const AROUND: usize = 400;
const LONGEST_MARK: usize = 4000;

#[derive(Debug, PartialEq)]
pub enum Piece {
    Plain(String),
    Marked(String),
    /// So many bytes.
    Skipped(usize),
}

/// The first `budget` bytes of `text`, and each of `marks` with its surroundings.
pub fn excerpt(text: &str, marks: &[Range<usize>], budget: usize) -> Vec<Piece> {
    let whole_chars =
        |Range { start, end }| text.floor_char_boundary(start)..text.ceil_char_boundary(end);
    let around = marks.iter().map(|mark| {
        mark.start.saturating_sub(AROUND)..mark.end.min(mark.start + LONGEST_MARK) + AROUND
    });
    let kept = Vec::from_iter(around.chain(std::iter::once(0..budget)).map(whole_chars));
    let marks = Vec::from_iter(marks.iter().cloned().map(whole_chars));

    let edges = |ranges: Vec<Range<usize>>, weight: (isize, isize)| {
        ranges
            .into_iter()
            .flat_map(move |it| [(it.start, weight), (it.end, (-weight.0, -weight.1))])
    };
    let mut edges = Vec::from_iter(edges(kept, (1, 0)).chain(edges(marks, (0, 1))));
    edges.push((text.len(), (0, 0)));
    edges.sort_unstable();
    let (mut pieces, mut from, mut kept, mut marked) = (Vec::new(), 0, 0, 0);
    for (to, (keeps, marks)) in edges {
        match (&text[from..to], pieces.last_mut()) {
            ("", _) => {}
            (part, Some(Piece::Skipped(bytes))) if kept == 0 => *bytes += part.len(),
            (part, _) if kept == 0 => pieces.push(Piece::Skipped(part.len())),
            (part, Some(Piece::Marked(last))) if marked > 0 => *last += &visible(part),
            (part, _) if marked > 0 => pieces.push(Piece::Marked(visible(part))),
            (part, Some(Piece::Plain(last))) => *last += &visible(part),
            (part, _) => pieces.push(Piece::Plain(visible(part))),
        }
        (from, kept, marked) = (to, kept + keeps, marked + marks);
    }
    pieces
}

/// With hidden characters spelled out, other than those that lay out its lines.
fn visible(text: &str) -> String {
    let line = |line: &str| Vec::from_iter(line.split('\t').map(safe)).join("\t");
    Vec::from_iter(text.replace("\r\n", "\n").split('\n').map(line)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::Piece::*;
    use super::*;

    #[test]
    fn a_mark_is_kept_however_far_in_it_is() {
        let text = format!("é{}obey\u{202e}\n{}", "a".repeat(998), "b".repeat(1000));
        let around = |letter: &str| letter.repeat(AROUND);
        assert_eq!(
            excerpt(&text, &[1000..1004, 1002..1008], 1),
            [
                Plain("é".into()),
                Skipped(598),
                Plain(around("a")),
                Marked("obey\\u{202e}\n".into()),
                Plain(around("b")),
                Skipped(600)
            ]
        );
    }

    #[test]
    fn a_short_text_is_whole() {
        assert_eq!(excerpt("a\r\n\tb", &[], usize::MAX), [Plain("a\n\tb".into())]);
        assert_eq!(excerpt("", &[], 9), []);
    }
}
