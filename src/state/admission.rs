//! Whether a send may enter, and who must go to make room.

use std::collections::hash_map::Entry;

use super::line::Demand;
use super::{Spot, State};
use crate::key::{Key, KeyMap};
use crate::message::{Envelope, Message, Plain, Stamp, Terms};
use crate::priority::LANES;
use crate::time::Now;
use crate::{DeadReason, MessageId, Overflow, Priority, SendError, SendOptions};

pub(crate) enum Admission {
    /// The messages have ids, from this one on, and must now [`enter`](State::enter).
    Admitted(MessageId),
    /// There is no room yet, and the sender stands in line.
    Blocked(Spot),
    Refused(SendError<()>),
}

impl<T> State<T> {
    /// Whether [`admit`](Self::admit) would have nothing to check or do for `count` messages
    /// without keys, so that they can be [`accept`](Self::accept)ed at once.
    #[inline]
    pub(crate) fn is_open_to(&self, count: usize) -> bool {
        !self.closed & self.line.is_empty() & self.has_room(count)
    }

    #[inline(always)]
    pub(crate) fn accept(
        &mut self,
        messages: impl IntoIterator<Item = Message<T>>,
        count: usize,
        now: &Now,
    ) -> MessageId {
        let first_id = self.take_ids(count);
        self.stats.sent += count as u64;
        let mut id = first_id;
        for Message {
            envelope: Envelope { stamp, terms },
            payload,
        } in messages
        {
            let stamp = Stamp::new(id, stamp.priority());
            id = id.plus(1);
            match terms {
                None => self.enqueue_newest(Plain { stamp, payload }),
                Some(mut terms) => {
                    terms.start_clock(now);
                    let envelope = Envelope {
                        stamp,
                        terms: Some(terms),
                    };
                    self.enqueue(Message { envelope, payload }, now);
                }
            }
        }
        first_id
    }

    #[inline]
    pub(super) fn take_ids(&mut self, count: usize) -> MessageId {
        let next = self.next_id.plus(count);
        std::mem::replace(&mut self.next_id, next)
    }

    /// Decides on all of `messages` at once. A sender that is blocked gets a `spot` in the line.
    /// It must ask again with that, or [leave](Self::leave_line).
    pub(crate) fn admit(
        &mut self,
        messages: &mut [Message<T>],
        spot: &mut Option<Spot>,
        now: &Now,
    ) -> Admission {
        if let Some(spot) = spot.filter(|spot| !self.closed && self.line.is_blocked(*spot)) {
            return Admission::Blocked(spot);
        }
        let granted = self.leave_line(spot);
        if let Err(reason) = self.screen(messages) {
            return Admission::Refused(reason);
        }
        if granted.is_none() && self.config.capacity.is_some() {
            match self.line.demand(messages) {
                Some(demand) if self.can_meet(demand) || self.can_evict_for(demand) => {}
                Some(demand) if self.config.overflow == Overflow::Block => {
                    return Admission::Blocked(*spot.insert(self.line.join(demand)));
                }
                _ => return Admission::Refused(SendError::Full(())),
            }
        }

        let first_id = granted.unwrap_or_else(|| self.take_ids(messages.len()));
        for (index, Message { envelope, .. }) in messages.iter_mut().enumerate() {
            envelope.stamp = Stamp::new(first_id.plus(index), envelope.priority());
            if let Some(terms) = &mut envelope.terms {
                terms.start_clock(now);
            }
        }
        Admission::Admitted(first_id)
    }

    /// The reasons to refuse that no wait would mend.
    fn screen(&mut self, messages: &[Message<T>]) -> Result<(), SendError<()>> {
        let mut keys = terms_of(messages).flat_map(Terms::keys);
        if keys.any(|key| key.as_str().len() > SendOptions::MAX_KEY_LEN) {
            return Err(SendError::KeyTooLong(()));
        }
        if self.closed {
            return Err(SendError::Closed(()));
        }
        self.check_dedup_keys(messages)?;
        if messages.len() > 1 {
            let mut seen = KeyMap::default();
            if dedup_keys_of(messages).any(|key| seen.insert(key.clone(), ()).is_some()) {
                // The first of the twins never enters, so its id is one that no message gets.
                let first = self.take_ids(1);
                return Err(SendError::Duplicate { payload: (), first });
            }
        }
        Ok(())
    }

    pub(super) fn check_dedup_keys(&self, messages: &[Message<T>]) -> Result<(), SendError<()>> {
        match dedup_keys_of(messages).find_map(|key| self.dedup_keys.get(key)) {
            Some(&first) => Err(SendError::Duplicate { payload: (), first }),
            None => Ok(()),
        }
    }

    /// Fails with the id of the message that holds the key.
    #[inline]
    pub(super) fn hold_dedup_key(&mut self, envelope: &Envelope) -> Result<(), MessageId> {
        let Some(key) = &envelope.terms().dedup_key else {
            return Ok(());
        };
        match self.dedup_keys.entry(key.clone()) {
            Entry::Occupied(holder) => return Err(*holder.get()),
            Entry::Vacant(free) => free.insert(envelope.id()),
        };
        Ok(())
    }

    /// Lets admitted messages in.
    pub(crate) fn enter<M>(&mut self, messages: M, now: &Now)
    where
        M: AsRef<[Message<T>]> + IntoIterator<Item = Message<T>>,
    {
        if self.config.overflow.evicts()
            && let Some(demand) = self.line.demand(messages.as_ref())
        {
            self.evict_for(demand, now);
        }
        self.stats.sent += messages.as_ref().len() as u64;
        for message in messages {
            self.hold_dedup_key(&message.envelope)
                .expect("the keys were screened");
            self.enqueue(message, now);
        }
    }

    /// The lanes whose messages may make room for newcomers of this priority.
    fn evictable_lanes(&self, newcomer: Priority) -> std::ops::Range<usize> {
        match self.config.overflow {
            Overflow::EvictLowest => 0..newcomer.lane() + 1,
            _ => 0..LANES,
        }
    }

    pub(super) fn can_evict_for(&self, demand: Demand) -> bool {
        let victims = self
            .evictable_lanes(demand.rank)
            .map(|lane| self.count_at(lane));
        self.config.overflow.evicts()
            && self.line.shortfall(&demand, self.waiting()) <= victims.sum()
    }

    fn evict_for(&mut self, demand: Demand, now: &Now) {
        let count = self.line.shortfall(&demand, self.waiting());
        if self.config.overflow == Overflow::EvictOldest {
            return (0..count).for_each(|_| self.evict(self.oldest(), now));
        }
        // All are chosen first, because an eviction can pull a group's next message into a higher
        // lane.
        let lowest = self
            .evictable_lanes(demand.rank)
            .flat_map(|lane| self.waiting_at(lane));
        let victims: Vec<_> = lowest.take(count).map(|m| m.stamp).collect();
        victims
            .into_iter()
            .for_each(|victim| self.evict(Some(victim), now));
    }

    fn evict(&mut self, victim: Option<Stamp>, now: &Now) {
        if let Some(message) = victim.and_then(|stamp| self.withdraw(stamp.id(), stamp.lane())) {
            self.bury(message, DeadReason::Evicted, now);
        }
    }
}

fn terms_of<T>(messages: &[Message<T>]) -> impl Iterator<Item = &Terms> {
    messages
        .iter()
        .filter_map(|message| message.envelope.terms.as_deref())
}

fn dedup_keys_of<T>(messages: &[Message<T>]) -> impl Iterator<Item = &Key> {
    terms_of(messages).filter_map(|terms| terms.dedup_key.as_ref())
}
