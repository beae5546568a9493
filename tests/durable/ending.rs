//! How a durable queue ends: by a shutdown, or because its disk has failed.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use overtake::{
    ManualClock, Outcome, Priority, PriorityQueue, RecvError, SendError, SettleError, Ticket,
};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use tempfile::TempDir;

use crate::support::{HOUR, builder, damage, folder, normal, open, open_at, send_all, waiting};

fn send_tracked<T: crate::support::Payload>(queue: &PriorityQueue<T>, payload: T) -> Ticket {
    let (options, ticket) = normal().tracked();
    queue.send(payload, options).unwrap();
    ticket
}

#[test]
fn a_shutdown_leaves_its_messages_counted_and_out_of_reach() {
    let (folder, clock) = (folder(), ManualClock::new());
    let queue = open_at(&folder, &clock);
    let ids = send_all(&queue, [1, 2]);
    queue.send(3, normal().ttl(HOUR)).unwrap();
    queue.consumer().recv().unwrap().reject("no").unwrap();
    assert_eq!(queue.shutdown(Duration::ZERO).storage_error, None);
    let reopened = open_at(&folder, &ManualClock::new());
    clock.advance(HOUR);

    assert_eq!((queue.cancel(ids[1]), queue.drain()), (None, vec![]));
    assert!(queue.take_dead_letters().is_empty() && !queue.discard_dead_letter(ids[0]));
    assert_eq!((queue.redrive(|_| true), waiting(&queue)), (0, vec![]));
    assert_eq!(queue.send(4, normal()), Err(SendError::Closed(4)));
    assert_eq!(queue.consumer().recv().unwrap_err(), RecvError::Closed);
    assert_eq!((queue.flush(), queue.storage_error()), (Ok(()), None));
    assert_eq!(queue.shutdown(Duration::MAX).storage_error, None);
    for stats in [queue.stats(), reopened.stats()] {
        assert_eq!(
            (stats.waiting, stats.dead_letters, stats.withdrawn),
            (2, 1, 0)
        );
    }
}

#[test]
fn a_shutdown_ends_every_open_ticket() {
    let folder = folder();
    let queue = open(&folder);
    let tickets = [1, 2, 3].map(|n| send_tracked(&queue, n));
    let mut consumer = queue.consumer();
    consumer.recv().unwrap().ack().unwrap();
    let late = consumer.recv().unwrap();
    assert_eq!(queue.shutdown(Duration::ZERO).in_flight, 1);

    assert!(matches!(late.ack(), Err(SettleError::Storage(_))));
    let outcomes = tickets.map(|ticket| ticket.wait_timeout(Duration::ZERO).unwrap());
    assert_eq!(
        outcomes,
        [Outcome::Acked, Outcome::Withdrawn, Outcome::Withdrawn]
    );
    assert_eq!(waiting(&open::<u32>(&folder)), [2, 3]);
}

#[test]
fn the_last_drop_ends_every_open_ticket() {
    let folder = folder();
    let ticket = send_tracked(&open(&folder), 1);
    assert_eq!(
        ticket.wait_timeout(Duration::ZERO),
        Some(Outcome::Withdrawn)
    );
    assert_eq!(waiting(&open::<u32>(&folder)), [1]);
}

#[test]
fn workers_end_without_an_error_at_a_shutdown_with_no_grace() {
    let folder = folder();
    send_all(&open(&folder), 1000..3000);
    for _ in 0..5 {
        let queue = builder::<u32>().memory_limit(1).max_redeliveries(99);
        let queue = queue.open(&folder).unwrap();
        let mut consumer = queue.consumer();
        let worker = thread::spawn(move || {
            loop {
                match consumer.recv_batch(2000) {
                    Ok(batch) => _ = batch.release(),
                    Err(end) => return end,
                }
            }
        });
        while queue.stats().in_flight == 0 {
            thread::yield_now();
        }
        assert_eq!(queue.shutdown(Duration::ZERO).storage_error, None);
        assert_eq!(worker.join().unwrap(), RecvError::Closed);
    }
}

/// A queue that will fail when it reads its second message.
fn queue_with_a_bad_payload() -> (PriorityQueue<String>, TempDir) {
    let folder = folder();
    let queue = builder().memory_limit(1).open(&folder).unwrap();
    send_all(&queue, ["first", "second", "third"].map(String::from));
    damage("second", folder.path());
    (queue, folder)
}

