use agentaudit::compare::values::Change;
use agentaudit::compare::{self, Aspect, Comparison, Side};
use agentaudit::error::{Error, Result};
use agentaudit::evidence::Checked;
use agentaudit::investigate::Inquiry;
use agentaudit::investigate::run::Run;
use agentaudit::json::Json;
use agentaudit::object;

use crate::cli::subject::run_or_decision;
use crate::cli::text::shell_word;
use crate::cli::view::integrity::conclude;
use crate::cli::view::page::Page;
use crate::cli::view::phrase::run_flag;
use crate::cli::view::unresolved::Asked;
use crate::cli::{Settings, Status, Ui};

/// Compare two decisions, or two runs
///
/// Compares the model, agent, template, prompt, tool schema, policy, authority, human, window, state
/// and action, and marks the words that changed. Ids and times are no difference.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  agentaudit diff night-1114 night-1115
  agentaudit diff purge-ok drop
  agentaudit diff d7 d7 --run monday --run tuesday

Exit status: 0 the same, 1 different or altered, 2 could not run")]
pub struct Args {
    /// A run or a decision, any unique prefix of one, or `last`
    a: String,

    /// The one to compare it with
    b: String,

    /// The run that the decisions are in; give it twice for A's and then B's
    #[arg(long, value_name = "RUN")]
    run: Vec<String>,

    /// Show every difference, whole
    #[arg(long)]
    full: bool,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    if args.run.len() > 2 {
        return Err(Error::new("--run is given more than twice").hint("give A's run, then B's"));
    }
    let inquiry = Inquiry::new(settings.evidence()?);
    let mut page = Page::new(ui, &inquiry, settings, args.full);
    let mut subjects = Vec::new();
    let advice = "name one of these; give --run twice, for A's run and then B's";
    for (typed, run) in [(&args.a, args.run.first()), (&args.b, args.run.last())] {
        let asked = Asked { command: "diff", typed, run: run.map(String::as_str) };
        match run_or_decision(&mut page, &asked, Some(advice))? {
            Ok(subject) => subjects.push(subject),
            Err(status) => return Ok(status),
        }
    }
    let ((run_a, at_a), (run_b, at_b)) = (&subjects[0], &subjects[1]);
    let decisions;
    let comparison = match (*at_a, *at_b) {
        (None, None) => compare::of_runs(run_a, run_b),
        (Some(a), Some(b)) => {
            decisions = [inquiry.decision(run_a, a)?, inquiry.decision(run_b, b)?];
            compare::of_decisions(&decisions[0], &decisions[1])
        }
        _ => {
            let [a, b] = [&run_a.id, &run_b.id].map(|id| shell_word(id));
            let both = settings.suggest(&format!("diff {a} {b}"));
            return Err(Error::new("one of these is a run, and the other a decision")
                .hint(format!("name two decisions, or two runs as in `{both}`")));
        }
    };

    let sides =
        [(run_a, *at_a), (run_b, *at_b)].map(|(run, at)| (run, at.map(|at| &run.records[at])));
    if args.json {
        print_json(&mut page, sides, &comparison)?;
    } else {
        page.comparison(sides, &comparison)?;
        if let Some([a, b]) = first_changed_step(&comparison).filter(|_| at_a.is_none()) {
            let [in_a, in_b] = [a, b].map(|step| run_flag(step.run_id()));
            let [a, b] = [a, b].map(|step| shell_word(step.id()));
            page.next(&[("The first step that changed", format!("diff {a} {b} {in_a} {in_b}"))])?;
        }
    }
    let status = conclude(&inquiry, settings, ui)?;
    Ok(if comparison.different.is_empty() { status } else { Status::Finding })
}

fn first_changed_step<'r>(comparison: &Comparison<'r>) -> Option<[&'r Checked; 2]> {
    let (_, steps) = comparison.different.iter().find(|(aspect, _)| *aspect == Aspect::Action)?;
    steps.iter().find_map(|step| Some([step.a.as_ref()?.record?, step.b.as_ref()?.record?]))
}

/// The differences go out one by one, as each may hold much content.
fn print_json(
    page: &mut Page,
    sides: [(&Run, Option<&Checked>); 2],
    comparison: &Comparison,
) -> Result<()> {
    let names = |aspects: &[Aspect]| Json::from_iter(aspects.iter().map(|it| it.key()));
    let [a, b] = sides.map(|(run, decision)| {
        object! { "run_id": run.id.clone(), "id": decision.map(|it| it.id()) }
    });
    let head = object! {
        "a": a, "b": b, "differ": !comparison.different.is_empty(),
        "same": names(&comparison.same), "unrecorded": names(&comparison.unrecorded),
    };
    let mut head = Json::from(head).to_string();
    head.pop();
    page.ui.raw_json(&head, r#","differences":["#)?;
    let all = comparison
        .different
        .iter()
        .flat_map(|(aspect, all)| all.iter().map(move |it| (aspect, it)));
    for (index, (aspect, difference)) in all.enumerate() {
        let id = |side: &Option<Side>| side.as_ref().and_then(|side| side.id.clone());
        let changes = difference.changes(page.inquiry)?;
        let difference = object! {
            "aspect": aspect.key(), "change": difference.verb(), "name": difference.name.clone(),
            "a_id": id(&difference.a), "b_id": id(&difference.b),
            "changes": Json::from_iter(changes.iter().map(Change::to_json)),
        };
        let separator = if index == 0 { "" } else { "," };
        page.ui.raw_json(&format!("{separator}{}", Json::from(difference)), "")?;
    }
    let integrity = serde_json::json!(page.inquiry.integrity());
    page.ui.raw_json(&format!(r#"],"integrity":{integrity}}}"#), "\n")
}
