use std::fmt;
use std::sync::Arc;

use crate::runtime::{Receiver, Shared};
use crate::{ConfigError, Consumer, ConsumerConfig, QueueBuilder};

/// A queue with a first-in, first-out lane for each [`Priority`](crate::Priority).
///
/// This is a cheap handle: clone it for each thread or task that sends. Dropping the last one
/// [closes](Self::close) the queue.
///
/// ```
/// use overtake::{Priority, PriorityQueue};
///
/// let queue = PriorityQueue::new();
/// let mut consumer = queue.consumer();
///
/// queue.send("newsletter", Priority::LOW)?;
/// queue.send("login code", Priority::HIGHEST)?;
///
/// assert_eq!(consumer.recv()?.ack()?, "login code");
/// assert_eq!(consumer.recv()?.ack()?, "newsletter");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct PriorityQueue<T> {
    pub(crate) shared: Arc<Shared<T>>,
}

impl<T: Send + 'static> PriorityQueue<T> {
    /// An unbounded queue in priority order, with the defaults that [`QueueBuilder`] lists.
    pub fn new() -> Self {
        Self::builder().build().expect("the defaults are valid")
    }

    /// Starts a queue with other settings.
    pub fn builder() -> QueueBuilder<T> {
        QueueBuilder::default()
    }

    /// A consumer with the [default settings](ConsumerConfig::new). Make one for each worker.
    pub fn consumer(&self) -> Consumer<T> {
        self.consumer_with(ConsumerConfig::new())
            .expect("the defaults are valid")
    }

    /// A consumer with these settings.
    ///
    /// # Errors
    ///
    /// If the prefetch limit is zero, or if the ack mode is `Cumulative` and the queue has an ack
    /// timeout, or it or a tenant has a `max_in_flight`.
    pub fn consumer_with(&self, config: ConsumerConfig) -> Result<Consumer<T>, ConfigError> {
        Receiver::attach(&self.shared, config).map(Consumer::new)
    }
}

impl<T: Send + 'static> Default for PriorityQueue<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for PriorityQueue<T> {
    fn clone(&self) -> Self {
        self.shared.add_handle();
        Self {
            shared: self.shared.clone(),
        }
    }
}

impl<T> Drop for PriorityQueue<T> {
    fn drop(&mut self) {
        self.shared.remove_handle();
    }
}

impl<T> fmt::Debug for PriorityQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut queue = f.debug_struct("PriorityQueue");
        if let Some(name) = self.shared.name() {
            queue.field("name", &name);
        }
        queue.finish_non_exhaustive()
    }
}
