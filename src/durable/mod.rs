//! Queues that survive their process. The only place that knows of disks.
//!
//! | Module | Job |
//! |---|---|
//! | [`store`] | the one trait that the rest of the crate sees |
//! | [`committer`], [`jobs`], [`pace`], [`worker`] | shared syncs, who waits for them, and the queue's thread |
//! | [`log`] | the records, their files and their index |
//! | [`payload`] | a payload's bytes |
//! | [`open`], [`folder`], [`contents`] | from a folder to a queue |
//! | [`restore`] | from leftovers to a new folder |
//! | [`format1`] | reading the folders of version 0.1 |
//! | [`disk`] | every call to the file system |

mod committer;
mod contents;
mod disk;
mod error;
mod folder;
mod format1;
mod jobs;
mod log;
mod open;
mod pace;
mod payload;
mod restore;
mod salvaged;
mod store;
#[cfg(test)]
mod tests;
mod worker;

use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::disk::{Disk, RealDisk};
pub use self::error::{OpenError, OpenErrorKind, Undecodable};
use self::log::Replay;
use self::open::Tolerate;
pub use self::payload::MAX_PAYLOAD_LEN;
pub use self::salvaged::Salvaged;
use self::store::LogStore;
use crate::config::Unrestored;
use crate::types::time::Now;
use crate::{Leftovers, PriorityQueue, QueueBuilder};

impl<T: Serialize + DeserializeOwned + Send + 'static> QueueBuilder<T> {
    /// Makes a queue that keeps its messages in `folder`, starting with those that are there.
    /// A missing or empty folder becomes a new queue. Settings are not stored.
    ///
    /// A send returns `Ok` once its message is synced to disk. Delivery is at least once: a crash
    /// may repeat a message, and counts as one failure for each that was in flight. Time spent
    /// down counts against delays and TTLs. This call blocks while it reads and checks the whole
    /// backlog, and converts a folder that version 0.1 wrote.
    ///
    /// The folder is released by [`shutdown`](PriorityQueue::shutdown), or when the last handle,
    /// consumer and delivery are dropped. Such a drop blocks for a sync, so async code should end
    /// with [`shutdown_async`](PriorityQueue::shutdown_async).
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let queue = PriorityQueue::builder().open(&folder)?;
    /// queue.send("login code".to_owned(), Priority::HIGHEST)?;
    /// drop(queue);
    ///
    /// let queue = PriorityQueue::<String>::builder().open(&folder)?;
    /// assert_eq!(queue.consumer().recv()?.ack()?, "login code");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// See [`OpenErrorKind`]. A last write that a crash tore is no error: it is discarded.
    /// The error [gives back](OpenError::take_leftovers) what was to be [restored](Self::restore).
    pub fn open(self, folder: impl AsRef<Path>) -> Result<PriorityQueue<T>, OpenError> {
        let (queue, _) = self.open_folder(folder.as_ref(), Tolerate::Nothing)?;
        Ok(queue)
    }

    /// Like [`open`](Self::open), but leaves out the messages that do not decode as `T`, and
    /// returns them beside the queue.
    ///
    /// They stay on disk as they are, and are back at the first open with a type that decodes
    /// them. Until then they hold neither their dedup keys nor their groups.
    /// [`discard_dead_letter`](PriorityQueue::discard_dead_letter) removes one for good.
    ///
    /// # Errors
    ///
    /// As for `open`, except [`OpenErrorKind::Undecodable`].
    pub fn open_skipping_undecodable(
        self,
        folder: impl AsRef<Path>,
    ) -> Result<(PriorityQueue<T>, Vec<Undecodable>), OpenError> {
        let (queue, report) = self.open_folder(folder.as_ref(), Tolerate::Undecodable)?;
        Ok((queue, report.undecodable))
    }

    /// Like [`open`](Self::open), but gets past damage, and reports what was lost.
    ///
    /// Each record has its own checksum, so only those that were hit are lost. The damaged files
    /// are kept as they were found, in a new folder inside this one, and `open` works afterwards.
    /// Messages that do not decode are left out, and are in the report too.
    ///
    /// ```
    /// use overtake::{OpenErrorKind, PriorityQueue};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let queue: PriorityQueue<String> = match PriorityQueue::builder().open(&folder) {
    ///     Err(error) if matches!(error.kind(), OpenErrorKind::Damaged(_)) => {
    ///         let (queue, report) = PriorityQueue::builder().salvage(&folder)?;
    ///         eprintln!("{report}");
    ///         queue
    ///     }
    ///     opened => opened?,
    /// };
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `open`, except [`OpenErrorKind::Damaged`] and [`OpenErrorKind::Undecodable`].
    pub fn salvage(
        self,
        folder: impl AsRef<Path>,
    ) -> Result<(PriorityQueue<T>, Salvaged), OpenError> {
        self.open_folder(folder.as_ref(), Tolerate::Damage)
    }

    fn open_folder(
        mut self,
        folder: &Path,
        tolerate: Tolerate,
    ) -> Result<(PriorityQueue<T>, Salvaged), OpenError> {
        let leftovers = self.take_leftovers();
        let disk = || Ok(Arc::new(RealDisk::new(folder)?) as _);
        let opened = self.open_disk(disk, tolerate, leftovers.as_ref());
        opened.map_err(|kind| OpenError::new(folder, kind, Unrestored::new(leftovers)))
    }

    /// `disk` is called only once the settings are known to be good.
    fn open_disk(
        mut self,
        disk: impl FnOnce() -> io::Result<Arc<dyn Disk>>,
        tolerate: Tolerate,
        leftovers: Option<&Leftovers<T>>,
    ) -> Result<(PriorityQueue<T>, Salvaged), OpenErrorKind> {
        self.check(leftovers)?;
        let disk_limit = self.settings().disk_limit;
        log::check_limit(disk_limit)?;

        let disk = disk()?;
        let mut opened = open::open(&disk, self.settings(), tolerate)?;
        if let Some(leftovers) = leftovers
            && restore::is_due(&*disk, &opened.replay, leftovers)?
        {
            drop(opened.replay);
            let clock = self.resume_clock(leftovers.notes.as_ref().map(|notes| notes.as_of));
            restore::write(&*disk, disk_limit, leftovers, &Now::new(&*clock))?;
            opened.replay = Replay::read(disk)?;
            (opened.contents, _) = contents::read(&opened.replay, self.settings().memory_limit)?;
        }
        let clock = self.resume_clock(opened.replay.moment());
        let store = LogStore::new(opened.replay.into_log(disk_limit, clock)?)?;
        let queue = self.build_durable(Box::new(store), opened.contents);
        Ok((queue, opened.report))
    }
}
