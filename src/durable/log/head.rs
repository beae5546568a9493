//! The small file that says which stretch of the log counts.
//!
//! It is rewritten after each sync of the log, but is seldom synced itself. So it may say less than
//! is true, and never says more. It lies within one sector, which a disk writes whole or not at all.

use std::io;
use std::time::Duration;

use super::entry;
use super::frame::{Frames, Header};
use crate::MessageId;
use crate::durable::disk::{Disk, File};
use crate::types::time::{Moment, Time};

pub(in crate::durable) const HEAD: &str = "overtake.head";
const FILE_LEN: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Head {
    /// The position of the first record that is still needed.
    pub(super) start: u64,
    /// All before this position was synced. A bad record there is damage, and not a torn write.
    pub(super) confirmed: u64,
    pub(super) next_id: MessageId,
    /// Whether the queue ended cleanly, so that nothing was written past `confirmed`.
    pub(super) clean: bool,
    pub(super) moment: Option<Moment>,
}

type StoredHead = (u64, u64, u64, bool, Option<(u64, Duration)>);

impl Head {
    /// Makes the file anew, and syncs it.
    pub(super) fn create(&self, disk: &dyn Disk) -> io::Result<()> {
        let file = disk.create(HEAD)?;
        self.write(&*file)?;
        file.sync()
    }

    /// Gives `None` if the file is damaged.
    pub(super) fn read(file: &dyn File) -> io::Result<Option<Self>> {
        if file.len()? < FILE_LEN as u64 {
            return Ok(None);
        }
        let mut bytes = [0; FILE_LEN];
        file.read(0, &mut bytes)?;
        Ok(Self::parse(&bytes))
    }

    pub(super) fn write(&self, file: &dyn File) -> io::Result<()> {
        let moment = self.moment.map(|moment| (moment.time.0, moment.wall));
        let next_id = self.next_id.0;
        let stored: StoredHead = (self.start, self.confirmed, next_id, self.clean, moment);
        let mut frames = Frames::at(0);
        frames.push(|bytes| {
            entry::write(&stored, bytes);
            bytes.resize(FILE_LEN, 0);
        });
        file.write(0, frames.bytes())
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let body = Header::parse(bytes, 0)?.body(bytes)?;
        let (start, confirmed, next_id, clean, moment): StoredHead =
            postcard::from_bytes(body).ok()?;
        (start <= confirmed).then_some(Self {
            start,
            confirmed,
            next_id: entry::load_id(next_id)?,
            clean,
            moment: moment.map(|(time, wall)| Moment {
                time: Time(time),
                wall,
            }),
        })
    }
}
