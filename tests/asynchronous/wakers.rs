//! How the queue treats wakers: it keeps one for each wait, and runs none under its lock.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use cooked_waker::{IntoWaker, WakeRef};
use futures::FutureExt;
use futures::future::BoxFuture;
use overtake::{Delivery, Priority};

use crate::support::*;

/// A future that has to wait, and the event that ends its wait.
struct Wait {
    queue: Queue,
    future: BoxFuture<'static, ()>,
    end: Box<dyn FnOnce() + Send>,
}

impl Wait {
    fn new<F: Future + Send + 'static>(
        queue: Queue,
        future: impl FnOnce(Queue) -> F,
        end: impl FnOnce(&Queue) + Send + 'static,
    ) -> Self {
        Self {
            queue: queue.clone(),
            future: future(queue.clone()).map(drop).boxed(),
            end: Box::new(move || end(&queue)),
        }
    }

    fn for_a_message<F: Future + Send + 'static>(future: impl FnOnce(Queue) -> F) -> Self {
        Self::new(Queue::new(), future, send)
    }

    fn for_room<F: Future + Send + 'static>(future: impl FnOnce(Queue) -> F) -> Self {
        Self::new(full_queue(&["a"]), future, |queue| _ = take(queue))
    }

    fn for_an_ack<F: Future + Send + 'static>(future: impl FnOnce(Queue) -> F) -> Self {
        let queue = full_queue(&["a"]);
        let delivery = queue.consumer().try_recv().unwrap();
        Self::new(queue, future, |_| _ = delivery.ack().unwrap())
    }
}

fn send(queue: &Queue) {
    queue.send("sent", Priority::LOW).unwrap();
}

/// Runs `test` on each way in which a task can wait.
fn for_each_wait(test: fn(Wait)) {
    let linger = async |queue: Queue| {
        send(&queue);
        queue.consumer().recv_batch_within_async(2, HOUR).await
    };
    let waits = [
        Wait::for_a_message(async |queue| queue.consumer().recv_async().await),
        Wait::for_a_message(async |queue| queue.consumer().recv_batch_async(2).await),
        Wait::for_a_message(linger),
        #[cfg(feature = "futures")]
        Wait::for_a_message(async |queue| futures::StreamExt::next(&mut queue.consumer()).await),
        Wait::for_room(async |queue| queue.send_async("b", Priority::LOW).await),
        Wait::for_room(async |queue| queue.send_batch_async([("b", Priority::LOW)]).await),
        Wait::for_an_ack(async |queue| queue.wait_idle_async().await),
        Wait::for_an_ack(async |queue| queue.shutdown_async(HOUR).await),
    ];
    for (index, wait) in waits.into_iter().enumerate() {
        println!("wait {index}");
        without_hanging(move || test(wait));
    }
}

#[test]
fn repeated_polls_keep_one_waker() {
    for_each_wait(|wait| {
        let mut task = Task::waiting(wait.future);
        for _ in 0..100 {
            task.assert_waits();
        }
        assert_eq!(task.wakers_held(), 1);

        (wait.end)();
        task.finish();
    });
}

#[test]
fn the_latest_waker_replaces_the_one_before() {
    for_each_wait(|wait| {
        let mut task = Task::waiting(wait.future);
        let replaced = task.change_waker();
        let wakes_before = replaced.count();
        task.assert_waits();
        assert_eq!(Arc::strong_count(&replaced), 1);

        (wait.end)();

        assert_eq!(replaced.count(), wakes_before);
        task.finish();
    });
}

#[test]
fn a_dropped_future_leaves_no_waker_behind() {
    for_each_wait(|wait| {
        let wakes = Task::waiting(wait.future).change_waker();

        assert_eq!(Arc::strong_count(&wakes), 1);
    });
}

/// A waker that takes the queue's lock whenever it is cloned, woken or dropped.
struct Meddler {
    queue: Queue,
    wakes: Arc<AtomicUsize>,
}

