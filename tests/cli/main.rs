//! Tests that run the program as its users do.

mod investigate;
mod properties;
mod record;
mod sandbox;
