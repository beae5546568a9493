//! The timer thread. It runs only while its queue has a deadline to keep, and a moment longer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

pub(super) use crossbeam_utils::sync::Parker;
use crossbeam_utils::sync::Unparker;

use super::manual_clock::Driven;
use super::{Core, Shared};
use crate::types::time::{Now, Time};

/// For this long before a deadline, every receive reads the clock itself. So deadlines are exact
/// even if the thread is a little late, and a far-off one costs other messages nothing.
const NEAR: Duration = Duration::from_millis(20);

/// While nobody sleeps in the queue, the thread looks no more often than this. Receives see to their
/// own deadlines, and waking it for each would take longer than they do.
const LAX_SLEEP: Duration = Duration::from_millis(1);

/// A thread's sleep does not count the time that the machine sleeps, so it looks this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// How long the thread waits for a new deadline before it ends.
const LINGER: Duration = Duration::from_millis(100);

/// What the timer thread means to do.
#[derive(Default)]
pub(super) struct Plan {
    is_near: bool,
    /// `None` while there is no thread.
    bell: Option<Unparker>,
    /// The engine's alarm as it was last seen, and when the thread will look for its sake.
    alarm: Option<Time>,
    looks_at: Time,
    /// Whether that is after the alarm, because nobody was asleep.
    is_lax: bool,
    /// The first waiting task's deadline, as it was last seen.
    deadline: Option<Instant>,
    was_idle: bool,
}

/// What to do for the thread once the lock is released.
pub(super) enum Call {
    Start(Parker),
    Ring(Unparker),
}

impl Plan {
    #[inline(always)]
    pub(super) fn is_near(&self) -> bool {
        self.is_near
    }

    /// Takes note of an alarm, and says how long the thread may sleep before it.
    fn expect(&mut self, alarm: Time, now: Time, any_sleeps: bool) -> Duration {
        let left = now.until(alarm);
        self.alarm = Some(alarm);
        self.is_near = left <= NEAR;
        self.is_lax = left < LAX_SLEEP && !any_sleeps;
        match left {
            _ if self.is_lax => LAX_SLEEP,
            _ if self.is_near => left,
            _ => LONGEST_SLEEP.min(left - NEAR),
        }
    }

    fn call(&mut self) -> Call {
        self.was_idle = false;
        if let Some(bell) = &self.bell {
            return Call::Ring(bell.clone());
        }
        let parker = Parker::new();
        self.bell = Some(parker.unparker().clone());
        Call::Start(parker)
    }

    /// Has the thread see that its queue has ended.
    pub(super) fn dismiss(&mut self) -> Option<Call> {
        self.bell.clone().map(Call::Ring)
    }
}

impl<T> Shared<T> {
    /// Calls the thread if something is now due before it means to look.
    #[inline]
    pub(super) fn update_timer(&self, core: &mut Core<T>, now: &Now) -> Option<Call> {
        let (plan, alarm) = (&mut core.timer, core.engine.alarm());
        let mut is_late = false;
        let any_sleeps = core.waiters.any_sleeps();
        let is_sooner = alarm < plan.alarm.unwrap_or(Time::NEVER) || plan.is_lax && any_sleeps;
        if is_sooner && alarm != Time::NEVER && !self.clock.is_manual() {
            let looks_at = now.get().after(plan.expect(alarm, now.get(), any_sleeps));
            is_late = plan.bell.is_none() || looks_at < plan.looks_at;
            if is_late {
                plan.looks_at = looks_at;
            }
        }
        plan.alarm = Some(alarm);
        let next = core.waiters.next_deadline();
        if next.is_some_and(|next| plan.deadline.is_none_or(|known| next < known)) {
            (plan.deadline, is_late) = (next, true);
        }
        is_late.then(|| plan.call())
    }

    /// If the thread cannot start, the panic hook reports it and later operations try again.
    pub(super) fn call_timer(&self, call: Call) {
        match call {
            Call::Ring(bell) => bell.unpark(),
            Call::Start(parker) => {
                if catch_unwind(AssertUnwindSafe(|| (self.start_timer)(self, parker))).is_err() {
                    let plan = &mut self.core.lock().timer;
                    (plan.bell, plan.alarm, plan.deadline) = (None, None, None);
                }
            }
        }
    }

