//! The patterns of a tokio service, each on both schedulers.

use std::time::Duration;
use std::{future, panic, thread};

use overtake::{Backoff, Consumer, ConsumerConfig, Priority, PriorityQueue};
use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::task::{self, JoinSet};
use tokio::time::timeout;

use crate::support::*;

const MESSAGES: u32 = 500;

fn on_both_schedulers<F: Future<Output = ()> + Send + 'static>(test: impl Fn() -> F) {
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let runtime = builder.worker_threads(2).enable_time().build().unwrap();
        let task = runtime.spawn(test());
        without_hanging(move || runtime.block_on(task).unwrap());
    }
}

fn bounded(capacity: usize) -> PriorityQueue<u32> {
    let builder = PriorityQueue::builder().backoff(Backoff::none());
    builder.capacity(capacity).build().unwrap()
}

/// Sends every number, then drops its handle.
async fn produce(queue: PriorityQueue<u32>) {
    for number in 0..MESSAGES {
        queue.send_async(number, Priority::LOW).await.unwrap();
    }
}

async fn consume(mut consumer: Consumer<u32>) -> Vec<u32> {
    let mut received = Vec::new();
    while let Ok(delivery) = consumer.recv_async().await {
        received.push(delivery.ack().unwrap());
    }
    received
}

#[track_caller]
fn assert_each_once(mut numbers: Vec<u32>) {
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..MESSAGES));
}

#[test]
fn a_receive_that_timed_out_leaves_the_consumer_as_it_was() {
    on_both_schedulers(async || {
        let queue = Queue::new();
        let mut consumer = consumer_with_prefetch(&queue, 1);

        assert!(timeout(MOMENT, consumer.recv_async()).await.is_err());

        assert_eq!(queue.stats().waiting_receivers, 0);
        queue.send("a", Priority::LOW).unwrap();
        assert_eq!(consumer.recv_async().await.unwrap().ack(), Ok("a"));
    });
}

#[test]
fn a_send_that_timed_out_has_sent_nothing() {
    on_both_schedulers(async || {
        let queue = full_queue(&["a"]);

        let send = queue.send_async("late", Priority::HIGH);
        assert!(timeout(MOMENT, send).await.is_err());

        assert_eq!(take_all(&queue), ["a"]);
        queue.try_send("b", Priority::LOW).unwrap();
    });
}

#[test]
fn receives_that_keep_losing_a_select_lose_and_count_nothing() {
    async fn impatient(mut consumer: Consumer<u32>) -> Vec<u32> {
        let mut received = Vec::new();
        loop {
            tokio::select! {
                () = task::yield_now() => {}
                result = consumer.recv_async() => {
                    let Ok(delivery) = result else { return received };
                    assert!(!delivery.is_redelivered());
                    received.push(delivery.ack().unwrap());
                }
            }
        }
    }

    on_both_schedulers(async || {
        let queue = bounded(1);
        let mut workers = JoinSet::new();
        workers.spawn(impatient(queue.consumer()));
        workers.spawn(impatient(queue.consumer()));
        workers.spawn(consume(queue.consumer()));

        produce(queue).await;

        assert_each_once(workers.join_all().await.concat());
    });
}

#[test]
fn sends_that_keep_losing_a_select_can_be_repeated() {
    async fn impatient(queue: PriorityQueue<u32>, numbers: impl Iterator<Item = u32>) {
        for number in numbers {
            loop {
                tokio::select! {
                    () = task::yield_now() => {}
                    sent = queue.send_async(number, Priority::LOW) => {
                        sent.unwrap();
                        break;
                    }
                }
            }
        }
    }

    on_both_schedulers(async || {
        let queue = bounded(1);
        let consumer = queue.consumer();
        tokio::spawn(impatient(queue.clone(), (0..MESSAGES).step_by(2)));
        tokio::spawn(impatient(queue, (1..MESSAGES).step_by(2)));

        assert_each_once(consume(consumer).await);
    });
}

