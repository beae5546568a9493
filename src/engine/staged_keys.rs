//! The coalescing keys of sends that wait for the disk.
//!
//! Such sends finish in any order, and yet the one that was admitted last must win.

use std::collections::BTreeMap;

use crate::MessageId;
use crate::types::key::{Key, Names};

/// For each key and staged message, the message that a later send has made of that key, if any.
#[derive(Default)]
pub(super) struct StagedKeys(BTreeMap<(Key, MessageId), Option<MessageId>>);

impl StagedKeys {
    /// Returns what to [`remove`](Self::remove) in the end, if the message coalesces.
    pub(super) fn insert(&mut self, names: &Names, id: MessageId) -> Option<(Key, MessageId)> {
        let entry = (names.key.clone().filter(|_| names.coalesces)?, id);
        self.0.insert(entry.clone(), None);
        Some(entry)
    }

    pub(super) fn remove(&mut self, entry: &(Key, MessageId)) {
        self.0.remove(entry);
    }

    /// The message that has overtaken this one.
    #[inline]
    pub(super) fn winner_over(&self, names: &Names, id: MessageId) -> Option<MessageId> {
        *self.0.get(&(self.key_of(names)?.clone(), id))?
    }

    /// The send with this `id` has entered as `winner`, ahead of all earlier ones with its key.
    #[inline]
    pub(super) fn overtake(&mut self, names: &Names, id: MessageId, winner: MessageId) {
        if let Some(key) = self.key_of(names) {
            let earlier = self
                .0
                .range_mut((key.clone(), MessageId(0))..(key.clone(), id));
            for (_, lost_to) in earlier.rev().take_while(|(_, lost_to)| lost_to.is_none()) {
                *lost_to = Some(winner);
            }
        }
    }

    #[inline]
    fn key_of<'a>(&self, names: &'a Names) -> Option<&'a Key> {
        names
            .key
            .as_ref()
            .filter(|_| !self.0.is_empty() && names.coalesces)
    }
}
