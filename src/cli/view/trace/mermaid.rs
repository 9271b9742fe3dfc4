//! Traces as Mermaid flowcharts. Arrows go the way that the text went.

use std::collections::VecDeque;
use std::io::Write;
use std::ops::Range;

use agentaudit::error::Result;
use agentaudit::trace::forward::Spread;
use agentaudit::trace::{Flows, Verdict};
use foldhash::HashSet;

use super::forward::Branches;
use super::verdict_words;
use crate::cli::Ui;
use crate::cli::text::count;
use crate::cli::ui::PLAIN;
use crate::cli::view::line::flat;
use crate::cli::view::phrase::field_name;

/// Mermaid refuses a chart of over 50,000 characters, and nobody reads one near that.
const MOST_EDGES: usize = 80;
const LABEL_CHARS: usize = 60;
const CLASSES: [(&str, &str); 4] = [
    ("trusted", "fill:#dcfce7,stroke:#15803d,color:#000"),
    ("untrusted", "fill:#fef3c7,stroke:#b45309,color:#000"),
    ("tainted", "fill:#fee2e2,stroke:#b91c1c,color:#000"),
    ("plain", "fill:#f1f5f9,stroke:#64748b,color:#000"),
];

struct Chart<'u> {
    ui: &'u mut Ui,
    nodes: HashSet<String>,
    edges_left: usize,
    is_cut: bool,
}

/// Logged text with all that Mermaid, HTML or Markdown could act on as character codes.
fn escaped(text: &str) -> String {
    let text = flat(PLAIN, text, LABEL_CHARS).to_string();
    let is_inert = |c: char| {
        c.is_ascii_alphanumeric() || " ,-./…".contains(c) || c.is_alphabetic() && c < '\u{fb00}'
    };
    text.chars().map(|c| if is_inert(c) { c.into() } else { format!("#{};", c as u32) }).collect()
}

impl<'u> Chart<'u> {
    fn new(ui: &'u mut Ui, full: bool) -> Result<Self> {
        writeln!(ui, "flowchart LR")?;
        let edges_left = if full { usize::MAX } else { MOST_EDGES };
        Ok(Self { ui, nodes: HashSet::default(), edges_left, is_cut: false })
    }

    /// Whether it is new. What an agent did has round corners.
    fn node(&mut self, name: &str, lines: &[&str], class: &str) -> Result<bool> {
        let is_new = self.nodes.insert(name.into());
        if is_new {
            let lines =
                Vec::from_iter(lines.iter().map(|it| escaped(it)).filter(|it| !it.is_empty()));
            let label = if lines.is_empty() { "?".into() } else { lines.join("<br>") };
            let (open, close) = if name.starts_with('d') { ('(', ')') } else { ('[', ']') };
            writeln!(self.ui, "  {name}{open}\"{label}\"{close}:::{class}")?;
        }
        Ok(is_new)
    }

    fn has_room(&mut self) -> bool {
        self.is_cut |= self.edges_left == 0;
        self.edges_left > 0
    }

    fn edge(&mut self, from: &str, arrow: &str, label: &str, to: &str) -> Result<()> {
        self.edges_left = self.edges_left.saturating_sub(1);
        Ok(writeln!(self.ui, "  {from} {arrow}|\"{}\"| {to}", escaped(label))?)
    }

    fn finish(mut self) -> Result<()> {
        if self.is_cut {
            self.node("more", &["More is left out", "--full shows all"], "plain")?;
        }
        CLASSES
            .iter()
            .try_for_each(|(class, style)| Ok(writeln!(self.ui, "  classDef {class} {style}")?))
    }
}

fn trust(is_trusted: bool) -> &'static str {
    if is_trusted { "trusted" } else { "untrusted" }
}

