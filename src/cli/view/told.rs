//! An alert in words: what happened, the evidence, and what to run next.

use agentaudit::check::alert::{Alert, Cases, Cause, Change, Example, Jump, Stale, Version};
use agentaudit::error::Result;
use agentaudit::evidence::Lookup;
use agentaudit::investigate::Value;
use agentaudit::investigate::event::Event;
use agentaudit::json::Json;
use agentaudit::time::Time;
use chrono::TimeDelta;
use indicatif::HumanCount;

use super::page::Page;
use super::phrase::{self, duration, moment, run_flag, short_hash};
use crate::cli::text::{count, shell_word};

/// Longer schemas and templates are not compared.
const MAX_DIFF_BYTES: u64 = 1 << 20;

pub struct Told {
    pub title: String,
    pub evidence: String,
    pub command: String,
    /// Before and after, for a diff.
    pub texts: Option<(String, String)>,
}

impl Page<'_> {
    pub fn tell(&self, alert: &Alert) -> Result<Told> {
        let agent = alert.agent.as_ref().map(|name| format!(" --agent={}", shell_word(name)));
        let during = |command: &str, jump: &Jump| {
            let stamp = |time: Time| time.format("%Y-%m-%dT%H:%M:%SZ");
            let (from, to) = (stamp(jump.from), stamp(jump.to + TimeDelta::milliseconds(999)));
            format!("{command}{} --since {from} --until {to}", agent.as_deref().unwrap_or_default())
        };
        let mut texts = None;
        let (title, evidence, command) = match &alert.cause {
            Cause::SchemaChanged { tool, change } => {
                let values = self.both(change, "/action/tool_schema")?;
                let only_words = values.as_ref().is_some_and(|(a, b)| wordless(a) == wordless(b));
                let what = if only_words { "description in the schema" } else { "schema" };
                texts = values.map(|(before, after)| (lines_of(&before), lines_of(&after)));
                let evidence = changed(change, hash_of) + unless_kept(&texts);
                (
                    format!("the {what} of {} changed", shell_word(tool)),
                    evidence,
                    look_at(&change.after.first),
                )
            }
            Cause::TemplateChanged(change) => {
                let values = self.both(change, "/context/template")?;
                texts = values.map(|(before, after)| (lines_of(&before), lines_of(&after)));
                let evidence = changed(change, hash_of) + unless_kept(&texts);
                ("the prompt template changed".into(), evidence, look_at(&change.after.first))
            }
            Cause::ModelChanged(change) => {
                let evidence = changed(change, |version| shell_word(&version.value));
                ("the model changed".into(), evidence, look_at(&change.after.first))
            }
            Cause::NewTool { tool, earlier_calls, earlier_days, cases } => (
                format!("a new tool, {}", shell_word(tool)),
                format!(
                    "{} since {} UTC, and none among its {} on {}.",
                    count(cases.count, "call"),
                    moment(cases.example.time),
                    count(*earlier_calls, "call"),
                    count(*earlier_days, "earlier day"),
                ),
                look_at(&cases.example),
            ),
            Cause::Refusals { missing, cases } => (
                format!("the gate refused {}", count(cases.count, "call")),
                format!("{} lacked {}.", latest(cases), missing.join(", ")),
                look_at(&cases.example),
            ),
            Cause::ErrorRate(jump) => {
                let share = |value: f64| format!("{:.1}%", value * 100.0);
                let what =
                    format!("{} of {} failed", share(jump.value), count(jump.out_of, "decision"));
                (
                    "the error rate jumped".into(),
                    jumped(&what, jump, share),
                    during("runs --errors", jump),
                )
            }
            Cause::CallRate(jump) => {
                let calls = |value: f64| HumanCount(value.round() as u64).to_string();
                let what = count(jump.out_of, "call");
                (
                    "the rate of calls jumped".into(),
                    jumped(&what, jump, calls),
                    during("runs", jump),
                )
            }
            Cause::ConfidenceDrop(jump) => {
                let mean = |value: f64| format!("{value:.2}");
                let what = format!(
                    "A mean of {} over {}",
                    mean(jump.value),
                    count(jump.out_of, "decision")
                );
                ("confidence dropped".into(), jumped(&what, jump, mean), during("runs", jump))
            }
            Cause::StaleInput { stale, other_sources } => {
                let Stale { source, age_seconds, limit_seconds, cases } = stale;
                let (age, limit) = (seconds(*age_seconds), seconds(*limit_seconds));
                let others = match other_sources {
                    0 => String::new(),
                    more => format!(" Also stale: {}.", count(*more, "other source")),
                };
                (
                    format!(
                        "stale input from {} in {}",
                        shell_word(source),
                        count(cases.count, "decision")
                    ),
                    format!("{} saw data {age} old; the limit is {limit}.{others}", latest(cases)),
                    look_at(&cases.example),
                )
            }
            Cause::UnrecordedCitation { cited, cases } => (
                format!("{} cited what was never recorded", count(cases.count, "decision")),
                format!("{} cites {}, and no record has that id.", latest(cases), clipped(cited)),
                look_at(&cases.example),
            ),
            Cause::LargeSnapshot { bytes, cases } => (
                format!("{} over 10 MB", count(cases.count, "snapshot")),
                format!(
                    "The largest, at {} UTC, has {}. Record references to large data, not the data.",
                    moment(cases.example.time),
                    phrase::size(*bytes)
                ),
                look_at(&cases.example),
            ),
            Cause::Unanswered { question, ask, missing, out_of, cases } => (
                format!("question {question} is unanswered: {ask}"),
                format!(
                    "It is open in {} of {}, most often for lack of {}.",
                    HumanCount(cases.count),
                    count(*out_of, "decision"),
                    missing.join(", ")
                ),
                look_at(&cases.example),
            ),
            Cause::AnchorOverdue { store, external, records, oldest, limit_seconds } => {
                let store = shell_word(store.to_string_lossy().trim_end_matches('/'));
                let evidence = format!(
                    "No {} covers its last {}, some from {} UTC; the limit is {}.",
                    if *external { "anchor" } else { "checkpoint from `seal`" },
                    count(*records, "record"),
                    moment(*oldest),
                    seconds(*limit_seconds),
                );
                // This is of one store, whichever were read.
                let command = format!("agentaudit seal --anchor DIR --store {store}");
                return Ok(Told {
                    title: format!("the anchor of {store} is overdue"),
                    evidence,
                    command,
                    texts,
                });
            }
        };
        Ok(Told { title, evidence, command: self.settings.suggest(&command), texts })
    }

    /// What the first use of each version has at `pointer`, if both were kept.
    fn both(&self, change: &Change, pointer: &str) -> Result<Option<(Json, Json)>> {
        let read = |version: &Version| -> Result<Option<Json>> {
            let Example { run_id: run, id, .. } = &version.first;
            for record in self.inquiry.find(&[Lookup::IdInRun { run, id }])? {
                let slot = Event::new(&record.fields).slot(pointer);
                let is_it =
                    slot.sha256().is_some_and(|hash| hash.to_hex().as_str() == version.value);
                if is_it && slot.length() <= Some(MAX_DIFF_BYTES) {
                    let value = Some(self.inquiry.read(&record, &slot)?);
                    return Ok(value.filter(|value| value.text().is_some()).map(Value::into_json));
                }
            }
            Ok(None)
        };
        Ok(read(&change.before)?.zip(read(&change.after)?))
    }
}

