//! A run as a document for people who have no shell: a web page, or a section of a postmortem.
//!
//! [`Report`] gathers what both show, so they differ only in how they write it.

mod excerpt;
mod html;
mod markdown;
mod rows;

use std::borrow::Cow;

use agentaudit::error::Result;
use agentaudit::evidence::{Checked, Integrity};
use agentaudit::format::hash::Hash;
use agentaudit::format::record::Kind;
use agentaudit::injection::{self, Finding, Scanner};
use agentaudit::investigate::Value;
use agentaudit::investigate::event::{Event, Slot};
use agentaudit::investigate::hooked;
use agentaudit::investigate::questions::Subject;
use agentaudit::investigate::run::Run;
use agentaudit::investigate::window::{Input, Origin};
use agentaudit::trace::sight::Seen;
use agentaudit::trace::{Flows, Source, Step, TracedPart, TracedValue, Tracer, Verdict};
use anstyle::Style;
use foldhash::HashMap;

use self::rows::{Decided, Row, Rows};
use super::decision::known;
use super::gate::{SWAPPED, why_refused};
use super::line::{Line, flat, joined, plain, styled};
use super::page::{Fact, Page};
use super::phrase::{self, is_call, word};
use super::timeline::label;
use crate::cli::text::count;
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN};

/// The room that a row's title is written for, whatever the terminal's.
const TITLE_COLUMNS: usize = 200;

#[derive(Clone, Copy)]
pub enum Markup {
    Html,
    Markdown,
}

struct Report<'r> {
    page: &'r Page<'r>,
    run: &'r Run,
    facts: Vec<Fact>,
    /// Without the merely suspicious ones; the worst first.
    injections: Vec<Finding>,
    /// Their numbers, by the hash of the text that they are in, and by the position that obeyed them.
    planted_in: HashMap<Hash, Vec<usize>>,
    obeyed_at: HashMap<usize, Vec<usize>>,
    flows: Flows,
    rows: Rows<'r>,
    /// The row that the reader is led to first.
    focus: Option<usize>,
}

/// One of the eight questions, as far as the record answers it.
struct Reply {
    question: &'static str,
    known: Line,
    missing: Vec<&'static str>,
}

impl Page<'_> {
    /// The whole run as a document that leads to the record at `position`, if one is named.
    pub fn report(&mut self, run: &Run, position: Option<usize>, markup: Markup) -> Result<()> {
        self.width = TITLE_COLUMNS;
        // The report borrows the page, so it writes through a handle of its own.
        let mut out = crate::cli::Ui::new();
        let keys = self.settings.keys_if_readable();
        let trust = &self.settings.config.trust;
        let tracer = Tracer { inquiry: self.inquiry, trust, keys: keys.as_ref() };
        let report = Report::gather(self, &tracer, run, position)?;
        match markup {
            Markup::Html => report.write_html(&mut out)?,
            Markup::Markdown => report.write_markdown(&mut out)?,
        }
        out.finish()
    }
}

impl<'r> Report<'r> {
    fn gather(
        page: &'r Page<'r>,
        tracer: &Tracer<'r>,
        run: &'r Run,
        position: Option<usize>,
    ) -> Result<Self> {
        let mut injections = Scanner::new(&page.settings.config)?.findings(page.inquiry, run)?;
        injections.retain(|finding| finding.verdict > injection::Verdict::Suspicious);
        injections.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
        let flows = tracer.whole_run(run)?;
        let rows = Rows::new(tracer, run, |at| Some(at) == position || page.shows(run, at))?;
        // The verdict in the heading has to cover all that follows it.
        page.inquiry.check_content(rows.inputs().iter().filter_map(|seen| seen.item.record()))?;
        let hidden =
            run.records.len() - rows.all.iter().filter(|row| row.position.is_some()).count();
        let mut facts = page.run_facts(run, &run.summary(), hidden)?;
        facts.push((
            "Injections",
            match injections.len() {
                0 => plain("none found"),
                found => styled(BAD, format!("{found} found")),
            },
        ));
        facts.retain(|(_, text)| !text.is_empty());

        let obeyed = injections.iter().flat_map(|finding| &finding.acts).next();
        let focus = position.or(obeyed.map(|act| act.position)).or_else(|| {
            let last = |wanted: fn(&Checked) -> bool| run.records.iter().rposition(wanted);
            last(is_call).or_else(|| last(|record| record.kind == Kind::Decision))
        });
        let focus = focus.and_then(|position| rows.at(position));
        let (mut planted_in, mut obeyed_at) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        for (number, finding) in injections.iter().enumerate() {
            planted_in.entry(finding.sha256).or_default().push(number);
            finding
                .acts
                .iter()
                .for_each(|act| obeyed_at.entry(act.position).or_default().push(number));
        }
        Ok(Self { page, run, facts, injections, planted_in, obeyed_at, flows, rows, focus })
    }

