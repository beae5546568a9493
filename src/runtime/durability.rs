//! What the runtime does for a queue that has a [`Store`], besides its sends and receives.

use std::io;
use std::task::Poll;

use super::store::Job;
use super::wait::{Caller, Kind, Operation, Step};
use super::{Core, Shared, Store};
use crate::engine::{Dead, SLICE};
use crate::types::record::Change;
use crate::{MessageId, StorageError};

/// A wait for a store's job.
pub(crate) struct Awaited<'a, T> {
    store: &'a dyn Store<T>,
    job: Option<Job>,
}

impl<'a, T> Awaited<'a, T> {
    pub(super) fn new(store: &'a dyn Store<T>, job: Job) -> Self {
        let job = Some(job);
        Self { store, job }
    }
}

impl<T> Operation for Awaited<'_, T> {
    type Output = Result<(), StorageError>;

    fn poll(&mut self, caller: Caller<'_>) -> Step<Self::Output> {
        let job = self.job.as_ref().expect("only the drop takes it");
        let poll = match caller.waker {
            _ if caller.kind == Kind::Thread => Poll::Ready(self.store.wait(job)),
            Some(waker) => self.store.poll(job, waker),
            None => Poll::Pending,
        };
        match poll {
            Poll::Ready(result) => Step::Done(result),
            Poll::Pending => Step::Wait(None),
        }
    }
}

impl<T> Drop for Awaited<'_, T> {
    fn drop(&mut self) {
        self.job
            .take()
            .into_iter()
            .for_each(|job| self.store.forget(job));
    }
}

/// A flush. It begins with its first poll.
pub(crate) struct Flushing<'a, T> {
    shared: &'a Shared<T>,
    sync: Option<Awaited<'a, T>>,
}

impl<'a, T> Flushing<'a, T> {
    pub(crate) fn new(shared: &'a Shared<T>) -> Self {
        Self { shared, sync: None }
    }
}

impl<T> Operation for Flushing<'_, T> {
    type Output = Result<(), StorageError>;

    fn poll(&mut self, caller: Caller<'_>) -> Step<Self::Output> {
        let Some(store) = self.shared.store.as_deref() else {
            return Step::Done(Ok(()));
        };
        let begin = || Awaited::new(store, store.flush());
        self.sync.get_or_insert_with(begin).poll(caller)
    }
}

impl<T> Core<T> {
    /// Whether a change made now will reach the disk, if there is one.
    #[inline(always)]
    pub(super) fn check_storage(&self) -> Result<(), StorageError> {
        if !self.engine.is_released() {
            return Ok(());
        }
        let shut_down = || io::Error::other("the queue was shut down and has released its folder");
        Err(self
            .storage_error
            .clone()
            .unwrap_or_else(|| StorageError::new(shut_down())))
    }
}

impl<T: Send + 'static> Shared<T> {
    pub(super) fn stop_if_storage_fails(&self) {
        let queue = self.this.clone();
        let stop = move |cause| {
            queue
                .upgrade()
                .into_iter()
                .for_each(|it| it.stop_for(&cause))
        };
        if let Some(store) = &self.store {
            store.on_failure(Box::new(stop));
        }
    }
}

impl<T> Shared<T> {
    pub(super) fn store(&self) -> &dyn Store<T> {
        self.store.as_deref().expect("the queue is durable")
    }

    pub(crate) fn storage_error(&self) -> Option<StorageError> {
        // A caller can be the first to meet a failure, before the store has told the queue.
        if let Some(cause) = self.store.as_ref().and_then(|store| store.failure()) {
            self.stop_for(&cause);
        }
        self.with(|core, _| core.storage_error.clone())
    }

    /// What is on the disk is no longer known, so nothing more may change. The next open sorts it out.
    pub(super) fn stop_for(&self, cause: &StorageError) {
        self.with(|core, now| {
            core.storage_error.get_or_insert_with(|| cause.clone());
            core.engine.release(now);
        });
        self.withdraw_tickets();
    }

    /// Once the engine is released, no message will come to its end in this run.
    pub(super) fn withdraw_tickets(&self) {
        let mut page = 0;
        self.in_slices(|core, _| core.engine.withdraw_tickets(&mut page).then_some(()));
    }

    pub(crate) fn load(&self, id: MessageId) -> Result<T, StorageError> {
        self.store().load(id)
    }

    /// Whether a shutdown has taken the folder, so that a payload is out of reach on a sound disk.
    pub(super) fn has_given_up_folder(&self) -> bool {
        self.with(|core, _| core.engine.is_released() && core.storage_error.is_none())
    }

    /// Fetches the payload of a message that has already left the engine. If that fails, only a
    /// reopen can bring the message back, so the queue stops and says why.
    pub(super) fn load_or_stop(&self, id: MessageId) -> Option<T> {
        let loaded = self.load(id);
        if let Err(cause) = &loaded
            && !self.has_given_up_folder()
        {
            self.stop_for(cause);
        }
        loaded.ok()
    }

    /// Removes messages that the caller is to be given, so that they stay gone after a kill. Says how
    /// many it may be given: if the folder is released meanwhile, the rest are the next run's.
    pub(super) fn remove_from_disk(&self, ids: &[MessageId]) -> usize {
        let mut removed = 0;
        for slice in ids.chunks(8 * SLICE) {
            let is_open = self.with(|core, _| {
                let is_open = !core.engine.is_released();
                let gone = slice.iter().filter(|_| is_open).copied().map(Change::Gone);
                core.engine.changes().extend(gone);
                is_open
            });
            if !is_open {
                break;
            }
            self.write();
            removed += slice.len();
        }
        removed
    }

    /// Makes all that was done survive a kill. A failure is for [`storage_error`](Self::storage_error).
    pub(crate) fn write(&self) {
        _ = self.store.as_ref().map(|store| store.write());
    }

    /// Puts on record that the callback is about to get a letter, and says whether it may. Once the
    /// queue has ended, only whoever is to release the folder still `has_folder`.
    pub(super) fn note_offer(&self, dead: &Dead<T>, has_folder: bool) -> bool {
        self.store.as_ref().is_none_or(|store| {
            let is_open = self.with(|core, _| {
                let is_open = has_folder || !core.engine.is_released() && !core.ending.has_ended();
                core.engine
                    .changes()
                    .extend(is_open.then(|| dead.change(true)));
                is_open
            });
            is_open && store.write().is_ok()
        })
    }

    /// For a queue that nobody uses any more, and so nobody could hear of a failure.
    pub(super) fn release_folder(&self) {
        _ = self
            .store
            .as_deref()
            .map(|store| Awaited::new(store, store.release()).wait());
    }
}
