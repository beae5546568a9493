//! Values at stable addresses.
//!
//! They lie in pages of 64. New values go to the lowest page with room, so that after a burst the
//! pages empty out and are freed.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

const PAGE_LEN: usize = 64;

/// The address of a value in a [`Slab`], where `Of` says which slab. It is used again once the
/// value is removed.
pub(crate) struct Handle<Of>(NonZeroU32, PhantomData<fn() -> Of>);

impl<Of> Handle<Of> {
    #[cfg(test)]
    pub(crate) const FIRST: Self = Self(NonZeroU32::MIN, PhantomData);

    #[inline]
    fn at(index: usize) -> Self {
        let number = u32::try_from(index + 1).ok().and_then(NonZeroU32::new);
        Self(number.expect("memory ends first"), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

// A derive would ask all this of `Of`.
impl<Of> Copy for Handle<Of> {}

impl<Of> Clone for Handle<Of> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Of> Eq for Handle<Of> {}

impl<Of> PartialEq for Handle<Of> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<Of> Ord for Handle<Of> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<Of> PartialOrd for Handle<Of> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(crate) struct Slab<V, Of = V> {
    pages: Vec<Page<V>>,
    /// The page that is being filled.
    current: usize,
    /// A bit for each page that is full, and how many words at the start have no other.
    full: Vec<u64>,
    full_words: usize,
    /// The memory of the last page to be emptied, kept for the next.
    spare: Vec<Option<V>>,
    of: PhantomData<fn() -> Of>,
}

struct Page<V> {
    values: Vec<Option<V>>,
    /// A bit for each value that is there.
    used: u64,
}

impl<V> Page<V> {
    /// The first page grows with use, which keeps a small queue small.
    #[cold]
    fn lengthen(&mut self) {
        let len = self
            .values
            .capacity()
            .max(2 * self.values.len())
            .clamp(1, PAGE_LEN);
        self.values.resize_with(len, || None);
    }
}

/// A place that counts as used, and so must be filled.
#[must_use]
pub(crate) struct Vacancy<'a, V>(&'a mut Option<V>);

impl<'a, V> Vacancy<'a, V> {
    #[inline(always)]
    pub(crate) fn fill(self, value: V) -> &'a mut V {
        // Nothing is there to drop.
        std::mem::forget(self.0.replace(value));
        self.0.as_mut().expect("it was just filled")
    }
}

impl<V, Of> Default for Slab<V, Of> {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            current: 0,
            full: Vec::new(),
            full_words: 0,
            spare: Vec::new(),
            of: PhantomData,
        }
    }
}

impl<V, Of> Slab<V, Of> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn insert(&mut self, value: V) -> Handle<Of> {
        let (handle, vacancy) = self.vacancy();
        vacancy.fill(value);
        handle
    }

    /// An address for a value, which can then be built in its place. For a large one that is quicker
    /// than moving it there.
    #[inline(always)]
    pub(crate) fn vacancy(&mut self) -> (Handle<Of>, Vacancy<'_, V>) {
        let page = self.pages.get(self.current);
        if page.is_none_or(|page| page.used == u64::MAX) {
            self.turn_page();
        }
        let page = &mut self.pages[self.current];
        let offset = page.used.trailing_ones() as usize;
        page.used |= 1 << offset;
        if offset == page.values.len() {
            page.lengthen();
        }
        (
            Handle::at(self.current * PAGE_LEN + offset),
            Vacancy(&mut page.values[offset]),
        )
    }

    #[cold]
    fn turn_page(&mut self) {
        if self.current < self.pages.len() {
            self.full[self.current / 64] |= 1 << (self.current % 64);
        }
        let words = self.full[self.full_words..].iter();
        self.full_words += words.take_while(|word| **word == u64::MAX).count();
        if self.full_words == self.full.len() {
            self.full.push(0);
        }
        self.current = self.full_words * 64 + self.full[self.full_words].trailing_ones() as usize;
        if self.current == self.pages.len() {
            let values = Vec::new();
            self.pages.push(Page { values, used: 0 });
        }
        let values = &mut self.pages[self.current].values;
        if values.capacity() == 0 && self.current > 0 {
            *values = std::mem::take(&mut self.spare);
            values.reserve_exact(PAGE_LEN - values.len());
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn remove(&mut self, handle: Handle<Of>) {
        let (number, offset) = (handle.index() / PAGE_LEN, handle.index() % PAGE_LEN);
        let page = &mut self.pages[number];
        page.values[offset] = None;
        let was_full = page.used == u64::MAX;
        page.used &= !(1 << offset);
        if was_full || page.used == 0 && number > 0 {
            self.page_has_room(number);
        }
    }

    #[cold]
    fn page_has_room(&mut self, number: usize) {
        self.full[number / 64] &= !(1 << (number % 64));
        self.full_words = self.full_words.min(number / 64);
        if self.pages[number].used != 0 {
            return;
        }
        if number == self.current {
            // An empty page at the end would keep all the page headers before it.
            self.current = 0;
        }
        self.spare = std::mem::take(&mut self.pages[number].values);
        let in_use = self.pages.iter().rposition(|page| page.used != 0);
        self.pages
            .truncate(in_use.unwrap_or(0).max(self.current) + 1);
        if self.pages.capacity() > 64 + 4 * self.pages.len() {
            self.pages.shrink_to(2 * self.pages.len());
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, handle: Handle<Of>) -> Option<&V> {
        let page = self.pages.get(handle.index() / PAGE_LEN)?;
        page.values.get(handle.index() % PAGE_LEN)?.as_ref()
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, handle: Handle<Of>) -> Option<&mut V> {
        let page = self.pages.get_mut(handle.index() / PAGE_LEN)?;
        page.values.get_mut(handle.index() % PAGE_LEN)?.as_mut()
    }

    /// The values of one page, so that a long scan can be done in slices. `None` past the last.
    pub(crate) fn page(&self, number: usize) -> Option<impl Iterator<Item = (Handle<Of>, &V)>> {
        let values = (number * PAGE_LEN..).zip(&self.pages.get(number)?.values);
        Some(values.filter_map(|(index, value)| Some((Handle::at(index), value.as_ref()?))))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Handle<Of>, &V)> {
        (0..).map_while(|number| self.page(number)).flatten()
    }
}

impl<V, Of> Index<Handle<Of>> for Slab<V, Of> {
    type Output = V;

    #[inline(always)]
    fn index(&self, handle: Handle<Of>) -> &V {
        self.get(handle).expect("the handle is in use")
    }
}

impl<V, Of> IndexMut<Handle<Of>> for Slab<V, Of> {
    #[inline(always)]
    fn index_mut(&mut self, handle: Handle<Of>) -> &mut V {
        self.get_mut(handle).expect("the handle is in use")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_handles_and_empty_pages_are_freed() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut slab, mut held) = (Slab::<u32>::default(), Vec::new());
        for value in 0..100_000_u32 {
            let growing = (value / 25_000).is_multiple_of(2);
            if random.u8(..10) < if growing { 8 } else { 1 } {
                held.push((slab.insert(value), value));
            } else if !held.is_empty() {
                let (handle, value) = held.swap_remove(random.usize(..held.len()));
                assert_eq!(slab[handle], value);
                slab.remove(handle);
            }
        }
        assert_eq!(slab.iter().count(), held.len());
        for (handle, value) in held {
            assert_eq!(slab[handle], value);
            slab.remove(handle);
        }
        assert_eq!(slab.pages.len(), 1);
    }
}
