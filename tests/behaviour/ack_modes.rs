//! Cumulative and automatic acks.

use crate::support::*;

#[test]
fn acking_the_ninetieth_of_a_hundred_frees_what_the_mode_covers() {
    for (mode, freed) in [(AckMode::Cumulative, 90), (AckMode::Individual, 1)] {
        let q = PriorityQueue::new();
        let mut c = attach(&q, |c| c.ack_mode(mode).prefetch(100));
        q.send_batch((1..=300).map(|n| (n, P4))).unwrap();
        let mut held = Vec::from_iter(c.recv_batch(300).unwrap());
        assert_eq!(held.remove(89).ack(), Ok(90));
        let more = c.recv_batch(300).unwrap();
        assert!(more.iter().copied().eq(101..101 + freed));
        assert_eq!(c.try_recv().unwrap_err(), PrefetchFull);
        assert_stats!(q, ready: 200 - freed, in_flight: 100, acked: freed);
    }
}

#[test]
fn an_ack_covers_by_receive_order_and_only_its_own_consumer() {
    let (q, mut other, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, P1, ["other", "first", "third"]);
    let _other = take(&mut other, "other");
    drop(take(&mut c, "first"));
    send(&q, P9, ["second"]);
    let [second, third] = take_all(&mut c, ["second", "third"]);
    second.ack().unwrap();
    assert_stats!(q, in_flight: 2, acked: 2);
    assert_eq!(third.nack(), Ok(()));
}

#[test]
fn a_covered_delivery_may_be_acked_and_nothing_else() {
    for mode in [AckMode::Cumulative, AckMode::Auto] {
        let (q, _, _) = plain();
        let mut c = attach(&q, |c| c.ack_mode(mode));
        send(&q, P4, ["a"; 6]);
        let [acked, nacked, rejected, released, dropped, last] = take_all(&mut c, ["a"; 6]);
        last.ack().unwrap();
        assert_eq!(acked.extend(secs(1)), Err(Stale));
        assert_eq!(acked.ack(), Ok("a"));
        assert_eq!(nacked.nack(), Err(Stale));
        assert_eq!(rejected.reject("bad"), Err(Stale));
        assert_eq!(released.release(), Err(Stale));
        drop((dropped, c));
        assert_stats!(q, acked: 6);
    }
}

#[test]
fn a_cumulative_nack_touches_one_message_and_is_not_covered_later() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, P4, ["a", "b", "c"]);
    let [_a, b, last] = take_all(&mut c, ["a", "b", "c"]);
    b.nack().unwrap();
    assert_stats!(q, ready: 1, in_flight: 2, retried: 1);
    let _b = take(&mut c, "b");
    last.ack().unwrap();
    assert_stats!(q, in_flight: 1, acked: 2, retried: 1);
}

#[test]
fn ack_all_covers_live_and_dropped_deliveries() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 2);
    send(&q, P4, ["a", "b", "c"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    drop(b);
    assert_stats!(q, ready: 1, in_flight: 2);
    assert_eq!(
        (c.ack_all(), c.ack_all(), c.recover()),
        (Ok(2), Ok(0), Ok(0))
    );
    assert_eq!(a.nack(), Err(Stale));
    assert_eq!(work_off(&mut c), ["c"]);
    assert_stats!(q, acked: 3);
}

#[test]
fn recover_fails_only_the_dropped() {
    let (q, _, clock) = setup(|b| b.backoff(Backoff::fixed(secs(5))));
    let mut c = cumulative(&q, 9);
    send(&q, P4, ["a", "b", "c"]);
    let [first, live, last] = take_all(&mut c, ["a", "b", "c"]);
    drop((last, first));
    assert_eq!((c.recover(), c.recover()), (Ok(2), Ok(0)));
    live.ack().unwrap();
    assert_stats!(q, delayed: 2, acked: 1, retried: 2);
    clock.advance(secs(5));
    assert_eq!(
        take_all(&mut c, ["a", "c"]).map(|d| d.redelivery_count()),
        [1, 1]
    );
}

#[test]
fn ack_all_and_recover_do_nothing_in_individual_mode() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    let _a = take(&mut c, "a");
    assert_eq!((c.ack_all(), c.recover()), (Ok(0), Ok(0)));
    assert_stats!(q, in_flight: 1);
}

#[test]
fn dropping_the_consumer_fails_the_dropped_and_makes_later_drops_nacks() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, P4, ["a", "b", "c", "d"]);
    let [before, covered, acked, after] = take_all(&mut c, ["a", "b", "c", "d"]);
    drop((before, c));
    assert_stats!(q, ready: 1, in_flight: 3, retried: 1);
    acked.ack().unwrap();
    drop((covered, after));
    assert_stats!(q, ready: 2, acked: 2, retried: 2);
    assert_eq!(waiting(&q), ["a", "d"]);
}

#[test]
fn a_drop_during_a_panic_is_a_nack() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, P4, ["a"]);
    assert!(panics(|| {
        let _held = take(&mut c, "a");
        panic!("handler");
    }));
    assert_stats!(q, ready: 1, retried: 1);
}

