//! The ready messages of one priority, and whose turn it is.
//!
//! A *plain* message has no options and has never failed. It lies in its lane itself, with one
//! word beside its payload. Any other has a [`Position`] there, which leads to its slot.
//!
//! Messages without a tenant wait in the lane's own two sequences, and share one turn. Each tenant
//! has a [`Flow`] of its own, and the flows that may go stand in `turns`.

use std::cmp::Reverse;
use std::hint::black_box;

use super::messages::Slot;
use crate::collections::{Few, Handle, Heap, Ordered, Slab};
use crate::types::id::Stamp;
use crate::{MessageId, Priority};

/// A lane's plain messages.
pub(super) type Plain<T> = Ordered<Stamp, T, 8192>;

/// Sorts ready messages: the highest rank first, and then by send order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    rank: Reverse<i64>,
    after: MessageId,
    pull: u32,
    slot: Slot,
}

impl Position {
    #[inline]
    pub(super) fn new(rank: i64, after: MessageId, pull: u32, slot: Slot) -> Self {
        Self {
            rank: Reverse(rank),
            after,
            pull,
            slot,
        }
    }

    /// The highest id of a plain message that goes before this one.
    #[inline]
    fn lets_pass(&self) -> MessageId {
        match self.rank.0 {
            1.. => MessageId(0),
            0 => self.after,
            ..0 => MessageId::MAX,
        }
    }
}

/// One tenant's ready messages in one lane.
#[derive(Default)]
pub(super) struct Flow {
    positions: Few<Position>,
    /// Its key in the lane's turns, which it keeps while it is at a limit. Under
    /// [`Order::Fifo`](crate::Order::Fifo) that is the id of its first message.
    turn: u64,
    /// How many deliveries it has had in this turn.
    served: u32,
    /// How many of its messages its limits let go.
    offered: usize,
}

impl Flow {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.positions.first().is_none()
    }

    #[inline]
    pub(super) fn first(&self) -> Option<Slot> {
        self.positions.first().map(|(position, ())| position.slot)
    }
}

pub(super) type FlowId = Handle<Flow>;

/// What a lane would serve next.
#[derive(Clone, Copy)]
pub(super) enum Front {
    Plain(MessageId),
    Shared(Slot, MessageId),
    Tenant(FlowId, u64),
}

pub(super) struct Lane<T> {
    plain: Plain<T>,
    /// How many of the messages that are not plain may go now.
    offered: usize,
    /// The shared turn comes after the flows whose turns are at most this.
    shared_turn: u64,
    last_turn: u64,
    shared: Heap<Position>,
    turns: Ordered<u64, FlowId>,
    priority: Priority,
}

impl<T> Lane<T> {
    pub(super) fn new(priority: Priority) -> Self {
        Self {
            plain: Ordered::default(),
            offered: 0,
            shared_turn: 0,
            last_turn: 0,
            shared: Heap::default(),
            turns: Ordered::default(),
            priority,
        }
    }

    /// Whether any of its messages may go now.
    #[inline(always)]
    pub(super) fn is_busy(&self) -> bool {
        !self.plain.is_empty() | (self.offered > 0)
    }

    /// How many of its messages may go now.
    pub(super) fn offered(&self) -> usize {
        self.plain.len() + self.offered
    }

    #[inline(always)]
    pub(super) fn plain(&self) -> &Plain<T> {
        &self.plain
    }

    /// The plain messages, to add one to.
    #[inline(always)]
    pub(super) fn plain_to_add(&mut self) -> &mut Plain<T> {
        self.join_shared_turn();
        &mut self.plain
    }

    /// The plain messages, to take some out of.
    #[inline(always)]
    pub(super) fn plain_to_take(&mut self) -> &mut Plain<T> {
        &mut self.plain
    }

    /// For a busy lane: whether its next message is plain, and no turn has to be weighed.
    #[inline(always)]
    pub(super) fn plain_is_next(&self) -> bool {
        self.offered == 0 || (self.plain.first_key()).is_some_and(|it| it <= self.plain_limit())
    }

    /// The plain messages up to this one are next, whatever else the lane has.
    pub(super) fn plain_limit(&self) -> Stamp {
        let limit = match self.shared.first() {
            _ if !self.turns.is_empty() => MessageId(0),
            Some(first) => first.lets_pass(),
            None => MessageId::MAX,
        };
        Stamp::new(limit, self.priority)
    }

