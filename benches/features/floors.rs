//! Steps that a message cannot do without, each timed alone. Their sum is a floor under its path.

use std::{
    hash::{BuildHasher, RandomState},
    hint::black_box,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use crate::support::{payload::Key, traffic::scramble};

/// Takes the step for so many messages.
pub type Floor = fn(u64) -> Duration;

pub const ALL: [(&str, Floor); 6] = [
    ("floor: two lockings, as in run", two_lockings),
    ("floor: two lockings and an atomic ack", with_an_ack),
    ("floor: a clock reading", clock_reading),
    ("floor: a flood-resistant hash of a key", hash),
    ("floor: a ticket that two owners share", ticket),
    ("floor: sorting random ranks, all at once", sorting),
];

fn repeat(messages: u64, mut step: impl FnMut(u64)) -> Duration {
    let start = Instant::now();
    (0..messages).for_each(&mut step);
    start.elapsed()
}

/// The cheapest lock there is, round nothing.
fn lock_and_unlock(lock: &AtomicBool) {
    assert!(!lock.swap(true, Ordering::Acquire), "nobody else has it");
    lock.store(false, Ordering::Release);
}

fn two_lockings(messages: u64) -> Duration {
    let lock = black_box(Box::new(AtomicBool::new(false)));
    repeat(messages, |_| (0..2).for_each(|_| lock_and_unlock(&lock)))
}

fn with_an_ack(messages: u64) -> Duration {
    let (lock, acks) = &*black_box(Box::new((AtomicBool::new(false), AtomicU64::new(0))));
    repeat(messages, |_| {
        (0..2).for_each(|_| lock_and_unlock(lock));
        black_box(acks.fetch_add(1, Ordering::AcqRel));
    })
}

fn clock_reading(messages: u64) -> Duration {
    repeat(messages, |_| _ = black_box(Instant::now()))
}

fn hash(messages: u64) -> Duration {
    let seed = RandomState::new();
    repeat(messages, |serial| {
        black_box(seed.hash_one(black_box(Key::new(serial).as_str())));
    })
}

fn ticket(messages: u64) -> Duration {
    repeat(messages, |_| {
        let ticket = black_box(Arc::new(AtomicBool::new(false)));
        black_box(Arc::clone(&ticket)).swap(true, Ordering::AcqRel);
    })
}

fn sorting(messages: u64) -> Duration {
    let mut ranks = Vec::from_iter((0..messages).map(|serial| (scramble(serial), serial)));
    let start = Instant::now();
    black_box(&mut ranks).sort_unstable();
    start.elapsed()
}
