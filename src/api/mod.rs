//! The handles that users call. Each is a thin layer over the [runtime](crate::runtime).
//!
//! The hot methods are inlined into their callers, so that a delivery stays in registers. In a debug
//! build each inlined move of a payload would take its size of the stack, so there no function that
//! moves one is inlined, here or further down.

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
