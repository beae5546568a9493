//! Takes a durable queue's changes from the state to its store.
//!
//! Whoever holds the store commits all the changes there are, so concurrent senders share a sync.
//! A thread that must wait for its changes commits them itself if the store is free. The writer
//! thread commits the rest: for tasks, for threads that found the store busy, and for acks, which
//! nobody waits for.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_utils::sync::{Parker, Unparker};
use parking_lot::{Mutex, MutexGuard};

use super::wait::{Caller, Deadline, Kind, Step};
use super::waiters::{List, Need, Ticket};
use super::{Core, Shared};
use crate::message::Message;
use crate::state::Change;
use crate::{SettleError, StorageError, sync};

/// The writer thread's round. Changes that nobody waits for are committed within two.
const LINGER: Duration = Duration::from_millis(2);

/// Where a durable queue keeps its messages. Dropping it releases the folder.
pub(crate) trait Store: Send {
    /// Applies all of the changes or none. Once it returns they survive a kill of the process,
    /// and with `sync`, they and all earlier ones survive a power cut.
    fn commit(&mut self, changes: Vec<Change>, sync: bool) -> io::Result<()>;
}

pub(crate) struct Journal<T> {
    /// `None` once released. Taken before the queue's lock, never under it.
    store: Mutex<Option<Box<dyn Store>>>,
    encode: fn(&T) -> io::Result<Vec<u8>>,
    bell: Unparker,
}

/// The writer thread, before it has started.
pub(crate) struct Writer(Parker);

impl<T> Journal<T> {
    pub(crate) fn new(
        store: Box<dyn Store>,
        encode: fn(&T) -> io::Result<Vec<u8>>,
    ) -> (Self, Writer) {
        let parker = Parker::new();
        let journal = Self {
            store: Mutex::new(Some(store)),
            encode,
            bell: parker.unparker().clone(),
        };
        (journal, Writer(parker))
    }

    pub(super) fn encode(&self, messages: &[Message<T>]) -> Result<Vec<Vec<u8>>, StorageError> {
        let encoded = messages
            .iter()
            .map(|message| (self.encode)(&message.payload));
        encoded
            .collect::<io::Result<_>>()
            .map_err(StorageError::new)
    }
}

impl<T> Drop for Journal<T> {
    fn drop(&mut self) {
        self.bell.unpark();
    }
}

impl Writer {
    pub(crate) fn start<T: Send + 'static>(self, queue: &Arc<Shared<T>>) -> io::Result<()> {
        let queue: Weak<Shared<T>> = Arc::downgrade(queue);
        let run = move || {
            while let Some(busy) = queue.upgrade().and_then(|queue| queue.write()) {
                if busy {
                    self.0.park_timeout(LINGER);
                } else {
                    self.0.park();
                }
            }
        };
        std::thread::Builder::new()
            .name("overtake-writer".into())
            .spawn(run)
            .map(drop)
    }
}

/// How far the store has come.
#[derive(Default)]
pub(super) struct Progress {
    /// The position up to which changes are committed, or being committed.
    taken: u64,
    stored: u64,
    /// The position at the writer thread's last round.
    seen: u64,
    /// A store that has failed once is not written to again: what it holds is no longer known.
    failure: Option<StorageError>,
    /// Whether the writer thread will look again without being rung.
    writer_busy: bool,
    /// A shutdown waits for the writer thread to release the store.
    releasing: bool,
    released: bool,
}

impl Progress {
    pub(super) fn failure(&self) -> Option<StorageError> {
        self.failure.clone()
    }
}

impl<T> Core<T> {
    /// Whether a settlement will reach the store.
    #[inline]
    pub(super) fn check_storage(&self) -> Result<(), SettleError> {
        match (self.storage.failure(), self.storage.released) {
            (Some(cause), _) => Err(SettleError::Storage(cause)),
            (None, false) => Ok(()),
            (None, true) => {
                let cause = io::Error::other("the queue was shut down and has released its folder");
                Err(SettleError::Storage(StorageError::new(cause)))
            }
        }
    }

