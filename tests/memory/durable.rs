//! What a durable queue holds in memory, beside its messages.

use std::thread;

use overtake::{PriorityQueue, SendOptions};
use serde::Serialize;
use serde::de::DeserializeOwned;
use stats_alloc::Region;

use crate::{ALLOCATOR, MANY, MIB, NORMAL, ack, alone, held};

/// Has `send` fill a new queue, acks its `count` messages, and checks that little memory stays.
fn assert_little_stays_after<T>(count: u64, send: impl FnOnce(&PriorityQueue<T>))
where
    T: Serialize + DeserializeOwned + Send + 'static,
{
    alone(|| {
        let folder = tempfile::tempdir().unwrap();
        let queue = PriorityQueue::builder().open(&folder).unwrap();
        let mut consumer = queue.consumer();
        let region = Region::new(ALLOCATOR);
        send(&queue);
        ack(&mut consumer, count);
        queue.flush().unwrap();
        assert!(held(&region) < 2 * MIB, "{} bytes stay", held(&region));
    });
}

#[test]
fn a_durable_queue_keeps_no_coalescing_key_of_what_was_acked() {
    let keyed = |n| SendOptions::new(NORMAL).coalesce_key(format!("{n:>20000}"));
    assert_little_stays_after(200, |queue| {
        queue
            .send_batch((0..200).map(|n: u64| (n, keyed(n))))
            .unwrap();
    });
}

#[test]
fn a_huge_payload_leaves_no_buffer_behind() {
    assert_little_stays_after(1, |queue| {
        queue.send("x".repeat(8 << 20), NORMAL).unwrap();
    });
}

#[test]
fn an_open_does_not_hold_the_backlog_twice() {
    alone(|| {
        let folder = tempfile::tempdir().unwrap();
        let open = || PriorityQueue::builder().open(&folder).unwrap();
        let backlog = (0..MANY).map(|n| ([n; 32], NORMAL));
        open().send_batch(backlog).unwrap();

        let (region, mut peak) = (Region::new(ALLOCATOR), 0);
        let queue = thread::scope(|scope| {
            let opening = scope.spawn(open);
            while !opening.is_finished() {
                peak = held(&region).max(peak);
            }
            opening.join().unwrap()
        });
        assert_eq!(queue.len() as u64, MANY);
        let after = held(&region);
        assert!(peak < after * 4 / 3, "{peak} bytes, then {after}");
    });
}
