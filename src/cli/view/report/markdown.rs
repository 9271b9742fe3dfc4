//! The report as a section of a postmortem, in CommonMark.
//!
//! Logged text stands only in code spans and fences, where nothing is markup. It is in no table,
//! since renderers disagree on how a cell escapes a bar.

use std::fmt::Display;
use std::io::Write;

use agentaudit::error::Result;
use agentaudit::evidence::Checked;
use agentaudit::injection::Finding;
use agentaudit::investigate::Value;
use foldhash::HashSet;

use super::Report;
use super::excerpt::{Piece, excerpt};
use super::rows::{Decided, Row};
use crate::cli::text::{count, safe};
use crate::cli::ui::BAD;
use crate::cli::view::harness::readable;
use crate::cli::view::line::{Line, joined, plain};
use crate::cli::view::phrase::{self, is_call};
use crate::cli::view::trace::verdict_words;

const MOST_FINDINGS: usize = 5;
const MOST_PARTS: usize = 8;
const MOST_ITEMS: usize = 20;
const MOST_STEPS: usize = 40;
const QUOTED_BYTES: usize = 1200;
const LINE_COLUMNS: usize = 110;

/// More backticks than stand together anywhere in `text`, and at least `least`.
fn fence_for(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: impl Display) -> String {
    let text = text.to_string();
    let (text, fence) = (safe(text.trim()), fence_for(&text, 1));
    let pad = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn block(text: &str, budget: usize) -> String {
    let show = |piece| match piece {
        Piece::Plain(text) | Piece::Marked(text) => text,
        Piece::Skipped(bytes) => format!("\n[{} not shown]", phrase::size(bytes as u64)),
    };
    let text = String::from_iter(excerpt(text, &[], budget).into_iter().map(show));
    let fence = fence_for(&text, 3);
    format!("{fence}text\n{}\n{fence}", text.trim_end())
}

impl Report<'_> {
    pub(super) fn write_markdown(&self, out: &mut impl Write) -> Result<()> {
        writeln!(out, "## What the agent saw\n")?;
        for (name, text) in &self.facts {
            let lead = if name.is_empty() { "  -".into() } else { format!("- **{name}:**") };
            writeln!(out, "{lead} {}", code(text))?;
        }
        let mut findings = self.injections.iter().take(self.page.limit(MOST_FINDINGS));
        findings.try_for_each(|finding| self.write_finding(finding, out))?;
        if let Some(row) = self.focus.map(|row| &self.rows.all[row])
            && let Some((record, decided)) = self.record(row).zip(row.decided.as_ref())
        {
            self.write_decision(record, decided, out)?;
            self.write_window(record, decided, out)?;
        }
        writeln!(out, "\n### Timeline\n\n{}", block(&self.timeline()?, usize::MAX))?;
        let (checkpoint, export) = (code(self.checkpoint()?), code(self.export_command()));
        Ok(writeln!(
            out,
            "\nTimes are UTC. Checkpoint: {checkpoint}. {export} makes a file that `agentaudit verify` checks."
        )?)
    }

    fn write_finding(&self, finding: &Finding, out: &mut impl Write) -> Result<()> {
        let records = &self.run.records;
        let source = &finding.source;
        let names = [&source.uri, &source.tool, &source.source_type].into_iter().flatten();
        let place = names.take(1).map(|name| format!("{} in ", code(name))).collect::<String>();
        writeln!(out, "\n### An injected instruction\n")?;
        writeln!(
            out,
            "Found in {place}record {}, bytes {} to {}, by the signals {}:\n\n{}\n",
            code(records[finding.position].id()),
            finding.span.start,
            finding.span.end,
            code(finding.signals.join(", ")),
            block(&finding.text, self.page.limit(QUOTED_BYTES)),
        )?;
        if finding.acts.is_empty() {
            writeln!(out, "There is no sign that the agent acted on it.")?;
        }
        for act in finding.acts.iter().take(self.page.limit(3)) {
            let record = &records[act.position];
            let gist = self.page.gist(record, LINE_COLUMNS)?.clipped(2 * LINE_COLUMNS);
            writeln!(out, "- **The agent acted on it** in {}: {}", code(record.id()), code(gist))?;
        }
        Ok(())
    }

    fn write_decision(
        &self,
        record: &Checked,
        decided: &Decided,
        out: &mut impl Write,
    ) -> Result<()> {
        let (inquiry, budget) = (self.page.inquiry, self.page.limit(QUOTED_BYTES));
        let at = record.time().map(|time| format!(", at {}", phrase::moment(time)));
        writeln!(out, "\n### The decision {}{}\n", code(record.id()), at.unwrap_or_default())?;
        let action = match is_call(record) {
            true => {
                format!("{} {:#}", phrase::tool(record), inquiry.restored(record, "/action/args")?)
            }
            false => self.page.gist(record, QUOTED_BYTES)?.to_string(),
        };
        writeln!(out, "{}", block(&action, budget))?;
        for row in decided.outcomes.iter().map(|row| &self.rows.all[*row]) {
            let (Some(outcome), input) = (self.record(row), self.input(row)) else { continue };
            for (name, slot) in [("It failed", &input.error), ("Its result", &input.content)] {
                match readable(outcome, inquiry.read(outcome, slot)?) {
                    Value::Absent => {}
                    Value::Unavailable(loss) => writeln!(out, "\n{name}: {}", code(loss))?,
                    Value::Text(text) | Value::Json(text) => {
                        writeln!(out, "\n{name}:\n\n{}", block(&text, budget))?
                    }
                }
            }
        }

        let parts = self.telling_parts(decided);
        if !parts.is_empty() {
            writeln!(out, "\n#### Where its values came from\n")?;
        }
        for (value, part) in parts.into_iter().take(self.page.limit(MOST_PARTS)) {
            let place = part.origins.first().map(|origin| {
                let source = code(self.source_name(&self.flows.sources[origin.source]));
                format!(" ({source}, bytes {} to {})", origin.range.start, origin.range.end)
            });
            let (name, verdict) =
                (code(self.part_name(value, part)), verdict_words(part.verdict).1);
            writeln!(out, "- {name}: {verdict}{}", place.unwrap_or_default())?;
        }

        writeln!(out, "\n#### The eight questions\n")?;
        for (number, reply) in (1..).zip(self.replies(record, decided)) {
            write!(out, "{number}. **{}**", reply.question)?;
            if !reply.known.is_empty() {
                write!(out, " {}", code(reply.known))?;
            }
            match reply.missing.is_empty() {
                true => writeln!(out)?,
                false => writeln!(
                    out,
                    " Open: it lacks {}.",
                    reply.missing.join(", ").replace('_', r"\_")
                )?,
            }
        }
        Ok(())
    }

    fn write_window(
        &self,
        record: &Checked,
        decided: &Decided,
        out: &mut impl Write,
    ) -> Result<()> {
        let window = Vec::from_iter(self.rows.window(&decided.view));
        let shown = self.worth_showing(&window, MOST_ITEMS);
        let cut =
            (shown.len() < window.len()).then(|| format!(" These are {} of them.", shown.len()));
        writeln!(
            out,
            "\n#### Its window\n\n{}.{}\n",
            self.window_note(decided),
            cut.unwrap_or_default()
        )?;
        for row in shown.into_iter().map(|row| &self.rows.all[row]) {
            let age = self
                .input(row)
                .time
                .zip(record.time())
                .map(|(then, now)| plain(phrase::age(then, now)));
            let facts = joined(", ", [self.flag(row), self.standing(row)].into_iter().chain(age));
            writeln!(
                out,
                "- {}\\\n  {}",
                code(self.title(row)?.clipped(LINE_COLUMNS)),
                code(facts)
            )?;
        }
        Ok(())
    }

    fn timeline(&self) -> Result<String> {
        let all = Vec::from_iter(0..self.rows.all.len());
        let (mut lines, mut next) = (String::new(), 0);
        for number in self.worth_showing(&all, MOST_STEPS).into_iter().chain([all.len()]) {
            if let skipped @ 1.. = number - std::mem::replace(&mut next, number + 1) {
                lines += &format!("… {}\n", count(skipped as u64, "step"));
            }
            let Some(row) = self.rows.all.get(number) else { break };
            let at = self.record(row).and_then(|record| record.time()).map(phrase::clock);
            let label = plain(self.label(row).1).padded(8);
            let parts = [plain(at.unwrap_or_default()), label, self.flag(row), self.title(row)?];
            lines += &format!("{}\n", joined("  ", parts).clipped(LINE_COLUMNS));
        }
        Ok(lines)
    }

    fn flag(&self, row: &Row) -> Line {
        plain(self.flags(row).join(" ").to_uppercase())
    }

    /// At most `most` of `rows`, in order: the flagged ones and the focus's sources, then failures
    /// and prompts, then those nearest the focus.
    fn worth_showing(&self, rows: &[usize], most: usize) -> Vec<usize> {
        let focus = self.focus.unwrap_or(self.rows.all.len());
        let parts = self
            .rows
            .all
            .get(focus)
            .and_then(|row| row.decided.as_ref())
            .map(|it| self.telling_parts(it));
        let origins = parts.iter().flatten().filter_map(|(_, part)| part.origins.first());
        let sources = HashSet::from_iter(
            origins.filter_map(|it| self.rows.of_source(&self.flows.sources[it.source])),
        );
        let mut ranked = rows.to_vec();
        ranked.sort_by_cached_key(|number| {
            let (row, distance) = (&self.rows.all[*number], number.abs_diff(focus));
            let (style, label) = self.label(row);
            let is_key = distance <= 2 || sources.contains(number) || !self.flag(row).is_empty();
            (!is_key, style != BAD && label != "prompt", distance)
        });
        ranked.truncate(self.page.limit(most));
        ranked.sort_unstable();
        ranked
    }
}
