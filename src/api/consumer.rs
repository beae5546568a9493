use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use crate::engine::Receipt;
use crate::runtime::nesting::contain;
use crate::runtime::pace::{self, Pace};
use crate::runtime::{Deadline, Kind, Operation, Receiver, Receiving, Want};
use crate::{Batch, Delivery, RecvError, SettleError, StorageError};

/// One worker's way to receive from a [`PriorityQueue`](crate::PriorityQueue).
///
/// By default it buffers nothing: each message is chosen at the moment it is received, and the
/// [prefetch limit](crate::ConsumerConfig::prefetch) only caps how many deliveries may be
/// unsettled at once.
///
/// Dropping a consumer returns its eager buffer, uncounted. The deliveries that it has handed out
/// stay valid.
pub struct Consumer<T> {
    pub(super) receiver: Receiver<T>,
    #[cfg(feature = "futures")]
    stream_pace: Pace,
}

impl<T: Send + 'static> Consumer<T> {
    pub(crate) fn new(receiver: Receiver<T>) -> Self {
        Self {
            receiver,
            #[cfg(feature = "futures")]
            stream_pace: Pace::default(),
        }
    }

    /// Waits for a message, and for room under the prefetch limit.
    ///
    /// # Errors
    ///
    /// [`Closed`](RecvError::Closed) once the queue is [closed](crate::PriorityQueue::close) and
    /// its work is done. [`PrefetchFull`](RecvError::PrefetchFull) if only deliveries that this
    /// consumer dropped in `Cumulative` mode hold it up, where a broker's client would hang.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn recv(&mut self) -> Result<Delivery<T>, RecvError> {
        self.recv_by(Deadline::Never)
    }

    /// Like [`recv`](Self::recv), but does not wait.
    ///
    /// # Errors
    ///
    /// [`Closed`](RecvError::Closed); else [`PrefetchFull`](RecvError::PrefetchFull) if the
    /// consumer has no room or its dropped deliveries hold it up; else [`Empty`](RecvError::Empty).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_recv(&mut self) -> Result<Delivery<T>, RecvError> {
        self.recv_by(Deadline::NOW)
    }

    /// Like [`recv`](Self::recv), but waits for at most `timeout`. A zero timeout still tries.
    ///
    /// # Errors
    ///
    /// As for [`try_recv`](Self::try_recv).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Delivery<T>, RecvError> {
        self.recv_by(Deadline::In(timeout))
    }

    /// Like [`recv`](Self::recv), but without blocking the thread. It runs on any executor.
    ///
    /// # Errors
    ///
    /// As for `recv`.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, no message is lost or counted, and a wake-up that it was given
    /// goes to another consumer. If it is kept but no longer polled, that happens within 100 ms.
    #[inline]
    pub fn recv_async(&mut self) -> impl Future<Output = Result<Delivery<T>, RecvError>> {
        Recv {
            consumer: self,
            pending: false,
            pace: Pace::default(),
        }
    }

    /// Waits for one message, then takes what is ready, up to `max` and the consumer's room. With
    /// a `max` of 0 it returns an empty batch at once.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    pub fn recv_batch(&mut self, max: usize) -> Result<Batch<T>, RecvError> {
        self.recv_batch_within(max, Duration::ZERO)
    }

    /// Like [`recv_batch`](Self::recv_batch), but does not wait.
    ///
    /// # Errors
    ///
    /// As for [`try_recv`](Self::try_recv).
    pub fn try_recv_batch(&mut self, max: usize) -> Result<Batch<T>, RecvError> {
        self.receiving(Want::up_to(max, Deadline::NOW)).wait()?;
        Ok(self.batch_in_hand())
    }

    /// Like [`recv_batch`](Self::recv_batch), but once a message is ready, waits up to `linger`
    /// for `max` of them. A close or a full queue ends that wait.
    ///
    /// It takes nothing until it returns. If it then finds that other consumers have taken
    /// everything, it starts over.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    pub fn recv_batch_within(
        &mut self,
        max: usize,
        linger: Duration,
    ) -> Result<Batch<T>, RecvError> {
        self.receiving(Want::batch(max, linger)).wait()?;
        Ok(self.batch_in_hand())
    }

    /// Like [`recv_batch`](Self::recv_batch), but without blocking the thread.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    ///
    /// # Cancel safety
    ///
    /// As for [`recv_async`](Self::recv_async).
    pub async fn recv_batch_async(&mut self, max: usize) -> Result<Batch<T>, RecvError> {
        self.recv_batch_within_async(max, Duration::ZERO).await
    }

    /// Like [`recv_batch_within`](Self::recv_batch_within), but without blocking the thread. It
    /// needs no runtime's timer.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    ///
    /// # Cancel safety
    ///
    /// As for [`recv_async`](Self::recv_async).
    pub async fn recv_batch_within_async(
        &mut self,
        max: usize,
        linger: Duration,
    ) -> Result<Batch<T>, RecvError> {
        self.receiving(Want::batch(max, linger)).future().await?;
        let batch = self.batch_in_hand();
        pace::count_batch(batch.len());
        Ok(batch)
    }

    /// Calls [`recv`](Self::recv) until it fails, which is normally at `Closed`.
    ///
    /// `Closed` waits for every delivery to be settled, so settle each inside the loop:
    /// `iter().collect()` would wait for itself.
    pub fn iter(&mut self) -> impl Iterator<Item = Delivery<T>> {
        std::iter::from_fn(|| self.recv().ok())
    }

    /// In [`Cumulative`](crate::AckMode::Cumulative) mode, acks all that was received so far, and
    /// says how many those were. In other modes it does nothing.
    ///
    /// # Errors
    ///
    /// Only if a durable queue cannot record it.
    pub fn ack_all(&mut self) -> Result<usize, SettleError> {
        self.receiver.ack_all()
    }

    /// In [`Cumulative`](crate::AckMode::Cumulative) mode, fails all the deliveries that were
    /// dropped unsettled, and says how many those were. In other modes it does nothing.
    ///
    /// # Errors
    ///
    /// Only if a durable queue cannot record it.
    pub fn recover(&mut self) -> Result<usize, SettleError> {
        self.receiver.recover()
    }

    /// Why a durable queue has stopped, or else why this consumer's last message could not be read.
    /// This tells whether [`iter`](Self::iter) or the `Stream` ended because the work was done.
    pub fn storage_error(&self) -> Option<StorageError> {
        self.receiver.storage_error()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn recv_by(&mut self, deadline: Deadline) -> Result<Delivery<T>, RecvError> {
        let (receipt, payload) = match self.receiver.take_ready() {
            Some((stamp, payload)) => (Receipt::plain(stamp), payload),
            None => {
                Receiving::wait_for_one(&mut self.receiver, deadline)?;
                self.receiver.take_one()
            }
        };
        Ok(Delivery::new(
            self.receiver.link().clone(),
            receipt,
            payload,
        ))
    }

    fn batch_in_hand(&mut self) -> Batch<T> {
        Batch::new(self.receiver.link().clone(), self.receiver.take_all())
    }

    fn receiving(&mut self, want: Want) -> Receiving<'_, T> {
        Receiving::new(&mut self.receiver, want)
    }
}

