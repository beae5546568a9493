//! Each way to end a delivery, and the prefetch limit that it frees.

use crate::support::*;

#[test]
fn a_delivery_describes_its_message_and_ack_returns_the_payload() {
    let (q, mut c, _) = plain();
    assert_stats!(q);
    let [id] = send(&q, P7, ["a"]);
    assert_stats!(q, ready: 1);
    let a = take(&mut c, "a");
    assert_eq!((a.id(), a.priority(), a.payload()), (id, P7, &"a"));
    assert_eq!(a.redelivery_count(), 0);
    assert!(!a.is_redelivered() && !a.is_last_attempt());
    assert_stats!(q, in_flight: 1);
    assert_eq!(a.ack(), Ok("a"));
    assert_stats!(q, acked: 1);
}

#[test]
fn a_release_spends_no_attempt_and_skips_the_backoff() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(0).backoff(Backoff::fixed(secs(9))));
    send(&q, P4, ["a"]);
    take(&mut c, "a").release().unwrap();
    assert_stats!(q, ready: 1);
    assert_eq!(take(&mut c, "a").redelivery_count(), 0);
}

#[test]
fn a_release_keeps_earlier_failures() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"]);
    take(&mut c, "a").nack().unwrap();
    take(&mut c, "a").release().unwrap();
    assert_eq!(take(&mut c, "a").redelivery_count(), 1);
}

#[test]
fn dropping_a_delivery_is_a_nack() {
    let (q, mut c, _) = plain();
    let [id] = send(&q, P7, ["a"]);
    drop(take(&mut c, "a"));
    assert_stats!(q, ready: 1, retried: 1);
    let a = take(&mut c, "a");
    assert_eq!((a.id(), a.priority(), a.redelivery_count()), (id, P7, 1));
    assert!(a.is_redelivered());
}

#[test]
fn a_holder_that_panics_frees_its_slot_and_fails_its_message() {
    let (q, _, _) = plain();
    let mut c = attach(&q, |c| c.prefetch(1));
    send(&q, P4, ["a"]);
    let a = take(&mut c, "a");
    assert!(panics(move || {
        let _held = a;
        panic!("handler");
    }));
    assert_eq!(take(&mut c, "a").redelivery_count(), 1);
}

#[test]
fn every_settlement_frees_its_slot_at_once() {
    let settlements: [fn(Delivery<Text>) -> _; 6] = [
        |d| d.ack().map(drop),
        |d| d.nack(),
        |d| d.nack_after(secs(3600)),
        |d| d.fail("busy"),
        |d| d.reject("bad"),
        |d| d.release(),
    ];
    for settle in settlements {
        let (q, _, _) = plain();
        let mut c = attach(&q, |c| c.prefetch(1));
        send(&q, P4, ["a"]);
        let a = take(&mut c, "a");
        send(&q, P9, ["b"]);
        assert_eq!(refusal(&mut c), PrefetchFull);
        assert_eq!(settle(a), Ok(()));
        let _b = take(&mut c, "b");
        assert_eq!(refusal(&mut c), PrefetchFull);
    }
}

#[test]
fn the_default_prefetch_is_a_thousand() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"; 1001]);
    let held = Vec::from_iter(std::iter::from_fn(|| c.try_recv().ok()));
    assert_eq!((held.len(), refusal(&mut c)), (1000, PrefetchFull));
}

#[test]
fn a_timed_receive_says_why_it_got_nothing() {
    let (q, _, _) = plain();
    let mut c = attach(&q, |c| c.prefetch(1));
    assert_eq!(c.recv_timeout(MOMENT).unwrap_err(), Empty);
    send(&q, P4, ["a"]);
    let a = c.recv_timeout(Duration::ZERO).unwrap();
    assert_eq!(c.recv_timeout(MOMENT).unwrap_err(), PrefetchFull);
    assert_eq!(q.stats().waiting_receivers, 0);
    a.ack().unwrap();
    q.close();
    assert_eq!(c.recv_timeout(NEVER).unwrap_err(), Closed);
}

#[test]
fn deliveries_outlive_their_consumer_and_do_not_count_against_the_next() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b", "c", "d"]);
    let [a, b] = take_all(&mut c, ["a", "b"]);
    assert_eq!(q.stats().consumers, 1);
    drop(c);
    assert_eq!(q.stats().consumers, 0);
    let mut next = attach(&q, |c| c.prefetch(1));
    let _c = take(&mut next, "c");
    assert_eq!(spawn(move || a.ack()).join(), Ok("a"));
    assert_eq!(b.nack(), Ok(()));
    assert_eq!(refusal(&mut next), PrefetchFull);
    assert_stats!(q, ready: 2, in_flight: 1, acked: 1, retried: 1);
}

#[test]
fn a_failure_touches_only_its_own_message() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b", "c"]);
    let [_a, b, _c] = take_all(&mut c, ["a", "b", "c"]);
    b.nack().unwrap();
    assert_eq!(work_off(&mut c), ["b"]);
    assert_stats!(q, in_flight: 2, acked: 1, retried: 1);
}
