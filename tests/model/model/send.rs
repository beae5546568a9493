//! Getting in: refusals, ids, and what dedup and coalescing keys do.

use std::task::Poll;
use std::time::Duration;

use overtake::{DeadReason, Outcome, Overflow};

use super::room::{Sender, Verdict};
use super::{Id, Message, Model, Payload, Place};
use crate::scenario::{Key, Letter, NEVER, Name};

pub type Parcel = (Payload, Letter);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Closed,
    Duplicate { first: Id },
    Full,
}

impl Model {
    pub fn try_send(&mut self, parcels: &[Parcel]) -> Result<Vec<Id>, Refusal> {
        let admitted = self.admit(parcels, self.senders.len());
        self.conclude(parcels, admitted)
    }

    /// One poll of a send that may wait, the first or a later one.
    pub fn poll_send(&mut self, parcels: &[Parcel]) -> Poll<Result<Vec<Id>, Refusal>> {
        while !self.is_blocked(parcels) {
            let (arrival, granted) = self.leave_line(parcels);
            let admitted = match granted {
                Some(first) => self.check(parcels).map(|()| first),
                None => self.admit(parcels, arrival),
            };
            let demand = self.demand(parcels);
            let verdict = self.judge(&demand, arrival);
            let may_wait =
                self.settings.overflow == Overflow::Block && verdict != Verdict::NeverFits;
            if admitted != Err(Refusal::Full) || !may_wait {
                return Poll::Ready(self.conclude(parcels, admitted));
            }
            let parcels = parcels.to_vec();
            self.senders.insert(
                arrival,
                Sender {
                    parcels,
                    demand,
                    verdict,
                },
            );
            self.complete();
        }
        Poll::Pending
    }

    pub fn is_blocked(&self, parcels: &[Parcel]) -> bool {
        let waits = |it: &Sender| it.parcels == parcels && matches!(it.verdict, Verdict::Waits(_));
        !self.closed && self.senders.iter().any(waits)
    }

    pub fn abandon_send(&mut self, parcels: &[Parcel]) {
        self.leave_line(parcels);
        self.turn_away(parcels);
        self.complete();
    }

    /// Who holds a key: the waiting message, else the one in flight.
    pub fn id_of(&self, key: Name) -> Option<Id> {
        let in_flight = self.find(|m| m.is_in_flight() && m.key == Some(key));
        self.waiting_with(key).or(in_flight)
    }

    pub(super) fn waiting_with(&self, key: Name) -> Option<Id> {
        self.find(|m| m.is_waiting() && m.key == Some(key))
    }

    pub(super) fn allot_ids(&mut self, count: usize) -> Id {
        let first = self.last_id + 1;
        self.last_id += count as Id;
        first
    }

    /// Returns how many senders arrived before it, and its first id if it was granted places. Those
    /// are too few if a message that it was to replace has gone meanwhile.
    fn leave_line(&mut self, parcels: &[Parcel]) -> (usize, Option<Id>) {
        let Some(arrival) = self.senders.iter().position(|it| it.parcels == parcels) else {
            return (self.senders.len(), None);
        };
        let sender = self.senders.remove(arrival);
        let is_enough = sender.demand.replaces.iter().all(|&id| self.is_waiting(id));
        match sender.verdict {
            Verdict::Granted(first) if is_enough => (arrival, Some(first)),
            _ => (arrival, None),
        }
    }

    /// Makes room for a send that is not to wait, and gives it its first id.
    fn admit(&mut self, parcels: &[Parcel], arrival: usize) -> Result<Id, Refusal> {
        self.check(parcels)?;
        let victims = self
            .victims(&self.demand(parcels), arrival)
            .ok_or(Refusal::Full)?;
        let first = self.allot_ids(parcels.len());
        for id in victims {
            let message = self.take(id);
            self.kill(message, DeadReason::Evicted);
        }
        Ok(first)
    }

    /// The refusals that no wait would mend.
    fn check(&mut self, parcels: &[Parcel]) -> Result<(), Refusal> {
        if self.closed {
            return Err(Refusal::Closed);
        }
        let keys: Vec<_> = parcels.iter().filter_map(|(_, it)| it.key).collect();
        let dedup_keys = || {
            let keys = keys.iter().enumerate();
            keys.filter(|(_, key)| matches!(key, Key::Dedup(_)))
        };
        if let Some(first) = dedup_keys().find_map(|(_, key)| self.id_of(key.name())) {
            return Err(Refusal::Duplicate { first });
        }
        if dedup_keys().any(|(index, key)| keys[..index].iter().any(|it| it.name() == key.name())) {
            // Neither twin enters, so the error names an id that no message will have.
            let first = self.allot_ids(1);
            return Err(Refusal::Duplicate { first });
        }
        Ok(())
    }

    fn conclude(
        &mut self,
        parcels: &[Parcel],
        admitted: Result<Id, Refusal>,
    ) -> Result<Vec<Id>, Refusal> {
        let result = admitted.map(|first| {
            let numbered = (first..).zip(parcels);
            numbered.map(|(id, &it)| self.accept(id, it)).collect()
        });
        if result.is_err() {
            self.turn_away(parcels);
        }
        self.complete();
        result
    }

    fn turn_away(&mut self, parcels: &[Parcel]) {
        for &(payload, _) in parcels.iter().filter(|(_, letter)| letter.tracked) {
            self.announce(payload, Outcome::NotSent);
        }
    }

    fn accept(&mut self, id: Id, (payload, letter): Parcel) -> Id {
        self.totals.sent += 1;
        self.last_sent = self.last_sent.max(id);
        let (due, ttl) = (
            self.after(letter.delay.unwrap_or_default()),
            letter.ttl.unwrap_or(NEVER),
        );
        let message = Message {
            id,
            payload,
            priority: letter.priority,
            rank: letter.rank.unwrap_or(0),
            tenant: letter.tenant,
            group: letter.group,
            key: letter.key.map(Key::name),
            due,
            expires: due.saturating_add(ttl),
            failures: 0,
            last_count: 0,
            error: None,
            interruptions: 0,
            tracked: letter.tracked,
            delivery: None,
            place: Place::Queued,
            standing: None,
            ready_since: None,
        };
        self.arrive(message, ttl)
    }

    /// Returns the id that it has from now on, which is an older one if it coalesces.
    pub(super) fn arrive(&mut self, message: Message, ttl: Duration) -> Id {
        let (id, holder) = (
            message.id,
            message.key.and_then(|key| self.waiting_with(key)),
        );
        match holder {
            Some(holder) => self.replace(holder, message, ttl),
            None => self.enqueue(message),
        }
        holder.unwrap_or(id)
    }

    /// Changes the waiting message where it stands, so that its tenant's turn goes on. A late ack
    /// of the old payload no longer counts.
    fn replace(&mut self, id: Id, newer: Message, ttl: Duration) {
        let old = self.get(id).clone();
        let due = old.due.max(self.now).min(newer.due);
        let mut merged = Message {
            id,
            tenant: old.tenant,
            group: old.group,
            priority: old.priority.max(newer.priority),
            due,
            expires: due.saturating_add(ttl),
            place: if due > self.now {
                Place::Delayed
            } else {
                Place::Queued
            },
            standing: old.standing,
            ready_since: old.ready_since,
            interruptions: old.interruptions,
            ..newer
        };
        if merged.expires <= self.now {
            self.take(id);
            merged.standing = None;
            self.kill(merged, DeadReason::Expired);
        } else {
            *self.get(id) = merged;
        }
        self.end(old, Outcome::Replaced);
    }
}
