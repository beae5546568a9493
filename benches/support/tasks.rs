//! Times a job on tokio's multi-threaded runtime.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use futures::future::try_join_all;
use tokio::runtime::Runtime;

use super::{
    ends::{AsyncReceiver, AsyncSender, Ends},
    job::{Job, Shape},
    payload::Payload,
    traffic::{Checksum, Traffic},
};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("tokio starts"));

/// The time from the first send to the last receive. Making and freeing the queue are left out.
pub fn time<T: Payload>(
    (sender, mut receivers): Ends<impl AsyncSender<T>, impl AsyncReceiver<T>>,
    Job { traffic, shape, .. }: &Job,
) -> Duration {
    let (time, received) = match *shape {
        Shape::Backlog(depth) => {
            RUNTIME.block_on(in_turns(sender, &mut receivers[0], traffic, depth))
        }
        Shape::Parallel(producers, _) => {
            RUNTIME.block_on(in_parallel(sender, receivers, traffic, producers))
        }
    };
    traffic.verify(received);
    time
}

async fn in_turns<T: Payload>(
    sender: impl AsyncSender<T>,
    receiver: &mut impl AsyncReceiver<T>,
    traffic: &Traffic,
    depth: usize,
) -> (Duration, Checksum) {
    let mut received = Checksum::default();
    let start = Instant::now();
    for serials in traffic.backlogs(depth) {
        let backlog = serials.len();
        sender.send_all_async(traffic.messages(serials)).await;
        receiver.consume_async(backlog, &mut received).await;
    }
    (start.elapsed(), received)
}

async fn in_parallel<T: Payload>(
    sender: impl AsyncSender<T>,
    receivers: Vec<impl AsyncReceiver<T>>,
    traffic: &Traffic,
    producers: usize,
) -> (Duration, Checksum) {
    let consumers = Vec::from_iter(receivers.into_iter().map(|mut receiver| {
        tokio::spawn(async move {
            let mut received = Checksum::default();
            receiver.consume_async(usize::MAX, &mut received).await;
            // Handed back so that the queue is freed after the clock has stopped.
            (receiver, received)
        })
    }));
    let shares = traffic.shares(producers).zip(vec![sender; producers]);

    let start = Instant::now();
    let producers = shares.map(|(serials, sender)| {
        let traffic = traffic.clone();
        tokio::spawn(async move { sender.send_all_async(traffic.messages(serials)).await })
    });
    try_join_all(producers).await.expect("no producer panics");
    let consumers = try_join_all(consumers).await.expect("no consumer panics");
    let time = start.elapsed();
    (time, consumers.iter().map(|(_, received)| *received).sum())
}