#[test]
fn a_failure_under_an_iterator_can_be_asked_for() {
    let (queue, _folder) = queue_with_a_bad_payload();
    let mut consumer = queue.consumer();
    assert_eq!(consumer.iter().flat_map(|it| it.ack()).count(), 1);
    let cause = consumer.storage_error().unwrap();
    assert_eq!(cause.kind(), ErrorKind::InvalidData);
    assert_eq!(queue.storage_error(), Some(cause.clone()));
    assert_eq!(queue.shutdown(Duration::MAX).storage_error, Some(cause));
}

#[test]
fn a_failure_that_passes_can_be_asked_for_too_and_costs_no_attempt() {
    static IS_BROKEN: AtomicBool = AtomicBool::new(false);
    #[derive(Serialize, Deserialize)]
    struct Fickle(#[serde(deserialize_with = "unless_broken")] u32);
    fn unless_broken<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
        match IS_BROKEN.load(SeqCst) {
            true => Err(D::Error::custom("out of order")),
            false => u32::deserialize(input),
        }
    }

    let folder = folder();
    let queue = builder().memory_limit(1).open(&folder).unwrap();
    send_all(&queue, [Fickle(1000)]);
    let mut consumer = queue.consumer();
    IS_BROKEN.store(true, SeqCst);
    assert_eq!(consumer.iter().count(), 0);
    assert!(
        consumer
            .storage_error()
            .unwrap()
            .to_string()
            .contains("out of order")
    );

    IS_BROKEN.store(false, SeqCst);
    assert_eq!(consumer.recv().unwrap().redelivery_count(), 0);
    assert_eq!(consumer.storage_error(), None);
}

#[cfg(feature = "futures")]
#[test]
fn a_failure_under_a_stream_can_be_asked_for() {
    let (queue, _folder) = queue_with_a_bad_payload();
    let mut consumer = queue.consumer();
    let stream = futures::executor::block_on_stream(&mut consumer);
    assert_eq!(stream.flat_map(|it| it.ack()).count(), 1);
    assert!(consumer.storage_error().is_some());
}

#[test]
fn a_failure_reaches_all_who_wait_and_all_who_come_later() {
    let (queue, folder) = queue_with_a_bad_payload();
    let ticket = send_tracked(&queue, "tracked".into());
    let held = queue.consumer().recv().unwrap();
    let urgent_only = overtake::ConsumerConfig::new().min_priority(Priority::HIGHEST);
    let mut idle = queue.consumer_with(urgent_only).unwrap();

    let (found, woken) = thread::scope(|scope| {
        scope.spawn(|| queue.wait_idle());
        let receiver = scope.spawn(|| idle.recv().unwrap_err());
        while queue.stats().waiting_receivers == 0 {
            thread::yield_now();
        }
        (
            queue.consumer().recv().unwrap_err(),
            receiver.join().unwrap(),
        )
    });
    let cause = queue.storage_error().unwrap();
    assert_eq!(
        [found, woken],
        [(); 2].map(|()| RecvError::Storage(cause.clone()))
    );
    assert_eq!(ticket.wait_timeout(HOUR / 360), Some(Outcome::Withdrawn));
    assert_eq!(held.ack(), Err(SettleError::Storage(cause.clone())));
    assert_eq!(queue.flush(), Err(cause.clone()));
    let payload = String::new();
    assert_eq!(
        queue.send(payload.clone(), normal()),
        Err(SendError::Storage { payload, cause })
    );

    drop((queue, idle));
    let (queue, _) = builder::<String>().salvage(&folder).unwrap();
    assert_eq!(waiting(&queue), ["first", "third", "tracked"]);
}

#[test]
fn a_drain_that_meets_damage_loses_nothing_else() {
    let (queue, folder) = queue_with_a_bad_payload();
    let mut found = queue.drain();
    assert!(queue.storage_error().is_some());
    drop(queue);
    found.extend(builder::<String>().salvage(&folder).unwrap().0.drain());
    found.sort();
    found.dedup();
    assert_eq!(found, ["first", "third"]);
}
