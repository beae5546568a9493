//! How deliveries find their way back, and the ack that takes no lock.
//!
//! Acking a plain message changes nothing but counts. So it only adds to a counter in its
//! consumer's [`Seat`], and the state is credited when someone needs the figure. Whoever goes to
//! sleep on that figure first sets the *watched* bit in the same word, which sends every later
//! ack to the lock. Both sides use one atomic operation on one word, so either the sleeper sees
//! the ack or the ack sees the sleeper.

use std::any::Any;
use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::waiters::{List, Ticket};
use super::{Core, Shared};
use crate::message::{ConsumerId, Message, Token};
use crate::state::{Obstacle, Slip, Tracking, Verdict};
use crate::sync::AtomicU64;
use crate::time::Now;
use crate::{AckMode, ConfigError, ConsumerConfig, SettleError};

const WATCHED: u64 = 1;
const ONE_ACK: u64 = 2;

/// What a consumer shares with its deliveries.
pub(crate) struct Seat<T> {
    acks: CachePadded<AtomicU64>,
    /// Weak, so that a [`SPARE`] keeps no queue alive. [`Entry::_queue`] does that.
    queue: Weak<Shared<T>>,
    pub(super) consumer: ConsumerId,
    pub(super) tracking: Tracking,
    /// Whether a message without keys is acked through `acks`.
    pub(super) lock_free: bool,
    /// `AckMode::Auto`: a delivery has nothing left to settle.
    pub(super) pre_acked: bool,
    pub(crate) max_redeliveries: u32,
}

thread_local! {
    /// The reference that this thread's last ack had finished with. Its next receive takes that
    /// instead of cloning one, which saves two of a message's seven atomic operations.
    static SPARE: Cell<Option<Arc<dyn Any + Send + Sync>>> = const { Cell::new(None) };
}

impl<T: Send + 'static> Seat<T> {
    /// A reference for a delivery.
    #[inline(always)]
    pub(super) fn lend(self: &Arc<Self>) -> Arc<Self> {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let spare = spare.and_then(|seat| seat.downcast().ok());
        spare
            .filter(|seat| Arc::ptr_eq(seat, self))
            .unwrap_or_else(|| self.clone())
    }

    #[inline(always)]
    pub(crate) fn recycle(self: Arc<Self>) {
        _ = SPARE.try_with(|spare| spare.set(Some(self)));
    }
}

impl<T> Seat<T> {
    pub(super) fn slip(&self, token: Token) -> Slip {
        Slip {
            consumer: self.consumer,
            tracking: self.tracking,
            token,
        }
    }

    /// Acks messages that were received together, the first with `token`.
    #[inline]
    pub(crate) fn ack(&self, token: Token, messages: &[Message<T>]) -> Result<(), SettleError> {
        if !self.lock_free || messages.iter().any(|message| message.envelope.has_keys()) {
            return self.ack_under_lock(token, messages);
        }
        self.count_acks(messages.len());
        Ok(())
    }

    /// Acks messages without keys, if the seat is `lock_free`.
    #[inline]
    pub(crate) fn count_acks(&self, count: usize) {
        if self
            .acks
            .fetch_add(count as u64 * ONE_ACK, Ordering::AcqRel)
            & WATCHED
            != 0
        {
            self.tell_watchers();
        }
    }

    #[cold]
    fn tell_watchers(&self) {
        if let Some(queue) = self.queue.upgrade() {
            queue.with(|core, _| core.answer_watch(self.consumer));
        }
    }

    #[inline(never)]
    fn ack_under_lock(&self, token: Token, messages: &[Message<T>]) -> Result<(), SettleError> {
        let acked = self.settle(token, messages, |core, slip, message, _| {
            core.state.ack(slip, &message.envelope)
        });
        match acked {
            // An ack got there first, and this one agrees with it.
            Err(SettleError::Stale) if self.tracking != Tracking::Timed => Ok(()),
            other => other,
        }
    }

    pub(crate) fn give_back(
        &self,
        token: Token,
        messages: impl IntoIterator<Item = Message<T>>,
        verdict: Verdict,
    ) -> Result<(), SettleError> {
        self.settle(token, messages, |core, slip, message, now| {
            core.state.give_back(slip, message, verdict.clone(), now)
        })
    }

    /// For messages whose delivery or batch is dropped.
    #[cold]
    pub(crate) fn abandon(&self, token: Token, messages: impl IntoIterator<Item = Message<T>>) {
        let verdict = if std::thread::panicking() {
            Verdict::NACK
        } else {
            Verdict::Dropped
        };
        _ = self.give_back(token, messages, verdict);
    }

    pub(crate) fn extend(&self, token: Token, by: std::time::Duration) -> Result<(), SettleError> {
        self.settle(token, [()], |core, slip, (), now| {
            let extended = core.state.extend(slip, by, now);
            // A zero extension is due at once.
            core.state.catch_up(now);
            extended
        })
    }

    /// The one way from deliveries to the state. Settles every item, and reports any error.
    fn settle<I>(
        &self,
        token: Token,
        items: impl IntoIterator<Item = I>,
        mut settle: impl FnMut(&mut Core<T>, Slip, I, &Now) -> Result<(), SettleError>,
    ) -> Result<(), SettleError> {
        if self.pre_acked {
            return Err(SettleError::Stale);
        }
        // The queue lives as long as any delivery stands for a message.
        let queue = self.queue.upgrade().ok_or(SettleError::Stale)?;
        queue.with(|core, now| {
            let mut result = Ok(());
            for (item, token) in items.into_iter().zip(token..) {
                result = result.and(settle(core, self.slip(token), item, now));
            }
            core.check_storage().and(result)
        })
    }
}

