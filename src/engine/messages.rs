//! Every message that needs more than a place in its lane, at an address that lasts from its send
//! to its end. All other parts of the engine refer to it by that [`Slot`].

use std::hint::black_box;
use std::ops::{Index, IndexMut};

use super::filing::{Filing, Place, Terms};
use super::groups::GroupId;
use super::keys::KeyId;
use super::tenants::TenantId;
use crate::collections::{Handle, Numbered, Slab};
use crate::runtime::Tracker;
use crate::types::record::{Attempts, Progress};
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
    blocks: Numbered<Block>,
    /// The last block to be added, and its number. It is kept even while it is empty.
    newest: Option<(u64, Handle<Block>)>,
}

const BLOCK_LEN: u64 = 32;

/// The slots of so many ids in a row.
struct Block {
    len: u32,
    slots: [Option<Slot>; BLOCK_LEN as usize],
}

impl<T> Default for Messages<T> {
    fn default() -> Self {
        Self {
            slab: Slab::default(),
            blocks: Numbered::default(),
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
            _ => self.find_or_add_block(id.0 / BLOCK_LEN),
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
            self.blocks.remove(handle);
        }
    }

    pub(super) fn find(&self, id: MessageId) -> Option<Slot> {
        let block = self.blocks.find(id.0 / BLOCK_LEN)?;
        self.blocks[block].slots[(id.0 % BLOCK_LEN) as usize]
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

    #[cold]
    fn find_or_add_block(&mut self, number: u64) -> Handle<Block> {
        if let Some(block) = self.blocks.find(number) {
            return block;
        }
        if let Some((_, unused)) = self.newest.filter(|(_, it)| self.blocks[*it].len == 0) {
            self.blocks.remove(unused);
        }
        let slots = [None; BLOCK_LEN as usize];
        let block = self.blocks.insert(number, Block { len: 0, slots });
        self.newest = Some((number, block));
        block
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
