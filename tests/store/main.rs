//! Tests of what a store survives, and of what it shows when it has been altered.

mod archives;
mod crashes;
mod damage;
mod disk;
mod findings;
mod forgery;
mod model;
mod rig;
mod scans;
mod shards;
