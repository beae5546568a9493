use std::fmt;
use std::mem::ManuallyDrop;
use std::time::Duration;

use super::key::{Key, Names};
use super::time::Time;
use crate::runtime::Tracker;
use crate::{Priority, Ticket};

/// How to send one message: its priority, and any delay, TTL, rank, tenant, group or key.
///
/// Where a priority is all there is to say, pass the [`Priority`] itself.
///
/// The next message is chosen by priority, then by the [tenants'](Self::tenant) turns, then by
/// [rank](Self::rank), then by send order.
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
#[must_use]
pub struct SendOptions {
    pub(crate) priority: Priority,
    pub(crate) rank: i64,
    pub(crate) delay: Time,
    pub(crate) ttl: Time,
    /// Boxed, since moving three names through each call would take longer than the allocation.
    pub(crate) names: Option<Box<Names>>,
    pub(crate) tracker: Option<Tracker>,
}

impl Default for SendOptions {
    #[inline]
    fn default() -> Self {
        Self::new(Priority::default())
    }
}

/// A ticket follows one message, so a clone is not tracked.
impl Clone for SendOptions {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            names: self.names.clone(),
            tracker: None,
            ..*self
        }
    }
}

impl SendOptions {
    /// The longest tenant name, group or key, in bytes. A send with a longer one fails with
    /// [`SendError::KeyTooLong`](crate::SendError::KeyTooLong).
    pub const MAX_KEY_LEN: usize = 64 * 1024;

    /// Sends at `priority`, ready at once and for ever.
    #[inline]
    pub fn new(priority: Priority) -> Self {
        Self {
            priority,
            rank: 0,
            delay: Time::ZERO,
            ttl: Time::NEVER,
            names: None,
            tracker: None,
        }
    }

