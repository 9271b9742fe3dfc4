//! One decision: what was done, the eight questions, what the agent saw, and what came of it.

use agentaudit::error::Result;
use agentaudit::evidence::{Checked, Integrity};
use agentaudit::format::record::has_error;
use agentaudit::investigate::Value;
use agentaudit::investigate::decision::Decision;
use agentaudit::investigate::event::Event;
use agentaudit::investigate::questions::{Answer, Subject};
use agentaudit::investigate::short::ShortIds;
use agentaudit::json::{Json, Object};

use super::harness::readable;
use super::integrity::{since, verdict};
use super::line::{Line, blank, joined, plain, styled};
use super::page::{ALL, INDENT, Page};
use super::phrase::{self, is_call, moment, short_hash, tagged, word};
use super::window::is_long;
use crate::cli::text::count;
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, PLAIN, STRONG};

const QUESTION_WIDTH: usize = 30;
/// Content of fewer bytes needs no pointer to the rest of it.
const SHOWN_WHOLE: u64 = 200;

impl Page<'_> {
    pub fn decision(&mut self, decision: &Decision) -> Result<()> {
        let (run, record) = (decision.run, decision.record);
        let subject = decision.subject(self.inquiry.integrity());
        self.labelled("Decision", phrase::id(record.id()))?;
        self.labelled("Run", phrase::id(&run.id))?;
        self.labelled(
            "Time",
            record
                .time()
                .map_or(styled(FAINT, "not recorded"), |time| plain(moment(time) + " UTC")),
        )?;
        self.integrity(run)?;
        self.gate(record)?;
        let position = run.versions(record.id()).last().copied().unwrap_or_default();
        self.gaps(run, &decision.window, position)?;
        let versions =
            run.versions(record.id()).iter().filter(|at| run.records[**at].kind == record.kind);
        if let versions @ 2.. = versions.count() {
            self.labelled(
                "Warning",
                styled(
                    DOUBTFUL,
                    format!(
                        "{versions} different decisions in the run have this id; this is record {}",
                        record.seq
                    ),
                ),
            )?;
        }

        self.action(record, &subject.event)?;
        if decision.outcomes.is_empty() && is_call(record) {
            self.heading("Outcome", styled(DOUBTFUL, "none on record"))?;
        }
        decision.outcomes.iter().try_for_each(|outcome| self.outcome(outcome, record))?;
        self.hook_news(decision)?;
        let ids = run.short_ids();
        self.highlights(run, &ids, &decision.window, record.time())?;
        self.questions(&subject, record)?;
        for (title, pointer) in [("Prompt", "/context/prompt"), ("Template", "/context/template")] {
            if subject.event.slot(pointer).is_present() {
                self.heading(title, stored_as(&subject.event, pointer))?;
                self.block(blank(INDENT), self.inquiry.value(record, pointer)?, 6)?;
            }
        }
        self.window(run, &ids, &decision.window, record.time())?;
        self.state(decision, &ids)?;
        self.claims(record, &subject.event)?;
        // On a terminal, a long window has pushed the action off the screen.
        if is_long(&decision.window) {
            let failed = decision.outcomes.iter().any(|outcome| has_error(&outcome.fields));
            let title =
                styled(STRONG, "Action  ") + styled(BAD, if failed { "FAILED  " } else { "" });
            self.put(Line::default())?;
            self.row(title, self.gist(record, 2 * self.width)?, 3)?;
        }
        self.next(&[
            ("One item, whole", format!("show ID {}", phrase::run_flag(&run.id))),
            ("The whole run", phrase::reconstruct_run(&run.id)),
        ])
    }

    fn action(&mut self, record: &Checked, event: &Event) -> Result<()> {
        let name = if is_call(record) { phrase::tool(record) } else { word(event.get("/type")) };
        self.heading("Action", name)?;
        self.mark_if_altered(blank(INDENT), record)?;
        let read = |pointer| self.inquiry.restored(record, pointer);
        let action = read(if is_call(record) { "/action/args" } else { "/action" })?;
        let (value, content) = (read("/value")?, read("/content")?);
        self.fields(INDENT, &action, 20)?;
        // An importer may have made the call out of the value, which then says nothing new.
        let restates_call = is_call(record)
            && value.as_object().is_some_and(|value| {
                value
                    .iter()
                    .all(|(_, member)| *member == action || member == event.get("/action/tool"))
            });
        match action.is_null() {
            true => self.fields(INDENT, &value, 20)?,
            false if value.is_null() || restates_call => {}
            false => self.fields(INDENT, &agentaudit::object! { "(value)": value }.into(), 20)?,
        }
        self.fields(INDENT, &content, 20)?;
        self.error(record, event)
    }

    fn error(&mut self, record: &Checked, event: &Event) -> Result<()> {
        let error = self.inquiry.read(record, &event.error())?;
        if error.text().is_some_and(|text| text != "true") {
            let lines = self.limit(6);
            self.row(
                blank(INDENT) + styled(BAD, "error  "),
                self.preview(&error, PLAIN, lines),
                lines,
            )?;
        }
        Ok(())
    }

    fn outcome(&mut self, outcome: &Checked, decision: &Checked) -> Result<()> {
        let event = Event::new(&outcome.fields);
        let delay = outcome.time().zip(decision.time()).filter(|(done, asked)| done >= asked);
        let facts = [
            styled(BAD, if event.error().is_present() { "FAILED" } else { "" }),
            plain(
                delay
                    .map(|(done, asked)| phrase::duration(done - asked) + " later")
                    .unwrap_or_default(),
            ),
            stored_as(&event, event.body_pointer()),
            event
                .text("/sub_run_id")
                .map(|id| plain("sub-agent's run ") + phrase::id(id))
                .unwrap_or_default(),
        ];
        self.heading("Outcome", joined(", ", facts))?;
        self.mark_if_altered(blank(INDENT), outcome)?;
        let result = self.inquiry.value(outcome, event.body_pointer())?;
        if result.text().is_none()
            || result.text() != self.inquiry.read(outcome, &event.error())?.text()
        {
            self.error(outcome, &event)?;
        }
        self.block(blank(INDENT), if self.full { result } else { readable(outcome, result) }, 10)?;
        self.draft(outcome)
    }

    fn questions(&mut self, subject: &Subject, record: &Checked) -> Result<()> {
        let note = match subject.unanswered().len() {
            0 => styled(GOOD, "all 8 answered"),
            open => styled(DOUBTFUL, format!("{open} of 8 open")),
        };
        self.heading("Questions", note)?;
        for Answer { number, question, missing } in subject.answers() {
            let (mark, lacks) = match missing.is_empty() {
                true => (styled(GOOD, "✓"), Line::default()),
                false if number == 8 => (styled(DOUBTFUL, "?"), Line::default()),
                false => (
                    styled(DOUBTFUL, "?"),
                    styled(DOUBTFUL, "open: ")
                        + styled(FAINT, format!("lacks {}", missing.join(", "))),
                ),
            };
            let mut lead =
                blank(INDENT) + mark + plain(format!(" {number} {question:QUESTION_WIDTH$}"));
            if self.width < 2 * lead.width() {
                self.put(std::mem::replace(&mut lead, blank(3 * INDENT)))?;
            }
            let indent = lead.width();
            for part in [known(number, subject, record, subject.window.len()), lacks]
                .into_iter()
                .filter(|part| !part.is_empty())
            {
                self.row(std::mem::replace(&mut lead, blank(indent)), part, self.limit(4))?;
            }
        }
        Ok(())
    }

    fn state(&mut self, decision: &Decision, ids: &ShortIds) -> Result<()> {
        let Some(holder) = decision.state else {
            let why = word(&decision.record.fields["state_error"]);
            return if why.is_empty() {
                Ok(())
            } else {
                self.heading("State", styled(DOUBTFUL, "not recorded: ") + why)
            };
        };
        let from = match holder.place() == decision.record.place() {
            true => Line::default(),
            false => plain("as of the earlier record ") + phrase::id(ids.of(holder.id())),
        };
        self.heading(
            "State",
            joined(", ", [from, stored_as(&Event::new(&holder.fields), "/state")]),
        )?;
        match self.inquiry.value(holder, "/state")? {
            state @ Value::Json(_) => self.fields(INDENT, &state.into_json(), 3),
            state => self.block(blank(INDENT), state, 20),
        }
    }

    fn claims(&mut self, record: &Checked, event: &Event) -> Result<()> {
        let mut claims = Object::default();
        for (name, pointer) in [
            ("reasoning", "/reasoning"),
            ("confidence", "/confidence"),
            ("alternatives", "/alternatives"),
            ("primary context", "/context/primary"),
        ] {
            if event.has(pointer) {
                claims.set_present(name, self.inquiry.restored(record, pointer)?);
            }
        }
        if claims.is_empty() {
            return Ok(());
        }
        self.heading("The agent's own claims", styled(FAINT, "not evidence of why it acted"))?;
        self.fields(INDENT, &claims.into(), 8)
    }

    pub fn note(&mut self, text: String) -> Result<()> {
        self.row(blank(INDENT), styled(FAINT, text), ALL)
    }
}

