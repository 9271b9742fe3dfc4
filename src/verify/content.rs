//! Checks a segment's pack against what its records cite.

use rayon::prelude::*;

use super::finding::{Fault, Finding};
use super::fold::Folding;
use super::pack::Catalogue;
use super::segment::Segment;
use super::survey::Survey;
use crate::error::Result;
use crate::format::hash::Hash;

/// Content that a record cites.
pub struct Citation {
    pub sha256: Hash,
    pub length: u64,
    pub seq: u64,
}

impl Segment {
    /// Checks every byte of the pack, and each cited value against its hash.
    pub fn check_content(&self, mut cited: Vec<Citation>, survey: &Survey) -> Result<Vec<Finding>> {
        let catalogue = match &self.pack {
            Some(pack) => pack.catalogue(0..self.sealed_pack_bytes())?,
            None if self.out_of_reach.is_some() => {
                return Ok(Vec::from_iter(self.out_of_reach.clone().filter(|_| !cited.is_empty())));
            }
            None => Default::default(),
        };
        cited.retain(|citation| !self.accounted.erased.contains_key(&citation.sha256));
        // In the pack's order, values find the frames that they share still in the cache.
        cited.sort_by_cached_key(|citation| {
            (catalogue.values.get(&citation.sha256).copied(), citation.seq)
        });
        let same_content: Vec<_> =
            cited.chunk_by(|a, b| (a.sha256, a.length) == (b.sha256, b.length)).collect();
        let folding = Folding::new(());
        let check = |citations: &[Citation]| {
            let Citation { sha256, length, .. } = citations[0];
            let fault = match self.pack.as_ref().zip(catalogue.values.get(&sha256)) {
                None if catalogue.damaged.is_empty() => Some(Fault::MissingContent),
                // Without a trusted seal the lengths are anyone's claim, and could ask for endless work.
                Some(_) if !self.trusted => None,
                Some((pack, root)) if folding.read(pack, *root, sha256, length)?.is_some() => None,
                _ => Some(Fault::DamagedContent),
            };
            let each = |fault| {
                citations.iter().map(move |cited| self.content_finding(fault, sha256, cited.seq))
            };
            Ok(fault
                .into_iter()
                .flat_map(each)
                .map(|found| Finding {
                    line: found.seq.and_then(|seq| survey.line_of(seq)),
                    ..found
                })
                .collect())
        };
        let mut findings =
            same_content.into_par_iter().map(check).collect::<Result<Vec<Vec<_>>>>()?.concat();
        findings.sort_by_key(|finding| finding.seq);
        findings.extend(self.pack_findings(&catalogue));
        // Damaged records, or an erasure that was interrupted, would explain a value that none cites.
        if self.seal.is_some() && survey.unsound.is_empty() && self.accounted.erased.is_empty() {
            let cited = foldhash::HashSet::from_iter(cited.iter().map(|citation| citation.sha256));
            let uncited = catalogue.listed_in.iter().find(|(hash, _)| !cited.contains(hash));
            findings.extend(uncited.map(|(hash, frame)| {
                self.pack_finding(
                    *frame,
                    format!("it holds sha256:{hash:.16}, which no record cites"),
                )
            }));
        }
        Ok(findings)
    }

    pub fn pack_findings(&self, catalogue: &Catalogue) -> impl Iterator<Item = Finding> {
        catalogue.damaged.iter().map(|bytes| {
            let message = format!("bytes {} to {} are damaged", bytes.start, bytes.end - 1);
            self.pack_finding(bytes.start, message)
        })
    }

    /// What lies beyond an open seal was left by a crash, just before the key changed.
    fn pack_finding(&self, offset: u64, message: String) -> Finding {
        let open = self.extent().and_then(|extent| extent.open);
        let is_beyond = open.is_some_and(|lengths| offset >= lengths.pack);
        let fault = if is_beyond { Fault::Unsealed } else { Fault::DamagedFile };
        Finding::new(fault, self.pack_path.clone(), message)
    }

    pub fn content_finding(&self, fault: Fault, sha256: Hash, seq: u64) -> Finding {
        let state = if fault == Fault::MissingContent { "missing from" } else { "damaged in" };
        let message = format!(
            "record {seq} cites sha256:{sha256:.16}, which is {state} {}",
            self.name.pack()
        );
        self.log_finding(fault, message).at(None, Some(seq))
    }
}