    /// Keeps the message back for this long after the queue accepts it. It then takes its place
    /// by priority and send order. `Duration::MAX` keeps it back for ever.
    #[inline]
    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = Time::ZERO.after(delay);
        self
    }

    /// Makes the message a dead letter if it is still waiting this long after its delay ends.
    ///
    /// A message in flight can be acked past its TTL. If it returns instead, it expires then.
    #[inline]
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = Time::ZERO.after(ttl);
        self
    }

    /// A finer priority inside the lane and the tenant: higher goes first, and the default is 0.
    /// For earliest deadline first, pass the deadline negated.
    ///
    /// A [group's](Self::group) order still holds, and [`Order::Fifo`](crate::Order::Fifo) ignores
    /// ranks.
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue, SendOptions};
    ///
    /// let queue = PriorityQueue::new();
    /// for (job, deadline) in [("tax return", 90), ("rent", 3)] {
    ///     queue.send(job, SendOptions::new(Priority::NORMAL).rank(-deadline))?;
    /// }
    /// assert_eq!(queue.consumer().recv()?.ack()?, "rent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn rank(mut self, rank: i64) -> Self {
        self.rank = rank;
        self
    }

    /// Says whose message this is. Within a lane tenants take turns, so one's backlog does not hold
    /// another's messages back, and each can have [limits](crate::TenantLimits) of its own.
    ///
    /// A tenant that becomes busy joins the back of the round, and idleness earns no credit.
    /// Messages without a tenant share one turn, and have no tenant limits.
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue, SendOptions};
    ///
    /// let queue = PriorityQueue::new();
    /// let from = |tenant| SendOptions::new(Priority::NORMAL).tenant(tenant);
    /// queue.send_batch((0..1000).map(|_| ("campaign", from("big"))))?;
    /// queue.send("receipt", from("small"))?;
    ///
    /// assert_eq!(queue.consumer().recv_batch(2)?.ack()?, ["campaign", "receipt"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn tenant(mut self, key: impl AsRef<str>) -> Self {
        self.names_mut().tenant = Some(Key::new(key.as_ref()));
        self
    }

    /// Puts the message in a group, whose messages go out one at a time in send order, over any
    /// number of consumers. Group names are shared by all tenants.
    ///
    /// A message that is delayed, or waits for a retry, holds up those behind it. The group's
    /// first message stands in the lane of the highest priority that waits in the group, so an
    /// urgent message pulls its predecessors forward, each to the back of that lane. When a message
    /// expires, is evicted or is cancelled, the rest move up.
    #[inline]
    pub fn group(mut self, key: impl AsRef<str>) -> Self {
        self.names_mut().group = Some(Key::new(key.as_ref()));
        self
    }

    /// The first wins: this send is refused, as [`Duplicate`](crate::SendError::Duplicate), while
    /// another message with the key is waiting or in flight.
    ///
    /// A message has one key, so this undoes an earlier [`coalesce_key`](Self::coalesce_key). Keys
    /// are shared by all tenants.
    #[inline]
    pub fn dedup_key(self, key: impl AsRef<str>) -> Self {
        self.key(key.as_ref(), false)
    }

    /// The newest wins. For each key, at most one message waits and at most one is in flight.
    ///
    /// - If one is waiting, it takes this payload, TTL, rank and ticket, the higher priority, the
    ///   earlier due time and a count of 0. It keeps its id, which the send returns, its tenant, its
    ///   group and its place by send order. The TTL runs from that due time, or from now if it has
    ///   passed. The exchange needs no room, so it never waits for any.
    /// - If one is in flight, this message needs room like any other, and is held until that one is
    ///   settled. Should the old one come back, it gives way. So a handler can send its own next run,
    ///   and then ack.
    ///
    /// A displaced payload is dropped, and [counted](crate::Stats::replaced). Keys are shared with
    /// [`dedup_key`](Self::dedup_key), and each send picks its own policy.
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue, SendOptions};
    ///
    /// let queue = PriorityQueue::new();
    /// let update = SendOptions::new(Priority::NORMAL).coalesce_key("price of tea");
    /// assert_eq!(queue.send(3, update.clone())?, queue.send(4, update)?);
    /// assert_eq!(queue.drain(), [4]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn coalesce_key(self, key: impl AsRef<str>) -> Self {
        self.key(key.as_ref(), true)
    }

    /// Adds a [`Ticket`], which tells what became of the message. It works with every form of send.
    ///
    /// A clone of the options is not tracked. If they were tracked already, the earlier ticket says
    /// [`NotSent`](crate::Outcome::NotSent).
    #[inline]
    pub fn tracked(mut self) -> (Self, Ticket) {
        let (tracker, ticket) = Ticket::new();
        self.tracker = Some(tracker);
        (self, ticket)
    }

    #[inline]
    fn key(mut self, key: &str, coalesces: bool) -> Self {
        let names = self.names_mut();
        (names.key, names.coalesces) = (Some(Key::new(key)), coalesces);
        self
    }

    #[inline]
    fn names_mut(&mut self) -> &mut Names {
        self.names.get_or_insert_default()
    }

    #[inline(always)]
    pub(crate) fn names(&self) -> &Names {
        self.names.as_deref().unwrap_or(&Names::NONE)
    }

    /// Whether the priority is all that is set. Such a message takes the queue's fast path.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        (self.rank, self.delay, self.ttl) == (0, Time::ZERO, Time::NEVER)
            && self.names.is_none()
            && self.tracker.is_none()
    }

    /// For [plain](Self::is_plain) options. They own nothing, and this spares the hot path a call to
    /// find that out.
    #[inline(always)]
    pub(crate) fn into_priority(self) -> Priority {
        ManuallyDrop::new(self).priority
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
        if !self.is_plain() {
            let names = self.names();
            let policy = ["dedup_key", "coalesce_key"][usize::from(names.coalesces)];
            options
                .field("delay", &Time::ZERO.until(self.delay))
                .field("ttl", &Time::ZERO.until(self.ttl))
                .field("group", &names.group)
                .field(policy, &names.key)
                .field("tenant", &names.tenant)
                .field("rank", &self.rank)
                .field("tracked", &self.tracker.is_some());
        }
        options.finish()
    }
}
