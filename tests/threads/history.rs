//! A record of what threads did to a queue, and a check of "urgent first" against it.
//!
//! A call takes effect at some unknown moment between its start and its return. So the
//! check blames a receive only if a better message was ready for the whole of the call.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use overtake::{MessageId, Priority};

/// Orders the starts and returns of calls over all threads.
#[derive(Default)]
pub struct Ticks(AtomicU64);

impl Ticks {
    /// Runs `call`, and tells between which ticks it ran.
    pub fn time<R>(&self, call: impl FnOnce() -> R) -> (R, Range<u64>) {
        let start = self.0.fetch_add(1, SeqCst);
        let result = call();
        (result, start..self.0.fetch_add(1, SeqCst))
    }
}

/// A message, ordered so that the greater one should be received first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Message(Priority, Reverse<MessageId>);

impl Message {
    pub fn new(priority: Priority, id: MessageId) -> Self {
        Self(priority, Reverse(id))
    }
}

#[derive(Clone, Debug)]
pub enum Call {
    /// A send or a release, which made the message ready.
    Offer(Message),
    /// A receive. `None`, for `Empty`, is worse than any message.
    Receive(Option<Message>),
}

pub type Event = (Call, Range<u64>);

#[derive(Debug, PartialEq)]
pub struct Violation {
    pub received: Option<Message>,
    pub passed_over: Message,
}

/// The first receive that passed over a better message.
pub fn find_violation(mut history: Vec<Event>) -> Option<Violation> {
    history.sort_by_key(|(_, ticks)| ticks.end);
    let stays = stays(&history);
    history.iter().find_map(|(call, ticks)| {
        let &Call::Receive(received) = call else {
            return None;
        };
        let ready_throughout = |stay: &Range<u64>| stay.start < ticks.start && ticks.end < stay.end;
        let &(passed_over, _) = stays
            .iter()
            .find(|(message, stay)| ready_throughout(stay) && Some(*message) > received)?;
        Some(Violation {
            received,
            passed_over,
        })
    })
}

/// The spans in which a message was surely ready: from the return of its nth offer to
/// the start of its nth receive.
fn stays(history: &[Event]) -> Vec<(Message, Range<u64>)> {
    let mut offers = HashMap::<Message, Vec<&Range<u64>>>::new();
    let mut receives = HashMap::<Message, Vec<u64>>::new();
    for (call, ticks) in history {
        match *call {
            Call::Offer(message) => offers.entry(message).or_default().push(ticks),
            Call::Receive(Some(message)) => receives.entry(message).or_default().push(ticks.start),
            Call::Receive(None) => {}
        }
    }

    let mut stays = Vec::new();
    for (message, mut offers) in offers {
        // A release starts after the offer before it has started, but may return first.
        offers.sort_by_key(|ticks| ticks.start);
        let mut receives = receives.remove(&message).unwrap_or_default().into_iter();
        for offer in offers {
            stays.push((message, offer.end..receives.next().unwrap_or(u64::MAX)));
        }
    }
    stays
}
