//! How many messages are where, and how many have come to each end.

use super::filing::{Filing, Place};
use crate::types::priority::LANES;
use crate::{DeadReason, Outcome, Stats};

/// Plain messages are counted by their lanes while they wait, and so are not in here.
#[derive(Default)]
pub(super) struct Counts {
    waiting: usize,
    in_flight: usize,
    /// Ready, delayed, held and buffered.
    by_place: [usize; 4],
    depth: [usize; LANES],
    /// Only its totals are kept up to date.
    totals: Stats,
}

/// Something that [`Stats`] keeps a total of, besides an [`Outcome`].
#[derive(Clone, Copy)]
pub(super) enum Total {
    Sent,
    Retried,
    AckTimeouts,
    Redriven,
    DeadLettersTaken,
    DeadLettersDropped,
}

#[inline(always)]
fn way_to_wait(place: Place) -> Option<usize> {
    match place {
        Place::Ready { .. } => Some(0),
        Place::Delayed { .. } => Some(1),
        Place::Held | Place::Quarantined => Some(2),
        Place::Buffered { .. } => Some(3),
        Place::InFlight { .. } | Place::Nowhere => None,
    }
}

impl Counts {
    /// Follows a message from one place to another.
    #[inline(always)]
    pub(super) fn follow(&mut self, old: Filing, new: Filing) {
        if let Some(way) = way_to_wait(new.place) {
            self.waiting += 1;
            self.by_place[way] += 1;
            self.depth[new.terms.stamp.priority().lane()] += 1;
        }
        if let Some(way) = way_to_wait(old.place) {
            self.waiting -= 1;
            self.by_place[way] -= 1;
            self.depth[old.terms.stamp.priority().lane()] -= 1;
        }
    }

    #[inline(always)]
    pub(super) fn waiting(&self) -> usize {
        self.waiting
    }

    #[inline(always)]
    pub(super) fn in_flight(&self) -> usize {
        self.in_flight
    }

    #[inline(always)]
    pub(super) fn begin_deliveries(&mut self, count: usize) {
        self.in_flight += count;
    }

    #[inline(always)]
    pub(super) fn end_deliveries(&mut self, count: usize) {
        self.in_flight -= count;
    }

    #[inline(always)]
    pub(super) fn add(&mut self, total: Total, count: usize) {
        *match total {
            Total::Sent => &mut self.totals.sent,
            Total::Retried => &mut self.totals.retried,
            Total::AckTimeouts => &mut self.totals.ack_timeouts,
            Total::Redriven => &mut self.totals.redriven,
            Total::DeadLettersTaken => &mut self.totals.dead_letters_taken,
            Total::DeadLettersDropped => &mut self.totals.dead_letters_dropped,
        } += count as u64;
    }

    /// A letter that was given to the callback is stored after all.
    pub(super) fn take_back_dead_letter(&mut self) {
        self.totals.dead_letters_taken -= 1;
    }

    #[inline(always)]
    pub(super) fn end(&mut self, outcome: Outcome, count: usize) {
        *match outcome {
            Outcome::Acked => &mut self.totals.acked,
            Outcome::Dead(DeadReason::TooManyRedeliveries) => &mut self.totals.exhausted,
            Outcome::Dead(DeadReason::Rejected) => &mut self.totals.rejected,
            Outcome::Dead(DeadReason::Expired) => &mut self.totals.expired,
            Outcome::Dead(DeadReason::Evicted) => &mut self.totals.evicted,
            Outcome::Replaced => &mut self.totals.replaced,
            Outcome::Withdrawn => &mut self.totals.withdrawn,
            Outcome::NotSent => return,
        } += count as u64;
    }

    /// Its part of the statistics, given how many plain messages wait in each lane.
    pub(super) fn stats(&self, plain: [usize; LANES]) -> Stats {
        let [ready, delayed, held, buffered] = self.by_place;
        let all_plain: usize = plain.iter().sum();
        Stats {
            waiting: self.waiting + all_plain,
            depth: std::array::from_fn(|lane| self.depth[lane] + plain[lane]),
            ready: ready + all_plain,
            delayed,
            held,
            buffered,
            in_flight: self.in_flight,
            ..self.totals.clone()
        }
    }
}
