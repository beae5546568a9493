//! The ready messages of one priority, in id order but for those that a group has pulled forward.

use std::collections::BTreeMap;

use super::sorted::{Sorted, merge};
use crate::MessageId;
use crate::message::{Message, Peek, Plain, Stamp};

/// A growing backlog costs more in fresh pages than in all else together, so messages without
/// terms are kept apart, a word smaller.
pub(super) struct Lane<T> {
    /// Ten idle lanes keep less than a mebibyte between them.
    plain: Sorted<Plain<T>, { 64 * 1024 }>,
    others: Sorted<Message<T>>,
    pulled: Pulled<T>,
}

/// The messages that stand where they joined the lane, and not by their ids.
struct Pulled<T> {
    by_id: BTreeMap<MessageId, (Place, Message<T>)>,
    by_place: BTreeMap<Place, MessageId>,
    pulls: u64,
}

/// The first id that stands behind a pulled message, and the number of its pull.
type Place = (MessageId, u64);

impl<T> Default for Lane<T> {
    fn default() -> Self {
        Self {
            plain: Sorted::default(),
            others: Sorted::default(),
            pulled: Pulled {
                by_id: BTreeMap::new(),
                by_place: BTreeMap::new(),
                pulls: 0,
            },
        }
    }
}

impl<T> Lane<T> {
    pub(super) fn len(&self) -> usize {
        self.plain.len() + self.others.len() + self.pulled.by_id.len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.is_all_plain()
    }

    #[inline]
    fn is_all_plain(&self) -> bool {
        self.others.is_empty() && self.pulled.by_id.is_empty()
    }

    pub(super) fn push_pulled(&mut self, message: Message<T>, next_id: MessageId) {
        self.pulled.pulls += 1;
        let (id, place) = (message.envelope.id(), (next_id, self.pulled.pulls));
        self.pulled.by_place.insert(place, id);
        self.pulled.by_id.insert(id, (place, message));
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

    /// The message that was sent first.
    pub(super) fn first(&self) -> Option<Stamp> {
        let pulled = self.pulled().next().map(|message| message.stamp);
        pulled.into_iter().chain(self.first_by_id()).min()
    }

    fn pulled(&self) -> impl Iterator<Item = Peek<'_, T>> {
        self.pulled.by_id.values().map(|(_, it)| it.peek())
    }

    /// The first of those that stand by their ids.
    fn first_by_id(&self) -> Option<Stamp> {
        let plain = self.plain.first().map(|message| message.stamp);
        let other = self.others.first().map(|message| message.envelope.stamp);
        plain.into_iter().chain(other).min()
    }

    #[inline(always)]
    pub(super) fn pop_first(&mut self) -> Option<Message<T>> {
        if let Some((&(behind, _), &id)) = self.pulled.by_place.first_key_value()
            && self.first_by_id().is_none_or(|first| behind <= first.id())
        {
            self.remove(id)
        } else if !self.others.is_empty() && (self.plain.is_empty() || self.starts_with_terms()) {
            self.others.pop_first()
        } else {
            self.plain.pop_first().map(Message::from)
        }
    }

    fn starts_with_terms(&self) -> bool {
        self.first_by_id() == self.others.first().map(|message| message.envelope.stamp)
    }

    /// Takes up to `max` messages from the front, if the lane has none but plain ones. It may stop
    /// early. Returns how many it took.
    #[inline(always)]
    pub(super) fn pop_plain(&mut self, max: usize, sink: impl FnMut(Plain<T>)) -> usize {
        if self.is_all_plain() {
            self.plain.pop_many(max, sink)
        } else {
            0
        }
    }

    pub(super) fn get(&self, id: MessageId) -> Option<Peek<'_, T>> {
        if let Some((_, message)) = self.pulled.by_id.get(&id) {
            return Some(message.peek());
        }
        (self.others.get(id).map(Message::peek)).or_else(|| self.plain.get(id).map(Plain::peek))
    }

    pub(super) fn remove(&mut self, id: MessageId) -> Option<Message<T>> {
        if let Some((place, message)) = self.pulled.by_id.remove(&id) {
            self.pulled.by_place.remove(&place);
            return Some(message);
        }
        (self.others.remove(id)).or_else(|| self.plain.remove(id).map(Message::from))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Peek<'_, T>> {
        merge(
            self.plain.iter().map(Plain::peek),
            merge(self.others.iter().map(Message::peek), self.pulled()),
        )
    }
}
