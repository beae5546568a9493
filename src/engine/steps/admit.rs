//! Whether a send may enter, and who must go to make room.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::admission::{Claim, Demand, Fit, Room, Scope, Turn};
use crate::engine::counts::Total;
use crate::engine::messages::Slot;
use crate::engine::tenants::Tenants;
use crate::engine::{Effect, Engine, PlaceInLine};
use crate::types::id::Stamp;
use crate::types::key::{Key, KeySet, Names};
use crate::types::priority::LANES;
use crate::types::time::Now;
use crate::{DeadReason, MessageId, Overflow, Priority, SendError, SendOptions};

/// A message on its way in. Its sender keeps it, and drops what the engine leaves in it.
pub(crate) struct Outgoing<T> {
    pub(crate) payload: Option<T>,
    pub(crate) options: SendOptions,
    /// The size of the encoded payload, for a durable queue.
    pub(crate) size: u32,
    /// What the send returns, once the message has entered.
    pub(crate) id: MessageId,
}

impl<T> Outgoing<T> {
    #[inline(always)]
    pub(crate) fn new(payload: Option<T>, options: SendOptions) -> Self {
        Self {
            payload,
            options,
            size: 0,
            id: MessageId(0),
        }
    }

    #[cold]
    pub(crate) fn boxed(payload: &mut Option<T>, options: SendOptions) -> Box<Self> {
        Box::new(Self::new(payload.take(), options))
    }

    #[inline]
    pub(super) fn names(&self) -> Option<&Names> {
        self.options.names.as_deref()
    }

    /// Its key, and whether that coalesces.
    #[inline]
    fn key(&self) -> Option<(&Key, bool)> {
        let names = self.names()?;
        Some((names.key.as_ref()?, names.coalesces))
    }
}

/// Lets messages [enter](Engine::enter).
pub(crate) struct Permit {
    pub(crate) first_id: MessageId,
    /// `None` if nothing has a capacity.
    pub(super) claim: Option<Box<Claim>>,
    pub(super) victims: Vec<MessageId>,
}

pub(crate) enum NotAdmitted {
    /// There is no room yet, and the sender stands in line.
    Blocked(PlaceInLine),
    Refused(SendError<()>),
}

impl<T> Engine<T> {
    /// Whether `count` plain messages may be [sent](Self::send_plain) with no more ado.
    #[inline(always)]
    pub(crate) fn is_open_to_plain(&self, count: usize) -> bool {
        self.ages.is_none() && self.is_open_to(count)
    }

    #[inline(always)]
    fn is_open_to(&self, count: usize) -> bool {
        !self.is_closed()
            && self
                .admission
                .is_open_to(Scope::Queue, count, self.room(Scope::Queue))
    }

