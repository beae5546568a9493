//! What a receive takes out of the engine.

use super::messages::{Slot, Token};
use crate::types::id::Stamp;
use crate::types::time::Time;
use crate::{MessageId, MessageInfo};

/// Says which message a delivery stands for.
pub(crate) struct Receipt {
    pub(crate) stamp: Stamp,
    pub(crate) failures: u32,
    /// `None` for a plain message, of which the engine keeps only a count while it is in flight.
    pub(super) slot: Option<Slot>,
    pub(super) token: Token,
    /// For a delivery that can outlive its slot, unless there is nothing to tell.
    pub(crate) snapshot: Option<Box<Snapshot>>,
}

/// A message's info as of its receive, and the deadline that keeps it up to date.
pub(crate) struct Snapshot {
    pub(crate) info: MessageInfo,
    pub(crate) expires: Time,
}

impl Receipt {
    #[inline(always)]
    pub(crate) fn plain(stamp: Stamp) -> Self {
        Self {
            stamp,
            failures: 0,
            slot: None,
            token: 0,
            snapshot: None,
        }
    }

    /// Enough to ask about the delivery.
    pub(crate) fn without_snapshot(&self) -> Self {
        Self {
            snapshot: None,
            ..*self
        }
    }

    /// Whether its ack is only a count.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.slot.is_none()
    }
}

/// Messages that were received together. Payloads are kept apart, so that acking a batch hands
/// them over without a copy.
pub(crate) struct Hand<T> {
    /// The plain messages that it begins with, which are often all.
    plain: Vec<Stamp>,
    /// The messages after those.
    receipts: Vec<Receipt>,
    pub(crate) payloads: Vec<T>,
    /// The positions of those whose payloads are still only on disk, where no message is plain.
    on_disk: Vec<usize>,
}

impl<T> Default for Hand<T> {
    fn default() -> Self {
        Self {
            plain: Vec::new(),
            receipts: Vec::new(),
            payloads: Vec::new(),
            on_disk: Vec::new(),
        }
    }
}

impl<T> Hand<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.plain.len() + self.receipts.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many plain messages it begins with.
    #[inline]
    pub(crate) fn plain_len(&self) -> usize {
        self.plain.len()
    }

    /// The receipts of the rest. With a disk or an ack timeout, that is all of them.
    #[inline]
    pub(crate) fn receipts(&self) -> &[Receipt] {
        &self.receipts
    }

    pub(crate) fn reserve(&mut self, count: usize) {
        self.plain.reserve(count);
        self.payloads.reserve(count);
    }

    /// Takes out the receipt of its only message.
    #[inline(always)]
    pub(crate) fn take_receipt(&mut self) -> Receipt {
        let receipt = (self.receipts.pop()).or_else(|| self.plain.pop().map(Receipt::plain));
        receipt.expect("a message was received")
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push(&mut self, receipt: Receipt, payload: &mut Option<T>) {
        match payload.take() {
            Some(payload) => self.payloads.push(payload),
            None => self.on_disk.push(self.len()),
        }
        self.receipts.push(receipt);
    }

    #[inline]
    pub(super) fn push_plain(&mut self, messages: impl ExactSizeIterator<Item = (Stamp, T)>) {
        // Filling places that are there already is quicker than pushing.
        let (len, start) = (messages.len(), self.plain.len());
        self.plain.resize(start + len, Stamp::ANY);
        let mut places = self.plain[start..].iter_mut();
        self.payloads.extend(messages.map(|(stamp, payload)| {
            places.next().into_iter().for_each(|place| *place = stamp);
            payload
        }));
        if !self.receipts.is_empty() {
            self.receipts
                .extend(self.plain.drain(start..).map(Receipt::plain));
        }
    }

    /// Fetches the payloads that are only on disk. If that fails, nothing has changed.
    pub(crate) fn load<E>(&mut self, load: impl Fn(MessageId) -> Result<T, E>) -> Result<(), E> {
        if self.on_disk.is_empty() {
            return Ok(());
        }
        let missing = self.on_disk.iter();
        let loaded = missing.map(|index| load(self.receipts[*index].stamp.id()));
        let mut loaded = loaded.collect::<Result<Vec<_>, _>>()?.into_iter();
        for (receipt, payload) in std::mem::take(self).into_messages() {
            self.push(receipt, &mut payload.or_else(|| loaded.next()));
        }
        Ok(())
    }

    /// Each receipt, with its payload if that is in memory.
    pub(crate) fn into_messages(self) -> impl Iterator<Item = (Receipt, Option<T>)> {
        let mut payloads = self.payloads.into_iter();
        let mut on_disk = self.on_disk.into_iter().peekable();
        let plain = self.plain.into_iter().map(Receipt::plain);
        let receipts = plain.chain(self.receipts).enumerate();
        receipts.map(move |(index, receipt)| match on_disk.next_if_eq(&index) {
            Some(_) => (receipt, None),
            None => (receipt, payloads.next()),
        })
    }
}
