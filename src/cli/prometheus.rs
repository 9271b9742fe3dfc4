//! `stats` in Prometheus's text format. Retention makes every count fall, so they are gauges.

use std::collections::BTreeMap;
use std::fmt::Write;

use agentaudit::evidence::Integrity;
use agentaudit::stats::agents::Usage;
use agentaudit::stats::{Sealing, Stats};
use agentaudit::time::Time;

use super::text::safe;

#[derive(Default)]
struct Metrics(String);

impl Metrics {
    fn header(&mut self, name: &str, kind: &str, help: &str) {
        _ = writeln!(self.0, "# HELP agentaudit_{name} {help}\n# TYPE agentaudit_{name} {kind}");
    }

    fn one(&mut self, name: &str, help: &str, value: Option<u64>) {
        if let Some(value) = value {
            self.header(name, "gauge", help);
            _ = writeln!(self.0, "agentaudit_{name} {value}");
        }
    }

    fn by<L: AsRef<str>>(
        &mut self,
        (name, label): (&str, &str),
        help: &str,
        values: impl IntoIterator<Item = (L, u64)>,
    ) {
        // Two names can look alike once made safe, and a repeated series fails the whole scrape.
        let mut series = BTreeMap::<_, u64>::new();
        for (text, value) in values {
            let sum = series.entry(escaped(text.as_ref())).or_default();
            *sum = sum.saturating_add(value);
        }
        if !series.is_empty() {
            self.header(name, "gauge", help);
        }
        for (text, value) in series {
            _ = writeln!(self.0, "agentaudit_{name}{{{label}=\"{text}\"}} {value}");
        }
    }
}

/// The format has escapes for three characters. Other hidden ones become visible text.
fn escaped(text: &str) -> String {
    let line = |line| safe(line).replace('\\', r"\\").replace('"', r#"\""#);
    Vec::from_iter(text.split('\n').map(line)).join(r"\n")
}

pub fn of(stats: &Stats, integrity: Integrity, now: Time) -> String {
    let (mut out, sizes) = (Metrics::default(), &stats.sizes);
    out.by(("records", "kind"), "Records in the store.", stats.kinds.iter().map(|(k, n)| (k, *n)));
    out.one("segments", "Segments that have not expired.", Some(stats.segments));
    let states = [
        ("sealed", Integrity::Sealed),
        ("unproven", Integrity::Unproven),
        ("altered", Integrity::Altered),
    ];
    let states = states.map(|(name, state)| (name, u64::from(state == integrity)));
    out.by(("integrity", "state"), "1 for the state of the records that were read.", states);

    let logged = [("records", sizes.records), ("content", sizes.content)];
    out.by(("logged_bytes", "part"), "Size before deduplication and compression.", logged);
    let stored = [
        ("records", sizes.records_stored),
        ("content", sizes.content_stored),
        ("index_and_seals", sizes.index_and_seals),
    ];
    out.by(("stored_bytes", "part"), "Size of the files.", stored);
    let saved = [
        ("deduplication", sizes.saved_by_deduplication()),
        ("compression", sizes.saved_by_compression()),
    ];
    out.by(("saved_bytes", "by"), "Room that is saved.", saved);
    let per_decision = stats.per_decision(sizes.stored());
    out.one("stored_per_decision_bytes", "Size of the files for each decision.", per_decision);
    let today = stats.days.get(&now.date_naive()).copied().unwrap_or_default();
    out.one("today_records", "Records added since midnight UTC.", Some(today.records));
    out.one("today_stored_bytes", "Growth since midnight UTC.", Some(today.sizes.stored()));

    let mut by_agent = |name, help, value: fn(&Usage) -> u64| {
        let agents = stats.agents.iter();
        let values = agents.map(|it| (it.agent.as_deref().unwrap_or_default(), value(&it.usage)));
        out.by((name, "agent"), help, values);
    };
    by_agent("agent_records", "Records, without exact repeats.", |usage| usage.records);
    by_agent("agent_decisions", "Decisions.", |usage| usage.decisions);
    by_agent("agent_calls", "Tool calls.", |usage| usage.calls);
    by_agent("agent_errors", "Records that report a failure.", |usage| usage.errors);
    by_agent("agent_redactions", "Secrets that were replaced.", |usage| usage.redactions);
    by_agent("agent_input_tokens", "Tokens sent to models.", |usage| usage.input_tokens);
    by_agent("agent_output_tokens", "Tokens received from models.", |usage| usage.output_tokens);

    if let Some(waits) = &stats.waits {
        out.header("commit_wait_seconds", "summary", "From a live event's own time to its commit.");
        for (series, value) in [
            (r#"{quantile="0.5"}"#, waits.median_seconds),
            (r#"{quantile="0.95"}"#, waits.p95_seconds),
            (r#"{quantile="0.99"}"#, waits.p99_seconds),
            (r#"{quantile="1"}"#, waits.max_seconds),
            ("_sum", waits.total_seconds),
            ("_count", waits.events as f64),
        ] {
            _ = writeln!(out.0, "agentaudit_commit_wait_seconds{series} {value}");
        }
    }

    let mut by_store = |name, help, value: &dyn Fn(&Sealing) -> Option<i64>| {
        let stores = stats.stores.iter();
        let values =
            stores.filter_map(|it| Some((it.store.to_string_lossy(), value(it)?.max(0) as u64)));
        out.by((name, "store"), help, values);
    };
    by_store("last_commit_timestamp_seconds", "When head was last signed.", &|it| {
        Some(it.last_commit?.timestamp())
    });
    by_store("last_seal_timestamp_seconds", "When seal last kept a checkpoint.", &|it| {
        Some(it.last_seal?.timestamp())
    });
    by_store("last_seal_age_seconds", "Age of that checkpoint.", &|it| {
        Some((now - it.last_seal?).num_seconds())
    });
    by_store("records_since_seal", "Records that it does not cover.", &|it| {
        it.records_since_seal.try_into().ok()
    });
    out.0
}
