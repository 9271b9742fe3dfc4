//! Finds the run or the decision that a command was asked about.

use agentaudit::error::{Error, Result};
use agentaudit::format::record::Kind;
use agentaudit::investigate::resolve::Target;
use agentaudit::investigate::run::Run;

use super::Status;
use super::text::shell_word;
use super::view::page::Page;
use super::view::phrase::reconstruct_run;
use super::view::unresolved::Asked;

/// A run, and the position of the decision if one was named. An outcome leads to its decision.
pub type Subject = (Run, Option<usize>);

/// The subject, or the status to end with if what was typed names no one thing.
/// For `advice`, see [`Page::unresolved_with`].
pub fn run_or_decision(
    page: &mut Page,
    asked: &Asked,
    advice: Option<&str>,
) -> Result<Result<Subject, Status>> {
    let (what, next) = match page.inquiry.resolve(asked.typed, asked.run)? {
        Ok(Target::Run(run)) => return Ok(Ok((run, None))),
        Ok(Target::Record(run, position)) => {
            let position = run.call_of(position).unwrap_or(position);
            match run.records[position].kind {
                Kind::Decision => return Ok(Ok((run, Some(position)))),
                kind => (format!("a record of the kind {}", kind.name()), reconstruct_run(&run.id)),
            }
        }
        Ok(Target::Loose(_)) => {
            ("a record about the store".into(), "search --kind decision".into())
        }
        Ok(Target::Content(..)) => ("content".into(), "search --kind decision".into()),
        Err(why) => return page.unresolved_with(asked, why, advice).map(Err),
    };
    Err(Error::new(format!("{} is {what}, not a decision", shell_word(asked.typed)))
        .hint(format!("`{}` shows the decisions", page.settings.suggest(&next))))
}
