//! Goes through the store's closed segments, oldest first, and squares one archive with each.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::changes::{Change, Comparison};
use super::{
    Archive, Archived, Archiving, Occasion, Remnant, Transfer, Transferred, emptied_files, files_of,
};
use crate::error::{Error, Result};
use crate::format::receipt::Statement;
use crate::format::seal::Seal;
use crate::format::segment::{ARCHIVE, HEAD, SEALS, SegmentName, archive_label};
use crate::upkeep::Upkeep;
use crate::upkeep::plan::{Action, faults_in};
use crate::upkeep::rewrite::has_erased_remains;
use crate::upkeep::rotate::{Policy, due};
use crate::verify::audit::check_alone;
use crate::verify::finding::{Fault, Finding};
use crate::verify::segment::Segment;
use crate::verify::source::Source;
use crate::verify::store::Store;

pub(super) struct Update<'a> {
    upkeep: &'a mut Upkeep,
    pub archive: &'a Archive,
    /// `None` if this archive gets no new segments, and only follows erasure and retention.
    archiving: Option<&'a Archiving>,
    pub occasion: Occasion<'a>,
    pub done: &'a mut Archived,
    pub store: Store,
    listed: Arc<dyn Source>,
    /// The segment whose seal is the archive's `head`.
    head: Option<SegmentName>,
    /// The segments whose copies are up to date.
    pub squared: BTreeSet<SegmentName>,
    /// Those whose copies this command has read back and verified.
    checked: BTreeSet<SegmentName>,
}

impl<'a> Update<'a> {
    pub fn run(
        upkeep: &'a mut Upkeep,
        archive: &'a Archive,
        archiving: Option<&'a Archiving>,
        occasion: Occasion<'a>,
        done: &'a mut Archived,
    ) -> Result<()> {
        let (store, listed) = (upkeep.read()?, archive.listed());
        let (head, squared, checked) = Default::default();
        let mut update = Self {
            upkeep,
            archive,
            archiving,
            occasion,
            done,
            store,
            listed,
            head,
            squared,
            checked,
        };
        let failure = update.all().err();
        let reason = match failure {
            Some(_) => "the archive could not be brought up to date",
            None => "its segment does not verify",
        };
        update.done.failures.extend(failure);
        update.note_unreached(reason)
    }

    fn all(&mut self) -> Result<()> {
        let Some(own) = self.store.head.as_ref().map(|head| head.extent.clone()) else {
            return Ok(());
        };
        let address = &self.archive.address;
        if self.listed.open(ARCHIVE)?.is_none() && self.upkeep.archives()?.contains(address) {
            return Err(Error::new(format!("this store's archive is no longer at {address}")).hint(
                format!("mount it, or if it is gone for good, run `agentaudit rotate --forget-archive {address}`"),
            ));
        }
        let files = &self.upkeep.writer.files;
        if self.archive.is_labelled(&*self.listed, &archive_label(own.origin))?
            && !self.archive.is_owned(&*self.listed, files)?
            && !self.occasion.dry_run
        {
            self.archive.claim(files)?;
        }
        if let Some(head) = self.listed.read(HEAD)? {
            self.head = Seal::parse(&head).map(|head| head.extent.name);
            if let Some(name) = self.head
                && !self.is_our_seal(name, HEAD)?
            {
                return Ok(());
            }
        }
        for name in self.store.names.clone() {
            if name != own.name || own.open.is_none() || self.occasion.closes == Some(name) {
                (self.occasion.progress)(name);
                let segment = self.store.outline(name)?;
                if self.square(&segment)? {
                    self.squared.insert(name);
                    self.free(&segment)?;
                }
            }
        }
        self.delete_old_versions()
    }

