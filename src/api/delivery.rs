use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::time::Duration;
use std::{fmt, mem};

use crate::engine::{Receipt, Verdict};
use crate::runtime::nesting::contain;
use crate::runtime::{Link, Receiver};
use crate::types::failure::Retry;
use crate::{Failure, MessageId, MessageInfo, Priority, SettleError};

/// A received message, in flight until it is settled. It derefs to the payload, and may move to
/// another thread or task.
///
/// | To settle it | The message |
/// |---|---|
/// | [`ack`](Self::ack) | is done |
/// | [`fail`](Self::fail), [`nack`](Self::nack), [`nack_after`](Self::nack_after) | returns with its count one higher, or dies on its last attempt |
/// | [`reject`](Self::reject) | dies now |
/// | [`release`](Self::release), [`release_after`](Self::release_after) | returns uncounted |
///
/// Dropping it unsettled is a nack, so a panic or an early return loses nothing; only
/// [`Cumulative`](crate::AckMode::Cumulative) mode differs. A message that returns takes its old
/// place. Settling frees the consumer's slot at once and never waits, unless the delivery is all
/// that is left of a durable queue, which then syncs and releases its folder.
///
/// Each of these takes the delivery, so it cannot be settled twice:
///
/// ```compile_fail,E0382
/// fn twice(delivery: overtake::Delivery<u32>) {
///     delivery.ack();
///     delivery.ack();
/// }
/// ```
///
/// # Errors
///
/// Settling fails with [`Stale`](SettleError::Stale) after an
/// [ack timeout](crate::QueueBuilder::ack_timeout). If an ack has already covered the delivery
/// (`Cumulative`, `Auto`), its own `ack` is `Ok` and the rest are `Stale`.
#[must_use = "dropping a delivery is a nack"]
pub struct Delivery<T> {
    /// `None` only between its settlement and its drop.
    unsettled: Option<Unsettled<T>>,
}

struct Unsettled<T> {
    payload: T,
    receipt: Receipt,
    link: Link<T>,
}

pub(super) const UNSETTLED: &str = "settling consumes the delivery";

impl<T> Delivery<T> {
    #[inline(always)]
    pub(super) fn new(link: Link<T>, receipt: Receipt, payload: T) -> Self {
        let unsettled = Some(Unsettled {
            payload,
            receipt,
            link,
        });
        Self { unsettled }
    }

    #[inline(always)]
    fn unsettled(&self) -> &Unsettled<T> {
        self.unsettled.as_ref().expect(UNSETTLED)
    }

    #[inline]
    pub(super) fn receipt(&self) -> &Receipt {
        &self.unsettled().receipt
    }

    /// What was sent.
    #[inline]
    pub fn payload(&self) -> &T {
        &self.unsettled().payload
    }

    /// The id that its send returned.
    pub fn id(&self) -> MessageId {
        self.receipt().stamp.id()
    }

    /// The message's own priority, even if its group pulled it forward.
    pub fn priority(&self) -> Priority {
        self.receipt().stamp.priority()
    }

    /// How many earlier deliveries of this message have failed: 0 the first time.
    pub fn redelivery_count(&self) -> u32 {
        self.receipt().failures
    }

    /// Whether an earlier delivery of this message has failed.
    pub fn is_redelivered(&self) -> bool {
        self.redelivery_count() > 0
    }

    /// Whether a failure now would make the message a dead letter.
    pub fn is_last_attempt(&self) -> bool {
        self.redelivery_count() >= self.unsettled().link.max_redeliveries()
    }

    /// Its tenant, group, key, rank and times.
    pub fn info(&self) -> MessageInfo {
        self.unsettled().link.info(self.receipt())
    }

    /// Gives the message back, and returns the link that it came by.
    pub(super) fn give_back(&mut self, verdict: &Verdict) -> (Link<T>, Result<(), SettleError>) {
        let Unsettled {
            payload,
            receipt,
            link,
        } = self.unsettled.take().expect(UNSETTLED);
        let result = link.give_back(&mut [(receipt, Some(payload))], verdict);
        (link, result)
    }
}

