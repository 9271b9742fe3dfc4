//! One row of the page's timeline, and all that unfolds from it.

use std::io::Write;

use agentaudit::error::Result;
use agentaudit::evidence::Checked;
use agentaudit::format::hash::Hash;
use agentaudit::injection::Finding;
use agentaudit::investigate::Value;
use agentaudit::investigate::event::Event;
use agentaudit::time;
use agentaudit::trace::sight::View;
use agentaudit::trace::{Origin, Verdict};
use foldhash::HashSet;
use maud::{Markup, html};
use rayon::prelude::*;

use super::{class, link};
use crate::cli::text::{count, safe};
use crate::cli::ui::{BAD, PLAIN};
use crate::cli::view::harness::readable;
use crate::cli::view::line::{Line, flat, plain};
use crate::cli::view::phrase::{self, is_call};
use crate::cli::view::report::Report;
use crate::cli::view::report::excerpt::excerpt;
use crate::cli::view::report::rows::Decided;
use crate::cli::view::trace::verdict_words;

/// A page shares this many bytes between its texts, and gives each a part within these bounds.
const TEXT_BYTES: usize = 6 << 20;
const SHARE: (usize, usize) = (400, 64 << 10);
const MOST_PARTS: usize = 6;
const MOST_ARGUMENTS: usize = 50;
const ROWS_AT_ONCE: usize = 256;

struct Steps<'a> {
    report: &'a Report<'a>,
    /// The bytes that one text may take.
    share: usize,
}

impl Report<'_> {
    pub(super) fn write_steps(&self, out: &mut impl Write) -> Result<()> {
        let share = (TEXT_BYTES / self.rows.all.len().max(1)).clamp(SHARE.0, SHARE.1);
        let steps = Steps { report: self, share: self.page.limit(share) };
        let numbers = Vec::from_iter(0..self.rows.all.len());
        for numbers in numbers.chunks(ROWS_AT_ONCE) {
            for step in numbers.par_iter().map(|row| steps.step(*row)).collect::<Vec<_>>() {
                out.write_all(step?.0.as_bytes())?;
            }
        }
        Ok(())
    }
}

