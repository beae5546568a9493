//! How an admitted message enters: as a new one, or in the place of the one that has its key.
//!
//! On a durable queue it is *staged* first, while it is synced. Until its sender comes back, it
//! only keeps its room and its place in its group, so that dropping the send sends nothing.

use super::admit::{Outgoing, Permit};
use crate::engine::admission::Claim;
use crate::engine::counts::Total;
use crate::engine::groups::GroupId;
use crate::engine::messages::Slot;
use crate::engine::quarantine::SUSPECT;
use crate::engine::{Effect, Engine};
use crate::runtime::{NewMessage, Tracker};
use crate::types::id::Stamp;
use crate::types::key::{Key, Names};
use crate::types::record::{Attempts, Change, Progress, Stage};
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
    pub(super) id: MessageId,
    pub(super) progress: Progress,
    /// Its TTL as a span, which `progress` does not show if the delay never ends.
    pub(super) ttl: Time,
    pub(super) payload: &'a mut Option<T>,
    pub(super) size: u32,
    pub(super) tracker: Option<Tracker>,
}

static NO_NAMES: Names = Names::NONE;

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
        if options.extras.is_none() && self.ages.is_none() {
            self.enter_plain(Stamp::new(id, options.priority), payload);
            return id;
        }
        let tracker = options.extras.as_mut().and_then(|it| it.tracker.take());
        let arrival = Arrival {
            id,
            progress: self.first_progress(options, then),
            ttl: options.extras.as_ref().map_or(Time::NEVER, |it| it.ttl),
            payload,
            size,
            tracker: tracker.map(Tracker::accepted),
        };
        let names = options.extras.as_ref().map_or(&NO_NAMES, |it| &it.names);
        if let Some(winner) = self.staged_keys.winner_over(names, id) {
            return self.give_way(winner, arrival, now);
        }
        let entered_as = self.arrive(names, arrival, then, now);
        self.staged_keys.overtake(names, id, entered_as);
        entered_as
    }

    pub(super) fn enter_plain(&mut self, stamp: Stamp, payload: &mut Option<T>) {
        if let Some(payload) = payload.take() {
            self.lanes
                .insert_plain(stamp.id(), stamp.priority(), payload);
        }
    }

    /// Turns a sender's delay and TTL into deadlines.
    #[inline(always)]
    fn first_progress(&self, options: &SendOptions, now: &Now) -> Progress {
        let extras = options.extras.as_ref();
        let (delay, ttl) = extras.map_or((Time::ZERO, Time::NEVER), |it| (it.delay, it.ttl));
        let is_timed = delay != Time::ZERO || ttl != Time::NEVER || self.journal.is_on();
        let due = if is_timed {
            now.get().plus(delay)
        } else {
            Time::ZERO
        };
        Progress {
            stage: Stage::Waiting,
            priority: options.priority,
            rank: extras.map_or(0, |extras| extras.rank),
            attempts: Attempts::default(),
            due: if delay == Time::ZERO { Time::ZERO } else { due },
            expires: due.plus(ttl),
            ready_since: due,
        }
    }

    /// Takes in a message that has been waiting since `then`, and returns the id that it has here.
    #[inline(always)]
    pub(super) fn arrive(
        &mut self,
        names: &Names,
        arrival: Arrival<'_, T>,
        then: &Now,
        now: &Now,
    ) -> MessageId {
        if let Some(older) = self.to_be_replaced(names) {
            return self.replace(older, arrival, now);
        }
        let slot = self.create(arrival.id, names, arrival.progress, arrival.size);
        if let Some(tracker) = arrival.tracker {
            self.messages[slot].tracker = Some(tracker);
        }
        self.put_payload(slot, arrival.payload);
        self.enqueue_as_of(slot, then, now);
        arrival.id
    }

    /// The newest wins: a waiting message takes over what a later send with its key brings.
    fn replace(&mut self, slot: Slot, arrival: Arrival<'_, T>, now: &Now) -> MessageId {
        self.counts.end(Outcome::Replaced, 1);
        let message = &mut self.messages[slot];
        let (id, new) = (message.stamp.id(), arrival.progress);
        if let Some(tracker) = std::mem::replace(&mut message.tracker, arrival.tracker) {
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
        let priority = message.stamp.priority().max(new.priority);
        let due = Some(message.due.min(new.due)).filter(|due| !now.has_reached(*due));
        // The TTL runs from the end of the delay, which may now be sooner.
        let expires = if arrival.ttl == Time::NEVER || now.has_reached(new.due) {
            new.expires
        } else {
            due.unwrap_or_else(|| now.get()).plus(arrival.ttl)
        };
        self.revise(slot, priority, now, |message| {
            (message.due, message.expires) = (due.unwrap_or(Time::ZERO), expires);
            message.ready_since = due.unwrap_or(message.ready_since);
            (message.rank, message.token, message.coalesces) = (new.rank, 0, true);
            message.attempts = Attempts {
                crashes: message.attempts.crashes.min(SUSPECT),
                ..new.attempts
            };
        });
        self.journal.record(|| Change::Replaced {
            id,
            from: arrival.id,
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
    fn give_way(&mut self, winner: MessageId, arrival: Arrival<'_, T>, now: &Now) -> MessageId {
        self.counts.end(Outcome::Replaced, 1);
        let resolve = |tracker| Effect::Resolve(tracker, Outcome::Replaced);
        self.effects.extend(arrival.tracker.map(resolve));
        self.journal.record(|| Change::Gone(arrival.id));
        if let Some(slot) = self.find_waiting(winner) {
            let (message, older) = (&self.messages[slot], arrival.progress);
            let priority = message.stamp.priority().max(older.priority);
            let due = Some(message.due.min(older.due)).filter(|due| !now.has_reached(*due));
            self.revise(slot, priority, now, |message| {
                message.due = due.unwrap_or(Time::ZERO)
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
            let (id, names) = (
                permit.first_id.plus(index),
                message.names().unwrap_or(&NO_NAMES),
            );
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
                progress: self.first_progress(&message.options, now),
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
