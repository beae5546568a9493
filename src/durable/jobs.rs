//! The sends, flushes and releases that have begun, and who waits for each.
//!
//! Jobs are numbered in the order in which they begin, and nearly all end in that order too.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::task::Waker;
use std::thread::Thread;

use crate::StorageError;

pub(super) type JobResult = Result<(), StorageError>;

#[derive(Default)]
pub(super) struct Jobs {
    last_begun: u64,
    last_ended: u64,
    /// Those that have not been forgotten.
    states: BTreeMap<u64, State>,
}

enum State {
    Running(Option<Waiter>),
    Ended(JobResult),
}

pub(super) enum Waiter {
    Thread(Thread),
    Task(Waker),
}

impl Waiter {
    pub(super) fn wake(self) {
        match self {
            Self::Thread(thread) => thread.unpark(),
            // One waker's panic must not keep the others asleep.
            Self::Task(waker) => drop(panic::catch_unwind(AssertUnwindSafe(|| waker.wake()))),
        }
    }
}

/// A waker is the user's code even in its drop. So the methods hand every waiter that they take out
/// to the caller, who lets go of it after unlocking.
impl Jobs {
    pub(super) fn begin(&mut self) -> u64 {
        self.last_begun += 1;
        self.states.insert(self.last_begun, State::Running(None));
        self.last_begun
    }

    pub(super) fn last_begun(&self) -> u64 {
        self.last_begun
    }

    pub(super) fn last_ended(&self) -> u64 {
        self.last_ended
    }

    pub(super) fn running(&self) -> u64 {
        self.last_begun - self.last_ended
    }

    pub(super) fn result(&self, job: u64) -> Option<JobResult> {
        match self.states.get(&job)? {
            State::Running(_) => None,
            State::Ended(result) => Some(result.clone()),
        }
    }

    pub(super) fn set_waiter(&mut self, job: u64, waiter: Waiter) -> Option<Waiter> {
        match self.states.get_mut(&job) {
            Some(State::Running(slot)) => slot.replace(waiter),
            _ => Some(waiter),
        }
    }

    pub(super) fn forget(&mut self, job: u64) -> Option<Waiter> {
        match self.states.remove(&job)? {
            State::Running(waiter) => waiter,
            State::Ended(_) => None,
        }
    }

    /// Gives one job its result ahead of its turn.
    pub(super) fn end(&mut self, job: u64, result: JobResult) -> Option<Waiter> {
        self.states.get_mut(&job)?.end(result)
    }

    pub(super) fn end_through(&mut self, last: u64, result: &JobResult, woken: &mut Vec<Waiter>) {
        if last > self.last_ended {
            let states = self.states.range_mut(self.last_ended + 1..=last);
            woken.extend(states.filter_map(|(_, state)| state.end(result.clone())));
            self.last_ended = last;
        }
    }

    /// A thread that waits for a job that is still running.
    pub(super) fn waiting_thread(&self) -> Option<Thread> {
        let mut running = self.states.range(self.last_ended + 1..);
        running.find_map(|(_, state)| match state {
            State::Running(Some(Waiter::Thread(thread))) => Some(thread.clone()),
            _ => None,
        })
    }
}

impl State {
    fn end(&mut self, result: JobResult) -> Option<Waiter> {
        let Self::Running(waiter) = self else {
            return None;
        };
        let waiter = waiter.take();
        *self = Self::Ended(result);
        waiter
    }
}
