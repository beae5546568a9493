//! Capacities, and the senders that stand in line for them.
//!
//! A send needs room in the queue and in each of its tenants. Each of these has a line of its own,
//! and a blocked sender stands in one at a time, so a full tenant holds up nobody else.
//!
//! A blocked sender keeps its messages, so that giving up sends nothing. When there is room, it is
//! granted places and ids, and comes to use them in its own time. The ids keep the order in which
//! senders were served, and nobody behind has to wait for a sender to be scheduled.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::tenants::TenantId;
use crate::types::priority::LANES;
use crate::{MessageId, Priority};

/// Something that has a capacity.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Queue,
    Tenant(TenantId),
}

/// How many places of each priority a send needs in one scope.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand([usize; LANES]);

impl Demand {
    pub(super) fn add(&mut self, priority: Priority) {
        self.0[priority.lane()] += 1;
    }

    pub(super) fn count(&self) -> usize {
        self.0.iter().sum()
    }

    pub(super) fn lowest(&self) -> Option<Priority> {
        self.0
            .iter()
            .position(|count| *count > 0)
            .map(Priority::of_lane)
    }
}

/// All the room that one send needs.
#[derive(Default)]
pub(super) struct Claim {
    /// How many messages it has, those that need no room included.
    pub(super) len: usize,
    pub(super) queue: Demand,
    /// In the order of the batch. Each counts as a use of its tenant.
    pub(super) tenants: Vec<(TenantId, Demand)>,
    /// The waiting messages that it will replace. If one of them goes, it needs more room.
    pub(super) replaces: Vec<MessageId>,
}

impl Claim {
    /// The tenants first, and then the queue.
    pub(super) fn demands(&self) -> impl Iterator<Item = (Scope, &Demand)> {
        let tenants = self.tenants.iter();
        let tenants = tenants.map(|(tenant, demand)| (Scope::Tenant(*tenant), demand));
        tenants.chain([(Scope::Queue, &self.queue)])
    }
}

/// A scope's capacity, and how many of its messages wait.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) capacity: Option<usize>,
    pub(super) waiting: usize,
}

/// A sender's place in any line: by its lowest priority, and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PlaceInLine {
    priority: Reverse<Priority>,
    pub(crate) arrival: u64,
}

/// What a claim can have now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    Now,
    /// It must stand in this line.
    Later(Scope),
    /// It would not fit even if nothing waited.
    Never,
}

/// What became of a sender that stood in line.
pub(super) enum Turn {
    /// Its places are kept for it, and its ids start here.
    Granted(MessageId),
    Refused,
}

pub(super) struct Admission {
    /// For each priority, the places that it may use beyond a capacity.
    headroom: [usize; LANES],
    /// Places kept for senders: those granted, and those that a durable queue is still syncing.
    reserved: usize,
    reserved_by_tenant: BTreeMap<TenantId, usize>,
    blocked: BTreeMap<PlaceInLine, (Claim, Scope)>,
    lines: BTreeSet<(Scope, PlaceInLine)>,
    /// The tenants whose first blocked sender may fit by now.
    stirred: BTreeSet<TenantId>,
    served: BTreeMap<PlaceInLine, (Claim, Turn)>,
    arrivals: u64,
}

impl Admission {
    pub(super) fn new(headroom: [usize; LANES]) -> Self {
        let mut best = 0;
        Self {
            headroom: headroom.map(|places| {
                best = places.max(best);
                best
            }),
            reserved: 0,
            reserved_by_tenant: BTreeMap::new(),
            blocked: BTreeMap::new(),
            lines: BTreeSet::new(),
            stirred: BTreeSet::new(),
            served: BTreeMap::new(),
            arrivals: 0,
        }
    }

    #[inline(always)]
    pub(super) fn blocked(&self) -> usize {
        self.blocked.len()
    }

    /// Whether `count` messages of any priority may enter a scope at once.
    #[inline(always)]
    pub(super) fn is_open_to(&self, scope: Scope, count: usize, room: Room) -> bool {
        room.capacity.is_none_or(|capacity| {
            room.waiting + self.reserved_in(scope) + count
                <= capacity.saturating_add(self.headroom[0])
                && (self.blocked.is_empty() || self.first_in(scope).is_none())
        })
    }

    /// How many of a demand's messages find no place beside `taken` others, if they are sent
    /// lowest first. Returns and headroom can leave a scope over its capacity, and a newcomer does
    /// not pay for that.
    pub(super) fn shortfall(
        &self,
        demand: &Demand,
        capacity: Option<usize>,
        taken: usize,
    ) -> usize {
        let Some(capacity) = capacity else { return 0 };
        let lanes = self.headroom.iter().zip(demand.0);
        let full = lanes.fold(taken, |taken, (headroom, count)| {
            taken
                + capacity
                    .saturating_add(*headroom)
                    .saturating_sub(taken)
                    .min(count)
        });
        taken + demand.count() - full
    }

    #[inline(always)]
    fn reserved_in(&self, scope: Scope) -> usize {
        match scope {
            Scope::Queue => self.reserved,
            Scope::Tenant(id) => self.reserved_by_tenant.get(&id).copied().unwrap_or(0),
        }
    }

    fn fits(&self, scope: Scope, demand: &Demand, room: Room) -> bool {
        let reserved = self.reserved_in(scope);
        self.shortfall(demand, room.capacity, room.waiting + reserved) == 0
    }