#[test]
fn one_select_serves_two_queues() {
    on_both_schedulers(async || {
        let queues = [bounded(1), bounded(1)];
        let [mut left, mut right] = queues.each_ref().map(PriorityQueue::consumer);
        let _producers = queues.map(|queue| tokio::spawn(produce(queue)));

        let (mut from_left, mut from_right) = (Vec::new(), Vec::new());
        loop {
            tokio::select! {
                Ok(delivery) = left.recv_async() => from_left.push(delivery.ack().unwrap()),
                Ok(delivery) = right.recv_async() => from_right.push(delivery.ack().unwrap()),
                else => break,
            }
        }

        assert_each_once(from_left);
        assert_each_once(from_right);
    });
}

#[test]
fn spawned_handlers_are_bounded_by_prefetch_and_a_panic_is_a_retry() {
    on_both_schedulers(async || {
        let queue = bounded(8);
        let config = ConsumerConfig::new().prefetch(4);
        let mut consumer = queue.consumer_with(config).unwrap();
        let producer = queue.clone();
        tokio::spawn(async move {
            produce(producer.clone()).await;
            producer.close();
        });

        let mut handlers = Vec::new();
        while let Ok(delivery) = consumer.recv_async().await {
            assert!(queue.stats().in_flight <= 4);
            handlers.push(tokio::spawn(async move {
                task::yield_now().await;
                if *delivery % 10 == 0 && !delivery.is_redelivered() {
                    // Unlike `panic!`, this prints nothing.
                    panic::resume_unwind(Box::new("the handler broke"));
                }
                delivery.ack().unwrap()
            }));
        }

        let handled = futures::future::join_all(handlers).await;
        assert_each_once(handled.into_iter().flatten().collect());
        assert_eq!(queue.stats().retried, u64::from(MESSAGES / 10));
    });
}

#[test]
fn an_aborted_handler_gives_its_message_back() {
    on_both_schedulers(async || {
        let queue = bounded(1);
        let mut consumer = queue.consumer();
        let (received, has_received) = oneshot::channel();
        let handler = tokio::spawn(async move {
            let _delivery = consumer.recv_async().await.unwrap();
            received.send(()).unwrap();
            future::pending::<()>().await;
        });
        queue.send_async(7, Priority::LOW).await.unwrap();
        has_received.await.unwrap();

        handler.abort();

        let again = queue.consumer().recv_async().await.unwrap();
        assert_eq!((*again, again.redelivery_count()), (7, 1));
    });
}

#[test]
fn a_shutdown_lets_handlers_on_its_own_thread_finish() {
    on_both_schedulers(async || {
        let queue = full_queue(&["in flight", "waiting"]);
        let delivery = queue.consumer().recv_async().await.unwrap();
        let observer = queue.clone();
        tokio::spawn(async move {
            while !observer.is_closed() {
                task::yield_now().await;
            }
            delivery.ack().unwrap();
        });

        let leftovers = queue.shutdown_async(Duration::MAX).await;

        assert_eq!((leftovers.in_flight, leftovers.waiting.len()), (0, 1));
    });
}

#[test]
fn threads_and_tasks_mix_on_both_ends() {
    on_both_schedulers(async || {
        let queue = bounded(2);
        let mut consumer = queue.consumer();
        let mut workers = JoinSet::new();
        workers.spawn(consume(queue.consumer()));
        workers.spawn_blocking(move || consumer.iter().map(|it| it.ack().unwrap()).collect());

        let producer = queue.clone();
        thread::spawn(move || {
            for number in 0..MESSAGES / 2 {
                producer.send(number, Priority::HIGH).unwrap();
            }
        });
        for number in MESSAGES / 2..MESSAGES {
            queue.send_async(number, Priority::LOW).await.unwrap();
        }
        drop(queue);

        assert_each_once(workers.join_all().await.concat());
    });
}
