//! What wakes a waiting receive, and what is left when one is dropped.

use std::time::Duration;

use overtake::{ConsumerConfig, Dispatch, ManualClock, Priority, RecvError, SendOptions};

use crate::support::*;

#[test]
fn a_ready_message_needs_no_wait() {
    let queue = Queue::new();
    queue.send("a", Priority::LOW).unwrap();

    assert_eq!(*at_once(queue.consumer().recv_async()).unwrap(), "a");
}

#[test]
fn the_message_is_chosen_at_the_poll_not_at_the_wake_up() {
    let queue = Queue::new();
    let mut consumer = queue.consumer();
    let receive = Task::waiting(consumer.recv_async());

    queue.send("low", Priority::LOW).unwrap();
    queue.send("urgent", Priority::HIGHEST).unwrap();

    assert_eq!(*receive.finish().unwrap(), "urgent");
}

#[test]
fn a_woken_receive_that_comes_too_late_is_woken_by_the_next_send() {
    let queue = Queue::new();
    let mut consumer = queue.consumer();
    let mut receive = Task::waiting(consumer.recv_async());

    queue.send("taken by another", Priority::LOW).unwrap();
    assert_eq!(take(&queue), Some("taken by another"));
    receive.assert_waits();
    queue.send("next", Priority::LOW).unwrap();

    assert_eq!(*receive.finish().unwrap(), "next");
}

#[test]
fn one_message_wakes_one_receive_and_a_batch_wakes_more() {
    let queue = Queue::new();
    let mut consumers = [(); 4].map(|()| queue.consumer());
    let receives = consumers
        .each_mut()
        .map(|it| Task::waiting(it.recv_async()));
    let woken = || receives.iter().filter(|task| task.is_woken()).count();

    queue.send("a", Priority::LOW).unwrap();
    assert_eq!(woken(), 1);

    let batch = [("b", Priority::LOW), ("c", Priority::LOW)];
    queue.send_batch(batch).unwrap();
    assert_eq!(woken(), 3);
}

#[test]
fn the_wake_up_goes_to_a_consumer_that_can_use_the_message() {
    let queue = Queue::new();
    let urgent_only = ConsumerConfig::new().min_priority(Priority::HIGH);
    let mut reserved = queue.consumer_with(urgent_only).unwrap();
    let mut busy = consumer_with_prefetch(&queue, 1);
    let mut free = queue.consumer();
    queue.send("held", Priority::LOW).unwrap();
    let _held = busy.try_recv().unwrap();
    let [reserved, busy, free] =
        [&mut reserved, &mut busy, &mut free].map(|it| Task::waiting(it.recv_async()));

    queue.send("low", Priority::LOW).unwrap();

    assert!(!reserved.is_woken() && !busy.is_woken());
    assert_eq!(*free.finish().unwrap(), "low");
}

#[test]
fn an_ack_wakes_a_receive_at_its_prefetch_limit() {
    let queue = full_queue(&["a", "b"]);
    let mut consumer = consumer_with_prefetch(&queue, 1);
    let first = consumer.try_recv().unwrap();
    let receive = Task::waiting(consumer.recv_async());

    first.ack().unwrap();

    assert_eq!(*receive.finish().unwrap(), "b");
}

#[test]
fn a_consumer_that_attaches_as_anothers_last_delivery_times_out_is_woken() {
    let queue = Queue::builder().ack_timeout(HOUR).max_redeliveries(0);
    let queue = queue.clock(ManualClock::new()).build().unwrap();
    for payload in ["orphan", "a", "b"] {
        queue.send(payload, Priority::LOW).unwrap();
    }
    let orphan = queue.consumer().try_recv().unwrap();
    orphan.extend(Duration::ZERO).unwrap();
    let mut consumer = consumer_with_prefetch(&queue, 1);
    let first = consumer.try_recv().unwrap();
    let receive = Task::waiting(consumer.recv_async());

    first.ack().unwrap();

    assert_eq!(*receive.finish().unwrap(), "b");
}

#[test]
fn an_ack_wakes_another_consumer_under_max_in_flight() {
    let queue = Queue::builder().max_in_flight(1).build().unwrap();
    let (mut a, mut b) = (queue.consumer(), queue.consumer());
    queue.send("a", Priority::LOW).unwrap();
    queue.send("b", Priority::LOW).unwrap();
    let first = a.try_recv().unwrap();
    let receive = Task::waiting(b.recv_async());

    first.ack().unwrap();

    assert_eq!(*receive.finish().unwrap(), "b");
}

#[test]
fn resume_wakes_a_receive() {
    let queue = full_queue(&["a"]);
    let mut consumer = queue.consumer();
    queue.pause();
    let receive = Task::waiting(consumer.recv_async());

    queue.resume();

    assert_eq!(*receive.finish().unwrap(), "a");
}

#[test]
fn a_message_that_falls_due_wakes_a_receive() {
    let (queue, clock) = queue_on_manual_clock();
    let mut consumer = queue.consumer();
    let later = SendOptions::new(Priority::LOW).delay(HOUR);
    queue.send("later", later).unwrap();
    let mut receive = Task::waiting(consumer.recv_async());

    clock.advance(HOUR - Duration::from_secs(1));
    receive.assert_waits();
    clock.advance(Duration::from_secs(1));

    assert_eq!(*receive.finish().unwrap(), "later");
}

