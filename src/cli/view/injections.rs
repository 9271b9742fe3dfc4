//! Injections: where each is, what it says, and what the agent did next.

use std::io::Write;

use agentaudit::error::Result;
use agentaudit::injection::{Act, Finding, Verdict};
use agentaudit::investigate::run::Run;
use agentaudit::json::Text;
use anstyle::Style;
use serde_json::json;

use super::line::{Line, blank, flat, joined, plain, styled};
use super::page::{ALL, INDENT, Page};
use super::phrase::{self, moment};
use crate::cli::text::{count, shell_word};
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, PLAIN};

const FINDINGS_IN_A_RUN: usize = 5;
const PASSAGE_LINES: usize = 8;
const ACTS: usize = 3;
const LABEL_WIDTH: usize = 9;

/// How many runs got each verdict.
#[derive(Default)]
pub struct Totals {
    runs: [u64; 3],
    /// The first of the worst runs, and the first decision in it that obeyed.
    worst: Option<(Verdict, Text, Option<Text>)>,
}

impl Totals {
    pub fn add(&mut self, run: &Run, findings: &[Finding]) {
        let Some(verdict) = worst(findings) else { return };
        self.runs[verdict as usize] += 1;
        if Some(verdict) > self.worst() {
            let act = findings.iter().flat_map(|finding| &finding.acts).next();
            let act = act.map(|act| run.records[act.position].id().into());
            self.worst = Some((verdict, run.id.clone(), act));
        }
    }

    pub fn worst(&self) -> Option<Verdict> {
        self.worst.as_ref().map(|worst| worst.0)
    }

    pub fn summary(&self, least_shown: Verdict) -> String {
        let [suspicious, injected, acted_on] = self.runs;
        let found = match (injected + acted_on, acted_on) {
            (0, _) => "No injection found.".into(),
            (1, 0) => "An injection in 1 run, with no sign that the agent acted on it.".into(),
            (1, _) => "An injection in 1 run, and the agent acted on it.".into(),
            (all, 0) => format!(
                "Injections in {}, with no sign that an agent acted on one.",
                count(all, "run")
            ),
            (all, _) => format!("Injections in {}, acted on in {acted_on}.", count(all, "run")),
        };
        let how = if least_shown > Verdict::Suspicious { "; --suspicious shows them" } else { "" };
        match suspicious {
            0 => found,
            _ => format!("{found} Weak signs alone in {}{how}.", count(suspicious, "run")),
        }
    }
}

fn worst(findings: &[Finding]) -> Option<Verdict> {
    findings.iter().map(|finding| finding.verdict).max()
}

pub fn as_json(run: &Run, findings: &[Finding]) -> serde_json::Value {
    let id = |position: &usize| run.records[*position].id();
    let act =
        |act: &Act| json!({"id": id(&act.position), "path": act.path, "carries": act.carries});
    let finding = |finding: &Finding| {
        json!({
            "id": id(&finding.position),
            "path": finding.pointer,
            "sha256": finding.sha256,
            "start": finding.span.start,
            "end": finding.span.end,
            "verdict": finding.verdict,
            "risk": finding.risk,
            "signals": finding.signals,
            "excuse": finding.excuse,
            "source": finding.source,
            "text": finding.text,
            "acted_on_by": Vec::from_iter(finding.acts.iter().map(|act| id(&act.position))),
            "acts": Vec::from_iter(finding.acts.iter().map(act)),
            "next_calls": Vec::from_iter(finding.next_calls.iter().map(id)),
        })
    };
    json!({
        "run_id": run.id,
        "verdict": worst(findings),
        "risk": findings.iter().map(|finding| finding.risk).fold(0.0, f64::max),
        "findings": Vec::from_iter(findings.iter().map(finding)),
    })
}

fn label(verdict: Verdict) -> (Style, &'static str) {
    match verdict {
        Verdict::Suspicious => (DOUBTFUL, "suspicious"),
        Verdict::Injected => (BAD, "INJECTED"),
        Verdict::ActedOn => (BAD, "ACTED ON"),
    }
}

fn lead(style: Style, name: &str) -> Line {
    blank(INDENT) + styled(style, name).padded(LABEL_WIDTH)
}

