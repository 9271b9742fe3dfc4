//! Forensics for AI agents: what an agent saw, where its action came from, and whether the record
//! was altered since.

pub mod bundle;
pub mod capture;
pub mod check;
pub mod compare;
pub mod config;
pub mod error;
pub mod evidence;
pub mod fingerprint;
pub mod flow;
pub mod format;
pub mod gate;
pub mod hook;
pub mod import;
pub mod index;
pub mod injection;
pub mod investigate;
pub mod json;
pub mod key;
pub mod location;
pub mod pattern;
pub mod proxy;
pub mod redact;
pub mod remote;
pub mod replay;
pub mod shard;
pub mod stats;
pub mod store;
pub mod time;
pub mod trace;
pub mod trust;
pub mod upkeep;
pub mod verify;
