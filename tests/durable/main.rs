//! Durable queues, through the public API and on a real disk.

#![cfg(feature = "durable")]

mod asynchronous;
mod child;
mod damage;
mod disk_use;
mod fixture;
mod folder;
mod format1;
mod kill;
mod payloads;
mod reopen;
mod restore;
mod support;
