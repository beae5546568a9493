use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::OnceLock;
use std::time::Duration;

use crate::engine::{Engine, Letter};
use crate::runtime::Shared;
use crate::{DeadLetter, MessageId, MessageInfo, Priority};

/// A queue's contents at one moment, inside [`browse`](crate::PriorityQueue::browse).
///
/// Payloads that a durable queue has only on disk are read as an iterator reaches them, and stay in
/// memory until `browse` returns. If one cannot be read it is left out.
pub struct View<'a, T> {
    engine: &'a Engine<T>,
    shared: &'a Shared<T>,
    fetched: &'a Fetched<T>,
}

// A view changes nothing in its queue, so a panic cannot leave that half changed.
impl<T: RefUnwindSafe> UnwindSafe for View<'_, T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for View<'_, T> {}

/// What a view has read from the disk, by position in its two listings.
pub(super) struct Fetched<T> {
    payloads: Shelf<T>,
    letters: Shelf<DeadLetter<T>>,
}

impl<T> Default for Fetched<T> {
    fn default() -> Self {
        Self {
            payloads: Shelf(OnceLock::new()),
            letters: Shelf(OnceLock::new()),
        }
    }
}

struct Shelf<V>(OnceLock<Vec<OnceLock<Option<Box<V>>>>>);

impl<V> Shelf<V> {
    fn get(&self, index: usize, len: usize, fetch: impl FnOnce() -> Option<V>) -> Option<&V> {
        let shelf = self
            .0
            .get_or_init(|| (0..len).map(|_| OnceLock::new()).collect());
        shelf[index]
            .get_or_init(|| fetch().map(Box::new))
            .as_deref()
    }
}

impl<'a, T> View<'a, T> {
    pub(super) fn new(
        engine: &'a Engine<T>,
        shared: &'a Shared<T>,
        fetched: &'a Fetched<T>,
    ) -> Self {
        Self {
            engine,
            shared,
            fetched,
        }
    }

    /// The waiting messages, in the order of [`drain`](crate::PriorityQueue::drain).
    pub fn waiting(&self) -> impl Iterator<Item = Waiting<'a, T>> + use<'a, T> {
        let Self {
            engine,
            shared,
            fetched,
        } = *self;
        let listing = engine.peek_at_waiting(shared.now()).enumerate();
        listing.filter_map(move |(index, message)| {
            let id = message.stamp.id();
            let fetch = || {
                fetched
                    .payloads
                    .get(index, engine.waiting(), || shared.load(id).ok())
            };
            Some(Waiting {
                id,
                payload: message.payload.or_else(fetch)?,
                priority: message.stamp.priority(),
                redelivery_count: message.failures,
                info: message.info,
            })
        })
    }

    /// On an [observed](crate::QueueBuilder::observe) queue, the unsettled deliveries, oldest
    /// first. On any other, nothing.
    pub fn in_flight(&self) -> impl Iterator<Item = InFlight> + use<'a, T> {
        let deliveries = self.engine.peek_at_flight(self.shared.now());
        deliveries.map(|(stamp, info, age)| InFlight {
            id: stamp.id(),
            priority: stamp.priority(),
            info,
            age,
        })
    }

    /// The dead letters, oldest death first.
    pub fn dead_letters(&self) -> impl Iterator<Item = &'a DeadLetter<T>> + use<'a, T> {
        let Self {
            engine,
            shared,
            fetched,
        } = *self;
        engine
            .peek_at_dead()
            .enumerate()
            .filter_map(move |(index, letter)| match letter {
                Letter::InMemory(letter) => Some(letter),
                Letter::OnDisk(letter) => {
                    fetched.letters.get(index, engine.dead_letter_count(), || {
                        Some(letter.clone().with(shared.load(letter.id).ok()?))
                    })
                }
            })
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").finish_non_exhaustive()
    }
}

/// A waiting message in a [`View`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Waiting<'a, T> {
    /// The id that its send returned.
    pub id: MessageId,
    /// What was sent.
    pub payload: &'a T,
    /// Its own priority.
    pub priority: Priority,
    /// The count that its next delivery will show.
    pub redelivery_count: u32,
    info: MessageInfo,
}

impl<T> Clone for Waiting<'_, T> {
    fn clone(&self) -> Self {
        let info = self.info();
        Self { info, ..*self }
    }
}

impl<T> Waiting<'_, T> {
    /// Its tenant, group, key, rank and times.
    pub fn info(&self) -> MessageInfo {
        self.info.clone()
    }
}

/// An unsettled delivery in a [`View`]. Its payload is with whoever received it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InFlight {
    /// The id that its send returned.
    pub id: MessageId,
    /// Its own priority.
    pub priority: Priority,
    /// Its tenant, group, key, rank and times.
    pub info: MessageInfo,
    /// How long ago it was received.
    pub age: Duration,
}
