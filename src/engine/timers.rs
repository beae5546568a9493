//! When each message next needs attention: it expires, its ack timeout passes, or its delay ends.
//!
//! A message has at most one timer, which follows from where it is. Timers are kept by lane, so
//! that when a million fall due together a receive need only see to those that could come first.

use super::filing::{Filing, Place};
use super::lanes::bits;
use super::messages::Slot;
use crate::Priority;
use crate::collections::Heap;
use crate::types::priority::LANES;
use crate::types::time::Time;

/// At one instant, expiries come first, by priority and then id. Ack timeouts follow in receive
/// order, and then delays, the most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Timer {
    pub(super) at: Time,
    pub(super) event: Event,
    tie_break: u8,
    serial: u64,
    pub(super) slot: Slot,
    /// The lane that it is kept under.
    pub(super) lane: Priority,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    Expiry,
    AckTimeout,
    EndOfDelay,
}

impl Timer {
    #[inline(always)]
    fn is_possible(filing: Filing) -> bool {
        match filing.place {
            Place::Nowhere => false,
            Place::InFlight { deadline, .. } => deadline != Time::NEVER,
            Place::Delayed { .. } => true,
            _ => filing.terms.expires != Time::NEVER,
        }
    }

    #[inline(always)]
    fn of(filing: Filing) -> Option<Self> {
        let (own, id) = (filing.terms.stamp.priority(), filing.terms.stamp.id().0);
        let (lane, at, event, tie_break, serial) = match filing.place {
            Place::Nowhere => return None,
            Place::InFlight { deadline, .. } => {
                (own, deadline, Event::AckTimeout, 0, filing.terms.token)
            }
            Place::Delayed { lane } if filing.terms.due < filing.terms.expires => {
                (lane, filing.terms.due, Event::EndOfDelay, !own.get(), id)
            }
            Place::Delayed { lane } | Place::Ready { lane, .. } => {
                (lane, filing.terms.expires, Event::Expiry, own.get(), id)
            }
            _ => (own, filing.terms.expires, Event::Expiry, own.get(), id),
        };
        let timer = Self {
            at,
            event,
            tie_break,
            serial,
            slot: filing.slot,
            lane,
        };
        (at != Time::NEVER).then_some(timer)
    }
}

#[derive(Default)]
pub(super) struct Timers {
    lanes: [Heap<Timer>; LANES],
    /// A bit for each lane that has a timer.
    set: u16,
}

impl Timers {
    /// Follows a message from one place to another. Returns the time of its new timer.
    #[inline(always)]
    pub(super) fn follow(&mut self, old: Filing, new: Filing) -> Time {
        if !(Timer::is_possible(old) || Timer::is_possible(new)) {
            return Time::NEVER;
        }
        let (old, new) = (Timer::of(old), Timer::of(new));
        if old == new {
            return Time::NEVER;
        }
        if let Some(timer) = old {
            let timers = &mut self.lanes[timer.lane.lane()];
            timers.remove(timer);
            self.set &= !(u16::from(timers.is_empty()) << timer.lane.lane());
        }
        let Some(timer) = new else {
            return Time::NEVER;
        };
        self.lanes[timer.lane.lane()].insert(timer);
        self.set |= 1 << timer.lane.lane();
        timer.at
    }

    /// The earliest of all.
    #[inline]
    pub(super) fn first(&self) -> Option<&Timer> {
        let mut first = None;
        for lane in bits(self.set) {
            let timer = self.lanes[lane].first();
            if first.is_none() || timer < first {
                first = timer;
            }
        }
        first
    }

    /// The messages of some of a lane's next timers.
    pub(super) fn upcoming(&self, lane: Priority) -> impl Iterator<Item = Slot> {
        self.lanes[lane.lane()].upcoming().map(|timer| timer.slot)
    }

    /// The earliest of the highest lane, at `floor` or above, that has one due by `now`.
    pub(super) fn most_urgent_due(&self, floor: Priority, now: Time) -> Option<Timer> {
        let lanes = self.lanes[floor.lane()..].iter().rev();
        lanes
            .filter_map(Heap::first)
            .find(|timer| timer.at <= now)
            .copied()
    }
}
