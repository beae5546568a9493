//! The queue's side of each [`Seat`]: when to count its acks, and when to watch it.

use std::sync::Arc;

use super::waiters::{List, Ticket};
use super::{Core, Seat, Shared};
use crate::message::ConsumerId;
use crate::state::Obstacle;
use crate::time::Now;
use crate::{AckMode, ConfigError, ConsumerConfig};

/// By [`ConsumerId`].
pub(super) struct Seats<T> {
    entries: Vec<Option<Entry<T>>>,
    taken: usize,
    /// Whether every seat is watched, so that the state's counts are exact.
    all_watched: bool,
}

pub(super) struct Entry<T> {
    seat: Arc<Seat<T>>,
    /// How many of the seat's acks the state knows of.
    credited: u64,
    attached: bool,
    /// The consumer's latest wait for a message.
    ticket: Option<Ticket>,
    /// A cycle on purpose: the queue must outlive the consumer's last delivery.
    _queue: Arc<Shared<T>>,
}

impl<T> Default for Seats<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            taken: 0,
            all_watched: false,
        }
    }
}

impl<T> Seats<T> {
    pub(super) fn remove(&mut self, consumer: ConsumerId) -> Option<Entry<T>> {
        self.entries[consumer.0].take().inspect(|_| self.taken -= 1)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.taken == 0
    }
}

impl<T> Core<T> {
    pub(super) fn attach(
        &mut self,
        queue: &Arc<Shared<T>>,
        config: ConsumerConfig,
    ) -> Result<Arc<Seat<T>>, ConfigError> {
        config.check(self.state.config())?;
        let pre_acked = config.ack_mode == AckMode::Auto;
        let (consumer, tracking) = self.state.attach(config);
        let seat = Arc::new(Seat::new(queue, &self.state, consumer, tracking, pre_acked));
        let entries = &mut self.seats.entries;
        entries.resize_with(entries.len().max(consumer.0 + 1), || None);
        entries[consumer.0] = Some(Entry {
            seat: seat.clone(),
            credited: 0,
            attached: true,
            ticket: None,
            _queue: queue.clone(),
        });
        self.seats.taken += 1;
        self.seats.all_watched = false;
        Ok(seat)
    }

    /// Nobody will look at the seat again unasked, so it is watched until its last ack.
    pub(super) fn detach(&mut self, consumer: ConsumerId, now: &Now) {
        self.watch(consumer);
        if let Some(entry) = &mut self.seats.entries[consumer.0] {
            entry.attached = false;
        }
        self.state.detach(consumer, now);
    }

    /// Credits the state with the acks that `read` finds in the seat.
    #[inline]
    fn credit(&mut self, consumer: ConsumerId, read: impl FnOnce(&Seat<T>) -> u64) {
        let Some(entry) = &mut self.seats.entries[consumer.0] else {
            return;
        };
        let acks = read(&entry.seat);
        let new = acks - std::mem::replace(&mut entry.credited, acks);
        if new > 0 {
            self.state.credit_acks(consumer, new as usize);
        }
    }

    #[inline]
    pub(super) fn count_acks(&mut self, consumer: ConsumerId) {
        self.credit(consumer, Seat::acks);
    }

    pub(super) fn count_all_acks(&mut self) {
        if !self.seats.all_watched {
            (0..self.seats.entries.len()).for_each(|id| self.count_acks(ConsumerId(id)));
        }
    }

    fn watch(&mut self, consumer: ConsumerId) {
        self.credit(consumer, Seat::watch);
    }

    /// Whether nothing but acks stands between someone and the end that they wait for.
    #[inline]
    fn awaits_the_last_ack(&self) -> bool {
        (self.state.is_closed() || self.waiters.has(List::IDLE))
            && (self.state.waiting() == 0 || self.state.is_stopped())
    }

    #[inline]
    pub(super) fn watch_for_the_last_ack(&mut self) {
        if self.awaits_the_last_ack() && !self.seats.all_watched {
            (0..self.seats.entries.len()).for_each(|id| self.watch(ConsumerId(id)));
            self.seats.all_watched = true;
        }
    }

    /// An ack found the seat watched. By now, the id may even be another consumer's.
    pub(super) fn answer_watch(&mut self, consumer: ConsumerId) {
        let attached = self.seats.entries[consumer.0]
            .as_ref()
            .is_some_and(|e| e.attached);
        if !attached || self.awaits_the_last_ack() {
            return self.count_acks(consumer);
        }
        self.seats.all_watched = false;
        self.credit(consumer, Seat::unwatch);
        // The consumer may have counted this ack itself and be asleep on the next one. It has to
        // look again, and so watch again.
        if self.state.room(consumer) == 0 {
            self.rouse(consumer);
        }
    }

    pub(super) fn sleep_in_seat(
        &mut self,
        consumer: ConsumerId,
        obstacle: Obstacle,
        ticket: Ticket,
    ) {
        if let Some(entry) = &mut self.seats.entries[consumer.0] {
            entry.ticket = Some(ticket);
        }
        self.state.fall_asleep(consumer, obstacle);
        if obstacle == Obstacle::NoRoom {
            self.watch(consumer);
        }
    }

    pub(super) fn rouse(&mut self, consumer: ConsumerId) {
        let entry = self.seats.entries[consumer.0].as_mut();
        if let Some(ticket) = entry.and_then(|entry| entry.ticket.take()) {
            self.waiters.wake(ticket);
        }
    }
}
