//! The dead letters that the queue stores, in order of death.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::collections::Ordered;
use crate::types::record::{Attempts, Change, Progress, Stage};
use crate::types::time::Time;
use crate::{DeadLetter, MessageId};

/// A dead letter, with what the queue needs to keep or revive it.
pub(crate) struct Dead<T> {
    pub(crate) letter: Letter<T>,
    /// Grows with each death.
    pub(super) order: u64,
    /// On the queue's own clock, which a change of the wall clock cannot upset.
    pub(super) expires: Time,
    /// The size of the encoded payload; 0 if the queue is not durable.
    pub(super) size: u32,
}

pub(crate) enum Letter<T> {
    InMemory(DeadLetter<T>),
    /// Its payload is only on disk.
    OnDisk(DeadLetter<()>),
}

impl<T> Letter<T> {
    pub(crate) fn new(letter: DeadLetter<()>, payload: Option<T>) -> Self {
        match payload {
            Some(payload) => Self::InMemory(letter.with(payload)),
            None => Self::OnDisk(letter),
        }
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        matches!(self, Self::InMemory(_))
    }

    /// All of it but the payload.
    pub(crate) fn describe(&self) -> DeadLetter<()> {
        match self {
            Self::InMemory(letter) => letter.describe(),
            Self::OnDisk(letter) => letter.clone(),
        }
    }

    /// Takes the payload out, if it is in memory.
    pub(crate) fn unload(&mut self) -> Option<T> {
        match std::mem::replace(self, Self::OnDisk(self.describe())) {
            Self::InMemory(letter) => Some(letter.payload),
            Self::OnDisk(_) => None,
        }
    }

    /// The whole letter, with its payload fetched if need be.
    pub(crate) fn load(self, load: impl FnOnce(MessageId) -> Option<T>) -> Option<DeadLetter<T>> {
        match self {
            Self::InMemory(letter) => Some(letter),
            Self::OnDisk(letter) => load(letter.id).map(|payload| letter.with(payload)),
        }
    }

    pub(crate) fn id(&self) -> MessageId {
        match self {
            Self::InMemory(letter) => letter.id,
            Self::OnDisk(letter) => letter.id,
        }
    }
}

impl<T> Dead<T> {
    /// The same letter, as if its payload were only on disk.
    pub(crate) fn describe(&self) -> Self {
        Self {
            letter: Letter::OnDisk(self.letter.describe()),
            ..*self
        }
    }

    /// What a durable queue stores of its death, and of whether the callback was `offered` it.
    pub(crate) fn change(&self, offered: bool) -> Change {
        let letter = self.letter.describe();
        let progress = Progress {
            stage: Stage::Dead {
                order: self.order,
                reason: letter.reason,
                offered,
            },
            priority: letter.priority,
            rank: letter.options.rank,
            attempts: Attempts {
                failures: letter.redelivery_count,
                error: letter.error.map(Arc::new),
                ..Attempts::default()
            },
            due: Time::ZERO,
            expires: self.expires,
            ready_since: Time::ZERO,
        };
        Change::Progress(letter.id, progress)
    }
}

pub(super) struct DeadLetters<T> {
    by_order: Ordered<u64, Box<Dead<T>>>,
    /// This also has the letters that are *lent*: a redrive is looking at them, outside the lock.
    order_of: Ordered<MessageId, u64>,
    last_order: u64,
    /// How many letters the callback has yet to finish with.
    calling_back: usize,
    /// Stored messages that the queue left out, because their payloads do not decode.
    undecodable: BTreeSet<MessageId>,
}

impl<T> Default for DeadLetters<T> {
    fn default() -> Self {
        Self {
            by_order: Ordered::default(),
            order_of: Ordered::default(),
            last_order: 0,
            calling_back: 0,
            undecodable: BTreeSet::new(),
        }
    }
}

impl<T> DeadLetters<T> {
    pub(super) fn len(&self) -> usize {
        self.order_of.len()
    }

    /// How many are here and not lent.
    pub(super) fn at_hand(&self) -> usize {
        self.by_order.len()
    }

    pub(super) fn contains(&self, id: MessageId) -> bool {
        self.order_of.get(id).is_some()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Letter<T>> {
        self.by_order.iter().map(|(_, dead)| &dead.letter)
    }

    pub(super) fn last_order(&self) -> u64 {
        self.last_order
    }

    /// The order of a new death, or of one from an earlier run.
    pub(super) fn count_death(&mut self, known: Option<u64>) -> u64 {
        let order = known.unwrap_or(self.last_order + 1);
        self.last_order = self.last_order.max(order);
        order
    }

    pub(super) fn insert(&mut self, dead: Box<Dead<T>>) {
        self.order_of.insert(dead.letter.id(), dead.order);
        self.give_back(dead);
    }

    pub(super) fn remove(&mut self, id: MessageId) -> Option<Box<Dead<T>>> {
        let dead = self.by_order.remove(*self.order_of.get(id)?)?;
        self.forget(id);
        Some(dead)
    }

    /// Takes out the oldest, unless it died after the one with order `last`.
    pub(super) fn remove_oldest(&mut self, last: u64) -> Option<Box<Dead<T>>> {
        self.by_order.first_key().filter(|order| *order <= last)?;
        let (_, dead) = self.by_order.pop_first()?;
        self.forget(dead.letter.id());
        Some(dead)
    }

    /// Lends the oldest in a range. It must be [given back](Self::give_back) or
    /// [forgotten](Self::forget).
    pub(super) fn lend(&mut self, orders: std::ops::RangeInclusive<u64>) -> Option<Box<Dead<T>>> {
        let &(order, _) = self.by_order.iter_from(*orders.start()).next()?;
        self.by_order
            .remove(Some(order).filter(|order| orders.contains(order))?)
    }

    pub(super) fn give_back(&mut self, dead: Box<Dead<T>>) {
        self.by_order.insert(dead.order, dead);
    }

    pub(super) fn forget(&mut self, id: MessageId) {
        self.order_of.remove(id);
    }

    pub(super) fn is_calling_back(&self) -> bool {
        self.calling_back > 0
    }

    pub(super) fn begin_callback(&mut self) {
        self.calling_back += 1;
    }

    pub(super) fn end_callback(&mut self) {
        self.calling_back -= 1;
    }

    pub(super) fn undecodable(&mut self) -> &mut BTreeSet<MessageId> {
        &mut self.undecodable
    }
}
