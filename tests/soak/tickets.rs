//! The tickets of tracked sends. Only its ticket tells that a message was replaced.

use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use overtake::{Outcome, SendOptions, Ticket};

use crate::ledger::{Ledger, Serial};

#[derive(Default)]
pub struct Tickets {
    open: Mutex<Vec<(Serial, Ticket)>>,
    replaced: AtomicU64,
}

impl Tickets {
    pub fn track(&self, serial: Serial, options: SendOptions) -> SendOptions {
        let (options, ticket) = options.tracked();
        self.open.lock().unwrap().push((serial, ticket));
        options
    }

    /// Call this when the queue is idle or shut down, since it waits for every outcome.
    pub fn collect(&self, ledger: &Ledger) {
        let open = mem::take(&mut *self.open.lock().unwrap());
        for (serial, ticket) in open {
            if ticket.wait() == Outcome::Replaced {
                self.replaced.fetch_add(1, Relaxed);
                ledger.end(serial);
            }
        }
    }

    pub fn replaced(&self) -> u64 {
        self.replaced.load(Relaxed)
    }
}
