//! A task whose operations keep succeeding still lets other tasks run.
//!
//! These tests count messages and polls. A busy machine makes a task yield sooner, never later.

use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::executor::{LocalPool, block_on};
use futures::future::{self, Either};
use futures::task::LocalSpawnExt;
use overtake::{Consumer, Delivery, Priority, PriorityQueue};
use tokio::runtime::Builder;
use tokio::time::sleep_until;

use crate::support::*;

const BACKLOG: usize = 20_000;

/// A handler's work, which uses up a task's time with the thread.
fn work() {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(100) {}
}

fn backlog() -> Queue {
    let queue = Queue::new();
    let batch = (0..BACKLOG).map(|_| ("newsletter", Priority::LOW));
    queue.send_batch(batch).unwrap();
    queue
}

/// Every async operation that can be ready again and again.
#[derive(Clone, Copy, Debug)]
enum Operation {
    Recv,
    RecvBatch,
    RecvBatchWithin,
    #[cfg(feature = "futures")]
    Stream,
    /// With an empty queue as the first branch of a `select!`.
    RecvBesideAnIdleQueue,
    #[cfg(feature = "futures")]
    StreamBesideAnIdleStream,
    RecvClosed,
    Send,
    SendWithKey,
    SendBatch,
    SendClosed,
    WaitIdle,
    Shutdown,
}

const OPERATIONS: &[Operation] = &[
    Operation::Recv,
    Operation::RecvBatch,
    Operation::RecvBatchWithin,
    #[cfg(feature = "futures")]
    Operation::Stream,
    Operation::RecvBesideAnIdleQueue,
    #[cfg(feature = "futures")]
    Operation::StreamBesideAnIdleStream,
    Operation::RecvClosed,
    Operation::Send,
    Operation::SendWithKey,
    Operation::SendBatch,
    Operation::SendClosed,
    Operation::WaitIdle,
    Operation::Shutdown,
];

impl Operation {
    /// Repeats the operation, with `work` after each, until `goes_on` says no.
    async fn repeat(self, mut goes_on: impl FnMut() -> bool) {
        let (queue, empty, closed) = (backlog(), Queue::new(), Queue::new());
        let (mut busy, mut idle) = (queue.consumer(), empty.consumer());
        let mut finished = closed.consumer();
        closed.close();
        while goes_on() {
            match self {
                Self::Recv => _ = busy.recv_async().await.unwrap().ack(),
                Self::RecvBatch => _ = busy.recv_batch_async(2).await.unwrap().ack(),
                Self::RecvBatchWithin => {
                    _ = busy.recv_batch_within_async(2, HOUR).await.unwrap().ack();
                }
                #[cfg(feature = "futures")]
                Self::Stream => _ = futures::StreamExt::next(&mut busy).await.unwrap().ack(),
                Self::RecvBesideAnIdleQueue => tokio::select! {
                    biased;
                    _ = idle.recv_async() => unreachable!(),
                    received = busy.recv_async() => drop(received.unwrap().ack()),
                },
                #[cfg(feature = "futures")]
                Self::StreamBesideAnIdleStream => tokio::select! {
                    biased;
                    _ = futures::StreamExt::next(&mut idle) => unreachable!(),
                    next = futures::StreamExt::next(&mut busy) => drop(next.unwrap().ack()),
                },
                Self::RecvClosed => _ = finished.recv_async().await.unwrap_err(),
                Self::Send => _ = queue.send_async("a", Priority::LOW).await.unwrap(),
                Self::SendWithKey => {
                    let options = overtake::SendOptions::new(Priority::LOW).group("g");
                    queue.send_async("a", options).await.unwrap();
                }
                Self::SendBatch => {
                    let batch = [("a", Priority::LOW); 2];
                    queue.send_batch_async(batch).await.unwrap();
                }
                Self::SendClosed => _ = closed.send_async("a", Priority::LOW).await.unwrap_err(),
                Self::WaitIdle => empty.wait_idle_async().await,
                Self::Shutdown => _ = closed.shutdown_async(HOUR).await,
            }
            work();
        }
    }
}

