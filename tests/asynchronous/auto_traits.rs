//! What the compiler must accept. These tests fail by not compiling.

use std::cell::Cell;
use std::marker::PhantomPinned;

use overtake::{Priority, PriorityQueue};

use crate::support::HOUR;

/// `Send` and nothing else: not `Sync`, `Unpin`, `Clone` or `Debug`.
#[derive(Default)]
struct OnlySend {
    _not_sync: Cell<u8>,
    _not_unpin: PhantomPinned,
}

fn assert_send(_: impl Future + Send) {}

#[test]
fn futures_are_send_for_a_payload_that_is_not_sync() {
    let queue = PriorityQueue::new();
    let mut consumer = queue.consumer();

    assert_send(queue.send_async(OnlySend::default(), Priority::LOW));
    assert_send(queue.send_batch_async([(OnlySend::default(), Priority::LOW)]));
    assert_send(queue.wait_idle_async());
    assert_send(queue.shutdown_async(HOUR));
    assert_send(consumer.recv_async());
    assert_send(consumer.recv_batch_async(8));
    assert_send(consumer.recv_batch_within_async(8, HOUR));
}

#[test]
fn a_task_may_hold_a_delivery_and_a_batch_across_an_await() {
    let queue = PriorityQueue::<OnlySend>::new();

    assert_send(async move {
        let mut consumer = queue.consumer();
        let delivery = consumer.recv_async().await;
        let batch = consumer.recv_batch_async(8).await;
        queue.wait_idle_async().await;
        drop((delivery, batch));
    });
}

#[cfg(feature = "futures")]
#[test]
fn a_consumer_is_an_unpin_stream_for_a_payload_that_is_not() {
    fn assert_stream<T>(_: impl futures::Stream<Item = overtake::Delivery<T>> + Send + Unpin) {}

    assert_stream(PriorityQueue::<OnlySend>::new().consumer());
}

#[test]
fn a_task_may_run_the_worker_loop_as_its_docs_say() {
    struct Job(Box<dyn Fn() + Send + Sync>);

    let (mut texts, mut log) = (PriorityQueue::<String>::new().consumer(), String::new());
    assert_send(async move {
        let worker = texts.run_async(async move |text| {
            tokio::task::yield_now().await;
            log.push_str(text);
            Ok(())
        });
        worker.await
    });
    let mut jobs = PriorityQueue::<Job>::new().consumer();
    assert_send(async move {
        let worker = jobs.run_async(async move |job| {
            job.0();
            Ok(())
        });
        worker.await
    });
    let mut literals = PriorityQueue::<&str>::new().consumer();
    assert_send(async move {
        futures::FutureExt::boxed(literals.run_async(async move |_| Ok(()))).await
    });
}
