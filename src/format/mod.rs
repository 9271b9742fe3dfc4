//! The stored bytes, as `docs/format.md` specifies them. Nothing here does I/O.

pub mod hash;
