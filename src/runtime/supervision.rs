//! How the async worker loop hears that the delivery in its hands has timed out.

use std::task::{Context, Poll};

use super::wait::{Caller, Deadline, Kind, Need, Operation, Step};
use super::waiters::{List, WaiterId};
use super::{Receiver, Shared};
use crate::engine::{ConsumerId, Receipt};

/// While it lives, a delivery that times out keeps its place under `max_in_flight`, since its
/// handler is still running. As an operation, it waits for that timeout.
pub(crate) struct Supervision<'a, T> {
    shared: &'a Shared<T>,
    consumer: ConsumerId,
    delivery: Receipt,
    waiter: Option<WaiterId>,
}

impl<'a, T> Supervision<'a, T> {
    /// For the delivery that a [supervised](Receiver::is_supervised) receiver has just made. `None`
    /// if that cannot time out.
    #[inline]
    pub(crate) fn begin(receiver: &'a Receiver<T>, delivery: &Receipt) -> Option<Self> {
        let (shared, consumer) = (receiver.shared(), receiver.consumer);
        receiver.link().times_out().then(|| Self {
            shared,
            consumer,
            delivery: delivery.without_snapshot(),
            waiter: None,
        })
    }

    pub(crate) fn poll_timeout(&mut self, context: &Context<'_>) -> Poll<()> {
        self.poll_as(Kind::Future, context)
    }
}

impl<T> Operation for Supervision<'_, T> {
    type Output = ();

    fn poll(&mut self, caller: Caller<'_>) -> Step<()> {
        self.shared.attempt(&mut self.waiter, caller, |core, _| {
            if !core.engine.watch_handler(self.consumer, &self.delivery) {
                return Ok(());
            }
            let need = Need {
                consumer: Some(self.consumer),
                ..Need::of(List::Timeout, 0)
            };
            Deadline::Never.wait_or(need, ())
        })
    }
}

impl<T> Drop for Supervision<'_, T> {
    fn drop(&mut self) {
        self.shared.leave(&mut self.waiter);
        self.shared
            .with(|core, _| core.engine.end_handler(self.consumer));
    }
}
