//! Settings that make no sense are refused by name.

use crate::support::*;

#[track_caller]
fn assert_names(error: ConfigError, setting: &str) {
    assert_eq!(error.setting(), setting);
    assert!(error.to_string().contains(setting), "{error}");
}

#[test]
fn senseless_queue_settings_are_refused() {
    let b = Queue::builder;
    for (builder, setting) in [
        (b().capacity(0), "capacity"),
        (b().ack_timeout(Duration::ZERO), "ack_timeout"),
        (b().max_in_flight(0), "max_in_flight"),
        (b().rate_limit(0, secs(1)), "rate_limit"),
        (b().rate_limit(1, Duration::ZERO), "rate_limit"),
        (
            b().order(Order::Weighted([1, 1, 1, 0, 1, 1, 1, 1, 1, 1])),
            "order",
        ),
        (
            b().backoff(Backoff::exponential(secs(2), secs(1))),
            "backoff",
        ),
        (b().headroom(P9, 1), "headroom"),
        (b().capacity(1).overflow(Overflow::EvictOldest), "overflow"),
        (b().capacity(1).overflow(Overflow::EvictLowest), "overflow"),
    ] {
        assert_names(builder.build().unwrap_err(), setting);
    }
}

#[test]
fn senseless_consumer_settings_are_refused_and_attach_nothing() {
    let cumulative = || ConsumerConfig::new().ack_mode(AckMode::Cumulative);
    for (builder, config, setting) in [
        (
            Queue::builder(),
            ConsumerConfig::new().prefetch(0),
            "prefetch",
        ),
        (
            Queue::builder().ack_timeout(secs(1)),
            cumulative(),
            "ack_mode",
        ),
        (Queue::builder().max_in_flight(9), cumulative(), "ack_mode"),
    ] {
        let q = builder.build().unwrap();
        assert_names(q.consumer_with(config).unwrap_err(), setting);
        assert_eq!(q.stats().consumers, 0);
    }
}

#[test]
fn the_smallest_sensible_settings_work() {
    let (q, mut c, _) = setup(|b| {
        b.capacity(1)
            .headroom(P9, 0)
            .overflow(Overflow::EvictOldest)
            .on_dead_letter(drop)
            .ack_timeout(NANO)
            .rate_limit(1, NANO)
    });
    send(&q, P9, ["a", "b"]);
    assert_eq!(work_off(&mut c), ["b"]);
    assert_stats!(q, acked: 1, dead_letters_taken: 1, evicted: 1);
}

#[test]
fn a_failed_build_gives_its_leftovers_back() {
    let (old, _, _) = plain();
    send(&old, P4, ["a"]);
    let builder = Queue::builder().restore(old.shutdown(NEVER));
    let error = builder.capacity(0).build().unwrap_err();
    let left = error.take_leftovers::<Text>().into_iter();
    let (_q, mut c, _) = setup(|b| left.fold(b, QueueBuilder::restore));
    assert_eq!(work_off(&mut c), ["a"]);
}

#[test]
fn a_whole_config_replaces_earlier_settings() {
    for apply in [QueueBuilder::config, QueueBuilder::config_without_clone] {
        let (q, _, _) = setup(|b| apply(b.capacity(1), QueueConfig::default()));
        send(&q, P4, ["a", "b"]);
        assert_stats!(q, ready: 2);
    }
}
