//! A run from start to end.

use agentaudit::error::Result;
use agentaudit::evidence::{Checked, RunSummary};
use agentaudit::format::record::Kind;
use agentaudit::gate::Verdict;
use agentaudit::injection::Scanner;
use agentaudit::investigate::Value;
use agentaudit::investigate::event::{Event, ids_in};
use agentaudit::investigate::hooked;
use agentaudit::investigate::run::{Run, is_bookkeeping};
use agentaudit::investigate::short::ShortIds;
use agentaudit::investigate::window::Input;
use agentaudit::time::Time;
use anstyle::Style;
use foldhash::HashSet;

use super::gate::{SWAPPED, why_refused};
use super::harness::{Routine, readable};
use super::injections::Marks;
use super::line::{Line, blank, joined, plain, styled};
use super::page::{ALL, Page};
use super::phrase::{self, clock, is_call, word};
use crate::cli::text::count;
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG};

const TIME_WIDTH: usize = 10;
const LABEL_WIDTH: usize = 10;
/// A run of no more steps than this has room for longer previews.
const SHORT_RUN: usize = 24;
/// Longer ids reach out of their column on the right.
const RIGHT_ID_WIDTH: usize = 15;

struct Timeline<'p, 'a, 'r> {
    page: &'p mut Page<'a>,
    run: &'r Run,
    ids: ShortIds,
    marks: Marks,
    /// With the gap after it; nothing if ids stand at the right edge.
    id_width: usize,
    right_id_width: usize,
    time_width: usize,
    previous: Option<Time>,
    is_short: bool,
}

impl Page<'_> {
    /// Whether the record at `position` is a step of the run, or `--full` asks for all.
    pub fn shows(&self, run: &Run, position: usize) -> bool {
        let record = &run.records[position];
        self.full || !is_bookkeeping(record) || hooked::is_only_answer(run, record)
    }

    pub fn timeline(&mut self, run: &Run) -> Result<()> {
        let shown = Vec::from_iter((0..run.records.len()).filter(|at| self.shows(run, *at)));
        let summary = run.summary();
        let marks =
            Marks::of(&Scanner::new(&self.settings.config)?.findings(self.inquiry, run)?, run);
        self.facts(self.run_facts(run, &summary, run.records.len() - shown.len())?)?;
        self.labelled("Found", marks.summary.clone())?;
        if shown.is_empty() {
            return Ok(());
        }
        self.put(Line::default())?;

        let named = shown.iter().filter(|position| run.call_of(**position).is_none());
        let named = named.map(|position| run.records[*position].id());
        let ids = run.short_ids();
        let widths = named.map(|id| phrase::id(ids.of(id)).width());
        let mut timeline = Timeline {
            right_id_width: widths.clone().max().unwrap_or(0).min(RIGHT_ID_WIDTH),
            id_width: widths
                .max()
                .map(|width| width + 2)
                .filter(|width| *width <= self.width / 6)
                .unwrap_or(0),
            time_width: if summary.first.is_some() { TIME_WIDTH } else { 0 },
            previous: summary.first,
            is_short: shown.len() <= SHORT_RUN,
            page: self,
            run,
            ids,
            marks,
        };
        timeline.steps(&shown)?;
        let in_run = phrase::run_flag(&run.id);
        self.next(&[
            ("What it saw before a step", format!("reconstruct ID {in_run}")),
            ("One record, whole", format!("show ID {in_run}")),
        ])
    }
}

