//! Tenants, keys, ranks, rate limits, pauses and changed limits outlast `shutdown` and `restore`.

use crate::support::*;

/// Shuts `old` down, lets `downtime` pass, and carries on in a new queue.
fn restart(
    old: &Queue,
    clock: &ManualClock,
    downtime: Duration,
    settings: impl FnOnce(QueueBuilder<Text>) -> QueueBuilder<Text>,
) -> (Queue, Consumer<Text>) {
    let leftovers = old.shutdown(Duration::ZERO);
    clock.advance(downtime);
    let builder = Queue::builder().clock(clock.clone()).restore(leftovers);
    let queue = settings(builder).build().unwrap();
    let consumer = queue.consumer();
    (queue, consumer)
}

#[test]
fn tenants_and_ranks_survive() {
    let (q, _c, clock) = plain();
    send(&q, of_tenant(P4, "a"), ["a2", "a3"]);
    send(&q, of_tenant(P4, "a").rank(1), ["a1"]);
    send(&q, of_tenant(P4, "b"), ["b1"]);
    let (_q, mut c) = restart(&q, &clock, secs(1), |b| b);
    assert_eq!(work_off(&mut c), ["a1", "b1", "a2", "a3"]);
}

#[test]
fn a_coalescing_key_survives() {
    let (q, _c, clock) = plain();
    let [id] = send(&q, coalescing(P4, "k"), ["old"]);
    let (q, mut c) = restart(&q, &clock, secs(1), |b| b);
    assert_eq!(send(&q, coalescing(P4, "k"), ["new"]), [id]);
    assert_eq!(work_off(&mut c), ["new"]);
}

#[test]
fn the_newest_wins_over_a_delivery_that_outlasted_the_grace() {
    let (q, mut c, _) = plain();
    send(&q, coalescing(P4, "k"), ["old"]);
    let old = take(&mut c, "old");
    send(&q, coalescing(P4, "k"), ["new"]);
    let first = q.shutdown(Duration::ZERO);
    old.release().unwrap();
    let (q, _c, _) = setup(|b| b.restore(first).restore(q.shutdown(Duration::ZERO)));
    assert_eq!(waiting(&q), ["new"]);
}

#[test]
fn a_dead_letter_keeps_its_tenant_key_and_rank() {
    let (q, mut c, clock) = plain();
    send(&q, coalescing(P4, "k").tenant("a").rank(7), ["dead"]);
    take(&mut c, "dead").reject("bad").unwrap();
    let (q, mut c) = restart(&q, &clock, secs(1), |b| b);
    q.redrive(|_| true);
    let info = take(&mut c, "dead").info();
    assert_eq!((info.tenant(), info.key()), (Some("a"), Some("k")));
    assert_eq!(info.rank(), 7);
}

#[test]
fn a_restart_does_not_reset_a_rate_limit_and_downtime_counts() {
    let limits: [fn(QueueBuilder<Text>) -> QueueBuilder<Text>; 3] = [
        |b| b.rate_limit(2, secs(60)),
        |b| b.rate_limit(3, secs(60)).rate_reserve(P9, 1),
        |b| b.tenant_limits(TenantLimits::new().rate_limit(2, secs(60))),
    ];
    for settings in limits {
        let (q, mut c, clock) = setup(settings);
        send(&q, of_tenant(P4, "a"), ["a"; 2]);
        work_off(&mut c);
        let (q, _c) = restart(&q, &clock, secs(10), settings);
        let (q, mut c) = restart(&q, &clock, secs(10), settings);
        send(&q, of_tenant(P4, "a"), ["a"]);
        let _third = take_after(&mut c, &clock, secs(40), "a");
    }
}

#[test]
fn a_tenants_pause_survives_but_not_the_queues() {
    let (q, _c, clock) = plain();
    q.pause();
    q.tenant("a").pause_for(secs(60));
    q.tenant("b").pause_for(NEVER);
    for tenant in ["a", "b", "c"] {
        send(&q, of_tenant(P4, tenant), [tenant]);
    }
    let (q, mut c) = restart(&q, &clock, secs(20), |b| b);
    assert_eq!(work_off(&mut c), ["c"]);
    let _a = take_after(&mut c, &clock, secs(40), "a");
    assert_eq!(refusal(&mut c), Empty);
    q.tenant("b").resume();
    assert_eq!(work_off(&mut c), ["b"]);
}

#[test]
fn a_changed_limit_survives_unless_the_builders_value_has_changed() {
    for (next_builders, expected) in [(5, 2), (7, 7)] {
        let (q, _c, clock) = setup(|b| b.capacity(5));
        q.set_capacity(Some(2)).unwrap();
        q.set_max_in_flight(Some(1)).unwrap();
        let (q, _c) = restart(&q, &clock, secs(1), |b| b.capacity(5));
        let (q, mut c) = restart(&q, &clock, secs(1), |b| b.capacity(next_builders));
        while q.try_send("a", P4).is_ok() {}
        assert_eq!(q.len(), expected);
        let _only_one = take(&mut c, "a");
        assert_eq!(refusal(&mut c), Empty);
    }
}

#[test]
fn a_tenants_own_limits_survive_even_with_no_message() {
    let (q, _c, clock) = plain();
    limit(&q, "a", |it| it.weight(2).capacity(3));
    let (q, mut c) = restart(&q, &clock, secs(1), |b| b);
    while q.try_send("a", of_tenant(P4, "a")).is_ok() {}
    send(&q, of_tenant(P4, "b"), ["b"]);
    assert_eq!(work_off(&mut c).concat(), "aaba");
}
