//! `Consumer::run_async` with an ack timeout: a handler that hangs is dropped.

use std::cell::Cell;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures::channel::oneshot;
use overtake::{Backoff, Failure, ManualClock, Priority, PriorityQueue, QueueBuilder, RecvError};
use tokio::task::JoinSet;

use crate::support::*;

const TIMEOUT: Duration = Duration::from_secs(5);

type Builder = QueueBuilder<&'static str>;

fn timing_out(settings: fn(Builder) -> Builder, payloads: &[&'static str]) -> (Queue, ManualClock) {
    let clock = ManualClock::new();
    let builder = Queue::builder().clock(clock.clone()).ack_timeout(TIMEOUT);
    let queue = settings(builder.backoff(Backoff::none())).build().unwrap();
    let batch = payloads.iter().map(|&payload| (payload, Priority::LOW));
    queue.send_batch(batch).unwrap();
    (queue, clock)
}

/// Counts the handlers that exist.
#[derive(Default)]
struct Calls {
    now: AtomicUsize,
    most: AtomicUsize,
    ever: AtomicUsize,
}

impl Calls {
    async fn hang(&self) -> Result<(), Failure> {
        struct Call<'a>(&'a Calls);
        impl Drop for Call<'_> {
            fn drop(&mut self) {
                self.0.now.fetch_sub(1, SeqCst);
            }
        }
        let _call = Call(self);
        self.ever.fetch_add(1, SeqCst);
        self.most
            .fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
        pending().await
    }

    fn now_and_ever(&self) -> (usize, usize) {
        (self.now.load(SeqCst), self.ever.load(SeqCst))
    }
}

#[test]
fn the_handler_is_dropped_on_time_and_the_loop_goes_on() {
    let (queue, clock) = timing_out(|it| it.max_redeliveries(1), &["hangs", "fine"]);
    queue.close();
    let (mut consumer, calls) = (queue.consumer(), Calls::default());
    let mut worker = Task::waiting(consumer.run_async(async |text| match **text {
        "hangs" => calls.hang().await,
        _ => Ok(()),
    }));
    clock.advance(TIMEOUT - Duration::from_nanos(1));
    worker.assert_waits();
    assert_eq!(calls.now_and_ever(), (1, 1));
    assert_eq!(queue.stats().waiting_receivers, 0);

    clock.advance(Duration::from_nanos(1));
    assert!(worker.is_woken());
    worker.assert_waits();
    assert_eq!(calls.now_and_ever(), (1, 2));
    clock.advance(TIMEOUT);

    assert_eq!(worker.finish(), Ok(()));
    let stats = queue.stats();
    assert_eq!((stats.ack_timeouts, stats.retried, stats.acked), (2, 1, 1));
    let error = queue.take_dead_letters().remove(0).error.unwrap();
    assert!(error.contains("ack timeout"), "{error}");
}

#[test]
fn extending_moves_the_moment_either_way() {
    for extension in [TIMEOUT / 2, 3 * TIMEOUT] {
        let (queue, clock) = timing_out(|it| it.max_redeliveries(0), &["a"]);
        queue.close();
        let mut consumer = queue.consumer();
        let mut worker = Task::waiting(consumer.run_async(async |delivery| {
            delivery.extend(extension)?;
            pending().await
        }));
        clock.advance(extension - MOMENT);
        worker.assert_waits();
        clock.advance(MOMENT);
        assert_eq!(worker.finish(), Ok(()));
    }
}

#[test]
fn a_timeout_during_the_first_poll_is_not_missed() {
    let (queue, clock) = timing_out(|it| it.max_redeliveries(0), &["a"]);
    let (mut consumer, calls) = (queue.consumer(), Calls::default());
    let _worker = Task::waiting(consumer.run_async(async |_| {
        clock.advance(TIMEOUT);
        calls.hang().await
    }));
    assert_eq!(calls.now_and_ever(), (0, 1));
}

#[test]
fn a_handler_that_is_done_as_the_timeout_is_noticed_acks_late_but_cannot_fail_twice() {
    for (outcome, acked) in [(Ok(()), 1), (Err(Failure::permanent("late")), 0)] {
        let (queue, clock) = timing_out(|it| it.backoff(Backoff::fixed(HOUR)), &["a"]);
        let (answer, mut answered) = oneshot::channel();
        let mut consumer = queue.consumer();
        let mut worker = Task::waiting(consumer.run_async(async |_| (&mut answered).await?));

        clock.advance(TIMEOUT);
        answer.send(outcome).unwrap();
        worker.assert_waits();

        let stats = queue.stats();
        assert_eq!((stats.acked, stats.delayed as u64), (acked, 1 - acked));
        assert_eq!((stats.ack_timeouts, stats.retried), (1, 1));
    }
}

