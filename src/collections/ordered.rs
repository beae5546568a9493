//! A sorted map for keys that mostly arrive and leave in order, as ids and deadlines do.
//!
//! Entries lie in sorted chunks of a few kilobytes. The first and the last chunk are at hand, so
//! pushing at the back and popping at the front cost what they do in a ring buffer. The chunks in
//! between are found through a B-tree, which makes all else logarithmic.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

type Chunk<K, V> = VecDeque<(K, V)>;

/// Longer chunks take fewer allocations, and shorter ones less time to change in the middle.
pub(crate) struct Ordered<K, V = (), const CHUNK_BYTES: usize = 4096> {
    /// Empty only if the whole map is.
    head: Chunk<K, V>,
    rest: Option<Box<Rest<K, V>>>,
}

/// All chunks after the first. None of them is empty.
struct Rest<K, V> {
    /// Each under its first key.
    middle: BTreeMap<K, Chunk<K, V>>,
    middle_len: usize,
    tail: Chunk<K, V>,
    /// The last head to be used up, kept to be the next tail.
    spare: Chunk<K, V>,
}

impl<K, V, const CHUNK_BYTES: usize> Default for Ordered<K, V, CHUNK_BYTES> {
    fn default() -> Self {
        Self {
            head: Chunk::new(),
            rest: None,
        }
    }
}

impl<K: Ord + Copy, V, const CHUNK_BYTES: usize> Ordered<K, V, CHUNK_BYTES> {
    const CHUNK_LEN: usize = match CHUNK_BYTES / size_of::<(K, V)>() {
        ..32 => 32,
        fitting => 1 << fitting.ilog2(),
    };

    #[inline]
    pub(crate) fn len(&self) -> usize {
        let rest = self.rest.as_ref();
        self.head.len() + rest.map_or(0, |rest| rest.middle_len + rest.tail.len())
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.head.is_empty()
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<&(K, V)> {
        self.head.front()
    }

    #[inline]
    pub(crate) fn first_key(&self) -> Option<K> {
        self.first().map(|(key, _)| *key)
    }

    #[inline]
    pub(crate) fn last(&self) -> Option<&(K, V)> {
        let rest = self.rest.as_ref();
        rest.map_or(&self.head, |rest| &rest.tail).back()
    }

    #[inline(always)]
    pub(crate) fn last_mut(&mut self) -> Option<(K, &mut V)> {
        let (key, value) = self.tail().back_mut()?;
        Some((*key, value))
    }

    /// Adds an entry whose key is known to be above all others.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn push(&mut self, key: K, value: V) {
        self.open_tail().push_back((key, value));
    }

    /// The last chunk, with room for one more.
    #[inline(always)]
    fn open_tail(&mut self) -> &mut Chunk<K, V> {
        if self.tail().len() >= Self::CHUNK_LEN {
            self.start_tail();
        }
        self.tail()
    }

    #[inline(always)]
    fn tail(&mut self) -> &mut Chunk<K, V> {
        match &mut self.rest {
            Some(rest) => &mut rest.tail,
            None => &mut self.head,
        }
    }

    #[cold]
    fn start_tail(&mut self) {
        let spare = self.rest.as_mut().map(|rest| mem::take(&mut rest.spare));
        let mut chunk = spare.unwrap_or_default();
        chunk.reserve_exact(Self::CHUNK_LEN);
        self.append(chunk);
    }

    fn append(&mut self, tail: Chunk<K, V>) {
        match &mut self.rest {
            Some(rest) => {
                let full = mem::replace(&mut rest.tail, tail);
                rest.insert_middle(full);
            }
            None => {
                self.rest = Some(Box::new(Rest {
                    middle: BTreeMap::new(),
                    middle_len: 0,
                    tail,
                    spare: Chunk::new(),
                }));
            }
        }
    }