    #[inline(always)]
    fn join_shared_turn(&mut self) {
        if self.plain.is_empty() && self.shared.is_empty() {
            self.end_shared_turn();
        }
    }

    #[inline(always)]
    pub(super) fn end_shared_turn(&mut self) {
        self.shared_turn = self.last_turn;
    }

    #[inline(always)]
    pub(super) fn insert_shared(&mut self, position: Position) {
        self.join_shared_turn();
        self.shared.insert(position);
        self.offered += 1;
    }

    #[inline(always)]
    pub(super) fn remove_shared(&mut self, position: Position) {
        self.shared.remove(position);
        self.offered -= 1;
    }

    /// Adds a message to a flow. A flow that had none joins the back of the round.
    #[inline]
    pub(super) fn insert_into(&mut self, flow: &mut Flow, position: Position) {
        if flow.is_empty() {
            self.last_turn += 1;
            flow.turn = self.last_turn;
        }
        flow.positions.insert(position, ());
    }

    #[inline]
    pub(super) fn remove_from(flow: &mut Flow, position: Position) {
        flow.positions.remove(position);
    }

    /// Follows every change to a flow, or to the number of `places` that its tenant has free.
    #[inline(always)]
    pub(super) fn offer(&mut self, id: FlowId, flow: &mut Flow, places: usize, fifo: bool) {
        let offered = flow.positions.len().min(places);
        let turn = match flow.positions.first() {
            Some((first, ())) if fifo => first.after.0,
            _ => flow.turn,
        };
        self.offered = self.offered + offered - flow.offered;
        if (offered > 0, turn) != (flow.offered > 0, flow.turn) {
            if flow.offered > 0 {
                self.turns.remove(flow.turn);
            }
            if offered > 0 {
                self.turns.insert(turn, id);
            }
        }
        (flow.offered, flow.turn) = (offered, turn);
    }

    /// Counts a delivery against a flow's turn, and ends the turn at its `weight`.
    #[inline(always)]
    pub(super) fn count_delivery(&mut self, id: FlowId, flow: &mut Flow, weight: u32) {
        flow.served += 1;
        if flow.served < weight {
            return;
        }
        self.last_turn += 1;
        if flow.offered > 0 {
            self.turns.remove(flow.turn);
            self.turns.push(self.last_turn, id);
        }
        (flow.turn, flow.served) = (self.last_turn, 0);
    }

    /// About `count` of the messages that are next, besides plain ones.
    pub(super) fn upcoming<'a>(
        &'a self,
        flows: &'a Slab<Flow>,
        count: usize,
    ) -> impl Iterator<Item = Slot> {
        let each = count.div_ceil(self.turns.len().max(1));
        let of_tenants = self.turns.iter().take(count).flat_map(move |(_, flow)| {
            let positions = &flows[*flow].positions;
            // It moves up when the first one leaves.
            black_box(positions.second().copied());
            positions.iter().take(each).map(|(position, ())| position)
        });
        (self.shared.upcoming().take(each).chain(of_tenants)).map(|position| position.slot)
    }

    #[inline(always)]
    pub(super) fn front(&self, fifo: bool) -> Option<Front> {
        let plain = self.plain.first_key().map(Stamp::id);
        let shared = match (plain, self.shared.first()) {
            (Some(id), Some(other)) if id <= other.lets_pass() => Some(Front::Plain(id)),
            (_, Some(other)) => Some(Front::Shared(other.slot, other.after)),
            (plain, None) => plain.map(Front::Plain),
        };
        let Some(&(turn, flow)) = self.turns.first() else {
            return shared;
        };
        let comes_first = |shared: &Front| match fifo {
            true => shared.fifo_order() < turn,
            false => self.shared_turn < turn,
        };
        shared
            .filter(comes_first)
            .or(Some(Front::Tenant(flow, turn)))
    }
}

impl Front {
    /// Its id, under [`Order::Fifo`](crate::Order::Fifo).
    #[inline]
    pub(super) fn fifo_order(&self) -> u64 {
        match *self {
            Self::Plain(id) | Self::Shared(_, id) => id.0,
            Self::Tenant(_, turn) => turn,
        }
    }
}