impl Meddler {
    fn waker(queue: &Queue, wakes: &Arc<AtomicUsize>) -> Waker {
        let (queue, wakes) = (queue.clone(), Arc::clone(wakes));
        Box::new(Self { queue, wakes }).into_waker()
    }

    fn meddle(&self) {
        self.queue.browse(|_| ());
    }
}

impl Clone for Meddler {
    fn clone(&self) -> Self {
        self.meddle();
        Self {
            queue: self.queue.clone(),
            wakes: Arc::clone(&self.wakes),
        }
    }
}

impl WakeRef for Meddler {
    fn wake_by_ref(&self) {
        self.meddle();
        self.wakes.fetch_add(1, SeqCst);
    }
}

impl cooked_waker::Wake for Meddler {}

impl Drop for Meddler {
    fn drop(&mut self) {
        self.meddle();
    }
}

/// Polls with a new `Meddler`, which has to replace the one before.
fn is_ready(future: &mut BoxFuture<()>, queue: &Queue, wakes: &Arc<AtomicUsize>) -> bool {
    let waker = Meddler::waker(queue, wakes);
    future
        .poll_unpin(&mut Context::from_waker(&waker))
        .is_ready()
}

#[test]
fn a_waker_may_use_the_queue_when_it_is_cloned_replaced_or_woken() {
    for_each_wait(|mut wait| {
        let wakes = Arc::default();
        for _ in 0..3 {
            assert!(!is_ready(&mut wait.future, &wait.queue, &wakes));
        }
        wakes.store(0, SeqCst);

        (wait.end)();

        assert_eq!(wakes.load(SeqCst), 1);
        assert!(is_ready(&mut wait.future, &wait.queue, &wakes));
    });
}

#[test]
fn a_waker_may_use_the_queue_when_its_future_is_cancelled() {
    for_each_wait(|mut wait| {
        let wakes = Arc::default();
        assert!(!is_ready(&mut wait.future, &wait.queue, &wakes));

        drop(wait.future);

        assert_eq!(Arc::strong_count(&wakes), 1, "a waker was kept");
    });
}

/// A task that is polled inside `wake`, on the waking thread.
struct Inline(Mutex<Option<BoxFuture<'static, ()>>>);

impl Wake for Inline {
    fn wake(self: Arc<Self>) {
        let Some(mut future) = self.0.lock().unwrap().take() else {
            return;
        };
        let waker = Waker::from(Arc::clone(&self));
        if future
            .poll_unpin(&mut Context::from_waker(&waker))
            .is_pending()
        {
            *self.0.lock().unwrap() = Some(future);
        }
    }
}

#[test]
fn a_waker_may_poll_its_future_on_the_spot() {
    for_each_wait(|wait| {
        let task = Arc::new(Inline(Mutex::new(Some(wait.future))));
        let is_done = || task.0.lock().unwrap().is_none();
        task.wake_by_ref();
        assert!(!is_done());

        (wait.end)();

        assert!(is_done());
    });
}

/// Like an aborted task, whose last waker owns all that the task held.
struct Owner {
    _held: Delivery<&'static str>,
}

impl Wake for Owner {
    fn wake(self: Arc<Self>) {}
}

#[test]
fn dropping_a_waker_may_settle_a_delivery() {
    without_hanging(|| {
        let queue = full_queue(&["a"]);
        let mut consumer = queue.consumer();
        let _held = consumer.try_recv().unwrap();
        let waker = Waker::from(Arc::new(Owner { _held }));
        let mut idle = queue.wait_idle_async().boxed();
        assert!(
            idle.poll_unpin(&mut Context::from_waker(&waker))
                .is_pending()
        );
        drop(waker);
        assert_eq!(queue.stats().retried, 0);

        drop(idle);

        assert_eq!(queue.stats().retried, 1);
    });
}
