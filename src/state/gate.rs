//! What keeps ready messages back at the receive: pause, shutdown, `max_in_flight` and the rate
//! limit.

use super::sorted::Sorted;
use crate::QueueConfig;
use crate::config::RateLimit;
use crate::time::{Now, Time};

pub(super) struct Gate {
    /// Whether none of the rest applies, which is all that a plain receive reads.
    wide_open: bool,
    /// Whether there is a pause with no end.
    paused: bool,
    /// The latest end of the timed pauses, until it has passed.
    paused_until: Option<Time>,
    stopped: bool,
    max_in_flight: Option<usize>,
    rate_limit: Option<RateLimit>,
    /// A token bucket would be smaller, but lets twice the limit through in one span.
    recent: Sorted<Turn>,
    last: Turn,
}

/// When a delivery stops counting against the rate limit, and a serial number.
pub(super) type Turn = (Time, u64);

impl Gate {
    pub(super) fn new(config: &QueueConfig) -> Self {
        let mut gate = Self {
            wide_open: false,
            paused: false,
            paused_until: None,
            stopped: false,
            max_in_flight: config.max_in_flight,
            rate_limit: config.rate_limit,
            recent: Sorted::default(),
            last: (Time::ZERO, 0),
        };
        gate.review();
        gate
    }

    fn review(&mut self) {
        let limited = self.max_in_flight.is_some() || self.rate_limit.is_some();
        self.wide_open = !(self.is_paused() || self.stopped || limited);
    }

    pub(super) fn is_paused(&self) -> bool {
        self.paused || self.paused_until.is_some()
    }

    pub(super) fn pause_until(&mut self, end: Time) {
        match end {
            Time::NEVER => self.paused = true,
            _ => self.paused_until = self.paused_until.max(Some(end)),
        }
        self.review();
    }

    /// Ends the pause with no end, and a timed one that ends by `time`.
    pub(super) fn resume(&mut self, time: Time) {
        self.paused = false;
        self.end_timed_pause(time);
    }

    pub(super) fn end_timed_pause(&mut self, now: Time) {
        self.paused_until.take_if(|end| *end <= now);
        self.review();
    }

    pub(super) fn stop(&mut self) {
        self.stopped = true;
        self.wide_open = false;
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped
    }

    #[inline]
    pub(super) fn is_wide_open(&self) -> bool {
        self.wide_open
    }

    /// How many messages may pass now.
    #[inline]
    pub(super) fn allowance(&self, in_flight: usize) -> usize {
        if self.wide_open {
            return usize::MAX;
        }
        if self.is_paused() || self.stopped {
            return 0;
        }
        let slots = self.max_in_flight.map(|max| max - in_flight);
        slots.unwrap_or(usize::MAX).min(self.rate_allowance())
    }

    fn rate_allowance(&self) -> usize {
        self.rate_limit.map_or(usize::MAX, |limit| {
            limit.deliveries as usize - self.recent.len()
        })
    }

    pub(super) fn count_deliveries(&mut self, count: usize, now: &Now) {
        let Some(limit) = self.rate_limit else { return };
        let until = now.get().after(limit.per);
        for _ in 0..count {
            self.last = (until, self.last.1 + 1);
            self.recent.insert(self.last);
        }
    }

    #[cfg(feature = "durable")]
    pub(super) fn last_turn(&self) -> Option<Turn> {
        self.rate_limit.map(|_| self.last)
    }

    /// Forgets `count` deliveries that were counted together, and ended with `last`.
    #[cfg(feature = "durable")]
    pub(super) fn refund(&mut self, (until, last): Turn, count: usize) {
        for serial in (0..=last).rev().take(count) {
            self.recent.remove((until, serial));
        }
    }

    pub(super) fn forget_old_deliveries(&mut self, now: &Now) {
        while self
            .recent
            .pop_first_if(|(until, _)| *until <= now.get())
            .is_some()
        {}
    }

    /// When a timed pause ends or a spent rate limit has room again, whichever is first.
    pub(super) fn reopens_at(&self) -> Time {
        let rate = match self.recent.first() {
            Some((until, _)) if self.rate_allowance() == 0 => *until,
            _ => Time::NEVER,
        };
        rate.min(self.paused_until.unwrap_or(Time::NEVER))
    }
}
