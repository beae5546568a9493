//! The register of sleeping threads and tasks, by what they wait for.
//!
//! Nothing is handed to a sleeper, so cancelling a wait loses nothing. Instead, a receiver that was
//! woken is *expected* until it comes or gives up, and nobody else is woken for the same messages.

use std::collections::BTreeSet;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::round::Round;
use super::wait::Kind;
use crate::Priority;
use crate::collections::{Handle, Ordered, Slab};
use crate::engine::{ConsumerId, PlaceInLine};

pub(super) type WaiterId = Handle<Waiter>;

/// A list of waiters, each under a key. Where a list has a priority, it is the lowest that its
/// waiters take.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum List {
    /// Threads and futures that want a message.
    Message(Priority),
    /// Streams that do.
    Stream(Priority),
    /// Receivers that linger for a batch, by its size. They are in the next list too.
    BatchSize(Priority),
    /// By the length of the linger, and among equals those first whose linger has begun.
    BatchLinger(Priority),
    /// Receivers whose message is there, by its priority, for when the gate lets that through.
    Gate,
    /// Receivers that are woken when their own account changes.
    Account,
    /// The same, for eager consumers that linger for a batch.
    EagerBatch,
    /// Worker loops, for the ack timeout of the message in hand.
    Timeout,
    /// Blocked senders, by arrival.
    Room,
    Idle,
    Settled,
}

impl List {
    /// Its bit in [`Waiters::occupied`]. Those for receivers come first.
    #[inline]
    fn index(self) -> usize {
        match self {
            Self::Message(floor) => floor.lane(),
            Self::Stream(floor) => 10 + floor.lane(),
            Self::BatchSize(floor) => 20 + floor.lane(),
            Self::BatchLinger(floor) => 30 + floor.lane(),
            Self::Gate => 40,
            Self::Account => 41,
            Self::EagerBatch => 42,
            Self::Timeout => 43,
            Self::Room => 44,
            Self::Idle => 45,
            Self::Settled => 46,
        }
    }
}

/// Where a waiter is listed: once, or twice.
pub(super) type Listings = [Option<(List, u64)>; 2];

pub(super) struct Waiter {
    /// `None` once it was woken.
    waker: Option<Waker>,
    listings: Listings,
    consumer: Option<ConsumerId>,
    serial: u64,
    deadline: Option<Instant>,
    /// `None` if it is not to be relied on to come soon.
    kind: Option<Kind>,
    expected_as: Option<Expected>,
}

/// What a woken receiver is trusted to do.
#[derive(Clone, Copy)]
enum Expected {
    /// A thread is sure to come, and wakes the next if it leaves messages behind. So a burst costs
    /// its sender one system call, however many workers are idle.
    Thread,
    /// A future nearly always comes or is dropped, but its executor may be busy. It stands for one
    /// message during this round of [`FUTURE_PATIENCE`].
    Future { round: u64 },
    /// A stream may well never be polled again. Several are woken for each message, and stand for
    /// it during this round of [`STREAM_PATIENCE`].
    Stream { round: u64 },
    /// A lingering receiver stands for this many messages, but only among its own kind.
    Batch { round: u64, messages: usize },
}

/// How many streams are woken for one message, and how long it is before twice as many more are.
const STREAMS_TO_WAKE: usize = 8;
const STREAM_PATIENCE: Duration = Duration::from_millis(1);

/// How long a future that is kept, but no longer polled, can keep others asleep.
const FUTURE_PATIENCE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Waiters {
    /// A bit for each list that has a waiter.
    occupied: u64,
    /// To be woken once the lock is released.
    woken: Vec<Waker>,
    waiters: Slab<Waiter>,
    /// By the list's index. Each is sorted by key and serial number.
    lists: Vec<Ordered<(u64, u64), WaiterId>>,
    /// Tasks that the timer thread must wake. Threads time themselves.
    deadlines: BTreeSet<(Instant, WaiterId)>,
    /// The waiter of each consumer that is asleep, by the consumer's index.
    of_consumer: Vec<Option<WaiterId>>,
    last_serial: u64,
    receivers: usize,
    /// The woken receivers that have yet to come.
    threads: usize,
    futures: Round,
    streams: Round,
    batches: Round,
    /// How many rounds have passed since a woken stream last came.
    silent_rounds: u32,
}