#[test]
fn the_place_under_max_in_flight_is_free_only_once_the_handler_is_gone() {
    for drop_the_loop in [false, true] {
        let settings = |it: Builder| it.max_in_flight(1).max_redeliveries(0);
        let (queue, clock) = timing_out(settings, &["hangs", "next", "last"]);
        let (mut consumer, mut other) = (queue.consumer(), queue.consumer());
        let mut worker = Task::waiting(consumer.run_async(async |text| match **text {
            "hangs" => pending().await,
            _ => Err(Failure::postpone(HOUR)),
        }));

        clock.advance(TIMEOUT);
        assert_eq!(queue.stats().dead_letters, 1);
        assert_eq!(other.try_recv().unwrap_err(), RecvError::Empty);
        let mut receive = Task::waiting(other.recv_async());
        receive.assert_waits();

        if drop_the_loop {
            drop(worker);
            assert_eq!(receive.finish().unwrap().ack(), Ok("next"));
        } else {
            worker.assert_waits();
            assert_eq!(queue.stats().delayed, 2);
        }
    }
}

#[test]
fn without_that_limit_another_worker_has_the_message_at_once() {
    let (queue, clock) = timing_out(|it| it, &["a"]);
    let mut consumer = queue.consumer();
    let worker = Task::waiting(consumer.run_async(async |_| pending().await));
    clock.advance(TIMEOUT);

    let again = queue.consumer().try_recv().unwrap();
    drop(worker);

    assert_eq!((again.redelivery_count(), queue.len()), (1, 0));
}

#[test]
fn the_timeout_of_an_earlier_delivery_leaves_the_handler_alone() {
    let settings = |it: Builder| it.max_in_flight(2).max_redeliveries(0);
    let (queue, clock) = timing_out(settings, &["kept", "handled", "next"]);
    let (mut consumer, calls) = (queue.consumer(), Calls::default());
    let _kept = consumer.try_recv().unwrap();
    clock.advance(TIMEOUT / 2);
    let mut worker = Task::waiting(consumer.run_async(async |_| calls.hang().await));

    clock.advance(TIMEOUT / 2);

    worker.assert_waits();
    assert_eq!(calls.now_and_ever(), (1, 1));
    assert_eq!(take(&queue), Some("next"));
}

#[test]
fn after_the_loop_a_timeout_frees_its_place_at_once_again() {
    let (queue, clock) = timing_out(|it| it.max_in_flight(1), &["a"]);
    let mut consumer = queue.consumer();
    drop(Task::waiting(consumer.run_async(async |_| pending().await)));

    let _kept = consumer.try_recv().unwrap();
    clock.advance(TIMEOUT);

    assert_eq!(take(&queue), Some("a"));
}

#[test]
fn a_handler_that_panics_as_it_is_dropped_does_not_end_the_loop() {
    struct Bomb<'a>(&'a Cell<u32>);
    impl Drop for Bomb<'_> {
        fn drop(&mut self) {
            self.0.set(self.0.get() + 1);
            std::panic::resume_unwind(Box::new(()));
        }
    }
    let (queue, clock) = timing_out(|it| it.max_redeliveries(0), &["a"]);
    queue.close();
    let (mut consumer, drops) = (queue.consumer(), Cell::new(0));
    let worker = Task::waiting(consumer.run_async(async |_| {
        let _bomb = Bomb(&drops);
        pending().await
    }));

    clock.advance(TIMEOUT);

    assert_eq!((worker.finish(), drops.get()), (Ok(()), 1));
}

#[test]
fn a_shutdown_does_not_keep_the_timeout_from_the_loop() {
    let (queue, clock) = timing_out(|it| it, &["a"]);
    let mut consumer = queue.consumer();
    let worker = Task::waiting(consumer.run_async(async |_| pending().await));
    let shutdown = Task::waiting(queue.shutdown_async(HOUR));

    clock.advance(TIMEOUT);

    assert_eq!(worker.finish(), Ok(()));
    assert_eq!(shutdown.finish().waiting[0].redelivery_count, 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn of_two_hundred_workers_never_more_hang_than_max_in_flight_allows() {
    let builder = PriorityQueue::builder().ack_timeout(MOMENT / 5);
    let queue = builder
        .max_in_flight(4)
        .max_redeliveries(0)
        .build()
        .unwrap();
    queue.send_batch([((), Priority::LOW); 200]).unwrap();
    queue.close();
    let (mut workers, calls) = (JoinSet::new(), Arc::<Calls>::default());

    for _ in 0..200 {
        let (mut consumer, calls) = (queue.consumer(), Arc::clone(&calls));
        workers.spawn(async move { consumer.run_async(async move |_| calls.hang().await).await });
    }

    assert_eq!(workers.join_all().await, vec![Ok(()); 200]);
    assert_eq!(calls.now_and_ever(), (0, 200));
    assert!(calls.most.load(SeqCst) <= 4);
}
