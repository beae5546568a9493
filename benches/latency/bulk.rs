//! Work in proportion to a large backlog. Each case checks that the work was done.

use std::{
    thread,
    time::{Duration, Instant},
};

use overtake::{Priority, PriorityQueue, SendOptions, Stats};

use crate::{
    pauses::{PROBE, Pause, watch},
    support::{
        ours::Interface,
        payload::Key,
        traffic::{Checksum, scramble},
    },
};

const MILLION: usize = 1_000_000;
const LIVE: &str = "a live delivery";

pub struct Case {
    pub name: &'static str,
    /// How many messages it takes in a full run.
    pub size: usize,
    pub run: fn(u64) -> Pause,
}

pub fn cases() -> Vec<Case> {
    let case = |name, size, run| Case { name, size, run };
    vec![
        case("TTLs end together", MILLION, |n| {
            fall_due(n, SendOptions::ttl, |stats| stats.dead_letters)
        }),
        case("delays end together", MILLION, |n| {
            fall_due(n, SendOptions::delay, |stats| stats.ready)
        }),
        case("plain backlog grows", 20 * MILLION, |n| grow(n, plain)),
        case("keys grow", MILLION, |n| grow(n, keyed)),
        case("keys grow", 10 * MILLION, |n| grow(n, keyed)),
        case("keys shrink", MILLION, |n| shrink(n, keyed)),
        case("keys shrink", 10 * MILLION, |n| shrink(n, keyed)),
        case("groups grow", MILLION, |n| grow(n, grouped)),
        case("tenants grow", MILLION, |n| grow(n, own_tenant)),
        case("tenants shrink", MILLION, |n| shrink(n, own_tenant)),
        case("ranks grow", MILLION, |n| grow(n, ranked)),
        case("redrive of one letter", MILLION, |n| redrive(n, 1)),
        case("redrive of all letters", MILLION, |n| redrive(n, n)),
        case("take_dead_letters", MILLION, take_dead_letters),
        case("drain", 20 * MILLION, |n| drain(n, plain)),
        case("drain of keys", MILLION, |n| drain(n, keyed)),
        case("drain of a tenant", MILLION, drain_a_tenant),
    ]
}

fn plain(_: u64) -> SendOptions {
    SendOptions::new(Priority::LOW)
}

fn keyed(serial: u64) -> SendOptions {
    plain(serial).dedup_key(Key::new(serial).as_str())
}

fn grouped(serial: u64) -> SendOptions {
    plain(serial).group(Key::new(serial).as_str())
}

fn own_tenant(serial: u64) -> SendOptions {
    plain(serial).tenant(Key::new(serial).as_str())
}

fn ranked(serial: u64) -> SendOptions {
    plain(serial).rank(scramble(serial).cast_signed())
}

/// On the real clock, so that it is the timer thread that does the work.
fn fall_due(
    count: u64,
    with_wait: fn(SendOptions, Duration) -> SendOptions,
    fallen: fn(Stats) -> usize,
) -> Pause {
    /// The probe starts this long before the deadline.
    const HEAD_START: Duration = Duration::from_millis(20);

    let mut time_to_fill = Duration::from_nanos(500 * count);
    let (queue, deadline) = loop {
        let deadline = Instant::now() + time_to_fill + HEAD_START;
        let left = || deadline.saturating_duration_since(Instant::now());
        let queue = filled(count, |serial| with_wait(plain(serial), left()));
        if let Some(spare) = left().checked_sub(HEAD_START) {
            thread::sleep(spare);
            break (queue, deadline);
        }
        time_to_fill *= 2;
    };
    let (pause, ()) = watch(&queue, || {
        // Any call may do some of the work, so the timer thread has the queue to itself at first.
        let undisturbed = deadline + Duration::from_nanos(300 * count);
        thread::sleep(undisturbed.saturating_duration_since(Instant::now()));
        while (fallen(queue.stats()) as u64) < count {
            thread::sleep(Duration::from_millis(10));
        }
    });
    pause
}

fn grow(count: u64, options: fn(u64) -> SendOptions) -> Pause {
    let queue = PriorityQueue::new();
    let (pause, ()) = watch(&queue, || {
        for serial in 0..count {
            queue.send(serial, options(serial)).expect("room");
        }
    });
    assert_eq!(queue.len() as u64, count);
    pause
}

fn shrink(count: u64, options: fn(u64) -> SendOptions) -> Pause {
    let queue = filled(count, options);
    let mut consumer = queue.consumer();
    let acked = std::iter::from_fn(|| Some(consumer.try_recv().ok()?.ack().expect(LIVE)));
    let (pause, received) = watch(&queue, || checksum(acked));
    assert_eq!(received, checksum(0..count));
    pause
}

fn redrive(count: u64, chosen: u64) -> Pause {
    let queue = all_dead(count);
    let (pause, redriven) = watch(&queue, || queue.redrive(|dead| dead.payload < chosen));
    assert_eq!(redriven as u64, chosen);
    pause
}

fn take_dead_letters(count: u64) -> Pause {
    let queue = all_dead(count);
    let (pause, letters) = watch(&queue, || queue.take_dead_letters());
    let payloads = letters.into_iter().map(|letter| letter.payload);
    assert_eq!(checksum(payloads), checksum(0..count));
    pause
}

fn drain(count: u64, options: fn(u64) -> SendOptions) -> Pause {
    let queue = filled(count, options);
    let (pause, drained) = watch(&queue, || queue.drain());
    assert_eq!(checksum(drained), checksum(0..count));
    pause
}

fn drain_a_tenant(count: u64) -> Pause {
    let queue = filled(count, |serial| plain(serial).tenant("campaign"));
    let (pause, drained) = watch(&queue, || queue.tenant("campaign").drain());
    assert_eq!(checksum(drained), checksum(0..count));
    pause
}

fn filled(count: u64, options: impl Fn(u64) -> SendOptions) -> PriorityQueue<u64> {
    let producer = Interface::Batch.producer(PriorityQueue::new());
    let serials = (0..count as usize).map(|serial| serial as u64);
    producer.send(serials.map(|serial| (serial, options(serial))));
    producer.queue
}

fn all_dead(count: u64) -> PriorityQueue<u64> {
    let queue = filled(count, plain);
    let mut consumer = queue.consumer();
    while let Ok(delivery) = consumer.try_recv() {
        delivery.reject("refused").expect(LIVE);
    }
    queue
}

fn checksum(payloads: impl IntoIterator<Item = u64>) -> Checksum {
    Checksum::of(payloads.into_iter().filter(|&payload| payload != PROBE))
}
