//! Tells the user what `record` is doing, and what it did.

use std::io::Write;

use agentaudit::capture::input::Input;
use agentaudit::capture::{Entry, Observer};
use agentaudit::error::Result;
use agentaudit::format::hash::Hash;
use agentaudit::import::Notice;
use agentaudit::json::Text;
use agentaudit::store::writer::{Committed, Warning};
use indicatif::ProgressBar;
use serde::Serialize;

use super::text::{count, shell_word};
use super::{Settings, Status, Ui};

/// Runs are counted exactly up to this many, so that memory does not grow with the input.
const COUNTED_RUNS: usize = 100_000;

#[derive(Serialize)]
struct Ack<'a> {
    line: u64,
    run_id: &'a str,
    id: &'a str,
    seq: u64,
    hash: Hash,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    repeat: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<&'a [usize]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing: Option<&'a [Text]>,
}

#[derive(Default, Serialize)]
struct Totals {
    recorded: u64,
    repeats: u64,
    unparsed: u64,
    redactions: u64,
    refused: u64,
}

pub struct Tally<'a> {
    ui: &'a mut Ui,
    ack: bool,
    bar: ProgressBar,
    totals: Totals,
    runs: foldhash::HashSet<Text>,
    found_something: bool,
}

impl<'a> Tally<'a> {
    pub fn new(ui: &'a mut Ui, ack: bool, bar: ProgressBar) -> Self {
        Self {
            ui,
            ack,
            bar,
            totals: Totals::default(),
            runs: Default::default(),
            found_something: false,
        }
    }

    pub fn report(self, json: bool, settings: &Settings) -> Result<Status> {
        if json {
            self.ui.json(&self.totals)?;
        } else if self.ui.is_attended() {
            self.ui.say(&self.summary());
            let next = match Vec::from_iter(&self.runs)[..] {
                [] => None,
                [run] => Some(format!("reconstruct {}", shell_word(run))),
                _ => Some("runs".into()),
            };
            next.inspect(|next| self.ui.say(&format!("Next: {}", settings.suggest(next))));
        }
        Ok(if self.found_something { Status::Finding } else { Status::Done })
    }

    fn summary(&self) -> String {
        let Totals { recorded, repeats, unparsed, redactions, refused } = self.totals;
        let runs = format!(
            "{}{}",
            if self.runs.len() == COUNTED_RUNS { "over " } else { "" },
            count(self.runs.len() as u64, "run")
        );
        let mut summary = match (recorded, repeats) {
            (0, 0) => return "Nothing new to record.".into(),
            (0, _) => {
                format!("Nothing new: the store has all {} of {runs}.", count(repeats, "event"))
            }
            (_, 0) => format!("Recorded {} of {runs}.", count(recorded, "event")),
            _ => format!(
                "Recorded {} of {runs}, and skipped {repeats} that the store had.",
                count(recorded, "new event")
            ),
        };
        summary.extend(
            (redactions > 0).then(|| format!(" Replaced {}.", count(redactions, "secret"))),
        );
        summary.extend(
            (unparsed > 0).then(|| format!(" Kept {} as unparsed.", count(unparsed, "line"))),
        );
        summary.extend((refused > 0).then(|| format!(" Refused {}.", count(refused, "call"))));
        summary
    }

    fn warn(&mut self, is_finding: bool, message: &str) {
        self.found_something |= is_finding;
        self.bar.suspend(|| self.ui.warn(message));
    }
}

impl Observer for Tally<'_> {
    fn committed(&mut self, input: &Input, entries: &[(Entry, Committed)]) -> Result<()> {
        for (entry, Committed { seq, hash }) in entries {
            let Entry { line, draft, error, repeats, verdict, .. } = entry;
            let (repeat, error) = (repeats.is_some(), error.as_deref());
            self.totals.repeats += u64::from(repeat);
            self.totals.recorded += u64::from(!repeat);
            self.totals.redactions += if repeat { 0 } else { draft.redactions };
            if self.runs.len() < COUNTED_RUNS && !self.runs.contains(draft.run_id()) {
                self.runs.insert(draft.run_id().into());
            }
            let Some(line) = *line else { continue };
            if let Some(error) = error {
                self.totals.unparsed += 1;
                let advice = match input.is_file && error.contains("EOF while parsing") {
                    true => "; if the file is still being written, record it again later",
                    false => "",
                };
                self.warn(
                    true,
                    &format!(
                        "{}, line {line}: {error}; stored as unparsed record {}{advice}",
                        input.name.display(),
                        draft.id()
                    ),
                );
            }
            let refusal = entry.refusal();
            if let Some(why) = refusal.filter(|_| error.is_none()) {
                self.totals.refused += 1;
                let place = input.name.display();
                self.warn(true, &format!("{place}, line {line}: refused {}: {why}", draft.id()));
            }
            if self.ack {
                self.ui.json(&Ack {
                    line,
                    run_id: draft.run_id(),
                    id: draft.id(),
                    seq: *seq,
                    hash: *hash,
                    repeat,
                    error,
                    refused: verdict.as_ref().map(|verdict| &verdict.refused[..]),
                    missing: refusal.map(|verdict| &verdict.missing[..]),
                })?;
            }
        }
        Ok(self.ui.flush()?)
    }

    fn notice(&mut self, input: &Input, notice: Notice) {
        self.warn(
            notice.is_finding,
            &format!("{}, line {}: {}", input.name.display(), notice.line, notice.message),
        );
    }

    fn warning(&mut self, warning: Warning) {
        self.warn(warning.is_finding, &warning.message);
    }
}
