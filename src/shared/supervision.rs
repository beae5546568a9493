//! How the async worker loop hears that the delivery in its hands has timed out.

use std::sync::Arc;
use std::task::{Context, Poll};

use super::wait::{Caller, Deadline, Kind, Operation, Step};
use super::waiters::{Need, Ticket};
use super::{Receiver, Shared};
use crate::message::ConsumerId;
use crate::state::Tracking;

/// While it lives, a delivery of its consumer that times out keeps its `max_in_flight` place until
/// [`handler_is_gone`](Self::handler_is_gone). As an operation, it waits for that timeout.
pub(crate) struct Supervision<T> {
    shared: Arc<Shared<T>>,
    consumer: ConsumerId,
    ticket: Option<Ticket>,
}

impl<T> Supervision<T> {
    /// `None` if the receiver's deliveries cannot time out. It must be dropped before the receiver.
    pub(crate) fn begin(receiver: &Receiver<T>) -> Option<Self> {
        let (shared, consumer) = (&receiver.shared, receiver.seat.consumer);
        (receiver.seat.tracking == Tracking::Timed).then(|| {
            shared.with(|core, _| core.state.supervise(consumer, true));
            Self {
                shared: shared.clone(),
                consumer,
                ticket: None,
            }
        })
    }

    pub(crate) fn poll_timeout(&mut self, context: &Context<'_>) -> Poll<()> {
        self.poll_as(Kind::Future, context)
    }

    pub(crate) fn handler_is_gone(&mut self) {
        self.reset(true);
    }

    fn reset(&mut self, goes_on: bool) {
        self.shared.leave(&mut self.ticket);
        self.shared
            .with(|core, _| core.state.supervise(self.consumer, goes_on));
    }
}

impl<T> Operation for Supervision<T> {
    type Output = ();

    fn poll(&mut self, caller: Caller<'_>) -> Step<()> {
        self.shared.attempt(&mut self.ticket, caller, |core, _| {
            if core.state.is_overdue(self.consumer) {
                return Ok(());
            }
            Deadline::Never.wait_or(Need::Overdue(self.consumer), ())
        })
    }
}

impl<T> Drop for Supervision<T> {
    fn drop(&mut self) {
        self.reset(false);
    }
}
