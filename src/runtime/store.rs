//! The one seam between a queue and its disk.
//!
//! A send is [encoded](Store::encode), [put](Store::put) and awaited, and only then enters the
//! lanes. All else that happens to a message is [recorded](Store::record) under the queue's lock,
//! and reaches the disk soon after, or at once if a caller [writes](Store::write) it.

use std::task::{Poll, Waker};

use crate::types::key::Names;
use crate::types::record::{Change, Progress};
use crate::{MessageId, StorageError};

/// Where a durable queue keeps its messages.
///
/// The methods that say "under the lock" are called with the queue's lock held. They do no I/O,
/// wait for none, and run none of the user's code, wakers included.
pub(crate) trait Store<T>: Send + Sync {
    /// Appends an encoded payload to `bytes`, or refuses one that could not be read back as it is.
    fn encode(&self, payload: &T, bytes: &mut Vec<u8>) -> Result<(), StorageError>;

    /// Reads and decodes the payload of a stored message.
    fn load(&self, id: MessageId) -> Result<T, StorageError>;

    /// Under the lock: begins to store all of `messages` or none. `payloads` holds theirs, end to
    /// end. The job succeeds once they would survive a power cut. If it fails for want of room or of
    /// a file descriptor, they are not stored and the store carries on.
    fn put(&self, messages: Vec<NewMessage>, payloads: Vec<u8>) -> Job;

    /// Under the lock: takes all of `changes`, to be stored together and after all earlier ones.
    /// This needs no free room. A change for a message whose [`put`](Self::put) is under way follows
    /// that put, and one for an unknown message is ignored.
    fn record(&self, changes: &mut Vec<Change>);

    /// Makes all that was recorded survive a kill, with one small write that waits for no sync.
    fn write(&self) -> Result<(), StorageError>;

    /// Begins a job that succeeds once all that was put or recorded would survive a power cut.
    fn flush(&self) -> Job;

    /// Begins a last flush, after which the folder is free. Later puts fail, later changes are
    /// ignored, and a later release ends as the first did.
    fn release(&self) -> Job;

    /// For a task: the job's result, or else `waker` is woken when there is one. It does no I/O.
    fn poll(&self, job: &Job, waker: &Waker) -> Poll<Result<(), StorageError>>;

    /// For a thread: blocks until the job is done, and may do the work itself.
    fn wait(&self, job: &Job) -> Result<(), StorageError>;

    /// Ends all interest in a job, done or not. The job itself goes on.
    fn forget(&self, job: Job);

    /// Why it has failed for good, unless it was released. `stop` may not have been called yet.
    fn failure(&self) -> Option<StorageError>;

    /// Has `stop` called, once and with no lock held, if the store fails for good: when a write or
    /// a sync fails or a stored payload is damaged, so that what it holds is no longer known.
    fn on_failure(&self, stop: Box<dyn FnOnce(StorageError) + Send>);
}

/// Work that a [`Store`] has begun. It must be given to [`Store::forget`] in the end.
#[cfg_attr(not(feature = "durable"), allow(dead_code))]
pub(crate) struct Job(pub(crate) u64);

/// A message for [`Store::put`].
#[cfg_attr(not(feature = "durable"), allow(dead_code))]
pub(crate) struct NewMessage {
    pub(crate) id: MessageId,
    pub(crate) names: Names,
    pub(crate) progress: Progress,
    /// How many bytes of the payloads are its own.
    pub(crate) size: u32,
}
