//! A map from message ids that is compact and never pauses to grow.
//!
//! Ids come in runs, so there is one page for each 32 of them. A page has places only for the
//! ids that it was given, and drops the empty ones once they are the most.

use crate::MessageId;
use crate::collections::{Handle, Numbered};

const PAGE_LEN: u32 = u32::BITS;

pub(super) struct IdMap<V> {
    pages: Numbered<Page<V>>,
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
        self.place_of(id).is_some()
    }

    pub(super) fn get(&self, id: MessageId) -> Option<&V> {
        let (page, index) = self.place_of(id)?;
        self.pages[page].places[index].as_ref()
    }

    pub(super) fn get_mut(&mut self, id: MessageId) -> Option<&mut V> {
        let (page, index) = self.place_of(id)?;
        self.pages[page].places[index].as_mut()
    }

    pub(super) fn insert(&mut self, id: MessageId, value: V) -> Option<V> {
        let (number, bit) = locate(id);
        let handle = self.pages.find(number).unwrap_or_else(|| {
            let empty = Page {
                placed: 0,
                present: 0,
                places: Vec::new(),
            };
            self.pages.insert(number, empty)
        });
        let page = &mut self.pages[handle];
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
        let ((handle, index), (_, bit)) = (self.place_of(id)?, locate(id));
        let page = &mut self.pages[handle];
        let value = page.places[index].take();
        page.present &= !bit;
        self.len -= 1;
        if page.present == 0 {
            self.pages.remove(handle);
        } else if page.present.count_ones() as usize * 8 <= page.places.len() {
            page.places.retain(Option::is_some);
            page.places.shrink_to_fit();
            page.placed = page.present;
        }
        value
    }

    /// The page and the index there of an id that has a value.
    fn place_of(&self, id: MessageId) -> Option<(Handle<Page<V>>, usize)> {
        let (number, bit) = locate(id);
        let handle = self.pages.find(number)?;
        let page = &self.pages[handle];
        (page.present & bit != 0).then(|| (handle, page.index(bit)))
    }
}

impl<V> Default for IdMap<V> {
    fn default() -> Self {
        Self {
            pages: Numbered::default(),
            len: 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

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

    #[test]
    fn a_page_with_few_ids_left_keeps_few_places() {
        let (mut map, ids) = (IdMap::default(), (0..32).map(MessageId));
        ids.clone().for_each(|id| _ = map.insert(id, ()));
        ids.skip(4).for_each(|id| _ = map.remove(id));
        let (page, _) = map.place_of(MessageId(0)).unwrap();
        assert_eq!(map.pages[page].places.len(), 4);
    }
}
