//! Turns the queue's changes into writes of records.

use std::io;

use super::record::{self, Part, Stage, Status, Write};
use crate::shared::journal::Store;
use crate::state::Change;
use crate::{Leftover, MessageId};

/// Where records are kept: on disk, or in a test's double.
pub(super) trait Records: Send + 'static {
    /// Applies all of the writes or none. They outlive the process; with `sync`, they and all
    /// earlier ones outlive a power cut.
    fn write(&mut self, writes: Vec<Write>, sync: bool) -> io::Result<()>;

    /// The highest id that was ever stored, or 0.
    fn last_id(&self) -> u64;
}

pub(super) struct RecordStore<R> {
    pub(super) records: R,
    /// The highest number that a stored death has.
    pub(super) last_death: u64,
}

impl<R: Records> Store for RecordStore<R> {
    fn commit(&mut self, changes: Vec<Change>, sync: bool) -> io::Result<()> {
        let mut writes = Vec::with_capacity(changes.len() + 1);
        for change in changes {
            match change {
                Change::Sent(message) => {
                    let id = message.id;
                    let (status, payload) = Status::of(message, Stage::Waiting);
                    writes.push(Write::new(id, Part::Sent, Some(status.encode(&payload))));
                }
                Change::Waiting(message) => writes.push(update(message, Stage::Waiting)),
                Change::InFlight { message, acked } => {
                    let stage = if acked { Stage::Acked } else { Stage::InFlight };
                    writes.push(update(message, stage));
                }
                Change::Dead(letter) => {
                    self.last_death += 1;
                    let stage = Stage::Dead(self.last_death, letter.reason);
                    writes.push(update(record::without_reason(letter), stage));
                }
                Change::Gone(id) => writes.extend(delete(id)),
            }
        }
        self.records.write(writes, sync)
    }
}

fn update(message: Leftover<()>, stage: Stage) -> Write {
    let id = message.id;
    let (status, ()) = Status::of(message, stage);
    Write::new(id, Part::Latest, Some(status.encode(&[])))
}

pub(super) fn delete(id: MessageId) -> [Write; 2] {
    [Part::Sent, Part::Latest].map(|part| Write::new(id, part, None))
}
