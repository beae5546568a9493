//! The async interface: polled by hand, on a bare executor and under tokio.

mod auto_traits;
mod bare_executor;
mod crowds;
mod ending;
mod nested_wakers;
mod receiving;
mod sending;
#[cfg(feature = "futures")]
mod stream;
mod support;
mod tenants;
mod tickets;
mod under_tokio;
mod wakers;
mod worker_loop;
mod worker_timeouts;
mod yielding;
