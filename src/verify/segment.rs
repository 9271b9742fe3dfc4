//! One segment's files, opened together, and what its seal and receipts say about them.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::cached;
use super::excerpt::Excerpt;
use super::finding::{Fault, Finding, Verdict};
use super::log::{Line, Log};
use super::pack::Pack;
pub use super::receipts::{Accounted, Moved, Removal};
use super::source::{Source, hash_of};
use super::survey::Survey;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::note::{KeyId, Signed, Verifier};
use crate::format::record::Envelope;
use crate::format::seal::{Extent, Position, Seal};
use crate::format::segment::{HEAD, SegmentName};

pub struct Segment {
    pub name: SegmentName,
    pub seal: Option<Seal>,
    /// Whether a trusted key signed the seal.
    pub trusted: bool,
    /// Whether `head` is its seal.
    pub is_last: bool,
    pub log: Option<Log>,
    pub pack: Option<Pack>,
    pub accounted: Accounted,
    /// What is wrong with the seal and the receipts, and what lies beyond the seal.
    pub findings: Vec<Finding>,
    /// Why the files that were moved to an archive cannot be read.
    pub out_of_reach: Option<Finding>,
    /// The length of the log without any bytes beyond `head`.
    pub sealed_bytes: u64,
    /// Present if this is only the part of a segment that a bundle has.
    pub excerpt: Option<Excerpt>,
    log_path: PathBuf,
    pub(super) pack_path: PathBuf,
    seal_hash: Hash,
    bytes_hash: OnceLock<Hash>,
}

impl Segment {
    /// The caller holds the store's lock. `head` is given if it names this segment.
    pub fn open(
        source: &dyn Source,
        name: SegmentName,
        head: Option<&Seal>,
        trust: &[Verifier],
    ) -> Result<Self> {
        let (log, pack) = (Log::open(source, name)?, Pack::open(source, &name.pack())?);
        let stored = source.read(&name.seal())?;
        let mut segment = Self {
            name,
            seal: None,
            trusted: false,
            is_last: head.is_some(),
            sealed_bytes: log.as_ref().map_or(0, Log::size),
            log_path: log.as_ref().map_or_else(|| source.path(&name.log()), |log| log.path.clone()),
            pack_path: source.path(&name.pack()),
            seal_hash: Hash::of(stored.as_deref().unwrap_or_default()),
            bytes_hash: OnceLock::new(),
            log,
            pack,
            accounted: Accounted::default(),
            findings: Vec::new(),
            excerpt: None,
            out_of_reach: None,
        };
        if let Some(head) = head {
            segment.accept_seal(Some(head.clone()), source.path(HEAD), trust);
        }
        // A backup copies `head` first, so its seal may be the later of the two.
        if let Some(bytes) =
            stored.filter(|bytes| head.is_none_or(|head| head.to_bytes() != *bytes))
        {
            segment.accept_seal(Seal::parse(&bytes), source.path(&name.seal()), trust);
        }
        if let Some(bytes) = source.read(&name.receipts())? {
            segment.accept_receipts(&bytes, source.path(&name.receipts()), trust);
        }
        segment.find_unsealed_bytes()?;
        segment.note_loss();
        Ok(segment)
    }

    /// Takes the log, the pack or both from an archive.
    pub(super) fn open_in(&mut self, archive: &dyn Source, log: bool, pack: bool) -> Result<()> {
        let _lock = archive.lock_shared()?;
        if log {
            self.log = Log::open(archive, self.name)?;
            let absent = || archive.path(&self.name.compressed_log());
            self.log_path = self.log.as_ref().map_or_else(absent, |log| log.path.clone());
            self.sealed_bytes = self.log.as_ref().map_or(0, Log::size);
        }
        if pack {
            self.pack = Pack::open(archive, &self.name.pack())?;
            self.pack_path = archive.path(&self.name.pack());
        }
        Ok(())
    }

    pub fn extent(&self) -> Option<&Extent> {
        self.seal.as_ref().map(|seal| &seal.extent)
    }

    pub fn is_expired(&self) -> bool {
        self.accounted.records_expired.is_some()
    }

    pub fn log_finding(&self, fault: Fault, message: impl Into<String>) -> Finding {
        Finding::new(fault, self.log_path.clone(), message)
    }

    fn accept_seal(&mut self, seal: Option<Seal>, path: PathBuf, trust: &[Verifier]) {
        let Some(seal) = seal.filter(|seal| seal.extent.name == self.name) else {
            return self.findings.push(Finding::new(
                Fault::BadSeal,
                path,
                "this is not the seal of this segment",
            ));
        };
        let signed = seal.check(trust);
        self.findings.extend(signature_finding(
            signed,
            Fault::BadSeal,
            seal.checkpoint.note.signer(),
            path,
        ));
        let trusted = signed == Signed::Trusted;
        if self.extent().is_none_or(|head| trusted && seal.extent.end.seq >= head.end.seq) {
            (self.seal, self.trusted) = (Some(seal), trusted);
        }
    }

