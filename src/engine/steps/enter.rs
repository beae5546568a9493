//! How an admitted message enters: as a new one, or in the place of the one that has its key.
//!
//! On a durable queue it is *staged* first, while it is synced. Until its sender comes back, it
//! only keeps its room and its place in its group, so that dropping the send sends nothing.

use super::admit::{Outgoing, Permit};
use crate::engine::admission::Claim;
use crate::engine::counts::Total;
use crate::engine::filing::Terms;
use crate::engine::groups::GroupId;
use crate::engine::messages::Slot;
use crate::engine::quarantine::SUSPECT;
use crate::engine::{Effect, Engine};
use crate::runtime::{NewMessage, Tracker};
use crate::types::id::Stamp;
use crate::types::key::{Key, Names};
use crate::types::record::{Attempts, Change};
use crate::types::time::{Now, Time};
use crate::{DeadReason, MessageId, Outcome, SendError, SendOptions};

pub(in crate::engine) struct Staged {
    len: usize,
    /// Delays, TTLs and ages run from here, as they do on disk.
    accepted_at: Time,
    claim: Option<Box<Claim>>,
    groups: Vec<(GroupId, MessageId)>,
    keys: Vec<(Key, MessageId)>,
}

/// A message's payload, with what goes along with it when it replaces another.
pub(super) struct Arrival<'a, T> {
    /// Its TTL as a span, which the terms do not show if the delay never ends.
    pub(super) ttl: Time,
    pub(super) payload: &'a mut Option<T>,
    pub(super) size: u32,
    pub(super) tracker: &'a mut Option<Tracker>,
    /// Only for a message from an earlier run.
    pub(super) attempts: Option<&'a Attempts>,
}

impl<T> Arrival<'_, T> {
    #[inline(always)]
    fn take_tracker(&mut self) -> Option<Tracker> {
        self.tracker.take().map(Tracker::accepted)
    }
}

impl<T> Engine<T> {
    /// Lets admitted messages in.
    #[inline]
    pub(crate) fn enter(&mut self, permit: Permit, messages: &mut [Outgoing<T>], now: &Now) {
        self.enter_as_of(permit, messages, now, now);
    }

    #[inline]
    fn enter_as_of(&mut self, permit: Permit, messages: &mut [Outgoing<T>], then: &Now, now: &Now) {
        for victim in permit.victims {
            self.evict(victim, now);
        }
        for (index, message) in messages.iter_mut().enumerate() {
            let (id, options) = (permit.first_id.plus(index), &mut message.options);
            message.id = self.enter_one(id, &mut message.payload, options, message.size, then, now);
        }
        if let Some(claim) = permit.claim {
            self.drop_claim(*claim);
        }
    }

    /// Returns the id that the message has here.
    #[inline(always)]
    pub(super) fn enter_one(
        &mut self,
        id: MessageId,
        payload: &mut Option<T>,
        options: &mut SendOptions,
        size: u32,
        then: &Now,
        now: &Now,
    ) -> MessageId {
        self.counts.add(Total::Sent, 1);
        if options.is_plain() && self.ages.is_none() {
            self.enter_plain(Stamp::new(id, options.priority), payload);
            return id;
        }
        let terms = self.first_terms(id, options, then);
        let names = options.names.as_deref().unwrap_or(&Names::NONE);
        let arrival = Arrival {
            ttl: options.ttl,
            payload,
            size,
            tracker: &mut options.tracker,
            attempts: None,
        };
        match names.coalesces {
            // It gets a copy, so that on the other path the terms can stay in registers.
            true => self.coalesce(&{ terms }, names, arrival, then, now),
            false => self.add(terms, names, arrival, then, now),
        }
    }

    pub(super) fn enter_plain(&mut self, stamp: Stamp, payload: &mut Option<T>) {
        if let Some(payload) = payload.take() {
            self.lanes
                .insert_plain(stamp.id(), stamp.priority(), payload);
        }
    }

    /// Turns a sender's delay and TTL into deadlines.
    #[inline(always)]
    fn first_terms(&self, id: MessageId, options: &SendOptions, now: &Now) -> Terms {
        let mut terms = Terms::plain(Stamp::new(id, options.priority));
        terms.rank = options.rank;
        if options.delay != Time::ZERO || options.ttl != Time::NEVER || self.journal.is_on() {
            terms.ready_since = now.get().plus(options.delay);
            terms.expires = terms.ready_since.plus(options.ttl);
            if options.delay != Time::ZERO {
                terms.due = terms.ready_since;
            }
        }
        terms
    }

