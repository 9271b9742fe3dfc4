//! Tests that run the program as its users do.

mod investigate;
mod record;
mod sandbox;
