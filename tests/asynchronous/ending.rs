//! Waiting for the end: `Closed`, `wait_idle_async` and `shutdown_async`.

use std::time::Duration;

use overtake::{Priority, RecvError};

use crate::support::*;

#[test]
fn dropping_the_last_handle_wakes_every_receive() {
    let queue = Queue::new();
    let mut consumers = [(); 3].map(|()| queue.consumer());
    let receives = consumers
        .each_mut()
        .map(|it| Task::waiting(it.recv_async()));

    drop(queue);

    for receive in receives {
        assert_eq!(receive.finish().err(), Some(RecvError::Closed));
    }
}

#[test]
fn closed_waits_for_the_last_delivery_which_may_still_come_back() {
    let queue = full_queue(&["a"]);
    let (mut a, mut b) = (queue.consumer(), queue.consumer());
    let delivery = a.try_recv().unwrap();
    queue.close();

    let receive = Task::waiting(b.recv_async());
    delivery.nack_after(Duration::ZERO).unwrap();
    let again = receive.finish().unwrap();

    let receive = Task::waiting(a.recv_async());
    again.ack().unwrap();
    assert_eq!(receive.finish().err(), Some(RecvError::Closed));
}

#[test]
fn wait_idle_outlasts_a_retry() {
    let (queue, clock) = queue_on_manual_clock();
    let mut consumer = queue.consumer();
    queue.send("a", Priority::LOW).unwrap();
    let mut idle = Task::waiting(queue.wait_idle_async());

    consumer.try_recv().unwrap().nack().unwrap();
    idle.assert_waits();
    clock.advance(HOUR);
    let again = consumer.try_recv().unwrap();
    idle.assert_waits();
    again.ack().unwrap();

    idle.finish();
}

#[test]
fn a_cancelled_wait_idle_leaves_the_others_waiting_for_the_ack() {
    let queue = full_queue(&["a"]);
    let delivery = queue.consumer().try_recv().unwrap();
    let [cancelled, second, third] = [(); 3].map(|()| Task::waiting(queue.wait_idle_async()));

    drop(cancelled);
    delivery.ack().unwrap();

    second.finish();
    third.finish();
}

#[test]
fn shutdown_ends_receives_at_once_and_returns_at_the_last_settlement() {
    let queue = full_queue(&["acked", "released", "never received"]);
    let mut consumer = consumer_with_prefetch(&queue, 2);
    let [acked, released] = [(); 2].map(|()| consumer.try_recv().unwrap());
    let receive = Task::waiting(consumer.recv_async());

    let mut shutdown = Task::waiting(queue.shutdown_async(HOUR));
    assert_eq!(receive.finish().err(), Some(RecvError::Closed));
    released.release().unwrap();
    shutdown.assert_waits();
    acked.ack().unwrap();

    let leftovers = shutdown.finish();
    let waiting: Vec<_> = leftovers.waiting.iter().map(|it| it.payload).collect();
    assert_eq!(waiting, ["released", "never received"]);
    assert_eq!(leftovers.in_flight, 0);
}

#[test]
fn a_cancelled_shutdown_leaves_everything_for_the_next() {
    let queue = full_queue(&["in flight", "waiting"]);
    let delivery = queue.consumer().try_recv().unwrap();
    let cancelled = Task::waiting(queue.shutdown_async(HOUR));
    delivery.release().unwrap();
    assert!(cancelled.is_woken());

    drop(cancelled);

    assert_eq!(at_once(queue.shutdown_async(HOUR)).waiting.len(), 2);
}

#[test]
fn a_shutdown_whose_grace_is_over_ends_every_earlier_one() {
    let queue = full_queue(&["stuck", "waiting"]);
    let _stuck = queue.consumer().try_recv().unwrap();
    let earlier = [HOUR, Duration::MAX].map(|grace| Task::waiting(queue.shutdown_async(grace)));

    let mut all = at_once(queue.shutdown_async(Duration::ZERO));

    earlier
        .into_iter()
        .for_each(|task| all.append(task.finish()));
    assert_eq!((all.in_flight, all.waiting.len()), (1, 1));
}

#[test]
fn a_second_shutdown_with_a_later_end_does_not_end_the_first() {
    let queue = full_queue(&["slow"]);
    let slow = queue.consumer().try_recv().unwrap();
    let mut first = Task::waiting(queue.shutdown_async(HOUR));

    let second = Task::waiting(queue.shutdown_async(2 * HOUR));
    first.assert_waits();

    slow.ack().unwrap();
    assert!(first.finish().is_empty() && second.finish().is_empty());
}
