//! `Consumer::run_async`: the rules that it shares with `run`, and dropping it.

use std::cell::{Cell, RefCell};
use std::future::{pending, ready};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::FutureExt;
use futures::executor::block_on;
use overtake::{
    AckMode, Backoff, ConsumerConfig, DeadReason, Delivery, Dispatch, Failure, Priority,
    PriorityQueue, RecvError,
};
use tokio::task::{JoinSet, yield_now};

use crate::support::*;

/// A closed queue that retries at once.
fn closed_queue(max_redeliveries: u32, payloads: &[&'static str]) -> Queue {
    let builder = Queue::builder().backoff(Backoff::none());
    let queue = builder.max_redeliveries(max_redeliveries).build().unwrap();
    let batch = payloads.iter().map(|&payload| (payload, Priority::LOW));
    queue.send_batch(batch).unwrap();
    queue.close();
    queue
}

fn errors(queue: &Queue) -> Vec<String> {
    let letters = queue.take_dead_letters().into_iter();
    letters.map(|letter| letter.error.unwrap()).collect()
}

/// Unlike `panic!`, this prints nothing.
fn panic_quietly<R>(text: &'static str) -> R {
    resume_unwind(Box::new(text))
}

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic_quietly("in a drop")
    }
}

#[test]
fn ok_acks_and_each_kind_of_failure_has_its_effect() {
    let queue = closed_queue(1, &["1", "x", "permanent", "postponed"]);
    let mut seen = Vec::new();

    let end = block_on(queue.consumer().run_async(async |text| {
        seen.push(**text);
        yield_now().await;
        match **text {
            "permanent" => Err(Failure::permanent("bad")),
            "postponed" if seen.len() < 8 => Err(Failure::postpone(MOMENT / 10)),
            "postponed" => Ok(()),
            number => Ok(number.parse::<u8>().map(drop)?),
        }
    }));

    assert_eq!(end, Ok(()));
    assert_eq!(seen[..4], ["1", "x", "x", "permanent"]);
    assert_eq!(seen[4..], ["postponed"; 4]);
    assert_eq!((queue.stats().acked, queue.stats().retried), (2, 1));
    assert_eq!(errors(&queue), ["invalid digit found in string", "bad"]);
}

#[test]
fn a_panic_at_any_point_fails_the_delivery_with_its_text() {
    let queue = closed_queue(0, &["call", "first poll", "later poll", "opaque", "fine"]);

    let end = block_on(queue.consumer().run_async(|text: &Delivery<&'static str>| {
        let text = **text;
        if text == "call" {
            resume_unwind(Box::new(format!("in the {text}")));
        }
        async move {
            if text != "first poll" {
                yield_now().await;
            }
            match text {
                "fine" => Ok(()),
                "opaque" => resume_unwind(Box::new(7)),
                _ => panic_quietly(text),
            }
        }
    }));

    assert_eq!((end, queue.stats().acked), (Ok(()), 1));
    let errors = errors(&queue);
    assert_eq!(errors[..3], ["in the call", "first poll", "later poll"]);
    assert!(errors[3].contains("panic"), "{}", errors[3]);
}

