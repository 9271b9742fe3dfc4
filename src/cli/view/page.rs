//! The shapes that every view is made of: rows, quotations and lists of fields.

use std::io::Write;

use agentaudit::error::Result;
use agentaudit::investigate::{Inquiry, Loss, Value};
use agentaudit::json::Json;
use anstyle::Style;

use super::line::{Line, blank, flat, plain, styled};
use crate::cli::text::count;
use crate::cli::ui::{BAD, FAINT, PLAIN, STRONG};
use crate::cli::{Settings, Ui};

pub const INDENT: usize = 2;
pub const ALL: usize = usize::MAX;
const LABEL_WIDTH: usize = 11;
/// More fields than this are summed up by their top level.
const MAX_FIELDS: usize = 30;
/// A longer line is laid out piece by piece, to bound the memory that it takes.
const PIECE_BYTES: usize = 1 << 20;

/// A row of a view's header: its label and its text.
pub type Fact = (&'static str, Line);

pub struct Page<'a> {
    pub ui: &'a mut Ui,
    pub inquiry: &'a Inquiry,
    pub settings: &'a Settings,
    pub width: usize,
    /// Whether content is shown whole.
    pub full: bool,
}

impl<'a> Page<'a> {
    pub fn new(ui: &'a mut Ui, inquiry: &'a Inquiry, settings: &'a Settings, full: bool) -> Self {
        Self { width: ui.width(), ui, inquiry, settings, full }
    }

    pub fn limit(&self, usual: usize) -> usize {
        if self.full { ALL } else { usual }
    }

    /// A line that is known to fit.
    pub fn put(&mut self, line: Line) -> Result<()> {
        let painted = line.painted(self.ui);
        Ok(writeln!(self.ui, "{painted}")?)
    }

    /// `body` after `lead`, wrapped to stay on the right of it.
    pub fn row(&mut self, mut lead: Line, body: Line, lines: usize) -> Result<()> {
        let (indent, room) = (lead.width(), self.room(lead.width()));
        for line in body.wrapped(room, room, lines) {
            self.put(std::mem::replace(&mut lead, blank(indent)) + line)?;
        }
        Ok(())
    }

    pub fn room(&self, indent: usize) -> usize {
        self.width.saturating_sub(indent).max(8)
    }

    /// A row of a view's header.
    pub fn labelled(&mut self, label: &str, body: Line) -> Result<()> {
        if body.is_empty() {
            return Ok(());
        }
        self.row(styled(FAINT, label).padded(LABEL_WIDTH), body, self.limit(6))
    }

    pub fn facts(&mut self, facts: Vec<Fact>) -> Result<()> {
        facts.into_iter().try_for_each(|(label, body)| self.labelled(label, body))
    }

    pub fn heading(&mut self, title: &str, note: Line) -> Result<()> {
        self.put(Line::default())?;
        self.row(styled(STRONG, title) + blank(2), note, ALL)
    }

    /// Text with its own line breaks, behind a bar. A preview leaves out blank lines.
    pub fn quote(&mut self, mut lead: Line, text: &str, style: Style, limit: usize) -> Result<()> {
        let (indent, room) = (lead.width(), self.room(lead.width() + 2));
        let lines = text.lines().filter(|line| limit == ALL || !line.trim().is_empty());
        let mut lines = lines.flat_map(pieces);
        let mut left = limit;
        while left > 0 && !self.ui.is_closed() {
            let Some(line) = lines.next() else { return Ok(()) };
            let shown = &line[..line.ceil_char_boundary(left.saturating_mul(room * 4 + 4))];
            let parts = styled(style, shown.replace('\t', "    ")).wrapped(room, room, left);
            left -= parts.len();
            for part in parts {
                self.put(std::mem::replace(&mut lead, blank(indent)) + styled(FAINT, "│ ") + part)?;
            }
        }
        match lines.count() as u64 {
            0 => Ok(()),
            more => self.row(lead, styled(FAINT, format!("… {}", count(more, "more line"))), 1),
        }
    }

    /// A value in at most `lines` lines, keeping its layout.
    pub fn block(&mut self, lead: Line, value: Value, lines: usize) -> Result<()> {
        let lines = self.limit(lines);
        match value {
            Value::Text(text) if !text.trim().is_empty() => self.quote(lead, &text, PLAIN, lines),
            Value::Json(text) if lines != ALL => self.quote(lead, &text, PLAIN, lines),
            Value::Json(_) => self.quote(lead, &format!("{:#}", value.into_json()), PLAIN, lines),
            Value::Absent => Ok(()),
            _ => self.row(lead, self.preview(&value, PLAIN, 1), ALL),
        }
    }

