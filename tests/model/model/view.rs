//! What can be seen of the queue without changing it.

use std::cmp::Reverse;

use overtake::{DeadReason, Order, Priority, Stats};

use super::{Id, Message, Model, Payload, Place};

/// A waiting message, as `browse` and `shutdown` show it.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub id: Id,
    pub payload: Payload,
    pub priority: Priority,
    pub redelivery_count: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dead {
    pub id: Id,
    pub payload: Payload,
    pub priority: Priority,
    pub redelivery_count: u32,
    pub reason: DeadReason,
    pub error: Option<String>,
}

impl Model {
    pub fn last_id(&self) -> Id {
        self.last_id
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn waiting(&self) -> Vec<Listed> {
        let by_lane = self.settings.order != Order::Fifo;
        let mut waiting: Vec<_> = self.all(Message::is_waiting).collect();
        waiting.sort_by_key(|m| (Reverse(by_lane.then(|| self.lane(m))), m.id));
        let listed = |&Message {
                          id,
                          payload,
                          priority,
                          failures,
                          ..
                      }| Listed {
            id,
            payload,
            priority,
            redelivery_count: failures,
        };
        waiting.into_iter().map(listed).collect()
    }

    pub fn dead_letters(&self) -> Vec<Dead> {
        let dead = |message: &Message| {
            let Message {
                id,
                payload,
                priority,
                last_count,
                place,
                ..
            } = *message;
            let Place::Dead(reason) = place else {
                return None;
            };
            let error = message.error.clone();
            Some(Dead {
                id,
                payload,
                priority,
                redelivery_count: last_count,
                reason,
                error,
            })
        };
        self.messages.iter().filter_map(dead).collect()
    }

    pub fn stats(&self, waiting_receivers: usize) -> Stats {
        let mut stats = self.totals.clone();
        for message in self.all(Message::is_waiting) {
            stats.waiting += 1;
            stats.depth[usize::from(message.priority.get())] += 1;
            *match message.place {
                Place::Buffered { .. } => &mut stats.buffered,
                _ if message.due > self.now => &mut stats.delayed,
                _ if self.is_ready(message) => &mut stats.ready,
                _ => &mut stats.held,
            } += 1;
        }
        stats.in_flight = self.count(Message::is_in_flight);
        stats.dead_letters = self.count(Message::is_dead);
        stats.consumers = self.consumers.len();
        stats.blocked_senders = self.senders.len();
        stats.waiting_receivers = waiting_receivers;
        stats
    }
}
