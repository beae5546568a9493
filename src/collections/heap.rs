//! A set that gives its smallest key, for keys that come in any order, as ranks and delays do.
//!
//! Keys are sorted only as far as they have to be. Each is thrown into the bag for its range, a full
//! bag is split at its median, and a bag is sorted when it comes to the front. That takes fewer
//! unpredictable comparisons and cache misses than a binary heap does, keys that come in order cost
//! what they do in a list, and any key can be removed.

use super::Ordered;

/// Longer bags are split less often, and shorter ones are quicker to search.
const BAG_LEN: usize = 128;

pub(crate) struct Heap<K> {
    /// The smallest keys, in order, of which the first `gone` have been removed. It is used up only
    /// if the whole heap is.
    front: Vec<K>,
    gone: usize,
    /// Each under a key that is above all before it, and above none of its own. None is empty.
    bags: Ordered<K, Vec<K>>,
}

impl<K> Default for Heap<K> {
    fn default() -> Self {
        Self {
            front: Vec::new(),
            gone: 0,
            bags: Ordered::default(),
        }
    }
}

impl<K: Ord + Copy> Heap<K> {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.front.is_empty()
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Option<&K> {
        self.front.get(self.gone)
    }

    /// The smallest keys, roughly in order.
    pub(crate) fn upcoming(&self) -> impl Iterator<Item = &K> {
        let next_bag = self.bags.first().map_or(&[][..], |(_, bag)| bag);
        self.front[self.gone..].iter().chain(next_bag)
    }

    /// Adds a key that is not there yet.
    #[inline(always)]
    pub(crate) fn insert(&mut self, key: K) {
        let (fits, keys) = match self.bags.last_mut() {
            Some((lowest, bag)) => (lowest <= key, bag),
            None => (
                self.front.last().is_none_or(|it| *it < key),
                &mut self.front,
            ),
        };
        if fits && keys.len() < BAG_LEN {
            keys.push(key);
        } else {
            self.insert_anywhere(key);
        }
    }

    #[inline(never)]
    fn insert_anywhere(&mut self, key: K) {
        let mut upper = Vec::new();
        if let Some((_, bag)) = self.bags.last_up_to(key) {
            if bag.len() < BAG_LEN {
                return bag.push(key);
            }
            upper.reserve_exact(BAG_LEN);
            if bag.iter().all(|other| *other < key) {
                // Keys that come in order leave full bags behind.
                upper.push(key);
                return self.bags.insert(key, upper);
            }
            bag.select_nth_unstable(BAG_LEN / 2);
            upper.extend(bag.drain(BAG_LEN / 2..));
        } else {
            if self.front.len() < BAG_LEN {
                return self.front.insert(self.place_in_front(key), key);
            }
            self.front.drain(..std::mem::take(&mut self.gone));
            if self.front.len() > BAG_LEN * 3 / 4 {
                upper.reserve_exact(BAG_LEN);
                upper.extend(self.front.drain(BAG_LEN / 2..));
            }
        }
        if let Some(&lowest) = upper.first() {
            self.bags.insert(lowest, upper);
        }
        self.insert_anywhere(key);
    }

    #[inline(always)]
    fn place_in_front(&self, key: K) -> usize {
        self.gone + self.front[self.gone..].partition_point(|other| *other < key)
    }

    /// Removes a key that is there.
    #[inline(always)]
    pub(crate) fn remove(&mut self, key: K) {
        if self.first() != Some(&key) {
            return self.remove_later(key);
        }
        self.gone += 1;
        if self.gone == self.front.len() {
            self.gone = 0;
            self.front.clear();
            if !self.bags.is_empty() {
                self.open_bag();
            }
        }
    }

    #[inline(never)]
    fn open_bag(&mut self) {
        if let Some((_, bag)) = self.bags.pop_first() {
            self.front = bag;
            self.front.sort_unstable();
        }
    }

    #[inline(never)]
    fn remove_later(&mut self, key: K) {
        let Some((lowest, bag)) = self.bags.last_up_to(key) else {
            self.front.remove(self.place_in_front(key));
            return;
        };
        let index = bag.iter().position(|other| *other == key);
        bag.swap_remove(index.expect("the key is there"));
        if bag.is_empty() {
            self.bags.remove(lowest);
        } else if bag.len() < bag.capacity() / 8 {
            // A few old keys must not keep the memory of a burst.
            bag.shrink_to_fit();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_b_tree_as_it_grows_and_shrinks() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ours, mut tree) = (Heap::<u32>::default(), BTreeSet::new());
        for step in 0..120_000_u32 {
            let growing = (step / 30_000).is_multiple_of(2);
            let in_order = (step / 1000).is_multiple_of(4);
            let key = if in_order { step } else { random.u32(..=step) };
            let to_remove = match random.u8(..10) {
                ..8 if growing => {
                    if tree.insert(key) {
                        ours.insert(key);
                    }
                    None
                }
                ..3 | 8 => tree.first(),
                _ => tree.range(key..).next(),
            };
            if let Some(&key) = to_remove {
                tree.remove(&key);
                ours.remove(key);
            }
            assert_eq!(ours.first(), tree.first());
            assert_eq!(ours.is_empty(), tree.is_empty());
        }
        assert!(tree.is_empty());
        assert!(ours.bags.is_empty());
    }

    #[test]
    fn keys_in_order_fill_their_bags_and_a_few_that_stay_keep_little() {
        let room =
            |heap: &Heap<usize>| -> usize { heap.bags.iter().map(|(_, bag)| bag.capacity()).sum() };
        let (mut heap, keys) = (Heap::default(), 0..100 * BAG_LEN);
        keys.clone().for_each(|key| heap.insert(key));
        assert!(room(&heap) <= keys.len());

        let leaving = keys.clone().filter(|key| key % BAG_LEN != 0);
        leaving.for_each(|key| heap.remove(key));
        assert!(room(&heap) <= keys.len() / 8);
    }
}
