use std::{fmt, mem, vec};

use crate::message::Message;
use crate::shared::Taken;
use crate::state::Verdict;
use crate::{Delivery, Failure, SettleError};

/// Messages that were received together, to be settled together or, by iterating, one by one.
///
/// Dropping a batch drops each message as a [`Delivery`] would be dropped.
///
/// ```
/// use overtake::{Priority, PriorityQueue};
///
/// let queue = PriorityQueue::new();
/// queue.send_batch((1..=3).map(|n| (n, Priority::NORMAL)))?;
///
/// let batch = queue.consumer().recv_batch(100)?;
/// assert_eq!(batch.iter().sum::<u32>(), 6);
/// batch.ack()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// Settling fails as it does for a [`Delivery`], if it does for any message. The others are
/// settled all the same.
#[must_use = "dropping a batch is a nack of every message"]
pub struct Batch<T> {
    taken: Taken<T, Vec<Message<T>>>,
}

impl<T> Batch<T> {
    pub(crate) fn new(taken: Taken<T, Vec<Message<T>>>) -> Self {
        Self { taken }
    }

    /// How many messages it holds.
    pub fn len(&self) -> usize {
        self.taken.contents.len()
    }

    /// Whether it holds none, which happens only if none were asked for.
    pub fn is_empty(&self) -> bool {
        self.taken.contents.is_empty()
    }

    /// The payloads, in receive order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> + DoubleEndedIterator + Clone {
        self.taken.contents.iter().map(|message| &message.payload)
    }

    /// Acks every message, and returns the payloads.
    pub fn ack(mut self) -> Result<Vec<T>, SettleError> {
        let messages = mem::take(&mut self.taken.contents);
        let envelopes = messages.iter().map(|message| &message.envelope);
        self.taken.seat.ack(self.taken.token, envelopes)?;
        Ok(Message::payloads(messages))
    }

    /// [Fails](Delivery::fail) every message with the same [`Failure`]. Each spends an attempt of
    /// its own, so if one of them may be to blame, iterate and settle them one by one.
    pub fn fail(self, failure: impl Into<Failure>) -> Result<(), SettleError> {
        let failure = failure.into();
        self.give_back(Verdict::Fail(failure))
    }

    /// [Nacks](Delivery::nack) every message.
    pub fn nack(self) -> Result<(), SettleError> {
        self.give_back(Verdict::NACK)
    }

    /// [Releases](Delivery::release) every message.
    pub fn release(self) -> Result<(), SettleError> {
        self.give_back(Verdict::Release)
    }

    fn give_back(mut self, verdict: Verdict) -> Result<(), SettleError> {
        if self.is_empty() {
            return Ok(());
        }
        let Taken {
            contents: messages,
            seat,
            token,
        } = &mut self.taken;
        seat.give_back(*token, mem::take(messages), verdict)
    }
}

impl<T> IntoIterator for Batch<T> {
    type Item = Delivery<T>;
    type IntoIter = vec::IntoIter<Delivery<T>>;

    fn into_iter(mut self) -> Self::IntoIter {
        let Taken {
            contents: messages,
            seat,
            token,
        } = &mut self.taken;
        let deliveries = messages.drain(..).zip(*token..).map(|(message, token)| {
            let seat = seat.clone();
            Delivery::new(Taken {
                contents: message,
                seat,
                token,
            })
        });
        deliveries.collect::<Vec<_>>().into_iter()
    }
}

impl<T> Drop for Batch<T> {
    fn drop(&mut self) {
        let Taken {
            contents: messages,
            seat,
            token,
        } = &mut self.taken;
        if !messages.is_empty() {
            seat.abandon(*token, mem::take(messages));
        }
    }
}

impl<T> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
