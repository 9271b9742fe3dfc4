//! A table of figures, with a name at the start of each row.

use agentaudit::error::Result;
use agentaudit::json::Text;

use super::line::{Line, blank, plain, styled};
use super::page::Page;
use crate::cli::text::count;
use crate::cli::ui::{FAINT, NAME};

const GAP: usize = 2;
const MAX_NAME_WIDTH: usize = 32;
const MAX_ROWS: usize = 20;

pub fn number(value: u64) -> Line {
    plain(indicatif::HumanCount(value).to_string())
}

pub fn agent_name(agent: &Option<Text>) -> Line {
    agent.as_ref().map_or(styled(FAINT, "(no agent)"), |name| styled(NAME, name))
}

impl Page<'_> {
    /// The first of `agents`, as many as are worth a row each.
    pub fn first_agents<'a, T>(&self, agents: &'a [T]) -> &'a [T] {
        &agents[..agents.len().min(self.limit(MAX_ROWS))]
    }

    /// Each row has a cell for each title. `all` is the number of agents that there are.
    pub fn agent_table(
        &mut self,
        titles: &[&str],
        mut rows: Vec<Vec<Line>>,
        all: usize,
    ) -> Result<()> {
        let more = all - rows.len();
        rows.insert(0, titles.iter().map(|title| styled(FAINT, title)).collect());
        let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let widths = Vec::from_iter((1..titles.len()).map(|column| width(column) + GAP));
        let name_width =
            width(0).min(self.limit(MAX_NAME_WIDTH).min(self.room(widths.iter().sum())));
        for row in rows {
            let mut cells = row.into_iter();
            let name = cells.next().unwrap_or_default().clipped(name_width).padded(name_width);
            let align = |(cell, width): (Line, &usize)| blank(width - cell.width()) + cell;
            self.put(cells.zip(&widths).map(align).fold(name, std::ops::Add::add))?;
        }
        match more {
            0 => Ok(()),
            more => self.note(format!("… {} (see --full)", count(more as u64, "more agent"))),
        }
    }
}