    /// Judges a claim that has stood in line since `arrival`, or else is a newcomer.
    pub(super) fn judge(
        &self,
        claim: &Claim,
        arrival: Option<u64>,
        room: impl Fn(Scope) -> Room,
    ) -> Fit {
        let mut demands = claim.demands();
        if demands.any(|(scope, demand)| self.shortfall(demand, room(scope).capacity, 0) > 0) {
            return Fit::Never;
        }
        let Some(place) = self.place_for(claim, arrival) else {
            return Fit::Now;
        };
        let obstacle = claim.demands().find(|&(scope, demand)| {
            !self.fits(scope, demand, room(scope))
                || self.first_in(scope).is_some_and(|first| first < place)
        });
        obstacle.map_or(Fit::Now, |(scope, _)| Fit::Later(scope))
    }

    /// Where a claim stands, or would; `None` if it needs no room.
    fn place_for(&self, claim: &Claim, arrival: Option<u64>) -> Option<PlaceInLine> {
        Some(PlaceInLine {
            priority: Reverse(claim.queue.lowest()?),
            arrival: arrival.unwrap_or(self.arrivals),
        })
    }

    fn first_in(&self, scope: Scope) -> Option<PlaceInLine> {
        let front = PlaceInLine {
            priority: Reverse(Priority::HIGHEST),
            arrival: 0,
        };
        let (found, place) = self.lines.range((scope, front)..).next()?;
        (*found == scope).then_some(*place)
    }

    pub(super) fn join(&mut self, claim: Claim, scope: Scope, arrival: Option<u64>) -> PlaceInLine {
        let place = self.place_for(&claim, arrival).expect("it needs room");
        self.arrivals += 1;
        self.lines.insert((scope, place));
        self.blocked.insert(place, (claim, scope));
        place
    }

    pub(super) fn is_blocked(&self, place: PlaceInLine) -> bool {
        self.blocked.contains_key(&place)
    }

    /// Leaves the line, and gives up any places that were kept.
    pub(super) fn leave(&mut self, place: PlaceInLine) -> Option<(Claim, Option<Turn>)> {
        if let Some((claim, turn)) = self.served.remove(&place) {
            if let Turn::Granted(_) = turn {
                self.set_reserved(&claim, false);
            }
            return Some((claim, Some(turn)));
        }
        let (claim, scope) = self.blocked.remove(&place)?;
        self.lines.remove(&(scope, place));
        self.stir(scope);
        Some((claim, None))
    }

    /// Keeps a claim's places, or frees them.
    pub(super) fn set_reserved(&mut self, claim: &Claim, keep: bool) {
        for (scope, demand) in claim.demands() {
            let reserved = match scope {
                Scope::Queue => &mut self.reserved,
                Scope::Tenant(id) => self.reserved_by_tenant.entry(id).or_default(),
            };
            match keep {
                true => *reserved += demand.count(),
                false => *reserved -= demand.count(),
            }
            if let (0, Scope::Tenant(id)) = (*reserved, scope) {
                self.reserved_by_tenant.remove(&id);
            }
            self.stir(scope);
        }
    }

    /// Notes that a scope may have more room.
    #[inline]
    pub(super) fn stir(&mut self, scope: Scope) {
        if let Scope::Tenant(id) = scope
            && !self.blocked.is_empty()
            && self.first_in(scope).is_some()
        {
            self.stirred.insert(id);
        }
    }

    /// Has the first of every line looked at. A changed capacity can end the hopes of a sender that
    /// stands in another line.
    pub(super) fn stir_all(&mut self) {
        for (scope, _) in &self.lines {
            if let Scope::Tenant(id) = scope {
                self.stirred.insert(*id);
            }
        }
    }

    /// Serves the next sender whose wait is over, and returns its place. `take_ids` gives the first
    /// of so many ids.
    pub(super) fn serve_next(
        &mut self,
        room: impl Fn(Scope) -> Room,
        take_ids: impl FnOnce(usize) -> MessageId,
    ) -> Option<PlaceInLine> {
        loop {
            let place = self.next_to_judge(&room)?;
            let (claim, _) = self.leave(place)?;
            let turn = match self.judge(&claim, Some(place.arrival), &room) {
                Fit::Later(scope) => {
                    self.lines.insert((scope, place));
                    self.blocked.insert(place, (claim, scope));
                    continue;
                }
                Fit::Never => Turn::Refused,
                Fit::Now => {
                    self.set_reserved(&claim, true);
                    Turn::Granted(take_ids(claim.len))
                }
            };
            self.served.insert(place, (claim, turn));
            return Some(place);
        }
    }

    /// Of the senders that are first in a line and need not stay there, the one who goes first.
    fn next_to_judge(&mut self, room: impl Fn(Scope) -> Room) -> Option<PlaceInLine> {
        let mut stirred = std::mem::take(&mut self.stirred);
        let can_leave = |scope| {
            let first = self.first_in(scope)?;
            let (claim, _) = &self.blocked[&first];
            let (_, demand) = claim.demands().find(|(of, _)| *of == scope)?;
            let is_hopeless = || self.judge(claim, Some(first.arrival), &room) == Fit::Never;
            (self.fits(scope, demand, room(scope)) || is_hopeless()).then_some(first)
        };
        let mut best = can_leave(Scope::Queue);
        stirred.retain(|id| {
            let first = can_leave(Scope::Tenant(*id));
            best = best.into_iter().chain(first).min();
            first.is_some()
        });
        self.stirred = stirred;
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_leaves_the_headroom_to_its_urgent_messages() {
        let mut headroom = [0; LANES];
        headroom[Priority::HIGH.lane()] = 1;
        let (admission, mut demand) = (Admission::new(headroom), Demand::default());
        demand.add(Priority::HIGHEST);
        demand.add(Priority::LOW);
        let shortfalls = [1, 2, 3, 9].map(|taken| admission.shortfall(&demand, Some(2), taken));
        assert_eq!(shortfalls, [0, 1, 2, 2]);
    }
}
