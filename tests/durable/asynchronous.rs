//! Async calls on a durable queue, and what their cancellation leaves behind.

use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use futures::executor::block_on;
use futures::future::join_all;
use overtake::{Priority, SendOptions};

use crate::support::{builder, folder, open, take_ready, waiting};

#[tokio::test]
async fn tasks_on_one_thread_send_receive_and_shut_down() {
    let folder = folder();
    let queue = open(&folder);
    let sends = join_all((0..50).map(|n| queue.send_async(n, Priority::NORMAL))).await;
    assert!(sends.iter().all(Result::is_ok));
    let urgent = [100, 101].map(|n| (n, Priority::HIGH));
    queue.send_batch_async(urgent).await.unwrap();

    let mut consumer = queue.consumer();
    assert_eq!(consumer.recv_async().await.unwrap().ack(), Ok(100));
    assert_eq!(
        consumer.recv_batch_async(3).await.unwrap().ack().unwrap(),
        [101, 0, 1]
    );
    assert_eq!(queue.shutdown_async(Duration::ZERO).await.in_flight, 0);
    assert_eq!(waiting(&open::<u32>(&folder)), Vec::from_iter(2..50));
}

#[test]
fn a_dropped_send_has_sent_nothing_and_holds_no_place_or_key() {
    let folder = folder();
    let queue = builder().capacity(1).open(&folder).unwrap();
    let options = || SendOptions::new(Priority::NORMAL).dedup_key("key");
    let mut dropped = 0;
    for n in 0..50 {
        // A send that is done at its first poll was not cancelled.
        match queue.send_async(n, options()).now_or_never() {
            Some(sent) => assert_eq!(queue.cancel(sent.unwrap()), Some(n)),
            None => dropped += 1,
        }
    }
    assert!(dropped > 0);
    block_on(queue.send_async(99, options())).unwrap();
    assert_eq!(waiting(&queue), [99]);
    drop(queue);
    assert_eq!(waiting(&open::<u32>(&folder)), [99]);
}

#[test]
fn a_dropped_receive_loses_and_counts_nothing() {
    let folder = folder();
    let queue = open(&folder);
    queue.send(1, Priority::NORMAL).unwrap();
    let mut consumer = queue.consumer();
    for _ in 0..50 {
        if let Some(delivery) = consumer.recv_async().now_or_never() {
            delivery.unwrap().release().unwrap();
        }
    }
    drop((queue, consumer));

    let delivery = open::<u32>(&folder).consumer().try_recv().unwrap();
    assert_eq!((*delivery, delivery.redelivery_count()), (1, 0));
}

#[test]
fn a_send_that_nobody_polls_holds_up_no_other() {
    let folder = folder();
    let queue = open(&folder);
    let mut stalled = pin!(queue.send_async(1, Priority::LOW));
    let early = stalled.as_mut().now_or_never();

    queue.send(2, Priority::HIGH).unwrap();
    assert_eq!(queue.consumer().recv().unwrap().ack(), Ok(2));
    early.unwrap_or_else(|| block_on(stalled)).unwrap();
    assert_eq!(take_ready(&queue), [1]);
}

#[tokio::test]
async fn a_dropped_worker_loop_leaves_its_message_stored_and_uncounted() {
    let folder = folder();
    let queue = open::<u32>(&folder);
    queue
        .send_batch([1, 2].map(|n| (n, Priority::LOW)))
        .unwrap();
    let mut consumer = queue.consumer();
    let stuck = tokio::sync::Notify::new();

    let worker = consumer.run_async(async |number| {
        if **number == 2 {
            stuck.notify_one();
            std::future::pending::<()>().await;
        }
        Ok(())
    });
    tokio::select! {
        end = worker => panic!("the loop ended with {end:?}"),
        () = stuck.notified() => {}
    }
    drop((queue, consumer));

    let again = open::<u32>(&folder).consumer().try_recv().unwrap();
    assert_eq!((*again, again.redelivery_count()), (2, 0));
}
