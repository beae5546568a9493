//! Taking waiting messages out: one by its id, or all of them a slice at a time.
//!
//! A payload may be only on disk, so the caller fetches it and then removes the message there.

use std::collections::BTreeMap;

use crate::engine::groups::GroupId;
use crate::engine::lane::Plain;
use crate::engine::listing::{self, Listed};
use crate::engine::messages::Slot;
use crate::engine::{Effect, Engine, SLICE};
use crate::types::key::Key;
use crate::types::priority::LANES;
use crate::types::saved::SavedOptions;
use crate::types::time::Now;
use crate::{Leftover, MessageId, Outcome, Priority};

/// Each group's front and its lane, as they were before a drain took from the group.
type Fronts = BTreeMap<GroupId, Option<(Slot, Priority)>>;

/// A message with the lane and the id that it is listed by.
type Taken<T> = (Priority, MessageId, Leftover<Option<T>>);

/// A drain under way. It takes what was sent before it began, or only one tenant's part of that.
pub(crate) struct Draining<T> {
    tenant: Option<Key>,
    /// The next id at its start.
    end: Option<MessageId>,
    next_page: usize,
    is_fifo: bool,
    plain: [Plain<T>; LANES],
    fronts: Fronts,
    /// One list for each slice, so that none has to grow far under the lock.
    slices: BTreeMap<usize, Vec<Taken<T>>>,
}

impl<T> Draining<T> {
    pub(crate) fn new(tenant: Option<Key>) -> Self {
        Self {
            tenant,
            end: None,
            next_page: 0,
            is_fifo: false,
            plain: Default::default(),
            fronts: BTreeMap::new(),
            slices: BTreeMap::new(),
        }
    }

    /// What it took, in the order of the listing. Sorting takes long, and needs no lock.
    pub(crate) fn into_messages(self) -> impl Iterator<Item = Leftover<Option<T>>> {
        let others = self.slices.into_values().flatten().collect();
        let plain = self.plain.map(Plain::into_iter);
        listing::merge(self.is_fifo, plain, others).map(|listed| match listed {
            Listed::Other(message) => message,
            Listed::Plain(stamp, payload) => Leftover {
                id: stamp.id(),
                payload: Some(payload),
                priority: stamp.priority(),
                redelivery_count: 0,
                just_failed: false,
                error: None,
                options: SavedOptions::default(),
            },
        })
    }
}

impl<T> Engine<T> {
    /// Says whether the message was waiting. If so, its payload is in `payload`, or on disk.
    pub(crate) fn cancel(&mut self, id: MessageId, payload: &mut Option<T>, now: &Now) -> bool {
        if let Some(slot) = self.find_waiting(id) {
            *payload = self.withdraw(slot, now);
            return true;
        }
        *payload = self.lanes.remove_plain(id).map(|(_, payload)| payload);
        self.counts.end(Outcome::Withdrawn, payload.iter().len());
        payload.is_some()
    }

    fn withdraw(&mut self, slot: Slot, now: &Now) -> Option<T> {
        self.take_out(slot);
        let payload = self.free_payload(slot).take();
        self.retire(slot, Outcome::Withdrawn, now);
        payload
    }

    /// Does one slice of a drain, and says whether it was the last.
    pub(crate) fn drain(&mut self, draining: &mut Draining<T>, now: &Now) -> bool {
        if self.is_released() {
            return true;
        }
        if draining.end.is_none() && draining.tenant.is_none() {
            self.counts.end(Outcome::Withdrawn, self.lanes.plain_len());
            draining.plain = self.lanes.take_plain();
        }
        draining.is_fifo = self.lanes.is_fifo();
        let end = *draining.end.get_or_insert(self.next_id);
        let (slots, is_last) = match &draining.tenant {
            Some(name) => self.slice_of_tenant(name, end),
            None => self.slice_of_all(&mut draining.next_page, end),
        };

        let taken = slots.into_iter().map(|slot| {
            let lane = self.lane_before_drain(slot, &mut draining.fronts);
            let (options, message) = (self.saved_options(slot, now), &self.messages[slot]);
            let (stamp, attempts) = (message.terms.stamp, message.attempts.clone());
            let leftover = Leftover {
                id: stamp.id(),
                payload: self.withdraw(slot, now),
                priority: stamp.priority(),
                redelivery_count: attempts.failures,
                just_failed: attempts.just_failed,
                error: attempts.error.as_deref().cloned(),
                options,
            };
            (lane, stamp.id(), leftover)
        });
        draining
            .slices
            .insert(draining.slices.len(), taken.collect());
        is_last
    }

    /// Taking out a group's message pulls the next one forward, which must not change the listing.
    fn lane_before_drain(&self, slot: Slot, fronts: &mut Fronts) -> Priority {
        let message = &self.messages[slot];
        let front = message.group.and_then(|group| {
            *fronts.entry(group).or_insert_with(|| {
                let front = self.groups[group].front()?;
                Some((front, self.messages[front].lane()))
            })
        });
        match front {
            Some((front, lane)) if front == slot => lane,
            _ => message.terms.stamp.priority(),
        }
    }

    fn slice_of_tenant(&self, name: &Key, end: MessageId) -> (Vec<Slot>, bool) {
        let tenant = self.tenants.names().find(name);
        let members = tenant.into_iter().flat_map(|id| self.tenants[id].members());
        let earlier = members.map_while(|(id, slot)| (id < end).then_some(slot));
        let slots: Vec<_> = earlier.take(SLICE).collect();
        let is_last = slots.len() < SLICE;
        (slots, is_last)
    }

    fn slice_of_all(&self, next_page: &mut usize, end: MessageId) -> (Vec<Slot>, bool) {
        let mut slots = Vec::new();
        for _ in 0..SLICE {
            let Some(page) = self.messages.page(*next_page) else {
                return (slots, true);
            };
            let waiting = page.filter(|(_, it)| it.place.is_waiting() && it.terms.stamp.id() < end);
            slots.extend(waiting.map(|(slot, _)| slot));
            *next_page += 1;
            if slots.len() >= SLICE {
                break;
            }
        }
        (slots, false)
    }

    /// For a durable queue that has released its folder: ends the tickets of a slice of its
    /// messages, and says whether it was the last.
    pub(crate) fn withdraw_tickets(&mut self, next_page: &mut usize) -> bool {
        for _ in 0..SLICE / 8 {
            let Some(page) = self.messages.page(*next_page) else {
                return true;
            };
            let tracked = page.filter(|(_, message)| message.tracker.is_some());
            for slot in tracked.map(|(slot, _)| slot).collect::<Vec<_>>() {
                let tracker = self.messages[slot].tracker.take();
                self.effects
                    .extend(tracker.map(|it| Effect::Resolve(it, Outcome::Withdrawn)));
            }
            *next_page += 1;
        }
        false
    }
}
