//! Gathers a run's evidence, and writes it as a bundle.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Serialize;

use super::archive::append;
use super::{FORMAT, Manifest, Member, Part, statement};
use crate::error::{Error, IoContext, Result};
use crate::evidence::{Checked, Field, Folding, Integrity, Lookup};
use crate::format::hash::Hash;
use crate::format::note::Signer;
use crate::format::receipt::{Receipt, Statement};
use crate::format::record::{ContentRef, Kind};
use crate::investigate::Inquiry;
use crate::investigate::event::ids_in;
use crate::investigate::run::Run;
use crate::investigate::window::Origin;
use crate::json::{Json, Text};
use crate::store::disk::RealDisk;
use crate::store::files::Files;
use crate::store::packer::{Effort, Packer};
use crate::time::Time;
use crate::verify::excerpt::ProofLine;
use crate::verify::source::{BlobReader, hash_of, open_file};

const PROOFS_AT_ONCE: usize = 4096;

pub struct Export<'a> {
    pub content: bool,
    /// Signs the manifest, and nothing else.
    pub signer: &'a Signer,
    pub now: Time,
    /// An empty folder, in which the members are made: tar needs their sizes first.
    pub scratch: &'a Path,
}

/// What went into a bundle.
#[derive(Debug, Default, Serialize)]
pub struct Exported {
    pub run_id: Text,
    pub run_records: u64,
    /// Records of other runs that this one cites.
    pub cited_records: u64,
    /// The records of erasures that took records from this run.
    pub erasures: u64,
    /// Citations of content that is in the bundle, as `verify` counts them.
    pub contents: u64,
    /// Sub-agents are runs of their own, and are not in it.
    pub sub_runs: Vec<Text>,
    /// The ids of the keys that sealed the records.
    pub sealed_by: Vec<String>,
}

