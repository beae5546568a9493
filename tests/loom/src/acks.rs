//! A plain ack takes no lock unless its consumer's link is watched. In each of these, somebody
//! starts or stops watching while an ack is under way.

use std::time::Duration;

use loom::thread;
use overtake::RecvError;

use crate::support::*;

fn acked_when_idle(queue: &Queue) -> u64 {
    queue.wait_idle();
    queue.stats().acked
}

#[test]
fn an_ack_frees_a_full_prefetch_limit_each_time() {
    model(|| {
        let queue = queue(&[1, 2, 3]);
        let mut consumer = with_prefetch(&queue, 1);

        spawn_ack(consumer.recv().unwrap());
        spawn_ack(consumer.recv().unwrap());

        assert_eq!(take(&mut consumer), 3);
    });
}

#[test]
fn a_late_answer_to_one_watch_does_not_end_the_next() {
    model(|| {
        let queue = queue(&[1, 2, 3]);
        let mut consumer = with_prefetch(&queue, 1);
        let first = consumer.recv().unwrap();
        // This leaves the link watched while the consumer is awake to count the ack itself.
        assert!(poll_once(consumer.recv_async()).is_pending());

        spawn_ack(first);
        spawn_ack(consumer.recv().unwrap());

        assert_eq!(take(&mut consumer), 3);
    });
}

#[test]
fn two_acks_at_once_free_two_slots() {
    model(|| {
        let queue = queue(&[1, 2, 3, 4]);
        let mut consumer = with_prefetch(&queue, 2);
        let held = [consumer.recv().unwrap(), consumer.recv().unwrap()];
        let ackers = held.map(spawn_ack);

        let next = [consumer.recv().unwrap(), consumer.recv().unwrap()];

        assert_eq!(ackers.map(|it| it.join().unwrap()), [1, 2]);
        assert_eq!(next.each_ref().map(|it| **it), [3, 4]);
        let stats = queue.stats();
        assert_eq!((stats.acked, stats.in_flight), (2, 2));
    });
}

#[test]
fn an_ack_frees_max_in_flight_for_another_consumer() {
    model(|| {
        let queue = holding(builder().max_in_flight(1), &[1, 2]);
        let (mut a, mut b) = (queue.consumer(), queue.consumer());

        spawn_ack(a.recv().unwrap());

        assert_eq!(take(&mut b), 2);
    });
}

#[test]
fn wait_idle_sees_the_last_ack_each_time() {
    model(|| {
        let queue = queue(&[]);
        let mut consumer = queue.consumer();

        for acked in 1..=2 {
            send(&queue, 0);
            spawn_ack(consumer.recv().unwrap());
            assert_eq!(acked_when_idle(&queue), acked);
        }
    });
}

#[test]
fn wait_idle_sees_the_ack_of_a_message_that_was_sent_later() {
    model(|| {
        let queue = queue(&[1]);
        let mut consumer = queue.consumer();
        let first = consumer.recv().unwrap();
        let idle = spawn_with(&queue, acked_when_idle);

        send(&queue, 2);
        first.ack().unwrap();
        take(&mut consumer);

        assert_eq!(idle.join().unwrap(), 2);
    });
}

#[test]
fn wait_idle_sees_the_ack_of_a_consumer_that_attached_later() {
    model(|| {
        let queue = queue(&[1]);
        let first = queue.consumer().recv().unwrap();
        let idle = spawn_with(&queue, acked_when_idle);

        let mut latecomer = queue.consumer();
        send(&queue, 2);
        let second = latecomer.recv().unwrap();
        first.ack().unwrap();
        second.ack().unwrap();

        assert_eq!(idle.join().unwrap(), 2);
    });
}

#[test]
fn wait_idle_sees_the_ack_that_run_leaves_for_its_next_receive() {
    model(|| {
        let queue = queue(&[1]);
        let mut consumer = queue.consumer();
        let worker = thread::spawn(move || consumer.run(|_| Ok(())));

        assert_eq!(acked_when_idle(&queue), 1);

        queue.close();
        assert_eq!(worker.join().unwrap(), Ok(()));
    });
}

#[test]
fn shutdown_sees_the_last_ack() {
    model(|| {
        let queue = queue(&[1, 2]);
        let mut consumer = queue.consumer();
        spawn_ack(consumer.recv().unwrap());

        let leftovers = queue.shutdown(Duration::MAX);

        assert_eq!((leftovers.in_flight, leftovers.waiting.len()), (0, 1));
    });
}

#[test]
fn closed_follows_the_last_ack_of_another_consumer() {
    model(|| {
        let queue = queue(&[1]);
        let (mut a, mut b) = (queue.consumer(), queue.consumer());
        spawn_ack(a.recv().unwrap());
        spawn_with(&queue, Queue::close);

        assert_eq!(b.recv().err(), Some(RecvError::Closed));
        assert_eq!(queue.stats().acked, 1);
    });
}

#[test]
fn an_ack_that_outlives_its_consumer_leaves_the_next_consumer_with_its_id_alone() {
    model(|| {
        let queue = queue(&[1, 2, 3]);
        let mut departing = queue.consumer();
        let late = spawn_ack(departing.recv().unwrap());
        drop(departing);
        let mut successor = with_prefetch(&queue, 1);
        let own = spawn_ack(successor.recv().unwrap());

        assert_eq!(take(&mut successor), 3);

        assert_eq!([late, own].map(|it| it.join().unwrap()), [1, 2]);
        let stats = queue.stats();
        assert_eq!((stats.acked, stats.in_flight), (3, 0));
    });
}