    /// Takes in a new message that has been waiting since `then`, and returns its id.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        terms: Terms,
        names: &Names,
        mut arrival: Arrival<'_, T>,
        then: &Now,
        now: &Now,
    ) -> MessageId {
        let slot = self.create(terms, names, arrival.payload, arrival.size);
        if arrival.tracker.is_some() {
            self.messages[slot].tracker = arrival.take_tracker();
        }
        if let Some(attempts) = arrival.attempts {
            self.messages[slot].attempts.clone_from(attempts);
        }
        self.enqueue_as_of(slot, then, now);
        terms.stamp.id()
    }

    /// The same for one that may replace another. Returns the id that it has here.
    #[inline(never)]
    pub(super) fn coalesce(
        &mut self,
        &terms: &Terms,
        names: &Names,
        arrival: Arrival<'_, T>,
        then: &Now,
        now: &Now,
    ) -> MessageId {
        let id = terms.stamp.id();
        if let Some(winner) = self.staged_keys.winner_over(names, id) {
            return self.give_way(winner, terms, arrival, now);
        }
        let entered_as = match self.to_be_replaced(names) {
            Some(older) => self.replace(older, terms, arrival, now),
            None => self.add(terms, names, arrival, then, now),
        };
        self.staged_keys.overtake(names, id, entered_as);
        entered_as
    }

    /// The newest wins: a waiting message takes over what a later send with its key brings.
    fn replace(
        &mut self,
        slot: Slot,
        new: Terms,
        mut arrival: Arrival<'_, T>,
        now: &Now,
    ) -> MessageId {
        self.counts.end(Outcome::Replaced, 1);
        let message = &mut self.messages[slot];
        let id = message.terms.stamp.id();
        if let Some(tracker) = std::mem::replace(&mut message.tracker, arrival.take_tracker()) {
            self.effects
                .push(Effect::Resolve(tracker, Outcome::Replaced));
        }
        // The sender drops the displaced payload, if the new one is not to stay with it.
        let mut displaced = self.free_payload(slot).take();
        self.messages[slot].size = arrival.size;
        self.put_payload(slot, arrival.payload);
        match arrival.payload {
            None => *arrival.payload = displaced,
            Some(_) => displaced.take().into_iter().for_each(|it| self.discard(it)),
        }

        let message = &self.messages[slot];
        let priority = message.terms.stamp.priority().max(new.stamp.priority());
        let due = Some(message.terms.due.min(new.due)).filter(|due| !now.has_reached(*due));
        // The TTL runs from the end of the delay, which may now be sooner.
        let expires = if arrival.ttl == Time::NEVER || now.has_reached(new.due) {
            new.expires
        } else {
            due.unwrap_or_else(|| now.get()).plus(arrival.ttl)
        };
        self.revise(slot, priority, now, |message| {
            (message.terms.due, message.terms.expires) = (due.unwrap_or(Time::ZERO), expires);
            message.terms.ready_since = due.unwrap_or(message.terms.ready_since);
            (message.terms.rank, message.terms.token, message.coalesces) = (new.rank, 0, true);
            message.attempts = Attempts {
                crashes: message.attempts.crashes.min(SUSPECT),
                ..arrival.attempts.cloned().unwrap_or_default()
            };
        });
        self.journal.record(|| Change::Replaced {
            id,
            from: new.stamp.id(),
            progress: self.messages[slot].progress(),
        });
        if now.has_reached(expires) {
            self.take_out(slot);
            self.die(slot, DeadReason::Expired, now);
        }
        id
    }

    /// A later send with its key has finished first, so it counts as replaced by that one.
    #[cold]
    fn give_way(
        &mut self,
        winner: MessageId,
        older: Terms,
        mut arrival: Arrival<'_, T>,
        now: &Now,
    ) -> MessageId {
        self.counts.end(Outcome::Replaced, 1);
        let resolve = |tracker| Effect::Resolve(tracker, Outcome::Replaced);
        self.effects.extend(arrival.take_tracker().map(resolve));
        self.journal.record(|| Change::Gone(older.stamp.id()));
        if let Some(slot) = self.find_waiting(winner) {
            let message = &self.messages[slot];
            let priority = message.terms.stamp.priority().max(older.stamp.priority());
            let due = Some(message.terms.due.min(older.due)).filter(|due| !now.has_reached(*due));
            self.revise(slot, priority, now, |message| {
                message.terms.due = due.unwrap_or(Time::ZERO)
            });
            self.record_progress(slot);
        }
        winner
    }

    /// Keeps the room of admitted messages, and says what to store.
    pub(crate) fn stage(
        &mut self,
        permit: Permit,
        messages: &[Outgoing<T>],
        now: &Now,
    ) -> Vec<NewMessage> {
        let (mut groups, mut keys) = (Vec::new(), Vec::new());
        let stored = messages.iter().enumerate().map(|(index, message)| {
            let (id, options) = (permit.first_id.plus(index), &message.options);
            let names = options.names();
            if let Some(name) = &names.group {
                let group = self.groups.acquire(name);
                self.groups[group].keep_place(id);
                self.update_group(group, now);
                groups.push((group, id));
            }
            keys.extend(self.staged_keys.insert(names, id));
            NewMessage {
                id,
                names: names.clone(),
                progress: self
                    .first_terms(id, options, now)
                    .progress(Attempts::default()),
                size: message.size,
            }
        });
        let stored = stored.collect();
        // Even a send that found room to spare must keep it now.
        let is_bounded = self.limits.capacity.is_some() || self.tenants.any_has_capacity();
        let claim = permit.claim.or_else(|| {
            let demands = messages.iter().map(|it| (it.options.priority, it.names()));
            is_bounded.then(|| Box::new(self.claim(demands)))
        });
        claim
            .as_ref()
            .inspect(|claim| self.admission.set_reserved(claim, true));
        let staged = Staged {
            len: messages.len(),
            accepted_at: now.get(),
            claim,
            groups,
            keys,
        };
        self.staged.insert(permit.first_id, staged);
        stored
    }

    /// Lets staged messages in, unless other sends have taken their keys meanwhile, or filled the
    /// queue with what they may not evict. Then they must be [revoked](Self::revoke).
    pub(crate) fn confirm(
        &mut self,
        first_id: MessageId,
        messages: &mut [Outgoing<T>],
        now: &Now,
    ) -> Result<(), SendError<()>> {
        let staged = self.staged.get(&first_id).ok_or(SendError::Closed(()))?;
        self.check_dedup_keys(messages)?;
        let victims = match staged.claim.as_ref().filter(|_| self.victims.is_some()) {
            Some(claim) => self.choose_victims(claim).ok_or(SendError::Full(()))?,
            None => Vec::new(),
        };
        let permit = Permit {
            first_id,
            claim: None,
            victims,
        };
        self.unstage(first_id, now, |engine, staged| {
            engine.enter_as_of(permit, messages, &now.rewound_to(staged.accepted_at), now);
        });
        Ok(())
    }

    /// Undoes a send, if it is still staged.
    pub(crate) fn revoke(&mut self, first_id: MessageId, now: &Now) {
        self.unstage(first_id, now, |engine, staged| {
            for index in 0..staged.len {
                engine.journal.record(|| Change::Gone(first_id.plus(index)));
            }
        });
    }

    /// For a shutdown. Once the folder is released, a dropped send could undo nothing there.
    pub(crate) fn revoke_all(&mut self, now: &Now) {
        while let Some(&first_id) = self.staged.keys().next() {
            self.revoke(first_id, now);
        }
    }

    fn unstage(&mut self, first_id: MessageId, now: &Now, end: impl FnOnce(&mut Self, &Staged)) {
        let Some(staged) = self.staged.remove(&first_id) else {
            return;
        };
        for &(group, id) in &staged.groups {
            self.groups[group].free_place(id);
        }
        end(self, &staged);
        staged
            .keys
            .iter()
            .for_each(|key| self.staged_keys.remove(key));
        for (group, _) in staged.groups {
            self.update_group(group, now);
            self.groups.release(group);
        }
        if let Some(claim) = staged.claim {
            self.admission.set_reserved(&claim, false);
            self.drop_claim(*claim);
        }
    }

    /// Takes out a waiting message, plain or not. It is then nowhere, in the slot that is returned.
    pub(super) fn take_out_by_id(&mut self, id: MessageId) -> Option<Slot> {
        if let Some(slot) = self.messages.find(id) {
            let waits = self.messages[slot].place.is_waiting();
            return waits.then_some(slot).inspect(|_| self.take_out(slot));
        }
        let (priority, payload) = self.lanes.remove_plain(id)?;
        Some(self.create_for_plain(Stamp::new(id, priority), &mut Some(payload)))
    }
}
