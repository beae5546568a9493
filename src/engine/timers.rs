//! When each message next needs attention: it expires, its ack timeout passes, or its delay ends.
//!
//! A message has at most one timer, which follows from where it is. Timers are kept by lane, so
//! that when a million fall due together a receive need only see to those that could come first.

use super::lanes::bits;
use super::messages::{Filing, Place, Slot};
use crate::Priority;
use crate::collections::Ordered;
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
            _ => filing.expires != Time::NEVER,
        }
    }

    /// A message's timer, and the lane that it is kept under.
    #[inline(always)]
    fn of(filing: Filing) -> Option<(Priority, Self)> {
        let (own, id) = (filing.stamp.priority(), filing.stamp.id().0);
        let (lane, at, event, tie_break, serial) = match filing.place {
            Place::Nowhere => return None,
            Place::InFlight { deadline, .. } => (own, deadline, Event::AckTimeout, 0, filing.token),
            Place::Delayed { lane } if filing.due < filing.expires => {
                (lane, filing.due, Event::EndOfDelay, !own.get(), id)
            }
            Place::Delayed { lane } | Place::Ready { lane, .. } => {
                (lane, filing.expires, Event::Expiry, own.get(), id)
            }
            _ => (own, filing.expires, Event::Expiry, own.get(), id),
        };
        let timer = Self {
            at,
            event,
            tie_break,
            serial,
            slot: filing.slot,
        };
        (at != Time::NEVER).then_some((lane, timer))
    }
}

#[derive(Default)]
pub(super) struct Timers {
    lanes: [Ordered<Timer>; LANES],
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
        if let Some((lane, timer)) = old {
            let timers = &mut self.lanes[lane.lane()];
            timers.remove(timer);
            self.set &= !(u16::from(timers.is_empty()) << lane.lane());
        }
        new.map_or(Time::NEVER, |(lane, timer)| {
            self.lanes[lane.lane()].insert(timer, ());
            self.set |= 1 << lane.lane();
            timer.at
        })
    }

    /// The earliest of all.
    pub(super) fn first(&self) -> Option<Timer> {
        bits(self.set)
            .filter_map(|lane| self.lanes[lane].first_key())
            .min()
    }

    /// The earliest of the highest lane, at `floor` or above, that has one due by `now`.
    pub(super) fn most_urgent_due(&self, floor: Priority, now: Time) -> Option<Timer> {
        let lanes = self.lanes[floor.lane()..].iter().rev();
        lanes
            .filter_map(Ordered::first_key)
            .find(|timer| timer.at <= now)
    }
}