#[test]
fn a_receive_dropped_after_a_send_loses_and_counts_nothing() {
    for dispatch in [Dispatch::OnDemand, Dispatch::Eager] {
        let queue = Queue::new();
        let config = ConsumerConfig::new().dispatch(dispatch);
        let mut consumer = queue.consumer_with(config).unwrap();
        let receive = Task::waiting(consumer.recv_async());
        queue.send("a", Priority::LOW).unwrap();
        assert!(receive.is_woken());

        drop(receive);

        let stats = queue.stats();
        assert_eq!((stats.waiting, stats.in_flight, stats.retried), (1, 0, 0));
        let delivery = at_once(consumer.recv_async()).unwrap();
        assert_eq!((*delivery, delivery.redelivery_count()), ("a", 0));
    }
}

#[test]
fn a_receive_dropped_before_a_send_is_not_the_one_woken() {
    let queue = Queue::new();
    let (mut a, mut b) = (queue.consumer(), queue.consumer());
    let cancelled = Task::waiting(a.recv_async());
    let other = Task::waiting(b.recv_async());

    drop(cancelled);
    assert_eq!(queue.stats().waiting_receivers, 1);
    queue.send("a", Priority::LOW).unwrap();

    assert_eq!(*other.finish().unwrap(), "a");
}

#[test]
fn a_wake_up_passes_down_a_line_of_cancelled_receives() {
    let queue = Queue::new();
    let mut consumers = [(); 4].map(|()| queue.consumer());
    let mut line = Vec::from(
        consumers
            .each_mut()
            .map(|it| Task::waiting(it.recv_async())),
    );
    queue.send("a", Priority::LOW).unwrap();

    while line.len() > 1 {
        let woken = line.iter().position(Task::is_woken);
        line.remove(woken.expect("the wake-up was swallowed"));
    }

    assert_eq!(*line.remove(0).finish().unwrap(), "a");
}

#[test]
fn a_receive_that_takes_a_better_message_passes_on_the_one_it_was_woken_for() {
    let queue = Queue::new();
    let mut consumers = [(); 2].map(|()| queue.consumer());
    let receives = consumers
        .each_mut()
        .map(|it| Task::waiting(it.recv_async()));
    queue.send("low", Priority::LOW).unwrap();
    queue.send("urgent", Priority::HIGHEST).unwrap();

    let received = receives.map(|task| task.finish().unwrap().ack().unwrap());

    assert_eq!(received, ["urgent", "low"]);
}

#[test]
fn a_batch_waits_for_one_message_and_takes_what_is_ready() {
    let queue = Queue::new();
    let mut consumer = queue.consumer();
    let receive = Task::waiting(consumer.recv_batch_async(2));

    queue.send("a", Priority::LOW).unwrap();
    queue.send("b", Priority::LOW).unwrap();
    queue.send("urgent", Priority::HIGHEST).unwrap();

    assert_eq!(receive.finish().unwrap().ack().unwrap(), ["urgent", "a"]);
}

#[test]
fn a_lingering_batch_takes_nothing_until_it_is_full() {
    let queue = Queue::new();
    let mut consumer = queue.consumer();
    queue.send("a", Priority::LOW).unwrap();
    let mut receive = Task::waiting(consumer.recv_batch_within_async(3, HOUR));

    queue.send("b", Priority::LOW).unwrap();
    receive.assert_waits();
    assert_eq!(queue.stats().ready, 2);
    queue.send("c", Priority::HIGH).unwrap();

    assert_eq!(receive.finish().unwrap().ack().unwrap(), ["c", "a", "b"]);
}

#[test]
fn a_lingering_batch_does_not_keep_a_wake_up_from_another_receive() {
    let queue = Queue::new();
    let (mut a, mut b) = (queue.consumer(), queue.consumer());
    let mut lingering = Task::waiting(a.recv_batch_within_async(3, HOUR));
    let other = Task::waiting(b.recv_async());

    queue.send("a", Priority::LOW).unwrap();
    lingering.assert_waits();

    assert_eq!(*other.finish().unwrap(), "a");
}

#[test]
fn a_close_or_a_full_queue_ends_a_linger() {
    let close: fn(&Queue) = Queue::close;
    let fill = |queue: &Queue| _ = queue.send("b", Priority::LOW).unwrap();
    for (end_linger, expected) in [(close, &["a"][..]), (fill, &["a", "b"])] {
        let queue = Queue::builder().capacity(2).build().unwrap();
        let mut consumer = queue.consumer();
        queue.send("a", Priority::LOW).unwrap();
        let receive = Task::waiting(consumer.recv_batch_within_async(8, HOUR));

        end_linger(&queue);

        assert_eq!(receive.finish().unwrap().ack().unwrap(), expected);
    }
}

#[test]
fn a_batch_dropped_while_it_lingers_loses_and_counts_nothing() {
    let queue = Queue::new();
    let mut consumer = queue.consumer();
    queue.send("a", Priority::LOW).unwrap();

    drop(Task::waiting(consumer.recv_batch_within_async(2, HOUR)));

    assert_eq!(queue.stats().waiting_receivers, 0);
    let delivery = consumer.try_recv().unwrap();
    assert_eq!((*delivery, delivery.redelivery_count()), ("a", 0));
    assert_eq!(consumer.try_recv().err(), Some(RecvError::Empty));
}

#[test]
fn a_short_linger_ends_on_time_beside_a_long_one() {
    without_hanging(|| {
        let queue = Queue::new();
        let (mut a, mut b) = (queue.consumer(), queue.consumer());
        queue.send("a", Priority::LOW).unwrap();
        let _long = Task::waiting(a.recv_batch_within_async(2, HOUR));
        // The first also gives the timer thread the time to fall asleep for the hour.
        for _ in 0..2 {
            let short = futures::executor::block_on(b.recv_batch_within_async(2, MOMENT));
            short.unwrap().release().unwrap();
        }
        assert_eq!(queue.len(), 1);
    });
}
