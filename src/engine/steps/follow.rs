//! How the engine's parts are kept in step with each other when a message moves.

use crate::engine::admission::Scope;
use crate::engine::groups::GroupId;
use crate::engine::keys::KeyId;
use crate::engine::messages::{Filing, Message, Place, Slot};
use crate::engine::stall::StallChange;
use crate::engine::tenants::TenantId;
use crate::engine::{ConsumerId, Effect, Engine};
use crate::types::time::Now;

impl<T> Engine<T> {
    /// Must follow every change to a group.
    #[inline]
    pub(super) fn update_group(&mut self, group: GroupId, now: &Now) {
        let moved = self.groups[group].update_front();
        self.follow_group(group, moved, now);
    }

    #[inline(always)]
    pub(super) fn follow_group(
        &mut self,
        group: GroupId,
        [old_front, new_front]: [Option<Slot>; 2],
        now: &Now,
    ) {
        old_front.inspect(|slot| self.place(*slot, now));
        new_front
            .filter(|_| new_front != old_front)
            .inspect(|slot| self.place(*slot, now));
        self.groups[group]
            .update_stall()
            .inspect(|change| self.follow_stall(*change));
    }

    /// Must follow every change to a key's holders.
    #[inline]
    pub(super) fn update_key(&mut self, key: KeyId) {
        self.keys[key]
            .update_stall()
            .inspect(|change| self.follow_stall(*change));
    }

    #[cold]
    fn follow_stall(&mut self, [freed, stalled]: StallChange) {
        for (consumer, is_stalled) in [(freed, false), (stalled, true)] {
            if let Some(consumer) = consumer {
                self.consumers[consumer].set_stalled(is_stalled);
                self.update_consumer(consumer);
            }
        }
    }

    /// Must follow every change to what a tenant holds or may hold.
    #[inline(always)]
    pub(super) fn update_tenant(&mut self, tenant: TenantId) {
        if self.tenants.may_be_limited(tenant) {
            self.update_limited_tenant(tenant);
        }
    }

    fn update_limited_tenant(&mut self, tenant: TenantId) {
        let places = self.tenants.update(tenant);
        self.lanes.set_places(self.tenants[tenant].share(), places);
        self.tenants.alarm().inspect(|(at, _)| self.set_alarm(*at));
    }

    /// Must follow every change to what a consumer holds.
    #[inline(always)]
    pub(super) fn update_consumer(&mut self, consumer: ConsumerId) {
        let consequence = self.consumers.update(consumer);
        if consequence.must_wake {
            self.effects.push(Effect::Wake(consumer));
        }
        if consequence.has_left {
            self.effects.push(Effect::Left(consumer));
        }
    }

    /// Edits a message, and has every part follow. Nothing else may change its [`Filing`], unless
    /// it is nowhere.
    #[inline(always)]
    pub(super) fn change(&mut self, slot: Slot, edit: impl FnOnce(&mut Message<T>)) {
        self.change_from(self.messages[slot].place, slot, edit);
    }

    /// The same for a caller that knows where the message is. Inlined, that leaves only the parts
    /// that this move can concern.
    #[inline(always)]
    pub(super) fn change_from(
        &mut self,
        place: Place,
        slot: Slot,
        edit: impl FnOnce(&mut Message<T>),
    ) {
        let message = &mut self.messages[slot];
        let old = Filing {
            place,
            ..message.filing(slot)
        };
        edit(message);
        let new = message.filing(slot);
        let (tenant, group, key) = (message.tenant, message.group, message.key);
        let crashes = message.attempts.crashes;

        self.follow_in_lanes(old, new, tenant);
        self.counts.follow(old, new);
        let alarm = self.timers.follow(old, new);
        self.set_alarm(alarm);
        let changes_hands = match (old.place, new.place) {
            (Place::InFlight { .. }, Place::InFlight { .. }) => false,
            (Place::Buffered { .. }, Place::Buffered { .. }) => false,
            (from, to) => from.is_out() || to.is_out(),
        };
        if changes_hands {
            self.consumers.follow(old, new);
            group.inspect(|group| self.groups[*group].set_out(new.place.is_out()));
            for place in [old.place, new.place] {
                if let Place::Buffered { consumer, .. } = place {
                    self.update_consumer(consumer);
                }
            }
        }
        if let Some(key) = key {
            self.keys[key].follow(slot, old.place, new.place);
            self.update_key(key);
        }
        if let Some(tenant) = tenant {
            self.tenants[tenant].follow(old, new);
            self.admission.stir(Scope::Tenant(tenant));
            if changes_hands {
                self.update_tenant(tenant);
            }
        }
        if let Some(ages) = &mut self.ages {
            ages.follow(old, new);
        }
        if let Some(victims) = &mut self.victims {
            victims.follow(old, new, tenant);
        }
        if crashes > 0 {
            self.quarantine.follow(old, new, crashes);
        }
    }

    #[inline(always)]
    fn follow_in_lanes(&mut self, old: Filing, new: Filing, tenant: Option<TenantId>) {
        let by_rank = !self.lanes.is_fifo();
        let (from, to) = (old.position(by_rank), new.position(by_rank));
        if from == to {
            return;
        }
        // In this order, so that a tenant whose only message moves within a lane keeps its turn.
        if let Some((lane, position)) = to {
            let share = tenant.map(|tenant| self.tenants[tenant].share());
            self.lanes.insert(lane, position, share);
        }
        if let Some((lane, position)) = from {
            let share = tenant.map(|tenant| self.tenants[tenant].share());
            self.lanes.remove(lane, position, share);
        }
    }
}