    /// Whether a sender would have to wait, or is waiting.
    pub(crate) fn is_full(&self) -> bool {
        !self.is_open_to(1) || self.admission.blocked() > 0
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn send_plain(&mut self, priority: Priority, payload: T) -> MessageId {
        let id = self.take_ids(1);
        self.counts.add(Total::Sent, 1);
        self.lanes.push_plain(id, priority, payload);
        id
    }

    /// The early exit of [`admit`](Self::admit) and [`enter`](Self::enter), for one message that
    /// nothing could refuse or delay.
    #[inline(always)]
    pub(crate) fn send_freely(
        &mut self,
        payload: &mut Option<T>,
        options: &mut SendOptions,
        now: &Now,
    ) -> Option<MessageId> {
        let names = options.names.as_deref();
        let tenant = names.and_then(|names| names.tenant.as_ref());
        let is_free = self.is_open_to(1)
            && tenant.is_none_or(|name| self.tenant_has_room(name))
            && names.is_none_or(|names| !names.is_too_long() && self.duplicate_of(names).is_none());
        let id = is_free.then(|| self.take_ids(1))?;
        Some(self.enter_one(id, payload, options, 0, now, now))
    }

    /// Whether a tenant surely has room for one more, of any priority.
    #[inline(always)]
    fn tenant_has_room(&self, name: &Key) -> bool {
        let has_room = |id| {
            let scope = Scope::Tenant(id);
            self.admission.is_open_to(scope, 1, self.room(scope))
        };
        !self.tenants.any_has_capacity() || self.tenants.names().find(name).is_none_or(has_room)
    }

    /// Takes all of `batch`, and returns the first id.
    pub(crate) fn send_plain_batch(&mut self, batch: &mut Vec<(Priority, T)>) -> MessageId {
        let first_id = self.take_ids(batch.len());
        self.counts.add(Total::Sent, batch.len());
        self.lanes.push_all_plain(first_id, batch);
        first_id
    }

    #[inline(always)]
    fn take_ids(&mut self, count: usize) -> MessageId {
        let next = self.next_id.plus(count);
        std::mem::replace(&mut self.next_id, next)
    }

    /// Decides on all of `messages` at once. A sender that is blocked gets a `place` in line. It
    /// must ask again with that, or [leave](Self::leave_line).
    #[inline]
    pub(crate) fn admit(
        &mut self,
        messages: &[Outgoing<T>],
        place: &mut Option<PlaceInLine>,
    ) -> Result<Permit, NotAdmitted> {
        let (mut turn, arrival) = (None, place.map(|standing| standing.arrival));
        if let Some(standing) = *place {
            if !self.is_closed() && self.admission.is_blocked(standing) {
                return Err(NotAdmitted::Blocked(standing));
            }
            turn = self.leave_line(place);
        }
        self.screen(messages).map_err(NotAdmitted::Refused)?;
        if turn.is_none() && !self.tenants.any_has_capacity() && self.is_open_to(messages.len()) {
            return Ok(Permit {
                first_id: self.take_ids(messages.len()),
                claim: None,
                victims: Vec::new(),
            });
        }
        self.admit_within_capacity(messages, turn, arrival, place)
    }

    #[inline(never)]
    fn admit_within_capacity(
        &mut self,
        messages: &[Outgoing<T>],
        turn: Option<MessageId>,
        arrival: Option<u64>,
        place: &mut Option<PlaceInLine>,
    ) -> Result<Permit, NotAdmitted> {
        let demands = messages.iter().map(|it| (it.options.priority, it.names()));
        let claim = self.claim(demands);
        let victims = match self.judge(&claim, arrival) {
            _ if turn.is_some() => Some(Vec::new()),
            Fit::Now => Some(Vec::new()),
            Fit::Later(scope) if self.config.overflow == Overflow::Block => {
                let standing = self.admission.join(claim, scope, arrival);
                return Err(NotAdmitted::Blocked(*place.insert(standing)));
            }
            Fit::Later(_) => self.choose_victims(&claim),
            Fit::Never => None,
        };
        let Some(victims) = victims else {
            self.drop_claim(claim);
            return Err(NotAdmitted::Refused(SendError::Full(())));
        };
        Ok(Permit {
            first_id: turn.unwrap_or_else(|| self.take_ids(messages.len())),
            claim: Some(Box::new(claim)),
            victims,
        })
    }

    /// The reasons to refuse that no wait would mend.
    #[inline]
    fn screen(&mut self, messages: &[Outgoing<T>]) -> Result<(), SendError<()>> {
        let mut names = messages.iter().filter_map(Outgoing::names);
        if names.any(Names::is_too_long) {
            return Err(SendError::KeyTooLong(()));
        }
        if self.is_closed() {
            return Err(SendError::Closed(()));
        }
        self.check_dedup_keys(messages)?;
        if messages.len() > 1 && repeats_a_dedup_key(messages) {
            // The first of the twins never enters, so its id is one that no message gets.
            let first = self.take_ids(1);
            return Err(SendError::Duplicate { payload: (), first });
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check_dedup_keys(&self, messages: &[Outgoing<T>]) -> Result<(), SendError<()>> {
        let mut names = messages.iter().filter_map(Outgoing::names);
        match names.find_map(|names| self.duplicate_of(names)) {
            Some(first) => Err(SendError::Duplicate { payload: (), first }),
            None => Ok(()),
        }
    }

    #[inline(always)]
    fn duplicate_of(&self, names: &Names) -> Option<MessageId> {
        self.id_of(names.key.as_ref().filter(|_| !names.coalesces)?)
    }

    #[inline]
    pub(crate) fn id_of(&self, key: &Key) -> Option<MessageId> {
        let slot = self.keys[self.keys.find(key)?].newest()?;
        Some(self.messages[slot].terms.stamp.id())
    }

    /// The waiting message that one with these names would replace.
    #[inline(always)]
    pub(super) fn to_be_replaced(&self, names: &Names) -> Option<Slot> {
        let key = names.key.as_ref().filter(|_| names.coalesces)?;
        self.keys[self.keys.find(key)?].waiting()
    }

    /// The room that some messages need. It must be [dropped](Self::drop_claim) in the end.
    pub(super) fn claim<'a>(
        &mut self,
        messages: impl Iterator<Item = (Priority, Option<&'a Names>)>,
    ) -> Claim {
        let (mut claim, mut keys, mut positions) =
            (Claim::default(), KeySet::default(), BTreeMap::new());
        for (priority, names) in messages {
            claim.len += 1;
            if let Some(names) = names {
                let has_twin = names.key.as_ref().is_some_and(|key| !keys.insert(key));
                let older = self.to_be_replaced(names);
                claim
                    .replaces
                    .extend(older.map(|slot| self.messages[slot].terms.stamp.id()));
                if has_twin || older.is_some() {
                    continue;
                }
                if let Some(name) = &names.tenant {
                    let position = *positions.entry(name).or_insert_with(|| {
                        let tenant = self.tenants.names_mut().acquire(name);
                        claim.tenants.push((tenant, Demand::default()));
                        claim.tenants.len() - 1
                    });
                    claim.tenants[position].1.add(priority);
                }
            }
            claim.queue.add(priority);
        }
        claim
    }

    pub(super) fn drop_claim(&mut self, claim: Claim) {
        for (tenant, _) in claim.tenants {
            self.tenants.names_mut().release(tenant);
        }
    }

    pub(super) fn judge(&self, claim: &Claim, arrival: Option<u64>) -> Fit {
        self.admission.judge(claim, arrival, |it| self.room(it))
    }

    #[inline(always)]
    fn room(&self, scope: Scope) -> Room {
        room_in(scope, self.limits.capacity, self.waiting(), &self.tenants)
    }

    /// Leaves the line, with the first id if places were granted and are still enough. They are
    /// then free to use.
    pub(crate) fn leave_line(&mut self, place: &mut Option<PlaceInLine>) -> Option<MessageId> {
        let (claim, turn) = self.admission.leave(place.take()?)?;
        let is_enough = claim
            .replaces
            .iter()
            .all(|id| self.find_waiting(*id).is_some());
        self.drop_claim(claim);
        match turn? {
            Turn::Granted(first_id) => is_enough.then_some(first_id),
            Turn::Refused => None,
        }
    }

    pub(super) fn serve_blocked_senders(&mut self) {
        let (capacity, waiting) = (self.limits.capacity, self.waiting());
        while !self.is_closed()
            && let Some(place) = self.admission.serve_next(
                |scope| room_in(scope, capacity, waiting, &self.tenants),
                |count| {
                    let next = self.next_id.plus(count);
                    std::mem::replace(&mut self.next_id, next)
                },
            )
        {
            self.effects.push(Effect::Served(place));
        }
    }

    /// Who must go for a claim to fit; `None` if the policy finds too few. All are chosen before any
    /// goes, because an eviction can pull a group's next message into a higher lane.
    pub(super) fn choose_victims(&self, claim: &Claim) -> Option<Vec<MessageId>> {
        let listed = self.victims.as_ref()?;
        let mut chosen = Vec::new();
        for (scope, demand) in claim.demands() {
            let room = self.room(scope);
            // Tenants share no messages, so only the queue has room from the earlier victims.
            let gone = if scope == Scope::Queue {
                &chosen[..]
            } else {
                &[]
            };
            let lacking = self
                .admission
                .shortfall(demand, room.capacity, room.waiting);
            let count = lacking.saturating_sub(gone.len());
            let spared: BTreeSet<_> = gone.iter().chain(&claim.replaces).copied().collect();
            let Some(lowest) = demand.lowest() else {
                continue;
            };

            let highest = listed.victim(lowest, MessageId::MAX);
            let mut candidates = Vec::with_capacity(LANES);
            candidates.extend(listed.of(scope).take(count + spared.len()));
            for lane in Priority::ALL.into_iter().filter(|_| scope == Scope::Queue) {
                let plain = self.lanes.plain(lane);
                if !plain.is_empty() {
                    let victim = |(stamp, _): &(Stamp, T)| listed.victim(lane, stamp.id());
                    (plain.iter().take(count)).for_each(|it| candidates.push(victim(it)));
                }
            }
            candidates.retain(|victim| *victim <= highest && !spared.contains(&victim.1));
            candidates.sort_unstable();
            chosen.extend(candidates.get(..count)?.iter().map(|(_, id)| *id));
        }
        Some(chosen)
    }

    pub(super) fn evict(&mut self, id: MessageId, now: &Now) {
        if let Some(slot) = self.take_out_by_id(id) {
            self.die(slot, DeadReason::Evicted, now);
        }
    }
}

/// Whether a message has a dedup key that an earlier one has too, under either policy.
fn repeats_a_dedup_key<T>(messages: &[Outgoing<T>]) -> bool {
    let mut keys = messages.iter().filter_map(Outgoing::key);
    if keys.clone().all(|(_, coalesces)| coalesces) {
        return false;
    }
    let mut seen = KeySet::with_capacity(messages.len());
    keys.any(|(key, coalesces)| !seen.insert(key) && !coalesces)
}

#[inline(always)]
fn room_in(scope: Scope, capacity: Option<usize>, waiting: usize, tenants: &Tenants) -> Room {
    match scope {
        Scope::Queue => Room { capacity, waiting },
        Scope::Tenant(id) => Room {
            capacity: tenants.limits(id).limits.capacity,
            waiting: tenants[id].stats().waiting,
        },
    }
}
