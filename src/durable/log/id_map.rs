//! A map from message ids that is compact and never pauses to grow.
//!
//! Ids come in runs, so a tree holds one page for each 32 of them. A page has places only for the
//! ids that it was given, and drops the empty ones once they are the most.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::MessageId;

const PAGE_LEN: u32 = u32::BITS;

pub(super) struct IdMap<V> {
    pages: BTreeMap<u64, Page<V>>,
    len: usize,
}

struct Page<V> {
    /// One bit for each id that has a place.
    placed: u32,
    /// The same for each that has a value.
    present: u32,
    places: Vec<Option<V>>,
}

/// The number of an id's page, and its bit there.
fn locate(id: MessageId) -> (u64, u32) {
    let len = u64::from(PAGE_LEN);
    (id.0 / len, 1 << (id.0 % len))
}

impl<V> Page<V> {
    /// The index of the place for this bit, whether or not it has one yet.
    fn index(&self, bit: u32) -> usize {
        (self.placed & (bit - 1)).count_ones() as usize
    }
}

impl<V> IdMap<V> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn contains(&self, id: MessageId) -> bool {
        self.page_with(id).is_some()
    }

    pub(super) fn get(&self, id: MessageId) -> Option<&V> {
        let (page, bit) = self.page_with(id)?;
        page.places[page.index(bit)].as_ref()
    }

    pub(super) fn get_mut(&mut self, id: MessageId) -> Option<&mut V> {
        let (number, bit) = locate(id);
        let page = self.pages.get_mut(&number)?;
        let index = (page.present & bit != 0).then(|| page.index(bit))?;
        page.places[index].as_mut()
    }

    pub(super) fn insert(&mut self, id: MessageId, value: V) -> Option<V> {
        let (number, bit) = locate(id);
        let page = self.pages.entry(number).or_insert_with(|| Page {
            placed: 0,
            present: 0,
            places: Vec::new(),
        });
        let index = page.index(bit);
        if page.placed & bit == 0 {
            page.places.insert(index, None);
        }
        self.len += usize::from(page.present & bit == 0);
        page.placed |= bit;
        page.present |= bit;
        page.places[index].replace(value)
    }

    pub(super) fn remove(&mut self, id: MessageId) -> Option<V> {
        let (number, bit) = locate(id);
        let Entry::Occupied(mut entry) = self.pages.entry(number) else {
            return None;
        };
        let page = entry.get_mut();
        let index = (page.present & bit != 0).then(|| page.index(bit))?;
        let value = page.places[index].take();
        page.present &= !bit;
        self.len -= 1;
        if page.present == 0 {
            entry.remove();
        } else if page.present.count_ones() as usize * 8 <= page.places.len() {
            page.places.retain(Option::is_some);
            page.places.shrink_to_fit();
            page.placed = page.present;
        }
        value
    }

    fn page_with(&self, id: MessageId) -> Option<(&Page<V>, u32)> {
        let (number, bit) = locate(id);
        let page = self.pages.get(&number)?;
        (page.present & bit != 0).then_some((page, bit))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_as_a_plain_map() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut map, mut plain) = (IdMap::default(), BTreeMap::new());
        for step in 0..20_000 {
            let id = MessageId(rng.u64(..100));
            // It fills and empties by turns, so that pages shrink and grow again.
            let inserts = rng.u8(..20) < [1, 15][step / 1000 % 2];
            match inserts {
                true => assert_eq!(map.insert(id, step), plain.insert(id, step)),
                false => assert_eq!(map.remove(id), plain.remove(&id)),
            }
            let other = MessageId(rng.u64(..100));
            assert_eq!(map.contains(other), plain.contains_key(&other));
            assert_eq!(map.get(other), plain.get(&other));
            assert_eq!(map.get_mut(other), plain.get_mut(&other));
            assert_eq!(map.len(), plain.len());
        }
    }
}
