//! What falls due: expiries, ack timeouts, delays, and room under the rate limit.
//!
//! A timer is removed as soon as its message no longer needs it.

use super::sorted::Sorted;
use super::{Effect, State};
use crate::DeadReason;
use crate::message::{ConsumerId, Parked, Stamp, Token};
use crate::priority::LANES;
use crate::time::{Now, Time};

type Timers<X> = Sorted<(Time, X)>;

pub(super) struct Schedule {
    /// Nothing falls due before this. A cancelled timer can leave it too early, which is harmless.
    alarm: Time,
    /// By priority, because a lane's messages leave in the order of its timers.
    expiries: [Timers<Stamp>; LANES],
    /// Like `alarm`, for the `expiries` alone. It spares other timers a look at all ten.
    first_expiry: Time,
    ack_timeouts: Timers<(Token, ConsumerId)>,
    delays: Timers<Stamp>,
}

impl Default for Schedule {
    fn default() -> Self {
        Self {
            alarm: Time::NEVER,
            expiries: Default::default(),
            first_expiry: Time::NEVER,
            ack_timeouts: Timers::default(),
            delays: Timers::default(),
        }
    }
}

impl Schedule {
    #[inline]
    pub(super) fn cancel_expiry(&mut self, at: Time, stamp: Stamp) {
        if at != Time::NEVER {
            self.expiries[stamp.lane()].remove((at, stamp));
        }
    }

    pub(super) fn cancel_delay(&mut self, at: Time, stamp: Stamp) {
        self.delays.remove((at, stamp));
    }

    pub(super) fn cancel_ack_timeout(&mut self, at: Time, token: Token, consumer: ConsumerId) {
        self.ack_timeouts.remove((at, (token, consumer)));
    }

    fn earliest(&self) -> Time {
        (self.first_expiry)
            .min(first_time(&self.ack_timeouts))
            .min(first_time(&self.delays))
    }
}

fn first_time<X: Ord + Copy>(timers: &Timers<X>) -> Time {
    timers.first().map_or(Time::NEVER, |(at, _)| *at)
}

impl<T> State<T> {
    /// When to [`catch_up`](Self::catch_up) next.
    pub(crate) fn alarm(&self) -> Time {
        self.schedule.alarm
    }

    /// Makes sure of an alarm by `at`, and says whether that time ever comes.
    pub(super) fn set_alarm(&mut self, at: Time) -> bool {
        if at < self.schedule.alarm {
            self.schedule.alarm = at;
            self.effects.push(Effect::Alarm);
        }
        at != Time::NEVER
    }

    pub(super) fn schedule_expiry(&mut self, at: Time, stamp: Stamp) {
        if self.set_alarm(at) {
            self.schedule.expiries[stamp.lane()].insert((at, stamp));
            self.schedule.first_expiry = self.schedule.first_expiry.min(at);
        }
    }

    pub(super) fn schedule_delay(&mut self, at: Time, stamp: Stamp) {
        if self.set_alarm(at) {
            self.schedule.delays.insert((at, stamp));
        }
    }

    pub(super) fn schedule_ack_timeout(&mut self, at: Time, token: Token, consumer: ConsumerId) {
        if self.set_alarm(at) {
            self.schedule.ack_timeouts.insert((at, (token, consumer)));
        }
    }

    /// Does all that has fallen due, in order, each as of its own time.
    pub(crate) fn catch_up(&mut self, now: &Now) {
        while self.schedule.alarm != Time::NEVER && self.schedule.alarm <= now.get() {
            self.fall_due(&now.rewound_to(self.schedule.alarm));
            self.gate.forget_old_deliveries(now);
            self.gate.end_timed_pause(now.get());
            self.follow_up();
            self.schedule.alarm = self.schedule.earliest().min(self.gate.reopens_at());
        }
    }

    fn expire(&mut self, now: &Now) {
        self.schedule.first_expiry = Time::NEVER;
        for lane in 0..LANES {
            while let Some(&(at, stamp)) = self.schedule.expiries[lane].first() {
                if at > now.get() {
                    self.schedule.first_expiry = self.schedule.first_expiry.min(at);
                    break;
                }
                let message = self
                    .withdraw(stamp.id(), lane)
                    .expect("a timer has its message");
                self.bury(message, DeadReason::Expired, now);
            }
        }
    }

    fn fall_due(&mut self, now: &Now) {
        let time = now.get();
        if self.schedule.first_expiry <= time {
            self.expire(now);
        }
        while let Some((_, (token, consumer))) = self
            .schedule
            .ack_timeouts
            .pop_first_if(|(at, _)| *at <= time)
        {
            self.time_out(consumer, token, now);
        }
        while let Some(&(_, stamp)) = self.schedule.delays.first().filter(|(at, _)| *at <= time) {
            let message = self
                .unpark(stamp.lane(), stamp.id())
                .expect("a timer has its message");
            match message.envelope.terms().group.clone() {
                Some(group) => {
                    self.park(message, Parked::BehindGroup);
                    self.regroup(&group);
                }
                None => self.lanes.insert(stamp.lane(), message),
            }
        }
    }
}
