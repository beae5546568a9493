//! What keeps ready messages back: pauses, `max_in_flight`, rate limits and their reserves. Also
//! how limits change, on a running queue and from one life to the next.

use std::collections::BTreeMap;
use std::time::Duration;

use overtake::{AckMode, Priority};

use super::{Message, Model, Scope};
use crate::scenario::{Limits, NAMES, Name, Rate, Settings, TenantSettings};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Controls {
    /// The queue's limits as they are now.
    limits: Limits,
    /// The tenants that have limits of their own.
    tenants: BTreeMap<Name, TenantSettings>,
    pause_ends: BTreeMap<Scope, Duration>,
    counted: Vec<Counted>,
}

/// A delivery that counts against a rate limit.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Counted {
    scope: Scope,
    time: Duration,
    lane: Priority,
}

impl Model {
    /// Changes the queue's limits, and says whether that was allowed.
    pub fn set_limits(&mut self, change: impl FnOnce(&mut Limits)) -> bool {
        let mut limits = self.controls.limits;
        change(&mut limits);
        if !self.allows(limits) || !self.leaves_room_for_reserves(limits.rate) {
            return false;
        }
        self.forget_old_deliveries();
        self.controls.limits = limits;
        self.forget_old_deliveries();
        self.complete();
        true
    }

    pub fn set_tenant_limits(&mut self, name: Name, own: Option<TenantSettings>) -> bool {
        if own.is_some_and(|own| own.weight == 0 || !self.allows(own.limits)) {
            return false;
        }
        self.unbuffer_tenant(name);
        self.forget_old_deliveries();
        self.controls.tenants.remove(&name);
        self.controls.tenants.extend(own.map(|own| (name, own)));
        self.forget_old_deliveries();
        self.complete();
        true
    }

    pub fn pause_for(&mut self, scope: Scope, span: Duration) {
        if let Scope::Tenant(name) = scope {
            self.unbuffer_tenant(name);
        }
        let end = self.after(span);
        let latest = self.controls.pause_ends.entry(scope).or_default();
        *latest = end.max(*latest);
        self.complete();
    }

    pub fn resume(&mut self, scope: Scope) {
        self.controls.pause_ends.remove(&scope);
        self.complete();
    }

    pub fn is_paused(&self, scope: Scope) -> bool {
        let end = self.controls.pause_ends.get(&scope);
        end.is_some_and(|&end| self.now < end)
    }

    pub(super) fn tenant(&self, name: Name) -> TenantSettings {
        let own = self.controls.tenants.get(&name);
        *own.unwrap_or(&self.settings.tenants)
    }

    pub(super) fn limits(&self, scope: Scope) -> Limits {
        match scope {
            Scope::Queue => self.controls.limits,
            Scope::Tenant(name) => self.tenant(name).limits,
        }
    }

    pub(super) fn has_any_max_in_flight(&self) -> bool {
        let tenants = NAMES.map(|name| self.tenant(name).limits);
        let mut all = [self.controls.limits, self.settings.tenants.limits]
            .into_iter()
            .chain(tenants);
        all.any(|limits| limits.max_in_flight.is_some())
    }

    /// How many deliveries a pause, `max_in_flight` and the rate limit leave room for.
    pub(super) fn allowance(&self, scope: Scope) -> usize {
        let limits = self.limits(scope);
        let in_flight = self.count(|m| m.is_in_flight() && scope.covers(m.tenant));
        let recent = self.recent(scope).count();
        let by_pause = self.is_paused(scope).then_some(0);
        let by_flight = limits.max_in_flight.map(|it| it.saturating_sub(in_flight));
        let by_rate = (limits.rate).map(|(limit, _)| (limit as usize).saturating_sub(recent));
        let allowances = [by_pause, by_flight, by_rate].into_iter().flatten();
        allowances.min().unwrap_or(usize::MAX)
    }

