use std::sync::Arc;

use super::record::{Attempts, Contents, Note, NoteId, Progress, Record, Stage};
use super::saved::SavedOptions;
use super::time::{Moment, Now};
use crate::{DeadLetter, MessageId, Priority, StorageError};

/// All that a queue still held at its [`shutdown`](crate::PriorityQueue::shutdown).
///
/// Give it to [`QueueBuilder::restore`](crate::QueueBuilder::restore) to carry on with the same
/// ids, counts, options and deadlines. With feature `serde` it can be saved in between.
///
/// A durable queue keeps its messages on disk, and only reports [`in_flight`](Self::in_flight) and
/// [`storage_error`](Self::storage_error) here.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "restore or save an in-memory queue's messages; for a durable queue, check `storage_error`"]
#[non_exhaustive]
pub struct Leftovers<T> {
    /// The messages that were waiting, in the order of
    /// [`drain`](crate::PriorityQueue::drain).
    pub waiting: Vec<Leftover<T>>,
    /// The dead letters, oldest death first.
    pub dead: Vec<DeadLetter<T>>,
    /// How many deliveries were still unsettled when the grace ended. Those that return are in
    /// the leftovers of a second `shutdown`.
    pub in_flight: usize,
    /// Why a durable queue could not store all that it did, if it could not. The next open may
    /// then repeat some messages.
    pub storage_error: Option<StorageError>,
    /// Above every id that the queue gave out.
    pub(crate) next_id: MessageId,
    pub(crate) notes: Option<SavedNotes>,
}

/// A queue's notes, and the moment of its shutdown, which gives their times a meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SavedNotes {
    pub(crate) as_of: Moment,
    pub(crate) notes: Vec<Note>,
}

impl<T> Leftovers<T> {
    /// Whether it has no message, waiting or dead, and none was in flight. A durable queue's backlog
    /// is not in here, and does not count.
    ///
    /// Restore empty leftovers too: they carry on the ids, the rate limits and the tenants' pauses.
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.dead.is_empty() && self.in_flight == 0
    }

    /// Adds the leftovers of a later `shutdown` of the same queue, and takes its `in_flight`.
    pub fn append(&mut self, mut later: Self) {
        self.waiting.append(&mut later.waiting);
        self.dead.append(&mut later.dead);
        self.in_flight = later.in_flight;
        self.storage_error = later.storage_error.or(self.storage_error.take());
        self.notes = later.notes.or(self.notes.take());
        self.next_id = self.next_id.max(later.next_id);
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = MessageId> {
        let waiting = self.waiting.iter().map(|message| message.id);
        waiting.chain(self.dead.iter().map(|letter| letter.id))
    }

    /// The same, with borrowed payloads.
    #[cfg(feature = "durable")]
    pub(crate) fn by_ref(&self) -> Leftovers<&T> {
        let waiting = self.waiting.iter().map(|message| Leftover {
            id: message.id,
            payload: &message.payload,
            priority: message.priority,
            redelivery_count: message.redelivery_count,
            just_failed: message.just_failed,
            error: message.error.clone(),
            options: message.options.clone(),
        });
        let dead = self.dead.iter().map(|it| it.describe().with(&it.payload));
        Leftovers {
            waiting: waiting.collect(),
            dead: dead.collect(),
            next_id: self.next_id,
            notes: self.notes.clone(),
            ..Leftovers::default()
        }
    }

    /// Puts the deadlines on the clock of the queue that is to start with these.
    pub(crate) fn into_contents(self, now: &Now) -> Contents<T> {
        let record = |message: Leftover<T>, stage| {
            let (due, expires) = message.options.deadlines(now);
            let attempts = Attempts {
                failures: message.redelivery_count,
                just_failed: message.just_failed,
                crashes: 0,
                error: message.error.map(Arc::new),
            };
            Record {
                id: message.id,
                progress: Progress {
                    stage,
                    priority: message.priority,
                    rank: message.options.rank,
                    attempts,
                    due,
                    expires,
                    ready_since: now.get(),
                },
                names: message.options.names,
                payload: Some(message.payload),
                size: 0,
            }
        };
        let dead = self.dead.into_iter().zip(1..).map(|(letter, order)| {
            let stage = Stage::Dead {
                order,
                reason: letter.reason,
                offered: false,
            };
            record(Leftover::of_dead(letter), stage)
        });
        let waiting = self.waiting.into_iter();
        let waiting = waiting.map(|message| record(message, Stage::Waiting));
        let notes = self.notes.into_iter().flat_map(|saved| saved.notes);
        Contents {
            messages: dead.chain(waiting).collect(),
            notes: (0..).map(NoteId).zip(notes).collect(),
            undecodable: Vec::new(),
            next_id: self.next_id,
        }
    }
}

/// Nothing left over, as before a program's first start.
impl<T> Default for Leftovers<T> {
    fn default() -> Self {
        Self {
            waiting: Vec::new(),
            dead: Vec::new(),
            in_flight: 0,
            storage_error: None,
            next_id: MessageId::FIRST,
            notes: None,
        }
    }
}

/// A waiting message among the [`Leftovers`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leftover<T> {
    /// The id that its send returned.
    pub id: MessageId,
    /// What was sent.
    pub payload: T,
    /// Its own priority.
    pub priority: Priority,
    /// The count that its next delivery will show.
    pub redelivery_count: u32,
    /// As in [`Attempts`].
    pub(crate) just_failed: bool,
    pub(crate) error: Option<String>,
    pub(crate) options: SavedOptions,
}

impl<T> Leftover<Option<T>> {
    /// `None` if its payload is only on disk.
    pub(crate) fn with_payload(self) -> Option<Leftover<T>> {
        Some(Leftover {
            id: self.id,
            payload: self.payload?,
            priority: self.priority,
            redelivery_count: self.redelivery_count,
            just_failed: self.just_failed,
            error: self.error,
            options: self.options,
        })
    }
}

impl<T> Leftover<T> {
    fn of_dead(letter: DeadLetter<T>) -> Self {
        Self {
            id: letter.id,
            payload: letter.payload,
            priority: letter.priority,
            redelivery_count: letter.redelivery_count,
            just_failed: false,
            error: letter.error,
            options: letter.options,
        }
    }
}
