//! A `Ticket` as a future, and the tickets of async sends.

use std::future::pending;

use overtake::{DeadReason, Outcome, Priority, SendOptions, Ticket};

use crate::support::*;

fn tracked() -> (SendOptions, Ticket) {
    SendOptions::new(Priority::NORMAL).tracked()
}

#[test]
fn it_is_woken_by_the_outcome_and_not_by_a_return() {
    let (queue, (options, ticket)) = (Queue::new(), tracked());
    let outcome = Task::waiting(ticket);
    at_once(queue.send_async("a", options)).unwrap();
    queue.consumer().recv().unwrap().release().unwrap();
    assert!(!outcome.is_woken());

    take(&queue);

    assert_eq!(outcome.finish(), Outcome::Acked);
}

#[test]
fn it_is_woken_by_a_timer_and_by_the_end_of_the_queue() {
    let (queue, clock) = queue_on_manual_clock();
    let [(expiring, expired), (left, withdrawn)] = [tracked(), tracked()];
    let batch = [("expires", expiring.ttl(HOUR)), ("is left", left)];
    at_once(queue.send_batch_async(batch)).unwrap();
    let (expired, withdrawn) = (Task::waiting(expired), Task::waiting(withdrawn));

    clock.advance(HOUR);
    assert_eq!(expired.finish(), Outcome::Dead(DeadReason::Expired));
    assert!(!withdrawn.is_woken());
    drop(queue);
    assert_eq!(withdrawn.finish(), Outcome::Withdrawn);
}

#[test]
fn a_send_that_is_dropped_was_not_sent() {
    for has_room_by_then in [false, true] {
        let (queue, (options, ticket)) = (full_queue(&["first"]), tracked());
        let send = Task::waiting(queue.send_async("a", options));
        let outcome = Task::waiting(ticket);
        if has_room_by_then {
            take(&queue);
        }
        drop(send);
        assert_eq!(outcome.finish(), Outcome::NotSent);
        assert_eq!(queue.stats().sent, 1);
    }
}

#[test]
fn so_was_a_batch_that_is_dropped_before_its_first_poll() {
    let (queue, (options, ticket)) = (Queue::new(), tracked());
    drop(queue.send_batch_async([("a", options)]));
    assert_eq!(at_once(ticket), Outcome::NotSent);
}

#[test]
fn a_dropped_worker_loop_leaves_the_ticket_to_the_next() {
    let (queue, (options, ticket)) = (Queue::new(), tracked());
    queue.send("a", options).unwrap();
    queue.close();
    let (mut consumer, outcome) = (queue.consumer(), Task::waiting(ticket));
    drop(Task::waiting(consumer.run_async(async |_| pending().await)));
    assert!(!outcome.is_woken());

    at_once(consumer.run_async(async |_| Ok(()))).unwrap();

    assert_eq!(outcome.finish(), Outcome::Acked);
}

#[test]
fn it_keeps_only_its_latest_waker_and_a_wait_can_be_cancelled() {
    let (options, mut ticket) = tracked();
    let mut first = Task::waiting(&mut ticket);
    first.assert_waits();
    assert_eq!(first.wakers_held(), 1);
    let old_waker = first.change_waker();
    drop(first);
    let second = Task::waiting(&mut ticket);

    drop(options);

    assert_eq!((second.finish(), old_waker.count()), (Outcome::NotSent, 0));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn spawned_requests_each_hear_of_their_own_message() {
    let queue = overtake::PriorityQueue::<u32>::new();
    let mut consumer = queue.consumer();
    tokio::spawn(async move {
        let handler = async move |n: &overtake::Delivery<u32>| match **n % 2 {
            0 => Ok(()),
            _ => Err(overtake::Failure::permanent("odd")),
        };
        consumer.run_async(handler).await
    });
    let request = |n| {
        let (queue, (options, ticket)) = (queue.clone(), tracked());
        tokio::spawn(async move {
            queue.send_async(n, options).await.unwrap();
            ticket.await
        })
    };
    let outcomes = futures::future::try_join_all((0..200).map(request)).await;
    let even_and_odd = [Outcome::Acked, Outcome::Dead(DeadReason::Rejected)];
    assert_eq!(outcomes.unwrap(), even_and_odd.repeat(100));
}
