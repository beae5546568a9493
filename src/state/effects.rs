//! What the rules ask of the world.

use std::time::Duration;

use super::{Spot, State};
use crate::message::{ConsumerId, Stamp};
use crate::{DeadLetter, DeadReason, Leftover, MessageId};

pub(crate) enum Effect<T> {
    /// Something changed for a consumer that sleeps on its own account.
    Rouse(ConsumerId),
    /// A consumer is gone, and so are all its deliveries.
    Left(ConsumerId),
    /// The delivery that this consumer's async loop is handling has timed out.
    Overdue(ConsumerId),
    /// A blocked sender has its places.
    Granted(Spot),
    /// Something now falls due earlier than anything did.
    Alarm,
    /// A payload to drop. Its `Drop` is the caller's code.
    Discard(T),
    /// A letter for the dead-letter callback.
    CallBack(Box<DeadLetter<T>>),
    Trace(Event),
    /// There are changes to store, where there were none.
    Journal,
}

#[cfg_attr(not(feature = "tracing"), allow(dead_code))]
pub(crate) enum Event {
    Retry {
        stamp: Stamp,
        failures: u32,
        wait: Duration,
        error: Option<Box<str>>,
    },
    AckTimeout(Stamp),
    Death {
        stamp: Stamp,
        reason: DeadReason,
        error: Option<Box<str>>,
    },
}

/// A step in a message's life that a restart must know of. Each replaces the one before, except
/// that the payload comes only once.
#[cfg_attr(not(feature = "durable"), allow(dead_code))]
pub(crate) enum Change {
    /// Accepted, with its encoded payload.
    Sent(Leftover<Vec<u8>>),
    /// Received. With `acked`, in `Auto` mode: after a crash it counts as gone, not as failed.
    InFlight {
        message: Leftover<()>,
        acked: bool,
    },
    /// Back to wait, or given another priority.
    Waiting(Leftover<()>),
    /// Reported in order of death.
    Dead(DeadLetter<()>),
    Gone(MessageId),
}

/// The changes that have yet to be stored.
pub(super) struct Log {
    enabled: bool,
    changes: Vec<Change>,
    position: u64,
}

impl Log {
    pub(super) fn new(enabled: bool) -> Self {
        Self {
            enabled,
            changes: Vec::new(),
            position: 0,
        }
    }
}

impl<T> State<T> {
    pub(super) fn discard(&mut self, payload: T) {
        if std::mem::needs_drop::<T>() {
            self.effects.push(Effect::Discard(payload));
        }
    }

    #[inline]
    pub(super) fn trace(&mut self, event: impl FnOnce() -> Event) {
        if cfg!(feature = "tracing") {
            self.effects.push(Effect::Trace(event()));
        }
    }

    #[inline]
    pub(crate) fn is_journaled(&self) -> bool {
        cfg!(feature = "durable") && self.log.enabled
    }

    #[inline]
    pub(super) fn journal(&mut self, change: impl FnOnce() -> Change) {
        if self.is_journaled() {
            if self.log.changes.is_empty() {
                self.effects.push(Effect::Journal);
            }
            self.log.changes.push(change());
            self.log.position += 1;
        }
    }
}

#[cfg(feature = "durable")]
impl<T> State<T> {
    /// How many changes there have ever been.
    pub(crate) fn log_position(&self) -> u64 {
        self.log.position
    }

    /// The changes since the last call. After the `last`, no more are logged.
    pub(crate) fn take_changes(&mut self, last: bool) -> Vec<Change> {
        self.log.enabled &= !last;
        std::mem::take(&mut self.log.changes)
    }
}
