//! What the benchmarks share: traffic, shapes, the peers, and how a run is timed and reported.

#![allow(dead_code, reason = "each benchmark uses a part of this module")]

pub mod cli;
pub mod contenders;
pub mod ends;
pub mod job;
pub mod ours;
pub mod payload;
pub mod peers;
pub mod rounds;
pub mod table;
pub mod tasks;
pub mod threads;
pub mod traffic;
