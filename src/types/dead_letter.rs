use std::fmt;

use super::saved::SavedOptions;
use crate::{MessageId, MessageInfo, Priority};

/// A message that the queue has given up on, with the reason.
///
/// Dead letters stay in the queue until you [take](crate::PriorityQueue::take_dead_letters),
/// [discard](crate::PriorityQueue::discard_dead_letter) or
/// [redrive](crate::PriorityQueue::redrive) them, unless a
/// [callback](crate::QueueBuilder::on_dead_letter) takes each one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadLetter<T> {
    /// The id that its send returned.
    pub id: MessageId,
    /// What was sent.
    pub payload: T,
    /// Its own priority.
    pub priority: Priority,
    /// The count that its last delivery showed; 0 if it had none.
    pub redelivery_count: u32,
    /// Why it died.
    pub reason: DeadReason,
    /// The text of its last failure. A bare nack, or a dropped delivery, has none.
    pub error: Option<String>,
    pub(crate) options: SavedOptions,
}

impl<T> DeadLetter<T> {
    /// Its tenant, group, key and rank, and what was left of its delay and TTL when it died.
    pub fn info(&self) -> MessageInfo {
        self.options.info()
    }

    /// All of it but the payload.
    pub(crate) fn describe(&self) -> DeadLetter<()> {
        DeadLetter {
            id: self.id,
            payload: (),
            priority: self.priority,
            redelivery_count: self.redelivery_count,
            reason: self.reason,
            error: self.error.clone(),
            options: self.options.clone(),
        }
    }
}

impl DeadLetter<()> {
    pub(crate) fn with<T>(self, payload: T) -> DeadLetter<T> {
        DeadLetter {
            id: self.id,
            payload,
            priority: self.priority,
            redelivery_count: self.redelivery_count,
            reason: self.reason,
            error: self.error,
            options: self.options,
        }
    }
}

/// Why a message became a [`DeadLetter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum DeadReason {
    /// It failed its [last attempt](crate::QueueBuilder::max_redeliveries).
    TooManyRedeliveries,
    /// A consumer [rejected](crate::Delivery::reject) it, or failed it
    /// [for good](crate::Failure::permanent).
    Rejected,
    /// Its [TTL](crate::SendOptions::ttl) ended.
    Expired,
    /// It made room in a [full queue](crate::Overflow).
    Evicted,
}

impl fmt::Display for DeadReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::TooManyRedeliveries => "too many redeliveries",
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::Evicted => "evicted",
        })
    }
}
