//! Some of a segment's records, as a bundle has them. With no chain to follow, each has a proof.

use std::io::{BufRead, BufReader, Read};
use std::ops::{ControlFlow, Range};

use serde::{Deserialize, Serialize};

use super::finding::{Fault, Finding};
use super::log::{Line, Lines};
use super::segment::Segment;
use super::source::{Blob, BlobReader, Source};
use super::survey::Survey;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::merkle::InclusionProof;
use crate::format::note::Verifier;
use crate::format::record::Envelope;
use crate::format::seal::Seal;
use crate::format::segment::SegmentName;
use crate::json::{Text, write_string};

/// A file with this many faults is read no further.
pub const MAX_FINDINGS: usize = 100;
/// Enough for a path of 64 hashes.
const MAX_PROOF_BYTES: u64 = 8 << 10;
const MAX_WINDOW_LOG: u32 = 23;

/// A line of the file of proofs, which proves the same line of the records.
#[derive(Serialize, Deserialize)]
pub struct ProofLine {
    pub index: u64,
    pub path: Vec<Hash>,
}

/// What the bundle says that it is.
#[derive(Clone)]
pub struct Purpose {
    pub run_id: Text,
    pub has_content: bool,
    pub follows_expiry: bool,
}

pub struct Excerpt {
    pub purpose: Purpose,
    pub survey: Survey,
    /// Where each line is that has the form of a record, without its newline.
    pub lines: Vec<Range<u64>>,
    /// How many of those are of the bundle's run.
    pub run_records: u64,
    /// The bytes of content that are cited by records which no trusted key vouches for.
    pub unvouched_content: u64,
    proofs: Option<Box<dyn Blob>>,
}

impl Excerpt {
    /// The segment, with each of its records checked.
    pub fn open(
        source: &dyn Source,
        name: SegmentName,
        proofs: Option<Box<dyn Blob>>,
        trust: &[Verifier],
        purpose: Purpose,
    ) -> Result<Segment> {
        let mut segment = Segment::open(source, name, None, trust)?;
        // Damage in the store was acknowledged, which says nothing of damage here.
        segment.accounted.acknowledged.clear();
        if segment.seal.is_none() && segment.findings.is_empty() {
            let path = source.path(&name.seal());
            segment.findings.push(Finding::new(Fault::BadSeal, path, "this seal is missing"));
        }
        let expects_content = purpose.has_content && segment.accounted.content_expired.is_none();
        if let Some(pack) = segment.pack.as_ref().filter(|_| !expects_content) {
            let message = "it is here, though the content is said to be gone or left out";
            segment.findings.push(Finding::new(Fault::Inserted, pack.path.clone(), message));
        }
        let (survey, lines, run_records, unvouched_content) = Default::default();
        let mut excerpt = Self { purpose, survey, lines, run_records, unvouched_content, proofs };
        segment.sealed_bytes = excerpt.check_records(&segment)?;
        // These records are here, whatever has become of the store's.
        segment.accounted.records_expired = None;
        segment.excerpt = Some(excerpt);
        Ok(segment)
    }

