//! Group and dedup keys.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher, RandomState};
use std::sync::{Arc, LazyLock};

/// A key that was hashed once, by its sender, so that no lookup under the lock hashes text.
#[derive(Clone, Eq)]
pub(crate) struct Key {
    hash: u64,
    text: Arc<str>,
}

impl Key {
    pub(crate) fn new(text: &str) -> Self {
        // Keys often come from outside the program, so the hash has to resist flooding.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self {
            hash: HASHER.hash_one(text),
            text: text.into(),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Key {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.text, &other.text) || self.hash == other.hash && self.text == other.text
    }
}

impl Hash for Key {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.hash);
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

pub(crate) type KeyMap<V> = HashMap<Key, V, BuildHasherDefault<Prehashed>>;

/// Removes a key, and gives memory back once the map is mostly empty.
pub(crate) fn forget<V>(map: &mut KeyMap<V>, key: &Key) {
    map.remove(key);
    if map.capacity() > (8 * map.len()).max(4096) {
        map.shrink_to(2 * map.len());
    }
}

/// Passes on the hash that a [`Key`] carries.
#[derive(Default)]
pub(crate) struct Prehashed(u64);

impl Hasher for Prehashed {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    #[inline]
    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("a key writes only its hash");
    }
}
