use std::time::Duration;

use crate::runtime::{Flushing, Idling, Operation, Stopping};
use crate::{Leftovers, PriorityQueue, StorageError};

/// # Coming to an end
impl<T: Send + 'static> PriorityQueue<T> {
    /// Refuses new sends, blocked ones too, and lets the consumers finish what is there.
    ///
    /// Receives say [`Closed`](crate::RecvError::Closed) once nothing is waiting and no delivery is
    /// unsettled, so that a late nack still finds its consumers. The price: a loop that keeps
    /// deliveries unsettled while it waits for the end waits for itself. Batch through
    /// [`recv_batch`](crate::Consumer::recv_batch) instead.
    ///
    /// Delays, backoff and a [pause](Self::pause) still apply. To stop without waiting for them,
    /// use [`shutdown`](Self::shutdown).
    pub fn close(&self) {
        self.shared.with(|core, _| core.engine.close());
    }

    /// Whether the queue refuses new sends.
    pub fn is_closed(&self) -> bool {
        self.shared.with(|core, _| core.engine.is_closed())
    }

    /// Blocks until nothing is waiting or in flight, and no dead-letter callback is running.
    ///
    /// It also returns when a durable queue was shut down or its storage has failed, since nothing
    /// is delivered after that.
    pub fn wait_idle(&self) {
        self.wait_idle_timeout(Duration::MAX);
    }

    /// Like [`wait_idle`](Self::wait_idle), for at most `timeout`. Says whether the queue is idle.
    pub fn wait_idle_timeout(&self, timeout: Duration) -> bool {
        Idling::new(&self.shared, timeout).wait()
    }

    /// Like [`wait_idle`](Self::wait_idle), but without blocking the thread.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn wait_idle_async(&self) {
        Idling::new(&self.shared, Duration::MAX).future().await;
    }

    /// Closes the queue, stops delivering, waits up to `grace` for what is in flight, and hands
    /// over all the rest.
    ///
    /// Receives say [`Closed`](crate::RecvError::Closed) at once. A message that returns after the
    /// grace stays for a second call. A durable queue hands over nothing: it keeps its messages
    /// on disk, syncs and releases its folder, and [reports](Leftovers::storage_error) if that fails.
    /// Sends that were still waiting for the disk are undone, and say `Closed`. Its
    /// [`stats`](Self::stats) still count what is stored, but `cancel`, `drain`, `browse` and the
    /// like find nothing. On any queue, the tickets of waiting messages say
    /// [`Withdrawn`](crate::Outcome::Withdrawn).
    ///
    /// When a call's grace is over, so is that of every earlier call that still waits. A second
    /// Ctrl-C can thus hurry the first with `shutdown(Duration::ZERO)`. Each message is in the
    /// leftovers of only one of the calls, so keep them all.
    ///
    /// ```
    /// use std::time::Duration;
    /// use overtake::{Priority, PriorityQueue};
    ///
    /// let queue = PriorityQueue::new();
    /// queue.send("unfinished", Priority::NORMAL)?;
    /// let leftovers = queue.shutdown(Duration::from_secs(5));
    ///
    /// let queue = PriorityQueue::builder().restore(leftovers).build()?;
    /// assert_eq!(queue.consumer().recv()?.ack()?, "unfinished");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown(&self, grace: Duration) -> Leftovers<T> {
        Stopping::new(&self.shared, grace).wait()
    }

    /// Like [`shutdown`](Self::shutdown), but without blocking the thread.
    ///
    /// # Cancel safety
    ///
    /// The first poll closes and stops the queue. If the future is dropped after that, the
    /// leftovers stay for the next call.
    pub async fn shutdown_async(&self, grace: Duration) -> Leftovers<T> {
        Stopping::new(&self.shared, grace).future().await
    }
}

/// # The disk
impl<T: Send + 'static> PriorityQueue<T> {
    /// Syncs a durable queue. When this returns `Ok`, all that was done before survives a power cut,
    /// acks included. On any other queue it does nothing.
    ///
    /// # Errors
    ///
    /// If the storage has failed.
    pub fn flush(&self) -> Result<(), StorageError> {
        Flushing::new(&self.shared).wait()
    }

    /// Like [`flush`](Self::flush), but without blocking the thread.
    ///
    /// # Errors
    ///
    /// As for `flush`.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, a sync that it began goes on.
    pub async fn flush_async(&self) -> Result<(), StorageError> {
        Flushing::new(&self.shared).future().await
    }

    /// Why a durable queue has stopped, if its storage has failed for good. A disk that is merely
    /// full only fails sends.
    pub fn storage_error(&self) -> Option<StorageError> {
        self.shared.storage_error()
    }
}
