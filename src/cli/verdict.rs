//! Puts the result of verification into words.

use std::io::Write;

use agentaudit::error::Result;
use agentaudit::shard::Shard;
use agentaudit::verify::audit::{BundleSummary, Counts, Report};
use agentaudit::verify::finding::{Fault, Finding, Verdict};
use indicatif::HumanCount;

use super::text::{count, safe, shell_word};
use super::ui::{BAD, DOUBTFUL, FAINT, GOOD, Ui};

/// `file:line: kind: message`, as compilers print it and editors open it.
pub fn describe(finding: &Finding, ui: &Ui) -> String {
    let style = match finding.verdict() {
        Verdict::Tampered => BAD,
        Verdict::Unproven => DOUBTFUL,
        Verdict::Intact => FAINT,
    };
    with_kind(finding, &ui.paint(style, finding.kind.name()))
}

pub fn describe_plainly(finding: &Finding) -> String {
    with_kind(finding, finding.kind.name())
}

fn with_kind(finding: &Finding, kind: &str) -> String {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let reason = finding.acknowledged.as_ref().map(|reason| format!(" (acknowledged: {reason})"));
    let message = finding.message.clone() + &reason.unwrap_or_default();
    format!("{}{line}: {kind}: {}", safe(&finding.file.to_string_lossy()), safe(&message))
}

/// What was checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Everything,
    RecordsOnly,
    ForeignChain,
}

/// An unknown key, or an archive that is out of reach, is named once and not for each file.
pub fn print_findings(findings: &[Finding], ui: &mut Ui) -> Result<()> {
    let mut files_by_key = foldhash::HashMap::<&str, u64>::default();
    let recurs = |finding: &Finding| matches!(finding.kind, Fault::UnknownKey | Fault::OutOfReach);
    for finding in findings.iter().filter(|finding| recurs(finding)) {
        *files_by_key.entry(&finding.message).or_default() += 1;
    }
    for finding in findings {
        let others = match (recurs(finding), files_by_key.remove(finding.message.as_str())) {
            (true, None) => continue,
            (_, Some(files @ 2..)) => format!(" (also {})", count(files - 1, "other file")),
            _ => String::new(),
        };
        let line = describe(finding, ui);
        writeln!(ui, "{line}{others}")?;
    }
    Ok(())
}

/// What was covered and what was removed, then one sentence on what was proved and what was not.
pub fn conclusion(report: &Report, scope: Scope, shard: Shard, ui: &Ui) -> String {
    let mut lines: Vec<_> = report.notes.iter().map(|note| safe(note).into_owned()).collect();
    lines.extend(report.bundles.iter().filter(|it| it.run_records > 0).map(describe_bundle));
    if let Some((first, last)) = report.first_day.zip(report.last_day) {
        let days = if first == last { first.to_string() } else { format!("{first} to {last}") };
        let stores = match report.counts.stores {
            stores @ 2.. if shard.is_whole() => format!(" of {}", count(stores, "store")),
            _ => String::new(),
        };
        let part = if report.bundles.is_empty() { "" } else { "records from " };
        lines.push(format!(
            "Checked {part}{}{stores}, {days}. {}",
            count(report.counts.segments, "segment"),
            losses(&report.counts)
        ));
    }
    lines.push(match report.verdict() {
        Verdict::Intact => {
            format!("{} {}", ui.paint(GOOD, "Intact:"), proved(report, scope, shard))
        }
        Verdict::Unproven => format!("{} {}", ui.paint(DOUBTFUL, "Unproven:"), not_proved(report)),
        Verdict::Tampered => format!("{} {}", ui.paint(BAD, "Tampered:"), disproved(report)),
    });
    lines.join("\n")
}

fn describe_bundle(bundle: &BundleSummary) -> String {
    let (run, records) = (shell_word(&bundle.run_id), count(bundle.run_records, "record"));
    let content = if bundle.content { "" } else { ", without their content" };
    let claim = match bundle.complete {
        true => format!(
            "Its exporter, whose key is trusted, says that the run had no others at {}.",
            bundle.exported_at
        ),
        false => "No trusted key vouches that the run had no others.".into(),
    };
    format!("The bundle has {records} of the run {run}{content}. {claim}")
}

