//! The crossbeam lanes under tokio, behind a `Semaphore` with a permit for each message.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::lanes::{self, Inlets, Outlets};
use crate::support::{
    ends::{AsyncReceiver, AsyncSender, Ends, Messages, Sink},
    payload::Payload,
};

pub fn open<T: Payload, const SKIP: bool>(
    consumers: usize,
) -> Ends<impl AsyncSender<T>, impl AsyncReceiver<T>> {
    let (lanes, outlets) = lanes::open::<T, SKIP>(consumers);
    let permits = Arc::new(Semaphore::new(0));
    let receivers = Vec::from_iter(outlets.into_iter().map(|lanes| Receiving {
        lanes,
        permits: Arc::clone(&permits),
    }));
    (Arc::new(Sending { lanes, permits }), receivers)
}

struct Sending<T> {
    lanes: Inlets<T>,
    permits: Arc<Semaphore>,
}

impl<T> Drop for Sending<T> {
    fn drop(&mut self) {
        self.permits.close();
    }
}

impl<T: Payload> AsyncSender<T> for Arc<Sending<T>> {
    async fn send_all_async(&self, messages: impl Messages<T>) {
        for (payload, priority) in messages {
            self.lanes.send(payload, priority);
            self.permits.add_permits(1);
        }
    }
}

struct Receiving<T, const SKIP: bool> {
    lanes: Outlets<T, SKIP>,
    permits: Arc<Semaphore>,
}

impl<T, const SKIP: bool> Receiving<T, SKIP> {
    /// A permit stands for a message, but a scan can miss it while other consumers take theirs.
    /// After the close, permits no longer count and one scan decides.
    #[inline]
    fn take(&self) -> Option<T> {
        loop {
            let closed = self.permits.is_closed();
            let payload = self.lanes.scan();
            if payload.is_some() || closed {
                return payload;
            }
        }
    }
}

impl<T: Payload, const SKIP: bool> AsyncReceiver<T> for Receiving<T, SKIP> {
    async fn consume_async(&mut self, limit: usize, sink: &mut impl Sink<T>) {
        for _ in 0..limit {
            if let Ok(permit) = self.permits.try_acquire() {
                permit.forget();
            } else if !self.permits.is_closed()
                && let Ok(permit) = self.permits.acquire().await
            {
                permit.forget();
            }
            let Some(payload) = self.take() else { break };
            sink.accept(&payload);
        }
    }
}
