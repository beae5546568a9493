//! A hash table of handles that never rehashes more than a few thousand at once.
//!
//! It is made of small tables. As it grows they split in turn, by one more bit of the hash, and as
//! it shrinks they merge again. This is linear hashing, with a whole table for each bucket.

use hashbrown::HashTable;

use super::Handle;
use crate::types::key::widen;

/// The average sizes at which one more table is split off, and at which the last is merged.
const SPLIT_AT: usize = 3000;
const MERGE_AT: usize = 500;

/// Each entry has its hash beside it, so that a rehash reads nothing else.
type Table<Of> = HashTable<(u32, Handle<Of>)>;

pub(crate) struct HashIndex<Of> {
    tables: Vec<Table<Of>>,
    len: usize,
}

impl<Of> Default for HashIndex<Of> {
    fn default() -> Self {
        Self {
            tables: vec![Table::new()],
            len: 0,
        }
    }
}

/// Which of `count` tables has `hash`. It goes by bits that the tables do not place entries by.
#[inline]
fn table_of(hash: u32, count: usize) -> usize {
    let (bits, round) = (hash as usize >> 14, count.next_power_of_two());
    match bits & (round - 1) {
        split if split < count => split,
        unsplit => unsplit - round / 2,
    }
}

impl<Of> HashIndex<Of> {
    #[inline(always)]
    pub(crate) fn find(&self, hash: u32, is_it: impl Fn(Handle<Of>) -> bool) -> Option<Handle<Of>> {
        let table = &self.tables[table_of(hash, self.tables.len())];
        let found = table.find(widen(hash), |entry| entry.0 == hash && is_it(entry.1));
        found.map(|(_, handle)| *handle)
    }

    #[inline]
    pub(crate) fn insert(&mut self, hash: u32, handle: Handle<Of>) {
        self.file((hash, handle));
        self.len += 1;
        if self.len > SPLIT_AT * self.tables.len() {
            self.split();
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, hash: u32, handle: Handle<Of>) {
        let count = self.tables.len();
        let table = &mut self.tables[table_of(hash, count)];
        if let Ok(entry) = table.find_entry(widen(hash), |entry| entry.1 == handle) {
            entry.remove();
            self.len -= 1;
        }
        if self.len < MERGE_AT * count && count > 1 {
            self.merge();
        }
    }

    #[inline(always)]
    fn file(&mut self, entry: (u32, Handle<Of>)) {
        let index = table_of(entry.0, self.tables.len());
        self.tables[index].insert_unique(widen(entry.0), entry, |entry| widen(entry.0));
    }

    #[cold]
    fn split(&mut self) {
        let count = self.tables.len();
        let next = count - (1 << count.ilog2());
        let entries = std::mem::replace(&mut self.tables[next], Table::with_capacity(SPLIT_AT));
        self.tables.push(Table::with_capacity(SPLIT_AT));
        entries.into_iter().for_each(|entry| self.file(entry));
    }

    #[cold]
    fn merge(&mut self) {
        let entries = self.tables.pop().into_iter().flatten();
        entries.for_each(|entry| self.file(entry));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collections::Slab;

    #[test]
    fn every_entry_is_found_through_splits_and_merges() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut slab, mut index) = (Slab::<()>::default(), HashIndex::default());
        let entries: Vec<_> = (0..40_000)
            .map(|_| (random.u32(..), slab.insert(())))
            .collect();
        for &(hash, handle) in &entries {
            index.insert(hash, handle);
        }
        assert!(index.tables.iter().all(|table| table.len() < 3 * SPLIT_AT));
        for &(hash, handle) in &entries {
            assert!(index.find(hash, |found| found == handle).is_some());
            index.remove(hash, handle);
            assert!(index.find(hash, |found| found == handle).is_none());
        }
        assert_eq!(index.tables.len(), 1);
    }
}
