//! Where a message is. It is [created](Engine::create) once, [enqueued](Engine::enqueue) and
//! received or [taken out](Engine::take_out) any number of times, and [retired](Engine::retire) once.

use crate::engine::filing::{Place, Terms};
use crate::engine::memory_limit::MemoryLimit;
use crate::engine::messages::{Message, Slot};
use crate::engine::{Effect, Engine, Event};
use crate::types::id::Stamp;
use crate::types::key::Names;
use crate::types::record::Change;
use crate::types::time::{Now, Time};
use crate::{DeadReason, MessageId, Outcome, Priority};

impl<T> Engine<T> {
    /// Gives a message its slot. It is nowhere yet.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn create(
        &mut self,
        terms: Terms,
        names: &Names,
        payload: &mut Option<T>,
        size: u32,
    ) -> Slot {
        let (slot, message) = self.messages.insert(terms);
        message.size = size;
        swap_payload(message, payload, &mut self.memory);
        if let Some(name) = &names.group {
            message.group = Some(self.groups.acquire(name));
        }
        if let Some(name) = &names.key {
            (message.key, message.coalesces) = (Some(self.keys.acquire(name)), names.coalesces);
        }
        if let Some(name) = &names.tenant {
            let tenant = *message
                .tenant
                .insert(self.tenants.names_mut().acquire(name));
            self.update_tenant(tenant);
        }
        slot
    }

    /// Gives a slot to a message that was plain until now.
    pub(super) fn create_for_plain(&mut self, stamp: Stamp, payload: &mut Option<T>) -> Slot {
        self.create(Terms::plain(stamp), &Names::NONE, payload, 0)
    }

    /// See [`swap_payload`].
    #[inline(always)]
    pub(super) fn put_payload(&mut self, slot: Slot, payload: &mut Option<T>) {
        swap_payload(&mut self.messages[slot], payload, &mut self.memory);
    }

    /// The payload of a message, to be taken out. It no longer counts against the memory limit.
    #[inline(always)]
    pub(super) fn free_payload(&mut self, slot: Slot) -> &mut Option<T> {
        let message = &mut self.messages[slot];
        if message.payload.is_some() {
            self.memory.free(message.size);
        }
        &mut message.payload
    }

    #[inline(never)]
    pub(super) fn discard_payload(&mut self, slot: Slot) {
        if let Some(payload) = self.free_payload(slot).take() {
            self.discard(payload);
        }
    }

    pub(super) fn discard(&mut self, payload: T) {
        if std::mem::needs_drop::<T>() {
            self.effects.push(Effect::Discard(Box::new(payload)));
        }
    }

    #[inline]
    pub(super) fn trace(&mut self, event: impl FnOnce() -> Event) {
        if cfg!(feature = "tracing") {
            self.effects.push(Effect::Trace(Box::new(event())));
        }
    }

    /// The one way in, for a send, a return, a redrive and a restore. Says whether the message now
    /// waits: it may have expired, or have to give way to a newer one.
    pub(super) fn enqueue(&mut self, slot: Slot, now: &Now) -> bool {
        self.enqueue_as_of(slot, now, now)
    }

    /// The same for a message that has been waiting since `then`.
    #[inline(always)]
    pub(super) fn enqueue_as_of(&mut self, slot: Slot, then: &Now, now: &Now) -> bool {
        let message = &mut self.messages[slot];
        if now.has_reached(message.terms.expires) {
            self.die(slot, DeadReason::Expired, now);
            return false;
        }
        if now.has_reached(message.terms.due) {
            message.terms.due = Time::ZERO;
        }
        let (stamp, due, group) = (message.terms.stamp, message.terms.due, message.group);
        if let Some(key) = message.key
            && let Some(other) = self.keys[key].waiting()
        {
            if self.messages[other].coalesces {
                self.finish(slot, Outcome::Replaced, now);
                return false;
            }
            // An earlier run accepted both, so both stay. The other one holds the key.
            self.messages[slot].key = None;
            self.keys.release(key);
        }
        let mut moved = [None; 2];
        if let Some(group) = group {
            let group = &mut self.groups[group];
            group.join(stamp, slot);
            moved = group.update_front();
        }
        self.place_from(Place::Nowhere, slot, due, then);
        if let Some(group) = group {
            let others = moved.map(|other| other.filter(|it| *it != slot));
            self.follow_group(group, others, then);
        }
        true
    }

    /// Follows any change to a waiting message. That takes it out of an eager buffer.
    #[inline]
    pub(super) fn rearrange(&mut self, slot: Slot, now: &Now) {
        let message = &self.messages[slot];
        if let Some(group) = message.group {
            if message.place.is_buffered() {
                self.groups[group].set_out(false);
            }
            self.update_group(group, now);
        }
        self.place(slot, now);
    }

    /// Decides how a message waits, and moves it there.
    #[inline]
    pub(super) fn place(&mut self, slot: Slot, now: &Now) {
        self.place_with(slot, self.messages[slot].terms.due, now);
    }

    pub(super) fn end_delay(&mut self, slot: Slot, now: &Now) {
        self.place_with(slot, Time::ZERO, now);
        // Only now, since its timer was filed by that.
        self.messages[slot].terms.due = Time::ZERO;
    }

    fn place_with(&mut self, slot: Slot, due: Time, now: &Now) {
        // The usual cases each get the code that they need, and no more.
        match self.messages[slot].place {
            Place::Held => self.place_from(Place::Held, slot, due, now),
            old => self.place_from(old, slot, due, now),
        }
    }

    #[inline(always)]
    fn place_from(&mut self, old: Place, slot: Slot, due: Time, now: &Now) {
        let message = &mut self.messages[slot];
        let stamp = message.terms.stamp;
        let lane = match message.group {
            Some(group) => self.groups[group].lane_of(slot),
            None => Some(stamp.priority()),
        };
        let key_is_running = || message.key.is_some_and(|key| self.keys[key].is_running());
        let Some(lane) = lane.filter(|_| due == Time::ZERO && !key_is_running()) else {
            let lane = lane.unwrap_or(stamp.priority());
            return match due {
                Time::ZERO => self.move_from(old, slot, Place::Held),
                _ => self.move_from(old, slot, Place::Delayed { lane }),
            };
        };
        if self.ages.is_some() && !old.is_ready_or_buffered() {
            message.terms.ready_since = now.get();
        }
        let (after, pull) = self.spot_in(lane, stamp, old);
        self.move_from(old, slot, Place::Ready { lane, after, pull });
        // A restart could not work out when this was.
        if old == Place::Held {
            self.record_progress(slot);
        }
    }

    /// A message that its group pulls forward joins the back of the higher lane. By its id, a long
    /// group would go before every urgent message that came after its first.
    #[inline(always)]
    fn spot_in(&mut self, lane: Priority, stamp: Stamp, old: Place) -> (MessageId, u32) {
        match old {
            _ if lane == stamp.priority() || self.lanes.is_fifo() => (stamp.id(), 0),
            Place::Ready {
                lane: same,
                after,
                pull,
            } if same == lane => (after, pull),
            _ => {
                let (last_id, (pulled_at, pulls)) = (MessageId(self.next_id.0 - 1), self.pulls);
                let earlier = if pulled_at == last_id { pulls } else { 0 };
                self.pulls = (last_id, earlier.saturating_add(1));
                self.pulls
            }
        }
    }

    /// The one way out of waiting besides a receive. The message is then nowhere.
    #[inline(never)]
    pub(super) fn take_out(&mut self, slot: Slot) {
        let message = &self.messages[slot];
        if let Some(group) = message.group {
            self.groups[group].leave(message.terms.stamp, slot);
        }
        self.move_to(slot, Place::Nowhere);
    }

    /// Ends a message that is nowhere, and whose payload nobody wants.
    #[inline(always)]
    pub(super) fn finish(&mut self, slot: Slot, outcome: Outcome, now: &Now) {
        let message = &self.messages[slot];
        self.journal
            .record(|| Change::Gone(message.terms.stamp.id()));
        if message.payload.is_some() {
            self.discard_payload(slot);
        }
        self.retire(slot, outcome, now);
    }

    /// Frees a message that is nowhere and has no payload, and lets those behind it go on.
    #[inline]
    pub(super) fn retire(&mut self, slot: Slot, outcome: Outcome, now: &Now) {
        self.counts.end(outcome, 1);
        let message = &mut self.messages[slot];
        let (tenant, group, key) = (message.tenant, message.group, message.key);
        if let Some(tracker) = message.tracker.take() {
            self.effects.push(Effect::Resolve(tracker, outcome));
        }
        self.messages.remove(slot);
        if let Some(group) = group {
            self.update_group(group, now);
            self.groups.release(group);
        }
        if let Some(key) = key {
            self.keys[key]
                .waiting()
                .inspect(|next| self.place_if_held(*next, now));
            self.keys.release(key);
        }
        tenant.inspect(|tenant| self.tenants.names_mut().release(*tenant));
    }

    fn place_if_held(&mut self, slot: Slot, now: &Now) {
        if self.messages[slot].place == Place::Held {
            self.place(slot, now);
        }
    }

    #[inline(always)]
    pub(super) fn record_progress(&mut self, slot: Slot) {
        self.journal.record(|| {
            let message = &self.messages[slot];
            Change::Progress(message.terms.stamp.id(), message.progress())
        });
    }
}

/// Swaps a message's payload with the caller's, who drops what is left outside the lock. Past the
/// memory limit the message gets none, since it is on disk.
#[inline(always)]
fn swap_payload<T>(message: &mut Message<T>, payload: &mut Option<T>, memory: &mut MemoryLimit) {
    if message.payload.is_some() || payload.is_some() && memory.admit(message.size) {
        std::mem::swap(&mut message.payload, payload);
    }
}
