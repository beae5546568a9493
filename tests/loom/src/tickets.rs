//! Someone starts to wait for a ticket just as it gets its outcome.

use loom::future::block_on;
use loom::thread;
use overtake::{Outcome, Priority, SendOptions, Ticket};

use crate::support::*;

fn tracked(queue: &Queue, payload: u8) -> Ticket {
    let (options, ticket) = SendOptions::new(Priority::NORMAL)
        .coalesce_key("key")
        .tracked();
    queue.send(payload, options).unwrap();
    ticket
}

#[test]
fn an_ack_wakes_a_thread() {
    model(|| {
        let queue = queue(&[]);
        let ticket = tracked(&queue, 1);
        spawn_take(queue.consumer());

        assert_eq!(ticket.wait(), Outcome::Acked);
    });
}

#[test]
fn an_ack_wakes_a_task_that_has_changed_its_waker() {
    model(|| {
        let queue = queue(&[]);
        let mut ticket = tracked(&queue, 1);
        assert!(poll_once(&mut ticket).is_pending());
        spawn_take(queue.consumer());

        assert_eq!(block_on(ticket), Outcome::Acked);
    });
}

#[test]
fn the_end_of_the_queue_wakes_a_thread() {
    model(|| {
        let queue = queue(&[]);
        let (ticket, consumer) = (tracked(&queue, 1), queue.consumer());
        thread::spawn(move || drop(queue));
        thread::spawn(move || drop(consumer));

        assert_eq!(ticket.wait(), Outcome::Withdrawn);
    });
}

#[test]
fn the_outcome_tells_who_won_the_race_of_a_receive_and_a_newer_send() {
    model(|| {
        let queue = queue(&[]);
        let ticket = tracked(&queue, 1);
        let receiver = spawn_take(queue.consumer());
        spawn_with(&queue, |queue| tracked(queue, 2));

        let outcome = ticket.wait();
        match receiver.join().unwrap() {
            1 => assert_eq!(outcome, Outcome::Acked),
            _ => assert_eq!(outcome, Outcome::Replaced),
        }
    });
}
