//! The stores and segments behind the evidence, for those who read only some or measure them.

use std::ops::ControlFlow;

use super::{Checked, Coverage, Evidence};
use crate::error::Result;
use crate::format::segment::SegmentName;
use crate::verify::segment::Segment;
use crate::verify::store::Store;

impl Evidence {
    /// In the order of [`Place::store`](super::Place::store).
    pub fn stores(&self) -> impl Iterator<Item = &Store> {
        self.shelves.iter().map(|shelf| &*shelf.store)
    }

    /// By the store's position, and the segment's among that store's.
    pub fn segment(&self, store: usize, position: usize) -> Result<&Segment> {
        self.shelves[store].readers[position].segment()
    }

    /// Like [`scan`](Self::scan), but of every record in the `wanted` segments, and of no others.
    /// The stores take turns day by day.
    pub fn scan_segments<T: Send>(
        &self,
        wanted: impl Fn(SegmentName) -> bool,
        map: impl Fn(Checked) -> Option<T> + Sync,
        mut sink: impl FnMut(T) -> Result<()>,
    ) -> Result<Coverage> {
        let (mut coverage, mut readers) = (Coverage::default(), Vec::new());
        for shelf in &self.shelves {
            coverage.merge(shelf.coverage.clone());
            let named = shelf.store.names.iter().zip(&shelf.readers);
            readers.extend(named.filter(|(name, _)| wanted(**name)));
        }
        readers.sort_by_key(|(name, _)| name.day);
        for (_, reader) in readers {
            let to_the_end = |item| sink(item).map(ControlFlow::Continue);
            coverage.merge(reader.scan(&|_, _| true, &|line| map(line.parse()?), to_the_end)?);
        }
        Ok(coverage)
    }
}
