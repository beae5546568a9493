//! Deliveries that are not settled in time.

use crate::support::*;

fn ten_seconds() -> (Queue, Consumer<Text>, ManualClock) {
    setup(|b| b.ack_timeout(secs(10)))
}

#[test]
fn the_timeout_runs_from_the_receive() {
    for dispatch in [Dispatch::OnDemand, Dispatch::Eager] {
        let (q, _, clock) = ten_seconds();
        let mut c = attach(&q, |c| c.dispatch(dispatch));
        send(&q, P4, ["a"]);
        clock.advance(secs(60));
        let slow = take(&mut c, "a");
        let again = take_after(&mut c, &clock, secs(10), "a");
        assert_eq!((slow.redelivery_count(), again.redelivery_count()), (0, 1));
        assert_eq!(slow.id(), again.id());
        assert_stats!(q, in_flight: 1, retried: 1, ack_timeouts: 1);
    }
}

#[test]
fn extend_sets_the_deadline_from_now_whether_later_or_sooner() {
    for extension in [secs(10), secs(1)] {
        let (q, mut c, clock) = ten_seconds();
        send(&q, P4, ["a"]);
        let a = take(&mut c, "a");
        clock.advance(secs(8));
        assert_eq!(a.extend(extension), Ok(()));
        let _again = take_after(&mut c, &clock, extension, "a");
    }
}

#[test]
fn extending_by_zero_times_out_at_once() {
    let (q, mut c, _) = ten_seconds();
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    assert_eq!(a.extend(Duration::ZERO), Ok(()));
    assert_stats!(q, ready: 1, retried: 1, ack_timeouts: 1);
}

#[test]
fn extend_sets_no_deadline_where_the_queue_has_none() {
    let (q, mut c, clock) = plain();
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    assert_eq!(a.extend(secs(1)), Ok(()));
    clock.advance(secs(9));
    assert_stats!(q, in_flight: 1);
}