    /// Enough of a value's start to fill `lines` lines.
    pub fn preview(&self, value: &Value, style: Style, lines: usize) -> Line {
        match value {
            Value::Absent => Line::default(),
            Value::Text(text) if text.trim().is_empty() => styled(FAINT, "(empty)"),
            Value::Text(text) | Value::Json(text) => {
                flat(style, text, lines.saturating_mul(self.width))
            }
            Value::Unavailable(loss @ Loss::Damaged) => styled(BAD, format!("({loss})")),
            Value::Unavailable(loss) => styled(FAINT, format!("({loss})")),
        }
    }

    /// Structured data as a column of names and a column of values, each in at most `lines` lines.
    pub fn fields(&mut self, indent: usize, value: &Json, lines: usize) -> Result<()> {
        let Some(object) = value.as_object().filter(|object| !object.is_empty()) else {
            return self.block(blank(indent), Value::of(value), lines);
        };
        let mut rows = Vec::new();
        object.iter().for_each(|(key, value)| leaves(key.into(), value, &mut rows));
        if rows.len() > self.limit(MAX_FIELDS) {
            rows = object.iter().map(|(key, value)| (key.into(), value)).collect();
        }
        let more = rows.len().saturating_sub(self.limit(MAX_FIELDS));
        rows.truncate(rows.len() - more);

        let widths = rows.iter().map(|(name, _)| plain(name).width());
        let column = widths.filter(|width| *width <= self.room(indent) * 2 / 5).max().unwrap_or(0);
        let lines = self.limit(lines);
        for (name, value) in rows {
            let mut name = styled(FAINT, name);
            if name.width() > column {
                self.row(blank(indent), std::mem::take(&mut name), self.limit(2))?;
            }
            let lead = blank(indent) + name.padded(column + 2);
            match value.as_str() {
                Some(text) if text.trim().contains('\n') => self.quote(lead, text, PLAIN, lines)?,
                Some(text) if !text.trim().is_empty() => self.verbatim(lead, text, lines)?,
                _ => self.verbatim(lead, &value.to_string(), lines)?,
            }
        }
        if more > 0 {
            self.row(
                blank(indent),
                styled(FAINT, format!("… {}", count(more as u64, "more field"))),
                1,
            )?;
        }
        Ok(())
    }

    fn verbatim(&mut self, lead: Line, text: &str, lines: usize) -> Result<()> {
        if text.len() > PIECE_BYTES {
            return self.quote(lead, text, PLAIN, lines);
        }
        let shown = &text[..text.ceil_char_boundary(lines.saturating_mul(self.width * 4))];
        self.row(lead, plain(shown), lines)
    }

    /// What to run next. A command stays on one line, to be copied, unless logged text is quoted in it.
    pub fn next(&mut self, steps: &[(&str, String)]) -> Result<()> {
        self.put(Line::default())?;
        self.steps(steps)
    }

    /// Like [`next`](Self::next), where a blank line is there already.
    pub fn steps(&mut self, steps: &[(&str, String)]) -> Result<()> {
        let commands =
            Vec::from_iter(steps.iter().map(|step| plain(self.settings.suggest(&step.1))));
        let column = steps.iter().map(|step| step.0.len() + 3).max().unwrap_or(0);
        let side_by_side = commands.iter().all(|command| column + command.width() <= self.width);
        for ((purpose, typed), command) in steps.iter().zip(commands) {
            let purpose = styled(FAINT, format!("{purpose}:"));
            if side_by_side {
                self.put(purpose.padded(column) + command)?;
                continue;
            }
            self.put(purpose)?;
            match typed.contains('\'') {
                true => self.row(blank(INDENT), command, ALL)?,
                false => self.put(blank(INDENT) + command)?,
            }
        }
        Ok(())
    }
}

fn pieces(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let (piece, after) =
            rest.map(|rest| rest.split_at(rest.floor_char_boundary(PIECE_BYTES)))?;
        rest = Some(after).filter(|after| !after.is_empty());
        Some(piece)
    })
}

fn leaves<'j>(name: String, value: &'j Json, rows: &mut Vec<(String, &'j Json)>) {
    match value.as_object().filter(|object| !object.is_empty() && name.len() < 200) {
        Some(object) => {
            object.iter().for_each(|(key, value)| leaves(format!("{name}.{key}"), value, rows))
        }
        None => rows.push((name, value)),
    }
}
