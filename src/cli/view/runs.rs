//! The table of runs.

use agentaudit::error::Result;
use agentaudit::evidence::RunSummary;
use agentaudit::investigate::run::is_bookkeeping;
use agentaudit::investigate::short::ShortIds;

use super::line::{Line, blank, joined, plain, styled};
use super::page::{ALL, Page};
use super::phrase::{self, word};
use crate::cli::ui::{BAD, FAINT, PLAIN};

const ROWS_AT_ONCE: usize = 1024;
const GAP: usize = 2;
const MIN_PROMPT_WIDTH: usize = 28;
const MAX_NAME_WIDTH: usize = 28;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Run,
    Time,
    Agent,
    Model,
    Calls,
    Errors,
}

impl Column {
    const ALL: [Self; 6] =
        [Self::Run, Self::Time, Self::Agent, Self::Model, Self::Calls, Self::Errors];
    /// The order in which they give way to the prompt on a narrow screen.
    const DISPENSABLE: [Self; 5] =
        [Self::Model, Self::Agent, Self::Calls, Self::Errors, Self::Time];

    fn title(self) -> &'static str {
        ["RUN", "LATEST (UTC)", "AGENT", "MODEL", "CALLS", "ERRORS"][self as usize]
    }

    fn text(self, run: &RunSummary, ids: &ShortIds) -> Line {
        match self {
            Self::Run => phrase::id(ids.of(&run.run_id)),
            Self::Time => {
                plain(run.last.map_or("-".into(), |time| time.format("%Y-%m-%d %H:%M").to_string()))
            }
            Self::Agent => word(&run.agent.clone().into()).clipped(MAX_NAME_WIDTH),
            Self::Model => word(&run.model.clone().into()).clipped(MAX_NAME_WIDTH),
            Self::Calls => plain(run.calls.to_string()),
            Self::Errors => {
                styled(BAD, if run.errors > 0 { run.errors.to_string() } else { String::new() })
            }
        }
    }

    fn aligned(self, text: Line, width: usize) -> Line {
        match self {
            Self::Calls | Self::Errors => {
                blank(width.saturating_sub(text.width())) + text + blank(GAP)
            }
            _ => text.padded(width + GAP),
        }
    }
}

impl Page<'_> {
    pub fn runs(&mut self, runs: &[RunSummary], ids: &ShortIds) -> Result<()> {
        let width = |column: Column| {
            let widths = runs.iter().map(|run| column.text(run, ids).width());
            // A very long id gets a line of its own, so that it costs the other runs nothing.
            let fitting = widths.filter(|width| column != Column::Run || *width <= self.width / 3);
            fitting.max().unwrap_or(1)
        };
        let widths = Column::ALL.map(|column| (column, width(column)));
        let widths = widths.into_iter().filter(|(_, width)| *width > 0);
        let mut columns =
            Vec::from_iter(widths.map(|(column, width)| (column, width.max(column.title().len()))));
        let room = |columns: &[(Column, usize)]| {
            self.width.saturating_sub(columns.iter().map(|(_, width)| width + GAP).sum())
        };
        for dispensable in Column::DISPENSABLE {
            let needed =
                if dispensable == Column::Time { MIN_PROMPT_WIDTH / 2 } else { MIN_PROMPT_WIDTH };
            if room(&columns) < needed {
                columns.retain(|(column, _)| *column != dispensable);
            }
        }
        let room = room(&columns);

        let titles = columns
            .iter()
            .map(|(column, width)| column.aligned(styled(FAINT, column.title()), *width));
        self.put(joined("", titles) + styled(FAINT, "PROMPT"))?;
        for runs in runs.chunks(ROWS_AT_ONCE) {
            if !self.ui.is_closed() {
                self.run_rows(runs, ids, &columns, room)?;
            }
        }
        Ok(())
    }

    fn run_rows(
        &mut self,
        runs: &[RunSummary],
        ids: &ShortIds,
        columns: &[(Column, usize)],
        room: usize,
    ) -> Result<()> {
        let prompts = self.inquiry.prompts(runs)?;
        let openings = self.inquiry.openings(runs, &prompts)?;
        for ((run, prompt), opening) in runs.iter().zip(prompts).zip(openings) {
            let about = match opening {
                Some(record) if is_bookkeeping(&record) => styled(FAINT, "(no prompt or call)"),
                Some(record) => self.gist(&record, room)?,
                None => self.preview(&prompt, PLAIN, 1),
            };
            let about = joined(
                " ",
                [plain(if run.parent_run_id.is_some() { "(sub-agent)" } else { "" }), about],
            );
            let mut line = Line::default();
            for &(column, width) in columns {
                let mut text = column.text(run, ids);
                if text.width() > width {
                    let mut parts = std::mem::take(&mut text)
                        .wrapped(self.width, self.room(GAP), 8)
                        .into_iter();
                    self.put(parts.next().unwrap_or_default())?;
                    parts.try_for_each(|part| self.row(blank(GAP), part, ALL))?;
                }
                line = line + column.aligned(text, width);
            }
            self.put(line + about.clipped(room))?;
        }
        Ok(())
    }
}
