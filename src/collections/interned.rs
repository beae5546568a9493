//! A value for each name that is in use, which is what groups, tenants and keys have in common.
//!
//! A name is looked up once, when its message is sent. From then on the message has a handle.

use std::ops::{Index, IndexMut};

use super::{Handle, HashIndex, Slab};
use crate::types::key::Key;

pub(crate) struct Interned<V> {
    entries: Slab<Entry<V>, V>,
    index: HashIndex<V>,
}

struct Entry<V> {
    name: Key,
    users: u32,
    value: V,
}

impl<V> Default for Interned<V> {
    fn default() -> Self {
        Self {
            entries: Slab::default(),
            index: HashIndex::default(),
        }
    }
}

impl<V: Default> Interned<V> {
    #[inline(always)]
    pub(crate) fn find(&self, name: &Key) -> Option<Handle<V>> {
        let is_it = |handle| self.entries[handle].name == *name;
        self.index.find(name.hash(), is_it)
    }

    /// The entry for `name`, made if need be. It lasts until each use is released.
    #[inline]
    pub(crate) fn acquire(&mut self, name: &Key) -> Handle<V> {
        if let Some(handle) = self.find(name) {
            self.retain(handle);
            return handle;
        }
        let (handle, vacancy) = self.entries.vacancy();
        vacancy.fill(Entry {
            name: name.clone(),
            users: 1,
            value: V::default(),
        });
        self.index.insert(name.hash(), handle);
        handle
    }

    /// One more use of an entry that has one.
    #[inline(always)]
    pub(crate) fn retain(&mut self, handle: Handle<V>) {
        self.entries[handle].users += 1;
    }

    #[inline]
    pub(crate) fn release(&mut self, handle: Handle<V>) {
        let entry = &mut self.entries[handle];
        entry.users -= 1;
        if entry.users == 0 {
            self.index.remove(entry.name.hash(), handle);
            self.entries.remove(handle);
        }
    }

    /// Brings what the last release will change into the cache.
    pub(crate) fn touch_index_of(&self, handle: Handle<V>) {
        let hash = self.entries[handle].name.hash();
        std::hint::black_box(self.index.find(hash, |_| true));
    }

    pub(crate) fn name(&self, handle: Handle<V>) -> &Key {
        &self.entries[handle].name
    }

    pub(crate) fn handles(&self) -> impl Iterator<Item = Handle<V>> {
        self.entries.iter().map(|(handle, _)| handle)
    }
}

impl<V> Index<Handle<V>> for Interned<V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, handle: Handle<V>) -> &V {
        &self.entries[handle].value
    }
}

impl<V> IndexMut<Handle<V>> for Interned<V> {
    #[inline(always)]
    fn index_mut(&mut self, handle: Handle<V>) -> &mut V {
        &mut self.entries[handle].value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_lasts_as_long_as_its_last_user() {
        let (mut names, name) = (Interned::<u8>::default(), Key::new("a"));
        let handle = names.acquire(&name);
        names[handle] = 7;
        assert!(names.acquire(&name) == handle);
        names.release(handle);
        assert_eq!(names[handle], 7);
        names.release(handle);
        assert!(names.find(&name).is_none());
    }
}
