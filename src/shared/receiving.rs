//! Receiving, in every form: one or many, at once or with a wait, by a thread or a task.

use std::task::{Context, Poll};
use std::time::Duration;

use super::wait::{Blocked, Caller, Deadline, Kind, Operation, Step, done};
use super::waiters::Need;
use super::{Core, Receiver};
use crate::RecvError;
use crate::message::{ConsumerId, Message, Token};
use crate::state::{Obstacle, Tracking};
use crate::time::Now;

/// What a receive asks for.
pub(crate) struct Want {
    max: usize,
    /// How long to wait for the first message.
    timeout: Deadline,
    /// How long to wait after that for `max`, and what is left of that time.
    linger: Duration,
    linger_left: Deadline,
}

impl Want {
    pub(crate) fn one(timeout: Deadline) -> Self {
        Self {
            timeout,
            ..Self::batch(1, Duration::ZERO)
        }
    }

    pub(crate) fn batch(max: usize, linger: Duration) -> Self {
        Self {
            max,
            timeout: Deadline::Never,
            linger,
            linger_left: Deadline::In(linger),
        }
    }
}

/// A receive under way. When it is done, the messages are in the receiver's hand.
pub(crate) struct Receiving<'a, T> {
    receiver: &'a mut Receiver<T>,
    want: Want,
    /// Whether the receiver is to keep its wait and its hand when this is dropped.
    keep: bool,
}

impl<'a, T> Receiving<'a, T> {
    pub(crate) fn new(receiver: &'a mut Receiver<T>, want: Want) -> Self {
        // A batch future that was leaked in mid-wait can have left more than is wanted now.
        if receiver.hand.len() > want.max {
            receiver.give_up();
        }
        Self {
            receiver,
            want,
            keep: false,
        }
    }

    /// Polls for one message. The wait stays with the receiver between polls, until it is polled
    /// again or [gives up](Receiver::give_up).
    pub(crate) fn poll_one(
        receiver: &'a mut Receiver<T>,
        kind: Kind,
        context: &Context<'_>,
    ) -> Poll<Result<(), RecvError>> {
        let mut receiving = Self::new(receiver, Want::one(Deadline::Never));
        let poll = receiving.poll_as(kind, context);
        receiving.keep |= poll.is_pending();
        poll
    }

    fn receive(&mut self, caller: Caller<'_>) -> Step<Result<(), RecvError>> {
        let receiver = &mut *self.receiver;
        if receiver.hand.is_empty() {
            let consumer = receiver.seat.consumer;
            let received = done!(receiver.shared.attempt(
                &mut receiver.ticket,
                caller,
                |core, now| {
                    let received =
                        core.try_receive(consumer, &mut self.want, &mut receiver.hand, now);
                    #[cfg(feature = "durable")]
                    {
                        receiver.position = core.state.log_position();
                    }
                    received
                }
            ));
            match received {
                Ok(token) => receiver.token = token,
                Err(error) => return Step::Done(Err(error)),
            }
        }
        #[cfg(feature = "durable")]
        if let Err(cause) = done!(receiver.record_delivery(caller)) {
            return Step::Done(Err(RecvError::Storage(cause)));
        }
        if let (Tracking::Timed, Some(copy)) = (receiver.seat.tracking, receiver.shared.parts.copy)
        {
            receiver.arm_timeouts(copy);
        }
        Step::Done(Ok(()))
    }
}

impl<T> Operation for Receiving<'_, T> {
    type Output = Result<(), RecvError>;

    fn poll(&mut self, caller: Caller<'_>) -> Step<Self::Output> {
        let step = self.receive(caller);
        self.keep = matches!(step, Step::Done(Ok(())));
        step
    }
}

impl<T> Drop for Receiving<'_, T> {
    fn drop(&mut self) {
        if !self.keep {
            self.receiver.give_up();
        }
    }
}

impl<T> Core<T> {
    fn try_receive(
        &mut self,
        consumer: ConsumerId,
        want: &mut Want,
        hand: &mut Vec<Message<T>>,
        now: &Now,
    ) -> Result<Result<Token, RecvError>, Blocked> {
        if want.max > 1 {
            self.count_acks(consumer);
            let wanted = want.max.min(self.state.room(consumer));
            let offered = self.state.on_offer(consumer);
            if offered == 0 {
                want.linger_left = Deadline::In(want.linger);
            } else if offered < wanted
                && !(self.state.is_closed() || self.state.is_full())
                && let Some(blocked) = want.linger_left.wait_for(Need::Batch(consumer, wanted))
            {
                return Err(blocked);
            }
            hand.reserve(wanted.min(offered).min(self.state.allowance()));
        }
        if let Some(token) = self.receive(consumer, want.max, hand, now) {
            return Ok(Ok(token));
        }

        if self.state.is_closed() && self.state.waiting() == 0 {
            self.count_all_acks();
        }
        let error = match self.state.obstacle(consumer) {
            Some(Obstacle::Finished) => self.closed_error(),
            _ if want.max == 0 => return Ok(Ok(0)),
            Some(Obstacle::Stuck) => RecvError::PrefetchFull,
            Some(obstacle) => match want.timeout.wait_for(Need::Message(consumer, obstacle)) {
                Some(blocked) => return Err(blocked),
                None if self.state.is_held_up(consumer) => RecvError::PrefetchFull,
                None => RecvError::Empty,
            },
            None => unreachable!("a consumer that can receive has done so"),
        };
        Ok(Err(error))
    }

    fn closed_error(&self) -> RecvError {
        #[cfg(feature = "durable")]
        if let Some(cause) = self.storage.failure() {
            return RecvError::Storage(cause);
        }
        RecvError::Closed
    }
}
