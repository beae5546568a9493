//! Getting out: the three orders, eager buffers, and the reasons for getting nothing.

use std::task::Poll;

use overtake::{AckMode, Dispatch, Order, Priority, RecvError};

use super::{Id, Message, Model, Payload, Place, Serial};
use crate::scenario::{ConsumerSettings, NEVER};

/// The model's side of a `Delivery`.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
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
}

impl Model {
    pub fn attach(&mut self, settings: ConsumerSettings) -> Option<Serial> {
        let times_out = self.settings.ack_timeout.is_some_and(|t| t != NEVER);
        let is_limited = times_out || self.settings.max_in_flight.is_some();
        if settings.ack_mode == AckMode::Cumulative && is_limited {
            return None;
        }
        let consumer = self.next_serial();
        self.consumers.push((consumer, settings));
        self.complete();
        Some(consumer)
    }

    pub fn detach(&mut self, consumer: Serial) {
        self.consumers.retain(|&(other, _)| other != consumer);
        for id in self.buffer(consumer) {
            self.get(id).place = Place::Queued;
            self.note_pulls();
        }
        self.recover(consumer);
    }

    pub fn try_recv(&mut self, consumer: Serial, max: usize) -> Result<Vec<Ticket>, RecvError> {
        if self.is_finished() {
            return Err(RecvError::Closed);
        }
        let limit = max.min(self.room(consumer)).min(self.allowance());
        let tickets: Vec<_> = (0..limit).map_while(|_| self.deliver(consumer)).collect();
        if self.attached(consumer).ack_mode == AckMode::Auto {
            self.cover(consumer, Serial::MAX);
        }
        self.complete();
        if !tickets.is_empty() || max == 0 {
            Ok(tickets)
        } else if self.room(consumer) == 0 || self.holds_up_a_group(consumer) {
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
    ) -> Poll<Result<Vec<Ticket>, RecvError>> {
        let live = self.count(|m| Self::is_with(m, consumer) && !m.is_dropped());
        match self.try_recv(consumer, max) {
            Err(RecvError::Empty) => Poll::Pending,
            Err(RecvError::PrefetchFull) if live > 0 => Poll::Pending,
            result => Poll::Ready(result),
        }
    }

    /// What a waiting receive ought to have been woken for, if anything.
    pub fn overdue(&self, consumer: Serial, max: usize) -> Poll<Result<Vec<Ticket>, RecvError>> {
        let is_kept_out = self.allowance() == 0 && self.room(consumer) > 0;
        match self.clone().poll_recv(consumer, max) {
            // News that its own group holds it up may wait until deliveries go on.
            Poll::Ready(Err(RecvError::PrefetchFull)) if is_kept_out => Poll::Pending,
            poll => poll,
        }
    }

    pub(super) fn dispatch(&mut self) {
        while let Some(turn) = self.consumers.iter().position(|&(c, _)| self.can_buffer(c)) {
            let (consumer, settings) = self.consumers.remove(turn);
            self.consumers.push((consumer, settings));
            let id = self.choose(consumer).expect("it has a candidate");
            let message = self.take(id);
            self.put(message, Place::Buffered { consumer });
        }
    }

    pub(super) fn is_with(message: &Message, consumer: Serial) -> bool {
        message.is_in_flight() && message.holder() == Some(consumer)
    }

    pub(super) fn consumer(&self, consumer: Serial) -> Option<ConsumerSettings> {
        self.consumers
            .iter()
            .find(|&&(other, _)| other == consumer)
            .map(|&(_, found)| found)
    }

    fn attached(&self, consumer: Serial) -> ConsumerSettings {
        self.consumer(consumer).expect("the consumer is attached")
    }

    fn is_finished(&self) -> bool {
        let is_open = |m: &Message| m.is_waiting() || (m.is_in_flight() && !m.is_dropped());
        self.shut_down || (self.closed && self.count(is_open) == 0)
    }

    fn room(&self, consumer: Serial) -> usize {
        self.attached(consumer).prefetch - self.count(|m| Self::is_with(m, consumer))
    }

    fn buffer(&self, consumer: Serial) -> Vec<Id> {
        self.ids(|message| message.place == Place::Buffered { consumer })
    }

    fn can_buffer(&self, consumer: Serial) -> bool {
        !self.shut_down
            && self.attached(consumer).dispatch == Dispatch::Eager
            && self.buffer(consumer).len() < self.room(consumer)
            && !self.candidates(consumer).is_empty()
    }

    fn holds_up_a_group(&self, consumer: Serial) -> bool {
        let has_other_work = match self.attached(consumer).dispatch {
            Dispatch::Eager => !self.buffer(consumer).is_empty(),
            _ => !self.candidates(consumer).is_empty(),
        };
        let mut dropped = self.all(|m| Self::is_with(m, consumer) && m.is_dropped());
        !has_other_work && dropped.any(|dropped| self.group_of(dropped).any(Message::is_waiting))
    }

    /// How many deliveries a pause, `max_in_flight` and the rate limit leave room for.
    fn allowance(&self) -> usize {
        let by_pause = self.paused.then_some(0);
        let by_flight = self
            .settings
            .max_in_flight
            .map(|max| max - self.count(Message::is_in_flight));
        let by_rate = self.settings.rate_limit.map(|(limit, span)| {
            let recent = self
                .delivery_times
                .iter()
                .filter(|&&time| self.now - time < span);
            limit as usize - recent.count()
        });
        [by_pause, by_flight, by_rate]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(usize::MAX)
    }

    fn deliver(&mut self, consumer: Serial) -> Option<Ticket> {
        let ConsumerSettings {
            dispatch, ack_mode, ..
        } = self.attached(consumer);
        let id = match dispatch {
            Dispatch::Eager => *self.buffer(consumer).first()?,
            _ => self.choose(consumer)?,
        };
        let serial = self.next_serial();
        let mut message = self.take(id);
        message.delivery = Some(serial);
        message.last_count = message.failures;
        let shows = Received {
            id,
            payload: message.payload,
            priority: message.priority,
            redelivery_count: message.failures,
            is_redelivered: message.failures > 0,
            is_last_attempt: message.failures >= self.settings.max_redeliveries,
        };
        let deadline = self.after(self.settings.ack_timeout.unwrap_or(NEVER));
        self.put(
            message,
            Place::InFlight {
                consumer,
                deadline,
                dropped: false,
            },
        );
        self.delivery_times.push(self.now);
        // A durable queue acks only once the whole batch is on record.
        if ack_mode == AckMode::Auto && !self.durable {
            self.cover(consumer, serial);
        }
        Some(Ticket {
            serial,
            consumer,
            ack_mode,
            shows,
        })
    }

    /// The lane and id of each ready message that this consumer may have.
    fn candidates(&self, consumer: Serial) -> Vec<(Priority, Id)> {
        let min_priority = self.attached(consumer).min_priority;
        self.all(|message| self.is_ready(message))
            .map(|message| (self.lane(message), message.id))
            .filter(|&(lane, _)| lane >= min_priority)
            .collect()
    }

    fn choose(&mut self, consumer: Serial) -> Option<Id> {
        self.note_pulls();
        let candidates = self.candidates(consumer);
        let mut busy = Priority::ALL.to_vec();
        busy.retain(|&lane| candidates.iter().any(|&(other, _)| other == lane));
        let served = match self.settings.order {
            Order::Fifo => None,
            Order::Weighted(weights) => self.take_weighted_turn(&weights, &busy),
            _ => busy.into_iter().max(),
        };
        let eligible = candidates
            .iter()
            .filter(|&&(lane, _)| served.is_none_or(|s| s == lane));
        eligible.map(|&(_, id)| id).min_by_key(|&id| {
            let pull = self.pulls.iter().position(|&(other, ..)| other == id);
            let pull = pull.filter(|_| served.is_some());
            (pull.map_or(id, |pull| self.pulls[pull].2), pull)
        })
    }

    /// Each busy lane gains its weight; the richest is served and pays for them all.
    fn take_weighted_turn(&mut self, weights: &[u32; 10], busy: &[Priority]) -> Option<Priority> {
        let index = |lane: Priority| usize::from(lane.get());
        let weight = |&lane: &Priority| i64::from(weights[index(lane)]);
        let round: i64 = busy.iter().map(weight).sum();
        for lane in busy {
            let credit = &mut self.credit[index(*lane)];
            *credit = (*credit).clamp(-2 * round, 2 * round) + weight(lane);
        }
        let richest = *busy
            .iter()
            .max_by_key(|&&lane| (self.credit[index(lane)], lane))?;
        self.credit[index(richest)] -= round;
        Some(richest)
    }
}
