use std::future::poll_fn;
use std::time::Duration;

use crate::message::Message;
use crate::pace::{self, Pace};
use crate::shared::{Deadline, Operation, Parcel, Sending};
use crate::{MessageId, PriorityQueue, SendError, SendOptions};

/// # Sending
impl<T: Send + 'static> PriorityQueue<T> {
    /// Sends a message, with a [`Priority`](crate::Priority) or with [`SendOptions`]. No consumer
    /// need be attached.
    ///
    /// If the queue has a [capacity](crate::QueueBuilder::capacity) and is full, its
    /// [`Overflow`](crate::Overflow) policy applies, which by default is to wait for room. So a
    /// full queue with no consumer waits for one, even if all its workers have died. To get an error
    /// then, as from a channel, use
    /// [`close_with_last_consumer`](crate::QueueBuilder::close_with_last_consumer).
    ///
    /// # Errors
    ///
    /// A [`SendError`], with the payload, if the queue is closed or refuses the message.
    #[inline]
    pub fn send(
        &self,
        payload: T,
        options: impl Into<SendOptions>,
    ) -> Result<MessageId, SendError<T>> {
        self.send_timeout(payload, options, Duration::MAX)
    }

    /// Like [`send`](Self::send), but never waits for room.
    ///
    /// # Errors
    ///
    /// As for `send`, and [`Full`](SendError::Full) where that would wait.
    #[inline]
    pub fn try_send(
        &self,
        payload: T,
        options: impl Into<SendOptions>,
    ) -> Result<MessageId, SendError<T>> {
        self.send_timeout(payload, options, Duration::ZERO)
    }

    /// Like [`send`](Self::send), but waits for room for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for `send`, and [`Full`](SendError::Full) when the time is up.
    #[inline]
    pub fn send_timeout(
        &self,
        payload: T,
        options: impl Into<SendOptions>,
        timeout: Duration,
    ) -> Result<MessageId, SendError<T>> {
        self.send_parcel([Message::new(payload, options.into())], timeout)
            .map_err(unwrap_one)
    }

    /// Like [`send`](Self::send), but waits without blocking the thread.
    ///
    /// # Errors
    ///
    /// As for `send`.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, nothing was sent and its place in line goes to the next sender.
    /// The payload is dropped with it.
    #[inline]
    pub async fn send_async(
        &self,
        payload: T,
        options: impl Into<SendOptions>,
    ) -> Result<MessageId, SendError<T>> {
        let mut pace = Pace::default();
        poll_fn(|context| pace.poll(context)).await;
        match self
            .shared
            .send_freely([Message::new(payload, options.into())])
        {
            Ok(id) => Ok(id),
            Err(parcel) => self
                .sending(parcel, Duration::MAX)
                .future_at(pace)
                .await
                .map_err(unwrap_one),
        }
    }

    /// Sends all of the messages or none, several times faster than one by one. Returns their ids.
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue};
    ///
    /// let queue = PriorityQueue::new();
    /// let ids = queue.send_batch((0..100).map(|n| (n, Priority::LOW)))?;
    /// assert_eq!(ids.len(), 100);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send), with all the payloads in their order. A batch that could never
    /// fit is [`Full`](SendError::Full) at once.
    pub fn send_batch(
        &self,
        messages: impl IntoIterator<Item = (T, impl Into<SendOptions>)>,
    ) -> Result<Vec<MessageId>, SendError<Vec<T>>> {
        let parcel = wrap_all(messages);
        batch_result(parcel.len(), self.send_parcel(parcel, Duration::MAX))
    }

    /// Like [`send_batch`](Self::send_batch), but waits without blocking the thread.
    ///
    /// # Errors
    ///
    /// As for `send_batch`.
    ///
    /// # Cancel safety
    ///
    /// As for [`send_async`](Self::send_async).
    pub async fn send_batch_async(
        &self,
        messages: impl IntoIterator<Item = (T, impl Into<SendOptions>)>,
    ) -> Result<Vec<MessageId>, SendError<Vec<T>>> {
        let mut pace = Pace::default();
        poll_fn(|context| pace.poll(context)).await;
        let parcel = wrap_all(messages);
        let count = parcel.len();
        pace::count_batch(count);
        let sent = match self.shared.send_freely(parcel) {
            Ok(id) => Ok(id),
            Err(parcel) => self.sending(parcel, Duration::MAX).future_at(pace).await,
        };
        batch_result(count, sent)
    }

    #[inline(always)]
    fn send_parcel<P: Parcel<T>>(
        &self,
        parcel: P,
        timeout: Duration,
    ) -> Result<MessageId, SendError<P>> {
        self.shared
            .send_freely(parcel)
            .or_else(|parcel| self.sending(parcel, timeout).wait())
    }

    fn sending<P: Parcel<T>>(&self, parcel: P, timeout: Duration) -> Sending<'_, T, P> {
        Sending::new(&self.shared, parcel, Deadline::In(timeout))
    }
}

fn unwrap_one<T>(error: SendError<[Message<T>; 1]>) -> SendError<T> {
    error.map(|[message]| message.payload)
}

fn wrap_all<T>(messages: impl IntoIterator<Item = (T, impl Into<SendOptions>)>) -> Vec<Message<T>> {
    let wrap = |(payload, options): (T, _)| Message::new(payload, Into::into(options));
    messages.into_iter().map(wrap).collect()
}

fn batch_result<T>(
    count: usize,
    sent: Result<MessageId, SendError<Vec<Message<T>>>>,
) -> Result<Vec<MessageId>, SendError<Vec<T>>> {
    match sent {
        Ok(first) => Ok((0..count).map(|index| first.plus(index)).collect()),
        Err(error) => Err(error.map(Message::payloads)),
    }
}