/// The queue's side of every seat, by [`ConsumerId`].
pub(super) struct Seats<T> {
    entries: Vec<Option<Entry<T>>>,
    /// Whether every seat is watched, so that the state's counts are exact.
    all_watched: bool,
}

pub(super) struct Entry<T> {
    seat: Arc<Seat<T>>,
    /// How many of the seat's acks the state knows of.
    credited: u64,
    attached: bool,
    /// The consumer's latest wait for a message.
    ticket: Option<Ticket>,
    /// A cycle on purpose: the queue must outlive the consumer's last delivery.
    _queue: Arc<Shared<T>>,
}

impl<T> Default for Seats<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            all_watched: false,
        }
    }
}

impl<T> Seats<T> {
    pub(super) fn remove(&mut self, consumer: ConsumerId) -> Option<Entry<T>> {
        self.entries[consumer.0].take()
    }

    #[cfg(feature = "durable")]
    pub(super) fn is_empty(&self) -> bool {
        self.entries.iter().all(Option::is_none)
    }
}

impl<T> Core<T> {
    pub(super) fn attach(
        &mut self,
        queue: &Arc<Shared<T>>,
        config: ConsumerConfig,
    ) -> Result<Arc<Seat<T>>, ConfigError> {
        config.check(self.state.config())?;
        let pre_acked = config.ack_mode == AckMode::Auto;
        let (consumer, tracking) = self.state.attach(config);
        let seat = Arc::new(Seat {
            acks: CachePadded::new(AtomicU64::new(0)),
            queue: Arc::downgrade(queue),
            consumer,
            tracking,
            lock_free: self.state.acks_can_wait(consumer),
            pre_acked,
            max_redeliveries: self.state.config().max_redeliveries,
        });
        let entries = &mut self.seats.entries;
        entries.resize_with(entries.len().max(consumer.0 + 1), || None);
        entries[consumer.0] = Some(Entry {
            seat: seat.clone(),
            credited: 0,
            attached: true,
            ticket: None,
            _queue: queue.clone(),
        });
        self.seats.all_watched = false;
        Ok(seat)
    }

    /// Nobody will look at the seat again unasked, so it is watched until its last ack.
    pub(super) fn detach(&mut self, consumer: ConsumerId, now: &Now) {
        self.watch(consumer);
        if let Some(entry) = &mut self.seats.entries[consumer.0] {
            entry.attached = false;
        }
        self.state.detach(consumer, now);
    }

    /// Credits the state with the acks in the word that `read` gets from the seat.
    #[inline]
    fn credit(&mut self, consumer: ConsumerId, read: impl FnOnce(&AtomicU64) -> u64) {
        let Some(entry) = &mut self.seats.entries[consumer.0] else {
            return;
        };
        let acks = read(&entry.seat.acks) / ONE_ACK;
        let new = acks - std::mem::replace(&mut entry.credited, acks);
        if new > 0 {
            self.state.credit_acks(consumer, new as usize);
        }
    }

    #[inline]
    pub(super) fn count_acks(&mut self, consumer: ConsumerId) {
        self.credit(consumer, |word| word.load(Ordering::Acquire));
    }

    pub(super) fn count_all_acks(&mut self) {
        if !self.seats.all_watched {
            (0..self.seats.entries.len()).for_each(|id| self.count_acks(ConsumerId(id)));
        }
    }

    fn watch(&mut self, consumer: ConsumerId) {
        self.credit(consumer, |word| word.fetch_or(WATCHED, Ordering::AcqRel));
    }

    /// Whether nothing but acks stands between someone and the end that they wait for.
    #[inline]
    fn awaits_the_last_ack(&self) -> bool {
        (self.state.is_closed() || self.waiters.has(List::IDLE))
            && (self.state.waiting() == 0 || self.state.is_stopped())
    }

    #[inline]
    pub(super) fn watch_for_the_last_ack(&mut self) {
        if self.awaits_the_last_ack() && !self.seats.all_watched {
            (0..self.seats.entries.len()).for_each(|id| self.watch(ConsumerId(id)));
            self.seats.all_watched = true;
        }
    }

    /// An ack found the seat watched. By now, the id may even be another consumer's.
    fn answer_watch(&mut self, consumer: ConsumerId) {
        let attached = self.seats.entries[consumer.0]
            .as_ref()
            .is_some_and(|e| e.attached);
        if !attached || self.awaits_the_last_ack() {
            return self.count_acks(consumer);
        }
        self.seats.all_watched = false;
        self.credit(consumer, |word| word.fetch_and(!WATCHED, Ordering::AcqRel));
        // The consumer may have counted this ack itself and be asleep on the next one. It has to
        // look again, and so watch again.
        if self.state.room(consumer) == 0 {
            self.rouse(consumer);
        }
    }

    pub(super) fn sleep_in_seat(
        &mut self,
        consumer: ConsumerId,
        obstacle: Obstacle,
        ticket: Ticket,
    ) {
        if let Some(entry) = &mut self.seats.entries[consumer.0] {
            entry.ticket = Some(ticket);
        }
        self.state.fall_asleep(consumer, obstacle);
        if obstacle == Obstacle::NoRoom {
            self.watch(consumer);
        }
    }

    pub(super) fn rouse(&mut self, consumer: ConsumerId) {
        let entry = self.seats.entries[consumer.0].as_mut();
        if let Some(ticket) = entry.and_then(|entry| entry.ticket.take()) {
            self.waiters.wake(ticket);
        }
    }
}