#[test]
fn a_settled_delivery_does_not_time_out() {
    let (q, mut c, clock) = ten_seconds();
    send(&q, P4, ["a", "b"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    clock.advance(secs(10) - NANO);
    a.ack().unwrap();
    b.release().unwrap();
    let _b = take(&mut c, "b");
    clock.advance(secs(9));
    assert_stats!(q, in_flight: 1, acked: 1);
}

#[test]
fn a_late_ack_wins_while_the_copy_is_ready_delayed_or_buffered() {
    for (backoff, dispatch) in [
        (Backoff::none(), Dispatch::OnDemand),
        (Backoff::fixed(secs(5)), Dispatch::OnDemand),
        (Backoff::none(), Dispatch::Eager),
    ] {
        let (q, _, clock) = setup(|b| b.ack_timeout(secs(10)).backoff(backoff));
        let mut c = attach(&q, |c| c.dispatch(dispatch));
        send(&q, keyed(P4, "k"), ["a"]);
        let a = take(&mut c, "a");
        clock.advance(secs(10));
        assert_eq!(a.ack(), Ok("a"));
        clock.advance(secs(60));
        assert_stats!(q, acked: 1, retried: 1, ack_timeouts: 1);
        send(&q, keyed(P4, "k"), ["b"]);
        assert_eq!(work_off(&mut c), ["b"]);
    }
}

#[test]
fn a_late_ack_is_stale_once_another_consumer_has_the_copy() {
    let (q, mut c, clock) = ten_seconds();
    send(&q, P4, ["a"]);
    let slow = take(&mut c, "a");
    clock.advance(secs(10));
    let copy = take(&mut q.consumer(), "a");
    assert_eq!(slow.ack(), Err(Stale));
    assert_stats!(q, in_flight: 1, retried: 1, ack_timeouts: 1);
    assert_eq!(copy.ack(), Ok("a"));
}

#[test]
fn a_late_ack_stays_stale_when_the_copy_comes_back() {
    let (q, mut c, clock) = ten_seconds();
    send(&q, P4, ["a"]);
    let first = take(&mut c, "a");
    let second = take_after(&mut c, &clock, secs(10), "a");
    clock.advance(secs(10));
    assert_eq!(first.ack(), Err(Stale));
    take(&mut c, "a").release().unwrap();
    assert_eq!(second.ack(), Err(Stale));
    assert_stats!(q, ready: 1, retried: 2, ack_timeouts: 2);
}

#[test]
fn a_late_ack_is_stale_once_the_copy_has_died_even_if_redriven() {
    let (q, mut c, clock) = ten_seconds();
    send(&q, expiring(P4, 15), ["a"]);
    let a = take(&mut c, "a");
    clock.advance(secs(15));
    assert_eq!(a.ack(), Err(Stale));
    assert_eq!(dead(&q), [("a", Expired)]);

    let (q, mut c, clock) = setup(|b| {
        let evicting = b.overflow(Overflow::EvictOldest).dead_letter_limit(9);
        evicting.capacity(1).ack_timeout(secs(10))
    });
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    clock.advance(secs(10));
    send(&q, P4, ["b"]);
    assert_eq!(work_off(&mut c), ["b"]);
    assert_eq!(q.redrive(|_| true), 1);
    assert_eq!(a.ack(), Err(Stale));
    assert_eq!(waiting(&q), ["a"]);
}

#[test]
fn a_late_ack_follows_a_reprioritized_copy_but_not_a_cancelled_one() {
    let (q, mut c, clock) = ten_seconds();
    send(&q, P4, ["a", "b"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    clock.advance(secs(10));
    assert!(q.reprioritize(a.id(), P9));
    assert_eq!(q.cancel(b.id()), Some("b"));
    assert_eq!((a.ack(), b.ack()), (Ok("a"), Err(Stale)));
    assert_stats!(q, acked: 1, withdrawn: 1, retried: 2, ack_timeouts: 2);
}

#[test]
fn every_other_late_settlement_is_stale_and_changes_nothing() {
    let (q, mut c, clock) = ten_seconds();
    send(&q, P4, ["a"; 4]);
    let [nacked, rejected, released, dropped] = take_all(&mut c, ["a"; 4]);
    clock.advance(secs(10));
    assert_eq!(dropped.extend(secs(1)), Err(Stale));
    assert_eq!(nacked.nack(), Err(Stale));
    assert_eq!(rejected.reject("bad"), Err(Stale));
    assert_eq!(released.release(), Err(Stale));
    drop(dropped);
    assert_stats!(q, ready: 4, retried: 4, ack_timeouts: 4);
}

#[test]
fn a_timeout_frees_the_slot_once() {
    let (q, _, clock) = setup(|b| b.ack_timeout(secs(10)).backoff(Backoff::fixed(secs(5))));
    let mut c = attach(&q, |c| c.prefetch(1));
    send(&q, P4, ["a", "b", "c"]);
    let a = take(&mut c, "a");
    clock.advance(secs(10));
    let _b = take(&mut c, "b");
    a.ack().unwrap();
    assert_eq!(refusal(&mut c), PrefetchFull);
}

#[test]
fn the_backoff_runs_from_the_deadline() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(10)).backoff(Backoff::fixed(secs(5))));
    send(&q, P4, ["a"]);
    let _slow = take(&mut c, "a");
    let _again = take_after(&mut c, &clock, secs(15), "a");
}

#[test]
fn a_last_attempt_that_times_out_dies_and_lets_the_queue_end() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(10)).max_redeliveries(0));
    send(&q, P4, ["a"]);
    q.close();
    let a = take(&mut c, "a");
    let receiver = blocked_recv(&q, c);
    clock.advance(secs(10));
    assert_eq!(receiver.join(), Err(Closed));
    assert_eq!(a.ack(), Err(Stale));
    assert_stats!(q, dead_letters: 1, ack_timeouts: 1, exhausted: 1);
    assert!(only_dead_letter(&q).error.unwrap().contains("ack"));
}

#[test]
fn at_one_instant_expiries_come_first_and_then_timeouts_in_receive_order() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(10)).max_redeliveries(0));
    q.send_batch([("second", P1), ("first", P9)]).unwrap();
    let _held = take_all(&mut c, ["first", "second"]);
    send(&q, expiring(P9, 10), ["expired"]);
    clock.advance(secs(10));
    let timed_out = |payload| (payload, TooManyRedeliveries);
    assert_eq!(
        dead(&q),
        [
            ("expired", Expired),
            timed_out("first"),
            timed_out("second")
        ]
    );
}

#[test]
fn an_ack_that_races_the_timeout_ends_the_message_once() {
    for _ in 0..100 {
        let (q, mut c, clock) = ten_seconds();
        send(&q, P4, ["a"]);
        let a = take(&mut c, "a");
        let acker = spawn(move || a.ack());
        clock.advance(secs(10));
        let copies = work_off(&mut c);
        assert_eq!(copies.len() + usize::from(acker.join().is_ok()), 1);
        assert_eq!((counts(&q).acked, q.len()), (1, 0));
    }
}
