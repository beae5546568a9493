//! Dedup and coalescing keys: for each, at most one message waits and at most one is in flight.

use super::consumers::ConsumerId;
use super::filing::Place;
use super::messages::Slot;
use super::stall::{Stall, StallChange};
use crate::collections::Handle;

pub(super) type KeyId = Handle<Holders>;

/// The messages that hold one key.
#[derive(Default)]
pub(crate) struct Holders {
    waiting: Option<Slot>,
    in_flight: Option<Slot>,
    stall: Stall,
}

impl Holders {
    /// Follows a holder from one place to another.
    #[inline(always)]
    pub(super) fn follow(&mut self, slot: Slot, from: Place, to: Place) {
        if from.is_waiting() != to.is_waiting() {
            self.waiting = to.is_waiting().then_some(slot);
        }
        if from.is_in_flight() != to.is_in_flight() {
            self.in_flight = to.is_in_flight().then_some(slot);
            self.stall.set_dropped(None);
        }
    }

    pub(super) fn set_dropped(&mut self, by: ConsumerId) {
        self.stall.set_dropped(Some(by));
    }

    #[inline]
    pub(super) fn update_stall(&mut self) -> Option<StallChange> {
        self.stall.update(self.waiting.is_some())
    }

    #[inline]
    pub(super) fn waiting(&self) -> Option<Slot> {
        self.waiting
    }

    /// Whether the waiting message must let the one in flight finish first.
    #[inline]
    pub(super) fn is_running(&self) -> bool {
        self.in_flight.is_some()
    }

    /// The waiting message, else the one in flight.
    #[inline]
    pub(super) fn newest(&self) -> Option<Slot> {
        self.waiting.or(self.in_flight)
    }
}
