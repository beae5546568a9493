//! Async calls on a durable queue, and what their cancellation leaves behind.

use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use overtake::Priority;

use crate::support::{HOUR, builder, folder, open, waiting};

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
fn a_dropped_receive_loses_and_counts_nothing() {
    let folder = folder();
    let queue = builder().rate_limit(1, HOUR).open(&folder).unwrap();
    let mut consumer = queue.consumer();
    let mut receive = Box::pin(consumer.recv_async());
    assert!(receive.as_mut().now_or_never().is_none());
    queue.send(1, Priority::NORMAL).unwrap();
    drop(receive);
    drop((queue, consumer));

    let queue = builder::<u32>().rate_limit(1, HOUR).open(&folder).unwrap();
    let delivery = queue.consumer().try_recv().unwrap();
    assert_eq!((*delivery, delivery.redelivery_count()), (1, 0));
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
