//! Receiving, in every form: one or many, at once or with a wait, by a thread or a task.

use std::task::{Context, Poll};
use std::time::Duration;

use super::pace::Pace;
use super::wait::{Caller, Deadline, Kind, Need, NotYet, Operation, Step, done};
use super::waiters::List;
use super::wake::NOT_BEGUN;
use super::{Core, Receiver};
use crate::engine::{ConsumerId, Hand, Obstacle};
use crate::types::time::{Now, Time};
use crate::{Priority, RecvError};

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
    #[inline]
    pub(crate) fn up_to(max: usize, timeout: Deadline) -> Self {
        Self {
            timeout,
            ..Self::batch(max, Duration::ZERO)
        }
    }

    #[inline]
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
    #[inline]
    pub(crate) fn new(receiver: &'a mut Receiver<T>, want: Want) -> Self {
        Self {
            receiver,
            want,
            keep: false,
        }
    }

    /// Blocks for one message, unless [`take_ready`](Receiver::take_ready) has found it.
    #[inline]
    pub(crate) fn wait_for_one(
        receiver: &'a mut Receiver<T>,
        timeout: Deadline,
    ) -> Result<(), RecvError> {
        if receiver.has_in_hand() && !receiver.must_complete() {
            return Ok(());
        }
        Self::new(receiver, Want::up_to(1, timeout)).wait()
    }

    /// The same for a task. The wait stays with the receiver between polls, until it is polled
    /// again or [gives up](Receiver::give_up).
    #[inline]
    pub(crate) fn poll_one(
        receiver: &'a mut Receiver<T>,
        pace: &mut Pace,
        kind: Kind,
        context: &Context<'_>,
    ) -> Poll<Result<(), RecvError>> {
        if receiver.has_in_hand() && !receiver.must_complete() {
            return Poll::Ready(Ok(()));
        }
        Self::poll_slowly(receiver, pace, kind, context)
    }

    #[inline(never)]
    fn poll_slowly(
        receiver: &'a mut Receiver<T>,
        pace: &mut Pace,
        kind: Kind,
        context: &Context<'_>,
    ) -> Poll<Result<(), RecvError>> {
        let mut receiving = Self::new(receiver, Want::up_to(1, Deadline::Never));
        let poll = receiving.poll_or_register(kind, context);
        if poll.is_pending() {
            receiving.keep = true;
            pace.must_wait();
        }
        poll
    }

    fn receive(&mut self, caller: Caller<'_>) -> Step<Result<(), RecvError>> {
        let (receiver, want) = (&mut *self.receiver, &mut self.want);
        if !receiver.has_in_hand() {
            let (consumer, hand) = (receiver.consumer, &mut receiver.hand);
            let attempt = |core: &mut Core<T>, now: &Now| {
                core.try_receive(consumer, want, caller.kind, hand, now)
            };
            if let Err(error) = done!(receiver.shared.attempt(
                &mut receiver.waiter,
                caller,
                attempt
            )) {
                return Step::Done(Err(error));
            }
        }
        match receiver.has_in_hand() && receiver.must_complete() {
            true => Step::Done(receiver.complete()),
            false => Step::Done(Ok(())),
        }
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
        self.receiver.shared.leave(&mut self.receiver.waiter);
    }
}

impl<T> Drop for Receiving<'_, T> {
    #[inline]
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
        kind: Kind,
        hand: &mut Hand<T>,
        now: &Now,
    ) -> Result<Result<(), RecvError>, NotYet> {
        let mut size = 1;
        if want.max > 1 {
            self.prepare_to_receive(consumer);
            size = want.max.min(self.engine.room_of(consumer));
            let offered = self.engine.on_offer(consumer);
            if offered == 0 {
                want.linger_left = Deadline::In(want.linger);
            } else if offered < size && !self.engine.is_full() {
                let need = self.need_for_batch(consumer, size, want.linger, 0);
                want.linger_left.wait_or(need, ())?;
            }
            hand.reserve(size.min(offered).min(self.engine.allowance()));
        }
        if !self.receive(consumer, want.max, hand, now) {
            return Err(NotYet::Again);
        }
        if !hand.is_empty() {
            return Ok(Ok(()));
        }

        if self.engine.is_closed() && self.engine.waiting() == 0 {
            self.count_all_acks();
        }
        let at_gate = |priority: Priority| (List::Gate, priority.get().into());
        let listings = match self.engine.obstacle(consumer) {
            Obstacle::Finished => {
                let cause = self.storage_error.clone();
                return Ok(Err(cause.map_or(RecvError::Closed, RecvError::Storage)));
            }
            _ if want.max == 0 => return Ok(Ok(())),
            Obstacle::Stuck => return Ok(Err(RecvError::PrefetchFull)),
            Obstacle::NoRoom | Obstacle::EmptyBuffer => [Some((List::Account, 0)), None],
            Obstacle::Gate(priority) => [Some(at_gate(priority)), None],
            Obstacle::Lanes { .. }
                if size > 1 && !want.linger.is_zero() && self.engine.on_offer(consumer) == 0 =>
            {
                self.need_for_batch(consumer, size, want.linger, NOT_BEGUN)
                    .listings
            }
            Obstacle::Lanes { floor, or_gate } => {
                let list = if kind == Kind::Stream {
                    List::Stream
                } else {
                    List::Message
                };
                [Some((list(floor), 0)), or_gate.map(at_gate)]
            }
        };
        let error = match self.engine.is_held_up(consumer) {
            true => RecvError::PrefetchFull,
            false => RecvError::Empty,
        };
        let consumer = Some(consumer);
        want.timeout
            .wait_or(Need { listings, consumer }, Err(error))
    }

    fn need_for_batch(
        &self,
        consumer: ConsumerId,
        size: usize,
        linger: Duration,
        flag: u64,
    ) -> Need {
        let linger = Time::ZERO.after(linger).0 & !NOT_BEGUN | flag;
        let listings = match self.engine.floor_of(consumer) {
            Some(floor) => [
                (List::BatchSize(floor), size as u64),
                (List::BatchLinger(floor), linger),
            ]
            .map(Some),
            None => [Some((List::EagerBatch, 0)), None],
        };
        let consumer = Some(consumer);
        Need { listings, consumer }
    }
}
