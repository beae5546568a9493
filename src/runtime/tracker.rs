//! The two ends of a ticket: the message's, which gives the outcome, and the caller's, which waits.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::task::Waker;

use super::lock::{AtomicUsize, Mutex};
use super::nesting;
use super::wait::{Caller, Deadline, Kind, Operation, Step};
use crate::{DeadReason, Outcome};

#[derive(Default)]
struct State {
    /// A bit for each of the [`OUTCOMES`], and one for [`AWAITED`]. Both ends set theirs with one
    /// atomic operation, so either the waiter sees the outcome or the tracker sees the waiter.
    bits: AtomicUsize,
    /// Several threads can wait for one ticket.
    wakers: Mutex<Vec<Waker>>,
}

const OUTCOMES: [Outcome; 8] = [
    Outcome::Acked,
    Outcome::Replaced,
    Outcome::Withdrawn,
    Outcome::NotSent,
    Outcome::Dead(DeadReason::TooManyRedeliveries),
    Outcome::Dead(DeadReason::Rejected),
    Outcome::Dead(DeadReason::Expired),
    Outcome::Dead(DeadReason::Evicted),
];

const AWAITED: usize = 1 << OUTCOMES.len();

#[inline]
fn outcome_in(bits: usize) -> Option<Outcome> {
    OUTCOMES.get(bits.trailing_zeros() as usize).copied()
}

/// It travels with its message, and gives an outcome when it is dropped. So a ticket gets exactly
/// one on every path. That wakes the waiter, so it must not be dropped under the queue's lock.
pub(crate) struct Tracker {
    state: Arc<State>,
    outcome: Outcome,
}

pub(crate) struct Tracked(Arc<State>);

// No caller's code runs under their lock, so a panic cannot leave the state half changed.
impl UnwindSafe for Tracker {}
impl RefUnwindSafe for Tracker {}
impl UnwindSafe for Tracked {}
impl RefUnwindSafe for Tracked {}

impl Tracker {
    #[inline]
    pub(crate) fn new() -> (Self, Tracked) {
        let state = Arc::new(State::default());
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
        let index = OUTCOMES.iter().position(|it| *it == self.outcome);
        let bit = 1 << index.expect("every outcome is listed");
        if self.state.bits.swap(bit, AcqRel) & AWAITED != 0 {
            let wakers = std::mem::take(&mut *self.state.wakers.lock());
            wakers.into_iter().for_each(nesting::wake);
        }
    }
}

impl Tracked {
    #[inline]
    pub(crate) fn outcome(&self) -> Option<Outcome> {
        outcome_in(self.0.bits.load(Acquire))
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
        let outcome = self.0.outcome();
        let Some(until) = outcome.is_none().then(|| self.1.until()).flatten() else {
            return Step::Done(outcome);
        };
        // Cloning and dropping a waker run the caller's code, so both happen outside the lock.
        let (mut waker, _outdated);
        waker = caller.waker.cloned();
        let state = &*self.0.0;
        let mut wakers = state.wakers.lock();
        if let Some(outcome) = outcome_in(state.bits.fetch_or(AWAITED, AcqRel)) {
            return Step::Done(Some(outcome));
        }
        // A task has the ticket to itself, so whoever waited before has given up.
        _outdated =
            (caller.kind != Kind::Thread && waker.is_some()).then(|| std::mem::take(&mut *wakers));
        let new = waker.take_if(|waker| !wakers.iter().any(|known| known.will_wake(waker)));
        wakers.extend(new);
        Step::Wait(until)
    }
}
