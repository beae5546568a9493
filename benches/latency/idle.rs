//! What a message costs beside consumers that have nothing to do. It should not depend on how many.

use std::time::{Duration, Instant};

use futures::{StreamExt, executor::LocalPool, task::LocalSpawnExt};
use overtake::{Consumer, Priority, PriorityQueue};

use crate::{
    Options,
    support::{
        rounds,
        table::{Table, figure},
    },
};

const COUNTS: [usize; 2] = [10, 10_000];
const LIVE: &str = "a live delivery";

/// A run is bounded by time, since a queue that fails here takes milliseconds for each message.
const RUN: Duration = Duration::from_millis(50);

/// Gives the ns a message beside this many consumers.
type Measure = fn(usize) -> f64;

const CASES: [(&str, Measure); 4] = [
    ("consumers, while one waits in wait_idle", beside_wait_idle),
    ("tasks in recv_async", |count| beside_tasks(count, receive)),
    ("Streams", |count| beside_tasks(count, stream)),
    ("lingering batches", |count| beside_tasks(count, linger)),
];

pub fn table(options: &Options) -> Table {
    let columns = COUNTS.iter().map(|count| format!("{count} idle"));
    let mut table = Table::new("", columns.chain(["multiple".to_owned()]));
    for (name, measure) in CASES {
        if options.selects("idle", name) {
            let ns = rounds::medians(options.common.rounds, &COUNTS, |&count| measure(count));
            table.row(name, [ns[0], ns[1], ns[1] / ns[0]].map(figure));
        }
    }
    table
}

fn beside_wait_idle(count: usize) -> f64 {
    let queue = PriorityQueue::new();
    let mut consumers = Vec::from_iter((0..count).map(|_| queue.consumer()));
    // One delivery is held throughout, so that the wait does not end.
    queue.send(0, Priority::NORMAL).expect("room");
    let held = consumers[count - 1].try_recv().expect("a message is ready");

    let mut pool = LocalPool::new();
    let watched = queue.clone();
    let waiting = async move { watched.wait_idle_async().await };
    pool.spawner().spawn_local(waiting).expect("a live pool");
    pool.run_until_stalled();

    let (ns, _) = time_sends(&queue, || {
        // In pairs, so that one ack leaves a message waiting and the next leaves none.
        if queue.len() == 2 {
            while let Ok(delivery) = consumers[0].try_recv() {
                delivery.ack().expect(LIVE);
            }
        }
        pool.run_until_stalled();
    });
    drop(queue.drain());
    held.ack().expect(LIVE);
    pool.run();
    ns
}

/// After each send, every task that it woke runs until it waits again.
fn beside_tasks<Task>(count: usize, task: fn(Consumer<u64>) -> Task) -> f64
where
    Task: Future<Output = ()> + 'static,
{
    let queue = PriorityQueue::new();
    let mut pool = LocalPool::new();
    for _ in 0..count {
        let spawned = pool.spawner().spawn_local(task(queue.consumer()));
        spawned.expect("a live pool");
    }
    pool.run_until_stalled();

    let (ns, sent) = time_sends(&queue, || pool.run_until_stalled());
    queue.close();
    pool.run();
    assert_eq!(queue.stats().acked, sent);
    ns
}

/// The ns a message, and how many were sent.
fn time_sends(queue: &PriorityQueue<u64>, mut after_each: impl FnMut()) -> (f64, u64) {
    let (start, mut sent) = (Instant::now(), 0);
    while start.elapsed() < RUN {
        // The clock is read ever less often, so that its cost does not show.
        for _ in 0..=sent / 8 {
            queue.send(sent, Priority::NORMAL).expect("room");
            after_each();
            sent += 1;
        }
    }
    (start.elapsed().as_secs_f64() * 1e9 / sent as f64, sent)
}

async fn receive(mut consumer: Consumer<u64>) {
    while let Ok(delivery) = consumer.recv_async().await {
        delivery.ack().expect(LIVE);
    }
}

async fn stream(mut consumer: Consumer<u64>) {
    while let Some(delivery) = consumer.next().await {
        delivery.ack().expect(LIVE);
    }
}

async fn linger(mut consumer: Consumer<u64>) {
    let minute = Duration::from_secs(60);
    while let Ok(batch) = consumer.recv_batch_within_async(16, minute).await {
        batch.ack().expect("a live batch");
    }
}
