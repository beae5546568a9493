//! The one ordered collection behind lanes, timers, groups, buffers and receipts.

use std::cmp::Ordering;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::iter;

use super::keyed::{Keyed, Scalar};

/// Entries with distinct keys, in key order.
///
/// Ids, deadlines and tokens mostly arrive in order and leave in order. So entries live in a
/// ring buffer, where both cost O(1), and only those that arrive out of order go to a tree.
/// Everything else is O(log n), amortised. Up to `SPARE` bytes are kept for the next burst.
pub(crate) struct Sorted<E: Keyed, const SPARE: usize = { 16 * 1024 }> {
    /// Sorted, and never starts or ends with a gap.
    run: VecDeque<Slot<E>>,
    gaps: usize,
    strays: BTreeMap<E::Key, E>,
}

enum Slot<E: Keyed> {
    Filled(E),
    /// Where an entry was removed. It keeps the key, so that a search still works.
    Gap(E::Key),
}

impl<E: Keyed> Slot<E> {
    #[inline]
    fn key(&self) -> E::Key {
        match self {
            Self::Filled(entry) => entry.key(),
            Self::Gap(key) => *key,
        }
    }

    #[inline]
    fn entry(&self) -> Option<&E> {
        match self {
            Self::Filled(entry) => Some(entry),
            Self::Gap(_) => None,
        }
    }

    #[inline]
    fn into_entry(self) -> Option<E> {
        match self {
            Self::Filled(entry) => Some(entry),
            Self::Gap(_) => None,
        }
    }
}

impl<E: Keyed, const SPARE: usize> Default for Sorted<E, SPARE> {
    fn default() -> Self {
        Self {
            run: VecDeque::new(),
            gaps: 0,
            strays: BTreeMap::new(),
        }
    }
}

impl<E: Keyed, const SPARE: usize> Sorted<E, SPARE> {
    pub(crate) fn len(&self) -> usize {
        self.run.len() - self.gaps + self.strays.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.run.is_empty() && self.strays.is_empty()
    }

    #[inline]
    pub(crate) fn insert(&mut self, entry: E) {
        if self
            .run
            .back()
            .is_some_and(|last| last.key() >= entry.key())
        {
            return self.insert_early(entry);
        }
        self.push_last(entry);
    }

    /// Inserts an entry whose key is known to be the highest.
    #[inline(always)]
    pub(crate) fn push_last(&mut self, entry: E) {
        self.run.push_back(Slot::Filled(entry));
    }

