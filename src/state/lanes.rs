//! The ready messages, and the choice of the next one.

use std::iter;

use super::lane::Lane;
use crate::message::{Message, Plain, Stamp};
use crate::priority::LANES;
use crate::{MessageId, Order, Priority};

pub(super) struct Lanes<T> {
    len: usize,
    /// A bit for each lane that has a message.
    busy: u16,
    order: Order,
    lanes: [Lane<T>; LANES],
    /// Under [`Order::Weighted`], how much each lane is owed.
    credit: [i64; LANES],
    /// Under [`Order::Fifo`], each lane's first id, if its bit is set in `fronts_known`.
    fronts: [MessageId; LANES],
    fronts_known: u16,
}

impl<T> Lanes<T> {
    pub(super) fn new(order: Order) -> Self {
        Self {
            len: 0,
            busy: 0,
            order,
            lanes: Default::default(),
            credit: [0; LANES],
            fronts: [MessageId::FIRST; LANES],
            fronts_known: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn lane(&self, lane: usize) -> &Lane<T> {
        &self.lanes[lane]
    }

    #[inline]
    pub(super) fn highest_busy(&self) -> Option<Priority> {
        self.busy
            .checked_ilog2()
            .map(|lane| Priority::of_lane(lane as usize))
    }

    pub(super) fn len_from(&self, floor: Priority) -> usize {
        self.lanes[floor.lane()..].iter().map(Lane::len).sum()
    }

    #[inline]
    pub(super) fn insert(&mut self, lane: usize, message: Message<T>) {
        self.lanes[lane].insert(message);
        self.fronts_known &= !(1 << lane);
        self.count_in(lane);
    }

    /// Like [`insert`](Self::insert), but a message that is pulled into a lane above its own stands
    /// behind all whose ids are below `next_id`.
    pub(super) fn insert_first_of_group(
        &mut self,
        lane: usize,
        message: Message<T>,
        next_id: MessageId,
    ) {
        if lane == message.envelope.stamp.lane() || self.order == Order::Fifo {
            return self.insert(lane, message);
        }
        self.lanes[lane].push_pulled(message, next_id);
        self.count_in(lane);
    }

    /// Like [`insert`](Self::insert) for a message that was sent after all others.
    #[inline(always)]
    pub(super) fn push_newest(&mut self, message: Plain<T>) {
        let lane = message.stamp.lane();
        self.lanes[lane].push_newest(message);
        self.count_in(lane);
    }

    #[inline(always)]
    fn count_in(&mut self, lane: usize) {
        self.busy |= 1 << lane;
        self.len += 1;
    }

    /// The next message from the lanes at `floor` and above.
    #[inline(always)]
    pub(super) fn pop(&mut self, floor: Priority) -> Option<Message<T>> {
        let open = self.busy & (u16::MAX << floor.lane());
        let highest = open.checked_ilog2()? as usize;
        let lane = match self.order {
            Order::Priority => highest,
            Order::Fifo => self.oldest_lane(open)?,
            Order::Weighted(weights) => self.richest_lane(open, &weights)?,
        };
        let message = self.lanes[lane].pop_first()?;
        self.fronts_known &= !(1 << lane);
        self.count_out(lane, 1);
        Some(message)
    }

    /// Like [`pop`](Self::pop) for up to `max` messages, as long as they have no terms and the
    /// highest lane is simply the next. Returns that lane, and how many it took.
    #[inline(always)]
    pub(super) fn pop_plain(
        &mut self,
        floor: Priority,
        max: usize,
        sink: impl FnMut(Plain<T>),
    ) -> Option<(usize, usize)> {
        let lane = self
            .highest_busy()
            .filter(|highest| *highest >= floor)?
            .lane();
        if !matches!(self.order, Order::Priority) {
            return None;
        }
        let count = self.lanes[lane].pop_plain(max, sink);
        self.count_out(lane, count);
        (count > 0).then_some((lane, count))
    }

    pub(super) fn remove(&mut self, lane: usize, id: MessageId) -> Option<Message<T>> {
        let message = self.lanes[lane].remove(id)?;
        self.fronts_known &= !(1 << lane);
        self.count_out(lane, 1);
        Some(message)
    }

    #[inline]
    fn count_out(&mut self, lane: usize, count: usize) {
        self.len -= count;
        self.busy &= !(u16::from(self.lanes[lane].is_empty()) << lane);
    }

    fn oldest_lane(&mut self, open: u16) -> Option<usize> {
        for lane in bits(open & !self.fronts_known) {
            self.fronts[lane] = self.lanes[lane].first()?.id();
        }
        self.fronts_known |= open;
        // Each id is packed with its lane, so that the choice takes no branch.
        let oldest = bits(open)
            .map(|lane| Stamp::new(self.fronts[lane], Priority::of_lane(lane)))
            .min();
        oldest.map(Stamp::lane)
    }

    /// Smooth weighted round robin: every lane earns its weight, and the richest pays for all.
    fn richest_lane(&mut self, open: u16, weights: &[u32; LANES]) -> Option<usize> {
        let round: i64 = bits(open).map(|lane| i64::from(weights[lane])).sum();
        for lane in bits(open) {
            // While the same lanes are busy, none gets two rounds ahead or behind. More is left
            // from the company of a much heavier lane, and would come out in one burst.
            let carried = self.credit[lane].clamp(-2 * round, 2 * round);
            self.credit[lane] = carried + i64::from(weights[lane]);
        }
        let richest = bits(open).max_by_key(|&lane| self.credit[lane])?;
        self.credit[richest] -= round;
        Some(richest)
    }
}

/// The positions of the set bits, lowest first.
#[inline]
fn bits(mut set: u16) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lowest = (set != 0).then_some(set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}
