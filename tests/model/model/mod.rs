//! The queue's rules, written to be read rather than to be fast: one flat list of messages, and a
//! scan for every question. Only what depends on history is kept, such as whose turn it is.

mod lifecycle;
mod limits;
mod message;
mod operate;
mod order;
mod receive;
mod room;
mod send;
mod settle;
mod view;

use std::collections::BTreeMap;
use std::time::Duration;

use overtake::{DeadReason, Outcome, Stats};

pub use lifecycle::Estate;
pub use message::Scope;
pub use receive::{Lease, Received};
pub use send::{Parcel, Refusal};
pub use view::{Dead, Flying, Info, Labels, Listed};

use crate::scenario::{ConsumerSettings, Graveyard, Settings};
use message::{Flight, Message, Place};

pub type Id = u64;
/// No two sends have the same one, so it also names a send's ticket.
pub type Payload = u32;
/// Names a consumer, a delivery or a pull. A later one has a greater number.
pub type Serial = u64;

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
    senders: Vec<room::Sender>,
    /// The rings of all the lanes in one list. Within a lane, the first is served next.
    turns: Vec<order::Turn>,
    /// What each lane has earned under the weighted order.
    credit: [i64; 10],
    controls: limits::Controls,
    /// Deliveries that were acked by other means than their own `ack`.
    covered: Vec<Serial>,
    last_id: Id,
    /// Can be less than `last_id`, because a sender may give up the ids it was granted.
    last_sent: Id,
    last_serial: Serial,
    durable: bool,
    closed: bool,
    /// What `shutdown` has taken out or left on disk, once it has been called.
    estate: Option<Estate>,
    ages_in_doubt: Vec<Id>,
    /// Only its totals and events are kept here; the gauges are counted on request.
    totals: Stats,
    outcomes: BTreeMap<Payload, Outcome>,
    /// What the dead-letter callback must have been given.
    pub called_back: Vec<Dead>,
}

impl Model {
    /// Ends an operation: hands out the room and the messages that it has made available.
    fn complete(&mut self) {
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

    fn any(&self, wanted: impl Fn(&Message) -> bool) -> bool {
        self.messages.iter().any(wanted)
    }

    fn count(&self, wanted: impl Fn(&Message) -> bool) -> usize {
        self.all(wanted).count()
    }

    fn ids(&self, wanted: impl Fn(&Message) -> bool) -> Vec<Id> {
        self.all(wanted).map(|message| message.id).collect()
    }

    fn find(&self, wanted: impl Fn(&Message) -> bool) -> Option<Id> {
        self.all(wanted).next().map(|message| message.id)
    }

    fn position(&self, id: Id) -> usize {
        let position = self.messages.iter().position(|message| message.id == id);
        position.expect("the model has this message")
    }

    fn get(&mut self, id: Id) -> &mut Message {
        let position = self.position(id);
        &mut self.messages[position]
    }

    /// The message must then be [`put`](Self::put) somewhere, or its life must [`end`](Self::end).
    fn take(&mut self, id: Id) -> Message {
        let mut message = self.messages.remove(self.position(id));
        message.standing = None;
        self.end_idle_turns();
        message
    }

    fn put(&mut self, message: Message, place: Place) {
        let group = message.group;
        self.messages.push(Message { place, ..message });
        self.line_up(group);
    }

    fn end(&mut self, mut message: Message, outcome: Outcome) {
        self.resolve(&mut message, outcome);
        *match outcome {
            Outcome::Acked => &mut self.totals.acked,
            Outcome::Replaced => &mut self.totals.replaced,
            Outcome::Withdrawn => &mut self.totals.withdrawn,
            _ => unreachable!("a message does not leave the queue as {outcome:?}"),
        } += 1;
        self.line_up(message.group);
    }

    fn resolve(&mut self, message: &mut Message, outcome: Outcome) {
        if std::mem::take(&mut message.tracked) {
            self.announce(message.payload, outcome);
        }
    }

    fn announce(&mut self, ticket: Payload, outcome: Outcome) {
        let earlier = self.outcomes.insert(ticket, outcome);
        assert_eq!(earlier, None, "ticket {ticket} gets a second outcome");
    }

    /// Lets a message wait, afresh.
    fn enqueue(&mut self, mut message: Message) {
        message.ready_since = None;
        if message.expires <= self.now {
            self.kill(message, DeadReason::Expired);
        } else if message.due > self.now {
            self.put(message, Place::Delayed);
        } else {
            self.put(message, Place::Queued);
        }
    }

    fn kill(&mut self, mut message: Message, reason: DeadReason) {
        *match reason {
            DeadReason::TooManyRedeliveries => &mut self.totals.exhausted,
            DeadReason::Rejected => &mut self.totals.rejected,
            DeadReason::Expired => &mut self.totals.expired,
            DeadReason::Evicted => &mut self.totals.evicted,
            _ => unreachable!("the model never gives the reason {reason:?}"),
        } += 1;
        self.resolve(&mut message, Outcome::Dead(reason));
        self.bury(message, reason);
    }

    fn bury(&mut self, mut message: Message, reason: DeadReason) {
        message.delivery = None;
        self.put(message, Place::Dead(reason));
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
}
