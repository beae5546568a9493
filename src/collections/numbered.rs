//! A value for each number that is in use. Ids come in runs, so both the engine and the log index
//! them in blocks, and only each block's number is hashed.

use std::ops::{Index, IndexMut};

use super::{Handle, HashIndex, Slab};

pub(crate) struct Numbered<V> {
    entries: Slab<(u64, V), V>,
    index: HashIndex<V>,
}

impl<V> Default for Numbered<V> {
    fn default() -> Self {
        Self {
            entries: Slab::default(),
            index: HashIndex::default(),
        }
    }
}

/// The queue gives out the numbers itself, so nobody can choose ones that collide.
#[inline]
fn hash(number: u64) -> u32 {
    (number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
}

impl<V> Numbered<V> {
    #[inline]
    pub(crate) fn find(&self, number: u64) -> Option<Handle<V>> {
        let is_it = |handle| self.entries[handle].0 == number;
        self.index.find(hash(number), is_it)
    }

    /// Adds a number that is not there yet.
    pub(crate) fn insert(&mut self, number: u64, value: V) -> Handle<V> {
        let handle = self.entries.insert((number, value));
        self.index.insert(hash(number), handle);
        handle
    }

    #[inline(never)]
    pub(crate) fn remove(&mut self, handle: Handle<V>) {
        self.index.remove(hash(self.entries[handle].0), handle);
        self.entries.remove(handle);
    }
}

impl<V> Index<Handle<V>> for Numbered<V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, handle: Handle<V>) -> &V {
        &self.entries[handle].1
    }
}

impl<V> IndexMut<Handle<V>> for Numbered<V> {
    #[inline(always)]
    fn index_mut(&mut self, handle: Handle<V>) -> &mut V {
        &mut self.entries[handle].1
    }
}
