//! Explains why what the user typed names no one thing.

use agentaudit::error::{Error, Result};
use agentaudit::evidence::{Checked, Integrity};
use agentaudit::investigate::Loss;
use agentaudit::investigate::resolve::Unresolved;

use super::integrity::conclude;
use super::page::Page;
use super::phrase::moment;
use crate::cli::Status;
use crate::cli::text::{count, shell_word};

const MAX_CANDIDATES: usize = 10;

/// What was asked, and of which command.
pub struct Asked<'a> {
    /// The words before the id, such as `show` or `search --run`.
    pub command: &'a str,
    pub typed: &'a str,
    pub run: Option<&'a str>,
}

impl Page<'_> {
    pub fn unresolved(&mut self, asked: &Asked, why: Unresolved) -> Result<Status> {
        self.unresolved_with(asked, why, None)
    }

    /// `advice` says how to choose among several, where adding one to the command would not do.
    pub fn unresolved_with(
        &mut self,
        asked: &Asked,
        why: Unresolved,
        advice: Option<&str>,
    ) -> Result<Status> {
        self.fail(self.explain(asked, why, "run, record or content", advice))
    }

    /// In altered evidence, what cannot be found may have been removed, which is a finding.
    pub fn fail(&mut self, error: Error) -> Result<Status> {
        if self.inquiry.integrity() != Integrity::Altered {
            self.inquiry.coverage().require_archives("show that")?;
            return Err(error);
        }
        self.ui.error(&error);
        conclude(self.inquiry, self.settings, self.ui)
    }

    fn explain(&self, asked: &Asked, why: Unresolved, wanted: &str, advice: Option<&str>) -> Error {
        let (typed, command) = (shell_word(asked.typed), asked.command);
        let suggest = |words: String| self.settings.suggest(&words);
        let (noun, candidates): (_, Vec<(String, String)>) = match why {
            Unresolved::Scope(why) => {
                let command = format!("{command} {typed} --run").replace(" ''", "");
                let typed = asked.run.unwrap_or_default();
                return self.explain(
                    &Asked { command: &command, typed, run: None },
                    *why,
                    "run",
                    advice,
                );
            }
            Unresolved::Erased(removal) => {
                return Error::new(format!("the run {typed} was {}", Loss::Erased(removal))).hint(
                    format!("`{}` lists the erasures", suggest("search --kind erasure".into())),
                );
            }
            Unresolved::Unknown => {
                return match asked.run.map(shell_word) {
                    _ if asked.typed.starts_with("sha256:") => Error::new(format!("no record cites the content {typed}"))
                        .hint(format!("it may have expired or been erased with its records; `{}` says what was removed", suggest("verify".into()))),
                    Some(run) => Error::new(format!("the run {run} has no record {typed}"))
                        .hint(format!("`{}` shows those that it has", suggest(format!("reconstruct {run}")))),
                    None => Error::new(format!("there is no {wanted} {typed}"))
                        .hint(format!("`{}` lists the runs, and `{}` finds records", suggest("runs".into()), suggest("search TEXT".into()))),
                };
            }
            Unresolved::Runs(runs) => {
                let describe = |run: &agentaudit::evidence::RunSummary| {
                    (shell_word(&run.run_id), run.last.map(moment).unwrap_or_default())
                };
                ("run", runs.iter().map(describe).collect())
            }
            Unresolved::Records(records) => {
                ("record", records.iter().map(describe_record).collect())
            }
            Unresolved::Hashes(hashes) => (
                "hash",
                hashes
                    .iter()
                    .map(|hash| (shell_word(&format!("sha256:{hash}")), String::new()))
                    .collect(),
            ),
        };
        let all = count(candidates.len() as u64, noun).replace("hashs", "hashes");
        self.ui.say(&format!("{typed} could be:"));
        let shown = &candidates[..candidates.len().min(MAX_CANDIDATES)];
        let column =
            shown.iter().map(|(words, _)| words.chars().count()).max().unwrap_or(0).min(80);
        shown.iter().for_each(|(words, about)| {
            self.ui.say(format!("  {words:column$}  {about}").trim_end())
        });
        if candidates.len() > shown.len() {
            self.ui.say(&format!("  and {} more", candidates.len() - shown.len()));
        }
        let example = candidates.first().map(|(words, _)| suggest(format!("{command} {words}")));
        let example = format!("name one, as in `{}`", example.unwrap_or_default());
        Error::new(format!("{typed} is ambiguous: it fits {all}"))
            .hint(advice.map_or(example, String::from))
    }
}

fn describe_record(record: &Checked) -> (String, String) {
    let words = match record.run_id() {
        "" => shell_word(record.id()),
        run => format!("{} --run {}", shell_word(record.id()), shell_word(run)),
    };
    (words, format!("{}  {}", record.time().map(moment).unwrap_or_default(), record.kind.name()))
}
