//! Turns the queue's changes into writes of records.

use std::io;

use super::record::{self, Key, Part, Stage, Status, Write};
use crate::Leftover;
use crate::shared::journal::Store;
use crate::state::Change;

/// Where records are kept: on disk, or in a test's double.
pub(super) trait Records: Send + 'static {
    /// Applies all of the writes or none. They outlive the process; with `sync`, they and all
    /// earlier ones outlive a power cut.
    fn write(&mut self, writes: impl IntoIterator<Item = Write>, sync: bool) -> io::Result<()>;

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
        let last_death = &mut self.last_death;
        let writes = changes.into_iter().map(|change| match change {
            Change::Sent(message) => put(Part::Sent, message, Stage::Waiting, Vec::as_slice),
            Change::Waiting(message) => update(message, Stage::Waiting),
            Change::InFlight { message, acked } => {
                update(message, if acked { Stage::Acked } else { Stage::InFlight })
            }
            Change::Dead(letter) => {
                *last_death += 1;
                let stage = Stage::Dead(*last_death, letter.reason);
                update(record::without_reason(letter), stage)
            }
            Change::Gone(id) => Write::Delete(id),
        });
        self.records.write(writes, sync)
    }
}

fn update(message: Leftover<()>, stage: Stage) -> Write {
    put(Part::Latest, message, stage, |()| &[])
}

fn put<P>(part: Part, message: Leftover<P>, stage: Stage, bytes: fn(&P) -> &[u8]) -> Write {
    let key = Key::new(message.id, part);
    let (status, payload) = Status::of(message, stage);
    Write::Put(key, status.encode(bytes(&payload)))
}