    #[inline]
    pub(super) fn writer_is_needed(&mut self) -> bool {
        let storage = &mut self.storage;
        (storage.releasing || storage.taken < self.state.log_position())
            && (!std::mem::replace(&mut storage.writer_busy, true)
                || self.waiters.has(List::STORED))
    }
}

impl<T> Shared<T> {
    fn journal(&self) -> &Journal<T> {
        self.parts.journal.as_ref().expect("the queue is durable")
    }

    pub(super) fn ring_writer(&self) {
        self.journal().bell.unpark();
    }

    /// Waits until the changes up to `position` are committed.
    pub(super) fn poll_stored(
        &self,
        ticket: &mut Option<Ticket>,
        position: u64,
        caller: Caller<'_>,
    ) -> Step<Result<(), StorageError>> {
        if caller.kind == Kind::Thread
            && ticket.is_none()
            && let Some(store) = self.journal().store.try_lock()
        {
            self.commit(store, false);
        }
        self.attempt(ticket, caller, |core, _| match core.storage.failure() {
            _ if core.storage.stored >= position => Ok(Ok(())),
            Some(cause) => Ok(Err(cause)),
            None => Deadline::Never.wait_or(Need::Stored(position), Ok(())),
        })
    }

    /// Has the writer thread sync and release the store, and waits for that.
    pub(super) fn poll_released(
        &self,
        ticket: &mut Option<Ticket>,
        caller: Caller<'_>,
    ) -> Step<()> {
        self.attempt(ticket, caller, |core, _| {
            core.storage.releasing = !core.storage.released;
            if core.storage.released {
                return Ok(());
            }
            Deadline::Never.wait_or(Need::Stored(u64::MAX), ())
        })
    }

    /// Syncs and releases the store, if there is one.
    pub(super) fn release_store(&self) {
        if let Some(journal) = &self.parts.journal {
            self.commit(journal.store.lock(), true);
        }
    }

    /// One round of the writer thread. Says whether there was work, or `None` to end the thread.
    fn write(&self) -> Option<bool> {
        let mut core = sync::lock(&self.core);
        let position = core.state.log_position();
        let awaited = core.waiters.has(List::STORED);
        let storage = &mut core.storage;
        let seen = std::mem::replace(&mut storage.seen, position);
        storage.writer_busy = seen < position;
        let (busy, last) = (storage.writer_busy, storage.releasing || storage.released);
        // Fresh changes that nobody sleeps on get a round's grace. Most are committed by a thread
        // that is about to need them, and taking the store from under it would make it sleep.
        let due = storage.taken < if awaited { position } else { seen };
        drop(core);

        if due || last {
            self.commit(self.journal().store.lock(), last);
        }
        (!last).then_some(busy)
    }

    /// Commits all the changes there are. The `last` commit releases the store.
    fn commit(&self, mut store: MutexGuard<'_, Option<Box<dyn Store>>>, last: bool) {
        // No effect may run while the store is held, so this goes past `with`.
        let mut core = sync::lock(&self.core);
        let changes = core.state.take_changes(last);
        let position = core.state.log_position();
        core.storage.taken = position;
        let sound = core.storage.failure.is_none();
        drop(core);
        if changes.is_empty() && !last {
            return;
        }

        let sync = last
            || changes
                .iter()
                .any(|change| matches!(change, Change::Sent(_)));
        let result = store.as_mut().filter(|_| sound).map(|store| {
            // Others sleep on this commit, so it must have an outcome.
            catch_unwind(AssertUnwindSafe(|| store.commit(changes, sync)))
                .unwrap_or_else(|_| Err(io::Error::other("the store panicked")))
        });
        if last {
            *store = None;
            self.ring_writer();
        }

        // The outcome is published before the next commit can start.
        let mut core = sync::lock(&self.core);
        drop(store);
        match result {
            Some(Ok(())) => core.storage.stored = position,
            Some(Err(cause)) => {
                core.storage.failure = Some(StorageError::new(cause));
                core.state.stop();
                core.waiters.wake_all(List::IDLE);
            }
            None => {}
        }
        core.storage.released |= last;
        let over = last || core.storage.failure.is_some();
        let reached = if over { u64::MAX } else { position };
        core.waiters.wake_where(List::STORED, 0..=reached, |_| true);
        self.conclude(core);
    }
}
