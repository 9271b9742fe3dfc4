//! Traces as JSON. Long lists are made as they are written.

use agentaudit::investigate::Inquiry;
use agentaudit::investigate::run::Run;
use agentaudit::time::rfc3339;
use agentaudit::trace::forward::{Reached, Reading, Spread, Via};
use agentaudit::trace::{Flows, Gap, Origin, Step, TracedPart, TracedValue};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

/// Longer text is cut; its place is given by byte offsets.
const LONGEST_TEXT: usize = 400;

struct Lazy<F>(F);

impl<I: Iterator<Item = Value>, F: Fn() -> I> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

#[derive(Serialize)]
struct Report<D, R> {
    #[serde(flatten)]
    head: Value,
    decisions: D,
    #[serde(skip_serializing_if = "Option::is_none")]
    readings: Option<R>,
}

pub fn decision(flows: &Flows, inquiry: &Inquiry) -> Value {
    let mut all = step(flows, &flows.steps[0]);
    all["integrity"] = json!(inquiry.integrity());
    all["upstream"] = flows.steps[1..].iter().map(|it| step(flows, it)).collect();
    all
}

pub fn run(run: &Run, flows: &Flows, inquiry: &Inquiry) -> impl Serialize {
    Report {
        head: json!({"run_id": run.id, "integrity": inquiry.integrity()}),
        decisions: Lazy(move || flows.steps.iter().map(move |it| step(flows, it))),
        readings: None::<()>,
    }
}

fn step(flows: &Flows, step: &Step) -> Value {
    let gap = |(source, gap): &(usize, Gap)| {
        let why = match gap {
            Gap::FailedToLoad => "failed to load".into(),
            Gap::NotOnRecord => "not on record".into(),
            Gap::Lost(loss) => loss.to_string(),
        };
        json!({"id": flows.sources[*source].id(), "uri": flows.sources[*source].place, "why": why})
    };
    json!({
        "run_id": step.record.run_id(),
        "id": step.record.id(),
        "tool": step.record.fields["action"]["tool"].as_str(),
        "lacks_key": step.lacks_key,
        "gaps": Value::from_iter(step.gaps.iter().map(gap)),
        "arguments": Value::from_iter(step.values.iter().map(|it| value(flows, it))),
    })
}

fn value(flows: &Flows, value: &TracedValue) -> Value {
    let parts = value.parts.iter().map(|part| {
        json!({
            "kind": part.kind.name(),
            "start": part.range.start,
            "end": part.range.end,
            "text": cut(value.text_of(part)),
            "verdict": part.verdict.name(),
        })
    });
    let origins = |in_window: bool| {
        let all = value.parts.iter().enumerate().flat_map(|(at, part): (_, &TracedPart)| {
            part.origins.iter().map(move |origin| (at, origin))
        });
        let wanted = all.filter(|(_, it)| flows.sources[it.source].field.is_none() == in_window);
        Value::from_iter(wanted.map(|(part, it)| origin(flows, part, it)))
    };
    json!({
        "path": value.path,
        "value": cut(&value.text),
        "verdict": value.verdict.name(),
        "parts": Value::from_iter(parts),
        "origins": origins(true),
        "own_fields": origins(false),
    })
}

fn origin(flows: &Flows, part: usize, origin: &Origin) -> Value {
    let (source, excerpt) = (&flows.sources[origin.source], &origin.excerpt);
    let upstream = source.upstream.map(|(link, step)| {
        let record = &flows.steps[step].record;
        json!({"link": link.name(), "run_id": record.run_id(), "id": record.id()})
    });
    json!({
        "id": source.id(),
        "run_id": source.run_id(),
        "start": origin.range.start,
        "end": origin.range.end,
        "trusted": source.is_trusted,
        "trust_level": serde_json::from_str::<Value>(&source.input.trust_level.to_string()).ok(),
        "source_type": source.input.source_type,
        "field": source.field,
        "uri": source.place,
        "sha256": source.input.sha256,
        "part": part,
        "through": origin.disguise.name(),
        "echo": origin.is_echo,
        "excerpt": format!("{}{}{}", excerpt.before, excerpt.matched, excerpt.after),
        "upstream": upstream,
    })
}

pub fn spread(spread: &Spread, inquiry: &Inquiry) -> impl Serialize {
    let version = |readings: &Vec<usize>| {
        let first = &spread.readings[readings[0]];
        json!({"sha256": first.sha256, "length": first.length, "first_read": first.time.map(rfc3339), "readings": readings})
    };
    Report {
        head: json!({
            "integrity": inquiry.integrity(),
            "cut_off": spread.is_cut_off,
            "versions": Value::from_iter(spread.versions().iter().map(version)),
        }),
        decisions: Lazy(move || spread.decisions.iter().map(reached)),
        readings: Some(Lazy(move || spread.readings.iter().map(move |it| reading(spread, it)))),
    }
}

fn reached(decision: &Reached) -> Value {
    let uses = decision.uses.iter().map(|it| {
        json!({
            "path": it.path,
            "kind": it.kind.name(),
            "text": it.text,
            "reading": it.reading,
            "start": it.range.start,
            "end": it.range.end,
            "only_untrusted": it.is_only_untrusted,
        })
    });
    json!({
        "run_id": decision.run_id,
        "id": decision.id,
        "hops": decision.hops,
        "time": decision.time.map(rfc3339),
        "tool": decision.tool,
        "reading": decision.reading,
        "used": !decision.uses.is_empty(),
        "uses": Value::from_iter(uses),
    })
}

fn reading(spread: &Spread, reading: &Reading) -> Value {
    let (written_by, summary_of) = match reading.via {
        Some(Via::Decision(at)) => (Some(&spread.decisions[at]), None),
        Some(Via::Summary(at)) => (None, Some(at)),
        None => (None, None),
    };
    json!({
        "run_id": reading.run_id,
        "id": reading.id,
        "hops": reading.hops,
        "time": reading.time.map(rfc3339),
        "source_type": reading.source_type,
        "uri": reading.place,
        "sha256": reading.sha256,
        "trusted": reading.is_trusted,
        "found_by": reading.found_by.name(),
        "written_by": written_by.map(|it| json!({"run_id": it.run_id, "id": it.id})),
        "summary_of": summary_of,
    })
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}
