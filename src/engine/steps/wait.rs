//! What is on offer to a consumer, and what it has to wait for if nothing is.

use crate::Priority;
use crate::engine::{ConsumerId, Engine};

/// Why a consumer can receive nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Finished,
    /// It is at its prefetch limit.
    NoRoom,
    /// Its dropped deliveries hold it up, and it has no live one whose ack could cover them.
    Stuck,
    /// Nothing may go from the lanes at `floor` and above.
    Lanes {
        floor: Priority,
        /// As for `Gate`. If the offer is gone when the gate opens, the consumer must still wake,
        /// to hear that it is stuck.
        or_gate: Option<Priority>,
    },
    EmptyBuffer,
    /// Only the gate is in the way of a message of this priority.
    Gate(Priority),
}

impl<T> Engine<T> {
    /// How many more deliveries a consumer's prefetch limit allows.
    #[inline]
    pub(crate) fn room_of(&self, consumer: ConsumerId) -> usize {
        self.consumers[consumer].room()
    }

    pub(crate) fn has_deliveries(&self, consumer: ConsumerId) -> bool {
        self.consumers[consumer].in_flight() > 0
    }

    /// How many messages are there for a consumer, whatever its room and the gate.
    pub(crate) fn on_offer(&self, consumer: ConsumerId) -> usize {
        match self.floor_of(consumer) {
            Some(floor) => self.lanes.offered_from(floor),
            None => self.consumers[consumer].buffer().len(),
        }
    }

    /// The lowest lane that a consumer takes from; `None` if it reads its buffer.
    pub(crate) fn floor_of(&self, consumer: ConsumerId) -> Option<Priority> {
        let account = &self.consumers[consumer];
        (!account.is_eager()).then_some(account.config().min_priority)
    }

    pub(crate) fn offered_from(&self, floor: Priority) -> usize {
        self.lanes.offered_from(floor)
    }

    #[inline]
    pub(crate) fn highest_offered(&self) -> Option<Priority> {
        self.lanes.highest_busy()
    }

    /// How many messages the gate lets through now, from [`gate_floor`](Self::gate_floor) up.
    #[inline]
    pub(crate) fn allowance(&self) -> usize {
        self.gate.allowance(self.counts.in_flight())
    }

    #[inline]
    pub(crate) fn gate_floor(&self) -> Priority {
        self.gate.floor()
    }

    /// Why a consumer has just received nothing.
    pub(crate) fn obstacle(&self, consumer: ConsumerId) -> Obstacle {
        let account = &self.consumers[consumer];
        match self.floor_of(consumer) {
            _ if self.is_finished() => Obstacle::Finished,
            _ if self.is_held_up(consumer) && !account.has_live_deliveries() => Obstacle::Stuck,
            _ if account.room() == 0 => Obstacle::NoRoom,
            Some(floor) => Obstacle::Lanes {
                floor,
                or_gate: (self.highest_offered()).filter(|it| *it >= floor && account.is_stalled()),
            },
            None => match self.first_buffered(consumer) {
                Some((_, priority)) => Obstacle::Gate(priority),
                None => Obstacle::EmptyBuffer,
            },
        }
    }

    /// Whether what a consumer holds keeps it from more: its prefetch limit, or the groups and keys of
    /// its dropped deliveries.
    pub(crate) fn is_held_up(&self, consumer: ConsumerId) -> bool {
        let account = &self.consumers[consumer];
        account.room() == 0 || account.is_stalled() && self.on_offer(consumer) == 0
    }

    /// Asks for an [`Effect::Wake`](crate::engine::Effect::Wake) at the next change to the account,
    /// unless only the lanes matter to the consumer.
    pub(crate) fn fall_asleep(&mut self, consumer: ConsumerId, waits_for_lanes: bool) {
        let account = &mut self.consumers[consumer];
        account.set_asleep(!waits_for_lanes || account.is_cumulative());
    }
}
