//! The two ends of a ticket: the message's, which gives the outcome, and the caller's, which waits.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::Waker;

use super::lock::Mutex;
use super::nesting;
use super::wait::{Caller, Deadline, Kind, Operation, Step};
use crate::Outcome;

#[derive(Default)]
struct State {
    outcome: Option<Outcome>,
    /// Several threads can wait for one ticket.
    wakers: Vec<Waker>,
}

/// It travels with its message, and gives an outcome when it is dropped. So a ticket gets exactly
/// one on every path. That wakes the waiter, so it must not be dropped under the queue's lock.
pub(crate) struct Tracker {
    state: Arc<Mutex<State>>,
    outcome: Outcome,
}

pub(crate) struct Tracked(Arc<Mutex<State>>);

// No caller's code runs under their lock, so a panic cannot leave the state half changed.
impl UnwindSafe for Tracker {}
impl RefUnwindSafe for Tracker {}
impl UnwindSafe for Tracked {}
impl RefUnwindSafe for Tracked {}

impl Tracker {
    #[inline]
    pub(crate) fn new() -> (Self, Tracked) {
        let state = Arc::new(Mutex::new(State::default()));
        let tracked = Tracked(state.clone());
        let outcome = Outcome::NotSent;
        (Self { state, outcome }, tracked)
    }

    /// From now on the message is lost only with its queue.
    #[inline]
    pub(crate) fn accepted(mut self) -> Self {
        self.outcome = Outcome::Withdrawn;
        self
    }

    #[inline]
    pub(super) fn resolve(mut self, outcome: Outcome) {
        self.outcome = outcome;
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        let mut state = self.state.lock();
        state.outcome = Some(self.outcome);
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        wakers.into_iter().for_each(nesting::wake);
    }
}

impl Tracked {
    pub(crate) fn outcome(&self) -> Option<Outcome> {
        self.0.lock().outcome
    }

    /// A wait that ends in the outcome, or in `None` at the deadline.
    pub(crate) fn waiting(&self, deadline: Deadline) -> impl Operation<Output = Option<Outcome>> {
        Waiting(self, deadline)
    }
}

struct Waiting<'a>(&'a Tracked, Deadline);

impl Operation for Waiting<'_> {
    type Output = Option<Outcome>;

    fn poll(&mut self, caller: Caller<'_>) -> Step<Option<Outcome>> {
        // Cloning and dropping a waker run the caller's code, so both happen outside the lock.
        let (mut waker, _outdated);
        waker = caller.waker.cloned();
        let mut state = self.0.0.lock();
        let Some(until) = state.outcome.is_none().then(|| self.1.until()).flatten() else {
            return Step::Done(state.outcome);
        };
        // A task has the ticket to itself, so whoever waited before has given up.
        _outdated = (caller.kind != Kind::Thread && waker.is_some())
            .then(|| std::mem::take(&mut state.wakers));
        let is_new = |waker: &mut Waker| !state.wakers.iter().any(|known| known.will_wake(waker));
        let new = waker.take_if(is_new);
        state.wakers.extend(new);
        Step::Wait(until)
    }
}
