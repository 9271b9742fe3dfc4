//! Tests that run the program as its users do.

mod archives;
mod bundles;
mod fleets;
mod gate;
mod hook;
mod importers;
mod check;
mod investigate;
mod lifecycle;
mod properties;
mod proxy;
mod record;
mod sandbox;
mod tampering;
mod webhook;
