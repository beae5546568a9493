//! A map from message ids that is compact and never pauses to grow.
//!
//! Ids come in runs, so a tree holds one page for each 32 of them, and a page holds only the values
//! that are there.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::MessageId;

pub(super) struct IdMap<V> {
    pages: BTreeMap<u64, Page<V>>,
    len: usize,
}

struct Page<V> {
    /// One bit for each id that has a value.
    present: u32,
    values: Vec<V>,
}

/// The number of an id's page, and its bit there.
fn locate(id: MessageId) -> (u64, u32) {
    (id.0 / 32, 1 << (id.0 % 32))
}

impl<V> Page<V> {
    /// The index of the value with this bit, or else the index that it would get.
    fn search(&self, bit: u32) -> Result<usize, usize> {
        let index = (self.present & (bit - 1)).count_ones() as usize;
        match self.present & bit {
            0 => Err(index),
            _ => Ok(index),
        }
    }
}

impl<V> IdMap<V> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get(&self, id: MessageId) -> Option<&V> {
        let (number, bit) = locate(id);
        let page = self.pages.get(&number)?;
        page.values.get(page.search(bit).ok()?)
    }

    pub(super) fn get_mut(&mut self, id: MessageId) -> Option<&mut V> {
        let (number, bit) = locate(id);
        let page = self.pages.get_mut(&number)?;
        let index = page.search(bit).ok()?;
        page.values.get_mut(index)
    }

    pub(super) fn insert(&mut self, id: MessageId, value: V) -> Option<V> {
        let (number, bit) = locate(id);
        let page = self.pages.entry(number).or_insert_with(|| Page {
            present: 0,
            values: Vec::new(),
        });
        match page.search(bit) {
            Ok(index) => return Some(std::mem::replace(&mut page.values[index], value)),
            Err(index) => page.values.insert(index, value),
        }
        page.present |= bit;
        self.len += 1;
        None
    }

    pub(super) fn remove(&mut self, id: MessageId) -> Option<V> {
        let (number, bit) = locate(id);
        let Entry::Occupied(mut entry) = self.pages.entry(number) else {
            return None;
        };
        let page = entry.get_mut();
        let value = page.values.remove(page.search(bit).ok()?);
        page.present &= !bit;
        self.len -= 1;
        if page.present == 0 {
            entry.remove();
        } else if page.values.len() * 8 <= page.values.capacity() {
            page.values.shrink_to_fit();
        }
        Some(value)
    }
}

impl<V> Default for IdMap<V> {
    fn default() -> Self {
        Self {
            pages: BTreeMap::new(),
            len: 0,
        }
    }
}
