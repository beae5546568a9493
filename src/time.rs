//! Time as the rules see it: a number that they are told.

use std::cell::OnceCell;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use boot_time::Instant;

use crate::ManualClock;

/// Nanoseconds on a queue's clock. Sums saturate at [`NEVER`](Self::NEVER), 584 years away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(pub(crate) u64);

impl Time {
    pub(crate) const ZERO: Self = Self(0);
    /// The latest time that a clock can show.
    pub(crate) const LAST: Self = Self(u64::MAX - 1);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    #[inline]
    pub(crate) fn after(self, wait: Duration) -> Self {
        self.plus(Self(wait.as_nanos().try_into().unwrap_or(u64::MAX)))
    }

    #[inline]
    pub(crate) fn plus(self, offset: Self) -> Self {
        Self(self.0.saturating_add(offset.0))
    }

    /// The inverse of [`after`](Self::after); zero if `later` has passed.
    pub(crate) fn until(self, later: Self) -> Duration {
        match later {
            Self::NEVER => Duration::MAX,
            _ => Duration::from_nanos(later.0.saturating_sub(self.0)),
        }
    }
}

/// The wall clock, as time since the Unix epoch. It only ever measures time spent down.
pub(crate) fn wall_clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(crate) enum Clock {
    /// It goes on while the machine sleeps, and ignores steps of the wall clock.
    Monotonic {
        origin: Instant,
    },
    Manual(ManualClock),
}

impl Clock {
    pub(crate) fn real() -> Self {
        Self::Monotonic {
            origin: Instant::now(),
        }
    }

    /// Real queues must not retry in step with each other, and tests must agree from run to run.
    pub(crate) fn jitter_seed(&self) -> u64 {
        match self {
            Self::Monotonic { .. } => RandomState::new().hash_one(()),
            Self::Manual(_) => 0,
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> Now<'_> {
        Now {
            clock: self,
            time: OnceCell::new(),
        }
    }

    fn read(&self) -> Time {
        match self {
            Self::Monotonic { origin } => Time::ZERO.after(origin.elapsed()),
            Self::Manual(clock) => clock.time(),
        }
    }
}

/// The time of one operation. Reading a clock costs as much as a whole plain send, so it is
/// read on first use, if ever.
pub(crate) struct Now<'a> {
    clock: &'a Clock,
    time: OnceCell<Time>,
}

impl Now<'_> {
    pub(crate) fn get(&self) -> Time {
        *self.time.get_or_init(|| self.clock.read())
    }

    /// An earlier moment, for something that fell due then.
    pub(crate) fn rewound_to(&self, time: Time) -> Self {
        Self {
            clock: self.clock,
            time: time.into(),
        }
    }

    /// This moment by the wall clock.
    pub(crate) fn wall(&self) -> Duration {
        let origin = match self.clock {
            Clock::Monotonic { origin } => wall_clock().saturating_sub(origin.elapsed()),
            Clock::Manual(clock) => clock.origin(),
        };
        origin + Time::ZERO.until(self.get())
    }
}
