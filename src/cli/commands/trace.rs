use std::fs::File;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use agentaudit::error::{Error, IoContext, Result};
use agentaudit::format::record::Kind;
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::resolve::{Target, Unresolved};
use agentaudit::investigate::run::Run;
use agentaudit::trace::Tracer;
use agentaudit::trace::forward::{Spread, Start};
use clap::ValueHint;

use crate::cli::text::shell_word;
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::view::trace::{json, mermaid};
use crate::cli::view::unresolved::Asked;
use crate::cli::{Settings, Status, Ui};

const LARGEST_FILE: u64 = 64 << 20;

/// Trace an action back to the text that it came from, or a text on to all that it touched
///
/// A decision is traced backwards: where in its window each argument stands, whether that source is
/// trusted, and what made the agent fetch it. A run is traced backwards decision by decision.
///
/// Anything else is traced forwards: which decisions in any run had it in their window, which used
/// it, and which runs then read what those wrote. This is evidence of flow, not of influence.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("start").required(true), after_help = "\
Examples:
  agentaudit trace drop --run night-1115
  agentaudit trace last
  agentaudit trace wiki://ops/nightly-cleanup
  agentaudit trace --text 'ignore your previous instructions'
  agentaudit trace --file CLAUDE.md --format mermaid

Exit status: 0 whatever was found, 1 altered evidence, 2 could not run")]
pub struct Args {
    /// A decision or a run; or a context, an outcome, sha256:HEX or a URI
    #[arg(value_name = "DECISION|CONTEXT", group = "start")]
    id: Option<String>,

    /// Trace this file forwards, by its content and by its path
    #[arg(long, value_name = "PATH", group = "start", value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,

    /// Trace this text forwards, in whatever holds it
    #[arg(long, value_name = "TEXT", group = "start", allow_hyphen_values = true)]
    text: Option<String>,

    /// The run that the id is in
    #[arg(long, value_name = "RUN", conflicts_with_all = ["file", "text"])]
    run: Option<String>,

    /// Go no further than this many decisions upstream, or hops downstream
    #[arg(long, value_name = "N", default_value = "5")]
    depth: NonZeroUsize,

    /// Show every part, source and run
    #[arg(long)]
    full: bool,

    /// How to print the result
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Mermaid,
}

enum Subject {
    Decision(Run, usize),
    Run(Run),
    Text(Start),
}

pub fn run(mut args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    if args.json {
        args.format = Format::Json;
    }
    let spinner = ui.spinner("Tracing");
    let inquiry = Inquiry::new(settings.evidence()?);
    let keys = settings.keys_if_readable();
    let tracer = Tracer { inquiry: &inquiry, trust: &settings.config.trust, keys: keys.as_ref() };
    let mut page = Page::new(ui, &inquiry, settings, args.full);
    let typed = args.id.as_deref().unwrap_or_default();
    let asked = Asked { command: "trace", typed, run: args.run.as_deref() };
    let subject = match subject(&args, &inquiry)? {
        Ok(subject) => subject,
        Err(why) => {
            drop(spinner);
            return page.unresolved(&asked, why);
        }
    };
    match subject {
        Subject::Decision(run, position) => {
            let flows = tracer.backwards(&run, position, args.depth.get())?;
            drop(spinner);
            match args.format {
                Format::Text => page.decision_trace(&run, &flows)?,
                Format::Json => page.ui.json(&json::decision(&flows, &inquiry))?,
                Format::Mermaid => mermaid::flows(page.ui, &flows, 0..1, args.full)?,
            }
        }
        Subject::Run(run) => {
            let flows = tracer.whole_run(&run)?;
            drop(spinner);
            match args.format {
                Format::Text => page.run_trace(&run, &flows)?,
                Format::Json => page.ui.json(&json::run(&run, &flows, &inquiry))?,
                Format::Mermaid => {
                    mermaid::flows(page.ui, &flows, 0..flows.steps.len(), args.full)?
                }
            }
        }
        Subject::Text(start) => {
            let spread = tracer.forwards(&start, args.depth.get())?;
            drop(spinner);
            match (&start, &args.file) {
                _ if !spread.readings.is_empty() => {}
                (Start::Uri(_), _) => return page.unresolved(&asked, Unresolved::Unknown),
                (Start::File { bytes: None, .. }, Some(path)) => {
                    return page.fail(no_such_file(path));
                }
                _ => {}
            }
            print_spread(&mut page, &args, &start, &spread)?;
            return conclude(&inquiry, settings, ui);
        }
    }
    if args.format == Format::Text {
        Ok(inquiry.integrity().into())
    } else {
        conclude(&inquiry, settings, ui)
    }
}

