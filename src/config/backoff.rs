use std::time::Duration;

use crate::ConfigError;

/// How long a failed message waits before its next delivery. Other messages flow meanwhile.
///
/// The default is `exponential(1 s, 60 s)` with jitter, so that a short outage does not spend
/// every attempt, and what failed together does not return together.
///
/// ```
/// use std::time::Duration;
/// use overtake::{Backoff, PriorityQueue};
///
/// let backoff = Backoff::exponential(Duration::from_millis(100), Duration::from_secs(10));
/// let queue = PriorityQueue::<String>::builder().backoff(backoff.with_jitter()).build()?;
/// # Ok::<(), overtake::ConfigError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Backoff {
    pub(crate) first: Duration,
    pub(crate) max: Duration,
    pub(crate) jitter: bool,
}

impl Backoff {
    /// No wait: a failed message is ready again at once, in its old place.
    pub const fn none() -> Self {
        Self::fixed(Duration::ZERO)
    }

    /// The same wait after every failure.
    pub const fn fixed(wait: Duration) -> Self {
        Self::exponential(wait, wait)
    }

    /// Waits `first` after the first failure and twice as long after each next one, up to `max`.
    /// A queue refuses to build if `first` is longer than `max`.
    pub const fn exponential(first: Duration, max: Duration) -> Self {
        Self {
            first,
            max,
            jitter: false,
        }
    }

    /// Shortens each wait by a random amount, up to half, so that messages that failed together
    /// do not all return together. Under a [`ManualClock`](crate::ManualClock) the amounts are the
    /// same in every run.
    pub const fn with_jitter(mut self) -> Self {
        self.jitter = true;
        self
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        if self.first > self.max {
            let allowed = "a first wait no longer than the longest";
            return Err(ConfigError::new("backoff", self.first..=self.max, allowed));
        }
        Ok(())
    }

    /// The wait after a message's failure, when it had failed `earlier` times before.
    pub(crate) fn wait(&self, earlier: u32, random: impl FnOnce() -> u64) -> Duration {
        // Doubled this often, a nanosecond is longer than any `Duration`.
        const ENOUGH: u32 = 95;
        let nanos = self
            .first
            .as_nanos()
            .saturating_mul(1 << earlier.min(ENOUGH));
        let mut nanos = nanos.min(self.max.as_nanos());
        if self.jitter && nanos < Duration::MAX.as_nanos() {
            nanos -= u128::from(random()) % (nanos / 2 + 1);
        }
        Duration::new(
            (nanos / 1_000_000_000) as u64,
            (nanos % 1_000_000_000) as u32,
        )
    }
}

impl Default for Backoff {
    fn default() -> Self {
        Self::exponential(Duration::from_secs(1), Duration::from_secs(60)).with_jitter()
    }
}
