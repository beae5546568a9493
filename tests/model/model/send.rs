//! Getting in: dedup keys, room, eviction and the line of blocked senders.

use std::cmp::Reverse;
use std::task::Poll;

use overtake::{DeadReason, Overflow, Priority};

use super::{Id, Message, Model, Payload, Place};
use crate::scenario::{Letter, NEVER};

pub type Parcel = (Payload, Letter);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Closed,
    Duplicate { first: Id },
    Full,
}

#[derive(Clone, Debug)]
pub(super) struct Sender {
    parcels: Vec<Parcel>,
    /// Its first id, once places are set aside for it.
    granted: Option<Id>,
}

/// Lowest first. The first is also where a batch stands in line.
fn priorities(parcels: &[Parcel]) -> Vec<Priority> {
    let mut priorities: Vec<_> = parcels.iter().map(|(_, letter)| letter.priority).collect();
    priorities.sort();
    priorities
}

impl Model {
    pub fn try_send(&mut self, parcels: &[Parcel]) -> Result<Vec<Id>, Refusal> {
        self.check(parcels)?;
        for id in self.victims(&priorities(parcels))? {
            let message = self.take(id);
            self.kill(message, DeadReason::Evicted);
        }
        let first = self.allot_ids(parcels.len());
        Ok(self.accept(parcels, first))
    }

    /// One poll of a send that may wait, the first or a later one.
    pub fn poll_send(&mut self, parcels: &[Parcel]) -> Poll<Result<Vec<Id>, Refusal>> {
        let Some(place) = self
            .senders
            .iter()
            .position(|sender| sender.parcels == parcels)
        else {
            let result = self.try_send(parcels);
            if result == Err(Refusal::Full) && self.may_wait(&priorities(parcels)) {
                self.senders.push(Sender {
                    parcels: parcels.to_vec(),
                    granted: None,
                });
                return Poll::Pending;
            }
            return Poll::Ready(result);
        };
        let result = match self.senders[place].granted {
            None if self.closed => Err(Refusal::Closed),
            None => return Poll::Pending,
            Some(first) => self.check(parcels).map(|()| first),
        };
        self.senders.remove(place);
        let result = result.map(|first| self.accept(parcels, first));
        self.complete();
        Poll::Ready(result)
    }

    pub fn abandon_send(&mut self, parcels: &[Parcel]) {
        self.senders.retain(|sender| sender.parcels != parcels);
        self.complete();
    }

    pub(super) fn grant_places(&mut self) {
        while let Some(next) = self.first_in_line() {
            let newcomers = priorities(&self.senders[next].parcels);
            if self.closed || !self.fits(&newcomers, self.places_taken()) {
                return;
            }
            self.senders[next].granted = Some(self.allot_ids(newcomers.len()));
        }
    }

    pub(super) fn has_room_for(&self, newcomers: &[Priority]) -> bool {
        let would_pass = self.first_in_line().is_some_and(|first| {
            let ahead = priorities(&self.senders[first].parcels)[0];
            newcomers.first().is_some_and(|&lowest| ahead >= lowest)
        });
        !would_pass && self.fits(newcomers, self.places_taken())
    }

    pub(super) fn owner_of(&self, key: char) -> Option<Id> {
        self.ids(|message| !message.is_dead() && message.dedup_key == Some(key))
            .pop()
    }

    /// The refusals that no wait would mend.
    fn check(&mut self, parcels: &[Parcel]) -> Result<(), Refusal> {
        if self.closed {
            return Err(Refusal::Closed);
        }
        let keys = || parcels.iter().filter_map(|(_, letter)| letter.dedup_key);
        if let Some(first) = keys().find_map(|key| self.owner_of(key)) {
            return Err(Refusal::Duplicate { first });
        }
        if keys().any(|key| keys().filter(|&other| other == key).count() > 1) {
            // Neither twin enters, so the error names an id that no message will have.
            return Err(Refusal::Duplicate {
                first: self.allot_ids(1),
            });
        }
        Ok(())
    }

    /// Who must go to make room: one for each newcomer that does not fit.
    fn victims(&self, newcomers: &[Priority]) -> Result<Vec<Id>, Refusal> {
        if self.has_room_for(newcomers) {
            return Ok(Vec::new());
        }
        let by_lane = match self.overflow() {
            Some(Overflow::EvictLowest) if self.fits(newcomers, 0) => true,
            Some(Overflow::EvictOldest) if self.fits(newcomers, 0) => false,
            _ => return Err(Refusal::Full),
        };
        let mut candidates: Vec<_> = self.all(Message::is_waiting).collect();
        candidates.retain(|message| !by_lane || self.lane(message) <= newcomers[0]);
        candidates.sort_by_key(|message| (by_lane.then(|| self.lane(message)), message.id));

        let mut victims = Vec::new();
        for (entered, &priority) in newcomers.iter().enumerate() {
            if !self.fits(&[priority], self.places_taken() + entered - victims.len()) {
                victims.push(candidates.get(victims.len()).ok_or(Refusal::Full)?.id);
            }
        }
        Ok(victims)
    }

    fn allot_ids(&mut self, count: usize) -> Id {
        let first = self.last_id + 1;
        self.last_id += count as Id;
        first
    }

    fn accept(&mut self, parcels: &[Parcel], first: Id) -> Vec<Id> {
        let ids: Vec<Id> = (first..).take(parcels.len()).collect();
        for (&id, &(payload, letter)) in ids.iter().zip(parcels) {
            let due = self.after(letter.delay.unwrap_or_default());
            self.totals.sent += 1;
            self.last_sent = self.last_sent.max(id);
            self.enqueue(Message {
                id,
                payload,
                priority: letter.priority,
                group: letter.group,
                dedup_key: letter.dedup_key,
                due,
                expires: due.saturating_add(letter.ttl.unwrap_or(NEVER)),
                failures: 0,
                last_count: 0,
                error: None,
                delivery: None,
                place: Place::Queued,
            });
        }
        self.complete();
        ids
    }

    fn overflow(&self) -> Option<Overflow> {
        self.settings.bound.as_ref().map(|bound| bound.overflow)
    }

    fn may_wait(&self, newcomers: &[Priority]) -> bool {
        self.overflow() == Some(Overflow::Block) && self.fits(newcomers, 0)
    }

    fn first_in_line(&self) -> Option<usize> {
        (0..self.senders.len())
            .filter(|&index| self.senders[index].granted.is_none())
            .min_by_key(|&index| Reverse(priorities(&self.senders[index].parcels)[0]))
    }

    fn places_taken(&self) -> usize {
        let granted = self
            .senders
            .iter()
            .filter(|sender| sender.granted.is_some());
        self.count(Message::is_waiting) + granted.map(|sender| sender.parcels.len()).sum::<usize>()
    }

    /// Whether each newcomer in turn stays within the limit for its priority.
    fn fits(&self, newcomers: &[Priority], taken: usize) -> bool {
        let Some(bound) = &self.settings.bound else {
            return true;
        };
        newcomers.iter().zip(taken..).all(|(priority, taken)| {
            let usable = bound.headroom.iter().filter(|(from, _)| from <= priority);
            taken < bound.capacity + usable.map(|&(_, places)| places).max().unwrap_or(0)
        })
    }
}
