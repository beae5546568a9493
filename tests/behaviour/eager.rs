//! Broker-style dispatch into private buffers.

use crate::support::*;

#[test]
fn the_urgent_sms_goes_out_where_brokers_put_it() {
    for (order, dispatch, prefetch, expected) in [
        (Order::Fifo, Dispatch::OnDemand, 1000, 51),
        (Order::Priority, Dispatch::Eager, 1000, 51),
        (Order::Priority, Dispatch::Eager, 10, 13),
        (Order::Priority, Dispatch::Eager, 1, 4),
        (Order::Priority, Dispatch::OnDemand, 1000, 4),
    ] {
        let (q, _, _) = setup(|b| b.order(order));
        let mut c = attach(&q, |c| c.dispatch(dispatch).prefetch(prefetch));
        send(&q, P1, ["low"; 50]);
        let position = (1..=51).find(|&position| {
            let sms = c.try_recv().unwrap();
            if position == 3 {
                send(&q, P9, ["urgent"]);
            }
            sms.ack() == Ok("urgent")
        });
        assert_eq!(position, Some(expected));
    }
}

#[test]
fn a_buffer_is_private_and_returns_uncounted() {
    let (q, mut other, _) = plain();
    send(&q, P4, ["a", "b", "c", "d"]);
    let mut c = eager(&q, 3);
    let a = take(&mut c, "a");
    assert_stats!(q, ready: 1, buffered: 2, in_flight: 1);
    assert_eq!(work_off(&mut other), ["d"]);
    drop(c);
    a.ack().unwrap();
    assert_stats!(q, ready: 2, acked: 2);
    assert_eq!(
        take_all(&mut other, ["b", "c"]).map(|d| d.redelivery_count()),
        [0, 0]
    );
}

#[test]
fn consumers_are_served_in_turn_and_a_newcomer_joins_the_back() {
    let (q, _, _) = plain();
    let (mut first, mut second) = (eager(&q, 9), eager(&q, 9));
    send(&q, P4, ["a"]);
    let mut third = eager(&q, 9);
    send(&q, P4, ["b", "c", "d", "e"]);
    assert_eq!(work_off(&mut first), ["a", "c"]);
    assert_eq!(work_off(&mut second), ["b", "e"]);
    assert_eq!(work_off(&mut third), ["d"]);
}

#[test]
fn a_full_consumer_is_passed_over_and_keeps_its_place() {
    let (q, _, _) = plain();
    let (mut small, mut large) = (eager(&q, 1), eager(&q, 9));
    send(&q, P4, ["a", "b", "c"]);
    let a = take(&mut small, "a");
    assert_eq!(refusal(&mut small), PrefetchFull);
    a.ack().unwrap();
    send(&q, P4, ["d"]);
    assert_eq!(work_off(&mut small), ["d"]);
    assert_eq!(work_off(&mut large), ["b", "c"]);
}

#[test]
fn a_reserved_consumer_is_passed_over_and_keeps_its_place() {
    let (q, _, _) = plain();
    let mut reserved = attach(&q, |c| c.dispatch(Dispatch::Eager).min_priority(P7));
    let mut any = eager(&q, 9);
    send(&q, P1, ["a"]);
    send(&q, P7, ["b", "c"]);
    assert_eq!(work_off(&mut reserved), ["b"]);
    assert_eq!(work_off(&mut any), ["a", "c"]);
}

#[test]
fn dispatch_waits_for_a_whole_operation() {
    let (q, mut c, clock) = plain();
    let mut first = eager(&q, 9);
    q.send_batch([("low", P1), ("high", P9)]).unwrap();
    assert_eq!(work_off(&mut first), ["high", "low"]);

    send(&q, P1, ["low"]);
    send(&q, P9, ["high"]);
    let mut second = eager(&q, 9);
    drop(first);
    assert_eq!(work_off(&mut second), ["high", "low"]);

    q.send_batch([("low", delayed(P1, 1)), ("high", delayed(P9, 1))])
        .unwrap();
    clock.advance(secs(1));
    assert_eq!(refusal(&mut c), Empty);
    assert_eq!(work_off(&mut second), ["high", "low"]);
}

#[test]
fn a_nacked_message_joins_the_back_of_the_buffer() {
    let (q, _, _) = plain();
    let mut c = eager(&q, 2);
    send(&q, P4, ["a", "b", "c"]);
    take(&mut c, "a").nack().unwrap();
    assert_eq!(work_off(&mut c), ["b", "a", "c"]);
}

#[test]
fn a_buffer_fills_during_a_pause_but_gives_nothing() {
    let (q, _, _) = plain();
    let mut c = eager(&q, 9);
    q.pause();
    send(&q, P4, ["a"]);
    assert_stats!(q, buffered: 1);
    assert_eq!(refusal(&mut c), Empty);
    let receiver = blocked_recv(&q, c);
    q.resume();
    assert_eq!(receiver.join(), Ok("a"));
}

#[test]
fn queue_wide_limits_apply_when_a_buffer_is_read() {
    let (q, _, clock) = setup(|b| b.max_in_flight(1).rate_limit(2, secs(5)));
    let mut c = eager(&q, 9);
    send(&q, P4, ["a", "b", "c"]);
    let a = take(&mut c, "a");
    assert_eq!(refusal(&mut c), Empty);
    a.ack().unwrap();
    assert_eq!(work_off(&mut c), ["b"]);
    assert_stats!(q, buffered: 1, acked: 2);
    drop(take_after(&mut c, &clock, secs(5), "c"));
}

#[test]
fn a_buffered_message_that_leaves_makes_room_for_the_next() {
    let (q, _, clock) = plain();
    let mut c = eager(&q, 3);
    let [_, b] = send(&q, P4, ["a", "b"]);
    send(&q, expiring(P4, 5), ["c"]);
    send(&q, P4, ["d", "e", "f"]);
    assert_eq!(q.cancel(b), Some("b"));
    clock.advance(secs(5));
    assert_stats!(q, ready: 1, buffered: 3, withdrawn: 1, dead_letters: 1, expired: 1);
    assert_eq!(work_off(&mut c), ["a", "d", "e", "f"]);
}

#[test]
fn a_new_priority_takes_a_message_out_of_its_buffer() {
    let (q, mut other, _) = plain();
    let mut c = eager(&q, 2);
    let [a, b, _] = send(&q, P4, ["a", "b", "c"]);
    assert!(q.reprioritize(b, P4));
    assert!(q.reprioritize(a, P1));
    assert_eq!(work_off(&mut other), ["a"]);
    assert_eq!(work_off(&mut c), ["b", "c"]);
}

#[test]
fn an_auto_consumer_refills_on_receipt() {
    let (q, _, _) = plain();
    let mut c = attach(&q, |c| {
        c.dispatch(Dispatch::Eager)
            .ack_mode(AckMode::Auto)
            .prefetch(1)
    });
    send(&q, P4, ["a", "b", "c"]);
    let _a = take(&mut c, "a");
    assert_stats!(q, ready: 1, buffered: 1, acked: 1);
}
