//! What came of a replay.

use agentaudit::error::Result;
use agentaudit::investigate::decision::Decision;
use agentaudit::json::Text;
use agentaudit::replay::{Replay, Scene};

use super::line::{Line, blank, joined, plain, styled};
use super::page::{INDENT, Page};
use super::phrase;
use crate::cli::text::count;
use crate::cli::ui::{BAD, DOUBTFUL, GOOD};

const MAX_ANSWERS: usize = 5;

impl Page<'_> {
    pub fn replay(&mut self, decision: &Decision, scene: &Scene, replay: &Replay) -> Result<()> {
        self.labelled("Decision", phrase::id(decision.record.id()))?;
        self.labelled("Run", phrase::id(&decision.run.id))?;
        self.integrity(decision.run)?;
        let parts = scene.parts.iter().map(|part| plain(format!("the {part}")));
        let window = plain(format!("a window of {}", count(scene.items as u64, "item")));
        self.labelled("Given", joined(", ", parts.chain([window])))?;
        let ids = |ids: &[Text]| joined(", ", ids.iter().map(|id| phrase::id(id)));
        self.labelled("Without", ids(&scene.left_out))?;
        if !scene.echoed.is_empty() {
            let warning = styled(DOUBTFUL, "the rest of the input still has the text of ");
            self.labelled("Warning", warning + ids(&scene.echoed))?;
        }
        if !scene.unavailable.is_empty() {
            let lacking = scene.unavailable.iter();
            let lacking = lacking.map(|(id, why)| phrase::id(id) + plain(format!(" ({why})")));
            let warning = styled(DOUBTFUL, "the agent had more than this replay: ");
            self.labelled("Warning", warning + joined(", ", lacking))?;
        }
        self.labelled("Result", result(replay))?;

        self.heading("Recorded", Line::default())?;
        self.row(blank(INDENT), self.gist(decision.record, 2 * self.width)?, 3)?;
        let others = Vec::from_iter(replay.answers.iter().filter(|it| !it.changes.is_empty()));
        let limit = self.limit(MAX_ANSWERS);
        for answer in others.iter().take(limit) {
            self.heading("Replayed", plain(count(answer.times, "time")))?;
            self.changes(INDENT, &answer.changes)?;
        }
        match others.len().saturating_sub(limit) {
            0 => Ok(()),
            more => self.more(0, &count(more as u64, "other decision")),
        }
    }
}

fn result(replay: &Replay) -> Line {
    match (replay.repeats(), replay.attempts()) {
        (1, 1) => styled(GOOD, "the same decision"),
        (0, 1) => styled(BAD, "a different decision"),
        (repeats, attempts) => styled(
            if repeats == attempts { GOOD } else { BAD },
            format!("the same decision in {repeats} of {attempts} replays"),
        ),
    }
}
