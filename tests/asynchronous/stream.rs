//! `Consumer` as a `Stream`. Dropping `next()` tells the stream nothing, so the queue
//! cannot know whether anybody will poll it again.

use futures::StreamExt;
use futures::executor::block_on;
use overtake::Priority;

use crate::support::*;

#[test]
fn yields_by_priority_and_ends_when_the_queue_is_closed() {
    let queue = Queue::new();
    queue.send("low", Priority::LOW).unwrap();
    queue.send("urgent", Priority::HIGHEST).unwrap();
    queue.close();

    let payloads = queue.consumer().map(|delivery| delivery.ack().unwrap());

    assert_eq!(at_once(payloads.collect::<Vec<_>>()), ["urgent", "low"]);
}

#[test]
fn is_woken_by_a_send_by_room_and_by_close() {
    let queue = Queue::new();
    let mut stream = consumer_with_prefetch(&queue, 1);

    let next = Task::waiting(stream.next());
    queue.send("a", Priority::LOW).unwrap();
    let first = next.finish().unwrap();

    queue.send("b", Priority::LOW).unwrap();
    let next = Task::waiting(stream.next());
    assert_eq!(first.ack(), Ok("a"));
    assert_eq!(next.finish().unwrap().ack(), Ok("b"));

    let next = Task::waiting(stream.next());
    queue.close();
    assert!(next.finish().is_none());
}

#[test]
fn one_that_nobody_polls_any_more_swallows_no_wake_up() {
    let queue = Queue::new();
    let [mut before, mut consumer, mut after] = [(); 3].map(|()| queue.consumer());
    drop(Task::waiting(before.next()));
    let receive = Task::waiting(consumer.recv_async());
    drop(Task::waiting(after.next()));

    queue.send("a", Priority::LOW).unwrap();

    assert_eq!(*receive.finish().unwrap(), "a");
}

#[test]
fn one_that_nobody_polls_any_more_does_not_starve_another_stream() {
    let queue = Queue::new();
    let [mut abandoned, mut live] = [(); 2].map(|()| queue.consumer());
    drop(Task::waiting(abandoned.next()));

    for payload in ["a", "b"] {
        let next = Task::waiting(live.next());
        queue.send(payload, Priority::LOW).unwrap();
        assert_eq!(next.finish().unwrap().ack(), Ok(payload));
    }
}

#[test]
fn an_abandoned_poll_does_not_disturb_the_consumers_other_receives() {
    let queue = Queue::new();
    let mut consumer = queue.consumer();
    drop(Task::waiting(consumer.next()));

    let receive = Task::waiting(consumer.recv_async());
    assert_eq!(queue.stats().waiting_receivers, 1);
    queue.send("a", Priority::LOW).unwrap();

    assert_eq!(*receive.finish().unwrap(), "a");
    assert_eq!(queue.stats().waiting_receivers, 0);
}

#[test]
fn keeps_only_the_latest_waker_and_none_once_dropped() {
    let queue = Queue::new();
    let mut stream = queue.consumer();
    let mut waker_of_a_poll = || Task::waiting(stream.next()).change_waker();
    let wakers = [waker_of_a_poll(), waker_of_a_poll()];
    let clones = || {
        wakers
            .each_ref()
            .map(|it| std::sync::Arc::strong_count(it) - 1)
    };
    assert_eq!(clones(), [0, 1]);

    drop(stream);

    assert_eq!(clones(), [0, 0]);
    assert_eq!(queue.stats().waiting_receivers, 0);
}

#[test]
fn prefetch_bounds_the_handlers_of_for_each_concurrent() {
    without_hanging(|| {
        let queue = full_queue(&["a"; 20]);
        queue.close();
        let stream = consumer_with_prefetch(&queue, 3);

        block_on(stream.for_each_concurrent(None, async |delivery| {
            tokio::task::yield_now().await;
            assert!(queue.stats().in_flight <= 3);
            delivery.ack().unwrap();
        }));

        assert_eq!(queue.stats().acked, 20);
    });
}
