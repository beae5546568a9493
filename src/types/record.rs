//! What a queue must remember to carry on after a restart. A durable queue stores it as it
//! changes, and [`Leftovers`](crate::Leftovers) are turned into it.

use std::sync::Arc;

use super::key::{Key, Names};
use super::time::Time;
use crate::config::Limits;
use crate::{DeadReason, MessageId, Priority, TenantLimits};

/// A whole message, as a queue starts with it.
pub(crate) struct Record<T> {
    pub(crate) id: MessageId,
    pub(crate) names: Names,
    pub(crate) progress: Progress,
    /// `None` if it is only on disk.
    pub(crate) payload: Option<T>,
    /// The size of the encoded payload, which counts against the memory limit. 0 if not durable.
    pub(crate) size: u32,
}

/// All that can change in a message's life. Times are on the queue's clock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Progress {
    pub(crate) stage: Stage,
    pub(crate) priority: Priority,
    pub(crate) rank: i64,
    pub(crate) attempts: Attempts,
    /// When the delay or backoff ends; [`Time::ZERO`] if there is none.
    pub(crate) due: Time,
    pub(crate) expires: Time,
    /// When it became ready, or a time before that if it was not ready when this was recorded.
    pub(crate) ready_since: Time,
}

/// How a message's deliveries have gone so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attempts {
    pub(crate) failures: u32,
    /// Whether the last delivery is one of the `failures`.
    pub(crate) just_failed: bool,
    /// How many of its deliveries the end of a process has interrupted, up to two. A higher number
    /// says that it is accused of causing that, and later than those with lower ones.
    pub(crate) crashes: u8,
    /// The text of the last failure.
    pub(crate) error: Option<Arc<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Waiting,
    #[cfg_attr(not(feature = "durable"), allow(dead_code))]
    InFlight,
    Dead {
        /// Grows with each death.
        order: u64,
        reason: DeadReason,
        /// Whether the dead-letter callback has been given it.
        offered: bool,
    },
}

/// Names a [`Note`]. A queue that starts with notes gives its new ones higher numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NoteId(pub(crate) u64);

/// Something to remember that is not a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Note {
    /// A delivery that still counts against the rate limit of a tenant, or else of the queue.
    Delivery {
        at: Time,
        lane: Priority,
        tenant: Option<Key>,
    },
    /// A tenant is paused.
    Pause { tenant: Key, until: Time },
    /// A tenant's own limits were changed on the running queue.
    TenantLimits {
        tenant: Key,
        limits: Changed<Option<TenantLimits>>,
    },
    /// The queue's limits were changed while it ran.
    QueueLimits(Changed<Limits>),
}

/// A setting that was changed at run time. The change holds in the next run too, unless that
/// run's builder says something other than `built`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Changed<S> {
    pub(crate) built: S,
    pub(crate) current: S,
}

impl<S: PartialEq> Changed<S> {
    /// What holds in a run whose builder says `built`.
    pub(crate) fn carried_over_to(self, built: S) -> S {
        if built == self.built {
            self.current
        } else {
            built
        }
    }
}

/// One step that a durable queue must store.
#[derive(Debug)]
#[cfg_attr(not(feature = "durable"), allow(dead_code))]
pub(crate) enum Change {
    /// A message was received: its stage is now `InFlight`, its delay is over and `just_failed` is
    /// false. All else is as it was.
    Received(MessageId),
    /// Replaces a message's progress.
    Progress(MessageId, Progress),
    /// A message keeps its id and names, and takes this progress and the payload of message `from`,
    /// which is gone.
    Replaced {
        id: MessageId,
        from: MessageId,
        progress: Progress,
    },
    Gone(MessageId),
    /// Adds a note, or replaces the one with this id.
    Note(NoteId, Note),
    Forget(NoteId),
}

/// All that a queue starts with.
pub(crate) struct Contents<T> {
    /// In any order, each id once.
    pub(crate) messages: Vec<Record<T>>,
    pub(crate) notes: Vec<(NoteId, Note)>,
    /// Messages that are stored but were left out, because their payloads do not decode.
    pub(crate) undecodable: Vec<MessageId>,
    /// Above every id that was ever stored or handed over.
    pub(crate) next_id: MessageId,
}
