//! Opens a bundle: its files against its manifest, and each record against its proof.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::archive::{Archive, AsStore};
use super::{FORMAT, Manifest, Member, Part, statement};
use crate::error::{Error, Result};
use crate::format::note::{Note, Signed, Verifier};
use crate::format::segment::SegmentName;
use crate::verify::audit::{BundleSummary, Options, Report, check_excerpt};
use crate::verify::excerpt::{Excerpt, MAX_FINDINGS, Purpose};
use crate::verify::finding::{Fault, Finding};
use crate::verify::segment::Segment;
use crate::verify::source::{Source, hash_of};
use crate::verify::store::Store;

/// A small pack can stand for endless content. Of that which no trusted key vouches for, readers
/// take on no more than this, and this many times the size of the file.
const SPARE_CONTENT: u64 = 256 << 20;
const MAX_EXPANSION: u64 = 1000;
/// Less than a record and a signature take.
const MIN_RECEIPT: usize = 256;

pub struct Bundle {
    archive: Arc<Archive>,
    manifest: Manifest,
    /// Whether a trusted key signed that none of the run was left out.
    is_complete: bool,
    /// What is wrong with the file as a whole.
    findings: Vec<Finding>,
    stores: Vec<Store>,
}

impl Bundle {
    pub fn open(path: &Path, trust: Arc<[Verifier]>) -> Result<Self> {
        let mut findings = Vec::new();
        let mut archive = Archive::open(path, &mut findings)?;
        let (manifest, exporter) = match read_manifest(&archive)? {
            Ok((manifest, exporter)) => {
                findings.extend(check_files(&archive, &manifest)?);
                (manifest, Some(exporter.to_string()))
            }
            Err(finding) => {
                findings.push(finding);
                (Manifest { content: true, ..Manifest::default() }, None)
            }
        };
        findings.extend(drop_false_receipts(&mut archive)?);
        let is_trusted = trust.iter().any(|key| Some(key.to_string()) == exporter);
        let is_complete = manifest.complete && is_trusted && findings.is_empty();
        let archive = Arc::new(archive);
        let mut bundle = Self { archive, manifest, is_complete, findings, stores: Vec::new() };

        let segments = bundle.archive.members.keys().filter_map(|member| match member {
            Member::Of(store, name, _) => Some((*store, *name)),
            _ => None,
        });
        let segments = Vec::from_iter(BTreeSet::from_iter(segments));
        for segments in segments.chunk_by(|one, other| one.0 == other.0) {
            bundle.stores.push(bundle.open_store(segments, &trust)?);
        }
        if bundle.stores.is_empty() {
            bundle.stores.push(bundle.open_store(&[], &trust)?);
        }
        if bundle.findings.is_empty() && bundle.excerpts().all(|it| it.run_records == 0) {
            let message = "there is no record of the run that it names";
            bundle.findings.push(Finding::new(Fault::Missing, path.into(), message));
        }
        Ok(bundle)
    }

    /// Whether a file is a bundle, whole or damaged.
    pub fn is_at(path: &Path) -> bool {
        Archive::open(path, &mut Vec::new()).is_ok()
    }

    /// Checks the content too, unless that was left out.
    pub fn audit(&self, records_only: bool) -> Result<Report> {
        let path = &self.archive.path;
        let mut report = Report::from(self.findings.clone()).of_check(path.clone(), "manifest");
        let records_only = records_only || !self.manifest.content;
        let check = |segment: &Segment| {
            let found = check_excerpt(segment, &Options { records_only, ..Options::default() })?;
            Ok(found.of_check(path.clone(), segment.name))
        };
        let segments = Vec::from_iter(self.stores.iter().flat_map(Store::excerpts));
        let parts: Vec<_> = segments.into_par_iter().map(check).collect::<Result<_>>()?;
        parts.into_iter().for_each(|part| report.merge(part));
        report.bundles.push(BundleSummary {
            run_id: self.manifest.run_id.clone(),
            run_records: self.excerpts().map(|it| it.run_records).sum(),
            exported_at: self.manifest.exported_at,
            content: self.manifest.content,
            complete: self.is_complete && report.findings.is_empty(),
        });
        Ok(report)
    }

