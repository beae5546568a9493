//! The register of sleeping threads and tasks, by what they wait for.

use std::collections::{BTreeMap, BTreeSet};
use std::task::Waker;
use std::time::Instant;

use crate::message::ConsumerId;
use crate::priority::LANES;
use crate::state::{Obstacle, Spot};

/// What a waiter waits for.
#[derive(Clone, Copy)]
pub(super) enum Need {
    /// For this obstacle to a receive to go.
    Message(ConsumerId, Obstacle),
    /// For this many messages to be on offer.
    Batch(ConsumerId, usize),
    Place(Spot),
    Idle,
    Settled,
    /// For the ack timeout of the delivery that this consumer's async loop is handling.
    Overdue(ConsumerId),
    /// For the journal to be stored up to this position.
    #[cfg(feature = "durable")]
    Stored(u64),
}

/// One list of waiters. The first ten are for the lanes at each priority and above.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct List(u8);

impl List {
    pub(super) const GATE: Self = Self(10);
    const ACCOUNT: Self = Self(11);
    pub(super) const BATCH: Self = Self(12);
    pub(super) const PLACE: Self = Self(13);
    pub(super) const IDLE: Self = Self(14);
    pub(super) const SETTLED: Self = Self(15);
    #[cfg(feature = "durable")]
    pub(super) const STORED: Self = Self(16);
    pub(super) const OVERDUE: Self = Self(17);
    const COUNT: usize = 18;

    pub(super) fn of_receivers() -> impl Iterator<Item = Self> {
        (0..=Self::BATCH.0).map(Self)
    }
}

impl Need {
    /// Its list, and the key by which that list is searched.
    fn filing(self) -> (List, u64) {
        match self {
            Self::Message(_, Obstacle::Lanes(floor)) => (List(floor.get()), 0),
            Self::Message(_, Obstacle::Gate) => (List::GATE, 0),
            Self::Message(..) => (List::ACCOUNT, 0),
            Self::Batch(_, count) => (List::BATCH, count as u64),
            Self::Place(spot) => (List::PLACE, spot.arrival),
            Self::Idle => (List::IDLE, 0),
            Self::Settled => (List::SETTLED, 0),
            Self::Overdue(consumer) => (List::OVERDUE, consumer.0 as u64),
            #[cfg(feature = "durable")]
            Self::Stored(position) => (List::STORED, position),
        }
    }
}

/// A waiter's entry. Its owner must hand it to [`Waiters::leave`], woken or not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket {
    list: List,
    /// The key, then a serial number.
    place: (u64, u64),
    cover: u64,
    deadline: Option<Instant>,
}

struct Waiter {
    need: Need,
    cover: u64,
    waker: Waker,
}

#[derive(Default)]
pub(super) struct Waiters {
    /// A bit for each list that has a waiter.
    occupied: u32,
    /// For how many messages the receivers that were woken, and have not come yet, are trusted
    /// to see that they are taken. Nobody else is woken for those.
    cover: u64,
    /// To be woken once the lock is released.
    pub(super) woken: Vec<Waker>,
    lists: [BTreeMap<(u64, u64), Waiter>; List::COUNT],
    /// Tasks that the timer thread must wake. Threads time themselves.
    deadlines: BTreeSet<(Instant, Ticket)>,
    serial: u64,
}

impl Waiters {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        (self.occupied == 0) & self.woken.is_empty()
    }

    #[inline]
    pub(super) fn has(&self, list: List) -> bool {
        self.occupied & (1 << list.0) != 0
    }

    /// Whether anyone waits for more than a message in the lanes.
    #[inline]
    pub(super) fn has_other_needs(&self) -> bool {
        self.occupied >> LANES != 0
    }

    pub(super) fn receivers(&self) -> usize {
        List::of_receivers()
            .map(|list| self.lists[usize::from(list.0)].len())
            .sum()
    }

    #[inline]
    pub(super) fn covers(&self, messages: usize) -> bool {
        self.cover >= messages as u64
    }

    /// The list of waiters with the highest floor that can use a message in `lane`. Serving those
    /// first keeps the less choosy ones free.
    #[inline]
    pub(super) fn list_for(&self, lane: usize) -> Option<List> {
        let able = self.occupied & ((2 << lane) - 1);
        able.checked_ilog2().map(|floor| List(floor as u8))
    }

    pub(super) fn register(
        &mut self,
        need: Need,
        waker: Waker,
        cover: u64,
        deadline: Option<Instant>,
    ) -> Ticket {
        let (list, key) = need.filing();
        let cover = if list <= List::GATE { cover } else { 0 };
        self.serial += 1;
        let place = (key, self.serial);
        self.lists[usize::from(list.0)].insert(place, Waiter { need, cover, waker });
        self.occupied |= 1 << list.0;
        let ticket = Ticket {
            list,
            place,
            cover,
            deadline,
        };
        self.deadlines.extend(deadline.map(|at| (at, ticket)));
        ticket
    }

    /// Returns the waker if it was not used, to be dropped outside the lock.
    pub(super) fn leave(&mut self, ticket: Ticket) -> Option<Waker> {
        if let Some(at) = ticket.deadline {
            self.deadlines.remove(&(at, ticket));
        }
        let waiter = self.remove(ticket.list, ticket.place);
        if waiter.is_none() {
            self.cover -= ticket.cover;
        }
        waiter.map(|waiter| waiter.waker)
    }

    fn remove(&mut self, list: List, place: (u64, u64)) -> Option<Waiter> {
        let waiters = &mut self.lists[usize::from(list.0)];
        let waiter = waiters.remove(&place);
        self.occupied &= !(u32::from(waiters.is_empty()) << list.0);
        waiter
    }

    fn wake_at(&mut self, list: List, place: (u64, u64)) {
        if let Some(waiter) = self.remove(list, place) {
            self.cover += waiter.cover;
            self.woken.push(waiter.waker);
        }
    }

    /// Does nothing if that waiter has been woken or has left.
    pub(super) fn wake(&mut self, ticket: Ticket) {
        self.wake_at(ticket.list, ticket.place);
    }

    /// Wakes whoever came last, being the likeliest still to be on a core.
    pub(super) fn wake_newest(&mut self, list: List) {
        if let Some(&place) = self.lists[usize::from(list.0)].keys().next_back() {
            self.wake_at(list, place);
        }
    }

    pub(super) fn wake_all(&mut self, list: List) {
        while self.has(list) {
            self.wake_newest(list);
        }
    }

    /// Wakes those whose key is in `keys` and whose need `is_met`.
    pub(super) fn wake_where(
        &mut self,
        list: List,
        keys: std::ops::RangeInclusive<u64>,
        is_met: impl Fn(Need) -> bool,
    ) {
        let (mut from, to) = ((*keys.start(), 0), (*keys.end(), u64::MAX));
        while let Some((&place, _)) = self.lists[usize::from(list.0)]
            .range(from..=to)
            .find(|(_, waiter)| is_met(waiter.need))
        {
            self.wake_at(list, place);
            from = place;
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|(at, _)| *at)
    }

    pub(super) fn wake_overdue(&mut self, now: Instant) {
        while self.next_deadline().is_some_and(|at| at <= now)
            && let Some((_, ticket)) = self.deadlines.pop_first()
        {
            self.wake(ticket);
        }
    }
}
