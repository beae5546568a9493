//! What can be asked about one message.

use std::fmt;
use std::time::Duration;

use super::key::{Key, Names};

/// A message's options and times, from `info()` on a [`Delivery`](crate::Delivery::info), a
/// [`DeadLetter`](crate::DeadLetter::info) or a [`Waiting`](crate::Waiting::info) message.
///
/// ```
/// use overtake::{Priority, PriorityQueue, SendOptions};
///
/// let queue = PriorityQueue::builder().observe().build()?;
/// queue.send("invoice", SendOptions::new(Priority::NORMAL).tenant("acme"))?;
///
/// let delivery = queue.consumer().recv()?;
/// assert_eq!(delivery.info().tenant(), Some("acme"));
/// assert!(delivery.info().waited().is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageInfo {
    pub(crate) names: Names,
    pub(crate) rank: i64,
    pub(crate) delay_left: Duration,
    pub(crate) ttl_left: Duration,
    pub(crate) waited: Option<Duration>,
}

impl MessageInfo {
    /// That of a message with no options, on a queue that is not observed.
    pub(crate) const PLAIN: Self = Self {
        names: Names::NONE,
        rank: 0,
        delay_left: Duration::ZERO,
        ttl_left: Duration::MAX,
        waited: None,
    };

    /// Its [tenant](crate::SendOptions::tenant).
    pub fn tenant(&self) -> Option<&str> {
        self.names.tenant.as_ref().map(Key::as_str)
    }

    /// Its [group](crate::SendOptions::group).
    pub fn group(&self) -> Option<&str> {
        self.names.group.as_ref().map(Key::as_str)
    }

    /// Its [dedup](crate::SendOptions::dedup_key) or
    /// [coalescing](crate::SendOptions::coalesce_key) key.
    pub fn key(&self) -> Option<&str> {
        self.names.key.as_ref().map(Key::as_str)
    }

    /// Its [rank](crate::SendOptions::rank).
    pub fn rank(&self) -> i64 {
        self.rank
    }

    /// What is left of its delay or backoff; zero if nothing is.
    pub fn delay_left(&self) -> Duration {
        self.delay_left
    }

    /// How long it is until the message expires; `None` if it never does.
    pub fn ttl_left(&self) -> Option<Duration> {
        (self.ttl_left != Duration::MAX).then_some(self.ttl_left)
    }

    /// On an [observed](crate::QueueBuilder::observe) queue, how long the message was ready before
    /// it was received, or has been so far. `None` if it is delayed, held or dead.
    ///
    /// It starts afresh each time the message becomes ready, as after a delay or a retry, and goes on
    /// through a change of priority or rank.
    pub fn waited(&self) -> Option<Duration> {
        self.waited
    }
}

/// Where a message is, from [`PriorityQueue::status`](crate::PriorityQueue::status).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Status {
    /// It waits only for a consumer, or for a pause or a limit to let it through. That
    /// includes a message in an eager buffer.
    Ready,
    /// Its delay or backoff has not ended.
    Delayed,
    /// It waits for another message: an earlier one of its group, or the one in flight with its key.
    Held,
    /// It was received, and is not settled.
    InFlight,
    /// It is a stored dead letter.
    Dead,
    /// The queue does not have it: it was acked, replaced or taken out, or never sent.
    Gone,
    /// One or the other. Only an [observed](crate::QueueBuilder::observe) queue can tell which.
    InFlightOrGone,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ready => "ready",
            Self::Delayed => "delayed",
            Self::Held => "held",
            Self::InFlight => "in flight",
            Self::Dead => "dead",
            Self::Gone => "gone",
            Self::InFlightOrGone => "in flight or gone",
        })
    }
}
