//! Lays out what an investigation found.
//!
//! Logged text reaches the terminal only through [`line::Line`], which makes it safe. It never
//! starts a line, and where it keeps its own line breaks it stands behind a bar, so it cannot pass
//! for the tool's words.

pub mod alerts;
mod comparison;
pub mod decision;
mod diff;
pub mod files;
mod gate;
mod harness;
pub mod hits;
pub mod injections;
pub mod integrity;
mod line;
mod overview;
pub mod page;
pub mod phrase;
pub mod record;
mod replay;
pub mod report;
pub mod runs;
pub mod stats;
mod table;
pub mod timeline;
mod told;
pub mod trace;
pub mod unresolved;
pub mod window;
mod words;
