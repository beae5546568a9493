//! The ack that takes no lock, from the queue's side.
//!
//! Acking a plain message changes nothing but counts. So it only adds to a counter in its
//! consumer's [`Link`], and the engine is credited when someone needs the figure. Whoever goes to
//! sleep on that figure first *watches* the link, by setting a bit in the same word, which sends
//! every later ack to the lock. Both sides use one atomic operation on one word, so either the
//! sleeper sees the ack or the ack sees the sleeper.
//!
//! A consumer that may have plain deliveries is watched or *active*. Only the active ones are ever
//! visited, so idle consumers cost nothing, however many there are.

use std::collections::BTreeSet;

use super::waiters::List;
use super::{Core, Link};
use crate::engine::ConsumerId;
use crate::types::time::Now;

pub(super) struct Acks<T> {
    /// By the consumer's index, from its start until its last delivery is settled.
    entries: Vec<Option<Entry<T>>>,
    len: usize,
    active: BTreeSet<ConsumerId>,
}

struct Entry<T> {
    link: Link<T>,
    /// How many of the link's acks the engine knows of.
    credited: u64,
    is_active: bool,
    is_watched: bool,
    is_attached: bool,
}

impl<T> Default for Acks<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            len: 0,
            active: BTreeSet::new(),
        }
    }
}

impl<T> Acks<T> {
    pub(super) fn insert(&mut self, link: Link<T>) {
        let index = link.consumer().index();
        self.entries
            .resize_with(self.entries.len().max(index + 1), || None);
        self.entries[index] = Some(Entry {
            link,
            credited: 0,
            is_active: false,
            is_watched: false,
            is_attached: true,
        });
        self.len += 1;
    }

    pub(super) fn remove(&mut self, consumer: ConsumerId) {
        self.entries[consumer.index()] = None;
        self.active.remove(&consumer);
        self.len -= 1;
    }

    /// Whether the queue has no consumer and no delivery.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub(super) fn is_active(&self, consumer: ConsumerId) -> bool {
        matches!(self.entries.get(consumer.index()), Some(Some(entry)) if entry.is_active)
    }

    #[inline]
    fn entry(&mut self, consumer: ConsumerId) -> Option<&mut Entry<T>> {
        self.entries.get_mut(consumer.index())?.as_mut()
    }

    fn set_active(&mut self, consumer: ConsumerId, is_active: bool) {
        if let Some(entry) = self.entry(consumer).filter(|it| it.is_active != is_active) {
            entry.is_active = is_active;
            match is_active {
                true => self.active.insert(consumer),
                false => self.active.remove(&consumer),
            };
        }
    }
}

impl<T> Core<T> {
    /// Credits the engine with a link's new acks, and starts or ends a watch if `watch` says so.
    #[inline(always)]
    fn credit(&mut self, consumer: ConsumerId, watch: Option<bool>) {
        let Some(entry) = self.acks.entry(consumer) else {
            return;
        };
        let acks = match watch.filter(|watch| *watch != entry.is_watched) {
            Some(watch) => {
                entry.is_watched = watch;
                entry.link.set_watched(watch)
            }
            None => entry.link.acks(),
        };
        let new = acks - std::mem::replace(&mut entry.credited, acks);
        if new > 0 {
            self.engine.credit_acks(consumer, new as usize);
        }
    }

    /// Comes before every receive but the quickest.
    #[inline(always)]
    pub(super) fn prepare_to_receive(&mut self, consumer: ConsumerId) {
        if self.needs_every_ack() {
            self.watch_active();
            self.credit(consumer, Some(true));
        } else {
            self.credit(consumer, None);
            if !self.acks.is_active(consumer) {
                self.acks.set_active(consumer, true);
            }
        }
    }

    /// Makes the engine's counts exact.
    pub(super) fn count_all_acks(&mut self) {
        let mut active = std::mem::take(&mut self.acks.active);
        active.retain(|&consumer| {
            self.credit(consumer, None);
            let is_active = self.engine.has_deliveries(consumer);
            self.acks
                .entry(consumer)
                .into_iter()
                .for_each(|it| it.is_active = is_active);
            is_active
        });
        self.acks.active = active;
    }

    /// Whether any ack could be what a `max_in_flight`, or someone who waits for the end, needs.
    #[inline]
    fn needs_every_ack(&self) -> bool {
        let awaits_the_end =
            self.waiters.has(List::Idle) || self.engine.is_closed() && !self.waiters.is_empty();
        self.engine.limits_flight()
            || awaits_the_end && (self.engine.waiting() == 0 || self.engine.is_stopped())
    }

    #[inline]
    pub(super) fn watch_acks_if_awaited(&mut self) {
        if self.needs_every_ack() {
            self.watch_active();
        }
    }

    fn watch_active(&mut self) {
        while let Some(&consumer) = self.acks.active.first() {
            self.watch(consumer);
        }
    }

    fn watch(&mut self, consumer: ConsumerId) {
        self.acks.set_active(consumer, false);
        self.credit(consumer, Some(true));
    }

    /// For a consumer that goes to sleep.
    pub(super) fn watch_acks_if_at_prefetch_limit(&mut self, consumer: ConsumerId) {
        if self.engine.room_of(consumer) == 0 {
            self.credit(consumer, Some(true));
        }
    }

    /// Nobody will look at the link again unasked, so it is watched until its last ack.
    pub(super) fn detach(&mut self, consumer: ConsumerId, now: &Now) {
        self.watch(consumer);
        if let Some(entry) = self.acks.entry(consumer) {
            entry.is_attached = false;
        }
        self.engine.detach(consumer, now);
    }

    /// An ack found its link watched. By now, the id may even be another consumer's.
    pub(super) fn answer_watch(&mut self, consumer: ConsumerId) {
        let is_attached = self.acks.entry(consumer).is_some_and(|it| it.is_attached);
        if !is_attached || self.needs_every_ack() {
            return self.credit(consumer, None);
        }
        self.credit(consumer, Some(false));
        self.acks.set_active(consumer, true);
        // The consumer may have counted this ack itself and be asleep on the next one. It has to
        // look again, and so watch again.
        if self.engine.room_of(consumer) == 0 {
            self.waiters.wake_consumer(consumer);
        }
    }
}
