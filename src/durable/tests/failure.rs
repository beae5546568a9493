//! A write fails, and then the process dies or the power goes.

use std::collections::BTreeSet;
use std::io::ErrorKind::StorageFull;
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use super::double::Double;
use crate::{MessageId, Priority, PriorityQueue, RecvError, SendError, SettleError, StorageError};

const BATCH_LEN: u32 = 3;

/// What the application was told before the failure.
#[derive(Default)]
struct Story {
    confirmed: BTreeSet<u32>,
    acked: BTreeSet<u32>,
    last_id: Option<MessageId>,
}

/// Sends batches and settles in every way, until the storage fails.
fn work(queue: &PriorityQueue<u32>, story: &mut Story) -> Result<(), StorageError> {
    let mut consumer = queue.consumer();
    for round in 0..12 {
        let batch = Vec::from_iter(round * BATCH_LEN..(round + 1) * BATCH_LEN);
        match queue.send_batch(batch.iter().map(|&n| (n, Priority::ALL[n as usize % 10]))) {
            Ok(ids) => story.last_id = ids.last().copied(),
            Err(SendError::Storage { payload, cause }) => {
                assert_eq!(payload, batch);
                return Err(cause);
            }
            Err(other) => panic!("{other}"),
        }
        story.confirmed.extend(batch);

        let delivery = match consumer.try_recv() {
            Err(RecvError::Storage(cause)) => return Err(cause),
            received => received.unwrap(),
        };
        let settled = match round % 4 {
            0 => delivery.nack(),
            1 => delivery.reject("no"),
            2 => delivery.release(),
            _ => {
                story.acked.insert(*delivery);
                delivery.ack().map(drop)
            }
        };
        match settled {
            Err(SettleError::Storage(cause)) => return Err(cause),
            settled => settled.unwrap(),
        }
    }
    Ok(())
}

fn assert_nothing_lost(disk: &Double, story: &Story) {
    let queue = disk.open();
    let mut found = BTreeSet::from_iter(queue.drain());
    found.extend(queue.take_dead_letters().iter().map(|dead| dead.payload));
    found.extend(&story.acked);

    assert!(found.is_superset(&story.confirmed));
    let unconfirmed = found.len() - story.confirmed.len();
    assert!(
        [0, BATCH_LEN as usize].contains(&unconfirmed),
        "half a batch"
    );
    assert!(queue.send(0, Priority::LOW).ok() > story.last_id);
}

#[test]
fn a_failure_at_any_write_loses_nothing_confirmed() {
    // Each of the twelve rounds has at least two writes.
    for write in 1..=24 {
        let (disk, mut story) = (Double::failing_at(write), Story::default());
        let queue = disk.open();
        assert_eq!(work(&queue, &mut story).unwrap_err().kind(), StorageFull);
        drop(queue);

        assert_eq!(disk.writes(), write, "a failed store is left alone");
        assert_nothing_lost(&disk.after_kill(), &story);
        assert_nothing_lost(&disk.after_power_cut(), &story);
    }
}

#[test]
fn a_clean_end_repeats_nothing_even_if_the_power_goes_next() {
    let (disk, mut story) = (Double::default(), Story::default());
    work(&disk.open(), &mut story).unwrap();

    let stats = disk.after_power_cut().open().stats();
    assert_eq!(
        stats.sent as usize,
        story.confirmed.len() - story.acked.len()
    );
    assert_eq!((stats.dead_letters, stats.retried), (3, 0));
}

#[test]
fn a_failure_reaches_all_who_wait_and_all_who_come_later() {
    // The send, the receive, and then the write that fails.
    let disk = Double::failing_at(3);
    let queue = disk.open();
    queue.send(1, Priority::LOW).unwrap();
    let held = queue.consumer().recv().unwrap();

    let (refused, woken) = thread::scope(|scope| {
        let receiver = scope.spawn(|| queue.consumer().recv().map(drop));
        while queue.stats().waiting_receivers == 0 {
            thread::yield_now();
        }
        (queue.send(2, Priority::LOW), receiver.join().unwrap())
    });
    let Err(SendError::Storage { payload: 2, cause }) = refused else {
        panic!("{refused:?}");
    };
    assert_eq!(woken, Err(RecvError::Storage(cause.clone())));
    assert_eq!(held.ack(), Err(SettleError::Storage(cause.clone())));
    assert_eq!(
        queue.send(3, Priority::LOW),
        Err(SendError::Storage { payload: 3, cause })
    );
    assert!(queue.is_empty());
}

#[test]
fn a_panic_on_the_writer_thread_is_a_failure_and_not_a_hang() {
    let queue = Double::panicking().open();
    let sent = block_on(queue.send_async(7, Priority::LOW));
    assert!(matches!(sent, Err(SendError::Storage { payload: 7, .. })));
    assert!(matches!(
        queue.consumer().recv(),
        Err(RecvError::Storage(_))
    ));
}

#[test]
fn a_failure_ends_a_wait_for_idle() {
    let queue = Double::failing_at(2).open();
    queue.send(1, Priority::LOW).unwrap();
    let mut tasks = FuturesUnordered::from_iter([queue.wait_idle_async()]);
    assert_eq!(tasks.next().now_or_never(), None);

    queue.send(2, Priority::LOW).unwrap_err();
    // The set polls a future again only once it was woken.
    block_on(tasks.next());
    assert!(!queue.wait_idle_timeout(Duration::MAX));
}
