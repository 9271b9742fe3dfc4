//! What `check` found: the alerts, then how well each agent answers the questions.

use agentaudit::check::Report;
use agentaudit::check::alert::Cause;
use agentaudit::check::answers::{AgentReport, Score};
use agentaudit::check::period::Period;
use agentaudit::compare::PATIENCE;
use agentaudit::error::Result;
use agentaudit::evidence::Integrity;
use agentaudit::investigate::questions::QUESTIONS;
use similar::TextDiff;

use super::integrity;
use super::line::{Line, blank, joined, plain, styled};
use super::page::{ALL, INDENT, Page};
use super::phrase::moment;
use super::table::{agent_name, number};
use crate::cli::text::{count, shell_word};
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, GOOD, STRONG};

const MAX_ALERTS: usize = 50;
const TITLES: [&str; 8] =
    ["1 WHO", "2 SAW", "3 TRIED", "4 POLICY", "5 AUTH", "6 HUMAN", "7 AGE", "8 SEAL"];

pub fn unified(before: &str, after: &str) -> String {
    TextDiff::configure().timeout(PATIENCE).diff_lines(before, after).unified_diff().to_string()
}

impl Page<'_> {
    pub fn check(&mut self, report: &Report, is_filtered: bool) -> Result<()> {
        let verdict = match report.alerts.len() {
            0 => styled(GOOD, "No alerts"),
            alerts => styled(BAD, count(alerts as u64, "alert")),
        };
        let records = count(report.records, "record");
        self.row(
            blank(0),
            verdict + plain(format!(" in {records} {}.", period(&report.period))),
            ALL,
        )?;
        if self.inquiry.integrity() != Integrity::Sealed {
            self.put(
                plain("The evidence is ")
                    + integrity::verdict(self.inquiry.integrity())
                    + plain("."),
            )?;
        }
        if report.records == 0 && !is_filtered && report.period.recorded_since.is_some() {
            self.note("--since 30d checks older ones".into())?;
        }
        let shown = &report.alerts[..report.alerts.len().min(self.limit(MAX_ALERTS))];
        for alert in shown {
            let told = self.tell(alert)?;
            let is_of_store = matches!(alert.cause, Cause::AnchorOverdue { .. });
            let agent = if is_of_store { Line::default() } else { agent_name(&alert.agent) };
            self.put(Line::default())?;
            self.row(
                styled(BAD, "ALERT "),
                joined(": ", [agent, styled(STRONG, told.title)]),
                ALL,
            )?;
            self.row(blank(INDENT), plain(told.evidence), ALL)?;
            if let Some((before, after)) = told.texts {
                self.diff(&before, &after)?;
            }
            // A command stays on one line, to be copied, unless logged text is quoted in it.
            let lead = blank(INDENT) + styled(FAINT, "Next: ");
            match told.command.contains('\'') {
                true => self.row(lead, plain(told.command), ALL)?,
                false => self.put(lead + plain(told.command))?,
            }
        }
        if let more @ 1.. = report.alerts.len() - shown.len() {
            self.note(format!("… {} (see --full)", count(more as u64, "more alert")))?;
        }
        self.scores(&report.agents)
    }

    fn scores(&mut self, all: &[AgentReport]) -> Result<()> {
        let agents = self.first_agents(all);
        let scores = agents.iter().flat_map(|agent| &agent.questions);
        let Some(last) = scores.map(|score| score.question).max() else { return Ok(()) };
        let own = Vec::from_iter((QUESTIONS.len() + 1..=last).map(|number| number.to_string()));
        let titles = ["AGENT", "DECISIONS"].into_iter().chain(TITLES);
        let titles = Vec::from_iter(titles.chain(own.iter().map(String::as_str)));
        let row = |agent: &AgentReport| {
            let score = |number| agent.questions.iter().find(|score| score.question == number);
            let start = [agent_name(&agent.agent), number(agent.decisions)];
            start.into_iter().chain((1..=last).map(|number| answered(score(number)))).collect()
        };
        self.heading("Questions", plain("how many decisions answer each"))?;
        self.agent_table(&titles, agents.iter().map(row).collect(), all.len())?;

        let gaps =
            agents.iter().filter_map(|it| Some((agent_name(&it.agent), it.largest_gap.as_ref()?)));
        let gaps = Vec::from_iter(gaps);
        let Some(width) = gaps.iter().map(|(name, _)| name.width()).max() else { return Ok(()) };
        let width = width.min(self.width / 3);
        self.heading("Largest gaps", Line::default())?;
        for (name, gap) in gaps {
            let own = || &*self.settings.config.questions[gap.question - QUESTIONS.len() - 1].ask;
            let ask = QUESTIONS.get(gap.question - 1).copied().unwrap_or_else(own);
            let (fields, more) = (gap.fields.join(", "), count(gap.decisions, "more decision"));
            let advice = styled(STRONG, fields)
                + plain(format!(" would answer {} for {more} ", gap.question))
                + styled(FAINT, format!("({ask})"));
            self.row(name.clipped(width).padded(width + 2), advice, ALL)?;
        }
        Ok(())
    }
}

fn answered(score: Option<&Score>) -> Line {
    match score {
        None | Some(Score { asked: 0, .. }) => styled(FAINT, "-"),
        Some(score) if score.answered == score.asked => styled(GOOD, "all"),
        Some(score) => styled(DOUBTFUL, number(score.answered).to_string()),
    }
}

fn period(period: &Period) -> String {
    let parts = [
        period.recorded_since.map(|_| "from the last 24 hours".into()),
        period.run.as_ref().map(|run| format!("of run {}", shell_word(run))),
        period.since.map(|since| format!("since {} UTC", moment(since))),
        period.until.map(|until| format!("up to {} UTC", moment(until))),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}
