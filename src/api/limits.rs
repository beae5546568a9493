use std::time::Duration;

use crate::config::{Limits, RateLimit};
use crate::{ConfigError, PriorityQueue};

/// # Changing limits
///
/// Lowering a limit evicts and recalls nothing. Raising one wakes those who wait for it.
///
/// A change outlasts a [restore](crate::QueueBuilder::restore), and a durable queue's restart. But
/// if the next builder's value for that limit differs from this one's, the builder's holds, so that
/// editing a settings file always has its effect.
impl<T: Send + 'static> PriorityQueue<T> {
    /// Changes the [`capacity`](crate::QueueBuilder::capacity). A blocked batch that can no longer
    /// fit at all fails with [`Full`](crate::SendError::Full) when its turn comes.
    ///
    /// # Errors
    ///
    /// If it is zero.
    pub fn set_capacity(&self, capacity: Option<usize>) -> Result<(), ConfigError> {
        self.set_limits(|limits| limits.capacity = capacity)
    }

    /// Changes [`max_in_flight`](crate::QueueBuilder::max_in_flight).
    ///
    /// # Errors
    ///
    /// If it is zero, or a consumer acks in [`Cumulative`](crate::AckMode::Cumulative) mode.
    pub fn set_max_in_flight(&self, limit: Option<usize>) -> Result<(), ConfigError> {
        self.set_limits(|limits| limits.max_in_flight = limit)
    }

    /// Changes the [`rate_limit`](crate::QueueBuilder::rate_limit) to so many deliveries in a span.
    /// Those that still count against the old limit count against the new one. Deliveries that
    /// were made while there was no limit do not count, and `None` forgets them all.
    ///
    /// ```
    /// use std::time::Duration;
    /// use overtake::PriorityQueue;
    ///
    /// let queue = PriorityQueue::<String>::new();
    /// queue.set_rate_limit(Some((100, Duration::from_secs(60))))?;
    /// # Ok::<(), overtake::ConfigError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If either is zero, or a [reserve](crate::QueueBuilder::rate_reserve) would take all of it.
    pub fn set_rate_limit(&self, limit: Option<(u32, Duration)>) -> Result<(), ConfigError> {
        let limit = limit.map(|(deliveries, per)| RateLimit { deliveries, per });
        self.set_limits(|limits| limits.rate_limit = limit)
    }

    fn set_limits(&self, change: impl FnOnce(&mut Limits)) -> Result<(), ConfigError> {
        self.shared
            .with(|core, now| core.engine.set_limits(change, now))?;
        self.shared.write();
        Ok(())
    }
}
