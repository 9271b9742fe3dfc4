//! Two versions of a text, line by line and word by word.

use agentaudit::compare::align;
use agentaudit::error::Result;
use agentaudit::evidence::Checked;
use agentaudit::investigate::Value;
use anstyle::Style;
use similar::DiffOp;

use super::line::{Line, blank, plain, styled};
use super::page::{INDENT, Page};
use super::words::{ADDED, REMOVED, merged};
use crate::cli::text::count;
use crate::cli::ui::{DOUBTFUL, FAINT, PLAIN};

const CONTEXT_LINES: usize = 2;
const MAX_LINES: usize = 40;
/// How many lines of the screen one line of text may fill.
const MAX_WRAPS: usize = 12;

enum Row<'t> {
    Same(&'t str),
    Removed(&'t str),
    Added(&'t str),
    /// A line, and the one that stands in its place.
    Replaced(&'t str, &'t str),
    Gap,
}

impl Page<'_> {
    pub fn draft(&mut self, outcome: &Checked) -> Result<()> {
        let side = |pointer| {
            self.inquiry.value(outcome, pointer).map(|value| match value {
                Value::Json(_) => Value::Text(format!("{:#}", value.into_json())),
                other => other,
            })
        };
        let (before, after) = (side("/draft/before")?, side("/draft/after")?);
        if let Some((before, after)) = before.text().zip(after.text()) {
            self.heading(
                "Draft",
                plain(if before == after { "unchanged" } else { "- before, + after" }),
            )?;
            return self.diff(before, after);
        }
        for (name, value) in [("before", before), ("after", after)] {
            if !matches!(value, Value::Absent) {
                self.heading("Draft", plain(name))?;
                self.block(blank(INDENT), value, MAX_LINES / 2)?;
            }
        }
        Ok(())
    }

    pub fn diff(&mut self, before: &str, after: &str) -> Result<()> {
        self.diff_rows(INDENT, &rows(before, after, false), MAX_LINES)
    }

    /// In about `lines` lines, unless content is shown whole.
    pub fn word_diff(
        &mut self,
        indent: usize,
        before: &str,
        after: &str,
        lines: usize,
    ) -> Result<()> {
        self.diff_rows(indent, &rows(before, after, true), lines)
    }

    fn diff_rows(&mut self, indent: usize, rows: &[Row], lines: usize) -> Result<()> {
        let limit = self.limit(lines);
        let wraps = self.limit(MAX_WRAPS.min(lines));
        let most_bytes = wraps.saturating_mul(4 * self.width);
        let text =
            |style, text: &str| styled(style, shown(&text[..text.ceil_char_boundary(most_bytes)]));
        for row in rows.iter().take(limit) {
            let mut put = |sign, style, text| self.diff_line(indent, (sign, style), text, wraps);
            match *row {
                Row::Same(same) => put(" ", PLAIN, text(PLAIN, same))?,
                Row::Removed(old) => put("-", REMOVED, text(REMOVED, old))?,
                Row::Added(new) => put("+", ADDED, text(ADDED, new))?,
                Row::Replaced(old, new) => {
                    let [old_text, new_text] = match shown(old) == shown(new) {
                        // Only the invisible differs, so it is spelled out.
                        true => [old.into(), new.into()],
                        false => [shown(old), shown(new)],
                    };
                    match merged(&old_text, &new_text, limit != lines) {
                        Some(both) => put("~", DOUBTFUL, both)?,
                        None => {
                            put("-", REMOVED, text(REMOVED, old))?;
                            put("+", ADDED, text(ADDED, new))?;
                        }
                    }
                }
                Row::Gap => self.put(blank(indent + 2) + styled(FAINT, "…"))?,
            }
        }
        match rows.len().saturating_sub(limit) {
            0 => Ok(()),
            more => self.more(indent + 2, &count(more as u64, "more line")),
        }
    }

    /// Says what was left out for want of room.
    pub fn more(&mut self, indent: usize, what: &str) -> Result<()> {
        self.row(blank(indent), styled(FAINT, format!("… {what} (see --full)")), 2)
    }

    pub fn diff_line(
        &mut self,
        indent: usize,
        (sign, style): (&str, Style),
        text: Line,
        wraps: usize,
    ) -> Result<()> {
        let (lead, room) =
            (blank(indent) + styled(style, sign) + styled(FAINT, " │ "), self.room(indent + 4));
        text.wrapped(room, room, wraps)
            .into_iter()
            .try_for_each(|part| self.put(lead.clone() + part))
    }
}

fn shown(line: &str) -> String {
    line.trim_end_matches(['\n', '\r']).replace('\t', "    ")
}

fn rows<'t>(before: &'t str, after: &'t str, pairs_lines: bool) -> Vec<Row<'t>> {
    let [old, new] = [before, after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut rows = Vec::new();
    for group in similar::group_diff_ops(align(&old, &new), CONTEXT_LINES) {
        rows.extend((!rows.is_empty()).then_some(Row::Gap));
        for op in group {
            let (old, new) = (&old[op.old_range()], &new[op.new_range()]);
            match op {
                DiffOp::Equal { .. } => rows.extend(old.iter().map(|line| Row::Same(line))),
                _ if pairs_lines && (old.len() == new.len() || old.len().min(new.len()) == 1) => {
                    let paired = old.len().min(new.len());
                    rows.extend(old.iter().zip(new).map(|(old, new)| Row::Replaced(old, new)));
                    rows.extend(old[paired..].iter().map(|line| Row::Removed(line)));
                    rows.extend(new[paired..].iter().map(|line| Row::Added(line)));
                }
                _ => {
                    rows.extend(old.iter().map(|line| Row::Removed(line)));
                    rows.extend(new.iter().map(|line| Row::Added(line)));
                }
            }
        }
    }
    rows
}
