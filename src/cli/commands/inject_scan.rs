use std::path::{Path, PathBuf};

use agentaudit::error::{Error, Result};
use agentaudit::injection::files::Scratch;
use agentaudit::injection::{Finding, Scanner, Verdict};
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::filter::Filter;
use agentaudit::investigate::resolve::Target;
use agentaudit::investigate::run::Run;
use agentaudit::shard::Shard;
use clap::ValueHint;
use foldhash::HashSet;

use crate::cli::filter::FilterArgs;
use crate::cli::text::shell_word;
use crate::cli::view::injections::{Totals, as_json};
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::view::unresolved::Asked;
use crate::cli::{Settings, Status, Ui};

/// Find prompt injections in what agents read, and say whether they obeyed
///
/// Looks in tool results, documents, memory, sub-agents' replies and tool descriptions, and weighs
/// each suspect passage against what the user asked and what the agent did next. Files are scanned
/// without being imported. Nothing leaves the machine.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit inject-scan
  agentaudit inject-scan last --suspicious
  agentaudit inject-scan ~/.claude/projects
  agentaudit inject-scan --since 24h --fail-on acted_on --json

Exit status: 0 nothing at or above --fail-on, 1 a finding or altered evidence, 2 could not run")]
pub struct Args {
    /// Runs, decisions, transcripts, folders of them, or documents [default: the whole store]
    ///
    /// A decision stands for what it saw. A name that is both an id and a file means the file.
    #[arg(value_name = "RUN|DECISION|FILE|DIR", value_hint = ValueHint::AnyPath)]
    targets: Vec<PathBuf>,

    /// Exit with 1 at this verdict or a worse one
    #[arg(long, value_name = "VERDICT", default_value = "injected")]
    fail_on: Verdict,

    /// Show weak signs too
    #[arg(long)]
    suspicious: bool,

    /// Add the rules in this TOML file (repeatable)
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    rules: Vec<PathBuf>,

    /// Pass over the content that has this SHA-256 (repeatable)
    #[arg(long, value_name = "HASH")]
    allow: Vec<String>,

    /// Scan only part I of N of the runs; the parts together find all that one scan would
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// Show every passage whole
    #[arg(long)]
    full: bool,

    /// Print a line of JSON for each run with findings, weak ones included
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    filter: FilterArgs,
}

struct Scan<'a> {
    args: &'a Args,
    scanner: Scanner,
    totals: Totals,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let mut scanner = Scanner::new(&settings.config)?;
    args.rules.iter().try_for_each(|file| scanner.add_rules(file))?;
    args.allow.iter().try_for_each(|hash| scanner.allow(hash))?;
    let is_file = |target: &PathBuf| target.exists() || target.as_os_str() == "-";
    let (files, ids): (Vec<_>, Vec<_>) = args.targets.iter().cloned().partition(is_file);
    let mut scan = Scan { args: &args, scanner, totals: Totals::default() };

    let mut status = Status::Done;
    if files.is_empty() || !ids.is_empty() {
        let evidence = settings.evidence().map_err(|error| no_such_file(&ids).unwrap_or(error))?;
        let inquiry = Inquiry::new(evidence);
        let mut page = Page::new(ui, &inquiry, settings, args.full);
        if let Err(status) = scan.store(&mut page, &ids)? {
            return Ok(status);
        }
        page.after_injections(&scan.totals, args.json)?;
        status = conclude(&inquiry, settings, ui)?;
    }
    if !files.is_empty() {
        let spinner = ui.spinner("Reading the files");
        let (scratch, evidence) = Scratch::of(&files)?;
        drop(spinner);
        scratch.problems.iter().for_each(|problem| ui.warn(problem));
        let inquiry = Inquiry::new(evidence);
        if let Err(status) = scan.store(&mut Page::new(ui, &inquiry, settings, args.full), &[])? {
            return Ok(status);
        }
    }
    ui.finish()?;
    if !args.json {
        ui.say(&scan.totals.summary(scan.least_shown()));
    }
    Ok(if scan.totals.worst() >= Some(args.fail_on) { Status::Finding } else { status })
}

fn no_such_file(ids: &[PathBuf]) -> Option<Error> {
    let is_path = |id: &&PathBuf| id.extension().is_some() || id.parent() != Some(Path::new(""));
    let path = shell_word(&ids.iter().find(is_path)?.to_string_lossy());
    Some(
        Error::new(format!("there is no file {path}, and no store to look for that id in"))
            .hint("check the path"),
    )
}

impl Scan<'_> {
    fn least_shown(&self) -> Verdict {
        if self.args.suspicious {
            Verdict::Suspicious
        } else {
            self.args.fail_on.min(Verdict::Injected)
        }
    }

    /// Scans what `ids` name, or else all of the page's store.
    fn store(&mut self, page: &mut Page, ids: &[PathBuf]) -> Result<Result<(), Status>> {
        let (inquiry, args, least) = (page.inquiry, self.args, self.least_shown());
        let filter = match args.filter.resolve(page, "inject-scan")? {
            Ok(filter) => filter,
            Err(status) => return Ok(Err(status)),
        };
        let mut scopes = Vec::<Scope>::new();
        for id in ids {
            let typed = &*id.to_string_lossy();
            let target = match inquiry.resolve(typed, filter.run.as_deref())? {
                Ok(Target::Content(_, holders)) => inquiry.one_of(holders)?,
                target => target,
            };
            match target {
                Ok(Target::Run(run)) => Scope::widen(&mut scopes, &run, None),
                Ok(Target::Record(run, at)) => {
                    Scope::widen(&mut scopes, &run, Some(inquiry.seen_at(&run, at)?));
                }
                Ok(_) => {
                    return Err(Error::new(format!("{} is in no run", shell_word(typed)))
                        .hint("name a run, a decision or a file"));
                }
                Err(why) => {
                    let asked = Asked { command: "inject-scan", typed, run: filter.run.as_deref() };
                    return page.unresolved(&asked, why).map(Err);
                }
            }
        }
        if ids.is_empty() {
            scopes.push(Scope { run: filter.run.clone(), positions: None });
        }

        let mut spinner = Some(page.ui.spinner("Scanning"));
        for Scope { run, positions } in scopes {
            let show = |run: &Run, mut findings: Vec<Finding>| {
                findings
                    .retain(|it| positions.as_ref().is_none_or(|all| all.contains(&it.position)));
                self.totals.add(run, &findings);
                findings.retain(|finding| args.json || finding.verdict >= least);
                if findings.is_empty() {
                    return Ok(());
                }
                spinner = None;
                match args.json {
                    true => page.ui.json(&as_json(run, &findings)),
                    false => page.injections(run, &findings),
                }
            };
            self.scanner.scan(
                inquiry,
                &Filter { run, ..filter.clone() },
                args.shard.unwrap_or_default(),
                show,
            )?;
        }
        Ok(Ok(()))
    }
}

/// A run or all runs, and some of its records or all.
struct Scope {
    run: Option<agentaudit::json::Text>,
    positions: Option<HashSet<usize>>,
}

impl Scope {
    /// A run that is named twice is reported once.
    fn widen(all: &mut Vec<Self>, run: &Run, positions: Option<HashSet<usize>>) {
        match all.iter_mut().find(|scope| scope.run.as_ref() == Some(&run.id)) {
            Some(scope) => {
                scope.positions = scope.positions.take().zip(positions).map(|(a, b)| &a | &b)
            }
            None => all.push(Self { run: Some(run.id.clone()), positions }),
        }
    }
}
