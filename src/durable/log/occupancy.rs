//! Which stretches of the log hold a live record, so that compaction can skip the others unread.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

const STRETCH_LEN: u64 = 64 << 10;

#[derive(Default)]
pub(super) struct Occupancy(BTreeMap<u64, Stretch>);

struct Stretch {
    /// How many live records start in it.
    live: u32,
    /// The position of a record that no live one in this stretch precedes.
    first: u64,
}

impl Occupancy {
    pub(super) fn add(&mut self, position: u64) {
        let stretch = self.0.entry(position / STRETCH_LEN).or_insert(Stretch {
            live: 0,
            first: position,
        });
        stretch.live += 1;
        stretch.first = stretch.first.min(position);
    }

    pub(super) fn remove(&mut self, position: u64) {
        if let Entry::Occupied(mut stretch) = self.0.entry(position / STRETCH_LEN) {
            stretch.get_mut().live -= 1;
            if stretch.get().live == 0 {
                stretch.remove();
            }
        }
    }

    /// The position of a record that no live one precedes, if any is live.
    pub(super) fn first(&self) -> Option<u64> {
        self.0.values().next().map(|stretch| stretch.first)
    }
}
