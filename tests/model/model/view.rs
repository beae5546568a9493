//! What can be seen of the queue without changing it.

use std::cmp::Reverse;
use std::time::Duration;

use overtake::{DeadReason, Order, Outcome, Priority, Stats, Status};

use super::{Id, Message, Model, Payload, Place};
use crate::scenario::{NEVER, Name};

/// A waiting message, as `browse` shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub id: Id,
    pub payload: Payload,
    pub priority: Priority,
    pub redelivery_count: u32,
    pub info: Info,
}

/// A message in flight, as `browse` shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Flying {
    pub id: Id,
    pub priority: Priority,
    pub info: Info,
    pub age: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dead {
    pub id: Id,
    pub payload: Payload,
    pub priority: Priority,
    pub redelivery_count: u32,
    pub reason: DeadReason,
    pub error: Option<String>,
    pub labels: Labels,
}

/// All that a `MessageInfo` tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Info {
    pub labels: Labels,
    pub delay_left: Duration,
    pub ttl_left: Option<Duration>,
    pub waited: Option<Duration>,
}

/// The part of it that time does not change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Labels {
    pub tenant: Option<Name>,
    pub group: Option<Name>,
    pub key: Option<Name>,
    pub rank: i64,
}

impl Message {
    fn labels(&self) -> Labels {
        Labels {
            tenant: self.tenant,
            group: self.group,
            key: self.key,
            rank: self.rank,
        }
    }

    fn status(&self) -> Status {
        match self.place {
            Place::Delayed => Status::Delayed,
            Place::Queued if !self.is_ready() => Status::Held,
            Place::Queued | Place::Buffered { .. } => Status::Ready,
            Place::InFlight(_) => Status::InFlight,
            Place::Dead(_) => Status::Dead,
        }
    }
}

impl Model {
    pub fn last_id(&self) -> Id {
        self.last_id
    }

    /// The messages that are waiting, in flight or dead.
    pub fn ids_present(&self) -> impl Iterator<Item = Id> {
        self.messages.iter().map(|message| message.id)
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn outcome(&self, ticket: Payload) -> Option<Outcome> {
        self.outcomes.get(&ticket).copied()
    }

    pub fn status(&self, id: Id) -> Status {
        let found = self.all(|message| message.id == id).next();
        match found.map_or(Status::Gone, Message::status) {
            Status::InFlight | Status::Gone if !self.is_observed() && id <= self.last_id => {
                Status::InFlightOrGone
            }
            status => status,
        }
    }

    pub fn waiting(&self) -> Vec<Listed> {
        let by_lane = self.settings.order != Order::Fifo;
        let mut waiting: Vec<_> = self.all(Message::is_waiting).collect();
        waiting.sort_by_key(|m| (Reverse(by_lane.then(|| m.lane())), m.id));
        let listed = |message: &Message| Listed {
            id: message.id,
            payload: message.payload,
            priority: message.priority,
            redelivery_count: message.failures,
            info: self.info(message),
        };
        waiting.into_iter().map(listed).collect()
    }

    pub fn in_flight(&self) -> Vec<Flying> {
        let flying = |message: &Message| {
            let flight = message.flight().filter(|_| self.is_observed())?;
            Some(Flying {
                id: message.id,
                priority: message.priority,
                info: self.info(message),
                age: self.now - flight.since,
            })
        };
        self.messages.iter().filter_map(flying).collect()
    }

    pub fn dead_letters(&self) -> Vec<Dead> {
        let dead = |message: &Message| {
            let Place::Dead(reason) = message.place else {
                return None;
            };
            Some(Dead {
                id: message.id,
                payload: message.payload,
                priority: message.priority,
                redelivery_count: message.last_count,
                reason,
                error: message.error.clone(),
                labels: message.labels(),
            })
        };
        self.messages.iter().filter_map(dead).collect()
    }

    pub fn stats(&self, waiting_receivers: usize) -> Stats {
        let mut stats = self.totals.clone();
        for message in self.all(Message::is_waiting) {
            let index = usize::from(message.priority.get());
            stats.waiting += 1;
            stats.depth[index] += 1;
            stats.oldest_ready[index] = stats.oldest_ready[index].max(self.info(message).waited);
            *match message.status() {
                _ if message.is_buffered() => &mut stats.buffered,
                Status::Delayed => &mut stats.delayed,
                Status::Ready => &mut stats.ready,
                _ => &mut stats.held,
            } += 1;
        }
        stats.in_flight = self.count(Message::is_in_flight);
        stats.longest_in_flight = self.in_flight().iter().map(|it| it.age).max();
        stats.dead_letters = self.count(Message::is_dead);
        stats.consumers = self.consumers.len();
        stats.blocked_senders = self.senders.len();
        stats.waiting_receivers = waiting_receivers;
        stats
    }

    /// How many of a tenant's messages are waiting, and how many are in flight.
    pub fn tenant_stats(&self, name: Name) -> (usize, usize) {
        let count = |wanted: fn(&Message) -> bool| {
            self.count(|message| message.tenant == Some(name) && wanted(message))
        };
        (count(Message::is_waiting), count(Message::is_in_flight))
    }

    pub(super) fn info(&self, message: &Message) -> Info {
        let left = |end: Duration| match end {
            NEVER => NEVER,
            _ => end.saturating_sub(self.now),
        };
        let wait_ended = message.flight().map_or(self.now, |flight| flight.since);
        let since = message.ready_since.filter(|_| self.is_observed());
        Info {
            labels: message.labels(),
            delay_left: left(message.due),
            ttl_left: Some(left(message.expires)).filter(|&left| left != NEVER),
            waited: since.map(|since| wait_ended - since),
        }
    }

    fn is_observed(&self) -> bool {
        self.settings.observed || self.durable
    }
}