/// Polls a future to its end, and calls `on_yield` each time that it wakes itself.
fn drive<R>(future: impl Future<Output = R>, mut on_yield: impl FnMut()) -> R {
    let wakes = Arc::<Wakes>::default();
    let (waker, mut future) = (Waker::from(Arc::clone(&wakes)), pin!(future));
    loop {
        let before = wakes.count();
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => assert!(wakes.count() > before, "nobody would poll it again"),
        }
        on_yield();
    }
}

#[test]
fn every_slow_loop_soon_yields_for_each_operation() {
    for &operation in OPERATIONS {
        without_hanging(move || {
            let (mut rounds, mut yields) = (0..300, 0);
            drive(operation.repeat(|| rounds.next().is_some()), || yields += 1);
            assert!((200..=300).contains(&yields), "{operation:?}: {yields}");
        });
    }
}

#[test]
fn a_quick_loop_yields_too_but_not_for_each_operation() {
    let (mut consumer, mut yields) = (backlog().consumer(), 0);
    let receive_all = async {
        while let Ok(delivery) = consumer.recv_async().await {
            delivery.ack().unwrap();
        }
    };
    drive(receive_all, || yields += 1);
    assert!((1..BACKLOG / 2).contains(&yields), "{yields}");
}

#[test]
fn large_batches_do_not_put_off_the_first_yield() {
    let (mut consumer, batches) = (backlog().consumer(), Cell::new(0));
    let mut first_yield = None;
    let receive_all = async {
        while let Ok(batch) = consumer.recv_batch_async(500).await {
            batches.set(batches.get() + 1);
            batch.ack().unwrap();
            work();
        }
    };
    drive(receive_all, || _ = first_yield.get_or_insert(batches.get()));
    assert!(
        first_yield.is_some_and(|after| after <= 3),
        "{first_yield:?}"
    );
}

#[test]
fn a_neighbour_runs_on_an_executor_that_is_not_tokio() {
    for &operation in OPERATIONS {
        let (mut pool, mut rounds) = (LocalPool::new(), 0..BACKLOG / 4);
        let neighbour = Arc::new(AtomicUsize::new(0));
        let has_run = Arc::clone(&neighbour);
        let busy = operation.repeat(move || {
            assert!(rounds.next().is_some(), "{operation:?} kept the thread");
            has_run.load(SeqCst) == 0
        });
        let spawner = pool.spawner();
        spawner.spawn_local(busy).unwrap();
        let other = async move { neighbour.store(1, SeqCst) };
        spawner.spawn_local(other).unwrap();
        pool.run();
    }
}

/// How many newsletters are handled after the time for a login code has come, and before the code.
fn lateness<F>(
    mut runtime: Builder,
    workers: usize,
    worker: fn(Consumer<&'static str>, Tally) -> F,
) -> usize
where
    F: Future<Output = ()> + Send + 'static,
{
    let queue = backlog();
    runtime.enable_time().build().unwrap().block_on(async {
        let tally = Tally {
            queue: queue.clone(),
            due: Instant::now() + Duration::from_millis(50),
            late: Arc::default(),
        };
        let (due, sender) = (tally.due, queue.clone());
        tokio::spawn(async move {
            sleep_until(due.into()).await;
            sender.send_async("login code", Priority::HIGHEST).await
        });
        let workers = (0..workers).map(|_| tokio::spawn(worker(queue.consumer(), tally.clone())));
        future::try_join_all(workers).await.unwrap();
        tally.late.load(SeqCst)
    })
}

#[derive(Clone)]
struct Tally {
    queue: Queue,
    due: Instant,
    late: Arc<AtomicUsize>,
}

impl Tally {
    fn handle(&self, text: &str) {
        if text == "login code" {
            self.queue.close();
            self.queue.drain();
        } else {
            self.late
                .fetch_add(usize::from(Instant::now() > self.due), SeqCst);
            work();
        }
    }
}

async fn receive_loop(mut consumer: Consumer<&'static str>, tally: Tally) {
    while let Ok(delivery) = consumer.recv_async().await {
        tally.handle(delivery.ack().unwrap());
    }
}

async fn batch_loop(mut consumer: Consumer<&'static str>, tally: Tally) {
    while let Ok(batch) = consumer.recv_batch_async(2).await {
        batch.iter().for_each(|text| tally.handle(text));
        batch.ack().unwrap();
    }
}

async fn worker_loop(mut consumer: Consumer<&'static str>, tally: Tally) {
    let handler = async move |text: &Delivery<&'static str>| {
        tally.handle(text);
        Ok(())
    };
    consumer.run_async(handler).boxed().await.unwrap();
}

