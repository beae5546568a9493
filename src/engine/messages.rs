//! Every message that needs more than a place in its lane, at an address that lasts from its send
//! to its end. All other parts of the engine refer to it by that [`Slot`].

use std::hint::black_box;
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
    pub(super) place: Place,
    pub(super) terms: Terms,
    /// `None` while a delivery has it, or if it is only on disk. In flight it is the copy kept for
    /// an ack timeout, or what a dropped delivery left in `Cumulative` mode.
    pub(super) payload: Option<T>,
    /// The size of the encoded payload; 0 if the queue is not durable.
    pub(super) size: u32,
    pub(super) tenant: Option<TenantId>,
    pub(super) group: Option<GroupId>,
    pub(super) key: Option<KeyId>,
    pub(super) coalesces: bool,
    pub(super) attempts: Attempts,
    pub(super) tracker: Option<Tracker>,
    /// Where its id is indexed.
    block: Handle<Block>,
}

/// What the engine's indexes sort a message by, besides its place.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) stamp: Stamp,
    pub(super) rank: i64,
    /// When its delay or backoff ends. [`Time::ZERO`] once it has.
    pub(super) due: Time,
    pub(super) expires: Time,
    /// The delivery whose ack would count: the one in flight, or the one that timed out. Else 0.
    pub(super) token: Token,
    /// On an observed queue: when it last became ready, and when it was last received.
    pub(super) ready_since: Time,
    pub(super) received_at: Time,
}

impl Terms {
    /// Those of a message without options.
    #[inline(always)]
    pub(super) fn plain(stamp: Stamp) -> Self {
        Self {
            stamp,
            rank: 0,
            due: Time::ZERO,
            expires: Time::NEVER,
            token: 0,
            ready_since: Time::ZERO,
            received_at: Time::ZERO,
        }
    }

    /// Those of a message from an earlier run.
    pub(super) fn restored(id: MessageId, progress: &Progress) -> Self {
        Self {
            rank: progress.rank,
            due: progress.due,
            expires: progress.expires,
            ready_since: progress.ready_since,
            ..Self::plain(Stamp::new(id, progress.priority))
        }
    }

    /// What a durable queue stores of a message while it waits.
    pub(super) fn progress(&self, attempts: Attempts) -> Progress {
        Progress {
            stage: Stage::Waiting,
            priority: self.stamp.priority(),
            rank: self.rank,
            attempts,
            due: self.due,
            expires: self.expires,
            ready_since: self.ready_since,
        }
    }
}

/// Where a message is. The first five are the ways to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// In `lane`, behind the message with id `after` and behind earlier pulls. The lane is above
    /// its own priority if its group has pulled it forward; otherwise `after` is its own id.
    Ready {
        lane: Priority,
        pull: u32,
        after: MessageId,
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
    /// The lane that a message here is listed and evicted in.
    #[inline]
    pub(super) fn lane_for(self, stamp: Stamp) -> Priority {
        match self {
            Self::Ready { lane, .. } => lane,
            _ => stamp.priority(),
        }
    }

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

/// How a message stands in the engine's indexes, before or after a change.
#[derive(Clone, Copy)]
pub(super) struct Filing<'a> {
    pub(super) slot: Slot,
    pub(super) place: Place,
    pub(super) terms: &'a Terms,
}

impl Filing<'_> {
    /// Its lane and its position there, if it is ready.
    #[inline(always)]
    pub(super) fn position(&self, by_rank: bool) -> Option<(Priority, Position)> {
        let Place::Ready { lane, after, pull } = self.place else {
            return None;
        };
        let rank = if by_rank { self.terms.rank } else { 0 };
        Some((lane, Position::new(rank, after, pull, self.slot)))
    }
}

