//! Which messages have ended: one bit each, allocated before memory is first read.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The payload: a message's number within its queue's traffic.
pub type Serial = u64;

pub struct Ledger {
    ended: Vec<AtomicU64>,
    messages: u64,
}

impl Ledger {
    pub fn new(messages: u64) -> Self {
        let ended = (0..messages.div_ceil(64)).map(|_| 0.into()).collect();
        Self { ended, messages }
    }

    /// Records an ack, a death, a withdrawal or a replacement.
    #[track_caller]
    pub fn end(&self, serial: Serial) {
        let (word, bit) = self.place(serial);
        let before = word.fetch_or(bit, Relaxed);
        assert!(before & bit == 0, "message {serial} ended twice");
    }

    #[track_caller]
    pub fn end_all(&self, serials: impl IntoIterator<Item = Serial>) {
        for serial in serials {
            self.end(serial);
        }
    }

    pub fn first_open(&self) -> Option<Serial> {
        (0..self.messages).find(|&serial| {
            let (word, bit) = self.place(serial);
            word.load(Relaxed) & bit == 0
        })
    }

    fn place(&self, serial: Serial) -> (&AtomicU64, u64) {
        (&self.ended[(serial / 64) as usize], 1 << (serial % 64))
    }
}
