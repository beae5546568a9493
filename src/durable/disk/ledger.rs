//! What the store should hold: the size and hash of each live record.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::durable::record::Key;

/// Roughly what the store adds to each record, for its key and its own bookkeeping.
const OVERHEAD: u64 = 32;
/// Less garbage than this is not worth a sweep.
const MIN_GARBAGE: u64 = 32 << 20;

#[derive(Default)]
pub(super) struct Ledger {
    records: BTreeMap<Key, Entry>,
    digest: u32,
    live_bytes: u64,
    garbage_bytes: u64,
}

struct Entry {
    len: u32,
    hash: u32,
}

impl Entry {
    fn bytes(&self) -> u64 {
        u64::from(self.len) + OVERHEAD
    }
}

impl Ledger {
    pub(super) fn insert(&mut self, key: Key, value: &[u8]) {
        let entry = Entry {
            len: value.len() as u32,
            hash: xxh3_64_with_seed(value, key.id) as u32,
        };
        self.digest = self.digest.wrapping_add(entry.hash);
        self.live_bytes += entry.bytes();
        if let Some(replaced) = self.records.insert(key, entry) {
            self.retire(&replaced);
        }
    }

    /// Returns whether there was such a record.
    pub(super) fn remove(&mut self, key: Key) -> bool {
        let removed = self.records.remove(&key);
        removed.map(|entry| self.retire(&entry)).is_some()
    }

    fn retire(&mut self, entry: &Entry) {
        self.digest = self.digest.wrapping_sub(entry.hash);
        self.live_bytes -= entry.bytes();
        self.garbage_bytes += entry.bytes();
    }

    /// The sum of the hashes. It changes if a record is lost, altered or comes back.
    pub(super) fn digest(&self) -> u32 {
        self.digest
    }

    /// Counts what an earlier run left unswept in a store that takes `bytes` on disk.
    pub(super) fn inherit_garbage(&mut self, bytes: u64) {
        self.garbage_bytes = bytes.saturating_sub(self.live_bytes);
    }

    /// Whether to sweep now. A sweep rewrites all that is live, so it waits for as much garbage.
    pub(super) fn take_sweep(&mut self) -> bool {
        let is_due = self.garbage_bytes > self.live_bytes.max(MIN_GARBAGE);
        if is_due {
            self.garbage_bytes = 0;
        }
        is_due
    }
}
