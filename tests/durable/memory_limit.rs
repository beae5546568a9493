//! Payloads past the memory limit are only on disk, and every feature still works on them.

use std::sync::mpsc;

use overtake::{
    AckMode, ConsumerConfig, DeadReason, Dispatch, ManualClock, Overflow, PriorityQueue,
    QueueBuilder,
};
use serde::{Deserialize, Serialize};

use crate::support::{HOUR, builder, deaths, folder, normal, open, send_all, take_ready, waiting};

/// Each takes three bytes when it is encoded.
const ALL: [u32; 6] = [1000, 1001, 1002, 1003, 1004, 1005];

/// Runs `test` with no payload in memory, and with two.
fn on_disk(settings: impl Fn() -> QueueBuilder<u32>, test: impl Fn(&PriorityQueue<u32>)) {
    for limit in [1, 6] {
        let folder = folder();
        let queue = settings().memory_limit(limit).open(&folder).unwrap();
        test(&queue);
        let left = (waiting(&queue), deaths(&queue));
        assert_eq!(queue.storage_error(), None);
        drop(queue);

        let queue = builder().memory_limit(limit).open(&folder).unwrap();
        assert_eq!((waiting(&queue), deaths(&queue)), left);
    }
}

fn reject_all(queue: &PriorityQueue<u32>) {
    for delivery in queue.consumer().recv_batch(usize::MAX).unwrap() {
        delivery.reject("no").unwrap();
    }
}

#[test]
fn no_more_payloads_stay_in_memory_than_the_limit_allows() {
    /// Tells whether it has been through the disk.
    #[derive(Clone, Serialize, Deserialize)]
    struct Marked {
        text: String,
        #[serde(skip)]
        is_original: bool,
    }
    let marked = Marked {
        text: "x".repeat(1000),
        is_original: true,
    };
    let folder = folder();
    let queue = builder().memory_limit(3500).open(&folder).unwrap();
    let originals = |all: Vec<Marked>| all.iter().filter(|it| it.is_original).count();

    // However they leave, their room is free again.
    for _ in 0..2 {
        send_all(&queue, vec![marked.clone(); 10]);
        assert_eq!(originals(take_ready(&queue)), 3);
        send_all(&queue, vec![marked.clone(); 10]);
        assert_eq!(originals(queue.drain()), 3);

        for _ in 0..10 {
            send_all(&queue, [marked.clone()]);
            queue.consumer().recv().unwrap().reject("no").unwrap();
        }
        let letters = queue.take_dead_letters().into_iter();
        assert_eq!(originals(letters.map(|it| it.payload).collect()), 3);
    }
}

#[test]
fn every_kind_of_consumer_receives_them_in_order() {
    let plain = ConsumerConfig::new;
    let configs = [
        plain(),
        plain().ack_mode(AckMode::Auto),
        plain().ack_mode(AckMode::Cumulative),
        plain().dispatch(Dispatch::Eager),
    ];
    on_disk(builder, |queue| {
        for config in configs.clone() {
            send_all(queue, ALL);
            let mut consumer = queue.consumer_with(config).unwrap();
            assert_eq!(consumer.recv().unwrap().ack(), Ok(ALL[0]));
            assert_eq!(consumer.recv_batch(9).unwrap().ack().unwrap(), ALL[1..]);
        }
    });
}

#[test]
fn they_come_back_after_a_nack_a_release_and_a_recover() {
    on_disk(builder, |queue| {
        send_all(queue, ALL);
        queue.consumer().recv_batch(9).unwrap().nack().unwrap();
        queue.consumer().recv_batch(9).unwrap().release().unwrap();
        let cumulative = ConsumerConfig::new().ack_mode(AckMode::Cumulative);
        let mut consumer = queue.consumer_with(cumulative).unwrap();
        drop(consumer.recv_batch(9).unwrap());
        assert_eq!(consumer.recover(), Ok(6));
        assert_eq!(waiting(queue), ALL);
    });
}

#[test]
fn they_can_be_browsed_cancelled_and_drained() {
    on_disk(builder, |queue| {
        let ids = send_all(queue, ALL);
        queue.browse(|view| {
            for _ in 0..2 {
                assert!(view.waiting().map(|it| *it.payload).eq(ALL));
            }
        });
        assert_eq!(queue.cancel(ids[5]), Some(ALL[5]));
        queue.send(2000, normal().tenant("acme")).unwrap();
        assert_eq!(queue.tenant("acme").drain(), [2000]);
        assert_eq!(queue.drain(), ALL[..5]);
    });
}

#[test]
fn dead_letters_can_be_browsed_redriven_discarded_and_taken() {
    on_disk(builder, |queue| {
        let ids = send_all(queue, ALL);
        reject_all(queue);
        assert_eq!(deaths(queue), ALL.map(|it| (it, DeadReason::Rejected)));
        assert_eq!(queue.redrive(|letter| letter.payload % 2 == 1), 3);
        assert!(queue.discard_dead_letter(ids[2]));
        let taken = queue.take_dead_letters();
        assert!(taken.iter().map(|it| it.payload).eq([1000, 1004]));
        assert_eq!(waiting(queue), [1001, 1003, 1005]);
        reject_all(queue);
    });
}

#[test]
fn they_reach_the_callback_when_they_expire_or_are_evicted() {
    let (clock, (sender, offers)) = (ManualClock::new(), mpsc::channel());
    let settings = || {
        let sender = sender.clone();
        let evicting = builder().capacity(6).overflow(Overflow::EvictOldest);
        (evicting.clock(clock.clone())).on_dead_letter(move |it| sender.send(it.payload).unwrap())
    };
    on_disk(settings, |queue| {
        queue
            .send_batch(ALL.map(|it| (it, normal().ttl(HOUR))))
            .unwrap();
        send_all(queue, [1, 2, 3]);
        clock.advance(HOUR);
        assert_eq!(Vec::from_iter(offers.try_iter()), ALL);
    });
}

#[test]
fn they_come_back_after_an_ack_timeout() {
    let clock = ManualClock::new();
    let settings = || builder().clock(clock.clone()).ack_timeout(HOUR);
    on_disk(settings, |queue| {
        send_all(queue, ALL);
        let mut late = Vec::from_iter(queue.consumer().recv_batch(9).unwrap());
        clock.advance(HOUR);
        assert_eq!(late.remove(5).ack(), Ok(ALL[5]));
        assert_eq!(take_ready(queue), ALL[..5]);
    });
}

#[test]
fn the_newest_with_a_key_wins_wherever_the_payloads_are() {
    on_disk(builder, |queue| {
        let send = |payload, key| queue.send(payload, normal().coalesce_key(key)).unwrap();
        // A small payload fits where a large one does not.
        for payload in [1000, 1, 100_000, 2, 1001] {
            for key in ["a", "b", "c"] {
                send(payload, key);
            }
            assert_eq!(waiting(queue), [payload; 3]);
        }
        assert_eq!(queue.cancel(send(1002, "c")), Some(1002));
        send(1003, "a");
        assert_eq!(queue.consumer().recv().unwrap().ack(), Ok(1003));
        send(1004, "b");
        assert_eq!(waiting(queue), [1004]);
    });
}

#[test]
fn a_backlog_opens_under_a_lower_limit() {
    let folder = folder();
    send_all(&open(&folder), 0..1000);
    let queue = builder::<u32>().memory_limit(100).open(&folder).unwrap();
    assert_eq!(take_ready(&queue), Vec::from_iter(0..1000));
}
