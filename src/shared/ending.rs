//! Waiting for the end of the work: `wait_idle` and `shutdown`.

use std::time::Duration;

use super::Shared;
use super::wait::{Caller, Deadline, Operation, Step, done};
use super::waiters::{List, Need, Ticket};
use crate::Leftovers;

/// A wait that gives up its ticket when it is dropped.
struct Vigil<'a, T> {
    shared: &'a Shared<T>,
    ticket: Option<Ticket>,
    deadline: Deadline,
}

impl<'a, T> Vigil<'a, T> {
    fn new(shared: &'a Shared<T>, timeout: Duration) -> Self {
        Self {
            shared,
            ticket: None,
            deadline: Deadline::In(timeout),
        }
    }
}

impl<T> Drop for Vigil<'_, T> {
    fn drop(&mut self) {
        self.shared.leave(&mut self.ticket);
    }
}

/// Ends in whether the queue became idle in time.
pub(crate) struct Idling<'a, T>(Vigil<'a, T>);

impl<'a, T> Idling<'a, T> {
    pub(crate) fn new(shared: &'a Shared<T>, timeout: Duration) -> Self {
        Self(Vigil::new(shared, timeout))
    }
}

impl<T> Operation for Idling<'_, T> {
    type Output = bool;

    fn poll(&mut self, caller: Caller<'_>) -> Step<bool> {
        let Vigil {
            shared,
            ticket,
            deadline,
        } = &mut self.0;
        shared.attempt(ticket, caller, |core, _| {
            core.count_all_acks();
            if core.state.is_idle() {
                return Ok(true);
            }
            #[cfg(feature = "durable")]
            if core.storage.failure().is_some() {
                return Ok(false);
            }
            deadline.wait_or(Need::Idle, false)
        })
    }
}

/// Numbers the shutdowns, so that one whose grace is over can end that of those before it.
#[derive(Default)]
pub(super) struct Shutdowns {
    begun: u64,
    /// The grace is over for all up to this number.
    out_of_grace: u64,
}

/// A shutdown. It takes the leftovers only as it ends, so dropping it loses none.
pub(crate) struct Stopping<'a, T> {
    vigil: Vigil<'a, T>,
    number: Option<u64>,
}

impl<'a, T> Stopping<'a, T> {
    pub(crate) fn new(shared: &'a Shared<T>, grace: Duration) -> Self {
        Self {
            vigil: Vigil::new(shared, grace),
            number: None,
        }
    }
}

impl<T> Operation for Stopping<'_, T> {
    type Output = Leftovers<T>;

    fn poll(&mut self, caller: Caller<'_>) -> Step<Leftovers<T>> {
        let Vigil {
            shared,
            ticket,
            deadline,
        } = &mut self.vigil;
        done!(shared.attempt(ticket, caller, |core, _now| {
            core.state.stop();
            #[cfg(feature = "durable")]
            core.state.undo_pending(_now);
            core.count_all_acks();
            let number = *self.number.get_or_insert_with(|| {
                core.shutdowns.begun += 1;
                core.shutdowns.begun
            });
            if core.state.is_all_at_hand() || number <= core.shutdowns.out_of_grace {
                return Ok(());
            }
            deadline.wait_or(Need::Settled, ())?;
            core.shutdowns.out_of_grace = number;
            core.waiters.wake_all(List::SETTLED);
            Ok(())
        }));
        #[cfg(feature = "durable")]
        if shared.parts.is_durable() {
            done!(shared.poll_released(ticket, caller));
        }
        let mut leftovers = shared.with(|core, now| core.state.take_leftovers(now));
        if shared.parts.is_durable() {
            // They are on disk, for the next open.
            leftovers.waiting = Vec::new();
            leftovers.dead = Vec::new();
        }
        Step::Done(leftovers)
    }
}
