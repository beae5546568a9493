//! Durable queues, through the public API and on a real disk.

#![cfg(feature = "durable")]

mod asynchronous;
mod blame;
mod callbacks;
mod child;
mod coalescing;
mod damage;
mod disk_use;
mod ending;
mod fixture;
mod folder;
mod format1;
mod kill;
mod limits;
mod memory_limit;
mod payloads;
mod receiving;
mod reopen;
mod restore;
mod room;
mod seeing;
mod sending;
mod stall;
mod support;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod system;
