//! With no runtime, and so no timer but the queue's own. Real time has to pass here:
//! a test may check that a wait was long enough, never that it was short.

use std::thread;
use std::time::Instant;

use futures::executor::block_on;
use overtake::{Backoff, DeadReason, Priority, PriorityQueue, SendOptions};

use crate::support::*;

/// Runs a test that has to wait for a `MOMENT`.
fn takes_a_moment(test: impl Future<Output = ()> + Send + 'static) {
    let start = Instant::now();
    without_hanging(|| block_on(test));
    assert!(start.elapsed() >= MOMENT, "the wait ended early");
}

#[test]
fn a_delay_ends() {
    takes_a_moment(async {
        let queue = Queue::new();
        let later = SendOptions::new(Priority::LOW).delay(MOMENT);
        queue.send_async("later", later).await.unwrap();

        assert_eq!(*queue.consumer().recv_async().await.unwrap(), "later");
    });
}

#[test]
fn a_short_delay_ends_though_the_timer_was_set_for_a_long_one() {
    takes_a_moment(async {
        let queue = Queue::new();
        let mut consumer = queue.consumer();
        let after = |delay| SendOptions::new(Priority::LOW).delay(delay);
        queue.send("late", after(HOUR)).unwrap();

        for payload in ["a", "b"] {
            queue.send(payload, after(MOMENT)).unwrap();
            assert_eq!(consumer.recv_async().await.unwrap().ack(), Ok(payload));
        }
    });
}

#[test]
fn a_ttl_ends_with_no_consumer() {
    takes_a_moment(async {
        let queue = Queue::new();
        let short_lived = SendOptions::new(Priority::LOW).ttl(MOMENT);
        queue.send_async("a", short_lived).await.unwrap();

        queue.wait_idle_async().await;

        assert_eq!(queue.take_dead_letters()[0].reason, DeadReason::Expired);
    });
}

#[test]
fn an_ack_timeout_ends() {
    takes_a_moment(async {
        let queue = Queue::builder()
            .ack_timeout(MOMENT)
            .backoff(Backoff::none());
        let queue = queue.build().unwrap();
        let mut consumer = consumer_with_prefetch(&queue, 1);
        queue.send("a", Priority::LOW).unwrap();
        let _stalled = consumer.recv_async().await.unwrap();

        let again = consumer.recv_async().await.unwrap();

        assert_eq!((*again, again.redelivery_count()), ("a", 1));
    });
}

#[test]
fn a_rate_limit_opens_again() {
    takes_a_moment(async {
        let queue = Queue::builder().rate_limit(1, MOMENT).build().unwrap();
        let mut consumer = queue.consumer();

        for payload in ["a", "b"] {
            queue.send(payload, Priority::LOW).unwrap();
            assert_eq!(consumer.recv_async().await.unwrap().ack(), Ok(payload));
        }
    });
}

#[test]
fn a_linger_ends_in_real_time_on_either_clock() {
    for queue in [Queue::new(), queue_on_manual_clock().0] {
        takes_a_moment(async move {
            queue.send("a", Priority::LOW).unwrap();

            let batch = queue.consumer().recv_batch_within_async(2, MOMENT).await;

            assert_eq!(batch.unwrap().ack().unwrap(), ["a"]);
        });
    }
}

#[test]
fn a_grace_ends_in_real_time_on_either_clock() {
    for queue in [Queue::new(), queue_on_manual_clock().0] {
        takes_a_moment(async move {
            queue.send("a", Priority::LOW).unwrap();
            let _stalled = queue.consumer().try_recv().unwrap();

            assert_eq!(queue.shutdown_async(MOMENT).await.in_flight, 1);
        });
    }
}

#[test]
fn a_sender_and_a_receiver_share_one_thread() {
    without_hanging(|| {
        let queue = PriorityQueue::builder().capacity(1).build().unwrap();
        let mut consumer = queue.consumer();
        let sender = async move {
            for number in 0..100 {
                queue.send_async(number, Priority::LOW).await.unwrap();
            }
        };
        let receiver = async {
            let mut received = Vec::new();
            while let Ok(delivery) = consumer.recv_async().await {
                received.push(delivery.ack().unwrap());
            }
            received
        };

        let ((), received) = block_on(futures::future::join(sender, receiver));

        assert_eq!(received, Vec::from_iter(0..100));
    });
}

#[test]
fn blocked_threads_and_tasks_stand_in_one_line() {
    without_hanging(|| {
        let queue = &full_queue(&["first"]);
        let mut consumer = queue.consumer();

        thread::scope(|scope| {
            for (ahead, payload) in ["thread 1", "task 1", "thread 2", "task 2"]
                .iter()
                .enumerate()
            {
                scope.spawn(move || match ahead % 2 {
                    0 => queue.send(payload, Priority::LOW).unwrap(),
                    _ => block_on(queue.send_async(payload, Priority::LOW)).unwrap(),
                });
                until(|| queue.stats().blocked_senders > ahead);
            }

            let entered = [(); 5].map(|()| consumer.recv().unwrap().ack().unwrap());
            assert_eq!(
                entered,
                ["first", "thread 1", "task 1", "thread 2", "task 2"]
            );
        });
    });
}

#[test]
fn a_cancelled_task_passes_its_wake_up_to_a_thread() {
    without_hanging(|| {
        let queue = Queue::new();
        let (mut a, mut b) = (queue.consumer(), queue.consumer());
        let task = Task::waiting(a.recv_async());
        let thread = thread::spawn(move || b.recv().unwrap().ack());
        until(|| queue.stats().waiting_receivers == 2);

        queue.send("a", Priority::LOW).unwrap();
        drop(task);

        assert_eq!(thread.join().unwrap(), Ok("a"));
    });
}

#[test]
fn a_receive_that_is_kept_but_not_polled_does_not_keep_others_asleep() {
    without_hanging(|| {
        for linger in [std::time::Duration::ZERO, MOMENT] {
            let queue = Queue::new();
            let (mut a, mut b) = (queue.consumer(), queue.consumer());
            let thread = thread::spawn(move || b.recv_batch_within(3, 2 * linger).unwrap().ack());
            until(|| queue.stats().waiting_receivers == 1);
            let forgotten = Task::waiting(a.recv_batch_within_async(2, linger));

            queue.send("a", Priority::LOW).unwrap();

            assert!(forgotten.is_woken());
            assert_eq!(thread.join().unwrap().unwrap(), ["a"]);
        }
    });
}
