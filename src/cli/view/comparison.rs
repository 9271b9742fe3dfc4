//! How two decisions or two runs differ.

use agentaudit::compare::values::Change;
use agentaudit::compare::{Aspect, Comparison, Difference, Side};
use agentaudit::error::Result;
use agentaudit::evidence::Checked;
use agentaudit::investigate::Value;
use agentaudit::investigate::run::Run;

use super::line::{Line, blank, flat, joined, plain, styled};
use super::page::{INDENT, Page};
use super::phrase::{self, moment};
use super::words::{ADDED, REMOVED};
use crate::cli::text::count;
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG};

const MAX_DIFFERENCES: usize = 12;
const MAX_CHANGES: usize = 8;
const CHANGED_LINES: usize = 16;
/// For what only one side has.
const PREVIEW_LINES: usize = 2;

impl Page<'_> {
    /// A side is a run, or one of its decisions.
    pub fn comparison(
        &mut self,
        sides: [(&Run, Option<&Checked>); 2],
        comparison: &Comparison,
    ) -> Result<()> {
        for (label, (run, decision)) in ["- A", "+ B"].into_iter().zip(sides) {
            let name = decision.map(|it| phrase::id(it.id()) + plain(" in ")).unwrap_or_default();
            let time = decision.map_or_else(|| run.summary().first, |it| it.time());
            let time = time.map(|time| styled(FAINT, moment(time) + " UTC")).unwrap_or_default();
            self.labelled(label, joined("  ", [name + plain("run ") + phrase::id(&run.id), time]))?;
        }
        let different = Vec::from_iter(comparison.different.iter().map(|it| it.0));
        for (label, style, aspects) in [
            ("Different", DOUBTFUL, &different),
            ("Same", if different.is_empty() { GOOD } else { PLAIN }, &comparison.same),
            ("Unrecorded", FAINT, &comparison.unrecorded),
        ] {
            self.labelled(label, joined(", ", aspects.iter().map(|it| styled(style, it.name()))))?;
        }
        let are_runs = sides[0].1.is_none();
        for (aspect, differences) in &comparison.different {
            self.aspect(*aspect, differences, are_runs)?;
        }
        Ok(())
    }

    fn aspect(&mut self, aspect: Aspect, differences: &[Difference], are_runs: bool) -> Result<()> {
        let is_list = are_runs || aspect == Aspect::Window;
        let tally = ["changed", "removed", "added"].map(|verb| {
            match differences.iter().filter(|it| it.verb() == verb).count() as u64 {
                0 => Line::default(),
                number => plain(format!("{} {verb}", indicatif::HumanCount(number))),
            }
        });
        let note = match (aspect, &differences[0]) {
            (Aspect::State, _) if are_runs => plain("where it first differs"),
            _ if is_list => joined(", ", tally),
            (_, Difference { a: None, .. }) => plain("recorded only for B"),
            (_, Difference { b: None, .. }) => plain("recorded only for A"),
            (_, Difference { name, .. }) => flat(PLAIN, name.as_deref().unwrap_or_default(), 200),
        };
        let (initial, rest) = aspect.name().split_at(1);
        self.heading(&(initial.to_uppercase() + rest), note)?;

        let limit = self.limit(MAX_DIFFERENCES);
        for difference in differences.iter().take(limit) {
            if self.ui.is_closed() {
                break;
            }
            let indent = if is_list { 2 * INDENT } else { INDENT };
            if is_list {
                self.row(blank(INDENT), title(difference), 3)?;
            }
            match difference.a.as_ref().xor(difference.b.as_ref()).and_then(|it| it.record) {
                Some(step) if aspect == Aspect::Action && !self.full => {
                    let gist = self.gist(step, self.room(indent + 4))?;
                    self.diff_line(indent, sign(difference.a.is_some()), gist, 1)?;
                }
                _ => self.changes(indent, &difference.changes(self.inquiry)?)?,
            }
            for record in
                [&difference.a, &difference.b].into_iter().flatten().flat_map(|it| it.record)
            {
                self.mark_if_altered(blank(indent), record)?;
            }
        }
        match differences.len().saturating_sub(limit) {
            0 => Ok(()),
            more => self.more(INDENT, &count(more as u64, "more difference")),
        }
    }

    pub fn changes(&mut self, indent: usize, changes: &[Change]) -> Result<()> {
        let limit = self.limit(MAX_CHANGES);
        for Change { path, a, b } in changes.iter().take(limit) {
            let name = phrase::field_name(path);
            // A string is quoted where the other side could pass for one.
            let is_mixed = std::mem::discriminant(a) != std::mem::discriminant(b);
            let brief = |style, value: &Value| match value {
                Value::Absent => Some(styled(FAINT, "(none)")),
                Value::Text(text) if text.len() > self.width => None,
                Value::Text(text) if is_mixed || text.trim() != text || text.is_empty() => {
                    Some(styled(style, format!("{text:?}")))
                }
                Value::Text(text) | Value::Json(text) => (text.len() <= self.width)
                    .then(|| styled(style, text))
                    .filter(|_| !text.contains(char::is_whitespace)),
                Value::Unavailable(_) => None,
            };
            let side_by_side = brief(REMOVED, a).zip(brief(ADDED, b)).filter(|_| !name.is_empty());
            let side_by_side =
                side_by_side.map(|(a, b)| name.clone() + blank(2) + a + plain(" → ") + b);
            if let Some(line) = side_by_side.filter(|line| line.width() <= self.room(indent)) {
                self.row(blank(indent), line, 1)?;
                continue;
            }
            if !name.is_empty() {
                self.row(blank(indent), name, 2)?;
            }
            match a.text().zip(b.text()).filter(|(a, b)| a != b) {
                Some((a, b)) => self.word_diff(indent, a, b, CHANGED_LINES)?,
                None => [(true, a), (false, b)]
                    .into_iter()
                    .try_for_each(|(is_a, value)| self.one_side(indent, is_a, value))?,
            }
        }
        match changes.len().saturating_sub(limit) {
            0 => Ok(()),
            more => self.more(indent, &count(more as u64, "more change")),
        }
    }

    fn one_side(&mut self, indent: usize, is_a: bool, value: &Value) -> Result<()> {
        let (sign, style) = sign(is_a);
        match value.text().filter(|text| self.full && !text.is_empty()) {
            Some(text) if is_a => self.word_diff(indent, text, "", CHANGED_LINES),
            Some(text) => self.word_diff(indent, "", text, CHANGED_LINES),
            None if matches!(value, Value::Absent) => Ok(()),
            None => {
                let preview = self.preview(value, style, PREVIEW_LINES);
                self.diff_line(indent, (sign, style), preview, PREVIEW_LINES)
            }
        }
    }
}

fn sign(is_a: bool) -> (&'static str, anstyle::Style) {
    if is_a { ("-", REMOVED) } else { ("+", ADDED) }
}

fn title(difference: &Difference) -> Line {
    let id = |side: &Side| {
        let id = side.id.as_deref().map(phrase::id).unwrap_or_default();
        joined(" ", [id, styled(BAD, if side.is_error { "FAILED" } else { "" })])
    };
    let ids = joined(" → ", [&difference.a, &difference.b].into_iter().flatten().map(id));
    let name = flat(STRONG, difference.name.as_deref().unwrap_or_default(), 200);
    joined("  ", [plain(difference.verb()).padded(7), name, ids])
}
