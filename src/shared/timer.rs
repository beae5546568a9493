//! The timer thread. It starts with a queue's first deadline and ends with the queue.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{OnceLock, Weak};
use std::time::{Duration, Instant};

use crossbeam_utils::sync::{Parker, Unparker};

use super::{Core, Shared};
use crate::clock::Driven;
use crate::sync;
use crate::time::{Clock, Time};

/// For this long before a deadline, every operation reads the clock itself. So deadlines are
/// exact even if the thread is a little late, and a far-off one costs other messages nothing.
const NEAR: Duration = Duration::from_millis(20);

/// While new deadlines keep coming, the thread looks this often instead of being rung for each.
const NAP: Duration = Duration::from_micros(200);

/// The system's timers stand still while the machine sleeps, and the queue's clock does not. So
/// with a deadline ahead, the thread looks at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// What the timer thread has been told of.
pub(super) struct Setting {
    near: bool,
    /// A manual clock does the thread's work, except for deadlines in real time.
    manual: bool,
    /// Whether the state has set an earlier alarm since the thread last looked.
    pub(super) stirred: bool,
    alarm: Time,
    deadline: Option<Instant>,
}

impl Setting {
    pub(super) fn new(clock: &Clock) -> Self {
        let manual = matches!(clock, Clock::Manual(_));
        Self {
            near: manual,
            manual,
            stirred: false,
            alarm: Time::NEVER,
            deadline: None,
        }
    }

    #[inline]
    pub(super) fn is_near(&self) -> bool {
        self.near
    }

    /// How long the thread may sleep; `None` for until it is rung.
    fn plan_sleep(&mut self, alarm: Time, now: Time) -> Option<Duration> {
        let left = now.until(alarm);
        let nap = std::mem::take(&mut self.stirred) || left < NAP;
        self.alarm = if nap { Time::ZERO } else { alarm };
        self.near = nap || left <= NEAR;
        match alarm {
            _ if nap => Some(NAP),
            Time::NEVER => None,
            _ if self.near => Some(left),
            _ => Some(LONGEST_SLEEP.min(left - NEAR)),
        }
    }
}

impl<T> Core<T> {
    /// Whether the thread must be rung because something is due before it means to wake.
    #[inline]
    pub(super) fn timer_is_outdated(&mut self) -> bool {
        let timer = &mut self.timer;
        let alarm = !timer.manual && self.state.alarm() < timer.alarm;
        if alarm {
            timer.alarm = self.state.alarm();
            timer.near = true;
        }
        let next = self.waiters.next_deadline();
        let deadline = next.is_some_and(|next| timer.deadline.is_none_or(|known| next < known));
        if deadline {
            timer.deadline = next;
        }
        alarm || deadline
    }
}

pub(super) struct Thread {
    queue: Weak<dyn Timed>,
    bell: OnceLock<Unparker>,
}

/// A queue, as its timer thread sees it.
pub(super) trait Timed: Send + Sync {
    /// Does all that is due, and says when to call again.
    fn run_timers(&self) -> Option<Instant>;
}

impl Thread {
    pub(super) fn new(queue: Weak<dyn Timed>) -> Self {
        Self {
            queue,
            bell: OnceLock::new(),
        }
    }

    /// Starts the thread if need be, and panics if the system has none to give.
    fn ring(&self) {
        self.bell.get_or_init(|| self.spawn()).unpark();
    }

    fn spawn(&self) -> Unparker {
        #[cfg(test)]
        assert!(!tests::OUT_OF_THREADS.get());
        let (queue, parker) = (self.queue.clone(), Parker::new());
        let bell = parker.unparker().clone();
        let run = move || {
            while let Some(next) = queue.upgrade().map(|queue| queue.run_timers()) {
                match next {
                    Some(deadline) => parker.park_deadline(deadline),
                    None => parker.park(),
                }
            }
        };
        let thread = std::thread::Builder::new().name("overtake-timer".into());
        thread.spawn(run).expect("failed to start the timer thread");
        bell
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if let Some(bell) = self.bell.get() {
            bell.unpark();
        }
    }
}

impl<T> Shared<T> {
    /// If the thread cannot start, the panic hook reports it and later operations try again.
    pub(super) fn ring_timer(&self) {
        if catch_unwind(AssertUnwindSafe(|| self.timer.ring())).is_err() {
            let timer = &mut sync::lock(&self.core).timer;
            (timer.alarm, timer.deadline) = (Time::NEVER, None);
        }
    }
}

impl<T: Send> Timed for Shared<T> {
    fn run_timers(&self) -> Option<Instant> {
        self.with(|core, now| {
            let instant = Instant::now();
            core.waiters.wake_overdue(instant);
            core.timer.deadline = core.waiters.next_deadline();
            if core.timer.manual {
                return core.timer.deadline;
            }
            core.state.catch_up(now);
            let sleep = core.timer.plan_sleep(core.state.alarm(), now.get());
            let alarm = sleep.and_then(|sleep| instant.checked_add(sleep));
            alarm.into_iter().chain(core.timer.deadline).min()
        })
    }
}

impl<T: Send> Driven for Shared<T> {
    fn tick(&self) -> Time {
        // Under a manual clock, every operation starts by catching up.
        self.with(|core, _| core.state.alarm())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::{Clock, LONGEST_SLEEP, NAP, NEAR, Setting, Time};
    use crate::{ManualClock, Priority, PriorityQueue, SendOptions};

    thread_local! {
        pub(super) static OUT_OF_THREADS: Cell<bool> = const { Cell::new(false) };
    }

    #[test]
    fn the_thread_sleeps_until_a_deadline_is_near_and_naps_while_new_ones_come() {
        let plan = |left, stirred| {
            let mut setting = Setting::new(&Clock::Manual(ManualClock::new()));
            setting.stirred = stirred;
            let sleep = setting.plan_sleep(Time::ZERO.after(left), Time::ZERO);
            (sleep, setting.is_near())
        };
        assert_eq!(plan(Duration::MAX, false), (None, false));
        assert_eq!(plan(3 * NEAR, false), (Some(2 * NEAR), false));
        assert_eq!(plan(9 * LONGEST_SLEEP, false), (Some(LONGEST_SLEEP), false));
        assert_eq!(plan(NEAR, false), (Some(NEAR), true));
        assert_eq!(plan(NAP / 2, false), (Some(NAP), true));
        assert_eq!(plan(3 * NEAR, true), (Some(NAP), true));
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