impl Export<'_> {
    /// Returns `None`, having written nothing, if any of the evidence was altered.
    pub fn write(&self, inquiry: &Inquiry, run: Run, out: impl Write) -> Result<Option<Exported>> {
        let sub_runs = run.sub_runs.iter().map(|run| run.run_id.clone()).collect();
        let mut exported = Exported { run_id: run.id.clone(), sub_runs, ..Exported::default() };
        let first = run.records.first().map(|it| inquiry.evidence().has_expired_before(it));
        let follows_expiry = first.transpose()?.unwrap_or_default();
        let records = gather(inquiry, run, &mut exported)?;

        let mut members = Vec::new();
        let stores = records.chunk_by(|a, b| a.place().store == b.place().store);
        for (records, store) in stores.zip(1..) {
            for records in records.chunk_by(|a, b| a.segment() == b.segment()) {
                let member = |part| Member::Of(store, records[0].segment(), part);
                if inquiry.integrity() == Integrity::Altered {
                    return Ok(None);
                }
                self.stage_records(inquiry, records, member, &mut exported)?;
                if self.content {
                    self.stage_content(inquiry, records, member, &mut exported)?;
                }
                members.extend(Part::ALL.map(member));
            }
        }
        if inquiry.integrity() == Integrity::Altered {
            return Ok(None);
        }
        // A bundle without what could not be read would look tampered with, or pass for the run.
        inquiry.coverage().require_archives("export all of this run")?;
        exported.sealed_by.sort();
        exported.sealed_by.dedup();

        let manifest = Manifest {
            format: FORMAT.into(),
            run_id: exported.run_id.clone(),
            exported_at: self.now,
            exported_by: self.signer.verifier().to_string(),
            complete: inquiry.integrity() == Integrity::Sealed && !inquiry.evidence().has_archive(),
            content: self.content,
            follows_expiry,
            files: BTreeMap::new(),
        };
        self.assemble(manifest, &members, out)?;
        Ok(Some(exported))
    }

    /// Makes the members for these records, which are all of one segment.
    fn stage_records(
        &self,
        inquiry: &Inquiry,
        records: &[Checked],
        member: impl Fn(Part) -> Member,
        exported: &mut Exported,
    ) -> Result<()> {
        let evidence = inquiry.evidence();
        let (segment, _) = evidence.segment_of(&records[0])?;
        if segment.excerpt.is_some() {
            return Err(Error::new("a bundle cannot be exported from a bundle")
                .hint("export from the store, or pass this bundle on as it is"));
        }
        let unprovable = || {
            Error::new(format!("the run's records in {} cannot be proved", segment.name))
                .hint("that segment is damaged or unsealed; run `agentaudit verify`")
        };
        let seal = segment.seal.as_ref().ok_or_else(unprovable)?;
        exported.sealed_by.push(seal.checkpoint.note.signer().to_string());
        self.create(member(Part::Seal), |out| Ok(out.write_all(&seal.to_bytes())?))?;
        self.create(member(Part::Records), |out| {
            Ok(records.iter().try_for_each(|record| writeln!(out, "{}", record.line()))?)
        })?;
        self.create(member(Part::Proofs), |out| {
            let mut out = zstd::Encoder::new(out, 1)?;
            for records in records.chunks(PROOFS_AT_ONCE) {
                let mut lines = Vec::new();
                for proof in evidence.proofs(records)?.ok_or_else(unprovable)? {
                    let line = ProofLine { index: proof.index, path: proof.path.0 };
                    serde_json::to_writer(&mut lines, &line).map_err(io::Error::from)?;
                    lines.push(b'\n');
                }
                out.write_all(&lines)?;
            }
            Ok(out.finish().map(drop)?)
        })
    }

    /// Makes the members for the content that these records cite.
    fn stage_content(
        &self,
        inquiry: &Inquiry,
        records: &[Checked],
        member: impl Fn(Part) -> Member,
        exported: &mut Exported,
    ) -> Result<()> {
        let evidence = inquiry.evidence();
        let (segment, source) = evidence.segment_of(&records[0])?;
        let mut seen = HashSet::default();
        let cited =
            records.iter().flat_map(|record| record.refs.iter().map(move |to| (record, to)));
        let cited = Vec::from_iter(cited.filter(|(_, content)| seen.insert(content.sha256)));
        let receipts = source.read(&segment.name.receipts())?.unwrap_or_default();
        let receipts = receipts_for(&seen, &receipts);
        if !receipts.is_empty() {
            self.create(member(Part::Receipts), |out| Ok(out.write_all(&receipts)?))?;
        }
        let folding = Folding::new(());
        let locate = |&(record, content): &(&Checked, &ContentRef)| match evidence
            .root_of(record, content, &folding)?
        {
            Some(root) => Ok(Some((content.sha256, root))),
            // Reading it notes the loss, unless a receipt accounts for that.
            None => inquiry.bytes(record, content).map(|_| None),
        };
        let roots = cited.par_iter().filter_map(|it| locate(it).transpose());
        let roots: Vec<_> = roots.collect::<Result<_>>()?;
        let present = HashSet::from_iter(roots.iter().map(|(hash, _)| *hash));
        let citations = records.iter().flat_map(|record| &record.refs);
        exported.contents += citations.filter(|it| present.contains(&it.sha256)).count() as u64;
        if let Some(pack) = segment.pack.as_ref().filter(|_| !roots.is_empty()) {
            // Only the nodes of these values are copied, so nothing else in the pack comes along.
            let (files, name) = (Files::new(self.scratch, Arc::new(RealDisk)), member(Part::Pack));
            let mut packer = Packer::new(files, staged(name), Effort::ARCHIVING);
            packer.copy(pack, roots.into_iter())?;
            packer.sync()?;
        }
        Ok(())
    }

    fn create(
        &self,
        member: Member,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let path = self.scratch.join(staged(member));
        let mut file = BufWriter::new(File::create(&path).cannot("create", &path)?);
        fill(&mut file)?;
        file.flush().cannot("write", &path)
    }

    /// Lists those of the members that were made, signs the list, and writes the archive.
    fn assemble(&self, mut manifest: Manifest, members: &[Member], out: impl Write) -> Result<()> {
        let open = |member: &Member| open_file(self.scratch.join(staged(*member)));
        for member in members {
            if let Some(file) = open(member)? {
                manifest.files.insert(member.to_string(), hash_of(&*file)?);
            }
        }
        let manifest = serde_json::to_string_pretty(&manifest).map_err(io::Error::from)? + "\n";
        let note = self.signer.sign(&statement(manifest.as_bytes()));
        let mut archive = tar::Builder::new(BufWriter::with_capacity(1 << 18, out));
        for (member, text) in [(Member::Manifest, &*manifest), (Member::Signature, note.as_str())] {
            append(&mut archive, member, (text.len() as u64, text.as_bytes()), self.now)?;
        }
        for member in members {
            let Some(file) = open(member)? else { continue };
            let bytes = BlobReader { blob: &*file, position: 0 };
            append(&mut archive, *member, (file.size(), bytes), self.now)?;
        }
        Ok(archive.into_inner()?.flush()?)
    }
}

