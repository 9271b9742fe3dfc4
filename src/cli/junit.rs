//! The result of verification as JUnit XML: a suite for each store, and a case for each segment.

use std::io::Write;

use agentaudit::error::Result;
use agentaudit::shard::Shard;
use agentaudit::verify::audit::{Check, Report};
use agentaudit::verify::finding::{Finding, Verdict, verdict_of};

use super::text::safe;
use super::ui::Ui;
use super::verdict::describe_plainly;

type Case<'a> = (&'a Check, &'a [Finding]);

pub fn print(report: &Report, shard: Option<Shard>, ui: &mut Ui) -> Result<()> {
    let cases = Vec::from_iter(report.checks());
    // Shards check the same stores, and CI merges their reports by name.
    let part = shard.map(|shard| format!(" (shard {shard})")).unwrap_or_default();
    writeln!(ui, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(ui, r#"<testsuites name="agentaudit verify{part}" {}>"#, totals(&cases))?;
    for suite in cases.chunk_by(|(one, _), (other, _)| one.within == other.within) {
        let name = escape(&suite[0].0.within.to_string_lossy()) + &part;
        writeln!(ui, r#"  <testsuite name="{name}" {}>"#, totals(suite))?;
        for (check, findings) in suite {
            write!(ui, r#"    <testcase classname="{name}" name="{}">"#, escape(&check.name))?;
            print_findings(findings, ui)?;
            writeln!(ui, "</testcase>")?;
        }
        writeln!(ui, "  </testsuite>")?;
    }
    Ok(writeln!(ui, "</testsuites>")?)
}

/// Tampering is a failure. What could not be proved is an error, which fails a build too.
fn print_findings(findings: &[Finding], ui: &mut Ui) -> Result<()> {
    let verdict = verdict_of(findings);
    let Some(worst) = findings.iter().find(|finding| finding.verdict() == verdict) else {
        return Ok(());
    };
    let cause = format!(r#" type="{}" message="{}""#, worst.kind.name(), escape(&worst.message));
    let (element, attributes) = match verdict {
        Verdict::Tampered => ("failure", &*cause),
        Verdict::Unproven => ("error", &*cause),
        Verdict::Intact => ("system-out", ""),
    };
    write!(ui, "<{element}{attributes}>")?;
    for finding in findings {
        writeln!(ui, "{}", escape(&describe_plainly(finding)))?;
    }
    Ok(write!(ui, "</{element}>")?)
}

fn totals(cases: &[Case]) -> String {
    let count = |verdict| cases.iter().filter(|(_, found)| verdict_of(*found) == verdict).count();
    let (failures, errors) = (count(Verdict::Tampered), count(Verdict::Unproven));
    format!(r#"tests="{}" failures="{failures}" errors="{errors}""#, cases.len())
}

/// XML has no way at all to write most control characters, nor U+FFFE and U+FFFF.
fn escape(text: &str) -> String {
    let escape = |c| match c {
        '&' | '<' | '>' | '"' => format!("&#{};", u32::from(c)),
        '\u{fffe}' | '\u{ffff}' => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    safe(text).chars().map(escape).collect()
}
