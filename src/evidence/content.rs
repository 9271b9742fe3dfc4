//! Finds a record's content in its segment's pack.

use std::sync::OnceLock;

use super::Coverage;
use crate::error::Result;
use crate::format::pack::Address;
use crate::format::record::ContentRef;
use crate::index::hints;
use crate::time::Time;
use crate::verify::cached;
use crate::verify::finding::{Fault, Finding};
use crate::verify::pack::Catalogue;
use crate::verify::segment::{Removal, Segment};
use crate::verify::source::{Blob, Source};

#[derive(Clone, Debug)]
pub enum Content {
    /// Bytes that have the cited hash.
    Present(Vec<u8>),
    Expired(Time),
    Erased(Removal),
    /// The bundle was exported without content.
    LeftOut,
    /// Missing or damaged with no record that accounts for it, or in an archive that is out of reach.
    Lost(Box<Finding>),
}

impl Content {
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
}

impl ContentFinder {
    /// Without `keep`, content that is present is checked and given as empty. Its root comes with it.
    pub fn read(
        &self,
        source: &dyn Source,
        segment: &Segment,
        seq: u64,
        cited: &ContentRef,
        keep: bool,
    ) -> Result<(Content, Option<Address>)> {
        let ContentRef { sha256, length, .. } = *cited;
        let lost =
            |fault| Ok((Content::Lost(segment.content_finding(fault, sha256, seq).into()), None));
        if segment.excerpt.as_ref().is_some_and(|excerpt| !excerpt.purpose.has_content) {
            return Ok((Content::LeftOut, None));
        }
        if let Some(removal) = segment.accounted.erased.get(&sha256) {
            return Ok((Content::Erased(removal.clone()), None));
        }
        if let Some(at) = segment.accounted.content_expired {
            return Ok((Content::Expired(at), None));
        }
        if let Some(why) = segment.out_of_reach.clone().filter(|_| segment.pack.is_none()) {
            return Ok((Content::Lost(why.into()), None));
        }
        let Some(pack) = &segment.pack else { return lost(Fault::MissingContent) };
        let read = |root: Option<Address>| -> Result<Option<_>> {
            let (Some(root), mut bytes) = (root, Vec::new()) else { return Ok(None) };
            let sound = pack.read(root, sha256, length, |leaf| {
                bytes.extend_from_slice(if keep { leaf } else { &[] })
            })?;
            Ok(sound.then_some((Content::Present(bytes), Some(root))))
        };

        let table = self.hints.get_or_init(|| source.open(&segment.name.hints()).ok().flatten());
        let frame = table.as_deref().and_then(|table| hints::look_up(table, sha256.short()));
        if let Some(frame) = frame.filter(|frame| *frame < pack.size())
            && let Some(content) = read(pack.root_in(frame, sha256)?)?
        {
            return Ok(content);
        }
        let catalogue = cached(&self.catalogue, || pack.catalogue(0..segment.sealed_pack_bytes()))?;
        match catalogue.values.get(&sha256) {
            None if catalogue.damaged.is_empty() => lost(Fault::MissingContent),
            root => read(root.copied())?.map_or_else(|| lost(Fault::DamagedContent), Ok),
        }
    }
}