    /// Returns whether the archive now has what it should have of this segment.
    fn square(&mut self, segment: &Segment) -> Result<bool> {
        let (name, address) = (segment.name, &self.archive.address);
        let is_there = self.listed.open(&name.seal())?.is_some();
        let is_wanted = is_there || self.archiving.is_some();
        let comparison =
            Comparison { store: &self.store, segment, archive: &*self.listed, address };
        let changes = match is_wanted {
            true => comparison.changes(is_there)?,
            false => comparison.removal_of_leftovers()?,
        };
        let action = if is_there { Transfer::Update } else { Transfer::Copy };
        if self.occasion.dry_run {
            let is_planned = self.planned(name).any(|action| action != Action::Repair);
            if is_wanted && (is_planned || !is_there || !changes.is_empty()) {
                self.note(name, action);
            }
            return Ok(true);
        }
        emptied_files(segment).iter().try_for_each(|file| self.archive.sweep(file))?;
        if !is_wanted {
            return self.apply(name, &changes).map(|()| true);
        }
        let is_closed = segment.extent().is_some_and(|extent| extent.open.is_none());
        let is_new_head = is_closed && self.head < Some(name);
        if is_there && changes.is_empty() && !is_new_head {
            return Ok(true);
        }
        if !self.may_change(segment, &changes, is_there)? {
            return Ok(false);
        }
        self.apply(name, &changes)?;
        if !self.verifies_there(name)? {
            return Ok(false);
        }
        if let Some(seal) = self.store.source.open(&name.seal())?.filter(|_| is_new_head) {
            self.archive.put(HEAD, &*seal)?;
        }
        self.note(name, action);
        Ok(true)
    }

    /// Damage in the store must never take the place of a sound copy.
    fn may_change(
        &mut self,
        segment: &Segment,
        changes: &[Change],
        is_there: bool,
    ) -> Result<bool> {
        let (name, here) = (segment.name, &self.store.source);
        let (ours, theirs) = (here.read(&name.receipts())?, self.listed.read(&name.receipts())?);
        if !ours.unwrap_or_default().starts_with(&theirs.unwrap_or_default()) {
            return Ok(self.contradicted(&name.receipts()));
        }
        if is_there && !self.is_our_seal(name, &name.seal())? {
            return Ok(false);
        }
        let mut findings = faults_in(&self.store, name)?;
        let replaces_evidence = is_there && changes.iter().any(|change| change.is_evidence);
        let is_harmless = |finding: &Finding| {
            finding.acknowledged.is_some() || (is_there && finding.kind == Fault::OutOfReach)
        };
        if findings.is_empty() || (!replaces_evidence && findings.iter().all(is_harmless)) {
            return Ok(true);
        }
        self.done.obstacles.append(&mut findings);
        Ok(false)
    }

    fn is_our_seal(&mut self, name: SegmentName, file: &str) -> Result<bool> {
        Ok(self.archive.live().read(file)? == self.store.source.read(&name.seal())?
            || self.contradicted(file))
    }

    fn contradicted(&mut self, file: &str) -> bool {
        let message = "the store does not have what the archive has here; one of them was rolled back or altered";
        let finding = Finding::new(Fault::AnchorMismatch, self.listed.path(file), message);
        self.done.obstacles.push(finding);
        false
    }

