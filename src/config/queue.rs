use std::time::Duration;

use crate::priority::LANES;
use crate::{Backoff, ConfigError};

/// The settings of a queue that a file can hold, for
/// [`QueueBuilder::config`](crate::QueueBuilder::config).
///
/// With feature `serde` it loads from TOML, JSON and the like. Its keys are the names of the
/// builder's methods, and the builder checks them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueConfig {
    pub(crate) order: Order,
    pub(crate) max_redeliveries: u32,
    pub(crate) backoff: Backoff,
    pub(crate) dead_letter_limit: Option<usize>,
    pub(crate) ack_timeout: Option<Duration>,
    pub(crate) capacity: Option<usize>,
    /// As given for each priority; see [`limits`](Self::limits).
    pub(crate) headroom: [usize; LANES],
    pub(crate) overflow: Overflow,
    pub(crate) max_in_flight: Option<usize>,
    pub(crate) rate_limit: Option<RateLimit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RateLimit {
    pub(crate) deliveries: u32,
    pub(crate) per: Duration,
}

impl Default for QueueConfig {
    fn default() -> Self {
        Self {
            order: Order::default(),
            max_redeliveries: 6,
            backoff: Backoff::default(),
            dead_letter_limit: None,
            ack_timeout: None,
            capacity: None,
            headroom: [0; LANES],
            overflow: Overflow::default(),
            max_in_flight: None,
            rate_limit: None,
        }
    }
}

impl QueueConfig {
    pub(crate) fn check(
        &self,
        has_dead_letter_callback: bool,
        can_clone: bool,
    ) -> Result<(), ConfigError> {
        ConfigError::unless_positive("capacity", self.capacity)?;
        ConfigError::unless_positive("max_in_flight", self.max_in_flight)?;
        self.backoff.check()?;

        if let Order::Weighted(weights) = self.order
            && weights.contains(&0)
        {
            let allowed = "a weight of at least 1 for every priority";
            return Err(ConfigError::new("order", self.order, allowed));
        }
        if let Some(timeout @ Duration::ZERO) = self.ack_timeout {
            return Err(ConfigError::new("ack_timeout", timeout, "more than zero"));
        }
        if let Some(timeout) = self.ack_timeout.filter(|_| !can_clone) {
            return Err(ConfigError::new(
                "ack_timeout",
                timeout,
                "none, as the payload is not Clone",
            ));
        }
        if let Some(RateLimit { deliveries, per }) = self.rate_limit
            && (deliveries == 0 || per.is_zero())
        {
            let value = format_args!("{deliveries} per {per:?}");
            let allowed = "at least 1 delivery, in a span of more than zero";
            return Err(ConfigError::new("rate_limit", value, allowed));
        }
        if let Some(places) = self.headroom.iter().find(|places| **places > 0)
            && self.capacity.is_none()
        {
            return Err(ConfigError::new(
                "headroom",
                places,
                "a capacity to add it to",
            ));
        }
        // Otherwise a full queue would only move its growth to the dead letters.
        if self.overflow.evicts() && self.dead_letter_limit.is_none() && !has_dead_letter_callback {
            let allowed = "dead_letter_limit or on_dead_letter beside it, for what it evicts";
            return Err(ConfigError::new("overflow", self.overflow, allowed));
        }
        Ok(())
    }

    /// For each priority, how many messages may be waiting once a newcomer is in.
    pub(crate) fn limits(&self) -> [usize; LANES] {
        let mut best = 0;
        self.headroom.map(|places| {
            best = places.max(best);
            self.capacity.unwrap_or(usize::MAX).saturating_add(best)
        })
    }
}

/// Which lane a receive takes from. Within a lane, the message sent first goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The highest lane that has a ready message.
    #[default]
    Priority,
    /// The lane with the oldest ready message, so that priority makes no difference.
    Fifo,
    /// Busy lanes share deliveries in the ratio of these weights, smoothly interleaved, so that
    /// none starves. The index is the priority, and every weight is at least 1.
    Weighted([u32; LANES]),
}

/// What a send does when the queue is at its [capacity](crate::QueueBuilder::capacity).
///
/// An evicted message becomes a dead letter, so the evicting policies need a
/// [`dead_letter_limit`](crate::QueueBuilder::dead_letter_limit) or
/// [`on_dead_letter`](crate::QueueBuilder::on_dead_letter). They take any waiting message, be it
/// delayed, held or buffered, and at most one for each newcomer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// Waits for room. Blocked senders enter by priority, then by arrival; a batch stands in line
    /// at its lowest priority. Those that get room together get their ids in that order, and then
    /// enter as they are scheduled.
    #[default]
    Block,
    /// Fails with [`Full`](crate::SendError::Full).
    Reject,
    /// Evicts the message that was sent first.
    EvictOldest,
    /// Evicts the oldest message of the lowest lane. Fails with [`Full`](crate::SendError::Full)
    /// if the newcomer, or any message of a batch, is lower than one that would have to go.
    EvictLowest,
}

impl Overflow {
    pub(crate) fn evicts(self) -> bool {
        matches!(self, Self::EvictOldest | Self::EvictLowest)
    }
}