#[test]
fn a_payload_that_panics_as_it_is_dropped_does_not_end_the_loop() {
    let queue = PriorityQueue::new();
    let batch = [PanicsOnDrop, PanicsOnDrop].map(|it| (it, Priority::LOW));
    queue.send_batch(batch).unwrap();
    queue.close();

    let end = block_on(queue.consumer().run_async(async |_| Ok(())));

    assert_eq!((end, queue.stats().acked), (Ok(()), 2));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn messages_that_panic_kill_none_of_the_spawned_workers() {
    let builder = PriorityQueue::<u32>::builder().backoff(Backoff::none());
    let queue = builder.build().unwrap();
    let (mut workers, handled) = (JoinSet::new(), Arc::new(AtomicUsize::new(0)));
    for _ in 0..200 {
        let (mut consumer, handled) = (queue.consumer(), Arc::clone(&handled));
        workers.spawn(async move {
            let handler = async move |number: &Delivery<u32>| {
                yield_now().await;
                if **number < 29 {
                    return panic_quietly("poison");
                }
                handled.fetch_add(1, SeqCst);
                Ok(())
            };
            consumer.run_async(handler).await
        });
    }

    let batch = (0..1000).map(|number| (number, Priority::LOW));
    queue.send_batch_async(batch).await.unwrap();
    queue.close();

    assert_eq!(workers.join_all().await, vec![Ok(()); 200]);
    assert_eq!(handled.load(SeqCst), 1000 - 29);
    let dead = queue.take_dead_letters();
    let reasons = Vec::from_iter(dead.iter().map(|letter| letter.reason));
    assert_eq!(reasons, [DeadReason::TooManyRedeliveries; 29]);
}

#[test]
fn it_holds_one_message_and_picks_the_next_afterwards() {
    let queue = Queue::new();
    let batch = [("a", Priority::LOW), ("b", Priority::LOW)];
    queue.send_batch(batch).unwrap();
    let mut seen = Vec::new();

    let end = block_on(queue.consumer().run_async(async |text| {
        yield_now().await;
        if **text == "a" {
            queue.send_async("urgent", Priority::HIGHEST).await?;
            queue.close();
        }
        seen.push((**text, queue.stats().in_flight, queue.stats().acked));
        Ok(())
    }));

    assert_eq!(end, Ok(()));
    assert_eq!(seen, [("a", 1, 0), ("urgent", 1, 1), ("b", 1, 2)]);
}

#[test]
fn it_acks_before_it_waits_and_ends_at_a_close_or_a_shutdown() {
    let ends: [fn(&Queue); 2] = [Queue::close, |queue| drop(queue.shutdown(HOUR))];
    for end in ends {
        let queue = full_queue(&["a"]);
        let mut consumer = queue.consumer();
        let worker = Task::waiting(consumer.run_async(async |_| Ok(())));
        assert_eq!(queue.stats().acked, 1);

        end(&queue);

        assert_eq!(worker.finish(), Ok(()));
    }
}

#[test]
fn it_works_in_every_mode_at_prefetch_one() {
    for mode in [AckMode::Individual, AckMode::Cumulative, AckMode::Auto] {
        for dispatch in [Dispatch::OnDemand, Dispatch::Eager] {
            let queue = closed_queue(1, &["a", "b"]);
            let config = ConsumerConfig::new().ack_mode(mode).dispatch(dispatch);
            let mut consumer = queue.consumer_with(config.prefetch(1)).unwrap();
            let mut seen = String::new();

            let end = block_on(consumer.run_async(async |text| {
                seen += **text;
                ready(text.is_redelivered().then_some(()).ok_or("busy".into())).await
            }));

            let expected = if mode == AckMode::Auto { "ab" } else { "aabb" };
            assert_eq!((end, &*seen, queue.stats().acked), (Ok(()), expected, 2));
        }
    }
}

#[test]
fn it_reports_a_consumer_that_is_stuck() {
    let queue = full_queue(&["a", "b"]);
    let config = ConsumerConfig::new().ack_mode(AckMode::Cumulative);
    let mut consumer = queue.consumer_with(config.prefetch(1)).unwrap();
    drop(consumer.try_recv());

    let end = block_on(consumer.run_async(async |_| Ok(())));

    assert_eq!(end, Err(RecvError::PrefetchFull));
}

#[test]
fn dropping_it_releases_the_message_in_hand_uncounted() {
    for mode in [AckMode::Individual, AckMode::Cumulative] {
        let queue = closed_queue(0, &["a", "b"]);
        let config = ConsumerConfig::new().ack_mode(mode);
        let mut consumer = queue.consumer_with(config).unwrap();
        let worker = Task::waiting(consumer.run_async(async |_| pending().await));
        assert_eq!(queue.stats().in_flight, 1);

        drop(worker);

        let again = consumer.try_recv().unwrap();
        assert_eq!((*again, again.redelivery_count()), ("a", 0));
    }
}

#[test]
fn the_handler_is_dropped_before_its_message_is_released() {
    struct Witness<'a>(&'a Queue, &'a Cell<usize>);
    impl Drop for Witness<'_> {
        fn drop(&mut self) {
            self.1.set(self.0.stats().in_flight);
        }
    }
    let (queue, in_flight) = (full_queue(&["a"]), Cell::new(0));

    drop(Task::waiting(queue.consumer().run_async(async |_| {
        let _witness = Witness(&queue, &in_flight);
        pending().await
    })));

    assert_eq!((in_flight.get(), queue.len()), (1, 1));
}

#[test]
fn dropping_it_while_it_waits_passes_its_wake_up_on() {
    let (queue, seen) = (Queue::new(), RefCell::new(Vec::new()));
    let handler = async |text: &Delivery<&'static str>| {
        seen.borrow_mut().push(**text);
        Ok(())
    };
    let (mut a, mut b) = (queue.consumer(), queue.consumer());
    let mut workers = vec![
        Task::waiting(a.run_async(handler)),
        Task::waiting(b.run_async(handler)),
    ];
    queue.send("a", Priority::LOW).unwrap();

    drop(workers.remove(workers.iter().position(Task::is_woken).unwrap()));

    assert!(workers[0].is_woken());
    workers[0].assert_waits();
    assert_eq!(*seen.borrow(), ["a"]);
}

#[tokio::test]
async fn a_task_that_is_aborted_or_panics_beside_the_loop_spends_no_attempt() {
    for panics in [false, true] {
        let queue = closed_queue(0, &["a"]);
        let (mut consumer, observer) = (queue.consumer(), queue.clone());
        let task = tokio::spawn(async move {
            let beside = async {
                while !panics || observer.stats().in_flight == 0 {
                    yield_now().await;
                }
                panic_quietly::<()>("not the handler");
            };
            let worker = consumer.run_async(async move |_| pending().await).boxed();
            tokio::join!(worker, beside)
        });
        while !task.is_finished() && (panics || queue.stats().in_flight == 0) {
            yield_now().await;
        }

        task.abort();

        assert_eq!(task.await.unwrap_err().is_panic(), panics);
        assert_eq!(queue.consumer().try_recv().unwrap().redelivery_count(), 0);
    }
}
