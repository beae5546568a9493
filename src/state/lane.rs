//! The ready messages of one priority, in id order.

use super::sorted::{Sorted, merge};
use crate::MessageId;
use crate::message::{Message, Peek, Plain, Stamp};

/// A growing backlog costs more in fresh pages than in all else together, so messages without
/// terms are kept apart, a word smaller.
pub(super) struct Lane<T> {
    /// Ten idle lanes keep less than a mebibyte between them.
    plain: Sorted<Plain<T>, { 64 * 1024 }>,
    others: Sorted<Message<T>>,
}

impl<T> Default for Lane<T> {
    fn default() -> Self {
        Self {
            plain: Sorted::default(),
            others: Sorted::default(),
        }
    }
}

impl<T> Lane<T> {
    pub(super) fn len(&self) -> usize {
        self.plain.len() + self.others.len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.others.is_empty()
    }

    pub(super) fn insert(&mut self, message: Message<T>) {
        let stamp = message.envelope.stamp;
        match message.envelope.terms {
            Some(_) => self.others.insert(message),
            None => self.plain.insert(Plain {
                stamp,
                payload: message.payload,
            }),
        }
    }

    /// Inserts a message that was sent after all others.
    #[inline(always)]
    pub(super) fn push_newest(&mut self, message: Plain<T>) {
        self.plain.push_last(message);
    }

    pub(super) fn first(&self) -> Option<Stamp> {
        let plain = self.plain.first().map(|message| message.stamp);
        let other = self.others.first().map(|message| message.envelope.stamp);
        plain.into_iter().chain(other).min()
    }

    #[inline(always)]
    pub(super) fn pop_first(&mut self) -> Option<Message<T>> {
        if !self.others.is_empty() && (self.plain.is_empty() || self.starts_with_terms()) {
            self.others.pop_first()
        } else {
            self.plain.pop_first().map(Message::from)
        }
    }

    fn starts_with_terms(&self) -> bool {
        self.first() == self.others.first().map(|message| message.envelope.stamp)
    }

    /// Takes up to `max` messages from the front, if the lane has none but plain ones. It may stop
    /// early. Returns how many it took.
    #[inline(always)]
    pub(super) fn pop_plain(&mut self, max: usize, sink: impl FnMut(Plain<T>)) -> usize {
        if self.others.is_empty() {
            self.plain.pop_many(max, sink)
        } else {
            0
        }
    }

    pub(super) fn get(&self, id: MessageId) -> Option<Peek<'_, T>> {
        (self.others.get(id).map(Message::peek)).or_else(|| self.plain.get(id).map(Plain::peek))
    }

    pub(super) fn remove(&mut self, id: MessageId) -> Option<Message<T>> {
        (self.others.remove(id)).or_else(|| self.plain.remove(id).map(Message::from))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Peek<'_, T>> {
        merge(
            self.plain.iter().map(Plain::peek),
            self.others.iter().map(Message::peek),
        )
    }
}
