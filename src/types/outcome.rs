//! How a tracked message ended.

use std::fmt;

use crate::DeadReason;

/// What became of a [tracked](crate::SendOptions::tracked) message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Outcome {
    /// It was acked, which in [`Auto`](crate::AckMode::Auto) mode is when it was received.
    Acked,
    /// It became a dead letter. A later redrive does not change this.
    Dead(DeadReason),
    /// A newer message with its [coalescing key](crate::SendOptions::coalesce_key) took its place.
    Replaced,
    /// It was cancelled or drained, or was left when the queue ended. What a durable queue leaves stays
    /// on its disk, for the next run.
    Withdrawn,
    /// The queue never accepted it: the send was refused or dropped, or the options were not used.
    NotSent,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Acked => f.pad("acked"),
            Self::Dead(reason) => write!(f, "dead: {reason}"),
            Self::Replaced => f.pad("replaced"),
            Self::Withdrawn => f.pad("withdrawn"),
            Self::NotSent => f.pad("not sent"),
        }
    }
}