impl Timeline<'_, '_, '_> {
    fn steps(&mut self, shown: &[usize]) -> Result<()> {
        let run = self.run;
        let named_by = |record: &'_ Checked| record.fields["sub_run_id"].as_id().map(String::from);
        let named = HashSet::from_iter(run.records.iter().filter_map(named_by));
        let mut unnamed =
            Vec::from_iter(run.sub_runs.iter().filter(|sub| !named.contains(&*sub.run_id)));
        unnamed.sort_by_key(|sub| std::cmp::Reverse((sub.first.is_none(), sub.first)));
        let sub_runs =
            foldhash::HashMap::from_iter(run.sub_runs.iter().map(|sub| (&*sub.run_id, sub)));

        let mut routine = Vec::new();
        for (index, &position) in shown.iter().enumerate() {
            let record = &run.records[position];
            let began_earlier =
                |sub: &mut &RunSummary| sub.first.zip(record.time()).is_some_and(|(a, b)| a < b);
            while let Some(sub) = unnamed.pop_if(began_earlier) {
                self.sub_run(&sub.run_id, Some(sub))?;
            }
            if let Some(id) = record.fields["sub_run_id"].as_id() {
                self.sub_run(id, sub_runs.get(id).copied())?;
            }
            let mark = self.marks.at(position);
            match Routine::of(record).filter(|_| !self.page.full && mark.is_none()) {
                Some(item) => routine.push(item),
                None => self.step(position, &shown[..index], index + 1 == shown.len())?,
            }
            if let Some((label, text)) = mark {
                self.entry((None, Line::default(), label), text, self.page.limit(2))?;
            }
            let next = shown.get(index + 1).map(|next| run.records[*next].kind);
            if !routine.is_empty() && next != Some(Kind::Context) {
                let lead = (record.time(), Line::default(), styled(FAINT, "routine"));
                self.entry(lead, Routine::summary(&std::mem::take(&mut routine)), 2)?;
            }
            if self.page.ui.is_closed() {
                break;
            }
        }
        unnamed.iter().rev().try_for_each(|sub| self.sub_run(&sub.run_id, Some(sub)))
    }

    fn step(&mut self, position: usize, earlier: &[usize], is_last: bool) -> Result<()> {
        let (record, inquiry) = (&self.run.records[position], self.page.inquiry);
        let event = Event::new(&record.fields);
        let input = Input::of_event(&event, None);
        let (label, style, lines) = label(record, &input);
        let lines = if self.is_short || (is_last && record.kind == Kind::Decision) {
            lines.1
        } else {
            lines.0
        };

        let back = |steps: usize| earlier.iter().nth_back(steps).map(|at| &self.run.records[*at]);
        if label == "prompt" && back(0).is_some_and(|step| step.kind != Kind::Context) {
            self.page.put(Line::default())?;
        }

        // A result goes by its call's id, which needs no repeating right under a lone call.
        let call = self.run.call_of(position);
        let follows_call =
            call.is_some_and(|call| earlier.last() == Some(&call)) && !back(1).is_some_and(is_call);
        let id = self.ids.of(self.run.records[call.unwrap_or(position)].id());
        let id = if follows_call { Line::default() } else { phrase::id(id) };
        let room = self.page.room(self.indent());

        let error = inquiry.read(record, &input.error)?;
        let error = if matches!(&error, Value::Json(flag) if flag == "true") {
            Value::Absent
        } else {
            error
        };
        let mut body = inquiry.read(record, &input.content)?;
        if body.text().is_some() && body.text() == error.text() {
            body = Value::Absent;
        }
        let is_swapped = call
            .is_some_and(|call| hooked::ran_with_other_arguments(&self.run.records[call], record));
        let title = match record.kind {
            Kind::Decision if is_call(record) && self.page.full => phrase::tool(record),
            Kind::Decision if is_call(record) => {
                self.page.call(record, (room * lines).saturating_sub(id.width() + 4 * lines))?
            }
            Kind::Context => context_title(&input, &event),
            Kind::Outcome if event.slot("/draft/after").is_present() => {
                styled(FAINT, "(with a draft)")
            }
            Kind::Outcome if is_swapped => styled(DOUBTFUL, format!("({SWAPPED})")),
            Kind::Outcome
                if !input.has_hash() && record.imported().is_some_and(|it| it != "native") =>
            {
                styled(FAINT, "(not in the source)")
            }
            Kind::Outcome => Line::default(),
            Kind::Event if hooked::is_as_seen(&record.fields) => Line::default(),
            Kind::Compaction => compaction_title(&event, &self.ids),
            Kind::Unparsed => phrase::tagged("line ", event.get("/line")),
            _ => self.other_title(record, &event)?,
        };
        let error = self.page.preview(&error, BAD, self.page.limit(2));
        let lead = (record.time(), id, styled(style, label));

        if self.page.full {
            self.entry(lead, joined("  ", [title, error]), ALL)?;
            if is_call(record) {
                self.page.fields(self.indent(), &inquiry.restored(record, "/action/args")?, ALL)?;
            }
            self.page.block(blank(self.indent()), body, ALL)?;
        } else {
            let quiet =
                record.kind == Kind::Outcome || (record.kind == Kind::Context && label != "prompt");
            let body = readable(record, body);
            let body = self.page.preview(&body, if quiet { FAINT } else { PLAIN }, lines);
            let body = if is_call(record) { Line::default() } else { body };
            self.entry(lead, joined("  ", [title, error, body]), lines)?;
        }
        if label == "REFUSED" {
            self.page.row(blank(self.indent()), why_refused(record), self.page.limit(2))?;
        }
        self.page.mark_if_altered(blank(self.indent() - LABEL_WIDTH), record)
    }

    fn other_title(&self, record: &Checked, event: &Event) -> Result<Line> {
        let inquiry = self.page.inquiry;
        let pointer =
            ["/title", "/value", "/action"].into_iter().find(|pointer| event.has(pointer));
        let detail = match pointer {
            Some(pointer) => inquiry.value(record, pointer)?,
            None if event.has("/content") || event.error().is_present() => Value::Absent,
            None if event.has("/reasoning") => inquiry.value(record, "/reasoning")?,
            None => phrase::own_fields(record),
        };
        let says_its_type = event.has("/title")
            || (event.text("/type") == Some("generation") && event.has("/content"));
        let kind = if says_its_type { Line::default() } else { word(event.get("/type")) };
        let state = event.slot("/state").length().filter(|_| record.kind == Kind::Event);
        let state = state.map(|length| styled(FAINT, format!("(state, {})", phrase::size(length))));
        let detail = self.page.preview(&detail, PLAIN, self.page.limit(4));
        Ok(joined("  ", [kind, detail].into_iter().chain(state)))
    }

    fn sub_run(&mut self, id: &str, summary: Option<&RunSummary>) -> Result<()> {
        let facts = match summary {
            Some(run) if run.errors > 0 => {
                format!("{}, {}", count(run.calls, "call"), count(run.errors, "error"))
            }
            Some(run) => count(run.calls, "call"),
            None => "not in this store".into(),
        };
        let lead =
            (summary.and_then(|run| run.first), Line::default(), styled(DOUBTFUL, "sub-agent"));
        self.entry(lead, plain("run ") + phrase::id(id) + plain(format!(" ({facts})")), 4)
    }

    fn indent(&self) -> usize {
        self.time_width + self.id_width + LABEL_WIDTH
    }

    fn entry(
        &mut self,
        (time, id, label): (Option<Time>, Line, Line),
        text: Line,
        lines: usize,
    ) -> Result<()> {
        if let Some((time, previous)) = time.zip(self.previous)
            && time.date_naive() != previous.date_naive()
        {
            self.page.put(styled(STRONG, time.date_naive().to_string()))?;
        }
        self.previous = time.or(self.previous);
        let time =
            styled(FAINT, time.filter(|_| self.time_width > 0).map(clock).unwrap_or_default());
        let (left, mut right) = if self.id_width > 0 || id.is_empty() {
            (id, Line::default())
        } else {
            (Line::default(), id.padded(self.right_id_width))
        };
        let mut lead =
            time.padded(self.time_width) + left.padded(self.id_width) + label.padded(LABEL_WIDTH);

        let room = self.page.room(self.indent());
        let below = (right.width() > room / 2).then(|| std::mem::take(&mut right));
        let first = if right.is_empty() { room } else { room - right.width() - 2 };
        for line in text.wrapped(first, room, lines) {
            let line = line.padded(room - right.width()) + std::mem::take(&mut right);
            self.page.put(std::mem::replace(&mut lead, blank(self.indent())) + line)?;
        }
        below.map_or(Ok(()), |id| self.page.row(lead, styled(FAINT, "id ") + id, 8))
    }
}

