//! What the queue knows of each tenant: its backlog, its limits, and how many places they leave.
//!
//! A tenant exists while something uses it: a message, a blocked sender, or its own [`Controls`].

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use super::filing::Filing;
use super::journal::Journal;
use super::lanes::Share;
use super::messages::Slot;
use super::throttle::{Pause, RecentDeliveries};
use crate::collections::{Few, Handle, Interned, Ordered};
use crate::types::key::Key;
use crate::types::record::{Changed, Note, NoteId};
use crate::types::time::{Now, Time};
use crate::{MessageId, Priority, TenantLimits, TenantStats};

pub(crate) type TenantId = Handle<Tenant>;

#[derive(Default)]
pub(crate) struct Tenant {
    members: Few<MessageId, Slot>,
    in_flight: usize,
    /// Places taken by messages in eager buffers, and by handlers that outlast their ack timeout.
    buffered: usize,
    overdue: usize,
    share: Share,
    /// Most tenants need none of this.
    controls: Option<Box<Controls>>,
}

#[derive(Default)]
struct Controls {
    own_limits: Option<TenantLimits>,
    /// The own limits that the builder gave it.
    built_limits: Option<TenantLimits>,
    limits_note: Option<NoteId>,
    pause: Pause,
    pause_note: Option<NoteId>,
    recent: RecentDeliveries,
    /// Its key in the timers, if it has one.
    alarm: Option<Time>,
}

impl Tenant {
    /// Follows one of its messages from one place to another. Its share of the lanes must follow too.
    #[inline(always)]
    pub(super) fn follow(&mut self, old: Filing, new: Filing) -> &mut Share {
        match (old.place.is_waiting(), new.place.is_waiting()) {
            (false, true) => self.members.insert(new.terms.stamp.id(), new.slot),
            (true, false) => self.members.remove(old.terms.stamp.id()),
            _ => {}
        }
        self.in_flight += usize::from(new.place.is_in_flight());
        self.in_flight -= usize::from(old.place.is_in_flight());
        self.buffered += usize::from(new.place.is_buffered());
        self.buffered -= usize::from(old.place.is_buffered());
        &mut self.share
    }

    pub(super) fn set_overdue(&mut self, is_overdue: bool) {
        self.overdue = self.overdue + usize::from(is_overdue) - usize::from(!is_overdue);
    }

    #[inline]
    pub(super) fn share(&mut self) -> &mut Share {
        &mut self.share
    }

    /// Its waiting messages, oldest first.
    pub(super) fn members(&self) -> impl Iterator<Item = (MessageId, Slot)> {
        self.members.iter().copied()
    }

    /// Brings it into the cache, with the list that a delivery will change.
    pub(super) fn touch(&self) {
        std::hint::black_box((
            self.in_flight,
            self.controls.is_some(),
            self.members.second().copied(),
        ));
    }

    pub(super) fn has_buffered(&self) -> bool {
        self.buffered > 0
    }

    #[inline]
    pub(super) fn stats(&self) -> TenantStats {
        TenantStats {
            waiting: self.members.len(),
            in_flight: self.in_flight,
        }
    }
}

pub(super) struct Tenants {
    tenants: Interned<Tenant>,
    default: TenantLimits,
    /// Whether the default limits hold deliveries back.
    limits_all: bool,
    /// How many sets of limits, the default among them, have a capacity, and a `max_in_flight`.
    with_capacity: usize,
    with_max_in_flight: usize,
    /// When each tenant's pause ends, or its rate limit needs a look.
    timers: Ordered<(Time, TenantId)>,
    paused: BTreeSet<TenantId>,
}

impl Tenants {
    pub(super) fn new(default: TenantLimits) -> Self {
        Self {
            tenants: Interned::default(),
            default,
            limits_all: default.limits.max_in_flight.is_some()
                || default.limits.rate_limit.is_some(),
            with_capacity: default.limits.capacity.iter().len(),
            with_max_in_flight: default.limits.max_in_flight.iter().len(),
            timers: Ordered::default(),
            paused: BTreeSet::new(),
        }
    }

