//! Sends and receives that are overtaken while they wait for the disk.

use std::pin::Pin;
use std::time::Duration;

use futures::FutureExt;
use futures::executor::block_on;

use super::double::Double;
use crate::{
    AckMode, ConsumerConfig, Overflow, Priority, PriorityQueue, RecvError, SendError, SendOptions,
};

/// Polls once, while the disk is too slow to answer.
fn begin<F: Future>(disk: &Double, future: F) -> Pin<Box<F>> {
    let mut future = Box::pin(future);
    disk.stall();
    let early = future.as_mut().now_or_never();
    disk.resume();
    assert!(early.is_none());
    future
}

fn keyed() -> SendOptions {
    SendOptions::new(Priority::LOW).dedup_key("key")
}

#[test]
fn a_send_that_is_then_dropped_makes_no_other_a_duplicate() {
    let disk = Double::default();
    let queue = disk.open();
    let first = begin(&disk, queue.send_async(1, keyed()));
    queue.send(2, keyed()).unwrap();
    drop(first);
    drop(queue);
    assert_eq!(disk.open().drain(), [2]);
}

#[test]
fn of_two_sends_with_one_key_the_second_to_finish_is_the_duplicate() {
    let disk = Double::default();
    let queue = disk.open();
    let slow = begin(&disk, queue.send_async(1, keyed()));
    let first = queue.send(2, keyed()).unwrap();
    assert_eq!(
        block_on(slow),
        Err(SendError::Duplicate { payload: 1, first })
    );
    assert_eq!(queue.len(), 1);
    drop(queue);
    assert_eq!(disk.open().drain(), [2]);
}

#[test]
fn concurrent_sends_do_not_overfill_an_evicting_queue() {
    let disk = Double::default();
    let builder = PriorityQueue::builder().capacity(1).dead_letter_limit(9);
    let queue = disk.open_with(builder.overflow(Overflow::EvictLowest));
    let low = begin(&disk, queue.send_async(1, Priority::LOW));
    let top = begin(&disk, queue.send_async(3, Priority::HIGHEST));
    queue.send(2, Priority::HIGH).unwrap();
    assert_eq!(block_on(low), Err(SendError::Full(1)));
    block_on(top).unwrap();
    assert_eq!(queue.take_dead_letters()[0].payload, 2);
    drop(queue);
    assert_eq!(disk.open().drain(), [3]);
}

#[test]
fn a_send_keeps_its_places_until_it_ends() {
    let disk = Double::default();
    let queue = disk.open_with(PriorityQueue::builder().capacity(2));
    let batch = begin(&disk, queue.send_batch_async([(1, Priority::LOW); 2]));
    assert_eq!(queue.try_send(2, Priority::LOW), Err(SendError::Full(2)));
    drop(batch);
    queue.send_batch([(3, Priority::LOW); 2]).unwrap();
    drop(queue);
    assert_eq!(disk.open().drain(), [3, 3]);
}

#[test]
fn a_shutdown_undoes_a_send() {
    let disk = Double::default();
    let queue = disk.open();
    let dropped = begin(&disk, queue.send_async(1, Priority::LOW));
    let awaited = begin(&disk, queue.send_async(2, Priority::LOW));
    _ = queue.shutdown(Duration::MAX);
    drop(dropped);
    assert_eq!(block_on(awaited), Err(SendError::Closed(2)));
    assert_eq!(disk.after_power_cut().open().len(), 0);
}

#[test]
fn a_shutdown_undoes_a_receive_in_any_mode() {
    for mode in [AckMode::Individual, AckMode::Cumulative, AckMode::Auto] {
        let disk = Double::default();
        let queue = disk.open();
        queue.send_batch([(1, Priority::LOW); 2]).unwrap();
        let config = ConsumerConfig::new().ack_mode(mode);
        let mut consumer = queue.consumer_with(config).unwrap();
        let receive = begin(&disk, consumer.recv_batch_async(2));
        assert_eq!(queue.shutdown(Duration::MAX).in_flight, 0);
        assert_eq!(block_on(receive).unwrap_err(), RecvError::Closed);

        let batch = disk.open().consumer().recv_batch(2).unwrap();
        let counts = Vec::from_iter(batch.into_iter().map(|it| it.redelivery_count()));
        assert_eq!(counts, [0, 0]);
    }
}

#[test]
fn a_dropped_receive_spends_no_turn_of_the_rate_limit() {
    let disk = Double::default();
    let queue = disk.open_with(PriorityQueue::builder().rate_limit(3, Duration::from_secs(3600)));
    queue.send_batch([(1, Priority::LOW); 5]).unwrap();
    let mut consumer = queue.consumer();
    consumer.recv().unwrap().ack().unwrap();
    drop(begin(&disk, consumer.recv_batch_async(2)));
    let received = std::iter::from_fn(|| consumer.try_recv().ok()?.ack().ok());
    assert_eq!(received.count(), 2);
}

#[cfg(feature = "futures")]
#[test]
fn what_a_stream_left_is_kept_for_the_stream_and_put_back_for_any_other_receive() {
    use futures::StreamExt;

    let disk = Double::default();
    let queue = disk.open();
    let mut consumer = queue.consumer();
    let expected = [(1, "stream"), (2, "thread"), (2, "future")];
    for (next, caller) in expected {
        queue.send(1, Priority::LOW).unwrap();
        drop(begin(&disk, consumer.next()));
        queue.send(2, Priority::HIGH).unwrap();
        let delivery = match caller {
            "stream" => block_on(consumer.next()),
            "thread" => consumer.try_recv().ok(),
            _ => block_on(consumer.recv_async()).ok(),
        };
        assert_eq!(delivery.unwrap().ack(), Ok(next), "{caller}");
        assert_eq!(queue.drain(), [3 - next]);
    }
}

#[test]
fn consumers_of_a_closed_queue_wait_for_a_send_that_came_before_the_close() {
    let disk = Double::default();
    let queue = disk.open();
    let mut consumer = queue.consumer();
    let send = begin(&disk, queue.send_async(1, Priority::LOW));
    queue.close();
    assert_eq!(consumer.try_recv().unwrap_err(), RecvError::Empty);
    block_on(send).unwrap();
    assert_eq!(consumer.try_recv().unwrap().ack(), Ok(1));
    assert_eq!(consumer.try_recv().unwrap_err(), RecvError::Closed);
}
