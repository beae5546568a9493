//! Who waits for the disk, and who does not.

use std::pin::pin;
use std::thread;

use futures::FutureExt;
use futures::executor::block_on;
use futures::future::join_all;

use super::double::Double;
use crate::{AckMode, ConsumerConfig, Priority, RecvError};

#[test]
fn a_send_is_synced_when_it_returns() {
    let disk = Double::default();
    let queue = disk.open();
    queue.send(1, Priority::LOW).unwrap();
    assert_eq!(disk.after_power_cut().open().drain(), [1]);
    block_on(queue.send_async(2, Priority::LOW)).unwrap();
    assert_eq!(disk.after_power_cut().open().drain(), [1, 2]);
}

#[test]
fn a_send_that_is_syncing_holds_no_lock_and_cannot_be_received_yet() {
    let disk = Double::default();
    let queue = disk.open();
    disk.stall();
    thread::scope(|scope| {
        scope.spawn(|| queue.send(1, Priority::LOW).unwrap());
        disk.wait_for_a_stuck_write();
        let received = queue.consumer().try_recv().map(drop);
        disk.resume();
        assert_eq!(received, Err(RecvError::Empty));
    });
    assert_eq!(queue.len(), 1);
}

#[test]
fn sends_that_come_during_a_sync_do_not_block_their_thread_and_share_the_next() {
    let disk = Double::default();
    let queue = disk.open();
    disk.stall();
    thread::scope(|scope| {
        scope.spawn(|| queue.send(0, Priority::LOW).unwrap());
        disk.wait_for_a_stuck_write();
        let mut sends = pin!(join_all(
            (1..16).map(|n| queue.send_async(n, Priority::LOW))
        ));
        let early = sends.as_mut().now_or_never();
        disk.resume();
        assert!(early.is_none());
        assert!(block_on(sends).iter().all(Result::is_ok));
    });
    assert_eq!((queue.len(), disk.syncs()), (16, 2));
}

#[test]
fn a_receive_is_on_record_when_it_returns_and_an_ack_follows_unasked_without_a_sync() {
    let disk = Double::default();
    let queue = disk.open();
    queue.send(1, Priority::LOW).unwrap();
    let delivery = queue.consumer().recv().unwrap();
    let again = disk.after_kill().open().consumer().recv().unwrap();
    assert_eq!(again.redelivery_count(), 1);

    delivery.ack().unwrap();
    disk.wait_for_records(0);
    assert_eq!(disk.syncs(), 1);
}

#[test]
fn a_send_dropped_after_its_write_began_is_taken_back() {
    let disk = Double::default();
    let queue = disk.open();
    disk.stall();
    let mut send = Box::pin(queue.send_async(1, Priority::LOW));
    assert!(send.as_mut().now_or_never().is_none());
    disk.wait_for_a_stuck_write();
    drop(send);
    disk.resume();

    queue.send(2, Priority::LOW).unwrap();
    assert_eq!(disk.after_power_cut().open().drain(), [2]);
    assert_eq!(queue.drain(), [2]);
}

#[test]
fn a_receive_dropped_after_its_write_began_counts_nothing_in_any_mode() {
    for mode in [AckMode::Individual, AckMode::Cumulative, AckMode::Auto] {
        let disk = Double::default();
        let queue = disk.open();
        queue.send(1, Priority::LOW).unwrap();
        let mut consumer = queue
            .consumer_with(ConsumerConfig::new().ack_mode(mode))
            .unwrap();
        disk.stall();
        let mut receive = Box::pin(consumer.recv_async());
        assert!(receive.as_mut().now_or_never().is_none());
        disk.wait_for_a_stuck_write();
        drop(receive);
        disk.resume();
        drop((queue, consumer));

        let delivery = disk.open().consumer().try_recv().unwrap();
        assert_eq!((*delivery, delivery.redelivery_count()), (1, 0));
    }
}

#[test]
fn a_clean_end_syncs_even_if_all_was_written() {
    for by_shutdown in [true, false] {
        let disk = Double::default();
        let queue = disk.open();
        queue.send(1, Priority::LOW).unwrap();
        queue.consumer().recv().unwrap().ack().unwrap();
        disk.wait_for_records(0);
        if by_shutdown {
            _ = queue.shutdown(std::time::Duration::ZERO);
        } else {
            drop(queue);
        }
        assert_eq!(disk.after_power_cut().open().len(), 0);
    }
}