fn staged(member: Member) -> String {
    member.to_string().replace('/', "_")
}

/// The run's records as stored, those that it cites, and its erasures, in the order of places.
fn gather(inquiry: &Inquiry, run: Run, exported: &mut Exported) -> Result<Vec<Checked>> {
    let cited = cited_elsewhere(inquiry, &run)?;
    // A `Run` has folded repeats away, and they are evidence too.
    drop(run);
    let (id, hashed_id) = (&exported.run_id, Hash::of(&exported.run_id).to_string());
    let mut records = inquiry
        .find(&[Lookup::Exact(Field::Run, id), Lookup::Exact(Field::ErasedRun, &hashed_id)])?;
    exported.erasures = records.iter().filter(|it| it.kind == Kind::Erasure).count() as u64;
    exported.run_records = records.len() as u64 - exported.erasures;
    exported.cited_records = cited.iter().filter(|it| it.run_id() != *id).count() as u64;
    records.extend(cited);
    records.sort_by_key(Checked::place);
    records.dedup_by_key(|record| record.place());
    Ok(records)
}

/// The records of other runs that windows of this one hold. Each id is looked up once, for the last
/// record that cites it. If it could then mean several records, none of them is this run's to show.
fn cited_elsewhere(inquiry: &Inquiry, run: &Run) -> Result<Vec<Checked>> {
    let mut last_cited = HashMap::default();
    for (position, record) in run.records.iter().enumerate() {
        let list = match record.kind {
            Kind::Decision => &record.fields["context"]["ids"],
            Kind::Compaction => &record.fields["ids"],
            _ => continue,
        };
        let not_in_run = ids_in(list).filter(|id| run.cited(id, position).is_none());
        last_cited.extend(not_in_run.map(|id| (id, position)));
    }
    let mut by_position = BTreeMap::<_, Vec<_>>::new();
    for (id, position) in last_cited {
        by_position.entry(position).or_default().push(id);
    }
    let mut cited = Vec::new();
    for (position, ids) in by_position {
        for item in inquiry.cited(run, position, &ids.into_iter().collect::<Json>())? {
            if let Origin::Record(record) = item.origin {
                cited.push(record.into_owned());
            }
        }
    }
    Ok(cited)
}

/// Those of a segment's receipts that account for any of this content. The others are about other runs.
fn receipts_for(cited: &HashSet<Hash>, receipts: &[u8]) -> Vec<u8> {
    let is_wanted = |bytes: &&[u8]| match Receipt::parse(bytes)
        .and_then(|receipt| Statement::of(&receipt.record))
    {
        Some((_, Statement::Retention { .. })) => !cited.is_empty(),
        Some((_, Statement::Erasure { content, .. })) => {
            content.iter().any(|it| cited.contains(it))
        }
        _ => false,
    };
    Vec::from_iter(Receipt::split(receipts).into_iter().filter(is_wanted)).concat()
}
