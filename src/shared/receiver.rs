//! What a consumer keeps between receives, and its shortcuts for a message that is ready.

use std::sync::Arc;

#[cfg(feature = "durable")]
use super::wait::{Caller, Kind, Step, done};
use super::waiters::Ticket;
use super::{Core, Seat, Shared};
#[cfg(feature = "durable")]
use crate::RecvError;
use crate::message::{ConsumerId, Message, Plain, Token};
use crate::state::Tracking;
use crate::time::Now;
use crate::{ConfigError, ConsumerConfig, SettleError};

/// The inside of a `Consumer`.
pub(crate) struct Receiver<T> {
    pub(super) shared: Arc<Shared<T>>,
    pub(super) seat: Arc<Seat<T>>,
    /// Whether a message can go straight from the lock to the caller.
    direct: bool,
    pub(super) ticket: Option<Ticket>,
    /// Messages in flight that the caller has not been given yet, and the first one's token.
    pub(super) hand: Vec<Message<T>>,
    pub(super) token: Token,
    #[cfg(feature = "durable")]
    pub(super) recording: Option<Recording>,
}

/// A durable receive whose messages are withheld until the journal has them.
#[cfg(feature = "durable")]
#[derive(Clone, Copy)]
pub(super) struct Recording {
    pub(super) position: u64,
    /// Who may carry on with it, if it is for one message.
    pub(super) by: Option<Kind>,
}

/// Received messages, with the means to settle them.
pub(crate) struct Taken<T, M> {
    pub(crate) contents: M,
    pub(crate) seat: Arc<Seat<T>>,
    /// The first message's token.
    pub(crate) token: Token,
}

impl<T> Taken<T, Message<T>> {
    /// Whether its ack is only a count.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        self.seat.is_plain(&self.contents.envelope)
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
            recording: None,
        })
    }

    /// Acks a [plain](Taken::is_plain) delivery of this receiver, and takes the next message if
    /// that is plain too.
    #[inline(always)]
    pub(crate) fn ack_and_take_plain(&mut self) -> Option<Plain<T>> {
        let consumer = self.seat.consumer;
        self.shared.with(
            #[inline(always)]
            |core, _| {
                core.state.credit_own_acks(consumer, 1);
                core.take_plain(consumer)
            },
        )
    }

    /// A shortcut past [`Receiving`](super::Receiving) for a message that is there for the taking.
    #[inline(always)]
    pub(crate) fn take_ready(&mut self) -> Option<Taken<T, Message<T>>> {
        if !self.direct || self.ticket.is_some() {
            return None;
        }
        let consumer = self.seat.consumer;
        let plain = self.shared.with(
            #[inline(always)]
            |core, now| {
                let plain = core.take_plain(consumer);
                if plain.is_none()
                    && let Some(token) = core.receive(consumer, 1, &mut self.hand, now)
                {
                    self.token = token;
                }
                plain
            },
        );
        match plain {
            Some(plain) => Some(self.hand_over(plain.into(), 0)),
            None if self.hand.is_empty() => None,
            None => Some(self.take_one()),
        }
    }

    /// After a [`Receiving`](super::Receiving) of one message.
    #[inline(always)]
    pub(crate) fn take_one(&mut self) -> Taken<T, Message<T>> {
        let message = self.hand.pop().expect("a message was received");
        self.hand_over(message, self.token)
    }

    /// After any [`Receiving`](super::Receiving).
    pub(crate) fn take_all(&mut self) -> Taken<T, Vec<Message<T>>> {
        let messages = std::mem::take(&mut self.hand);
        self.hand_over(messages, self.token)
    }

    #[inline(always)]
    fn hand_over<M>(&self, contents: M, token: Token) -> Taken<T, M> {
        let seat = self.seat.lend();
        Taken {
            contents,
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
    pub(crate) fn give_up(&mut self) {
        self.shared.leave(&mut self.ticket);
        #[cfg(feature = "durable")]
        if self.recording.take().is_some() {
            self.shared
                .with(|core, now| core.state.put_back(self.seat.consumer, now));
        }
        if !self.hand.is_empty() {
            let (consumer, hand) = (self.seat.consumer, std::mem::take(&mut self.hand));
            self.shared
                .with(|core, now| core.state.release_unseen(consumer, self.token, hand, now));
        }
    }

    /// Gives the state a copy of each message, for when its ack timeout passes.
    pub(super) fn arm_timeouts(&self, copy: fn(&T) -> T) {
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
        self.shared.with(|core, now| {
            core.detach(self.seat.consumer, now);
            if self.shared.parts.close_with_last_consumer && !core.state.has_consumers() {
                core.state.close();
            }
        });
    }
}

#[cfg(feature = "durable")]
impl<T> Receiver<T> {
    /// A delivery must be on record before any code sees it, or a message that kills the process
    /// would never be counted. Fills the hand, unless a shutdown came first.
    pub(super) fn record_delivery(
        &mut self,
        position: u64,
        caller: Caller<'_>,
    ) -> Step<Result<(), RecvError>> {
        if let Err(cause) = done!(self.shared.poll_stored(&mut self.ticket, position, caller)) {
            return Step::Done(Err(RecvError::Storage(cause)));
        }
        self.recording = None;
        Step::Done(self.shared.with(|core, _| {
            self.hand = core
                .state
                .show(self.seat.consumer)
                .ok_or(RecvError::Closed)?;
            if self.seat.pre_acked {
                for message in &self.hand {
                    _ = core
                        .state
                        .ack(self.seat.slip(self.token), &message.envelope);
                }
            }
            Ok(())
        }))
    }
}

impl<T> Core<T> {
    #[inline(always)]
    fn take_plain(&mut self, consumer: ConsumerId) -> Option<Plain<T>> {
        let mut taken = None;
        self.state
            .receive_plain(consumer, 1, |plain| taken = Some(plain));
        taken
    }

    #[inline(never)]
    pub(super) fn receive(
        &mut self,
        consumer: ConsumerId,
        max: usize,
        hand: &mut Vec<Message<T>>,
        now: &Now,
    ) -> Option<Token> {
        self.count_acks(consumer);
        self.state.receive(consumer, max, hand, now)
    }
}