impl Waiters {
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        (self.occupied == 0) & self.woken.is_empty()
    }

    #[inline]
    pub(super) fn any_sleeps(&self) -> bool {
        self.occupied != 0
    }

    #[inline]
    pub(super) fn has(&self, list: List) -> bool {
        self.occupied & (1 << list.index()) != 0
    }

    /// Whether all that anyone waits for is a message.
    #[inline]
    pub(super) fn only_want_messages(&self) -> bool {
        !self.has_any_from(List::BatchSize(Priority::LOWEST)) && self.woken.is_empty()
    }

    /// Whether one more message could call for waking someone.
    #[inline]
    pub(super) fn would_wake_for_message(&self) -> bool {
        self.any_sleeps() && self.threads == 0
    }

    /// Whether anyone is in `list`, or in one that is declared after it.
    #[inline]
    pub(super) fn has_any_from(&self, list: List) -> bool {
        self.occupied >> list.index() != 0
    }

    /// Of the ten lists of one kind, the one with the highest floor that can use a message in
    /// `lane`. Serving those first keeps the less choosy ones free.
    #[inline]
    pub(super) fn floor_for(&self, kind: fn(Priority) -> List, lane: Priority) -> Option<Priority> {
        let able = (self.occupied >> kind(Priority::LOWEST).index()) & ((2 << lane.lane()) - 1);
        able.checked_ilog2()
            .map(|floor| Priority::of_lane(floor as usize))
    }

    /// How many receivers are asleep.
    pub(super) fn receivers(&self) -> usize {
        self.receivers
    }

    pub(super) fn woken(&mut self) -> &mut Vec<Waker> {
        &mut self.woken
    }

    /// Its owner must [`leave`](Self::leave) in the end, woken or not.
    pub(super) fn register(
        &mut self,
        listings: Listings,
        consumer: Option<ConsumerId>,
        waker: Waker,
        kind: Option<Kind>,
        deadline: Option<Instant>,
    ) -> WaiterId {
        self.last_serial += 1;
        let id = self.waiters.insert(Waiter {
            waker: Some(waker),
            listings,
            consumer,
            serial: self.last_serial,
            deadline,
            kind,
            expected_as: None,
        });
        for (list, key) in listings.into_iter().flatten() {
            let len = self.lists.len().max(list.index() + 1);
            self.lists.resize_with(len, Ordered::default);
            self.lists[list.index()].insert((key, self.last_serial), id);
            self.occupied |= 1 << list.index();
        }
        if let Some(index) = consumer.map(ConsumerId::index) {
            self.of_consumer
                .resize(self.of_consumer.len().max(index + 1), None);
            self.of_consumer[index] = Some(id);
        }
        self.deadlines.extend(deadline.map(|at| (at, id)));
        self.receivers += usize::from(is_receiver(listings));
        id
    }

    /// Returns the waker if it was not used, to be dropped outside the lock.
    pub(super) fn leave(&mut self, id: WaiterId) -> Option<Waker> {
        let waker = self.unlist(id);
        let expected_as = self.waiters[id].expected_as;
        self.waiters.remove(id);
        match expected_as {
            Some(Expected::Thread) => self.threads -= 1,
            Some(Expected::Future { round }) => self.futures.arrive(round, 1),
            Some(Expected::Batch { round, messages }) => self.batches.arrive(round, messages),
            Some(Expected::Stream { round }) => {
                self.streams.arrive(round, 1);
                self.silent_rounds = 0;
            }
            None => {}
        }
        waker
    }

    fn unlist(&mut self, id: WaiterId) -> Option<Waker> {
        let waiter = &mut self.waiters[id];
        let waker = waiter.waker.take()?;
        let (listings, serial) = (waiter.listings, waiter.serial);
        waiter
            .consumer
            .inspect(|consumer| self.of_consumer[consumer.index()] = None);
        waiter
            .deadline
            .inspect(|at| _ = self.deadlines.remove(&(*at, id)));
        for (list, key) in listings.into_iter().flatten() {
            let listed = &mut self.lists[list.index()];
            listed.remove((key, serial));
            self.occupied &= !(u64::from(listed.is_empty()) << list.index());
        }
        self.receivers -= usize::from(is_receiver(listings));
        Some(waker)
    }

    /// The waiter with the lowest key in a list, and that key.
    pub(super) fn first(&self, list: List) -> Option<(u64, WaiterId)> {
        let &((key, _), id) = self.lists.get(list.index())?.first()?;
        Some((key, id))
    }

    /// The one with the highest key. Among equals it is whoever came last, being the likeliest
    /// still to be on a core.
    pub(super) fn last(&self, list: List) -> Option<(u64, WaiterId)> {
        let &((key, _), id) = self.lists.get(list.index())?.last()?;
        Some((key, id))
    }

    /// Wakes a waiter, unless that was done already, and expects nothing of it.
    pub(super) fn wake(&mut self, id: WaiterId) {
        let waker = self.unlist(id);
        self.woken.extend(waker);
    }

    /// Wakes a sleeping receiver for a message, or with `batch`, for so many.
    pub(super) fn wake_and_expect(&mut self, id: WaiterId, batch: Option<usize>) {
        self.wake(id);
        let expected_as = match (self.waiters[id].kind, batch) {
            (None, _) => return,
            (_, Some(messages)) => Expected::Batch {
                round: self.batches.expect(messages),
                messages,
            },
            (Some(Kind::Thread), _) => {
                self.threads += 1;
                Expected::Thread
            }
            (Some(Kind::Future), _) => Expected::Future {
                round: self.futures.expect(1),
            },
            (Some(Kind::Stream), _) => Expected::Stream {
                round: self.streams.expect(1),
            },
        };
        self.waiters[id].expected_as = Some(expected_as);
    }

    pub(super) fn wake_all(&mut self, list: List) {
        while self.has(list)
            && let Some((_, id)) = self.last(list)
        {
            self.wake(id);
        }
    }

    pub(super) fn wake_all_receivers(&mut self) {
        while self.receivers > 0
            && let Some(&(_, id)) = self.lists[self.occupied.trailing_zeros() as usize].first()
        {
            self.wake(id);
        }
    }

    pub(super) fn wake_consumer(&mut self, consumer: ConsumerId) {
        if let Some(&Some(id)) = self.of_consumer.get(consumer.index()) {
            self.wake(id);
        }
    }

    pub(super) fn wake_sender(&mut self, place: PlaceInLine) {
        let senders = self.lists.get(List::Room.index());
        let next = senders.and_then(|it| it.iter_from((place.arrival, 0)).next());
        if let Some(&(_, id)) = next.filter(|((arrival, _), _)| *arrival == place.arrival) {
            self.wake(id);
        }
    }

    /// How many of so many messages no thread or future is expected for.
    #[inline]
    pub(super) fn unexpected(&self, messages: usize) -> usize {
        if self.threads > 0 {
            0
        } else {
            messages.saturating_sub(self.futures.expected())
        }
    }

    /// Whether enough streams were woken for so many messages. If so, the timer thread will look
    /// whether they came.
    pub(super) fn expects_streams_for(&mut self, messages: usize) -> bool {
        let enough = self.streams.expected() / (STREAMS_TO_WAKE << self.silent_rounds) >= messages;
        messages == 0 || enough && self.streams.end_after(STREAM_PATIENCE)
    }

    /// For when others are left asleep with a message there: has the timer thread look whether the
    /// futures that were woken came.
    #[inline]
    pub(super) fn check_on_futures(&mut self) {
        for round in [&mut self.futures, &mut self.batches] {
            if round.expected() > 0 && self.receivers > 0 {
                round.end_after(FUTURE_PATIENCE);
            }
        }
    }

    /// How many messages the woken lingerers stand for.
    pub(super) fn expected_in_batches(&self) -> usize {
        self.batches.expected()
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        let first = self.deadlines.first().map(|(at, _)| *at);
        [
            first,
            self.futures.end(),
            self.batches.end(),
            self.streams.end(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    pub(super) fn wake_overdue(&mut self, now: Instant) {
        while let Some(&(_, id)) = self.deadlines.first().filter(|(at, _)| *at <= now) {
            self.wake_and_expect(id, Some(1));
        }
        self.futures.give_up_if_over(now);
        self.batches.give_up_if_over(now);
        if self.streams.give_up_if_over(now) {
            self.silent_rounds = (self.silent_rounds + 1).min(24);
        }
    }
}

fn is_receiver(listings: Listings) -> bool {
    listings[0].is_some_and(|(list, _)| list < List::Timeout)
}
