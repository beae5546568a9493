//! Receiving, in every form: one or many, at once or with a wait, by a thread or a task.

use std::task::{Context, Poll};
use std::time::Duration;

#[cfg(feature = "durable")]
use super::receiver::Recording;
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
        Self::resume(receiver, want, None)
    }

    /// Carries on with a recording that a caller of this kind began. Any other was left by a
    /// stream or a leaked future, and its messages may no longer be the best.
    #[cfg_attr(not(feature = "durable"), expect(unused_variables))]
    fn resume(receiver: &'a mut Receiver<T>, want: Want, kind: Option<Kind>) -> Self {
        #[cfg(feature = "durable")]
        if (receiver.recording).is_some_and(|left| kind.is_none() || left.by != kind) {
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
        let mut receiving = Self::resume(receiver, Want::one(Deadline::Never), Some(kind));
        let poll = receiving.poll_as(kind, context);
        receiving.keep |= poll.is_pending();
        poll
    }

    /// Takes messages out of the lanes.
    fn take(&mut self, caller: Caller<'_>) -> Step<Result<(), RecvError>> {
        let receiver = &mut *self.receiver;
        #[cfg(feature = "durable")]
        if receiver.recording.is_some() {
            return Step::Done(Ok(()));
        }
        let (consumer, hand) = (receiver.seat.consumer, &mut receiver.hand);
        receiver
            .shared
            .attempt(&mut receiver.ticket, caller, |core, now| {
                let received = core.try_receive(consumer, &mut self.want, hand, now)?;
                Ok(received.map(|token| {
                    receiver.token = token;
                    #[cfg(feature = "durable")]
                    if core.state.is_journaled() && !hand.is_empty() {
                        core.state.withhold(consumer, hand, token);
                        receiver.recording = Some(Recording {
                            position: core.state.log_position(),
                            by: (self.want.max == 1).then_some(caller.kind),
                        });
                    }
                }))
            })
    }

    fn receive(&mut self, caller: Caller<'_>) -> Step<Result<(), RecvError>> {
        if let Err(error) = done!(self.take(caller)) {
            return Step::Done(Err(error));
        }
        let receiver = &mut *self.receiver;
        #[cfg(feature = "durable")]
        if let Some(Recording { position, .. }) = receiver.recording
            && let Err(error) = done!(receiver.record_delivery(position, caller))
        {
            return Step::Done(Err(error));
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

    fn step_aside(&mut self) {
        self.receiver.shared.leave(&mut self.receiver.ticket);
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
            Obstacle::Finished => self.closed_error(),
            _ if want.max == 0 => return Ok(Ok(0)),
            Obstacle::Stuck => RecvError::PrefetchFull,
            obstacle => match want.timeout.wait_for(Need::Message(consumer, obstacle)) {
                Some(blocked) => return Err(blocked),
                None if self.state.is_held_up(consumer) => RecvError::PrefetchFull,
                None => RecvError::Empty,
            },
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
