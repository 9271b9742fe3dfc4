//! Checks the chain in another program's file, without recording it.

use super::input::{self, Input, Stop};
use crate::error::{Error, IoContext, Result};
use crate::format::record::Envelope;
use crate::import::chain::{self, Checker};
use crate::verify::audit::Report;
use crate::verify::finding::{Fault, Finding};

pub fn check_chain(input: &Input) -> Result<Report> {
    let (mut checker, mut report, mut is_ours) = (Checker::default(), Report::default(), false);
    let stop = Stop::new().cannot("read", &input.name)?;
    for chunk in input.chunks(&stop, &|_| {})? {
        let chunk = chunk?;
        is_ours |= !checker.has_begun()
            && Envelope::parse(
                &chunk.bytes[chunk.pieces.first().map_or(0..0, |first| first.bytes.clone())],
            )
            .is_some();
        for parsed in input::parse(&chunk) {
            let found = match parsed {
                Ok(document) => checker.check(&document).map(|found| {
                    let fault = match found.fault {
                        chain::Fault::Altered => Fault::Altered,
                        chain::Fault::Unlinked => Fault::BrokenLink,
                        chain::Fault::Unchained => Fault::Inserted,
                    };
                    (found.line, fault, found.fault.to_string())
                }),
                Err(unparsed) => Some((unparsed.line, Fault::Malformed, unparsed.error)),
            };
            let seq = Some(report.counts.records);
            report.findings.extend(found.map(|(line, fault, message)| {
                Finding::new(fault, input.name.clone(), message).at(Some(line), seq)
            }));
            report.counts.records += 1;
        }
        if is_ours {
            break;
        }
    }
    let name = input.name.display();
    match report.counts.records {
        _ if is_ours => Err(Error::new(format!(
            "{name} is agentaudit's own log, for which nothing waives the signature"
        ))
        .hint("leave out --chain-only")),
        0 => Ok(Report {
            findings: vec![Finding::new(Fault::Empty, input.name.clone(), "there are no records")],
            ..report
        }),
        _ if checker.has_begun() => Ok(report),
        _ => Err(Error::new(format!("{name} has no chain"))
            .hint("--chain-only checks records with integrity.prev_sha256 and integrity.sha256")),
    }
}
