//! Sends that are overtaken, dropped or undone while they wait for the disk.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use overtake::{Outcome, Overflow, Priority, RecvError, SendError, SendOptions, TenantLimits};
use serde::{Deserialize, Serialize, Serializer};

use crate::child::after_a_crash;
use crate::stall::{Stall, begin};
use crate::support::{builder, deaths, folder, normal, open, take_ready, waiting};

fn keyed() -> SendOptions {
    normal().dedup_key("key")
}

#[test]
fn a_dropped_send_has_sent_nothing_and_holds_no_place_or_key() {
    let folder = folder();
    let queue = builder().capacity(1).open(&folder).unwrap();
    let (options, ticket) = keyed().group("group").tracked();
    drop(begin(&queue, queue.send_async(1, options)));
    assert_eq!(ticket.wait(), Outcome::NotSent);
    queue.try_send(2, keyed().group("group")).unwrap();
    assert_eq!((queue.stats().ready, queue.stats().sent), (1, 1));
    drop(queue);
    assert_eq!(waiting(&open::<u32>(&folder)), [2]);
}

#[test]
fn a_send_that_is_then_dropped_makes_no_other_a_duplicate() {
    let folder = folder();
    let queue = open(&folder);
    let first = begin(&queue, queue.send_async(1, keyed()));
    queue.send(2, keyed()).unwrap();
    drop(first);
    drop(queue);
    assert_eq!(waiting(&open::<u32>(&folder)), [2]);
}

#[test]
fn of_two_sends_with_one_key_the_second_to_finish_is_the_duplicate() {
    let folder = folder();
    let queue = open(&folder);
    let slow = begin(&queue, queue.send_async(1, keyed()));
    let first = queue.send(2, keyed()).unwrap();
    let duplicate = SendError::Duplicate { payload: 1, first };
    assert_eq!(block_on(slow), Err(duplicate));
    assert_eq!(queue.len(), 1);
    drop(queue);
    assert_eq!(waiting(&open::<u32>(&folder)), [2]);
}

#[test]
fn a_send_that_was_refused_or_dropped_after_its_sync_is_not_back_after_a_kill() {
    let folder = after_a_crash(|folder| {
        let queue = open(folder);
        let refused = begin(&queue, queue.send_async(1, keyed()));
        let dropped = begin(&queue, queue.send_async(2, normal()));
        queue.send(3, keyed()).unwrap();
        let stall = Stall::of(&queue);
        block_on(refused).unwrap_err();
        drop(dropped);
        (queue, stall)
    });
    assert_eq!(waiting(&open::<u32>(&folder)), [3]);
}

#[test]
fn concurrent_sends_do_not_overfill_an_evicting_queue_or_tenant() {
    let of_tenant = builder().tenant_limits(TenantLimits::new().capacity(1));
    for bounded in [builder().capacity(1), of_tenant] {
        let folder = folder();
        let evicting = bounded.overflow(Overflow::EvictLowest).dead_letter_limit(9);
        let queue = evicting.open(&folder).unwrap();
        let at = |priority| SendOptions::new(priority).tenant("acme");
        let low = begin(&queue, queue.send_async(1, at(Priority::LOW)));
        let top = begin(&queue, queue.send_async(3, at(Priority::HIGHEST)));
        queue.send(2, at(Priority::HIGH)).unwrap();
        assert_eq!(block_on(low), Err(SendError::Full(1)));
        block_on(top).unwrap();
        drop(queue);

        let queue = open::<u32>(&folder);
        assert_eq!((waiting(&queue), deaths(&queue)[0].0), (vec![3], 2));
    }
}

#[test]
fn a_send_keeps_its_places_until_it_ends() {
    let folder = folder();
    let queue = builder().capacity(2).open(&folder).unwrap();
    let batch = begin(&queue, queue.send_batch_async([(1, Priority::LOW); 2]));
    assert_eq!(queue.try_send(2, Priority::LOW), Err(SendError::Full(2)));
    drop(batch);
    queue.send_batch([(3, Priority::LOW); 2]).unwrap();
    drop(queue);
    assert_eq!(waiting(&open::<u32>(&folder)), [3, 3]);
}

