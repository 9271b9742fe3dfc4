use std::io::Write;
use std::path::PathBuf;

use agentaudit::error::{Error, Result};
use agentaudit::evidence::{Checked, Integrity};
use agentaudit::format::record::Kind;
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::decision::Decision;
use agentaudit::investigate::event::Slot;
use agentaudit::investigate::resolve::Target;
use agentaudit::investigate::run::Run;
use agentaudit::investigate::window::{Item, Origin, Window};
use agentaudit::json::{Json, Object};
use agentaudit::object;
use agentaudit::time::{self, Time};
use agentaudit::trust::Trust;
use chrono::{NaiveTime, TimeDelta};
use clap::ValueHint;

use crate::cli::text::shell_word;
use crate::cli::view::files::Files;
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::view::phrase::reconstruct_run;
use crate::cli::view::report::Markup;
use crate::cli::view::unresolved::Asked;
use crate::cli::{Settings, Status, Ui};

/// Show what happened in a run, or what an agent saw when it made a decision
///
/// A run is shown as a timeline. A decision is shown with its outcome, the eight questions, its
/// window and its state; so is the id of its outcome. All that is shown is checked against its seal.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit reconstruct last
  agentaudit reconstruct drop --run night-1115
  agentaudit reconstruct night-1115 --at 02:17:40
  agentaudit reconstruct drop --out incident/
  agentaudit reconstruct night-1115 --format html > night-1115.html

Exit status: 0 sealed or unproven, 1 altered, 2 could not run")]
pub struct Args {
    /// A run or a decision, any unique prefix of one, or `last`
    #[arg(value_name = "RUN|DECISION")]
    id: String,

    /// The run that the decision is in
    #[arg(long, value_name = "RUN")]
    run: Option<String>,

    /// Show the run's window at this moment: RFC 3339, a time of day in UTC, or an age such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    at: Option<Moment>,

    /// Show content whole, and an import's bookkeeping too
    #[arg(long)]
    full: bool,

    /// Also write the records and their content to this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    out: Option<PathBuf>,

    /// How to print the result
    #[arg(long, value_enum, default_value_t, default_value_if("json", "true", "json"))]
    format: Format,

    /// Print the result as JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// One web page that loads nothing
    Html,
    /// A section for a postmortem
    Markdown,
}

#[derive(Clone, Copy)]
enum Moment {
    Exact(Time),
    OfDay(NaiveTime),
}

fn parse_moment(text: &str) -> Result<Moment> {
    let moment =
        text.parse().map(Moment::OfDay).or_else(|_| time::parse_argument(text).map(Moment::Exact));
    moment.map_err(|_| {
        Error::new(
            "give a time of day like 02:17:40, a time like 2027-01-02T02:10:00Z, or an age like 2h",
        )
    })
}

impl Moment {
    fn in_run(self, run: &Run) -> Result<Time> {
        let Some((first, last)) = Some(run.summary()).and_then(|run| run.first.zip(run.last))
        else {
            return Err(Error::new(format!("the run {} has no times", shell_word(&run.id)))
                .hint("name one of its decisions to see that decision's window"));
        };
        Ok(match self {
            Self::Exact(time) => time,
            // It takes in the whole second, as the timeline shows no less.
            Self::OfDay(clock) => {
                let on = |day: Time| {
                    day.date_naive().and_time(clock).and_utc() + TimeDelta::milliseconds(999)
                };
                let next_day =
                    first.checked_add_signed(TimeDelta::days(1)).unwrap_or(last).min(last);
                if on(first) >= first { on(first) } else { on(next_day) }
            }
        })
    }
}

enum Subject<'r> {
    Run,
    Moment(Time, Window<'r>),
    Decision(Decision<'r>),
    Record(&'r Checked),
}

impl Subject<'_> {
    fn window(&self) -> Option<&Window<'_>> {
        match self {
            Self::Moment(_, window) | Self::Decision(Decision { window, .. }) => Some(window),
            Self::Run | Self::Record(_) => None,
        }
    }
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    if args.at.is_some() && matches!(args.format, Format::Html | Format::Markdown) {
        return Err(Error::new("a report covers a whole run, so it takes no --at")
            .hint("name the decision that it should lead to"));
    }
    if !matches!(args.format, Format::Json) {
        agentaudit::injection::Scanner::warm_up();
    }
    let spinner = ui.spinner("Reading the store");
    let inquiry = Inquiry::new(settings.evidence()?);
    let target = match inquiry.resolve(&args.id, args.run.as_deref())? {
        Ok(Target::Content(_, holders)) => inquiry.one_of(holders)?,
        target => target,
    };
    let mut page = Page::new(ui, &inquiry, settings, args.full);
    let (run, position) = match target {
        Ok(Target::Run(run)) => (run, None),
        Ok(Target::Record(run, position)) => (run, Some(position)),
        Ok(Target::Loose(_) | Target::Content(..)) => {
            let show = settings.suggest(&format!("show {}", shell_word(&args.id)));
            return Err(Error::new(format!("{} is in no run", shell_word(&args.id)))
                .hint(format!("`{show}` prints it")));
        }
        Err(why) => {
            drop(spinner);
            if args.format == Format::Json && inquiry.integrity() == Integrity::Altered {
                print_json(
                    &mut page,
                    args.run.as_ref().unwrap_or(&args.id),
                    &[],
                    Object::default(),
                )?;
            }
            let asked = Asked { command: "reconstruct", typed: &args.id, run: args.run.as_deref() };
            return page.unresolved(&asked, why);
        }
    };
    let position = position.map(|position| run.call_of(position).unwrap_or(position));
    let subject = subject(&inquiry, &run, position, args.at)?;
    inquiry.check_run(&run, subject.window())?;
    drop(spinner);

    if let Some(folder) = &args.out {
        files(&run, &subject).write(folder, &inquiry, page.ui)?;
    }
    match &subject {
        _ if args.format == Format::Html => page.report(&run, position, Markup::Html)?,
        _ if args.format == Format::Markdown => page.report(&run, position, Markup::Markdown)?,
        _ if args.format == Format::Json => {
            let details = details(&subject, inquiry.integrity(), &settings.config.trust);
            print_json(&mut page, &run.id, &run.records, details)?
        }
        Subject::Run => page.timeline(&run)?,
        Subject::Moment(at, window) => page.moment(&run, window, *at)?,
        Subject::Decision(decision) => page.decision(decision)?,
        Subject::Record(record) => {
            page.record(record)?;
            page.next(&[("The run that it is in", reconstruct_run(&run.id))])?;
            return conclude(&inquiry, settings, ui);
        }
    }
    Ok(inquiry.integrity().into())
}

