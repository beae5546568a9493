//! Queues that survive their process. The only place that knows of disks.
//!
//! | Module | Job |
//! |---|---|
//! | [`store`] | from the queue's changes to records |
//! | [`recovery`] | from records to a queue |
//! | [`record`], [`payload`] | the bytes |
//! | [`disk`] | the folder, the embedded store in it, and the checks for damage |

mod disk;
mod error;
mod payload;
mod record;
mod recovery;
mod store;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::error::{OpenError, OpenErrorKind, Undecodable};
pub use self::payload::MAX_PAYLOAD_LEN;
use self::{disk::Disk, recovery::Recovery};
use crate::{PriorityQueue, QueueBuilder};

impl<T: Serialize + DeserializeOwned + Send + 'static> QueueBuilder<T> {
    /// Makes a queue that keeps its messages in `folder`, starting with those that are there.
    /// A missing or empty folder becomes a new queue. Settings are not stored.
    ///
    /// A send returns `Ok` once its message is synced to disk. Delivery is at least once: a crash
    /// may repeat a message, and counts as one failure for each that was in flight. Time spent
    /// down counts against delays and TTLs. The whole backlog also lives in memory, and this call
    /// blocks while it reads it.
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
    /// [`restore`](Self::restore) does not go with a durable queue.
    pub fn open(self, folder: impl AsRef<Path>) -> Result<PriorityQueue<T>, OpenError> {
        let (queue, _) = self.open_with(folder.as_ref(), false)?;
        Ok(queue)
    }

    /// Like [`open`](Self::open), but leaves out the messages that do not decode as `T`, and
    /// returns them beside the queue.
    ///
    /// They stay on disk as they are, and are back at the first open with a type that decodes
    /// them. Until then they hold neither their dedup keys nor their groups.
    ///
    /// # Errors
    ///
    /// As for `open`, except [`OpenErrorKind::Undecodable`].
    pub fn open_skipping_undecodable(
        self,
        folder: impl AsRef<Path>,
    ) -> Result<(PriorityQueue<T>, Vec<Undecodable>), OpenError> {
        self.open_with(folder.as_ref(), true)
    }

    fn open_with(
        mut self,
        folder: &Path,
        skip_undecodable: bool,
    ) -> Result<(PriorityQueue<T>, Vec<Undecodable>), OpenError> {
        let open = || {
            self.check_durable()?;
            let mut recovery = Recovery::new();
            let disk = Disk::open(folder, |key, value| recovery.read(key, value))?;
            let undecodable = recovery.take_undecodable();
            if !(skip_undecodable || undecodable.is_empty()) {
                return Err(OpenErrorKind::Undecodable(undecodable));
            }
            Ok((recovery.into_queue(self, disk)?, undecodable))
        };
        open().map_err(|kind| OpenError {
            folder: folder.to_owned(),
            kind,
        })
    }
}