#[test]
fn a_dropped_send_hands_its_place_to_a_blocked_sender() {
    let folder = folder();
    let queue = builder().capacity(1).open(&folder).unwrap();
    let dropped = begin(&queue, queue.send_async(1, normal()));
    thread::scope(|scope| {
        scope.spawn(|| queue.send(2, normal()).unwrap());
        while queue.stats().blocked_senders == 0 {
            thread::yield_now();
        }
        drop(dropped);
    });
    assert_eq!(take_ready(&queue), [2]);
}

#[test]
fn a_shutdown_undoes_a_send() {
    let folder = folder();
    let queue = open(&folder);
    let dropped = begin(&queue, queue.send_async(1, normal()));
    let awaited = begin(&queue, queue.send_async(2, normal()));
    assert_eq!(queue.shutdown(Duration::MAX).storage_error, None);
    drop(dropped);
    assert_eq!(block_on(awaited), Err(SendError::Closed(2)));
    assert!(open::<u32>(&folder).is_empty());
}

#[test]
fn consumers_of_a_closed_queue_wait_for_a_send_that_came_before_the_close() {
    for is_dropped in [false, true] {
        let folder = folder();
        let queue = open(&folder);
        let send = begin(&queue, queue.send_async(1, normal()));
        queue.close();
        assert_eq!(queue.consumer().try_recv().unwrap_err(), RecvError::Empty);
        let received = thread::scope(|scope| {
            let worker = scope.spawn(|| queue.consumer().iter().flat_map(|it| it.ack()).count());
            while queue.stats().waiting_receivers == 0 {
                thread::yield_now();
            }
            match is_dropped {
                true => drop(send),
                false => drop(block_on(send).unwrap()),
            }
            worker.join().unwrap()
        });
        assert_eq!(received, usize::from(!is_dropped));
    }
}

#[test]
fn a_send_that_nobody_polls_holds_up_no_other() {
    let folder = folder();
    let queue = open(&folder);
    let stalled = begin(&queue, queue.send_async(1, Priority::LOW));
    queue.send(2, Priority::HIGH).unwrap();
    assert_eq!(queue.consumer().recv().unwrap().ack(), Ok(2));
    block_on(stalled).unwrap();
    assert_eq!(take_ready(&queue), [1]);
}

#[test]
fn a_message_does_not_pass_an_earlier_one_of_its_group_that_is_still_being_sent() {
    let folder = folder();
    let queue = open(&folder);
    let earlier = begin(&queue, queue.send_async(1, normal().group("chat")));
    let later = queue.send(2, normal().group("chat")).unwrap();
    assert!(take_ready(&queue).is_empty());
    assert!(block_on(earlier).unwrap() < later);
    assert_eq!(take_ready(&queue), [1, 2]);
}

#[tokio::test]
async fn joined_sends_to_one_group_are_delivered_in_the_order_of_their_ids() {
    let folder = folder();
    let queue = open::<u32>(&folder);
    let mut consumer = queue.consumer();
    let worker = thread::spawn(move || {
        let ids = consumer.iter().map(|it| (it.id(), it.ack().unwrap()).0);
        ids.collect::<Vec<_>>()
    });
    for _ in 0..100 {
        let send = || queue.send_async(0, normal().group("chat"));
        let (first, second) = tokio::join!(send(), send());
        assert_ne!(first.unwrap(), second.unwrap());
    }
    queue.close();
    let ids = worker.join().unwrap();
    assert!(ids.len() == 200 && ids.is_sorted());
}

#[test]
fn an_urgent_message_does_not_wait_while_a_batch_is_encoded() {
    static STEP: Barrier = Barrier::new(2);
    static ONCE: std::sync::Once = std::sync::Once::new();

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(transparent)]
    struct Slow(bool);
    impl Serialize for Slow {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            if self.0 {
                ONCE.call_once(|| _ = (STEP.wait(), STEP.wait()));
            }
            serializer.serialize_bool(self.0)
        }
    }

    let folder = folder();
    let queue = open(&folder);
    thread::scope(|scope| {
        scope.spawn(|| queue.send_batch([true; 9].map(|it| (Slow(it), Priority::LOW))));
        STEP.wait();
        queue.send(Slow(false), Priority::HIGHEST).unwrap();
        assert_eq!(take_ready(&queue), [Slow(false)]);
        STEP.wait();
    });
    assert_eq!(queue.len(), 9);
}