#[test]
fn a_consumer_stuck_on_its_own_drops_is_told_so() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 2);
    send(&q, P4, ["a", "b", "c"]);
    let stuck = spawn(move || {
        assert_eq!(Vec::from_iter(c.iter().map(|d| *d)), ["a", "b"]);
        assert_eq!(c.recv().unwrap_err(), PrefetchFull);
        assert_eq!(c.recv_batch(9).unwrap_err(), PrefetchFull);
        assert_eq!(c.recv_batch_within(9, NEVER).unwrap_err(), PrefetchFull);
        c.run(|_| Ok(()))
    });
    assert_eq!(stuck.join(), Err(PrefetchFull));
}

#[test]
fn a_full_consumer_waits_until_its_last_live_delivery_is_dropped() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 2);
    send(&q, P4, ["a", "b", "c"]);
    let [dropped, live] = take_all(&mut c, ["a", "b"]);
    drop(dropped);
    let receiver = blocked_recv(&q, c);
    drop(live);
    assert_eq!(receiver.join(), Err(PrefetchFull));
}

#[test]
fn a_dropped_delivery_that_holds_a_group_up_is_reported() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, grouped(P4, "g"), ["g1"]);
    drop(take(&mut c, "g1"));
    assert_eq!(refusal(&mut c), Empty);
    send(&q, grouped(P4, "g"), ["g2"]);
    send(&q, P4, ["other"]);
    let other = take(&mut c, "other");
    assert_eq!(refusal(&mut c), PrefetchFull);
    let receiver = blocked_recv(&q, c);
    other.ack().unwrap();
    assert_eq!(receiver.join(), Ok("g2"));
}

#[test]
fn a_waiting_consumer_learns_that_its_drop_now_holds_a_group_up() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, grouped(P4, "g"), ["g1"]);
    drop(take(&mut c, "g1"));
    let receiver = blocked_recv(&q, c);
    send(&q, grouped(P4, "g"), ["g2"]);
    assert_eq!(receiver.join(), Err(PrefetchFull));
}

#[test]
fn dropped_deliveries_do_not_delay_the_end_and_may_return_after_it() {
    let (q, mut other, _) = plain();
    let mut c = cumulative(&q, 1);
    send(&q, P4, ["a"]);
    q.close();
    let a = take(&mut c, "a");
    let receiver = blocked_recv(&q, q.consumer());
    drop(a);
    assert_eq!(receiver.join(), Err(Closed));
    assert_eq!(refusal(&mut c), Closed);
    assert!(!q.wait_idle_timeout(Duration::ZERO));
    drop(c);
    assert_eq!(work_off(&mut other), ["a"]);
}

#[test]
fn auto_acks_on_receipt_so_nothing_is_ever_in_flight() {
    let (q, _, clock) = setup(|b| b.ack_timeout(secs(1)).max_in_flight(1));
    let mut c = attach(&q, |c| c.ack_mode(AckMode::Auto).prefetch(1));
    send(&q, grouped(P4, "g").dedup_key("k"), ["a"]);
    send(&q, grouped(P4, "g"), ["b"]);
    let _held = take_all(&mut c, ["a", "b"]);
    clock.advance(secs(9));
    assert_stats!(q, acked: 2);
    send(&q, keyed(P4, "k"), ["c"]);
    let _c = take(&mut c, "c");
    q.close();
    assert_eq!(refusal(&mut c), Closed);
}

#[test]
fn a_waiting_consumer_learns_that_only_its_held_group_is_left() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, grouped(P4, "g"), ["g1", "g2"]);
    let [other] = send(&q, P4, ["other"]);
    drop(take(&mut c, "g1"));
    q.pause();
    let receiver = blocked_recv(&q, c);
    q.cancel(other).unwrap();
    q.resume();
    assert_eq!(receiver.join(), Err(PrefetchFull));
}

#[test]
fn a_group_stops_holding_a_consumer_up_once_it_is_empty_or_covered() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    let [_, g2] = send(&q, grouped(P4, "g"), ["g1", "g2"]);
    drop(take(&mut c, "g1"));
    assert_eq!(refusal(&mut c), PrefetchFull);
    q.cancel(g2).unwrap();
    assert_eq!(refusal(&mut c), Empty);
    send(&q, grouped(P4, "g"), ["g3", "g4"]);
    assert_eq!(c.ack_all(), Ok(1));
    assert_eq!(work_off(&mut c), ["g3", "g4"]);
    assert_eq!(refusal(&mut c), Empty);
}

#[test]
fn a_consumer_can_get_stuck_again_after_an_ack() {
    let q = Queue::new();
    let mut c = cumulative(&q, 1);
    send(&q, P4, ["a", "b"]);
    drop(take(&mut c, "a"));
    assert_eq!(c.ack_all(), Ok(1));
    drop(take(&mut c, "b"));
    assert_eq!(spawn(move || c.recv().map(drop)).join(), Err(PrefetchFull));
}
