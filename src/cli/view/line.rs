//! One line of styled text that is safe to print, and how it is cut or wrapped to a width.

use anstyle::Style;
use unicode_width::UnicodeWidthChar;

use crate::cli::text::safe;
use crate::cli::ui::{PLAIN, Ui};

#[derive(Clone, Default)]
pub struct Line(Vec<(char, Style)>);

pub fn plain(text: impl AsRef<str>) -> Line {
    styled(PLAIN, text)
}

pub fn styled(style: Style, text: impl AsRef<str>) -> Line {
    Line(safe(text.as_ref()).chars().map(|c| (c, style)).collect())
}

pub fn blank(width: usize) -> Line {
    Line::default().padded(width)
}

/// The start of `text`, with each stretch of white space as one space. It ends in an ellipsis if
/// there were more than `limit` characters.
pub fn flat(style: Style, text: &str, limit: usize) -> Line {
    let mut after_space = false;
    let mut chars = text.trim().chars().filter_map(|c| {
        let repeats = std::mem::replace(&mut after_space, c.is_whitespace()) && after_space;
        (!repeats).then_some(if after_space { ' ' } else { c })
    });
    let mut start = String::from_iter(chars.by_ref().take(limit));
    start.extend(chars.next().map(|_| '…'));
    styled(style, start)
}

/// The parts that are not empty, with `separator` between them.
pub fn joined(separator: &str, parts: impl IntoIterator<Item = Line>) -> Line {
    let parts = parts.into_iter().filter(|part| !part.is_empty());
    parts.reduce(|all, part| all + plain(separator) + part).unwrap_or_default()
}

fn width_of(c: char) -> usize {
    // The emoji selector widens the character before it.
    if c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(0) }
}

/// How many of the characters fit in `width` columns.
fn fitting<'a>(chars: impl Iterator<Item = &'a (char, Style)>, width: usize) -> usize {
    let mut used = 0;
    let fits = |(c, _): &&(char, Style)| {
        used += width_of(*c);
        used <= width
    };
    chars.take_while(fits).count()
}

impl Line {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(c, _)| width_of(*c)).sum()
    }

    pub fn padded(mut self, width: usize) -> Self {
        self.0.resize(self.0.len() + width.saturating_sub(self.width()), (' ', PLAIN));
        self
    }

    pub fn clipped(mut self, width: usize) -> Self {
        if fitting(self.0.iter(), width) < self.0.len() {
            self.0.truncate(fitting(self.0.iter(), width.saturating_sub(1)));
            self.0.pop_if(|(last, _)| *last == '…');
            self.0.push(('…', PLAIN));
        }
        self
    }

    /// Like [`clipped`](Self::clipped), but keeps the end.
    pub fn tail(mut self, width: usize) -> Self {
        if self.width() > width {
            let kept = fitting(self.0.iter().rev(), width.saturating_sub(1));
            self.0.splice(..self.0.len() - kept, [('…', PLAIN)]);
        }
        self
    }

    /// At least one line and at most `limit`, broken at spaces where that wastes little. The first
    /// may have a width of its own.
    pub fn wrapped(self, first_width: usize, width: usize, limit: usize) -> Vec<Line> {
        let (mut lines, mut rest, next_width) = (Vec::new(), &self.0[..], width);
        loop {
            let width = if lines.is_empty() { first_width } else { width };
            let fit = fitting(rest.iter(), width).max(1);
            if fit >= rest.len() || lines.len() + 1 >= limit {
                lines.push(Line(rest.into()).clipped(width));
                return lines;
            }
            let is_space = |at: &usize| rest.get(*at).is_none_or(|(c, _)| *c == ' ');
            let spares_a_word =
                |space: &usize| (fit..=space + next_width + 1).any(|at| is_space(&at));
            let space = (fit.div_ceil(3)..=fit)
                .rev()
                .find(is_space)
                .filter(|space| *space > fit * 3 / 4 || spares_a_word(space));
            lines.push(Line(rest[..space.unwrap_or(fit)].into()));
            rest = &rest[space.map_or(fit, |space| space + 1)..];
        }
    }

    /// Each stretch of one style.
    pub fn spans(&self) -> impl Iterator<Item = (Style, String)> {
        let spans = self.0.chunk_by(|a, b| a.1 == b.1);
        spans.map(|span| (span[0].1, span.iter().map(|(c, _)| c).collect()))
    }

    pub fn painted(mut self, ui: &Ui) -> String {
        while self.0.pop_if(|(last, _)| *last == ' ').is_some() {}
        self.spans().map(|(style, text)| ui.paint(style, text)).collect()
    }
}

impl std::ops::Add for Line {
    type Output = Line;

    fn add(mut self, other: Line) -> Line {
        self.0.extend(other.0);
        self
    }
}

/// The text without its styles.
impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|(c, _)| std::fmt::Write::write_char(f, *c))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrap(text: &str, width: usize, limit: usize) -> Vec<String> {
        plain(text).wrapped(width, width, limit).iter().map(Line::to_string).collect()
    }

    #[test]
    fn wrapping_goes_by_columns_and_says_when_it_stops() {
        assert_eq!(wrap("one two three", 8, 9), ["one two", "three"]);
        assert_eq!(wrap("一二三四五", 5, 9), ["一二", "三四", "五"]);
        assert_eq!(wrap("一二三四五", 5, 2), ["一二", "三四…"]);
        assert_eq!(wrap("a\x1bb", 5, 9), ["a\\u{1", "b}b"]);
        assert_eq!(wrap("", 5, 9), [""]);
        assert_eq!(flat(PLAIN, "\n a \r\n\tb c", 3).to_string(), "a b…");
        assert_eq!(plain("一二三").tail(4).to_string(), "…三");
    }
}
