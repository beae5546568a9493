//! The two ends of a queue under test. Each queue writes its own loops, as its users would.
//!
//! A queue closes when its last sender is dropped.

use overtake::Priority;

/// The size of a batch, for every queue that moves batches.
pub const BATCH: usize = 256;

/// A sender, and a receiver for each consumer.
pub type Ends<S, R> = (S, Vec<R>);

/// What every queue under test can carry.
pub trait Item: Clone + Send + Sync + 'static {}

impl<T: Clone + Send + Sync + 'static> Item for T {}

pub trait Messages<T>: ExactSizeIterator<Item = (T, Priority)> + Clone + Send {}

impl<T, I: ExactSizeIterator<Item = (T, Priority)> + Clone + Send> Messages<T> for I {}

/// Where received payloads go. Unlike a closure's, its code can be inlined into every loop alike.
pub trait Sink<T>: Send {
    fn accept(&mut self, payload: &T);
}

pub trait Sender<T>: Clone + Send {
    fn send_all(&self, messages: impl Messages<T>);
}

pub trait Receiver<T>: Send {
    /// Receives until the queue is closed and empty.
    fn consume(&mut self, sink: &mut impl Sink<T>);
}

pub trait AsyncSender<T>: Clone + Send + Sync + 'static {
    fn send_all_async(&self, messages: impl Messages<T>) -> impl Future<Output = ()> + Send;
}

pub trait AsyncReceiver<T>: Send + 'static {
    /// Receives `limit` messages, or fewer if the queue is closed and empty by then.
    fn consume_async(
        &mut self,
        limit: usize,
        sink: &mut impl Sink<T>,
    ) -> impl Future<Output = ()> + Send;
}