/// One poll of a receive. Nothing follows the making of the delivery, which keeps it in registers.
#[cfg_attr(not(debug_assertions), inline(always))]
fn poll_recv<T>(
    receiver: &mut Receiver<T>,
    pace: &mut Pace,
    kind: Kind,
    context: &Context<'_>,
) -> Poll<Result<Delivery<T>, RecvError>> {
    ready!(pace.poll(context));
    let (receipt, payload) = match receiver.take_ready() {
        Some((stamp, payload)) => (Receipt::plain(stamp), payload),
        None => {
            ready!(Receiving::poll_one(receiver, pace, kind, context))?;
            receiver.take_one()
        }
    };
    Poll::Ready(Ok(Delivery::new(receiver.link().clone(), receipt, payload)))
}

/// The future of [`Consumer::recv_async`]. The body of an `async fn` cannot be marked for
/// inlining, and a call that returns a delivery through memory doubles the cost of a receive.
struct Recv<'a, T> {
    consumer: &'a mut Consumer<T>,
    pending: bool,
    pace: Pace,
}

impl<T: Send + 'static> Future for Recv<'_, T> {
    type Output = Result<Delivery<T>, RecvError>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let poll = poll_recv(
            &mut this.consumer.receiver,
            &mut this.pace,
            Kind::Future,
            context,
        );
        this.pending = poll.is_pending();
        poll
    }
}

impl<T> Drop for Recv<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if self.pending {
            give_up(&mut self.consumer.receiver);
        }
    }
}

/// A future is dropped while its output waits. If that could unwind, the delivery would have to be
/// kept in memory for its own drop.
#[cold]
fn give_up<T>(receiver: &mut Receiver<T>) {
    contain(|| receiver.give_up());
}

/// Yields what [`recv_async`](Consumer::recv_async) would, and ends where that fails, which is
/// normally at `Closed`.
///
/// `Closed` waits for every delivery to be settled, so an adapter that keeps deliveries until the
/// end, such as `collect` or `chunks`, waits for itself. Use
/// [`recv_batch_async`](Consumer::recv_batch_async) for batches.
///
/// # Cancel safety
///
/// A stream can be left at any point, and never keeps a message from another consumer. For that, a
/// new message wakes a few idle streams, and more if none of those comes within a millisecond.
#[cfg(feature = "futures")]
impl<T: Send + 'static> futures_core::Stream for Consumer<T> {
    type Item = Delivery<T>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Delivery<T>>> {
        let this = self.get_mut();
        poll_recv(
            &mut this.receiver,
            &mut this.stream_pace,
            Kind::Stream,
            context,
        )
        .map(Result::ok)
    }
}

impl<T> Unpin for Consumer<T> {}

impl<T> fmt::Debug for Consumer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").finish_non_exhaustive()
    }
}
