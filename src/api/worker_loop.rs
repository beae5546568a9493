//! The worker loop, for threads and for tasks.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;

use crate::engine::Verdict;
use crate::runtime::Supervision;
use crate::runtime::nesting::contain;
use crate::{Consumer, Delivery, Failure, RecvError};

/// # The worker loop
impl<T: Send + 'static> Consumer<T> {
    /// The worker loop: gives each message to `handler` until the queue is closed and its work is
    /// done.
    ///
    /// `Ok` acks the delivery. `Err` or a panic fails it with that text, and the loop goes on. In a
    /// program built with `panic = "abort"`, a panic ends the process instead.
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue};
    ///
    /// let queue = PriorityQueue::new();
    /// queue.send_batch([("1", Priority::LOW), ("2", Priority::LOW)])?;
    /// queue.close();
    ///
    /// let mut sum = 0;
    /// queue.consumer().run(|number| {
    ///     sum += number.parse::<u32>()?;
    ///     Ok(())
    /// })?;
    /// assert_eq!(sum, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Any error of [`recv`](Self::recv) but `Closed`.
    pub fn run(
        &mut self,
        mut handler: impl FnMut(&Delivery<T>) -> Result<(), Failure>,
    ) -> Result<(), RecvError> {
        while let Some(mut delivery) = until_closed(self.recv())? {
            loop {
                match catch(|| handler(&delivery)).flatten() {
                    Ok(()) if delivery.ack_and_renew(&mut self.receiver) => {}
                    Ok(()) => break,
                    failed => break delivery.conclude(failed),
                }
            }
        }
        Ok(())
    }

    /// Like [`run`](Self::run), for a task on any executor. It handles one message at a time, so
    /// spawn a loop for each call that may be under way.
    ///
    /// When the [ack timeout](crate::QueueBuilder::ack_timeout) passes, the delivery fails, the
    /// handler's future is dropped, and the loop goes on. The handler keeps its place under
    /// [`max_in_flight`](crate::QueueBuilder::max_in_flight) until it has been dropped.
    ///
    /// To spawn the loop, give it an `async move` closure: the compiler cannot tell that the future
    /// of a closure that borrows is `Send`. The payload must be `Sync` too, as the handler holds a
    /// reference to it. If its type has a lifetime, as `&'static str` and `Box<dyn Trait>` have, the
    /// compiler says "not general enough", as it does for any async closure over such a type. Wrap
    /// the payload in a struct, or call `FutureExt::boxed` on the loop before you await it.
    ///
    /// ```
    /// use overtake::{Priority, PriorityQueue};
    /// # #[derive(Clone)] struct Provider;
    /// # impl Provider { async fn send(&self, _: &str) -> std::io::Result<()> { Ok(()) } }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let provider = Provider;
    /// let queue = PriorityQueue::<String>::new();
    /// for _ in 0..4 {
    ///     let (mut consumer, provider) = (queue.consumer(), provider.clone());
    ///     tokio::spawn(async move {
    ///         consumer.run_async(async move |sms| Ok(provider.send(sms).await?)).await
    ///     });
    /// }
    ///
    /// queue.send_async("hello".to_owned(), Priority::NORMAL).await?;
    /// queue.wait_idle_async().await;
    /// assert_eq!(queue.stats().acked, 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As for `run`.
    ///
    /// # Cancel safety
    ///
    /// If the loop is dropped, the handler's future is dropped and its message is
    /// [released](Delivery::release), with no attempt spent.
    pub async fn run_async(
        &mut self,
        mut handler: impl AsyncFnMut(&Delivery<T>) -> Result<(), Failure>,
    ) -> Result<(), RecvError> {
        self.receiver.is_supervised = true;
        let this = Supervised(self);
        while let Some(delivery) = until_closed(this.0.recv_async().await)? {
            // It is dropped last, so that a late ack finds the message still waiting.
            let mut supervision = Supervision::begin(&this.0.receiver, delivery.receipt());
            let mut in_hand = ReleaseOnDrop(None);
            let delivery = &*in_hand.0.insert(delivery);
            // The call is inside the future, so that a panic in it is caught like any other.
            let handling = async { handler(delivery).await };
            if let Some(outcome) = supervise(handling, supervision.as_mut()).await
                && let Some(mut delivery) = in_hand.0.take()
            {
                delivery.conclude(outcome);
            }
        }
        Ok(())
    }
}

/// `Closed` is a worker loop's normal end.
#[cfg_attr(not(debug_assertions), inline(always))]
fn until_closed<R>(received: Result<R, RecvError>) -> Result<Option<R>, RecvError> {
    match received {
        Err(RecvError::Closed) => Ok(None),
        other => other.map(Some),
    }
}

/// Runs a handler's future to its outcome, or until its delivery times out.
async fn supervise<T>(
    handling: impl Future<Output = Result<(), Failure>>,
    mut supervision: Option<&mut Supervision<'_, T>>,
) -> Option<Result<(), Failure>> {
    let mut handling = pin!(Some(handling));
    let outcome = poll_fn(|context| {
        let future = handling.as_mut().as_pin_mut().expect("it is dropped below");
        match (catch(|| future.poll(context)), &mut supervision) {
            (Ok(Poll::Pending), Some(supervision)) => {
                supervision.poll_timeout(context).map(|()| None)
            }
            (Ok(poll), _) => poll.map(Some),
            (Err(panic), _) => Poll::Ready(Some(Err(panic))),
        }
    })
    .await;
    contain(|| handling.set(None));
    outcome
}

/// A consumer in `run_async`, which may be used in other ways once that is dropped.
struct Supervised<'a, T>(&'a mut Consumer<T>);

impl<T> Drop for Supervised<'_, T> {
    fn drop(&mut self) {
        self.0.receiver.is_supervised = false;
    }
}

/// A delivery whose handler was cut off is not to blame, so it must not be dropped as a nack.
struct ReleaseOnDrop<T>(Option<Delivery<T>>);

impl<T> Drop for ReleaseOnDrop<T> {
    fn drop(&mut self) {
        if let Some(delivery) = &mut self.0 {
            _ = delivery.give_back(&Verdict::Fail(Failure::RELEASE));
        }
    }
}

/// Runs a handler's code, and turns a panic into a failure with its text.
#[inline(always)]
fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Failure> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic| {
        let failure = Failure::from_panic(&*panic);
        contain(|| drop(panic));
        failure
    })
}
