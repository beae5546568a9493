//! Every message that needs more than a place in its lane, at an address that lasts from its send
//! to its end. All other parts of the engine refer to it by that [`Slot`].

use std::ops::{Index, IndexMut};

use super::consumers::ConsumerId;
use super::groups::GroupId;
use super::keys::KeyId;
use super::lanes::Position;
use super::tenants::TenantId;
use crate::collections::{Handle, HashIndex, Slab};
use crate::runtime::Tracker;
use crate::types::id::Stamp;
use crate::types::record::{Attempts, Progress, Stage};
use crate::types::time::Time;
use crate::{MessageId, Priority};

pub(crate) type Slot = Handle<Place>;

/// Names one delivery of a message. Tokens grow in receive order and are never used again.
pub(crate) type Token = u64;

pub(super) struct Message<T> {
    pub(super) stamp: Stamp,
    pub(super) place: Place,
    /// `None` while a delivery has it, or if it is only on disk. In flight it is the copy kept for
    /// an ack timeout, or what a dropped delivery left in `Cumulative` mode.
    pub(super) payload: Option<T>,
    /// The size of the encoded payload; 0 if the queue is not durable.
    pub(super) size: u32,
    pub(super) tenant: Option<TenantId>,
    pub(super) group: Option<GroupId>,
    pub(super) key: Option<KeyId>,
    pub(super) coalesces: bool,
    pub(super) rank: i64,
    /// When its delay or backoff ends. [`Time::ZERO`] once it has.
    pub(super) due: Time,
    pub(super) expires: Time,
    pub(super) attempts: Attempts,
    /// The delivery whose ack would count: the one in flight, or the one that timed out. Else 0.
    pub(super) token: Token,
    /// On an observed queue: when it last became ready, and when it was last received.
    pub(super) ready_since: Time,
    pub(super) received_at: Time,
    pub(super) tracker: Option<Tracker>,
    /// Where its id is indexed.
    pub(super) block: Handle<Block>,
}

/// Where a message is. The first five are the ways to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// In `lane`, behind the message with id `after` and behind earlier pulls. The lane is above
    /// its own priority if its group has pulled it forward; otherwise `after` is its own id.
    Ready {
        lane: Priority,
        after: MessageId,
        pull: u32,
    },
    /// It will be ready in `lane`, unless it is held then.
    Delayed {
        lane: Priority,
    },
    /// Behind an earlier message of its group, or the one in flight with its key.
    Held,
    /// Behind another message that may have killed the process.
    Quarantined,
    Buffered {
        consumer: ConsumerId,
        turn: u64,
    },
    InFlight {
        consumer: ConsumerId,
        deadline: Time,
    },
    /// Between two places, in the middle of one operation.
    Nowhere,
}

impl Place {
    #[inline(always)]
    pub(super) fn is_waiting(self) -> bool {
        !matches!(self, Self::InFlight { .. } | Self::Nowhere)
    }

    /// Whether only a receive is missing.
    #[inline(always)]
    pub(super) fn is_ready_or_buffered(self) -> bool {
        matches!(self, Self::Ready { .. } | Self::Buffered { .. })
    }

    #[inline(always)]
    pub(super) fn is_buffered(self) -> bool {
        matches!(self, Self::Buffered { .. })
    }

    #[inline(always)]
    pub(super) fn is_in_flight(self) -> bool {
        matches!(self, Self::InFlight { .. })
    }

    /// Whether a consumer has it.
    #[inline(always)]
    pub(super) fn is_out(self) -> bool {
        self.is_buffered() || self.is_in_flight()
    }
}

/// The part of a message that the engine's indexes are sorted by.
#[derive(Clone, Copy)]
pub(super) struct Filing {
    pub(super) slot: Slot,
    pub(super) stamp: Stamp,
    pub(super) place: Place,
    pub(super) rank: i64,
    pub(super) due: Time,
    pub(super) expires: Time,
    pub(super) token: Token,
    pub(super) ready_since: Time,
    pub(super) received_at: Time,
}

impl Filing {
    /// The lane that it is listed and evicted in.
    #[inline]
    pub(super) fn lane(&self) -> Priority {
        match self.place {
            Place::Ready { lane, .. } => lane,
            _ => self.stamp.priority(),
        }
    }

    /// Its lane and its position there, if it is ready.
    #[inline(always)]
    pub(super) fn position(&self, by_rank: bool) -> Option<(Priority, Position)> {
        let Place::Ready { lane, after, pull } = self.place else {
            return None;
        };
        let rank = if by_rank { self.rank } else { 0 };
        Some((lane, Position::new(rank, after, pull, self.slot)))
    }
}

