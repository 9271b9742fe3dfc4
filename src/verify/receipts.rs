//! What a segment's receipts account for, once their signatures are checked.

use std::path::PathBuf;

use foldhash::HashMap;

use super::finding::{Fault, Finding};
use super::segment::{Segment, signature_finding};
use crate::format::hash::Hash;
use crate::format::note::{Signed, Verifier};
use crate::format::receipt::{Receipt, Statement};
use crate::time::Time;

/// When and why something was removed on purpose.
#[derive(Clone, Debug)]
pub struct Removal {
    pub at: Time,
    pub reason: String,
}

/// The archive that has the segment's content, or its records as well, in place of the store.
#[derive(Clone)]
pub struct Moved {
    pub to: String,
    pub records_too: bool,
    /// Whether a trusted key says so.
    pub trusted: bool,
}

/// What the segment's receipts account for.
#[derive(Default)]
pub struct Accounted {
    pub records_expired: Option<Time>,
    pub content_expired: Option<Time>,
    /// Records and content, by hash.
    pub erased: HashMap<Hash, Removal>,
    /// Findings, by identity.
    pub acknowledged: HashMap<Hash, String>,
    pub moved: Option<Moved>,
    /// Each archive that the store began (true) or ceased to use during this segment, in order.
    pub archives: Vec<(String, bool)>,
}

impl Accounted {
    pub fn acknowledges(&self, finding: &Finding) -> bool {
        finding.identity.is_some_and(|identity| self.acknowledged.contains_key(&identity))
    }

    pub fn mark_acknowledged(&self, findings: &mut [Finding]) {
        for finding in findings.iter_mut().filter(|finding| finding.acknowledged.is_none()) {
            finding.acknowledged =
                finding.identity.and_then(|id| self.acknowledged.get(&id).cloned());
        }
    }
}

impl Segment {
    pub(super) fn accept_receipts(&mut self, bytes: &[u8], path: PathBuf, trust: &[Verifier]) {
        let chain_end = self.extent().map(|extent| extent.end.chain);
        let store = self.extent().map(|extent| extent.origin.store);
        for bytes in Receipt::split(bytes) {
            // Named by its own bytes, as it outlives the segment's other files.
            let identified = |mut finding: Finding| {
                if finding.kind == Fault::BadReceipt {
                    finding.identify(Some(self.name), Hash::of(bytes.trim_ascii_end()));
                }
                finding
            };
            let receipt = Receipt::parse(bytes);
            let stated = receipt.as_ref().and_then(|receipt| Statement::of(&receipt.record));
            let Some((Receipt { record, proof }, (_, statement))) =
                receipt.zip(stated.filter(|s| s.0 == self.name))
            else {
                let message = "a receipt here is damaged, or is about another segment";
                self.findings.push(identified(Finding::new(
                    Fault::BadReceipt,
                    path.clone(),
                    message,
                )));
                continue;
            };
            let (note, accounted) = (&proof.checkpoint.note, &mut self.accounted);
            let signed = note.check(trust);
            let finding = signature_finding(signed, Fault::BadReceipt, note.signer(), path.clone());
            self.findings.extend(finding.map(identified));
            match statement {
                _ if signed == Signed::Forged => {}
                Statement::Retention { end, records_too } if Some(end) == chain_end => {
                    accounted.content_expired.get_or_insert(record.at);
                    accounted.records_expired =
                        accounted.records_expired.or(records_too.then_some(record.at));
                }
                Statement::Retention { .. } => {}
                Statement::Erasure { reason, records, mut content, .. } => {
                    // Stores that share a key can have the same content on the same day.
                    if store.is_some_and(|store| store != proof.checkpoint.origin.store) {
                        content.clear();
                    }
                    let removal = Removal { at: record.at, reason };
                    accounted.erased.extend(
                        records.into_iter().chain(content).map(|hash| (hash, removal.clone())),
                    );
                }
                Statement::Acknowledgement { reason, damage } if signed == Signed::Trusted => {
                    accounted
                        .acknowledged
                        .extend(damage.into_iter().map(|hash| (hash, reason.clone())));
                }
                Statement::Move { end, to, records_too } if Some(end) == chain_end => {
                    let trusted = signed == Signed::Trusted;
                    accounted.moved = Some(Moved { to, records_too, trusted });
                }
                Statement::Archive { address, in_use }
                    if signed == Signed::Trusted
                        && store == Some(proof.checkpoint.origin.store) =>
                {
                    accounted.archives.push((address, in_use));
                }
                Statement::Acknowledgement { .. }
                | Statement::Move { .. }
                | Statement::Archive { .. } => {}
            }
        }
    }
}
