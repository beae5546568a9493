//! How the engine's parts are kept in step with each other when a message moves.

use crate::engine::admission::Scope;
use crate::engine::filing::{Place, Terms};
use crate::engine::groups::GroupId;
use crate::engine::keys::KeyId;
use crate::engine::messages::{Message, Slot};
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

    /// Edits a message, and has every part follow. Nothing else may change its place, nor those of
    /// its terms that it is filed by there.
    pub(super) fn change(&mut self, slot: Slot, edit: impl FnOnce(&mut Message<T>)) {
        let message = &mut self.messages[slot];
        let (from, old_terms) = (message.place, message.terms);
        edit(message);
        let to = message.place;
        self.follow_change(slot, from, to, &old_terms);
    }

    /// Not inlined, so that all edits share this code.
    #[inline(never)]
    fn follow_change(&mut self, slot: Slot, from: Place, to: Place, old_terms: &Terms) {
        self.refile(slot, from, to, Some(old_terms));
    }

    /// Moves a message from anywhere.
    pub(super) fn move_to(&mut self, slot: Slot, to: Place) {
        self.change(slot, |message| message.place = to);
    }

    /// The same for a caller that knows where the message is. Inlined, that leaves only the parts
    /// that this move can concern.
    #[inline(always)]
    pub(super) fn move_from(&mut self, from: Place, slot: Slot, to: Place) {
        if from != to {
            self.refile(slot, from, to, None);
        }
    }

    #[inline(always)]
    fn refile(&mut self, slot: Slot, from: Place, to: Place, old_terms: Option<&Terms>) {
        let message = &mut self.messages[slot];
        message.place = to;
        let [old, new] = message.filings(slot, from, to, old_terms);

        match message.tenant {
            Some(tenant) => {
                let share = self.tenants[tenant].follow(old, new);
                self.lanes.follow(old, new, Some(share));
            }
            None => self.lanes.follow(old, new, None),
        }
        self.counts.follow(old, new);
        let alarm = self.timers.follow(old, new);
        if let Some(ages) = &mut self.ages {
            ages.follow(old, new);
        }
        let changes_hands = match (from, to) {
            (Place::InFlight { .. }, Place::InFlight { .. }) => false,
            (Place::Buffered { .. }, Place::Buffered { .. }) => false,
            _ => from.is_out() || to.is_out(),
        };
        if changes_hands && let Some(group) = message.group {
            self.groups[group].set_out(to.is_out());
        }

        let (tenant, key) = (message.tenant, message.key);
        let is_listed = self.consumers.any_keeps_receipts() | from.is_buffered() | to.is_buffered();
        let changes_lists = changes_hands && is_listed;
        if changes_lists | self.victims.is_some() | (message.attempts.crashes > 0) {
            self.refile_in_rare_parts(slot, from, old_terms, changes_lists);
        }
        self.set_alarm(alarm);
        if let Some(key) = key {
            self.keys[key].follow(slot, from, to);
            self.update_key(key);
        }
        if let Some(tenant) = tenant {
            self.admission.stir(Scope::Tenant(tenant));
            if changes_hands {
                self.update_tenant(tenant);
            }
        }
    }

    /// The parts that most queues never use, out of the way of the others.
    #[inline(never)]
    fn refile_in_rare_parts(
        &mut self,
        slot: Slot,
        from: Place,
        old_terms: Option<&Terms>,
        changes_lists: bool,
    ) {
        let message = &self.messages[slot];
        let to = message.place;
        let [old, new] = message.filings(slot, from, to, old_terms);
        if let Some(victims) = &mut self.victims {
            victims.follow(old, new, message.tenant);
        }
        if message.attempts.crashes > 0 {
            self.quarantine.follow(old, new, message.attempts.crashes);
        }
        if changes_lists {
            self.consumers.follow(old, new);
            for place in [from, to] {
                if let Place::Buffered { consumer, .. } = place {
                    self.update_consumer(consumer);
                }
            }
        }
    }
}
