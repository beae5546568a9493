use std::{fmt, mem, slice, vec};

use super::delivery::{UNSETTLED, verdict_of_a_drop};
use crate::engine::{Hand, Verdict};
use crate::runtime::Link;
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
    hand: Hand<T>,
    /// `None` once the batch is acked or taken apart.
    link: Option<Link<T>>,
}

impl<T> Batch<T> {
    pub(super) fn new(link: Link<T>, hand: Hand<T>) -> Self {
        let link = Some(link);
        Self { hand, link }
    }

    /// How many messages it holds.
    pub fn len(&self) -> usize {
        self.hand.len()
    }

    /// Whether it holds none, which happens only if none were asked for.
    pub fn is_empty(&self) -> bool {
        self.hand.is_empty()
    }

    /// The payloads, in receive order.
    pub fn iter(&self) -> slice::Iter<'_, T> {
        self.hand.payloads.iter()
    }

    /// Acks every message, and returns the payloads.
    ///
    /// # Errors
    ///
    /// As for [`Delivery::ack`], if it fails for any message. The others are acked all the same.
    pub fn ack(mut self) -> Result<Vec<T>, SettleError> {
        let link = self.link.take().expect(UNSETTLED);
        let acked = link.ack(&self.hand);
        link.recycle();
        acked.map(|()| mem::take(&mut self.hand.payloads))
    }

    /// [Fails](Delivery::fail) every message with the same [`Failure`]. Each spends an attempt of
    /// its own, so if one of them may be to blame, iterate and settle them one by one.
    ///
    /// # Errors
    ///
    /// As for [`Delivery::fail`], if it fails for any message. The others are settled all the same.
    pub fn fail(mut self, failure: impl Into<Failure>) -> Result<(), SettleError> {
        self.give_back(&Verdict::Fail(failure.into()))
    }

    /// [Nacks](Delivery::nack) every message.
    pub fn nack(self) -> Result<(), SettleError> {
        self.fail(Failure::NACK)
    }

    /// [Releases](Delivery::release) every message.
    pub fn release(self) -> Result<(), SettleError> {
        self.fail(Failure::RELEASE)
    }

    fn give_back(&mut self, verdict: &Verdict) -> Result<(), SettleError> {
        let Some(link) = self.link.as_ref().filter(|_| !self.is_empty()) else {
            return Ok(());
        };
        let mut messages: Vec<_> = mem::take(&mut self.hand).into_messages().collect();
        link.give_back(&mut messages, verdict)
    }
}

impl<T> IntoIterator for Batch<T> {
    type Item = Delivery<T>;
    type IntoIter = vec::IntoIter<Delivery<T>>;

    fn into_iter(mut self) -> Self::IntoIter {
        let link = self.link.take().expect(UNSETTLED);
        let deliveries = mem::take(&mut self.hand)
            .into_messages()
            .map(|(receipt, payload)| {
                let payload = payload.expect("a batch has its payloads");
                Delivery::new(link.clone(), receipt, payload)
            });
        deliveries.collect::<Vec<_>>().into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Batch<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> Drop for Batch<T> {
    fn drop(&mut self) {
        _ = self.give_back(&verdict_of_a_drop());
    }
}

impl<T> fmt::Debug for Batch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
