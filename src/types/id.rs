use std::fmt;
use std::num::{NonZeroU64, ParseIntError};
use std::str::FromStr;

use crate::Priority;

/// Names a message within its queue. Ids grow in send order, also across a restart.
///
/// An id prints as a number and parses back, so it can travel in a URL or a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(transparent))]
pub struct MessageId(pub(crate) u64);

impl MessageId {
    pub(crate) const FIRST: Self = Self(1);
    /// The highest that a [`Stamp`] can hold.
    pub(crate) const MAX: Self = Self(u64::MAX >> 5);

    /// The highest id that a queue may start from. A [`Stamp`] has room for twice as many,
    /// which is nine years at a message every nanosecond.
    pub(crate) const LIMIT: Self = Self(1 << 58);

    #[inline]
    pub(crate) fn plus(self, count: usize) -> Self {
        Self(self.0 + count as u64)
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for MessageId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

impl From<MessageId> for u64 {
    fn from(id: MessageId) -> Self {
        id.0
    }
}

/// An id and a priority in one word, ordered by id. It is never zero, so an `Option` round a
/// message needs no tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(NonZeroU64);

impl Stamp {
    /// For a place that is about to be filled.
    pub(crate) const ANY: Self = Self(NonZeroU64::MIN);

    #[inline]
    pub(crate) fn new(id: MessageId, priority: Priority) -> Self {
        Self(NonZeroU64::MIN | (id.0 << 5) | (u64::from(priority.get()) << 1))
    }

    #[inline]
    pub(crate) fn id(self) -> MessageId {
        MessageId(self.0.get() >> 5)
    }

    #[inline]
    pub(crate) fn priority(self) -> Priority {
        Priority::of_lane(((self.0.get() >> 1) & 0b1111) as usize)
    }
}