    #[inline]
    pub(super) fn names(&self) -> &Interned<Tenant> {
        &self.tenants
    }

    #[inline]
    pub(super) fn names_mut(&mut self) -> &mut Interned<Tenant> {
        &mut self.tenants
    }

    #[inline]
    pub(super) fn any_has_capacity(&self) -> bool {
        self.with_capacity > 0
    }

    pub(super) fn any_limits_flight(&self) -> bool {
        self.with_max_in_flight > 0
    }

    #[inline]
    pub(super) fn limits(&self, id: TenantId) -> &TenantLimits {
        let controls = self.tenants[id].controls.as_ref();
        (controls.and_then(|controls| controls.own_limits.as_ref())).unwrap_or(&self.default)
    }

    /// How many more of its messages may leave the lanes now.
    #[inline]
    pub(super) fn places(&self, id: TenantId) -> usize {
        let (tenant, limits) = (&self.tenants[id], &self.limits(id).limits);
        let by_rate = match &tenant.controls {
            Some(controls) if controls.pause.is_on() => return 0,
            Some(controls) => controls.recent.places(limits.rate_limit),
            None => RecentDeliveries::default().places(limits.rate_limit),
        };
        let by_flight = limits.max_in_flight.map_or(usize::MAX, |limit| {
            limit.saturating_sub(tenant.in_flight + tenant.overdue)
        });
        match by_rate.min(by_flight) {
            usize::MAX => usize::MAX,
            places => places.saturating_sub(tenant.buffered),
        }
    }

    /// The tenant's controls, which count as a use of it. [`tidy`](Self::tidy) must follow.
    fn controls(&mut self, id: TenantId) -> &mut Controls {
        if self.tenants[id].controls.is_none() {
            self.tenants.retain(id);
        }
        self.tenants[id].controls.get_or_insert_default()
    }

    /// Sets the tenant's timer, or drops its controls if they no longer do anything.
    fn tidy(&mut self, id: TenantId) {
        let limit = self.limits(id).limits.rate_limit;
        let Some(controls) = &mut self.tenants[id].controls else {
            return;
        };
        let by_rate = controls.recent.first_end(limit);
        let alarm = Some(by_rate.min(controls.pause.alarm())).filter(|at| *at != Time::NEVER);
        if alarm != controls.alarm {
            controls
                .alarm
                .inspect(|old| _ = self.timers.remove((*old, id)));
            alarm.inspect(|new| self.timers.insert((*new, id), ()));
            controls.alarm = alarm;
        }
        let has_limits = controls.own_limits.or(controls.built_limits).is_some();
        if !has_limits && !controls.pause.is_on() && controls.recent.len() == 0 {
            self.tenants[id].controls = None;
            self.tenants.release(id);
        }
    }

    /// Whether [`update`](Self::update) could have anything to do.
    #[inline(always)]
    pub(super) fn may_be_limited(&self, id: TenantId) -> bool {
        self.limits_all || self.tenants[id].controls.is_some()
    }

    /// Follows a change to what the tenant holds, and returns its [`places`](Self::places).
    #[inline]
    pub(super) fn update(&mut self, id: TenantId) -> usize {
        if self.tenants[id].controls.is_some() {
            self.tidy(id);
        }
        self.places(id)
    }

    pub(super) fn set_built_limits(&mut self, id: TenantId, limits: TenantLimits) {
        self.controls(id).built_limits = Some(limits);
        self.set_limits(id, Some(limits), &mut Journal::new(false));
    }

    pub(super) fn built_limits(&self, id: TenantId) -> Option<TenantLimits> {
        self.tenants[id].controls.as_ref()?.built_limits
    }

    pub(super) fn set_limits(
        &mut self,
        id: TenantId,
        limits: Option<TenantLimits>,
        journal: &mut Journal,
    ) {
        let old = std::mem::replace(&mut self.controls(id).own_limits, limits);
        let [old, new] = [old, limits].map(|own| own.unwrap_or_default().limits);
        self.with_capacity += new.capacity.iter().len();
        self.with_capacity -= old.capacity.iter().len();
        self.with_max_in_flight += new.max_in_flight.iter().len();
        self.with_max_in_flight -= old.max_in_flight.iter().len();
        let note = self.limits_note(id);
        journal.revise(&mut self.controls(id).limits_note, note);
    }

