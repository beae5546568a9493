//! Sending, receiving and settling many at once.

use crate::support::*;

#[test]
fn a_batch_gets_ids_in_its_own_order_and_leaves_by_priority() {
    let (q, mut c, _) = plain();
    let ids = q.send_batch([("a", P1), ("b", P9), ("c", P1)]).unwrap();
    assert_eq!(
        Vec::from_iter(ids.iter().map(MessageId::to_string)),
        ["1", "2", "3"]
    );
    let batch = c.recv_batch(9).unwrap();
    assert_eq!(batch.len(), 3);
    assert_eq!(Vec::from_iter(batch.iter()), [&"b", &"a", &"c"]);
    let received = Vec::from_iter(batch.into_iter().map(|d| (d.id(), d.priority())));
    assert_eq!(received, [(ids[1], P9), (ids[0], P1), (ids[2], P1)]);
}

#[test]
fn a_batch_stops_at_max_or_at_the_consumers_room() {
    let (q, _, _) = plain();
    let mut c = attach(&q, |c| c.prefetch(3));
    send(&q, P4, ["a", "b", "c", "d", "e", "f"]);
    let first = c.recv_batch(2).unwrap();
    let second = c.recv_batch(usize::MAX).unwrap();
    assert_stats!(q, ready: 3, in_flight: 3);
    assert_eq!(first.ack().unwrap(), ["a", "b"]);
    assert_eq!(c.recv_batch(9).unwrap().ack().unwrap(), ["d", "e"]);
    assert_eq!(second.ack().unwrap(), ["c"]);
    assert_stats!(q, ready: 1, acked: 5);
}

#[test]
fn a_batch_receive_waits_for_one_only() {
    let (q, mut c, _) = plain();
    let receiver = blocked_in(&q, move || c.recv_batch(9).unwrap().ack());
    send(&q, P4, ["a"]);
    assert_eq!(receiver.join().unwrap(), ["a"]);
}

#[test]
fn a_nack_or_drop_counts_for_each_and_a_release_for_none() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b"]);
    c.recv_batch(2).unwrap().release().unwrap();
    assert_stats!(q, ready: 2);
    c.recv_batch(2).unwrap().nack().unwrap();
    drop(c.recv_batch(2).unwrap());
    assert_stats!(q, ready: 2, retried: 4);
    assert_eq!(
        take_all(&mut c, ["a", "b"]).map(|d| d.redelivery_count()),
        [2, 2]
    );
}

#[test]
fn a_batch_can_be_settled_one_by_one_and_the_rest_is_nacked() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b", "c"]);
    let mut deliveries = c.recv_batch(3).unwrap().into_iter();
    deliveries.next().unwrap().ack().unwrap();
    deliveries.next().unwrap().reject("bad").unwrap();
    drop(deliveries);
    assert_stats!(q, ready: 1, acked: 1, dead_letters: 1, rejected: 1, retried: 1);
}

#[test]
fn a_dropped_cumulative_batch_stays_in_flight_until_covered() {
    let (q, _, _) = plain();
    let mut c = cumulative(&q, 9);
    send(&q, P4, ["a", "b", "c", "d"]);
    drop(c.recv_batch(2).unwrap());
    assert_stats!(q, ready: 2, in_flight: 2);
    assert_eq!(c.recv_batch(2).unwrap().ack().unwrap(), ["c", "d"]);
    assert_stats!(q, acked: 4);
}

#[test]
fn a_partly_stale_batch_settles_what_it_can() {
    let (q, mut c, clock) = setup(|b| b.ack_timeout(secs(5)));
    send(&q, P4, ["a", "b"]);
    let batch = c.recv_batch(2).unwrap();
    clock.advance(secs(5));
    let _a = take(&mut c, "a");
    assert_eq!(batch.ack(), Err(Stale));
    assert_stats!(q, in_flight: 1, acked: 1, retried: 2, ack_timeouts: 2);
}

#[test]
fn a_covered_batch_can_only_be_acked() {
    let (q, _, _) = plain();
    let mut c = attach(&q, |c| c.ack_mode(AckMode::Auto));
    send(&q, P4, ["a", "b", "c"]);
    assert_eq!(c.recv_batch(1).unwrap().ack().unwrap(), ["a"]);
    assert_eq!(c.recv_batch(1).unwrap().nack(), Err(Stale));
    assert_eq!(c.recv_batch(1).unwrap().release(), Err(Stale));
    assert_stats!(q, acked: 3);
}

