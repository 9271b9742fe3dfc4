//! Says how far what is shown can be relied on.

use agentaudit::error::Result;
use agentaudit::evidence::{Checked, Coverage, Integrity};
use agentaudit::investigate::run::Run;
use agentaudit::investigate::{Inquiry, Loss};
use agentaudit::verify::archived::HOW_TO_REACH;
use agentaudit::verify::finding::{Fault, Finding, Verdict};

use super::line::{Line, plain, styled};
use super::page::{ALL, Fact, Page};
use crate::cli::text::count;
use crate::cli::ui::{BAD, DOUBTFUL, GOOD};
use crate::cli::{Settings, Status, Ui};

const MAX_FINDINGS: usize = 3;

pub fn verdict(integrity: Integrity) -> Line {
    match integrity {
        Integrity::Sealed => styled(GOOD, "sealed"),
        Integrity::Unproven => styled(DOUBTFUL, "unproven"),
        Integrity::Altered => styled(BAD, "ALTERED"),
    }
}

/// The moment since which these records are known to be unaltered.
pub fn since<'r>(mut records: impl Iterator<Item = &'r Checked>) -> &'static str {
    if records.any(|record| record.imported().is_some()) { "its import" } else { "it was recorded" }
}

impl Page<'_> {
    /// The header's rows on integrity. The run's content must have been checked.
    pub fn integrity(&mut self, run: &Run) -> Result<()> {
        self.facts(self.integrity_facts(run)?)
    }

    pub fn integrity_facts(&self, run: &Run) -> Result<Vec<Fact>> {
        let coverage = self.inquiry.coverage();
        let meaning = match coverage.integrity {
            Integrity::Sealed => {
                format!("the run is unaltered since {}", since(run.records.iter()))
            }
            Integrity::Unproven if coverage.out_of_reach().is_some() => {
                "what is in the archive is left out".into()
            }
            Integrity::Unproven => "no change shows, but that is not proved".into(),
            Integrity::Altered => "this is not what was recorded, or not all of it".into(),
        };
        let mut facts =
            vec![("Integrity", verdict(coverage.integrity) + plain(format!(": {meaning}")))];
        if coverage.integrity != Integrity::Sealed {
            facts.extend(reasons(&coverage).into_iter().map(|reason| ("", plain(reason))));
            facts.push(("Next", plain(next_step(&coverage, self.settings))));
        }
        if self.inquiry.may_lack_start(run)? {
            let doubt = "earlier records of this run may be gone: older segments have expired";
            facts.push(("Expiry", styled(DOUBTFUL, doubt)));
        }
        if self.inquiry.evidence().has_archive() {
            let doubt = "later records of this run may be in the live store: an archive was read";
            facts.push(("Archive", styled(DOUBTFUL, doubt)));
        }
        for removal in &run.erasures {
            let loss = Loss::Erased(removal.clone());
            facts.push(("Erasure", styled(DOUBTFUL, format!("part of this run was {loss}"))));
        }
        Ok(facts)
    }

    /// Marks a record that does not match its seal.
    pub fn mark_if_altered(&mut self, lead: Line, record: &Checked) -> Result<()> {
        if record.integrity() != Integrity::Altered {
            return Ok(());
        }
        self.row(
            lead,
            styled(BAD, format!("ALTERED: no seal vouches for record {}", record.seq)),
            ALL,
        )
    }
}

/// Ends a command whose output has no header, with a word on stderr unless all was sealed.
pub fn conclude(inquiry: &Inquiry, settings: &Settings, ui: &mut Ui) -> Result<Status> {
    let coverage = inquiry.coverage();
    ui.finish()?;
    if inquiry.evidence().lacks_content() {
        ui.warn(
            "the bundle was exported without content, so this answer rests on its records alone",
        );
    }
    if coverage.integrity != Integrity::Sealed {
        ui.warn(match coverage.integrity {
            Integrity::Altered => "the evidence was altered, so records may be wrong or missing",
            _ if coverage.out_of_reach().is_some() => {
                "this answer leaves out what is in the archive"
            }
            _ => "this answer is not proved",
        });
        reasons(&coverage).iter().for_each(|reason| ui.say(&format!("  {reason}")));
        ui.hint(&next_step(&coverage, settings));
    }
    Ok(coverage.integrity.into())
}

fn reasons(coverage: &Coverage) -> Vec<String> {
    let mut findings = Vec::from_iter(&coverage.findings);
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict()));
    let describe = |finding: &&Finding| {
        let file = finding.file.file_name().unwrap_or_default().to_string_lossy();
        let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
        let known =
            finding.acknowledged.as_ref().map(|reason| format!(" (acknowledged: {reason})"));
        format!("{file}{line}: {}{}", finding.message, known.unwrap_or_default())
    };
    let mut reasons = Vec::from_iter(findings.iter().take(MAX_FINDINGS).map(describe));
    if findings.len() > MAX_FINDINGS {
        reasons
            .push(format!("and {}", count((findings.len() - MAX_FINDINGS) as u64, "more finding")));
    }
    reasons
}

fn next_step(coverage: &Coverage, settings: &Settings) -> String {
    let verify = settings.suggest("verify");
    let lacks_key = |finding: &Finding| {
        finding.kind == Fault::UnknownKey && finding.verdict() == Verdict::Unproven
    };
    match coverage.integrity {
        Integrity::Altered => format!("copy the store somewhere safe, then run `{verify}`"),
        _ if coverage.findings.iter().any(lacks_key) => {
            "give the recorder's public key with --key; `agentaudit key` prints it there".into()
        }
        _ if coverage.out_of_reach().is_some() => {
            HOW_TO_REACH.into()
}
        _ if coverage.findings.iter().all(|finding| finding.kind == Fault::Excerpt) => {
            "each record is proved; to know that none is left out, ask the recorder for a bundle of this run".into()
        }
        _ => format!("run `{verify}`"),
    }
}
