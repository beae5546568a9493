//! The queues under test. Some features exclude each other, so it takes three.

use std::sync::Arc;
use std::time::Duration;

use overtake::{AckMode, Backoff, Order, Overflow, Priority, PriorityQueue, Stats};

use crate::ledger::{Ledger, Serial};

pub const CAPACITY: usize = 128;
/// The unit of all delays, TTLs and timeouts: short, so that timers race with everything.
pub const TICK: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setup {
    /// Senders block, lanes are weighted, and dead letters go to a callback.
    Blocking,
    /// Deliveries time out, a rate limit applies, and a full queue evicts.
    Impatient,
    /// Acks are cumulative, the order is FIFO, and a full queue refuses.
    Cumulative,
}

impl Setup {
    pub const ALL: [Self; 3] = [Self::Blocking, Self::Impatient, Self::Cumulative];

    pub fn queue(self, ledger: &Arc<Ledger>) -> PriorityQueue<Serial> {
        let ledger = Arc::clone(ledger);
        let builder = PriorityQueue::builder()
            .capacity(CAPACITY)
            .headroom(Priority::HIGH, 8)
            .max_redeliveries(1)
            .backoff(Backoff::exponential(TICK, 4 * TICK).with_jitter());
        let builder = match self {
            Self::Blocking => builder
                .order(Order::Weighted([1, 1, 2, 2, 3, 3, 5, 5, 8, 8]))
                .max_in_flight(48)
                .on_dead_letter(move |letter| ledger.end(letter.payload)),
            Self::Impatient => builder
                .ack_timeout(100 * TICK)
                .rate_limit(64, TICK)
                .overflow(Overflow::EvictLowest)
                // Never reached: the ledger could not tell a dropped letter from a lost one.
                .dead_letter_limit(usize::MAX),
            Self::Cumulative => builder.order(Order::Fifo).overflow(Overflow::Reject),
        };
        builder.build().unwrap()
    }

    /// How many messages are sent before any worker starts. Workers that keep up would otherwise
    /// leave nothing to evict.
    pub fn head_start(self) -> u64 {
        match self {
            Self::Impatient => 8 * CAPACITY as u64,
            _ => 0,
        }
    }

    pub fn ack_modes(self) -> &'static [AckMode] {
        match self {
            Self::Cumulative => &[AckMode::Cumulative, AckMode::Individual],
            _ => &[AckMode::Individual, AckMode::Individual, AckMode::Auto],
        }
    }

    /// Whether the traffic reached each kind of ending that this queue has.
    pub fn was_exercised(self, stats: &Stats) -> bool {
        let deaths = [stats.exhausted, stats.rejected, stats.expired];
        let common = [stats.acked, stats.retried, stats.withdrawn];
        let own: &[u64] = match self {
            Self::Blocking => &[],
            Self::Impatient => &[stats.ack_timeouts, stats.evicted, stats.redriven],
            Self::Cumulative => &[stats.redriven],
        };
        deaths.iter().chain(&common).chain(own).all(|&it| it > 0)
    }
}
