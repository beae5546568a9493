//! The queues under test. Some features exclude each other, so it takes several.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use overtake::{
    AckMode, Backoff, Leftovers, Order, Overflow, Priority, PriorityQueue, Stats, TenantLimits,
};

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
    /// Most payloads are only on disk, and a low `disk_limit` keeps compaction busy.
    #[cfg(feature = "durable")]
    Durable,
}

impl Setup {
    pub const ALL: &[Self] = &[
        Self::Blocking,
        Self::Impatient,
        Self::Cumulative,
        #[cfg(feature = "durable")]
        Self::Durable,
    ];

    /// The three queues in memory share the run's messages. A send that syncs takes far longer.
    pub fn share_of(self, messages: u64) -> u64 {
        match self {
            #[cfg(feature = "durable")]
            Self::Durable => messages / 20,
            _ => messages.div_ceil(3),
        }
    }

    #[cfg_attr(not(feature = "durable"), expect(unused_variables))]
    pub fn queue(self, ledger: &Arc<Ledger>, folder: &Path) -> PriorityQueue<Serial> {
        let each_tenant = TenantLimits::new().weight(2).capacity(CAPACITY / 8);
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
                .tenant_limits(each_tenant.max_in_flight(4))
                .on_dead_letter(move |letter| ledger.end(letter.payload)),
            Self::Impatient => builder
                .ack_timeout(100 * TICK)
                .rate_limit(64, TICK)
                .rate_reserve(Priority::HIGH, 8)
                .tenant_limits(each_tenant.rate_limit(4, TICK))
                .observe()
                .overflow(Overflow::EvictLowest)
                // Never reached: the ledger could not tell a dropped letter from a lost one.
                .dead_letter_limit(usize::MAX),
            Self::Cumulative => builder
                .order(Order::Fifo)
                .overflow(Overflow::Reject)
                .tenant_limits(each_tenant),
            #[cfg(feature = "durable")]
            Self::Durable => {
                let limited = builder.memory_limit(16).disk_limit(128 << 10);
                let fair = limited.tenant_limits(each_tenant.rate_limit(4, TICK));
                return fair.open(folder).unwrap();
            }
        };
        builder.build().unwrap()
    }

    /// The next run of a queue that was shut down.
    #[cfg_attr(not(feature = "durable"), expect(unused_variables))]
    pub fn successor(self, leftovers: Leftovers<Serial>, folder: &Path) -> PriorityQueue<Serial> {
        match self {
            #[cfg(feature = "durable")]
            Self::Durable => PriorityQueue::builder().open(folder).unwrap(),
            _ => PriorityQueue::builder().restore(leftovers).build().unwrap(),
        }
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
        let common = [stats.acked, stats.retried, stats.withdrawn, stats.replaced];
        let own: &[u64] = match self {
            Self::Blocking => &[],
            Self::Impatient => &[stats.ack_timeouts, stats.evicted, stats.redriven],
            _ => &[stats.redriven],
        };
        deaths.iter().chain(&common).chain(own).all(|&it| it > 0)
    }
}