    fn apply(&mut self, segment: SegmentName, changes: &[Change]) -> Result<()> {
        if !changes.is_empty() {
            // An earlier command may have died before a receipt was durable, here or there.
            self.upkeep.writer.files.sync(SEALS)?;
            self.archive.settle(segment)?;
        }
        for Change { file, new, is_evidence } in changes {
            match new {
                Some(new) => {
                    self.archive.put(file, &**new)?;
                    if !is_evidence && self.archive.live().read(file)? != Some(new.read_all()?) {
                        let path = self.listed.path(file);
                        return Err(Error::new(format!("{} reads back wrong", path.display()))
                            .hint(
                                "check the archive's storage, delete that file, and run this again",
                            ));
                    }
                }
                None => {
                    if let Err(refused) = self.archive.remove(segment, file) {
                        self.leave(segment, file, None, refused.to_string());
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads every byte of the copy back, unless this command has done so.
    pub fn verifies_there(&mut self, name: SegmentName) -> Result<bool> {
        if self.checked.contains(&name) {
            return Ok(true);
        }
        if !self.is_our_seal(name, &name.seal())? {
            return Ok(false);
        }
        self.archive.settle(name)?;
        let copy = Segment::open(&*self.archive.live(), name, None, &self.store.trust)?;
        let mut findings = check_alone(&copy)?;
        if findings.is_empty() && !copy.is_expired() && has_erased_remains(&copy)? {
            findings.push(copy.log_finding(Fault::DamagedFile, "it still holds what was erased"));
        }
        findings.retain(|finding| finding.acknowledged.is_none());
        let is_sound = findings.is_empty();
        self.done.obstacles.extend(findings);
        self.checked.extend(is_sound.then_some(name));
        Ok(is_sound)
    }

    /// Removes from the store what is to be in the archive alone.
    fn free(&mut self, segment: &Segment) -> Result<()> {
        let (name, to) = (segment.name, self.archive.address.clone());
        let Some((records_too, extent)) = self.to_move(segment)?.zip(segment.extent()) else {
            return Ok(());
        };
        let moved = segment.accounted.moved.as_ref();
        let is_stated = moved.is_some_and(|m| m.to == to && m.records_too == records_too);
        let mut doomed = vec![name.snapshots()];
        doomed.extend([name.compressed_log(), name.log()].into_iter().filter(|_| records_too));
        if is_stated && !doomed.iter().any(|file| self.store.source.path(file).exists()) {
            return Ok(());
        }
        if !self.occasion.dry_run {
            let mut findings = faults_in(&self.store, name)?;
            findings.retain(|finding| finding.kind != Fault::OutOfReach);
            if !findings.is_empty() || !self.verifies_there(name)? {
                self.done.obstacles.extend(findings);
                return Ok(());
            }
            let (files, mut store) = (self.upkeep.writer.files.clone(), self.upkeep.writer.lock()?);
            match is_stated {
                false => store
                    .state(name, &Statement::Move { end: extent.end.chain, to, records_too })?,
                // An earlier attempt may have died before its receipt was durable.
                true => files.sync(SEALS)?,
            }
            doomed.iter().try_for_each(|file| files.remove(file))?;
            drop(store);
            if let Some(receipts) = files.source.open(&name.receipts())?.filter(|_| !is_stated) {
                self.archive.put(&name.receipts(), &*receipts)?;
            }
        }
        self.note(name, if records_too { Transfer::MoveSegment } else { Transfer::MoveContent });
        Ok(())
    }

    /// Whether the segment's content belongs in this archive alone, and if so whether its records do.
    fn to_move(&self, segment: &Segment) -> Result<Option<bool>> {
        let (name, moved) = (segment.name, segment.accounted.moved.as_ref());
        if segment.is_expired() || self.planned(name).any(|action| action == Action::DropSegment) {
            return Ok(None);
        }
        if segment.is_lost() && self.store.segment(name)?.is_lost() {
            return Ok(None);
        }
        // An erasure brings a moved segment back, to rewrite it.
        let Some(Archiving { content_for, local_for, .. }) = self.archiving else {
            let moved_here = moved.filter(|moved| moved.to == self.archive.address);
            return Ok(moved_here.map(|moved| moved.records_too));
        };
        let already = moved.map(|moved| moved.records_too);
        if already == Some(true) {
            return Ok(already);
        }
        let has_content = moved.is_none() && self.store.source.open(&name.pack())?.is_some();
        let policy = Policy {
            close: false,
            compress_after: Duration::MAX,
            content_for: content_for.filter(|_| has_content),
            keep_for: *local_for,
        };
        let due = due(&*self.store.segment_here(name)?, &policy, self.upkeep.writer.now())?;
        Ok((due.drop_segment || due.drop_content).then_some(due.drop_segment).or(already))
    }

    fn planned(&self, name: SegmentName) -> impl Iterator<Item = Action> {
        let steps = self.occasion.plan.steps.iter();
        steps.filter(move |step| step.segment == name).map(|step| step.action)
    }

    /// Names the copies that this command's removals did not reach.
    fn note_unreached(&mut self, reason: &str) -> Result<()> {
        let removals = self.occasion.plan.steps.iter().filter(|step| step.action.removes());
        for name in removals.map(|step| step.segment) {
            if self.squared.contains(&name) || self.occasion.dry_run {
                continue;
            }
            // Segments are compressed before they are archived.
            let [_, plain, ..] = files_of(name);
            for file in emptied_files(&*self.store.outline(name)?) {
                if file != plain {
                    self.leave(name, &file, None, reason.into());
                }
            }
        }
        Ok(())
    }

    pub fn leave(
        &mut self,
        segment: SegmentName,
        file: &str,
        version: Option<String>,
        reason: String,
    ) {
        let object = self.listed.path(file).to_string_lossy().into();
        self.done.remnants.push(Remnant { segment, object, version, reason });
    }

    fn note(&mut self, segment: SegmentName, action: Transfer) {
        let archive = self.archive.address.clone();
        self.done.steps.push(Transferred { segment, action, archive });
    }
}
