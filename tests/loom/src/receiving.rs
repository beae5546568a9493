//! A send against a wait.

use std::time::Duration;

use loom::future::block_on;
use loom::thread;
use overtake::{ConsumerConfig, Dispatch, Priority};

use crate::support::*;

#[test]
fn a_send_wakes_a_thread_each_time() {
    model(|| {
        let queue = queue(&[]);
        let mut consumer = queue.consumer();
        spawn_with(&queue, |queue| {
            send(queue, 1);
            send(queue, 2);
        });

        assert_eq!([take(&mut consumer), take(&mut consumer)], [1, 2]);
    });
}

#[test]
fn a_send_wakes_a_task() {
    model(|| {
        let queue = queue(&[]);
        let mut consumer = queue.consumer();
        spawn_with(&queue, |queue| send(queue, 1));

        assert_eq!(block_on(consumer.recv_async()).unwrap().ack(), Ok(1));
    });
}

#[test]
fn a_send_wakes_an_eager_consumer() {
    model(|| {
        let queue = queue(&[]);
        let eager = ConsumerConfig::new().dispatch(Dispatch::Eager);
        let receiver = spawn_take(queue.consumer_with(eager).unwrap());

        send(&queue, 1);

        assert_eq!(receiver.join().unwrap(), 1);
    });
}

/// Two threads wait, and each must get one of the two messages that `send_both` sends.
fn assert_both_wake(send_both: fn(&Queue)) {
    model(move || {
        let queue = queue(&[]);
        // They hand their consumers back, since dropping one could make up for a lost wake-up.
        let receivers = [queue.consumer(), queue.consumer()]
            .map(|mut consumer| thread::spawn(move || (take(&mut consumer), consumer)));

        send_both(&queue);

        let [a, b] = receivers.map(|it| it.join().unwrap());
        assert_eq!(a.0 + b.0, 3);
    });
}

#[test]
fn a_woken_thread_wakes_the_next_for_the_rest_of_a_batch() {
    assert_both_wake(|queue| {
        let batch = [(1, Priority::LOW), (2, Priority::LOW)];
        queue.send_batch(batch).unwrap();
    });
}

#[test]
fn a_woken_thread_wakes_the_next_for_what_was_sent_while_it_was_on_its_way() {
    assert_both_wake(|queue| {
        send(queue, 1);
        send(queue, 2);
    });
}

#[test]
fn a_lingering_batch_is_woken_by_the_message_that_fills_it() {
    model(|| {
        let queue = queue(&[]);
        let mut consumer = queue.consumer();
        spawn_with(&queue, |queue| {
            send(queue, 1);
            send(queue, 2);
        });

        let batch = consumer.recv_batch_within(2, Duration::MAX).unwrap();

        assert_eq!(batch.ack().unwrap(), [1, 2]);
    });
}
