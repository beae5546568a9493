//! What the rules ask of the world. The runtime sees to each once the operation is over.

use std::sync::Arc;
use std::time::Duration;

use super::admission::PlaceInLine;
use super::consumers::ConsumerId;
use super::dead_letters::Dead;
use crate::runtime::Tracker;
use crate::types::id::Stamp;
use crate::{DeadReason, Outcome};

/// Boxes keep it small whatever the payload is.
pub(crate) enum Effect<T> {
    /// Something changed for a consumer that sleeps on its own account.
    Wake(ConsumerId),
    /// A consumer is gone, and so are all its deliveries.
    Left(ConsumerId),
    /// A blocked sender need wait no longer.
    Served(PlaceInLine),
    /// Something now falls due earlier than anything did.
    Alarm,
    /// A ticket has its outcome.
    Resolve(Tracker, Outcome),
    /// A payload to drop. Its `Drop` is the caller's code.
    Discard(Box<T>),
    /// A letter for the dead-letter callback.
    CallBack(Box<Dead<T>>),
    Trace(Box<Event>),
}

#[cfg_attr(not(feature = "tracing"), allow(dead_code))]
pub(crate) enum Event {
    Retry {
        stamp: Stamp,
        failures: u32,
        wait: Duration,
        error: Option<Arc<String>>,
    },
    AckTimeout(Stamp),
    Death {
        stamp: Stamp,
        reason: DeadReason,
        error: Option<Arc<String>>,
    },
}
