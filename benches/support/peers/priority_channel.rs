//! `async-priority-channel`, on threads and under tokio.
//!
//! Its waiting calls allocate a listener even when they need not wait, so the `try_` forms go
//! first. It gets no sequence numbers, and so is spared keeping equal priorities in order.

use async_priority_channel::{self as channel, TrySendError};
use futures::executor::block_on;
use overtake::Priority;

use crate::support::{
    ends::{AsyncReceiver, AsyncSender, Ends, Messages, Receiver, Sender, Sink},
    job::Job,
    payload::Payload,
};

type Sending<T> = channel::Sender<T, Priority>;
type Receiving<T> = channel::Receiver<T, Priority>;

pub fn open<T>(job: &Job) -> Ends<Sending<T>, Receiving<T>> {
    let (sender, receiver) = match job.capacity {
        Some(capacity) => channel::bounded(capacity as u64),
        None => channel::unbounded(),
    };
    (sender, vec![receiver; job.consumers()])
}

impl<T: Payload> Sender<T> for Sending<T> {
    fn send_all(&self, messages: impl Messages<T>) {
        for (payload, priority) in messages {
            if let Err(refused) = self.try_send(payload, priority) {
                block_on(wait_to_send(self, refused));
            }
        }
    }
}

impl<T: Payload> AsyncSender<T> for Sending<T> {
    async fn send_all_async(&self, messages: impl Messages<T>) {
        for (payload, priority) in messages {
            if let Err(refused) = self.try_send(payload, priority) {
                wait_to_send(self, refused).await;
            }
        }
    }
}

async fn wait_to_send<T>(sender: &Sending<T>, refused: TrySendError<(T, Priority)>) {
    let (payload, priority) = refused.into_inner();
    let sent = sender.send(payload, priority).await;
    assert!(sent.is_ok(), "a receiver is left");
}

impl<T: Payload> Receiver<T> for Receiving<T> {
    fn consume(&mut self, sink: &mut impl Sink<T>) {
        let next = || self.try_recv().ok().or_else(|| block_on(wait_for(self)));
        while let Some((payload, _)) = next() {
            sink.accept(&payload);
        }
    }
}

impl<T: Payload> AsyncReceiver<T> for Receiving<T> {
    async fn consume_async(&mut self, limit: usize, sink: &mut impl Sink<T>) {
        for _ in 0..limit {
            let next = match self.try_recv() {
                Ok(message) => Some(message),
                Err(_) => wait_for(self).await,
            };
            let Some((payload, _)) = next else { break };
            sink.accept(&payload);
        }
    }
}

async fn wait_for<T>(receiver: &Receiving<T>) -> Option<(T, Priority)> {
    // It reads "empty" and then "closed", so it can report the end just after a last send.
    let received = receiver.recv().await;
    received.ok().or_else(|| receiver.try_recv().ok())
}
