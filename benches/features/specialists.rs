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
            row("dedup keys").options(|n, p| SendOptions::new(p).dedup_key(key_of(n))),
            "priority-queue",
            peers::dedup::<T>,
        ),
        pair(
            row("scattered delays")
                .options(|n, _| SendOptions::new(ONE_LANE).delay(delay_of(n)))
                .manual_clock(),
            "DelayQueue",
            peers::delay_queue::<T>,
        ),
    ]
}

/// A message comes with a `String` of its own, which a peer can keep and we must copy.
pub fn key_of(serial: u64) -> String {
    Key::new(serial).as_str().to_owned()
}

/// Within a second. A `DelayQueue` is at its best when many delays end in the same millisecond.
pub fn delay_of(serial: u64) -> Duration {
    Duration::from_micros(1 + scramble(serial) % 1_000_000)
}
