//! Writing a store. Every change goes through one [`Writer`], and every write through one [`Disk`].

pub mod disk;
pub mod draft;
pub mod files;
pub mod indexer;
pub mod packer;
mod recovery;
mod resume;
pub mod value;
pub mod writer;
