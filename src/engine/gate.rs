//! What keeps ready messages back at the receive, for the whole queue: a pause, a shutdown,
//! `max_in_flight`, and the rate limit with its reserves.

use super::journal::Journal;
use super::throttle::{Pause, RecentDeliveries};
use crate::config::{Limits, RateLimit};
use crate::types::priority::LANES;
use crate::types::record::{Note, NoteId};
use crate::types::time::{Now, Time};
use crate::{Priority, QueueConfig};

pub(super) struct Gate {
    /// Whether none of the rest applies, which is all that a plain receive reads.
    wide_open: bool,
    pause: Pause,
    stopped: bool,
    max_in_flight: Option<usize>,
    /// Handlers that are still running after their ack timeout. They keep their places.
    overdue: usize,
    rate_limit: Option<RateLimit>,
    reserve: Option<[u32; LANES]>,
    recent: RecentDeliveries,
    recent_by_lane: [usize; LANES],
}

impl Gate {
    pub(super) fn new(config: &QueueConfig) -> Self {
        let mut gate = Self {
            wide_open: true,
            pause: Pause::default(),
            stopped: false,
            max_in_flight: None,
            overdue: 0,
            rate_limit: None,
            reserve: Some(config.rate_reserve).filter(|reserve| *reserve != [0; LANES]),
            recent: RecentDeliveries::default(),
            recent_by_lane: [0; LANES],
        };
        gate.set_limits(config.limits);
        gate
    }

    fn update(&mut self) {
        let limited = self.max_in_flight.is_some() || self.rate_limit.is_some();
        self.wide_open = !(self.pause.is_on() || self.stopped || limited);
    }

    pub(super) fn set_limits(&mut self, limits: Limits) {
        (self.max_in_flight, self.rate_limit) = (limits.max_in_flight, limits.rate_limit);
        self.update();
    }

    pub(super) fn change_pause(&mut self, change: impl FnOnce(&mut Pause)) {
        change(&mut self.pause);
        self.update();
    }

    pub(super) fn is_paused(&self) -> bool {
        self.pause.is_on()
    }

    pub(super) fn stop(&mut self) {
        self.stopped = true;
        self.update();
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stopped
    }

    pub(super) fn set_overdue(&mut self, is_overdue: bool) {
        self.overdue = self.overdue + usize::from(is_overdue) - usize::from(!is_overdue);
    }

    #[inline(always)]
    pub(super) fn is_wide_open(&self) -> bool {
        self.wide_open
    }

    /// How many messages may pass now, if they are urgent enough.
    #[inline]
    pub(super) fn allowance(&self, in_flight: usize) -> usize {
        if self.wide_open {
            return usize::MAX;
        }
        if self.pause.is_on() || self.stopped {
            return 0;
        }
        let places = self.max_in_flight.unwrap_or(usize::MAX);
        let places = places.saturating_sub(in_flight + self.overdue);
        places.min(self.recent.places(self.rate_limit))
    }

    /// The lowest lane that the reserves let pass now.
    #[inline]
    pub(super) fn floor(&self) -> Priority {
        let (Some(reserve), Some(limit)) = (&self.reserve, self.rate_limit) else {
            return Priority::LOWEST;
        };
        let (mut floor, mut taken_below) = (Priority::LOWEST, 0);
        for lane in Priority::ALL {
            let kept = reserve[lane.lane()];
            if kept > 0 && taken_below >= (limit.deliveries - kept) as usize {
                floor = lane;
            }
            taken_below += self.recent_by_lane[lane.lane()];
        }
        floor
    }

    #[inline]
    pub(super) fn count_delivery(&mut self, lane: Priority, now: &Now, journal: &mut Journal) {
        if self.rate_limit.is_some() {
            let (at, tenant) = (now.get(), None);
            self.recall_delivery(
                journal.note(|| Note::Delivery { at, lane, tenant }),
                at,
                lane,
            );
        }
    }

    /// Counts a delivery that already has its note.
    pub(super) fn recall_delivery(&mut self, note: NoteId, at: Time, lane: Priority) {
        self.recent.count(note, at, lane);
        self.recent_by_lane[lane.lane()] += 1;
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = Note> {
        self.recent.iter().map(|(at, lane)| Note::Delivery {
            at,
            lane,
            tenant: None,
        })
    }

    pub(super) fn catch_up(&mut self, now: &Now, journal: &mut Journal) {
        self.pause.catch_up(now);
        let forgotten = |lane: Priority| self.recent_by_lane[lane.lane()] -= 1;
        self.recent
            .catch_up(self.rate_limit, now, journal, forgotten);
        self.update();
    }

    /// When the gate may next let more through by itself.
    pub(super) fn alarm(&self) -> Time {
        let holds_back =
            self.recent.places(self.rate_limit) == 0 || self.floor() > Priority::LOWEST;
        match holds_back || self.rate_limit.is_none() {
            true => self
                .pause
                .alarm()
                .min(self.recent.first_end(self.rate_limit)),
            false => self.pause.alarm(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn urgent_deliveries_use_their_reserve_and_not_the_share_of_the_rest() {
        let mut config = QueueConfig::default();
        let (deliveries, per) = (4, Duration::from_secs(1));
        config.limits.rate_limit = Some(RateLimit { deliveries, per });
        config.rate_reserve[Priority::HIGH.lane()] = 2;
        let mut gate = Gate::new(&config);

        gate.recall_delivery(NoteId(0), Time::ZERO, Priority::HIGHEST);
        gate.recall_delivery(NoteId(1), Time::ZERO, Priority::LOW);
        assert_eq!(
            (gate.floor(), gate.alarm()),
            (Priority::LOWEST, Time::NEVER)
        );
        gate.recall_delivery(NoteId(2), Time::ZERO, Priority::LOW);
        assert_eq!((gate.floor(), gate.allowance(0)), (Priority::HIGH, 1));
        assert_eq!(gate.alarm(), Time::ZERO.after(per));
    }
}
