//! What a queue costs its process: bytes, allocations and threads.

#[path = "memory/bursts.rs"]
mod bursts;
#[cfg(feature = "durable")]
#[path = "memory/durable.rs"]
mod durable;
#[path = "memory/stack.rs"]
mod stack;
#[cfg(target_os = "linux")]
#[path = "memory/threads.rs"]
mod threads;

use std::alloc::System;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use overtake::{
    AckMode, Backoff, Consumer, ConsumerConfig, Dispatch, ManualClock, Priority, PriorityQueue,
    QueueBuilder, SendOptions,
};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const MILLION: u64 = 1_000_000;
const MIB: u64 = 1 << 20;
const HOUR: Duration = Duration::from_secs(3600);
const NORMAL: Priority = Priority::NORMAL;

/// Runs the calling test again in a process of its own, where it alone moves the counters.
fn alone(measure: impl FnOnce()) {
    const IS_ALONE: &str = "OVERTAKE_TEST_IS_ALONE";
    if env::var_os(IS_ALONE).is_some() {
        return measure();
    }
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(IS_ALONE, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    let errors = String::from_utf8_lossy(&child.stderr);
    assert!(report.contains("ok. 1 passed"), "{report}{errors}");
}

/// The bytes that were allocated in the region and not freed, spare capacity included.
fn held(region: &Region<System>) -> u64 {
    let change = region.change();
    change
        .bytes_allocated
        .saturating_sub(change.bytes_deallocated) as u64
}

fn ack<T: Send + 'static>(consumer: &mut Consumer<T>, count: u64) {
    for _ in 0..count {
        consumer.try_recv().unwrap().ack().unwrap();
    }
}

fn assert_a_million_are_small(lane_of: fn(u64) -> u64) {
    alone(|| {
        let region = Region::new(ALLOCATOR);
        let queue = PriorityQueue::new();
        let mut consumer = queue.consumer();
        for n in 0..MILLION {
            queue.send(n, Priority::ALL[lane_of(n) as usize]).unwrap();
        }
        let full = held(&region);
        ack(&mut consumer, MILLION);
        let after = held(&region);
        assert!(
            (8 * MILLION..=21 * MILLION).contains(&full),
            "{full} bytes when full"
        );
        assert!(after < MIB, "{after} bytes afterwards");
    });
}

#[test]
fn a_million_in_one_lane_take_at_most_21_bytes_each_and_give_them_back() {
    assert_a_million_are_small(|_| 4);
}

#[test]
fn so_do_a_million_spread_over_ten_lanes() {
    assert_a_million_are_small(|n| n % 10);
}

#[test]
fn so_do_a_million_of_which_few_are_urgent() {
    assert_a_million_are_small(|n| if n % 20 == 0 { 9 } else { 1 });
}

#[test]
fn so_do_a_million_in_lanes_just_past_a_power_of_two() {
    assert_a_million_are_small(|n| n / ((1 << 17) + 1));
}

/// Counts the allocations of 20 rounds of 1,000 messages, after one to warm up. It takes the best
/// of three, which leaves out what is allocated only once, by the queue or by the test runner.
fn allocations_of(round: impl Fn(&PriorityQueue<u64>, &mut Consumer<u64>)) -> usize {
    let queue = PriorityQueue::new();
    let mut consumer = queue.consumer();
    round(&queue, &mut consumer);
    let counts = [(); 3].map(|()| {
        let region = Region::new(ALLOCATOR);
        (0..20).for_each(|_| round(&queue, &mut consumer));
        region.change().allocations + region.change().reallocations
    });
    assert_eq!(queue.stats().acked, 61_000);
    counts.into_iter().fold(usize::MAX, usize::min)
}

fn send_plain(queue: &PriorityQueue<u64>, count: u64) {
    for n in 0..count {
        queue.send(n, Priority::ALL[n as usize % 10]).unwrap();
    }
}

#[test]
fn plain_messages_allocate_nothing_once_the_lanes_are_warm() {
    alone(|| {
        for backlog in [1, 1000] {
            let allocations = allocations_of(|queue, consumer| {
                for _ in 0..1000 / backlog {
                    send_plain(queue, backlog);
                    ack(consumer, backlog);
                }
            });
            assert_eq!(allocations, 0, "at a backlog of {backlog}");
        }
    });
}

#[test]
fn a_batch_allocates_for_itself_and_not_for_its_messages() {
    alone(|| {
        let allocations = allocations_of(|queue, consumer| {
            queue.send_batch((0..1000).map(|n| (n, NORMAL))).unwrap();
            consumer.recv_batch(1000).unwrap().ack().unwrap();
        });
        assert!(allocations <= 20 * 8, "{allocations} for 20 batches");
    });
}

#[test]
fn the_worker_loop_allocates_nothing_for_a_message() {
    alone(|| {
        let queue = PriorityQueue::new();
        let mut consumer = queue.consumer();
        send_plain(&queue, 20_000);
        queue.close();
        let region = Region::new(ALLOCATOR);
        consumer.run(|_| Ok(())).unwrap();
        let allocations = region.change().allocations;
        assert!(allocations < 20, "{allocations} for 20,000 messages");
    });
}

