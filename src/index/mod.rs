//! The index: which records have a run, an id, a content hash or a URI, where they lie, and the
//! tree's hashes that prove them. It is derived from the log, and changes speed, never an answer.

pub mod builder;
pub mod facts;
pub mod file;
pub mod hints;
pub mod keys;
mod pages;

/// Records are located and proved in aligned groups of `2^GROUP_LEVEL` leaves.
pub const GROUP_LEVEL: u32 = 4;
pub const GROUP: u64 = 1 << GROUP_LEVEL;
