//! For an observed queue: the ready messages and those in flight, oldest first.

use std::time::Duration;

use super::filing::Filing;
use super::messages::Slot;
use crate::collections::Ordered;
use crate::types::priority::LANES;
use crate::types::time::Time;

/// A time, and a number that keeps messages of one instant in the order in which they leave.
type Since = (Time, u64);

#[derive(Default)]
pub(super) struct Ages {
    /// By each message's own priority, and then the ones in flight.
    lists: [Ordered<Since, Slot>; LANES + 1],
}

const IN_FLIGHT: usize = LANES;

#[inline(always)]
fn entry(filing: Filing) -> Option<(usize, Since)> {
    if filing.place.is_in_flight() {
        return Some((IN_FLIGHT, (filing.terms.received_at, filing.terms.token)));
    }
    let since = (filing.terms.ready_since, filing.terms.stamp.id().0);
    (filing.place.is_ready_or_buffered()).then_some((filing.terms.stamp.priority().lane(), since))
}

impl Ages {
    /// Follows a message from one place to another.
    #[inline(always)]
    pub(super) fn follow(&mut self, old: Filing, new: Filing) {
        let (from, to) = (entry(old), entry(new));
        if from != to {
            if let Some((list, since)) = from {
                self.lists[list].remove(since);
            }
            if let Some((list, since)) = to {
                self.lists[list].insert(since, new.slot);
            }
        }
    }

    pub(super) fn oldest_ready(&self, now: Time) -> [Option<Duration>; LANES] {
        std::array::from_fn(|lane| self.oldest(lane, now))
    }

    pub(super) fn longest_in_flight(&self, now: Time) -> Option<Duration> {
        self.oldest(IN_FLIGHT, now)
    }

    pub(super) fn in_flight(&self) -> impl Iterator<Item = Slot> {
        self.lists[IN_FLIGHT].iter().map(|(_, slot)| *slot)
    }

    fn oldest(&self, list: usize, now: Time) -> Option<Duration> {
        self.lists[list]
            .first_key()
            .map(|(since, _)| since.until(now))
    }
}
