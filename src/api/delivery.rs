use std::ops::Deref;
use std::time::Duration;
use std::{fmt, mem};

use crate::failure::Retry;
use crate::message::Message;
use crate::nesting::contain;
use crate::shared::{Receiver, Taken};
use crate::state::Verdict;
use crate::{Failure, MessageId, Priority, SettleError};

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
    taken: Option<Taken<T, Message<T>>>,
}

impl<T> Delivery<T> {
    #[inline]
    pub(crate) fn new(taken: Taken<T, Message<T>>) -> Self {
        Self { taken: Some(taken) }
    }

    #[inline]
    fn taken(&self) -> &Taken<T, Message<T>> {
        self.taken.as_ref().expect("settling consumes the delivery")
    }

    #[inline]
    fn take(&mut self) -> Taken<T, Message<T>> {
        self.taken.take().expect("settling consumes the delivery")
    }

    /// What was sent.
    #[inline]
    pub fn payload(&self) -> &T {
        &self.taken().contents.payload
    }

    /// The id that its send returned.
    pub fn id(&self) -> MessageId {
        self.taken().contents.envelope.id()
    }

    /// The message's own priority, even if its group pulled it forward.
    pub fn priority(&self) -> Priority {
        self.taken().contents.envelope.priority()
    }

    /// How many earlier deliveries of this message have failed: 0 the first time.
    pub fn redelivery_count(&self) -> u32 {
        self.taken().contents.envelope.terms().failures
    }

    /// Whether an earlier delivery of this message has failed.
    pub fn is_redelivered(&self) -> bool {
        self.redelivery_count() > 0
    }

    /// Whether a failure now would make the message a dead letter.
    pub fn is_last_attempt(&self) -> bool {
        self.redelivery_count() >= self.taken().seat.max_redeliveries
    }
}

impl<T: Send + 'static> Delivery<T> {
    /// The message is done. Returns its payload.
    #[inline(always)]
    pub fn ack(mut self) -> Result<T, SettleError> {
        let Taken {
            contents: Message { envelope, payload },
            seat,
            token,
        } = self.take();
        // It is empty now, and this spares the hot path a call to find that out.
        mem::forget(self);
        seat.ack_one(token, envelope).map(|()| payload)
    }

    /// Settles as a worker loop's handler has said. That may fail unheard: a stale delivery has
    /// been dealt with, and the next receive reports bad storage.
    pub(crate) fn conclude(self, outcome: Result<(), Failure>) {
        match outcome {
            Ok(()) => contain(|| drop(self.ack())),
            Err(failure) => _ = self.fail(failure),
        }
    }

    /// Acks. If the next message is plain like this one, receives it under the same lock, becomes
    /// its delivery and returns `true`. Otherwise the delivery is spent.
    #[inline(always)]
    pub(crate) fn ack_and_renew(&mut self, receiver: &mut Receiver<T>) -> bool {
        let Some(taken) = self.taken.as_mut().filter(|taken| taken.is_plain()) else {
            Self::new(self.take()).conclude(Ok(()));
            return false;
        };
        if mem::needs_drop::<T>() {
            // The payload goes first: its `Drop` may take long, or send something urgent.
            let taken = self.take();
            contain(|| drop(taken.contents.into_payload()));
            let contents = receiver.ack_and_take_plain().map(Message::from);
            self.taken = contents.map(|contents| Taken { contents, ..taken });
        } else if let Some(next) = receiver.ack_and_take_plain() {
            // In place, which takes a quarter off the loop's time.
            taken.contents.envelope.stamp = next.stamp;
            taken.contents.payload = next.payload;
        } else {
            self.taken = None;
        }
        self.taken.is_some()
    }

    /// Handling failed. The [`Failure`] says why, and whether and when to try again.
    pub fn fail(self, failure: impl Into<Failure>) -> Result<(), SettleError> {
        let failure = failure.into();
        self.give_back(Verdict::Fail(failure))
    }

    /// Fails with no text: the message returns after the queue's [`Backoff`](crate::Backoff).
    pub fn nack(self) -> Result<(), SettleError> {
        self.give_back(Verdict::NACK)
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
        self.give_back(Verdict::Release)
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
    pub fn extend(&self, by: Duration) -> Result<(), SettleError> {
        let Taken { seat, token, .. } = self.taken();
        seat.extend(*token, by)
    }

    fn give_back(mut self, verdict: Verdict) -> Result<(), SettleError> {
        let Taken {
            contents: message,
            seat,
            token,
        } = self.take();
        let result = seat.give_back(token, [message], verdict);
        seat.recycle();
        result
    }
}

impl<T> Drop for Delivery<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(Taken {
            contents: message,
            seat,
            token,
        }) = self.taken.take()
        {
            seat.abandon(token, [message]);
        }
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
