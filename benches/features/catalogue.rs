//! The features that flowing traffic can use. Unless its name says otherwise, a row uses the real
//! clock and applies its feature to every message.

use std::time::Duration;

use overtake::{
    AckMode, Backoff, Dispatch, Order, Overflow, Priority, QueueBuilder, SendOptions, TenantLimits,
};

use crate::{
    feature::{Feature, HOUR},
    settling::Settle,
    specialists::tenant_of,
    support::{
        job::Shape,
        payload::{Key, Payload},
        traffic::scramble,
    },
};

/// A wait that needs a timer, but sets the pace only when the backlog is very short.
const INSTANT: Duration = Duration::from_micros(1);

/// A capacity that is checked but never reached.
const ROOMY: usize = 1 << 30;

/// The features whose cost may depend on the size of the backlog.
pub fn main_features<T: Payload>() -> Vec<Feature<T>> {
    let row = Feature::<T>::new;
    vec![
        row("no feature"),
        row("SendOptions with nothing set").options(|_, p| SendOptions::new(p)),
        row("plain, 1 in 100 has a TTL").options(|n, p| now_and_then(n, p, |o| o.ttl(HOUR))),
        row("plain, 1 in 100 has a group")
            .options(|n, p| now_and_then(n, p, |o| o.group(Key::new(n).as_str()))),
        row("500 groups").options(|n, p| SendOptions::new(p).group(Key::new(n % 500).as_str())),
        row("TTL").options(|_, p| SendOptions::new(p).ttl(HOUR)),
        row("TTL, scattered").options(|n, p| SendOptions::new(p).ttl(HOUR + scattered(n))),
        row("ack timeout").queue(|q| q.ack_timeout(HOUR)),
        row("nack storm, no backoff")
            .queue(|q| retrying(q, Backoff::none()))
            .settle(Settle::NackHalf),
        row("observe").queue(|q| q.observe()),
        row("tickets").tracked(),
    ]
}

pub fn other_features<T: Payload>() -> Vec<Feature<T>> {
    let row = Feature::<T>::new;
    vec![
        row("cumulative, each acked").consumer(|c| c.ack_mode(AckMode::Cumulative)),
        row("cumulative, one ack in 100")
            .consumer(|c| c.ack_mode(AckMode::Cumulative))
            .settle(Settle::AckSome),
        row("auto ack").consumer(|c| c.ack_mode(AckMode::Auto)),
        row("eager dispatch").consumer(|c| c.dispatch(Dispatch::Eager)),
        row("min_priority")
            .consumer(|c| c.min_priority(Priority::LOW))
            .options(|_, p| p.max(Priority::LOW).into()),
        row("FIFO order").queue(|q| q.order(Order::Fifo)),
        row("weighted order").queue(|q| q.order(Order::Weighted([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]))),
        row("release once").settle(Settle::ReleaseHalf),
        row("nack storm, 1 µs backoff")
            .queue(|q| retrying(q, Backoff::fixed(INSTANT)))
            .settle(Settle::NackHalf),
        row("reject, dead-letter limit")
            .queue(|q| q.dead_letter_limit(1000))
            .settle(Settle::Reject),
        row("reject, dead-letter callback")
            .queue(|q| q.on_dead_letter(drop))
            .settle(Settle::Reject),
        row("delay of 1 µs").options(|_, p| SendOptions::new(p).delay(INSTANT)),
        row("delay, scattered, manual clock")
            .options(|n, p| SendOptions::new(p).delay(scattered(n)))
            .manual_clock(),
        row("ack timeout, extended")
            .queue(|q| q.ack_timeout(HOUR))
            .settle(Settle::Extend),
        row("capacity, Block").queue(|q| q.capacity(ROOMY)),
        row("capacity, headroom").queue(|q| q.capacity(ROOMY).headroom(Priority::HIGH, 100)),
        row("capacity, Reject").queue(|q| overflowing(q, ROOMY, Overflow::Reject)),
        row("capacity, EvictOldest").queue(|q| overflowing(q, ROOMY, Overflow::EvictOldest)),
        row("capacity, EvictLowest").queue(|q| overflowing(q, ROOMY, Overflow::EvictLowest)),
        row("max_in_flight").queue(|q| q.max_in_flight(1000)),
        row("rate limit, not reached").queue(|q| q.rate_limit(1_000_000, Duration::from_millis(1))),
        own_groups("a group for each"),
        row("rate limit with a reserve").queue(|q| {
            q.rate_limit(1_000_000, Duration::from_millis(1))
                .rate_reserve(Priority::HIGH, 1000)
        }),
        row("500 tenants in ten lanes").options(one_of_500_tenants),
        row("500 tenants, limits not reached")
            .queue(|q| q.tenant_limits(TenantLimits::new().max_in_flight(1000).capacity(ROOMY)))
            .options(one_of_500_tenants),
    ]
}