    fn seen(&self, row: &Row) -> Option<&Seen<'r>> {
        row.input.map(|input| &self.rows.inputs()[input])
    }

    /// The record that holds the row's text. One that is cited but not on record has none.
    fn record(&self, row: &Row) -> Option<&Checked> {
        let own = row.position.map(|position| &self.run.records[position]);
        own.or_else(|| self.seen(row)?.item.record())
    }

    fn input(&self, row: &Row) -> Cow<'_, Input> {
        let of_record = |record: &Checked| Input::of_event(&Event::new(&record.fields), None);
        match self.seen(row) {
            Some(seen) => Cow::Borrowed(&seen.item.input),
            None => Cow::Owned(self.record(row).map(of_record).unwrap_or_default()),
        }
    }

    /// The injections in the texts that the row shows.
    fn injections_in(&self, row: &Row) -> Vec<&Finding> {
        let input = self.input(row);
        let schema = self.record(row).filter(|_| row.decided.is_some());
        let schema = schema.map(|call| Event::new(&call.fields).slot("/action/tool_schema"));
        let hash = |slot: &Slot| match slot {
            Slot::Inline(value) => Value::of(value).text().map(Hash::of),
            _ => slot.sha256(),
        };
        let hashes = [&input.content, &input.error].into_iter().chain(&schema).filter_map(hash);
        let numbers = hashes.filter_map(|hash| self.planted_in.get(&hash)).flatten();
        let findings = numbers.map(|number| &self.injections[*number]);
        findings.filter(|finding| row.position.is_none_or(|it| it == finding.position)).collect()
    }

    /// The row that shows an injection's text.
    fn row_of(&self, finding: &Finding) -> Option<usize> {
        let holder = self.rows.at(finding.position)?;
        // The entries of a decision's `context.sources` stand just before it.
        let cited = (0..holder).rev().take_while(|row| self.rows.all[*row].position.is_none());
        let has_it =
            |row: &usize| self.input(&self.rows.all[*row]).content.sha256() == Some(finding.sha256);
        cited.chain([holder]).find(has_it).or(Some(holder))
    }

    /// The rows of the injections that this row acts on.
    fn obeyed_by(&self, row: &Row) -> Vec<usize> {
        let numbers = row.position.and_then(|position| self.obeyed_at.get(&position));
        numbers.into_iter().flatten().filter_map(|it| self.row_of(&self.injections[*it])).collect()
    }

    fn flags(&self, row: &Row) -> Vec<&'static str> {
        let flags = [
            ("altered", self.record(row).is_some_and(|it| it.integrity() == Integrity::Altered)),
            ("injected", !self.injections_in(row).is_empty()),
            ("obeyed", !self.obeyed_by(row).is_empty()),
        ];
        flags.into_iter().filter_map(|(flag, applies)| applies.then_some(flag)).collect()
    }

    fn label(&self, row: &Row) -> (Style, &'static str) {
        let input = self.input(row);
        match (row.position, self.record(row)) {
            (Some(_), Some(record)) => {
                let (name, style, _) = label(record, &input);
                (style, name)
            }
            (_, None) => (BAD, "MISSING"),
            _ if input.failed_to_load() => (BAD, "FAILED"),
            _ => (PLAIN, "cited"),
        }
    }

    fn title(&self, row: &Row) -> Result<Line> {
        let (input, inquiry) = (self.input(row), self.page.inquiry);
        let id = || phrase::id(input.id.as_deref().unwrap_or_default());
        let title = match (self.seen(row).map(|seen| &seen.item.origin), self.record(row)) {
            (Some(Origin::Ambiguous(records)), _) => {
                id() + plain(format!(" is cited, and {records} records of other runs have this id"))
            }
            (_, None) => id() + plain(" is cited, but is not on record"),
            (Some(Origin::Source(_)), Some(record)) => {
                let show = |slot| Ok(self.page.preview(&inquiry.read(record, slot)?, PLAIN, 1));
                let parts = [&input.uri, &input.error, &input.content].map(show);
                joined("  ", parts.into_iter().collect::<Result<Vec<_>>>()?)
            }
            (_, Some(record)) => self.page.gist(record, TITLE_COLUMNS)?,
        };
        Ok(title.clipped(TITLE_COLUMNS))
    }

    /// Where an input came from, and whether that is trusted.
    fn standing(&self, row: &Row) -> Line {
        let Some(Seen { item, is_trusted, .. }) = self.seen(row) else { return Line::default() };
        let trust =
            if *is_trusted { styled(GOOD, "trusted") } else { styled(DOUBTFUL, "untrusted") };
        let elsewhere = item.record().map(|record| record.run_id()).filter(|id| *id != self.run.id);
        let facts = [
            word(&item.input.source_type.clone().into()),
            trust,
            phrase::tagged("trust level ", &item.input.trust_level),
            plain(item.input.content.length().map(phrase::size).unwrap_or_default()),
            elsewhere.map(|id| plain("from run ") + phrase::id(id)).unwrap_or_default(),
        ];
        joined(", ", facts)
    }

    /// What the gate or a hook has to say of a record, and the sub-agent that it leads to.
    fn remark(&self, row: &Row) -> Line {
        let Some(position) = row.position else { return Line::default() };
        let (record, call) = (&self.run.records[position], self.run.call_of(position));
        match call.map(|call| &self.run.records[call]) {
            Some(call) if hooked::ran_with_other_arguments(call, record) => {
                styled(DOUBTFUL, format!("the call {SWAPPED}"))
            }
            _ => joined(
                "; ",
                [
                    why_refused(record),
                    phrase::tagged("sub-agent's run ", &record.fields["sub_run_id"]),
                ],
            ),
        }
    }

    fn step(&self, decided: &Decided) -> &Step {
        &self.flows.steps[decided.number]
    }

    /// The parts of a decision's values that say something of its origin, the most alarming first.
    fn telling_parts(&self, decided: &Decided) -> Vec<(&TracedValue, &TracedPart)> {
        let mut told = foldhash::HashSet::default();
        let mut parts = Vec::from_iter(self.step(decided).parts().filter(|(value, part)| {
            let source = part.origins.first().map(|origin| origin.source);
            part.verdict != Verdict::TooCommon
                && (told.insert((&value.path, part.verdict, source)) || self.page.full)
        }));
        parts.sort_by_key(|(_, part)| part.verdict);
        parts
    }

    fn part_name(&self, value: &TracedValue, part: &TracedPart) -> Line {
        joined(": ", [phrase::field_name(&value.path), flat(PLAIN, value.text_of(part), 120)])
    }

    fn source_name(&self, source: &Source) -> Line {
        let name =
            source.place.as_ref().or(source.tool.as_ref()).or(source.input.source_type.as_ref());
        match source.field {
            Some(field) => plain("its ") + phrase::field_name(field),
            None => name.map_or_else(|| phrase::id(source.id()), |name| flat(PLAIN, name, 120)),
        }
    }

    fn window_note(&self, decided: &Decided) -> String {
        let how = match decided.view.is_inferred {
            true => "inferred from what the run had taken in",
            false => "as the decision cites them",
        };
        format!("{}, {how}", count(decided.view.size() as u64, "item"))
    }

    fn replies(&self, record: &Checked, decided: &Decided) -> Vec<Reply> {
        let fields = hooked::completed(self.run, record);
        let subject = Subject {
            event: Event::new(&fields),
            time: record.time(),
            window: decided.sample.iter().map(|at| &self.rows.inputs()[*at].item.input).collect(),
            integrity: self.page.inquiry.integrity(),
        };
        let answers = subject.answers().into_iter().map(|answer| Reply {
            question: answer.question,
            known: known(answer.number, &subject, record, decided.view.size()),
            missing: answer.missing,
        });
        answers.collect()
    }

    /// The signed checkpoint that covers the run's last record.
    fn checkpoint(&self) -> Result<Line> {
        let proof = self.run.records.last().map(|last| self.page.inquiry.evidence().proof(last));
        let Some(proof) = proof.transpose()?.flatten() else { return Ok(styled(FAINT, "none")) };
        let checkpoint = proof.checkpoint;
        let records = count(checkpoint.size, "record");
        Ok(plain(format!("{}, {records}, root {}", checkpoint.origin, checkpoint.root.to_base64())))
    }

    /// The command whose result a reader can check for themselves.
    fn export_command(&self) -> String {
        let run = phrase::reconstruct_run(&self.run.id).replacen("reconstruct", "export", 1);
        format!("agentaudit {run} --output run.tar")
    }
}