    fn find_unsealed_bytes(&mut self) -> Result<()> {
        let Some(Extent { open: Some(lengths), end, .. }) = self.extent().cloned() else {
            return Ok(());
        };
        let beyond = |size: u64, sealed: u64, path: &PathBuf| {
            let message = format!(
                "{} bytes lie beyond the signed head, as after a crash; the next `record` or `seal` sets them aside",
                size.saturating_sub(sealed)
            );
            (size > sealed).then(|| Finding::new(Fault::Unsealed, path.clone(), message))
        };
        if let Some(log) = &self.log
            && (lengths.log == 0 || log.has_record_ending(lengths.log, end.chain)?)
        {
            self.findings.extend(beyond(log.size(), lengths.log, &log.path));
            self.sealed_bytes = lengths.log;
        }
        if let Some(pack) = self.pack.as_ref().filter(|_| self.is_last) {
            self.findings.extend(beyond(pack.size(), lengths.pack, &pack.path));
        }
        Ok(())
    }

    /// The length of the pack without any bytes beyond `head`.
    pub fn sealed_pack_bytes(&self) -> u64 {
        let open = self.extent().and_then(|extent| extent.open).filter(|_| self.is_last);
        self.pack.as_ref().map_or(0, Pack::size).min(open.map_or(u64::MAX, |lengths| lengths.pack))
    }

    /// Surveys the records after `from`, a position and its offset, or else all of them.
    pub fn survey<T: Default + Send>(
        &self,
        from: Option<(&Position, u64)>,
        visit: impl Fn(&Line, &Envelope, &mut T) + Sync,
        gathered: impl FnMut(T),
    ) -> Result<Survey> {
        if let Some(excerpt) = &self.excerpt {
            return excerpt.revisit(self, visit, gathered);
        }
        let signed =
            self.extent().map(|extent| (from.map_or(&extent.start, |from| from.0), &extent.end));
        let Some(log) = &self.log else {
            let is_moved = self.accounted.moved.as_ref().is_some_and(|moved| moved.records_too);
            return Ok(match self.out_of_reach.clone().zip(signed).filter(|_| is_moved) {
                Some((why, (start, end))) => Survey::of_unread(start.seq..end.seq, why),
                None => Survey::of_nothing(&self.log_path, signed),
            });
        };
        let bytes = from.map_or(0, |from| from.1)..self.sealed_bytes;
        let mut survey = Survey::take(log, bytes, signed, visit, gathered)?;
        if log.is_damaged() {
            survey.findings.push(
                self.log_finding(Fault::DamagedFile, "the file around the records is damaged"),
            );
        }
        for &seq in &survey.tombstones {
            if survey.leaf(seq).is_none_or(|hash| !self.accounted.erased.contains_key(&hash)) {
                let message = format!("record {seq} was erased, but no signed record says so");
                let finding = self.log_finding(Fault::ForgedTombstone, message);
                survey.findings.push(finding.at(survey.line_of(seq), Some(seq)));
                survey.unsound.push(seq..seq + 1);
            }
        }
        Ok(survey)
    }

    /// Names each fault by the segment's bytes, and marks those that were acknowledged as they are.
    pub fn identify(&self, findings: &mut [Finding]) -> Result<()> {
        let is_damage =
            |f: &Finding| f.kind.verdict() == Verdict::Tampered || f.kind == Fault::Unsealed;
        if findings.iter().any(is_damage) {
            let bytes = *cached(&self.bytes_hash, || self.hash_bytes())?;
            let damage = findings
                .iter_mut()
                .filter(|finding| is_damage(finding) && finding.identity.is_none());
            damage.for_each(|finding| finding.identify(Some(self.name), bytes));
            self.accounted.mark_acknowledged(findings);
        }
        Ok(())
    }

    fn hash_bytes(&self) -> Result<Hash> {
        let hash = |file: Option<_>| file.map_or(Ok(Hash::of("")), hash_of);
        let log = hash(self.log.as_ref().map(Log::stored))?;
        let pack = hash(self.pack.as_ref().map(Pack::stored))?;
        Ok(Hash::of(format!("{} {} {log} {pack}", self.name, self.seal_hash)))
    }
}

pub fn signature_finding(
    signed: Signed,
    if_forged: Fault,
    signer: &KeyId,
    path: PathBuf,
) -> Option<Finding> {
    match signed {
        Signed::Trusted => None,
        Signed::UnknownKey => Some(Finding::new(
            Fault::UnknownKey,
            path,
            format!("signed by {signer}, which is not a trusted key"),
        )),
        Signed::Forged => {
            Some(Finding::new(if_forged, path, "the signature is not the trusted key's"))
        }
    }
}
