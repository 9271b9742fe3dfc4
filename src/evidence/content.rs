//! Finds a record's content in its segment's pack.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Coverage;
use crate::error::Result;
use crate::format::hash::Hash;
use crate::format::pack::Address;
use crate::index::hints;
use crate::time::Time;
use crate::verify::finding::{Fault, Finding};
use crate::verify::pack::{Catalogue, Pack};
use crate::verify::segment::{Removal, Segment};
use crate::verify::source::{Blob, Source};
use crate::verify::{cached, own};

#[derive(Clone, Debug)]
pub enum Content<T = Vec<u8>> {
    /// Bytes that have the cited hash, or what was made of them.
    Present(T),
    Expired(Time),
    Erased(Removal),
    /// The bundle was exported without content.
    LeftOut,
    /// Missing or damaged with no record that accounts for it, or in an archive that is out of reach.
    Lost(Box<Finding>),
}

impl<T> Content<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Content<U> {
        match self {
            Self::Present(value) => Content::Present(change(value)),
            Self::Expired(at) => Content::Expired(at),
            Self::Erased(removal) => Content::Erased(removal),
            Self::LeftOut => Content::LeftOut,
            Self::Lost(finding) => Content::Lost(finding),
        }
    }

    pub fn coverage(&self) -> Coverage {
        match self {
            Self::Lost(finding) => Coverage::from_iter([(**finding).clone()]),
            _ => Coverage::default(),
        }
    }
}

#[derive(Default)]
pub(super) struct ContentFinder {
    hints: OnceLock<Option<Box<dyn Blob>>>,
    catalogue: OnceLock<Catalogue>,
    /// For each thread, 1 + the frame that listed the last value, and so is likely to list the next.
    recent_frames: [AtomicU64; 16],
}

impl ContentFinder {
    /// `read` gives what is wanted of the value at a root, if that has the hash.
    pub fn read<T>(
        &self,
        source: &dyn Source,
        segment: &Segment,
        seq: u64,
        sha256: Hash,
        read: impl Fn(&Pack, Address) -> Result<Option<T>>,
    ) -> Result<Content<T>> {
        let lost = |fault| Ok(Content::Lost(segment.content_finding(fault, sha256, seq).into()));
        if segment.excerpt.as_ref().is_some_and(|excerpt| !excerpt.purpose.has_content) {
            return Ok(Content::LeftOut);
        }
        if let Some(removal) = segment.accounted.erased.get(&sha256) {
            return Ok(Content::Erased(removal.clone()));
        }
        if let Some(at) = segment.accounted.content_expired {
            return Ok(Content::Expired(at));
        }
        if let Some(why) = segment.out_of_reach.clone().filter(|_| segment.pack.is_none()) {
            return Ok(Content::Lost(why.into()));
        }
        let Some(pack) = &segment.pack else { return lost(Fault::MissingContent) };
        let read = |root: Option<Address>| -> Result<Option<Content<T>>> {
            Ok(root.map_or(Ok(None), |root| read(pack, root))?.map(Content::Present))
        };

        let recent = own(&self.recent_frames);
        let hinted = std::iter::once_with(|| {
            let open = || source.open(&segment.name.hints()).ok().flatten();
            hints::look_up(self.hints.get_or_init(open).as_deref()?, sha256.short())
        });
        let frames = [recent.load(Relaxed).checked_sub(1)].into_iter().chain(hinted).flatten();
        for frame in frames.filter(|frame| *frame < pack.size()) {
            if let Some(content) = read(pack.root_in(frame, sha256)?)? {
                recent.store(frame + 1, Relaxed);
                return Ok(content);
            }
        }
        let catalogue = cached(&self.catalogue, || pack.catalogue(0..segment.sealed_pack_bytes()))?;
        match catalogue.values.get(&sha256) {
            None if catalogue.damaged.is_empty() => lost(Fault::MissingContent),
            root => read(root.copied())?.map_or_else(|| lost(Fault::DamagedContent), Ok),
        }
    }
}
