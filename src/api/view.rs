use std::fmt;

use crate::state::State;
use crate::{DeadLetter, MessageId, Priority};

/// A queue's contents at one moment, inside [`browse`](crate::PriorityQueue::browse).
pub struct View<'a, T> {
    state: &'a State<T>,
}

impl<'a, T> View<'a, T> {
    pub(crate) fn new(state: &'a State<T>) -> Self {
        Self { state }
    }

    /// The waiting messages, in the order of [`drain`](crate::PriorityQueue::drain).
    pub fn waiting(&self) -> impl Iterator<Item = Waiting<'a, T>> + use<'a, T> {
        self.state.listing().map(|message| Waiting {
            id: message.stamp.id(),
            payload: message.payload,
            priority: message.stamp.priority(),
            redelivery_count: message.terms.failures,
        })
    }

    /// The dead letters, oldest death first.
    pub fn dead_letters(&self) -> impl Iterator<Item = &'a DeadLetter<T>> + use<'a, T> {
        self.state.dead_letters()
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").finish_non_exhaustive()
    }
}

/// A waiting message in a [`View`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Waiting<'a, T> {
    /// The id that its send returned.
    pub id: MessageId,
    /// What was sent.
    pub payload: &'a T,
    /// Its own priority.
    pub priority: Priority,
    /// The count that its next delivery will show.
    pub redelivery_count: u32,
}