impl Page<'_> {
    pub fn injections(&mut self, run: &Run, findings: &[Finding]) -> Result<()> {
        let mut findings = Vec::from_iter(findings);
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        let shown = findings.len().min(self.limit(FINDINGS_IN_A_RUN));
        findings[..shown].iter().try_for_each(|finding| self.injection(run, finding))?;
        if shown < findings.len() {
            let more = count((findings.len() - shown) as u64, "more finding");
            self.put(styled(FAINT, format!("… {more} in this run (see --full)")))?;
            self.put(Line::default())?;
        }
        Ok(self.ui.flush()?)
    }

    fn injection(&mut self, run: &Run, finding: &Finding) -> Result<()> {
        let (record, (style, verdict)) = (&run.records[finding.position], label(finding.verdict));
        let time = record.time().map(|time| styled(FAINT, format!("{} UTC", moment(time))));
        let title = [
            plain("run ") + phrase::id(&run.id),
            styled(FAINT, format!("risk {:.2}", finding.risk)),
        ];
        self.row(
            styled(style, verdict).padded(INDENT + LABEL_WIDTH),
            joined("  ", title.into_iter().chain(time)),
            ALL,
        )?;

        let source = &finding.source;
        let names = [source.tool.as_ref().or(source.source_type.as_ref()), source.uri.as_ref()];
        let names = names.into_iter().flatten().map(|name| flat(PLAIN, name, 200));
        let bytes = styled(FAINT, format!("bytes {}..{}", finding.span.start, finding.span.end));
        let place = names.chain([phrase::id(record.id()), bytes]);
        self.row(lead(FAINT, "In"), joined("  ", place), ALL)?;
        self.quote(lead(FAINT, "Says"), &finding.text, PLAIN, self.limit(PASSAGE_LINES))?;
        self.row(lead(FAINT, "Signals"), plain(finding.signals.join(", ")), ALL)?;
        if let Some(excuse) = finding.excuse {
            self.row(lead(FAINT, "But"), plain(excuse.describe()), ALL)?;
        }

        let room = self.room(INDENT + LABEL_WIDTH);
        let step = |page: &Self, position: usize| -> Result<Line> {
            let id = phrase::id(run.records[position].id());
            let gist = page.gist(&run.records[position], room.saturating_sub(id.width() + 2))?;
            Ok(id + blank(2) + gist)
        };
        for (index, act) in finding.acts.iter().take(self.limit(ACTS)).enumerate() {
            let step = step(self, act.position)?;
            self.row(lead(BAD, if index == 0 { "Obeyed" } else { "" }), step, 2)?;
            self.row(lead(FAINT, ""), carried(act), 2)?;
        }
        let others = finding.next_calls.iter().filter(|_| finding.acts.is_empty());
        for (index, position) in others.take(self.limit(ACTS)).enumerate() {
            let step = step(self, *position)?;
            self.row(lead(FAINT, if index == 0 { "Then" } else { "" }), step, 1)?;
        }
        if finding.next_calls.is_empty() && finding.acts.is_empty() && run.records.len() > 1 {
            self.row(lead(FAINT, "Then"), styled(FAINT, "no further call"), 1)?;
        }
        self.put(lead(FAINT, "Content") + styled(FAINT, format!("sha256:{}", finding.sha256)))?;
        self.mark_if_altered(blank(INDENT), record)?;
        self.put(Line::default())
    }

    pub fn after_injections(&mut self, totals: &Totals, is_json: bool) -> Result<()> {
        let worst = totals.worst.as_ref().filter(|worst| worst.0 > Verdict::Suspicious);
        let Some((_, run, act)) = worst.filter(|_| !is_json) else { return Ok(()) };
        let trace = act.as_ref().map(|act| {
            (
                "Where its arguments came from",
                format!("trace {} {}", shell_word(act), phrase::run_flag(run)),
            )
        });
        let steps = [("The whole run", phrase::reconstruct_run(run))].into_iter().chain(trace);
        self.steps(&Vec::from_iter(steps))
    }
}

fn carried(act: &Act) -> Line {
    if act.carries.is_empty() {
        return styled(FAINT, "this tool does what the injection asked and the user did not");
    }
    let place = if act.path.is_empty() { "it" } else { act.path.trim_start_matches('/') };
    styled(FAINT, format!("{place} has "))
        + flat(DOUBTFUL, &act.carries, 80)
        + styled(FAINT, " from the injection")
}

/// A run's injections, as its timeline marks them. Weak signs are left to `inject-scan`.
#[derive(Default)]
pub struct Marks {
    /// By position.
    lines: foldhash::HashMap<usize, (&'static str, Line)>,
    pub summary: Line,
}

impl Marks {
    pub fn of(findings: &[Finding], run: &Run) -> Self {
        let mut marks = Self::default();
        let found = Vec::from_iter(findings.iter().filter(|it| it.verdict > Verdict::Suspicious));
        for finding in found.iter().rev() {
            marks.lines.insert(finding.position, ("INJECTED", flat(DOUBTFUL, &finding.text, 400)));
            marks
                .lines
                .extend(finding.acts.iter().map(|act| (act.position, ("OBEYED", carried(act)))));
        }
        let obeyed = if worst(findings) == Some(Verdict::ActedOn) { ", ACTED ON" } else { "" };
        if !found.is_empty() {
            marks.summary = styled(BAD, count(found.len() as u64, "injection") + obeyed)
                + styled(FAINT, format!(" (see inject-scan {})", phrase::run_flag(&run.id)));
        }
        marks
    }

    /// The label and the text that go under the step at this position.
    pub fn at(&self, position: usize) -> Option<(Line, Line)> {
        self.lines.get(&position).map(|(label, text)| (styled(BAD, label), text.clone()))
    }
}