/// Enough that 18 bytes left behind by each would pass the half MiB allowed for spare capacity.
const MANY: u64 = 30_000;

/// Runs `scene` on a clock that stands still, and checks that the empty queue holds little.
fn assert_nothing_stays(
    builder: QueueBuilder<u64>,
    scene: impl FnOnce(&PriorityQueue<u64>, &mut Consumer<u64>),
) {
    alone(|| {
        let queue = builder.clock(ManualClock::new()).build().unwrap();
        let mut consumer = queue.consumer();
        let region = Region::new(ALLOCATOR);
        scene(&queue, &mut consumer);
        assert_eq!(queue.len() + queue.stats().in_flight, 0);
        assert!(held(&region) < MIB / 2, "{} bytes stay", held(&region));
    });
}

fn with_ttl_and_keys(n: u64) -> (u64, SendOptions) {
    let options = SendOptions::new(NORMAL).ttl(HOUR);
    (
        n,
        options
            .group(format!("group {n}"))
            .dedup_key(format!("key {n}")),
    )
}

#[test]
fn an_ack_frees_timers_and_keys_at_once() {
    assert_nothing_stays(
        PriorityQueue::builder().ack_timeout(HOUR),
        |queue, consumer| {
            queue.send_batch((0..MANY).map(with_ttl_and_keys)).unwrap();
            ack(consumer, MANY);
        },
    );
}

#[test]
fn a_cancel_frees_timers_and_keys_at_once() {
    assert_nothing_stays(PriorityQueue::builder(), |queue, _| {
        let delayed = (0..MANY)
            .map(with_ttl_and_keys)
            .map(|(n, options)| (n, options.delay(HOUR)));
        for id in queue.send_batch(delayed).unwrap() {
            queue.cancel(id).unwrap();
        }
    });
}

#[test]
fn a_drain_frees_a_long_group_and_its_backoff() {
    assert_nothing_stays(PriorityQueue::builder(), |queue, consumer| {
        queue
            .send_batch((0..MANY).map(|n| (n, SendOptions::new(NORMAL).group("g"))))
            .unwrap();
        consumer.try_recv().unwrap().nack().unwrap();
        queue.drain();
    });
}

#[test]
fn dead_letters_that_were_taken_leave_nothing() {
    assert_nothing_stays(
        PriorityQueue::builder().max_redeliveries(0),
        |queue, consumer| {
            queue.send_batch((0..MANY).map(with_ttl_and_keys)).unwrap();
            while consumer.try_recv().is_ok() {}
            assert_eq!(queue.take_dead_letters().len() as u64, MANY);
        },
    );
}

#[test]
fn a_backlog_that_was_held_and_returned_leaves_nothing() {
    assert_nothing_stays(
        PriorityQueue::builder().backoff(Backoff::none()),
        |queue, consumer| {
            queue.send_batch((0..MANY).map(|n| (n, NORMAL))).unwrap();
            let greedy = ConsumerConfig::new()
                .prefetch(usize::MAX)
                .dispatch(Dispatch::Eager);
            let mut greedy = queue
                .consumer_with(greedy.ack_mode(AckMode::Cumulative))
                .unwrap();
            drop(greedy.recv_batch(usize::MAX));
            drop(greedy);
            ack(consumer, MANY);
        },
    );
}

#[test]
fn consumers_and_waits_that_come_and_go_leave_nothing() {
    assert_nothing_stays(PriorityQueue::builder(), |queue, _| {
        for _ in 0..MANY {
            let mut consumer = queue.consumer();
            consumer.recv_timeout(Duration::from_nanos(1)).unwrap_err();
            send_plain(queue, 1);
            let delivery = consumer.try_recv().unwrap();
            drop(consumer);
            delivery.ack().unwrap();
        }
    });
}

#[test]
fn a_stuck_message_does_not_pin_what_passes_behind_it() {
    assert_nothing_stays(PriorityQueue::builder(), |queue, _| {
        let first = queue.send(0, NORMAL).unwrap();
        for n in 0..MANY {
            queue.cancel(queue.send(n, NORMAL).unwrap()).unwrap();
        }
        let region = Region::new(ALLOCATOR);
        for n in 0..MANY {
            queue.cancel(queue.send(n, NORMAL).unwrap()).unwrap();
        }
        assert!(held(&region) < MIB / 16, "grew by {} bytes", held(&region));
        queue.cancel(first).unwrap();
    });
}

#[test]
fn an_eager_consumer_keeps_nothing_of_what_it_has_acked() {
    alone(|| {
        let queue = PriorityQueue::new();
        let eager = ConsumerConfig::new().dispatch(Dispatch::Eager);
        let mut consumer = queue.consumer_with(eager).unwrap();
        let region = Region::new(ALLOCATOR);
        for n in 0..MANY {
            queue.send(n, NORMAL).unwrap();
            ack(&mut consumer, 1);
        }
        assert!(held(&region) < MANY, "{} bytes stay", held(&region));
    });
}
