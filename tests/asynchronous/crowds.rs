//! A message wakes no more of 10,000 idle receivers than it does of ten.

use std::sync::Arc;
use std::sync::mpsc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use overtake::{Consumer, Priority};

use crate::support::*;

const CROWD: usize = 10_000;

/// Tells the test which task to poll.
struct Bell(usize, mpsc::Sender<usize>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        _ = self.1.send(self.0);
    }
}

type Worker = fn(Consumer<&'static str>) -> LocalBoxFuture<'static, ()>;

/// The median of the polls that it takes a crowd of idle workers to deal with one message. A
/// mean would count the extra streams that are rightly woken whenever this thread loses its core.
fn polls_for_a_message(crowd: usize, worker: Worker) -> usize {
    let (queue, (ring, rung)) = (Queue::new(), mpsc::channel());
    let mut workers: Vec<_> = (0..crowd).map(|_| worker(queue.consumer())).collect();
    let mut poll = |index: usize| {
        let waker = Waker::from(Arc::new(Bell(index, ring.clone())));
        let poll = workers[index].poll_unpin(&mut Context::from_waker(&waker));
        assert_eq!(poll, Poll::Pending);
    };
    (0..crowd).for_each(&mut poll);
    rung.try_iter().for_each(&mut poll);
    assert_eq!(queue.stats().waiting_receivers, crowd);

    let mut polls = [(); 21].map(|()| {
        queue.send("a", Priority::NORMAL).unwrap();
        let mut polls = 0;
        while !queue.is_empty() {
            poll(rung.recv_timeout(Duration::from_secs(30)).unwrap());
            polls += 1 + rung.try_iter().map(&mut poll).count();
        }
        polls
    });
    assert_eq!(queue.stats().acked, 21);
    polls.sort_unstable();
    polls[polls.len() / 2]
}

#[track_caller]
fn assert_a_crowd_costs_no_more(worker: Worker) {
    let [few, many] = [10, CROWD].map(|crowd| polls_for_a_message(crowd, worker));
    // A worker may or may not yield once, as time has it.
    assert!(many <= few + 1, "{many} polls, against {few} among ten");
}

#[test]
fn so_it_is_with_worker_loops() {
    assert_a_crowd_costs_no_more(|mut consumer| {
        Box::pin(async move { consumer.run_async(async |_| Ok(())).await.unwrap() })
    });
}

#[test]
fn so_it_is_with_lingering_batches() {
    assert_a_crowd_costs_no_more(|mut consumer| {
        Box::pin(async move {
            while let Ok(batch) = consumer.recv_batch_within_async(100, MOMENT).await {
                batch.ack().unwrap();
            }
        })
    });
}

#[cfg(feature = "futures")]
#[test]
fn so_it_is_with_streams() {
    assert_a_crowd_costs_no_more(|consumer| {
        let ack =
            |delivery: overtake::Delivery<&'static str>| std::future::ready(_ = delivery.ack());
        Box::pin(futures::StreamExt::for_each(consumer, ack))
    });
}

#[test]
fn each_full_batch_wakes_one_lingerer() {
    let queue = Queue::new();
    let mut consumers: Vec<_> = (0..CROWD).map(|_| queue.consumer()).collect();
    let lingering = consumers
        .iter_mut()
        .map(|it| it.recv_batch_within_async(3, HOUR));
    let lingering: Vec<_> = lingering.map(Task::waiting).collect();

    queue.send_batch([("a", Priority::NORMAL); 7]).unwrap();

    assert_eq!(lingering.iter().filter(|it| it.is_woken()).count(), 2);
}

#[cfg(feature = "futures")]
#[test]
fn a_live_stream_among_thousands_of_abandoned_ones_gets_its_message() {
    use futures::StreamExt;

    for place in [0, CROWD / 2, CROWD - 1] {
        let queue = Queue::new();
        let mut streams: Vec<_> = (0..CROWD).map(|_| queue.consumer()).collect();
        let mut waits: Vec<_> = streams
            .iter_mut()
            .map(|it| Task::waiting(it.next()))
            .collect();
        let live = waits.swap_remove(place);
        drop(waits);

        queue.send("a", Priority::NORMAL).unwrap();

        until(|| live.is_woken());
        assert_eq!(live.finish().unwrap().ack(), Ok("a"));
    }
}
