//! Tests that need a disk that fails on cue. Those of the public API are in `tests/durable`.

mod clocks;
mod conversion;
mod crashes;
mod damage;
mod double;
mod files;
mod fixture;
pub(super) mod harness;
mod queue;
mod restore;
mod room;
mod syncing;
mod workload;
