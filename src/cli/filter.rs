//! The options that narrow a command to some runs and records.

use agentaudit::error::{Error, Result};
use agentaudit::format::record::Kind;
use agentaudit::investigate::filter::{Filter, Names};
use agentaudit::investigate::resolve::Unresolved;
use agentaudit::time::{self, Time};

use super::Status;
use super::view::page::Page;
use super::view::unresolved::Asked;

/// To be flattened into a command's arguments, after its own.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct FilterArgs {
    /// Only this run
    #[arg(long, value_name = "RUN", help_heading = "Filters")]
    pub run: Option<String>,

    /// Only this agent; * stands for any text (repeatable)
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    agent: Vec<String>,

    /// Only calls of this tool, and their results (repeatable)
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    tool: Vec<String>,

    /// Only this model, by its name or words of it, such as sonnet (repeatable)
    #[arg(long, value_name = "NAME", help_heading = "Filters")]
    model: Vec<String>,

    /// Only records of this kind (repeatable)
    #[arg(long, value_name = "KIND", value_delimiter = ',', help_heading = "Filters")]
    kind: Vec<Kind>,

    /// Only records that report a failure
    #[arg(long, help_heading = "Filters")]
    errors: bool,

    /// Only from this time on: RFC 3339, a date, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = time::parse_argument, help_heading = "Filters")]
    since: Option<Time>,

    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = time::parse_argument, help_heading = "Filters")]
    until: Option<Time>,
}

impl FilterArgs {
    /// The filter, or the status to end with if `--run` names no one run. `command` is the words
    /// that a hint puts before `--run`, such as `runs`.
    pub fn resolve(&self, page: &mut Page, command: &str) -> Result<Result<Filter, Status>> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(Error::new("--since is later than --until, so nothing can match")
                .hint("swap them; a date means its midnight, in UTC"));
        }
        let run = match self.run.as_deref().map(|run| page.inquiry.resolve_run(run)).transpose()? {
            Some(Err(why)) => {
                let asked = Asked { command, typed: "", run: self.run.as_deref() };
                return page.unresolved(&asked, Unresolved::Scope(why.into())).map(Err);
            }
            run => run.and_then(Result::ok).map(|run| run.id),
        };
        Ok(Ok(Filter {
            run,
            agent: Names::whole(&self.agent)?,
            tool: Names::whole(&self.tool)?,
            model: Names::words(&self.model)?,
            kinds: self.kind.clone(),
            errors: self.errors,
            since: self.since,
            until: self.until,
        }))
    }
}
