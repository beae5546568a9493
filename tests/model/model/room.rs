//! Capacity, of the queue and of each tenant: the lines of blocked senders, and eviction.

use std::cmp::Reverse;

use overtake::{Overflow, Priority};

use super::{Id, Message, Model, Parcel, Scope};
use crate::scenario::Name;

#[derive(Clone, Debug)]
pub(super) struct Sender {
    pub parcels: Vec<Parcel>,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Verdict {
    Fits,
    NeverFits,
    /// It stands in this line.
    Waits(Scope),
    /// Ids from `first` on, and these places, are set aside for it.
    Granted {
        first: Id,
        places: Vec<Newcomer>,
    },
}

/// A message that needs a place.
pub(super) type Newcomer = (Option<Name>, Priority);

/// The room that a send needs.
pub(super) struct Demand {
    newcomers: Vec<Newcomer>,
    /// The lowest priority of the send, which is where it stands in a line.
    lowest: Priority,
    /// The waiting messages that its other members will replace.
    replaces: Vec<Id>,
}

impl Demand {
    pub(super) fn of(message: &Message) -> Self {
        Self {
            newcomers: vec![(message.tenant, message.priority)],
            lowest: message.priority,
            replaces: Vec::new(),
        }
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

fn lowest(parcels: &[Parcel]) -> Priority {
    let priorities = parcels.iter().map(|(_, letter)| letter.priority);
    priorities.min().unwrap_or(Priority::HIGHEST)
}

impl Model {
    pub(super) fn demand(&self, parcels: &[Parcel]) -> Demand {
        let (mut newcomers, mut replaces, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for (_, letter) in parcels {
            let key = letter.key.map(|key| key.name());
            match key.and_then(|key| self.waiting_with(key)) {
                Some(holder) => replaces.push(holder),
                None if key.is_some() && keys.contains(&key) => {}
                None => newcomers.push((letter.tenant, letter.priority)),
            }
            keys.push(key);
        }
        Demand {
            newcomers,
            lowest: lowest(parcels),
            replaces,
        }
    }

    /// `arrival` is the sender's index, if it is one of those that wait.
    pub(super) fn judge(&self, demand: &Demand, arrival: Option<usize>) -> Verdict {
        let scopes = demand.scopes();
        if scopes.iter().any(|&it| self.shortfall(demand, it, 0) > 0) {
            return Verdict::NeverFits;
        }
        let own_spot = (Reverse(demand.lowest), arrival.unwrap_or(usize::MAX));
        let must_wait = |&scope: &Scope| {
            let first = self.first_in_line(scope);
            !self.fits(demand, scope) || first.is_some_and(|first| self.spot(first) < own_spot)
        };
        let line = scopes.into_iter().find(must_wait);
        line.map_or(Verdict::Fits, Verdict::Waits)
    }

    pub(super) fn grant_places(&mut self) {
        while let Some(index) = self.next_to_judge() {
            let demand = self.demand(&self.senders[index].parcels);
            self.senders[index].verdict = match self.judge(&demand, Some(index)) {
                Verdict::Fits => Verdict::Granted {
                    first: self.allot_ids(self.senders[index].parcels.len()),
                    places: demand.newcomers,
                },
                verdict => verdict,
            };
        }
    }

    /// Who must go to make room, or `None` if the send cannot enter now.
    pub(super) fn victims(&self, demand: &Demand) -> Option<Vec<Id>> {
        let by_lane = match (self.judge(demand, None), self.settings.overflow) {
            (Verdict::Fits, _) => return Some(Vec::new()),
            (Verdict::Waits(_), Overflow::EvictLowest) => true,
            (Verdict::Waits(_), Overflow::EvictOldest) => false,
            _ => return None,
        };
        let is_fair_game = |m: &Message| !by_lane || m.lane() <= demand.lowest;
        let mut candidates: Vec<_> = self
            .all(|m| m.is_waiting() && is_fair_game(m) && !demand.replaces.contains(&m.id))
            .collect();
        candidates.sort_by_key(|m| (by_lane.then(|| m.lane()), m.id));

        let mut victims: Vec<&Message> = Vec::new();
        for scope in demand.scopes() {
            let freed = victims.iter().filter(|m| scope.covers(m.tenant)).count();
            for _ in freed..self.shortfall(demand, scope, self.places_taken(scope)) {
                let next = candidates.iter().position(|m| scope.covers(m.tenant))?;
                victims.push(candidates.remove(next));
            }
        }
        Some(victims.iter().map(|victim| victim.id).collect())
    }

    /// Of those who are first in a line and fit there, or never will, the one who goes first.
    fn next_to_judge(&self) -> Option<usize> {
        let is_due = |&index: &usize| {
            let Sender { parcels, verdict } = &self.senders[index];
            let &Verdict::Waits(line) = verdict else {
                return false;
            };
            let demand = self.demand(parcels);
            self.first_in_line(line) == Some(index)
                && (self.fits(&demand, line) || self.shortfall(&demand, line, 0) > 0)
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

    /// The sender with the lesser one goes first.
    fn spot(&self, index: usize) -> (Reverse<Priority>, usize) {
        (Reverse(lowest(&self.senders[index].parcels)), index)
    }

    fn fits(&self, demand: &Demand, scope: Scope) -> bool {
        self.shortfall(demand, scope, self.places_taken(scope)) == 0
    }

    fn places_taken(&self, scope: Scope) -> usize {
        let granted = self.senders.iter().flat_map(|it| match &it.verdict {
            Verdict::Granted { places, .. } => &places[..],
            _ => &[],
        });
        self.count(|m| m.is_waiting() && scope.covers(m.tenant))
            + granted.filter(|(tenant, _)| scope.covers(*tenant)).count()
    }

    /// How many newcomers, entering lowest first, find the limit for their priority reached. Each
    /// of those needs one message to leave.
    fn shortfall(&self, demand: &Demand, scope: Scope, mut taken: usize) -> usize {
        let Some(capacity) = self.limits(scope).capacity else {
            return 0;
        };
        let own = demand.newcomers.iter().filter(|it| scope.covers(it.0));
        let mut priorities: Vec<_> = own.map(|&(_, priority)| priority).collect();
        priorities.sort();
        let mut shortfall = 0;
        for priority in priorities {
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
