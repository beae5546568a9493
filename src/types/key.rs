//! The names that a message can carry: its tenant, its group, and its dedup or coalescing key.

use std::fmt;
use std::hash::{BuildHasher, Hasher, RandomState};
use std::sync::LazyLock;

use hashbrown::hash_table::{Entry, HashTable};
use smol_str::SmolStr;

use crate::SendOptions;

/// A name that was hashed once, by its sender, so that no lookup under the lock hashes text. A
/// short one takes no allocation, and no clone does.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    hash: u32,
    text: SmolStr,
}

impl Key {
    #[inline]
    pub(crate) fn new(text: &str) -> Self {
        // Names often come from outside the program, so the hash has to resist flooding.
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        // The copy comes first, so that it is complete by the time the key is moved.
        let copy = SmolStr::new(text);
        let mut hasher = SEED.build_hasher();
        hasher.write(text.as_bytes());
        Self {
            hash: hasher.finish() as u32,
            text: copy,
        }
    }

    #[inline]
    pub(crate) fn hash(&self) -> u32 {
        self.hash
    }

    #[inline]
    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    #[inline]
    pub(crate) fn is_too_long(&self) -> bool {
        self.text.is_heap_allocated() && self.text.len() > SendOptions::MAX_KEY_LEN
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// The keys that have been seen in one batch.
#[derive(Default)]
pub(crate) struct KeySet<'a>(HashTable<&'a Key>);

impl<'a> KeySet<'a> {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self(HashTable::with_capacity(capacity))
    }

    /// Says whether the key is new.
    pub(crate) fn insert(&mut self, key: &'a Key) -> bool {
        let hash = |key: &&Key| widen(key.hash);
        let entry = self.0.entry(hash(&key), |other| *other == key, hash);
        let is_new = matches!(entry, Entry::Vacant(_));
        entry.or_insert(key);
        is_new
    }
}

/// Spreads a hash over the 64 bits that a table wants.
#[inline]
pub(crate) fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// All the names of one message. They never change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Names {
    pub(crate) tenant: Option<Key>,
    pub(crate) group: Option<Key>,
    pub(crate) key: Option<Key>,
    /// Whether `key` was sent as a coalescing key, and not as a dedup key.
    pub(crate) coalesces: bool,
}

impl Names {
    pub(crate) const NONE: Self = Self {
        tenant: None,
        group: None,
        key: None,
        coalesces: false,
    };

    #[inline(always)]
    pub(crate) fn is_too_long(&self) -> bool {
        let check = |name: &Option<Key>| name.as_ref().is_some_and(Key::is_too_long);
        check(&self.tenant) || check(&self.group) || check(&self.key)
    }
}
