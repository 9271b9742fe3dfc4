//! What heads a run, in the terminal and in a report.

use agentaudit::error::Result;
use agentaudit::evidence::RunSummary;
use agentaudit::format::record::Kind;
use agentaudit::gate::Verdict;
use agentaudit::investigate::event::Event;
use agentaudit::investigate::run::Run;
use foldhash::HashSet;

use super::line::{Line, joined, plain, styled};
use super::page::{Fact, Page};
use super::phrase::{self, clock, duration, moment};
use crate::cli::text::count;
use crate::cli::ui::{BAD, DOUBTFUL, FAINT, PLAIN};

impl Page<'_> {
    /// `hidden` counts the records that the view leaves out.
    pub fn run_facts(&self, run: &Run, summary: &RunSummary, hidden: usize) -> Result<Vec<Fact>> {
        let events = || run.records.iter().map(|record| Event::new(&record.fields));
        let distinct = |describe: fn(&Event) -> Line| {
            let mut seen = HashSet::default();
            let all =
                events().map(|event| describe(&event)).filter(|line| seen.insert(line.to_string()));
            let all = Vec::from_iter(all);
            // Some records name the agent without its version, or the model only as requested.
            let stems =
                HashSet::from_iter(seen.iter().filter_map(|name| Some(name.rsplit_once(' ')?.0)));
            let says_less = |name: &str| {
                stems.contains(name)
                    || name.strip_suffix(phrase::AS_REQUESTED).is_some_and(|it| seen.contains(it))
            };
            let all = all.into_iter().filter(|line| !says_less(&line.to_string()));
            Some(joined(", ", all))
                .filter(|all| !all.is_empty())
                .unwrap_or(styled(FAINT, "not recorded"))
        };
        let imported = summary.imported.as_ref().filter(|format| *format != "native");
        let source = imported.map(|format| styled(FAINT, format!("(imported from {format})")));

        let failed = events()
            .filter(|event| event.text("/kind") == Some("context") && event.error().is_present());
        let failed = failed.count() as u64;
        let unparsed =
            run.records.iter().filter(|record| record.kind == Kind::Unparsed).count() as u64;
        let refused = run.records.iter().filter_map(|record| Verdict::refusal(&record.fields));
        let redactions = events().filter_map(|event| event.get("/redactions").as_number::<u64>());
        let counted = |style, number: u64, noun, rest| match number {
            0 => Line::default(),
            _ => styled(style, count(number, noun) + rest),
        };
        let steps = [
            plain(count(summary.calls, "call")),
            counted(BAD, refused.count() as u64, "refusal", ""),
            counted(BAD, summary.errors.saturating_sub(failed + unparsed), "error", ""),
            counted(DOUBTFUL, unparsed, "unparsed line", ""),
            counted(BAD, failed, "input", " FAILED TO LOAD"),
            counted(PLAIN, run.sub_runs.len() as u64, "sub-agent", ""),
            counted(PLAIN, redactions.fold(0, u64::saturating_add), "secret", " redacted"),
            counted(FAINT, run.repeats as u64, "repeat", " folded"),
            counted(FAINT, hidden as u64, "bookkeeping record", " (see --full)"),
        ];
        let facts = vec![
            ("Run", joined("  ", [phrase::id(&run.id)].into_iter().chain(source))),
            ("Parent", summary.parent_run_id.as_deref().map(phrase::id).unwrap_or_default()),
            ("Agent", distinct(phrase::agent)),
            ("Model", distinct(phrase::model)),
            ("Time", period(summary)),
            ("Steps", joined(", ", steps)),
        ];
        Ok([facts, self.integrity_facts(run)?].concat())
    }
}

fn period(summary: &RunSummary) -> Line {
    let Some((first, last)) = summary.first.zip(summary.last) else {
        return styled(FAINT, format!("not recorded (imported {} UTC)", moment(summary.recorded)));
    };
    let end = if first.date_naive() == last.date_naive() { clock(last) } else { moment(last) };
    plain(match (last - first).num_seconds() {
        0 => format!("{} UTC", moment(first)),
        _ => format!("{} to {end} UTC ({})", moment(first), duration(last - first)),
    })
}