#[test]
fn a_login_code_from_a_timer_task_passes_a_busy_backlog_on_one_thread() {
    let late = [
        lateness(Builder::new_current_thread(), 1, receive_loop),
        lateness(Builder::new_current_thread(), 8, receive_loop),
        lateness(Builder::new_current_thread(), 1, batch_loop),
        lateness(Builder::new_current_thread(), 1, worker_loop),
    ];
    assert!(late.iter().all(|late| *late <= 300), "{late:?}");
}

#[cfg(feature = "futures")]
#[test]
fn it_passes_a_stream_too() {
    let late = lateness(Builder::new_current_thread(), 1, |consumer, tally| {
        futures::StreamExt::for_each(consumer, move |delivery| {
            tally.handle(delivery.ack().unwrap());
            future::ready(())
        })
    });
    assert!(late <= 300, "{late}");
}

#[test]
fn it_passes_with_a_loop_on_every_thread_of_the_runtime() {
    let mut runtime = Builder::new_multi_thread();
    runtime.worker_threads(2);
    // The system may stop the thread that has the timer's task, while the other works on.
    let late = lateness(runtime, 2, receive_loop);
    assert!(late < BACKLOG / 2, "{late}");
}

#[test]
fn an_operation_that_loses_a_select_by_yielding_has_done_nothing_and_seldom_loses() {
    const ROUNDS: u64 = 1000;
    let (source, target) = (backlog(), Queue::new());
    let mut consumer = source.consumer();
    let (mut received, mut sent) = (0, 0);
    block_on(async {
        for _ in 0..ROUNDS {
            let receive = pin!(consumer.recv_async());
            if let Either::Left((delivery, _)) = future::select(receive, future::ready(())).await {
                delivery.unwrap().ack().unwrap();
                received += 1;
            }
            work();
        }
        for _ in 0..ROUNDS {
            let send = pin!(target.send_async("a", Priority::LOW));
            let winner = future::select(send, future::ready(())).await;
            sent += u64::from(matches!(winner, Either::Left(_)));
            work();
        }
    });

    let stats = source.stats();
    assert_eq!(
        (stats.acked, stats.in_flight, stats.retried),
        (received, 0, 0)
    );
    assert_eq!(target.stats().sent, sent);
    for won in [received, sent] {
        assert!((ROUNDS * 9 / 10..ROUNDS).contains(&won), "{won}");
    }
}

#[test]
fn joined_sends_keep_their_order() {
    let queue = PriorityQueue::new();
    let send = |number| queue.send_async(number, Priority::LOW);
    block_on(async {
        for first in (0..900).step_by(3) {
            let ids = futures::join!(send(first), send(first + 1), send(first + 2));
            assert!(matches!(ids, (Ok(a), Ok(b), Ok(c)) if a < b && b < c));
            work();
        }
    });
    assert_eq!(queue.drain(), Vec::from_iter(0..900));
}

#[test]
fn now_or_never_gets_what_is_ready_however_long_the_thread_has_worked() {
    let mut consumer = backlog().consumer();
    for _ in 0..300 {
        at_once(consumer.recv_async()).unwrap().ack().unwrap();
        work();
    }
}

#[test]
fn blocking_calls_take_no_part() {
    let (mut consumer, mut yields) = (backlog().consumer(), 0);
    for _ in 0..300 {
        consumer.recv().unwrap().ack().unwrap();
        work();
    }
    drive(consumer.recv_async(), || yields += 1)
        .unwrap()
        .ack()
        .unwrap();
    assert_eq!(yields, 0);
}
