//! What the passing of time does: expiries, ack timeouts, the end of delays and pauses, and room
//! under rate limits. However much falls due at once, it is done a slice at a time.

use crate::Priority;
use crate::engine::tenants::TenantId;
use crate::engine::timers::{Event, Timer};
use crate::engine::{ConsumerId, Effect, Engine, SLICE};
use crate::types::time::{Now, Time};

impl<T> Engine<T> {
    /// When to [`catch_up`](Self::catch_up) next.
    #[inline]
    pub(crate) fn alarm(&self) -> Time {
        if self.is_released() {
            Time::NEVER
        } else {
            self.alarm
        }
    }

    /// Makes sure of an alarm by `at`.
    #[inline(always)]
    pub(super) fn set_alarm(&mut self, at: Time) {
        if at < self.alarm {
            self.alarm = at;
            self.effects.push(Effect::Alarm);
        }
    }

    /// Makes the alarm exact, which it need not be after a timer was removed.
    pub(crate) fn reset_alarm(&mut self) {
        let messages = self.timers.first().map_or(Time::NEVER, |timer| timer.at);
        let tenants = self.tenants.alarm().map_or(Time::NEVER, |(at, _)| at);
        self.alarm = messages.min(tenants).min(self.gate.alarm());
    }

    /// Does a slice of what has fallen due, in order, each as of its own time. Says whether that
    /// was all.
    #[inline]
    pub(crate) fn catch_up(&mut self, now: &Now) -> bool {
        let mut budget = SLICE;
        while now.has_reached(self.alarm()) {
            // Whoever carries out this slice's effects must not have many callbacks to wait for.
            if budget < SLICE && matches!(self.effects.last(), Some(Effect::CallBack(_))) {
                return false;
            }
            if !self.pass_instant(&mut budget, &now.rewound_to(self.alarm)) {
                return false;
            }
        }
        true
    }

    fn pass_instant(&mut self, budget: &mut usize, then: &Now) -> bool {
        let is_due = |at: Time| at <= then.get();
        while *budget > 0 {
            *budget -= 1;
            if let Some(&timer) = self.timers.first().filter(|timer| is_due(timer.at)) {
                self.fire(timer, then);
            } else if let Some((_, tenant)) = self.tenants.alarm().filter(|(at, _)| is_due(*at)) {
                self.catch_up_tenant(tenant, then);
            } else {
                self.gate.catch_up(then, &mut self.journal);
                self.follow_up(then);
                self.reset_alarm();
                return true;
            }
        }
        false
    }

    /// Does only what could change a consumer's next message, the most urgent first, so that a
    /// million timers in a low lane do not hold up a receive from a high one. Says whether the
    /// `budget` was enough.
    pub(super) fn catch_up_for(
        &mut self,
        consumer: ConsumerId,
        budget: &mut usize,
        now: &Now,
    ) -> bool {
        if !now.has_reached(self.alarm()) {
            return true;
        }
        for _ in 0..SLICE {
            match self.tenants.alarm().filter(|(at, _)| *at <= now.get()) {
                Some((_, tenant)) => self.catch_up_tenant(tenant, now),
                None => break,
            }
        }
        let own_floor = self.consumers[consumer].config().min_priority;
        loop {
            let best = self.lanes.highest_busy().filter(|_| !self.lanes.is_fifo());
            let floor = own_floor.max(best.unwrap_or(Priority::LOWEST));
            let Some(timer) = self.timers.most_urgent_due(floor, now.get()) else {
                break;
            };
            // As in `catch_up`, one callback is enough to wait for.
            if *budget == 0 || matches!(self.effects.last(), Some(Effect::CallBack(_))) {
                *budget = 0;
                return false;
            }
            *budget -= 1;
            self.fire(timer, &now.rewound_to(timer.at));
        }
        self.follow_up(now);
        self.reset_alarm();
        // More tenants may be about to have places. That must not hold up what is ready already.
        let tenants_are_behind = self.tenants.alarm().is_some_and(|(at, _)| at <= now.get());
        if tenants_are_behind && self.on_offer(consumer) == 0 {
            *budget = 0;
        }
        *budget > 0 || !tenants_are_behind
    }

    #[inline(always)]
    fn fire(
        &mut self,
        Timer {
            slot, event, lane, ..
        }: Timer,
        then: &Now,
    ) {
        self.read_ahead_of_timers(lane);
        match event {
            Event::Expiry => self.expire(slot, then),
            Event::AckTimeout => self.time_out(slot, then),
            Event::EndOfDelay => self.end_delay(slot, then),
        }
    }

    pub(super) fn catch_up_tenant(&mut self, tenant: TenantId, now: &Now) {
        self.tenants.names_mut().retain(tenant);
        self.tenants.catch_up(tenant, now, &mut self.journal);
        self.update_tenant(tenant);
        self.tenants.names_mut().release(tenant);
    }
}