fn subject<'r>(
    inquiry: &Inquiry,
    run: &'r Run,
    position: Option<usize>,
    at: Option<Moment>,
) -> Result<Subject<'r>> {
    Ok(match (position, at) {
        (None, None) => Subject::Run,
        (None, Some(moment)) => {
            let at = moment.in_run(run)?;
            Subject::Moment(at, inquiry.window_at(run, at)?)
        }
        (Some(_), Some(_)) => {
            return Err(Error::new("--at goes with a run, and this is one record")
                .hint(format!("leave --at out, or name the run, {}", shell_word(&run.id))));
        }
        (Some(position), None) => match &run.records[position] {
            record if record.kind != Kind::Decision => Subject::Record(record),
            _ => Subject::Decision(inquiry.decision(run, position)?),
        },
    })
}

fn files<'r>(run: &'r Run, subject: &'r Subject) -> Files<'r> {
    let mut files = Files::default();
    match subject {
        Subject::Run => run.records.iter().for_each(|record| files.add_record(record)),
        Subject::Moment(_, window) => files.add_window(window),
        Subject::Decision(decision) => files.add_decision(decision),
        Subject::Record(record) => files.add_record(record),
    }
    files
}

/// The records go out as their stored bytes, so that each still hashes to its `hash`.
fn print_json(page: &mut Page, run_id: &str, records: &[Checked], details: Object) -> Result<()> {
    let (coverage, ui) = (page.inquiry.coverage(), &mut *page.ui);
    let altered = records.iter().filter(|record| record.integrity() == Integrity::Altered);
    let mut head = serde_json::json!({
        "run_id": run_id,
        "integrity": coverage.integrity,
        "findings": coverage.findings,
        "altered": Vec::from_iter(altered.map(|record| record.seq)),
    })
    .to_string();
    head.pop();
    head.extend(details.iter().map(|(name, value)| format!(r#","{name}":{value}"#)));
    ui.raw_json(&head, r#","events":["#)?;
    for (index, record) in records.iter().enumerate() {
        ui.raw_json(record.line(), if index + 1 < records.len() { "," } else { "" })?;
    }
    Ok(writeln!(ui, "]}}")?)
}

fn details(subject: &Subject, integrity: Integrity, trust: &Trust) -> Object {
    let mut details = match subject {
        Subject::Run => Object::default(),
        Subject::Moment(at, _) => object! { "at": time::rfc3339(*at) },
        Subject::Record(record) => object! { "id": record.id() },
        Subject::Decision(decision) => {
            let subject = decision.subject(integrity);
            let questions = subject.answers().into_iter().map(|answer| {
                object! { "number": answer.number, "question": answer.question, "missing": Json::from_iter(answer.missing) }
            });
            object! {
                "id": decision.record.id(),
                "unanswered": Json::from_iter(subject.unanswered()),
                "questions": Json::from_iter(questions),
                "outcomes": Json::from_iter(decision.outcomes.iter().map(|outcome| outcome.id())),
                "state_from": decision.state.map(|holder| holder.id()),
            }
        }
    };
    if let Some(window) = subject.window() {
        details.set("inferred", window.inferred);
        details
            .set("window", Json::from_iter(window.items.iter().map(|item| item_json(item, trust))));
    }
    details
}

fn item_json(item: &Item, trust: &Trust) -> Object {
    let input = &item.input;
    let mut fields = Object::default();
    fields.set("id", input.id.clone());
    fields.set("source_type", input.source_type.clone());
    fields.set("sha256", input.sha256.clone());
    let origin = match item.origin {
        Origin::Record(_) => "record",
        Origin::Source(_) => "source",
        Origin::Missing => "missing",
        Origin::Ambiguous(_) => "ambiguous",
    };
    let more = object! {
        "origin": origin,
        "run_id": item.record().map(|record| record.run_id()),
        "uri": if let Slot::Inline(uri) = &input.uri { Some(uri) } else { None },
        "length": input.content.length(),
        "time": input.time.map(time::rfc3339),
        "trusted": trust.trusts_item(item),
        "trust_level": &input.trust_level,
        "failed_to_load": input.failed_to_load(),
    };
    more.into_iter().for_each(|(name, value)| fields.set(&name, value));
    fields
}
