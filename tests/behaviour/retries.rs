//! When a failed message comes back, and how often.

use std::collections::BTreeSet;

use crate::support::*;

/// Nacks one message again and again, expecting these waits in seconds.
/// Says whether the delivery after them is the last attempt.
#[track_caller]
fn assert_waits(builder: QueueBuilder<Text>, waits: &[u64]) -> bool {
    let clock = ManualClock::new();
    let q = builder.clock(clock.clone()).build().unwrap();
    let mut c = q.consumer();
    send(&q, P4, ["a"]);
    let mut a = take(&mut c, "a");
    for &wait in waits {
        assert!(!a.is_last_attempt());
        a.nack().unwrap();
        a = take_after(&mut c, &clock, secs(wait), "a");
    }
    a.is_last_attempt()
}

/// The same for a backoff with jitter, which may take up to half off each wait.
#[track_caller]
fn assert_jittered_waits(builder: QueueBuilder<Text>, waits: &[u64]) -> bool {
    let clock = ManualClock::new();
    let q = builder.clock(clock.clone()).build().unwrap();
    let mut c = q.consumer();
    send(&q, P4, ["a"]);
    let mut a = take(&mut c, "a");
    for &wait in waits {
        assert!(!a.is_last_attempt());
        a.nack().unwrap();
        clock.advance(secs(wait) / 2 - NANO);
        assert_eq!(refusal(&mut c), Empty);
        clock.advance(secs(wait) / 2 + NANO);
        a = take(&mut c, "a");
    }
    a.is_last_attempt()
}

#[test]
fn by_default_six_retries_double_from_a_second() {
    assert!(assert_jittered_waits(
        Queue::builder(),
        &[1, 2, 4, 8, 16, 32]
    ));
}

#[test]
fn the_default_backoff_stays_at_a_minute_however_many_failures() {
    let waits = [[1, 2, 4, 8, 16, 32].as_slice(), &[60; 200]].concat();
    assert_jittered_waits(Queue::builder().max_redeliveries(u32::MAX), &waits);
}

#[test]
fn a_chosen_backoff_sets_the_waits() {
    let with = |backoff| Queue::builder().backoff(backoff);
    assert_waits(with(Backoff::fixed(secs(3))), &[3, 3, 3]);
    assert_waits(
        with(Backoff::exponential(secs(3), secs(20))),
        &[3, 6, 12, 20, 20],
    );
    assert_waits(with(Backoff::exponential(secs(3), secs(3))), &[3, 3]);
}

#[test]
fn jitter_spreads_waits_between_half_and_all() {
    let (q, mut c, clock) = setup(|b| b.backoff(Backoff::fixed(secs(8)).with_jitter()));
    send(&q, P4, ["a"; 400]);
    c.recv_batch(400).unwrap().nack().unwrap();
    clock.advance(secs(4) - NANO);
    assert_stats!(q, delayed: 400, retried: 400);
    clock.advance(NANO);
    let ready_each_second = BTreeSet::from([(); 4].map(|()| {
        clock.advance(secs(1));
        q.stats().ready
    }));
    assert_eq!(ready_each_second.len(), 4);
    assert!(!ready_each_second.contains(&0));
    assert_stats!(q, ready: 400, retried: 400);
}

#[test]
fn two_redeliveries_allow_three_deliveries() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(2));
    let [id] = send(&q, P7, ["a"]);
    for count in 0..3 {
        let a = take(&mut c, "a");
        assert_eq!(a.redelivery_count(), count);
        assert_eq!(
            (a.is_redelivered(), a.is_last_attempt()),
            (count > 0, count == 2)
        );
        a.nack().unwrap();
    }
    assert_stats!(q, dead_letters: 1, retried: 2, exhausted: 1);
    let letter = only_dead_letter(&q);
    assert_eq!((letter.id, letter.payload, letter.priority), (id, "a", P7));
    assert_eq!(
        (letter.redelivery_count, letter.reason),
        (2, TooManyRedeliveries)
    );
}

#[test]
fn others_flow_while_a_poison_message_backs_off() {
    let (q, mut c, clock) = setup(|b| b.max_redeliveries(1).backoff(Backoff::fixed(secs(5))));
    send(&q, P4, ["poison", "b", "c"]);
    take(&mut c, "poison").nack().unwrap();
    assert_stats!(q, ready: 2, delayed: 1, retried: 1);
    assert_eq!(work_off(&mut c), ["b", "c"]);
    take_after(&mut c, &clock, secs(5), "poison")
        .nack()
        .unwrap();
    assert_eq!(dead(&q), [("poison", TooManyRedeliveries)]);
}

#[test]
fn a_delayed_retry_keeps_its_priority() {
    let (q, mut c, clock) = plain();
    send(&q, P9, ["urgent"]);
    take(&mut c, "urgent").nack_after(secs(5)).unwrap();
    send(&q, P1, ["low"]);
    assert_eq!(q.stats().depth, [0, 1, 0, 0, 0, 0, 0, 0, 0, 1]);
    clock.advance(secs(5));
    assert_eq!(work_off(&mut c), ["urgent", "low"]);
}

#[test]
fn a_wait_named_by_the_failure_replaces_the_backoff() {
    let (q, mut c, clock) = setup(|b| b.backoff(Backoff::fixed(secs(5)).with_jitter()));
    send(&q, P4, ["a"]);
    take(&mut c, "a").nack_after(Duration::ZERO).unwrap();
    take(&mut c, "a").nack_after(secs(9)).unwrap();
    let a = take_after(&mut c, &clock, secs(9), "a");
    a.fail(Failure::retry_after("busy", secs(2))).unwrap();
    assert_eq!(
        take_after(&mut c, &clock, secs(2), "a").redelivery_count(),
        3
    );
}

#[test]
fn the_backoff_runs_from_the_failure() {
    let (q, mut c, clock) = setup(|b| b.backoff(Backoff::fixed(secs(5))));
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    clock.advance(secs(60));
    a.fail("busy").unwrap();
    assert_eq!(
        take_after(&mut c, &clock, secs(5), "a").redelivery_count(),
        1
    );
}

#[test]
fn a_last_failure_dies_without_its_wait() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(0));
    send(&q, P4, ["a"]);
    take(&mut c, "a").nack_after(secs(9)).unwrap();
    assert_stats!(q, dead_letters: 1, exhausted: 1);
}