    /// Whether its tenant has a place for it. Each buffered message has taken one already.
    pub(super) fn tenant_has_place_for(&self, message: &Message) -> bool {
        message.tenant.is_none_or(|name| {
            let buffered = self.count(|m| m.is_buffered() && m.tenant == Some(name));
            self.allowance(Scope::Tenant(name)) > buffered
        })
    }

    /// Whether a delivery from this lane leaves every reserve of the higher lanes whole.
    pub(super) fn reserves_allow(&self, lane: Priority) -> bool {
        let Some((limit, _)) = self.controls.limits.rate else {
            return true;
        };
        self.settings.reserves.iter().all(|&(from, reserved)| {
            let below = self.recent(Scope::Queue).filter(|it| it.lane < from);
            lane >= from || below.count() < (limit - reserved) as usize
        })
    }

    pub(super) fn count_delivery(&mut self, tenant: Option<Name>, lane: Priority) {
        let time = self.now;
        for scope in [Scope::Queue].into_iter().chain(tenant.map(Scope::Tenant)) {
            if self.limits(scope).rate.is_some() {
                self.controls.counted.push(Counted { scope, time, lane });
            }
        }
    }

    /// What outlasts a shutdown. The queue's own pause does not.
    pub(super) fn lasting_controls(&self) -> Controls {
        let mut controls = self.controls.clone();
        controls.counted.retain(|delivery| self.is_recent(delivery));
        (controls.pause_ends).retain(|&scope, _| scope != Scope::Queue && self.is_paused(scope));
        controls
    }

    /// Takes over from an earlier life. A changed limit stays, unless the builder's has changed.
    pub(super) fn inherit_controls(&mut self, earlier: &Settings, controls: Controls) {
        fn surviving<T: PartialEq>(old: T, changed: T, new: T) -> T {
            if new == old { changed } else { new }
        }
        let (old, changed, new) = (earlier.limits, controls.limits, self.settings.limits);
        let mut limits = Limits {
            capacity: surviving(old.capacity, changed.capacity, new.capacity),
            max_in_flight: surviving(old.max_in_flight, changed.max_in_flight, new.max_in_flight),
            rate: surviving(old.rate, changed.rate, new.rate),
        };
        if !self.leaves_room_for_reserves(limits.rate) {
            limits = new;
        }
        self.controls = Controls { limits, ..controls };
        self.forget_old_deliveries();
    }

    fn forget_old_deliveries(&mut self) {
        let mut counted = std::mem::take(&mut self.controls.counted);
        counted.retain(|delivery| self.is_recent(delivery));
        self.controls.counted = counted;
    }

    fn recent(&self, scope: Scope) -> impl Iterator<Item = &Counted> {
        let counted = self.controls.counted.iter();
        counted.filter(move |delivery| delivery.scope == scope && self.is_recent(delivery))
    }

    fn is_recent(&self, delivery: &Counted) -> bool {
        let rate = self.limits(delivery.scope).rate;
        rate.is_some_and(|(_, span)| self.now - delivery.time < span)
    }

    fn allows(&self, limits: Limits) -> bool {
        let mut modes = self.consumers.iter().map(|(_, it)| it.ack_mode);
        let is_cumulative = modes.any(|mode| mode == AckMode::Cumulative);
        limits.capacity != Some(0)
            && (limits.max_in_flight).is_none_or(|limit| limit > 0 && !is_cumulative)
            && (limits.rate).is_none_or(|(limit, span)| limit > 0 && !span.is_zero())
    }

    fn leaves_room_for_reserves(&self, rate: Option<Rate>) -> bool {
        let mut reserves = self.settings.reserves.iter();
        rate.is_none_or(|(limit, _)| reserves.all(|&(_, reserved)| reserved < limit))
    }

    fn unbuffer_tenant(&mut self, name: Name) {
        let mut buffered = self.ids(|m| m.is_buffered() && m.tenant == Some(name));
        buffered.sort();
        self.unbuffer(&buffered);
    }
}

impl Controls {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            limits,
            ..Self::default()
        }
    }
}