#[test]
fn empty_batches_succeed_at_once_until_the_end() {
    let (q, mut c, _) = plain();
    let nothing: [(Text, Priority); 0] = [];
    assert_eq!(q.send_batch(nothing), Ok(vec![]));
    assert_eq!(c.recv_batch(0).unwrap().ack(), Ok(vec![]));
    assert_eq!(c.recv_batch_within(0, NEVER).unwrap().len(), 0);
    q.close();
    assert_eq!(q.send_batch(nothing), Err(SendError::Closed(vec![])));
    assert_eq!(c.recv_batch(0).unwrap_err(), Closed);
}

#[test]
fn an_empty_batch_has_nothing_stale_in_it() {
    for mode in [AckMode::Individual, AckMode::Cumulative, AckMode::Auto] {
        let (q, _, _) = plain();
        let mut c = attach(&q, |c| c.ack_mode(mode));
        send(&q, P4, ["a"]);
        let (one, none) = (c.recv_batch(1).unwrap(), c.recv_batch(0).unwrap());
        assert_eq!((one.is_empty(), none.is_empty()), (false, true));
        assert_eq!(none.nack(), Ok(()));
    }
}

#[test]
fn a_failed_batch_gives_each_message_the_text_and_spends_its_own_attempt() {
    let (q, mut c, _) = setup(|b| b.max_redeliveries(1));
    send(&q, P4, ["a", "b"]);
    take(&mut c, "a").nack().unwrap();

    assert_eq!(c.recv_batch(2).unwrap().fail("disk full"), Ok(()));

    let a = only_dead_letter(&q);
    assert_eq!((a.payload, a.error.as_deref()), ("a", Some("disk full")));
    assert_eq!(take(&mut c, "b").redelivery_count(), 1);
}

#[test]
fn a_batch_can_fail_in_every_way_that_a_delivery_can() {
    let (q, mut c, clock) = plain();
    send(&q, P4, ["a", "b"]);
    let waits = [
        Failure::retry_after("busy", secs(5)),
        Failure::postpone(secs(5)),
    ];
    for failure in waits {
        c.recv_batch(2).unwrap().fail(failure).unwrap();
        clock.advance(secs(5) - NANO);
        assert_stats!(q, delayed: 2, retried: 2);
        clock.advance(NANO);
    }
    let batch = c.recv_batch(2).unwrap();
    batch.fail(Failure::permanent("bad")).unwrap();
    assert_eq!(dead(&q), [("a", Rejected), ("b", Rejected)]);
}

#[test]
fn failing_an_empty_or_covered_batch_changes_nothing() {
    let (q, mut c, _) = plain();
    assert_eq!(c.recv_batch(0).unwrap().fail("nothing"), Ok(()));

    let mut c = attach(&q, |c| c.ack_mode(AckMode::Auto));
    send(&q, P4, ["a"]);
    assert_eq!(c.recv_batch(1).unwrap().fail("late"), Err(Stale));
    assert_stats!(q, acked: 1);
}

#[test]
fn try_recv_batch_takes_what_is_ready_or_says_why_not() {
    let (q, _c, _) = plain();
    let mut c = attach(&q, |c| c.prefetch(2));
    assert_eq!(c.try_recv_batch(9).unwrap_err(), Empty);
    assert!(c.try_recv_batch(0).unwrap().is_empty());
    send(&q, P1, ["2", "3"]);
    send(&q, P9, ["1"]);
    q.close();

    let first = c.try_recv_batch(9).unwrap();
    assert_eq!(c.try_recv_batch(9).unwrap_err(), PrefetchFull);
    assert_eq!(first.ack().unwrap(), ["1", "2"]);
    assert_eq!(c.try_recv_batch(9).unwrap().ack().unwrap(), ["3"]);
    assert_eq!(c.try_recv_batch(9).unwrap_err(), Closed);
}

#[test]
fn a_borrowed_batch_lends_its_payloads_and_settles_nothing() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a", "b"]);
    let batch = c.recv_batch(2).unwrap();
    assert_eq!(Vec::from_iter(&batch), [&"a", &"b"]);
    assert_stats!(q, in_flight: 2);
}
