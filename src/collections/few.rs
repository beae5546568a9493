//! A sorted map that often has only one entry.

use super::Ordered;

/// An [`Ordered`] that needs no allocation for its first entry. Many groups and tenants never have
/// a second.
pub(crate) struct Few<K, V = ()> {
    first: Option<(K, V)>,
    others: Ordered<K, V>,
}

impl<K, V> Default for Few<K, V> {
    fn default() -> Self {
        Self {
            first: None,
            others: Ordered::default(),
        }
    }
}

impl<K: Ord + Copy, V> Few<K, V> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.others.len()
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<&(K, V)> {
        self.first.as_ref()
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, key: K, value: V) {
        let later = match &self.first {
            Some((first, _)) if *first < key => Some((key, value)),
            _ => self.first.replace((key, value)),
        };
        if let Some((key, value)) = later {
            self.others.insert(key, value);
        }
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: K) {
        match &self.first {
            Some((first, _)) if *first == key => self.first = self.others.pop_first(),
            _ => drop(self.others.remove(key)),
        }
    }

    /// The entry after the first.
    #[inline]
    pub(crate) fn second(&self) -> Option<&(K, V)> {
        self.others.first()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.first.iter().chain(self.others.iter())
    }
}
