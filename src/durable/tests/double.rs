//! Records in memory, with the habits of a bad disk.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::durable::record::{Key, Write};
use crate::durable::recovery::Recovery;
use crate::durable::store::Records;
use crate::{Backoff, PriorityQueue, QueueBuilder};

#[derive(Clone, Default)]
pub(super) struct Double(Arc<(Mutex<Medium>, Condvar)>);

#[derive(Default)]
struct Medium {
    written: Image,
    synced: Image,
    writes: usize,
    syncs: usize,
    failing_write: Option<usize>,
    panics: bool,
    stalled: bool,
    /// Whether a write is waiting for the stall to end.
    stuck: bool,
}

#[derive(Clone, Default)]
struct Image {
    records: BTreeMap<Key, Vec<u8>>,
    last_id: u64,
}

impl Double {
    /// The write with this number, from 1, is applied but not synced, and reports a full disk.
    pub(super) fn failing_at(write: usize) -> Self {
        let double = Self::default();
        double.change(|medium| medium.failing_write = Some(write));
        double
    }

    pub(super) fn panicking() -> Self {
        let double = Self::default();
        double.change(|medium| medium.panics = true);
        double
    }

    pub(super) fn open(&self) -> PriorityQueue<u32> {
        self.open_with(PriorityQueue::builder().backoff(Backoff::none()))
    }

    pub(super) fn open_with(&self, builder: QueueBuilder<u32>) -> PriorityQueue<u32> {
        let mut recovery = Recovery::new();
        for (key, value) in self.change(|medium| medium.written.records.clone()) {
            recovery.read(key, &value).unwrap();
        }
        recovery.into_queue(builder, self.clone()).unwrap()
    }

    /// What a sound disk would hold if the process died now.
    pub(super) fn after_kill(&self) -> Self {
        Self::holding(self.change(|medium| medium.written.clone()))
    }

    pub(super) fn after_power_cut(&self) -> Self {
        Self::holding(self.change(|medium| medium.synced.clone()))
    }

    fn holding(image: Image) -> Self {
        let double = Self::default();
        double.change(|medium| (medium.written, medium.synced) = (image.clone(), image));
        double
    }

    pub(super) fn writes(&self) -> usize {
        self.change(|medium| medium.writes)
    }

    pub(super) fn syncs(&self) -> usize {
        self.change(|medium| medium.syncs)
    }

    /// Holds up every write until [`resume`](Self::resume).
    pub(super) fn stall(&self) {
        self.change(|medium| medium.stalled = true);
    }

    pub(super) fn resume(&self) {
        self.change(|medium| medium.stalled = false);
    }

    pub(super) fn wait_for_a_stuck_write(&self) {
        self.wait_until(|medium| medium.stuck);
    }

    pub(super) fn wait_for_records(&self, count: usize) {
        self.wait_until(|medium| medium.written.records.len() == count);
    }

    fn change<R>(&self, change: impl FnOnce(&mut Medium) -> R) -> R {
        let (medium, changed) = &*self.0;
        let result = change(&mut medium.lock());
        changed.notify_all();
        result
    }

    fn wait_until(&self, condition: impl Fn(&Medium) -> bool) {
        let (medium, changed) = &*self.0;
        changed.wait_while(&mut medium.lock(), |medium| !condition(medium));
    }
}

impl Records for Double {
    fn write(&mut self, writes: impl IntoIterator<Item = Write>, sync: bool) -> io::Result<()> {
        self.change(|medium| medium.stuck = medium.stalled);
        self.wait_until(|medium| !medium.stalled);
        self.change(|medium| {
            assert!(!medium.panics, "a bug in the store");
            medium.stuck = false;
            medium.writes += 1;
            writes
                .into_iter()
                .for_each(|write| medium.written.apply(write));
            if medium.failing_write == Some(medium.writes) {
                return Err(io::ErrorKind::StorageFull.into());
            }
            if sync {
                medium.syncs += 1;
                medium.synced = medium.written.clone();
            }
            Ok(())
        })
    }

    fn last_id(&self) -> u64 {
        self.change(|medium| medium.written.last_id)
    }
}

impl Image {
    fn apply(&mut self, write: Write) {
        match write {
            Write::Put(key, value) => {
                self.last_id = self.last_id.max(key.id);
                self.records.insert(key, value);
            }
            Write::Delete(id) => self.records.retain(|key, _| key.id != id.0),
        }
    }
}
