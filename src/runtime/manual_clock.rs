use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::clock::wall_clock;
use crate::types::time::Time;

/// A clock that moves only when told to, so that a test of an hour's backoff takes no time.
///
/// It drives backoff, delays, TTLs, ack timeouts, timed pauses and the rate limit, and under it
/// jitter is the same in every run. The timeout, linger and grace arguments of methods stay in real
/// time. Clones share one time, and one clock can drive several queues. Time that it advances
/// between a shutdown and a restore is time spent down.
///
/// ```
/// use std::time::Duration;
/// use overtake::{ManualClock, Priority, PriorityQueue, SendOptions};
///
/// let hour = Duration::from_secs(3600);
/// let clock = ManualClock::new();
/// let queue = PriorityQueue::builder().clock(clock.clone()).build()?;
/// let mut consumer = queue.consumer();
///
/// queue.send("reminder", SendOptions::new(Priority::NORMAL).delay(hour))?;
/// assert!(consumer.try_recv().is_err());
/// clock.advance(hour);
/// assert_eq!(consumer.try_recv()?.ack()?, "reminder");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ManualClock {
    origin: Duration,
    time: Arc<AtomicU64>,
    dial: Arc<Mutex<Dial>>,
}

struct Dial {
    /// Where the time is heading: ahead of it only during an `advance`.
    target: Time,
    queues: Vec<Weak<dyn Driven>>,
}

/// A queue, as its manual clock sees it.
pub(crate) trait Driven: Send + Sync {
    /// Does all that is due, and says when the clock must next stop for it.
    fn tick(&self) -> Time;
}

impl ManualClock {
    /// A clock that stands still.
    pub fn new() -> Self {
        let dial = Dial {
            target: Time::ZERO,
            queues: Vec::new(),
        };
        Self {
            origin: wall_clock(),
            time: Arc::default(),
            dial: Arc::new(Mutex::new(dial)),
        }
    }

    /// Moves time forward. When this returns, all that fell due has happened, each at its own
    /// time. What was set for `Duration::MAX` never falls due.
    pub fn advance(&self, by: Duration) {
        let target = {
            let mut dial = self.dial.lock();
            dial.target = dial.target.after(by).min(Time::LAST);
            dial.target
        };
        loop {
            let arrived = self.time() >= target;
            // A dead-letter callback can give a queue that has just ticked a new deadline, so
            // only a second round's answer is complete.
            self.tick();
            let next = self.tick();
            if arrived && next > target {
                return;
            }
            self.time.fetch_max(next.min(target).0, Ordering::AcqRel);
        }
    }

    fn tick(&self) -> Time {
        let queues = self.dial.lock().queues.clone();
        let alarms = queues.iter().filter_map(Weak::upgrade).map(|q| q.tick());
        alarms.min().unwrap_or(Time::NEVER)
    }

    pub(crate) fn drive(&self, queue: Weak<dyn Driven>) {
        let queues = &mut self.dial.lock().queues;
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(queue);
    }

    pub(crate) fn time(&self) -> Time {
        Time(self.time.load(Ordering::Acquire))
    }

    /// What the wall clock showed at this clock's zero.
    pub(crate) fn origin(&self) -> Duration {
        self.origin
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManualClock")
            .field("elapsed", &Time::ZERO.until(self.time()))
            .finish()
    }
}