/// The size of content, and the hash by which `show` gives it whole.
fn stored_as(event: &Event, pointer: &str) -> Line {
    let slot = event.slot(pointer);
    if slot.length().is_some_and(|length| length < SHOWN_WHOLE) {
        return Line::default();
    }
    let hash = slot.sha256().map(|hash| short_hash(&hash.to_string()).to_string());
    styled(
        FAINT,
        Vec::from_iter(slot.length().map(phrase::size).into_iter().chain(hash)).join(", "),
    )
}

/// As much of a question's answer as is on record, for a window of so many `items`.
pub(super) fn known(number: usize, subject: &Subject, record: &Checked, items: usize) -> Line {
    let event = &subject.event;
    let field = |prefix, pointer| tagged(prefix, event.get(pointer));
    let hash = |name: &str, pointer: &str| {
        let hash = event.sha256(pointer, &format!("{pointer}_sha256"));
        hash.map(|hash| plain(name) + short_hash(&hash)).unwrap_or_default()
    };
    let parts = match number {
        1 => {
            let alias = if subject.model_is_alias() { " (an alias)" } else { "" };
            vec![phrase::agent(event), phrase::model(event) + plain(alias)]
        }
        2 => {
            let items = Some(items as u64).filter(|items| *items > 0);
            vec![
                plain(items.map(|items| count(items, "item")).unwrap_or_default()),
                hash("prompt ", "/context/prompt"),
            ]
        }
        3 => vec![field("", "/action/tool"), hash("schema ", "/action/tool_schema")],
        4 => vec![
            field("", "/policy/decision"),
            field("rule ", "/policy/rule_id"),
            field("policy ", "/policy/version"),
        ],
        5 => vec![field("", "/authority/rung"), field("granted by ", "/authority/granted_by")],
        6 => {
            let (mode, by) = subject.human();
            let by = by.map_or(event.get("/human/by").clone(), Json::from);
            vec![word(&mode.into()), tagged("by ", &by)]
        }
        7 => {
            let times = subject.oldest_input().zip(subject.time);
            Vec::from_iter(times.map(|(then, now)| {
                plain(format!("its oldest input was {}", phrase::age(then, now)))
            }))
        }
        _ => vec![match subject.integrity {
            Integrity::Sealed => plain(format!("not since {}", since([record].into_iter()))),
            other => verdict(other),
        }],
    };
    joined(", ", parts)
}
