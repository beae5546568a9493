//! The ready messages of all ten priorities, and the choice of the next one.

use std::collections::vec_deque::Drain;
use std::{iter, mem};

use super::filing::Filing;
pub(super) use super::lane::Position;
use super::lane::{Flow, FlowId, Front, Lane, Plain};
use super::lane_hints::LaneHints;
use super::messages::Slot;
use crate::collections::Slab;
use crate::types::id::Stamp;
use crate::types::priority::LANES;
use crate::{MessageId, Order, Priority};

pub(super) struct Lanes<T> {
    /// A bit for each lane with a message that may go now.
    busy: u16,
    plain_len: usize,
    order: Order,
    lanes: [Lane<T>; LANES],
    hints: LaneHints,
    flows: Slab<Flow>,
    /// Under [`Order::Weighted`], how much each lane is owed.
    credit: [i64; LANES],
}

/// A tenant's part of the lanes.
pub(super) struct Share {
    flows: [Option<FlowId>; LANES],
    /// How many more deliveries its limits allow now.
    places: usize,
}

impl Default for Share {
    fn default() -> Self {
        Self {
            flows: [None; LANES],
            places: usize::MAX,
        }
    }
}

/// The message to go next. It is still in its lane.
#[derive(Clone, Copy)]
pub(super) struct Next {
    pub(super) lane: Priority,
    /// `None` for the lane's first plain message.
    pub(super) slot: Option<Slot>,
}

impl<T> Lanes<T> {
    pub(super) fn new(order: Order) -> Self {
        Self {
            busy: 0,
            plain_len: 0,
            order,
            lanes: Priority::ALL.map(Lane::new),
            hints: LaneHints::default(),
            flows: Slab::default(),
            credit: [0; LANES],
        }
    }

    #[inline]
    pub(super) fn is_fifo(&self) -> bool {
        matches!(self.order, Order::Fifo)
    }

    /// The highest lane with a message that may go now.
    #[inline(always)]
    pub(super) fn highest_busy(&self) -> Option<Priority> {
        let lane = self.busy.checked_ilog2()?;
        Some(Priority::of_lane(lane as usize))
    }

    /// How many messages may go now from the lanes at `floor` and above. A tenant's free places
    /// count in each of its lanes, so it can be too high, but is zero only if none may.
    pub(super) fn offered_from(&self, floor: Priority) -> usize {
        let lanes = bits(self.busy_from(floor));
        lanes.map(|lane| self.lanes[lane].offered()).sum()
    }

    #[inline]
    fn busy_from(&self, floor: Priority) -> u16 {
        self.busy & (u16::MAX << floor.lane())
    }

    #[inline(always)]
    fn update_busy(&mut self, lane: usize) {
        self.busy = self.busy & !(1 << lane) | u16::from(self.lanes[lane].is_busy()) << lane;
    }

    /// Chooses from the lanes at `floor` and above. The message must then be taken out, and if it
    /// is delivered, [counted](Self::count_delivery).
    #[inline(always)]
    pub(super) fn choose(&mut self, floor: Priority) -> Option<Next> {
        let open = self.busy_from(floor);
        let lane = match self.order {
            Order::Priority => open.checked_ilog2()? as usize,
            Order::Fifo => self.oldest_lane(open)?,
            Order::Weighted(weights) => self.richest_lane(open, &weights)?,
        };
        let slot = match self.lanes[lane].front(self.is_fifo())? {
            Front::Plain(_) => None,
            Front::Shared(slot, _) => Some(slot),
            Front::Tenant(flow, _) => self.flows[flow].first(),
        };
        let lane = Priority::of_lane(lane);
        Some(Next { lane, slot })
    }

    /// About `count` of the messages that a lane will serve next, besides plain ones.
    pub(super) fn upcoming(&self, lane: Priority, count: usize) -> impl Iterator<Item = Slot> {
        self.lanes[lane.lane()].upcoming(&self.flows, count)
    }