impl<T> Message<T> {
    /// How it stood and how it stands. `old_terms` are for when those have changed.
    #[inline(always)]
    pub(super) fn filings<'a>(
        &'a self,
        slot: Slot,
        from: Place,
        to: Place,
        old_terms: Option<&'a Terms>,
    ) -> [Filing<'a>; 2] {
        let filing = |place, terms| Filing { slot, place, terms };
        [
            filing(from, old_terms.unwrap_or(&self.terms)),
            filing(to, &self.terms),
        ]
    }

    /// The lane that it is listed and evicted in.
    pub(super) fn lane(&self) -> Priority {
        self.place.lane_for(self.terms.stamp)
    }

    /// Brings it into the cache, all but a large payload.
    #[inline]
    pub(super) fn touch(&self) {
        let ends = (self.payload.is_some(), self.coalesces);
        let middle = (
            self.attempts.failures,
            self.tracker.is_some(),
            self.terms.token,
        );
        black_box((ends, middle));
    }

    /// Whether it has a name, a rank or a TTL.
    #[inline]
    pub(super) fn has_options(&self) -> bool {
        let has_name = self.tenant.is_some() | self.group.is_some() | self.key.is_some();
        has_name | (self.terms.rank != 0) | (self.terms.expires != Time::NEVER)
    }

    pub(super) fn progress(&self) -> Progress {
        self.terms.progress(self.attempts.clone())
    }
}

pub(super) struct Messages<T> {
    slab: Slab<Message<T>, Place>,
    /// Ids are dense, so they are indexed in blocks, and only each block is hashed.
    blocks: Slab<Block>,
    block_index: HashIndex<Block>,
    /// The last block to be added, and its number. It is kept even while it is empty.
    newest: Option<(u64, Handle<Block>)>,
}

const BLOCK_LEN: u64 = 32;

struct Block {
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
    /// Makes a message that is nowhere yet, and has nothing but its terms.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn insert(&mut self, terms: Terms) -> (Slot, &mut Message<T>) {
        let id = terms.stamp.id();
        let handle = match self.newest {
            Some((number, newest)) if number == id.0 / BLOCK_LEN => newest,
            _ => self.find_or_add_block(id),
        };
        let (slot, vacancy) = self.slab.vacancy();
        let message = vacancy.fill(Message {
            place: Place::Nowhere,
            terms,
            payload: None,
            size: 0,
            tenant: None,
            group: None,
            key: None,
            coalesces: false,
            attempts: Attempts::default(),
            tracker: None,
            block: handle,
        });
        let block = &mut self.blocks[handle];
        block.slots[(id.0 % BLOCK_LEN) as usize] = Some(slot);
        block.len += 1;
        (slot, message)
    }

    /// Frees a message whose payload and tracker were taken out.
    #[inline(always)]
    pub(super) fn remove(&mut self, slot: Slot) {
        let (id, handle) = (self.slab[slot].terms.stamp.id(), self.slab[slot].block);
        self.slab.remove(slot);
        let block = &mut self.blocks[handle];
        block.slots[(id.0 % BLOCK_LEN) as usize] = None;
        block.len -= 1;
        if block.len == 0 && self.newest.is_none_or(|(_, newest)| newest != handle) {
            self.remove_block(handle);
        }
    }

    pub(super) fn find(&self, id: MessageId) -> Option<Slot> {
        self.blocks[self.block_of(id)?].slots[(id.0 % BLOCK_LEN) as usize]
    }

    /// Brings what a removal will change into the cache.
    pub(super) fn touch_index_of(&self, message: &Message<T>) {
        let (block, id) = (&self.blocks[message.block], message.terms.stamp.id());
        black_box((block.len, block.slots[(id.0 % BLOCK_LEN) as usize]));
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
        if let Some((_, unused)) = self.newest.filter(|(_, it)| self.blocks[*it].len == 0) {
            self.remove_block(unused);
        }
        let number = id.0 / BLOCK_LEN;
        let block = self.blocks.insert(Block {
            number,
            len: 0,
            slots: [None; BLOCK_LEN as usize],
        });
        self.block_index.insert(hash(number), block);
        self.newest.insert((number, block)).1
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
