//! The table of runs.

use std::io::Write;

use agentaudit::error::Result;
use agentaudit::evidence::RunSummary;
use agentaudit::investigate::short::ShortIds;
use comfy_table::{Attribute, Cell, CellAlignment, Color, Table, presets};

use super::line::{Line, joined, plain};
use super::page::Page;
use super::phrase::{self, word};
use crate::cli::ui::PLAIN;

const GAP: usize = 2;
const MIN_PROMPT_WIDTH: usize = 34;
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
        [Self::Model, Self::Agent, Self::Errors, Self::Calls, Self::Time];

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
                plain(if run.errors > 0 { run.errors.to_string() } else { String::new() })
            }
        }
    }

    fn styled(self, cell: Cell) -> Cell {
        match self {
            Self::Run => cell.fg(Color::DarkCyan),
            Self::Errors => cell.fg(Color::DarkRed),
            _ => cell,
        }
    }
}

impl Page<'_> {
    pub fn runs(&mut self, runs: &[RunSummary], ids: &ShortIds) -> Result<()> {
        let widest = |column: Column| {
            runs.iter().map(|run| column.text(run, ids).width()).max().unwrap_or(0)
        };
        let width =
            |column: Column| widest(column).max(column.title().len()).min(self.width * 2 / 3);
        let room = |columns: &[Column]| {
            self.width.saturating_sub(columns.iter().map(|column| width(*column) + GAP).sum())
        };
        let mut columns =
            Vec::from_iter(Column::ALL.into_iter().filter(|column| widest(*column) > 0));
        for dispensable in Column::DISPENSABLE {
            let needed =
                if dispensable == Column::Time { MIN_PROMPT_WIDTH / 2 } else { MIN_PROMPT_WIDTH };
            if room(&columns) < needed {
                columns.retain(|column| *column != dispensable);
            }
        }
        let (room, id_width) = (room(&columns), width(Column::Run));

        let mut table = Table::new();
        table.load_style(presets::NOTHING).force_no_tty();
        if self.ui.has_colour() {
            table.enforce_styling().style_text_only();
        }
        let titles = columns.iter().map(|column| column.title()).chain(["PROMPT"]);
        table.set_header(titles.map(|title| Cell::new(title).add_attribute(Attribute::Dim)));
        let prompts = self.inquiry.prompts(runs)?;
        let openings = self.inquiry.openings(runs, &prompts)?;
        for ((run, prompt), opening) in runs.iter().zip(prompts).zip(openings) {
            let about = match opening {
                Some(record) => self.gist(&record, room)?,
                None => self.preview(&prompt, PLAIN, 1),
            };
            let about = joined(
                " ",
                [plain(if run.parent_run_id.is_some() { "(sub-agent)" } else { "" }), about],
            );
            let cell = |column: &Column| {
                // An id is no use unless it is whole, so a very long one takes several lines.
                let width = if *column == Column::Run { id_width } else { self.width };
                let lines = column.text(run, ids).wrapped(width, width - 2, 8);
                column.styled(Cell::new(
                    Vec::from_iter(lines.iter().map(Line::to_string)).join("\n  "),
                ))
            };
            table.add_row(columns.iter().map(cell).chain([Cell::new(about.clipped(room))]));
        }
        for (index, shape) in table.column_iter_mut().enumerate() {
            shape.set_padding((0, if index < columns.len() { GAP as u16 } else { 0 }));
            if matches!(columns.get(index), Some(Column::Calls | Column::Errors)) {
                shape.set_cell_alignment(CellAlignment::Right);
            }
        }
        Ok(writeln!(self.ui, "{}", table.trim_fmt())?)
    }
}
