//! The queue's rules, written to be read rather than to be fast: one flat list of messages, and a
//! scan for every question. Nothing is cached, so nothing can be out of date.

mod lifecycle;
mod operate;
mod receive;
mod send;
mod settle;
mod view;

use std::time::Duration;

use overtake::{DeadReason, Priority, Stats};

pub use lifecycle::Estate;
pub use receive::{Received, Ticket};
pub use send::{Parcel, Refusal};
pub use view::{Dead, Listed};

use crate::scenario::{ConsumerSettings, Graveyard, Settings};

pub type Id = u64;
pub type Payload = u32;
/// Names a consumer or a delivery. A later one has a greater number.
pub type Serial = u64;

#[derive(Clone, Debug)]
struct Message {
    id: Id,
    payload: Payload,
    priority: Priority,
    group: Option<char>,
    dedup_key: Option<char>,
    due: Duration,
    expires: Duration,
    failures: u32,
    /// The redelivery count that its last delivery showed.
    last_count: u32,
    error: Option<String>,
    /// The delivery whose ack would count: the one in flight, or the one that timed out.
    delivery: Option<Serial>,
    place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    /// Ready, delayed or held, as the time and its group have it.
    Queued,
    Buffered {
        consumer: Serial,
    },
    InFlight {
        consumer: Serial,
        deadline: Duration,
        dropped: bool,
    },
    Dead(DeadReason),
}

impl Message {
    fn is_waiting(&self) -> bool {
        matches!(self.place, Place::Queued | Place::Buffered { .. })
    }

    fn is_in_flight(&self) -> bool {
        matches!(self.place, Place::InFlight { .. })
    }

    fn is_dead(&self) -> bool {
        matches!(self.place, Place::Dead(_))
    }

    /// In flight, although its `Delivery` value is gone.
    fn is_dropped(&self) -> bool {
        matches!(self.place, Place::InFlight { dropped: true, .. })
    }

    fn holder(&self) -> Option<Serial> {
        match self.place {
            Place::Buffered { consumer } | Place::InFlight { consumer, .. } => Some(consumer),
            Place::Queued | Place::Dead(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    settings: Settings,
    now: Duration,
    /// A message that changes place goes to the end, so this is also the order of each buffer, of
    /// the deliveries and of the deaths.
    messages: Vec<Message>,
    /// In the order in which eager dispatch considers them.
    consumers: Vec<(Serial, ConsumerSettings)>,
    /// Senders that wait, in order of arrival.
    senders: Vec<send::Sender>,
    /// What `shutdown` has taken out or left on disk.
    handed_over: Vec<Message>,
    /// Deliveries that were acked by other means than their own `ack`.
    covered: Vec<Serial>,
    delivery_times: Vec<Duration>,
    /// The messages that stand in a lane above their own, in the order in which they came there,
    /// each with that lane and the last id given by then.
    pulls: Vec<(Id, Priority, Id)>,
    credit: [i64; 10],
    last_id: Id,
    /// Can be less than `last_id`, because a sender may give up the ids it was granted.
    last_sent: Id,
    last_serial: Serial,
    durable: bool,
    paused: bool,
    closed: bool,
    shut_down: bool,
    /// Only its totals and events are kept here; the gauges are counted on request.
    totals: Stats,
    /// What the dead-letter callback must have been given.
    pub called_back: Vec<Dead>,
}

impl Model {
    /// Ends an operation: hands out the room and the messages that it has made available.
    fn complete(&mut self) {
        self.note_pulls();
        self.dispatch();
        self.grant_places();
    }

    fn next_serial(&mut self) -> Serial {
        self.last_serial += 1;
        self.last_serial
    }

    fn after(&self, span: Duration) -> Duration {
        self.now.saturating_add(span)
    }

    fn all(&self, wanted: impl Fn(&Message) -> bool) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |message| wanted(message))
    }

    fn count(&self, wanted: impl Fn(&Message) -> bool) -> usize {
        self.all(wanted).count()
    }

    fn ids(&self, wanted: impl Fn(&Message) -> bool) -> Vec<Id> {
        self.all(wanted).map(|message| message.id).collect()
    }

    fn position(&self, id: Id) -> usize {
        let position = self.messages.iter().position(|message| message.id == id);
        position.expect("the model has this message")
    }

    fn get(&mut self, id: Id) -> &mut Message {
        let position = self.position(id);
        &mut self.messages[position]
    }

    fn take(&mut self, id: Id) -> Message {
        self.pulls.retain(|&(other, ..)| other != id);
        self.messages.remove(self.position(id))
    }

    fn put(&mut self, message: Message, place: Place) {
        self.messages.push(Message { place, ..message });
        self.note_pulls();
    }

    fn note_pulls(&mut self) {
        let pulled = self.all(|m| m.group.is_some() && self.lane(m) > m.priority);
        let mut pulled: Vec<_> = pulled.collect();
        // Of all that happens at one instant, the end of a delay comes last.
        pulled.sort_by_key(|m| (m.due == self.now, m.id));
        let pulled: Vec<_> = pulled.iter().map(|m| (m.id, self.lane(m))).collect();
        self.pulls
            .retain(|&(id, lane, _)| pulled.contains(&(id, lane)));
        for (id, lane) in pulled {
            if self.pulls.iter().all(|&(other, ..)| other != id) {
                self.pulls.push((id, lane, self.last_id));
            }
        }
    }

    fn enqueue(&mut self, message: Message) {
        if message.expires <= self.now {
            self.kill(message, DeadReason::Expired);
        } else {
            self.put(message, Place::Queued);
        }
    }

    fn kill(&mut self, message: Message, reason: DeadReason) {
        *match reason {
            DeadReason::TooManyRedeliveries => &mut self.totals.exhausted,
            DeadReason::Rejected => &mut self.totals.rejected,
            DeadReason::Expired => &mut self.totals.expired,
            DeadReason::Evicted => &mut self.totals.evicted,
            _ => unreachable!("the model never gives the reason {reason:?}"),
        } += 1;
        self.bury(message, reason);
    }

    fn bury(&mut self, message: Message, reason: DeadReason) {
        self.put(
            Message {
                delivery: None,
                ..message
            },
            Place::Dead(reason),
        );
        match self.settings.graveyard {
            Graveyard::Limited(limit) if self.count(Message::is_dead) > limit => {
                self.take(self.ids(Message::is_dead)[0]);
                self.totals.dead_letters_dropped += 1;
            }
            Graveyard::Callback => {
                let letters = self.take_dead_letters();
                self.called_back.extend(letters);
            }
            Graveyard::Limited(_) | Graveyard::Unlimited => {}
        }
    }

    /// The members of its group, itself included, that are waiting or in flight.
    fn group_of(&self, message: &Message) -> impl Iterator<Item = &Message> {
        let group = message.group;
        self.all(move |other| group.is_some() && other.group == group && !other.is_dead())
    }

    fn is_ready(&self, message: &Message) -> bool {
        let goes_before = |other: &Message| other.id < message.id || other.holder().is_some();
        message.place == Place::Queued
            && message.due <= self.now
            && !self.group_of(message).any(goes_before)
    }

    /// Its own priority, or for a group's ready message the highest that waits in the group.
    fn lane(&self, message: &Message) -> Priority {
        let waiting = self.group_of(message).filter(|member| member.is_waiting());
        match waiting.map(|member| member.priority).max() {
            Some(highest) if self.is_ready(message) => highest,
            _ => message.priority,
        }
    }
}
