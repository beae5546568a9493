//! What an operator changes on a running queue: pauses, limits, and the order of messages.

use std::time::Duration;

use crate::config::Limits;
use crate::engine::admission::Scope;
use crate::engine::messages::{Message, Slot};
use crate::engine::tenants::TenantId;
use crate::engine::throttle::Pause;
use crate::engine::{Engine, Life};
use crate::types::id::Stamp;
use crate::types::key::Key;
use crate::types::record::{Changed, Note};
use crate::types::time::Now;
use crate::{ConfigError, MessageId, Priority, TenantLimits};

impl<T> Engine<T> {
    pub(crate) fn close(&mut self) {
        self.life = self.life.max(Life::Closed);
    }

    /// Closes, and stops delivering.
    pub(crate) fn stop(&mut self, now: &Now) {
        self.close();
        self.gate.stop();
        self.gate.catch_up(now, &mut self.journal);
    }

    /// From now on the messages are the next run's.
    pub(crate) fn release(&mut self, now: &Now) {
        self.stop(now);
        self.revoke_all(now);
        self.life = Life::Released;
    }

    /// The last handle is gone, so nobody could end an open-ended pause. A tenant's is left on
    /// record, since a later run can.
    pub(crate) fn lose_last_handle(&mut self) {
        self.close();
        self.gate.change_pause(Pause::end_if_open_ended);
        for tenant in self.tenants.paused() {
            self.tenants.names_mut().retain(tenant);
            self.tenants.lift_open_ended_pause(tenant);
            self.update_tenant(tenant);
            self.tenants.names_mut().release(tenant);
        }
    }

    pub(crate) fn pause_for(&mut self, span: Duration, now: &Now) {
        self.gate.change_pause(|pause| pause.extend_by(span, now));
        self.set_alarm(self.gate.alarm());
    }

    pub(crate) fn resume(&mut self) {
        self.gate.change_pause(|pause| *pause = Pause::default());
    }

    pub(crate) fn is_paused(&mut self, now: &Now) -> bool {
        self.gate.change_pause(|pause| pause.catch_up(now));
        self.gate.is_paused()
    }

    pub(crate) fn set_limits(
        &mut self,
        change: impl FnOnce(&mut Limits),
        now: &Now,
    ) -> Result<(), ConfigError> {
        let mut limits = self.limits;
        change(&mut limits);
        self.config.check_limits(&limits)?;
        self.check_flight_limit(&limits)?;
        // What the old limit has forgotten must not count against the new one.
        self.gate.catch_up(now, &mut self.journal);
        self.limits = limits;
        self.admission.stir_all();
        self.gate.set_limits(limits);
        self.gate.catch_up(now, &mut self.journal);
        self.set_alarm(self.gate.alarm());
        let note = self.queue_limits_note();
        self.journal.revise(&mut self.limits_note, note);
        Ok(())
    }

    pub(super) fn queue_limits_note(&self) -> Option<Note> {
        let (built, current) = (self.config.limits, self.limits);
        (built != current).then_some(Note::QueueLimits(Changed { built, current }))
    }

    fn check_flight_limit(&self, limits: &Limits) -> Result<(), ConfigError> {
        match limits
            .max_in_flight
            .filter(|_| self.consumers.any_is_cumulative())
        {
            Some(limit) => {
                let allowed = "none while a consumer acks in Cumulative mode";
                Err(ConfigError::new("max_in_flight", limit, allowed))
            }
            None => Ok(()),
        }
    }

    /// Runs `change` on a tenant, which need not have existed.
    pub(super) fn with_tenant(&mut self, name: &Key, change: impl FnOnce(&mut Self, TenantId)) {
        let tenant = self.tenants.names_mut().acquire(name);
        change(self, tenant);
        self.update_tenant(tenant);
        self.admission.stir(Scope::Tenant(tenant));
        self.tenants.names_mut().release(tenant);
    }

    pub(in crate::engine) fn apply_built_tenant_limits(&mut self) {
        for (name, limits) in std::mem::take(&mut self.config.tenants) {
            self.with_tenant(&Key::new(&name), |engine, tenant| {
                engine.tenants.set_built_limits(tenant, limits);
            });
        }
    }

