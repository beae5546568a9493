//! The end of a queue against the last things that happen to it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use loom::thread;
use overtake::{Priority, PriorityQueue, SendError};

use crate::support::*;

#[test]
fn a_last_send_is_refused_or_comes_before_closed() {
    model(|| {
        let queue = queue(&[]);
        let mut consumer = queue.consumer();
        let sender = spawn_with(&queue, |queue| queue.send(1, Priority::LOW));
        spawn_with(&queue, Queue::close);

        let received = take_all(&mut consumer);

        match sender.join().unwrap() {
            Ok(_) => assert_eq!(received, [1]),
            Err(error) => assert_eq!((error, received), (SendError::Closed(1), vec![])),
        }
    });
}

#[test]
fn a_late_nack_comes_before_closed() {
    model(|| {
        let queue = queue(&[1]);
        let (mut a, mut b) = (queue.consumer(), queue.consumer());
        let delivery = a.recv().unwrap();
        thread::spawn(move || delivery.nack().unwrap());
        spawn_with(&queue, Queue::close);

        assert_eq!(take_all(&mut b), [1]);
    });
}

#[test]
fn the_last_of_two_handles_closes() {
    model(|| {
        let queue = queue(&[]);
        let mut consumer = queue.consumer();
        spawn_with(&queue, |queue| send(queue, 1));
        thread::spawn(move || drop(queue));

        assert_eq!(take_all(&mut consumer), [1]);
    });
}

#[test]
fn the_queue_is_freed_whether_handle_consumer_or_delivery_goes_last() {
    model(|| {
        let payload = Arc::new(());
        let queue = PriorityQueue::new();
        for _ in 0..2 {
            queue.send(Arc::clone(&payload), Priority::LOW).unwrap();
        }
        let mut consumer = queue.consumer();
        let delivery = consumer.recv().unwrap();

        let acker = thread::spawn(move || drop(delivery.ack().unwrap()));
        let dropper = thread::spawn(move || drop(consumer));
        drop(queue);

        acker.join().unwrap();
        dropper.join().unwrap();
        assert_eq!(Arc::strong_count(&payload), 1, "the waiting copy leaked");
    });
}

#[test]
fn the_last_of_two_consumers_turns_a_blocked_sender_away() {
    model(|| {
        let queue = holding(builder().capacity(1).close_with_last_consumer(), &[1]);
        let (a, b) = (queue.consumer(), queue.consumer());
        thread::spawn(move || drop(a));
        thread::spawn(move || drop(b));

        assert_eq!(queue.send(2, Priority::LOW), Err(SendError::Closed(2)));
    });
}

#[test]
fn a_second_shutdown_ends_the_grace_of_the_first() {
    model(|| {
        let queue = queue(&[1, 2]);
        let _stuck = queue.consumer().recv().unwrap();
        let mut first = pin!(queue.shutdown_async(Duration::MAX));
        assert!(poll_once(&mut first).is_pending());
        let second = spawn_with(&queue, |queue| queue.shutdown(Duration::ZERO));

        let mut all = loom::future::block_on(first);

        all.append(second.join().unwrap());
        assert_eq!((all.in_flight, all.waiting.len()), (1, 1));
    });
}
