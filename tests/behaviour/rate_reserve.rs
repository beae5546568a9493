//! Part of the rate limit is kept for urgent messages.

use crate::support::*;

fn reserving(builder: QueueBuilder<Text>) -> QueueBuilder<Text> {
    builder.rate_limit(5, secs(60)).rate_reserve(P7, 2)
}

#[test]
fn a_login_code_does_not_wait_behind_a_burst_of_bulk() {
    let (q, mut c, clock) = setup(reserving);
    send(&q, P5, ["bulk"; 4]);
    assert_eq!(work_off(&mut c), ["bulk"; 3]);
    send(&q, P7, ["code"; 3]);
    assert_eq!(work_off(&mut c), ["code"; 2]);
    let _third = take_after(&mut c, &clock, secs(60), "code");
    assert_eq!(work_off(&mut c), ["bulk"]);
}

#[test]
fn urgent_messages_may_use_the_whole_limit() {
    let (q, mut c, _) = setup(reserving);
    send(&q, P9, ["code"; 6]);
    assert_eq!(work_off(&mut c).len(), 5);
}

#[test]
fn urgent_messages_use_their_reserve_first() {
    let (q, mut c, _) = setup(reserving);
    send(&q, P9, ["code"; 2]);
    send(&q, P1, ["bulk"; 9]);
    assert_eq!(work_off(&mut c), ["code", "code", "bulk", "bulk", "bulk"]);
}

#[test]
fn each_of_several_reserves_applies() {
    let (q, mut c, _) = setup(|b| reserving(b).rate_reserve(P9, 1));
    for (priority, expected) in [(P1, 3), (P7, 1), (P9, 1)] {
        send(&q, priority, ["any"; 9]);
        assert_eq!(work_off(&mut c).len(), expected);
    }
}

#[test]
fn it_holds_for_batches_and_under_every_order() {
    for order in [Order::Priority, Order::Fifo, Order::Weighted([1; 10])] {
        let (q, mut c, _) = setup(|b| reserving(b).order(order));
        send(&q, P1, ["bulk"; 9]);
        assert_eq!(c.recv_batch(9).unwrap().ack().unwrap(), ["bulk"; 3]);
        send(&q, P9, ["code"]);
        assert_eq!(c.recv_batch(9).unwrap().ack().unwrap(), ["code"]);
    }
}

#[test]
fn a_waiting_receiver_is_woken_by_an_urgent_send_and_by_the_end_of_the_span() {
    let (q, mut c, clock) = setup(reserving);
    send(&q, P1, ["bulk"; 5]);
    work_off(&mut c);
    let receiver = blocked_recv(&q, c);
    send(&q, P9, ["code"]);
    assert_eq!(receiver.join(), Ok("code"));

    let receivers = [q.consumer(), eager(&q, 1)].map(|it| blocked_recv(&q, it));
    clock.advance(secs(60));
    assert_eq!(receivers.map(Background::join), [Ok("bulk"), Ok("bulk")]);
}

#[test]
fn a_message_that_its_group_pulls_forward_may_use_the_reserve() {
    let (q, mut c, _) = setup(reserving);
    send(&q, P1, ["bulk"; 3]);
    work_off(&mut c);
    send(&q, grouped(P1, "g"), ["pulled"]);
    send(&q, grouped(P9, "g"), ["code"]);
    assert_eq!(work_off(&mut c), ["pulled", "code"]);
}

#[test]
fn a_reserve_needs_a_limit_above_it() {
    let reserve = || Queue::builder().rate_reserve(P7, 2);
    for builder in [reserve(), reserve().rate_limit(2, secs(1))] {
        assert_eq!(builder.build().unwrap_err().setting(), "rate_reserve");
    }
    let (q, mut c, _) = setup(reserving);
    let error = q.set_rate_limit(Some((2, secs(60)))).unwrap_err();
    assert_eq!(error.setting(), "rate_reserve");

    q.set_rate_limit(None).unwrap();
    send(&q, P1, ["bulk"; 9]);
    assert_eq!(work_off(&mut c).len(), 9);
}