    /// Like [`Segment::survey`]. The records were checked when the excerpt was opened.
    pub(super) fn revisit<T: Default + Send>(
        &self,
        segment: &Segment,
        visit: impl Fn(&Line, &Envelope, &mut T) + Sync,
        mut gathered: impl FnMut(T),
    ) -> Result<Survey> {
        let visit_block = |lines: Lines| {
            let mut wanted = T::default();
            for line in lines {
                line.envelope.inspect(|envelope| visit(&line, envelope, &mut wanted));
            }
            wanted
        };
        if let Some(log) = &segment.log {
            log.scan(0..segment.sealed_bytes, visit_block, |wanted| {
                gathered(wanted);
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(self.survey.clone())
    }

    /// The path that proves the record with this `seq`.
    pub fn proof(&self, seq: u64) -> Option<ProofLine> {
        let line = self.survey.line_of(seq)?;
        read_proofs(self.proofs.as_deref()).nth(line as usize - 1)?
    }

    /// Returns how many bytes of the records it read.
    fn check_records(&mut self, segment: &Segment) -> Result<u64> {
        let (mut proofs, mut own) = (read_proofs(self.proofs.as_deref()), b",\"run_id\":".to_vec());
        write_string(&self.purpose.run_id, &mut own);
        let (mut number, mut end, mut cited) = (0, 0, foldhash::HashSet::default());
        let mut survey = Survey::of_excerpt();
        let mut check_line = |line: Line| {
            (number, end) = (number + 1, line.offset + line.bytes.len() as u64 + 1);
            let proof = proofs.next().flatten();
            let fault = check(line.envelope.as_ref(), proof, segment.seal.as_ref(), &survey);
            if let Some(envelope) = &line.envelope {
                self.lines.push(line.offset..end - 1);
                let body = envelope.body().unwrap_or_default();
                let after_kind = &body[memchr::memchr(b',', body).unwrap_or(0)..];
                self.run_records += u64::from(after_kind.starts_with(&own));
                if fault.is_some() || !segment.trusted {
                    let refs = envelope.refs().unwrap_or_default();
                    cited.extend(refs.iter().map(|it| (it.sha256, it.length)));
                }
                if fault.is_none() {
                    survey.add_proved(envelope.seq, envelope.hash, number);
                }
            }
            if let Some((fault, message)) = fault {
                let seq = line.envelope.map(|envelope| envelope.seq);
                survey.add_fault(segment.log_finding(fault, message).at(Some(number.into()), seq));
            }
            match survey.findings.len() {
                ..MAX_FINDINGS => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        };
        if let Some(log) = &segment.log {
            let copy = |lines: Lines| (lines.offset, lines.bytes.to_vec());
            log.scan(0..log.size(), copy, |(offset, bytes)| {
                Ok(Lines::new(offset, &bytes).try_for_each(&mut check_line))
            })?;
        }
        if survey.findings.is_empty() && (number == 0 || proofs.next().is_some()) {
            let message = "records are missing: there is not one for each proof";
            survey.add_fault(segment.log_finding(Fault::Missing, message));
        }
        if segment.pack.is_some() {
            self.unvouched_content = cited.iter().map(|it| it.1).fold(0, u64::saturating_add);
        }
        self.survey = survey;
        Ok(end)
    }
}

fn check(
    record: Option<&Envelope>,
    proof: Option<ProofLine>,
    seal: Option<&Seal>,
    before: &Survey,
) -> Option<(Fault, &'static str)> {
    let Some(record) = record.filter(|record| !record.is_tombstone()) else {
        return Some((Fault::Malformed, "this line is not a record"));
    };
    let is_included = |(ProofLine { index, path }, Seal { extent, checkpoint, .. }): (_, &Seal)| {
        (extent.start.seq..extent.end.seq).contains(&record.seq)
            && index == record.seq - extent.start.tree_start()
            && InclusionProof(path).check(record.hash, index, checkpoint.size, checkpoint.root)
    };
    if record.actual_hash() != record.hash {
        Some((Fault::Altered, "this record does not match its hash"))
    } else if !proof.zip(seal).is_some_and(is_included) {
        Some((Fault::TreeMismatch, "no proof leads from this record to the seal"))
    } else if before.leaf(record.seq).is_some() {
        Some((Fault::Inserted, "this record stands twice"))
    } else if before.last_proved() > Some(record.seq) {
        Some((Fault::Reordered, "this record stands after a later one"))
    } else {
        None
    }
}

/// `None` stands for a line that is no proof. Each call decodes a bounded number of bytes.
fn read_proofs(file: Option<&dyn Blob>) -> impl Iterator<Item = Option<ProofLine>> + use<'_> {
    let mut input = file.and_then(|blob| {
        let mut decoder = zstd::Decoder::new(BlobReader { blob, position: 0 }).ok()?;
        decoder.window_log_max(MAX_WINDOW_LOG).ok()?;
        Some(BufReader::new(decoder))
    });
    let mut line = Vec::new();
    std::iter::from_fn(move || {
        line.clear();
        match input.as_mut()?.take(MAX_PROOF_BYTES).read_until(b'\n', &mut line) {
            Ok(0) => None,
            read => Some(read.ok().and_then(|_| serde_json::from_slice(&line).ok())),
        }
    })
}
