//! Receiving, in every form: one or many, at once or with a wait, by a thread or a task.

use std::sync::Arc;
use std::time::Duration;

use super::wait::{Blocked, Caller, Deadline, Operation, Step, done};
use super::waiters::{Need, Ticket};
use super::{Core, Seat, Shared};
use crate::message::{ConsumerId, Message, Stamp, Token};
use crate::state::{Obstacle, Tracking, Verdict};
use crate::time::Now;
use crate::{ConfigError, ConsumerConfig, RecvError, SettleError};

/// The inside of a `Consumer`.
pub(crate) struct Receiver<T> {
    shared: Arc<Shared<T>>,
    seat: Arc<Seat<T>>,
    /// Whether a message can go straight from the lock to the caller.
    direct: bool,
    ticket: Option<Ticket>,
    /// Messages in flight that the caller has not been given yet, and the first one's token.
    hand: Vec<Message<T>>,
    token: Token,
    /// The journal position that must be stored before the `hand` may be seen.
    #[cfg(feature = "durable")]
    position: u64,
}

/// Received messages, with the means to settle them.
pub(crate) struct Taken<T, M> {
    pub(crate) messages: M,
    pub(crate) seat: Arc<Seat<T>>,
    /// The first message's token.
    pub(crate) token: Token,
}

impl<T> Taken<T, Message<T>> {
    /// Whether its ack is only a count.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.seat.lock_free && self.messages.envelope.terms.is_none()
    }
}

impl<T: Send + 'static> Receiver<T> {
    pub(crate) fn attach(
        shared: &Arc<Shared<T>>,
        config: ConsumerConfig,
    ) -> Result<Self, ConfigError> {
        let seat = shared.with(|core, _| core.attach(shared, config))?;
        Ok(Self {
            shared: shared.clone(),
            direct: seat.tracking != Tracking::Timed && !shared.parts.is_durable(),
            seat,
            ticket: None,
            hand: Vec::new(),
            token: 0,
            #[cfg(feature = "durable")]
            position: 0,
        })
    }

    /// Acks a [plain](Taken::is_plain) delivery of this receiver, and takes the next message if
    /// that is plain too.
    #[inline(always)]
    pub(crate) fn ack_and_take_plain(&mut self) -> Option<(Stamp, T)> {
        let consumer = self.seat.consumer;
        self.shared.with(|core, _| {
            core.state.credit_own_acks(consumer, 1);
            core.take_plain(consumer)
        })
    }

    /// A shortcut past [`Receiving`] for a message that is there for the taking.
    #[inline(always)]
    pub(crate) fn take_ready(&mut self) -> Option<Taken<T, Message<T>>> {
        if !self.direct || self.ticket.is_some() {
            return None;
        }
        let consumer = self.seat.consumer;
        let plain = self.shared.with(|core, now| {
            let plain = core.take_plain(consumer);
            if plain.is_none()
                && let Some(token) = core.receive(consumer, 1, &mut self.hand, now)
            {
                self.token = token;
            }
            plain
        });
        match plain {
            Some((stamp, payload)) => Some(self.hand_over(Message::plain(stamp, payload), 0)),
            None if self.hand.is_empty() => None,
            None => Some(self.take_one()),
        }
    }

    /// After a [`Receiving`] of one message.
    #[inline(always)]
    pub(crate) fn take_one(&mut self) -> Taken<T, Message<T>> {
        let message = self.hand.pop().expect("a message was received");
        self.hand_over(message, self.token)
    }

    /// After any [`Receiving`].
    pub(crate) fn take_all(&mut self) -> Taken<T, Vec<Message<T>>> {
        let messages = std::mem::take(&mut self.hand);
        self.hand_over(messages, self.token)
    }

    #[inline(always)]
    fn hand_over<M>(&self, messages: M, token: Token) -> Taken<T, M> {
        let seat = self.seat.lend();
        Taken {
            messages,
            seat,
            token,
        }
    }
}

impl<T> Receiver<T> {
    pub(crate) fn ack_all(&mut self) -> Result<usize, SettleError> {
        self.settle_cumulative(|core, id, _| core.state.ack_through(id, Token::MAX))
    }

    pub(crate) fn recover(&mut self) -> Result<usize, SettleError> {
        self.settle_cumulative(|core, id, now| core.state.recover(id, now))
    }

    fn settle_cumulative(
        &mut self,
        settle: impl FnOnce(&mut Core<T>, ConsumerId, &Now) -> usize,
    ) -> Result<usize, SettleError> {
        if self.seat.tracking != Tracking::Cumulative {
            return Ok(0);
        }
        self.give_up();
        self.shared.with(|core, now| {
            let count = settle(core, self.seat.consumer, now);
            core.check_storage().map(|()| count)
        })
    }

    /// Ends any wait, and puts back what no caller has seen.
    fn give_up(&mut self) {
        self.shared.leave(&mut self.ticket);
        if !self.hand.is_empty() {
            self.shared.with(|core, now| {
                for (message, token) in self.hand.drain(..).zip(self.token..) {
                    _ = core
                        .state
                        .give_back(self.seat.slip(token), message, Verdict::Release, now);
                }
            });
        }
    }

    /// Gives the state a copy of each message, for when its ack timeout passes.
    fn arm_timeouts(&self, copy: fn(&T) -> T) {
        let mut copies = self.hand.iter().map(|message| copy(&message.payload));
        // Kept apart so that a single message needs no allocation.
        let first = copies.next();
        let rest: Vec<T> = copies.collect();
        self.shared.with(|core, now| {
            for (copy, token) in first.into_iter().chain(rest).zip(self.token..) {
                core.state.arm(self.seat.slip(token), copy, now);
            }
        });
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.give_up();
        self.shared
            .with(|core, now| core.detach(self.seat.consumer, now));
    }
}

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

    /// A stream has no future to own its wait, so that stays with the receiver between polls.
    #[cfg(feature = "futures")]
    pub(crate) fn poll_stream(
        mut self,
        context: &std::task::Context<'_>,
    ) -> std::task::Poll<Result<(), RecvError>> {
        let poll = self.poll_as(super::wait::Kind::Stream, context);
        self.keep |= poll.is_pending();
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

#[cfg(feature = "durable")]
impl<T> Receiver<T> {
    /// A delivery must be on record before any code sees it, or a message that kills the process
    /// would never be counted.
    fn record_delivery(&mut self, caller: Caller<'_>) -> Step<Result<(), crate::StorageError>> {
        if !self.shared.parts.is_durable() {
            return Step::Done(Ok(()));
        }
        let stored = done!(
            self.shared
                .poll_stored(&mut self.ticket, self.position, caller)
        );
        if stored.is_ok() && self.seat.pre_acked {
            self.shared.with(|core, _| {
                for message in &self.hand {
                    _ = core
                        .state
                        .ack(self.seat.slip(self.token), &message.envelope);
                }
            });
        }
        Step::Done(stored)
    }
}

impl<T> Core<T> {
    #[inline(always)]
    fn take_plain(&mut self, consumer: ConsumerId) -> Option<(Stamp, T)> {
        let mut taken = None;
        self.state
            .receive_plain(consumer, 1, |stamp, payload| taken = Some((stamp, payload)));
        taken
    }

    #[inline(never)]
    fn receive(
        &mut self,
        consumer: ConsumerId,
        max: usize,
        hand: &mut Vec<Message<T>>,
        now: &Now,
    ) -> Option<Token> {
        self.count_acks(consumer);
        self.state.receive(consumer, max, hand, now)
    }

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