impl<T: Send + 'static> Delivery<T> {
    /// The message is done. Returns its payload.
    ///
    /// # Errors
    ///
    /// [`Stale`](SettleError::Stale) if its [ack timeout](crate::QueueBuilder::ack_timeout) has
    /// passed and the message no longer waits, or was replaced. [`Storage`](SettleError::Storage) if
    /// a durable queue has stopped.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ack(self) -> Result<T, SettleError> {
        // With nothing to drop, not even in a panic, the delivery can stay in registers.
        let Unsettled {
            payload,
            receipt,
            link,
        } = ManuallyDrop::new(self).unsettled.take().expect(UNSETTLED);
        match link.ack_one(receipt) {
            Ok(()) => Ok(payload),
            Err(error) => Err(error),
        }
    }

    /// Settles as a worker loop's handler has said, and leaves the delivery spent. That may fail
    /// unheard: a stale delivery has been dealt with, and the next receive reports bad storage.
    pub(super) fn conclude(&mut self, outcome: Result<(), Failure>) {
        let mut take = || Self {
            unsettled: self.unsettled.take(),
        };
        match outcome {
            Ok(()) => contain(|| drop(take().ack())),
            Err(failure) => _ = take().fail(failure),
        }
    }

    /// Acks. If this message and the next are plain, receives that under the same lock, becomes its
    /// delivery and returns `true`. Otherwise the delivery is spent.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn ack_and_renew(&mut self, receiver: &mut Receiver<T>) -> bool {
        let Some(this) =
            (self.unsettled.as_mut()).filter(|it| it.link.acks_without_lock(&it.receipt))
        else {
            self.conclude(Ok(()));
            return false;
        };
        if mem::needs_drop::<T>() {
            // The payload goes first: its `Drop` may take long, or send something urgent.
            let Unsettled { payload, link, .. } = self.unsettled.take().expect(UNSETTLED);
            contain(|| drop(payload));
            if let Some((stamp, payload)) = receiver.ack_and_take_ready() {
                let receipt = Receipt::plain(stamp);
                self.unsettled = Some(Unsettled {
                    payload,
                    receipt,
                    link,
                });
            }
        } else if let Some((stamp, payload)) = receiver.ack_and_take_ready() {
            // In place, which takes a quarter off the loop's time.
            (this.receipt.stamp, this.payload) = (stamp, payload);
        } else {
            self.unsettled = None;
        }
        self.unsettled.is_some()
    }

    /// Handling failed. The [`Failure`] says why, and whether and when to try again.
    ///
    /// # Errors
    ///
    /// [`Stale`](SettleError::Stale) if its [ack timeout](crate::QueueBuilder::ack_timeout) has
    /// passed, or an ack has covered it. [`Storage`](SettleError::Storage) if a durable queue has
    /// stopped. The same goes for a nack, a rejection and a release.
    pub fn fail(mut self, failure: impl Into<Failure>) -> Result<(), SettleError> {
        let (link, result) = self.give_back(&Verdict::Fail(failure.into()));
        link.recycle();
        result
    }

    /// Fails with no text: the message returns after the queue's [`Backoff`](crate::Backoff).
    pub fn nack(self) -> Result<(), SettleError> {
        self.fail(Failure::NACK)
    }

    /// Like [`nack`](Self::nack), but the message returns after `wait`.
    pub fn nack_after(self, wait: Duration) -> Result<(), SettleError> {
        self.fail(Failure::unexplained(Retry::After(wait)))
    }

    /// Makes the message a dead letter now, with `reason` as its error.
    pub fn reject(self, reason: &str) -> Result<(), SettleError> {
        self.fail(Failure::permanent(reason))
    }

    /// Puts the message back at once and spends no attempt, as a stopping worker should.
    pub fn release(self) -> Result<(), SettleError> {
        self.fail(Failure::RELEASE)
    }

    /// Like [`release`](Self::release), but the message returns after `wait`. Its count and its
    /// last error stay as they were, and it holds up its group meanwhile.
    ///
    /// Nothing but its [TTL](crate::SendOptions::ttl), which still runs, limits how often a message
    /// can be put off.
    pub fn release_after(self, wait: Duration) -> Result<(), SettleError> {
        self.fail(Failure::postpone(wait))
    }

    /// Moves the [ack deadline](crate::QueueBuilder::ack_timeout) to `by` from now. On a queue
    /// without an ack timeout it changes nothing.
    ///
    /// # Errors
    ///
    /// [`Stale`](SettleError::Stale) if the deadline has passed already.
    pub fn extend(&self, by: Duration) -> Result<(), SettleError> {
        self.unsettled().link.extend(self.receipt(), by)
    }
}

impl<T> Drop for Delivery<T> {
    #[inline]
    fn drop(&mut self) {
        if self.unsettled.is_some() {
            _ = self.give_back(&verdict_of_a_drop());
        }
    }
}

pub(super) fn verdict_of_a_drop() -> Verdict {
    match std::thread::panicking() {
        true => Verdict::Fail(Failure::NACK),
        false => Verdict::Dropped,
    }
}

impl<T> Deref for Delivery<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.payload()
    }
}

/// Leaves the payload out, so that it need not be `Debug` and does not end up in logs.
impl<T> fmt::Debug for Delivery<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delivery")
            .field("id", &self.id())
            .field("priority", &self.priority())
            .field("redelivery_count", &self.redelivery_count())
            .finish_non_exhaustive()
    }
}
