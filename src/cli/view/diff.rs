//! A draft's before and after.

use std::time::Duration;

use agentaudit::error::Result;
use agentaudit::evidence::Checked;
use agentaudit::investigate::Value;
use anstyle::AnsiColor;
use similar::{ChangeTag, TextDiff};

use super::line::{Line, blank, plain, styled};
use super::page::{INDENT, Page};
use crate::cli::text::count;
use crate::cli::ui::{FAINT, PLAIN};

const CONTEXT_LINES: usize = 2;
const MAX_LINES: usize = 40;
/// Past this the diff is coarser, but still right.
pub const PATIENCE: Duration = Duration::from_millis(500);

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
        let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(before, after);
        let (limit, mut lines) = (self.limit(MAX_LINES), 0);
        for (index, group) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
            if index > 0 && lines < limit {
                self.note("…".into())?;
            }
            for change in group.iter().flat_map(|op| diff.iter_changes(op)) {
                lines += 1;
                if lines > limit {
                    continue;
                }
                let (sign, style) = match change.tag() {
                    ChangeTag::Delete => ("-", AnsiColor::Red.on_default()),
                    ChangeTag::Insert => ("+", AnsiColor::Green.on_default()),
                    ChangeTag::Equal => (" ", PLAIN),
                };
                let text = change.value().trim_end_matches('\n').replace('\t', "    ");
                let room = self.room(INDENT + 4);
                let lead: Line = blank(INDENT) + styled(style, sign) + styled(FAINT, " │ ");
                for part in styled(style, text).wrapped(room, room, self.limit(12)) {
                    self.put(lead.clone() + part)?;
                }
            }
        }
        match lines.saturating_sub(limit) {
            0 => Ok(()),
            more => self.note(format!("… {} (see --full)", count(more as u64, "more line"))),
        }
    }
}