    pub(super) fn change_pause(
        &mut self,
        id: TenantId,
        journal: &mut Journal,
        change: impl FnOnce(&mut Pause),
    ) {
        let pause = &mut self.controls(id).pause;
        let old_end = pause.end();
        change(pause);
        if pause.end() != old_end {
            let note = self.pause_note(id);
            match note {
                Some(_) => self.paused.insert(id),
                None => self.paused.remove(&id),
            };
            journal.revise(&mut self.controls(id).pause_note, note);
        }
    }

    /// Ends an open-ended pause for this run only.
    pub(super) fn lift_open_ended_pause(&mut self, id: TenantId) {
        self.controls(id).pause.end_if_open_ended();
        self.paused.remove(&id);
    }

    pub(super) fn paused(&self) -> Vec<TenantId> {
        self.paused.iter().copied().collect()
    }

    /// Counts a delivery against the tenant's rate limit, if it has one.
    #[inline]
    pub(super) fn count_delivery(
        &mut self,
        id: TenantId,
        lane: Priority,
        now: &Now,
        journal: &mut Journal,
    ) {
        if self.limits(id).limits.rate_limit.is_some() {
            let (at, name) = (now.get(), self.tenants.name(id));
            let note = journal.note(|| delivery_note(name, at, lane));
            self.recall_delivery(id, note, at, lane);
        }
    }

    /// Counts a delivery that already has its note.
    pub(super) fn recall_delivery(&mut self, id: TenantId, note: NoteId, at: Time, lane: Priority) {
        self.controls(id).recent.count(note, at, lane);
    }

    pub(super) fn catch_up(&mut self, id: TenantId, now: &Now, journal: &mut Journal) {
        let limit = self.limits(id).limits.rate_limit;
        self.controls(id).recent.catch_up(limit, now, journal, drop);
        self.change_pause(id, journal, |pause| pause.catch_up(now));
    }

    /// The tenant that next needs to [`catch_up`](Self::catch_up), and when.
    #[inline]
    pub(super) fn alarm(&self) -> Option<(Time, TenantId)> {
        self.timers.first_key()
    }

    /// All that must outlast a shutdown.
    pub(super) fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for id in self.tenants.handles() {
            let name = self.tenants.name(id);
            let recent = self.tenants[id]
                .controls
                .iter()
                .flat_map(|it| it.recent.iter());
            notes.extend(recent.map(|(at, lane)| delivery_note(name, at, lane)));
            notes.extend(self.limits_note(id).into_iter().chain(self.pause_note(id)));
        }
        notes
    }

    fn limits_note(&self, id: TenantId) -> Option<Note> {
        let controls = self.tenants[id].controls.as_ref()?;
        let (built, current) = (controls.built_limits, controls.own_limits);
        (built != current).then(|| Note::TenantLimits {
            tenant: self.tenants.name(id).clone(),
            limits: Changed { built, current },
        })
    }

    fn pause_note(&self, id: TenantId) -> Option<Note> {
        let until = self.tenants[id].controls.as_ref()?.pause.end()?;
        let tenant = self.tenants.name(id).clone();
        Some(Note::Pause { tenant, until })
    }
}

fn delivery_note(tenant: &Key, at: Time, lane: Priority) -> Note {
    let tenant = Some(tenant.clone());
    Note::Delivery { at, lane, tenant }
}

impl Index<TenantId> for Tenants {
    type Output = Tenant;

    #[inline]
    fn index(&self, id: TenantId) -> &Tenant {
        &self.tenants[id]
    }
}

impl IndexMut<TenantId> for Tenants {
    #[inline]
    fn index_mut(&mut self, id: TenantId) -> &mut Tenant {
        &mut self.tenants[id]
    }
}
