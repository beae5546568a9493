//! The capacity, and the senders that stand in line for it.
//!
//! A blocked sender keeps its messages, so that giving up sends nothing. When there is room, it
//! is granted places and ids, and comes to use them in its own time. The ids keep the order in
//! which senders were served, and nobody behind has to wait for a sender to be scheduled.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{Effect, State};
use crate::message::Message;
use crate::priority::LANES;
use crate::{MessageId, Priority};

pub(super) struct Line {
    limits: [usize; LANES],
    blocked: BTreeMap<Spot, Demand>,
    granted: BTreeMap<Spot, Grant>,
    /// Places kept for senders: those granted, and those `staged`.
    reserved: usize,
    /// Messages that a durable queue has admitted and is still syncing.
    staged: usize,
    arrivals: u64,
}

/// A sender's place in line: by priority, then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    rank: Reverse<Priority>,
    pub(crate) arrival: u64,
}

/// What some messages ask of the capacity.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) count: usize,
    by_priority: [usize; LANES],
    /// Their lowest priority.
    pub(super) rank: Priority,
    /// They fit while no more places than this are taken.
    pub(super) threshold: usize,
}

struct Grant {
    first_id: MessageId,
    count: usize,
}

impl Line {
    pub(super) fn new(limits: [usize; LANES]) -> Self {
        Self {
            limits,
            blocked: BTreeMap::new(),
            granted: BTreeMap::new(),
            reserved: 0,
            staged: 0,
            arrivals: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.blocked.len()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.blocked.is_empty()
    }

    pub(super) fn staged(&self) -> usize {
        self.staged
    }

    /// `None` if the messages would not even fit an empty queue.
    pub(super) fn demand<T>(&self, messages: &[Message<T>]) -> Option<Demand> {
        let mut counts = [0; LANES];
        for message in messages {
            counts[message.envelope.stamp.lane()] += 1;
        }
        let mut demand = Demand {
            count: 0,
            by_priority: counts,
            rank: Priority::HIGHEST,
            threshold: usize::MAX,
        };
        // As if sent lowest first, which leaves the headroom to those that may use it.
        for lane in (0..LANES).filter(|lane| counts[*lane] > 0) {
            demand.count += counts[lane];
            demand.rank = demand.rank.min(Priority::of_lane(lane));
            demand.threshold = demand
                .threshold
                .min(self.limits[lane].checked_sub(demand.count)?);
        }
        Some(demand)
    }

    /// How many of the messages find no place beside `waiting` others. Returns and headroom can
    /// leave a queue over a limit, and a newcomer does not pay for that.
    pub(super) fn shortfall(&self, demand: &Demand, waiting: usize) -> usize {
        let lanes = self.limits.iter().zip(demand.by_priority);
        let taken = lanes.fold(waiting, |taken, (limit, count)| {
            taken + limit.saturating_sub(taken).min(count)
        });
        waiting + demand.count - taken
    }

    pub(super) fn join(&mut self, demand: Demand) -> Spot {
        self.arrivals += 1;
        let spot = Spot {
            rank: Reverse(demand.rank),
            arrival: self.arrivals,
        };
        self.blocked.insert(spot, demand);
        spot
    }

    /// Whether every blocked sender ranks below `priority`.
    fn yields_to(&self, priority: Priority) -> bool {
        let first = self.blocked.keys().next();
        first.is_none_or(|spot| spot.rank.0 < priority)
    }

    pub(super) fn is_blocked(&self, spot: Spot) -> bool {
        self.blocked.contains_key(&spot)
    }

    /// Leaves the line, with the first id if places were granted. They are then free to use.
    pub(super) fn leave(&mut self, spot: Spot) -> Option<MessageId> {
        self.blocked.remove(&spot);
        let grant = self.granted.remove(&spot)?;
        self.reserved -= grant.count;
        Some(grant.first_id)
    }

    #[cfg(feature = "durable")]
    pub(super) fn stage(&mut self, count: usize) {
        self.staged += count;
        self.reserved += count;
    }

    #[cfg(feature = "durable")]
    pub(super) fn unstage(&mut self, count: usize) {
        self.staged -= count;
        self.reserved -= count;
    }
}

impl<T> State<T> {
    #[inline]
    fn places_taken(&self) -> usize {
        self.waiting() + self.line.reserved
    }

    #[inline]
    pub(super) fn has_room_for(&self, priority: Priority) -> bool {
        self.places_taken() < self.line.limits[priority.lane()] && self.line.yields_to(priority)
    }

    /// Whether `count` messages fit, whatever their priorities.
    #[inline]
    pub(super) fn has_room(&self, count: usize) -> bool {
        self.places_taken() + count <= self.line.limits[0]
    }

    /// Whether there is room, and nobody in line has a better claim to it.
    pub(super) fn can_meet(&self, demand: Demand) -> bool {
        self.places_taken() <= demand.threshold
            && (demand.count == 0 || self.line.yields_to(demand.rank))
    }

    pub(crate) fn is_full(&self) -> bool {
        !self.has_room(1) || !self.line.is_empty()
    }

    pub(crate) fn leave_line(&mut self, spot: &mut Option<Spot>) -> Option<MessageId> {
        self.line.leave(spot.take()?)
    }

    pub(super) fn grant_places(&mut self) {
        while let Some((
            &spot,
            &Demand {
                count, threshold, ..
            },
        )) = self.line.blocked.first_key_value()
            && self.places_taken() <= threshold
            && !self.closed
        {
            self.line.blocked.remove(&spot);
            self.line.reserved += count;
            let first_id = self.take_ids(count);
            self.line.granted.insert(spot, Grant { first_id, count });
            self.effects.push(Effect::Granted(spot));
        }
    }
}
