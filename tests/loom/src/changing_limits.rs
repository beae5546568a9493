//! A limit changes while others wait for it, or ack without the lock.

use overtake::{Priority, SendError};

use crate::support::*;

#[test]
fn a_new_max_in_flight_misses_no_ack_that_races_it() {
    model(|| {
        let queue = queue(&[1, 2]);
        let (mut a, mut b) = (queue.consumer(), queue.consumer());
        spawn_ack(a.recv().unwrap());

        queue.set_max_in_flight(Some(1)).unwrap();

        assert_eq!(take(&mut b), 2);
    });
}

#[test]
fn a_max_in_flight_that_goes_and_comes_back_misses_no_ack() {
    model(|| {
        let queue = holding(builder().max_in_flight(2), &[1, 2, 3]);
        let (mut a, mut b) = (queue.consumer(), queue.consumer());
        let held = [a.recv().unwrap(), a.recv().unwrap()];
        queue.set_max_in_flight(None).unwrap();
        let _ackers = held.map(spawn_ack);

        queue.set_max_in_flight(Some(1)).unwrap();

        assert_eq!(take(&mut b), 3);
    });
}

#[test]
fn a_higher_max_in_flight_wakes_a_receiver() {
    model(|| {
        let queue = holding(builder().max_in_flight(1), &[1, 2]);
        let mut consumer = queue.consumer();
        let _held = consumer.recv().unwrap();
        spawn_with(&queue, |queue| queue.set_max_in_flight(None));

        assert_eq!(take(&mut consumer), 2);
    });
}

#[test]
fn a_higher_capacity_wakes_both_senders() {
    model(|| {
        let queue = holding(builder().capacity(1), &[1]);
        let other = spawn_with(&queue, |queue| send(queue, 2));
        spawn_with(&queue, |queue| queue.set_capacity(Some(3)));

        send(&queue, 3);
        other.join().unwrap();
        assert_eq!(queue.len(), 3);
    });
}

#[test]
fn a_lower_capacity_refuses_a_batch_that_can_no_longer_fit() {
    model(|| {
        let queue = holding(builder().capacity(2), &[1]);
        spawn_with(&queue, |queue| queue.set_capacity(Some(1)));

        let sent = queue.send_batch([2, 3].map(|it| (it, Priority::NORMAL)));
        assert_eq!(sent, Err(SendError::Full(vec![2, 3])));
    });
}