/// The steps in `first`, each with the first source of its parts, and all upstream of those.
pub fn flows(ui: &mut Ui, flows: &Flows, first: Range<usize>, full: bool) -> Result<()> {
    let mut chart = Chart::new(ui, full)?;
    let step_node = |chart: &mut Chart, at: usize| {
        let (step, record) = (&flows.steps[at], &flows.steps[at].record);
        let tool = record.fields["action"]["tool"].as_str().unwrap_or(record.kind.name());
        let run = Some(record.run_id()).filter(|run| *run != flows.steps[0].record.run_id());
        let is_tainted = step.values.iter().any(|it| it.verdict == Verdict::OnlyUntrusted);
        let class = if is_tainted { "tainted" } else { "plain" };
        chart.node(&format!("d{at}"), &[tool, record.id(), run.unwrap_or_default()], class)
    };
    let (mut queue, mut done) = (VecDeque::from_iter(first.clone()), HashSet::default());
    while let Some(at) = queue.pop_front().filter(|_| chart.has_room()) {
        if !done.insert(at) {
            continue;
        }
        step_node(&mut chart, at)?;
        let (to, mut drawn) = (format!("d{at}"), HashSet::default());
        for value in &flows.steps[at].values {
            let label = |text: &str| match field_name(&value.path) {
                name if name.is_empty() => text.to_owned(),
                name => format!("{name}: {text}"),
            };
            let parts =
                value.parts.iter().map(|it| (it.origins.first(), it.verdict, value.text_of(it)));
            let whole =
                value.parts.is_empty().then_some((None, value.verdict, value.text.as_str()));
            for (origin, verdict, text) in parts.chain(whole) {
                let is_new = drawn.insert((&value.path, origin.map(|it| it.source), verdict));
                if !is_new || verdict == Verdict::TooCommon || !chart.has_room() {
                    continue;
                }
                let Some(origin) = origin else {
                    if first == (at..at + 1) {
                        chart.node(verdict.name(), &[verdict_words(verdict).1], "plain")?;
                        chart.edge(verdict.name(), "-.->", &label(text), &to)?;
                    }
                    continue;
                };
                let (source, from) = (&flows.sources[origin.source], format!("s{}", origin.source));
                let kind = source.field.or(source.input.source_type.as_deref()).unwrap_or("input");
                let about = format!("{kind}, {}", trust(source.is_trusted));
                let lines = [source.id(), &about, source.place.as_deref().unwrap_or_default()];
                if chart.node(&from, &lines, trust(source.is_trusted))?
                    && let Some((link, step)) = source.upstream
                {
                    step_node(&mut chart, step)?;
                    chart.edge(&format!("d{step}"), "-->", link.name(), &from)?;
                    queue.push_back(step);
                }
                let arrow = if verdict == Verdict::OnlyUntrusted { "==>" } else { "-->" };
                chart.edge(&from, arrow, &label(text), &to)?;
            }
        }
    }
    chart.finish()
}

pub fn spread(ui: &mut Ui, name: &str, spread: &Spread, full: bool) -> Result<()> {
    let (mut chart, branches) = (Chart::new(ui, full)?, Branches::of(spread));
    chart.node("start", &[name], "plain")?;
    let mut stack =
        Vec::from_iter(branches.roots.iter().rev().map(|at| ("start".to_owned(), "read", *at)));
    while let Some((from, how, at)) = stack.pop().filter(|_| chart.has_room()) {
        let (reading, node) = (&spread.readings[at], format!("s{at}"));
        let run = format!("run {}", reading.run_id);
        let about = reading.place.as_deref().or(reading.source_type.as_deref()).unwrap_or_default();
        chart.node(&node, &[&reading.id, &run, about], trust(reading.is_trusted))?;
        chart.edge(&from, "-->", how, &node)?;
        if let seen @ 1.. = branches.passive[at].len() {
            chart.node(&format!("dp{at}"), &[&count(seen as u64, "decision")], "plain")?;
            chart.edge(&node, "-.->", "saw", &format!("dp{at}"))?;
        }
        for &number in &branches.active[at] {
            if !chart.has_room() {
                break;
            }
            let (decision, to) = (&spread.decisions[number], format!("d{number}"));
            let lines = [decision.tool.as_deref().unwrap_or("answer"), &decision.id];
            chart.node(&to, &lines, if decision.uses.is_empty() { "plain" } else { "tainted" })?;
            match decision.uses.first() {
                Some(used) => chart.edge(&node, "==>", &format!("used {}", used.text), &to)?,
                None => chart.edge(&node, "-.->", "saw", &to)?,
            }
            stack.extend(branches.written[number].iter().map(|at| (to.clone(), "wrote", *at)));
        }
        stack.extend(branches.summaries[at].iter().map(|at| (node.clone(), "summarised", *at)));
    }
    chart.finish()
}