    /// Does all that is due, and says how long to sleep. `None` ends the thread.
    fn keep_time(&self) -> Option<Duration> {
        self.in_slices(|core, now| {
            let instant = Instant::now();
            core.waiters.wake_overdue(instant);
            let mut alarm = Time::NEVER;
            if !self.clock.is_manual() {
                core.timer.is_near = true;
                core.engine.catch_up(now).then_some(())?;
                // If a call to come sooner undid itself, every next message would call again.
                if now.get() >= core.timer.looks_at {
                    core.engine.reset_alarm();
                }
                alarm = core.engine.alarm();
            }
            // What this slice has yet to carry out may take long, and would spoil the plan.
            (!core.engine.has_news()).then_some(())?;

            let plan = &mut core.timer;
            let mut sleep = plan.expect(alarm, now.get(), core.waiters.any_sleeps());
            plan.deadline = core.waiters.next_deadline();
            let is_idle = alarm == Time::NEVER && plan.deadline.is_none();
            if is_idle && (plan.was_idle || core.ending.has_ended()) {
                *plan = Plan::default();
                return Some(None);
            }
            plan.was_idle = is_idle;
            if is_idle {
                sleep = LINGER;
            }
            plan.looks_at = now.get().after(sleep);
            let for_tasks = plan
                .deadline
                .map(|at| at.saturating_duration_since(instant));
            Some(Some(sleep.min(for_tasks.unwrap_or(sleep))))
        })
    }
}

impl<T: Send + 'static> Shared<T> {
    /// Panics if the system has no thread to give.
    pub(super) fn start_timer(&self, parker: Parker) {
        #[cfg(test)]
        assert!(!tests::OUT_OF_THREADS.get());
        let queue = self.this.clone();
        let run = move || {
            while let Some(sleep) = queue.upgrade().and_then(|queue| queue.keep_time()) {
                parker.park_timeout(sleep);
            }
        };
        let thread = std::thread::Builder::new().name("overtake-timer".into());
        thread.spawn(run).expect("failed to start the timer thread");
    }
}

impl<T: Send> Driven for Shared<T> {
    fn tick(&self) -> Time {
        let alarm = self.in_slices(|core, now| {
            // The engine plays each event at its own time anyway. Only a callback reads the clock.
            let must_stop = core.on_dead_letter.is_some();
            let alarm = |core: &Core<T>| {
                if must_stop {
                    core.engine.alarm()
                } else {
                    Time::NEVER
                }
            };
            core.engine.catch_up(now).then(|| alarm(core))
        });
        self.clock.on_manual_clock(alarm)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::{Priority, PriorityQueue, SendOptions};

    thread_local! {
        pub(super) static OUT_OF_THREADS: Cell<bool> = const { Cell::new(false) };
    }

    #[test]
    fn the_thread_sleeps_until_a_deadline_is_near_and_never_long() {
        let plan = |left| {
            let mut plan = Plan::default();
            (
                plan.expect(Time::ZERO.after(left), Time::ZERO, true),
                plan.is_near(),
            )
        };
        let instant = Duration::from_micros(1);
        assert_eq!(plan(3600 * LONGEST_SLEEP), (LONGEST_SLEEP, false));
        assert_eq!(plan(3 * NEAR), (2 * NEAR, false));
        assert_eq!(plan(NEAR), (NEAR, true));
        assert_eq!(plan(instant), (instant, true));
        assert_eq!(
            Plan::default().expect(Time(1), Time::ZERO, false),
            LAX_SLEEP
        );
    }

    #[test]
    fn a_thread_that_could_not_start_is_tried_again() {
        let queue = PriorityQueue::new();
        let later = SendOptions::new(Priority::LOW).delay(Duration::from_millis(50));
        OUT_OF_THREADS.set(true);
        queue.send(1, later).unwrap();
        OUT_OF_THREADS.set(false);
        assert_eq!(queue.consumer().recv().unwrap().ack(), Ok(1));
    }
}
