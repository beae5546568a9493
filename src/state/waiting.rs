//! Where waiting messages are: the one way in, and the one way out.
//!
//! A ready message is in a lane. Any other is parked, with the reason in its terms.

use super::State;
use super::sorted::{Sorted, merge};
use crate::message::{Envelope, Message, Parked, Peek, Plain, Stamp};
use crate::priority::LANES;
use crate::time::{Now, Time};
use crate::{DeadReason, MessageId, Order, key};

/// The waiting messages that are not ready, by their own priority.
pub(super) struct Parking<T> {
    len: usize,
    rows: [Sorted<Message<T>>; LANES],
}

impl<T> Default for Parking<T> {
    fn default() -> Self {
        Self {
            len: 0,
            rows: Default::default(),
        }
    }
}

impl<T> Parking<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn row(&self, lane: usize) -> &Sorted<Message<T>> {
        &self.rows[lane]
    }
}

impl<T> State<T> {
    /// The one way in: for a send, a return, a redrive and a restore.
    #[inline(never)]
    pub(super) fn enqueue(&mut self, message: Message<T>, now: &Now) {
        let (stamp, terms) = (message.envelope.stamp, message.envelope.terms());
        if terms.is_expired(now) {
            return self.bury(message, DeadReason::Expired, now);
        }
        self.stats.depth[stamp.lane()] += 1;
        self.schedule_expiry(terms.expires, stamp);
        let delayed = terms.due != Time::ZERO && terms.due > now.get();
        if delayed {
            self.schedule_delay(terms.due, stamp);
        }
        match (&terms.group, delayed) {
            (Some(_), _) => self.join_group(message, delayed),
            (None, true) => self.park(message, Parked::Delayed),
            (None, false) => self.lanes.insert(stamp.lane(), message),
        }
    }

    /// What [`enqueue`](Self::enqueue) comes to for a new message without terms.
    #[inline(always)]
    pub(super) fn enqueue_newest(&mut self, message: Plain<T>) {
        self.stats.depth[message.stamp.lane()] += 1;
        self.lanes.push_newest(message);
    }

    /// The one way out, for a message that has left its lane or its parking place. It then goes
    /// in flight, back to [`enqueue`](Self::enqueue), or to [`retire`](Self::retire).
    #[inline]
    pub(super) fn delist(&mut self, envelope: &Envelope) {
        self.stats.depth[envelope.stamp.lane()] -= 1;
        if let Some(terms) = &envelope.terms {
            self.schedule.cancel_expiry(terms.expires, envelope.stamp);
            if let Some(group) = &terms.group {
                self.leave_group(group, envelope.stamp);
            }
        }
    }

    /// Takes out a waiting message, wherever it is. It is looked for at `likely` first.
    pub(super) fn withdraw(&mut self, id: MessageId, likely: usize) -> Option<Message<T>> {
        let message = search_order(likely).find_map(|lane| {
            self.lanes
                .remove(lane, id)
                .or_else(|| self.unpark(lane, id))
        })?;
        self.delist(&message.envelope);
        Some(message)
    }

    pub(super) fn find(&self, id: MessageId, likely: usize) -> Option<Peek<'_, T>> {
        search_order(likely).find_map(|lane| {
            self.lanes
                .lane(lane)
                .get(id)
                .or_else(|| self.parking.row(lane).get(id).map(Message::peek))
        })
    }

    /// Frees the keys of a message that has come to its end.
    #[inline]
    pub(super) fn retire(&mut self, envelope: &Envelope) {
        let Some(terms) = &envelope.terms else { return };
        if let Some(key) = &terms.dedup_key
            && self.dedup_keys.get(key) == Some(&envelope.id())
        {
            key::forget(&mut self.dedup_keys, key);
        }
        if let Some(group) = &terms.group {
            self.regroup(group);
        }
    }

    pub(super) fn park(&mut self, mut message: Message<T>, reason: Parked) {
        message.envelope.terms_mut().parked = Some(reason);
        *self.parked_count(reason) += 1;
        self.parking.len += 1;
        self.parking.rows[message.envelope.stamp.lane()].insert(message);
    }

    pub(super) fn unpark(&mut self, lane: usize, id: MessageId) -> Option<Message<T>> {
        self.unpark_if(lane, id, |_| true)
    }

    pub(super) fn unpark_if(
        &mut self,
        lane: usize,
        id: MessageId,
        test: impl FnOnce(&Message<T>) -> bool,
    ) -> Option<Message<T>> {
        let mut message = self.parking.rows[lane].remove_if(id, test)?;
        self.parking.len -= 1;
        let stamp = message.envelope.stamp;
        let terms = message.envelope.terms_mut();
        let reason = terms.parked.take().expect("a parked message says why");
        *self.parked_count(reason) -= 1;
        match reason {
            Parked::Delayed => self.schedule.cancel_delay(terms.due, stamp),
            Parked::Buffered { consumer, turn } => self.unbuffer(consumer, turn, stamp),
            Parked::BehindGroup => {}
        }
        Some(message)
    }

    fn parked_count(&mut self, reason: Parked) -> &mut usize {
        match reason {
            Parked::Delayed => &mut self.stats.delayed,
            Parked::BehindGroup => &mut self.stats.held,
            Parked::Buffered { .. } => &mut self.stats.buffered,
        }
    }

    /// The messages that are ready in `lane` or parked at its priority, oldest first.
    pub(super) fn waiting_at(&self, lane: usize) -> impl Iterator<Item = Peek<'_, T>> {
        merge(
            self.lanes.lane(lane).iter(),
            self.parking.row(lane).iter().map(Message::peek),
        )
    }

    pub(super) fn oldest(&self) -> Option<Stamp> {
        let ready = (0..LANES).filter_map(|lane| self.lanes.lane(lane).first());
        let parked = self.parking.rows.iter().filter_map(Sorted::first);
        ready
            .chain(parked.map(|message| message.envelope.stamp))
            .min()
    }

    pub(super) fn count_at(&self, lane: usize) -> usize {
        self.lanes.lane(lane).len() + self.parking.row(lane).len()
    }

    /// Every waiting message: by lane and then by id, or by id alone under [`Order::Fifo`].
    pub(crate) fn listing(&self) -> Box<dyn Iterator<Item = Peek<'_, T>> + '_> {
        let lanes = (0..LANES).rev().map(|lane| self.waiting_at(lane));
        match self.config.order {
            Order::Fifo => lanes.fold(Box::new(std::iter::empty()), |all, lane| {
                Box::new(merge(all, lane))
            }),
            _ => Box::new(lanes.flatten()),
        }
    }
}

fn search_order(likely: usize) -> impl Iterator<Item = usize> {
    (likely..LANES).chain(0..likely)
}