fn losses(counts: &Counts) -> String {
    let losses = [
        (counts.erased_records, "erased record"),
        (counts.erased_contents, "erased content item"),
        (counts.expired_records, "expired record"),
        (counts.expired_contents, "expired content item"),
        (counts.expired_anchors, "expired checkpoint"),
        (counts.recovered_bytes, "recovered byte"),
    ];
    let losses: Vec<_> = losses
        .iter()
        .filter(|loss| loss.0 > 0)
        .map(|(number, noun)| count(*number, noun))
        .collect();
    match losses.is_empty() {
        true => "No removal or recovery is on the record.".into(),
        false => format!("Signed records account for {}.", losses.join(", ")),
    }
}

fn proved(report: &Report, scope: Scope, shard: Shard) -> String {
    let counts = &report.counts;
    if scope == Scope::ForeignChain {
        let records = count(counts.records, "record");
        return format!(
            "the chain holds over {records}, but it is not signed, so a rewrite or a cut tail would not show."
        );
    }
    let content = if scope == Scope::RecordsOnly {
        " (content was not checked)".into()
    } else if counts.contents == 0 && !report.bundles.is_empty() {
        String::new()
    } else {
        format!(" and {}", count(counts.contents, "content item"))
    };
    let apart =
        if report.findings.is_empty() { "" } else { "apart from the acknowledged damage, " };
    let limit = match (counts.anchors, counts.local_anchors) {
        _ if !report.bundles.is_empty() => "but a bundle proves these records, not the absence of others".into(),
        _ if !shard.is_whole() => format!("but this is only shard {shard}: the others must pass too"),
        (0, 0) => "but with no anchor, a rollback or a rewrite by the key's holder would not show".into(),
        (0, _) => "but with no anchor beyond this user's copy of head, a rewrite by the key's holder would not show".into(),
        (anchors, _) if counts.anchored_records >= counts.records + counts.expired_records => {
            format!("and the log extends {}, which even the key's holder cannot undo", count(anchors, "anchor"))
        }
        (anchors, _) if counts.stores > 1 => format!(
            "and the logs extend {}, though a key's holder could have rewritten the {} that none covers yet",
            count(anchors, "anchor"),
            count(counts.records + counts.expired_records - counts.anchored_records, "record")
        ),
        (anchors, _) => format!(
            "and the log extends {}, though the key's holder could have rewritten what follows the first {}",
            count(anchors, "anchor"),
            count(counts.anchored_records, "record")
        ),
    };
    format!(
        "{apart}a trusted key vouches for {}{content}, {limit}.",
        count(counts.records, "record")
    )
}

fn disproved(report: &Report) -> String {
    let faults =
        report.findings.iter().filter(|finding| finding.verdict() == Verdict::Tampered).count();
    let Counts { proved_records, records, .. } = report.counts;
    let rest = match proved_records {
        0 if records == 0 => "no record was found".into(),
        0 => "none of its records is proved".into(),
        _ => format!(
            "a trusted key still vouches for {} of the {} found",
            HumanCount(proved_records),
            count(records, "record")
        ),
    };
    format!(
        "this is not what was recorded ({} above), and {rest}.",
        count(faults as u64, "finding")
    )
}

fn not_proved(report: &Report) -> String {
    let has = |fault| {
        report
            .findings
            .iter()
            .any(|finding| finding.kind == fault && finding.acknowledged.is_none())
    };
    let reason = [
        (
            Fault::UnknownKey,
            "no trusted key vouches for them all; give the recorder's public key with --key",
        ),
        (Fault::OutOfReach, "what was moved to an archive could not be checked"),
        (Fault::Empty, "an empty log proves nothing"),
        (Fault::Unsealed, "no signature covers the end of the log"),
        (Fault::EndsEarly, "the end of the log is not among them"),
        (Fault::StaleAnchor, "no recent anchor rules out a rollback"),
    ];
    let reason = reason
        .iter()
        .find(|(fault, _)| has(*fault))
        .map_or("no anchor rules out a rollback", |found| found.1);
    format!("no change shows in {}, but {reason}.", count(report.counts.records, "record"))
}