impl<T> Message<T> {
    #[inline(always)]
    pub(super) fn filing(&self, slot: Slot) -> Filing {
        Filing {
            slot,
            stamp: self.stamp,
            place: self.place,
            rank: self.rank,
            due: self.due,
            expires: self.expires,
            token: self.token,
            ready_since: self.ready_since,
            received_at: self.received_at,
        }
    }

    /// What a durable queue stores of it while it waits.
    pub(super) fn progress(&self) -> Progress {
        Progress {
            stage: Stage::Waiting,
            priority: self.stamp.priority(),
            rank: self.rank,
            attempts: self.attempts.clone(),
            due: self.due,
            expires: self.expires,
            ready_since: self.ready_since,
        }
    }
}

pub(super) struct Messages<T> {
    slab: Slab<Message<T>, Place>,
    /// Ids are dense, so they are indexed in blocks, and only each block is hashed.
    blocks: Slab<Block>,
    block_index: HashIndex<Block>,
    /// The block of the last insertion, which is kept even while it is empty.
    newest: Option<Handle<Block>>,
}

const BLOCK_LEN: u64 = 32;

pub(super) struct Block {
    /// Any of its ids, divided by [`BLOCK_LEN`].
    number: u64,
    len: u32,
    slots: [Option<Slot>; BLOCK_LEN as usize],
}

#[inline]
fn hash(number: u64) -> u32 {
    (number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
}

impl<T> Default for Messages<T> {
    fn default() -> Self {
        Self {
            slab: Slab::default(),
            blocks: Slab::default(),
            block_index: HashIndex::default(),
            newest: None,
        }
    }
}

impl<T> Messages<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn insert(
        &mut self,
        id: MessageId,
        message: impl FnOnce(Handle<Block>) -> Message<T>,
    ) -> Slot {
        let block = match self.newest {
            Some(newest) if self.blocks[newest].number == id.0 / BLOCK_LEN => newest,
            _ => self.find_or_add_block(id),
        };
        let slot = self.slab.insert_with(|| message(block));
        let block = &mut self.blocks[block];
        block.slots[(id.0 % BLOCK_LEN) as usize] = Some(slot);
        block.len += 1;
        slot
    }

    /// Frees a message whose payload and tracker were taken out.
    #[inline(always)]
    pub(super) fn remove(&mut self, slot: Slot) {
        let (id, handle) = (self.slab[slot].stamp.id(), self.slab[slot].block);
        self.slab.remove(slot);
        let block = &mut self.blocks[handle];
        block.slots[(id.0 % BLOCK_LEN) as usize] = None;
        block.len -= 1;
        if block.len == 0 && self.newest != Some(handle) {
            self.remove_block(handle);
        }
    }

    pub(super) fn find(&self, id: MessageId) -> Option<Slot> {
        self.blocks[self.block_of(id)?].slots[(id.0 % BLOCK_LEN) as usize]
    }

    /// For a delivery, which may have outlived its message.
    #[inline]
    pub(super) fn get(&self, slot: Slot) -> Option<&Message<T>> {
        self.slab.get(slot)
    }

    /// Some of the messages, so that all can be visited in slices. `None` past the last page.
    pub(super) fn page(&self, number: usize) -> Option<impl Iterator<Item = (Slot, &Message<T>)>> {
        self.slab.page(number)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Slot, &Message<T>)> {
        self.slab.iter()
    }

    #[inline]
    fn block_of(&self, id: MessageId) -> Option<Handle<Block>> {
        let number = id.0 / BLOCK_LEN;
        self.block_index
            .find(hash(number), |block| self.blocks[block].number == number)
    }

    #[cold]
    fn find_or_add_block(&mut self, id: MessageId) -> Handle<Block> {
        if let Some(block) = self.block_of(id) {
            return block;
        }
        if let Some(unused) = self.newest.filter(|block| self.blocks[*block].len == 0) {
            self.remove_block(unused);
        }
        let number = id.0 / BLOCK_LEN;
        let block = self.blocks.insert(Block {
            number,
            len: 0,
            slots: [None; BLOCK_LEN as usize],
        });
        self.block_index.insert(hash(number), block);
        *self.newest.insert(block)
    }

    #[cold]
    fn remove_block(&mut self, block: Handle<Block>) {
        self.block_index
            .remove(hash(self.blocks[block].number), block);
        self.blocks.remove(block);
    }
}

impl<T> Index<Slot> for Messages<T> {
    type Output = Message<T>;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Message<T> {
        &self.slab[slot]
    }
}

impl<T> IndexMut<Slot> for Messages<T> {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Message<T> {
        &mut self.slab[slot]
    }
}
