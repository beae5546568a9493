use std::str::FromStr;

use crate::{ConfigError, Priority};

/// The settings of one consumer, for [`consumer_with`](crate::PriorityQueue::consumer_with).
///
/// ```
/// use overtake::{ConsumerConfig, Priority, PriorityQueue};
///
/// let queue = PriorityQueue::<String>::new();
/// let urgent_only = ConsumerConfig::new().prefetch(1).min_priority(Priority::HIGH);
/// let consumer = queue.consumer_with(urgent_only)?;
/// # Ok::<(), overtake::ConfigError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct ConsumerConfig {
    pub(crate) prefetch: usize,
    pub(crate) dispatch: Dispatch,
    pub(crate) ack_mode: AckMode,
    pub(crate) min_priority: Priority,
}

impl ConsumerConfig {
    /// The defaults: prefetch 1000, on-demand dispatch, individual acks, every priority.
    pub fn new() -> Self {
        Self {
            prefetch: 1000,
            dispatch: Dispatch::default(),
            ack_mode: AckMode::default(),
            min_priority: Priority::LOWEST,
        }
    }

    /// The flow limit: the most messages that the consumer may hold, in flight plus buffered.
    /// At least 1.
    pub fn prefetch(mut self, limit: usize) -> Self {
        self.prefetch = limit;
        self
    }

    /// When the consumer's next message is chosen.
    pub fn dispatch(mut self, dispatch: Dispatch) -> Self {
        self.dispatch = dispatch;
        self
    }

    /// What an ack covers.
    pub fn ack_mode(mut self, mode: AckMode) -> Self {
        self.ack_mode = mode;
        self
    }

    /// Takes nothing from the lanes below `priority`, which keeps a worker free for urgent
    /// messages. The queue's [`Order`](crate::Order) applies among the lanes that remain.
    pub fn min_priority(mut self, priority: Priority) -> Self {
        self.min_priority = priority;
        self
    }

    pub(crate) fn check(&self, times_out: bool, limits_flight: bool) -> Result<(), ConfigError> {
        ConfigError::unless_positive("prefetch", Some(self.prefetch))?;
        // Both would punish a consumer for doing what the mode is for: acking late.
        let allowed = match (self.ack_mode, times_out, limits_flight) {
            (AckMode::Cumulative, true, _) => "Individual or Auto beside an ack_timeout",
            (AckMode::Cumulative, _, true) => "Individual or Auto beside max_in_flight",
            _ => return Ok(()),
        };
        Err(ConfigError::new("ack_mode", self.ack_mode, allowed))
    }
}

impl Default for ConsumerConfig {
    fn default() -> Self {
        Self::new()
    }
}

/// When a consumer's next message is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dispatch {
    /// At the receive, so an urgent message comes first at any prefetch limit.
    #[default]
    OnDemand,
    /// Ahead of time, as brokers do it: whenever the consumer has room, the best ready message
    /// moves to its private first-in, first-out buffer. Eager consumers are served in turn.
    ///
    /// An urgent message then waits behind the buffer, and other consumers cannot have what is
    /// in it. Use this to reproduce, or test against, a broker's behaviour.
    Eager,
}

/// What an ack covers.
///
/// Parses from these names or STOMP's (`client-individual`, `client`, `auto`), in any letter case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AckMode {
    /// Its own delivery. Dropping an unsettled delivery is a nack.
    #[default]
    Individual,
    /// Its own delivery, and all that the consumer received earlier.
    ///
    /// A dropped delivery stays in flight until an ack covers it, or until
    /// [`recover`](crate::Consumer::recover) or the consumer's drop fails it. A drop during a
    /// panic is still a nack. Not allowed beside an ack timeout or a `max_in_flight`, be it the
    /// queue's or a tenant's.
    Cumulative,
    /// Nothing: a message is acked as it is received, so it is handled at most once.
    Auto,
}

impl FromStr for AckMode {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        match text.trim().to_ascii_lowercase().replace('_', "-").as_str() {
            "individual" | "client-individual" => Ok(Self::Individual),
            "cumulative" | "client" => Ok(Self::Cumulative),
            "auto" => Ok(Self::Auto),
            _ => {
                let allowed = "individual (client-individual), cumulative (client) or auto";
                Err(ConfigError::new("ack_mode", text, allowed))
            }
        }
    }
}