/// A step's label, and how many lines it may fill in a long run and in a short one.
pub(super) fn label(record: &Checked, input: &Input) -> (&'static str, Style, (usize, usize)) {
    let failed = input.error.is_present();
    match (record.kind, input.source_type.as_deref()) {
        _ if Verdict::refusal(&record.fields).is_some() => ("REFUSED", BAD, (3, 4)),
        _ if hooked::is_as_seen(&record.fields) => ("told", DOUBTFUL, (2, 4)),
        (Kind::Context, _) if failed => ("FAILED", BAD, (3, 4)),
        (Kind::Context, Some("user_prompt" | "agent_prompt")) => ("prompt", GOOD, (4, 8)),
        (Kind::Context, Some("system")) => ("system", PLAIN, (1, 2)),
        (Kind::Context, _) if input.uri.is_present() => ("read", PLAIN, (1, 8)),
        (Kind::Context, _) => ("read", PLAIN, (1, 2)),
        (Kind::Decision, _) if is_call(record) => ("call", STRONG, (3, 4)),
        (Kind::Unparsed, _) => ("unparsed", DOUBTFUL, (2, 3)),
        _ if failed => ("ERROR", BAD, (2, 4)),
        (Kind::Decision, _) if input.content.is_present() => ("said", PLAIN, (2, 6)),
        (Kind::Decision, _) => ("decided", STRONG, (2, 4)),
        (Kind::Outcome, _) => ("result", FAINT, (1, 2)),
        (Kind::Compaction, _) => ("window", DOUBTFUL, (2, 4)),
        _ => ("event", PLAIN, (2, 3)),
    }
}

fn context_title(input: &Input, event: &Event) -> Line {
    let uri = word(event.get("/uri"));
    let said_by_label =
        matches!(input.source_type.as_deref(), Some("system" | "user_prompt" | "agent_prompt"));
    let name = if !uri.is_empty() || said_by_label { uri } else { word(event.get("/source_type")) };
    let claimed = input.sha256.as_deref().filter(|_| !input.content.is_present());
    joined("  ", [name].into_iter().chain(claimed.map(phrase::short_hash)))
}

fn compaction_title(event: &Event, ids: &ShortIds) -> Line {
    let reason = Some(word(event.get("/reason"))).filter(|reason| !reason.is_empty());
    let summary = if event.slot("/content").is_present() { " and a summary" } else { "" };
    let listed = |pointer| count(ids_in(event.get(pointer)).count() as u64, "item");
    let change = match event.text("/window_after") {
        None => plain(format!("kept {}", listed("/ids"))),
        Some(base) => {
            let changes =
                [("less", "/without"), ("plus", "/ids")].into_iter().filter(|it| event.has(it.1));
            let changes =
                changes.map(|(word, pointer)| plain(format!("{word} {}", listed(pointer))));
            joined(
                ", ",
                [plain("as it was after ") + phrase::id(ids.of(base))].into_iter().chain(changes),
            )
        }
    };
    reason.unwrap_or(plain("compaction")) + plain(": ") + change + plain(summary)
}
