//! What can be seen of the queue without changing it.

use std::time::Duration;

use crate::engine::filing::Place;
use crate::engine::listing::{self, Listed};
use crate::engine::messages::Slot;
use crate::engine::{Engine, Letter, Receipt};
use crate::types::id::Stamp;
use crate::types::key::{Key, Names};
use crate::types::saved::{SavedOptions, Timing};
use crate::types::time::{Now, Time};
use crate::{MessageId, MessageInfo, Priority, Stats, Status, TenantStats};

/// A look at a waiting message.
pub(crate) struct Peek<'a, T> {
    pub(crate) stamp: Stamp,
    pub(crate) failures: u32,
    /// `None` if it is only on disk.
    pub(crate) payload: Option<&'a T>,
    pub(crate) info: MessageInfo,
}

impl<T> Engine<T> {
    /// All of [`Stats`] but the sleeping receivers, which the engine does not know of.
    pub(crate) fn stats(&self, now: &Now) -> Stats {
        let mut stats = self
            .counts
            .stats(Priority::ALL.map(|lane| self.lanes.plain(lane).len()));
        stats.dead_letters = self.dead.len();
        stats.consumers = self.consumers.attached();
        stats.blocked_senders = self.admission.blocked();
        if let Some(ages) = &self.ages {
            stats.oldest_ready = ages.oldest_ready(now.get());
            stats.longest_in_flight = ages.longest_in_flight(now.get());
        }
        stats
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.counts.in_flight()
    }

    pub(crate) fn tenant_stats(&self, name: &Key) -> TenantStats {
        let tenant = self.tenants.names().find(name);
        tenant
            .map(|id| self.tenants[id].stats())
            .unwrap_or_default()
    }

    pub(crate) fn status(&self, id: MessageId) -> Status {
        let is_observed = self.ages.is_some();
        match self.messages.find(id).map(|slot| self.messages[slot].place) {
            Some(Place::Ready { .. } | Place::Buffered { .. }) => Status::Ready,
            Some(Place::Delayed { .. }) => Status::Delayed,
            Some(Place::Held | Place::Quarantined) => Status::Held,
            Some(_) if is_observed => Status::InFlight,
            // The answer must not depend on whether the message happens to be plain.
            Some(_) => Status::InFlightOrGone,
            None if !(MessageId::FIRST..self.next_id).contains(&id) => Status::Gone,
            None if self.lanes.find_plain(id).is_some() => Status::Ready,
            None if self.dead.contains(id) => Status::Dead,
            None if is_observed => Status::Gone,
            None => Status::InFlightOrGone,
        }
    }

    fn names_of(&self, slot: Slot) -> Names {
        let message = &self.messages[slot];
        Names {
            tenant: message
                .tenant
                .map(|id| self.tenants.names().name(id).clone()),
            group: message.group.map(|id| self.groups.name(id).clone()),
            key: message.key.map(|id| self.keys.name(id).clone()),
            coalesces: message.coalesces,
        }
    }

    pub(super) fn saved_options(&self, slot: Slot, now: &Now) -> SavedOptions {
        let message = &self.messages[slot];
        SavedOptions {
            names: self.names_of(slot),
            rank: message.terms.rank,
            timing: Timing::of(message.terms.due, message.terms.expires, now),
        }
    }

    pub(super) fn info_of(&self, slot: Slot, now: &Now) -> MessageInfo {
        let message = &self.messages[slot];
        let waited_until = match message.place {
            _ if self.ages.is_none() => None,
            Place::InFlight { .. } => Some(message.terms.received_at),
            place => place.is_ready_or_buffered().then(|| now.get()),
        };
        MessageInfo {
            names: self.names_of(slot),
            rank: message.terms.rank,
            delay_left: now.until(message.terms.due),
            ttl_left: now.until(message.terms.expires),
            waited: waited_until.map(|end| message.terms.ready_since.until(end)),
        }
    }

    /// For a delivery that cannot outlive its slot.
    pub(crate) fn info_of_delivery(&self, receipt: &Receipt, now: &Now) -> MessageInfo {
        receipt
            .slot
            .map_or(MessageInfo::PLAIN, |slot| self.info_of(slot, now))
    }

    /// Every waiting message, in the order of the listing.
    pub(crate) fn peek_at_waiting<'a>(&'a self, now: Now<'a>) -> impl Iterator<Item = Peek<'a, T>> {
        let waiting = self.messages.iter();
        let waiting =
            waiting.filter(|(_, message)| message.place.is_waiting() && !self.is_released());
        let others = waiting.map(|(slot, it)| (it.lane(), it.terms.stamp.id(), slot));
        let plain = Priority::ALL.map(|lane| {
            let plain = self.lanes.plain(lane).iter();
            plain.map(|(stamp, payload)| (*stamp, payload))
        });
        let listing = listing::merge(self.lanes.is_fifo(), plain, others.collect());
        listing.map(move |listed| match listed {
            Listed::Plain(stamp, payload) => Peek {
                stamp,
                failures: 0,
                payload: Some(payload),
                info: MessageInfo::PLAIN,
            },
            Listed::Other(slot) => Peek {
                stamp: self.messages[slot].terms.stamp,
                failures: self.messages[slot].attempts.failures,
                payload: self.messages[slot].payload.as_ref(),
                info: self.info_of(slot, &now),
            },
        })
    }

    /// Each delivery and its age, oldest first, if the queue is observed.
    pub(crate) fn peek_at_flight<'a>(
        &'a self,
        now: Now<'a>,
    ) -> impl Iterator<Item = (Stamp, MessageInfo, Duration)> {
        let slots = self.ages.iter().flat_map(|ages| ages.in_flight());
        slots.map(move |slot| {
            let message = &self.messages[slot];
            let age = Time::until(message.terms.received_at, now.get());
            (message.terms.stamp, self.info_of(slot, &now), age)
        })
    }

    pub(crate) fn peek_at_dead(&self) -> impl Iterator<Item = &Letter<T>> {
        self.dead.iter().take_while(|_| !self.is_released())
    }

    pub(crate) fn dead_letter_count(&self) -> usize {
        self.dead.at_hand()
    }
}
