//! Limits change while the queue runs. Lowering one evicts and recalls nothing, and raising one
//! wakes those who wait.

use crate::support::*;

#[test]
fn a_lower_capacity_evicts_nothing_until_the_next_send() {
    let (q, _c, _) = evicting(Overflow::EvictOldest, 3);
    send(&q, P4, ["1", "2", "3"]);
    q.set_capacity(Some(1)).unwrap();
    assert_stats!(q, ready: 3);
    send(&q, P4, ["4"]);
    assert_eq!(waiting(&q), ["2", "3", "4"]);
}

#[test]
fn an_unbounded_queue_can_be_given_a_capacity() {
    let (q, _c, _) = plain();
    send(&q, P4, ["1", "2"]);
    q.set_capacity(Some(2)).unwrap();
    assert_eq!(q.try_send("3", P4), Err(SendError::Full("3")));
}

#[test]
fn a_higher_capacity_lets_in_as_many_blocked_senders_as_fit() {
    let (q, _c, _) = setup(|b| b.capacity(1));
    send(&q, P4, ["first"]);
    let (low, high) = (blocked_send(&q, P1, "low"), blocked_send(&q, P7, "high"));
    q.set_capacity(Some(2)).unwrap();
    high.join().unwrap();
    assert_eq!(q.stats().blocked_senders, 1);
    q.set_capacity(None).unwrap();
    low.join().unwrap();
}

#[test]
fn a_blocked_batch_that_can_no_longer_fit_fails() {
    let (q, _c, _) = setup(|b| b.capacity(2));
    send(&q, P4, ["first"]);
    let batch = blocked_with(&q, |q| q.send_batch([("a", P4), ("b", P4)]));
    q.set_capacity(Some(1)).unwrap();
    assert_eq!(batch.join(), Err(SendError::Full(vec!["a", "b"])));
}

#[test]
fn a_new_max_in_flight_counts_the_deliveries_that_are_out_already() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["1", "2", "3", "4"]);
    let [acked, first, second] = take_all(&mut c, ["1", "2", "3"]);
    acked.ack().unwrap();
    q.set_max_in_flight(Some(1)).unwrap();
    first.ack().unwrap();
    let receiver = blocked_recv(&q, q.consumer());
    second.ack().unwrap();
    assert_eq!(receiver.join(), Ok("4"));
}

#[test]
fn a_higher_max_in_flight_wakes_receivers() {
    for higher in [Some(3), None] {
        let (q, mut c, _) = setup(|b| b.max_in_flight(1));
        send(&q, P4, ["a"; 3]);
        let _held = take(&mut c, "a");
        let receivers = [q.consumer(), q.consumer()]
            .map(|mut consumer| blocked_in(&q, move || consumer.recv()));
        q.set_max_in_flight(higher).unwrap();
        let _held_too = receivers.map(|it| it.join().unwrap());
        assert_stats!(q, in_flight: 3);
    }
}

#[test]
fn only_deliveries_made_under_a_rate_limit_count_against_it() {
    let (q, mut c, _) = plain();
    send(&q, P4, ["a"; 9]);
    let _before = take_all(&mut c, ["a"; 2]);
    for _ in 0..2 {
        q.set_rate_limit(Some((3, secs(60)))).unwrap();
        assert_eq!(work_off(&mut c).len(), 3);
        q.set_rate_limit(None).unwrap();
    }
}

#[test]
fn a_new_rate_limit_judges_the_deliveries_inside_the_old_span() {
    let (q, mut c, clock) = setup(|b| b.rate_limit(2, secs(10)));
    send(&q, P4, ["a"; 9]);
    let _forgotten = take(&mut c, "a");
    clock.advance(secs(10));
    let _counted = take(&mut c, "a");
    q.set_rate_limit(Some((3, secs(60)))).unwrap();
    assert_eq!(work_off(&mut c).len(), 2);
    let _next = take_after(&mut c, &clock, secs(60), "a");
}

#[test]
fn a_looser_rate_limit_wakes_a_receiver() {
    for looser in [None, Some((2, secs(3600))), Some((1, MOMENT))] {
        let q = Queue::builder().rate_limit(1, secs(3600)).build().unwrap();
        let mut c = q.consumer();
        send(&q, P4, ["1", "2"]);
        take(&mut c, "1").ack().unwrap();
        let receiver = blocked_recv(&q, c);
        q.set_rate_limit(looser).unwrap();
        assert_eq!(receiver.join(), Ok("2"));
    }
}

#[test]
fn a_senseless_limit_is_refused_by_name_and_changes_nothing() {
    let (q, _c, _) = plain();
    let mut c = cumulative(&q, 9);
    for (result, setting) in [
        (q.set_capacity(Some(0)), "capacity"),
        (q.set_max_in_flight(Some(0)), "max_in_flight"),
        (q.set_max_in_flight(Some(1)), "max_in_flight"),
        (q.set_rate_limit(Some((0, secs(1)))), "rate_limit"),
        (q.set_rate_limit(Some((1, secs(0)))), "rate_limit"),
    ] {
        assert_eq!(result.unwrap_err().setting(), setting);
    }
    send(&q, P4, ["a"; 2]);
    let _held = take_all(&mut c, ["a"; 2]);
}