    fn oldest_lane(&self, open: u16) -> Option<usize> {
        // Each id is packed with its lane, so that the choice takes no branch.
        let first =
            |lane: usize| Some(self.lanes[lane].front(true)?.fifo_order() << 4 | lane as u64);
        Some(bits(open).filter_map(first).min()? as usize & 0b1111)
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

    /// Counts a delivery from `lane` against the turn of a tenant with this weight, or else against
    /// the shared turn.
    #[inline(always)]
    pub(super) fn count_delivery(&mut self, lane: Priority, tenant: Option<(&Share, u32)>) {
        let Some((share, weight)) = tenant else {
            return self.lanes[lane.lane()].end_shared_turn();
        };
        if let Some(id) = share.flows[lane.lane()].filter(|_| !self.is_fifo()) {
            self.lanes[lane.lane()].count_delivery(id, &mut self.flows[id], weight);
        }
    }

    /// Follows a message from one place to another.
    #[inline(always)]
    pub(super) fn follow(&mut self, old: Filing, new: Filing, mut share: Option<&mut Share>) {
        let by_rank = !self.is_fifo();
        let (from, to) = (old.position(by_rank), new.position(by_rank));
        if from == to {
            return;
        }
        // In this order, so that a tenant whose only message moves within a lane keeps its turn.
        if let Some((lane, position)) = to {
            self.insert(lane, position, share.as_deref_mut());
        }
        if let Some((lane, position)) = from {
            self.remove(lane, position, share);
        }
    }

    #[inline(always)]
    fn insert(&mut self, lane: Priority, position: Position, share: Option<&mut Share>) {
        let lane = lane.lane();
        match share {
            None => self.lanes[lane].insert_shared(position),
            Some(share) => {
                let new_flow = || self.flows.insert(Flow::default());
                let id = *share.flows[lane].get_or_insert_with(new_flow);
                let (fifo, flow) = (self.is_fifo(), &mut self.flows[id]);
                self.lanes[lane].insert_into(flow, position);
                self.lanes[lane].offer(id, flow, share.places, fifo);
            }
        }
        self.update_busy(lane);
    }

    #[inline(always)]
    fn remove(&mut self, lane: Priority, position: Position, share: Option<&mut Share>) {
        let lane = lane.lane();
        match share {
            None => self.lanes[lane].remove_shared(position),
            Some(share) => {
                let id = share.flows[lane].expect("a ready message is in its flow");
                let (fifo, flow) = (self.is_fifo(), &mut self.flows[id]);
                Lane::<T>::remove_from(flow, position);
                self.lanes[lane].offer(id, flow, share.places, fifo);
                if flow.is_empty() {
                    self.flows.remove(id);
                    share.flows[lane] = None;
                }
            }
        }
        self.update_busy(lane);
    }

    /// A tenant with no places leaves the turns of every lane, so that no receive has to skip it.
    #[inline]
    pub(super) fn set_places(&mut self, share: &mut Share, places: usize) {
        if mem::replace(&mut share.places, places) == places {
            return;
        }
        let fifo = self.is_fifo();
        for (lane, flow) in share.flows.into_iter().enumerate() {
            if let Some(id) = flow {
                self.lanes[lane].offer(id, &mut self.flows[id], places, fifo);
                self.update_busy(lane);
            }
        }
    }
}

/// # Plain messages
impl<T> Lanes<T> {
    #[inline(always)]
    pub(super) fn plain_len(&self) -> usize {
        self.plain_len
    }

    pub(super) fn plain(&self, lane: Priority) -> &Plain<T> {
        self.lanes[lane.lane()].plain()
    }

    /// Adds a message that was sent after all others.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn push_plain(&mut self, id: MessageId, priority: Priority, payload: T) {
        self.open_to(id, priority)
            .push(Stamp::new(id, priority), payload);
    }

    /// The same for many, with ids from `first` on.
    pub(super) fn push_all_plain(&mut self, first: MessageId, messages: &mut Vec<(Priority, T)>) {
        self.plain_len += messages.len();
        self.hints.note_all(
            first,
            messages.iter().map(|(lane, _)| *lane),
            self.plain_len,
        );
        let mut busy = self.busy;
        for (index, (priority, payload)) in messages.drain(..).enumerate() {
            busy |= 1 << priority.lane();
            let stamp = Stamp::new(first.plus(index), priority);
            self.lanes[priority.lane()]
                .plain_to_add()
                .push(stamp, payload);
        }
        self.busy = busy;
    }

    pub(super) fn insert_plain(&mut self, id: MessageId, priority: Priority, payload: T) {
        self.open_to(id, priority)
            .insert(Stamp::new(id, priority), payload);
    }

