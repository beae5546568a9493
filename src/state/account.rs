//! What the queue knows of each consumer.

use std::ops::{Index, IndexMut};

use super::keyed::Keyed;
use super::sorted::Sorted;
use crate::ConsumerConfig;
use crate::message::{ConsumerId, Envelope, Stamp, Token};
use crate::time::Time;

/// Lasts until the consumer is dropped and the last of its deliveries is settled.
pub(super) struct Account<T> {
    pub(super) config: ConsumerConfig,
    pub(super) tracking: Tracking,
    /// Whether a receive has nothing to do for a plain message but count it.
    pub(super) plain: bool,
    pub(super) attached: bool,
    /// Whether the consumer sleeps, and needs rousing when this account changes.
    pub(super) asleep: bool,
    pub(super) in_flight: usize,
    pub(super) receipts: Sorted<Receipt<T>>,
    /// How many of those in flight were dropped in `Cumulative` mode.
    pub(super) dropped: usize,
    /// How many groups have messages waiting behind a dropped one.
    pub(super) stalled_groups: usize,
    /// The eager buffer, by turn. The messages themselves are parked.
    pub(super) buffer: Sorted<(u64, Stamp)>,
    /// Its place in the eager rota.
    pub(super) turn: u64,
    /// While an async loop runs: the first token that can be of the delivery in its hands.
    pub(super) supervised_from: Option<Token>,
    /// Whether that delivery has timed out, and still takes a `max_in_flight` place.
    pub(super) overdue: bool,
}

impl<T> Account<T> {
    /// How many more deliveries the prefetch limit allows.
    #[inline]
    pub(super) fn room(&self) -> usize {
        self.config.prefetch - self.in_flight
    }
}

/// What the queue keeps of a message in flight. The message itself is in its `Delivery`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tracking {
    /// Only a count, because nothing but the delivery can settle it.
    Counted,
    /// A receipt, because a later ack may cover it.
    Cumulative,
    /// A receipt with a copy of the payload, because it may time out.
    Timed,
}

pub(super) struct Receipt<T> {
    pub(super) token: Token,
    pub(super) envelope: Envelope,
    /// `Timed`: the copy. `Cumulative`: the payload, once its delivery was dropped.
    pub(super) payload: Option<T>,
    pub(super) deadline: Time,
}

impl<T> Keyed for Receipt<T> {
    type Key = Token;

    fn key(&self) -> Token {
        self.token
    }
}

pub(super) struct Accounts<T> {
    slots: Vec<Option<Account<T>>>,
    free: Vec<ConsumerId>,
}

impl<T> Default for Accounts<T> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
        }
    }
}

impl<T> Accounts<T> {
    pub(super) fn open(&mut self, account: Account<T>) -> ConsumerId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            ConsumerId(self.slots.len() - 1)
        });
        self.slots[id.0] = Some(account);
        id
    }

    pub(super) fn close(&mut self, id: ConsumerId) {
        self.slots[id.0] = None;
    }

    pub(super) fn reuse(&mut self, id: ConsumerId) {
        self.free.push(id);
    }

    /// For a delivery that may have outlived its account. If the id was used again, the new
    /// account has no receipt with that delivery's token, or an earlier one.
    pub(super) fn receipts(&mut self, id: ConsumerId) -> Option<&mut Sorted<Receipt<T>>> {
        Some(&mut self.slots[id.0].as_mut()?.receipts)
    }
}

impl<T> Index<ConsumerId> for Accounts<T> {
    type Output = Account<T>;

    #[inline]
    fn index(&self, id: ConsumerId) -> &Account<T> {
        self.slots[id.0].as_ref().expect("the account is open")
    }
}

impl<T> IndexMut<ConsumerId> for Accounts<T> {
    #[inline]
    fn index_mut(&mut self, id: ConsumerId) -> &mut Account<T> {
        self.slots[id.0].as_mut().expect("the account is open")
    }
}
