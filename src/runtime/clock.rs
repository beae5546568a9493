//! A queue's own clock. It never steps, and carries on from where an earlier run left it.

use std::hash::{BuildHasher, RandomState};
use std::sync::{OnceLock, Weak};
use std::time::{Duration, SystemTime};

use super::manual_clock::{Driven, ManualClock};
use crate::types::time::{Clock, Moment, Time};

pub(crate) struct QueueClock {
    source: Source,
    /// What it shows at the source's origin.
    start: Time,
}

enum Source {
    /// This kind of instant goes on while the machine sleeps. The origin is the first reading, so
    /// that a queue which needs no time also works on targets that have none.
    Real(OnceLock<boot_time::Instant>),
    Manual {
        clock: ManualClock,
        origin: Time,
    },
}

/// The wall clock, as time since the Unix epoch. It only ever measures time spent down.
pub(super) fn wall_clock() -> Duration {
    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return Duration::ZERO;
    }
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl QueueClock {
    /// A clock that goes on from the `last` moment of an earlier run, if there was one.
    pub(crate) fn new(manual: Option<ManualClock>, last: Option<Moment>) -> Self {
        let source = match manual {
            None => Source::Real(OnceLock::new()),
            Some(clock) => Source::Manual {
                origin: clock.time(),
                clock,
            },
        };
        // Zero stands for "long ago", so no clock shows it.
        let mut clock = Self {
            source,
            start: Time(1),
        };
        if let Some(last) = last {
            clock.start = last.resumed_at(clock.wall()).max(clock.time());
        }
        clock
    }

    pub(super) fn is_manual(&self) -> bool {
        matches!(self.source, Source::Manual { .. })
    }

    /// Real queues must not retry in step with each other, and tests must agree from run to run.
    pub(super) fn jitter_seed(&self) -> u64 {
        match self.source {
            Source::Real(_) => RandomState::new().hash_one(()),
            Source::Manual { .. } => 0,
        }
    }

    /// Has a manual clock do the timer thread's work for `queue`.
    pub(super) fn drive(&self, queue: Weak<dyn Driven>) {
        if let Source::Manual { clock, .. } = &self.source {
            clock.drive(queue);
        }
    }

    /// What the manual clock shows when this one shows `time`.
    pub(super) fn on_manual_clock(&self, time: Time) -> Time {
        match self.source {
            Source::Manual { origin, .. } => origin.after(self.start.until(time)),
            Source::Real(_) => Time::NEVER,
        }
    }
}

impl Clock for QueueClock {
    fn time(&self) -> Time {
        let elapsed = match &self.source {
            Source::Real(origin) => origin.get_or_init(boot_time::Instant::now).elapsed(),
            Source::Manual { clock, origin } => origin.until(clock.time()),
        };
        self.start.after(elapsed).min(Time::LAST)
    }

    fn wall(&self) -> Duration {
        match &self.source {
            Source::Real(_) => wall_clock(),
            Source::Manual { clock, .. } => clock.origin() + Time::ZERO.until(clock.time()),
        }
    }
}
