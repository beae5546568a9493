use crate::kept::Kept;
use crate::message::{Envelope, Message, Stamp, Terms};
use crate::time::Now;
use crate::{DeadLetter, MessageId, Priority};

/// All that a queue still held at its [`shutdown`](crate::PriorityQueue::shutdown).
///
/// Give it to [`QueueBuilder::restore`](crate::QueueBuilder::restore) to carry on with the same
/// ids, counts, keys, delays and deadlines. With feature `serde` it can be saved in between.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "these messages are lost unless they are restored, saved or handled"]
#[non_exhaustive]
pub struct Leftovers<T> {
    /// The messages that were waiting, in the order of
    /// [`drain`](crate::PriorityQueue::drain).
    pub waiting: Vec<Leftover<T>>,
    /// The dead letters, oldest death first.
    pub dead: Vec<DeadLetter<T>>,
    /// How many deliveries were still unsettled when the grace ended. Those that return are in
    /// the leftovers of a second `shutdown`.
    pub in_flight: usize,
    /// Above every id that the queue gave out.
    pub(crate) next_id: MessageId,
}

impl<T> Leftovers<T> {
    /// Whether the queue had finished all its work: nothing waiting, dead or in flight.
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.dead.is_empty() && self.in_flight == 0
    }

    /// Adds the leftovers of a later `shutdown` of the same queue, and takes its `in_flight`.
    pub fn append(&mut self, mut later: Self) {
        self.waiting.append(&mut later.waiting);
        self.dead.append(&mut later.dead);
        self.in_flight = later.in_flight;
        self.next_id = self.next_id.max(later.next_id);
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = MessageId> {
        let waiting = self.waiting.iter().map(|message| message.id);
        waiting.chain(self.dead.iter().map(|letter| letter.id))
    }
}

/// Nothing left over, as before a program's first start.
impl<T> Default for Leftovers<T> {
    fn default() -> Self {
        Self {
            waiting: Vec::new(),
            dead: Vec::new(),
            in_flight: 0,
            next_id: MessageId::FIRST,
        }
    }
}

/// A waiting message among the [`Leftovers`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
#[non_exhaustive]
pub struct Leftover<T> {
    /// The id that its send returned.
    pub id: MessageId,
    /// What was sent.
    pub payload: T,
    /// Its own priority.
    pub priority: Priority,
    /// The count that its next delivery will show.
    pub redelivery_count: u32,
    /// As in [`Terms`].
    pub(crate) just_failed: bool,
    pub(crate) error: Option<String>,
    #[cfg_attr(feature = "serde", serde(rename = "terms"))]
    pub(crate) kept: Kept,
}

impl<T> Leftover<T> {
    pub(crate) fn new(envelope: &Envelope, payload: T, now: &Now) -> Self {
        let terms = envelope.terms();
        Self {
            id: envelope.id(),
            payload,
            priority: envelope.priority(),
            redelivery_count: terms.failures,
            just_failed: terms.just_failed,
            error: terms.error.as_deref().map(str::to_owned),
            kept: Kept::of(terms, now),
        }
    }

    pub(crate) fn into_message(self, now: &Now) -> Message<T> {
        let plain = self.redelivery_count == 0 && self.kept == Kept::default();
        let terms = (!plain).then(|| {
            let (due, expires) = self.kept.deadlines(now);
            Box::new(Terms {
                due,
                expires,
                failures: self.redelivery_count,
                just_failed: self.just_failed,
                error: self.error.map(Into::into),
                ..self.kept.keys()
            })
        });
        let stamp = Stamp::new(self.id, self.priority);
        Message {
            envelope: Envelope { stamp, terms },
            payload: self.payload,
        }
    }
}