fn look_at(Example { run_id, id, .. }: &Example) -> String {
    match id.starts_with('-') {
        true => phrase::reconstruct_run(run_id),
        false => format!("reconstruct {} {}", shell_word(id), run_flag(run_id)),
    }
}

fn latest(cases: &Cases) -> String {
    let which = if cases.count == 1 { "The one" } else { "The latest," };
    format!(
        "{which} at {} UTC{}",
        moment(cases.example.time),
        if cases.count == 1 { "" } else { "," }
    )
}

fn changed(change: &Change, name: impl Fn(&Version) -> String) -> String {
    let Change { before, after, side_by_side, earlier_changes, of_sub_agents } = change;
    let whose = if *of_sub_agents { "In its sub-agents, " } else { "" };
    let earlier = match earlier_changes {
        0 => String::new(),
        more => format!(" It followed {} in the period.", count(*more, "other change")),
    };
    format!(
        "{whose}{} ({}) {} {} ({}) at {} UTC.{earlier}",
        name(after),
        count(after.uses, "decision"),
        if *side_by_side { "joined" } else { "replaced" },
        name(before),
        HumanCount(before.uses),
        moment(after.first.time),
    )
}

fn jumped(what: &str, jump: &Jump, show: impl Fn(f64) -> String) -> String {
    let usual = match jump.baseline_days {
        0 => "Before that it was".into(),
        days => {
            let what = if jump.is_worst_hour { "a day's worst hour" } else { "a day" };
            format!("Over {}, {what} usually has", count(days as u64, "earlier day"))
        }
    };
    let (from, to) = (moment(jump.from), moment(jump.to));
    format!(
        "{what} from {from} to {to} UTC. {usual} {}; the limit is {}.",
        show(jump.usual),
        show(jump.limit)
    )
}

fn hash_of(version: &Version) -> String {
    short_hash(&version.value).to_string()
}

fn unless_kept<T>(texts: &Option<T>) -> &'static str {
    if texts.is_some() {
        ""
    } else {
        " There is no diff, as one of them was not kept or is over 1 MB."
    }
}

fn seconds(seconds: i64) -> String {
    duration(TimeDelta::seconds(seconds))
}

fn clipped(id: &str) -> String {
    shell_word(&id[..id.floor_char_boundary(200)])
}

/// A value laid out for a diff. The lines of a long description are lines of their own.
fn lines_of(value: &Json) -> String {
    value.as_str().map_or_else(|| format!("{value:#}").replace("\\n", "\\n\n"), String::from) + "\n"
}

/// A schema without its descriptions.
fn wordless(schema: &Json) -> Json {
    match schema {
        Json::Object(members) => {
            let kept =
                members.iter().filter(|(key, it)| *key != "description" || it.as_str().is_none());
            Json::Object(Vec::from_iter(kept.map(|(key, it)| (key.into(), wordless(it)))).into())
        }
        Json::Array(items) => items.iter().map(wordless).collect(),
        other => other.clone(),
    }
}
