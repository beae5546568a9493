//! What the engine's parts know of a message: where it is, and what it is sorted by there.

use super::consumers::ConsumerId;
use super::lanes::Position;
use super::messages::{Slot, Token};
use crate::types::id::Stamp;
use crate::types::record::{Attempts, Progress, Stage};
use crate::types::time::Time;
use crate::{MessageId, Priority};

/// Where a message is. The first five are the ways to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// In `lane`, behind the message with id `after` and behind earlier pulls. The lane is above
    /// its own priority if its group has pulled it forward; otherwise `after` is its own id.
    Ready {
        lane: Priority,
        pull: u32,
        after: MessageId,
    },
    /// It will be ready in `lane`, unless it is held then.
    Delayed {
        lane: Priority,
    },
    /// Behind an earlier message of its group, or the one in flight with its key.
    Held,
    /// Behind another message that may have killed the process.
    Quarantined,
    Buffered {
        consumer: ConsumerId,
        turn: u64,
    },
    InFlight {
        consumer: ConsumerId,
        deadline: Time,
    },
    /// Between two places, in the middle of one operation.
    Nowhere,
}

impl Place {
    /// The lane that a message here is listed and evicted in.
    #[inline]
    pub(super) fn lane_for(self, stamp: Stamp) -> Priority {
        match self {
            Self::Ready { lane, .. } => lane,
            _ => stamp.priority(),
        }
    }

    #[inline(always)]
    pub(super) fn is_waiting(self) -> bool {
        !matches!(self, Self::InFlight { .. } | Self::Nowhere)
    }

    /// Whether only a receive is missing.
    #[inline(always)]
    pub(super) fn is_ready_or_buffered(self) -> bool {
        matches!(self, Self::Ready { .. } | Self::Buffered { .. })
    }

    #[inline(always)]
    pub(super) fn is_buffered(self) -> bool {
        matches!(self, Self::Buffered { .. })
    }

    #[inline(always)]
    pub(super) fn is_in_flight(self) -> bool {
        matches!(self, Self::InFlight { .. })
    }

    /// Whether a consumer has it.
    #[inline(always)]
    pub(super) fn is_out(self) -> bool {
        self.is_buffered() || self.is_in_flight()
    }
}

/// What the engine's indexes sort a message by, besides its place.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) stamp: Stamp,
    pub(super) rank: i64,
    /// When its delay or backoff ends. [`Time::ZERO`] once it has.
    pub(super) due: Time,
    pub(super) expires: Time,
    /// The delivery whose ack would count: the one in flight, or the one that timed out. Else 0.
    pub(super) token: Token,
    /// On an observed queue: when it last became ready, and when it was last received.
    pub(super) ready_since: Time,
    pub(super) received_at: Time,
}

impl Terms {
    /// Those of a message without options.
    #[inline(always)]
    pub(super) fn plain(stamp: Stamp) -> Self {
        Self {
            stamp,
            rank: 0,
            due: Time::ZERO,
            expires: Time::NEVER,
            token: 0,
            ready_since: Time::ZERO,
            received_at: Time::ZERO,
        }
    }

    /// Those of a message from an earlier run.
    pub(super) fn restored(id: MessageId, progress: &Progress) -> Self {
        Self {
            rank: progress.rank,
            due: progress.due,
            expires: progress.expires,
            ready_since: progress.ready_since,
            ..Self::plain(Stamp::new(id, progress.priority))
        }
    }

    /// What a durable queue stores of a message while it waits.
    pub(super) fn progress(&self, attempts: Attempts) -> Progress {
        Progress {
            stage: Stage::Waiting,
            priority: self.stamp.priority(),
            rank: self.rank,
            attempts,
            due: self.due,
            expires: self.expires,
            ready_since: self.ready_since,
        }
    }
}

/// How a message stands in the engine's indexes, before or after a change.
#[derive(Clone, Copy)]
pub(super) struct Filing<'a> {
    pub(super) slot: Slot,
    pub(super) place: Place,
    pub(super) terms: &'a Terms,
}

impl Filing<'_> {
    /// Its lane and its position there, if it is ready.
    #[inline(always)]
    pub(super) fn position(&self, by_rank: bool) -> Option<(Priority, Position)> {
        let Place::Ready { lane, after, pull } = self.place else {
            return None;
        };
        let rank = if by_rank { self.terms.rank } else { 0 };
        Some((lane, Position::new(rank, after, pull, self.slot)))
    }
}
