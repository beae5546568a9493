//! A receive behaves as in memory, so urgent messages come first under tasks and streams too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures::FutureExt;
use overtake::{AckMode, ConsumerConfig, Priority};

use crate::stall::Stall;
use crate::support::{builder, folder, open, send_all};

#[test]
fn a_ready_message_is_received_in_one_poll_without_the_thread_of_the_queue() {
    for memory_limit in [1, 1 << 20] {
        for mode in [AckMode::Individual, AckMode::Cumulative, AckMode::Auto] {
            let folder = folder();
            let queue = builder().memory_limit(memory_limit).open(&folder).unwrap();
            send_all(&queue, 1000..1005);
            let config = ConsumerConfig::new().ack_mode(mode);
            let mut consumer = queue.consumer_with(config).unwrap();
            let _stall = Stall::of(&queue);

            // A thread that has not been busy owes its executor no yield.
            std::thread::scope(|scope| {
                let one = scope.spawn(|| consumer.recv_async().now_or_never().unwrap());
                assert_eq!(one.join().unwrap().unwrap().ack(), Ok(1000));
            });
            std::thread::scope(|scope| {
                let many = scope.spawn(|| consumer.recv_batch_async(2).now_or_never().unwrap());
                assert_eq!(many.join().unwrap().unwrap().ack().unwrap(), [1001, 1002]);
            });
        }
    }
}

#[tokio::test]
async fn a_receive_wins_a_select_against_a_branch_that_is_always_ready() {
    let folder = folder();
    let queue = builder().memory_limit(500).open(&folder).unwrap();
    send_all(&queue, 0..1000);
    let (mut consumer, mut received) = (queue.consumer(), Vec::new());
    // As in memory, a receive now and then yields to the executor.
    for _ in 0..2000 {
        tokio::select! {
            biased;
            delivery = consumer.recv_async() => received.push(delivery.unwrap().ack().unwrap()),
            () = std::future::ready(()) => {}
        }
    }
    assert_eq!(received, Vec::from_iter(0..1000));
    assert_eq!(queue.stats().retried, 0);
}

#[tokio::test]
async fn no_low_message_passes_an_urgent_one_whose_send_has_returned() {
    const URGENT: u32 = u32::MAX;

    let folder = folder();
    let queue = open(&folder);
    send_all(&queue, 0..20_000);
    let is_waiting = Arc::new(AtomicBool::new(false));
    let (passed, handled) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let mut workers = tokio::task::JoinSet::new();
    for _ in 0..200 {
        let mut consumer = queue.consumer();
        let (is_waiting, passed, handled) = (is_waiting.clone(), passed.clone(), handled.clone());
        workers.spawn(async move {
            let handler = async move |message: &overtake::Delivery<u32>| {
                if **message == URGENT {
                    is_waiting.store(false, SeqCst);
                    handled.fetch_add(1, SeqCst);
                }
                passed.fetch_add(is_waiting.load(SeqCst).into(), SeqCst);
                tokio::time::sleep(Duration::from_millis(1)).await;
                Ok(())
            };
            consumer.run_async(handler).await.unwrap();
        });
    }
    // All tasks share this thread, so none runs between a send's return and the next line.
    for sent in 1..=5 {
        queue.send_async(URGENT, Priority::HIGHEST).await.unwrap();
        is_waiting.store(true, SeqCst);
        while handled.load(SeqCst) < sent {
            tokio::task::yield_now().await;
        }
    }
    assert_eq!(queue.shutdown_async(Duration::MAX).await.in_flight, 0);
    workers.join_all().await;
    assert_eq!(passed.load(SeqCst), 0);
}

#[cfg(feature = "futures")]
#[test]
fn a_stream_that_loses_a_select_keeps_no_message_from_an_idle_consumer() {
    use futures::StreamExt;

    let folder = folder();
    let queue = open::<u32>(&folder);
    let (mut stream, mut idle) = (queue.consumer(), queue.consumer());
    assert!(stream.next().now_or_never().is_none());
    let worker = std::thread::spawn(move || idle.recv().unwrap().ack());
    while queue.stats().waiting_receivers < 2 {
        std::thread::yield_now();
    }
    queue.send(1, Priority::LOW).unwrap();
    assert_eq!(worker.join().unwrap(), Ok(1));
}

#[cfg(feature = "futures")]
#[test]
fn a_stream_chooses_its_message_when_it_is_polled() {
    use futures::StreamExt;
    use futures::executor::block_on;

    let folder = folder();
    let queue = open::<u32>(&folder);
    let mut stream = queue.consumer();
    assert!(stream.next().now_or_never().is_none());
    queue.send(1, Priority::LOW).unwrap();
    queue.send(2, Priority::HIGH).unwrap();
    assert_eq!(queue.stats().in_flight, 0);
    assert_eq!(block_on(stream.next()).unwrap().ack(), Ok(2));
}
