//! Getting out: consumers, eager buffers, and the reasons for getting nothing.

use std::task::Poll;

use overtake::{AckMode, Dispatch, Priority, RecvError};

use super::{Flight, Id, Info, Message, Model, Payload, Place, Scope, Serial};
use crate::scenario::{ConsumerSettings, NEVER};

/// The model's side of a `Delivery`.
#[derive(Clone, Copy, Debug)]
pub struct Lease {
    pub(super) serial: Serial,
    pub(super) consumer: Serial,
    pub(super) ack_mode: AckMode,
    pub shows: Received,
}

/// All that a `Delivery` tells about itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Received {
    pub id: Id,
    pub payload: Payload,
    pub priority: Priority,
    pub redelivery_count: u32,
    pub is_redelivered: bool,
    pub is_last_attempt: bool,
    pub info: Info,
}

impl Model {
    pub fn attach(&mut self, settings: ConsumerSettings) -> Option<Serial> {
        let times_out = self.settings.ack_timeout.is_some_and(|t| t != NEVER);
        if settings.ack_mode == AckMode::Cumulative && (times_out || self.has_any_max_in_flight()) {
            return None;
        }
        let consumer = self.next_serial();
        self.consumers.push((consumer, settings));
        self.complete();
        Some(consumer)
    }

    pub fn detach(&mut self, consumer: Serial) {
        self.consumers.retain(|&(other, _)| other != consumer);
        if self.settings.closes_with_last_consumer && self.consumers.is_empty() {
            self.close();
        }
        self.unbuffer(&self.buffer(consumer));
        self.recover(consumer);
    }

    pub fn try_recv(&mut self, consumer: Serial, max: usize) -> Result<Vec<Lease>, RecvError> {
        if self.is_finished() {
            return Err(RecvError::Closed);
        }
        let room = self.room(consumer);
        let limit = max.min(room).min(self.allowance(Scope::Queue));
        let leases: Vec<_> = (0..limit).map_while(|_| self.deliver(consumer)).collect();
        self.complete();
        // A durable queue acks only once it has read all the payloads.
        if self.durable && self.attached(consumer).ack_mode == AckMode::Auto {
            self.cover(consumer, Serial::MAX);
            self.complete();
        }
        if !leases.is_empty() || max == 0 {
            Ok(leases)
        } else if room == 0 || self.holds_itself_up(consumer) {
            Err(RecvError::PrefetchFull)
        } else {
            Err(RecvError::Empty)
        }
    }

    /// One poll of a receive that waits wherever waiting can help.
    pub fn poll_recv(
        &mut self,
        consumer: Serial,
        max: usize,
    ) -> Poll<Result<Vec<Lease>, RecvError>> {
        let has_live_delivery = self.any(|m| m.is_with(consumer) && !m.is_dropped());
        match self.try_recv(consumer, max) {
            Err(RecvError::Empty) => Poll::Pending,
            Err(RecvError::PrefetchFull) if has_live_delivery => Poll::Pending,
            result => Poll::Ready(result),
        }
    }

    /// What a waiting receive ought to have been woken for, if anything.
    pub fn overdue(&self, consumer: Serial, max: usize) -> Poll<Result<Vec<Lease>, RecvError>> {
        let is_kept_out = self.allowance(Scope::Queue) == 0 && self.room(consumer) > 0;
        match self.clone().poll_recv(consumer, max) {
            // News that it holds itself up may wait until deliveries go on.
            Poll::Ready(Err(RecvError::PrefetchFull)) if is_kept_out => Poll::Pending,
            poll => poll,
        }
    }

    pub(super) fn dispatch(&mut self) {
        while let Some(turn) = self.consumers.iter().position(|&(c, _)| self.can_buffer(c)) {
            let (consumer, settings) = self.consumers.remove(turn);
            self.consumers.push((consumer, settings));
            let id = self.choose(&self.candidates(consumer));
            let message = self.take(id.expect("it has a candidate"));
            self.put(message, Place::Buffered { consumer });
        }
    }

