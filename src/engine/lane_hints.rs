//! A guess at which lane a plain message is in, so that finding one by its id searches one lane
//! and not ten.
//!
//! It is a ring of priorities, indexed by id, about as long as the backlog. A later message can
//! overwrite an earlier one's entry. That only costs time, as the other lanes are then searched.

use crate::{MessageId, Priority};

/// Ten short lanes are quick to search, and doubling a longer ring would be a pause.
const LENGTHS: std::ops::RangeInclusive<usize> = 256..=1 << 21;

pub(super) struct LaneHints {
    /// Its length is a power of two.
    ring: Vec<Priority>,
    /// The backlogs for which the ring is too short, and too long.
    grow_above: usize,
    shrink_below: usize,
}

impl Default for LaneHints {
    fn default() -> Self {
        Self {
            ring: vec![Priority::LOWEST; *LENGTHS.start()],
            grow_above: *LENGTHS.start(),
            shrink_below: 0,
        }
    }
}

impl LaneHints {
    #[inline(always)]
    pub(super) fn note(&mut self, id: MessageId, lane: Priority, backlog: usize) {
        self.note_all(id, [lane].into_iter(), backlog);
    }

    /// For messages with ids from `first` on.
    #[inline(always)]
    pub(super) fn note_all(
        &mut self,
        first: MessageId,
        lanes: impl Iterator<Item = Priority>,
        backlog: usize,
    ) {
        while backlog > self.grow_above {
            self.grow();
        }
        let ring = &mut self.ring[..];
        for (id, lane) in (first.0 as usize..).zip(lanes) {
            ring[id & (ring.len() - 1)] = lane;
        }
    }

    #[inline(always)]
    pub(super) fn shrink_for(&mut self, backlog: usize) {
        if backlog < self.shrink_below {
            self.shrink();
        }
    }

    /// All ten, the likeliest first.
    pub(super) fn lanes_to_try(&self, id: MessageId) -> impl Iterator<Item = Priority> + use<> {
        let likely = self.ring[self.index(id)];
        let others = Priority::ALL
            .into_iter()
            .filter(move |lane| *lane != likely);
        [likely].into_iter().chain(others)
    }

    #[inline(always)]
    fn index(&self, id: MessageId) -> usize {
        id.0 as usize & (self.ring.len() - 1)
    }

    #[cold]
    fn grow(&mut self) {
        // With the old ring in both halves, each id finds its entry under the longer mask.
        self.ring.extend_from_within(..);
        let len = self.ring.len();
        self.grow_above = if len < *LENGTHS.end() {
            len
        } else {
            usize::MAX
        };
        // A ring of some kilobytes is kept for the next burst.
        self.shrink_below = if len >= 1 << 15 { len / 256 } else { 0 };
    }

    #[cold]
    fn shrink(&mut self) {
        *self = Self::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guesses_for_a_growing_backlog_stay_right() {
        let lane_of = |id: u64| Priority::ALL[id as usize % 7];
        let mut hints = LaneHints::default();
        (1..40_000).for_each(|id| hints.note(MessageId(id + 99), lane_of(id), id as usize));
        for id in 1..40_000 {
            assert_eq!(
                hints.lanes_to_try(MessageId(id + 99)).next(),
                Some(lane_of(id))
            );
        }
        hints.shrink_for(0);
        assert_eq!(hints.ring.len(), *LENGTHS.start());
    }
}
