//! Decides which `head` a recorder carries on from. It never builds on one that its key did not sign.

use std::collections::BTreeSet;

use super::draft::{Contents, Draft};
use super::writer::Writer;
use crate::error::Result;
use crate::format::checkpoint::Origin;
use crate::format::note::Signed;
use crate::format::record::Kind;
use crate::format::seal::{Extent, Lengths, Position, Seal};
use crate::format::segment::{HEAD, SEALS, SegmentName};
use crate::object;
use crate::verify::segment::Segment;
use crate::verify::source::Source;
use crate::verify::store::list_segments;

/// A forged `head` must not be able to run the count up to where it can no longer be written.
const MAX_INHERITED_SEQ: u64 = 1 << 48;

impl Writer {
    /// The `head` to carry on from, now in place, and the records that say what was found.
    pub(super) fn resume(&mut self) -> Result<(Seal, Vec<Draft>)> {
        let stored = self.files.source.read(HEAD)?;
        if let Some(known) = self.known.as_ref().filter(|known| Some(known.to_bytes()) == stored) {
            return Ok((known.clone(), Vec::new()));
        }
        let parsed = stored.as_deref().and_then(Seal::parse);
        let (head, mut notes) = match parsed.clone().filter(|head| self.is_own(head)) {
            Some(head) => match self.later_copy(&head.extent) {
                Some(copy) => {
                    if copy.extent.name != head.extent.name {
                        self.keep_as_seal(head.extent.name, &head.to_bytes())?;
                    }
                    self.restore(copy, "was put back to an earlier state")?
                }
                None if self.was_sealed_since(&head.extent)? => {
                    self.start_tree(stored, parsed, "is older than its segment's seal")?
                }
                None => (self.known.insert(head).clone(), Vec::new()),
            },
            None if stored.is_some() => {
                self.start_tree(stored, parsed, "is not signed by this key")?
            }
            None => match self.copy_of_missing_head()? {
                Some(copy) => self.restore(copy, "was missing")?,
                None => self.start_tree(None, None, "is missing")?,
            },
        };
        notes.extend(self.replacement_note(&head.extent));
        Ok((head, notes))
    }

    fn is_own(&self, seal: &Seal) -> bool {
        seal.check(std::slice::from_ref(self.signer.verifier())) == Signed::Trusted
    }

    fn later_copy(&self, head: &Extent) -> Option<Seal> {
        let is_later = |copy: &Seal| {
            let (origin, end) = (copy.extent.origin, &copy.extent.end);
            origin == head.origin && end.seq >= head.end.seq && end.chain != head.end.chain
        };
        let local = self.local.as_ref().and_then(|local| local.read(head.origin));
        let copies = local
            .into_iter()
            .chain(self.known.clone())
            .filter(|copy| is_later(copy) && self.is_own(copy));
        copies.max_by_key(|copy| copy.extent.end.seq)
    }

    fn copy_of_missing_head(&self) -> Result<Option<Seal>> {
        let Some(latest) = list_segments(&self.files.source)?.0.pop_last() else { return Ok(None) };
        let copies = self.local.iter().flat_map(|local| local.read_all()).chain(self.known.clone());
        let newest = copies.max_by_key(|copy| (copy.extent.signed_at, copy.extent.end.seq));
        Ok(newest.filter(|copy| copy.extent.name >= latest && self.is_own(copy)))
    }

    /// As in a backup, which copies `head` first. Going on from it would sign a second history.
    fn was_sealed_since(&self, head: &Extent) -> Result<bool> {
        let seal = self.files.source.read(&head.name.seal())?.and_then(|bytes| Seal::parse(&bytes));
        let is_later = |seal: Seal| !outruns(head, &seal.extent) && self.is_own(&seal);
        Ok(head.open.is_some() && seal.is_some_and(is_later))
    }

    fn restore(&mut self, copy: Seal, what_happened: &str) -> Result<(Seal, Vec<Draft>)> {
        let reason = format!("head {what_happened}");
        self.warn(
            true,
            format!(
                "{reason}; carrying on from this recorder's copy of it, at record {}",
                copy.extent.end.seq
            ),
        );
        let gap =
            Draft::about_the_store(Kind::Gap, Contents::default(), object! { "reason": reason });
        Ok((self.publish_head(copy.extent)?, vec![gap]))
    }

