//! What a [`Sorted`](super::sorted::Sorted) is sorted by.

use crate::MessageId;
use crate::message::{Message, Peek, Plain, Stamp};
use crate::time::Time;

pub(crate) trait Keyed {
    type Key: Scalar;

    fn key(&self) -> Self::Key;
}

/// A key that can be placed on a number line, so that a search can guess where it is.
pub(crate) trait Scalar: Ord + Copy {
    /// Never smaller for a greater key.
    fn magnitude(self) -> u64;
}

impl<T> Keyed for Message<T> {
    type Key = MessageId;

    #[inline]
    fn key(&self) -> MessageId {
        self.envelope.id()
    }
}

impl<T> Keyed for Plain<T> {
    type Key = MessageId;

    #[inline]
    fn key(&self) -> MessageId {
        self.stamp.id()
    }
}

impl<T> Keyed for Peek<'_, T> {
    type Key = MessageId;

    fn key(&self) -> MessageId {
        self.stamp.id()
    }
}

impl<E: Keyed> Keyed for &E {
    type Key = E::Key;

    fn key(&self) -> E::Key {
        E::key(self)
    }
}

impl Keyed for Stamp {
    type Key = MessageId;

    #[inline]
    fn key(&self) -> MessageId {
        self.id()
    }
}

impl Scalar for u64 {
    fn magnitude(self) -> u64 {
        self
    }
}

impl Scalar for MessageId {
    fn magnitude(self) -> u64 {
        self.0
    }
}

impl Scalar for Time {
    fn magnitude(self) -> u64 {
        self.0
    }
}

impl<A: Scalar, B: Ord + Copy> Scalar for (A, B) {
    fn magnitude(self) -> u64 {
        self.0.magnitude()
    }
}

impl<A: Scalar, B: Ord + Copy> Keyed for (A, B) {
    type Key = Self;

    #[inline]
    fn key(&self) -> Self {
        *self
    }
}
