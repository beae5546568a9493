//! Time as the rules see it: a number that they are told.

use std::cell::OnceCell;
use std::time::Duration;

/// Nanoseconds on a queue's clock, or a span of them. Sums saturate at [`NEVER`](Self::NEVER),
/// 584 years away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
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
    pub(crate) fn plus(self, span: Self) -> Self {
        Self(self.0.saturating_add(span.0))
    }

    /// The inverse of [`after`](Self::after); zero if `later` has passed.
    #[inline]
    pub(crate) fn until(self, later: Self) -> Duration {
        match later {
            Self::NEVER => Duration::MAX,
            _ => Duration::from_nanos(later.0.saturating_sub(self.0)),
        }
    }
}

/// One moment on a queue's clock and on the wall clock, which ties two runs of a queue together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Moment {
    pub(crate) time: Time,
    /// Since the Unix epoch.
    pub(crate) wall: Duration,
}

impl Moment {
    /// What the clock shows in the next run, when the wall clock says `wall`. Only the time spent
    /// down is taken from the wall clock, and none if that was set back.
    pub(crate) fn resumed_at(self, wall: Duration) -> Time {
        let down = wall.saturating_sub(self.wall);
        self.time.after(down).min(Time::LAST)
    }
}

/// Where time comes from.
pub(crate) trait Clock: Send + Sync {
    fn time(&self) -> Time;

    /// The wall clock, as time since the Unix epoch.
    fn wall(&self) -> Duration;
}

/// The time of one operation. Reading a clock costs more than a whole plain send, so it is read
/// on first use, if ever.
pub(crate) struct Now<'a> {
    clock: &'a dyn Clock,
    time: OnceCell<Time>,
    wall_at_zero: OnceCell<Duration>,
}

impl<'a> Now<'a> {
    #[inline]
    pub(crate) fn new(clock: &'a dyn Clock) -> Self {
        Self {
            clock,
            time: OnceCell::new(),
            wall_at_zero: OnceCell::new(),
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Time {
        *self.time.get_or_init(|| self.clock.time())
    }

    /// Whether `deadline` has come. Neither the beginning nor the end of time needs the clock.
    #[inline]
    pub(crate) fn has_reached(&self, deadline: Time) -> bool {
        deadline == Time::ZERO || deadline != Time::NEVER && deadline <= self.get()
    }

    /// What is left until `deadline`.
    pub(crate) fn until(&self, deadline: Time) -> Duration {
        match deadline {
            Time::ZERO | Time::NEVER => Time::ZERO.until(deadline),
            _ => self.get().until(deadline),
        }
    }

    /// An earlier moment, for something that fell due then.
    pub(crate) fn rewound_to(&self, time: Time) -> Self {
        Self {
            clock: self.clock,
            time: time.into(),
            wall_at_zero: self.wall_at_zero.clone(),
        }
    }

    /// This moment by the wall clock.
    pub(crate) fn wall(&self) -> Duration {
        let since_zero = |time| Time::ZERO.until(time);
        let at_zero = self.wall_at_zero.get_or_init(|| {
            let (wall, time) = (self.clock.wall(), self.clock.time());
            wall.saturating_sub(since_zero(time))
        });
        *at_zero + since_zero(self.get())
    }
}
