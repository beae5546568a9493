//! The end of the work: `wait_idle`, `shutdown`, and the drop of a queue's last user.

use std::mem;
use std::time::Duration;

use super::durability::Awaited;
use super::wait::{Caller, Deadline, Need, Operation, Step, done};
use super::waiters::{List, WaiterId};
use super::{Attention, Callback, Core, Shared};
use crate::engine::{Engine, Surroundings};
use crate::types::time::Now;
use crate::{Leftovers, QueueConfig};

#[derive(Default)]
pub(super) struct Ending {
    has_no_handle: bool,
    has_ended: bool,
    /// Shutdowns are numbered, so that one whose grace is over can end that of those before it.
    shutdowns: u64,
    out_of_grace: u64,
}

impl Ending {
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }
}

/// All of the caller's that a queue held at its end.
pub(super) type Remains<T> = (Engine<T>, Option<Callback<T>>);

impl<T> Core<T> {
    pub(super) fn lose_last_handle(&mut self) {
        self.engine.lose_last_handle();
        self.ending.has_no_handle = true;
        self.attention = Attention::All;
    }

    /// Empties a queue that has no handle, consumer or delivery left. Its own threads may keep the
    /// shell a moment longer, but the payloads go with the last user.
    #[inline]
    pub(super) fn end_if_abandoned(&mut self) -> Option<Box<Remains<T>>> {
        let is_abandoned = self.ending.has_no_handle && self.acks.is_empty();
        (is_abandoned && !self.ending.has_ended).then(|| self.end())
    }

    #[cold]
    fn end(&mut self) -> Box<Remains<T>> {
        self.ending.has_ended = true;
        let empty = Engine::new(QueueConfig::default(), Surroundings::default());
        Box::new((
            mem::replace(&mut self.engine, empty),
            self.on_dead_letter.take(),
        ))
    }
}

/// A wait with a deadline, which leaves the register when it is dropped.
struct TimedWait<'a, T> {
    shared: &'a Shared<T>,
    waiter: Option<WaiterId>,
    deadline: Deadline,
}

impl<'a, T> TimedWait<'a, T> {
    fn new(shared: &'a Shared<T>, timeout: Duration) -> Self {
        Self {
            shared,
            waiter: None,
            deadline: Deadline::In(timeout),
        }
    }

    /// Waits in `list` until `check` has an answer. `None` if the time is up first.
    fn until<R>(
        &mut self,
        list: List,
        caller: Caller<'_>,
        check: impl FnOnce(&mut Core<T>, &Now) -> Option<R>,
    ) -> Step<Option<R>> {
        self.shared.attempt(&mut self.waiter, caller, |core, now| {
            core.count_all_acks();
            match check(core, now) {
                None => self.deadline.wait_or(Need::of(list, 0), None),
                answer => Ok(answer),
            }
        })
    }
}

impl<T> Drop for TimedWait<'_, T> {
    fn drop(&mut self) {
        self.shared.leave(&mut self.waiter);
    }
}

/// Ends in whether the queue became idle in time.
pub(crate) struct Idling<'a, T>(TimedWait<'a, T>);

impl<'a, T> Idling<'a, T> {
    pub(crate) fn new(shared: &'a Shared<T>, timeout: Duration) -> Self {
        Self(TimedWait::new(shared, timeout))
    }
}

impl<T> Operation for Idling<'_, T> {
    type Output = bool;

    fn poll(&mut self, caller: Caller<'_>) -> Step<bool> {
        let check = |core: &mut Core<T>, _: &Now| match core.engine.is_idle() {
            // What waits in a folder that was given up will never be delivered from here.
            false if !core.engine.is_released() => None,
            is_idle => Some(is_idle),
        };
        Step::Done(done!(self.0.until(List::Idle, caller, check)) == Some(true))
    }
}

/// A shutdown. It takes the leftovers only as it ends, so dropping it loses none.
pub(crate) struct Stopping<'a, T> {
    grace: TimedWait<'a, T>,
    number: Option<u64>,
    release: Option<Awaited<'a, T>>,
}

impl<'a, T> Stopping<'a, T> {
    pub(crate) fn new(shared: &'a Shared<T>, grace: Duration) -> Self {
        Self {
            grace: TimedWait::new(shared, grace),
            number: None,
            release: None,
        }
    }

    fn wait_out_grace(&mut self, caller: Caller<'_>) -> Step<()> {
        let check = |core: &mut Core<T>, now: &Now| {
            core.engine.stop(now);
            core.engine.revoke_all(now);
            let number = *self.number.get_or_insert_with(|| {
                core.ending.shutdowns += 1;
                core.ending.shutdowns
            });
            (core.engine.is_all_at_hand() || number <= core.ending.out_of_grace).then_some(())
        };
        if done!(self.grace.until(List::Settled, caller, check)).is_none() {
            self.grace.shared.with(|core, _| {
                core.ending.out_of_grace = core.ending.out_of_grace.max(self.number.unwrap_or(0));
                core.waiters.wake_all(List::Settled);
            });
        }
        Step::Done(())
    }
}

impl<T> Operation for Stopping<'_, T> {
    type Output = Leftovers<T>;

    fn poll(&mut self, caller: Caller<'_>) -> Step<Leftovers<T>> {
        let shared = self.grace.shared;
        if self.release.is_none() {
            done!(self.wait_out_grace(caller));
        }
        let Some(store) = shared.store.as_deref() else {
            return Step::Done(shared.take_leftovers());
        };
        let release = self.release.get_or_insert_with(|| {
            shared.with(|core, now| core.engine.release(now));
            shared.withdraw_tickets();
            Awaited::new(store, store.release())
        });
        let failure = done!(release.poll(caller)).err();
        failure.as_ref().inspect(|cause| shared.stop_for(cause));
        Step::Done(shared.with(|core, _| Leftovers {
            in_flight: core.engine.in_flight(),
            storage_error: core.storage_error.clone(),
            ..Leftovers::default()
        }))
    }
}
