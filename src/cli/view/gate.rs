//! What the gate and the hook know of a call beyond the call itself.

use std::collections::BTreeMap;

use agentaudit::error::Result;
use agentaudit::evidence::Checked;
use agentaudit::gate::Verdict;
use agentaudit::investigate::decision::Decision;
use agentaudit::investigate::hooked;

use super::line::{Line, blank, joined, plain, styled};
use super::page::{INDENT, Page};
use super::phrase::word;
use crate::cli::ui::{BAD, DOUBTFUL, FAINT};

pub const SWAPPED: &str = "ran with other arguments";

/// Why the gate refused a record, if it did.
pub fn why_refused(record: &Checked) -> Line {
    Verdict::refusal(&record.fields).map(|why| styled(BAD, why.to_string())).unwrap_or_default()
}

impl Page<'_> {
    /// The gate's verdict, and where the fields came from that the call itself did not carry.
    pub fn gate(&mut self, record: &Checked) -> Result<()> {
        match Verdict::of(&record.fields) {
            Some(verdict) if verdict.is_refusal() => {
                self.labelled("Gate", styled(BAD, "REFUSED: ") + why_refused(record))?
            }
            Some(verdict) => self.labelled("Gate", plain(format!("passed {}", verdict.asked())))?,
            None => {}
        }
        let mut by_source = BTreeMap::<_, Vec<_>>::new();
        for (field, source) in
            record.fields["stated_by"].as_object().iter().flat_map(|it| it.iter())
        {
            by_source.entry(source.as_str()).or_default().push(word(&field.into()));
        }
        if by_source.is_empty() {
            return Ok(());
        }
        let by = |(source, fields): (Option<&str>, Vec<Line>)| {
            joined(", ", fields) + styled(FAINT, " by ") + word(&source.into())
        };
        self.labelled("Stated", joined("; ", by_source.into_iter().map(by)))
    }

    /// What the model was told of a call that never ran, or the arguments that ran in its place.
    pub fn hook_news(&mut self, decision: &Decision) -> Result<()> {
        if let Some(told) = hooked::told_instead(decision.run, decision.record.id()) {
            self.heading("The model was told", Line::default())?;
            self.block(blank(INDENT), self.inquiry.value(told, "/content")?, 10)?;
        }
        for outcome in &decision.outcomes {
            if hooked::ran_with_other_arguments(decision.record, outcome) {
                self.heading("The call", styled(DOUBTFUL, SWAPPED))?;
                self.fields(INDENT, &self.inquiry.restored(outcome, "/raw")?["tool_input"], 20)?;
            }
        }
        Ok(())
    }
}
