//! The handles that users call. Each is a thin layer over the [runtime](crate::runtime).
//!
//! The hot methods are inlined into their callers, so that a delivery stays in registers. A debug build would only
//! get slower to compile from that, and need more stack.

pub(crate) mod batch;
pub(crate) mod builder;
pub(crate) mod consumer;
pub(crate) mod delivery;
mod inspect;
mod lifecycle;
mod limits;
mod operate;
pub(crate) mod queue;
mod send;
pub(crate) mod tenant;
pub(crate) mod ticket;
pub(crate) mod view;
mod worker_loop;
