use std::future::poll_fn;
use std::slice;
use std::time::Duration;

use crate::engine::Outgoing;
use crate::runtime::pace::{self, Pace};
use crate::runtime::{Deadline, Operation, Sending, Shared};
use crate::{MessageId, Priority, PriorityQueue, SendError, SendOptions};

/// # Sending
impl<T: Send + 'static> PriorityQueue<T> {
    /// Sends a message, with a [`Priority`] or with [`SendOptions`]. No consumer
    /// need be attached.
    ///
    /// If the queue has a [capacity](crate::QueueBuilder::capacity) and is full, its
    /// [`Overflow`](crate::Overflow) policy applies, which by default is to wait for room. So a
    /// full queue with no consumer waits for one, even if all its workers have died. To get an error
    /// then, as from a channel, use
    /// [`close_with_last_consumer`](crate::QueueBuilder::close_with_last_consumer).
    ///
    /// On a durable queue, every form of send also waits until the message is on the disk.
    ///
    /// # Errors
    ///
    /// A [`SendError`], with the payload, if the queue is closed or refuses the message.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn send(
        &self,
        payload: T,
        options: impl Into<SendOptions>,
    ) -> Result<MessageId, SendError<T>> {
        self.send_by(payload, options.into(), Deadline::Never)
    }

    /// Like [`send`](Self::send), but never waits for room. On a durable queue it still blocks for
    /// the disk.
    ///
    /// # Errors
    ///
    /// As for `send`, and [`Full`](SendError::Full) where that would wait.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn try_send(
        &self,
        payload: T,
        options: impl Into<SendOptions>,
    ) -> Result<MessageId, SendError<T>> {
        self.send_by(payload, options.into(), Deadline::NOW)
    }

    /// Like [`send`](Self::send), but waits for room for at most `timeout`.
    ///
    /// # Errors
    ///
    /// As for `send`, and [`Full`](SendError::Full) when the time is up.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn send_timeout(
        &self,
        payload: T,
        options: impl Into<SendOptions>,
        timeout: Duration,
    ) -> Result<MessageId, SendError<T>> {
        self.send_by(payload, options.into(), Deadline::In(timeout))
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
        let mut message = match self.send_at_once(payload, options.into()) {
            Ok(id) => return Ok(id),
            Err(message) => message,
        };
        let sending = Sending::new(&self.shared, slice::from_mut(&mut message), Deadline::Never);
        let sent = sending.future_at(pace, true).await;
        result_of_one(sent, &mut message)
    }

    /// Sends all of the messages or none, several times faster than one by one. Returns their ids.
    ///
    /// Keys work among its messages as if those were sent in order: a repeated dedup key refuses the
    /// batch, and a repeated coalescing key coalesces.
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
        let mut messages = match Parcel::collect(messages).send_if_plain(&self.shared) {
            Ok(ids) => return Ok(ids),
            Err(messages) => messages,
        };
        let sent = Sending::new(&self.shared, &mut messages, Deadline::Never).wait();
        result_of_all(sent, messages)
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
        let parcel = Parcel::collect(messages);
        pace::count_batch(parcel.plain.len() + parcel.mixed.len());
        let mut messages = match parcel.send_if_plain(&self.shared) {
            Ok(ids) => return Ok(ids),
            Err(messages) => messages,
        };
        let sending = Sending::new(&self.shared, &mut messages, Deadline::Never);
        let sent = sending.future_at(pace, true).await;
        result_of_all(sent, messages)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn send_by(
        &self,
        payload: T,
        options: SendOptions,
        deadline: Deadline,
    ) -> Result<MessageId, SendError<T>> {
        match self.send_at_once(payload, options) {
            Ok(id) => Ok(id),
            Err(message) => self.send_slowly(message, deadline),
        }
    }

    /// Sends a message that nothing could refuse or delay. Any other comes back, in a box, which
    /// keeps it out of the way of the fast path.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn send_at_once(
        &self,
        payload: T,
        options: SendOptions,
    ) -> Result<MessageId, Box<Outgoing<T>>> {
        let (mut payload, mut options) = if options.is_plain() {
            let priority = options.into_priority();
            match self.shared.send_plain(priority, payload) {
                Ok(id) => return Ok(id),
                Err(unsent) => (Some(unsent), priority.into()),
            }
        } else {
            (Some(payload), options)
        };
        match self.shared.send_freely(&mut payload, &mut options) {
            Some(id) => Ok(id),
            None => Err(Outgoing::boxed(&mut payload, options)),
        }
    }

    #[inline(never)]
    fn send_slowly(
        &self,
        mut message: Box<Outgoing<T>>,
        deadline: Deadline,
    ) -> Result<MessageId, SendError<T>> {
        let sent = Sending::new(&self.shared, slice::from_mut(&mut message), deadline).wait();
        result_of_one(sent, &mut message)
    }
}

/// The messages of a batch, in one list or the other. While all are plain they are kept small.
struct Parcel<T> {
    plain: Vec<(Priority, T)>,
    mixed: Vec<Outgoing<T>>,
}

impl<T> Parcel<T> {
    #[inline]
    fn collect(messages: impl IntoIterator<Item = (T, impl Into<SendOptions>)>) -> Self {
        let mut messages = (messages.into_iter())
            .map(|(payload, options)| (payload, Into::<SendOptions>::into(options)));
        let mut parcel = Self {
            plain: Vec::with_capacity(messages.size_hint().0),
            mixed: Vec::new(),
        };
        while let Some((payload, options)) = messages.next() {
            if !options.is_plain() {
                let rest = [(payload, options)].into_iter().chain(messages);
                parcel.mix();
                let widen = |(payload, options)| Outgoing::new(Some(payload), options);
                parcel.mixed.extend(rest.map(widen));
                break;
            }
            parcel.plain.push((options.into_priority(), payload));
        }
        parcel
    }

    fn mix(&mut self) {
        let widen = |(priority, payload)| Outgoing::new(Some(payload), SendOptions::new(priority));
        self.mixed.extend(self.plain.drain(..).map(widen));
    }

    /// Returns the ids, or else the messages, which are still to be sent.
    #[inline]
    fn send_if_plain(mut self, shared: &Shared<T>) -> Result<Vec<MessageId>, Vec<Outgoing<T>>> {
        let count = self.plain.len();
        if self.mixed.is_empty()
            && let Some(first) = shared.send_plain_batch(&mut self.plain)
        {
            return Ok((0..count).map(|index| first.plus(index)).collect());
        }
        self.mix();
        Err(self.mixed)
    }
}

const REFUSED_WHOLE: &str = "a refused message keeps its payload";

#[inline]
fn result_of_one<T>(
    sent: Result<(), SendError<()>>,
    message: &mut Outgoing<T>,
) -> Result<MessageId, SendError<T>> {
    match sent {
        Ok(()) => Ok(message.id),
        Err(refusal) => Err(refusal.map(|()| message.payload.take().expect(REFUSED_WHOLE))),
    }
}

fn result_of_all<T>(
    sent: Result<(), SendError<()>>,
    messages: Vec<Outgoing<T>>,
) -> Result<Vec<MessageId>, SendError<Vec<T>>> {
    match sent {
        Ok(()) => Ok(messages.iter().map(|message| message.id).collect()),
        Err(refusal) => {
            let payloads = messages
                .into_iter()
                .map(|it| it.payload.expect(REFUSED_WHOLE));
            Err(refusal.map(|()| payloads.collect()))
        }
    }
}