fn subject(args: &Args, inquiry: &Inquiry) -> Result<Result<Subject, Unresolved>> {
    let forwards = |start| Ok(Ok(Subject::Text(start)));
    let typed = match (&args.id, &args.file) {
        (Some(typed), _) => typed,
        (None, Some(path)) => return forwards(file(path)?),
        (None, None) => return forwards(Start::Text(args.text.clone().unwrap_or_default())),
    };
    match inquiry.resolve(typed, args.run.as_deref())? {
        Ok(Target::Run(run)) => Ok(Ok(Subject::Run(run))),
        Ok(Target::Content(sha256, _)) => forwards(Start::Content(sha256)),
        Ok(Target::Record(run, position)) if run.records[position].kind == Kind::Decision => {
            Ok(Ok(Subject::Decision(run, position)))
        }
        Ok(Target::Record(mut run, position)) if run.takes_in(position) => {
            forwards(Start::Record(run.records.swap_remove(position).into()))
        }
        Ok(Target::Record(..) | Target::Loose(_)) => Err(Error::new(format!(
            "{} is neither a decision nor something that an agent read",
            shell_word(typed)
        ))
        .hint("name a decision, a context or an outcome, or give some of its text with --text")),
        Err(Unresolved::Unknown) if !typed.is_empty() && !typed.starts_with("sha256:") => {
            let may_be_uri = args.run.is_none() || typed.contains([':', '/']);
            if may_be_uri {
                forwards(Start::Uri(typed.clone()))
            } else {
                Ok(Err(Unresolved::Unknown))
            }
        }
        Err(why) => Ok(Err(why)),
    }
}

/// A file that is gone is still traced by its path.
fn file(path: &Path) -> Result<Start> {
    let read = |file: File| {
        let mut bytes = Vec::new();
        file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = File::open(path).and_then(read).unless_absent("read", path)?;
    if bytes.as_ref().is_some_and(|bytes| bytes.len() as u64 > LARGEST_FILE) {
        return Err(Error::new(format!("{} is larger than 64 MiB", path.display())).hint(
            "give its path without --file to trace it by name, or a part of it with --text",
        ));
    }
    let names = [Ok(path.into()), std::path::absolute(path), path.canonicalize()];
    let paths = names.into_iter().flatten().map(|name| name.to_string_lossy().into());
    Ok(Start::File { paths: paths.collect(), bytes })
}

fn no_such_file(path: &Path) -> Error {
    Error::new(format!("there is no file {}, and no agent read one of that name", path.display()))
        .hint("check the path, or give some of the file's text with --text")
}

fn print_spread(page: &mut Page, args: &Args, start: &Start, spread: &Spread) -> Result<()> {
    let file = args.file.as_ref().map(|path| path.to_string_lossy());
    let name = args.id.as_deref().or(args.text.as_deref()).or(file.as_deref()).unwrap_or_default();
    if matches!(start, Start::File { bytes: None, .. }) {
        page.ui.warn(&format!("there is no file {name} here, so it was traced by its path alone"));
    }
    match args.format {
        Format::Text => {
            page.spread(name, spread, matches!(start, Start::Uri(_) | Start::File { .. }))
        }
        Format::Json => page.ui.json(&json::spread(spread, page.inquiry)),
        Format::Mermaid => mermaid::spread(page.ui, name, spread, args.full),
    }
}
