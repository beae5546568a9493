//! Wakers that poll their task on the spot, and so wake the next one from inside.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use overtake::{Priority, SendOptions};

use crate::support::*;

thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

/// A task whose executor is its own waker.
struct Inline {
    future: Mutex<Option<BoxFuture<'static, ()>>>,
    wakes: AtomicUsize,
}

impl Inline {
    fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        let task = Self {
            future: Mutex::new(Some(future.boxed())),
            wakes: AtomicUsize::new(0),
        };
        Arc::new(task).wake();
    }
}

impl Wake for Inline {
    fn wake(self: Arc<Self>) {
        // A wake-up during a poll only asks for one more.
        let mut must_poll = self.wakes.fetch_add(1, SeqCst) == 0;
        let waker = Waker::from(Arc::clone(&self));
        DEPTH.set(DEPTH.get() + 1);
        while must_poll {
            let context = &mut Context::from_waker(&waker);
            let mut future = self.future.lock().unwrap();
            future.take_if(|future| future.poll_unpin(context).is_ready());
            must_poll = self.wakes.fetch_sub(1, SeqCst) > 1;
        }
        DEPTH.set(DEPTH.get() - 1);
    }
}

/// Starts tasks that each wait for a message, and then send it on to the next.
fn relay(queue: &Queue, tasks: usize) -> Arc<AtomicUsize> {
    let deepest = Arc::<AtomicUsize>::default();
    for _ in 0..tasks {
        let (queue, deepest) = (queue.clone(), Arc::clone(&deepest));
        Inline::spawn(async move {
            let baton = queue.consumer().recv_async().await.unwrap().ack().unwrap();
            deepest.fetch_max(DEPTH.get(), SeqCst);
            queue.send(baton, Priority::LOW).unwrap();
        });
    }
    deepest
}

#[test]
fn a_long_relay_runs_to_its_end_at_a_small_depth() {
    let queue = Queue::new();
    let deepest = relay(&queue, 10_000);

    queue.send("baton", Priority::LOW).unwrap();

    assert_eq!(queue.stats().acked, 10_000);
    assert!(deepest.load(SeqCst) < 20);
}

#[test]
fn a_callback_wakes_a_task_at_once_and_not_when_it_returns() {
    let (next, acked) = (Queue::new(), Arc::new(AtomicUsize::new(0)));
    relay(&next, 1);
    let seen = Arc::clone(&acked);
    let builder = Queue::builder().on_dead_letter(move |letter| {
        next.send(letter.payload, Priority::LOW).unwrap();
        seen.store(next.stats().acked as usize, SeqCst);
    });

    let stillborn = SendOptions::new(Priority::LOW).ttl(Duration::ZERO);
    builder.build().unwrap().send("a", stillborn).unwrap();

    assert_eq!(acked.load(SeqCst), 1);
}

#[test]
fn a_waker_at_any_depth_may_block_on_what_the_next_waker_does() {
    for depth in 0..12 {
        without_hanging(move || {
            let (question, answer) = (Queue::new(), Queue::new());
            let (mut questions, mut answers) = (question.consumer(), answer.consumer());
            let answerer = answer.clone();
            Inline::spawn(async move {
                questions.recv_async().await.unwrap().ack().unwrap();
                answerer.send("answer", Priority::LOW).unwrap();
            });
            let mut start: Box<dyn FnOnce() + Send> = Box::new(move || {
                question.send("question", Priority::LOW).unwrap();
                answers.recv().unwrap().ack().unwrap();
            });
            for _ in 0..depth {
                let link = Queue::new();
                let mut consumer = link.consumer();
                Inline::spawn(async move {
                    consumer.recv_async().await.unwrap_err();
                    start();
                });
                start = Box::new(move || link.close());
            }

            start();

            assert_eq!(answer.stats().acked, 1);
        });
    }
}