    /// Puts buffered messages back in their lanes. Their ages go on.
    pub(super) fn unbuffer(&mut self, ids: &[Id]) {
        for &id in ids {
            let message = self.take(id);
            self.put(message, Place::Queued);
        }
    }

    pub(super) fn consumer(&self, consumer: Serial) -> Option<ConsumerSettings> {
        let found = self.consumers.iter().find(|&&(other, _)| other == consumer);
        found.map(|&(_, settings)| settings)
    }

    fn attached(&self, consumer: Serial) -> ConsumerSettings {
        self.consumer(consumer).expect("the consumer is attached")
    }

    fn is_eager(&self, consumer: Serial) -> bool {
        self.attached(consumer).dispatch == Dispatch::Eager
    }

    fn is_finished(&self) -> bool {
        let is_open = |m: &Message| m.is_waiting() || (m.is_in_flight() && !m.is_dropped());
        self.is_shut_down() || (self.closed && !self.any(is_open))
    }

    fn room(&self, consumer: Serial) -> usize {
        self.attached(consumer).prefetch - self.count(|m| m.is_with(consumer))
    }

    fn buffer(&self, consumer: Serial) -> Vec<Id> {
        self.ids(|message| message.place == Place::Buffered { consumer })
    }

    fn can_buffer(&self, consumer: Serial) -> bool {
        !self.is_shut_down()
            && self.is_eager(consumer)
            && self.buffer(consumer).len() < self.room(consumer)
            && !self.candidates(consumer).is_empty()
    }

    /// The ready messages that this consumer may take, or move to its buffer.
    fn candidates(&self, consumer: Serial) -> Vec<Id> {
        self.ids(|m| {
            self.is_on_offer(m, consumer)
                && (self.is_eager(consumer) || self.reserves_allow(m.lane()))
        })
    }

    /// Whether only the queue's own limits could keep it from the consumer.
    fn is_on_offer(&self, message: &Message, consumer: Serial) -> bool {
        message.is_ready()
            && message.lane() >= self.attached(consumer).min_priority
            && self.tenant_has_place_for(message)
    }

    /// Whether all it could wait for stands behind deliveries that it has dropped.
    fn holds_itself_up(&self, consumer: Serial) -> bool {
        let has_other_work = if self.is_eager(consumer) {
            !self.buffer(consumer).is_empty()
        } else {
            self.any(|m| self.is_on_offer(m, consumer))
        };
        let has_follower = |dropped: &Message| {
            let follows = |m: &Message| m.shares_group_with(dropped) || m.shares_key_with(dropped);
            self.any(|m| m.is_waiting() && follows(m))
        };
        !has_other_work && self.any(|m| m.is_with(consumer) && m.is_dropped() && has_follower(m))
    }

    fn next_for(&mut self, consumer: Serial) -> Option<Id> {
        if !self.is_eager(consumer) {
            return self.choose(&self.candidates(consumer));
        }
        let first = *self.buffer(consumer).first()?;
        let priority = self.get(first).priority;
        self.reserves_allow(priority).then_some(first)
    }

    fn deliver(&mut self, consumer: Serial) -> Option<Lease> {
        let id = self.next_for(consumer)?;
        let lane = self.get(id).lane();
        let serial = self.next_serial();
        let mut message = self.take(id);
        self.count_delivery(message.tenant, lane);
        message.delivery = Some(serial);
        message.last_count = message.failures;
        let shows = Received {
            id,
            payload: message.payload,
            priority: message.priority,
            redelivery_count: message.failures,
            is_redelivered: message.failures > 0,
            is_last_attempt: message.failures >= self.settings.max_redeliveries,
            info: self.info(&message),
        };
        let flight = Flight {
            consumer,
            since: self.now,
            deadline: self.after(self.settings.ack_timeout.unwrap_or(NEVER)),
            dropped: false,
        };
        self.put(message, Place::InFlight(flight));
        let ack_mode = self.attached(consumer).ack_mode;
        if ack_mode == AckMode::Auto && !self.durable {
            self.cover(consumer, serial);
        }
        Some(Lease {
            serial,
            consumer,
            ack_mode,
            shows,
        })
    }
}