    #[inline(always)]
    fn open_to(&mut self, id: MessageId, priority: Priority) -> &mut Plain<T> {
        self.busy |= 1 << priority.lane();
        self.plain_len += 1;
        self.hints.note(id, priority, self.plain_len);
        self.lanes[priority.lane()].plain_to_add()
    }

    /// Under [`Order::Priority`]: the lane to go next, if its next message is plain.
    #[inline(always)]
    pub(super) fn plain_is_next(&self, floor: Priority) -> Option<Priority> {
        let highest = self.highest_busy().filter(|highest| *highest >= floor)?;
        self.lanes[highest.lane()]
            .plain_is_next()
            .then_some(highest)
    }

    /// Delivers the first plain message of a lane.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn pop_plain(&mut self, lane: Priority) -> Option<(Stamp, T)> {
        self.lanes[lane.lane()].end_shared_turn();
        let message = self.lanes[lane.lane()].plain_to_take().pop_first();
        self.count_out(lane, 1);
        message
    }

    /// Delivers up to `max` of the plain messages that are [next](Self::plain_is_next), and says
    /// how many.
    pub(super) fn pop_plain_run(
        &mut self,
        priority: Priority,
        max: usize,
        take: impl FnOnce(Drain<'_, (Stamp, T)>),
    ) -> usize {
        let lane = &mut self.lanes[priority.lane()];
        lane.end_shared_turn();
        let limit = lane.plain_limit();
        let count = lane.plain_to_take().pop_run(max, limit, take);
        self.count_out(priority, count);
        count
    }

    /// The priority of the plain message with this id.
    pub(super) fn find_plain(&self, id: MessageId) -> Option<Priority> {
        let mut lanes = self.hints.lanes_to_try(id);
        lanes.find(|lane| self.plain(*lane).get(Stamp::new(id, *lane)).is_some())
    }

    pub(super) fn remove_plain(&mut self, id: MessageId) -> Option<(Priority, T)> {
        self.hints.lanes_to_try(id).find_map(|lane| {
            let plain = self.lanes[lane.lane()].plain_to_take();
            let payload = plain.remove(Stamp::new(id, lane))?;
            self.count_out(lane, 1);
            Some((lane, payload))
        })
    }

    /// Takes all plain messages at once, however many there are.
    pub(super) fn take_plain(&mut self) -> [Plain<T>; LANES] {
        Priority::ALL.map(|lane| {
            let plain = mem::take(self.lanes[lane.lane()].plain_to_take());
            self.count_out(lane, plain.len());
            plain
        })
    }

    #[inline(always)]
    fn count_out(&mut self, lane: Priority, count: usize) {
        self.plain_len -= count;
        self.hints.shrink_for(self.plain_len);
        self.busy &= !(u16::from(!self.lanes[lane.lane()].is_busy()) << lane.lane());
    }
}

/// The positions of the set bits, lowest first.
#[inline]
pub(super) fn bits(mut set: u16) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lowest = (set != 0).then_some(set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LANE: Priority = Priority::NORMAL;

    #[test]
    fn a_tenant_at_its_limit_is_not_on_offer() {
        let (mut lanes, mut share) = (Lanes::<()>::new(Order::Priority), Share::default());
        let position = Position::new(0, MessageId(1), 0, Slot::FIRST);
        lanes.insert(LANE, position, Some(&mut share));
        lanes.set_places(&mut share, 0);
        assert!(lanes.choose(Priority::LOWEST).is_none());
        lanes.set_places(&mut share, 1);
        assert_eq!(lanes.offered_from(Priority::LOWEST), 1);
    }

    #[test]
    fn plain_messages_keep_their_fast_path_up_to_the_first_other() {
        let mut lanes = Lanes::new(Order::Priority);
        lanes.push_plain(MessageId(1), LANE, ());
        lanes.insert(LANE, Position::new(0, MessageId(2), 0, Slot::FIRST), None);
        lanes.push_plain(MessageId(3), LANE, ());
        assert_eq!(lanes.plain_is_next(Priority::LOWEST), Some(LANE));
        lanes.pop_plain(LANE);
        assert_eq!(lanes.plain_is_next(Priority::LOWEST), None);
    }
}