    #[cold]
    fn insert_early(&mut self, entry: E) {
        if entry.key() < self.run[0].key() {
            self.run.push_front(Slot::Filled(entry));
        } else {
            self.strays.insert(entry.key(), entry);
        }
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<&E> {
        if self.starts_with_stray() {
            return self.strays.values().next();
        }
        self.run.front()?.entry()
    }

    #[inline(always)]
    pub(crate) fn pop_first(&mut self) -> Option<E> {
        self.pop_first_if(|_| true)
    }

    #[inline(always)]
    pub(crate) fn pop_first_if(&mut self, test: impl FnOnce(&E) -> bool) -> Option<E> {
        if self.starts_with_stray() {
            let first = self.strays.first_entry()?;
            return test(first.get()).then(|| first.remove());
        }
        if !test(self.run.front()?.entry()?) {
            return None;
        }
        self.pop_run()
    }

    #[inline(always)]
    fn pop_run(&mut self) -> Option<E> {
        let first = self.run.pop_front()?;
        self.tidy();
        first.into_entry()
    }

    /// Like [`pop_first`](Self::pop_first) for up to `max` entries, at a fraction of the cost. It
    /// may stop early. Returns how many it took.
    #[inline(always)]
    pub(crate) fn pop_many(&mut self, max: usize, mut sink: impl FnMut(E)) -> usize {
        if !self.strays.is_empty() {
            return 0;
        }
        let mut count = 0;
        while count < max
            && let Some(slot) = self.run.pop_front()
        {
            match slot {
                Slot::Filled(entry) => {
                    sink(entry);
                    count += 1;
                }
                Slot::Gap(_) => self.gaps -= 1,
            }
        }
        self.tidy();
        count
    }

    #[inline]
    fn starts_with_stray(&self) -> bool {
        !self.strays.is_empty() && {
            let stray = self.strays.keys().next().copied();
            self.run.front().is_none_or(|slot| stray < Some(slot.key()))
        }
    }

    pub(crate) fn get(&self, key: E::Key) -> Option<&E> {
        match self.position(key) {
            Some(index) => self.run[index].entry(),
            None => self.strays.get(&key),
        }
    }

    /// The caller must leave the key as it is.
    pub(crate) fn get_mut(&mut self, key: E::Key) -> Option<&mut E> {
        match self.position(key).map(|index| &mut self.run[index]) {
            Some(Slot::Filled(entry)) => Some(entry),
            _ => self.strays.get_mut(&key),
        }
    }

    pub(crate) fn remove(&mut self, key: E::Key) -> Option<E> {
        self.remove_if(key, |_| true)
    }

    pub(crate) fn remove_if(&mut self, key: E::Key, test: impl FnOnce(&E) -> bool) -> Option<E> {
        if let Some(first) = self
            .run
            .front()
            .and_then(Slot::entry)
            .filter(|first| first.key() == key)
        {
            return test(first).then(|| self.pop_run())?;
        }
        let Some(index) = self.position(key) else {
            let Entry::Occupied(stray) = self.strays.entry(key) else {
                return None;
            };
            return test(stray.get()).then(|| stray.remove());
        };
        self.run[index].entry().filter(|entry| test(entry))?;
        let slot = std::mem::replace(&mut self.run[index], Slot::Gap(key));
        self.gaps += 1;
        self.tidy();
        slot.into_entry()
    }

    /// Where the run holds an entry with this key. The ends are tried first, being the likeliest.
    fn position(&self, key: E::Key) -> Option<usize> {
        let index = if key <= self.run.front()?.key() {
            0
        } else if key >= self.run.back()?.key() {
            self.run.len() - 1
        } else {
            self.search(key)
        };
        (self.run[index].entry()?.key() == key).then_some(index)
    }

    /// The first slot not below `key`, which lies between the run's ends. Keys are spread about
    /// evenly, so a few guesses do what takes twenty cache misses by halving alone.
    fn search(&self, key: E::Key) -> usize {
        const GUESSES: u32 = 8;
        let at = |index: usize| self.run[index].key();
        let (mut low, mut high) = (0, self.run.len() - 1);
        let mut steps = 0;
        while high - low > 1 {
            let (from, to) = (at(low).magnitude(), at(high).magnitude());
            let offset = if steps < GUESSES && from < to {
                ((key.magnitude() - from) as f64 / (to - from) as f64 * (high - low) as f64)
                    as usize
            } else {
                (high - low) / 2
            };
            let probe = (low + offset).clamp(low + 1, high - 1);
            match at(probe).cmp(&key) {
                Ordering::Less => low = probe,
                Ordering::Equal => return probe,
                Ordering::Greater => high = probe,
            }
            steps += 1;
        }
        high
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &E> {
        merge(
            self.run.iter().filter_map(Slot::entry),
            self.strays.values(),
        )
    }

    #[inline(always)]
    fn tidy(&mut self) {
        if self.gaps > 0 {
            self.close_gaps();
        }
        if self.run.capacity() > (8 * self.run.len()).max(SPARE / size_of::<Slot<E>>()) {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.run.shrink_to((2 * self.run.len()).next_power_of_two());
    }

    #[inline(never)]
    fn close_gaps(&mut self) {
        let is_gap = |slot: &mut Slot<E>| slot.entry().is_none();
        while self.run.pop_front_if(is_gap).is_some() || self.run.pop_back_if(is_gap).is_some() {
            self.gaps -= 1;
        }
        if self.gaps > self.run.len() / 2 {
            self.run.retain(|slot| slot.entry().is_some());
            self.gaps = 0;
        }
    }
}

/// Two sorted sequences as one.
pub(crate) fn merge<E: Keyed>(
    left: impl Iterator<Item = E>,
    right: impl Iterator<Item = E>,
) -> impl Iterator<Item = E> {
    let (mut left, mut right) = (left.peekable(), right.peekable());
    iter::from_fn(move || match right.peek() {
        Some(other) => left
            .next_if(|entry| entry.key() < other.key())
            .or_else(|| right.next()),
        None => left.next(),
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Sorted;

    #[test]
    fn behaves_like_a_sorted_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut sorted = Sorted::<(u64, ()), 64>::default();
            let mut model = BTreeSet::new();
            for step in 0..300 {
                let any = (random.u64(..=step), ());
                match random.u8(..11) {
                    0..3 | 8.. if model.insert((step, ())) => sorted.insert((step, ())),
                    3 if model.insert(any) => sorted.insert(any),
                    4 => assert_eq!(sorted.pop_first(), model.pop_first()),
                    5 => {
                        let mut popped = Vec::new();
                        let count = sorted.pop_many(2, |entry| popped.push(entry));
                        assert!(count == popped.len() && count <= 2);
                        assert!(popped.into_iter().all(|it| Some(it) == model.pop_first()));
                    }
                    _ => assert_eq!(sorted.remove(any), model.take(&any)),
                }
                assert!(sorted.iter().eq(&model));
                assert_eq!(sorted.len(), model.len());
                assert_eq!(sorted.is_empty(), model.is_empty());
                assert_eq!(sorted.first(), model.first());
                assert_eq!(sorted.get(any), model.get(&any));
                assert_eq!(
                    sorted.get_mut(any).map(|entry| *entry),
                    model.get(&any).copied()
                );
            }
        }
    }

    #[test]
    fn memory_follows_the_entries_that_remain() {
        let mut sorted = Sorted::<(u64, ()), 64>::default();
        (0..10_000).for_each(|key| sorted.insert((key, ())));
        (1..9_999).for_each(|key| assert!(sorted.remove((key, ())).is_some()));
        assert!(sorted.run.capacity() < 40);
    }
}
