//! Loom runs each model under the interleavings of its threads, on the crate's real locking and
//! waking code. A lost wake-up shows as a deadlock.
//!
//! Loom has no time, so timeouts and the timer thread are outside the models, as are durable
//! queues and the reference counts of `Arc`.

#![cfg(test)]

#[cfg(not(overtake_loom))]
compile_error!("run the models with .ci/loom");

mod acks;
mod blocked_senders;
mod cancelling;
mod changing_limits;
mod closing;
mod coalescing;
mod pausing;
mod receiving;
mod support;
mod tenants;
mod tickets;
mod worker_loop;