    /// The stores that it was taken from, as far as it shows them.
    pub fn into_stores(mut self) -> Result<Vec<Store>> {
        let path = &self.archive.path;
        let claimed = self.excerpts().map(|it| it.unvouched_content).fold(0, u64::saturating_add);
        if claimed > self.archive.size().saturating_mul(MAX_EXPANSION) + SPARE_CONTENT {
            let name = path.display();
            return Err(Error::new(format!(
                "{name} would unpack to {claimed} bytes, which no trusted key vouches for"
            ))
            .hint("give the recorder's public key with --key, and run `agentaudit verify` on it"));
        }
        if !self.is_complete && self.findings.is_empty() {
            let message = "no trusted key signed that this is all of the run";
            self.findings.push(Finding::new(Fault::Excerpt, path.clone(), message));
        }
        self.stores[0].findings = self.findings;
        Ok(self.stores)
    }

    fn excerpts(&self) -> impl Iterator<Item = &Excerpt> {
        self.stores.iter().flat_map(Store::excerpts).filter_map(|it| it.excerpt.as_ref())
    }

    fn open_store(&self, names: &[(u32, SegmentName)], trust: &Arc<[Verifier]>) -> Result<Store> {
        let source: Arc<dyn Source> = Arc::new(AsStore::new(self.archive.clone(), names));
        let purpose = Purpose {
            run_id: self.manifest.run_id.clone(),
            has_content: self.manifest.content,
            follows_expiry: self.manifest.follows_expiry,
        };
        let open = |&(store, name): &(u32, SegmentName)| {
            let proofs = self.archive.member(Member::Of(store, name, Part::Proofs));
            Excerpt::open(&*source, name, proofs, trust, purpose.clone()).map(Arc::new)
        };
        let segments = names.par_iter().map(open).collect::<Result<_>>()?;
        Ok(Store::of_excerpts(source, trust.clone(), segments))
    }
}

/// The manifest, and the key that signed it.
fn read_manifest(archive: &Archive) -> Result<Result<(Manifest, Verifier), Finding>> {
    let bytes = archive.read(Member::Manifest)?;
    let parsed = serde_json::from_slice::<Manifest>(&bytes).ok().filter(|it| it.format == FORMAT);
    let Some((exporter, manifest)) =
        parsed.and_then(|it| Some((Verifier::parse(&it.exported_by)?, it)))
    else {
        let message = format!("this is missing, damaged or not of the format `{FORMAT}`");
        return Ok(Err(archive.finding(Fault::DamagedFile, Member::Manifest, &message)));
    };
    let signs = |note: Note| {
        note.text() == statement(&bytes)
            && note.check(std::slice::from_ref(&exporter)) == Signed::Trusted
    };
    Ok(match Note::parse(&archive.read(Member::Signature)?).is_some_and(signs) {
        true => Ok((manifest, exporter)),
        false => {
            let message = "this is missing, or is not the exporter's signature of the manifest";
            Err(archive.finding(Fault::BadSeal, Member::Signature, message))
        }
    })
}

fn check_files(archive: &Archive, manifest: &Manifest) -> Result<Vec<Finding>> {
    let check = |(&member, _): (&Member, _)| {
        let (Member::Of(..), Some(file)) = (member, archive.member(member)) else {
            return Ok(None);
        };
        let (fault, message) = match manifest.files.get(&member.to_string()) {
            None => (Fault::Inserted, "the manifest does not list it"),
            Some(hash) if *hash == hash_of(&*file)? => return Ok(None),
            Some(_) => (Fault::Altered, "it does not match the manifest"),
        };
        Ok(Some(archive.finding(fault, member, message)))
    };
    let checked = archive.members.par_iter().map(check).collect::<Result<Vec<_>>>()?;
    let is_here = |name| Member::parse(name).is_some_and(|it| archive.members.contains_key(&it));
    let missing = manifest.files.keys().filter(|name| !is_here(name.as_str())).map(|name| {
        let message = format!("the manifest lists {name:.100}, which is missing");
        Finding::new(Fault::Missing, archive.path.clone(), message)
    });
    Ok(checked.into_iter().flatten().chain(missing).take(MAX_FINDINGS).collect())
}

/// Each line of two bytes would otherwise be a finding of its own.
fn drop_false_receipts(archive: &mut Archive) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for member in Vec::from_iter(archive.members.keys().copied()) {
        let Member::Of(_, _, Part::Receipts) = member else { continue };
        let bytes = archive.read(member)?;
        if memchr::memmem::find_iter(&bytes, b"\n{").count() > bytes.len() / MIN_RECEIPT {
            findings.push(archive.finding(Fault::BadReceipt, member, "these are not receipts"));
            archive.members.remove(&member);
        }
    }
    Ok(findings)
}
