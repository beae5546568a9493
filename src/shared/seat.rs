//! How deliveries find their way back, and the ack that takes no lock.
//!
//! Acking a plain message changes nothing but counts. So it only adds to a counter in its
//! consumer's [`Seat`], and the state is credited when someone needs the figure. Whoever goes to
//! sleep on that figure first sets the *watched* bit in the same word, which sends every later
//! ack to the lock. Both sides use one atomic operation on one word, so either the sleeper sees
//! the ack or the ack sees the sleeper.

use std::any::Any;
use std::cell::Cell;
use std::iter;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use crossbeam_utils::CachePadded;

use super::{Core, Shared};
use crate::SettleError;
use crate::message::{ConsumerId, Envelope, Message, Token};
use crate::state::{Slip, State, Tracking, Verdict};
use crate::sync::AtomicU64;
use crate::time::Now;

const WATCHED: u64 = 1;
const ONE_ACK: u64 = 2;

/// What a consumer shares with its deliveries.
pub(crate) struct Seat<T> {
    acks: CachePadded<AtomicU64>,
    /// Weak, so that a [`SPARE`] keeps no queue alive. The queue's entry for the seat does that.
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

    /// Acks one delivery, which is then done with its reference.
    #[inline(always)]
    pub(crate) fn ack_one(
        self: Arc<Self>,
        token: Token,
        envelope: Envelope,
    ) -> Result<(), SettleError> {
        if !self.is_plain(&envelope) {
            return self.ack_on_terms(token, envelope);
        }
        self.add_acks(1);
        self.recycle();
        Ok(())
    }

    #[inline(never)]
    fn ack_on_terms(self: Arc<Self>, token: Token, envelope: Envelope) -> Result<(), SettleError> {
        let acked = self.ack(token, iter::once(&envelope));
        self.recycle();
        acked
    }

    #[inline(always)]
    pub(crate) fn recycle(self: Arc<Self>) {
        _ = SPARE.try_with(|spare| spare.set(Some(self)));
    }
}

impl<T> Seat<T> {
    pub(super) fn new(
        queue: &Arc<Shared<T>>,
        state: &State<T>,
        consumer: ConsumerId,
        tracking: Tracking,
        pre_acked: bool,
    ) -> Self {
        Self {
            acks: CachePadded::new(AtomicU64::new(0)),
            queue: Arc::downgrade(queue),
            consumer,
            tracking,
            lock_free: state.acks_can_wait(consumer),
            pre_acked,
            max_redeliveries: state.config().max_redeliveries,
        }
    }

    /// How many acks have ever been counted here.
    #[inline]
    pub(super) fn acks(&self) -> u64 {
        self.acks.load(Ordering::Acquire) / ONE_ACK
    }

    /// Sends every later ack to the lock, and returns the [`acks`](Self::acks) before.
    pub(super) fn watch(&self) -> u64 {
        self.acks.fetch_or(WATCHED, Ordering::AcqRel) / ONE_ACK
    }

    /// Ends a [`watch`](Self::watch), and returns the same.
    pub(super) fn unwatch(&self) -> u64 {
        self.acks.fetch_and(!WATCHED, Ordering::AcqRel) / ONE_ACK
    }

    pub(super) fn slip(&self, token: Token) -> Slip {
        Slip {
            consumer: self.consumer,
            tracking: self.tracking,
            token,
        }
    }

    /// Whether the ack of this message is only a count.
    #[inline(always)]
    pub(super) fn is_plain(&self, envelope: &Envelope) -> bool {
        self.lock_free && envelope.terms.is_none()
    }

    /// Acks messages that were received together, the first with `token`.
    #[inline]
    pub(crate) fn ack<'a>(
        &self,
        token: Token,
        envelopes: impl ExactSizeIterator<Item = &'a Envelope> + Clone,
    ) -> Result<(), SettleError> {
        if !self.lock_free || envelopes.clone().any(Envelope::has_keys) {
            return self.ack_under_lock(token, envelopes);
        }
        self.add_acks(envelopes.len());
        Ok(())
    }

    /// Acks messages without keys, if the seat is `lock_free`.
    #[inline]
    fn add_acks(&self, count: usize) {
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
    fn ack_under_lock<'a>(
        &self,
        token: Token,
        envelopes: impl Iterator<Item = &'a Envelope>,
    ) -> Result<(), SettleError> {
        let acked = self.settle(token, envelopes, |core, slip, envelope, _| {
            core.state.ack(slip, envelope)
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