/// Rows that need a shape of their own.
pub fn hard_cases<T: Payload>(deep: Shape) -> Vec<(Feature<T>, Shape)> {
    let row = Feature::<T>::new;
    let stuck = row("plain, 200,000 behind a stuck group").beforehand(|queue| {
        for serial in 0..=200_000 {
            let options = SendOptions::new(Priority::HIGHEST).group("stuck");
            queue.send(T::new(serial), options).expect("room");
        }
        Some(queue.consumer().try_recv().expect("the group's first"))
    });
    let far_off = row("plain, beside one far-off timer").beforehand(|queue| {
        let options = SendOptions::new(Priority::NORMAL).delay(HOUR);
        queue.send(T::new(0), options).expect("room");
        None
    });
    let paused = row("plain, beside 10,000 paused tenants").beforehand(|queue| {
        for serial in 0..10_000 {
            let (name, priority) = (Key::new(serial), Priority::ALL[serial as usize % 10]);
            queue.tenant(name.as_str()).pause_for(HOUR);
            let options = SendOptions::new(priority).tenant(name.as_str());
            queue.send(T::new(serial), options).expect("room");
        }
        None
    });
    let one_group = row("all in one group").options(|_, p| SendOptions::new(p).group("one"));
    let blocking = row("capacity 1024, sender blocks (1:1)").queue(|q| q.capacity(1024));
    vec![
        (own_groups("a group for each, deep backlog"), deep),
        (one_group, Shape::ALL_AT_ONCE),
        (stuck, Shape::THOUSANDS),
        (far_off, Shape::THOUSANDS),
        (paused, Shape::THOUSANDS),
        (blocking, Shape::Parallel(1, 1)),
    ]
}

/// Gives one message in a hundred an option. It shares its lane with the plain ones.
fn now_and_then(
    serial: u64,
    priority: Priority,
    set: impl Fn(SendOptions) -> SendOptions,
) -> SendOptions {
    if serial.is_multiple_of(100) {
        set(priority.into())
    } else {
        priority.into()
    }
}

fn one_of_500_tenants(serial: u64, priority: Priority) -> SendOptions {
    SendOptions::new(priority).tenant(tenant_of(serial, 500).as_str())
}

fn own_groups<T: Payload>(name: &'static str) -> Feature<T> {
    Feature::new(name).options(|n, p| SendOptions::new(p).group(Key::new(n).as_str()))
}

fn retrying<T: Payload>(queue: QueueBuilder<T>, backoff: Backoff) -> QueueBuilder<T> {
    queue.max_redeliveries(u32::MAX).backoff(backoff)
}

pub fn overflowing<T: Payload>(
    queue: QueueBuilder<T>,
    capacity: usize,
    policy: Overflow,
) -> QueueBuilder<T> {
    let queue = queue.capacity(capacity).overflow(policy);
    queue.dead_letter_limit(1000)
}

/// Up to 18 minutes, in no order, so that deadlines do not arrive sorted.
pub fn scattered(serial: u64) -> Duration {
    Duration::from_micros(1 + scramble(serial) % (1 << 30))
}
