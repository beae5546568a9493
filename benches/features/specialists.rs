//! Features that another crate specializes in, each paired with that crate on the same messages.

use std::time::Duration;

use overtake::{Priority, SendOptions};

use crate::{
    feature::Feature,
    peers,
    support::{
        job::Job,
        payload::{Key, Payload},
        traffic::scramble,
    },
};

pub struct Pairing<T: Payload> {
    pub ours: Feature<T>,
    pub peer: &'static str,
    pub time_peer: fn(&Job) -> Duration,
}

/// Where the peer has nothing like our priorities, all messages share this one.
const ONE_LANE: Priority = Priority::NORMAL;

pub fn pairings<T: Payload>() -> Vec<Pairing<T>> {
    let row = Feature::<T>::new;
    let pair = |ours, peer, time_peer| Pairing {
        ours,
        peer,
        time_peer,
    };
    vec![
        pair(
            tenants::<T, 500>("500 tenants"),
            "firq-core",
            peers::firq::<T, 500>,
        ),
        pair(
            tenants::<T, 100_000>("100,000 tenants"),
            "firq-core",
            peers::firq::<T, 100_000>,
        ),
        pair(
            row("dedup keys").options(|n, p| SendOptions::new(p).dedup_key(key_of(n))),
            "priority-queue",
            peers::dedup::<T>,
        ),
        pair(
            coalescing("coalescing keys", 1),
            "priority-queue",
            peers::coalescing::<T, 1>,
        ),
        pair(
            coalescing("coalescing keys, each sent twice", 2),
            "priority-queue",
            peers::coalescing::<T, 2>,
        ),
        pair(
            row("scattered delays")
                .options(|n, _| SendOptions::new(ONE_LANE).delay(delay_of(n)))
                .manual_clock(),
            "DelayQueue",
            peers::delay_queue::<T>,
        ),
        pair(
            row("random ranks").options(|n, _| SendOptions::new(ONE_LANE).rank(rank_of(n))),
            "async-priority-channel",
            peers::ranks::<T>,
        ),
    ]
}

fn tenants<T: Payload, const TENANTS: u64>(name: &'static str) -> Feature<T> {
    let options = |n, _| SendOptions::new(ONE_LANE).tenant(tenant_of(n, TENANTS).as_str());
    Feature::new(name).options(options)
}

fn coalescing<T: Payload>(name: &'static str, sends: usize) -> Feature<T> {
    let options = |n, priority| SendOptions::new(priority).coalesce_key(key_of(n));
    Feature::new(name).options(options).sends(sends)
}

/// A message comes with a `String` of its own, which a peer can keep and we must copy.
pub fn key_of(serial: u64) -> String {
    Key::new(serial).as_str().to_owned()
}

pub fn tenant_of(serial: u64, tenants: u64) -> Key {
    Key::new(scramble(serial) % tenants)
}

/// Within a second. A `DelayQueue` is at its best when many delays end in the same millisecond.
pub fn delay_of(serial: u64) -> Duration {
    Duration::from_micros(1 + scramble(serial) % 1_000_000)
}

pub fn rank_of(serial: u64) -> i64 {
    scramble(serial).cast_signed()
}