    /// Adds an entry whose key is not there yet.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn insert(&mut self, key: K, value: V) {
        if self.last().is_none_or(|(last, _)| *last < key) {
            self.push(key, value);
        } else {
            self.insert_before_last(key, value);
        }
    }

    fn insert_before_last(&mut self, key: K, value: V) {
        let (chunk, which) = self.chunk_for(key);
        let upper = (chunk.len() >= Self::CHUNK_LEN).then(|| {
            let mut upper = Chunk::with_capacity(Self::CHUNK_LEN);
            upper.extend(chunk.drain(Self::CHUNK_LEN / 2..));
            upper
        });
        let Some(upper) = upper else {
            chunk.insert(position(chunk, key), (key, value));
            if let (Which::Middle(_), Some(rest)) = (which, &mut self.rest) {
                rest.middle_len += 1;
            }
            return;
        };
        match (which, &mut self.rest) {
            (Which::Tail, _) | (_, None) => self.append(upper),
            (Which::Head, Some(rest)) => rest.insert_middle(upper),
            (Which::Middle(_), Some(rest)) => {
                rest.middle_len -= upper.len();
                rest.insert_middle(upper);
            }
        }
        self.insert_before_last(key, value);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn pop_first(&mut self) -> Option<(K, V)> {
        let first = self.head.pop_front();
        self.refill_head();
        first
    }

    /// Gives `take` the first `max` entries whose keys are at most `limit`, or those of them that
    /// lie in the first chunk. Returns how many those were.
    #[inline]
    pub(crate) fn pop_run(
        &mut self,
        max: usize,
        limit: K,
        take: impl FnOnce(std::collections::vec_deque::Drain<'_, (K, V)>),
    ) -> usize {
        let count = match self.head.back() {
            Some((last, _)) if *last > limit => self.head.partition_point(|(key, _)| *key <= limit),
            _ => self.head.len(),
        };
        take(self.head.drain(..count.min(max)));
        self.refill_head();
        count.min(max)
    }

    #[inline(always)]
    fn refill_head(&mut self) {
        if self.head.is_empty() && self.rest.is_some() {
            self.advance_head();
        }
    }

    #[cold]
    fn advance_head(&mut self) {
        let Some(rest) = &mut self.rest else { return };
        if let Some((_, next)) = rest.middle.pop_first() {
            rest.middle_len -= next.len();
            rest.spare = mem::replace(&mut self.head, next);
        } else {
            self.head = mem::take(&mut rest.tail);
            self.rest = None;
        }
    }

    pub(crate) fn get(&self, key: K) -> Option<&V> {
        let chunk = self.chunks_from(key).next()?;
        let (found, value) = chunk.get(position(chunk, key))?;
        (*found == key).then_some(value)
    }

    /// The last entry whose key is at most `key`.
    #[inline]
    pub(crate) fn last_up_to(&mut self, key: K) -> Option<(K, &mut V)> {
        let (chunk, _) = self.chunk_for(key);
        let index = chunk.partition_point(|(other, _)| *other <= key);
        let (found, value) = chunk.get_mut(index.checked_sub(1)?)?;
        Some((*found, value))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        match self.first_key()?.cmp(&key) {
            std::cmp::Ordering::Equal => self.pop_first().map(|(_, value)| value),
            std::cmp::Ordering::Less => self.remove_after_first(key),
            std::cmp::Ordering::Greater => None,
        }
    }

    fn remove_after_first(&mut self, key: K) -> Option<V> {
        let (chunk, which) = self.chunk_for(key);
        let index = position(chunk, key);
        chunk.get(index).filter(|(found, _)| *found == key)?;
        let (_, value) = chunk.remove(index)?;
        let emptied = chunk.is_empty();
        // A few old entries must not keep the memory of a burst.
        if !matches!(which, Which::Head) && chunk.len() < chunk.capacity() / 8 {
            chunk.shrink_to_fit();
        }
        match (which, &mut self.rest) {
            (Which::Middle(under), Some(rest)) => {
                rest.middle_len -= 1;
                if index == 0
                    && let Some(chunk) = rest.middle.remove(&under)
                    && !emptied
                {
                    rest.middle.insert(chunk[0].0, chunk);
                }
            }
            (Which::Tail, Some(rest)) if emptied => match rest.middle.pop_last() {
                Some((_, last)) => {
                    rest.middle_len -= last.len();
                    rest.tail = last;
                }
                None => self.rest = None,
            },
            _ => {}
        }
        Some(value)
    }

    /// The chunk that holds `key`, or would.
    #[inline]
    fn chunk_for(&mut self, key: K) -> (&mut Chunk<K, V>, Which<K>) {
        let Some(rest) = &mut self.rest else {
            return (&mut self.head, Which::Head);
        };
        if key >= rest.tail[0].0 {
            return (&mut rest.tail, Which::Tail);
        }
        match rest.middle.range_mut(..=key).next_back() {
            Some((under, chunk)) => (chunk, Which::Middle(*under)),
            None => (&mut self.head, Which::Head),
        }
    }

    /// The chunk that holds `key`, or would, and all after it.
    fn chunks_from(&self, key: K) -> impl Iterator<Item = &Chunk<K, V>> {
        let rest = self.rest.as_deref();
        let first = match rest {
            Some(rest) if key >= rest.tail[0].0 => None,
            _ => {
                let middle = rest.and_then(|rest| rest.middle.range(..=key).next_back());
                Some(middle.map_or(&self.head, |(_, chunk)| chunk))
            }
        };
        let later = rest.into_iter().flat_map(move |rest| {
            let after = (std::ops::Bound::Excluded(key), std::ops::Bound::Unbounded);
            let middle = rest.middle.range(after).map(|(_, chunk)| chunk);
            middle.chain([&rest.tail])
        });
        first.into_iter().chain(later)
    }

    /// The entries from `key` on.
    pub(crate) fn iter_from(&self, key: K) -> impl Iterator<Item = &(K, V)> {
        let chunks = self.chunks_from(key);
        chunks.flat_map(move |chunk| chunk.range(position(chunk, key)..))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        let rest = self.rest.iter();
        let later = rest.flat_map(|rest| rest.middle.values().chain([&rest.tail]));
        self.head.iter().chain(later.flatten())
    }
}

impl<K, V, const CHUNK_BYTES: usize> IntoIterator for Ordered<K, V, CHUNK_BYTES> {
    type Item = (K, V);
    type IntoIter = std::iter::Flatten<std::vec::IntoIter<Chunk<K, V>>>;

    fn into_iter(self) -> Self::IntoIter {
        let later = self.rest.into_iter();
        let later = later.flat_map(|rest| rest.middle.into_values().chain([rest.tail]));
        let chunks: Vec<_> = [self.head].into_iter().chain(later).collect();
        chunks.into_iter().flatten()
    }
}

#[derive(Clone, Copy)]
enum Which<K> {
    Head,
    Middle(K),
    Tail,
}

impl<K: Ord + Copy, V> Rest<K, V> {
    fn insert_middle(&mut self, chunk: Chunk<K, V>) {
        self.middle_len += chunk.len();
        self.middle.insert(chunk[0].0, chunk);
    }
}

/// Where `key` is in a chunk, or would go.
#[inline]
fn position<K: Ord, V>(chunk: &Chunk<K, V>, key: K) -> usize {
    chunk.partition_point(|(other, _)| *other < key)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Large, so that chunks are short and split often.
    type Value = [u64; 16];

    #[test]
    fn agrees_with_a_b_tree_as_it_grows_and_shrinks() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut ours, mut tree) = (Ordered::<u32, Value>::default(), BTreeMap::new());
        for step in 0..60_000_u32 {
            let key = random.u32(..2000);
            let growing = (step / 5000).is_multiple_of(2);
            match random.u8(..10) {
                ..6 if growing && !tree.contains_key(&key) => {
                    tree.insert(key, [key.into(); 16]);
                    ours.insert(key, [key.into(); 16]);
                }
                6 => assert_eq!(ours.pop_first(), tree.pop_first()),
                7 => {
                    let from = tree.range(key..).map(|(key, _)| key).take(40);
                    assert!(ours.iter_from(key).map(|(key, _)| key).take(40).eq(from));
                    assert_eq!(ours.get(key), tree.get(&key));
                }
                8 if !growing => {
                    let last = tree.pop_last();
                    assert_eq!(ours.last(), last.as_ref());
                    last.inspect(|(key, _)| assert!(ours.remove(*key).is_some()));
                }
                _ => assert_eq!(ours.remove(key), tree.remove(&key)),
            }
            assert_eq!((ours.len(), ours.is_empty()), (tree.len(), tree.is_empty()));
            if step % 500 == 0 {
                assert!(ours.iter().map(|(key, _)| key).eq(tree.keys()));
            }
        }
    }

    #[test]
    fn a_run_stops_at_its_limit() {
        let mut ours = Ordered::<u8>::default();
        (0..10).for_each(|key| ours.push(key, ()));
        assert_eq!(ours.pop_run(3, 4, |run| assert_eq!(run.len(), 3)), 3);
        assert_eq!(ours.pop_run(9, 4, |run| assert_eq!(run.len(), 2)), 2);
        assert_eq!(ours.first_key(), Some(5));
    }
}
