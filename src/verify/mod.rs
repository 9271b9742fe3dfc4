//! Checking a store. This depends only on the format and on a read-only source of bytes.
//!
//! [`survey`] checks a segment's records against its seal, `content` its content against those
//! records, [`audit`] the segments against each other and against anchors, and [`fleet`] that no
//! store is missing. An [`excerpt`] stands in for a segment in a bundle.

pub mod anchor;
mod anchoring;
pub mod archived;
pub mod audit;
mod content;
pub mod excerpt;
pub mod finding;
pub mod fleet;
pub mod fold;
pub mod log;
pub mod pack;
mod receipts;
pub mod segment;
pub mod source;
pub mod store;
pub mod survey;

use std::sync::OnceLock;

use crate::error::Result;

/// Two threads may both compute the value. Blocking one of them instead could deadlock the pool.
pub(crate) fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => compute().map(|value| cell.get_or_init(|| value)),
    }
}

/// The slot of the calling thread, which few others use.
pub(crate) fn own<T>(slots: &[T]) -> &T {
    &slots[rayon::current_thread_index().map_or(0, |index| index + 1) % slots.len()]
}