    pub(crate) fn set_tenant_limits(
        &mut self,
        name: &Key,
        limits: Option<TenantLimits>,
        now: &Now,
    ) -> Result<(), ConfigError> {
        let own = limits.unwrap_or_default();
        own.check(Some(name.as_str()))?;
        let checked = self.check_flight_limit(&own.limits);
        checked.map_err(|error| error.of_tenant(Some(name.as_str())))?;
        self.with_tenant(name, |engine, tenant| {
            engine.unbuffer(tenant, now);
            engine
                .tenants
                .set_limits(tenant, limits, &mut engine.journal);
            engine.catch_up_tenant(tenant, now);
        });
        self.admission.stir_all();
        Ok(())
    }

    pub(crate) fn pause_tenant_for(&mut self, name: &Key, span: Duration, now: &Now) {
        self.with_tenant(name, |engine, tenant| {
            engine.unbuffer(tenant, now);
            let extend = |pause: &mut Pause| pause.extend_by(span, now);
            engine
                .tenants
                .change_pause(tenant, &mut engine.journal, extend);
        });
    }

    pub(crate) fn resume_tenant(&mut self, name: &Key) {
        self.with_tenant(name, |engine, tenant| {
            let end = |pause: &mut Pause| *pause = Pause::default();
            engine
                .tenants
                .change_pause(tenant, &mut engine.journal, end);
        });
    }

    /// A buffered message must be free to go, or it would hold up other tenants' behind it.
    fn unbuffer(&mut self, tenant: TenantId, now: &Now) {
        if !self.tenants[tenant].has_buffered() {
            return;
        }
        let is_its_own = |slot: &Slot| self.messages[*slot].tenant == Some(tenant);
        let mut slots: Vec<_> = self.consumers.buffered().filter(is_its_own).collect();
        slots.sort_unstable_by_key(|slot| self.messages[*slot].terms.stamp);
        slots.into_iter().for_each(|slot| self.rearrange(slot, now));
    }

    /// The slot of a message that waits, and may be changed.
    pub(super) fn find_waiting(&self, id: MessageId) -> Option<Slot> {
        let slot = self.messages.find(id).filter(|_| !self.is_released())?;
        self.messages[slot].place.is_waiting().then_some(slot)
    }

    pub(crate) fn reprioritize(&mut self, id: MessageId, priority: Priority, now: &Now) -> bool {
        let Some(slot) = self.find_waiting(id) else {
            let found = self.lanes.find_plain(id);
            if found.is_some_and(|old| old != priority)
                && let Some((_, payload)) = self.lanes.remove_plain(id)
            {
                self.lanes.insert_plain(id, priority, payload);
            }
            return found.is_some();
        };
        if self.messages[slot].terms.stamp.priority() != priority {
            self.revise(slot, priority, now, |_| ());
            self.record_progress(slot);
        }
        true
    }

    pub(crate) fn rerank(&mut self, id: MessageId, rank: i64, now: &Now) -> bool {
        let Some(slot) = self
            .find_waiting(id)
            .or_else(|| self.give_slot_to_plain(id, now))
        else {
            return false;
        };
        let message = &self.messages[slot];
        if message.terms.rank != rank {
            self.revise(slot, message.terms.stamp.priority(), now, |message| {
                message.terms.rank = rank
            });
            self.record_progress(slot);
        }
        true
    }

    fn give_slot_to_plain(&mut self, id: MessageId, now: &Now) -> Option<Slot> {
        // It enters again before it leaves, so that the shared turn goes on.
        let stamp = Stamp::new(id, self.lanes.find_plain(id)?);
        let slot = self.create_for_plain(stamp, &mut None);
        self.enqueue(slot, now);
        let mut payload = self.lanes.remove_plain(id).map(|(_, payload)| payload);
        self.put_payload(slot, &mut payload);
        Some(slot)
    }

    /// Gives a waiting message a priority and makes any other change, and moves it to match.
    pub(super) fn revise(
        &mut self,
        slot: Slot,
        priority: Priority,
        now: &Now,
        edit: impl FnOnce(&mut Message<T>),
    ) {
        let message = &self.messages[slot];
        if let Some(group) = message.group {
            self.groups[group].reprioritize(message.terms.stamp.priority(), priority);
        }
        self.change(slot, |message| {
            message.terms.stamp = Stamp::new(message.terms.stamp.id(), priority);
            edit(message);
        });
        self.rearrange(slot, now);
    }
}
