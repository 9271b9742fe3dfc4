//! Tests that run the program as its users do.

mod bundles;
mod fleets;
mod hook;
mod investigate;
mod lifecycle;
mod properties;
mod record;
mod sandbox;
mod tampering;
mod webhook;