    /// Starts a store, or a new tree in one whose `head` cannot be built on.
    fn start_tree(
        &mut self,
        stored: Option<Vec<u8>>,
        parsed: Option<Seal>,
        why: &str,
    ) -> Result<(Seal, Vec<Draft>)> {
        let (at, old) = (self.now(), parsed.map(|head| head.extent));
        let mut names = list_segments(&self.files.source)?.0;
        if let Some((name, bytes)) =
            old.as_ref().map(|old| old.name).or(names.last().copied()).zip(stored.as_ref())
            && (old.as_ref().is_some_and(|old| old.records() > 0)
                || names.contains(&name)
                || self.files.source.open(&name.pack())?.is_some())
        {
            self.keep_as_seal(name, bytes)?;
            names.insert(name);
        }
        if stored.is_some() || !names.is_empty() {
            self.warn(
                false,
                format!("head {why}, so a new segment starts here, with a new tree under this key"),
            );
        }
        let (store, start) = self.end_of(&names)?;
        let extent = Extent {
            origin: Origin { store: store.unwrap_or_else(rand::random), tree: rand::random() },
            name: names
                .last()
                .map_or(SegmentName::first_of(at.date_naive()), |last| last.next(at.date_naive())),
            end: start.clone(),
            start,
            open: Some(Lengths::default()),
            signed_at: at,
        };
        self.files.create_folders(&extent.name.seal())?;
        Ok((self.publish_head(extent)?, Vec::new()))
    }

    /// A seal that is there stays, unless it is just an earlier copy of this `head`.
    fn keep_as_seal(&self, name: SegmentName, head: &[u8]) -> Result<()> {
        let is_outrun = |kept: &[u8]| {
            let both = Seal::parse(kept).zip(Seal::parse(head));
            both.is_some_and(|(kept, head)| outruns(&head.extent, &kept.extent))
        };
        match self.files.source.read(&name.seal())? {
            Some(kept) if !is_outrun(&kept) => self.files.sync(SEALS),
            _ => self.files.replace(&name.seal(), head),
        }
    }

    /// The store's id and where its chain ends, as far as its files say. None of it is vouched for.
    fn end_of(&self, names: &BTreeSet<SegmentName>) -> Result<(Option<u64>, Position)> {
        let mut end = None;
        for name in names.iter().rev() {
            let segment = Segment::open(&self.files.source, *name, None, &[])?;
            if let Some(extent) = segment.extent() {
                return Ok((
                    Some(extent.origin.store),
                    tree_at(end.unwrap_or((extent.end.seq, extent.end.chain))),
                ));
            }
            if end.is_none() {
                let survey = segment.survey(None, |_, _, (): &mut ()| {}, drop)?;
                end = survey.leaves.last().map(|last| (survey.end_seq(), *last));
            }
        }
        Ok((None, tree_at(end.unwrap_or_default())))
    }

    fn replacement_note(&mut self, head: &Extent) -> Option<Draft> {
        let copies = self.local.as_ref().filter(|_| head.end.seq == 0)?.read_all();
        let old = copies.into_iter().map(|copy| copy.extent).max_by_key(|old| old.signed_at)?;
        self.warn(
            false,
            format!(
                "a store with {} records was here before, and is gone; the new one says so",
                old.end.seq
            ),
        );
        let fields = object! { "replaces": old.origin.to_string(), "records": old.end.seq, "end": old.end.chain };
        Some(Draft::about_the_store(Kind::Replacement, Contents::default(), fields))
    }
}

/// Whether recording went on after a change of key had kept `head` as a seal, and then crashed.
fn outruns(head: &Extent, kept: &Extent) -> bool {
    kept.open.is_some() && kept.origin == head.origin && kept.end.seq < head.end.seq
}

fn tree_at((seq, chain): (u64, crate::format::hash::Hash)) -> Position {
    Position { seq: if seq > MAX_INHERITED_SEQ { 0 } else { seq }, chain, ..Position::default() }
}