impl Steps<'_> {
    fn step(&self, number: usize) -> Result<Markup> {
        let (report, row) = (self.report, &self.report.rows.all[number]);
        let (record, input, (style, label)) =
            (report.record(row), report.input(row), report.label(row));
        let (injections, obeyed, flags) =
            (report.injections_in(row), report.obeyed_by(row), report.flags(row));
        let at = record.filter(|_| row.position.is_some()).and_then(|record| record.time());
        let (remark, standing) = (report.remark(row), report.standing(row));
        let obeyed = Vec::from_iter(obeyed.iter().map(usize::to_string)).join(" ");
        Ok(html! {
            details.step .decision[row.decided.is_some()] .alarm[!flags.is_empty()]
                .flagged[!flags.is_empty() || style == BAD]
                id={ "s" (number) } open[report.focus == Some(number)]
                data-input=[row.input] data-call=[report.rows.fetched_by(row)] data-obeyed=[Some(obeyed).filter(|it| !it.is_empty())]
                data-trusted=[report.seen(row).map(|seen| seen.is_trusted)]
                data-as-of=[report.seen(row).and(input.time).map(time::rfc3339)] {
                summary {
                    time datetime=[at.map(time::rfc3339)] title=[at.map(phrase::moment)] { (at.map(phrase::clock).unwrap_or_default()) }
                    span class={ "label " (class(style).unwrap_or_default()) } { (label) }
                    span.title { (report.title(row)?) }
                    @for flag in &flags { span.flag { (flag) } }
                }
                div.body {
                    @if flags.contains(&"altered") { p.bad { "No seal vouches for this record: it is not what was recorded." } }
                    @if !remark.is_empty() { p { (remark) } }
                    @if !standing.is_empty() { p.standing { (standing) } }
                    @if let Some(record) = record {
                        (self.texts(number, record, &injections)?)
                        @if let Some(decided) = &row.decided { (self.decision(record, decided)?) }
                        p.record {
                            "id " (safe(input.id.as_deref().unwrap_or(record.id()))) " · record " (record.seq)
                            @if let Some(hash) = &input.sha256 { " · " (phrase::short_hash(hash)) }
                        }
                    }
                }
            }
        })
    }

    fn texts(&self, number: usize, record: &Checked, injections: &[&Finding]) -> Result<Markup> {
        let (report, row) = (self.report, &self.report.rows.all[number]);
        let (inquiry, input, event) =
            (report.page.inquiry, report.input(row), Event::new(&record.fields));
        let mut texts = vec![
            ("Address", inquiry.read(record, &input.uri)?),
            ("Error", inquiry.read(record, &input.error)?),
            ("", inquiry.read(record, &input.content)?),
        ];
        let has_injection = |pointer| injections.iter().any(|it| it.pointer.starts_with(pointer));
        let is_focus = report.focus == Some(number) || report.page.full;
        let more = [
            ("Action", "/action", !is_call(record)),
            ("Value", "/value", !is_call(record)),
            ("Draft, before", "/draft/before", true),
            ("Draft, after", "/draft/after", true),
            ("Prompt", "/context/prompt", true),
            ("Tool definition", "/action/tool_schema", has_injection("/action/tool_schema")),
            ("State", "/state", is_focus),
            ("Reasoning, as the agent claims it", "/reasoning", true),
        ];
        for (name, pointer, is_wanted) in more.into_iter().filter(|_| row.position.is_some()) {
            if is_wanted && event.has(pointer) {
                texts.push((name, inquiry.value(record, pointer)?));
            }
        }
        texts.retain(|(_, text)| !matches!(text, Value::Absent));
        let arguments = row.position.is_some() && is_call(record);
        if texts.is_empty() && !arguments && row.position.is_some() {
            texts.push(("", phrase::own_fields(record)));
        }
        Ok(html! {
            @if arguments { (self.arguments(record)?) }
            @for (name, text) in texts {
                @if !name.is_empty() { h4 { (name) } }
                (self.text(record, text, injections))
            }
        })
    }

    fn arguments(&self, call: &Checked) -> Result<Markup> {
        let arguments = self.report.page.inquiry.restored(call, "/action/args")?;
        let most = self.report.page.limit(MOST_ARGUMENTS);
        Ok(html! {
            @match arguments.as_object().filter(|all| (1..=most).contains(&all.len())) {
                Some(all) => dl.arguments {
                    @for (name, value) in all.iter() {
                        dt { (flat(PLAIN, name, 200)) } dd { (self.text(call, Value::of(value), &[])) }
                    }
                },
                None => (self.text(call, Value::of(&arguments), &[])),
            }
        })
    }

    fn text(&self, record: &Checked, value: Value, injections: &[&Finding]) -> Markup {
        let hash = value.text().filter(|_| !injections.is_empty()).map(Hash::of);
        let marks =
            injections.iter().filter(|it| Some(it.sha256) == hash).map(|it| it.span.clone());
        let marks = Vec::from_iter(marks);
        // A mark's offsets are those of the stored bytes.
        let value = match if marks.is_empty() { readable(record, value) } else { value } {
            Value::Json(json) if marks.is_empty() && (80..self.share / 2).contains(&json.len()) => {
                Value::Json(format!("{:#}", Value::Json(json).into_json()))
            }
            other => other,
        };
        html! {
            @match value.text().filter(|text| !text.trim().is_empty()) {
                // A line break that opens a `pre` would be dropped.
                Some(text) => pre { "\n" @for piece in excerpt(text, &marks, self.share) { (piece) } },
                None => p { (self.report.page.preview(&value, PLAIN, 1)) },
            }
        }
    }

    fn decision(&self, record: &Checked, decided: &Decided) -> Result<Markup> {
        let report = self.report;
        let parts = report.telling_parts(decided);
        let shown = &parts[..parts.len().min(report.page.limit(MOST_PARTS))];
        let replies = report.replies(record, decided);
        let open = replies.iter().filter(|reply| !reply.missing.is_empty()).count();
        Ok(html! {
            @if is_call(record) {
                h4 { "Outcome" }
                @for row in &decided.outcomes {
                    p.outcome { (link(*row, report.title(&report.rows.all[*row])?.clipped(120))) }
                }
                @if decided.outcomes.is_empty() { p.doubtful { "none on record" } }
            }
            @if !shown.is_empty() {
                h4 { "Where its values came from" }
                ul.origins {
                    @for (value, part) in shown {
                        @let (style, words) = verdict_words(part.verdict);
                        li {
                            span.value { (report.part_name(value, part)) } " "
                            span class=[class(style)] { (words) }
                            (self.origins(&part.origins, part.verdict))
                        }
                    }
                    @if shown.len() < parts.len() { li.faint { (count((parts.len() - shown.len()) as u64, "more part")) } }
                }
            }
            h4 { "The eight questions" span.faint { @if open == 0 { "all answered" } @else { (open) " open" } } }
            table {
                @for reply in replies {
                    tr.open[!reply.missing.is_empty()] {
                        th { (reply.question) }
                        td { (reply.known) @if !reply.missing.is_empty() { i { "lacks " (reply.missing.join(", ")) } } }
                    }
                }
            }
            h4 { "Its window" span.faint { (report.window_note(decided)) } }
            ol.window data-inputs=(ranges(&decided.view)) {}
        })
    }

    /// Once a trusted text has a value, that others repeat it is an aside.
    fn origins(&self, origins: &[Origin], verdict: Verdict) -> Markup {
        let (report, mut seen) = (self.report, HashSet::default());
        let most = if verdict == Verdict::OnlyUntrusted { 2 } else { 1 };
        html! {
            @for origin in origins.iter().filter(|origin| seen.insert(origin.source)).take(most) {
                @let (source, quoted) = (&report.flows.sources[origin.source], &origin.excerpt);
                @let row = report.rows.of_source(source);
                blockquote data-from=[row] {
                    cite {
                        @if let Some(row) = row { (link(row, report.source_name(source))) }
                        @else { (report.source_name(source)) }
                        ", bytes " (origin.range.start) "–" (origin.range.end)
                        @if let Some(disguise) = origin.disguise.name() { ", through " (disguise) }
                    }
                    (spaced(&quoted.before).tail(60)) b { (spaced(&quoted.matched).clipped(160)) }
                    (spaced(&quoted.after).clipped(60))
                }
            }
        }
    }
}

fn spaced(text: &str) -> Line {
    plain(text.replace(char::is_whitespace, " "))
}

/// The numbers of a window's inputs, as `0-41 57-57`.
fn ranges(view: &View) -> String {
    let listed = view.listed.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len());
    let ranges = listed.chain([view.span.clone()]).filter(|range| !range.is_empty());
    Vec::from_iter(ranges.map(|range| format!("{}-{}", range.start, range.end - 1))).join(" ")
}
