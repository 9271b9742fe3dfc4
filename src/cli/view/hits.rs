//! What `search` found.

use agentaudit::error::Result;
use agentaudit::investigate::excerpt::Excerpt;
use agentaudit::investigate::search::Hit;

use super::line::{Line, blank, flat, joined, plain, styled};
use super::page::{INDENT, Page};
use super::phrase::{self, is_call, moment};
use crate::cli::ui::{BAD, FAINT, PLAIN};

impl Page<'_> {
    /// `starts_run` is whether the hit before was in another run.
    pub fn hit(&mut self, Hit { record, found }: &Hit, starts_run: bool) -> Result<()> {
        if starts_run {
            match record.run_id() {
                "" => self.put(styled(FAINT, "The store itself"))?,
                run => self.row(styled(FAINT, "Run "), phrase::id(run), 8)?,
            }
        }
        let kind = if is_call(record) { "call" } else { record.kind.name() };
        let time = record.time().map(|time| styled(FAINT, moment(time))).unwrap_or_default();
        let title = joined("  ", [time, plain(kind).padded(8), phrase::id(record.id())]);
        let (inside, room) = (|| blank(2 * INDENT), self.room(2 * INDENT));
        let detail = match found {
            Some((path, excerpt)) => {
                let tool = is_call(record).then(|| phrase::tool(record).clipped(room / 4));
                let field = phrase::field_name(path.strip_prefix("/action/args/").unwrap_or(path));
                let field = styled(FAINT, format!("{}: ", field.tail(room / 4)));
                let name = joined(" ", tool.into_iter().chain([field]));
                let room = room.saturating_sub(name.width());
                name + in_place(excerpt, room)
            }
            None => self.gist(record, room)?,
        };
        if title.width() + 2 + detail.width() <= self.room(INDENT) {
            self.row(blank(INDENT), joined("  ", [title, detail]), 1)?;
        } else {
            self.row(blank(INDENT), title, 8)?;
            self.row(inside(), detail, 1)?;
        }
        self.mark_if_altered(inside(), record)
    }
}

/// The match with as much around it as `room` has space for, and more after it than before.
pub fn in_place(Excerpt { before, matched, after }: &Excerpt, room: usize) -> Line {
    let spaced = |style, text: &str| {
        let edge =
            |c: Option<char>| plain(if c.is_some_and(char::is_whitespace) { " " } else { "" });
        edge(text.trim_end().chars().next())
            + flat(style, text, usize::MAX)
            + edge(text.chars().last())
    };
    let (matched, after) = (spaced(BAD, matched), spaced(PLAIN, after.trim_end()));
    let spare = room.saturating_sub(matched.width());
    spaced(PLAIN, before.trim_start()).tail(spare.saturating_sub(after.width()).max(spare / 3))
        + matched
        + after
}
