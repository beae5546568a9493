//! The [`Store`] that a durable queue is given.

use std::io;
use std::sync::Arc;
use std::task::{Poll, Waker};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::committer::{Committer, Phase, Stop};
use super::jobs::JobResult;
use super::log::Log;
use super::payload;
use super::worker::Worker;
use crate::runtime::store::{Job, NewMessage, Store};
use crate::types::record::Change;
use crate::{MessageId, StorageError};

pub(super) struct LogStore {
    committer: Arc<Committer>,
    worker: Worker,
}

impl LogStore {
    pub(super) fn new(log: Log) -> io::Result<Self> {
        let committer = Arc::new(Committer::new(log));
        let worker = Worker::spawn(&committer)?;
        Ok(Self { committer, worker })
    }

    /// The worker takes a job on if its caller does not.
    fn begun(&self, job: u64) -> Job {
        self.committer.wake_worker();
        Job(job)
    }
}

impl<T: Serialize + DeserializeOwned + Send> Store<T> for LogStore {
    fn encode(&self, payload: &T, bytes: &mut Vec<u8>) -> Result<(), StorageError> {
        payload::encode(payload, bytes).map_err(StorageError::new)
    }

    fn load(&self, id: MessageId) -> Result<T, StorageError> {
        let decode = |bytes: &[u8]| {
            payload::decode(bytes).map_err(|cause| {
                let text = format!("message {id} no longer decodes: {cause}");
                StorageError::new(io::Error::new(io::ErrorKind::InvalidData, text))
            })
        };
        // The caller may hold the queue's lock, so it is the worker who reports damage.
        let loaded = self.committer.log.load(id, decode);
        loaded.inspect_err(|_| self.committer.wake_worker())?
    }

    fn put(&self, messages: Vec<NewMessage>, payloads: Vec<u8>) -> Job {
        let job = self.committer.put(messages, payloads);
        self.worker.notify();
        Job(job)
    }

    fn record(&self, changes: &mut Vec<Change>) {
        self.committer.log.record(changes);
        self.worker.notify();
    }

    fn write(&self) -> JobResult {
        self.committer.write(None).or_else(|cause| {
            if self.committer.phase() == Phase::Open {
                self.committer.report_failure();
                return Err(cause);
            }
            // The release has written all that there was, or failed to.
            let job = self.committer.flush();
            let result = self.committer.wait(job);
            self.committer.forget(job);
            result
        })
    }

    fn flush(&self) -> Job {
        self.begun(self.committer.flush())
    }

    fn release(&self) -> Job {
        self.begun(self.committer.release())
    }

    fn poll(&self, job: &Job, waker: &Waker) -> Poll<JobResult> {
        self.committer.poll(job.0, waker)
    }

    fn wait(&self, job: &Job) -> JobResult {
        self.committer.wait(job.0)
    }

    fn forget(&self, job: Job) {
        self.committer.forget(job.0);
    }

    fn failure(&self) -> Option<StorageError> {
        let failure = self.committer.log.failure().cloned();
        failure.filter(|_| self.committer.phase() == Phase::Open)
    }

    fn on_failure(&self, stop: Stop) {
        self.committer.on_failure(stop);
    }
}

impl Drop for LogStore {
    fn drop(&mut self) {
        // Nobody is left to hear of a failure. The next open finds all that was confirmed.
        let _ = self.committer.wait(self.committer.release());
    }
}
