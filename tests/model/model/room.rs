//! Capacity, of the queue and of each tenant: the lines of blocked senders, and eviction.

use std::cmp::Reverse;

use overtake::{Overflow, Priority};

use super::{Id, Message, Model, Parcel, Scope};
use crate::scenario::Name;

#[derive(Clone, Debug)]
pub(super) struct Sender {
    pub parcels: Vec<Parcel>,
    /// As it was when the sender began to wait.
    pub demand: Demand,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Fits,
    NeverFits,
    /// It stands in this line.
    Waits(Scope),
    /// Its places are set aside, and so are the ids from this one on.
    Granted(Id),
}

/// The room that a send needs.
#[derive(Clone, Debug, Default)]
pub(super) struct Demand {
    /// The tenant and priority of each member that needs a place.
    newcomers: Vec<(Option<Name>, Priority)>,
    /// The waiting messages that its other members will replace.
    pub replaces: Vec<Id>,
}

impl Demand {
    pub(super) fn of(message: &Message) -> Self {
        Self {
            newcomers: vec![(message.tenant, message.priority)],
            replaces: Vec::new(),
        }
    }

    /// The priorities of the places that it needs there, lowest first.
    fn priorities(&self, scope: Scope) -> Vec<Priority> {
        let own = self.newcomers.iter().filter(|it| scope.covers(it.0));
        let mut priorities: Vec<_> = own.map(|&(_, priority)| priority).collect();
        priorities.sort();
        priorities
    }

    /// Where it stands in any line. The lesser goes first.
    fn spot(&self, arrival: usize) -> (Reverse<Option<Priority>>, usize) {
        let lowest = self.priorities(Scope::Queue).first().copied();
        (Reverse(lowest), arrival)
    }

    /// Where it needs room: its tenants in batch order, and then the queue.
    fn scopes(&self) -> Vec<Scope> {
        let mut scopes = Vec::new();
        for scope in (self.newcomers.iter()).filter_map(|(tenant, _)| tenant.map(Scope::Tenant)) {
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        scopes.extend(self.newcomers.first().map(|_| Scope::Queue));
        scopes
    }
}

impl Model {
    pub(super) fn demand(&self, parcels: &[Parcel]) -> Demand {
        let (mut demand, mut keys) = (Demand::default(), Vec::new());
        for (_, letter) in parcels {
            let key = letter.key.map(|key| key.name());
            match key.and_then(|key| self.waiting_with(key)) {
                Some(holder) => demand.replaces.push(holder),
                None if key.is_some() && keys.contains(&key) => {}
                None => demand.newcomers.push((letter.tenant, letter.priority)),
            }
            keys.push(key);
        }
        demand
    }

    /// `arrival` is how many of the waiting senders came before this one.
    pub(super) fn judge(&self, demand: &Demand, arrival: usize) -> Verdict {
        let scopes = demand.scopes();
        if scopes.iter().any(|&it| self.shortfall(demand, it, 0) > 0) {
            return Verdict::NeverFits;
        }
        let own_spot = demand.spot(arrival);
        let must_wait = |&scope: &Scope| {
            let first = self.first_in_line(scope);
            !self.fits(demand, scope) || first.is_some_and(|first| self.spot(first) < own_spot)
        };
        let line = scopes.into_iter().find(must_wait);
        line.map_or(Verdict::Fits, Verdict::Waits)
    }

    pub(super) fn grant_places(&mut self) {
        while let Some(index) = self.next_to_judge() {
            let Sender {
                parcels, demand, ..
            } = &self.senders[index];
            self.senders[index].verdict = match self.judge(demand, index) {
                Verdict::Fits => Verdict::Granted(self.allot_ids(parcels.len())),
                verdict => verdict,
            };
        }
    }

    /// Who must go to make room, or `None` if the send cannot enter now.
    pub(super) fn victims(&self, demand: &Demand, arrival: usize) -> Option<Vec<Id>> {
        let by_lane = match (self.judge(demand, arrival), self.settings.overflow) {
            (Verdict::Fits, _) => return Some(Vec::new()),
            (Verdict::Waits(_), Overflow::EvictLowest) => true,
            (Verdict::Waits(_), Overflow::EvictOldest) => false,
            _ => return None,
        };
        let is_candidate = |m: &Message| m.is_waiting() && !demand.replaces.contains(&m.id);
        let mut candidates: Vec<_> = self.all(is_candidate).collect();
        candidates.sort_by_key(|m| (by_lane.then(|| m.lane()), m.id));

        let mut victims: Vec<&Message> = Vec::new();
        for scope in demand.scopes() {
            let freed = victims.iter().filter(|m| scope.covers(m.tenant)).count();
            for _ in freed..self.shortfall(demand, scope, self.places_taken(scope)) {
                let next = candidates.iter().position(|m| scope.covers(m.tenant))?;
                if by_lane && candidates[next].lane() > demand.priorities(scope)[0] {
                    return None;
                }
                victims.push(candidates.remove(next));
            }
        }
        Some(victims.iter().map(|victim| victim.id).collect())
    }

    /// Of those who are first in a line and fit there, or never will, the one who goes first.
    fn next_to_judge(&self) -> Option<usize> {
        let is_due = |&index: &usize| {
            let Sender {
                demand, verdict, ..
            } = &self.senders[index];
            let Verdict::Waits(line) = *verdict else {
                return false;
            };
            self.first_in_line(line) == Some(index)
                && (self.fits(demand, line) || self.judge(demand, index) == Verdict::NeverFits)
        };
        let due = (0..self.senders.len()).filter(is_due);
        due.min_by_key(|&index| self.spot(index))
            .filter(|_| !self.closed)
    }

    fn first_in_line(&self, line: Scope) -> Option<usize> {
        (0..self.senders.len())
            .filter(|&index| self.senders[index].verdict == Verdict::Waits(line))
            .min_by_key(|&index| self.spot(index))
    }

    fn spot(&self, index: usize) -> (Reverse<Option<Priority>>, usize) {
        self.senders[index].demand.spot(index)
    }

    fn fits(&self, demand: &Demand, scope: Scope) -> bool {
        self.shortfall(demand, scope, self.places_taken(scope)) == 0
    }

    fn places_taken(&self, scope: Scope) -> usize {
        let granted = (self.senders.iter()).filter(|it| matches!(it.verdict, Verdict::Granted(_)));
        let set_aside: usize = granted.map(|it| it.demand.priorities(scope).len()).sum();
        set_aside + self.count(|m| m.is_waiting() && scope.covers(m.tenant))
    }

    /// How many newcomers, entering lowest first, find the limit for their priority reached. Each
    /// of those needs one message to leave.
    fn shortfall(&self, demand: &Demand, scope: Scope, mut taken: usize) -> usize {
        let Some(capacity) = self.limits(scope).capacity else {
            return 0;
        };
        let mut shortfall = 0;
        for priority in demand.priorities(scope) {
            let usable = (self.settings.headroom.iter()).filter(|(from, _)| *from <= priority);
            if taken < capacity + usable.map(|&(_, places)| places).max().unwrap_or(0) {
                taken += 1;
            } else {
                shortfall += 1;
            }
        }
        shortfall
    }
}
