use std::fmt;
use std::time::Duration;

use super::priority::LANES;

/// One consistent view of a queue, from [`PriorityQueue::stats`](crate::PriorityQueue::stats).
///
/// Every message that was sent is counted in exactly one place:
///
/// ```
/// # let queue = overtake::PriorityQueue::new();
/// # queue.send((), overtake::Priority::LOW).unwrap();
/// let stats = queue.stats();
/// let here = stats.waiting + stats.in_flight + stats.dead_letters;
/// let ended = stats.acked + stats.withdrawn + stats.replaced;
/// let dead_and_gone = stats.dead_letters_taken + stats.dead_letters_dropped;
/// assert_eq!(stats.sent, here as u64 + ended + dead_and_gone);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Stats {
    /// Messages that wait: `ready + delayed + held + buffered`.
    pub waiting: usize,
    /// Waiting messages by their own priority, which is the index.
    pub depth: [usize; LANES],
    /// Waiting messages that are in the lanes, even if a pause or a limit keeps them back.
    pub ready: usize,
    /// Waiting messages whose delay or backoff has not ended.
    pub delayed: usize,
    /// Waiting messages that are held behind their group or their key.
    pub held: usize,
    /// Waiting messages in the buffers of eager consumers.
    pub buffered: usize,
    /// Messages that were received and are not settled.
    pub in_flight: usize,
    /// Dead letters that the queue now stores.
    pub dead_letters: usize,

    /// Consumers that are attached.
    pub consumers: usize,
    /// Consumers that are asleep in a receive.
    pub waiting_receivers: usize,
    /// Senders that stand in line for room.
    pub blocked_senders: usize,

    /// All messages accepted, those that the queue started with included.
    pub sent: u64,
    /// Messages that ended in an ack.
    pub acked: u64,
    /// Waiting messages taken out by `cancel`, `drain`, or the `shutdown` of an in-memory queue.
    pub withdrawn: u64,
    /// Dead letters handed over: taken, discarded, given to the callback, or among leftovers.
    pub dead_letters_taken: u64,
    /// Dead letters lost to the dead-letter limit.
    pub dead_letters_dropped: u64,

    /// Failed deliveries whose message went back to wait.
    pub retried: u64,
    /// Deliveries that outlasted the ack timeout.
    pub ack_timeouts: u64,
    /// Dead letters put back by `redrive`.
    pub redriven: u64,
    /// Deaths as [`TooManyRedeliveries`](crate::DeadReason::TooManyRedeliveries).
    pub exhausted: u64,
    /// Deaths as [`Rejected`](crate::DeadReason::Rejected).
    pub rejected: u64,
    /// Deaths as [`Expired`](crate::DeadReason::Expired).
    pub expired: u64,
    /// Deaths as [`Evicted`](crate::DeadReason::Evicted).
    pub evicted: u64,
    /// Messages that gave way to a newer one with their
    /// [coalescing key](crate::SendOptions::coalesce_key).
    #[cfg_attr(feature = "serde", serde(default))]
    pub replaced: u64,

    /// On an [observed](crate::QueueBuilder::observe) queue, how long the oldest ready message of
    /// each priority has been ready, in a lane or an eager buffer. Its own priority is the index.
    #[cfg_attr(feature = "serde", serde(default, with = "super::stored::ages"))]
    pub oldest_ready: [Option<Duration>; LANES],
    /// On an observed queue, how long the oldest unsettled delivery has been in flight.
    #[cfg_attr(feature = "serde", serde(default))]
    pub longest_in_flight: Option<Duration>,
}

/// One tenant's share of a queue, from [`Tenant::stats`](crate::Tenant::stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct TenantStats {
    /// Its messages that wait: ready, delayed, held or buffered.
    pub waiting: usize,
    /// Its messages that were received and are not settled.
    pub in_flight: usize,
}

/// One line that accounts for every message, such as
/// `9 sent: 3 waiting (p9: 1, p2: 2), 1 in flight, 4 acked, 1 dead`.
impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} sent: {} waiting", self.sent, self.waiting)?;
        let lanes = self.depth.iter().enumerate().rev();
        let busy: Vec<_> = lanes
            .filter(|(_, depth)| **depth > 0)
            .map(|(priority, depth)| format!("p{priority}: {depth}"))
            .collect();
        if !busy.is_empty() {
            write!(f, " ({})", busy.join(", "))?;
        }
        write!(f, ", {} in flight, {} acked", self.in_flight, self.acked)?;
        write!(f, ", {} dead", self.dead_letters)?;
        let rare = [
            (self.withdrawn, "withdrawn"),
            (self.replaced, "replaced"),
            (self.dead_letters_taken, "dead and taken"),
            (self.dead_letters_dropped, "dead and dropped"),
        ];
        rare.iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}
