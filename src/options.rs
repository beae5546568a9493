use std::fmt;
use std::time::Duration;

use crate::Priority;
use crate::key::Key;
use crate::message::Terms;
use crate::time::Time;

/// How to send one message: its priority, and any delay, TTL, group or dedup key.
///
/// Where a priority is all there is to say, pass the [`Priority`] itself.
///
/// ```
/// use std::time::Duration;
/// use overtake::{Priority, PriorityQueue, SendOptions};
///
/// let queue = PriorityQueue::new();
/// let options = SendOptions::new(Priority::HIGHEST)
///     .ttl(Duration::from_secs(300))
///     .dedup_key("login:4711");
///
/// assert!(queue.send("your code is 1234", options.clone()).is_ok());
/// assert!(queue.send("your code is 1234", options).is_err());
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct SendOptions {
    pub(crate) priority: Priority,
    pub(crate) terms: Option<Box<Terms>>,
}

impl SendOptions {
    /// The longest group or dedup key, in bytes. A send with a longer one fails with
    /// [`SendError::KeyTooLong`](crate::SendError::KeyTooLong).
    pub const MAX_KEY_LEN: usize = 64 * 1024;

    /// Sends at `priority`, ready at once and for ever.
    #[inline]
    pub fn new(priority: Priority) -> Self {
        Self {
            priority,
            terms: None,
        }
    }

    /// Keeps the message back for this long after the queue accepts it. It then takes its place
    /// by priority and send order. `Duration::MAX` keeps it back for ever.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.terms.get_or_insert_default().due = Time::ZERO.after(delay);
        self
    }

    /// Makes the message a dead letter if it is still waiting this long after its delay ends.
    ///
    /// A message in flight can be acked past its TTL. If it returns instead, it expires then.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.terms.get_or_insert_default().expires = Time::ZERO.after(ttl);
        self
    }

    /// Puts the message in a group, whose messages go out one at a time in send order, over any
    /// number of consumers.
    ///
    /// A message that is delayed, or waits for a retry, holds up those behind it. The group's
    /// first message stands in the lane of the highest priority that waits in the group, so an
    /// urgent message pulls its predecessors forward. Each joins the back of that lane, so a long
    /// group does not hold up other urgent messages. When a message expires, is evicted or is
    /// cancelled, the rest move up.
    pub fn group(mut self, key: impl AsRef<str>) -> Self {
        self.terms.get_or_insert_default().group = Some(Key::new(key.as_ref()));
        self
    }

    /// Refuses other messages with this key, as [`Duplicate`](crate::SendError::Duplicate), until
    /// this one is acked, dead or taken out.
    pub fn dedup_key(mut self, key: impl AsRef<str>) -> Self {
        self.terms.get_or_insert_default().dedup_key = Some(Key::new(key.as_ref()));
        self
    }
}

impl From<Priority> for SendOptions {
    #[inline]
    fn from(priority: Priority) -> Self {
        Self::new(priority)
    }
}

impl fmt::Debug for SendOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("SendOptions");
        options.field("priority", &self.priority);
        if let Some(terms) = &self.terms {
            options
                .field("delay", &Time::ZERO.until(terms.due))
                .field("ttl", &Time::ZERO.until(terms.expires))
                .field("group", &terms.group)
                .field("dedup_key", &terms.dedup_key);
        }
        options.finish()
    }
}
