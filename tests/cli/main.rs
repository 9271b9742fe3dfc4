//! Tests that run the program as its users do.

mod archives;
mod bundles;
mod check;
mod fleets;
mod frozen;
mod gate;
mod hook;
mod importers;
mod injection;
mod investigate;
mod lifecycle;
mod properties;
mod proxy;
mod record;
mod reports;
mod sandbox;
mod stats;
mod tampering;
mod trace;
mod webhook;
